"""Column binning with round thresholds: "< 140" rather than the equivalent "≤ 139.5"."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from cardiorules.arrays import BoolArray, FloatArray, IntArray
from cardiorules.data.column import Column
from cardiorules.data.dataset import Dataset
from cardiorules.data.schema import ColumnType
from cardiorules.rules.rule import Condition

# One edge lies between adjacent quantiles: about every 5%, and closer in the tails.
_WINDOW_QUANTILES = np.array([0.005, *np.linspace(0.025, 0.975, 20), 0.995])
_MAX_LABEL_BINS = 40


def compute_round_thresholds(
    lower_values: FloatArray, upper_values: FloatArray, is_date: bool = False
) -> tuple[FloatArray, BoolArray]:
    """Return a threshold per pair of adjacent values, and whether its test is "<" or "≤"."""
    from cardiorules.models.tree._threshold_kernels import round_thresholds

    thresholds = np.array(lower_values, np.float64)
    round_thresholds(thresholds, np.array(upper_values, np.float64), is_date)
    return thresholds, (thresholds > lower_values) & np.isfinite(thresholds)


@dataclass(frozen=True, eq=False)
class BinnedColumn:
    """A discretized column: the bins of known values in order, then one bin for missing values."""

    column: Column
    level_bins: IntArray
    """Each level's bin, and then the bin of missing values."""
    edges: FloatArray
    is_strict: BoolArray
    """For each edge, whether a value equal to it belongs to the upper bin."""
    row_bins: IntArray
    """Each row's bin."""
    row_counts: IntArray
    """The number of rows in each bin."""
    is_missing_informative: bool = False
    """Whether a missing value means "not measured", with an effect of its own, or is unknown."""

    @property
    def modeled_row_count(self) -> int:
        """The number of rows whose value is known, or is an informative missing value."""
        return len(self.row_bins) - (0 if self.is_missing_informative else int(self.row_counts[-1]))

    @cached_property
    def is_ordered(self) -> bool:
        return self.column.type.is_ordered

    @cached_property
    def value_bin_count(self) -> int:
        """The number of bins of known values, which is also the index of the missing-value bin."""
        return len(self.row_counts) - 1

    def sum_by_bin(self, row_values: FloatArray) -> FloatArray:
        """Return the sum of `row_values` in each bin."""
        return np.bincount(self.row_bins, row_values, len(self.row_counts)).astype(
            np.float64, copy=False
        )

    def to_condition(self, bin_mask: BoolArray) -> Condition:
        """Return the condition that selects `bin_mask`. Numeric bins must be contiguous."""
        column, or_missing = self.column, bool(bin_mask[-1]) and self.is_missing_informative
        if not self.is_ordered:
            labels = column.levels[bin_mask[self.level_bins[:-1]] & (column.level_counts > 0)]
            return Condition(column.name, tuple(labels), or_missing=or_missing)
        bin_indices = np.flatnonzero(bin_mask[:-1])
        if not len(bin_indices):
            return Condition(column.name, (), or_missing=True)
        edges = [-math.inf, *self.edges.tolist(), math.inf]
        is_strict = [False, *self.is_strict.tolist(), False]
        low, high = bin_indices[0], bin_indices[-1] + 1
        return Condition(
            column.name,
            None,
            edges[low],
            edges[high],
            is_strict[low],
            not is_strict[high],
            or_missing,
        )


BinnedRows = Mapping[BinnedColumn, IntArray]
"""For each attribute, the bin index of each row in a sample."""


def bin_columns(data: Dataset) -> list[BinnedColumn]:
    """Bin every non-constant column of `data`."""
    return [
        _bin_column(column)
        for column in data.columns
        if np.count_nonzero(column.level_counts) + bool(column.missing_count) > 1
    ]


def _compute_edge_windows(column: Column) -> tuple[FloatArray, FloatArray]:
    """Return the lower and upper bound of each bin edge."""
    present = column.level_counts.nonzero()[0]
    if len(present) > len(_WINDOW_QUANTILES):
        cumulative_counts = column.level_counts[present].cumsum()
        level_indices = np.searchsorted(
            cumulative_counts, _WINDOW_QUANTILES * cumulative_counts[-1]
        )
        # A frequent value, such as zero, gets its own bin.
        repeated = level_indices[:-1][level_indices[:-1] == level_indices[1:]]
        if len(repeated):
            level_indices = np.concatenate([level_indices, repeated - 1, repeated + 1])
            level_indices = np.flatnonzero(np.bincount(level_indices.clip(0, len(present) - 1)))
        present = present[level_indices]
    values = column.levels[present]
    return values[:-1], values[1:]


def _bin_column(column: Column) -> BinnedColumn:
    if column.type.is_ordered:
        edges, is_strict = compute_round_thresholds(
            *_compute_edge_windows(column), column.type is ColumnType.DATE
        )
        starts = np.searchsorted(
            column.levels, np.where(is_strict, np.nextafter(edges, -np.inf), edges), "right"
        )
        level_bins = np.bincount(starts, minlength=len(column.levels) + 1).cumsum().astype(np.int8)
        value_bin_count = len(edges) + 1
    else:
        edges, is_strict = np.empty(0), np.empty(0, np.bool_)
        frequency_order = np.lexsort((column.first_row_indices, -column.level_counts))
        value_bin_count = min(int(np.count_nonzero(column.level_counts)), _MAX_LABEL_BINS)
        # The rarest labels share a bin. Unobserved labels join the most frequent.
        level_bins = np.zeros(len(frequency_order) + 1, np.int8)
        level_bins[frequency_order] = np.minimum(
            np.arange(len(frequency_order)), value_bin_count - 1
        )
        level_bins[:-1][column.level_counts == 0] = 0
    level_bins[-1] = value_bin_count
    row_bins = level_bins.take(column.codes)
    row_counts = np.bincount(level_bins[:-1], column.level_counts, value_bin_count + 1)
    row_counts[-1] = column.missing_count
    return BinnedColumn(
        column,
        level_bins,
        edges,
        is_strict,
        row_bins,
        row_counts.astype(np.intp),
    )
