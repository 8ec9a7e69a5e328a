"""Numba kernels for the neighbour search of ReliefF.

`values` has shape (attribute_count, row_count), with the data rows sorted by class.
"""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from cardiorules.arrays import FloatArray, IntArray
from cardiorules.models.tree._jit import compile_inline, compile_kernel

# Single precision doubles the rows that one vector instruction compares.
Float32Array = NDArray[np.float32]


@compile_inline
def _compute_difference(value: Any, other_value: Any, missing_difference: Any) -> Any:
    difference = abs(value - other_value)
    difference = np.float32(1) if difference > np.float32(1) else difference
    return difference if difference == difference else missing_difference


@compile_inline
def _compute_distances(
    values: Float32Array, missing_differences: Float32Array, row: int, distances: Float32Array
) -> None:
    for other in range(len(distances)):
        distances[other] = 0
    for attribute in range(len(values)):
        attribute_values, value, missing_difference = (
            values[attribute],
            values[attribute, row],
            missing_differences[attribute],
        )
        for other in range(len(distances)):
            distances[other] += _compute_difference(
                value, attribute_values[other], missing_difference
            )
    distances[row] = np.inf


@compile_inline
def _find_nearest(distances: Float32Array, start: int, end: int, nearest: IntArray) -> int:
    """Fill `nearest` with the nearest rows in `start:end`, in order, and return their count."""
    neighbour_count, max_distance = 0, np.float32(np.inf)
    class_distances = distances[start:end]
    for other in range(len(class_distances)):
        distance = class_distances[other]
        if distance < max_distance:
            neighbour_count = min(neighbour_count + 1, len(nearest))
            rank = neighbour_count - 1
            while rank and distances[nearest[rank - 1]] > distance:
                nearest[rank] = nearest[rank - 1]
                rank -= 1
            nearest[rank] = start + other
            if neighbour_count == len(nearest):
                max_distance = distances[nearest[neighbour_count - 1]]
    return neighbour_count


@compile_kernel
def accumulate_weights(
    values: Float32Array,
    missing_differences: Float32Array,
    class_starts: IntArray,
    priors: FloatArray,
    row_weights: FloatArray,
    start: int,
    end: int,
    distances: Float32Array,
    nearest: IntArray,
    totals: FloatArray,
) -> None:
    """Add the ReliefF contributions of rows `start:end` to each attribute's entry in `totals`."""
    row_class = 0
    for row in range(start, end):
        while row >= class_starts[row_class + 1]:
            row_class += 1
        _compute_distances(values, missing_differences, row, distances)
        for code in range(len(priors)):
            neighbour_count = _find_nearest(
                distances, class_starts[code], class_starts[code + 1], nearest
            )
            if not neighbour_count or not priors[code]:
                continue
            factor = -1.0 if code == row_class else priors[code] / (1 - priors[row_class])
            for attribute in range(len(values)):
                attribute_values, difference = values[attribute], 0.0
                for rank in range(neighbour_count):
                    difference += _compute_difference(
                        attribute_values[row],
                        attribute_values[nearest[rank]],
                        missing_differences[attribute],
                    )
                totals[attribute] += row_weights[row] * factor * difference / neighbour_count
