"""Harrell's and Uno's concordance between risks and censored times."""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from cardiorules.arrays import BoolArray, FloatArray, IntArray
from cardiorules.stats.inference import compute_ratio
from cardiorules.stats.survival import LifeTable, divide_or_zero, evaluate_steps, shift_right


@dataclass(frozen=True, eq=False)
class Concordance:
    """The pairs in which one patient is known to have had the event first.

    The fields are in descending order of time, with censored rows before tied events.
    """

    order: IntArray
    blocks: IntArray
    """Equal for rows that cannot be compared because they have the same time and status."""
    risk_ranks: IntArray
    weights: FloatArray
    event_weights: FloatArray
    """The weight of a row as the earlier member of a pair; 0 for a censored row."""

    @classmethod
    def from_rows(
        cls,
        times: FloatArray,
        events: BoolArray,
        risks: FloatArray,
        weights: FloatArray | None = None,
        pair_weights: FloatArray | None = None,
    ) -> Concordance:
        """Prepare Harrell's C, or with `pair_weights` from `compute_uno_weights`, Uno's."""
        # The bits of a non-negative float sort as it does, and its sign bit makes room for status.
        keys = (np.abs(times, dtype=np.float64).view(np.uint64) << np.uint64(1)) | ~events
        order = np.argsort(keys)[::-1]
        weights = np.ones(len(times)) if weights is None else weights
        event_weights = weights * events * (1.0 if pair_weights is None else pair_weights)
        ranks = np.unique(risks, return_inverse=True)[1]
        return cls(
            order, keys[order].view(np.int64), ranks[order], weights[order], event_weights[order]
        )

    @cached_property
    def pair_counts(self) -> FloatArray:
        """The weights of the concordant pairs, those with tied risks, and the discordant pairs."""
        return np.asarray(self._later_sums @ self.event_weights)

    @property
    def value(self) -> float:
        """The fraction of pairs whose earlier event has the higher risk; NaN with no pair."""
        concordant, tied, _ = self.pair_counts
        return float(compute_ratio(concordant + tied / 2, self.pair_counts.sum()))

    def compute_influence(self) -> FloatArray:
        """Return each input row's influence on `value`. Their squares sum to its variance."""
        from cardiorules.stats._survival_kernels import sum_preceding_by_rank

        if math.isnan(self.value):
            return np.zeros(len(self.order))
        earlier_sums = sum_preceding_by_rank(
            self.blocks[::-1].copy(),
            self.risk_ranks[::-1].copy(),
            self.event_weights[::-1].copy(),
            np.ones(len(self.order), np.bool_),
        )[::-1, ::-1]
        pairs = self._later_sums * self.event_weights + earlier_sums * self.weights
        influence = np.empty(len(self.order))
        influence[self.order] = (np.array([1, 0.5, 0]) - self.value) @ pairs
        return np.asarray(influence / self.pair_counts.sum())

    @cached_property
    def _later_sums(self) -> FloatArray:
        from cardiorules.stats._survival_kernels import sum_preceding_by_rank

        if not len(self.order):
            return np.zeros((3, 0))
        return sum_preceding_by_rank(
            self.blocks, self.risk_ranks, self.weights, self.event_weights > 0
        )


def compute_uno_weights(times: FloatArray, causes: IntArray, horizon: float) -> FloatArray:
    """Return 1 / G(t−)² for each row up to `horizon` and 0 after, G being the censoring curve."""
    table = LifeTable.from_rows(times, causes)
    uncensored = evaluate_steps(
        table.times, shift_right(table.compute_censoring_survival(), 1.0), times
    )
    return divide_or_zero((times <= horizon).astype(np.float64), uncensored**2)
