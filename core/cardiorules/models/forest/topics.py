"""The descriptive forest's topics: the association-rule tree for the event."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from cardiorules.arrays import BoolArray, FloatArray
from cardiorules.data.cohort import Cohort
from cardiorules.data.dataset import Dataset
from cardiorules.models.association.itemsets import ItemsetCounter
from cardiorules.progress import Progress
from cardiorules.rules.rule import Condition, Rule

NO_TOPIC = -1
MAX_TOPICS = 20
_MIN_FRACTION = 0.01
_MIN_ROWS = 10
_TOLERANCE = 1e-9


@dataclass(frozen=True)
class Topic:
    conditions: tuple[Condition, ...]
    """In the order in which they were added."""
    parent: int
    """The index of the topic that this one specialises, or `NO_TOPIC`."""
    slope: float

    def match_rows(self, data: Dataset) -> BoolArray:
        return Rule(self.conditions, 0).match_rows(data)


def find_topics(
    items: Sequence[Condition],
    cohort: Cohort,
    event: int,
    progress: Progress,
    max_topics: int = MAX_TOPICS,
) -> tuple[Topic, ...]:
    """Return the topics of one or two items with the highest slopes, preceded by their parents.

    A tiny group has an unreliable slope and cannot support a tree, so a topic needs 1% of the
    cohort's weight and 10 rows (a quarter of the rows, if that is fewer).
    """
    totals = cohort.class_totals
    min_rows = min(_MIN_ROWS, len(cohort) / 4)
    min_weight = totals.sum() * max(_MIN_FRACTION, min_rows / len(cohort)) * (1 - _TOLERANCE)
    counter = ItemsetCounter(items, cohort, cohort.weights, progress)
    item_counts = counter.count_by_class(
        np.arange(len(items))[:, None], progress.create_subtask(0.1)
    )
    slopes = _compute_slopes(totals[None], item_counts, event, min_weight)
    singles = np.flatnonzero(slopes > 1 + _TOLERANCE).tolist()
    slope_by_itemset: dict[tuple[int, ...], float] = {(item,): slopes[item] for item in singles}

    pairs = [
        (first, second)
        for first in singles
        for second, item in enumerate(items)
        if item.attribute != items[first].attribute
    ]
    itemsets = np.array(pairs, np.intp).reshape(-1, 2)
    slopes = _compute_slopes(
        item_counts[itemsets[:, 0]],
        counter.count_by_class(itemsets, progress.create_subtask(0.9)),
        event,
        min_weight,
    )
    # A pair reachable from both items takes the parent that gives the higher slope.
    for index in np.argsort(-slopes, kind="stable")[: np.count_nonzero(slopes > 1 + _TOLERANCE)]:
        if pairs[index][::-1] not in slope_by_itemset:
            slope_by_itemset[pairs[index]] = slopes[index]

    steepest = sorted(slope_by_itemset, key=lambda itemset: -slope_by_itemset[itemset])[:max_topics]
    selected = sorted(
        {*steepest, *(itemset[:1] for itemset in steepest)},
        key=lambda itemset: (len(itemset), itemset),
    )
    return tuple(
        Topic(
            tuple(items[item] for item in itemset),
            selected.index(itemset[:-1]) if itemset[:-1] else NO_TOPIC,
            float(slope_by_itemset[itemset]),
        )
        for itemset in selected
    )


def _compute_slopes(
    parents: FloatArray, children: FloatArray, event: int, min_weight: float
) -> FloatArray:
    """Return the relative gain in confidence divided by the relative loss in support."""
    covered = children.sum(axis=1)
    with np.errstate(divide="ignore", invalid="ignore"):
        support_ratio = children[:, event] / parents[:, event]
        confidence_gain = support_ratio * parents.sum(axis=1) / covered - 1
        slopes = confidence_gain / np.maximum(1 - support_ratio, 0)
    return np.where((covered >= min_weight) & (confidence_gain > _TOLERANCE), slopes, 0)
