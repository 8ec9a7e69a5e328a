"""The established scores that a model is compared with: columns and published equations."""

from __future__ import annotations

import json
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from msgspec import structs

from cardiorules.arrays import FloatArray
from cardiorules.data.column import Column
from cardiorules.data.dataset import Dataset
from cardiorules.data.notice import format_quoted_list
from cardiorules.data.schema import ColumnType
from cardiorules.errors import UserError
from cardiorules.preprocessing.equation_inputs import InputMapping, map_input, suggest_column
from cardiorules.preprocessing.equations import (
    EQUATION_SUFFIX,
    Equation,
    list_equation_paths,
    load_equation,
    read_equation_payload,
)
from cardiorules.preprocessing.labels import split_words
from cardiorules.preprocessing.steps.coding import can_supply_factor
from cardiorules.records.base import decode_record, encode_record
from cardiorules.records.comparator import ComparatorRecord, InputSourceRecord

_FALLBACK_EQUATIONS = {"framingham": "framingham-bmi"}
"""The form of an equation that is used where the file has none of its lipids."""
_PERCENT_WORDS = frozenset({"percent", "pct", "percentage"})
_RISK_WORDS = frozenset({"risk", "probability", "prob"})


@dataclass(frozen=True, eq=False)
class ColumnComparator:
    record: ComparatorRecord
    name: str
    title: str
    scale: str
    """"points", "risk", "percent" or, for a nominal column, "labels"."""

    @property
    def column_names(self) -> tuple[str, ...]:
        return (self.name,)


@dataclass(frozen=True, eq=False)
class EquationComparator:
    record: ComparatorRecord
    name: str
    equation: Equation
    mappings: Mapping[str, InputMapping]

    @property
    def title(self) -> str:
        return self.equation.title

    @property
    def column_names(self) -> tuple[str, ...]:
        return tuple(m.column for m in self.mappings.values() if m.column is not None)

    def read_inputs(self, table: Dataset) -> dict[str, FloatArray]:
        return {name: mapping.read_values(table) for name, mapping in self.mappings.items()}


Comparator = ColumnComparator | EquationComparator


def normalize_comparator(value: object) -> str:
    """Return `value` as the text that a config stores: a name, or a JSON object.

    An equation file is copied into the object, so that a log does not depend on the file.
    """
    if not isinstance(value, Mapping) and not _is_json_object(text := str(value)):
        if not (text.endswith(EQUATION_SUFFIX) and Path(text).is_file()):
            return text
        value = {"equation": text}
    record = _decode_comparator(value)
    if isinstance(record.equation, str) and record.equation.endswith(EQUATION_SUFFIX):
        record = structs.replace(record, equation=read_equation_payload(Path(record.equation)))
    return format_comparator(record)


def format_comparator(record: ComparatorRecord) -> str:
    return json.dumps(encode_record(record), ensure_ascii=False)


def parse_comparator(text: str, table: Dataset) -> ComparatorRecord:
    """Parse a column's name, an equation's name with an optional ":region", or a JSON object."""
    if text in table:
        return ComparatorRecord(column=text)
    if _is_json_object(text):
        return _decode_comparator(text)
    name, _, region = text.lower().partition(":")
    if name not in (paths := list_equation_paths()):
        try:
            table[text]
        except UserError as error:
            raise UserError(
                f"{error} A comparator is a column, or one of {', '.join(paths)}."
            ) from None
    return ComparatorRecord(equation=name, region=region or None)


def list_comparator_columns(texts: Iterable[str], table: Dataset) -> list[str]:
    """Return the columns of `table` that `texts` name as scores."""
    names = (parse_comparator(text, table).column for text in texts)
    return [name for name in names if name is not None]


def resolve_comparator(text: str, table: Dataset, candidates: Sequence[Column]) -> Comparator:
    """Match the comparator `text` to `table`. Unmapped inputs are sought among `candidates`."""
    record = parse_comparator(text, table)
    if record.equation is None:
        column = table[record.column or ""]
        return ColumnComparator(
            record, column.name, column.display_name, _resolve_scale(column, record.scale)
        )
    equation = load_equation(record.equation, record.region)
    name = record.equation if isinstance(record.equation, str) else equation.definition.title
    sources = find_input_sources(equation, record, candidates)
    if name in _FALLBACK_EQUATIONS and None in sources.values():
        fallback = load_equation(_FALLBACK_EQUATIONS[name])
        if record.inputs.keys() <= fallback.definition.inputs.keys():
            fallback_sources = find_input_sources(fallback, record, candidates)
            if None not in fallback_sources.values():
                equation, sources = fallback, fallback_sources
    definitions = equation.definition.inputs
    if absent_names := [key for key, source in sources.items() if source is None]:
        key = absent_names[0]
        titles = format_quoted_list([definitions[key].title for key in absent_names])
        raise UserError(
            f"{equation.title} needs a column for {titles}. Name it, or give one value for "
            f"everyone, as in --comparator "
            f"""'{{"equation": "{name}", "inputs": {{"{key}": "COLUMN"}}}}'."""
        )
    mappings = {
        key: map_input(key, definitions[key], source, table)
        if isinstance(source, InputSourceRecord)
        else InputMapping(None, float(source or 0))
        for key, source in sources.items()
    }
    return EquationComparator(record, name, equation, mappings)


def find_input_sources(
    equation: Equation, record: ComparatorRecord, candidates: Sequence[Column]
) -> dict[str, InputSourceRecord | float | None]:
    """Return each input's stated source, else a column by name, else its default, else None."""
    definitions = equation.definition.inputs
    if unknown_names := sorted(record.inputs.keys() - definitions.keys()):
        raise UserError(
            f"{equation.title} has no input “{unknown_names[0]}”. It has {', '.join(definitions)}."
        )
    sources: dict[str, InputSourceRecord | float | None] = {}
    for name, definition in definitions.items():
        source = record.inputs.get(name)
        if source is None:
            column = suggest_column(name, bool(definition.unit), candidates)
            source = definition.default if column is None else column.name
        if isinstance(source, float) and not definition.unit and source not in (0, 1):
            raise UserError(f"“{definition.title}” is 1 for yes or 0 for no, not {source:g}.")
        sources[name] = InputSourceRecord(source) if isinstance(source, str) else source
    return sources


def _resolve_scale(column: Column, stated_scale: str | None) -> str:
    if column.type is not ColumnType.NUMERIC:
        if stated_scale in ("risk", "percent") or not can_supply_factor(column, False):
            raise UserError(f"“{column.name}” cannot be a comparator: it does not hold numbers.")
        return "labels"
    values = column.levels[column.level_counts > 0]
    if len(values) < 2:
        raise UserError(f"“{column.name}” cannot be a comparator: it does not vary.")
    maximum = {"risk": 1, "percent": 100}.get(stated_scale or "")
    if maximum is not None and not (values[0] >= 0 and values[-1] <= maximum):
        raise UserError(
            f"“{column.name}” is not a {stated_scale}: it is not within 0 to {maximum}."
        )
    if stated_scale is not None:
        return stated_scale
    heading = f"{column.name} {column.attribute.label} {column.attribute.unit}"
    words, has_fractions = set(split_words(heading)), bool((values != np.round(values)).any())
    is_percent = "%" in heading or bool(words & _PERCENT_WORDS)
    if values[0] >= 0 and values[-1] <= 1 and has_fractions:
        return "risk"
    # "risk_score" is as often points as a percentage.
    is_percent |= bool(words & _RISK_WORDS) and has_fractions and "score" not in words
    is_measurement = bool(re.search("fraction|hba1c|sat|stenosis|ef\\b", heading.lower()))
    is_in_range = values[0] >= 0 and values[-1] <= 100
    return "percent" if is_percent and is_in_range and not is_measurement else "points"


def _is_json_object(text: str) -> bool:
    return text.lstrip().startswith("{")


def _decode_comparator(value: object) -> ComparatorRecord:
    try:
        record = decode_record(
            json.loads(value) if isinstance(value, str) else value, ComparatorRecord
        )
    except (RecursionError, ValueError) as error:
        raise UserError(f"The comparator is not valid: {str(error).rstrip('.')}.") from None
    if (record.column is None) == (record.equation is None):
        raise UserError("A comparator has either a “column” or an “equation”.")
    return record
