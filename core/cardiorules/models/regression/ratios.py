"""The table of crude and adjusted ratios that logistic and Cox regression share."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from cardiorules.arrays import FloatArray, IntArray
from cardiorules.data.cohort import Cohort
from cardiorules.data.column import MISSING
from cardiorules.data.dataset import Dataset
from cardiorules.data.notice import format_count, format_list
from cardiorules.models.coefficients import Coefficient
from cardiorules.models.regression.imputation import iter_imputed_designs
from cardiorules.models.regression.terms import (
    Term,
    compute_round_quantiles,
    format_term_value,
    group_terms,
)
from cardiorules.progress import Progress
from cardiorules.stats.pooling import PooledFit, RegressionFit
from cardiorules.stats.survival import ChiSquaredTest

_MIN_IMPUTATIONS = 20
_MAX_IMPUTATIONS = 50
_MIN_LARGE_IMPUTATIONS = 10
_MAX_PRODUCT_COUNT = 10_000_000
"""Where rows × terms² exceeds this, proportionally fewer imputations are made."""
_QUICK_IMPUTATIONS = 5
_MIN_EVENTS_PER_TERM = 5
_MIN_CLUSTER_COUNT = 30
_CONTRAST_QUANTILES = (0.1, 0.25, 0.75, 0.9)
_CURVE_POINT_COUNT = 60


class RatioRow(NamedTuple):
    """The comparison of `value` with `reference`, or else the effect of `step` more."""

    attribute: str
    value: str | float | None
    reference: str | float | None
    step: float
    adjusted: Coefficient
    crude: Coefficient


class RatioCurve(NamedTuple):
    """A spline's adjusted log ratio at each of `values`, against `reference`."""

    values: FloatArray
    reference: float
    points: tuple[Coefficient, ...]
    overall_test: ChiSquaredTest
    nonlinearity_test: ChiSquaredTest


@dataclass(frozen=True, eq=False)
class RatioTable:
    rows: tuple[RatioRow, ...]
    curves: Mapping[str, RatioCurve]
    row_count: int
    imputation_count: int
    """0 if no value is missing."""
    is_robust: bool
    is_firth: bool
    """Whether the adjusted ratios have Firth's correction."""
    firth_attributes: tuple[str, ...]
    """The attributes whose crude ratios have it."""


@dataclass(frozen=True, eq=False)
class Regression:
    """A regression on terms that may have missing values."""

    cohort: Cohort
    terms: tuple[Term, ...]
    design: FloatArray
    """The centred terms, with shape (term_count, row_count)."""
    outcome_terms: FloatArray
    """The outcome as rows of predictors for the imputation models."""
    fit_design: Callable[[FloatArray, RegressionFit | None], RegressionFit]
    """Fits some terms of a completed design, given their previous fit. An intercept comes last."""
    is_robust: bool

    def fit_quickly(self, seed: int, progress: Progress) -> PooledFit:
        """Fit with few imputations, which suffice for coefficients but not for their errors."""
        fits: list[RegressionFit] = []
        for design in self._iter_designs(self._cap_count(_QUICK_IMPUTATIONS, 1), 1, seed, progress):
            self._append_fit(fits, design)
        return PooledFit.from_fits(fits)

    def fit_table(
        self, steps: Mapping[str, float], seed: int, progress: Progress
    ) -> tuple[PooledFit, RatioTable]:
        """Fit all the terms together and each attribute alone. `steps` are the units of numbers."""
        data, groups = self.cohort.predictors, group_terms(self.terms)
        fits: list[RegressionFit] = []
        crude_fits: dict[str, list[RegressionFit]] = {name: [] for name in groups}
        for design in self._iter_designs(self._choose_imputation_count(), 2, seed, progress):
            for name, indices in groups.items():
                progress.raise_if_cancelled()
                if not fits or data[name].missing_count:
                    self._append_fit(crude_fits[name], design[indices])
            self._append_fit(fits, design)
        adjusted = PooledFit.from_fits(fits)
        crude = {name: PooledFit.from_fits(each) for name, each in crude_fits.items()}
        rows: list[RatioRow] = []
        curves = {}
        for name, indices in groups.items():
            terms = [self.terms[index] for index in indices]
            rows += _iter_rows(terms, indices, data, steps.get(name, 1.0), adjusted, crude[name])
            if terms[-1].knots:
                curves[name] = _build_curve(terms, indices, data, adjusted)
        return adjusted, RatioTable(
            tuple(rows),
            curves,
            len(data),
            len(fits) if len(fits) > 1 else 0,
            self.is_robust,
            adjusted.is_firth,
            tuple(name for name, fit in crude.items() if fit.is_firth),
        )

    def iter_notes(self, table: RatioTable, event_count: int) -> Iterator[str]:
        """Yield the remarks on how `table` was estimated, and on its limits."""
        data, groups = self.cohort.predictors, self.cohort.groups
        if event_count < _MIN_EVENTS_PER_TERM * len(self.terms):
            yield (
                f"{format_count(event_count, 'event')} are few for "
                f"{format_count(len(self.terms), 'coefficient')}, so the ratios may be too extreme."
            )
        if table.imputation_count:
            columns = (data[name] for name in group_terms(self.terms))
            names = [column.display_name for column in columns if column.missing_count]
            yield (
                f"Missing values of {format_list(names)} were imputed {table.imputation_count} "
                "times, and the ratios pooled by Rubin’s rules."
            )
        if table.is_robust and groups is not None and has_repeated_rows(self.cohort):
            patient_count = len(np.unique(groups))
            caveat = " With so few, they may be too small." * (patient_count < _MIN_CLUSTER_COUNT)
            yield (
                "Standard errors are cluster-robust, for the repeated rows of "
                f"{format_count(patient_count, 'patient')}.{caveat}"
            )
        elif table.is_robust:
            yield "Standard errors are robust (sandwich), because the rows have unequal weights."

    def _choose_imputation_count(self) -> int:
        """Return about one imputation for each percent of incomplete rows."""
        data = self.cohort.predictors
        masks = [data[name].codes == MISSING for name in group_terms(self.terms)]
        count = max(round(100 * float(np.mean(np.any(masks, axis=0)))), _MIN_IMPUTATIONS)
        return self._cap_count(min(count, _MAX_IMPUTATIONS), _MIN_LARGE_IMPUTATIONS)

    def _cap_count(self, count: int, minimum: int) -> int:
        """Reduce an imputation `count` towards `minimum` where one fit is expensive."""
        product_count = self.design.size * len(self.terms) + 1
        return min(count, max(count * _MAX_PRODUCT_COUNT // product_count, minimum))

    def _append_fit(self, fits: list[RegressionFit], design: FloatArray) -> None:
        fits.append(self.fit_design(design, fits[-1] if fits else None))

    def _iter_designs(
        self, count: int, sweep_count: int, seed: int, progress: Progress
    ) -> Iterator[FloatArray]:
        data = self.cohort.predictors
        designs = iter_imputed_designs(
            self.design, self.terms, data, self.outcome_terms, count, sweep_count, seed
        )
        for index, design in enumerate(designs):
            progress.report(index / count)
            yield design


def has_repeated_rows(cohort: Cohort) -> bool:
    return cohort.groups is not None and bool(np.bincount(cohort.groups).max() > 1)


def _compute_differences(terms: Sequence[Term], value: float, reference: float) -> FloatArray:
    return np.array([np.diff(term.transform(np.array([reference, value])))[0] for term in terms])


def _iter_rows(
    terms: Sequence[Term],
    indices: IntArray,
    data: Dataset,
    step: float,
    adjusted: PooledFit,
    crude: PooledFit,
) -> Iterator[RatioRow]:
    """Yield the rows of one attribute, whose `terms` are at `indices` in `adjusted`."""
    name = terms[0].attribute

    def estimate_pair(title: str, factors: FloatArray) -> tuple[Coefficient, Coefficient]:
        used = np.flatnonzero(factors)
        return (
            Coefficient(title, *adjusted.estimate_contrast(indices[used], factors[used])),
            Coefficient(title, *crude.estimate_contrast(used, factors[used])),
        )

    if terms[-1].knots:
        median, *values = compute_round_quantiles(data[name], (0.5, *_CONTRAST_QUANTILES)).tolist()
        for value in sorted(set(values) - {median}):
            texts = [format_term_value(x, data[name].attribute) for x in (value, median)]
            title = f"{name} = {texts[0]} against {texts[1]}"
            pair = estimate_pair(title, _compute_differences(terms, value, median))
            yield RatioRow(name, value, median, 1.0, *pair)
        return
    for term, factors in zip(terms, np.eye(len(terms)), strict=True):
        term_step = step if term.label is None else 1.0
        title = term.name if term_step == 1 else f"{name} per {term_step:.10g}"
        pair = estimate_pair(title, term_step * factors)
        yield RatioRow(name, term.label, term.reference, term_step, *pair)


def _build_curve(
    terms: Sequence[Term], indices: IntArray, data: Dataset, fit: PooledFit
) -> RatioCurve:
    name = terms[0].attribute
    low, median, high = compute_round_quantiles(data[name], (0.02, 0.5, 0.98)).tolist()
    values = np.union1d(np.linspace(low, high, _CURVE_POINT_COUNT), [median])
    points = tuple(
        Coefficient(name, *fit.estimate_contrast(indices, _compute_differences(terms, x, median)))
        for x in values.tolist()
    )
    return RatioCurve(
        values, median, points, fit.run_wald_test(indices), fit.run_wald_test(indices[1:])
    )
