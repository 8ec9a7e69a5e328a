"""What a saved model keeps about its study, so that a validation needs none of its data."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from cardiorules.data.anonymity import MIN_PATIENT_COUNT
from cardiorules.data.column import Column
from cardiorules.data.schema import Attribute, ColumnType
from cardiorules.preprocessing.follow_up import Endpoint
from cardiorules.preprocessing.transform import Transform, restore_attribute, to_attribute_record
from cardiorules.records.base import RecordError
from cardiorules.records.cohort_profile import ColumnSummaryRecord, EndpointRecord
from cardiorules.records.model_file import CohortProfileRecord

_MIN_SUMMARIZED_COUNT = 10
_SIGNIFICANT_DIGITS = 4


@dataclass(frozen=True, eq=False)
class CohortProfile:
    """The definition of the outcome, and aggregates of the training rows."""

    outcome_source: Transform
    """Its output is the outcome's status. Its steps include the study's row filters."""
    endpoints: tuple[Endpoint, ...] = ()
    """With a time: the event's, then the competing event's if there is one."""
    has_prevalent_cases: bool = False
    summaries: Sequence[tuple[Attribute, ColumnSummaryRecord]] = ()

    @classmethod
    def from_record(cls, record: CohortProfileRecord) -> CohortProfile:
        outcome_source = Transform.from_record(record.outcome_source)
        if len(outcome_source.output_schema) != 1:
            raise RecordError.from_field("cohort.outcome_source.schema", "Expected one attribute")
        return cls(
            outcome_source,
            tuple(Endpoint(e.status, e.labels, e.time_names) for e in record.endpoints),
            record.has_prevalent_cases,
            [(restore_attribute(attribute), summary) for attribute, summary in record.summaries],
        )

    def to_record(self) -> CohortProfileRecord:
        return CohortProfileRecord(
            self.outcome_source.to_record(),
            [EndpointRecord(e.status, e.labels, e.time_names) for e in self.endpoints],
            self.has_prevalent_cases,
            [(to_attribute_record(attribute), summary) for attribute, summary in self.summaries],
        )


def summarize_column(column: Column, labels: Sequence[str]) -> ColumnSummaryRecord:
    """Return rounded aggregates of `column`, naming only those of `labels` that are not rare."""
    counts, known_count = column.level_counts, len(column) - column.missing_count
    summary = ColumnSummaryRecord(_round_number(column.missing_count / len(column)))
    if known_count < _MIN_SUMMARIZED_COUNT or column.type is ColumnType.DATE:
        return summary
    if column.type is not ColumnType.NUMERIC:
        count_by_label = dict(zip(column.levels, counts.tolist(), strict=True))
        summary.label_fractions = {
            label: _round_number(count / known_count)
            for label in labels
            if (count := count_by_label.get(label, 0)) == 0 or count >= MIN_PATIENT_COUNT
        }
        return summary
    with np.errstate(over="ignore", invalid="ignore"):
        mean = np.average(column.levels, weights=counts)
        sd = np.sqrt(counts @ (column.levels - mean) ** 2 / (known_count - 1))
    if np.isfinite(sd):
        summary.mean, summary.sd = _round_number(mean), _round_number(sd)
    return summary


def _round_number(value: float) -> float:
    return float(f"{value:.{_SIGNIFICANT_DIGITS}g}")
