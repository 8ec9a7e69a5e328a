"""A model's test predictions and their confusion matrix."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from cardiorules.arrays import BoolArray, FloatArray, IntArray
from cardiorules.data.outcome import Outcome
from cardiorules.stats.inference import compute_ratio
from cardiorules.stats.weighted import normalize_weights

UNCLASSIFIED = -1


@dataclass(frozen=True, eq=False)
class Predictions:
    """One entry for each test row. Scores are weighted; counts are of rows."""

    outcome: Outcome
    """The observed outcome of each row; missing for new patients."""
    predicted: IntArray
    """A class code, or `UNCLASSIFIED`."""
    probabilities: FloatArray
    groups: IntArray | None = None
    rule_indices: IntArray | None = None
    """Each row's leaf. Set only where a rule filter can leave the row unclassified."""
    weights: FloatArray | None = None
    """Each row's weight in scores and curves. Only their ratios matter."""

    @classmethod
    def concatenate(cls, parts: Sequence[Predictions]) -> Predictions:
        if len(parts) == 1:
            return parts[0]
        groups = [part.groups for part in parts if part.groups is not None]
        is_weighted = any(part.weights is not None for part in parts)
        return cls(
            parts[0].outcome.concatenate([part.outcome for part in parts[1:]]),
            np.concatenate([part.predicted for part in parts]),
            np.concatenate([part.probabilities for part in parts]),
            np.concatenate(groups) if groups else None,
            weights=np.concatenate([part.row_weights for part in parts]) if is_weighted else None,
        )

    def __len__(self) -> int:
        return len(self.outcome)

    @property
    def actual(self) -> IntArray:
        return self.outcome.codes

    @property
    def row_weights(self) -> FloatArray:
        """`weights`, or 1 for every row if there are none."""
        return np.ones(len(self)) if self.weights is None else self.weights

    @cached_property
    def relative_weights(self) -> FloatArray | None:
        """`weights` scaled to a mean of 1; None if every row has the same weight."""
        return normalize_weights(self.weights)

    @property
    def risks(self) -> FloatArray:
        """The probability of the event, or else of the predicted class; NaN if unclassified."""
        targets = self.predicted if self.outcome.event is None else self.outcome.event
        risks = self.probabilities[np.arange(len(self)), targets]
        return np.where(self.predicted == UNCLASSIFIED, np.nan, risks)

    @cached_property
    def classified(self) -> Predictions:
        """The subset of rows whose class is not `UNCLASSIFIED`."""
        is_classified = self.predicted != UNCLASSIFIED
        return self if is_classified.all() else self.take(is_classified)

    @cached_property
    def scored(self) -> Predictions:
        """The subset of rows that are classified and have a positive weight."""
        rows = self.classified
        return rows if rows.weights is None or rows.weights.all() else rows.take(rows.weights > 0)

    def take(self, rows: IntArray | BoolArray) -> Predictions:
        rows = np.flatnonzero(rows) if rows.dtype == np.bool_ else rows
        return Predictions(
            self.outcome.take(rows),
            self.predicted[rows],
            # Indexing the rows of a matrix is several times slower than `take`.
            self.probabilities.take(rows, axis=0),
            None if self.groups is None else self.groups[rows],
            None if self.rule_indices is None else self.rule_indices[rows],
            None if self.weights is None else self.weights[rows],
        )

    @cached_property
    def confusion_matrix(self) -> IntArray:
        """Counts of classified rows, indexed [predicted class, true class] as in the thesis."""
        return self._sum_by_cell(self.outcome.known_mask).astype(np.intp)

    @cached_property
    def weighted_confusion_matrix(self) -> FloatArray:
        """`confusion_matrix` with each row counted by its relative weight."""
        return self._sum_by_cell(self.relative_weights)

    def _sum_by_cell(self, weights: FloatArray | BoolArray | None) -> FloatArray:
        class_count = self.probabilities.shape[1]
        cells = (self.predicted.astype(np.intp) + 1) * class_count + self.actual
        sums = np.bincount(cells, weights, (class_count + 1) * class_count)
        return sums.astype(np.float64).reshape(-1, class_count)[1:]

    @property
    def correct(self) -> int:
        return int(self.confusion_matrix.trace())

    @property
    def incorrect(self) -> int:
        return int(self.confusion_matrix.sum()) - self.correct

    @property
    def unclassified(self) -> int:
        return int(np.count_nonzero(self.predicted == UNCLASSIFIED))

    @property
    def accuracy(self) -> float:
        """The weighted fraction of all test rows, including unclassified ones, that are correct."""
        total = len(self) if self.relative_weights is None else self.relative_weights.sum()
        return float(compute_ratio(self.weighted_confusion_matrix.trace(), total))
