"""Multiple imputation of a regression's terms by chained equations.

A number is drawn from a Bayesian linear regression on the other terms and the outcome. A label is
drawn from a sequence of logistic regressions, one for each of its indicators.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np

from cardiorules.arrays import BoolArray, FloatArray, IntArray
from cardiorules.data.column import MISSING
from cardiorules.data.dataset import Dataset
from cardiorules.models.regression.terms import Term, group_terms
from cardiorules.stats.logistic import expit
from cardiorules.stats.logistic_regression import compute_logistic_derivatives
from cardiorules.stats.newton import Derivatives, maximize_likelihood

_MAX_PREDICTOR_COUNT = 30
"""Beyond this, an imputation model uses the terms that are most correlated with its target."""
_MAX_FIT_ROW_COUNT = 20_000
_LINEAR_RIDGE = 1e-3
_LOGISTIC_RIDGE = 0.2
"""Per standard deviation. It keeps the draws finite when other terms determine a label."""


@dataclass(eq=False)
class _Target:
    """An attribute with missing values."""

    term_indices: IntArray
    missing_rows: IntArray
    known_rows: IntArray
    predictor_indices: IntArray
    starts: dict[int, FloatArray] = field(default_factory=dict)
    """The latest logistic coefficients for each term index, from which the next fit starts."""


def iter_imputed_designs(
    design: FloatArray,
    terms: Sequence[Term],
    data: Dataset,
    outcome_terms: FloatArray,
    count: int,
    sweep_count: int,
    seed: int,
) -> Iterator[FloatArray]:
    """Yield `count` completed copies of `design`, or `design` once if `data` has no missing value.

    `design` and `outcome_terms` have one row per term. Copies are `sweep_count` passes over the
    incomplete attributes apart, and each is overwritten by the next.
    """
    groups = {n: group for n, group in group_terms(terms).items() if data[n].missing_count}
    if not groups:
        yield design
        return
    generator, design = np.random.default_rng(seed), design.copy()
    stacked = np.vstack([design, outcome_terms - outcome_terms.mean(axis=1, keepdims=True)])
    scales = stacked.std(axis=1)
    scales[scales == 0] = 1.0
    scores = np.vstack([stacked / scales[:, None], np.ones(len(data))])
    targets = [
        _build_target(scores, len(terms), indices, data[name].codes == MISSING, generator)
        for name, indices in groups.items()
    ]
    for index in range(count):
        burn_in_factor = 1 if index else 3
        for target in targets * (sweep_count * burn_in_factor if len(targets) > 1 else 1):
            is_number = terms[target.term_indices[0]].label is None
            values = (_draw_numbers if is_number else _draw_labels)(
                target, terms, design, scores, generator
            )
            cells = np.ix_(target.term_indices, target.missing_rows)
            design[cells], scores[cells] = values, values / scales[target.term_indices, None]
        yield design


def _build_target(
    scores: FloatArray,
    term_count: int,
    term_indices: IntArray,
    is_missing: BoolArray,
    generator: np.random.Generator,
) -> _Target:
    known_rows = np.flatnonzero(~is_missing)
    if len(known_rows) > _MAX_FIT_ROW_COUNT:
        known_rows = np.sort(generator.choice(known_rows, _MAX_FIT_ROW_COUNT, replace=False))
    others = np.setdiff1d(np.arange(term_count), term_indices)
    if len(others) > (limit := min(_MAX_PREDICTOR_COUNT, len(known_rows) // 3)):
        strengths = np.abs(scores[term_indices] @ scores.T).max(axis=0)[others]
        others = others[np.argsort(-strengths, kind="stable")[:limit]]
    predictors = np.append(others, np.arange(term_count, len(scores)))
    return _Target(term_indices, np.flatnonzero(is_missing), known_rows, predictors)


def _draw_coefficients(
    means: FloatArray, information: FloatArray, generator: np.random.Generator
) -> FloatArray:
    noise = generator.standard_normal(len(means))
    return np.asarray(means + np.linalg.solve(np.linalg.cholesky(information).T, noise))


def _draw_numbers(
    target: _Target,
    terms: Sequence[Term],
    design: FloatArray,
    scores: FloatArray,
    generator: np.random.Generator,
) -> FloatArray:
    """Return the centred terms of the missing rows. The first term is the number itself."""
    predictors, first = scores[target.predictor_indices], target.term_indices[0]
    known, values = predictors.take(target.known_rows, axis=1), design[first, target.known_rows]
    gram = known @ known.T + _LINEAR_RIDGE * np.eye(len(known))
    means = np.linalg.solve(gram, known @ values).astype(np.float64)
    squares = ((values - means @ known) ** 2).sum()
    sigma = np.sqrt(squares / generator.chisquare(max(len(values) - len(known), 3)))
    coefficients = means + sigma * _draw_coefficients(0 * means, gram, generator)
    numbers = terms[first].mean + coefficients @ predictors.take(target.missing_rows, axis=1)
    numbers += sigma * generator.standard_normal(len(numbers))
    return np.array([terms[i].transform(numbers) - terms[i].mean for i in target.term_indices])


def _draw_labels(
    target: _Target,
    terms: Sequence[Term],
    design: FloatArray,
    scores: FloatArray,
    generator: np.random.Generator,
) -> FloatArray:
    """Return the centred indicators of the missing rows. A row with none has the reference."""
    predictors, rows = scores[target.predictor_indices], target.known_rows
    unknown = predictors.take(target.missing_rows, axis=1)
    is_open, indicators = np.ones(unknown.shape[1], np.bool_), []
    for index in target.term_indices.tolist():
        has_label = design[index, rows] + terms[index].mean > 0.5
        start = target.starts.get(index, np.zeros(len(predictors)))
        target.starts[index], information = _fit_label(predictors.take(rows, 1), has_label, start)
        risks = expit(_draw_coefficients(target.starts[index], information, generator) @ unknown)
        is_drawn = is_open & (generator.random(len(risks)) < risks)
        indicators.append(is_drawn - terms[index].mean)
        is_open, rows = is_open & ~is_drawn, rows[~has_label]
    return np.array(indicators)


def _fit_label(
    predictors: FloatArray, has_label: BoolArray, start: FloatArray
) -> tuple[FloatArray, FloatArray]:
    """Return the coefficients of a ridge logistic regression, and their information."""
    weights = np.ones(len(has_label))
    information = ridge = _LOGISTIC_RIDGE * np.eye(len(predictors))

    def compute_derivatives(coefficients: FloatArray) -> Derivatives:
        nonlocal information
        derivatives = compute_logistic_derivatives(predictors, has_label, weights, coefficients)
        information = derivatives.information + ridge
        return Derivatives(derivatives.gradient - ridge @ coefficients, information)

    coefficients, _ = maximize_likelihood(
        compute_derivatives,
        np.eye(len(predictors)),
        start,
        max_iterations=15,
        max_predictor_change=2.0,
        tolerance=0.05,
    )
    return coefficients, information
