"""The step that converts measurements and labels to the codes of a clinical coding table."""

from __future__ import annotations

import math
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Self

import numpy as np

from cardiorules.data.column import MISSING, Column
from cardiorules.data.notice import Notice, format_count, format_list, format_quoted_list
from cardiorules.data.schema import ColumnType
from cardiorules.errors import UserError
from cardiorules.preprocessing.binning import compute_quantiles
from cardiorules.preprocessing.coding_table import (
    MASS_UNIT,
    MOLAR_UNIT,
    UNITS,
    CodingTable,
    Factor,
    load_thesis_table,
    read_coding_table,
)
from cardiorules.preprocessing.labels import (
    list_present_labels,
    make_label_key,
    parse_yes_no,
    recode_column,
    split_words,
    to_nominal,
)
from cardiorules.preprocessing.measurements import find_measurement, normalize_column_name
from cardiorules.preprocessing.steps.base import PipelineState, Step
from cardiorules.preprocessing.steps.values import require_numeric
from cardiorules.records.steps import CodeStepRecord, FactorSourceRecord

MAX_LABELS = 12


@dataclass(frozen=True)
class FactorMapping:
    """The assignment of a source column to a factor."""

    factor: str
    column: str
    unit: str = MASS_UNIT
    values: tuple[tuple[str, str], ...] = ()
    """(label, code) pairs for labels that the table lacks. The code "" means missing."""


@dataclass(frozen=True)
class ClinicalCoding(Step):
    """Replace the source columns with coded factors, placed first in the order of `table`."""

    record_type = CodeStepRecord
    syntax_hint = (
        ' Map factors to columns like this: {"code": {"AGE": "age", "TC": "chol"}}. In place of a '
        "column’s name, a factor takes an object with “column”, “unit” and “values”."
    )
    mappings: tuple[FactorMapping, ...]
    table: CodingTable = field(default_factory=load_thesis_table)
    keep_others: bool = False
    """Whether the columns that are not coded stay predictors."""

    def __post_init__(self) -> None:
        if not self.mappings:
            raise UserError("Map at least one factor to a column.")
        for mapping in self.mappings:
            if mapping.factor not in self.table.factors:
                raise UserError(
                    f"The coding table has no factor “{mapping.factor}”. "
                    f"It has {', '.join(self.table.factors)}."
                )
            if mapping.unit not in UNITS:
                raise UserError(
                    f"The unit is {format_quoted_list(UNITS, 'or')}, not “{mapping.unit}”."
                )
            codes = self.table.factors[mapping.factor].codes
            if invalid_codes := [code for _, code in mapping.values if code not in ("", *codes)]:
                raise UserError(
                    f"{mapping.factor} has the codes {format_list(codes)}, not "
                    f"“{invalid_codes[0]}”."
                )

    def describe(self) -> str:
        parts = (
            mapping.factor
            + ("" if mapping.column == mapping.factor else f" from {mapping.column}")
            + (f" in {MOLAR_UNIT}" if mapping.unit == MOLAR_UNIT else "")
            + (f" ({pairs})" if (pairs := _format_numeric_labels(mapping)) else "")
            for mapping in self.mappings
        )
        return f"Code by {self.table.title}: {', '.join(parts)}"

    @property
    def inputs_by_output(self) -> Mapping[str, tuple[str, ...]]:
        return {
            output.factor: tuple(
                mapping.column for mapping in self.select_outputs([output.factor]).mappings
            )
            for output in self.mappings
        }

    def select_outputs(self, output_names: Collection[str]) -> Self:
        required_factors = {
            *output_names,
            *(self.table.factors[name].depends_on for name in output_names),
        }
        return replace(
            self,
            mappings=tuple(
                mapping for mapping in self.mappings if mapping.factor in required_factors
            ),
        )

    def apply(self, state: PipelineState) -> PipelineState:
        mapping_by_factor = {mapping.factor: mapping for mapping in self.mappings}
        coded_columns: dict[str | None, Column] = {}
        notices: list[Notice] = []
        for factor in self.table.factors.values():
            if (mapping := mapping_by_factor.get(factor.name)) is None:
                continue
            column = state.table[mapping.column]
            if factor.bin_edges:
                if state.strict:
                    _check_unit(factor, mapping, column)
                group = coded_columns.get(factor.depends_on)
                coded_columns[factor.name], texts = _encode_measurements(
                    factor.convert_unit(mapping.unit), column, group
                )
            else:
                coded_columns[factor.name], texts = _encode_labels(
                    factor, mapping, column, state.strict
                )
            notices += (Notice(f"{factor.name}: {text}", factor.name) for text in texts)
        used_names = {*mapping_by_factor, *(mapping.column for mapping in self.mappings)}
        other_columns = tuple(
            column for column in state.table.columns if column.name not in used_names
        )
        excluded_names = () if self.keep_others else tuple(column.name for column in other_columns)
        return replace(
            state,
            table=replace(state.table, columns=(*coded_columns.values(), *other_columns)),
            notices=(*state.notices, *notices),
            excluded_columns=(*state.excluded_columns, *excluded_names),
        )

    def to_record(self) -> CodeStepRecord:
        sources: dict[str, str | FactorSourceRecord] = {}
        for mapping in self.mappings:
            unit = None if mapping.unit == MASS_UNIT else mapping.unit
            source = FactorSourceRecord(mapping.column, unit, dict(mapping.values))
            sources[mapping.factor] = source if unit or mapping.values else mapping.column
        return CodeStepRecord(sources, keep_others=self.keep_others, table=self.table.to_payload())

    @classmethod
    def from_record(cls, record: CodeStepRecord) -> Self:
        if isinstance(record.table, Mapping):
            table = CodingTable.from_record(record.table)
        elif record.table is None:
            table = load_thesis_table()
        else:
            table = read_coding_table(Path(str(record.table)))
        mappings = []
        for name, entry in record.sources.items():
            source = FactorSourceRecord(entry) if isinstance(entry, str) else entry
            is_convertible = name in table.factors and table.factors[name].per_mmol
            unit = source.unit or (record.unit if is_convertible else None) or MASS_UNIT
            values = tuple((str(label), str(code or "")) for label, code in source.values.items())
            mappings.append(FactorMapping(name, str(source.column), unit, values))
        return cls(tuple(mappings), table, record.keep_others)


def can_supply_factor(column: Column, is_measurement: bool) -> bool:
    """Return whether `column` can be the source of a measured or a nominal factor."""
    distinct_count = int(np.count_nonzero(column.level_counts))
    if is_measurement:
        return column.type is ColumnType.NUMERIC and distinct_count > 0
    return (
        column.type in (ColumnType.NOMINAL, ColumnType.NUMERIC) and 0 < distinct_count <= MAX_LABELS
    )


def suggest_mapping(table: CodingTable, columns: Iterable[Column]) -> tuple[FactorMapping, ...]:
    """Match factors to `columns` by name, and infer each unit from the values."""
    unassigned_columns, mappings = list(columns), []
    for factor in table.factors.values():
        names = {
            normalize_column_name(name)
            for name in (factor.name, factor.title, *factor.column_aliases)
        }
        measurement = find_measurement(factor.name) if factor.bin_edges else None
        for column in unassigned_columns:
            is_same_measurement = (
                measurement is not None and find_measurement(column.name) is measurement
            )
            is_name_match = is_same_measurement or normalize_column_name(column.name) in names
            if not is_name_match or not can_supply_factor(column, bool(factor.bin_edges)):
                continue
            # An ordinal grade, such as cholesterol 1 to 3, is not the measurement.
            if not factor.bin_edges or np.count_nonzero(column.level_counts) > min(
                5, len(column) // 4
            ):
                mappings.append(FactorMapping(factor.name, column.name, infer_unit(factor, column)))
                unassigned_columns.remove(column)
                break
    return tuple(mappings)


def infer_unit(factor: Factor, column: Column) -> str:
    """Return the unit in which the median is closer, by ratio, to the factor's first bin edge."""
    if factor.per_mmol is None or column.type is not ColumnType.NUMERIC:
        return MASS_UNIT
    (median,) = compute_quantiles(column.levels, column.level_counts * (column.levels > 0), [0.5])
    edge = factor.bin_edges[0].get_value(factor.groups[0])
    return MOLAR_UNIT if median < edge / math.sqrt(factor.per_mmol) else MASS_UNIT


def map_labels_to_codes(
    factor: Factor, mapping: FactorMapping, column: Column
) -> dict[str, str | None]:
    """Return the code of each label in `column`: "" for missing, None for unknown."""
    overrides = {make_label_key(label): code for label, code in mapping.values}
    return {
        label: overrides.get(make_label_key(label), _infer_code(factor, column.name, label))
        for label in list_present_labels(column)
    }


def _format_numeric_labels(mapping: FactorMapping) -> str:
    """Format the codes assigned to numeric labels, which are not self-explanatory."""
    numeric_pairs = ((label, code) for label, code in mapping.values if label.isdigit())
    return ", ".join(f"{label} as {code or 'missing'}" for label, code in numeric_pairs)


def _infer_code(factor: Factor, name: str, label: str) -> str | None:
    # In a column named after one of two codes, such as "female", 1 and yes mean that code.
    column_name_code = factor.code_by_label.get(" ".join(split_words(name)))
    truth_value = parse_yes_no(label)
    if column_name_code and truth_value is not None and len(factor.codes) == 2:
        return next(code for code in factor.codes if (code == column_name_code) == truth_value)
    return factor.lookup_code(label)


def _encode_labels(
    factor: Factor, mapping: FactorMapping, column: Column, strict: bool
) -> tuple[Column, list[str]]:
    if strict and np.count_nonzero(column.level_counts) > MAX_LABELS:
        raise UserError(f"“{column.name}” has too many different values to be {factor.name}.")
    codes, texts = map_labels_to_codes(factor, mapping, column), []
    if unknown_labels := [label for label, code in codes.items() if code is None]:
        description = f"{format_quoted_list(unknown_labels)} in “{column.name}”"
        if strict:
            raise UserError(
                f"Say whether {factor.name} is {format_list(factor.codes, 'or')} for {description}."
            )
        texts.append(f"there is no code for {description}, which became missing.")
    elif strict and not mapping.values and "Y" not in factor.codes and all(map(str.isdigit, codes)):
        assignments = format_list([f"{label} as {code}" for label, code in codes.items()])
        texts.append(
            f"“{column.name}” was read with {assignments}. Check that against your code book."
        )
    column = to_nominal(column)
    code_by_level = [
        factor.codes.index(code) if (code := codes.get(label)) else MISSING
        for label in column.levels
    ]
    return recode_column(column, factor.attribute, code_by_level), texts


def _check_unit(factor: Factor, mapping: FactorMapping, column: Column) -> None:
    require_numeric(column)
    if mapping.unit == MOLAR_UNIT and factor.per_mmol is None:
        raise UserError(f"{factor.name} is in {factor.unit}; it cannot be in {MOLAR_UNIT}.")
    if (
        column.missing_count < len(column)
        and (inferred_unit := infer_unit(factor, column)) != mapping.unit
    ):
        raise UserError(
            f"The values of “{column.name}” are those of {factor.name} in {inferred_unit}, "
            f"not in {mapping.unit}. Change the unit."
        )


def _encode_measurements(
    factor: Factor, column: Column, group: Column | None
) -> tuple[Column, list[str]]:
    values = np.floor(column.levels) if factor.uses_whole_units else column.levels
    is_valid = (values >= 0) if factor.uses_whole_units else (values > 0)
    codes_by_group = {}
    for name in factor.groups:
        bin_indices = sum(
            values > edge.get_value(name) if edge.is_inclusive else values >= edge.get_value(name)
            for edge in factor.bin_edges
        )
        codes_by_group[name] = column.map_levels(
            np.where(is_valid, bin_indices, MISSING).astype(np.int8), MISSING
        )
    first, *rest = codes_by_group.values()
    codes = np.where(np.all([first == other for other in rest], axis=0), first, MISSING)
    if group is not None:
        for code, name in enumerate(group.levels):
            codes = np.where(group.codes == code, codes_by_group[name], codes)
    coded_column = Column.from_codes(factor.attribute, codes)

    texts = []
    if invalid_count := int(column.level_counts[~is_valid].sum()):
        texts.append(f"{format_count(invalid_count, 'value')} of zero or less became missing.")
    if uncoded_count := coded_column.missing_count - column.missing_count - invalid_count:
        texts.append(
            f"{format_count(uncoded_count, 'value')} cannot be coded without {factor.depends_on}, "
            "and became missing."
        )
    if factor.studied_range:
        low, high = factor.studied_range
        if out_of_range_count := int(
            column.level_counts[is_valid & ((values < low) | (values > high))].sum()
        ):
            texts.append(
                f"{format_count(out_of_range_count, 'value')} outside the table’s "
                f"{low:g}–{high:g} {factor.unit} "
                "joined the nearest band."
            )
    return coded_column, texts
