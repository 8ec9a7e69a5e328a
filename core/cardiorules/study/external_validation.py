"""A saved model's performance on patients whose outcome is known."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from cardiorules.arrays import FloatArray
from cardiorules.data.anonymity import MIN_PATIENT_COUNT
from cardiorules.data.cohort import Cohort
from cardiorules.data.column import Column
from cardiorules.data.dataset import Dataset
from cardiorules.data.notice import Notice
from cardiorules.data.schema import Attribute
from cardiorules.errors import UserError
from cardiorules.evaluation.comparators import ComparatorResult, evaluate_comparator
from cardiorules.evaluation.estimates import Estimate
from cardiorules.evaluation.metrics import get_metrics
from cardiorules.evaluation.predictions import Predictions
from cardiorules.evaluation.subgroups import Subgroup, evaluate_subgroups
from cardiorules.evaluation.tested_rows import GroupPerformance, TestedRows
from cardiorules.prediction.cohort_profile import summarize_column
from cardiorules.prediction.predictor import Predictor
from cardiorules.prediction.unknown_values import remove_default_branches
from cardiorules.preprocessing.anonymization import redact_notice
from cardiorules.preprocessing.identifiers import detect_identifier_level, is_free_text
from cardiorules.preprocessing.matching import match_column_names, match_columns
from cardiorules.preprocessing.new_patients import apply_conventions
from cardiorules.progress import Progress
from cardiorules.records.cohort_profile import ColumnSummaryRecord
from cardiorules.rules.rule_set import RuleSet
from cardiorules.rules.statistics import (
    RuleCounts,
    RuleStatistics,
    RuleTestResult,
    run_directed_tests,
)
from cardiorules.stats.inference import compute_ratio
from cardiorules.study.assessment import AssessmentPlan
from cardiorules.study.validation_cohort import (
    ValidationOptions,
    get_profile,
    list_outcome_inputs,
    read_validation_cohort,
)

RECOMMENDED_EVENT_COUNT = 100
"""The usual minimum of events, and of non-events, for a validation (Collins and others, 2016)."""

_MAX_MISSING_INCREASE = 0.25
_SEED = 1


class CohortDifference(NamedTuple):
    """One column's mean, or one label's fraction, in the study and in the new cohort."""

    attribute: Attribute
    label: str | None
    study: ColumnSummaryRecord
    new: ColumnSummaryRecord

    @property
    def means(self) -> tuple[float, float]:
        study, new = (
            summary.mean if self.label is None else summary.label_fractions.get(self.label)
            for summary in (self.study, self.new)
        )
        return math.nan if study is None else study, math.nan if new is None else new

    @property
    def standardized_difference(self) -> float:
        means = np.array(self.means)
        with np.errstate(over="ignore", invalid="ignore"):
            variances = means * (1 - means)
            if self.label is None:
                variances = np.array([self.study.sd, self.new.sd], np.float64) ** 2
            return float(compute_ratio(means[1] - means[0], np.sqrt(variances.mean())))


class RuleValidation(NamedTuple):
    rules: RuleSet
    indices: list[int]
    """The rules that the study's filter kept."""
    statistics: RuleStatistics
    expected_risks: FloatArray
    """The mean risk that the model gives each rule's patients."""
    directions: FloatArray
    """Positive where a rule claims a higher risk than the other patients', negative if lower."""
    tests: RuleTestResult


@dataclass(frozen=True, eq=False)
class ExternalValidation:
    predictor: Predictor
    data: Dataset
    """The file, with the model's inputs parsed as the study's were."""
    options: ValidationOptions
    cohort: Cohort
    predictions: Predictions
    plan: AssessmentPlan
    reading_notices: tuple[Notice, ...]

    @property
    def event(self) -> int | None:
        return self.cohort.event

    @cached_property
    def scores(self) -> dict[str, Estimate]:
        metrics = get_metrics(self.cohort.outcome)
        return {name: m.compute(self.predictions, self.event) for name, m in metrics.items()}

    @cached_property
    def tested_rows(self) -> TestedRows:
        return TestedRows.from_predictions(self.predictions)

    @cached_property
    def performance(self) -> GroupPerformance:
        return GroupPerformance.from_rows(TestedRows.from_predictions(self.predictions.classified))

    @cached_property
    def subgroups(self) -> list[Subgroup]:
        return evaluate_subgroups(self.tested_rows, self._table, self.plan.subgroup_names)

    @cached_property
    def comparators(self) -> list[ComparatorResult]:
        rows = replace(self.cohort, predictors=replace(self._table, weights=self.cohort.weights))
        return [
            evaluate_comparator(
                comparator, self.tested_rows, self._table, rows, self.plan.subgroup_names
            )
            for comparator in self.plan.comparators
        ]

    @cached_property
    def rule_validation(self) -> RuleValidation:
        """Each rule's test for the direction that the model claims, Holm-corrected."""
        cohort, pipeline = self.cohort, self.predictor.pipeline
        rules = remove_default_branches(self.predictor.model).rules
        statistics = RuleStatistics(
            RuleCounts.from_cohort(rules, cohort, _SEED), rules.consequents, self.event
        )
        risks = self.predictions.risks
        weights = cohort.row_weights * ~np.isnan(risks)
        risk_sums, totals = (
            rules.count_by_class(cohort, each).sum(axis=1)
            for each in (weights * np.nan_to_num(risks), weights)
        )
        expected_risks = compute_ratio(risk_sums, totals)
        if higher_risk := self.predictor.validation.higher_risk:
            directions = np.where(higher_risk, 1.0, -1.0)
        elif self.event is None:
            directions = np.ones(len(rules))
        else:
            directions = np.nan_to_num(expected_risks - self.performance.expected)
        is_kept = ~np.isin(np.arange(len(rules)), pipeline.filtered_rules or ())
        tests = run_directed_tests(directions, statistics, is_kept)
        indices = np.flatnonzero(is_kept).tolist()
        return RuleValidation(rules, indices, statistics, expected_risks, directions, tests)

    @cached_property
    def differences(self) -> list[CohortDifference]:
        """Empty for a model file without a profile of its cohort."""
        summaries, differences = get_profile(self.predictor).summaries, list[CohortDifference]()
        matches = match_columns(tuple(a for a, _ in summaries), self._table, self.options.pairs)
        for (attribute, study), match in zip(summaries, matches, strict=True):
            if match.column is not None:
                new = summarize_column(match.column, attribute.values)
                labels: list[str | None] = [*study.label_fractions]
                labels = labels[-1:] if len(attribute.values) == 2 else labels
                differences += (
                    CohortDifference(attribute, x, study, new) for x in labels or [None]
                )
        return differences

    @cached_property
    def notices(self) -> tuple[Notice, ...]:
        doubts = (Notice(text, is_serious=True) for text in self._iter_doubts())
        caveats = map(Notice, self.predictor.validation.caveats)
        rare_labels = {
            label
            for column in self.data.columns
            if not column.type.is_ordered
            for label in column.levels[column.level_counts < MIN_PATIENT_COUNT]
        } - {*self.data.column_names}
        return (*doubts, *caveats, *(redact_notice(n, rare_labels) for n in self.reading_notices))

    @cached_property
    def _table(self) -> Dataset:
        assert self.cohort.row_indices is not None
        return self.data.take(self.cohort.row_indices)

    def _iter_doubts(self) -> Iterator[str]:
        summary, row_count = self.predictor.validation, len(self.cohort)
        pairs = {d.attribute.name: d for d in self.differences}.values()
        is_same_cohort = bool(pairs) and all(d.study == d.new for d in pairs)
        if (
            summary.test == "split"
            and row_count == summary.train_row_count + summary.test_row_count
        ):
            # The profile describes only the training part of such a cohort.
            sizes = np.nan_to_num([abs(d.standardized_difference) for d in self.differences])
            is_same_cohort = bool(pairs) and bool(sizes.mean() < 1 / math.sqrt(row_count))
        if is_same_cohort or summary.recalibration_row_count == row_count:
            yield (
                "These seem to be the patients that the model was "
                f"{'fitted' if is_same_cohort else 'recalibrated'} on, which flatters it."
            )
        input_names = {field.name for field in self.predictor.inputs}
        for attribute, _, study, new in pairs:
            increase = new.missing_fraction - study.missing_fraction
            if attribute.name in input_names and increase > _MAX_MISSING_INCREASE:
                yield (
                    f"The model uses {attribute.display_name}, which is missing in "
                    f"{new.missing_fraction:.0%} of these rows, against "
                    f"{study.missing_fraction:.0%} in the study."
                )


def validate_model(
    predictor: Predictor,
    data: Dataset,
    options: ValidationOptions,
    progress: Progress | None = None,
) -> ExternalValidation:
    """Apply `predictor` unchanged to the rows of `data`, whose outcome is known."""
    if not len(data):
        raise UserError("The file has no rows of data, so there is nothing to validate on.")
    cohort, notices = read_validation_cohort(predictor, data, options)
    predictions = replace(
        predictor.pipeline.predict(cohort.predictors, progress),
        outcome=cohort.outcome,
        groups=cohort.groups,
        weights=cohort.weights,
    )
    if predictions.unclassified == len(predictions):
        raise UserError(
            "The model has no answer for any row. Match labels with --pair-label, and columns "
            "with --pair."
        )
    if options.comparator and cohort.event is None:
        raise UserError("This model has no event, so it cannot be compared with a score.")
    schema = predictor.pipeline.transform.input_schema
    parsed = apply_conventions(schema, data, options.pairs, options.reading)
    candidates = list_file_baseline_columns(predictor, parsed, options)
    plan = AssessmentPlan.from_options(parsed, candidates, options.by, options.comparator)
    return ExternalValidation(predictor, parsed, options, cohort, predictions, plan, tuple(notices))


def list_file_baseline_columns(
    predictor: Predictor, data: Dataset, options: ValidationOptions
) -> list[Column]:
    """Return the columns of `data` that are neither the outcome, its time nor an identifier."""
    outcome_names = match_column_names(list_outcome_inputs(predictor), data, options.pairs).values()
    excluded_names = {*outcome_names, options.class_, options.time, options.id}
    return [
        column
        for column in data.columns
        if column.name not in excluded_names
        and not (detect_identifier_level(column) or is_free_text(column))
    ]
