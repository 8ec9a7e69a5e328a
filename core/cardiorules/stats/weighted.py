"""Intervals and tests for weighted rows, whose precision does not depend on the weights' scale.

Each cell of a table counts as Kish's effective number of rows, (Σw)² / Σw², which never exceeds
its row count. The variance of a weighted log odds is then the sum of the reciprocal counts.
"""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from cardiorules.arrays import FloatArray
from cardiorules.stats.inference import Z_95, EstimateArray, compute_ratio, compute_wilson_interval

# Subtracting sums leaves rounding error of about this relative size in an empty cell.
_EMPTY_TOLERANCE = 1e-11


def normalize_weights(weights: FloatArray | None) -> FloatArray | None:
    """Scale `weights` to a mean of 1 over the positive ones; None if they are all equal."""
    if weights is None or not len(weights) or weights.min() == weights.max() > 0:
        return None
    return weights / weights[weights > 0].mean() if weights.any() else weights


def compute_effective_size(weights: FloatArray) -> float:
    """Return Kish's effective sample size, which is 0 without a positive weight."""
    return float(weights.sum() ** 2 / np.square(weights).sum()) if weights.any() else 0.0


def scale_to_effective_size(weights: FloatArray) -> FloatArray:
    """Scale `weights` to sum to their effective sample size, so that they can be read as counts."""
    return (weights * compute_effective_size(weights) / (weights.sum() or 1.0)).round(12)


@dataclass(frozen=True, eq=False)
class WeightedCounts:
    """Weight sums of groups, with shape (2, group_count): events first, then non-events."""

    sums: FloatArray
    squares: FloatArray
    """The sums of the squared weights."""
    total_sums: FloatArray
    """`sums` for all the rows, broadcastable to its shape."""
    total_squares: FloatArray

    @property
    def complement(self) -> WeightedCounts:
        """The counts of the rows outside each group."""
        sums, squares = self.total_sums - self.sums, self.total_squares - self.squares
        is_present = (sums > _EMPTY_TOLERANCE * self.total_sums) & (squares > 0)
        return WeightedCounts(
            sums * is_present, squares * is_present, self.total_sums, self.total_squares
        )

    @property
    def risks(self) -> FloatArray:
        return compute_ratio(self.sums[0], self.sums.sum(axis=0))

    @property
    def effective_counts(self) -> FloatArray:
        return self.sums / self._unit_weights

    def estimate_risks(self) -> EstimateArray:
        """Return Wilson's interval of the effective counts, with the odds reweighted."""
        counts, risks = self.effective_counts, self.risks
        event_weight, other_weight = self._unit_weights
        low, high = (
            bound * event_weight / (bound * event_weight + (1 - bound) * other_weight)
            for bound in compute_wilson_interval(counts[0], counts.sum(axis=0))[1:]
        )
        return EstimateArray(risks, np.minimum(low, risks), np.maximum(high, risks))

    def estimate_risk_ratios(self) -> EstimateArray:
        """Return each risk relative to the complement's, with Katz's interval for weighted rows."""
        others = self.complement
        value = compute_ratio(self.risks, others.risks)
        correction = 0.5 * ((self.sums == 0) | (others.sums == 0)).any(axis=0)
        risks, variance = [], np.zeros(len(value))
        for side in (self, others):
            counts = side.effective_counts + correction
            sums = counts * side._unit_weights
            risks.append(sums[0] / sums.sum(axis=0))
            variance += (1 - risks[-1]) ** 2 * (1 / counts).sum(axis=0)
        centre = np.where(np.isnan(value), np.nan, risks[0] / risks[1])
        factor = np.exp(Z_95 * np.sqrt(variance))
        return EstimateArray(
            value, np.minimum(centre / factor, value), np.maximum(centre * factor, value)
        )

    def compute_p_values(self, directions: FloatArray) -> FloatArray:
        """Return Wald p-values of the odds ratio against the complement, one-sided in `directions`.

        An empty cell counts as half a row.
        """
        log_ratio, variance = np.zeros(len(directions)), np.zeros(len(directions))
        for sign, side in ((1, self), (-1, self.complement)):
            counts = np.maximum(side.effective_counts, 0.5)
            events, others = counts * side._unit_weights
            log_ratio += sign * np.log(events / others)
            variance += (1 / counts).sum(axis=0)
        scores = np.sign(directions) * log_ratio / np.sqrt(2 * variance)
        return np.array([math.erfc(score) / 2 for score in scores.tolist()])

    @property
    def _unit_weights(self) -> FloatArray:
        """The weight of one effective row. An empty cell takes that of its class in all rows."""
        default = np.where(
            self.total_sums > 0, compute_ratio(self.total_squares, self.total_sums), 1.0
        )
        return np.where(self.sums > 0, compute_ratio(self.squares, self.sums), default)
