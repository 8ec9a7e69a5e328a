"""A fitted risk score: its rules, their points, and the table from total to risk."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from cardiorules.arrays import FloatArray, IntArray
from cardiorules.data.cohort import Cohort
from cardiorules.data.dataset import Dataset
from cardiorules.data.schema import Schema
from cardiorules.models.averaging import average_predictions
from cardiorules.models.base import Classifier, RuleClassifier
from cardiorules.models.value_distribution import ValueDistribution, restore_distribution
from cardiorules.records.base import check_range, to_array, to_divisor_array
from cardiorules.records.models import RiskScoreRecord, ScoreRuleRecord
from cardiorules.rules.rule import Rule
from cardiorules.rules.rule_set import RuleList, RuleScore, group_rows_by_masks
from cardiorules.rules.serialization import restore_conditions, to_condition_records

MAX_POINTS = 10
_MIN_PATIENTS = 20


@dataclass(frozen=True, eq=False)
class RiskScore(RuleClassifier):
    """An additive score. The rules of one attribute are adjacent, mutually exclusive bins."""

    items: tuple[Rule, ...]
    points: tuple[int, ...]
    event: int
    risks: FloatArray
    """The risk at each total, from 0."""
    counts: FloatArray
    """Shape (total_count, class_count): the training row counts."""
    non_event_fractions: FloatArray
    """The fraction of the non-event probability that each other class receives."""
    value_distribution: ValueDistribution | None = None
    """If given, a row with unknown values gets its mean risk over them."""
    teacher: Classifier | None = None
    """The smooth model fitted to the same rows, for comparison. It is not saved."""

    @classmethod
    def from_cohort(
        cls,
        items: tuple[Rule, ...],
        points: tuple[int, ...],
        risks: FloatArray,
        cohort: Cohort,
        event: int,
    ) -> RiskScore:
        """Build the score with the training counts of `cohort`."""
        counts = cohort.count_by_class(cls.sum_points(items, points, cohort.predictors), len(risks))
        is_other = np.arange(len(cohort.classes)) != event
        other_totals = cohort.class_totals * is_other
        other_totals = other_totals if other_totals.any() else is_other.astype(np.float64)
        return cls(items, points, event, risks, counts, other_totals / (other_totals.sum() or 1.0))

    @staticmethod
    def sum_points(items: Sequence[Rule], points: Sequence[int], data: Dataset) -> IntArray:
        totals = np.zeros(len(data), np.int32)
        for rule, rule_points in zip(items, points, strict=True):
            totals += rule.match_rows(data) * np.int8(rule_points)
        return totals

    @cached_property
    def rules(self) -> RuleList:
        explanation = "The points that a patient who meets the rule adds to the total."
        rules = self.items
        if self.value_distribution is not None:
            rules = tuple(
                Rule(
                    tuple(replace(item, is_missing_informative=True) for item in rule.conditions),
                    rule.consequent,
                )
                for rule in rules
            )
        return RuleList(rules, {"Points": RuleScore(np.array(self.points, np.int64), explanation)})

    @cached_property
    def rule_groups(self) -> tuple[tuple[int, ...], ...]:
        """Rule indices in groups: the bins of one attribute, or one rule of two conditions."""
        groups: dict[str | int, list[int]] = {}
        for index, rule in enumerate(self.items):
            key = rule.conditions[0].attribute if len(rule.conditions) == 1 else index
            groups.setdefault(key, []).append(index)
        return tuple(tuple(group) for group in groups.values())

    @cached_property
    def possible_totals(self) -> IntArray:
        """The totals reachable with at most one rule from each of `rule_groups`."""
        totals = {0}
        for group in self.rule_groups:
            totals |= {total + self.points[index] for total in totals for index in group}
        return np.array(sorted(totals), np.intp)

    @property
    def notes(self) -> tuple[str, ...]:
        if self.items:
            return ()
        return ("No attribute was clearly associated with the event, so the score has no rules.",)

    def compute_totals(self, data: Dataset) -> IntArray:
        """Return each row's total points from its known values, as an index into `risks`."""
        return self.sum_points(self.items, self.points, data)

    @cached_property
    def probabilities_by_total(self) -> FloatArray:
        """Shape (total_count, class_count)."""
        by_total = np.outer(1 - self.risks, self.non_event_fractions)
        by_total[:, self.event] = self.risks
        return by_total

    def predict_proba(self, data: Dataset) -> FloatArray:
        return average_predictions(
            lambda rows: self.probabilities_by_total.take(self.compute_totals(rows), axis=0),
            self.value_distribution,
            data.select(self._attribute_names),
        )

    def get_value_distribution(self) -> ValueDistribution | None:
        return self.value_distribution

    def compute_typical_points(self, schema: Schema) -> dict[str, float]:
        """Return the mean points that each attribute's rules of one condition earn."""
        distribution, typical_points = self.value_distribution, {}
        attributes = {attribute.name: attribute for attribute in schema}
        assert distribution is not None, "value_distribution is None"
        for cells in distribution.attributes:
            cell_rows = Dataset.from_columns(cells.to_column(attributes[cells.name]))
            probabilities, mean = distribution.weights @ cells.probabilities, 0.0
            for rule, points in zip(self.items, self.points, strict=True):
                if len(rule.conditions) == 1 and rule.conditions[0].attribute == cells.name:
                    mean += points * float(probabilities @ rule.match_rows(cell_rows))
            typical_points[cells.name] = mean
        return typical_points

    @cached_property
    def _attribute_names(self) -> tuple[str, ...]:
        return tuple({item.attribute: None for rule in self.items for item in rule.conditions})

    def get_class_counts(self, data: Dataset) -> FloatArray:
        return self.pooled_counts.take(self.compute_totals(data), axis=0)

    @cached_property
    def pooled_counts(self) -> FloatArray:
        """The class counts at each total, pooling the nearest totals up to `_MIN_PATIENTS`."""
        totals = np.arange(len(self.risks))
        distances = np.abs(totals[:, None] - totals)
        patient_counts = self.counts.sum(axis=1)
        cumulative_counts = np.cumsum(
            [np.bincount(row, patient_counts, len(totals)) for row in distances], axis=1
        )
        radii = (cumulative_counts < _MIN_PATIENTS).sum(axis=1)
        return np.asarray((distances <= radii[:, None]) @ self.counts)

    def match_rules(self, data: Dataset) -> tuple[IntArray, Sequence[tuple[int, ...]]]:
        return group_rows_by_masks(
            enumerate(rule.match_rows(data) for rule in self.items), len(data)
        )

    def to_record(self) -> RiskScoreRecord:
        return RiskScoreRecord(
            rules=[
                ScoreRuleRecord(to_condition_records(rule.conditions), points)
                for rule, points in zip(self.items, self.points, strict=True)
            ],
            event=self.event,
            risks=self.risks.tolist(),
            counts=self.counts.tolist(),
            non_event_probabilities=self.non_event_fractions.tolist(),
            value_distribution=self.value_distribution.to_record()
            if self.value_distribution
            else None,
        )


def restore_score(record: RiskScoreRecord, schema: Schema) -> RiskScore:
    """Rebuild a risk score, raising `RecordError` if `record` is inconsistent."""
    rules, points = [], []
    for index, rule in enumerate(record.rules):
        path = f"model.rules[{index}]"
        conditions = restore_conditions(rule.conditions, schema, f"{path}.conditions")
        rules.append(Rule(conditions, record.event))
        points.append(check_range(rule.points, MAX_POINTS + 1, f"{path}.points", 1))
    used_names = {condition.attribute for rule in rules for condition in rule.conditions}
    total_count, class_count = sum(points) + 1, len(record.non_event_probabilities)
    return RiskScore(
        tuple(rules),
        tuple(points),
        check_range(record.event, class_count, "model.event"),
        to_array(record.risks, (total_count,), "model.risks"),
        to_divisor_array(record.counts, (total_count, class_count), "model.counts"),
        np.array(record.non_event_probabilities, np.float64),
        restore_distribution(
            record.value_distribution,
            tuple(attribute for attribute in schema if attribute.name in used_names),
            "model.value_distribution",
        ),
    )
