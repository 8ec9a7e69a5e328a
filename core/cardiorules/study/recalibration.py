"""Logistic recalibration of a saved model to the cohort on which it was validated."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from cardiorules.errors import UserError
from cardiorules.evaluation.predictions import Predictions
from cardiorules.evaluation.tested_rows import MIN_EVENT_COUNT
from cardiorules.prediction.calibration import RiskCalibration, compute_log, compute_softmax
from cardiorules.prediction.predictor import Predictor
from cardiorules.study.external_validation import ExternalValidation
from cardiorules.study.fitting import fit_time_scale

MIN_EVENTS_FOR_SLOPE = 50
"""With fewer events or non-events, a new slope adds more noise than it removes."""

_MAX_ITERATIONS = 500
_TOLERANCE = 1e-10


def get_recalibration_error(validation: ExternalValidation) -> str | None:
    if _count_rarest_class(validation.predictions) < MIN_EVENT_COUNT:
        return f"A recalibration needs at least {MIN_EVENT_COUNT} patients with each outcome."
    if not validation.scores["auc"].low > 0.5:
        return "The model is not shown to rank these patients, and a recalibration cannot fix that."
    return None


def choose_slope(validation: ExternalValidation) -> float:
    """Return the calibration slope, or 1 if the cohort cannot estimate it."""
    slope, predictions = validation.scores["calibration_slope"].value, validation.predictions
    is_binary = predictions.probabilities.shape[1] == 2
    has_enough_events = _count_rarest_class(predictions) >= MIN_EVENTS_FOR_SLOPE
    return slope if is_binary and has_enough_events and slope > 0 else 1.0


def recalibrate_model(validation: ExternalValidation) -> Predictor:
    """Return a copy of the model whose risks fit the new cohort. Its rules and classes are kept."""
    if reason := get_recalibration_error(validation):
        raise UserError(reason)
    predictor, rows = validation.predictor, validation.predictions.scored
    pipeline, class_count = predictor.pipeline, rows.probabilities.shape[1]
    fractions = np.bincount(rows.actual, rows.row_weights, class_count) / rows.row_weights.sum()
    slope, intercepts = choose_slope(validation), np.zeros(class_count)
    scores = slope * compute_log(rows.probabilities)
    # Iterative scaling: at the maximum likelihood, each class's mean risk is its frequency.
    for _ in range(_MAX_ITERATIONS):
        fitted = np.average(compute_softmax(scores + intercepts), 0, rows.row_weights)
        step = np.log(fractions / fitted)
        intercepts += step
        if np.abs(step).max() < _TOLERANCE:
            break
    if (previous := pipeline.recalibration) is not None:
        slope, intercepts = slope * previous.slope, slope * previous.intercepts + intercepts
    base = pipeline.risk_calibration or RiskCalibration(intercepts, np.ones(class_count))
    recalibration = replace(base, intercepts=intercepts, slope=slope, shrinkage=0.0)
    pipeline = replace(pipeline, recalibration=recalibration, class_prior=fractions)
    return replace(
        predictor,
        pipeline=fit_time_scale(pipeline, validation.cohort),
        calibration=None,
        validation=replace(
            predictor.validation, refit_ranges=(), recalibration_row_count=len(validation.cohort)
        ),
    )


def _count_rarest_class(predictions: Predictions) -> int:
    return int(predictions.scored.confusion_matrix.sum(axis=0).min())
