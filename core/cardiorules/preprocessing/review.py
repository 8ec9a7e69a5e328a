"""Data review: notices on the class, leakage, repeated rows, column roles and values.

Most notices carry a fix that updates the `DataConfig`. The review itself excludes no column.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from weakref import WeakKeyDictionary

import numpy as np

from cardiorules.arrays import IntArray
from cardiorules.data.cache import cache_weakly
from cardiorules.data.column import Column
from cardiorules.data.notice import Notice, NoticeFix, format_count, format_list
from cardiorules.preprocessing.config import DataConfig
from cardiorules.preprocessing.identifiers import count_repeated_rows
from cardiorules.preprocessing.patient_groups import find_patient_id
from cardiorules.preprocessing.resolved import ResolvedData
from cardiorules.preprocessing.roles import Role, is_class_like_name
from cardiorules.preprocessing.steps.rows import DropDuplicates
from cardiorules.preprocessing.steps.values import MakeMissing
from cardiorules.preprocessing.value_screening import (
    iter_masking_notices,
    iter_suspect_value_notices,
)

_EXCLUDED_ROLE_DESCRIPTIONS = {
    Role.IDENTIFIER: ("an identifier or row number", "identifiers or row numbers"),
    Role.DATE: ("a date", "dates"),
    Role.TEXT: ("free text", "free text"),
    Role.FOLLOW_UP: ("a follow-up time, known only afterwards", "follow-up times"),
    Role.OUTCOME: ("another outcome", "other outcomes"),
    Role.UNCODED: ("not part of the clinical coding", "not part of the clinical coding"),
}
_MAX_CLASS_SUGGESTIONS = 3

_MIN_LEAKAGE_ROWS = 20
_LEAKAGE_SAMPLE_SIZE = 4000
_MIN_LEAKAGE_SCORE = 0.87
"""The chance-adjusted balanced accuracy that triggers a notice: 93.5% with two classes."""
_MAX_LEAKAGE_NOTICES = 3


def collect_notices(prepared: ResolvedData) -> tuple[Notice, ...]:
    """Return all review notices, the serious ones first."""
    predictors = [prepared.table[name] for name in prepared.get_column_names(Role.PREDICTOR)]
    config = prepared.data_config
    notices = [
        *_iter_class_notices(prepared),
        *(
            _iter_leakage_notices(predictors, prepared.outcome)
            if prepared.outcome is not None
            else ()
        ),
        *_iter_patient_notices(prepared),
        *_iter_duplicate_notices(prepared),
        *_iter_role_notices(prepared),
        *prepared.state.notices,
        *(() if config.legacy_roles else iter_masking_notices(prepared.data, config.steps)),
        *iter_suspect_value_notices(predictors, config.steps),
        *_iter_value_notices(predictors),
        *prepared.data.notices,
    ]
    return tuple(sorted(notices, key=lambda notice: not notice.is_serious))


def _iter_class_notices(prepared: ResolvedData) -> Iterator[Notice]:
    outcome = prepared.outcome
    alternatives = [n for n in prepared.class_candidates if prepared.roles[n] is not Role.CLASS]
    class_like_names = [name for name in alternatives if is_class_like_name(name)]
    suggestions = list(
        dict.fromkeys([*class_like_names, *prepared.get_column_names(Role.OUTCOME)])
    )[:_MAX_CLASS_SUGGESTIONS]
    fixes = tuple(NoticeFix(f"Use {name}", DataConfig.with_class, (name,)) for name in suggestions)
    if outcome is None:
        if len(prepared.table):
            text = "The last column cannot be the outcome. Choose one."
            yield Notice(text, None, fixes, is_serious=True)
        return
    name, restored = outcome.name, prepared.data_config.restore
    suspect_predictors = [
        n for n in class_like_names if prepared.roles[n] is Role.PREDICTOR and n not in restored
    ]
    if prepared.is_class_inferred and class_like_names and not is_class_like_name(name):
        yield Notice(
            f"{name} was taken as the outcome only because it is the last column. "
            f"{format_list(class_like_names)} "
            f"{'is' if len(class_like_names) == 1 else 'are'} named more like one.",
            name,
            fixes,
            is_serious=True,
        )
    elif suspect_predictors:
        yield Notice(
            f"Named like an outcome, but used as a predictor: {format_list(suspect_predictors)}.",
            suspect_predictors[0],
            (NoticeFix("Leave out", DataConfig.with_outcomes, tuple(suspect_predictors)),),
        )
    if outcome.missing_count:
        yield Notice(
            f"{name}: {format_count(outcome.missing_count, 'row')} without a value left out.", name
        )
    singleton_labels = outcome.levels[outcome.level_counts == 1]
    if (
        len(singleton_labels) == 1
        and np.count_nonzero(outcome.level_counts) == 3
        and len(outcome) >= 30
    ):
        fix = NoticeFix(
            "Make missing", DataConfig.with_steps, (MakeMissing(name, tuple(singleton_labels)),)
        )
        text = f"{name}: only 1 row has the value “{singleton_labels[0]}”, which may be a slip."
        yield Notice(text, name, (fix,), is_serious=True)


def _iter_role_notices(prepared: ResolvedData) -> Iterator[Notice]:
    for role, (singular, plural) in _EXCLUDED_ROLE_DESCRIPTIONS.items():
        if names := prepared.get_column_names(role):
            fix = NoticeFix("Restore", DataConfig.with_restored, names)
            if len(names) == 1:
                yield Notice(
                    f"{names[0]} is {singular}, so it is not a predictor.", names[0], (fix,)
                )
            else:
                text = f"{len(names):,} columns are {plural}, so they are not predictors"
                yield Notice(f"{text}: {format_list(names)}.", None, (fix,))


def _iter_patient_notices(prepared: ResolvedData) -> Iterator[Notice]:
    name = prepared.patient_id or find_patient_id(prepared.state.original)
    if name is None or name == prepared.data_config.class_:
        return
    identifier = prepared.data[name]
    if prepared.state.row_indices is not None:
        identifier = identifier.take(prepared.state.row_indices)
    if not (repeated_count := count_repeated_rows(identifier)):
        return
    patients = format_count(len(identifier) - repeated_count, "patient")
    text = f"{name} repeats: {len(identifier):,} rows belong to {patients}"
    if prepared.patient_id:
        fix = NoticeFix("Split freely", DataConfig.with_id, ("",))
        yield Notice(f"{text}. Each patient’s rows stay together in every split.", name, (fix,))
    else:
        fix = NoticeFix("Keep together", DataConfig.with_id, (name,))
        yield Notice(f"{text}, who may be tested on their own rows.", name, (fix,), is_serious=True)


def _iter_duplicate_notices(prepared: ResolvedData) -> Iterator[Notice]:
    duplicates = prepared.duplicates
    if not duplicates.count or DropDuplicates() in prepared.data_config.steps:
        return
    drop_fix = NoticeFix("Drop copies", DataConfig.with_steps, (DropDuplicates(),))
    text = (
        f"{duplicates.count:,} of the file’s {duplicates.row_count:,} rows "
        f"{'is a duplicate' if duplicates.count == 1 else 'are duplicates'} of an earlier row"
    )
    if duplicates.exceeds_chance:
        text += ", far more than chance explains"
    if prepared.is_grouping_duplicates:
        ungroup_fix = NoticeFix("Split freely", DataConfig.with_copies_together, (False,))
        text += ". Copies stay on one side of every split, and none is dropped."
        yield Notice(text, None, (drop_fix, ungroup_fix))
    else:
        group_fix = NoticeFix("Keep together", DataConfig.with_copies_together, (True,))
        text += ". Each counts as a separate patient."
        yield Notice(text, None, (group_fix, drop_fix), is_serious=duplicates.exceeds_chance)


def _iter_leakage_notices(columns: Sequence[Column], outcome: Column) -> Iterator[Notice]:
    class_count = np.count_nonzero(outcome.level_counts)
    if class_count < 2 or len(outcome) - outcome.missing_count < _MIN_LEAKAGE_ROWS:
        return
    row_indices, scores = _sample_rows_by_class(outcome)
    labels = outcome.codes[row_indices]
    for column in columns:
        if column not in scores:
            scores[column] = _compute_balanced_accuracy(column, row_indices, labels)
    threshold = 1 / class_count + _MIN_LEAKAGE_SCORE * (1 - 1 / class_count)
    leaking_columns = sorted(
        (c for c in columns if scores[c] >= threshold), key=lambda c: -scores[c]
    )
    for column in leaking_columns[:_MAX_LEAKAGE_NOTICES]:
        yield Notice(
            f"{column.name} nearly gives away {outcome.name}: alone, it is right for "
            f"{scores[column]:.0%} of each class on average. Was it known before the outcome?",
            column.name,
            (NoticeFix("Remove", DataConfig.with_removed, (column.name,)),),
            is_serious=True,
        )


@cache_weakly
def _sample_rows_by_class(outcome: Column) -> tuple[IntArray, WeakKeyDictionary[Column, float]]:
    """Return evenly spaced row indices from each class, and a cache for the scores on them."""
    class_codes = np.flatnonzero(outcome.level_counts)
    rows_per_class = max(_MIN_LEAKAGE_ROWS, _LEAKAGE_SAMPLE_SIZE // len(class_codes))
    indices_by_class = (np.flatnonzero(outcome.codes == code) for code in class_codes)
    row_indices = np.concatenate(
        [row_indices[:: len(row_indices) // rows_per_class + 1] for row_indices in indices_by_class]
    )
    return np.sort(row_indices), WeakKeyDictionary()


def _compute_balanced_accuracy(column: Column, row_indices: IntArray, labels: IntArray) -> float:
    """Return the leave-one-out balanced accuracy of predicting `labels` from `column` alone."""
    codes = column.codes[row_indices].astype(np.intp) + 1
    bin_count = int(np.clip(len(row_indices) // 8, 2, 64))
    if len(column.levels) > bin_count:
        _, codes, counts = np.unique(codes, return_inverse=True, return_counts=True)
        if column.type.is_ordered:
            starts = (np.cumsum(counts) - counts) * bin_count // len(row_indices)
            codes = np.where(column.codes[row_indices] < 0, bin_count, starts[codes])
    class_sizes = np.bincount(labels)
    cells = np.bincount(
        codes * len(class_sizes) + labels, minlength=(codes.max() + 1) * len(class_sizes)
    )
    table, class_sizes = (
        cells.reshape(-1, len(class_sizes))[:, class_sizes > 0],
        class_sizes[class_sizes > 0],
    )
    fractions = table / class_sizes
    is_correct = (table - 1) / class_sizes > np.sort(fractions, axis=1)[:, -2:-1]
    return float(fractions[is_correct].sum() / len(class_sizes))


def _iter_value_notices(columns: Sequence[Column]) -> Iterator[Notice]:
    constant_columns = [column for column in columns if _is_constant(column)]
    for description, is_empty in (("Constant", False), ("Empty", True)):
        if selected_columns := [
            column for column in constant_columns if bool(column.missing_count) == is_empty
        ]:
            names = [column.name for column in selected_columns]
            text = (
                f"{description} in all {len(selected_columns[0]):,} rows, so of no use in "
                f"a rule: {format_list(names)}."
            )
            yield Notice(
                text,
                _get_single_name(selected_columns),
                (NoticeFix("Remove", DataConfig.with_removed, tuple(names)),),
            )

    incomplete_columns = sorted(
        (c for c in columns if 0 < c.missing_count < len(c)), key=lambda c: -c.missing_count
    )
    if incomplete_columns:
        parts = [f"{column.name} ({column.missing_count:,})" for column in incomplete_columns]
        yield Notice(
            f"Missing values in {format_list(parts)}. These rows are kept.",
            _get_single_name(incomplete_columns),
        )


def _get_single_name(columns: Sequence[Column]) -> str | None:
    return columns[0].name if len(columns) == 1 else None


def _is_constant(column: Column) -> bool:
    return len(column) > 1 and max(column.missing_count, column.level_counts.max(initial=0)) == len(
        column
    )
