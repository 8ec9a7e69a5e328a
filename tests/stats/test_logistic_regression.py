"""Logistic regression, robust errors and Rubin's rules against reference implementations."""

import numpy as np
import pytest
import statsmodels.api as sm
from scipy.optimize import minimize

from cardiorules.stats.cox import fit_cox
from cardiorules.stats.logistic import expit
from cardiorules.stats.logistic_regression import fit_logistic_regression
from cardiorules.stats.pooling import PooledFit, RegressionFit


def make_sample(row_count, seed=0):
    rng = np.random.default_rng(seed)
    design = rng.normal([[60], [0], [0]], [[10], [1], [0.01]], (3, row_count))
    design[1] = design[1] > 0
    return design, rng.random(row_count) < expit(np.array([0.05, 1, 30]) @ design - 4)


@pytest.mark.parametrize("row_count", [200, 50_000])
@pytest.mark.parametrize("is_clustered", [False, True])
def test_fit_agrees_with_statsmodels(row_count, is_clustered):
    design, events = make_sample(row_count)
    clusters = np.arange(row_count) // 3 if is_clustered else None
    options = {"cov_type": "cluster", "cov_kwds": {"groups": clusters}} if is_clustered else {}
    expected = sm.Logit(events, sm.add_constant(design.T, prepend=False)).fit(disp=0, **options)
    fit = fit_logistic_regression(design, events, clusters=clusters)
    assert not fit.is_firth
    assert fit.coefficients == pytest.approx(expected.params, rel=1e-6)
    assert np.sqrt(fit.covariance.diagonal()) == pytest.approx(expected.bse, rel=1e-6)


def test_firth_adds_half_to_each_cell_of_a_table_with_a_zero():
    exposed = np.repeat([1.0, 0.0, 0.0], [8, 10, 22])
    fit = fit_logistic_regression(exposed[None], np.arange(40) < 18)
    assert fit.is_firth
    assert np.exp(fit.coefficients[0]) == pytest.approx(8.5 * 22.5 / (0.5 * 10.5))


def test_firth_maximizes_the_penalized_likelihood_under_complete_separation():
    design = np.random.default_rng(1).normal(size=(2, 30))
    events, terms = design.sum(axis=0) > 0, np.vstack([design, np.ones(30)])

    def compute_loss(coefficients):
        risks = expit(coefficients @ terms)
        penalty = np.linalg.slogdet((terms * risks * (1 - risks)) @ terms.T)[1] / 2
        return -np.log(np.where(events, risks, 1 - risks)).sum() - penalty

    fit = fit_logistic_regression(design, events)
    assert fit.is_firth
    assert fit.coefficients == pytest.approx(minimize(compute_loss, np.zeros(3)).x, abs=1e-3)


def test_an_outlier_is_not_separation():
    design, events = make_sample(300)
    design[0, np.flatnonzero(events)[0]] = 9999
    assert not fit_logistic_regression(design, events).is_firth


def test_rubins_rules_match_a_hand_calculation():
    fits = [RegressionFit(np.array([value]), np.array([[0.5]])) for value in (1.0, 2.0, 3.0)]
    total = 0.5 + (1 + 1 / 3) * 1.0
    actual = PooledFit.from_fits(fits).estimate_contrast(np.array([0]), np.array([1.0]))
    assert actual == pytest.approx((2.0, total**0.5, 2 * (total / (4 / 3)) ** 2))


def test_cox_score_residuals_are_the_derivatives_by_row_weight():
    rng = np.random.default_rng(2)
    rows, times, events = rng.normal(size=(60, 2)), rng.exponential(size=60), rng.random(60) < 0.7
    fit = fit_cox(rows, times, events)
    influences = fit.covariance @ fit.compute_score_residuals()
    for index in (0, 7, 31):
        refit = fit_cox(rows, times, events, 1 + 1e-4 * (np.arange(60) == index))
        expected = (refit.coefficients - fit.coefficients) / 1e-4
        assert influences[:, index] == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize("slope", [-17.0, 300.0])
def test_firth_recovers_from_a_previous_fit_that_is_far_away(slope):
    design = np.random.default_rng(0).normal(size=(1, 500))
    events = design[0] > 1
    expected = fit_logistic_regression(design, events)
    previous = RegressionFit(np.array([slope * 10, -900.0]), np.eye(2), True)
    fit = fit_logistic_regression(design, events, previous=previous)
    assert fit.coefficients == pytest.approx(expected.coefficients, rel=1e-3)


def test_a_label_whose_first_event_comes_late_is_not_separation():
    design = (np.arange(5000) % 10 == 0)[None].astype(float)
    events = np.arange(5000) % 10 == 1
    assert fit_logistic_regression(design, events).is_firth
    events[4990] = True
    fit = fit_logistic_regression(design, events)
    assert not fit.is_firth
    assert np.exp(fit.coefficients[0]) == pytest.approx((1 / 499) / (500 / 4000))


def test_cox_reaches_the_same_fit_from_a_warm_start():
    design, events = make_sample(200)
    times = np.random.default_rng(1).exponential(size=200)
    expected = fit_cox(design.T, times, events).coefficients
    fit = fit_cox(design.T, times, events, start=2 * expected)
    assert fit.coefficients == pytest.approx(expected, rel=1e-8)
