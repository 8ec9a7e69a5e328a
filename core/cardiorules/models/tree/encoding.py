"""A cohort encoded once for tree growth, then sampled or reweighted for each tree."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cardiorules.arrays import FloatArray, IntArray
from cardiorules.data.cohort import Cohort
from cardiorules.data.column import MISSING, Column
from cardiorules.data.schema import ColumnType, Schema
from cardiorules.models.tree.workspace import COLUMN_DTYPE, ENTRY_DTYPE

# With a power of two, the rows of a block would compete for the same cache sets.
_BLOCK_ROW_COUNT = 8224


@dataclass(frozen=True, eq=False)
class EncodedCohort:
    cohort: Cohort
    schema: Schema
    codes: NDArray[np.unsignedinteger[Any]]
    """Row-major (row_count, attribute_count), so one pass fills every histogram. 0 is missing."""
    columns: NDArray[Any]
    levels: FloatArray
    """The numeric value of each code, starting at each column's `offset`."""

    @classmethod
    def from_cohort(cls, cohort: Cohort) -> EncodedCohort:
        predictors = cohort.predictors.columns
        compacted = [_drop_absent_levels(column) for column in predictors]
        level_counts = np.array([len(levels) for _, levels in compacted], np.int64)
        columns = np.zeros(len(predictors), COLUMN_DTYPE)
        columns["attribute_index"] = np.arange(len(predictors))
        columns["levels"] = level_counts
        columns["offset"] = np.cumsum(level_counts + 1) - level_counts - 1
        columns["is_ordered"] = [column.type.is_ordered for column in predictors]
        columns["is_date"] = [column.type is ColumnType.DATE for column in predictors]

        code_dtype = np.uint16 if level_counts.max(initial=0) < 1 << 16 else np.uint32
        codes = np.empty((len(cohort), len(predictors)), code_dtype)
        block = np.empty((len(predictors), min(len(cohort), _BLOCK_ROW_COUNT)), code_dtype)
        for start in range(0, len(cohort), _BLOCK_ROW_COUNT):
            row_slice = slice(start, start + _BLOCK_ROW_COUNT)
            block_codes = block[:, : len(codes[row_slice])]
            for column_codes, column, (recoding, _) in zip(
                block_codes, predictors, compacted, strict=True
            ):
                column_codes[:] = (
                    column.codes[row_slice]
                    if recoding is None
                    else recoding[column.codes[row_slice]]
                )
            block_codes += 1  # wraps MISSING round to 0
            codes[row_slice] = block_codes.T
        # Each column starts with a placeholder for code 0.
        numbers = [
            np.zeros(0),
            *(part for _, levels in compacted for part in (np.zeros(1), levels)),
        ]
        return cls(cohort, cohort.predictors.schema, codes, columns, np.concatenate(numbers))

    def make_sample(
        self,
        row_indices: IntArray | None = None,
        weights: FloatArray | None = None,
        soft_labels: FloatArray | None = None,
    ) -> TrainingSample:
        """Return a sample of `row_indices` (default: all; may repeat), without zero-weight rows.

        `weights` replaces the cohort's row weights. `soft_labels` replaces each row's class with
        class probabilities. Both are indexed by cohort row.
        """
        selected_rows = np.arange(len(self.cohort)) if row_indices is None else row_indices
        weights = self.cohort.weights if weights is None else weights
        if weights is not None:
            selected_rows = selected_rows[weights[selected_rows] > 0]
        class_count = len(self.cohort.classes)
        entries = np.empty(
            (len(selected_rows), 1 if soft_labels is None else class_count), ENTRY_DTYPE
        )
        outcomes = self.cohort.outcome.codes[selected_rows]
        entries["row"] = selected_rows[:, None]
        entries["weight"] = 1.0 if weights is None else weights[selected_rows, None]
        if soft_labels is None:
            entries["label"] = entries["count_label"] = outcomes[:, None]
            return TrainingSample(self, entries.ravel())
        probabilities = soft_labels.take(selected_rows, axis=0)
        entries["weight"] *= probabilities
        entries["label"] = np.arange(class_count)
        entries["count_label"] = class_count
        entries["count_label"][np.arange(len(selected_rows)), probabilities.argmax(axis=1)] = (
            outcomes
        )
        flat = entries.ravel()
        return TrainingSample(self, flat if flat["weight"].all() else flat[flat["weight"] > 0])


@dataclass(frozen=True, eq=False)
class TrainingSample:
    """The training entries of one tree. The builder does not modify them."""

    encoded: EncodedCohort
    entries: NDArray[Any]


def _drop_absent_levels(column: Column) -> tuple[IntArray | None, FloatArray]:
    """Return the new code of each level (None if unchanged), and the value of each code."""
    if not column.type.is_ordered:
        return None, np.zeros(len(column.levels))
    if len(column.levels) <= len(column):
        return None, column.levels
    # Drop absent levels, so that a small subset does not allocate for all of a large table's.
    present = column.level_counts > 0
    return np.append(np.cumsum(present, dtype=np.int32) - 1, MISSING), column.levels[present]
