"""Bitset counting and level-wise search of frequent itemsets (Agrawal and Srikant 1994)."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from cardiorules.arrays import BoolArray, FloatArray, IntArray
from cardiorules.data.cohort import Cohort
from cardiorules.data.dataset import Dataset
from cardiorules.parallel import map_in_threads
from cardiorules.progress import Progress
from cardiorules.rules.rule import Condition

_BLOCK_WORDS = 256
"""2 kB per item, so that one block of all items fits the L2 cache."""
_ITEMSET_OVERHEAD = 32
"""The fixed cost of one itemset in one block, in words."""
_WEIGHTED_COST = 64
"""The cost of summing a word's row weights, relative to one popcount."""
_BATCH_COST = 100_000_000
"""Words read by one batch: a few hundredths of a second."""

MAX_CELLS = 16_000_000
"""Array elements for one level's candidates; bounds memory at a few hundred megabytes."""
MAX_COST = 50_000_000_000
"""64-bit words read to count one level; bounds its time at a few seconds."""
_TOLERANCE = 1e-12


class ItemsetCounter:
    """Counts itemsets with one bit per row and item. Rows are sorted by class."""

    def __init__(
        self,
        items: Sequence[Condition],
        cohort: Cohort,
        weights: FloatArray | None,
        progress: Progress,
    ) -> None:
        self._class_count = len(cohort.classes)
        class_sizes = cohort.outcome.level_counts
        word_count = int(np.clip(-(-len(cohort) // (64 * self._class_count)), 1, _BLOCK_WORDS))
        block_counts = -(-class_sizes // (64 * word_count))
        self._block_class = np.repeat(np.arange(self._class_count), block_counts)

        # Each class is padded to whole blocks with copies of row 0, whose bits are then cleared.
        is_real_row = np.concatenate(
            [
                np.arange(count * 64 * word_count) < size
                for count, size in zip(block_counts, class_sizes, strict=True)
            ]
        )
        order = np.zeros(len(is_real_row), np.intp)
        order[is_real_row] = np.argsort(cohort.outcome.codes, kind="stable")
        self._weights = (np.zeros(0) if weights is None else weights[order]).reshape(
            -1, 64 * word_count
        )

        self._bits = np.empty((len(self._block_class), len(items), word_count), np.uint64)
        sorted_column = Dataset((), 0)
        for index, item in enumerate(items):
            progress.raise_if_cancelled()
            if item.attribute not in sorted_column:
                sorted_column = Dataset.from_columns(cohort.predictors[item.attribute].take(order))
            packed = np.packbits(item.match_rows(sorted_column) & is_real_row, bitorder="little")
            self._bits[:, index] = packed.view("<u8").reshape(-1, word_count)

        self.cost_per_itemset = max(len(self._block_class), 1) * (
            _ITEMSET_OVERHEAD + word_count * (1 if weights is None else _WEIGHTED_COST)
        )
        """The cost of counting one itemset, in words read."""

    def count_by_class(self, itemsets: IntArray, progress: Progress) -> FloatArray:
        """Return the weight of each class for each row of `itemsets`. Sorted itemsets count
        fastest.
        """
        batch_size = max(_BATCH_COST // self.cost_per_itemset, 64)
        batches = np.split(itemsets, range(batch_size, len(itemsets), batch_size))
        return np.concatenate(
            map_in_threads(
                ItemsetCounter._count_batch, self, batches, progress, use_threads=len(batches) > 2
            )
        )

    def _count_batch(self, itemsets: IntArray, progress: Progress) -> FloatArray:
        from cardiorules.models.association._counting_kernels import count_itemsets

        itemsets, totals = (
            np.array(itemsets, np.int32, order="C"),
            np.zeros((len(itemsets), self._class_count)),
        )
        count_itemsets(
            self._bits, self._block_class, self._weights, itemsets, totals, progress.stop_flag
        )
        return totals


def is_at_least(value: FloatArray, minimum: FloatArray | float) -> BoolArray:
    """Return `value >= minimum` within rounding error: 7 reaches 0.07 × 100 = 7.000000000000001."""
    return value >= minimum * (1 - _TOLERANCE)


@dataclass(frozen=True, eq=False)
class ItemsetLevel:
    """The itemsets of one size that are frequent in at least one class, in lexicographic order."""

    itemsets: IntArray
    """Shape (itemset_count, size): item indices, ascending."""
    counts: FloatArray
    """Shape (itemset_count, class_count): the weight of the rows that match the itemset."""
    subset_indices: IntArray
    """Shape (itemset_count, size): the previous level's index of the itemset without that item."""
    min_weights: FloatArray
    """The minimum support weight of each class; above the requested one if a bound was reached."""

    @property
    def is_frequent(self) -> BoolArray:
        return is_at_least(self.counts, self.min_weights) & (self.counts > 0)


def iter_frequent_itemsets(
    items: Sequence[Condition],
    counter: ItemsetCounter,
    cohort: Cohort,
    min_weights: FloatArray,
    max_length: int,
    progress: Progress,
) -> Iterator[ItemsetLevel]:
    """Yield levels of 1 to `max_length` items, with at most one item per attribute in an itemset.

    The `items` of one attribute must be adjacent. A level that would exceed `MAX_CELLS` or
    `MAX_COST` is searched at a higher support, so it is still complete at its own `min_weights`.
    """
    names = [item.attribute for item in items]
    attributes = np.array([names.index(name) for name in names], np.intp)
    max_length = min(max_length, len(set(names)))
    totals = cohort.class_totals
    itemsets: IntArray = np.arange(len(items), dtype=np.int32)[:, None]
    subset_indices: IntArray = np.zeros_like(itemsets)
    for size in range(1, max_length + 1):
        # A level typically costs several times as much as the previous one.
        progress_fraction = 3 * 4.0 ** (size - max_length - 1)
        candidates = ItemsetLevel(
            itemsets,
            counter.count_by_class(itemsets, progress.create_subtask(progress_fraction)),
            subset_indices,
            min_weights,
        )
        keep_mask = candidates.is_frequent.any(axis=1)
        level = ItemsetLevel(
            itemsets[keep_mask],
            candidates.counts[keep_mask],
            subset_indices[keep_mask],
            min_weights,
        )
        del candidates
        yield level
        if size == max_length:
            return
        max_candidates = min(
            MAX_CELLS // (2 * size + 2 + 2 * len(totals)), MAX_COST // counter.cost_per_itemset
        )
        min_weights = _find_feasible_support(level, attributes, totals, max_candidates)
        itemsets, subset_indices = _generate_candidates(level, attributes, min_weights, progress)


def _find_join_partners(
    level: ItemsetLevel, attributes: IntArray, min_weights: FloatArray
) -> tuple[IntArray, IntArray, IntArray]:
    """Return the frequent itemsets' indices, and each one's first join partner and partner count.

    An itemset joins the later ones that differ from it only in a last item of another attribute.
    """
    frequent_indices = np.flatnonzero(
        (level.is_frequent & is_at_least(level.counts, min_weights)).any(axis=1)
    )
    parents = level.subset_indices[frequent_indices, -1].astype(np.int64)
    group_keys = parents * len(attributes) + attributes[level.itemsets[frequent_indices, -1]]
    first_partners = np.searchsorted(group_keys, group_keys, "right")
    return (
        frequent_indices,
        first_partners,
        np.searchsorted(parents, parents, "right") - first_partners,
    )


def _find_feasible_support(
    level: ItemsetLevel, attributes: IntArray, totals: FloatArray, max_candidates: int
) -> FloatArray:
    """Return the lowest support weights that generate at most `max_candidates` candidates.

    Support is raised as a fraction of each class, so a rare class does not lose its rules first.
    """

    def is_feasible(min_weights: FloatArray) -> bool:
        return int(_find_join_partners(level, attributes, min_weights)[2].sum()) <= max_candidates

    if is_feasible(level.min_weights):
        return level.min_weights
    fractions = np.append(np.geomspace(1e-6, 1, 250), 2)
    lowest_index = bisect_left(
        range(len(fractions)),
        True,
        key=lambda index: is_feasible(np.maximum(level.min_weights, fractions[index] * totals)),
    )
    return np.maximum(level.min_weights, float(fractions[lowest_index]) * totals)


def _generate_candidates(
    level: ItemsetLevel, attributes: IntArray, min_weights: FloatArray, progress: Progress
) -> tuple[IntArray, IntArray]:
    """Return the next level's itemsets whose subsets are all frequent in one class, and
    `subset_indices`.
    """
    frequent_indices, first_partners, partner_counts = _find_join_partners(
        level, attributes, min_weights
    )
    left = np.repeat(frequent_indices, partner_counts)
    starts = np.cumsum(partner_counts) - partner_counts
    right = frequent_indices[
        np.arange(len(left)) + np.repeat(first_partners - starts, partner_counts)
    ]
    last_items = level.itemsets[right, -1]

    frequent = level.is_frequent & is_at_least(level.counts, min_weights)
    is_viable = frequent[left] & frequent[right]
    keys = level.subset_indices[:, -1].astype(np.int64) * len(attributes) + level.itemsets[:, -1]
    subset_indices = np.empty((len(left), level.itemsets.shape[1] + 1), np.int32)
    subset_indices[:, -2], subset_indices[:, -1] = right, left
    for item_index in range(level.itemsets.shape[1] - 1):
        progress.raise_if_cancelled()
        subset_keys = (
            level.subset_indices[left, item_index].astype(np.int64) * len(attributes) + last_items
        )
        key_indices = np.minimum(np.searchsorted(keys, subset_keys), len(keys) - 1)
        is_viable &= frequent[key_indices] & (keys[key_indices] == subset_keys)[:, None]
        subset_indices[:, item_index] = key_indices
    keep_mask = is_viable.any(axis=1)
    return np.column_stack(
        [level.itemsets[left[keep_mask]], last_items[keep_mask]]
    ), subset_indices[keep_mask]
