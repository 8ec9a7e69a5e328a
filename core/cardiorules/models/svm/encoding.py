"""SVM feature encoding: standardised numeric attributes and one-hot nominal attributes."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from cardiorules.arrays import FloatArray, IntArray
from cardiorules.data.column import Column
from cardiorules.data.dataset import Dataset

_MAX_Z_SCORE = 1e6
"""The clipping bound, in standard deviations. Larger values would not change the kernel."""


@dataclass(frozen=True, eq=False)
class FeatureEncoder:
    """Encodes a missing number as the training mean, and a missing or unknown label as zeros."""

    scales: dict[str, tuple[float, float, float]]
    """For each non-constant numeric attribute: (magnitude, mean / magnitude, SD / magnitude)."""
    category_codes: dict[str, IntArray]
    """The codes that each nominal attribute had in training."""

    @classmethod
    def from_dataset(cls, data: Dataset) -> FeatureEncoder:
        varying_columns = [
            c for c in data.columns if c.type.is_ordered and np.count_nonzero(c.level_counts) > 1
        ]
        return cls(
            {column.name: _compute_scale(column) for column in varying_columns},
            {c.name: np.flatnonzero(c.level_counts) for c in data.columns if not c.type.is_ordered},
        )

    def transform(self, data: Dataset) -> FloatArray:
        blocks = [np.zeros((len(data), 0))]
        for name, (magnitude, mean, std) in self.scales.items():
            column = data[name]
            row_indices = np.flatnonzero(column.codes >= 0)
            blocks.append(np.zeros((len(data), 1)))
            with np.errstate(over="ignore"):
                z_scores = (column.levels[column.codes[row_indices]] / magnitude - mean) / std
            blocks[-1][row_indices, 0] = np.clip(z_scores, -_MAX_Z_SCORE, _MAX_Z_SCORE)
        blocks += [
            data[name].codes[:, None] == codes for name, codes in self.category_codes.items()
        ]
        return np.hstack(blocks)


def compute_squared_distances(points: FloatArray, other_points: FloatArray) -> FloatArray:
    distances: FloatArray = (-2 * points) @ other_points.T
    distances += np.einsum("ij,ij->i", points, points)[:, None]
    distances += np.einsum("ij,ij->i", other_points, other_points)
    return distances


def _compute_scale(column: Column) -> tuple[float, float, float]:
    """Return (magnitude, mean, SD). Dividing by the magnitude avoids overflow and underflow."""
    values = column.levels[column.codes[column.codes >= 0]]
    magnitude = float(np.abs(values).max())
    return magnitude, float((values / magnitude).mean()), float((values / magnitude).std())
