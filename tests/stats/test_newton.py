from functools import partial

import numpy as np
import pytest

from cardiorules.stats.newton import Derivatives, maximize_likelihood

DESIGN = np.array([[1.0, 1.0], [0.0, 1.0]])
COUNTS = np.array([20.0, 500.0])


def compute_poisson_derivatives(coefficients):
    means = np.exp(coefficients @ DESIGN)
    return Derivatives(DESIGN @ (COUNTS - means), (DESIGN * means) @ DESIGN.T)


fit_poisson = partial(
    maximize_likelihood, compute_poisson_derivatives, DESIGN, np.zeros(2), max_predictor_change=2.0
)


def test_converges_to_the_closed_form_estimate():
    result = fit_poisson(max_iterations=30, tolerance=1e-10)
    assert result.converged
    np.testing.assert_allclose(result.coefficients, np.log([20, 25]))


def test_step_is_limited_by_max_predictor_change():
    result = fit_poisson(max_iterations=1, tolerance=1e-10)
    assert not result.converged
    assert np.abs(result.coefficients @ DESIGN).max() == pytest.approx(2.0)


def test_update_prior_receives_the_covariance_after_every_step():
    covariances = []
    fit_poisson(max_iterations=30, update_prior=lambda _, matrix: covariances.append(matrix))
    assert len(covariances) == 30
    np.testing.assert_allclose(covariances[-1].diagonal(), [1 / 20, 1 / 20 + 1 / 500])
