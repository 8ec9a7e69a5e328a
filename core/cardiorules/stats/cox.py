"""Cox's proportional-hazards model with Efron's ties, row weights and ridge penalties."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np

from cardiorules.arrays import BoolArray, FloatArray, IntArray
from cardiorules.stats.design_matrix import DesignMatrix, build_design_matrix
from cardiorules.stats.newton import Derivatives, maximize_likelihood
from cardiorules.stats.survival import ChiSquaredTest, LifeTable, evaluate_steps, shift_right

TimeTransform = Literal["km", "rank", "identity"]

_MAX_ITERATIONS = 50
_MAX_LOG_HAZARD_CHANGE = 6.0
_TOLERANCE = 1e-6
"""For a step per standard deviation. Convergence is quadratic, so the error is near its square."""
_MIN_PENALTY = 1e-8
"""Keeps the information matrix invertible under separation or collinearity."""
_MAX_STANDARD_ERROR = 50.0
"""Per standard deviation. Above it, only `_MIN_PENALTY` holds a coefficient finite."""
_MIN_LOG_RISK = -600.0


class CoxEvaluation(NamedTuple):
    """The partial likelihood at one set of coefficients."""

    log_likelihood: float
    hazards: FloatArray
    """The baseline hazard at each event time, for a linear predictor of 0."""
    expected_events: FloatArray
    """Each row's weighted cumulative hazard, in the likelihood's row order."""
    derivatives: Derivatives


class CoxLikelihood:
    """The partial likelihood of rows with positive weights, held in ascending order of time."""

    def __init__(
        self, rows: FloatArray, times: FloatArray, events: BoolArray, weights: FloatArray
    ) -> None:
        """`rows` has shape (row_count, term_count). It is copied."""
        self.order = np.argsort(times)
        self.rows = np.ascontiguousarray(rows.take(self.order, axis=0), np.float64)
        self.times, self.events = times[self.order], events[self.order]
        self.weights = weights[self.order].astype(np.float64)
        self.event_times = np.unique(self.times[self.events])
        self._starts = np.append(np.searchsorted(self.times, self.event_times), len(times))
        # The number of event times up to each row's own.
        self._exposure_counts = np.searchsorted(self.event_times, self.times, "right")
        self._event_weights = self.weights * self.events

    @cached_property
    def _design(self) -> DesignMatrix:
        """`rows` may be modified until the first evaluation."""
        return build_design_matrix(self.rows.T)

    def evaluate(
        self,
        coefficients: FloatArray,
        time_weights: FloatArray | None = None,
        offsets: FloatArray | None = None,
    ) -> CoxEvaluation:
        """Evaluate at `coefficients`.

        Non-negative `time_weights` scale each event time's part of the derivatives. `offsets` are
        added to the linear predictor, and are in the order of the input rows.
        """
        from cardiorules.stats._survival_kernels import sum_risk_sets

        rows, time_count = self.rows, len(self.event_times)
        log_risks = self._design.compute_predictors(coefficients)
        if offsets is not None:
            log_risks += offsets[self.order]
        max_log_risk = log_risks.max()
        log_risks = np.maximum(log_risks - max_log_risk, _MIN_LOG_RISK)
        risks = self.weights * np.exp(log_risks)
        means = np.empty((time_count, len(coefficients)))
        factors = np.empty((time_count, 2, len(coefficients)))
        hazards, unexposed, log_denominator = sum_risk_sets(
            rows, risks, self.weights, self.events, self._starts, means, factors
        )
        scale, event_weights = np.ones(time_count), self._event_weights
        if time_weights is not None:
            scale = time_weights
            event_weights = event_weights * np.append(0.0, scale)[self._exposure_counts]
            factors *= np.sqrt(scale)[:, None, None]
        cumulative = np.append(0.0, np.cumsum(hazards * scale))[self._exposure_counts]
        cumulative -= np.append(0.0, unexposed * scale)[self._exposure_counts] * self.events
        expected = risks * cumulative
        flat_factors = factors.reshape(2 * time_count, len(coefficients))
        return CoxEvaluation(
            float(self._event_weights @ log_risks) - log_denominator,
            hazards * np.exp(-max_log_risk),
            expected,
            Derivatives(
                self._design.sum_rows(event_weights) - scale @ means,
                self._design.compute_gram(np.maximum(expected, 0.0))
                - flat_factors.T @ flat_factors,
            ),
        )


@dataclass(frozen=True, eq=False)
class CoxFit:
    """A fitted model, in the units of the terms. It refers to the training rows."""

    coefficients: FloatArray
    term_means: FloatArray
    """The terms of the patient whom the baseline hazard describes."""
    converged: bool
    likelihood: CoxLikelihood
    """Of the centred terms, divided by `term_scales`."""
    term_scales: FloatArray
    penalties: FloatArray

    @cached_property
    def evaluation(self) -> CoxEvaluation:
        return self.likelihood.evaluate(self.coefficients * self.term_scales)

    @cached_property
    def covariance(self) -> FloatArray:
        inverse = np.linalg.inv(self.evaluation.derivatives.information + np.diag(self.penalties))
        return np.asarray(inverse / np.outer(self.term_scales, self.term_scales))

    @property
    def standard_errors(self) -> FloatArray:
        return np.sqrt(np.abs(self.covariance.diagonal()))

    @property
    def is_identified(self) -> BoolArray:
        """False for a term that separates the events, is constant, or is collinear with others."""
        return self.standard_errors * self.term_scales < _MAX_STANDARD_ERROR

    def compute_cumulative_hazards(self, times: FloatArray) -> FloatArray:
        """Return the baseline cumulative hazard at `times`."""
        return evaluate_steps(self.likelihood.event_times, self.evaluation.hazards.cumsum(), times)

    def compute_score_residuals(self) -> FloatArray:
        """Return each row's part of the score, by Breslow's method, as (term_count, row_count).

        The rows are those with a positive weight, in their input order.
        """
        data = self.likelihood
        log_risks = data.rows @ (self.coefficients * self.term_scales)
        risks = data.weights * np.exp(np.maximum(log_risks - log_risks.max(), _MIN_LOG_RISK))
        firsts = np.searchsorted(data.times, data.times)
        lasts = np.searchsorted(data.times, data.times, "right") - 1
        totals = risks[::-1].cumsum()[::-1][firsts]
        means = (data.rows * risks[:, None])[::-1].cumsum(axis=0)[::-1][firsts] / totals[:, None]
        event_weights = (data.weights * data.events)[:, None]
        hazards = event_weights / totals[:, None]
        exposure = data.rows * hazards.cumsum(axis=0)[lasts] - (means * hazards).cumsum(0)[lasts]
        residuals = np.empty_like(data.rows)
        residuals[data.order] = event_weights * (data.rows - means) - risks[:, None] * exposure
        return np.asarray((residuals * self.term_scales).T)

    def run_schoenfeld_test(
        self, term_groups: Sequence[IntArray] | None = None, transform: TimeTransform = "km"
    ) -> list[ChiSquaredTest]:
        """Test proportional hazards by Grambsch and Therneau's score test for a trend in time.

        Returns a test for each of `term_groups` (by default each term), then one for them all.
        """
        term_count = len(self.coefficients)
        groups = list(np.arange(term_count)[:, None] if term_groups is None else term_groups)
        trend = _transform_event_times(self.likelihood, transform)
        coefficients = self.coefficients * self.term_scales
        score, information = self.evaluation.derivatives
        trend_score, cross = self.likelihood.evaluate(coefficients, trend).derivatives
        trend_information = self.likelihood.evaluate(coefficients, trend**2).derivatives.information
        projection = np.linalg.solve(information + np.diag(self.penalties), cross)
        variance = trend_information - cross @ projection
        trend_score = trend_score - (score - self.penalties * coefficients) @ projection
        tests = []
        for terms in (*groups, np.concatenate(groups)):
            solution, _, rank, _ = np.linalg.lstsq(
                variance[np.ix_(terms, terms)], trend_score[terms], rcond=1e-10
            )
            tests.append(ChiSquaredTest(max(float(trend_score[terms] @ solution), 0.0), int(rank)))
        return tests


def fit_cox(
    rows: FloatArray,
    times: FloatArray,
    events: BoolArray,
    weights: FloatArray | None = None,
    penalties: FloatArray | float = 0.0,
    start: FloatArray | None = None,
) -> CoxFit:
    """Maximise the partial likelihood.

    Parameters
    ----------
    rows : ndarray of shape (row_count, term_count)
        The terms, with no intercept and no missing value.
    times, events : ndarray of shape (row_count,)
        Each row's follow-up time, and whether it ended in the event.
    weights : ndarray of shape (row_count,), optional
        Frequency weights. Rows with a weight of 0 are ignored.
    penalties : float or ndarray of shape (term_count,)
        The ridge penalty on each coefficient per standard deviation of its term.
    start : ndarray of shape (term_count,), optional
        The coefficients from which the iteration starts. By default, zeros.
    """
    if weights is None:
        weights = np.ones(len(times))
    elif not (is_used := weights > 0).all():
        return fit_cox(
            rows[is_used], times[is_used], events[is_used], weights[is_used], penalties, start
        )
    likelihood = CoxLikelihood(rows, times, events, weights)
    terms, fractions = likelihood.rows, likelihood.weights / weights.sum()
    means = fractions @ terms
    terms -= means
    scales = np.sqrt(np.einsum("ij,ij->j", terms, terms) / len(terms))
    scales[scales <= 1e-12 * np.abs(means)] = 1.0
    terms *= 1 / scales
    ridge = np.maximum(np.broadcast_to(penalties, len(means)), _MIN_PENALTY)

    def compute_derivatives(coefficients: FloatArray) -> Derivatives:
        gradient, information = likelihood.evaluate(coefficients).derivatives
        return Derivatives(gradient - ridge * coefficients, information + np.diag(ridge))

    coefficients, converged = np.zeros(len(means)) if start is None else start * scales, True
    if len(means):
        coefficients, converged = maximize_likelihood(
            compute_derivatives,
            terms.T,
            coefficients,
            max_iterations=_MAX_ITERATIONS,
            max_predictor_change=_MAX_LOG_HAZARD_CHANGE,
            tolerance=_TOLERANCE,
        )
    return CoxFit(coefficients / scales, means, converged, likelihood, scales, ridge)


def compute_cox_incidence(
    hazards: FloatArray, log_risks: FloatArray, time_indices: IntArray
) -> FloatArray:
    """Combine cause-specific models into the incidence of the first cause.

    Parameters
    ----------
    hazards : ndarray of shape (cause_count, interval_count)
        The baseline hazard of each cause in consecutive intervals of time.
    log_risks : ndarray of shape (cause_count, row_count)
        Each row's linear predictor for each cause.
    time_indices : ndarray of shape (time_count,)
        The numbers of intervals after which to report the incidence.

    Returns
    -------
    ndarray of shape (row_count, time_count)
    """
    risks = np.exp(log_risks.clip(-50, 50))
    if len(hazards) == 1:
        cumulative_hazards = np.append(0.0, hazards[0].cumsum())[time_indices]
        return np.asarray(-np.expm1(-np.outer(risks[0], cumulative_hazards)))
    incidences = np.zeros((risks.shape[1], len(time_indices)))
    incidence, event_free = np.zeros(risks.shape[1]), np.ones(risks.shape[1])
    for index in range(time_indices.max(initial=0)):
        total = hazards[:, index] @ risks + 1e-300
        exits = -event_free * np.expm1(-total)
        incidence += exits * (hazards[0, index] * risks[0] / total)
        event_free -= exits
        incidences[:, time_indices == index + 1] = incidence[:, None]
    return incidences


def _transform_event_times(likelihood: CoxLikelihood, transform: TimeTransform) -> FloatArray:
    """Return a value from 0 to 1 for each event time. The test ignores its scale."""
    times, event_times = likelihood.times, likelihood.event_times
    if transform == "km":
        table = LifeTable.from_rows(times, likelihood.events.astype(np.intp))
        risks_before = shift_right(table.compute_incidence()[0], 0.0)
        return evaluate_steps(table.times, risks_before, event_times)
    if transform == "rank":
        first, last = np.searchsorted(times, event_times), times.searchsorted(event_times, "right")
        return np.asarray((first + last) / (2 * len(times)))
    return np.asarray(event_times / (times[-1] or 1.0))
