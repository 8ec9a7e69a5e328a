"""Preparation of the study cohort from a dataset and a `DataConfig`."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from cardiorules.data.cache import cache_weakly
from cardiorules.data.cohort import Cohort
from cardiorules.data.column import Column
from cardiorules.data.dataset import Dataset
from cardiorules.data.notice import Notice, NoticeFix
from cardiorules.data.schema import ColumnType, DeclaredRole, Schema
from cardiorules.data.source import ReadOptions
from cardiorules.errors import UserError
from cardiorules.preprocessing.class_detection import (
    can_be_class,
    is_likely_class,
    resolve_event_code,
)
from cardiorules.preprocessing.coding_table import attach_code_ranges
from cardiorules.preprocessing.comparators import list_comparator_columns
from cardiorules.preprocessing.config import DataConfig
from cardiorules.preprocessing.external_cohort import build_external_cohort
from cardiorules.preprocessing.follow_up_detection import (
    apply_follow_up,
    find_event_question,
    iter_follow_up_notices,
)
from cardiorules.preprocessing.inferred_roles import (
    OutcomeTime,
    convert_category_codes,
    find_outcome_time,
    has_repeating_named_id,
    infer_roles,
)
from cardiorules.preprocessing.labels import filter_levels, to_nominal
from cardiorules.preprocessing.matching import ManualPairs, align_dataset
from cardiorules.preprocessing.new_patients import apply_conventions
from cardiorules.preprocessing.outcome_detection import infer_event, rank_class_name
from cardiorules.preprocessing.patient_groups import find_patient_id
from cardiorules.preprocessing.questions import Question, find_predictor_questions, find_questions
from cardiorules.preprocessing.repeated_rows import find_identifiers_by_shape
from cardiorules.preprocessing.resolved import ResolvedData
from cardiorules.preprocessing.review import collect_notices
from cardiorules.preprocessing.role_inheritance import inherit_roles
from cardiorules.preprocessing.roles import Role, assign_roles
from cardiorules.preprocessing.steps.base import PipelineState, Step
from cardiorules.preprocessing.transform import Transform, find_required_steps, run_steps
from cardiorules.preprocessing.value_screening import build_input_schema, mask_suspect_values

_MAX_CLASS_MISSING_FRACTION = 0.95


def prepare_data(data: Dataset, data_config: DataConfig) -> PreparedData:
    """Apply the fixed steps, and resolve the class, the event and each column's role.

    Repeated calls with the same `data` reuse the results of the unchanged leading steps.
    """
    screened = data if data_config.legacy_roles else mask_suspect_values(data, data_config.steps)
    state = _apply_steps_cached(screened, data_config.steps)
    if not data_config.legacy_roles:
        state = convert_category_codes(state, data_config)
    table = state.table
    for name in (*data_config.remove, *data_config.restore, *data_config.outcomes):
        if name not in data:
            table[name]  # Raises UserError with a suggestion if neither table has the column.
    _check_learned_steps(state, data_config.steps)
    is_arff = is_arff_file(data)
    comparator_names = list_comparator_columns(data_config.comparator, table)
    if data_config.class_ in comparator_names:
        raise UserError(f"“{data_config.class_}” is the outcome, so it cannot be a comparator.")
    last_column = _find_last_column(state, data_config.with_removed(*comparator_names), is_arff)
    class_ = data_config.class_
    if class_ is not None:
        _check_class(table[class_], data_config)
    elif last_column is not None and is_likely_class(last_column):
        class_ = last_column.name

    outcome = None if class_ is None else _as_outcome(state, class_)
    event = None if outcome is None else _resolve_event(outcome, data_config)
    resolved_config = replace(
        data_config,
        class_=class_,
        event=data_config.event if outcome is None or event is None else outcome.levels[event],
    )
    patient_id = _resolve_patient_id(state.original, resolved_config)
    is_class_declared = is_arff and last_column is not None and last_column.name == class_
    is_class_inferred = (
        data_config.class_ is None
        and class_ is not None
        and not (is_arff or state.outcomes)
        and table[class_].attribute.declared_role is not DeclaredRole.CLASS
    )
    roles = assign_roles(state, resolved_config, patient_id, is_class_declared)
    roles |= {name: Role.COMPARATOR for name in comparator_names if name in roles}
    roles = inherit_roles(roles, resolved_config)
    prepared = PreparedData(
        data,
        state,
        resolved_config,
        roles,
        outcome,
        event,
        patient_id,
        is_class_inferred,
        data_config,
    )
    if not data_config.legacy_roles:
        roles = infer_roles(prepared, is_class_declared)
    return apply_follow_up(replace(prepared, roles=inherit_roles(roles, resolved_config)))


def is_arff_file(data: Dataset) -> bool:
    return data.source is not None and data.source.format == "ARFF"


@dataclass(frozen=True, eq=False)
class PreparedData(ResolvedData):
    """Adds the review notices, the fitting of learned steps, and test-file matching."""

    requested_config: DataConfig
    """The configuration as given, in which an unset class or event is still None."""

    @cached_property
    def questions(self) -> tuple[Question, ...]:
        """What the user must answer before a study. The columns in question keep their roles."""
        if self.data_config.legacy_roles:
            return ()
        questions = find_questions(self, self.requested_config)
        is_outcome_open = any(question.topic.defines_outcome for question in questions)
        event_question = None if is_outcome_open else find_event_question(self)
        return questions if event_question is None else (event_question,)

    @cached_property
    def notices(self) -> tuple[Notice, ...]:
        notices = (*collect_notices(self), *iter_follow_up_notices(self))
        flagged_names = {notice.column for notice in notices if notice.is_serious}
        doubts = (
            _collect_legacy_doubts(self)
            if self.data_config.legacy_roles
            else [question.to_notice() for question in self.questions]
        )
        return (*(doubt for doubt in doubts if doubt.column not in flagged_names), *notices)

    @cached_property
    def outcome_time(self) -> OutcomeTime | None:
        """The excluded column that holds the time of the class, and the kind of time."""
        return find_outcome_time(self)

    def fit_steps(self, train: Cohort) -> Transform:
        """Fit the learned steps on the rows of `train` only."""
        learned_steps: list[Step] = []
        for step in self.data_config.steps:
            if step.requires_fit:
                steps = step.fit(train)
                train = replace(train, predictors=run_steps(steps, train.predictors))
                learned_steps += steps
        fixed_steps, input_names = find_required_steps(
            self._fixed_steps, train.predictors.column_names
        )
        return Transform(
            self._select_input_schema(input_names),
            fixed_steps,
            tuple(learned_steps),
            train.predictors.schema,
        )

    @property
    def test_schema(self) -> Schema:
        """The columns that a separate test file must have."""
        return self._select_input_schema(self._cohort_dependencies[1])

    def build_test_cohort(
        self, other: Dataset, pairs: ManualPairs = (), options: ReadOptions | None = None
    ) -> tuple[Cohort, tuple[Notice, ...]]:
        """Convert the test file `other` to a cohort, matching columns by name and label."""
        return build_external_cohort(
            self, self.test_schema, self._cohort_dependencies[0], other, pairs, options
        )

    def build_outcome_source(self) -> Transform:
        """Return the steps that yield the outcome, with the row filters that name no patient."""
        assert self.outcome is not None
        private_names = self.get_column_names(Role.IDENTIFIER, Role.TEXT)
        steps = (
            step
            for step in self._fixed_steps
            if step.inputs_by_output or {*step.filter_columns} - {*private_names}
        )
        times = self.follow_up_columns.column_names if self.follow_up_columns else ()
        required_steps, input_names = find_required_steps(
            list(steps), (self.outcome.name, *times), include_row_filters=True
        )
        schema = self._select_input_schema(input_names)
        return Transform(schema, required_steps, (), (self.outcome.attribute,))

    def read_test_columns(
        self, names: Sequence[str], other: Dataset, pairs: ManualPairs, options: ReadOptions | None
    ) -> Dataset:
        """Return the columns `names` for every row of the test file `other`."""
        steps, input_names = find_required_steps(self._fixed_steps, names)
        schema = build_input_schema(self.state.original, input_names)
        aligned = align_dataset(schema, apply_conventions(schema, other, pairs, options), pairs)
        return aligned.with_columns(*run_steps(steps, aligned).columns).select(names)

    @property
    def _fixed_steps(self) -> list[Step]:
        return [step for step in self.data_config.steps if not step.requires_fit]

    @property
    def _cohort_dependencies(self) -> tuple[tuple[Step, ...], set[str]]:
        columns = self.get_column_names(Role.PREDICTOR, Role.CLASS)
        columns += self.follow_up_columns.column_names if self.follow_up_columns else ()
        return find_required_steps(self._fixed_steps, columns, include_row_filters=True)

    def _select_input_schema(self, names: set[str]) -> Schema:
        return build_input_schema(self.state.original, names)


@cache_weakly
def _get_state_cache(data: Dataset) -> list[dict[tuple[Step, ...], PipelineState]]:
    """Return the states of the latest steps, in a one-item list for atomic replacement."""
    table, notices = attach_code_ranges(data)
    return [{(): replace(PipelineState.from_dataset(table), notices=notices)}]


def _apply_steps_cached(data: Dataset, steps: tuple[Step, ...]) -> PipelineState:
    cached_states = _get_state_cache(data)[0]
    state = cached_states[()]
    states: dict[tuple[Step, ...], PipelineState] = {(): state}
    for step_count, step in enumerate(steps, 1):
        state = states[steps[:step_count]] = cached_states.get(steps[:step_count]) or step.apply(
            state
        )
    _get_state_cache(data)[0] = states
    return state


def _collect_legacy_doubts(legacy: PreparedData) -> list[Notice]:
    """Return a serious notice for each thing that the current checks would settle or ask."""
    if legacy.outcome is None:
        return []
    class_name = legacy.outcome.name
    current = prepare_data(legacy.data, replace(legacy.data_config, legacy_roles=None))
    doubts = [
        Notice(
            f"{name} looks like a column to leave out ({role}), but is a predictor here.",
            name,
            (NoticeFix("Remove", DataConfig.with_removed, (name,)),),
            is_serious=True,
        )
        for name, role in current.roles.items()
        if role is not legacy.roles.get(name) is Role.PREDICTOR
    ]
    event, is_settled = infer_event(legacy.outcome)
    if (
        is_settled
        and event is not None
        and resolve_event_code(legacy.outcome, None) == legacy.event != event
    ):
        label = legacy.outcome.levels[event]
        text = f"The event is {legacy.data_config.event} here, but {class_name} suggests {label}."
        fix = NoticeFix(f"Use {label}", DataConfig.with_event, (label,))
        doubts.append(Notice(text, class_name, (fix,), is_serious=True))
    return doubts + [question.to_notice() for question in find_predictor_questions(current)]


def _resolve_event(outcome: Column, data_config: DataConfig) -> int | None:
    if data_config.event is not None or data_config.legacy_roles:
        return resolve_event_code(outcome, data_config.event)
    return infer_event(outcome)[0]


def _resolve_patient_id(data: Dataset, data_config: DataConfig) -> str | None:
    if data_config.id is None:
        detected_name = find_patient_id(data)
        if not data_config.legacy_roles and not has_repeating_named_id(data):
            names = (n for n in find_identifiers_by_shape(data) if n not in data_config.restore)
            detected_name = next(names, detected_name)
        return None if detected_name == data_config.class_ else detected_name
    if data_config.id and data[data_config.id].name == data_config.class_:
        raise UserError(
            f"“{data_config.id}” cannot be both the outcome and the patient identifier."
        )
    return data_config.id or None


def _check_learned_steps(state: PipelineState, steps: tuple[Step, ...]) -> None:
    """Check that no later fixed step invalidates the column of a learned step, which runs last."""
    for step in steps:
        try:
            if step.requires_fit:
                step.apply(state)
        except UserError:
            raise UserError(
                f"A later step changes the column that this one needs: “{step.describe()}”. "
                "Undo one of them."
            ) from None


def _find_last_column(
    state: PipelineState, data_config: DataConfig, is_arff: bool
) -> Column | None:
    table, removed = state.table, {*data_config.remove, data_config.id}
    declared_names = [a.name for a in table.schema if a.declared_role is DeclaredRole.CLASS]
    names = [a.name for a in table.schema if a.declared_role is not DeclaredRole.META]
    for name in reversed((*names, *declared_names, *state.outcomes)):
        if name in table and name not in removed:
            column = table[name]
            is_constant = len(column.levels) == 1 and not column.missing_count
            if (
                is_constant
                and not (is_arff or data_config.legacy_roles)
                and any(
                    other.name != name and rank_class_name(other) > rank_class_name(column)
                    for other in table.columns
                )
            ):
                continue
            # A trailing delimiter creates a column that is empty except for stray cells.
            if is_arff or column.missing_count <= _MAX_CLASS_MISSING_FRACTION * len(table):
                return column
    return None


def _check_class(column: Column, data_config: DataConfig) -> None:
    if column.name in data_config.remove:
        raise UserError(f"“{column.name}” is the outcome, so it cannot be removed.")
    if not can_be_class(column):
        raise UserError(
            f"“{column.name}” cannot be the outcome: it is {column.type}, with "
            f"{np.count_nonzero(column.level_counts):,} different values. "
            "Choose another column, or "
            "cut this one into bands at typed limits."
        )
    if any(
        step.requires_fit and column.name in step.inputs_by_output for step in data_config.steps
    ):
        raise UserError(
            f"“{column.name}” is the outcome, so it cannot be filled in or cut at learned limits."
        )


def _as_outcome(state: PipelineState, name: str) -> Column:
    """Return column `name` as nominal. Empty classes are dropped only if rows were filtered."""
    column = state.table[name]
    column = column if column.type is ColumnType.NOMINAL else _to_nominal_cached(column)
    return column if state.row_indices is None else filter_levels(column, column.level_counts > 0)


_to_nominal_cached = cache_weakly(to_nominal)
