"""Kernels that find the roundest threshold between two adjacent values."""

from __future__ import annotations

import math

import numpy as np

from cardiorules.arrays import FloatArray
from cardiorules.data.schema import SECONDS_PER_DAY
from cardiorules.models.tree._jit import compile_inline, compile_kernel
from cardiorules.models.tree.nodes import BY_THRESHOLD, NodeArray
from cardiorules.models.tree.workspace import RecordArray


@compile_inline
def _find_multiple_in_range(low: float, high: float, numerator: float, denominator: float) -> float:
    """Return the most central multiple of `numerator / denominator` in [low, high], or NaN."""
    # Dividing by a power of ten is correctly rounded; multiplying by its inverse is not.
    count = np.floor((low / 2 + high / 2) * denominator / numerator + 0.5 + 1e-9)
    nearest = float(count * numerator / denominator) + 0.0
    return nearest if low <= nearest <= high else math.nan


@compile_inline
def _find_roundest_number(low: float, high: float, is_date: bool) -> float:
    if not math.isfinite(high - low):
        return high
    threshold = (
        _find_multiple_in_range(low, high, float(SECONDS_PER_DAY), 1.0) if is_date else math.nan
    )
    # Try steps from wider than the interval (at most one multiple fits) to one that must fit.
    power = np.floor(math.log10(high - low)) + 1
    for attempt in range(4):
        if not math.isnan(threshold):
            return threshold
        exponent = power - (attempt + 1) // 2
        numerator = (5.0 if attempt % 2 else 1.0) * math.pow(10.0, max(exponent, 0.0))
        threshold = _find_multiple_in_range(
            low, high, numerator, math.pow(10.0, max(-exponent, 0.0))
        )
    return high if math.isnan(threshold) else threshold


@compile_kernel
def round_thresholds(lower_values: FloatArray, upper_values: FloatArray, is_date: bool) -> None:
    """Overwrite `lower_values` with the roundest number in each [lower, upper] interval."""
    for i in range(len(lower_values)):
        lower_values[i] = _find_roundest_number(lower_values[i], upper_values[i], is_date)


@compile_kernel
def set_split_thresholds(nodes: NodeArray, node_states: RecordArray) -> None:
    """Set the threshold of every numeric split from the values on either side of its cut."""
    for i in range(len(nodes)):
        node, node_state = nodes[i], node_states[i]
        if node.child_count and node.grouping == BY_THRESHOLD:
            node.threshold = _find_roundest_number(
                node_state.low, node_state.high, node_state.is_date
            )
            node.strict = node_state.low < node.threshold < math.inf
