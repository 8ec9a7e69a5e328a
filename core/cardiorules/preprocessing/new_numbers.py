"""Parsing of a numeric column of new patients by the conventions of the study's column.

Each value depends only on its own cell, the header and the options. The other rows can only
cause a `UserError`.
"""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from cardiorules.arrays import FloatArray, IntArray
from cardiorules.data.column import Column
from cardiorules.data.conventions import (
    MAX_NARROW_MEDIAN_RATIO,
    MAX_WIDE_MEDIAN_RATIO,
    ColumnConventions,
)
from cardiorules.data.notice import Notice, format_count
from cardiorules.data.schema import Attribute, ColumnType
from cardiorules.errors import UserError
from cardiorules.io.parsing.cells import RawColumn
from cardiorules.io.parsing.numbers import (
    build_ordered_column,
    infer_decimal_mark,
    parse_number,
    report_censored_cells,
    split_quantity,
)
from cardiorules.preprocessing.labels import parse_yes_no
from cardiorules.preprocessing.measurements import (
    find_attribute_measurement,
)
from cardiorules.preprocessing.units import compute_conversion_factor, format_unit, parse_unit

# The number of values from which a median is evidence of a unit.
_MIN_SAMPLE_SIZE = 10
_MIN_MIXED_UNIT_COUNT, _MIN_MIXED_UNIT_FRACTION = 3, 0.1
# The ratio of a file's median to the study's that suffices if it fits another known unit.
_MIN_KNOWN_UNIT_RATIO = 1.7
_SIGNIFICANT_DIGITS = 12


def parse_new_numbers(
    cells: RawColumn,
    attribute: Attribute,
    stated_unit: str,
    stated_decimal: str | None,
) -> tuple[Column, list[Notice]]:
    """Parse `cells` in the unit of `attribute`. `stated_unit` is a unit, a factor or ""."""
    conventions = attribute.conventions or ColumnConventions()
    quantities = [split_quantity(string) for string in cells.strings]
    decimal = stated_decimal or conventions.decimal
    if stated_decimal is None:
        _check_decimal_mark(cells, [number for number, _ in quantities], decimal)
    factor = _resolve_factor(attribute, stated_unit)
    values = [
        _parse_quantity(number, unit, attribute, decimal, factor) for number, unit in quantities
    ]
    numbers = _scale_numbers(cells.numbers, factor)
    column, notices = build_ordered_column(
        RawColumn(cells.name, cells.codes, numbers, cells.strings, cells.line_numbers),
        values,
        ColumnType.NUMERIC,
    )
    notices += report_censored_cells(cells, values)
    if factor != 1:
        target = format_unit(conventions.unit) or "the study’s unit"
        text = f"{cells.name}: multiplied by {factor:.4g} to convert it to {target}."
        notices.append(Notice(text, cells.name))
    is_impossible = conventions.is_impossible(column.levels)
    if not stated_unit:
        _check_unit(attribute, column)
    if is_impossible.any() and (is_row_impossible := column.map_levels(is_impossible, False)).any():
        text = (
            f"{cells.name}: a value that no patient could have was read as missing in "
            f"{cells.format_row_locations(np.flatnonzero(is_row_impossible))}."
        )
        notices.append(Notice(text, cells.name))
        possible = RawColumn("", column.codes, column.levels, []).filter_levels(~is_impossible)
        column = Column(column.attribute, possible.codes, possible.numbers)
    return column, notices


def is_valid_measurement(number: float, attribute: Attribute) -> bool:
    """Return whether `number` is neither a missing code of `attribute` nor impossible."""
    conventions = attribute.conventions or ColumnConventions()
    is_code = number in list_missing_codes(attribute)
    return not (is_code or conventions.is_impossible(np.array([number]))[0])


def list_missing_codes(attribute: Attribute) -> list[float]:
    """Return the numbers that mean missing in `attribute`."""
    tokens = attribute.conventions.missing_tokens if attribute.conventions else ()
    return [number for token in tokens if (number := parse_number(token, ".")) is not None]


def compute_unit_edges(attribute: Attribute) -> FloatArray | None:
    """Return the five ascending edges of `is_unit_confirmed`, or None if no unit is refused.

    Values between edges 1 and 4 are neither codes nor impossible. A median between edges 2 and 3
    passes `_check_unit`.
    """
    conventions = attribute.conventions
    if conventions is None or (typical := conventions.typical_value) is None:
        return None
    ratio = (
        _MIN_KNOWN_UNIT_RATIO if find_attribute_measurement(attribute) else MAX_NARROW_MEDIAN_RATIO
    )
    codes = list_missing_codes(attribute)
    low = max([0, conventions.low or 0, *(code for code in codes if code < typical)])
    high = math.inf if conventions.high is None else conventions.high
    high = min([high, *(code for code in codes if code >= typical)])
    edges = np.array([0, low, max(low, typical / ratio), min(high, typical * ratio), high])
    # The margin covers the restoration of 32-bit floats.
    return np.maximum.accumulate(edges * (1 + 1e-6 * np.array([0, 1, 1, -1, -1])))


def is_unit_confirmed(counts_above_edges: Sequence[int]) -> bool:
    """Return whether `_check_unit` is certain to pass. False means that it has to run."""
    positive_count, *counts, too_high_count = counts_above_edges
    too_low_count = positive_count - counts[0]
    low_count, typical_count = counts[0] - counts[1], counts[1] - counts[2]
    high_count = counts[2] - too_high_count
    return (
        too_low_count + low_count < typical_count + high_count
        and too_high_count + high_count < typical_count + low_count
        and too_low_count + too_high_count
        < max(_MIN_MIXED_UNIT_COUNT, _MIN_MIXED_UNIT_FRACTION * (counts[0] - too_high_count))
    )


def _scale_numbers(numbers: FloatArray, factor: float) -> FloatArray:
    """Multiply by `factor` without rounding noise, so that 0.57 times 100 is 57."""
    if factor == 1:
        return numbers
    return np.array([float(f"{number * factor:.{_SIGNIFICANT_DIGITS}g}") for number in numbers])


def _parse_quantity(
    text: str, unit: str, attribute: Attribute, decimal: str, factor: float
) -> float | None:
    """Parse one cell. Its own `unit`, if it has one, overrides the column's `factor`."""
    conventions = attribute.conventions or ColumnConventions()
    number = parse_number(text, decimal)
    if number is None:
        number = parse_number(text, "," if decimal == "." else ".")
    if number is None:
        answer = parse_yes_no(text) if conventions.is_flag else None
        return None if answer is None else float(answer)
    if not unit:
        return float(_scale_numbers(np.array([number]), factor)[0])
    if unit.lower() == conventions.unit or f"({unit.lower()})" in attribute.name.lower():
        return number
    cell_factor = _find_factor(attribute, parse_unit(unit))
    if cell_factor is None:
        return number if unit == "%" else None
    return float(_scale_numbers(np.array([number]), cell_factor)[0])


def _find_factor(attribute: Attribute, unit: str) -> float | None:
    measurement = find_attribute_measurement(attribute)
    study_unit = attribute.conventions.unit if attribute.conventions else ""
    return compute_conversion_factor(
        unit, study_unit, measurement.molar_mass if measurement else None
    )


def _resolve_factor(attribute: Attribute, stated_unit: str) -> float:
    if not stated_unit:
        return 1
    factor = parse_number(stated_unit, ".") or _find_factor(attribute, parse_unit(stated_unit))
    if factor is None or factor <= 0:
        study_unit = format_unit(attribute.conventions.unit) if attribute.conventions else ""
        raise UserError(
            f"“{attribute.name}” cannot be converted from “{stated_unit}” to the study’s unit "
            f"({study_unit or 'not stated'}). Give the factor to multiply it by: "
            f'--unit "{attribute.name}" FACTOR.'
        )
    return factor


def _check_decimal_mark(cells: RawColumn, strings: list[str], decimal: str) -> None:
    """Refuse a value such as 1,234 if other cells contradict the study's `decimal` mark."""
    if infer_decimal_mark(strings) in (None, decimal):
        return
    magnitudes = np.abs(cells.numbers)
    has_three_decimals = (magnitudes.round(3) == magnitudes) & (magnitudes.round(2) != magnitudes)
    readings = [{parse_number(string, mark) for mark in ".,"} for string in strings]
    if (has_three_decimals & (magnitudes >= 1) & (magnitudes < 1000)).any() or any(
        len(reading - {None}) > 1 for reading in readings
    ):
        raise UserError(
            f"“{cells.name}” has another decimal mark than the study’s “{decimal}”, and values "
            "such as 1,234 or 1.234 that either mark could explain. State the file’s mark with "
            "--decimal (--test-decimal for a test file)."
        )


def _compute_median(values: FloatArray, counts: IntArray) -> float:
    """Return the median of the ascending `values`, each repeated by its item in `counts`."""
    cumulative_counts = counts.cumsum()
    ranks = (cumulative_counts[-1] - np.array([1, 0])) // 2
    return float(values[np.searchsorted(cumulative_counts, ranks, "right")].mean())


def _check_unit(attribute: Attribute, column: Column) -> None:
    """Refuse `column` if its magnitude shows that it is not in the unit of `attribute`."""
    conventions, source_name = attribute.conventions, column.name
    if conventions is None or conventions.typical_value is None:
        return
    values, counts = column.levels, column.level_counts * (column.levels > 0)
    if not (row_count := int(counts.sum())):
        return
    median = _compute_median(values, counts)
    impossible_counts = counts * conventions.is_impossible(values)
    impossible_count = int(impossible_counts.sum())
    ratio = math.exp(abs(math.log(median / conventions.typical_value)))
    measurement = find_attribute_measurement(attribute)

    def find_other_unit(value: float) -> str:
        unit_range = measurement and measurement.find_unit_range(value)
        return unit_range.unit if unit_range and unit_range.unit != conventions.unit else ""

    other_unit = find_other_unit(median)
    if row_count >= _MIN_SAMPLE_SIZE:
        is_narrow = conventions.low is not None and conventions.high is not None
        max_ratio = MAX_NARROW_MEDIAN_RATIO if is_narrow else MAX_WIDE_MEDIAN_RATIO
        is_refused = ratio > (_MIN_KNOWN_UNIT_RATIO if other_unit else max_ratio)
    elif measurement is not None:
        is_refused = bool(other_unit) and ratio > MAX_NARROW_MEDIAN_RATIO
    else:
        is_refused = impossible_count == row_count
    if not is_refused and impossible_count >= max(
        _MIN_MIXED_UNIT_COUNT, _MIN_MIXED_UNIT_FRACTION * row_count
    ):
        other_unit = find_other_unit(_compute_median(values, impossible_counts))
        is_refused = bool(other_unit) or impossible_count > row_count / 2
    if is_refused:
        unit = format_unit(other_unit)
        study_scale = f"{conventions.typical_value:g} {format_unit(conventions.unit)}".strip()
        in_header = f" in its header, as “{source_name} ({unit})”, or" if unit else ""
        raise UserError(
            f"“{source_name}” seems to be in another unit than in the study, where it is about "
            f"{study_scale}; check its {format_count(row_count, 'value')}. State the unit"
            f'{in_header} with --unit "{attribute.name}" {unit or "UNIT"}, which also takes a '
            "factor to multiply by (1 keeps the values)."
        )
