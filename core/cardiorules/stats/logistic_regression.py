"""Logistic regression with standard errors, and Firth's correction under separation."""

from __future__ import annotations

import math
from collections import deque
from collections.abc import Collection
from contextlib import suppress
from itertools import pairwise

import numpy as np

from cardiorules.arrays import BoolArray, FloatArray, IntArray
from cardiorules.stats.design_matrix import SparseDesignMatrix, build_design_matrix
from cardiorules.stats.logistic import expit
from cardiorules.stats.newton import Derivatives, maximize_likelihood
from cardiorules.stats.pooling import RegressionFit, compute_robust_covariance

_MAX_ITERATIONS = 25
"""Under separation each step adds about 1 to some log odds, so the iteration never converges."""
_MAX_FIRTH_ITERATIONS = 100
_MAX_FIRTH_CHANGE = 5.0
_TOLERANCE = 1e-7
"""For a step per standard deviation."""
_FIRTH_TOLERANCE = 1e-5
_MAX_START_LOG_ODDS = 30.0
"""Beyond this a row's variance rounds to 0, and the information at the start may be singular."""
_SECANT_COUNT = 12
_MIN_CURVATURE_FRACTION = 0.05
_FIRTH_RIDGE = 1e-9
_BLOCK_CELL_COUNT = 1 << 16
"""A block of the design stays in the processor's cache while its derivatives are summed."""
_WARM_START_ROW_COUNT = 10_000
_SCREENING_ROW_COUNT = 2000


def fit_logistic_regression(
    design: FloatArray,
    events: BoolArray,
    weights: FloatArray | None = None,
    clusters: IntArray | None = None,
    previous: RegressionFit | None = None,
) -> RegressionFit:
    """Maximise the likelihood, or Firth's penalized likelihood if no maximum exists.

    Parameters
    ----------
    design : ndarray of shape (term_count, row_count)
        Linearly independent terms, with no intercept and no missing value.
    events : ndarray of shape (row_count,)
        Whether each row has the event.
    weights : ndarray of shape (row_count,), optional
        Sampling weights.
    clusters : ndarray of shape (row_count,), optional
        Each row's cluster, from 0. If given, the covariance is the cluster-robust one.
    previous : RegressionFit, optional
        A fit to similar data, from which the iteration starts. If it has Firth's correction, so
        does this one.

    Returns
    -------
    RegressionFit
        A coefficient for each term, and last the intercept.
    """
    terms, transform = _standardize_terms(design)
    weights = np.ones(len(events)) if weights is None else weights
    start = np.zeros(len(terms))
    if previous is not None:
        start = np.linalg.solve(transform, previous.coefficients).astype(np.float64)
    elif (stride := len(events) // _WARM_START_ROW_COUNT) > 3:
        sample = terms[:, ::stride].copy(), events[::stride], weights[::stride]
        start = (_maximize(*sample, start) or (start, None))[0]
    solution = None
    if previous is None or not previous.is_firth:
        warm_start, start = start, np.zeros(len(terms))
        if not _has_separating_term(terms[:-1], events):
            solution = _maximize(terms, events, weights, warm_start)
            if solution is None and warm_start.any():
                solution = _maximize(terms, events, weights, start)
    elif np.abs(start @ terms).max() > _MAX_START_LOG_ODDS:
        start = np.zeros(len(terms))
    coefficients, information = solution or _maximize_firth(terms, events, weights, start)
    covariance = np.linalg.inv(information).astype(np.float64)
    if clusters is not None:
        scores = terms * (weights * (events - expit(coefficients @ terms)))
        robust = compute_robust_covariance(covariance, scores, clusters)
        if solution is None:
            # Separated rows have residuals near 0, so the sandwich alone would be far too small.
            excess, vectors = np.linalg.eigh(robust - covariance)
            robust = covariance + (vectors * np.maximum(excess, 0)) @ vectors.T
        covariance = robust
    return RegressionFit(
        transform @ coefficients, transform @ covariance @ transform.T, solution is None
    )


def compute_logistic_derivatives(
    terms: FloatArray, events: BoolArray, weights: FloatArray, coefficients: FloatArray
) -> Derivatives:
    """Return the log-likelihood's derivatives for `terms` of shape (term_count, row_count)."""
    gradient, information = np.zeros(len(terms)), np.zeros((len(terms), len(terms)))
    block_size = max(_BLOCK_CELL_COUNT // len(terms), 512)
    for start in range(0, len(events), block_size):
        rows = slice(start, start + block_size)
        block = terms[:, rows]
        residuals, variances = _compute_residuals(coefficients @ block, events[rows], weights[rows])
        gradient += block @ residuals
        scaled = block * np.sqrt(variances)
        information += scaled @ scaled.T
    return Derivatives(gradient, information)


def _compute_residuals(
    log_odds: FloatArray, events: BoolArray, weights: FloatArray
) -> tuple[FloatArray, FloatArray]:
    """Return each row's weighted residual and variance."""
    signs = 2.0 * events - 1
    # Unlike `events - expit(...)`, these keep their precision when they are near 0.
    errors = 1 / (1 + np.exp(np.minimum(signs * log_odds, 200.0)))
    weighted_errors = weights * errors
    return signs * weighted_errors, weighted_errors * (1 - errors)


def _standardize_terms(design: FloatArray) -> tuple[FloatArray, FloatArray]:
    """Return z-scores followed by a row of ones, and the matrix that converts coefficients back."""
    terms, transform = np.ones((len(design) + 1, design.shape[1])), np.eye(len(design) + 1)
    for index, (values, scores) in enumerate(zip(design, terms, strict=False)):
        scores[:] = values
        mean = scores.mean()
        scores -= mean
        scale = math.sqrt(scores @ scores / len(scores)) or 1.0
        scores *= 1 / scale
        transform[index, index], transform[-1, index] = 1 / scale, -mean / scale
    return terms, transform


def _has_separating_term(terms: FloatArray, events: BoolArray) -> bool:
    """Return whether one of `terms` alone separates `events`, so that no maximum exists."""

    def find_candidates(candidates: FloatArray, is_event: BoolArray) -> BoolArray:
        cases, controls = candidates.compress(is_event, 1), candidates.compress(~is_event, 1)
        return np.asarray(
            (cases.max(1, initial=-np.inf) <= controls.min(1, initial=np.inf))
            | (controls.max(1, initial=-np.inf) <= cases.min(1, initial=np.inf))
        )

    # The first rows rule out nearly every term.
    head = slice(_SCREENING_ROW_COUNT)
    is_candidate = find_candidates(terms[:, head], events[head])
    return bool(is_candidate.any() and find_candidates(terms[is_candidate], events).any())


def _maximize(
    terms: FloatArray, events: BoolArray, weights: FloatArray, start: FloatArray
) -> tuple[FloatArray, FloatArray] | None:
    """Return the maximum-likelihood coefficients and their information; None if there are none."""
    design, information = build_design_matrix(terms), np.zeros(0)

    def compute_derivatives(coefficients: FloatArray) -> Derivatives:
        nonlocal information
        if isinstance(design, SparseDesignMatrix):
            log_odds = design.compute_predictors(coefficients)
            residuals, variances = _compute_residuals(log_odds, events, weights)
            gradient, information = design.sum_rows(residuals), design.compute_gram(variances)
        else:
            gradient, information = compute_logistic_derivatives(
                terms, events, weights, coefficients
            )
        return Derivatives(gradient, information)

    with suppress(np.linalg.LinAlgError), np.errstate(all="ignore"):
        coefficients, converged = maximize_likelihood(
            compute_derivatives,
            terms[:, :1],
            start,
            max_iterations=_MAX_ITERATIONS,
            max_predictor_change=math.inf,
            tolerance=_TOLERANCE,
        )
        if converged and np.linalg.eigvalsh(information)[0] > 1e-14 * information.trace():
            return coefficients, information
    return None


def _maximize_firth(
    terms: FloatArray, events: BoolArray, weights: FloatArray, start: FloatArray
) -> tuple[FloatArray, FloatArray]:
    """Return the coefficients that solve Firth's modified score equations, and the information."""
    ridge = _FIRTH_RIDGE * np.eye(len(terms))
    design, information = build_design_matrix(terms), ridge
    history: deque[tuple[FloatArray, FloatArray]] = deque(maxlen=_SECANT_COUNT + 1)

    def compute_derivatives(coefficients: FloatArray) -> Derivatives:
        nonlocal information
        risks = expit(design.compute_predictors(coefficients))
        variances = risks * (1 - risks)
        information = design.compute_gram(weights * variances) + ridge
        covariance = np.linalg.inv(information)
        forms = design.compute_quadratic_forms((covariance + covariance.T) / 2)
        leverages = weights * variances * np.maximum(forms, 0.0)
        # The correction adds half of each row's leverage to its events and to its non-events.
        pseudo_information = design.compute_gram((weights + leverages) * variances) + ridge
        residuals = weights * (events - risks) + leverages * (0.5 - risks)
        history.append((coefficients, design.sum_rows(residuals)))
        return Derivatives(history[-1][1], _apply_secants(pseudo_information, history))

    coefficients, _ = maximize_likelihood(
        compute_derivatives,
        terms,
        start,
        max_iterations=_MAX_FIRTH_ITERATIONS,
        max_predictor_change=_MAX_FIRTH_CHANGE,
        tolerance=_FIRTH_TOLERANCE,
    )
    return coefficients, information


def _apply_secants(
    information: FloatArray, history: Collection[tuple[FloatArray, FloatArray]]
) -> FloatArray:
    """Return `information` after a damped BFGS update for each step in `history`.

    `history` holds coefficients with their gradient. The information of Firth's pseudo-data exceeds
    the true curvature, so its steps alone converge slowly.
    """
    # The updates are kept as the factors of `left.T @ right`, which is added once.
    left, right = np.zeros((2, 2 * len(history), len(information)))
    for index, ((old, old_gradient), (new, new_gradient)) in enumerate(pairwise(history)):
        step, change = new - old, old_gradient - new_gradient
        expected = information @ step + (right @ step) @ left
        assumed, observed = step @ expected, step @ change
        if observed < (floor := _MIN_CURVATURE_FRACTION * assumed):
            change = expected + (change - expected) * (assumed - floor) / (assumed - observed)
        if assumed > 0:
            pair = slice(2 * index, 2 * index + 2)
            left[pair] = expected, change
            right[pair] = -expected / assumed, change / (step @ change)
    return np.asarray(information + left.T @ right)
