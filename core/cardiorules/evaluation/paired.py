"""Paired comparison of a model's risks with another score's, on the same patients."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from cardiorules.arrays import FloatArray
from cardiorules.evaluation.estimates import UNDEFINED_ESTIMATE, Estimate, compute_variance
from cardiorules.evaluation.metrics import compute_auc_influence, get_metrics
from cardiorules.evaluation.predictions import Predictions
from cardiorules.evaluation.survival_metrics import measure_concordance
from cardiorules.evaluation.tested_rows import GroupPerformance, TestedRows
from cardiorules.stats.inference import Z_95


class Reclassification(NamedTuple):
    """The moves between risk groups, averaged over the passes and weighted like the scores."""

    limits: tuple[float, ...]
    counts: FloatArray
    """Indexed [has event, the other score's group, the model's group]."""
    event_gain: Estimate
    """Of the patients with the event, the fraction moved up minus the fraction moved down."""
    non_event_gain: Estimate
    """Of the other patients, the fraction moved down minus the fraction moved up."""


@dataclass(frozen=True, eq=False)
class PairedRisks:
    """The model's rows, all of which were classified, and the other score's for the same rows."""

    model_rows: TestedRows
    other_rows: TestedRows
    model: GroupPerformance
    other: GroupPerformance

    @classmethod
    def from_risks(cls, model_rows: TestedRows, risks: FloatArray) -> PairedRisks:
        template, event = model_rows.passes[0], model_rows.event
        class_count = template.probabilities.shape[1]
        probabilities = np.where(
            np.arange(class_count) == event,
            risks[:, None],
            (1 - risks[:, None]) / (class_count - 1),
        )
        other_rows = TestedRows.from_predictions(replace(template, probabilities=probabilities))
        return cls(
            model_rows, other_rows, *map(GroupPerformance.from_rows, (model_rows, other_rows))
        )

    def estimate_difference(self, name: str) -> Estimate:
        """Return the model's "auc" or "c_index" minus the other score's, with a paired interval."""
        value = self.model.scores[name].value - self.other.scores[name].value
        if math.isnan(value):
            return UNDEFINED_ESTIMATE
        other = self.other_rows.passes[0]
        other_influence = _compute_influence(name, other)
        groups = (other if name == "c_index" else other.scored).groups
        variances = [
            compute_variance(_compute_influence(name, each) - other_influence, groups)
            for each in self.model_rows.passes
        ]
        return self._estimate_interval(value, float(np.mean(variances)))

    def compute_reclassification(self, limits: Sequence[float]) -> Reclassification:
        other, passes = self.other_rows.passes[0], self.model_rows.passes
        group_count, has_event = len(limits) + 1, other.actual == self.model_rows.event
        weights = other.row_weights * len(other) / other.row_weights.sum()
        other_groups = np.digitize(other.risks, limits)
        model_groups = np.array([np.digitize(each.risks, limits) for each in passes])
        cells = (has_event * group_count + other_groups) * group_count + model_groups
        counts = np.bincount(cells.ravel(), np.tile(weights, len(passes)), 2 * group_count**2)
        moves = np.sign(model_groups - other_groups)

        def estimate_gain(gains: FloatArray, class_weights: FloatArray) -> Estimate:
            if not class_weights.any():
                return UNDEFINED_ESTIMATE
            fractions = class_weights / class_weights.sum()
            variances = [
                compute_variance(fractions * (row - row @ fractions), other.groups) for row in gains
            ]
            return self._estimate_interval(
                float((gains @ fractions).mean()), float(np.mean(variances))
            )

        return Reclassification(
            tuple(limits),
            counts.reshape(2, group_count, group_count) / len(passes),
            estimate_gain(moves, weights * has_event),
            estimate_gain(-moves, weights * ~has_event),
        )

    def compute_net_benefits(self, threshold: float) -> tuple[float, float, float]:
        """Return the net benefit at `threshold` of the model, the other score and acting on all."""
        other = self.other_rows.passes[0]
        gains = np.where(other.actual == self.model_rows.event, 1, -threshold / (1 - threshold))
        gains = gains * other.row_weights / other.row_weights.sum()
        model = np.mean([gains[each.risks >= threshold].sum() for each in self.model_rows.passes])
        return float(model), float(gains[other.risks >= threshold].sum()), float(gains.sum())

    def _estimate_interval(self, value: float, variance: float) -> Estimate:
        half_width = Z_95 * math.sqrt(variance)
        metric = replace(get_metrics(self.other_rows.passes[0].outcome)["auc"], bounds=(-1.0, 1.0))
        estimate = Estimate(value, max(value - half_width, -1.0), min(value + half_width, 1.0))
        return self.model_rows.adjust_interval(estimate, metric)


def _compute_influence(name: str, predictions: Predictions) -> FloatArray:
    if name == "c_index":
        return measure_concordance(predictions, is_truncated=False)[1]
    scored = predictions.scored
    has_event = scored.actual == scored.outcome.event
    return compute_auc_influence(scored.risks, has_event, scored.relative_weights)[1]
