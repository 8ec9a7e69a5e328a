"""A model's rules with their training and test statistics, filter and significance tests."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from cardiorules.arrays import BoolArray, IntArray
from cardiorules.rules.rule import Rule
from cardiorules.rules.rule_set import RuleSet
from cardiorules.rules.statistics import RuleStatistics, RuleTestResult, run_rule_tests


@dataclass(frozen=True, eq=False)
class RuleTable:
    """Indexed like the model's rules. A rule's number is its index + 1, filtered or not."""

    rules: RuleSet
    train: RuleStatistics
    test: RuleStatistics | None
    """None for a model grown on all rows after cross-validation."""
    is_held_out: bool
    """Whether the test rows were excluded from training."""
    at_least: Mapping[str, float]
    only_class: int | None

    def __len__(self) -> int:
        return len(self.consequents)

    def __getitem__(self, index: int) -> Rule:
        return Rule(self.rules.get_conditions(index), int(self.consequents[index]))

    @property
    def consequents(self) -> IntArray:
        """Each rule's class under the threshold or costs in force."""
        return self.train.consequents

    @cached_property
    def filter_mask(self) -> BoolArray:
        """Whether each rule passes the filter, which looks at training rows only."""
        passes = self.train.contingency.check_minimums(self.at_least)
        if self.only_class is not None:
            passes &= self.consequents == self.only_class
        return passes

    @cached_property
    def filtered_indices(self) -> IntArray:
        """The indices of the rules that pass."""
        return np.flatnonzero(self.filter_mask)

    def rank_by_coverage(self, max_count: int) -> list[int]:
        """Return up to `max_count` filtered rules' indices by descending non-zero training
        coverage.
        """
        covered = self.train.covered_weights[self.filtered_indices]
        order = np.argsort(-covered, kind="stable")[: min(max_count, np.count_nonzero(covered))]
        return list(self.filtered_indices[order].tolist())

    @cached_property
    def test_result(self) -> RuleTestResult | None:
        """The significance tests, or None unless the test rows were held out."""
        if self.test is None or not self.is_held_out:
            return None
        return run_rule_tests(self.train, self.test, self.filter_mask)
