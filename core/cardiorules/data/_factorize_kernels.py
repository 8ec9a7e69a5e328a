"""Factorization of numbers into codes that index their sorted unique values."""

from __future__ import annotations

import numba as nb
import numpy as np
from numpy.typing import NDArray

from cardiorules.arrays import FloatArray, IntArray
from cardiorules.jit import compile_cached

# Past this many distinct values the hash table leaves the cache, and sorting is as quick.
_MAX_HASHED_VALUES = 32_000
_BITS = nb.types.Array(nb.uint64, 1, "C", readonly=True)


def factorize_numbers(numbers: FloatArray) -> tuple[IntArray, FloatArray]:
    """Return each number's code (-1 for NaN) and the sorted unique values."""
    numbers = np.ascontiguousarray(numbers)
    capacity = min(len(numbers), _MAX_HASHED_VALUES)
    unique_bits = np.empty(capacity, np.uint64)
    unsorted_codes = np.empty(len(numbers), np.uint16)
    hash_table = np.zeros(4 << capacity.bit_length(), np.uint16)
    count = _factorize_by_hashing(numbers.view(np.uint64), hash_table, unique_bits, unsorted_codes)
    if count < 0:
        del unsorted_codes
        return _factorize_by_sorting(numbers, _sort_indices_approximately(numbers))
    unique_values = unique_bits[:count].view(np.float64)
    codes, levels = _factorize_by_sorting(unique_values, unique_values.argsort())
    return codes.take(unsorted_codes), levels


def _sort_indices_approximately(numbers: FloatArray) -> IntArray:
    """Return an argsort that is exact except among numbers that differ only in their low bits.

    The row index replaces those bits, since sort is several times faster than argsort.
    """
    bits, row_bits = numbers.view(np.int64), (1 << len(numbers).bit_length()) - 1
    keys = bits >> 63
    keys &= np.iinfo(np.int64).max
    keys ^= bits
    keys &= ~row_bits
    keys |= np.arange(len(numbers), dtype=np.int32)
    keys.sort()
    keys &= row_bits
    return keys


def _factorize_by_sorting(numbers: FloatArray, order: IntArray) -> tuple[IntArray, FloatArray]:
    ascending = numbers.take(order)
    if not _finish_sorting(ascending, order):
        return _factorize_by_sorting(numbers, numbers.argsort())
    codes = np.empty(len(numbers), np.int32)
    count = _assign_codes(ascending, order, codes)
    del order
    # Adding zero turns -0.0 into 0.0, and frees the unused end of the array.
    return codes.astype(np.min_scalar_type(-count - 1), copy=False), ascending[:count] + 0.0


@compile_cached((_BITS, nb.uint16[::1], nb.uint64[::1], nb.uint16[::1]))
def _factorize_by_hashing(
    bits: NDArray[np.uint64],
    hash_table: NDArray[np.uint16],
    unique_bits: NDArray[np.uint64],
    unsorted_codes: NDArray[np.uint16],
) -> int:
    """Fill `unique_bits` in order of appearance. Return the count, or -1 on overflow."""
    mask = np.uint64(len(hash_table) - 1)
    count = 0
    for row in range(len(bits)):
        key = bits[row]
        hash_value = (key ^ (key >> np.uint64(32))) * np.uint64(0x9E3779B97F4A7C15)
        slot = (hash_value >> np.uint64(40)) & mask
        while hash_table[slot] != 0 and unique_bits[hash_table[slot] - np.uint64(1)] != key:
            slot = (slot + np.uint64(1)) & mask
        if hash_table[slot] == 0:
            if count == len(unique_bits):
                return -1
            unique_bits[count] = key
            count += 1
            hash_table[slot] = count
        unsorted_codes[row] = hash_table[slot] - 1
    return count


@compile_cached((nb.float64[::1], nb.intp[::1]))
def _finish_sorting(ascending: FloatArray, order: IntArray) -> bool:
    """Insertion-sort both arrays in place. Return False if that takes too many moves."""
    moves_left = 8 * len(order)
    for index in range(1, len(order)):
        value, row, insert_index = ascending[index], order[index], index
        while insert_index > 0 and ascending[insert_index - 1] > value:
            ascending[insert_index], order[insert_index] = (
                ascending[insert_index - 1],
                order[insert_index - 1],
            )
            insert_index -= 1
        ascending[insert_index], order[insert_index] = value, row
        moves_left -= index - insert_index
        if moves_left < 0:
            return False
    return True


@compile_cached((nb.float64[::1], nb.intp[::1], nb.int32[::1]))
def _assign_codes(ascending: FloatArray, order: IntArray, codes: IntArray) -> int:
    """Fill `codes`, move the unique values to the front of `ascending`, and return their count."""
    count = 0
    for index in range(len(order)):
        value = ascending[index]
        if value != value:
            codes[order[index]] = -1
            continue
        if count == 0 or value != ascending[count - 1]:
            ascending[count] = value
            count += 1
        codes[order[index]] = count - 1
    return count
