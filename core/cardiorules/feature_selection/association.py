"""The attributes that occur in strong association rules."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from cardiorules.data.cohort import Cohort
from cardiorules.models.association.items import make_items
from cardiorules.models.association.itemsets import ItemsetCounter, iter_frequent_itemsets
from cardiorules.models.association.mining import (
    BY_CONFIDENCE,
    BY_CONFIRMATION,
    BY_EXPECTED_ACCURACY,
    MiningParams,
    mine_rules,
)
from cardiorules.preprocessing.binning import compute_equal_width_edges
from cardiorules.progress import Progress
from cardiorules.rules.rule import Condition

_BIN_COUNT = 5
_RULE_COUNT = 10
_MAX_CONDITIONS = 3
_MIN_SUPPORT = 0.1
_MIN_CONFIDENCE = 0.9
_MIN_ACCURACY = 0.99
_MIN_CONFIRMATION = 0.79
_MAX_CANDIDATES = 10_000


def find_rule_attributes(cohort: Cohort, seed: int, progress: Progress) -> tuple[str, ...]:
    """Return the attributes in each miner's 10 best rules above its threshold; may be empty.

    Rules with the class in the antecedent are used only if no rule for a class passes.
    """
    items, _ = make_items(
        cohort,
        lambda column, _: compute_equal_width_edges(column, _BIN_COUNT),
        progress.create_subtask(0.1),
    )
    conditions: list[Condition] = []
    for criterion, threshold, support in (
        (BY_CONFIDENCE, _MIN_CONFIDENCE, _MIN_SUPPORT),
        (BY_EXPECTED_ACCURACY, _MIN_ACCURACY, None),
        (BY_CONFIRMATION, _MIN_CONFIRMATION, None),
    ):
        params = MiningParams(
            max_rules=_MAX_CANDIDATES, max_conditions=_MAX_CONDITIONS, min_support=support
        )
        result = mine_rules(criterion, items, cohort, params, seed, progress.create_subtask(0.3))
        # Apriori lowers its support until enough rules pass, so rank its rules by support.
        ranked = np.argsort(
            -(result.support_weights if criterion is BY_CONFIDENCE else result.ranking_scores),
            kind="stable",
        )
        for index in ranked[result.ranking_scores[ranked] > threshold][:_RULE_COUNT]:
            conditions += result.rules.get_conditions(index)
    names = {
        item.attribute
        for item in conditions
        or _find_class_antecedent_items(items, cohort, progress.create_subtask(0))
    }
    return tuple(name for name in cohort.predictors.column_names if name in names)


def _find_class_antecedent_items(
    items: Sequence[Condition], cohort: Cohort, progress: Progress
) -> list[Condition]:
    """Return the items of the highest-support confident rules: class and items ⇒ another item."""
    totals = cohort.class_totals
    counter = ItemsetCounter(items, cohort, cohort.weights, progress)
    min_weights = np.full(len(totals), _MIN_SUPPORT * totals.sum())
    top_rules: list[tuple[float, list[int]]] = []
    previous_counts = totals[None]
    for level in iter_frequent_itemsets(
        items, counter, cohort, min_weights, _MAX_CONDITIONS, progress
    ):
        confident = level.counts > _MIN_CONFIDENCE * previous_counts[level.subset_indices].min(
            axis=1
        )
        hits = np.where(level.is_frequent & confident, level.counts, 0).max(axis=1)
        top_indices = np.argsort(-hits, kind="stable")[:_RULE_COUNT]
        top_rules += [
            (hits[index], level.itemsets[index].tolist()) for index in top_indices if hits[index]
        ]
        previous_counts = level.counts
    top_rules.sort(key=lambda rule: -rule[0])
    return [items[item] for _, itemset in top_rules[:_RULE_COUNT] for item in itemset]
