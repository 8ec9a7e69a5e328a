"""Score tests for terms that a smooth additive model omits: steps and pairwise interactions."""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np
from numpy.typing import NDArray

from cardiorules.arrays import BoolArray, FloatArray, IntArray
from cardiorules.models.tree.binning import BinnedColumn, BinnedRows

_MAX_INTERACTIONS = 4
_MAX_INDICATORS = 160
_THRESHOLD_MARGIN = 6.0
"""Added to 2 × log(test count), for a false positive rate of about 1%."""
_STEP_THRESHOLD = 12.0
_VARIANCE_OFFSET = 0.05
_QUARTILES = np.array([0.5, 0.75, 0.25])

_IndicatorMatrix = BoolArray | NDArray[np.float32]


@dataclass(frozen=True, eq=False)
class BinIndicator:
    """An indicator variable for a subset of one attribute's bins."""

    bins: BinnedColumn
    bin_mask: BoolArray

    @cached_property
    def centered_values(self) -> FloatArray:
        """The indicator's value in each bin, minus its mean. An unknown value gets 0."""
        is_modeled = np.ones(len(self.bin_mask))
        is_modeled[-1] = self.bins.is_missing_informative
        mean = self.bins.row_counts @ (self.bin_mask * is_modeled) / self.bins.modeled_row_count
        return np.asarray((self.bin_mask - mean) * is_modeled, np.float64)

    def compute_term(self, binned_rows: BinnedRows) -> FloatArray:
        return self.centered_values.take(binned_rows[self.bins])


@dataclass(frozen=True, eq=False)
class Interaction:
    indicators: tuple[BinIndicator, BinIndicator]

    def compute_term(self, binned_rows: BinnedRows) -> FloatArray:
        """Return the product of the indicators, centered to decorrelate it from main effects."""
        return self.indicators[0].compute_term(binned_rows) * self.indicators[1].compute_term(
            binned_rows
        )


def find_step_term(
    bins: BinnedColumn,
    basis: FloatArray,
    row_bins: IntArray,
    residuals: FloatArray,
    information: FloatArray,
) -> BinIndicator | None:
    """Return the significant step in risk that the smooth `basis` cannot fit, if any."""
    if not bins.is_ordered or bins.value_bin_count <= len(basis) + 1:
        return None
    scores, curvatures = (
        np.bincount(row_bins, row_values, bins.value_bin_count + 1)
        for row_values in (residuals, information)
    )
    if not bins.is_missing_informative:
        scores[-1] = curvatures[-1] = 0
    smooth = np.concatenate([np.ones((1, bins.value_bin_count + 1)), basis])
    weighted = smooth * curvatures
    gram = weighted @ smooth.T + 1e-6 * np.eye(len(smooth))
    partitions = _list_partitions(bins)
    step_residuals = partitions - np.linalg.solve(gram, weighted @ partitions.T).T @ smooth
    statistics = (step_residuals @ scores) ** 2 / (
        step_residuals**2 @ curvatures + _VARIANCE_OFFSET
    )
    return (
        BinIndicator(bins, partitions[statistics.argmax()])
        if statistics.max() > _STEP_THRESHOLD
        else None
    )


def find_interactions(
    binned_rows: BinnedRows, residuals: FloatArray, information: FloatArray
) -> list[Interaction]:
    """Return the attribute pairs that pass a score test on `residuals` and `information`."""
    attributes = list(binned_rows)
    max_partitions = max(_MAX_INDICATORS // len(attributes), 1)
    partitions = [_list_coarse_partitions(bins)[:max_partitions] for bins in attributes]
    attribute_indices = np.repeat(np.arange(len(partitions)), [len(masks) for masks in partitions])
    if len(set(attribute_indices.tolist())) < 2:
        return []
    indicators = np.concatenate(
        [
            masks.take(row_bins, axis=1)
            for masks, row_bins in zip(partitions, binned_rows.values(), strict=True)
        ],
        dtype=np.float32,
    )
    statistics = _compute_score_statistics(indicators, indicators, residuals, information)
    statistics[attribute_indices[:, None] >= attribute_indices] = 0
    threshold = 2 * math.log(len(attribute_indices) ** 2 / 2) + _THRESHOLD_MARGIN
    pairs: list[Interaction] = []
    while len(pairs) < _MAX_INTERACTIONS and statistics.max() > threshold:
        i, j = attribute_indices[list(np.unravel_index(statistics.argmax(), statistics.shape))]
        statistics[np.ix_(attribute_indices == i, attribute_indices == j)] = 0
        pairs.append(
            _find_best_interaction(
                attributes[i], attributes[j], binned_rows, residuals, information
            )
        )
    return pairs


def _find_best_interaction(
    first: BinnedColumn,
    second: BinnedColumn,
    binned_rows: BinnedRows,
    residuals: FloatArray,
    information: FloatArray,
) -> Interaction:
    first_masks, second_masks = _list_partitions(first), _list_partitions(second)
    statistics = _compute_score_statistics(
        first_masks[:, binned_rows[first]],
        second_masks[:, binned_rows[second]],
        residuals,
        information,
    )
    i, j = np.unravel_index(statistics.argmax(), statistics.shape)
    return Interaction((BinIndicator(first, first_masks[i]), BinIndicator(second, second_masks[j])))


def _list_partitions(bins: BinnedColumn) -> BoolArray:
    """Return one mask per binary partition of `bins`: below an edge, or equal to one label."""
    return _build_partition_masks(bins.value_bin_count, bins.is_ordered or bins.value_bin_count < 3)


@cache
def _build_partition_masks(value_bin_count: int, is_ordered: bool) -> BoolArray:
    masks = np.eye(value_bin_count, value_bin_count + 1, dtype=np.bool_)
    if is_ordered:
        masks = np.tri(value_bin_count - 1, value_bin_count + 1, dtype=np.bool_)
    masks.flags.writeable = False
    return masks


def _list_coarse_partitions(bins: BinnedColumn) -> BoolArray:
    """Return up to three binary partitions of `bins`, most balanced first."""
    partitions = _list_partitions(bins)
    if not bins.is_ordered or bins.value_bin_count < 5:
        return partitions[:3]
    fractions = partitions @ bins.row_counts / bins.row_counts[:-1].sum()
    nearest = np.abs(fractions[:, None] - _QUARTILES).argmin(axis=0)
    return partitions[list(dict.fromkeys(nearest.tolist()))]


def _compute_score_statistics(
    first: _IndicatorMatrix,
    second: _IndicatorMatrix,
    residuals: FloatArray,
    information: FloatArray,
) -> FloatArray:
    """Return the score statistic for the product of each row of `first` and of `second`."""
    residual, curvature = residuals.astype(np.float32), information.astype(np.float32)
    fractions = curvature / max(curvature.sum(), np.float32(1e-9))
    a = first - (first @ fractions)[:, None]
    b = a if second is first else second - (second @ fractions)[:, None]
    a_squared = a * a
    b_squared = a_squared if second is first else b * b
    # One large residual in a cell with few rows is not evidence, so the variance combines
    # the expected and the observed information.
    variance = (a_squared * ((curvature + residual**2) / 2)) @ b_squared.T
    return np.asarray(((a * residual) @ b.T) ** 2 / (variance + _VARIANCE_OFFSET))
