"""The rows used for training or testing: predictors and a known class."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np

from cardiorules.arrays import BoolArray, FloatArray, IntArray
from cardiorules.data.dataset import Dataset
from cardiorules.data.outcome import Outcome


@dataclass(frozen=True, eq=False)
class Cohort:
    predictors: Dataset
    """Nominal, numeric and date columns, with the row weights."""
    outcome: Outcome
    """Never missing."""
    groups: IntArray | None = None
    """Rows with the same number (from 0) are one patient, and stay together in every split."""

    row_indices: IntArray | None = None
    """Each row's index in the source file, if there is one."""

    def __len__(self) -> int:
        return len(self.outcome)

    @property
    def event(self) -> int | None:
        return self.outcome.event

    @property
    def classes(self) -> tuple[str, ...]:
        return self.outcome.attribute.values

    @property
    def weights(self) -> FloatArray | None:
        return self.predictors.weights

    @property
    def class_totals(self) -> FloatArray:
        """The total row weight of each class."""
        totals = np.bincount(self.outcome.codes, self.weights, len(self.classes))
        return totals.astype(np.float64)

    @property
    def row_weights(self) -> FloatArray:
        """Each row's weight, which is 1 where the data gives none."""
        return np.ones(len(self)) if self.weights is None else self.weights

    def count_by_class(
        self, bin_indices: IntArray, bin_count: int, weights: FloatArray | None = None
    ) -> FloatArray:
        """Return the row count, or the sum of `weights`, with shape (bin_count, class_count)."""
        class_count = len(self.classes)
        flat_indices = bin_indices.astype(np.intp, copy=False) * class_count + self.outcome.codes
        return (
            np.bincount(flat_indices, weights, bin_count * class_count)
            .astype(np.float64)
            .reshape(bin_count, class_count)
        )

    def take(self, rows: IntArray | BoolArray) -> Cohort:
        return Cohort(
            self.predictors.take(rows),
            self.outcome.take(rows),
            None if self.groups is None else self.groups[rows],
            None if self.row_indices is None else self.row_indices[rows],
        )

    def select(self, names: Iterable[str]) -> Cohort:
        return replace(self, predictors=self.predictors.select(names))
