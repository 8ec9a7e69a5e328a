"""Logistic regression as a method: odds ratios, and the risk of the event."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from cardiorules.arrays import BoolArray, FloatArray, IntArray
from cardiorules.data.cohort import Cohort
from cardiorules.data.column import Column
from cardiorules.data.dataset import Dataset
from cardiorules.data.notice import format_list
from cardiorules.data.schema import Schema
from cardiorules.errors import UserError
from cardiorules.models.averaging import average_additive_predictions
from cardiorules.models.base import Classifier, Method, MethodOptions
from cardiorules.models.coefficients import INTERCEPT_NAME, Coefficient
from cardiorules.models.regression.collinearity import drop_collinear_terms
from cardiorules.models.regression.ratios import RatioTable, Regression, has_repeated_rows
from cardiorules.models.regression.terms import (
    Term,
    build_terms,
    group_terms,
    iter_term_notes,
    restore_terms,
)
from cardiorules.models.regression.unknown_values import (
    fit_smooth_distribution,
)
from cardiorules.models.value_distribution import ValueDistribution, restore_distribution
from cardiorules.parallel import limit_blas_threads
from cardiorules.progress import Progress
from cardiorules.records.base import check_range, to_array
from cardiorules.records.regression import LogisticRecord
from cardiorules.stats.logistic import expit
from cardiorules.stats.logistic_regression import fit_logistic_regression
from cardiorules.stats.newton import Derivatives, maximize_likelihood
from cardiorules.stats.pooling import PooledFit
from cardiorules.stats.weighted import compute_effective_size


@dataclass(frozen=True, eq=False)
class LogisticRegression(Classifier):
    """A model of the log odds of `event` against all other classes."""

    terms: tuple[Term, ...]
    slopes: FloatArray
    intercept: float
    """The log odds where every term is at its mean."""
    event: int
    other_shares: FloatArray
    """Each class's share of the probability that is not the event's."""
    value_distribution: ValueDistribution | None
    coefficients: tuple[Coefficient, ...] = ()
    """The intercept and the adjusted log odds ratios. Only a final model has them."""
    fit_notes: tuple[str, ...] = ()
    table: RatioTable | None = None
    """Only a final model has it, and it is not saved."""

    @property
    def notes(self) -> tuple[str, ...]:
        return self.fit_notes

    def predict_proba(self, data: Dataset) -> FloatArray:
        # Adding attribute by attribute makes a row's risk independent of the other rows.
        log_odds = np.full(len(data), self.intercept)
        for name in self._term_groups:
            log_odds += self._compute_effects(data[name])
        risks = average_additive_predictions(
            log_odds, self._compute_effects, expit, self.value_distribution, data
        )[:, None]
        is_event = np.arange(len(self.other_shares)) == self.event
        return np.where(is_event, risks, (1 - risks) * self.other_shares)

    def get_used_attributes(self, schema: Schema) -> set[str]:
        return {term.attribute for term in self.terms}

    def get_value_distribution(self) -> ValueDistribution | None:
        return self.value_distribution

    def to_record(self) -> LogisticRecord:
        return LogisticRecord(
            terms=[term.to_record() for term in self.terms],
            slopes=self.slopes.tolist(),
            intercept=self.intercept,
            event=self.event,
            other_shares=self.other_shares.tolist(),
            value_distribution=self.value_distribution.to_record()
            if self.value_distribution
            else None,
            coefficients=[row.to_record() for row in self.coefficients],
            notes=self.fit_notes,
        )

    @cached_property
    def _term_groups(self) -> dict[str, IntArray]:
        return group_terms(self.terms)

    def _compute_effects(self, column: Column) -> FloatArray:
        """Return what `column` adds to each row's log odds, which is 0 for a missing value."""
        effects = np.zeros(len(column.levels))
        for index in self._term_groups.get(column.name, ()):
            term = self.terms[index]
            effects += self.slopes[index] * (term.compute_level_values(column) - term.mean)
        return column.map_levels(np.nan_to_num(effects), 0.0)


@limit_blas_threads()
def fit_logistic_model(
    cohort: Cohort, options: MethodOptions, seed: int, progress: Progress
) -> LogisticRegression:
    """Fit the coefficients that predict, without the table."""
    regression, _ = _build_regression(cohort, options)
    return _build_model(regression, regression.fit_quickly(seed, progress))


@limit_blas_threads()
def fit_logistic_table(
    cohort: Cohort, options: MethodOptions, seed: int, progress: Progress
) -> LogisticRegression:
    """Fit the model with its table of crude and adjusted odds ratios."""
    regression, term_notes = _build_regression(cohort, options)
    fit, table = regression.fit_table(options.per, seed, progress)
    factors = np.array([*(-term.mean for term in regression.terms), 1.0])
    intercept = fit.estimate_contrast(np.arange(len(factors)), factors)
    event_count = int(regression.outcome_terms.sum())
    return replace(
        _build_model(regression, fit),
        coefficients=(
            Coefficient(INTERCEPT_NAME, *intercept),
            *(row.adjusted for row in table.rows),
        ),
        fit_notes=(
            *_iter_separation_notes(table, cohort.predictors),
            *term_notes,
            *regression.iter_notes(table, min(event_count, table.row_count - event_count)),
        ),
        table=table,
    )


@limit_blas_threads()
def refit_on_numbers(
    model: LogisticRegression, numbers: FloatArray, events: BoolArray
) -> LogisticRegression | None:
    """Return `model` refitted to `numbers`, the uncentred terms as rows; None if they separate."""
    fit = PooledFit.from_fits([fit_logistic_regression(numbers, events)])
    if fit.is_firth:
        return None
    names = [*(term.name for term in model.terms), INTERCEPT_NAME]
    errors = np.sqrt(fit.covariance.diagonal())
    *rows, intercept = map(Coefficient, names, fit.coefficients.tolist(), errors.tolist())
    slopes = fit.coefficients[:-1]
    return replace(
        model,
        slopes=slopes,
        intercept=intercept.estimate + float(slopes @ [term.mean for term in model.terms]),
        coefficients=(intercept, *rows),
        table=None,
    )


def restore_logistic_regression(record: LogisticRecord, schema: Schema) -> LogisticRegression:
    """Rebuild a logistic model, raising `RecordError` if `record` is inconsistent."""
    return LogisticRegression(
        restore_terms(record.terms, schema),
        to_array(record.slopes, (len(record.terms),), "model.slopes"),
        record.intercept,
        check_range(record.event, len(record.other_shares), "model.event"),
        np.array(record.other_shares),
        restore_distribution(record.value_distribution, schema, "model.value_distribution"),
        tuple(map(Coefficient.from_record, record.coefficients)),
        record.notes,
    )


def _build_regression(cohort: Cohort, options: MethodOptions) -> tuple[Regression, list[str]]:
    """Return the regression of the event on the predictors, and the notes on its terms."""
    if cohort.event is None:
        raise UserError("Odds ratios are for one event. Choose which class value is the event.")
    if not (is_used := cohort.row_weights > 1e-8 * cohort.row_weights.max()).all():
        cohort = cohort.take(is_used)
    data, events = cohort.predictors, cohort.outcome.codes == cohort.event
    weights = cohort.row_weights * compute_effective_size(cohort.row_weights)
    weights /= cohort.row_weights.sum()
    clusters = cohort.groups if has_repeated_rows(cohort) else None
    if clusters is None and np.ptp(weights) > 1e-9:
        clusters = np.arange(len(cohort))
    candidates = build_terms(data, weights, options)
    independent = drop_collinear_terms(candidates, data)
    regression = Regression(
        cohort,
        independent.terms,
        independent.design,
        events[None].astype(np.float64),
        lambda design, previous: fit_logistic_regression(
            design, events, weights, clusters, previous
        ),
        is_robust=clusters is not None,
    )
    return regression, [*independent.notes, *iter_term_notes(candidates, data, options)]


def _build_model(regression: Regression, fit: PooledFit) -> LogisticRegression:
    cohort, slopes, intercept = regression.cohort, fit.coefficients[:-1], fit.coefficients[-1]
    assert cohort.event is not None
    offsets = slopes @ regression.design
    if fit.is_firth:
        intercept = _refit_intercept(cohort, offsets, intercept)
    is_other = np.arange(len(cohort.classes)) != cohort.event
    other_totals = is_other * (cohort.class_totals + 1e-9)
    return LogisticRegression(
        regression.terms,
        slopes,
        float(intercept),
        cohort.event,
        other_totals / other_totals.sum(),
        fit_smooth_distribution(
            cohort.predictors, group_terms(regression.terms), cohort.row_weights, offsets
        ),
    )


def _refit_intercept(cohort: Cohort, offsets: FloatArray, start: float) -> float:
    """Return the intercept at which the mean risk is the observed one, as Firth's is not."""
    events, weights = cohort.outcome.codes == cohort.event, cohort.row_weights
    if events.all() or not events.any():
        return start

    def compute_derivatives(intercept: FloatArray) -> Derivatives:
        risks = expit(offsets + intercept)
        information = weights @ (risks * (1 - risks)) + 1e-12
        return Derivatives(np.array([weights @ (events - risks)]), np.array([[information]]))

    result = maximize_likelihood(
        compute_derivatives,
        np.ones((1, 1)),
        np.array([start]),
        max_iterations=30,
        max_predictor_change=1.0,
        tolerance=1e-8,
    )
    return float(result.coefficients[0])


def _iter_separation_notes(table: RatioTable, data: Dataset) -> Iterator[str]:
    names = format_list([*map(data.get_display_name, table.firth_attributes)] or ["a combination"])
    if table.is_firth or table.firth_attributes:
        yield (
            f"Some values of {names}{'' if table.firth_attributes else ' of attributes'} have only "
            "events or none (separation), so the odds ratios have Firth’s correction."
        )


LOGISTIC = Method(
    name="logistic",
    title="Logistic regression",
    summary="An odds ratio for each attribute, crude and adjusted for the others.",
    citation="Harrell FE. Regression Modeling Strategies. 2nd ed. Springer, 2015.",
    fit=fit_logistic_model,
    fit_final=fit_logistic_table,
    noun="logistic model",
    has_rules=False,
    has_terms=True,
    needs_event=True,
    uses_threshold=True,
    default_test="repeated-cv",
    record_type=LogisticRecord,
    restore=restore_logistic_regression,
)
