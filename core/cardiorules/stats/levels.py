"""Sorting and factorizing arrays that may hold few distinct values, such as a tree's risks."""

from __future__ import annotations

import numpy as np

from cardiorules.arrays import FloatArray, IntArray

_MAX_FEW_LEVELS = 256
_SAMPLE_SIZE = 2000


def factorize_values(values: FloatArray) -> tuple[FloatArray, IntArray]:
    """Return `np.unique(values, return_inverse=True)`."""
    return _factorize_few_values(values) or np.unique(values, return_inverse=True)


def argsort_stably(values: FloatArray) -> IntArray:
    """Return `np.argsort(values, kind="stable")`, by a radix sort if the levels are few."""
    if factors := _factorize_few_values(values):
        return np.argsort(factors[1].astype(np.uint8), kind="stable")
    return np.argsort(values, kind="stable")


def _factorize_few_values(values: FloatArray) -> tuple[FloatArray, IntArray] | None:
    """Return None if `values` is short, or has more than `_MAX_FEW_LEVELS` levels."""
    stride = len(values) // _SAMPLE_SIZE
    if not stride or len(np.unique(values[::stride])) > _MAX_FEW_LEVELS:
        return None
    levels = np.unique(values)
    return (levels, levels.searchsorted(values)) if len(levels) <= _MAX_FEW_LEVELS else None
