"""Reading of a file with outcomes as a cohort for a saved model, without the study's data."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from cardiorules.data.cohort import Cohort
from cardiorules.data.column import MISSING, Column
from cardiorules.data.dataset import Dataset
from cardiorules.data.follow_up import UNITS_PER_YEAR
from cardiorules.data.notice import Notice, format_count, format_list, format_quoted_list
from cardiorules.data.outcome import ClassOutcome
from cardiorules.data.schema import ColumnType, Schema
from cardiorules.data.source import ReadOptions
from cardiorules.errors import UserError
from cardiorules.prediction.cohort_profile import CohortProfile
from cardiorules.prediction.predictor import Predictor
from cardiorules.preprocessing.follow_up import FollowUpColumns, select_first_rows
from cardiorules.preprocessing.labels import match_levels, to_nominal
from cardiorules.preprocessing.matching import ManualPairs, align_column, align_dataset
from cardiorules.preprocessing.new_patients import apply_conventions
from cardiorules.preprocessing.patient_groups import assign_patient_groups, find_patient_id
from cardiorules.preprocessing.steps.base import PipelineState, Step
from cardiorules.preprocessing.transform import Transform, find_required_steps, run_steps

_MAX_FOLLOW_UP_RATIO = 6
"""A longest follow-up that differs from the study's by this factor may be in another unit."""


@dataclass(frozen=True, kw_only=True)
class ValidationOptions:
    """How a file differs from the model's study, and what is to be reported."""

    pairs: ManualPairs = ()
    reading: ReadOptions | None = None
    class_: str | None = None
    """The file's outcome column, if its name is not the study's."""
    event: str | None = None
    time: str | None = None
    time_unit: str | None = None
    id: str | None = None
    by: tuple[str, ...] = ()
    comparator: tuple[str, ...] = ()


def get_profile(predictor: Predictor) -> CohortProfile:
    """Return the model's profile; for a model without one, the outcome is a column by name."""
    schema = (predictor.outcome,)
    return predictor.profile or CohortProfile(Transform(schema, (), (), schema))


def list_outcome_inputs(predictor: Predictor) -> Schema:
    """Return the columns from which the study's outcome and its times are read."""
    profile = get_profile(predictor)
    source = profile.outcome_source
    _, names = find_required_steps(source.fixed_steps, _list_outcome_names(profile))
    return tuple(attribute for attribute in source.input_schema if attribute.name in names)


def read_validation_cohort(
    predictor: Predictor, data: Dataset, options: ValidationOptions
) -> tuple[Cohort, list[Notice]]:
    """Return the rows of `data` with an outcome, whose predictors are the model's features."""
    transform, profile = predictor.pipeline.transform, get_profile(predictor)
    parsed = apply_conventions(transform.input_schema, data, options.pairs, options.reading)
    features = transform.apply(parsed, options.pairs)
    follow_up = _build_follow_up_columns(predictor, options)
    table = _read_outcome_table(predictor, data, options, follow_up)
    status_name = profile.outcome_source.output_schema[0].name
    notices = [*parsed.notices, *features.notices, *table.notices]

    state = PipelineState(table, data, strict=False)
    state = state.filter_rows(table[status_name].codes != MISSING, f"no value for {status_name}")
    state = _apply_row_filters(state, profile.outcome_source, options, notices)
    id_name = find_patient_id(data) if options.id is None else options.id and data[options.id].name
    if follow_up is not None:
        state = follow_up.filter_rows(select_first_rows(state, id_name or None))
    notices += (
        Notice(f"Left out: {format_count(count, 'row')} ({reason}).")
        for reason, count in state.exclusions
    )
    status = state.table[status_name]
    if np.count_nonzero(status.level_counts) < 2:
        raise UserError(
            f"A validation needs patients with at least two different values of “{status_name}”."
        )
    rows = np.arange(len(data)) if state.row_indices is None else state.row_indices
    event = predictor.pipeline.decision.event
    if follow_up is not None:
        event = int(match_levels(status, follow_up.event.labels, strict=True).argmax())
    cohort = Cohort(
        features.take(rows),
        ClassOutcome.from_column(status, event),
        assign_patient_groups(data[id_name].take(rows) if id_name else None, None),
        rows,
    )
    if follow_up is not None:
        cohort = _add_times(cohort, predictor, follow_up, state.table, options.time_unit)
    return cohort, list(dict.fromkeys(notices))


def _list_outcome_names(profile: CohortProfile) -> list[str]:
    names = (name for e in profile.endpoints for name in (e.status, *e.time_names))
    return list(dict.fromkeys((profile.outcome_source.output_schema[0].name, *names)))


def _build_follow_up_columns(
    predictor: Predictor, options: ValidationOptions
) -> FollowUpColumns | None:
    profile, time_scale = get_profile(predictor), predictor.pipeline.time_scale
    if time_scale is None:
        if options.time or options.time_unit:
            raise UserError("This model has no follow-up time, so --time does not apply.")
        return None
    if not profile.endpoints:
        raise UserError("This model does not say how its times are read. Save it again.")
    event, *others = (
        replace(endpoint, time_names=(options.time,))
        if options.time and endpoint.time_names == profile.endpoints[0].time_names
        else endpoint
        for endpoint in profile.endpoints
    )
    unit = time_scale.follow_up.unit
    return FollowUpColumns(
        event, next(iter(others), None), unit, False, profile.has_prevalent_cases
    )


def _read_study_columns(
    source: Transform,
    steps: Sequence[Step],
    names: Collection[str],
    data: Dataset,
    options: ValidationOptions,
) -> Dataset:
    """Return a table with the columns `names`, computed by `steps` from the inputs in `data`."""
    steps, input_names = find_required_steps(steps, names)
    schema = tuple(attribute for attribute in source.input_schema if attribute.name in input_names)
    parsed = apply_conventions(schema, data, options.pairs, options.reading)
    return run_steps(steps, align_dataset(schema, parsed, options.pairs))


def _read_outcome_table(
    predictor: Predictor, data: Dataset, options: ValidationOptions, times: FollowUpColumns | None
) -> Dataset:
    source = get_profile(predictor).outcome_source
    (status,) = source.output_schema
    paired_names = {pair[0]: pair[1] for pair in options.pairs if len(pair) == 2}
    status_name = options.class_
    if status_name is None and options.event is not None:
        status_name = paired_names.get(status.name, status.name)
    names = {status.name, *(times.column_names if times else ())} - {options.time}
    try:
        table = _read_study_columns(
            source,
            source.fixed_steps,
            names - {status.name} if status_name else names,
            data,
            options,
        )
    except UserError as error:
        raise UserError(
            f"{error} A validation needs the outcome: see --class and --time."
        ) from None
    if options.time:
        table = table.with_columns(data[options.time])
    column = table[status.name] if status_name is None else data[status_name]
    label_mapping = {p[2]: p[1] for p in options.pairs if len(p) == 3 and p[0] == status.name}
    if options.event is not None:
        column = to_nominal(column)
        label_mapping = dict(_iter_event_pairs(predictor, column, options.event)) | label_mapping
    column = align_column(column, status, label_mapping if status_name else None)
    if unmatched_labels := column.attribute.values[len(status.values) :]:
        raise UserError(
            f"In this file the outcome is {format_quoted_list(unmatched_labels, 'or')}, but the "
            f"model’s “{status.name}” is {format_quoted_list(status.values, 'or')}. Name the "
            "event (--event), or pair the labels (--pair-label)."
        )
    return replace(table, columns=(*(c for c in table.columns if c.name != status.name), column))


def _iter_event_pairs(
    predictor: Predictor, column: Column, event: str
) -> Iterator[tuple[str, str]]:
    """Yield (the file's label, the study's) for the event and, of two classes, for the rest."""
    profile, event_code = get_profile(predictor), predictor.pipeline.decision.event
    if event_code is None:
        raise UserError("This model has no event, so pair the labels instead (--pair-label).")
    event_label = predictor.outcome.values[event_code]
    other_labels = [v for v in profile.outcome_source.output_schema[0].values if v != event_label]
    for label, is_event in zip(column.levels, match_levels(column, [event], True), strict=True):
        if is_event or len(other_labels) == 1:
            yield label, event_label if is_event else other_labels[0]


def _apply_row_filters(
    state: PipelineState, source: Transform, options: ValidationOptions, notices: list[Notice]
) -> PipelineState:
    """Apply the study's eligibility criteria. One that cannot be applied adds to `notices`."""
    for index, step in enumerate(source.fixed_steps):
        if not step.filter_columns:
            continue
        try:
            table = _read_study_columns(
                source, source.fixed_steps[:index], step.filter_columns, state.original, options
            )
            table = table if state.row_indices is None else table.take(state.row_indices)
            filtered = step.apply(PipelineState.from_dataset(table, strict=False))
        except UserError:
            filtered = None
        if filtered is None or not len(filtered.table):
            reason = "lacks its column" if filtered is None else "would have no row left"
            text = f"The study’s step “{step.describe()}” was not applied: this file {reason}."
            notices.append(Notice(text, is_serious=True))
        elif filtered.row_indices is not None:
            is_kept = np.isin(np.arange(len(table)), filtered.row_indices)
            state = state.filter_rows(is_kept, filtered.exclusions[0].reason)
    return state


def _add_times(
    cohort: Cohort, predictor: Predictor, columns: FollowUpColumns, table: Dataset, unit: str | None
) -> Cohort:
    """Return `cohort` with the times of `table`, which are in `unit` or else in the study's."""
    time_scale = predictor.pipeline.time_scale
    assert time_scale is not None
    longest = float(columns.event.read_times(table).max())
    study_longest = float(time_scale.times[-1])
    if unit is None:
        is_dated = len(columns.event.time_names) > 1
        is_similar = 1 / _MAX_FOLLOW_UP_RATIO < longest / study_longest < _MAX_FOLLOW_UP_RATIO
        if columns.unit is not None and not (is_dated or is_similar):
            raise UserError(
                f"“{columns.time_name}” reaches {longest:,.4g}, against {study_longest:,.0f} "
                f"{columns.unit} in the study. State its unit (--time-unit)."
            )
    elif unit not in UNITS_PER_YEAR:
        raise UserError(
            f"The time unit is {format_list(list(UNITS_PER_YEAR), 'or')}, not “{unit}”."
        )
    elif columns.unit is None:
        raise UserError("The model’s time has no known unit, so --time-unit cannot convert to it.")
    else:
        factor = UNITS_PER_YEAR[columns.unit] / UNITS_PER_YEAR[unit]
        endpoints = filter(None, (columns.event, columns.competing))
        converted = {
            name: Column.from_numbers(name, factor * endpoint.read_times(table))
            for endpoint in endpoints
            for name in endpoint.time_names
            if len(endpoint.time_names) == 1 and table[name].type is not ColumnType.DATE
        }
        table = table.with_columns(*converted.values())
    follow_up = time_scale.follow_up
    try:
        return columns.build_cohort(cohort, table, follow_up.horizon)
    except UserError as error:
        reason = str(error).partition(" Choose ")[0]
        raise UserError(
            f"This file cannot test a risk {follow_up.format_period()}. {reason}"
        ) from None
