"""Analysis of fitted rules: attribute ranking, contrasting pairs and recurrence over splits."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations

import numpy as np

from cardiorules.arrays import FloatArray
from cardiorules.models.tree.tree import Tree
from cardiorules.rules.rule import Condition, Rule
from cardiorules.rules.rule_table import RuleTable
from cardiorules.study.split_result import SplitResult


@dataclass(frozen=True)
class Factor:
    """The usage of one attribute in a model."""

    name: str
    depth: int | None
    """In a tree, the shallowest level at which it splits; the root is 1."""
    use_count: int
    """The number of splits, or of rules for a model other than a tree, that use it."""
    row_count: float
    """The sum of the training row counts of those splits or rules."""


def rank_factors(split_result: SplitResult) -> tuple[Factor, ...]:
    """Return the attributes that the model uses, by ascending `depth` then descending rows."""
    model = split_result.pipeline.model
    factors = (
        _list_tree_factors(model) if isinstance(model, Tree) else _list_rule_factors(split_result)
    )
    return tuple(sorted(factors, key=lambda factor: (factor.depth or 0, -factor.row_count)))


def _list_tree_factors(tree: Tree) -> list[Factor]:
    is_internal, attribute_count = ~tree.is_leaf, len(tree.schema)
    attribute_indices = tree.nodes["attribute"][is_internal]
    depths = np.full(attribute_count, len(tree))
    np.minimum.at(depths, attribute_indices, tree.depths[is_internal] + 1)
    use_counts = np.bincount(attribute_indices, minlength=attribute_count)
    row_counts = np.bincount(
        attribute_indices, tree.counts[is_internal].sum(axis=1), attribute_count
    )
    return [
        Factor(attribute.name, int(depths[index]), int(use_counts[index]), float(row_counts[index]))
        for index, attribute in enumerate(tree.schema)
        if use_counts[index]
    ]


def _list_rule_factors(split_result: SplitResult) -> list[Factor]:
    table = split_result.rules
    coverages: dict[str, list[float]] = {}
    is_censored = table.train.rule_counts.survival is not None
    sizes = table.train.patient_counts if is_censored else table.train.covered_weights
    for index in table.filtered_indices.tolist():
        for condition in table.rules.get_conditions(index):
            coverages.setdefault(condition.attribute, []).append(float(sizes[index]))
    return [Factor(name, None, len(weights), sum(weights)) for name, weights in coverages.items()]


MAX_CONTRASTED_RULES = 2000
"""The maximum number of rules that are paired, selected by training coverage."""


@dataclass(frozen=True)
class Contrast:
    """Two rules with different classes whose conditions differ on exactly one attribute."""

    shared_conditions: tuple[Condition, ...]
    rule_indices: tuple[int, int]
    differing_conditions: tuple[Condition, Condition]
    """Each rule's condition on the one attribute in which they differ."""


def find_contrasts(table: RuleTable) -> tuple[Contrast, ...]:
    """Return the contrasts among filtered rules, by descending coverage of the smaller rule."""
    candidates: dict[tuple[str, tuple[Condition, ...]], list[tuple[int, Condition]]] = {}
    for index in sorted(table.rank_by_coverage(MAX_CONTRASTED_RULES)):
        conditions = table.rules.get_conditions(index)
        for offset, condition in enumerate(conditions):
            shared = conditions[:offset] + conditions[offset + 1 :]
            candidates.setdefault((condition.attribute, shared), []).append((index, condition))
    classes, covered = table.consequents.tolist(), table.train.covered_weights.tolist()
    contrasts = [
        Contrast(shared, (first, second), (first_condition, second_condition))
        for (_, shared), rules in candidates.items()
        for (first, first_condition), (second, second_condition) in combinations(rules, 2)
        if classes[first] != classes[second] and first_condition != second_condition
    ]
    return tuple(
        sorted(
            contrasts,
            key=lambda pair: (-min(covered[i] for i in pair.rule_indices), pair.rule_indices),
        )
    )


MAX_TRACKED_RULES = 1000
"""The maximum number of rules tracked per model, selected by training coverage."""

RECURRENCE_EXPLANATION = (
    "A rule comes back when another model has one with the same class, attributes, labels and "
    "direction of cut-offs; the cut-offs themselves may differ."
)


@dataclass(frozen=True, eq=False)
class Recurrence:
    """The frequency of attributes and rules over the folds of a run, or over final models."""

    split_results: Sequence[SplitResult]

    def __len__(self) -> int:
        return len(self.split_results)

    @cached_property
    def factor_counts(self) -> dict[str, int]:
        """The number of models that use each attribute, commonest first."""
        names = (
            factor.name
            for split_result in self.split_results
            for factor in rank_factors(split_result)
        )
        return dict(Counter(names).most_common())

    @cached_property
    def rule_counts(self) -> list[tuple[Rule, int]]:
        """The first instance of each rule and its model count, in descending order of count."""
        return sorted(self._entries_by_signature.values(), key=lambda pair: -pair[1])

    def count_recurrences(self, split_result: SplitResult) -> FloatArray:
        """Return the model count of each rule of `split_result`; NaN for an untracked rule."""
        model_counts = np.full(len(split_result.rules), np.nan)
        for index in split_result.rules.rank_by_coverage(MAX_TRACKED_RULES):
            entry = self._entries_by_signature.get(_make_signature(split_result.rules[index]))
            model_counts[index] = entry[1] if entry else 0
        return model_counts

    @cached_property
    def _entries_by_signature(self) -> dict[Hashable, tuple[Rule, int]]:
        entries: dict[Hashable, tuple[Rule, int]] = {}
        for split_result in self.split_results:
            rules = [
                split_result.rules[i]
                for i in split_result.rules.rank_by_coverage(MAX_TRACKED_RULES)
            ]
            for signature, rule in {_make_signature(rule): rule for rule in rules}.items():
                example, model_count = entries.get(signature, (rule, 0))
                entries[signature] = (example, model_count + 1)
        return entries


def _make_signature(rule: Rule) -> Hashable:
    """Return a key that identifies `rule` regardless of its numeric bounds."""
    return rule.consequent, frozenset(
        (
            condition.attribute,
            condition.values,
            math.isfinite(condition.low),
            math.isfinite(condition.high),
        )
        for condition in rule.conditions
    )
