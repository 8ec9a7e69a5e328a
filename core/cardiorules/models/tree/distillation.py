"""What the compact tree and the risk score learn from: weighted rows, and teachers fitted to them.

Another kind of teacher needs only a `TeacherFitter`, or a `Distillation` built from its own parts.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from cardiorules.arrays import BoolArray, FloatArray, IntArray
from cardiorules.data.cohort import Cohort
from cardiorules.data.outcome import Outcome
from cardiorules.data.survival_outcome import SurvivalOutcome
from cardiorules.models.additive_model import combine_log_odds
from cardiorules.models.tree import cox_teacher
from cardiorules.models.tree.binning import BinnedColumn, BinnedRows, bin_columns
from cardiorules.models.tree.teacher import AdditiveBasis, TeacherModel
from cardiorules.progress import Progress
from cardiorules.stats.logistic import expit

TeacherFitter = Callable[[AdditiveBasis, Outcome, int, FloatArray, Progress], TeacherModel]
"""Called with the basis, the outcome, the code of the class to predict and the row weights."""

RESIDUAL_Z = 1.0
_OPTIMISM = 3.0
"""The part of a teacher's chi-squared statistic that is due to estimating its own penalties."""
# Chi-squared statistics with one degree of freedom.
_MARGINAL_MISSING_THRESHOLD = 9.0
"""Added to 2 × log(test count), for a false positive rate below 0.3%."""
_ADJUSTED_MISSING_THRESHOLD = 6.6
_MAX_SEPARATED_INFORMATION = 0.25
"""A teacher with less than this fraction of the null model's information separates the classes."""
_MIN_SOLE_IMPORTANCE = 0.9


@dataclass(frozen=True, eq=False)
class Distillation:
    sample: Cohort
    weights: FloatArray
    """One unit has the information of one patient whose class was observed."""
    basis: AdditiveBasis
    teachers: Mapping[int, TeacherModel]
    """A one-vs-rest teacher for some class codes. Two classes need only one. May be empty."""

    @cached_property
    def teacher_weights(self) -> FloatArray:
        """The row weights for fitting to a teacher's risks, which censored rows have too."""
        outcome = self.sample.outcome
        weights = cox_teacher.remove_censoring_weights(outcome, self.weights)
        return weights * cox_teacher.compute_design_effect(outcome)

    @cached_property
    def information_ratio(self) -> float:
        """The information behind the teachers, relative to that in the rows' classes."""
        return cox_teacher.compute_information_ratio(self.sample.outcome)

    @cached_property
    def responses(self) -> list[tuple[FloatArray, FloatArray]]:
        """The observed fraction and weight of each row, for each teacher's class or each cause."""
        outcome = self.sample.outcome
        if isinstance(outcome, SurvivalOutcome):
            return cox_teacher.build_responses(outcome, self.teacher_weights)
        return [(1.0 * (outcome.codes == code), self.weights) for code in self.teachers]

    def compute_deviance(self, row_groups: IntArray) -> float:
        """Return the deviance about each group's own class frequencies, or its own hazards."""
        if not isinstance(self.sample.outcome, SurvivalOutcome):
            counts = self.sample.count_by_class(row_groups, row_groups.max() + 1, self.weights)
            return float(compute_deviances(counts).sum())
        tables = [
            [np.bincount(row_groups, weights * part) for part in (events, 1 - events)]
            for events, weights in self.responses
        ]
        return float(compute_deviances(np.swapaxes(tables, 1, 2)).sum())

    @property
    def not_measured_names(self) -> frozenset[str]:
        """The attributes whose missing values clearly predict the outcome."""
        return frozenset(
            bins.column.name for bins in self.basis.bins if bins.is_missing_informative
        )

    def has_residual_signal(self, row_groups: IntArray, min_z: float = RESIDUAL_Z) -> bool:
        """Return whether the attributes still predict a teacher's class within `row_groups`."""
        return bool(self.teachers) and any(
            self.basis.compute_residual_z(events, weights, row_groups) > min_z
            for events, weights in self.responses
        )

    def predict_probabilities(self, binned_rows: BinnedRows, row_count: int) -> FloatArray:
        """Return the teachers' probabilities, with shape (row_count, class_count)."""
        log_odds = {
            code: teacher.predict_log_odds(binned_rows, row_count)
            for code, teacher in self.teachers.items()
        }
        return combine_log_odds(log_odds, self.sample.outcome.level_counts > 0, row_count)


def fit_teachers(
    sample: Cohort,
    weights: FloatArray,
    class_codes: Sequence[int],
    progress: Progress,
    fit_teacher: TeacherFitter = cox_teacher.fit_teacher,
) -> Distillation:
    """Fit a teacher for each of `class_codes`.

    A missing value gets an effect of its own only if it predicts a class both alone and beside the
    known values. Otherwise it contributes its attribute's mean effect.
    """

    def fit_all(basis: AdditiveBasis) -> Distillation:
        teachers = {
            code: fit_teacher(basis, sample.outcome, code, weights, progress)
            for code in class_codes
        }
        design_effect = cox_teacher.compute_design_effect(sample.outcome)
        return Distillation(sample, weights / design_effect, basis, teachers)

    columns = bin_columns(sample.predictors)
    distillation = fit_all(AdditiveBasis.from_bins(columns))
    if informative := _find_informative_missing(distillation, columns):
        columns = [
            replace(bins, is_missing_informative=True) if bins in informative else bins
            for bins in columns
        ]
        distillation = fit_all(AdditiveBasis.from_bins(columns, distillation.basis))
    teachers = {
        code: _shrink_teacher(
            teacher, distillation.teacher_weights * distillation.information_ratio
        )
        for code, teacher in distillation.teachers.items()
    }
    return replace(distillation, teachers=teachers)


def compute_deviances(class_weights: FloatArray) -> FloatArray:
    """Return the deviance of each group about its own class frequencies, on the last axis."""
    totals = class_weights.sum(axis=-1, keepdims=True)
    ratios = np.maximum(class_weights, 1e-300) / np.maximum(totals, 1e-300)
    return np.asarray(-2 * (class_weights * np.log(ratios)).sum(axis=-1))


def fill_missing_codes(
    codes: IntArray, is_missing: BoolArray, rng: np.random.Generator
) -> IntArray:
    """Return `codes` with a randomly drawn known code wherever `is_missing`."""
    missing_rows = is_missing.nonzero()[0]
    if len(missing_rows) in (0, len(codes)):
        return codes
    known_rows, filled = (~is_missing).nonzero()[0], codes.copy()
    draws = rng.integers(len(known_rows), size=len(missing_rows))
    filled[missing_rows] = codes.take(known_rows.take(draws))
    return filled


def _shrink_teacher(teacher: TeacherModel, weights: FloatArray) -> TeacherModel:
    """Return `teacher` with its log odds shrunk for optimism, and the same mean risk."""
    log_odds = teacher.predict_log_odds(teacher.binned_rows, len(weights))
    risks = expit(log_odds)
    rate = weights @ risks / weights.sum()
    statistic = weights @ (risks - rate) ** 2 / max(rate * (1 - rate), 1e-12)
    slope = float(statistic / (statistic + _OPTIMISM))
    information = weights * risks * (1 - risks) + 1e-12
    offset = (1 - slope) * (information @ log_odds) / information.sum()
    for _ in range(2):
        shrunk = expit(offset + slope * log_odds)
        step = weights @ (risks - shrunk) / (weights @ (shrunk * (1 - shrunk)) + 1e-12)
        offset += min(max(step, -1.0), 1.0)
    return TeacherModel(
        float(offset + slope * teacher.intercept),
        {bins: slope * effect for bins, effect in teacher.effects.items()},
        [(pair, slope * coefficient) for pair, coefficient in teacher.interactions],
    )


def _find_informative_missing(
    distillation: Distillation, columns: Sequence[BinnedColumn]
) -> set[BinnedColumn]:
    sample, weights = distillation.sample, distillation.weights
    incomplete = [bins for bins in columns if bins.row_counts[-1]]
    if not incomplete:
        return set()
    classes = list(distillation.teachers) or np.flatnonzero(sample.outcome.level_counts).tolist()
    threshold = 2 * math.log(len(incomplete) * len(classes)) + _MARGINAL_MISSING_THRESHOLD
    is_missing = np.array(
        [bins.row_bins == bins.value_bin_count for bins in incomplete], np.float32
    )
    is_informative = np.zeros(len(incomplete), np.bool_)
    for code in classes:
        events = sample.outcome.codes == code
        class_weights = np.column_stack([weights * events, weights * ~events])
        totals, missing = class_weights.sum(axis=0), is_missing @ class_weights
        statistics = compute_deviances(totals) - compute_deviances(
            np.array([missing, np.maximum(totals - missing, 0)])
        ).sum(axis=0)
        is_clear = statistics > threshold
        if is_clear.any() and (teacher := distillation.teachers.get(code)):
            risks = expit(teacher.predict_log_odds(teacher.binned_rows, len(sample)))
            information = weights * risks * (1 - risks)
            variances = is_missing @ information
            variances *= 1 - variances / max(information.sum(), 1e-9)
            scores = is_missing @ (weights * (events - risks))
            is_adjusted_clear = scores**2 > _ADJUSTED_MISSING_THRESHOLD * variances
            if information.sum() < _MAX_SEPARATED_INFORMATION * totals.prod() / totals.sum():
                # If one attribute separates the classes, the intercept fits its missing rows, so
                # the score test has no power. No other attribute explains those rows.
                importances = teacher.compute_importances()
                minimum = _MIN_SOLE_IMPORTANCE * sum(importances.values())
                is_adjusted_clear |= [importances.get(bins, 0) > minimum for bins in incomplete]
            is_clear &= is_adjusted_clear
        is_informative |= is_clear
    return {bins for bins, is_set in zip(incomplete, is_informative, strict=True) if is_set}
