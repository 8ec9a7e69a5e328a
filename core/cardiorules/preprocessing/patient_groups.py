"""Grouping of rows by patient, from identifiers and duplicate rows.

The rows of one group stay on one side of every split.
"""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from cardiorules.arrays import IntArray
from cardiorules.data.cache import cache_weakly
from cardiorules.data.column import MISSING, Column
from cardiorules.data.dataset import Dataset
from cardiorules.data.schema import ColumnType
from cardiorules.preprocessing.identifiers import (
    IdentifierLevel,
    count_repeated_rows,
    detect_identifier_level,
    has_excess_repeats,
)
from cardiorules.preprocessing.labels import split_words

HashArray = NDArray[np.uint64]

_MIN_DUPLICATE_COUNT, _MIN_DUPLICATE_FRACTION = 5, 0.01
"""Fewer duplicates than this cannot affect a result."""
_MAX_CHANCE_MATCH_PROBABILITY = 0.1
_MIN_EXACT_MATCH_FRACTION = 0.6
_MIN_RATIO_TO_CHANCE = 3
_RARE_ROW_FRACTION = 0.25

_BIRTH = re.compile("birth|dob|born|γεννησ|geburt|naissance|nacimiento")
_SECONDS_PER_DAY = 86_400
_MIN_MONTH_DAYS = 27


@dataclass(frozen=True, eq=False)
class Duplicates:
    columns: tuple[Column, ...]
    """The columns on which rows are compared."""
    row_count: int

    @cached_property
    def count(self) -> int:
        """The number of rows that duplicate an earlier row."""
        if any(
            column.level_counts.max(initial=0) <= 1 >= column.missing_count
            for column in self.columns
        ):
            return 0
        return (
            _count_repeated_hashes(hash_rows(self.columns, self.row_count)) if self.columns else 0
        )

    @cached_property
    def group_ids(self) -> IntArray:
        """A group ID per row, equal for identical rows."""
        if not self.count:
            return np.arange(self.row_count)
        return factorize_keys(hash_rows(self.columns, self.row_count))

    @cached_property
    def exceeds_chance(self) -> bool:
        """Whether duplicates are far more frequent than chance matches between patients.

        Correlated columns produce more matches than independent ones, so a permutation test alone
        would flag any large survey. Chance matches, unlike true duplicates, also have common values
        and are partial much more often than exact, so both properties are tested too.
        """
        if self.count < max(_MIN_DUPLICATE_COUNT, _MIN_DUPLICATE_FRACTION * self.row_count):
            return False
        sorted_columns = sorted(self.columns, key=compute_match_probability)
        match_probabilities = np.cumprod(
            [compute_match_probability(column) for column in sorted_columns]
        )
        ignored_count = min(
            int(np.count_nonzero(match_probabilities > _MAX_CHANCE_MATCH_PROBABILITY)) + 1,
            len(sorted_columns) // 2,
        )
        if self.count < _MIN_EXACT_MATCH_FRACTION * _count_repeated_hashes(
            hash_rows(sorted_columns[ignored_count:], self.row_count)
        ):
            return False
        rarity = sum(_compute_self_information(column) for column in sorted_columns)
        rare_indices = np.flatnonzero(rarity >= np.quantile(rarity, 1 - _RARE_ROW_FRACTION))
        rare_duplicate_count = _count_repeated_hashes(
            hash_rows([column.take(rare_indices) for column in sorted_columns], len(rare_indices))
        )
        if (
            rare_duplicate_count / len(rare_indices)
            < _RARE_ROW_FRACTION * self.count / self.row_count
        ):
            return False
        rng = np.random.default_rng(0)
        shuffled_columns = [
            column.take(rng.permutation(self.row_count)) for column in sorted_columns
        ]
        return self.count > _MIN_RATIO_TO_CHANCE * _count_repeated_hashes(
            hash_rows(shuffled_columns, self.row_count)
        )


@cache_weakly
def find_duplicates(data: Dataset) -> Duplicates:
    """Compare rows on all columns except row and record numbers, which may be reassigned.

    A patient identifier is compared unless all its values are unique.
    """
    compared_columns = tuple(
        column
        for column in data.columns
        if detect_identifier_level(column) is IdentifierLevel.NONE
        or (
            detect_identifier_level(column) is not IdentifierLevel.ROW
            and column.level_counts.max() > 1
        )
    )
    return Duplicates(compared_columns, len(data))


def hash_rows(columns: Sequence[Column], row_count: int) -> HashArray:
    """Return a 64-bit hash of each row's codes."""
    rng = np.random.default_rng(0)
    keys = np.zeros(row_count, np.uint64)
    packed, packed_range = np.zeros(row_count, np.int32), 1
    for index, column in enumerate(columns):
        # Pack several low-cardinality columns losslessly before each 64-bit multiplication.
        packed *= len(column.levels) + 1
        packed += column.codes
        packed_range *= len(column.levels) + 1
        next_columns = columns[index + 1 : index + 2]
        if not next_columns or packed_range * (len(next_columns[0].levels) + 1) >= 2**31:
            hashes = packed.astype(np.uint64)
            hashes *= rng.integers(2**64, dtype=np.uint64) | np.uint64(1)
            keys += hashes
            packed[:], packed_range = 0, 1
    return keys


def factorize_keys(keys: HashArray | IntArray) -> IntArray:
    """Return consecutive IDs from 0 for the distinct `keys`, in order of first appearance."""
    _, first_indices, inverse = np.unique(keys, return_index=True, return_inverse=True)
    return np.argsort(np.argsort(first_indices))[inverse]


def compute_match_probability(column: Column) -> float:
    """Return the probability that two random rows have the same value in `column`."""
    frequencies = np.append(column.level_counts, column.missing_count) / len(column)
    return float(np.sort(frequencies**2).sum())


def find_patient_id(data: Dataset) -> str | None:
    """Return the column with the highest identifier level, breaking ties by repeated rows."""
    best_column = max(
        (c for c in data.columns if detect_identifier_level(c) >= IdentifierLevel.RECORD),
        key=lambda column: (detect_identifier_level(column), count_repeated_rows(column)),
        default=None,
    )
    if best_column is None or (
        detect_identifier_level(best_column) is IdentifierLevel.RECORD
        and not count_repeated_rows(best_column)
    ):
        best_column = next(filter(_has_repeated_birth_dates, data.columns), best_column)
    return None if best_column is None else best_column.name


def assign_patient_groups(
    identifier: Column | None, duplicate_group_ids: IntArray | None
) -> IntArray | None:
    """Return a group ID per row, linking rows that share an identifier or are duplicates.

    Return None if no group has more than one row.
    """
    groupings = [] if duplicate_group_ids is None else [factorize_keys(duplicate_group_ids)]
    if identifier is not None and count_repeated_rows(identifier):
        singleton_codes = len(identifier.levels) + np.arange(len(identifier))
        groupings.append(
            factorize_keys(np.where(identifier.codes == MISSING, singleton_codes, identifier.codes))
        )
    if not groupings or not len(groupings[0]):
        return None
    group_ids = groupings[0] if len(groupings) == 1 else _merge_groupings(*groupings)
    return group_ids if group_ids.max() + 1 < len(group_ids) else None


def _count_repeated_hashes(keys: HashArray) -> int:
    keys.sort()
    return int(np.count_nonzero(keys[1:] == keys[:-1]))


def _compute_self_information(column: Column) -> NDArray[np.float32]:
    """Return the self-information of each row's value in bits, up to an additive constant."""
    bits = -np.log2(
        np.maximum(np.append(column.level_counts, column.missing_count), 1), dtype=np.float32
    )
    return column.map_levels(bits[:-1], bits[-1])


def _has_repeated_birth_dates(column: Column) -> bool:
    """Return whether `column` holds birth dates that repeat far more often than by chance."""
    if column.type is not ColumnType.DATE or not _BIRTH.search("".join(split_words(column.name))):
        return False
    days = column.levels[column.level_counts > 0] / _SECONDS_PER_DAY
    # Dates truncated to the month also repeat between different patients.
    return (
        len(days) > 1
        and np.diff(days).min() < _MIN_MONTH_DAYS
        and has_excess_repeats(column, np.ptp(days))
    )


def _merge_groupings(first_ids: IntArray, second_ids: IntArray) -> IntArray:
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    row_count = len(first_ids)
    graph = coo_array(
        (np.ones(row_count, np.bool_), (first_ids, row_count + second_ids)),
        shape=(2 * row_count,) * 2,
    )
    return factorize_keys(connected_components(graph, directed=False)[1][first_ids])
