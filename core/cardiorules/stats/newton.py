"""Damped Newton-Raphson iteration for any model with a linear predictor."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from cardiorules.arrays import FloatArray


class Derivatives(NamedTuple):
    """Derivatives of a log-likelihood with respect to the coefficients, including any penalty."""

    gradient: FloatArray
    information: FloatArray
    """The negative Hessian, which must be positive definite."""


class NewtonResult(NamedTuple):
    coefficients: FloatArray
    converged: bool


def maximize_likelihood(
    compute_derivatives: Callable[[FloatArray], Derivatives],
    design: FloatArray,
    initial_coefficients: FloatArray,
    *,
    max_iterations: int,
    max_predictor_change: float,
    tolerance: float = 0.0,
    update_prior: Callable[[FloatArray, FloatArray], None] | None = None,
) -> NewtonResult:
    """Maximise a concave log-likelihood by Newton's method.

    Parameters
    ----------
    compute_derivatives : callable
        Returns the derivatives at the given coefficients.
    design : ndarray of shape (term_count, row_count)
        The linear predictor is `coefficients @ design`.
    initial_coefficients : ndarray of shape (term_count,)
        The starting point, which is not modified.
    max_iterations : int
        The maximum number of steps.
    max_predictor_change : float
        Each step is scaled down so that no row's linear predictor changes by more than this.
    tolerance : float
        The iteration has converged when every component of the unscaled step is below this in
        magnitude. With 0, all `max_iterations` steps are taken.
    update_prior : callable, optional
        Called after each step with the new coefficients and the inverse of the information
        matrix used for that step. It may change the penalty that `compute_derivatives` applies.
    """
    coefficients = initial_coefficients
    for _ in range(max_iterations):
        gradient, information = compute_derivatives(coefficients)
        if update_prior is None:
            step = np.linalg.solve(information, gradient).astype(np.float64)
        else:
            covariance = np.linalg.inv(information).astype(np.float64)
            step = covariance @ gradient
        damping = max(1.0, float(np.abs(step @ design).max()) / max_predictor_change)
        coefficients = coefficients + step / damping
        if update_prior is not None:
            update_prior(coefficients, covariance)
        if np.abs(step).max() < tolerance:
            return NewtonResult(coefficients, converged=True)
    return NewtonResult(coefficients, converged=False)
