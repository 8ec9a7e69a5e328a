"""Conversion of a sheet's stored values to the values that a spreadsheet program displays."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import date, datetime, time, timedelta
from typing import Any

import numpy as np

from cardiorules.arrays import IntArray
from cardiorules.io.grid import build_raw_column, normalize_cell
from cardiorules.io.header_rows import MergedRange
from cardiorules.io.parsing.cells import RawColumn, format_locations
from cardiorules.io.parsing.numbers import parse_number
from cardiorules.io.sheet_loader import FormulaError
from cardiorules.io.sheet_markup import SheetMarkup

PERCENT_MESSAGE = "percentages were read as they are shown, so 42% is 42"

_SERIAL_DAY_ZERO = datetime(1899, 12, 31)


@dataclass
class SheetColumn:
    cells: RawColumn
    messages: list[str] = field(default_factory=list)
    unit: str = ""


def fill_merged_cells(rows: list[list[Any]], merged_ranges: Sequence[MergedRange]) -> None:
    """Copy the value of each one-column merge into its other rows. Wider merges are remarks."""
    for merged in merged_ranges:
        column_index = merged.first_column
        if column_index == merged.last_column and rows and column_index < len(rows[0]):
            for row in rows[merged.first_row + 1 : merged.last_row + 1]:
                row[column_index] = rows[merged.first_row][column_index]


def apply_markup(rows: list[list[Any]], markup: SheetMarkup) -> set[int]:
    """Scale percent cells and clear uncomputed formulas. Return the scaled columns' indices."""
    scaled_columns = set()
    width = len(rows[0]) if rows else 0
    for column_index, row_indices in markup.percent_cells.items():
        for row in (rows[index] for index in row_indices if index < len(rows)):
            if column_index < width and type(row[column_index]) in (int, float):
                row[column_index] = _to_percent(row[column_index])
                scaled_columns.add(column_index)
    for column_index, row_indices in markup.uncomputed_cells.items():
        for index in row_indices:
            if index < len(rows) and column_index < width:
                rows[index][column_index] = ""
    return scaled_columns


def encode_column(
    values: list[object], line_numbers: IntArray, *, literal: bool, infer_percent: bool
) -> SheetColumn:
    """Encode `values`. `infer_percent` is for a file whose number formats are unknown."""
    # True and 1 are the same key in a dictionary, but different cells.
    values = [normalize_cell(value) if type(value) is bool else value for value in values]
    code_by_value = {value: index for index, value in enumerate(dict.fromkeys(values))}
    codes = np.fromiter(map(code_by_value.__getitem__, values), np.int32, len(values))
    levels, messages, unit = list(code_by_value), [], ""
    if (error_code := code_by_value.get(FormulaError())) is not None:
        levels[error_code] = ""
        locations = format_locations("formula error", line_numbers[codes == error_code])
        messages.append(f"read as missing: {locations}")
    if not literal and _is_duration(levels):
        levels, unit = list(map(_to_minutes, levels)), "minutes"
        messages.append("its times were read as numbers of minutes")
    elif not literal and infer_percent and _has_fractions_and_percents(levels):
        levels = [
            _to_percent(value) if isinstance(value, int | float) else value for value in levels
        ]
        messages.append(PERCENT_MESSAGE)
    return SheetColumn(build_raw_column(levels, codes), messages, unit)


def _to_percent(fraction: float) -> float:
    return round(fraction * 100, 12)


def _is_duration(levels: list[object]) -> bool:
    if {time, timedelta}.isdisjoint(map(type, levels)):
        return False
    return not any(isinstance(value, date) and value.year > 1900 for value in levels)


def _to_minutes(value: object) -> object:
    # In a time format, a duration of 24 hours or more is loaded as a date in January 1900.
    if isinstance(value, time):
        value = datetime.combine(_SERIAL_DAY_ZERO, value)
    elif type(value) is date:
        value = datetime.combine(value, time())
    if isinstance(value, datetime):
        value = value - _SERIAL_DAY_ZERO
    return round(value / timedelta(minutes=1), 6) if isinstance(value, timedelta) else value


def _has_fractions_and_percents(levels: list[object]) -> bool:
    percents = [
        parse_number(value.strip().lstrip("<>≤≥= "), ".") or 0
        for value in levels
        if isinstance(value, str) and value.rstrip().endswith("%")
    ]
    return max(percents, default=0) > 1 and all(
        abs(value) <= 1 for value in levels if isinstance(value, int | float)
    )
