"""Calibration statistics, each with every row's influence on it, from which a variance follows."""

from __future__ import annotations

import math

import numpy as np

from cardiorules.arrays import BoolArray, FloatArray, IntArray
from cardiorules.stats.levels import factorize_values
from cardiorules.stats.logistic import expit, fit_logistic

_MAX_ITERATIONS = 50
_MAX_STEP = 2.0
_TOLERANCE = 1e-10

Statistic = tuple[float, FloatArray]
_UNDEFINED: Statistic = (math.nan, np.zeros(0))


def fit_calibration_slope(
    risks: FloatArray, has_event: BoolArray, weights: FloatArray
) -> Statistic:
    """Return the logistic slope of the outcome on logit(risk).

    It is undefined if any risk is exactly 0 or 1, or if the risks separate the classes.
    """
    if not _has_finite_log_odds(risks, has_event):
        return _UNDEFINED
    event_risks, other_risks = risks[has_event], risks[~has_event]
    if event_risks.min() >= other_risks.max() or other_risks.min() >= event_risks.max():
        return _UNDEFINED
    levels, indices, event_sums, sums = _sum_by_log_odds(risks, has_event, weights)
    fit = fit_logistic(levels, event_sums, sums)
    if math.isnan(fit.slope):
        return _UNDEFINED
    information = sums * fit.risks * (1 - fit.risks)
    centred = levels - np.average(levels, weights=information)
    scores = weights * (has_event - fit.risks[indices]) * centred[indices]
    return fit.slope, scores / (information * centred**2).sum()


def fit_calibration_intercept(
    risks: FloatArray, has_event: BoolArray, weights: FloatArray
) -> Statistic:
    """Return the intercept of a logistic model that has logit(risk) as its offset."""
    if not _has_finite_log_odds(risks, has_event):
        return _UNDEFINED
    levels, indices, event_sums, sums = _sum_by_log_odds(risks, has_event, weights)
    intercept = 0.0
    for _ in range(_MAX_ITERATIONS):
        fitted = expit(levels + intercept)
        information = float((sums * fitted * (1 - fitted)).sum())
        step = float((event_sums - sums * fitted).sum()) / max(information, _TOLERANCE)
        if abs(step) < _TOLERANCE:
            return intercept, weights * (has_event - fitted[indices]) / information
        intercept += min(max(step, -_MAX_STEP), _MAX_STEP)
    return _UNDEFINED


def compute_log_observed_expected(
    risks: FloatArray, has_event: BoolArray, weights: FloatArray
) -> Statistic:
    """Return the logarithm of the ratio of observed events to the sum of `risks`."""
    observed, expected = float((weights * has_event).sum()), float((weights * risks).sum())
    if not (observed > 0 and expected > 0):
        return _UNDEFINED
    return math.log(observed / expected), weights * (has_event / observed - risks / expected)


def _sum_by_log_odds(
    risks: FloatArray, has_event: BoolArray, weights: FloatArray
) -> tuple[FloatArray, IntArray, FloatArray, FloatArray]:
    """Return the distinct log odds, each row's index, and the event and total weight at each."""
    levels, indices = factorize_values(risks)
    event_sums, sums = (
        np.bincount(indices, values).astype(np.float64, copy=False)
        for values in (weights * has_event, weights)
    )
    return np.log(levels / (1 - levels)), indices, event_sums, sums


def _has_finite_log_odds(risks: FloatArray, has_event: BoolArray) -> bool:
    """Return whether both classes occur and every risk is strictly between 0 and 1."""
    return bool(has_event.any() and not has_event.all() and risks.min() > 0 and risks.max() < 1)
