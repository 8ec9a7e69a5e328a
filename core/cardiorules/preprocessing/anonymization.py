"""Replacement of the labels that can identify a patient, before any model is fitted.

Each such label gets its own placeholder and keeps its code, so every split, count and measure is
unchanged. No model or page receives the label, so none can write it to an output.
"""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from itertools import count

import numpy as np

from cardiorules.arrays import IntArray
from cardiorules.data.anonymity import MIN_PATIENT_COUNT
from cardiorules.data.cohort import Cohort
from cardiorules.data.column import MISSING, Column
from cardiorules.data.dataset import Dataset
from cardiorules.data.notice import Notice
from cardiorules.data.schema import Attribute, ColumnType, Schema
from cardiorules.io.parsing.labels import normalize_label
from cardiorules.io.parsing.type_inference import format_levels
from cardiorules.preprocessing.labels import filter_levels, to_nominal
from cardiorules.preprocessing.prepare import PreparedData
from cardiorules.preprocessing.roles import Role
from cardiorules.preprocessing.transform import find_required_steps

PLACEHOLDER = "other"

# A more frequent label is in every training set, so the splits need not be computed for it.
_MAX_TEST_ONLY_ROW_COUNT = 1000


@dataclass(frozen=True, eq=False)
class AnonymizedData(PreparedData):
    """Prepared data whose `table` and `cohort` hold placeholders. `data` is still the file's."""

    private_labels: Mapping[str, frozenset[str]] = field(default_factory=dict, kw_only=True)
    """For each column of `data`, the labels that no output may hold."""

    def _select_input_schema(self, names: set[str]) -> Schema:
        return tuple(
            _drop_labels(attribute, self.private_labels.get(attribute.name, ()))
            for attribute in super()._select_input_schema(names)
        )


def anonymize_data(
    prepared: PreparedData, list_training_sets: Callable[[], Sequence[Cohort]]
) -> PreparedData:
    """Replace each undeclared label that is rare, or that one of the training sets lacks.

    The class is exempt. `list_training_sets` is called only if a label can be absent from one.
    """
    finder = _PrivateLabelFinder(prepared, list_training_sets)
    private_labels: dict[str, frozenset[str]] = {}
    columns = []
    for column in prepared.table.columns:
        role = prepared.roles[column.name]
        if role is Role.CLASS or (
            role is not Role.PREDICTOR and column.type is not ColumnType.NOMINAL
        ):
            continue
        rare_labels = {
            name: finder.find_rare_labels(name) for name in finder.list_sources(column.name)
        }
        hidden_labels = set[str]()
        if not column.type.is_ordered:
            hidden_labels = finder.find_hidden_labels(column, set().union(*rare_labels.values()))
        if hidden_labels:
            columns.append(_replace_labels(to_nominal(column), hidden_labels))
        for name, labels in rare_labels.items():
            if all_labels := labels | hidden_labels:
                private_labels[name] = private_labels.get(name, frozenset()) | all_labels
    if not private_labels:
        return prepared
    values = {item.name: getattr(prepared, item.name) for item in fields(prepared) if item.init}
    values["state"] = replace(prepared.state, table=prepared.table.with_columns(*columns))
    return AnonymizedData(**values, private_labels=private_labels)


def anonymize_test_cohort(
    test_cohort: Cohort, notices: Iterable[Notice], test_data: Dataset, study: PreparedData
) -> tuple[Cohort, tuple[Notice, ...]]:
    """Give `test_cohort` the labels of the anonymized `study`, and replace its other labels.

    `test_cohort` was matched to the study's original labels, so both have the same leading codes.
    """
    columns = []
    for column in test_cohort.predictors.columns:
        known_labels = study.cohort.predictors[column.name].attribute.values
        extra_count = len(column.attribute.values) - len(known_labels)
        labels = (*known_labels, *_make_placeholders(extra_count, known_labels))
        columns.append(_set_labels(column, labels) if labels != column.attribute.values else column)
    public_texts = {
        *test_data.column_names,
        *study.data.column_names,
        *study.cohort.classes,
        *(label for column in columns for label in column.attribute.values),
    }
    test_labels = {label for column in test_data.columns for label in column.attribute.values} | {
        label for attribute in test_cohort.predictors.schema for label in attribute.values
    }
    private_texts = test_labels - public_texts
    return (
        replace(test_cohort, predictors=test_cohort.predictors.with_columns(*columns)),
        tuple(redact_notice(notice, private_texts) for notice in notices),
    )


def restrict_labels(column: Column, attribute: Attribute) -> Column:
    """Return `column` with only the labels of `attribute`. Rows with another become missing."""
    if column.type is not ColumnType.NOMINAL:
        return column
    labels = set(attribute.values)
    return filter_levels(column, np.array([label in labels for label in column.levels], np.bool_))


class _PrivateLabelFinder:
    def __init__(
        self, prepared: PreparedData, list_training_sets: Callable[[], Sequence[Cohort]]
    ) -> None:
        self._prepared, self._list_training_sets = prepared, list_training_sets
        self._training_sets: Sequence[Cohort] | None = None

    def list_sources(self, name: str) -> list[str]:
        """Return the file's columns whose values can become labels of the table's column `name`."""
        prepared = self._prepared
        steps = [step for step in prepared.data_config.steps if not step.requires_fit]
        is_ordered = prepared.table[name].type.is_ordered
        return [
            source
            for source in find_required_steps(steps, [name])[1]
            if source in prepared.data
            and not (is_ordered and prepared.data[source].type.is_ordered)
        ]

    def find_rare_labels(self, name: str) -> set[str]:
        """Return the undeclared labels of the file's column `name` that too few patients share."""
        prepared = self._prepared
        column = prepared.data[name]
        if column.type is ColumnType.NOMINAL and not column.attribute.inferred_values:
            return set()
        patient_ids = None
        if prepared.groups is not None:
            # A row outside the cohort has no group, so all such rows count as one patient.
            patient_ids = np.zeros(len(column), np.int64)
            patient_ids[prepared.row_indices] = prepared.groups + 1
        is_rare = _count_patients(column, patient_ids) < MIN_PATIENT_COUNT
        labels = set(format_levels(column, is_rare))
        is_nominal = column.type is ColumnType.NOMINAL
        return labels & column.attribute.inferred_values if is_nominal else labels

    def find_hidden_labels(self, column: Column, rare_labels: set[str]) -> set[str]:
        """Return the labels of the table's `column` that need a placeholder."""
        cohort = self._prepared.cohort
        if column.name not in cohort.predictors:
            return rare_labels.intersection(column.levels)
        column = cohort.predictors[column.name]
        labels = set[str]()
        if rare_labels:
            # A step may have merged other labels into a rare one.
            is_rare = _count_patients(column, cohort.groups) < MIN_PATIENT_COUNT
            labels = rare_labels.intersection(column.levels[is_rare])
        is_candidate = (column.level_counts > 0) & (column.level_counts < _MAX_TEST_ONLY_ROW_COUNT)
        if candidates := self._filter_undeclared(column.name, set(column.levels[is_candidate])):
            if self._training_sets is None:
                self._training_sets = self._list_training_sets()
            for train in self._training_sets:
                is_absent = train.predictors[column.name].level_counts == 0
                labels |= candidates.intersection(column.levels[is_absent])
        return labels

    def _filter_undeclared(self, name: str, labels: set[str]) -> set[str]:
        undeclared = set[str]()
        for source in self.list_sources(name) if labels else ():
            column = self._prepared.data[source]
            is_nominal = column.type is ColumnType.NOMINAL
            undeclared.update(
                column.attribute.inferred_values if is_nominal else format_levels(column)
            )
        return labels & undeclared


def _count_patients(column: Column, patient_ids: IntArray | None) -> IntArray:
    """Return the number of distinct `patient_ids` of each level, or of rows if they are None."""
    if patient_ids is None:
        return column.level_counts
    is_known, level_count = column.codes != MISSING, max(len(column.levels), 1)
    pairs = np.unique(patient_ids[is_known].astype(np.int64) * level_count + column.codes[is_known])
    return np.bincount(pairs % level_count, minlength=len(column.levels))


def _make_placeholders(placeholder_count: int, used_labels: Iterable[str]) -> list[str]:
    """Return "other", "other (2)" and so on, skipping those among `used_labels`."""
    used_keys = set(map(normalize_label, used_labels))
    labels = (PLACEHOLDER if number == 1 else f"{PLACEHOLDER} ({number})" for number in count(1))
    unused_labels = (label for label in labels if label not in used_keys)
    return [next(unused_labels) for _ in range(placeholder_count)]


def _replace_labels(column: Column, hidden_labels: Collection[str]) -> Column:
    labels = column.attribute.values
    public_labels = [label for label in labels if label not in hidden_labels]
    placeholders = iter(_make_placeholders(len(labels) - len(public_labels), public_labels))
    return _set_labels(
        column, tuple(next(placeholders) if label in hidden_labels else label for label in labels)
    )


def _set_labels(column: Column, labels: tuple[str, ...]) -> Column:
    attribute = replace(column.attribute, values=labels, inferred_values=frozenset())
    return replace(column, attribute=attribute, levels=np.array(labels, object))


def _drop_labels(attribute: Attribute, labels: Collection[str]) -> Attribute:
    if not labels:
        return attribute
    described_values = zip(attribute.values, attribute.value_descriptions, strict=False)
    return replace(
        attribute,
        values=tuple(value for value in attribute.values if value not in labels),
        value_descriptions=tuple(text for value, text in described_values if value not in labels),
        inferred_values=attribute.inferred_values.difference(labels),
    )


def redact_notice(notice: Notice, private_texts: Collection[str]) -> Notice:
    text = notice.text
    quoted_labels = sorted(label for label in private_texts if f"“{label}”" in text)
    for label, placeholder in zip(
        quoted_labels, _make_placeholders(len(quoted_labels), ()), strict=True
    ):
        text = text.replace(f"“{label}”", f"“{placeholder}”")
    return replace(notice, text=text)
