"""The evidence on a run's rules from all its patients: expected risks and verdicts."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from cardiorules.rules.evidence import estimate_rule_risks, shrink_risks, tune_prior_size
from cardiorules.rules.rule_set import DisjointRuleSet
from cardiorules.rules.statistics import RuleStatistics, RuleTestResult, run_rule_tests
from cardiorules.stats.inference import EstimateArray
from cardiorules.study.split_result import SplitResult


def estimate_expected_risks(final: SplitResult, folds: Sequence[SplitResult]) -> EstimateArray:
    """Return the risk in new patients of each rule of `final`, whose refits are `folds`."""
    train, rules, event = _get_statistics(final), final.rules.rules, final.rules.train.event
    test = final.rules.test if final.is_held_out else None
    if final.has_calibrated_risks and isinstance(rules, DisjointRuleSet):
        targets = train.consequents if event is None else event
        risks = rules.probabilities[np.arange(len(rules)), targets]
        return _mask_unfollowed(estimate_rule_risks(train, risks, test, is_pooled=True), train)
    held_out = [
        (_get_statistics(split), split.rules.test)
        for split in folds or (final,)
        if split.is_held_out and split.rules.test is not None
    ]
    risks = shrink_risks(train, tune_prior_size(held_out))
    return _mask_unfollowed(estimate_rule_risks(train, risks, test, is_pooled=False), train)


def run_search_corrected_tests(final: SplitResult, *, has_signal: bool) -> RuleTestResult:
    """Test each rule on the rows that selected it, correcting for the size of the search.

    `has_signal` says that the refits discriminated among held-out patients. That test has then
    excluded that the whole search found only noise, and a rule is corrected as one condition.
    """
    table, space = final.rules, final.search_space
    assert space is not None
    test_counts = [
        space.condition_count if has_signal else space.count_tests(len(table[index].conditions))
        for index in range(len(table))
    ]
    statistics = _get_statistics(final)
    return run_rule_tests(table.train, statistics, table.filter_mask, np.array(test_counts))


def _mask_unfollowed(risks: EstimateArray, train: RuleStatistics) -> EstimateArray:
    """Return `risks` with NaN for each rule whose patients' curve ends before the horizon."""
    if train.rule_counts.survival is None:
        return risks
    is_unfollowed = (train.patient_counts > 0) & np.isnan(train.risk.value)
    return EstimateArray(*np.where(is_unfollowed, np.nan, risks))


def _get_statistics(split: SplitResult) -> RuleStatistics:
    """Return the statistics of the rules on the training rows before any undersampling."""
    train, counts = split.rules.train, split.counts_before_sampling
    return train if counts is None else replace(train, rule_counts=counts)
