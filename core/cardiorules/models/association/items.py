"""Conversion of attributes to items: nominal values, or bins learned from the training rows."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from itertools import groupby, pairwise

import numpy as np

from cardiorules.data.cohort import Cohort
from cardiorules.data.column import Column
from cardiorules.data.schema import ColumnType
from cardiorules.preprocessing.binning import compute_equal_frequency_edges, compute_mdl_edges
from cardiorules.progress import Progress
from cardiorules.rules.rule import Condition

Discretizer = Callable[[Column, Cohort], Sequence[float]]

MAX_ITEMS = 300
"""Each item takes one bit per row, and the itemset count is polynomial in the item count."""
_ROWS_PER_MOVED_ROW = 1000


def compute_supervised_edges(column: Column, cohort: Cohort) -> Sequence[float]:
    """Return the MDL edges, or only the first of more than two: narrow bins have low support."""
    edges = compute_mdl_edges(column, cohort.outcome, cohort.weights)
    return edges if len(edges) <= 2 else edges[:1]


def compute_supervised_or_median_edges(column: Column, cohort: Cohort) -> Sequence[float]:
    """Return the supervised edges, or else the median, which may matter in an interaction."""
    return compute_supervised_edges(column, cohort) or compute_equal_frequency_edges(column, 2)


def make_items(
    cohort: Cohort, discretizer: Discretizer, progress: Progress
) -> tuple[tuple[Condition, ...], tuple[str, ...]]:
    """Return the items in column order, and a note if any were dropped.

    Missing values have no item.
    """
    items: list[Condition] = []
    for column_index, column in enumerate(cohort.predictors.columns):
        progress.report(column_index / len(cohort.predictors.columns))
        if not column.type.is_ordered:
            present = column.levels[column.level_counts > 0]
            items += [Condition(column.name, (value,)) for value in present if len(present) > 1]
        elif edges := discretizer(column, cohort):
            bounds = pairwise(
                [-math.inf, *sorted({_round_edge(edge, column) for edge in edges}), math.inf]
            )
            items += [Condition(column.name, low=low, high=high) for low, high in bounds]
    if len(items) <= MAX_ITEMS:
        return tuple(items), ()
    note = (
        f"Of {len(items):,} possible conditions, only the {MAX_ITEMS} most associated with the "
        "outcome were tried. Remove attributes or merge values to try the others."
    )
    return _select_most_associated(items, cohort, progress), (note,)


def _round_edge(edge: float, column: Column) -> float:
    """Round `edge` to the fewest digits that move at most 0.1% of the rows across it."""
    values, cumulative_counts = (
        column.levels[column.level_counts > 0],
        np.cumsum(column.level_counts[column.level_counts > 0]),
    )
    if len(values) == 2:
        return float(values[0]) if np.isfinite(values[0]) else edge
    if column.type is ColumnType.DATE:
        return edge
    count_below = cumulative_counts[np.searchsorted(values, edge, "right") - 1]
    max_moved = min(
        cumulative_counts[-1] // _ROWS_PER_MOVED_ROW,
        count_below // 2,
        (cumulative_counts[-1] - count_below) // 2,
    )
    low, high = values[
        np.minimum(
            np.searchsorted(
                cumulative_counts, [count_below - max_moved, count_below + max_moved + 1]
            ),
            len(values) - 1,
        )
    ]
    rounded = (float(f"{edge:.{digits}g}") for digits in range(1, 13))
    return next((value for value in rounded if low < value < high), edge)


def _select_most_associated(
    items: Sequence[Condition], cohort: Cohort, progress: Progress
) -> tuple[Condition, ...]:
    """Return the `MAX_ITEMS` items with the highest chi-squared statistic against the class."""
    totals, tables = cohort.class_totals, []
    for name, group in groupby(items, lambda item: item.attribute):
        progress.raise_if_cancelled()
        column = cohort.predictors[name]
        upper_bounds = [item.high for item in group]
        if column.type.is_ordered:
            item_indices = np.searchsorted(upper_bounds, column.levels)
        else:
            item_indices = np.cumsum(column.level_counts > 0) - 1
        row_items = column.map_levels(item_indices + 1, 0)
        tables.append(cohort.count_by_class(row_items, len(upper_bounds) + 1, cohort.weights)[1:])
    counts = np.concatenate(tables)
    expected = counts.sum(axis=1, keepdims=True) * totals / totals.sum()
    chi_squared = ((counts - expected) ** 2 / np.where(expected > 0, expected, 1)).sum(axis=1)
    return tuple(
        items[index] for index in np.sort(np.argsort(-chi_squared, kind="stable")[:MAX_ITEMS])
    )
