"""The teacher of a time-to-event outcome: a penalised additive Cox model for each cause."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from cardiorules.arrays import FloatArray, IntArray
from cardiorules.data.outcome import Outcome
from cardiorules.data.survival_outcome import SurvivalOutcome
from cardiorules.models.time_grid import build_time_grid
from cardiorules.models.tree.binning import BinnedColumn
from cardiorules.models.tree.teacher import AdditiveBasis, TeacherModel
from cardiorules.progress import Progress
from cardiorules.stats.cox import CoxLikelihood, compute_cox_incidence
from cardiorules.stats.logistic import expit
from cardiorules.stats.newton import Derivatives, maximize_likelihood
from cardiorules.stats.survival import LifeTable, divide_or_zero, evaluate_steps

_MIN_RISK = 1e-6
_RIDGE = 1e-6
_MAX_INFORMATION_RATIO = 10.0
_TRIALS_PER_HAZARD = 1000.0


@dataclass(frozen=True, eq=False)
class CauseModel:
    """An additive model of one cause's log hazard."""

    log_hazard: TeacherModel
    """Its linear predictor is a log hazard ratio, not log odds."""
    log_risks: FloatArray
    """That predictor for the rows that it was fitted on."""
    hazards: FloatArray
    """The baseline hazard up to each time of a grid, since the previous one."""


def fit_teacher(
    basis: AdditiveBasis, outcome: Outcome, code: int, weights: FloatArray, progress: Progress
) -> TeacherModel:
    """Fit the log odds of class `code`, by the horizon if `outcome` has times.

    Rows whose `weights` are 0 are ignored.
    """
    if not isinstance(outcome, SurvivalOutcome):
        return basis.fit(outcome.codes == code, weights, progress)
    rows = weights.nonzero()[0]
    outcome, weights = outcome.take(rows), outcome.remove_censoring_weights(weights)[rows]
    times = build_time_grid(outcome)
    models = [
        fit_cause_model(basis, rows, outcome, cause, weights, times, progress)
        for cause in outcome.modelled_causes
    ]
    risks = compute_cox_incidence(
        np.array([model.hazards for model in models]),
        np.array([model.log_risks for model in models]),
        np.searchsorted(times, [outcome.horizon], "right"),
    )[:, 0].clip(_MIN_RISK, 1 - _MIN_RISK)
    return _convert_to_log_odds(models, risks if code == outcome.event else 1 - risks, weights)


def remove_censoring_weights(outcome: Outcome, weights: FloatArray) -> FloatArray:
    """Return the weights for fitting to a teacher's risks, which censored rows have too."""
    if isinstance(outcome, SurvivalOutcome):
        return outcome.remove_censoring_weights(weights)
    return weights


def compute_design_effect(outcome: Outcome) -> float:
    """Return the factor by which censoring weights inflate the variance of a proportion."""
    if not isinstance(outcome, SurvivalOutcome):
        return 1.0
    weights = outcome.censoring_weights
    return max(float(weights @ weights / weights.sum()), 1.0)


def compute_information_ratio(outcome: Outcome) -> float:
    """Return the events of the whole follow-up, which a teacher uses, per event by the horizon."""
    if not isinstance(outcome, SurvivalOutcome):
        return 1.0
    ratio = outcome.event_count / max(int(np.count_nonzero(outcome.codes == outcome.event)), 1)
    return min(max(ratio, 1.0), _MAX_INFORMATION_RATIO)


def build_responses(
    outcome: SurvivalOutcome, weights: FloatArray
) -> list[tuple[FloatArray, FloatArray]]:
    """Return, for each cause, binomial fractions and weights that carry the whole follow-up.

    A row has many trials, in proportion to the cohort's cumulative hazard at its time. A test of
    proportions then approaches the log-rank test (the Poisson form of Cox's model).
    """
    responses = []
    for cause in outcome.modelled_causes:
        events = outcome.causes == cause
        table = LifeTable.from_rows(outcome.times, events.astype(np.intp), weights)
        hazards = divide_or_zero(table.events, table.at_risk).cumsum()
        trials = _TRIALS_PER_HAZARD * evaluate_steps(table.times, hazards, outcome.times) + 1
        responses.append((events / trials, weights * trials))
    return responses


def fit_cause_model(
    basis: AdditiveBasis,
    row_indices: IntArray,
    outcome: SurvivalOutcome,
    cause: int,
    weights: FloatArray,
    times: FloatArray,
    progress: Progress,
) -> CauseModel:
    """Fit the hazard of `cause`. `outcome` and `weights` are those of `row_indices` in `basis`."""
    events, no_terms = outcome.causes == cause, np.zeros(0)
    likelihood = CoxLikelihood(np.empty((len(outcome), 0)), outcome.times, events, weights)

    def compute_residuals(log_risks: FloatArray) -> tuple[FloatArray, FloatArray]:
        # The expected events bound the curvature from above, so Newton's steps never overshoot.
        expected = np.empty(len(events))
        expected[likelihood.order] = likelihood.evaluate(no_terms, None, log_risks).expected_events
        return weights * events - expected, np.maximum(expected, 0.0)

    model = basis.fit_likelihood(compute_residuals, row_indices, 0.0, progress)
    binned_rows = {bins: bins.row_bins[row_indices] for bins in model.effects}
    log_risks = model.predict_log_odds(binned_rows, len(row_indices))
    cumulative_hazards = likelihood.evaluate(no_terms, None, log_risks).hazards.cumsum()
    hazards = np.diff(evaluate_steps(likelihood.event_times, cumulative_hazards, times), prepend=0)
    return CauseModel(model, log_risks, hazards)


def _convert_to_log_odds(
    models: Sequence[CauseModel], risks: FloatArray, weights: FloatArray
) -> TeacherModel:
    """Return the additive logistic model that combines `models` to match `risks` best."""
    design = np.array([np.ones(len(risks)), *(model.log_risks for model in models)])
    mean_risk = float(np.average(risks, weights=weights))
    start = np.append(math.log(mean_risk / (1 - mean_risk)), np.zeros(len(models)))

    def compute_derivatives(coefficients: FloatArray) -> Derivatives:
        fitted = expit(coefficients @ design)
        information = (design * (weights * fitted * (1 - fitted))) @ design.T
        return Derivatives(
            design @ (weights * (risks - fitted)) - _RIDGE * (coefficients - start),
            information + _RIDGE * np.eye(len(design)),
        )

    intercept, *slopes = maximize_likelihood(
        compute_derivatives,
        design,
        start,
        max_iterations=20,
        max_predictor_change=4.0,
        tolerance=1e-4,
    ).coefficients.tolist()
    effects: dict[BinnedColumn, FloatArray] = {}
    interactions = []
    for slope, teacher in zip(slopes, (model.log_hazard for model in models), strict=True):
        intercept += slope * teacher.intercept
        effects |= {b: effects.get(b, 0.0) + slope * e for b, e in teacher.effects.items()}
        interactions += [(pair, slope * value) for pair, value in teacher.interactions]
    return replace(
        models[0].log_hazard, intercept=intercept, effects=effects, interactions=interactions
    )
