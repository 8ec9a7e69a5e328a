"""Detection of missing-value codes and impossible values, by a column's shape and its name."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace

import numpy as np

from cardiorules.arrays import BoolArray, FloatArray, IntArray
from cardiorules.data.cache import cache_weakly
from cardiorules.data.column import Column
from cardiorules.data.conventions import (
    MAX_NARROW_MEDIAN_RATIO,
    MAX_WIDE_MEDIAN_RATIO,
    ColumnConventions,
)
from cardiorules.data.notice import format_count, format_list
from cardiorules.data.schema import ColumnType
from cardiorules.io.parsing.numbers import format_number_label
from cardiorules.preprocessing.binning import compute_quantiles
from cardiorules.preprocessing.measurements import (
    Measurement,
    UnitRange,
    find_attribute_measurement,
)
from cardiorules.preprocessing.steps.values import MakeMissing
from cardiorules.preprocessing.units import parse_unit, split_header_unit

_NEGATIVE_CODES = (-9999, -999, -99, -9)
_NINES = (99, 99.9, 999, 999.9, 9999, 99999, 999999)
# Surveys use these for "refused" and "don't know". A single one is no evidence of a code.
_MINOR_NEGATIVE_CODES = (-888, -777, -88, -77, -8, -7, -1)
_NEGATIVE_CODE_COUNT = len(_NEGATIVE_CODES) + len(_MINOR_NEGATIVE_CODES)
_MINOR_HIGH_CODES = (77, 88, 97, 98, 777, 888, 997, 998, 7777, 8888, 9997, 9998)
_CATEGORY_CODES = (7, 8, 9)
_MAX_CATEGORY = 5
_MIN_CODE_COUNT = 3
# The largest real value, as a fraction of a code that occurs repeatedly or only once.
_MAX_RATIO_TO_REPEATED_CODE, _MAX_RATIO_TO_SINGLE_CODE = 0.7, 0.25
_MIN_SPIKE_RATIO, _SPIKE_WINDOW = 5, 5
_MAX_SUSPECT_FRACTION = 0.25
_MIN_MEASUREMENT_LEVELS = 15
_MAX_DISCRETE_LEVELS = 5
# The ratio of the 95th to the 5th percentile, below which a column has a narrow range.
_MAX_NARROW_RATIO = 5


@dataclass(frozen=True)
class SuspectValues:
    text: str
    row_count: int
    step: MakeMissing
    is_certain: bool = True
    """Whether the values are missing by default. Otherwise they are only reported."""


@cache_weakly
def find_suspect_values(column: Column) -> tuple[SuspectValues, ...]:
    """Return the codes such as 999, the impossible zeros and the impossible values of `column`."""
    if column.type is not ColumnType.NUMERIC:
        return ()
    values, counts = _count_values(column)
    if len(values) < 3:
        return ()
    findings = []
    if (is_code := _find_codes(values, counts)).any():
        labels = tuple(map(format_number_label, values[is_code].tolist()))
        row_count = int(counts[is_code].sum())
        text = (
            f"{format_list(labels)}, in {format_count(row_count, 'row')}, "
            f"{'looks like a code' if len(labels) == 1 else 'look like codes'} for “not measured”."
        )
        findings.append(SuspectValues(text, row_count, MakeMissing(column.name, labels)))
        values, counts = values[~is_code], counts[~is_code]
    return (*findings, *_find_impossible_values(column, values, counts))


@cache_weakly
def derive_conventions(column: Column) -> ColumnConventions:
    """Return the conventions of a study's `column`, with the limits for new patients' values.

    No value that the study kept is missing or impossible under them.
    """
    conventions = column.attribute.conventions or ColumnConventions()
    if column.type is not ColumnType.NUMERIC:
        return conventions
    values, counts = _count_values(column)
    if not len(values):
        return conventions
    lower, median, upper = compute_quantiles(values, counts, [0.05, 0.5, 0.95])
    measurement, unit_range = _match_measurement(column, values, median)
    is_continuous = len(values) >= _MIN_MEASUREMENT_LEVELS and median > 0
    low, high = -np.inf, np.inf
    if unit_range is not None:
        low, high = unit_range.low, unit_range.high
    elif is_continuous and values[0] > 0 and upper < _MAX_NARROW_RATIO * lower:
        low = 10 ** np.floor(np.log10(values[0] / 5))
        high = 10 ** np.ceil(np.log10(values[-1] * 5))
    codes = [code for code in _NEGATIVE_CODES if values[0] >= 0] + [
        code
        for code in _NINES
        if values[-1] < code * (_MAX_RATIO_TO_REPEATED_CODE if code > 100 else 0.1)
    ]
    if len(values) == 2 and values.tolist() in ([0, 1], [1, 2]):
        codes += _CATEGORY_CODES
    if measurement and unit_range and not measurement.can_be_zero and 0 not in values:
        codes.append(0)
    return replace(
        conventions,
        missing_tokens=tuple(
            dict.fromkeys((*conventions.missing_tokens, *map(format_number_label, codes)))
        ),
        unit=get_stated_unit(column) or (unit_range.unit if unit_range else conventions.unit),
        low=float(low) if -np.inf < low <= values[0] else None,
        high=float(high) if values[-1] <= high < np.inf else None,
        typical_value=_compute_typical_value(values, counts, is_narrow=math.isfinite(high - low))
        if is_continuous or (unit_range and median > 0)
        else None,
        is_flag=values.tolist() == [0, 1],
    )


def _compute_typical_value(values: FloatArray, counts: IntArray, is_narrow: bool) -> float | None:
    """Return the rounded median of the positive `values`, to compare with that of new patients.

    Return None if a sample of the same patients could have a very different median, as it does
    between two distant modes.
    """
    counts = counts * (values > 0)
    margin = min(max(1.5 / math.sqrt(counts.sum()), 0.15), 0.4)
    lower, median, upper = compute_quantiles(values, counts, [0.5 - margin, 0.5, 0.5 + margin])
    typical_value = float(f"{10 ** round(math.log10(median), 1):.2g}")
    max_ratio = MAX_NARROW_MEDIAN_RATIO if is_narrow else MAX_WIDE_MEDIAN_RATIO
    is_stable = typical_value / max_ratio <= lower and upper <= typical_value * max_ratio
    return typical_value if is_stable else None


def get_stated_unit(column: Column) -> str:
    """Return the canonical unit in the name, the label or most cells of `column`, or ""."""
    attribute = column.attribute
    return (
        split_header_unit(attribute.name)[1]
        or split_header_unit(attribute.label)[1]
        or parse_unit(attribute.conventions.unit if attribute.conventions else "")
    )


def _count_values(column: Column) -> tuple[FloatArray, IntArray]:
    is_present = column.level_counts > 0
    return column.levels[is_present], column.level_counts[is_present]


def _match_measurement(
    column: Column, values: FloatArray, median: float
) -> tuple[Measurement | None, UnitRange | None]:
    measurement = find_attribute_measurement(column.attribute)
    if measurement is None or len(values) <= _MAX_DISCRETE_LEVELS:
        return None, None
    return measurement, measurement.find_unit_range(median)


def _find_codes(values: FloatArray, counts: IntArray) -> BoolArray:
    """Return a mask of the `values` that are conventional codes, set apart from the others."""
    is_code = np.zeros(len(values), np.bool_)
    negative_count = int(values.searchsorted(0))
    if 0 < negative_count < len(values) - 1 and negative_count <= _NEGATIVE_CODE_COUNT:
        # A minor code could be the tail of a signed measurement, unless a gap precedes it.
        is_code[:negative_count] = all(
            value in _NEGATIVE_CODES
            or (
                value in _MINOR_NEGATIVE_CODES
                and count >= _MIN_CODE_COUNT
                and values[negative_count] - value > _MAX_CATEGORY
            )
            for value, count in zip(values[:negative_count].tolist(), counts, strict=False)
        )

    start, ends_in_nines = len(values), float(values[-1]) in _NINES
    while start and (
        (value := float(values[start - 1])) in _NINES
        or (value in _MINOR_HIGH_CODES and (ends_in_nines or counts[start - 1] >= _MIN_CODE_COUNT))
    ):
        start -= 1
    for index in range(max(start, int(np.count_nonzero(is_code)) + 2), len(values)):
        ratio = (
            _MAX_RATIO_TO_REPEATED_CODE if counts[index:].sum() > 1 else _MAX_RATIO_TO_SINGLE_CODE
        )
        if values[index - 1] < ratio * values[index]:
            is_code[index:] = True
            break

    # Within a wide range, 999 is a code only if it is far more frequent than its neighbours.
    for code in _NINES if len(values) > _MIN_MEASUREMENT_LEVELS else ():
        if 100 < code <= values[-1] and values[index := int(values.searchsorted(code))] == code:
            window = counts[max(index - _SPIKE_WINDOW, 0) : index + _SPIKE_WINDOW + 1]
            is_code[index] |= counts[index] >= _MIN_SPIKE_RATIO * np.sort(window)[-2]
    if len(values) - np.count_nonzero(is_code) <= _MAX_CATEGORY + 1 + len(_CATEGORY_CODES):
        is_code[~is_code] = _find_category_codes(values[~is_code], counts[~is_code])
    return is_code


def _find_category_codes(values: FloatArray, counts: IntArray) -> BoolArray:
    """Return a mask of 7, 8 and 9 beside a few consecutive categories, such as 1 and 2."""
    is_code = np.array([value in _CATEGORY_CODES for value in values.tolist()], np.bool_)
    categories, category_counts = values[~is_code], counts[~is_code]
    code_count = counts[is_code].sum()
    is_coded = (
        len(categories) > 1
        and categories[0] in (0, 1)
        and bool((np.diff(categories) == 1).all())
        and categories[-1] <= _MAX_CATEGORY
        and code_count < category_counts.sum()
        # A count thins out towards its largest values, whereas the last category is well used.
        and (
            len(categories) == 2
            or (
                9 in values
                and code_count >= _MIN_CODE_COUNT
                and category_counts[-1] >= category_counts.mean() / 4
            )
        )
    )
    return is_code & is_coded


def _find_impossible_values(
    column: Column, values: FloatArray, counts: IntArray
) -> list[SuspectValues]:
    zero_count = int(counts[values == 0].sum())
    if not zero_count and find_attribute_measurement(column.attribute) is None:
        return []
    zero_step, zero_text = (
        MakeMissing(column.name, ("0",)),
        f"0 in {format_count(zero_count, 'row')}",
    )
    lower, median, upper = compute_quantiles(values, counts * (values != 0), [0.25, 0.5, 0.75])
    measurement, unit_range = _match_measurement(column, values, median)
    findings = []
    if measurement and unit_range:
        if zero_count and not measurement.can_be_zero:
            text = (
                f"{zero_text}. No patient’s {measurement.title} is 0, "
                "so it must stand for “not measured”."
            )
            findings.append(SuspectValues(text, zero_count, zero_step))
        low, high = unit_range.low, unit_range.high
        if row_count := int(counts[((values < low) & (values != 0)) | (values > high)].sum()):
            text = (
                f"{format_count(row_count, 'value')} that no patient could have, "
                f"outside {low:,g} to {high:,g} for {measurement.title}."
            )
            step = MakeMissing(column.name, below=float(low), above=float(high))
            findings.append(SuspectValues(text, row_count, step))
    elif (
        zero_count
        and values[0] == 0
        and len(values) >= _MIN_MEASUREMENT_LEVELS
        and values[1] > upper - lower > 0
    ):
        # A dose or a duration is often truly 0, but is then common or widely spread.
        is_certain = bool(
            median > 2.5 * (upper - lower) and zero_count <= _MAX_SUSPECT_FRACTION * counts.sum()
        )
        text = f"{zero_text}, far below its other values. It may stand for “not measured”."
        findings.append(SuspectValues(text, zero_count, zero_step, is_certain))
    return findings
