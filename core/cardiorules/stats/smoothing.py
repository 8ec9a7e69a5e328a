"""Local linear regression (loess) of a proportion, on grouped counts."""

from __future__ import annotations

import numpy as np

from cardiorules.arrays import FloatArray
from cardiorules.stats.inference import EstimateArray, compute_wilson_interval

_SPAN = 0.75
_MIN_BANDWIDTH_FRACTION = 0.25
_BANDWIDTH_MARGIN = 1.1
_RIDGE = 1e-6


def smooth_proportions(
    positions: FloatArray, event_counts: FloatArray, row_counts: FloatArray, grid: FloatArray
) -> EstimateArray:
    """Return the smoothed event rate at each point of `grid`, with pointwise 95% limits.

    `positions` must hold at least two distinct values, and `row_counts` must be positive.
    """
    values, sizes = np.empty(len(grid)), np.empty(len(grid))
    for index, point in enumerate(grid):
        distances = np.abs(positions - point)
        order = np.argsort(distances)
        neighbor = order[np.searchsorted(np.cumsum(row_counts[order]), _SPAN * row_counts.sum())]
        bandwidth = max(distances[neighbor], _MIN_BANDWIDTH_FRACTION * np.ptp(positions))
        offsets = (positions - point) / (_BANDWIDTH_MARGIN * bandwidth)
        weights = row_counts * np.maximum(1 - np.abs(offsets) ** 3, 0) ** 3
        weights /= weights.sum()
        centre = weights @ offsets
        variance = weights @ (offsets - centre) ** 2 + _RIDGE
        coefficients = weights * (1 - centre * (offsets - centre) / variance)
        values[index] = coefficients @ (event_counts / row_counts)
        sizes[index] = 1 / (coefficients**2 / row_counts).sum()
    return compute_wilson_interval(values.clip(0, 1) * sizes, sizes)
