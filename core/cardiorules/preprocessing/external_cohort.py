"""Conversion of an external test file to a cohort, using the fixed steps of a study."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from cardiorules.arrays import BoolArray, IntArray
from cardiorules.data.cohort import Cohort
from cardiorules.data.column import MISSING, Column
from cardiorules.data.dataset import Dataset
from cardiorules.data.notice import Notice, format_count, format_quoted_list
from cardiorules.data.outcome import ClassOutcome
from cardiorules.data.schema import Schema
from cardiorules.data.source import ReadOptions
from cardiorules.data.survival_outcome import SurvivalOutcome
from cardiorules.errors import UserError
from cardiorules.io.parsing.type_inference import format_levels
from cardiorules.preprocessing.follow_up import select_first_rows
from cardiorules.preprocessing.labels import make_label_key
from cardiorules.preprocessing.matching import ManualPairs, align_column, align_dataset
from cardiorules.preprocessing.new_patients import apply_conventions
from cardiorules.preprocessing.patient_groups import (
    Duplicates,
    assign_patient_groups,
    compute_match_probability,
    find_duplicates,
    find_patient_id,
    hash_rows,
)
from cardiorules.preprocessing.resolved import ResolvedData
from cardiorules.preprocessing.steps.base import Exclusion, PipelineState, Step

_MAX_OVERLAP_FRACTION = 0.1
_MAX_RATIO_TO_DUPLICATE_RATE = 5
_MIN_KAPPA = 0.8
"""The minimum chance-corrected agreement (kappa) of a column between one patient's rows."""


class TrainingOverlapNotice(Notice):
    """A notice that the test cohort contains training rows, so the test is not independent."""


def build_external_cohort(
    prepared: ResolvedData,
    input_schema: Schema,
    steps: Sequence[Step],
    other: Dataset,
    pairs: ManualPairs,
    options: ReadOptions | None = None,
) -> tuple[Cohort, tuple[Notice, ...]]:
    cohort = prepared.cohort
    if unknown_names := [pair[0] for pair in pairs if pair and pair[0] not in prepared.data]:
        raise UserError(
            "The study’s file has no column named "
            f"{format_quoted_list(unknown_names, 'or')} to pair."
        )
    if not prepared.data_config.legacy_roles:
        other = apply_conventions(input_schema, other, pairs, options)
    aligned = align_dataset(input_schema, other, pairs)
    state = PipelineState(aligned, other, strict=False)
    for step in steps:
        state = step.apply(state)
    assert prepared.outcome is not None
    status, follow_up = prepared.outcome.attribute, prepared.follow_up_columns
    outcome = align_column(state.table[status.name], status)
    if unmatched_labels := outcome.attribute.values[len(status.values) :]:
        raise UserError(
            f"In the test file “{outcome.name}” is "
            f"{format_quoted_list(unmatched_labels, 'or')}, but in the study it "
            f"is {format_quoted_list(status.values, 'or')}. Pair the labels "
            "by hand, or merge values."
        )
    state = state.with_column(outcome)
    state = state.filter_rows(outcome.codes != MISSING, f"no value for {outcome.name}")
    if follow_up is not None:
        state = follow_up.filter_rows(select_first_rows(state, _find_test_id(prepared, other)))
    table = state.table
    if not len(table):
        raise UserError(f"The test file has no row to test on with a value for “{outcome.name}”.")

    row_indices = np.arange(len(other)) if state.row_indices is None else state.row_indices
    columns = tuple(align_column(table[a.name], a) for a in cohort.predictors.schema)
    predictors = replace(table, columns=columns, notices=())
    test_cohort = Cohort(
        predictors,
        ClassOutcome.from_column(table[outcome.name], prepared.event),
        _assign_test_groups(prepared, other, row_indices),
        row_indices,
    )
    if follow_up is not None:
        assert isinstance(cohort.outcome, SurvivalOutcome)
        try:
            test_cohort = follow_up.build_cohort(test_cohort, table, cohort.outcome.horizon)
        except UserError as error:
            raise UserError(f"The test file cannot test this study. {error}") from None
    is_shared, overlap_notices = _find_training_overlap(
        prepared, test_cohort, other.take(row_indices)
    )
    exclusions = list(state.exclusions)
    if is_shared.any():
        test_cohort = test_cohort.take(np.flatnonzero(~is_shared))
        exclusions.append(Exclusion("patients who are in the training file", int(is_shared.sum())))
    exclusion_notices = (
        Notice(f"Left out of the test file: {format_count(count, 'row')} ({reason}).")
        for reason, count in exclusions
    )
    reader_notices = (Notice(f"In the test file, {n.text}", n.column) for n in other.notices)
    return test_cohort, (
        *overlap_notices,
        *reader_notices,
        *aligned.notices,
        *state.notices,
        *exclusion_notices,
    )


def _find_test_id(prepared: ResolvedData, other: Dataset) -> str | None:
    if prepared.patient_id is not None and prepared.patient_id in other:
        return prepared.patient_id
    return None if prepared.data_config.id == "" else find_patient_id(other)


def _assign_test_groups(
    prepared: ResolvedData, other: Dataset, row_indices: IntArray
) -> IntArray | None:
    data_config, id_name = prepared.data_config, _find_test_id(prepared, other)
    duplicates = find_duplicates(other)
    should_group_duplicates = (
        duplicates.exceeds_chance
        if data_config.copies_together is None
        else data_config.copies_together
    )
    return assign_patient_groups(
        other[id_name].take(row_indices) if id_name else None,
        duplicates.group_ids[row_indices] if should_group_duplicates else None,
    )


def _find_training_overlap(
    prepared: ResolvedData, test_cohort: Cohort, raw_test_data: Dataset
) -> tuple[BoolArray, list[Notice]]:
    """Return a mask of the test rows of training patients, and notices on remaining overlap."""
    id_name, cohort = prepared.patient_id, prepared.cohort
    train_columns = (*cohort.predictors.columns, cohort.outcome)
    columns = list(
        map(
            _concatenate_columns,
            train_columns,
            (*test_cohort.predictors.columns, test_cohort.outcome),
        )
    )
    empty_mask = np.zeros(len(test_cohort), np.bool_)
    if id_name and id_name in raw_test_data:
        matched_indices = _match_identifiers(
            prepared.data[id_name].take(prepared.row_indices), raw_test_data[id_name]
        )
        is_shared = matched_indices != MISSING
        row_pairs = matched_indices[is_shared], len(cohort) + np.flatnonzero(is_shared)
        # Two hospitals may both number patients from 1, so the values must also agree.
        if is_shared.any() and any(_has_high_agreement(column, *row_pairs) for column in columns):
            if not is_shared.all():
                return is_shared, []
            text = f"{id_name}: every patient in the test file is also in the training file"
            return empty_mask, [
                TrainingOverlapNotice(f"{text}, which flatters the test.", id_name, is_serious=True)
            ]
        if is_shared.any():
            text = (
                f"{id_name}: {format_count(int(is_shared.sum()), 'row')} of the test "
                "file share an identifier "
                "with the training file. Their values differ, so they count as other patients."
            )
            return empty_mask, [Notice(text, id_name)]
    keys = hash_rows(columns, len(cohort) + len(test_cohort))
    overlap_count = int(np.isin(keys[len(cohort) :], keys[: len(cohort)]).sum())
    duplicate_rate = Duplicates(train_columns, len(cohort)).count / len(cohort)
    if overlap_count <= len(test_cohort) * max(
        _MAX_OVERLAP_FRACTION, _MAX_RATIO_TO_DUPLICATE_RATE * duplicate_rate
    ):
        return empty_mask, []
    text = (
        f"{overlap_count:,} of the test file’s {len(test_cohort):,} rows are "
        "also in the training file"
    )
    return empty_mask, [TrainingOverlapNotice(f"{text}, which flatters the test.", is_serious=True)]


def _match_identifiers(train_column: Column, test_column: Column) -> IntArray:
    """Return for each test row a training row with the same identifier, or `MISSING`."""
    codes, first_indices = np.unique(train_column.codes, return_index=True)
    labels = format_levels(train_column)
    row_by_key = {
        make_label_key(labels[code]): row_index
        for code, row_index in zip(codes, first_indices, strict=True)
        if code != MISSING
    }
    row_by_level = [
        row_by_key.get(make_label_key(label), MISSING) for label in format_levels(test_column)
    ]
    return test_column.map_levels(np.array(row_by_level, np.intp), MISSING)


def _has_high_agreement(column: Column, row_indices: IntArray, matched_indices: IntArray) -> bool:
    chance_agreement = compute_match_probability(column)
    observed_agreement = float(np.mean(column.codes[row_indices] == column.codes[matched_indices]))
    return chance_agreement < _MIN_KAPPA and observed_agreement - chance_agreement >= _MIN_KAPPA * (
        1 - chance_agreement
    )


def _concatenate_columns(train_column: Column, test_column: Column) -> Column:
    """Concatenate two columns. The labels of `test_column` start with those of `train_column`."""
    if train_column.type.is_ordered:
        return Column.from_numbers(
            train_column.name, np.append(train_column.to_numbers(), test_column.to_numbers())
        )
    return replace(test_column, codes=np.append(train_column.codes, test_column.codes))
