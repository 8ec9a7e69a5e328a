"""Recovery of the decimal values of 32-bit floats."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from cardiorules.arrays import FloatArray, IntArray
from cardiorules.data.column import Column

# A decimal that a person typed has at most this many significant digits.
_MAX_TYPED_DIGITS = 10
_POWERS_OF_TEN = np.array([float(10**exponent) for exponent in range(23)])


def restore_decimal_values(column: Column) -> Column:
    """Replace each widened 32-bit float by its shortest decimal: 5.699999809265137 by 5.7.

    Each value is tested alone, since a file or DataFrame may already have widened its type.
    """
    levels = column.levels
    indices = (np.rint(levels) != levels).nonzero()[0]
    if len(indices):
        indices = indices[levels[indices].astype(np.float32) == levels[indices]]
    if len(indices):
        scaled = levels[indices] * 10.0 ** (
            _MAX_TYPED_DIGITS - _count_whole_digits(levels[indices])
        )
        indices = indices[np.abs(scaled - np.rint(scaled)) > 1e-3]
    if not len(indices):
        return column
    restored = levels.copy()
    restored[indices] = _find_shortest_decimals(levels[indices])
    if (restored[1:] > restored[:-1]).all():
        return replace(column, levels=restored)
    unique = Column.from_numbers(column.name, restored)
    return replace(column, codes=column.map_levels(unique.codes, -1), levels=unique.levels)


def _count_whole_digits(values: FloatArray) -> IntArray:
    return np.asarray(np.ceil(np.log10(np.abs(values))), np.intp)


def _find_shortest_decimals(values: FloatArray) -> FloatArray:
    """Return `values.astype(np.float32).astype(str).astype(float)`, mostly without any string."""
    narrowed, whole_digits = values.astype(np.float32), _count_whole_digits(values)
    decimals = values.copy()
    # Every 32-bit float has a decimal of 9 digits, and at most one of 6 digits or fewer.
    for digit_count in (9, 8, 7, 6):
        scales = _POWERS_OF_TEN.take(digit_count - whole_digits, mode="clip")
        rounded = np.rint(values * scales) / scales
        decimals = np.where(rounded.astype(np.float32) == narrowed, rounded, decimals)
    # Smaller values need an inexact scale, and a power of two has an asymmetric rounding interval.
    is_special = (9 - whole_digits >= len(_POWERS_OF_TEN)) | (np.abs(np.frexp(values)[0]) == 0.5)
    decimals[is_special] = narrowed[is_special].astype(str).astype(np.float64)
    return decimals
