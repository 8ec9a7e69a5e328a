"""Coding tables: clinical factors and their codes, read from an editable TOML file."""

from __future__ import annotations

import json
import math
import tomllib
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cache
from itertools import pairwise
from pathlib import Path
from typing import Any

from cardiorules.data.dataset import Dataset
from cardiorules.data.notice import Notice
from cardiorules.data.schema import Attribute, ColumnType
from cardiorules.errors import UserError
from cardiorules.io.parsing.numbers import format_number_label
from cardiorules.preprocessing.labels import make_label_key, parse_yes_no
from cardiorules.resources import get_resource_path

FORMAT_VERSION = 1
UNITS = MASS_UNIT, MOLAR_UNIT = "mg/dL", "mmol/L"
# Within these bounds, converting a limit to another unit cannot overflow.
_MAX_NUMBER, _MIN_UNIT_FACTOR = 1e100, 1e-100
_MIN_CODED_COLUMNS = 4
"""This many binned factors matching the table's names and codes rule out a coincidence."""


@dataclass(frozen=True)
class BinEdge:
    """The upper edge of a bin."""

    by_group: Mapping[str | None, float]
    """The edge value, keyed by None or by each code of the `depends_on` factor."""
    is_inclusive: bool

    def get_value(self, group: str | None) -> float:
        return self.by_group[None if None in self.by_group else group]


@dataclass(frozen=True)
class Factor:
    name: str
    title: str
    codes: tuple[str, ...]
    column_aliases: tuple[str, ...] = ()
    code_by_label: Mapping[str, str] = field(default_factory=dict)
    bin_edges: tuple[BinEdge, ...] = ()
    unit: str = ""
    per_mmol: float | None = None
    depends_on: str | None = None
    group_names: Mapping[str | None, str] = field(default_factory=dict)
    uses_whole_units: bool = False
    studied_range: tuple[float, ...] = ()

    @property
    def groups(self) -> tuple[str | None, ...]:
        return tuple(
            sorted({group for edge in self.bin_edges for group in edge.by_group if group})
        ) or (None,)

    @property
    def attribute(self) -> Attribute:
        ranges = tuple(map(self._format_range, range(len(self.codes)))) if self.bin_edges else ()
        return Attribute(self.name, ColumnType.NOMINAL, self.codes, ranges)

    def convert_unit(self, unit: str) -> Factor:
        """Return the factor in `unit`.

        Edges are rounded to two decimals such that a value equal to an edge keeps its bin.
        """
        if unit != MOLAR_UNIT or (divisor := self.per_mmol) is None:
            return self
        edges = []
        for edge in self.bin_edges:
            round_edge = math.ceil if edge.is_inclusive else math.floor
            values = {key: round_edge(100 * x / divisor) / 100 for key, x in edge.by_group.items()}
            edges.append(BinEdge(values, edge.is_inclusive))
        return replace(self, bin_edges=tuple(edges), unit=MOLAR_UNIT, per_mmol=None)

    def lookup_code(self, label: str) -> str | None:
        """Return the code for `label` in a nominal factor, or None if the label is unknown."""
        yes_no_code = {True: "Y", False: "N", None: None}[parse_yes_no(label)]
        return self.code_by_label.get(
            make_label_key(label), yes_no_code if yes_no_code in self.codes else None
        )

    def _format_range(self, bin_index: int) -> str:
        intervals = {group: self._format_interval(bin_index, group) for group in self.groups}
        if len(set(intervals.values())) == 1:
            return f"{intervals[self.groups[0]]} {self.unit}".strip()
        parts = (
            f"{self.group_names.get(group, group)} {interval}"
            for group, interval in intervals.items()
        )
        return f"{', '.join(parts)} {self.unit}".strip()

    def _format_interval(self, bin_index: int, group: str | None) -> str:
        low = self.bin_edges[bin_index - 1] if bin_index else None
        high = self.bin_edges[bin_index] if bin_index < len(self.bin_edges) else None
        if low and high and (self.uses_whole_units or (high.is_inclusive and not low.is_inclusive)):
            first = low.get_value(group) + (self.uses_whole_units and low.is_inclusive)
            last = high.get_value(group) - (self.uses_whole_units and not high.is_inclusive)
            return f"{format_number_label(first)}–{format_number_label(last)}"
        return " and ".join(
            f"{operators[edge.is_inclusive]} {format_number_label(edge.get_value(group))}"
            for edge, operators in ((low, ("≥", ">")), (high, ("<", "≤")))
            if edge
        )


@dataclass(frozen=True)
class CodingTable:
    canonical_json: str = field(repr=False)
    """The table as JSON, used for equality and serialized with a coding step."""
    title: str = field(compare=False)
    factors: Mapping[str, Factor] = field(compare=False, repr=False)

    @classmethod
    def from_record(cls, record: Mapping[str, Any]) -> CodingTable:
        if record.get("format") != FORMAT_VERSION:
            raise UserError(
                f"This coding table is of format {record.get('format', 'none')}, and this version "
                f"of CardioRules reads format {FORMAT_VERSION}."
            )
        entries = record.get("factors")
        if not isinstance(entries, list) or not entries:
            raise UserError("The coding table has no [[factors]].")
        factors: dict[str, Factor] = {}
        for number, entry in enumerate(entries, 1):
            try:
                factor = _parse_factor(entry, factors)
            except (KeyError, TypeError, ValueError, AttributeError, OverflowError) as error:
                reason = f"it lacks {error}" if isinstance(error, KeyError) else error
                name = (
                    f" (“{entry['name']}”)" if isinstance(entry, dict) and "name" in entry else ""
                )
                raise UserError(
                    f"Factor {number}{name} of the coding table is wrong: {reason}."
                ) from None
            factors[factor.name] = factor
        text = json.dumps(record, sort_keys=True, default=str)
        return cls(text, str(record.get("title", "a coding table")), factors)

    def to_payload(self) -> dict[str, Any]:
        return dict(json.loads(self.canonical_json))


def get_thesis_table_path() -> Path:
    return get_resource_path("coding/thesis.toml")


@cache
def load_thesis_table() -> CodingTable:
    return read_coding_table(get_thesis_table_path())


def read_coding_table(path: Path) -> CodingTable:
    try:
        payload = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except RecursionError:
        raise UserError(f"The coding table “{path.name}” nests its lists too deeply.") from None
    except (OSError, ValueError) as error:
        reason = error.strerror if isinstance(error, OSError) else error
        raise UserError(f"The coding table “{path.name}” could not be read: {reason}.") from None
    return CodingTable.from_record(payload)


def attach_code_ranges(data: Dataset) -> tuple[Dataset, tuple[Notice, ...]]:
    """Attach each code's value range to the columns of `data` that use the thesis coding."""
    table = load_thesis_table()
    coded_columns = []
    for name, factor in table.factors.items():
        if factor.bin_edges and name in data and not data[name].attribute.value_descriptions:
            attribute = data[name].attribute
            ranges = dict(zip(factor.codes, factor.attribute.value_descriptions, strict=True))
            if attribute.values and ranges.keys() >= set(attribute.values):
                descriptions = tuple(ranges[value] for value in attribute.values)
                coded_columns.append(
                    replace(
                        data[name], attribute=replace(attribute, value_descriptions=descriptions)
                    )
                )
    if len(coded_columns) < _MIN_CODED_COLUMNS:
        return data, ()
    text = (
        f"{len(coded_columns)} columns have the codes of {table.title}, and "
        "are shown with its ranges."
    )
    return data.with_columns(*coded_columns), (Notice(text),)


def _parse_factor(entry: Mapping[str, Any], previous_factors: Mapping[str, Factor]) -> Factor:
    parts = entry["bands"] if "bands" in entry else entry["codes"]
    codes = tuple(str(part["code"]) for part in parts)
    code_by_label = {
        make_label_key(str(spelling)): code
        for code, part in zip(codes, parts, strict=True)
        for spelling in (code, *part.get("spellings", ()))
    }
    factor = Factor(
        name=str(entry["name"]),
        title=str(entry.get("title", entry["name"])),
        codes=codes,
        column_aliases=tuple(map(str, entry.get("columns", ()))),
        code_by_label=code_by_label,
        bin_edges=tuple(map(_parse_bin_edge, parts[:-1])) if "bands" in entry else (),
        unit=str(entry.get("unit", "")),
        per_mmol=_parse_finite(entry["per_mmol"], "per_mmol") if entry.get("per_mmol") else None,
        depends_on=entry.get("depends_on"),
        group_names=dict(entry.get("group_names", {})),
        uses_whole_units=bool(entry.get("completed")),
        studied_range=tuple(_parse_finite(value, "studied") for value in entry.get("studied", ())),
    )
    if len(set(codes)) < max(2, len(codes)) or factor.name in previous_factors:
        raise ValueError("it needs a name of its own and at least two codes, all different")
    if factor.per_mmol is not None and not factor.per_mmol >= _MIN_UNIT_FACTOR:
        raise ValueError(f"“per_mmol” must be a positive number, not {factor.per_mmol:g}")
    if len(factor.studied_range) not in (0, 2):
        raise ValueError("“studied” is two numbers")
    parent_factor = previous_factors.get(factor.depends_on or "")
    if set(factor.groups) != (set(parent_factor.codes) if parent_factor else {None}):
        raise ValueError("limits by group need “depends_on” an earlier factor, and all its codes")
    for group in factor.groups:
        if any(low >= high for low, high in pairwise(x.get_value(group) for x in factor.bin_edges)):
            raise ValueError("each limit must be larger than the one before it")
    return factor


def _parse_bin_edge(bin_entry: Mapping[str, Any]) -> BinEdge:
    key = "below" if "below" in bin_entry else "up_to"
    edge_value = bin_entry[key]
    by_group = edge_value if isinstance(edge_value, Mapping) else {None: edge_value}
    return BinEdge(
        {group: _parse_finite(value, key) for group, value in by_group.items()}, key == "up_to"
    )


def _parse_finite(value: Any, key: str) -> float:
    if not abs(number := float(value)) <= _MAX_NUMBER:
        raise ValueError(f"“{key}” must be a finite number, not {value}")
    return number
