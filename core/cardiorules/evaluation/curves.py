"""The points of the ROC, calibration and decision curves for one event."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from cardiorules.arrays import FloatArray
from cardiorules.evaluation.predictions import Predictions
from cardiorules.stats.calibration import fit_calibration_slope
from cardiorules.stats.inference import EstimateArray, compute_ratio, compute_wilson_interval
from cardiorules.stats.levels import factorize_values
from cardiorules.stats.smoothing import smooth_proportions
from cardiorules.stats.weighted import WeightedCounts

_MAX_ROC_POINTS = 2000
_CALIBRATION_BIN_COUNT = 10
_SMOOTH_POINT_COUNT = 40


class RocCurve(NamedTuple):
    false_positive_rate: FloatArray
    sensitivity: FloatArray


class CalibrationCurve(NamedTuple):
    """Predicted and observed risk in bins of about equal size, in ascending order of risk."""

    predicted: FloatArray
    observed: EstimateArray
    row_counts: FloatArray


class DecisionCurve(NamedTuple):
    """Net benefit per row: true positives minus false positives times the threshold's odds."""

    thresholds: FloatArray
    model: FloatArray
    treat_all: FloatArray


@dataclass(frozen=True, eq=False)
class RiskDistribution:
    """Weighted counts of the classified test rows at each distinct risk, in ascending order."""

    risks: FloatArray
    event_counts: FloatArray
    row_counts: FloatArray
    rows_per_patient: float = 1.0
    squared_weights: FloatArray | None = None
    """Σw² at each risk, for events and then non-events; None if the rows are unweighted."""

    @classmethod
    def from_predictions(cls, predictions: Predictions, event: int) -> RiskDistribution:
        predictions = predictions.scored
        risks, level_indices = factorize_values(predictions.probabilities[:, event])
        rows_per_patient = 1.0
        if predictions.groups is not None and len(predictions):
            rows_per_patient = len(predictions) / int(
                np.count_nonzero(np.bincount(predictions.groups))
            )
        has_event, weights = predictions.actual == event, predictions.relative_weights

        def sum_by_level(values: FloatArray | None) -> FloatArray:
            return np.bincount(level_indices, values).astype(np.float64)

        events = sum_by_level(has_event * (np.ones(1) if weights is None else weights))
        squares = None
        if weights is not None:
            squares = np.stack([sum_by_level(weights**2 * m) for m in (has_event, ~has_event)])
        return cls(risks, events, sum_by_level(weights), rows_per_patient, squares)

    @classmethod
    def from_passes(cls, passes: Sequence[Predictions], event: int) -> RiskDistribution:
        """Return the mean distribution of `passes`, which each predict the same rows."""
        pooled, count = cls.from_predictions(Predictions.concatenate(passes), event), len(passes)
        squares = pooled.squared_weights
        return replace(
            pooled,
            event_counts=pooled.event_counts / count,
            row_counts=pooled.row_counts / count,
            rows_per_patient=max(pooled.rows_per_patient / count, 1.0),
            squared_weights=None if squares is None else squares / count,
        )

    def compute_roc_curve(self) -> RocCurve:
        true_positives, false_positives = self._count_positives()
        points = np.unique(
            np.linspace(0, len(true_positives) - 1, _MAX_ROC_POINTS).round().astype(int)
        )[::-1]
        return RocCurve(
            compute_ratio(false_positives, false_positives[0])[points],
            compute_ratio(true_positives, true_positives[0])[points],
        )

    def compute_calibration_curve(self) -> CalibrationCurve:
        """Return the curve. Its intervals conservatively count each patient's rows as one."""
        midranks = compute_ratio(
            np.cumsum(self.row_counts) - self.row_counts / 2, self.row_counts.sum()
        )
        _, bin_indices = np.unique(
            (midranks * _CALIBRATION_BIN_COUNT).astype(int), return_inverse=True
        )
        bin_sizes, events, expected = (
            np.bincount(bin_indices, weights).astype(np.float64)
            for weights in (self.row_counts, self.event_counts, self.row_counts * self.risks)
        )
        observed = compute_wilson_interval(
            events / self.rows_per_patient, bin_sizes / self.rows_per_patient
        )
        if self.squared_weights is not None:
            sums = np.stack([events, np.maximum(bin_sizes - events, 0)])
            squares = np.stack(
                [np.bincount(bin_indices, row) for row in self.squared_weights]
            ).astype(np.float64)
            sums, squares = sums * (squares > 0), squares * self.rows_per_patient
            observed = WeightedCounts(
                sums, squares, sums.sum(axis=1, keepdims=True), squares.sum(axis=1, keepdims=True)
            ).estimate_risks()
        return CalibrationCurve(compute_ratio(expected, bin_sizes), observed, bin_sizes)

    def compute_smooth_calibration(self) -> tuple[FloatArray, EstimateArray] | None:
        """Return a grid of risks and the loess of the outcome on it; None for a constant risk."""
        if len(self.risks) < 2:
            return None
        grid = np.linspace(self.risks[0], self.risks[-1], _SMOOTH_POINT_COUNT)
        scale = 1 / self.rows_per_patient
        if self.squared_weights is not None:
            scale *= self.row_counts.sum() / self.squared_weights.sum()
        return grid, smooth_proportions(
            self.risks, scale * self.event_counts, scale * self.row_counts, grid
        )

    def compute_calibration_slope(self) -> float:
        """Return the logistic slope of the outcome on logit(risk)."""
        counts = np.concatenate([self.event_counts, self.row_counts - self.event_counts])
        has_event, is_present = np.arange(len(counts)) < len(self.risks), counts > 0
        risks = np.tile(self.risks, 2)[is_present]
        return fit_calibration_slope(risks, has_event[is_present], counts[is_present])[0]

    def compute_decision_curve(self) -> DecisionCurve:
        thresholds = np.arange(1, 100) / 100
        true_positives, false_positives = self._count_positives()
        indices = np.searchsorted(self.risks, thresholds)
        odds, row_count = thresholds / (1 - thresholds), self.row_counts.sum()
        return DecisionCurve(
            thresholds,
            compute_ratio(true_positives[indices] - false_positives[indices] * odds, row_count),
            compute_ratio(true_positives[0] - false_positives[0] * odds, row_count),
        )

    def _count_positives(self) -> FloatArray:
        """Return two rows, TP and FP, with each risk as the threshold and a final column of 0."""
        counts = np.stack([self.event_counts, self.row_counts - self.event_counts])
        return np.pad(np.cumsum(counts[:, ::-1], axis=1)[:, ::-1], ((0, 0), (0, 1)))
