"""Summaries of the strongest rules that hold."""

from __future__ import annotations

from itertools import islice
from typing import NamedTuple

import numpy as np

from cardiorules.data.notice import format_count
from cardiorules.models.risk_score.model import RiskScore
from cardiorules.reporting.text.directions import describe_rule_direction
from cardiorules.reporting.text.formatting import (
    RuleFormatter,
    format_estimate,
    format_frequency,
    format_percent,
)
from cardiorules.reporting.text.sentences import format_outcome
from cardiorules.rules.statistics import Verdict
from cardiorules.study.result import RunResult, StudyResult


class RuleSummary(NamedTuple):
    rule_index: int
    claim: str
    evidence: str

    @property
    def name(self) -> str:
        return f"Rule {self.rule_index + 1}"

    @property
    def sentence(self) -> str:
        return f"{self.name}. {self.claim} {self.evidence}"


def summarize_top_rules(
    result: StudyResult, run: RunResult, formatter: RuleFormatter
) -> tuple[RuleSummary, ...]:
    return tuple(
        _summarize_rule(result, run, formatter, rule_index) for rule_index in _select_top_rules(run)
    )


def _select_top_rules(run: RunResult) -> list[int]:
    """Return up to two rule indices: one of higher risk and one of lower, if both exist.

    Rules are ranked by training chi-squared, so that test noise does not affect the selection.
    """
    train, test_result = run.rules.train, run.rule_tests
    if test_result is None:
        return []
    holding_indices = np.flatnonzero([verdict is Verdict.HOLDS for verdict in test_result.verdicts])
    direction, patients, events = (
        values[holding_indices]
        for values in (train.risk_direction, train.patient_counts, train.total_events)
    )
    total = train.total_patients
    order = np.argsort(
        -(direction**2) / (patients * (total - patients) * events * (total - events)), kind="stable"
    )
    higher, lower = (
        holding_indices[order][mask[order]].tolist() for mask in (direction > 0, direction < 0)
    )
    # All items of a score add points, and without an event a rule describes only its own class.
    if isinstance(run.model, RiskScore) or run.event is None:
        lower = []
    if higher and lower:
        return [higher[0], lower[0]]
    ranked = higher or lower
    # Overlapping rules often differ only in their cut-offs, so require different attributes.
    distinct_rules = (
        rule_index
        for rule_index in ranked
        if _get_attribute_names(run, rule_index) != _get_attribute_names(run, ranked[0])
    )
    return [*ranked[:1], *islice(distinct_rules, 1)]


def _get_attribute_names(run: RunResult, rule_index: int) -> set[str]:
    return {condition.attribute for condition in run.rules.rules.get_conditions(rule_index)}


def _summarize_rule(
    result: StudyResult, run: RunResult, formatter: RuleFormatter, rule_index: int
) -> RuleSummary:
    rules = run.rules
    target_class = int(rules.consequents[rule_index]) if run.event is None else run.event
    direction = describe_rule_direction(
        rules.train.risk_direction[rule_index] > 0,
        result.cohort.outcome.attribute,
        target_class if run.event is None else None,
    )
    direction = direction[0].upper() + direction[1:]
    return RuleSummary(
        rule_index,
        f"{direction} when {formatter.format_conditions(rules.rules.get_conditions(rule_index))}.",
        _describe_evidence(run, rule_index, format_outcome(result, target_class)),
    )


def _describe_evidence(run: RunResult, rule_index: int, outcome: str) -> str:
    test = run.rules.test
    statistics = run.rules.train if test is None else test
    events, patients = statistics.event_counts[rule_index], statistics.patient_counts[rule_index]
    risk = format_percent(statistics.risk.value[rule_index])
    risk += " weighted" * (statistics.weighted_counts is not None)
    if statistics.rule_counts.survival is not None:
        risk = f"a risk of {risk}, allowing for censoring"
    noun = "such patient" if test is None else "such unseen patient"
    sentence = (
        f"Of {format_count(int(patients), noun)}, {format_frequency(events)} had {outcome} "
        f"({risk}), against {format_percent(statistics.other_risk[rule_index])} of the others."
    )
    if test is not None:
        return sentence
    value, low, high = (float(values[rule_index]) for values in run.expected_risks)
    return f"{sentence} Expected: {format_estimate(value, low, high, format_percent)}."
