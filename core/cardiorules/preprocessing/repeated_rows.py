"""Detection of patient identifiers and visit numbers from the way in which values repeat."""

from __future__ import annotations

import re

import numpy as np
from numpy.typing import NDArray

from cardiorules.arrays import FloatArray, IntArray
from cardiorules.data.cache import cache_weakly
from cardiorules.data.column import MISSING, Column
from cardiorules.data.dataset import Dataset
from cardiorules.data.schema import ColumnType
from cardiorules.preprocessing.identifiers import count_repeated_rows, detect_identifier_level
from cardiorules.preprocessing.measurements import find_measurement
from cardiorules.preprocessing.vocabulary import translate_keywords

_CARE_PROVIDER = re.compile("(hospital|centre|ward|doctor|physician|surgeon|operator)( id| code)?")
_MIN_PATIENT_COUNT = 15
_MIN_PAIR_COUNT, _MAX_PAIR_COUNT = 15, 400
_MAX_ROWS_PER_PATIENT = 12
_MAX_COMPARED_COLUMNS = 40
"""Bounds the work per candidate, so that the search is linear in the column count."""
_TOLERANCE = 0.3
"""In standard deviations, so that an age still agrees after a few years."""
_MAX_CATEGORIES = 12
_MAX_VISIT_COUNT = 50


@cache_weakly
def find_identifiers_by_shape(data: Dataset) -> tuple[str, ...]:
    """Return the columns whose values each name a few rows that agree on a patient's fixed facts.

    The column that best identifies patients is first. Any others hold labels, such as names.
    """
    candidates = [column for column in data.columns if _has_few_rows_per_value(column)]
    if not candidates:
        return ()
    compared = [c for c in data.columns if not detect_identifier_level(c)][:_MAX_COMPARED_COLUMNS]
    if not compared:
        return ()
    values = np.column_stack([_standardize_column(column) for column in compared])
    matches = [
        candidate
        for candidate in candidates
        if _has_fixed_facts(candidate, values, [c is not candidate for c in compared])
    ]
    if not matches:
        return ()
    best = max(matches, key=_count_values)
    labels = [
        column.name
        for column in matches
        if column is not best
        and column.type is not ColumnType.NUMERIC
        and _count_values(column) >= 0.7 * _count_values(best)
    ]
    return (best.name, *labels)


def is_visit_number(column: Column, groups: IntArray) -> bool:
    """Return whether `column` has a few values, none of which recurs within one of `groups`."""
    if not 2 <= len(column.levels) <= _MAX_VISIT_COUNT or column.missing_count:
        return False
    group_sizes = np.bincount(groups)
    repeated_count = len(groups) - len(group_sizes)
    if repeated_count < 2 * _MIN_PAIR_COUNT or _count_values(column) > group_sizes.max() + 1:
        return False
    distinct_count = len(np.unique(groups * len(column.levels) + column.codes))
    return len(groups) - distinct_count <= 0.01 * repeated_count


def _count_values(column: Column) -> int:
    return int(np.count_nonzero(column.level_counts))


def _has_few_rows_per_value(column: Column) -> bool:
    present_count = len(column) - column.missing_count
    if column.type is ColumnType.DATE or len(column.levels) < _MIN_PATIENT_COUNT:
        return False
    value_count = _count_values(column)
    # Twenty values with ten rows each are more likely categories than patients.
    max_rows_per_value = min(_MAX_ROWS_PER_PATIENT, value_count / 3)
    return (
        len(column) / 2 < present_count <= max_rows_per_value * value_count
        and count_repeated_rows(column) >= _MIN_PAIR_COUNT
        and (column.type is not ColumnType.NUMERIC or _has_assigned_numbers(column))
        and not find_measurement(column.name)
        and not _CARE_PROVIDER.fullmatch(translate_keywords(column.name))
    )


def _has_assigned_numbers(column: Column) -> bool:
    """Return whether the values are integers that are either long or nearly consecutive."""
    low, high = column.levels[[0, -1]]
    is_dense = 2 * len(column.levels) > high - low
    return bool(
        not (column.levels % 1).any()
        and low >= 0
        and ((high >= 1000 and (column.levels % 10).any()) or is_dense)
    )


def _standardize_column(column: Column) -> NDArray[np.float32]:
    """Return z-scores for a measurement and codes for a category. NaN is missing."""
    levels = np.arange(len(column.levels), dtype=np.float64)
    if column.type.is_ordered and _count_values(column) > _MAX_CATEGORIES:
        centered = column.levels - np.average(column.levels, weights=column.level_counts)
        levels = centered / np.sqrt(np.average(centered**2, weights=column.level_counts))
    scores: NDArray[np.float32] = column.map_levels(levels.astype(np.float32), np.nan)
    return scores


def _has_fixed_facts(candidate: Column, values: NDArray[np.float32], is_other: list[bool]) -> bool:
    """Compare pairs of rows with equal values of `candidate` against pairs with adjacent values.

    A column derived from a measurement agrees in both kinds of pair, and so does not count.
    """
    order = np.argsort(candidate.codes, kind="stable")
    order = order[candidate.codes[order] != MISSING]
    is_equal = np.diff(candidate.codes[order]) == 0

    def compute_differences(pair_indices: IntArray) -> NDArray[np.float32]:
        pair_indices = pair_indices[:: len(pair_indices) // _MAX_PAIR_COUNT + 1]
        differences: NDArray[np.float32] = (
            values[order[pair_indices]] - values[order[pair_indices + 1]]
        )
        return np.compress(is_other, np.abs(differences), axis=1)

    def compute_agreement(differences: NDArray[np.float32]) -> FloatArray:
        pair_counts = np.count_nonzero(~np.isnan(differences), axis=0)
        rates = np.count_nonzero(differences < _TOLERANCE, axis=0) / np.maximum(pair_counts, 1)
        return np.where(pair_counts >= _MIN_PAIR_COUNT - 1, rates, np.nan)

    within = compute_differences(np.flatnonzero(is_equal))
    # Exact copies of a row agree on every column, whichever one is the candidate.
    within = within[(within > 0).any(axis=1)]
    agreement = compute_agreement(within)
    chance = compute_agreement(compute_differences(np.flatnonzero(~is_equal)))
    fact_chances = np.maximum(chance[(agreement >= 0.9) & (chance <= 0.7)], 0.05)
    joint_chance = float(fact_chances.prod())
    if len(fact_chances) == 1:
        return joint_chance <= 0.3 and len(order) <= 6 * _count_values(candidate)
    return joint_chance <= 0.4
