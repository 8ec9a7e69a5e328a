"""Performance metrics with 95% confidence intervals.

Variances are computed from per-row influence values. These are summed within each patient first,
so that repeated visits do not narrow an interval as independent rows would. Row weights scale the
influence values, so multiplying every weight by a constant changes nothing.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial

import numpy as np

from cardiorules.arrays import BoolArray, FloatArray
from cardiorules.data.column import MISSING, Column
from cardiorules.data.outcome import ClassOutcome, Outcome
from cardiorules.data.survival_outcome import SurvivalOutcome
from cardiorules.evaluation import class_metrics
from cardiorules.evaluation.class_metrics import ClassMetric, count_one_vs_rest
from cardiorules.evaluation.estimates import (
    UNDEFINED_ESTIMATE,
    Estimate,
    compute_variance,
    compute_weighted_variance,
    estimate_logit_interval,
    estimate_proportion,
)
from cardiorules.evaluation.predictions import Predictions
from cardiorules.evaluation.survival_metrics import measure_concordance
from cardiorules.stats import calibration
from cardiorules.stats.inference import Z_95, compute_ratio
from cardiorules.stats.weighted import compute_effective_size

_MIN_VARIANCE = 1e-20


@dataclass(frozen=True)
class Metric:
    title: str
    explanation: str
    compute: Callable[[Predictions, int | None], Estimate]
    """Takes the event's class code, or None for the macro average."""
    is_per_class: bool = True
    """Whether it is a macro average when there is no event."""
    uses_risks: bool = False
    """Whether it is computed from the probabilities, not from the predicted classes."""
    is_rank_based: bool = False
    """Whether it compares the risks of pairs of rows."""
    bounds: tuple[float, float] = (0.0, 1.0)


def compute_accuracy(predictions: Predictions, event: int | None = None) -> Estimate:
    hits = predictions.predicted == predictions.actual
    return estimate_proportion(hits, predictions.groups, predictions.relative_weights)


def compute_class_metric(
    metric: ClassMetric, predictions: Predictions, event: int | None
) -> Estimate:
    predictions = predictions.scored
    if event is None:
        return _compute_macro_average(metric, predictions)
    # 0 to 3 for TP, FN, FP and TN.
    cell = np.int8(2) * (predictions.actual != event) + (predictions.predicted != event)
    in_denominator = (np.array(metric.denominator) > 0)[cell]
    hits = (np.array(metric.numerator) > 0)[cell[in_denominator]]
    groups, weights = predictions.groups, predictions.relative_weights
    proportion = estimate_proportion(
        hits,
        None if groups is None else groups[in_denominator],
        None if weights is None else weights[in_denominator],
    )
    # The F-measure weights TP by 2, so it is an increasing function of this proportion.
    tp_weight = max(metric.numerator)
    return Estimate(*(tp_weight * bound / (1 + (tp_weight - 1) * bound) for bound in proportion))


def compute_kappa(predictions: Predictions, event: int | None = None) -> Estimate:
    predictions = predictions.scored
    cells = compute_ratio(predictions.weighted_confusion_matrix, len(predictions))
    predicted_rates, actual_rates = cells.sum(axis=1), cells.sum(axis=0)
    chance = float(predicted_rates @ actual_rates)
    if not chance < 1:
        return UNDEFINED_ESTIMATE
    value = (float(cells.trace()) - chance) / (1 - chance)
    gradient = (
        np.eye(len(predicted_rates)) - (1 - value) * (actual_rates[:, None] + predicted_rates)
    ) / (1 - chance)
    influence = (gradient - (gradient * cells).sum())[
        predictions.predicted, predictions.actual
    ] / len(predictions)
    variance = compute_weighted_variance(influence, predictions)
    if variance < _MIN_VARIANCE and value > 0:
        return Estimate(
            value, max((compute_accuracy(predictions).low - chance) / (1 - chance), -1.0), value
        )
    half_width = Z_95 * math.sqrt(variance)
    return Estimate(value, max(value - half_width, -1.0), min(value + half_width, 1.0))


def compute_auc(predictions: Predictions, event: int | None) -> Estimate:
    """Return the AUC, with an interval from DeLong's variance on the logit scale."""
    predictions = predictions.scored
    class_counts = predictions.confusion_matrix.sum(axis=0)
    codes = range(len(class_counts)) if event is None else [event]
    usable_codes = [code for code in codes if 0 < class_counts[code] < len(predictions)]
    if not usable_codes:
        return UNDEFINED_ESTIMATE
    value, influence = 0.0, np.zeros(len(predictions))
    for code in usable_codes:
        area, class_influence = compute_auc_influence(
            predictions.probabilities[:, code],
            predictions.actual == code,
            predictions.relative_weights,
        )
        value += area
        influence += class_influence
    min_class_size = min(
        compute_effective_size(predictions.row_weights[(predictions.actual == code) == is_member])
        for code in usable_codes
        for is_member in (True, False)
    )
    variance = compute_variance(influence / len(usable_codes), predictions.groups)
    return estimate_logit_interval(value / len(usable_codes), variance, min_class_size)


def compute_c_index(is_truncated: bool, predictions: Predictions, event: int | None) -> Estimate:
    """Return Harrell's C, or Uno's if `is_truncated`, with a jackknife interval."""
    predictions = predictions.classified
    value, influence = measure_concordance(predictions, is_truncated=is_truncated)
    if math.isnan(value):
        return UNDEFINED_ESTIMATE
    event_count = max(int(np.count_nonzero(predictions.actual == predictions.outcome.event)), 1)
    variance = compute_variance(influence, predictions.groups)
    return estimate_logit_interval(value, variance, event_count)


def compute_brier_score(predictions: Predictions, event: int | None) -> Estimate:
    predictions = predictions.scored
    row_count = len(predictions)
    if not row_count:
        return UNDEFINED_ESTIMATE
    if event is None:
        actual_probabilities = predictions.probabilities[np.arange(row_count), predictions.actual]
        squares = np.einsum("ij,ij->i", predictions.probabilities, predictions.probabilities)
        errors = (squares - 2 * actual_probabilities + 1) / predictions.probabilities.shape[1]
    else:
        errors = (predictions.probabilities[:, event] - (predictions.actual == event)) ** 2
    value = float(np.average(errors, weights=predictions.relative_weights))
    return estimate_logit_interval(
        value,
        compute_weighted_variance((errors - value) / row_count, predictions),
        compute_effective_size(predictions.row_weights),
    )


def estimate_event_rate(predictions: Predictions, event: int) -> Estimate:
    """Return the weighted fraction of the rows that had `event`."""
    hits = predictions.actual == event
    return estimate_proportion(hits, predictions.groups, predictions.relative_weights)


def compute_calibration_statistic(
    compute_statistic: Callable[[FloatArray, BoolArray, FloatArray], calibration.Statistic],
    predictions: Predictions,
    event: int | None,
) -> Estimate:
    """Return a statistic of `stats.calibration` with its Wald interval; it requires an event."""
    rows = predictions.scored
    if event is None or not len(rows):
        return UNDEFINED_ESTIMATE
    weights = np.ones(len(rows)) if rows.relative_weights is None else rows.relative_weights
    value, influence = compute_statistic(
        rows.probabilities[:, event], rows.actual == event, weights
    )
    if math.isnan(value):
        return UNDEFINED_ESTIMATE
    half_width = Z_95 * math.sqrt(compute_variance(influence, rows.groups))
    return Estimate(value, value - half_width, value + half_width)


def compute_observed_expected(predictions: Predictions, event: int | None) -> Estimate:
    statistic = calibration.compute_log_observed_expected
    return Estimate(*map(math.exp, compute_calibration_statistic(statistic, predictions, event)))


def compute_predictive_values(
    predictions: Predictions, event: int, prevalence: float
) -> tuple[Estimate, Estimate]:
    """Return the positive and negative predictive values at `prevalence`.

    Each follows from a ratio of two proportions, whose limits are combined on the log scale
    (Zou and Donner's MOVER).
    """
    sensitivity = compute_class_metric(class_metrics.SENSITIVITY, predictions, event)
    specificity = compute_class_metric(class_metrics.SPECIFICITY, predictions, event)

    def compute_posterior(true_rate: Estimate, other: Estimate, prior: float) -> Estimate:
        false_rate = np.array([1 - other.value, 1 - other.high, 1 - other.low])
        with np.errstate(divide="ignore", invalid="ignore"):
            log_true, log_false = np.log(true_rate), np.log(false_rate)
            centre = log_true[0] - log_false[0]
            if np.isfinite(centre):
                low = centre - np.hypot(log_true[0] - log_true[1], log_false[2] - log_false[0])
                high = centre + np.hypot(log_true[2] - log_true[0], log_false[0] - log_false[1])
            else:
                low, high = log_true[1] - log_false[2], log_true[2] - log_false[1]
        odds_against = np.exp(-np.array([centre, low, high])) * (1 - prior) / prior
        return (
            UNDEFINED_ESTIMATE if np.isnan(centre) else Estimate(*(1 / (1 + odds_against)).tolist())
        )

    return compute_posterior(sensitivity, specificity, prevalence), compute_posterior(
        specificity, sensitivity, 1 - prevalence
    )


def _compute_macro_average(metric: ClassMetric, predictions: Predictions) -> Estimate:
    """Return the mean of `metric` over the classes for which it is defined."""
    values = metric.compute(predictions.weighted_confusion_matrix)
    defined = ~np.isnan(values)
    if not defined.any():
        return UNDEFINED_ESTIMATE
    denominators = np.dot(
        metric.denominator, count_one_vs_rest(predictions.weighted_confusion_matrix)
    )
    # The gradient of the mean with respect to each class's TP, FN, FP and TN.
    gradients = compute_ratio(
        np.array(metric.numerator)[:, None] - np.outer(metric.denominator, values), denominators
    )
    tp, fn, fp, tn = np.where(defined, gradients, 0) / defined.sum()
    gradient = tn.sum() + (fp - tn)[:, None] + (fn - tn) + np.diag(tp - fn - fp + tn)
    variance = compute_weighted_variance(
        gradient[predictions.predicted, predictions.actual], predictions
    )
    efficiency = compute_effective_size(predictions.row_weights) / len(predictions)
    return estimate_logit_interval(
        float(values[defined].mean()), variance, efficiency * float(denominators[defined].min())
    )


def compute_auc_influence(
    risks: FloatArray, has_event: BoolArray, weights: FloatArray | None = None
) -> tuple[float, FloatArray]:
    """Return the area under the ROC curve, and each row's influence on it."""
    column = Column.from_numbers("risk", risks)
    # NaN ranks last. The arrays are reused, since each may have ten million entries.
    cells = np.where(column.codes == MISSING, len(column.levels), column.codes).astype(np.intp)
    del column
    cells *= 2
    cells += has_event
    sums = np.bincount(cells, weights, cells.max() // 2 * 2 + 2).astype(np.float64, copy=False)
    negatives, positives = sums.reshape(-1, 2).T
    negative_weight, positive_weight = float(negatives.sum()), float(positives.sum())
    positive_count = int(np.count_nonzero(has_event))
    below = (np.cumsum(negatives) - negatives / 2) / negative_weight
    area = float((below * positives).sum()) / positive_weight
    # Each sum is replaced by the influence of a row in its cell.
    negatives[:] = 1 - (np.cumsum(positives) - positives / 2) / positive_weight
    positives[:] = below
    del below
    for placements, weight, size in (
        (negatives, negative_weight, len(risks) - positive_count),
        (positives, positive_weight, positive_count),
    ):
        placements -= area
        placements /= weight * math.sqrt(max(size - 1, 1) / size)
    influence = sums[cells]
    return area, influence if weights is None else influence * weights


def _make_class_metric(metric: ClassMetric) -> Metric:
    return Metric(metric.title, metric.explanation, partial(compute_class_metric, metric))


METRICS = {
    "accuracy": Metric(
        "Accuracy",
        "The share of all test rows answered rightly: correct / all.",
        compute_accuracy,
        False,
    ),
    "sensitivity": _make_class_metric(class_metrics.SENSITIVITY),
    "specificity": _make_class_metric(class_metrics.SPECIFICITY),
    "ppv": _make_class_metric(class_metrics.PPV),
    "npv": _make_class_metric(class_metrics.NPV),
    "f_measure": _make_class_metric(class_metrics.F_MEASURE),
    "kappa": Metric(
        "Kappa",
        "Agreement beyond chance, 0 for none and 1 for perfect: "
        "(accuracy − chance) / (1 − chance).",
        compute_kappa,
        False,
        bounds=(-1.0, 1.0),
    ),
    "auc": Metric(
        "AUC",
        "The chance that a patient with the event is given a higher risk than one without it: "
        "0.5 is guessing, 1 is perfect.",
        compute_auc,
        uses_risks=True,
        is_rank_based=True,
    ),
    "brier": Metric(
        "Brier score",
        "How far the risks were from what happened, lower being better: "
        "the mean of (risk − outcome)².",
        compute_brier_score,
        uses_risks=True,
    ),
    "calibration_slope": Metric(
        "Calibration slope",
        "1 is ideal. Below it the risks are too extreme, and above it too cautious.",
        partial(compute_calibration_statistic, calibration.fit_calibration_slope),
        False,
        uses_risks=True,
        bounds=(-math.inf, math.inf),
    ),
    "calibration_intercept": Metric(
        "Calibration intercept",
        "0 is ideal. Below it the risks are too high on average, and above it too low.",
        partial(compute_calibration_statistic, calibration.fit_calibration_intercept),
        False,
        uses_risks=True,
        bounds=(-math.inf, math.inf),
    ),
    "observed_expected": Metric(
        "Observed / expected",
        "The events that happened, for each one that the risks add up to. 1 is ideal.",
        compute_observed_expected,
        False,
        uses_risks=True,
        bounds=(0.0, math.inf),
    ),
}

SURVIVAL_METRICS = {
    "c_index": Metric(
        "C-index",
        "Harrell’s C: the chance that, of two patients, the one who has the event first is given "
        "the higher risk. 0.5 is guessing, 1 is perfect.",
        partial(compute_c_index, False),
        uses_risks=True,
        is_rank_based=True,
    ),
    "uno_c": Metric(
        "Uno’s C",
        "The C-index for the events up to the horizon, weighted so that it does not depend on "
        "how long patients were followed.",
        partial(compute_c_index, True),
        uses_risks=True,
        is_rank_based=True,
    ),
    **METRICS,
}
"""Those of `METRICS` apply to the status at the horizon, weighted for censoring."""

METRICS_BY_OUTCOME: dict[type[Outcome], Mapping[str, Metric]] = {
    ClassOutcome: METRICS,
    SurvivalOutcome: SURVIVAL_METRICS,
}
ALL_METRICS = {name: m for metrics in METRICS_BY_OUTCOME.values() for name, m in metrics.items()}


def get_metrics(outcome: Outcome) -> Mapping[str, Metric]:
    """Return the metrics that apply to the type of `outcome`, by JSON key."""
    return METRICS_BY_OUTCOME[type(outcome)]
