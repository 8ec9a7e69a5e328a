"""Scores of a model fitted on all rows, from the held-out predictions of its refits."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from cardiorules.arrays import FloatArray, IntArray
from cardiorules.evaluation.estimates import UNDEFINED_ESTIMATE, Estimate
from cardiorules.evaluation.metrics import Metric, get_metrics
from cardiorules.evaluation.predictions import Predictions

# Refits share training rows, so their errors are correlated. Nadeau and Bengio's correction for
# k-fold cross-validation approaches this factor on the variance as k grows.
_OVERLAP_VARIANCE_FACTOR = 2.0
_MAX_PASSES = 20
_IN_BAG_FRACTION = 1 - math.exp(-1)
CHANCE_AUC = 0.5


@dataclass(frozen=True, eq=False)
class Resamples:
    """Held-out predictions, arranged in passes that each predict every tested row once.

    A pass of repeated cross-validation is one repeat. Risks are never averaged over passes, since
    that would score an ensemble, which is better than the one model that is reported.
    """

    parts: Sequence[Predictions]
    """The predictions of each refit for its test rows."""
    part_row_indices: Sequence[IntArray]
    """The cohort index of each row of `parts`."""
    apparent: Predictions | None = None
    """For a bootstrap, the final model's predictions for the whole cohort."""

    @cached_property
    def row_indices(self) -> IntArray:
        """The cohort index of each row of a pass, in ascending order."""
        row_count = max(indices.max(initial=-1) for indices in self.part_row_indices) + 1
        is_tested = np.zeros(row_count, np.bool_)
        for indices in self.part_row_indices:
            is_tested[indices] = True
        return np.flatnonzero(is_tested)

    @cached_property
    def held_out_passes(self) -> list[Predictions]:
        pass_indices = self._list_pass_indices()
        return list(map(Predictions.concatenate(self.parts).take, pass_indices))

    def _list_pass_indices(self) -> list[IntArray]:
        """Return the indices of each pass in the concatenated `parts`."""
        indices = np.concatenate(self.part_row_indices)
        order = np.argsort(indices, kind="stable")
        if len(indices) == len(self.row_indices):
            return [order]
        counts = np.bincount(indices)[self.row_indices]
        starts, pass_count = np.cumsum(counts) - counts, min(round(counts.mean()), _MAX_PASSES)
        return [order[starts + index * counts // pass_count] for index in range(pass_count)]

    @cached_property
    def predictions(self) -> Predictions:
        """One prediction for each row, drawn from the passes by systematic sampling.

        Each class's number of correct rows is its weighted mean over the passes, rounded.
        """
        passes, weights = self._weighted_passes
        if len(passes) == 1:
            return passes[0]
        is_correct = np.array([each.predicted == each.actual for each in passes])
        rates, actual = weights @ is_correct, passes[0].actual
        is_drawn_correct = np.empty(len(actual), np.bool_)
        for code in np.unique(actual):
            totals = np.floor(np.cumsum(rates[actual == code].round(9)) + 0.5)
            is_drawn_correct[actual == code] = np.diff(totals, prepend=0) > 0
        pass_indices = (is_correct == is_drawn_correct).argmax(axis=0)
        rows = pass_indices * len(actual) + np.arange(len(actual))
        return Predictions.concatenate(passes).take(rows)

    def estimate_metric(self, metric: Metric, event: int | None) -> Estimate:
        """Return `metric` averaged over the passes, with an interval that allows for overlap."""
        if not metric.uses_risks:
            return widen_for_overlap(metric.compute(self.predictions, event), metric)
        value, low, high = self._estimate_held_out(metric, event)
        if self.apparent is not None:
            optimism = metric.compute(self.apparent, event).value - value
            shift = 0.0 if math.isnan(optimism) else (1 - self._held_out_weight) * optimism
            value, low, high = value + shift, low + shift, high + shift
        return widen_for_overlap(Estimate(value, low, high), metric)

    def _estimate_held_out(self, metric: Metric, event: int | None) -> Estimate:
        estimates = np.array([metric.compute(each, event) for each in self.held_out_passes])
        estimates = estimates[~np.isnan(estimates[:, 0])]
        if not len(estimates):
            return UNDEFINED_ESTIMATE
        mean = estimates.mean(axis=0)
        if metric.is_rank_based:
            # Pooling compares risks of different refits, which biases a ranking downwards: a refit
            # that was deprived of an event gives its test rows lower risks.
            values = np.array([metric.compute(part, event).value for part in self.parts])
            if 2 * np.isnan(values).sum() < len(values):
                mean += np.nanmean(values) - mean[0]
        return Estimate(*mean.tolist())

    @cached_property
    def _held_out_weight(self) -> float:
        """Efron and Tibshirani's .632+ weight, from the relative overfitting of the AUC."""
        assert self.apparent is not None
        metric, event = get_metrics(self.apparent.outcome)["auc"], self.apparent.outcome.event
        apparent = metric.compute(self.apparent, event).value
        optimism = apparent - self._estimate_held_out(metric, event).value
        if math.isnan(optimism) or apparent <= CHANCE_AUC:
            return 1.0
        overfitting = min(max(optimism / (apparent - CHANCE_AUC), 0.0), 1.0)
        return _IN_BAG_FRACTION / (1 - (1 - _IN_BAG_FRACTION) * overfitting)

    @property
    def _weighted_passes(self) -> tuple[list[Predictions], FloatArray]:
        passes = self.held_out_passes
        weights = np.full(len(passes), 1 / len(passes))
        if self.apparent is None:
            return passes, weights
        return (
            [*passes, self.apparent.take(self.row_indices)],
            np.append(self._held_out_weight * weights, 1 - self._held_out_weight),
        )


def widen_for_overlap(estimate: Estimate, metric: Metric) -> Estimate:
    """Widen an interval that was computed as if the pooled predictions were independent."""
    value, *limits = estimate
    widened = value + math.sqrt(_OVERLAP_VARIANCE_FACTOR) * (np.array(limits) - value)
    return Estimate(value, *widened.clip(*metric.bounds).tolist())
