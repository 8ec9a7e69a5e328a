"""A model's performance in subgroups and against comparators, for a study or a validation."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from cardiorules.data.cache import cache_weakly
from cardiorules.data.cohort import Cohort
from cardiorules.data.column import MISSING, Column
from cardiorules.data.dataset import Dataset
from cardiorules.errors import UserError
from cardiorules.evaluation.comparators import ComparatorResult, evaluate_comparator
from cardiorules.evaluation.resampling import Resamples
from cardiorules.evaluation.subgroups import (
    Subgroup,
    check_subgroup_column,
    evaluate_subgroups,
    find_default_columns,
)
from cardiorules.evaluation.tested_rows import TestedRows
from cardiorules.preprocessing.comparators import Comparator, resolve_comparator
from cardiorules.preprocessing.prepare import PreparedData
from cardiorules.preprocessing.roles import Role
from cardiorules.study.config import StudyConfig
from cardiorules.study.result import RunResult, StudyResult, TestFile

_OUTCOME_ROLES = (Role.CLASS, Role.OUTCOME, Role.FOLLOW_UP)


@dataclass(frozen=True, eq=False)
class AssessmentPlan:
    """The subgroup columns and the comparators, matched to a table."""

    subgroup_names: tuple[str, ...]
    comparators: tuple[Comparator, ...]

    @classmethod
    def from_options(
        cls, table: Dataset, candidates: Sequence[Column], by: Sequence[str], texts: Sequence[str]
    ) -> AssessmentPlan:
        """Resolve `by` and the comparator `texts`. Defaults are sought among `candidates`."""
        candidate_names = {column.name for column in candidates}
        for name in by:
            check_subgroup_column(table[name])
            if name not in candidate_names:
                raise UserError(
                    f"“{name}” is an outcome, a follow-up time or an identifier, so it cannot "
                    "define subgroups."
                )
        return cls(
            tuple(dict.fromkeys(by)) or find_default_columns(candidates),
            tuple(resolve_comparator(text, table, candidates) for text in dict.fromkeys(texts)),
        )

    @property
    def comparator_column_names(self) -> tuple[str, ...]:
        return tuple(name for each in self.comparators for name in each.column_names)


def build_cohort_table(prepared: PreparedData) -> Dataset:
    """Return the cohort's rows with every column, including those that a step replaced."""
    table, outcome = prepared.table, prepared.outcome
    if outcome is not None and outcome.missing_count:
        table = table.take(outcome.codes != MISSING)
    replaced = (c for c in prepared.state.original.columns if c.name not in table)
    return table.with_columns(*(column.take(prepared.row_indices) for column in replaced))


def list_baseline_columns(prepared: PreparedData, table: Dataset) -> list[Column]:
    """Return the columns of `table` that describe a patient without giving away the outcome."""
    excluded_names = {*prepared.get_column_names(*_OUTCOME_ROLES, Role.IDENTIFIER, Role.TEXT)}
    return [column for column in table.columns if column.name not in excluded_names]


@cache_weakly
def build_study_plan(prepared: PreparedData) -> AssessmentPlan:
    """Return the plan of a study, raising `UserError` if its options do not fit the data."""
    table, data_config = build_cohort_table(prepared), prepared.data_config
    candidates = list_baseline_columns(prepared, table)
    return AssessmentPlan.from_options(table, candidates, data_config.by, data_config.comparator)


def check_assessment(
    prepared: PreparedData, test_file: TestFile | None, config: StudyConfig
) -> None:
    """Raise `UserError`, before any fit, if the subgroups or comparators cannot be evaluated."""
    data_config = config.data
    if not (data_config.by or data_config.comparator):
        return
    if not config.method.predicts:
        raise UserError(
            f"{config.method.title} makes no predictions, so it has no subgroups or comparators."
        )
    if data_config.comparator and prepared.event is None:
        raise UserError(
            f"A comparator needs to know which value of “{data_config.class_}” is the event."
        )
    names = (*data_config.by, *build_study_plan(prepared).comparator_column_names)
    if test_file is not None:
        _read_test_columns(prepared, test_file, config, names)


def evaluate_run_subgroups(result: StudyResult, run: RunResult) -> list[Subgroup]:
    """Return the subgroups of `run`; empty if it has none or its method does not predict."""
    cache = _get_run_cache(run)
    if cache.subgroups is None:
        names = list_subgroup_names(result, run)
        cache.subgroups = (
            evaluate_subgroups(_build_tested_rows(result, run), _read_columns(result, names), names)
            if names
            else []
        )
    return cache.subgroups


def list_subgroup_names(result: StudyResult, run: RunResult) -> tuple[str, ...]:
    if run.scored_splits[0].model_predictions is None:
        return ()
    names = build_study_plan(result.prepared).subgroup_names
    if result.test_file is None or result.config.data.by:
        return names
    # A test file need not have a default column that the model was not offered.
    return tuple(name for name in names if name in result.cohort.predictors)


def evaluate_run_comparators(result: StudyResult, run: RunResult) -> list[ComparatorResult]:
    if not result.config.data.comparator or run.predictions is None:
        return []
    cache = _get_run_cache(run)
    if cache.comparators is None:
        plan, rows = build_study_plan(result.prepared), _build_tested_rows(result, run)
        by = list_subgroup_names(result, run)
        table = _read_columns(result, (*plan.comparator_column_names, *by))
        train = _build_training_cohort(result, run)
        cache.comparators = [
            evaluate_comparator(c, rows, table, train, by) for c in plan.comparators
        ]
    return cache.comparators


@dataclass
class _RunCache:
    subgroups: list[Subgroup] | None = None
    comparators: list[ComparatorResult] | None = None


@cache_weakly
def _get_run_cache(run: RunResult) -> _RunCache:
    return _RunCache()


def _build_tested_rows(result: StudyResult, run: RunResult) -> TestedRows:
    if run.resamples is not None:
        return TestedRows(run.resamples, len(result.cohort), True, run.scheme.tests_rows_repeatedly)
    predictions, indices = run.final.predictions, run.final.test_indices
    assert predictions is not None
    if indices is None:
        return TestedRows.from_predictions(predictions)
    return TestedRows(Resamples([predictions], [indices]), len(result.cohort))


def _build_training_cohort(result: StudyResult, run: RunResult) -> Cohort:
    """Return the final model's training rows, with every column as a predictor."""
    train, table = result.get_final_split(run)[0], build_cohort_table(result.prepared)
    assert train.row_indices is not None
    table = table.take(np.searchsorted(result.prepared.row_indices, train.row_indices))
    return replace(train, predictors=replace(table, weights=train.weights))


def _read_columns(result: StudyResult, names: Sequence[str]) -> Dataset:
    if result.test_file is None:
        return build_cohort_table(result.prepared).select(dict.fromkeys(names))
    return _read_test_columns(result.prepared, result.test_file, result.config, names)


def _read_test_columns(
    prepared: PreparedData, test_file: TestFile, config: StudyConfig, names: Sequence[str]
) -> Dataset:
    cohort, validation = test_file.cohort, config.validation
    other_names = [name for name in dict.fromkeys(names) if name not in cohort.predictors]
    if not other_names:
        return cohort.predictors
    assert cohort.row_indices is not None
    table = prepared.read_test_columns(
        other_names, test_file.data, validation.pairs, validation.test_reading
    )
    return cohort.predictors.with_columns(*table.take(cohort.row_indices).columns)
