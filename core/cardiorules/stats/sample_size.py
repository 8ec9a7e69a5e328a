"""The minimum sample size for developing a model of a binary outcome (Riley and others, 2019)."""

from __future__ import annotations

import math
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from cardiorules.stats.inference import Z_95

_MIN_SHRINKAGE = 0.9
_MAX_R_SQUARED_OPTIMISM = 0.05
_MAX_RISK_ERROR = 0.05
_QUADRATURE_POINT_COUNT = 60


class SampleSizes(NamedTuple):
    """The number of patients that each criterion requires."""

    shrinkage: int
    optimism: int
    overall_risk: int


def compute_max_r_squared(event_rate: float) -> float:
    """Return the Cox-Snell R² of a perfect model."""
    return 1 - float((event_rate**event_rate * (1 - event_rate) ** (1 - event_rate)) ** 2)


def compute_sample_sizes(parameter_count: int, event_rate: float, r_squared: float) -> SampleSizes:
    """Return the requirements for an expected Cox-Snell `r_squared` above 0."""

    def solve_for_shrinkage(shrinkage: float) -> int:
        return math.ceil(parameter_count / ((shrinkage - 1) * math.log(1 - r_squared / shrinkage)))

    allowed_optimism = _MAX_R_SQUARED_OPTIMISM * compute_max_r_squared(event_rate)
    return SampleSizes(
        solve_for_shrinkage(_MIN_SHRINKAGE),
        solve_for_shrinkage(r_squared / (r_squared + allowed_optimism)),
        math.ceil(event_rate * (1 - event_rate) * (Z_95 / _MAX_RISK_ERROR) ** 2),
    )


def convert_auc_to_r_squared(auc: float, event_rate: float) -> float:
    """Return the Cox-Snell R² implied by `auc` if the log odds are normal within each class.

    This is the model of Riley, Van Calster and Collins (2021), integrated by quadrature.
    """
    distance = math.sqrt(2) * NormalDist().inv_cdf(auc)
    points, weights = np.polynomial.hermite_e.hermegauss(_QUADRATURE_POINT_COUNT)
    log_likelihood_gain = 0.0
    for rate in (event_rate, 1 - event_rate):
        log_odds = math.log(rate / (1 - rate)) + distance * (points + distance / 2)
        mean_log_probability = -float(np.average(np.logaddexp(0, -log_odds), weights=weights))
        log_likelihood_gain += rate * (mean_log_probability - math.log(rate))
    return 1 - math.exp(-2 * log_likelihood_gain)
