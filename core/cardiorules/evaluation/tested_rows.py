"""A model's test predictions by row, so that any subset of patients can be scored."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from cardiorules.arrays import BoolArray, FloatArray, IntArray
from cardiorules.data.survival_outcome import SurvivalOutcome
from cardiorules.evaluation.curves import RiskDistribution
from cardiorules.evaluation.estimates import UNDEFINED_ESTIMATE, Estimate
from cardiorules.evaluation.metrics import Metric, estimate_event_rate, get_metrics
from cardiorules.evaluation.predictions import UNCLASSIFIED, Predictions
from cardiorules.evaluation.resampling import Resamples, widen_for_overlap

MIN_EVENT_COUNT = 10
"""A group with fewer events, or fewer patients without one, is too small to be scored."""

_GROUP_METRICS = ("c_index", "auc", "brier", "calibration_slope", "calibration_intercept")


@dataclass(frozen=True, eq=False)
class TestedRows:
    """Predictions whose row indices refer to a table of `row_count` patients' rows."""

    resamples: Resamples
    row_count: int
    is_resampled: bool = False
    """Whether the predictions come from several refits, whose training rows overlap."""
    is_repeated: bool = False
    """Whether a row can be tested by several refits."""

    @classmethod
    def from_predictions(cls, predictions: Predictions) -> TestedRows:
        return cls(Resamples([predictions], [np.arange(len(predictions))]), len(predictions))

    @property
    def passes(self) -> list[Predictions]:
        """Sets of predictions that each cover the rows of `row_indices`, in that order."""
        return self.resamples.held_out_passes

    @property
    def row_indices(self) -> IntArray:
        return self.resamples.row_indices

    @property
    def event(self) -> int | None:
        return self.resamples.parts[0].outcome.event

    @cached_property
    def classified_mask(self) -> BoolArray:
        """The rows of the table that were tested, and classified every time."""
        mask = np.zeros(self.row_count, np.bool_)
        mask[self.row_indices] = True
        for part, indices in zip(
            self.resamples.parts, self.resamples.part_row_indices, strict=True
        ):
            mask[indices[part.predicted == UNCLASSIFIED]] = False
        return mask

    def select_rows(self, mask: BoolArray) -> TestedRows:
        """Return the rows in `mask`, at least one of which was tested, renumbered from 0."""
        resamples, new_indices = self.resamples, np.cumsum(mask) - 1
        pairs = [
            (part.take(mask[indices]), new_indices[indices[mask[indices]]])
            for part, indices in zip(resamples.parts, resamples.part_row_indices, strict=True)
            if mask[indices].any()
        ]
        subset = replace(
            resamples,
            parts=[part for part, _ in pairs],
            part_row_indices=[indices for _, indices in pairs],
            apparent=None if resamples.apparent is None else resamples.apparent.take(mask),
        )
        return replace(self, resamples=subset, row_count=int(mask.sum()))

    def estimate_metric(self, metric: Metric) -> Estimate:
        if self.is_repeated:
            return self.resamples.estimate_metric(metric, self.event)
        return self.adjust_interval(metric.compute(self.passes[0], self.event), metric)

    def adjust_interval(self, estimate: Estimate, metric: Metric) -> Estimate:
        return widen_for_overlap(estimate, metric) if self.is_resampled else estimate

    def compute_distribution(self) -> RiskDistribution:
        assert self.event is not None
        return RiskDistribution.from_passes(self.passes, self.event)


@dataclass(frozen=True)
class GroupPerformance:
    """The discrimination and calibration of one set of risks in one group of patients."""

    row_count: int
    event_count: int
    """With a time, the events by the horizon. With no event class, 0."""
    is_too_small: bool
    scores: Mapping[str, Estimate]
    """Undefined if the group is too small."""
    observed: Estimate = UNDEFINED_ESTIMATE
    expected: float = math.nan
    """The mean predicted risk."""

    @classmethod
    def from_rows(cls, rows: TestedRows) -> GroupPerformance:
        first, event = rows.passes[0], rows.event
        known_mask = first.outcome.known_mask
        known = first if known_mask is None else first.take(known_mask)
        class_counts = np.bincount(known.actual, minlength=first.probabilities.shape[1])
        event_count = 0 if event is None else int(class_counts[event])
        is_member = known.actual == (class_counts.argmax() if event is None else event)
        is_too_small = (
            min(_count_patients(known, is_member), _count_patients(known, ~is_member))
            < MIN_EVENT_COUNT
        )
        metrics = get_metrics(first.outcome)
        scores = {
            name: UNDEFINED_ESTIMATE if is_too_small else rows.estimate_metric(metrics[name])
            for name in _GROUP_METRICS
            if name in metrics
        }
        performance = cls(len(first), event_count, is_too_small, scores)
        weights = get_own_weights(first)
        if event is None or not weights.any():
            return performance
        mean_risks = [np.average(each.risks, weights=weights) for each in rows.passes]
        return replace(
            performance, observed=estimate_observed_risk(first), expected=float(np.mean(mean_risks))
        )

    @property
    def discrimination_name(self) -> str:
        return "c_index" if "c_index" in self.scores else "auc"

    @property
    def discrimination(self) -> Estimate:
        return self.scores[self.discrimination_name]

    @property
    def slope(self) -> Estimate:
        return self.scores.get("calibration_slope", UNDEFINED_ESTIMATE)

    @property
    def observed_expected(self) -> Estimate:
        """The ratio of observed to mean predicted risk, with the observed risk's uncertainty."""
        if self.is_too_small or not self.expected > 0:
            return UNDEFINED_ESTIMATE
        return Estimate(*(bound / self.expected for bound in self.observed))


def estimate_observed_risk(predictions: Predictions) -> Estimate:
    """Return the proportion of rows with the event, or its incidence by the horizon."""
    outcome = predictions.outcome
    if isinstance(outcome, SurvivalOutcome):
        risks = outcome.estimate_curve(predictions.weights).estimate_risks([outcome.horizon])
        return Estimate(*(float(bound[0]) for bound in risks))
    assert outcome.event is not None
    return estimate_event_rate(predictions, outcome.event)


def get_own_weights(predictions: Predictions) -> FloatArray:
    """Return each row's weight without the weight for censoring."""
    if isinstance(outcome := predictions.outcome, SurvivalOutcome):
        return outcome.remove_censoring_weights(predictions.weights)
    return predictions.row_weights


def _count_patients(predictions: Predictions, mask: BoolArray) -> int:
    groups = predictions.groups
    return int(mask.sum()) if groups is None else len(np.unique(groups[mask]))
