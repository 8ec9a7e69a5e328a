"""Collections of rules, and counting and grouping the rows that match them."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from cardiorules.arrays import BoolArray, FloatArray, IntArray
from cardiorules.data.cohort import Cohort
from cardiorules.data.dataset import Dataset
from cardiorules.rules.rule import Condition, Rule

NO_RULE = -1

Key = TypeVar("Key")


@dataclass(frozen=True, eq=False)
class RuleScore:
    """A method-specific value for each rule, such as points."""

    values: NDArray[Any]
    explanation: str


class RuleSet(ABC):
    """A model's rules. `Rule` objects are built lazily, since a tree may have 50,000 leaves."""

    @property
    @abstractmethod
    def consequents(self) -> IntArray: ...

    @abstractmethod
    def get_conditions(self, index: int) -> tuple[Condition, ...]: ...

    @abstractmethod
    def count_by_class(self, cohort: Cohort, weights: FloatArray | None = None) -> FloatArray:
        """Return shape (rule_count, class_count): the count or total `weights` of matching rows."""

    @property
    def scores(self) -> Mapping[str, RuleScore]:
        """The method's own columns for the rule table, by title."""
        return {}

    def __len__(self) -> int:
        return len(self.consequents)

    def __getitem__(self, index: int) -> Rule:
        return Rule(self.get_conditions(index), int(self.consequents[index]))

    def __iter__(self) -> Iterator[Rule]:
        return (self[index] for index in range(len(self)))


class DisjointRuleSet(RuleSet):
    """Mutually exclusive rules, such as the leaves of a tree."""

    @abstractmethod
    def assign_rows(self, data: Dataset) -> IntArray:
        """Return the index of the rule whose printed conditions each row matches, or `NO_RULE`."""

    @property
    @abstractmethod
    def probabilities(self) -> FloatArray:
        """For each rule, the model's probability of each class."""

    def count_by_class(self, cohort: Cohort, weights: FloatArray | None = None) -> FloatArray:
        return cohort.count_by_class(
            self.assign_rows(cohort.predictors) - NO_RULE, len(self) + 1, weights
        )[1:]


@dataclass(frozen=True, eq=False)
class RuleList(RuleSet):
    """Rules that may overlap."""

    rules: Sequence[Rule] = ()
    method_scores: Mapping[str, RuleScore] = field(default_factory=dict)

    @property
    def consequents(self) -> IntArray:
        return np.array([rule.consequent for rule in self.rules], np.intp)

    @property
    def scores(self) -> Mapping[str, RuleScore]:
        return self.method_scores

    def __len__(self) -> int:
        return len(self.rules)

    def __getitem__(self, index: int) -> Rule:
        return self.rules[index]

    def get_conditions(self, index: int) -> tuple[Condition, ...]:
        return self.rules[index].conditions

    def count_by_class(self, cohort: Cohort, weights: FloatArray | None = None) -> FloatArray:
        totals = np.zeros((len(self), len(cohort.classes)))
        for index, rule in enumerate(self.rules):
            row_mask = rule.match_rows(cohort.predictors)
            totals[index] = np.bincount(
                cohort.outcome.codes[row_mask],
                None if weights is None else weights[row_mask],
                len(cohort.classes),
            )
        return totals


def group_rows_by_masks(
    keyed_masks: Iterable[tuple[Key, BoolArray]], row_count: int
) -> tuple[IntArray, list[tuple[Key, ...]]]:
    """Return each row's index into a list of distinct tuples of matching keys, and that list."""
    pattern_indices: IntArray = np.zeros(row_count, np.intp)
    patterns: list[tuple[Key, ...]] = [()]
    for key, mask in keyed_masks:
        codes = pattern_indices * 2 + mask
        occurs = np.bincount(codes) > 0
        patterns = [
            patterns[code // 2] + (key,) * (code % 2) for code in np.flatnonzero(occurs).tolist()
        ]
        pattern_indices = (occurs.cumsum() - 1).take(codes)
    return pattern_indices, patterns
