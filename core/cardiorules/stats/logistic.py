"""The logistic function, and univariate logistic regression on counts.

scipy and scikit-learn provide both, but importing either would slow every small study.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from cardiorules.arrays import FloatArray
from cardiorules.stats.newton import Derivatives, maximize_likelihood

_MAX_ITERATIONS = 40
_MAX_LOG_ODDS_CHANGE = 4
_TOLERANCE = 1e-9
_RIDGE = 1e-9


class LogisticFit(NamedTuple):
    risks: FloatArray
    slope: float
    """NaN if the fit did not converge."""
    intercept: float


def expit(log_odds: FloatArray) -> FloatArray:
    return 0.5 + 0.5 * np.tanh(log_odds / 2)


def fit_logistic(
    values: FloatArray, event_counts: FloatArray, patient_counts: FloatArray
) -> LogisticFit:
    """Fit an intercept and slope by maximum likelihood to the event counts at each of `values`."""
    design = np.array([np.ones(len(values)), values])

    def compute_derivatives(coefficients: FloatArray) -> Derivatives:
        risks = expit(coefficients @ design)
        information = (design * patient_counts * risks * (1 - risks)) @ design.T + _RIDGE * np.eye(
            2
        )
        return Derivatives(design @ (event_counts - patient_counts * risks), information)

    coefficients, converged = maximize_likelihood(
        compute_derivatives,
        design,
        np.zeros(2),
        max_iterations=_MAX_ITERATIONS,
        max_predictor_change=_MAX_LOG_ODDS_CHANGE,
        tolerance=_TOLERANCE,
    )
    slope = float(coefficients[1]) if converged else np.nan
    return LogisticFit(expit(coefficients @ design), slope, float(coefficients[0]))
