"""Statistics of rules on one cohort, and their significance tests on held-out rows."""

from __future__ import annotations

from dataclasses import dataclass
from enum import StrEnum
from functools import cached_property
from typing import NamedTuple

import numpy as np

from cardiorules.arrays import BoolArray, FloatArray, IntArray
from cardiorules.data.cohort import Cohort
from cardiorules.data.outcome import ClassOutcome, GroupCounts, Outcome
from cardiorules.evaluation.splitters import sample_one_row_per_patient
from cardiorules.rules.measures import MEASURES, ContingencyTable
from cardiorules.rules.rule_set import RuleSet
from cardiorules.rules.survival import tabulate_rules
from cardiorules.stats.group_survival import GroupSurvival
from cardiorules.stats.inference import (
    SIGNIFICANCE_LEVEL,
    EstimateArray,
    adjust_holm,
    compute_ratio,
)
from cardiorules.stats.weighted import WeightedCounts, normalize_weights


@dataclass(frozen=True, eq=False)
class RuleCounts:
    """Counts by [rule, class], and by class over all the rows."""

    weights: FloatArray
    total_weights: FloatArray
    patients: FloatArray
    """Unweighted, and with one row drawn at random for a patient who has several."""
    total_patients: FloatArray
    outcome: Outcome
    """An outcome with zero rows, used to compute risks and p-values from the counts."""
    weight_moments: FloatArray | None = None
    """Σw and Σw² of `patients` by [moment, rule, class], with all patients as a last rule.

    None if the weights are equal, or if the outcome is not a class.
    """
    survival: GroupSurvival | None = None
    """The life tables of `patients`, if the outcome has times."""

    @classmethod
    def from_cohort(cls, rules: RuleSet, cohort: Cohort, seed: int) -> RuleCounts:
        row_weights, known_mask = cohort.weights, cohort.outcome.known_mask
        if known_mask is not None:
            # The tiny weight of a lost row would turn an infinite measure into a huge number.
            row_weights = cohort.row_weights * known_mask
        weights = rules.count_by_class(cohort, row_weights)
        patient_cohort = sample_one_row_per_patient(cohort, seed)
        is_unweighted = patient_cohort is cohort and cohort.weights is None
        patients = weights if is_unweighted else rules.count_by_class(patient_cohort)
        totals = patient_cohort.outcome.level_counts.astype(float)
        outcome = cohort.outcome.take(np.arange(0))
        moments = _sum_weight_moments(rules, patient_cohort)
        return cls(
            weights,
            cohort.count_by_class(np.zeros(len(cohort), np.intp), 1, row_weights)[0],
            patients,
            totals,
            outcome,
            moments,
            tabulate_rules(rules, patient_cohort),
        )


def _sum_weight_moments(rules: RuleSet, cohort: Cohort) -> FloatArray | None:
    weights = normalize_weights(cohort.weights)
    if weights is None or not isinstance(cohort.outcome, ClassOutcome):
        return None
    single_bin = np.zeros(len(cohort), np.intp)
    return np.stack(
        [
            np.vstack(
                [rules.count_by_class(cohort, power), cohort.count_by_class(single_bin, 1, power)]
            )
            for power in (weights, weights**2)
        ]
    )


@dataclass(frozen=True, eq=False)
class RuleStatistics:
    """Arrays with one entry for each rule. With no event, "events" are the rule's own class."""

    rule_counts: RuleCounts
    consequents: IntArray
    event: int | None

    @cached_property
    def contingency(self) -> ContingencyTable:
        weights, totals = self.rule_counts.weights, self.rule_counts.total_weights
        hits = weights[np.arange(len(self.consequents)), self.consequents]
        return ContingencyTable.from_margins(
            hits, weights.sum(axis=1), totals[self.consequents], totals.sum()
        )

    @property
    def covered_weights(self) -> FloatArray:
        """The total weight of the rows that match each rule."""
        return self.contingency.a + self.contingency.b

    @cached_property
    def measures(self) -> dict[str, FloatArray]:
        return {name: measure.compute(self.contingency) for name, measure in MEASURES.items()}

    @cached_property
    def patient_counts(self) -> FloatArray:
        return np.asarray(self.rule_counts.patients.sum(axis=1))

    @property
    def total_patients(self) -> int:
        return int(self.rule_counts.total_patients.sum())

    @cached_property
    def event_counts(self) -> FloatArray:
        return self.rule_counts.patients[np.arange(len(self.consequents)), self._target_classes]

    @cached_property
    def total_events(self) -> FloatArray:
        return self.rule_counts.total_patients[self._target_classes]

    @cached_property
    def weighted_counts(self) -> WeightedCounts | None:
        """The weight sums behind risks and tests; None if the patients' weights are equal."""
        if (moments := self.rule_counts.weight_moments) is None:
            return None
        is_target = np.arange(moments.shape[2]) == self._target_classes[:, None]
        masks = np.stack([is_target, ~is_target])
        sums, squares = ((moment[:-1] * masks).sum(axis=2) for moment in moments)
        total_sums, total_squares = (masks @ moment[-1] for moment in moments)
        return WeightedCounts(sums, squares, total_sums, total_squares)

    @cached_property
    def risk(self) -> EstimateArray:
        if self.weighted_counts is not None:
            return self.weighted_counts.estimate_risks()
        return self.rule_counts.outcome.estimate_risks(self.groups)

    @cached_property
    def other_risk(self) -> FloatArray:
        """The risk of the patients who do not match each rule."""
        if self.weighted_counts is not None:
            return self.weighted_counts.complement.risks
        if (survival := self.rule_counts.survival) is not None:
            return compute_ratio(*survival.other_effective_counts)
        counts, totals, targets = self.groups
        others = GroupCounts(totals - counts, totals, targets)
        return self.rule_counts.outcome.estimate_risks(others).value

    @cached_property
    def overall_risk(self) -> FloatArray:
        """The risk of all the rows, for each rule's target class."""
        totals = self.rule_counts.total_weights
        return compute_ratio(totals[self._target_classes], totals.sum())

    @cached_property
    def risk_ratio(self) -> EstimateArray:
        """The risk ratio against the patients who do not match the rule."""
        if self.weighted_counts is not None:
            return self.weighted_counts.estimate_risk_ratios()
        return self.rule_counts.outcome.estimate_risk_ratios(self.groups)

    @cached_property
    def risk_direction(self) -> FloatArray:
        """Above 0 where a rule's risk is higher than the other patients', and below if lower."""
        if (counts := self.weighted_counts) is not None:
            differences: FloatArray = np.nan_to_num(counts.risks - counts.complement.risks)
            other_counts = self.total_patients - self.patient_counts
            return differences.round(12) * self.patient_counts * other_counts
        return self.rule_counts.outcome.compute_directions(self.groups)

    @property
    def hazard_ratio(self) -> EstimateArray | None:
        """The hazard ratio against the patients who do not match the rule; None without times."""
        survival = self.rule_counts.survival
        return None if survival is None else survival.hazard_ratios

    @property
    def is_comparable(self) -> BoolArray:
        """Whether a risk can be estimated both for a rule's patients and for the others."""
        if (survival := self.rule_counts.survival) is not None:
            sizes = survival.effective_counts.patients, survival.other_effective_counts.patients
            return np.asarray(np.minimum(*sizes) > 0)
        return (self.patient_counts > 0) & (self.patient_counts < self.total_patients)

    @property
    def groups(self) -> GroupCounts:
        if (survival := self.rule_counts.survival) is not None:
            counts = np.column_stack([*survival.effective_counts, *survival.other_effective_counts])
            return GroupCounts(counts, self.rule_counts.total_patients, self._target_classes)
        return GroupCounts(
            self.rule_counts.patients, self.rule_counts.total_patients, self._target_classes
        )

    @property
    def _target_classes(self) -> IntArray:
        return (
            self.consequents if self.event is None else np.full(len(self.consequents), self.event)
        )


class Verdict(StrEnum):
    HOLDS = "holds"
    NOT_CONFIRMED = "not confirmed"
    TOO_FEW = "too few patients"


class RuleTestResult(NamedTuple):
    verdicts: tuple[Verdict, ...]
    p_values: FloatArray
    """Corrected for multiple testing; NaN for a rule that was not tested."""


def run_rule_tests(
    train: RuleStatistics,
    test: RuleStatistics,
    filter_mask: BoolArray,
    test_counts: FloatArray | None = None,
) -> RuleTestResult:
    """Test each rule in `filter_mask` for the risk direction that it had in `train`.

    A rule is tested if its direction is non-zero and it matches some, but not all, test patients.
    If the `test` rows also selected the rules, `test_counts` gives each rule's Bonferroni factor.
    Otherwise Holm's method corrects for the rules tested.
    """
    directions = np.where(train.risk.value >= 0, train.risk_direction, np.nan)
    return run_directed_tests(directions, test, filter_mask, test_counts)


def run_directed_tests(
    directions: FloatArray,
    test: RuleStatistics,
    filter_mask: BoolArray,
    test_counts: FloatArray | None = None,
) -> RuleTestResult:
    """Apply `run_rule_tests` to the claimed `directions`, which are NaN for an empty rule."""
    comparable = test.is_comparable
    tested = filter_mask & comparable & (np.abs(directions) > 0)
    counts, totals, targets = test.groups
    groups = GroupCounts(counts[tested], totals, targets[tested])
    adjusted_p_values, min_p_values = np.full(len(filter_mask), np.nan), np.zeros(len(filter_mask))
    p_values, min_p_values[tested] = test.rule_counts.outcome.compute_p_values(
        groups, directions[tested]
    )
    if test.weighted_counts is not None:
        # The exact test ignores weights, so the weighted difference must be significant too.
        p_values = np.maximum(p_values, test.weighted_counts.compute_p_values(directions)[tested])
    adjusted_p_values[tested] = (
        adjust_holm(p_values)
        if test_counts is None
        else np.minimum(p_values * test_counts[tested], 1.0)
    )
    holds = adjusted_p_values <= SIGNIFICANCE_LEVEL
    # Holm's procedure stopped at this level; a rule whose minimum p-value exceeds it cannot hold.
    remaining_count = max(int(tested.sum() - holds.sum()), 1)
    level = SIGNIFICANCE_LEVEL / (remaining_count if test_counts is None else test_counts)
    too_few = ~comparable | np.isnan(directions) | (min_p_values > level)
    verdicts = (Verdict.HOLDS, Verdict.TOO_FEW, Verdict.NOT_CONFIRMED)
    verdict_indices = np.select([holds, too_few], [0, 1], 2)
    return RuleTestResult(
        tuple(verdicts[code] for code in verdict_indices.tolist()), adjusted_p_values
    )
