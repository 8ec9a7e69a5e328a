"""Cox regression as a method: hazard ratios, their check, and absolute risks over time."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import compress

import numpy as np

from cardiorules.arrays import BoolArray, FloatArray
from cardiorules.data.cohort import Cohort
from cardiorules.data.dataset import Dataset
from cardiorules.data.notice import format_list
from cardiorules.data.schema import Schema
from cardiorules.data.survival_outcome import SurvivalOutcome
from cardiorules.errors import UserError
from cardiorules.models.base import Classifier, Method, MethodOptions
from cardiorules.models.coefficients import Coefficient
from cardiorules.models.regression.collinearity import IndependentTerms, drop_collinear_terms
from cardiorules.models.regression.ratios import RatioTable, Regression, has_repeated_rows
from cardiorules.models.regression.terms import (
    Term,
    build_design,
    build_terms,
    iter_term_notes,
    restore_terms,
)
from cardiorules.models.time_grid import build_time_grid
from cardiorules.parallel import limit_blas_threads
from cardiorules.progress import Progress
from cardiorules.records.base import RecordError, to_array
from cardiorules.records.survival import CoxRecord, HazardTestRecord
from cardiorules.stats.cox import CoxFit, compute_cox_incidence, fit_cox
from cardiorules.stats.inference import SIGNIFICANCE_LEVEL, Z_95, EstimateArray
from cardiorules.stats.pooling import RegressionFit, compute_robust_covariance
from cardiorules.stats.survival import EVENT, ChiSquaredTest
from cardiorules.stats.weighted import compute_effective_size

_FALLBACK_PENALTY = 1.0
"""Per standard deviation, for predicting from terms whose coefficients would be infinite."""
_MAX_SCALED_COVARIANCE = 1e150
_MIN_RISK = 1e-6


@dataclass(frozen=True, eq=False)
class CoxRegression(Classifier):
    """A proportional-hazards model of the event and, if there is one, of the competing event."""

    terms: tuple[Term, ...]
    slopes: FloatArray
    """Shape (cause_count, term_count): the coefficients that predict."""
    times: FloatArray
    hazards: FloatArray
    """Shape (cause_count, time_count): the mean patient's hazard since the previous time."""
    horizon: float
    event: int
    covariance: FloatArray
    """Of the event's `slopes`."""
    event_count: float
    """The training events by the horizon."""
    coefficients: tuple[Coefficient, ...]
    """The event's adjusted log hazard ratios."""
    hazard_tests: Mapping[str | None, ChiSquaredTest]
    """Schoenfeld's test for each attribute, and under None for all. Empty if the fit failed."""
    fit_notes: tuple[str, ...]
    table: RatioTable | None = None
    """Only a final model has it, and it is not saved."""

    @property
    def notes(self) -> tuple[str, ...]:
        return (*self.fit_notes, *self._iter_hazard_notes())

    def predict_incidence(self, data: Dataset, times: FloatArray) -> FloatArray:
        """Return shape (row_count, time_count) risks; NaN after the last of `self.times`."""
        log_risks = self.slopes @ build_design(self.terms, data).T
        indices = np.searchsorted(self.times, times, "right")
        incidence = compute_cox_incidence(self.hazards, log_risks, indices)
        return np.where(times <= self.times[-1], incidence, np.nan)

    def predict_proba(self, data: Dataset) -> FloatArray:
        risks = self.predict_incidence(data, np.array([self.horizon]))
        risks = risks.clip(_MIN_RISK, 1 - _MIN_RISK)
        return np.where(np.arange(2) == self.event, risks, 1 - risks)

    def estimate_risks(self, data: Dataset) -> EstimateArray:
        """Return each risk by the horizon, with an approximate interval on the log hazard scale."""
        design, risks = build_design(self.terms, data), self.predict_proba(data)[:, self.event]
        with np.errstate(over="ignore", invalid="ignore"):
            variances = ((design @ self.covariance) * design).sum(axis=1)
        variances += 1 / max(self.event_count, 1)
        # `fmin` gives the widest interval to a variance that overflowed to NaN.
        factors = np.exp(np.fmin(Z_95 * np.sqrt(np.abs(variances)), 50.0))
        return EstimateArray(risks, 1 - (1 - risks) ** (1 / factors), 1 - (1 - risks) ** factors)

    def get_used_attributes(self, schema: Schema) -> set[str]:
        return {term.attribute for term in self.terms}

    def to_record(self) -> CoxRecord:
        return CoxRecord(
            terms=[term.to_record() for term in self.terms],
            slopes=self.slopes.tolist(),
            times=self.times.tolist(),
            hazards=self.hazards.tolist(),
            horizon=self.horizon,
            event=1 if self.event else 0,
            covariance=np.nan_to_num(self.covariance).tolist(),
            event_count=self.event_count,
            coefficients=[row.to_record() for row in self.coefficients],
            hazard_tests=[HazardTestRecord(k, *test) for k, test in self.hazard_tests.items()],
            notes=self.fit_notes,
        )

    def _iter_hazard_notes(self) -> Iterator[str]:
        if None not in self.hazard_tests:
            return
        p_value = self.hazard_tests[None].p_value
        test = f"Schoenfeld test, {'p < 0.001' if p_value < 0.001 else f'p = {p_value:.2g}'}"
        if not p_value <= SIGNIFICANCE_LEVEL:
            yield f"There is no clear sign that the hazard ratios change over time ({test})."
            return
        names = [n for n, t in self.hazard_tests.items() if n and t.p_value <= SIGNIFICANCE_LEVEL]
        yield (
            f"The hazards are not proportional ({test}), so "
            f"{f'the ratios of {format_list(names)}' if names else 'the ratios'} are averages of "
            "effects that change over time."
        )


@limit_blas_threads()
def fit_cox_regression(
    cohort: Cohort, options: MethodOptions, seed: int, progress: Progress
) -> CoxRegression:
    """Fit cause-specific Cox models on all the rows of `cohort`, which must have times."""
    weights = _get_weights(cohort)
    candidates = build_terms(cohort.predictors, weights, options)
    return _fit_model(cohort, drop_collinear_terms(candidates, cohort.predictors), progress)


@limit_blas_threads()
def fit_cox_table(
    cohort: Cohort, options: MethodOptions, seed: int, progress: Progress
) -> CoxRegression:
    """Fit the model with its table of crude and adjusted hazard ratios."""
    outcome, data, weights = cohort.outcome, cohort.predictors, _get_weights(cohort)
    assert isinstance(outcome, SurvivalOutcome)
    candidates = build_terms(data, weights, options)
    independent = drop_collinear_terms(candidates, data)
    model = _fit_model(cohort, independent, progress)
    events, is_used = outcome.causes == EVENT, weights > 0
    clusters = cohort.groups if has_repeated_rows(cohort) else None
    if clusters is None and np.ptp(weights[is_used]) > 1e-9:
        clusters = np.arange(len(cohort))

    def fit_design(design: FloatArray, previous: RegressionFit | None) -> RegressionFit:
        start = None if previous is None else np.nan_to_num(previous.coefficients)
        fit = fit_cox(design.T, outcome.times, events, weights, start=start)
        if start is not None and not fit.converged:
            fit = fit_cox(design.T, outcome.times, events, weights)
        covariance = fit.covariance
        if clusters is not None:
            scores = fit.compute_score_residuals()
            covariance = compute_robust_covariance(covariance, scores, clusters[is_used])
        mask = np.where(fit.is_identified & fit.converged, 1.0, np.nan)
        return RegressionFit(fit.coefficients * mask, covariance * np.outer(mask, mask))

    outcome_terms = _build_outcome_terms(cohort, independent, weights)
    regression = Regression(
        cohort, model.terms, independent.design, outcome_terms, fit_design, clusters is not None
    )
    _, table = regression.fit_table(options.per, seed, progress)
    return replace(
        model,
        coefficients=tuple(row.adjusted for row in table.rows),
        fit_notes=(
            *independent.notes,
            *iter_term_notes(candidates, data, options),
            *regression.iter_notes(table, outcome.event_count),
            *model.fit_notes,
        ),
        table=table,
    )


def _build_outcome_terms(
    cohort: Cohort, independent: IndependentTerms, weights: FloatArray
) -> FloatArray:
    """Return the outcome as predictors for imputation, with one row for each.

    White and Royston's event and Nelson-Aalen hazard alone bias strong effects towards 0. Each
    row's expected events given the complete attributes remove most of that bias.
    """
    outcome, data = cohort.outcome, cohort.predictors
    assert isinstance(outcome, SurvivalOutcome)
    events = outcome.causes == EVENT
    is_complete = np.array([not data[t.attribute].missing_count for t in independent.terms], bool)
    if is_complete.all():
        return np.empty((0, len(cohort)))

    def compute_expected_events(design: FloatArray) -> FloatArray:
        fit = fit_cox(design.T, outcome.times, events, weights, _FALLBACK_PENALTY)
        ratios = np.exp((fit.coefficients @ design).clip(-20, 20))
        return np.asarray(fit.compute_cumulative_hazards(outcome.times) * ratios)

    hazards = compute_expected_events(independent.design[:0])
    expected = compute_expected_events(independent.design[is_complete])
    return np.array([events, hazards, expected, np.sqrt(expected), events * np.sqrt(expected)])


def _get_weights(cohort: Cohort) -> FloatArray:
    """Return the rows' own weights, scaled to sum to their effective number."""
    assert isinstance(cohort.outcome, SurvivalOutcome)
    weights = cohort.outcome.remove_censoring_weights(cohort.weights)
    return np.asarray(weights * (compute_effective_size(weights) / weights.sum()))


def _fit_model(cohort: Cohort, independent: IndependentTerms, progress: Progress) -> CoxRegression:
    """Fit the models that predict, in which a missing training value is the mean."""
    outcome, weights = cohort.outcome, _get_weights(cohort)
    assert isinstance(outcome, SurvivalOutcome) and outcome.event is not None
    terms, design = independent.terms, np.ascontiguousarray(independent.design.T)
    fit_pairs = []
    for cause in outcome.modelled_causes:
        progress.raise_if_cancelled()
        fit_pairs.append(_fit_cause(design, outcome.times, outcome.causes == cause, weights))
    table_fit, fits = fit_pairs[0][0], [prediction_fit for _, prediction_fit in fit_pairs]
    is_estimated = table_fit.is_identified & table_fit.converged
    estimates = np.where(is_estimated, [table_fit.coefficients, table_fit.standard_errors], np.nan)
    times = build_time_grid(outcome)
    notes = _iter_fit_notes(cohort, terms, is_estimated)
    return CoxRegression(
        terms,
        np.array([fit.coefficients for fit in fits]),
        times,
        np.diff([fit.compute_cumulative_hazards(times) for fit in fits], prepend=0.0),
        outcome.horizon,
        outcome.event,
        fits[0].covariance,
        float(weights[outcome.codes == outcome.event].sum()),
        tuple(map(Coefficient, (term.name for term in terms), *estimates.tolist())),
        _run_hazard_tests(table_fit, terms) if terms and is_estimated.all() else {},
        tuple(notes),
    )


def restore_cox_regression(record: CoxRecord, schema: Schema) -> CoxRegression:
    """Rebuild a Cox model, raising `RecordError` if `record` is inconsistent."""
    terms = restore_terms(record.terms, schema)
    if (np.diff(record.times) <= 0).any() or record.horizon not in record.times:
        raise RecordError.from_field("model.times", "Expected ascending times with the horizon")
    cause_count, term_count = len(record.slopes), len(record.terms)
    covariance_shape = (term_count, term_count) if term_count else (0,)
    covariance = to_array(record.covariance, covariance_shape, "model.covariance")
    covariance = covariance.reshape(term_count, term_count)
    # A covariance scales inversely with its terms, so only this product has a fixed limit.
    means = np.array([term.mean for term in terms])
    with np.errstate(over="ignore"):
        products = np.abs(covariance * np.outer(means, means))
    for row, column in np.argwhere(products > _MAX_SCALED_COVARIANCE)[:1]:
        problem = "Too large for the means of its terms"
        raise RecordError.from_field(f"model.covariance[{row}][{column}]", problem)
    return CoxRegression(
        terms,
        to_array(record.slopes, (cause_count, term_count), "model.slopes"),
        np.array(record.times, np.float64),
        to_array(record.hazards, (cause_count, len(record.times)), "model.hazards"),
        record.horizon,
        record.event,
        covariance,
        record.event_count,
        tuple(map(Coefficient.from_record, record.coefficients)),
        {
            test.attribute: ChiSquaredTest(test.statistic, test.degrees_of_freedom)
            for test in record.hazard_tests
        },
        record.notes,
    )


def _fit_cause(
    design: FloatArray, times: FloatArray, events: BoolArray, weights: FloatArray
) -> tuple[CoxFit, CoxFit]:
    """Return the maximum-likelihood fit, and a fit with finite coefficients to predict from."""
    fit = fit_cox(design, times, events, weights)
    if fit.converged and fit.is_identified.all():
        return fit, fit
    penalties = np.where(fit.is_identified & fit.converged, 0.0, _FALLBACK_PENALTY)
    penalized = fit_cox(design, times, events, weights, penalties)
    if not (penalized.converged and penalized.is_identified.all()):
        penalized = fit_cox(design, times, events, weights, _FALLBACK_PENALTY)
    if not penalized.converged:
        raise UserError(
            "The Cox model did not converge. Remove any attribute that gives away the time of "
            "the event, and correct extreme values."
        )
    return fit, penalized


def _run_hazard_tests(fit: CoxFit, terms: Sequence[Term]) -> dict[str | None, ChiSquaredTest]:
    attributes = [term.attribute for term in terms]
    names = list(dict.fromkeys(attributes))
    tests = fit.run_schoenfeld_test([np.flatnonzero(np.array(attributes) == n) for n in names])
    return dict(zip([*names, None], tests, strict=True))


def _iter_fit_notes(
    cohort: Cohort, terms: Sequence[Term], is_estimated: BoolArray
) -> Iterator[str]:
    assert isinstance(cohort.outcome, SurvivalOutcome)
    if names := [term.name for term in compress(terms, ~is_estimated)]:
        yield (
            f"No hazard ratio is given for {format_list(names)}: the fit does not converge there, "
            "as when a group has no events, or has them all first. Risks come from a fit that "
            "shrinks those terms."
        )
    if len(cohort.outcome.modelled_causes) > 1:
        yield (
            "The hazard ratios are cause-specific. Risks combine them with a second model, of the "
            "competing event."
        )


COX = Method(
    name="cox",
    title="Cox regression",
    summary="A hazard ratio for each attribute, adjusted for the others, from follow-up times.",
    citation="Cox, J R Stat Soc B 1972;34:187–220",
    fit=fit_cox_regression,
    fit_final=fit_cox_table,
    noun="Cox model",
    has_rules=False,
    has_terms=True,
    needs_event=True,
    uses_threshold=True,
    default_test="repeated-cv",
    uses_times=True,
    needs_times=True,
    record_type=CoxRecord,
    restore=restore_cox_regression,
)
