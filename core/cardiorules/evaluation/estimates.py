"""An estimate with its 95% confidence interval, and the variances and intervals behind it."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from cardiorules.arrays import BoolArray, FloatArray, IntArray
from cardiorules.evaluation.predictions import Predictions
from cardiorules.stats.inference import Z_95, compute_wilson_interval
from cardiorules.stats.weighted import compute_effective_size


class Estimate(NamedTuple):
    value: float
    low: float = math.nan
    high: float = math.nan


UNDEFINED_ESTIMATE = Estimate(math.nan)


def compute_variance(influence: FloatArray, groups: IntArray | None) -> float:
    independent_variance = float(np.square(influence).sum())
    if groups is None:
        return independent_variance
    return max(independent_variance, float(np.square(np.bincount(groups, influence)).sum()))


def compute_weighted_variance(influence: FloatArray, predictions: Predictions) -> float:
    """Return the variance from `influence`, which is per unit of relative weight."""
    weights = predictions.relative_weights
    weighted = influence if weights is None else influence * weights
    return compute_variance(weighted, predictions.groups)


def _estimate_weighted_proportion(
    hits: BoolArray, groups: IntArray | None, weights: FloatArray
) -> Estimate:
    """Return the weighted mean of `hits`. Its effective size is at most the row count."""
    hit_weight, miss_weight = weights[hits].sum(), weights[~hits].sum()
    if not (total := hit_weight + miss_weight):
        return UNDEFINED_ESTIMATE
    proportion = float(hit_weight / total)
    if 0 < proportion < 1:
        variance = compute_variance(weights * (hits - proportion) / total, groups)
        size = min(proportion * (1 - proportion) / variance, float(np.count_nonzero(weights)))
    else:
        patient_weights = weights if groups is None else np.bincount(groups, weights)
        size = compute_effective_size(patient_weights.astype(np.float64))
    _, low, high = compute_wilson_interval(proportion * size, size)
    return Estimate(proportion, float(low), float(high))


def estimate_proportion(
    hits: BoolArray, groups: IntArray | None, weights: FloatArray | None = None
) -> Estimate:
    """Return the mean of `hits`, with Wilson's interval on the effective sample size."""
    if weights is not None:
        return _estimate_weighted_proportion(hits, groups, weights)
    if not len(hits):
        return UNDEFINED_ESTIMATE
    proportion, effective_size = np.count_nonzero(hits) / len(hits), float(len(hits))
    if groups is not None and 0 < proportion < 1:
        effective_size = float(
            proportion
            * (1 - proportion)
            / compute_variance((hits - proportion) / len(hits), groups)
        )
    elif groups is not None:
        effective_size = float(np.count_nonzero(np.bincount(groups)))
    _, low, high = compute_wilson_interval(proportion * effective_size, effective_size)
    return Estimate(float(proportion), float(low), float(high))


def estimate_logit_interval(value: float, variance: float, sample_size: float) -> Estimate:
    """Return a logit interval for `value` in (0, 1), or Wilson's at 0 or 1 (zero variance)."""
    if not 0 < value < 1:
        return Estimate(
            *map(float, compute_wilson_interval(min(max(value, 0), 1) * sample_size, sample_size))
        )
    half_width = min(Z_95 * math.sqrt(variance) / (value * (1 - value)), 100.0)
    odds_against = (1 - value) / value
    return Estimate(
        value,
        1 / (1 + odds_against * math.exp(half_width)),
        1 / (1 + odds_against * math.exp(-half_width)),
    )
