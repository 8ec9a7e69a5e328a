"""Limits on the values that may appear in an output, and summaries that respect them."""

from __future__ import annotations

import math

import numpy as np

from cardiorules.arrays import FloatArray
from cardiorules.data.column import Column

MIN_PATIENT_COUNT = 3
"""A value shared by fewer patients than this can identify one."""
MAX_EXACT_AGE = 89

_TAIL_FRACTION = 0.01
_MAX_DISCRETE_VALUES = 5
_MIN_ROUNDING_INTERVALS = 20
_MIN_TIED_FRACTION = 0.05


def compute_inner_range(column: Column, tail_fraction: float = 0.0) -> tuple[float, float] | None:
    """Return the range of the ordered `column` without its tails, or None if no value is left.

    Each tail has `tail_fraction` of the rows, and at least `MIN_PATIENT_COUNT - 1` rows.
    """
    cumulative_counts = np.cumsum(column.level_counts)
    total = len(column) - column.missing_count
    rank = max(MIN_PATIENT_COUNT, math.ceil(total * tail_fraction))
    if total < 2 * rank - 1:
        return None
    low, high = column.levels[np.searchsorted(cumulative_counts, [rank, total + 1 - rank])]
    return float(low), float(high)


def compute_inner_quantiles(
    column: Column, quantile_count: int, step: float, maximum: float = math.inf
) -> FloatArray:
    """Return distinct, ascending, rounded quantiles of `column` that omit its extreme values.

    `step` is the precision of the values, and no quantile exceeds `maximum`. A column of a few
    codes returns the codes that at least `MIN_PATIENT_COUNT` rows share, unrounded.
    """
    is_present = column.level_counts > 0
    values, counts = column.levels[is_present], column.level_counts[is_present]
    if len(values) <= _MAX_DISCRETE_VALUES:
        is_flag = np.isin(values, (0, 1)).all()
        return np.unique(np.minimum(values[is_flag | (counts >= MIN_PATIENT_COUNT)], maximum))
    inner_range = compute_inner_range(column, _TAIL_FRACTION)
    assert inner_range is not None
    # The rows at an extreme may be one patient's visits, unless they are a large fraction.
    is_tied = counts >= max(_MIN_TIED_FRACTION * counts.sum(), 2 * MIN_PATIENT_COUNT)
    low = max(inner_range[0], values[0 if is_tied[0] else 1])
    high = min(inner_range[1], values[-1 if is_tied[-1] else -2])
    # Dividing first avoids an overflow for values near the largest float.
    interval_size = max((high / _MIN_ROUNDING_INTERVALS - low / _MIN_ROUNDING_INTERVALS) / step, 1)
    power = 10 ** math.floor(math.log10(interval_size))
    unit = step * power * max(factor for factor in (1, 2, 5) if factor * power <= interval_size)
    ranks = np.linspace(1, counts.sum(), quantile_count)
    multiples = np.round(values[np.searchsorted(np.cumsum(counts), ranks)] / unit)
    multiples = multiples.clip(math.ceil(round(low / unit, 6)), math.floor(round(high / unit, 6)))
    quantiles = [round(value, 9) for value in (multiples * unit).tolist()]
    return np.unique(np.minimum(quantiles, maximum))
