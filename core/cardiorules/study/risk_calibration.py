"""Fitting the calibration of a final model, on its training rows alone."""

from __future__ import annotations

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from cardiorules.arrays import FloatArray, IntArray
from cardiorules.data.cohort import Cohort
from cardiorules.evaluation.splitters import KFoldSplitter
from cardiorules.models.base import Classifier
from cardiorules.models.metacost import undersample_cohort
from cardiorules.prediction.calibration import (
    RiskCalibration,
    compute_log,
    compute_softmax,
    has_raw_risks,
    predict_shrunk,
)
from cardiorules.progress import Progress
from cardiorules.stats.newton import Derivatives, maximize_likelihood
from cardiorules.stats.weighted import compute_effective_size
from cardiorules.study.config import StudyConfig
from cardiorules.study.fitting import fit_model

_FOLD_COUNT = 10
# For models that are much slower to fit than one tree.
_SLOW_FOLD_COUNT = 3
# Further folds are skipped once this many rows have been predicted.
_MAX_HELD_OUT_ROWS = 10_000
_METACOST_RESAMPLE_COUNT = 10
_SHRINKAGES = (2.0, 8.0, 32.0, 128.0, 512.0)
_DEFAULT_SHRINKAGE = 8.0
# The precision of the normal priors around a slope of 1 and around the prior correction.
_PRIOR_PRECISION = 4.0
_MIN_SLOPE = 0.05


class _ScalingFit(NamedTuple):
    loss: float
    slope: float
    offsets: FloatArray


def fit_risk_calibration(
    model: Classifier, train: Cohort, config: StudyConfig, seed: int
) -> RiskCalibration:
    """Return the calibration of `model`. `train` holds its rows before any undersampling.

    Raw frequencies are shrunk and rescaled to fit out-of-fold predictions. A method that
    calibrates itself is only corrected for undersampling.
    """
    sample = _undersample(train, config, seed)
    log_prior, log_sample_prior = _compute_log_prior(train), _compute_log_prior(sample)
    calibration = RiskCalibration(
        log_prior - log_sample_prior,
        _compute_class_weights(train, sample),
        efficiency=_compute_efficiency(sample),
    )
    if not (config.uses_metacost or has_raw_risks(config.method, model)):
        return calibration
    rows, scores = _predict_out_of_fold(train, config, seed)
    held_out = train.take(rows)
    if not held_out.row_weights.any():
        return replace(calibration, shrinkage=_DEFAULT_SHRINKAGE)
    fits = [_fit_scaling(candidate, log_prior, held_out) for candidate in scores]
    best = int(np.argmin([fit.loss for fit in fits]))
    _, slope, offsets = fits[best]
    intercepts = log_prior + offsets - slope * log_sample_prior
    return replace(calibration, intercepts=intercepts, slope=slope, shrinkage=_SHRINKAGES[best])


def _undersample(cohort: Cohort, config: StudyConfig, seed: int) -> Cohort:
    ratio = config.preprocessing.undersample
    return cohort if ratio is None else undersample_cohort(cohort, ratio, seed)


def _compute_log_prior(cohort: Cohort) -> FloatArray:
    """Return the log class frequencies, with half a row added to each class."""
    counts = len(cohort) * cohort.class_totals / cohort.class_totals.sum() + 0.5
    return np.asarray(np.log(counts / counts.sum()))


def _compute_class_weights(train: Cohort, sample: Cohort) -> FloatArray:
    """Return the weight in `train` that a row of `sample` represents, by class, at most 1."""
    weights = train.class_totals / np.maximum(sample.outcome.level_counts, 1)
    return np.where(weights > 0, weights / weights.max(), 1.0).round(12).clip(1e-12)


def _compute_efficiency(cohort: Cohort) -> float:
    codes, weights = cohort.outcome.codes, cohort.row_weights
    size = sum(compute_effective_size(weights[codes == code]) for code in np.unique(codes))
    return min(round(size / len(cohort), 9), 1.0)


def _predict_out_of_fold(
    train: Cohort, config: StudyConfig, seed: int
) -> tuple[IntArray, FloatArray]:
    """Return held-out row indices, and log(p / prior) by [shrinkage, row, class]."""
    rows: list[IntArray] = [np.arange(0)]
    scores = [np.empty((len(_SHRINKAGES), 0, len(train.classes)))]
    fold_count = _FOLD_COUNT if config.method.is_majority_tree else _SLOW_FOLD_COUNT
    for split in KFoldSplitter(fold_count).split(train, seed):
        fold = _undersample(train.take(split.train), config, seed)
        if np.count_nonzero(fold.class_totals) < 2:
            continue
        model = fit_model(fold, config, seed, Progress(), _METACOST_RESAMPLE_COUNT)
        assert isinstance(model, Classifier)
        features = train.predictors.take(split.test)
        shrunk = np.stack([predict_shrunk(model, features, value) for value in _SHRINKAGES])
        is_classified = ~np.isnan(shrunk[0, :, 0])
        rows.append(split.test[is_classified])
        scores.append(compute_log(shrunk[:, is_classified]) - _compute_log_prior(fold))
        if sum(map(len, rows)) >= _MAX_HELD_OUT_ROWS:
            break
    return np.concatenate(rows), np.concatenate(scores, axis=1)


def _fit_scaling(scores: FloatArray, log_prior: FloatArray, cohort: Cohort) -> _ScalingFit:
    """Fit softmax(log_prior + offsets + slope × scores) by penalized maximum likelihood."""
    weights = cohort.row_weights
    weights = (weights * compute_effective_size(weights) / weights.sum())[:, None]
    observed = cohort.outcome.codes[:, None] == np.arange(len(log_prior))
    prior_mean = np.append(1.0, np.zeros(len(log_prior)))

    def predict_proba(coefficients: FloatArray) -> FloatArray:
        return compute_softmax(log_prior + coefficients[1:] + coefficients[0] * scores)

    def compute_derivatives(coefficients: FloatArray) -> Derivatives:
        probabilities = predict_proba(coefficients)
        residuals, expected = weights * (observed - probabilities), weights * probabilities
        centred = scores - (probabilities * scores).sum(axis=1, keepdims=True)
        information = np.empty((len(coefficients), len(coefficients)))
        information[0, 0] = (expected * centred**2).sum()
        information[0, 1:] = information[1:, 0] = (expected * centred).sum(axis=0)
        information[1:, 1:] = np.diag(expected.sum(axis=0)) - expected.T @ probabilities
        gradient = np.append((residuals * scores).sum(), residuals.sum(axis=0))
        return Derivatives(
            gradient - _PRIOR_PRECISION * (coefficients - prior_mean),
            information + _PRIOR_PRECISION * np.eye(len(coefficients)),
        )

    # Steps are damped by the most that each coefficient can change a linear predictor.
    design = np.diag(np.append(np.abs(scores).max(), np.ones(len(log_prior))))
    coefficients, _ = maximize_likelihood(
        compute_derivatives,
        design,
        prior_mean,
        max_iterations=50,
        max_predictor_change=1.0,
        tolerance=1e-6,
    )
    coefficients[0] = max(coefficients[0], _MIN_SLOPE)
    loss = -float((weights * observed * compute_log(predict_proba(coefficients))).sum())
    return _ScalingFit(loss, float(coefficients[0]), coefficients[1:])
