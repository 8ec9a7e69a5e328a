"""Number parsing with decimal marks, thousands separators, units and detection limits."""

from __future__ import annotations

import math
import re
from collections import Counter
from collections.abc import Iterable

import numpy as np

from cardiorules.data.column import Column
from cardiorules.data.notice import Notice
from cardiorules.data.schema import Attribute, ColumnType
from cardiorules.io.parsing.cells import ParsingNotice, RawColumn

_SPACES = " \u00a0\u202f\u2009'’"


def _compile_number_pattern(decimal: str, thousands: str) -> re.Pattern[str]:
    integer_part = rf"[1-9]\d{{0,2}}(?:[{thousands}{_SPACES}]\d{{3}})+|\d+"
    digits = rf"(?:{integer_part})(?:[{decimal}]\d*)?|[{decimal}]\d+"
    return re.compile(rf"([+\-−–]?)({digits})([eE][+-]?\d+)?(?:[ \u00a0\u202f]?%)?", re.ASCII)


_PATTERNS = {".": _compile_number_pattern(".", ","), ",": _compile_number_pattern(",", ".")}
_GROUPED = {mark: re.compile(rf"\d[{mark}]\d{{3}}") for mark in ".,"}
_FULL_WIDTH = str.maketrans("０１２３４５６７８９．，－", "0123456789.,-")
_NORMALIZATION_TABLES = {
    ".": str.maketrans("", "", "," + _SPACES),
    ",": str.maketrans(",", ".", "." + _SPACES),
}
_INEQUALITY_SIGNS = "<>≤≥"
_UNIT = re.compile(r"(?<=\d)\s*(°?[^\W\d_]+(?:/[\w/.^]+)?)$")


def parse_number(text: str, decimal: str) -> float | None:
    """Return `text` as a finite number, or None. "55%" is 55."""
    match = _PATTERNS[decimal].fullmatch(text if text.isascii() else text.translate(_FULL_WIDTH))
    if match is None:
        return None
    sign, digits, exponent = match.groups("")
    number = float(digits.translate(_NORMALIZATION_TABLES[decimal]) + exponent)
    if not math.isfinite(number):
        return None
    return number if sign in "+" else -number


def can_contain_number(text: str) -> bool:
    stripped = _UNIT.sub("", text.lstrip(_INEQUALITY_SIGNS + "= "))
    return any(parse_number(stripped, mark) is not None for mark in ".,")


def format_number_label(number: float) -> str:
    """Return the shortest text that round-trips to `number`."""
    return repr(float(number)).removesuffix(".0")


def infer_decimal_mark(strings: Iterable[str]) -> str | None:
    """Return the decimal mark that parses more of `strings`, or None on a tie."""
    point_margin = sum(
        bool(_PATTERNS["."].fullmatch(string)) - bool(_PATTERNS[","].fullmatch(string))
        for string in strings
        if "," in string or "." in string
    )
    return None if point_margin == 0 else "." if point_margin > 0 else ","


def parse_numeric_strings(cells: RawColumn, decimal: str) -> list[float | None]:
    """Parse each string. A decimal mark inferred from the column overrides `decimal`.

    A laboratory's "<5" is 5, as the lowest results must not become missing, and "70 kg" is 70.
    """
    strings = _strip_signs_and_units(cells)
    decimal = infer_decimal_mark(strings) or decimal
    return [parse_number(string, decimal) for string in strings]


def infer_column_decimal_mark(cells: RawColumn) -> str | None:
    """Return the decimal mark that the strings of `cells` show, or None."""
    return infer_decimal_mark(_strip_signs_and_units(cells))


def split_quantity(text: str) -> tuple[str, str]:
    """Split a cell such as ">2.5 mg/dL" into its number's text and its unit, which may be ""."""
    text = text.lstrip(_INEQUALITY_SIGNS + "= ")
    if text.endswith("%"):
        return text[:-1].rstrip(), "%"
    match = _UNIT.search(text)
    return (text[: match.start()], match[1]) if match else (text, "")


def _strip_signs_and_units(cells: RawColumn) -> list[str]:
    strings = [
        string.lstrip(_INEQUALITY_SIGNS + "= ") if string[:1] in _INEQUALITY_SIGNS else string
        for string in cells.strings
    ]
    if unit := detect_unit(cells):
        return [
            string[: -len(unit)].rstrip() if string.lower().endswith(unit) else string
            for string in strings
        ]
    return strings


def detect_unit(cells: RawColumn) -> str:
    """Return the unit in most cells or in the name, or "". Among bare ages, "6 months" is not 6."""
    if not any(map(_UNIT.search, cells.string_sample)):
        return ""
    unit_counts: Counter[str] = Counter()
    for string, count in zip(cells.strings, cells.string_counts.tolist(), strict=True):
        if match := _UNIT.search(string):
            unit_counts[match[1].lower()] += count
    for unit, count in unit_counts.most_common():
        if count > cells.non_empty_count / 2 or f"({unit})" in cells.name.lower():
            return unit
    return ""


def parse_numeric_column(cells: RawColumn, decimal: str) -> tuple[Column, list[Notice]]:
    """Build a numeric column. Strings that are not numbers become missing."""
    values = parse_numeric_strings(cells, decimal)
    column, notices = build_ordered_column(cells, values, ColumnType.NUMERIC)
    parsed = [
        (index, string) for index, string in enumerate(cells.strings) if values[index] is not None
    ]
    notices += report_censored_cells(cells, values)
    grouping = "," if decimal == "." else "."
    grouped = [
        index
        for index, string in parsed
        if grouping in string and _GROUPED[grouping].search(string)
    ]
    if grouped and infer_column_decimal_mark(cells) is None:
        text = (
            f"{cells.name}: “{grouping}” was read as a thousands separator in "
            f"{cells.format_cell_locations(grouped)}. If it marks decimals, set the decimal mark."
        )
        notices.append(ParsingNotice(text, cells.name, is_serious=True))
    return column, notices


def report_censored_cells(cells: RawColumn, values: list[float | None]) -> list[Notice]:
    """Return a notice of the strings such as "<5" that have a parsed value in `values`."""
    censored = [
        index
        for index, string in enumerate(cells.strings)
        if values[index] is not None and string[0] in _INEQUALITY_SIGNS
    ]
    if not censored:
        return []
    text = (
        f"{cells.name}: a result with < or > was read as its limit in "
        f"{cells.format_cell_locations(censored)}."
    )
    return [ParsingNotice(text, cells.name)]


def build_ordered_column(
    cells: RawColumn, values: list[float | None], column_type: ColumnType
) -> tuple[Column, list[Notice]]:
    """Build a numeric or date column from `values`, the parsed value of each string."""
    attribute = Attribute(cells.name, column_type)
    if not values:
        return Column(attribute, cells.codes, cells.numbers), []
    levels = Column.from_numbers(cells.name, np.append(cells.numbers, np.array(values, float)))
    column = Column(attribute, cells.remap_codes(levels.codes), levels.levels)
    invalid = [index for index, value in enumerate(values) if value is None]
    if not cells.count_rows(invalid):
        return column, []
    type_name = "number" if column_type is ColumnType.NUMERIC else "date"
    text = (
        f"{cells.name}: text that is not a {type_name} was read as missing in "
        f"{cells.format_cell_locations(invalid)}."
    )
    return column, [ParsingNotice(text, cells.name)]
