"""Descriptive statistics of a cohort: counts, quartiles and histograms by class."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from cardiorules.arrays import FloatArray, IntArray
from cardiorules.data.anonymity import compute_inner_range
from cardiorules.data.column import MISSING, Column
from cardiorules.data.schema import Attribute, ColumnType
from cardiorules.io.parsing.dates import format_date
from cardiorules.preprocessing.ages import get_max_exact_value
from cardiorules.preprocessing.binning import compute_equal_frequency_edges, compute_quantiles
from cardiorules.preprocessing.labels import recode_column, to_nominal
from cardiorules.preprocessing.steps.discretize import Discretize

MAX_CATEGORIES = 12
_QUARTILE_BIN_COUNT = 4
_HISTOGRAM_BIN_COUNT = 24
_MIN_STEP_FRACTION = 0.002


@dataclass(frozen=True)
class Histogram:
    edges: FloatArray
    counts: IntArray
    """Row counts of shape (bin_count, class_count)."""
    outlier_count: int
    """The number of rows omitted as outliers, which would compress the other bins."""


def count_levels_by_class(column: Column, outcome: Column) -> IntArray:
    """Return row counts by level and class, with missing values as the last level.

    Rows with a missing `outcome` are not counted.
    """
    class_count = len(outcome.levels) + 1
    cell_indices = (column.codes.astype(np.intp) + 1) * class_count + outcome.codes + 1
    table = np.bincount(cell_indices, minlength=(len(column.levels) + 1) * class_count)
    return np.roll(table.reshape(-1, class_count)[:, 1:], -1, axis=0)


def reduce_cardinality(column: Column, max_count: int = MAX_CATEGORIES) -> Column:
    """Return `column` as nominal, with measurements in quartile bins and rare labels pooled."""
    if column.type.is_ordered and np.count_nonzero(column.level_counts) > max_count:
        edges = compute_equal_frequency_edges(column, _QUARTILE_BIN_COUNT)
        if column.type is ColumnType.NUMERIC:
            edges = tuple(_shorten_edge(edge, column.levels) for edge in edges)
        edges = tuple(dict.fromkeys(min(edge, get_max_exact_value(column)) for edge in edges))
        labels = Discretize(column.name, edges).labels
        if column.type is ColumnType.DATE:
            labels = (*(f"up to {format_date(edge)}" for edge in edges), "later")
        attribute = Attribute(column.name, ColumnType.NOMINAL, labels)
        return recode_column(column, attribute, np.searchsorted(edges, column.levels))
    if column.type is ColumnType.NUMERIC:
        return _pool_extreme_values(column)
    rare_count = len(column.levels) - max_count
    if column.type.is_ordered or rare_count <= 1:
        return to_nominal(column)
    common_codes = np.sort(np.argsort(-column.level_counts, kind="stable")[:max_count])
    codes = np.full(len(column.levels), max_count)
    codes[common_codes] = np.arange(max_count)
    labels = (
        *map(column.attribute.describe_value, column.levels[common_codes]),
        f"{rare_count:,} rarer values",
    )
    return recode_column(column, Attribute(column.name, ColumnType.NOMINAL, labels), codes)


def _shorten_edge(edge: float, levels: FloatArray) -> float:
    """Return a number with few decimals that splits `levels` as `edge` does."""
    index = int(np.searchsorted(levels, edge, "right"))
    if not 0 < index < len(levels):
        return edge
    low, high = levels[index - 1 : index + 1].tolist()
    candidates = (round(value, decimals) for decimals in range(10) for value in (low, edge))
    return next((float(value) for value in candidates if low <= value < high), edge)


def _pool_extreme_values(column: Column) -> Column:
    """Return the numeric `column` as nominal, with rare extremes and ages over 89 pooled."""
    values = column.levels[column.level_counts > 0]
    inner_range = compute_inner_range(column)
    if inner_range is None or np.isin(values, (0, 1)).all():
        return to_nominal(column)
    low, high = np.minimum(inner_range, get_max_exact_value(column)).tolist()
    pooled = to_nominal(Column.from_numbers(column.name, column.to_numbers().clip(low, high)))
    labels = list(pooled.attribute.values)
    labels[0] += " or less" * bool(values[0] < low)
    labels[-1] += " or more" * bool(values[-1] > high)
    attribute = replace(pooled.attribute, values=tuple(labels)).with_metadata(column.attribute)
    return Column.from_codes(attribute, pooled.codes)


def compute_quartiles(column: Column) -> list[float]:
    return compute_quantiles(column.levels, column.level_counts, [0.25, 0.5, 0.75])


def compute_histogram(column: Column, outcome: Column) -> Histogram:
    """Return an equal-width histogram whose bins are aligned to the precision of the values."""
    minimum, low, high, maximum = compute_quantiles(
        column.levels, column.level_counts, [0, 0.02, 0.98, 1]
    )
    margin = 2 * (high - low) or maximum - minimum
    present_values = column.levels[column.level_counts > 0]
    values = present_values[(present_values >= low - margin) & (present_values <= high + margin)]
    span = float(values[-1] - values[0]) or 1.0
    step = float(np.diff(values).min(initial=span))
    width = (
        max(step * round(span / _HISTOGRAM_BIN_COUNT / step), step)
        if step > span * _MIN_STEP_FRACTION
        else span / _HISTOGRAM_BIN_COUNT
    )
    edges = values[0] - step / 2 + width * np.arange(int((span + step / 2) // width) + 2)
    bin_indices = np.searchsorted(edges, column.levels, "right") - 1
    bin_indices[(column.levels < values[0]) | (column.levels > values[-1])] = MISSING
    attribute = Attribute(column.name, ColumnType.NOMINAL, tuple(map(str, edges[:-1])))
    binned = recode_column(column, attribute, bin_indices)
    return Histogram(
        edges,
        count_levels_by_class(binned, outcome)[:-1],
        binned.missing_count - column.missing_count,
    )
