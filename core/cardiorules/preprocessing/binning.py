"""Quantiles and bin edges, computed from a column's level counts without sorting its rows.

A value equal to an edge belongs to the lower bin.
"""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from cardiorules.arrays import FloatArray, IntArray
from cardiorules.data.column import Column

_TOLERANCE = 1e-12


def compute_quantiles(
    values: FloatArray, counts: IntArray, probabilities: Sequence[float]
) -> list[float]:
    """Return quantiles of ascending `values` with frequencies `counts`, or NaN if all are 0.

    The interpolation is linear, which is the default in numpy and R.
    """
    cumulative_counts = counts.cumsum()
    if not len(cumulative_counts) or not cumulative_counts[-1]:
        return [np.nan] * len(probabilities)
    # Scalar arithmetic is faster than array arithmetic for a few probabilities.
    last_rank = float(cumulative_counts[-1]) - 1
    ranks = [float(probability) * last_rank for probability in probabilities]
    bounds = [*map(math.floor, ranks), *map(math.ceil, ranks)]
    neighbours = values.take(cumulative_counts.searchsorted(bounds, "right")).tolist()
    return [
        low + (high - low) * (rank % 1)
        for rank, low, high in zip(ranks, neighbours, neighbours[len(ranks) :], strict=False)
    ]


def compute_equal_width_edges(column: Column, bin_count: int) -> tuple[float, ...]:
    """Return ascending edges that divide the observed range into `bin_count` equal intervals."""
    values = column.levels[column.level_counts > 0]
    values = values[np.isfinite(values)]
    if len(values) < 2:
        return ()
    # Divide first: the range can overflow a float, and the bin width can underflow.
    low, high = values[0] / bin_count, values[-1] / bin_count
    edges = low * np.arange(bin_count - 1, 0, -1) + high * np.arange(1, bin_count)
    # Round to a thousandth of the bin width, so that the printed edges equal those used.
    decimals = 3 - math.floor(math.log10(max(high - low, math.ulp(0))))
    return tuple(sorted({round(edge, decimals) for edge in edges.tolist()}))


def compute_equal_frequency_edges(column: Column, bin_count: int) -> tuple[float, ...]:
    """Return ascending edges of bins whose row counts are as equal as tied values allow."""
    is_present = column.level_counts > 0
    values, cumulative_counts = (
        column.levels[is_present],
        np.cumsum(column.level_counts[is_present]),
    )
    edges: list[float] = []
    start, binned_count = 0, 0
    for remaining_bins in range(bin_count, 1, -1):
        if start >= len(values) - 1:
            break
        target_count = binned_count + (cumulative_counts[-1] - binned_count) / remaining_bins
        last = start + int(np.abs(cumulative_counts[start:-1] - target_count).argmin())
        edges.append(_compute_midpoint(values[last], values[last + 1]))
        start, binned_count = last + 1, cumulative_counts[last]
    return tuple(edges)


def compute_mdl_edges(
    column: Column, outcome: Column, weights: FloatArray | None = None
) -> tuple[float, ...]:
    """Return the MDL edges of Fayyad and Irani (1993) in split order, the best single one first."""
    is_present = column.level_counts > 0
    values, class_count = column.levels[is_present], len(outcome.levels)
    is_known = column.codes >= 0
    cell_indices = (np.cumsum(is_present) - 1)[
        column.codes[is_known]
    ] * class_count + outcome.codes[is_known]
    contingency = np.bincount(
        cell_indices, None if weights is None else weights[is_known], len(values) * class_count
    )
    cumulative_counts = np.zeros((len(values) + 1, class_count))
    np.cumsum(contingency.reshape(-1, class_count), axis=0, out=cumulative_counts[1:])

    # The optimal edge never separates two values that are both pure in the same class.
    has_class = contingency.reshape(-1, class_count) > 0
    pure_class = np.where(has_class.sum(axis=1) == 1, has_class.argmax(axis=1), -1)
    inner_boundaries = (
        np.flatnonzero((pure_class[:-1] != pure_class[1:]) | (pure_class[1:] < 0)) + 1
    )
    boundaries = np.concatenate([[0], inner_boundaries, [len(values)]])
    cumulative_counts = cumulative_counts[boundaries]

    edges: list[float] = []
    spans = [(0, len(boundaries) - 1)]
    for first, end in spans:
        if (
            offset := _find_mdl_split(cumulative_counts[first : end + 1] - cumulative_counts[first])
        ) is not None:
            boundary = boundaries[first + offset]
            edges.append(_compute_midpoint(values[boundary - 1], values[boundary]))
            spans += [(first, first + offset), (first + offset, end)]
    return tuple(edges)


def _find_mdl_split(cumulative_counts: FloatArray) -> int | None:
    """Return the index of the best split, or None if it fails the MDL criterion."""
    total_counts, left_counts = cumulative_counts[-1], cumulative_counts[1:-1]
    row_count = total_counts.sum()
    if len(left_counts) == 0 or row_count <= 1:
        return None
    split_entropies = (
        _compute_total_entropy(left_counts) + _compute_total_entropy(total_counts - left_counts)
    ) / row_count
    best_index = int(np.argmax(split_entropies <= split_entropies.min() + _TOLERANCE))
    parts = np.array(
        [total_counts, left_counts[best_index], total_counts - left_counts[best_index]]
    )
    sizes = parts.sum(axis=1)
    if not sizes.all():
        return None
    entropy, class_counts = (
        _compute_total_entropy(parts) / sizes,
        np.count_nonzero(parts > _TOLERANCE, axis=1),
    )
    delta = math.log2(3 ** int(class_counts[0]) - 2) - (class_counts * entropy) @ [1, -1, -1]
    gain = entropy[0] - split_entropies[best_index]
    return (
        best_index + 1
        if gain > max(_TOLERANCE, (math.log2(row_count - 1) + delta) / row_count)
        else None
    )


def _compute_total_entropy(counts: FloatArray) -> FloatArray:
    """Return the row total times the entropy, in bits, for each row of class `counts`."""

    def compute_xlog2x(values: FloatArray) -> FloatArray:
        return values * np.log2(np.where(values > 0, values, 1.0))

    return np.asarray(compute_xlog2x(counts.sum(axis=1)) - compute_xlog2x(counts).sum(axis=1))


def _compute_midpoint(low: float, high: float) -> float:
    """Return the midpoint, rounded to 12 significant digits to remove floating-point error."""
    middle = float(f"{low / 2 + high / 2:.12g}")
    return middle if low <= middle < high else float(low)
