"""Numba kernels that parse byte ranges into numbers and dictionary-encoded strings."""

from __future__ import annotations

import numba as nb
import numpy as np
from numpy.typing import NDArray

from cardiorules.arrays import FloatArray, IntArray
from cardiorules.jit import compile_cached

READONLY_BYTE_ARRAY = nb.types.Array(nb.uint8, 1, "C", readonly=True)
_INT32_ARRAY = nb.int32[::1]
_ZERO, _MINUS, _PLUS, _LOWER_E, _SPACE = b"0-+e "
_MIN_POWER, _MAX_POWER = -100, 100
_EXACT_POWERS = np.array([float(10**power) for power in range(23)])


def _compute_leading_bits(power: int) -> tuple[int, float]:
    """Return the top 64 bits of 10**power, rounded down, and the power of two that scales them."""
    scaled = (10 ** (power - _MIN_POWER) << 512) // 10**-_MIN_POWER
    shift = scaled.bit_length() - 64
    return scaled >> shift, 2.0 ** (shift - 512)


_POWERS = [_compute_leading_bits(power) for power in range(_MIN_POWER, _MAX_POWER + 1)]
_POWER_BITS = np.array([bits for bits, _ in _POWERS], np.uint64)
_POWER_SCALES = np.array([scale for _, scale in _POWERS])


@compile_cached((nb.uint64, nb.int64))
def _convert_long_decimal(digits: np.uint64, power: int) -> float:
    """Return digits × 10**power, correctly rounded, or NaN if the rounding is ambiguous.

    This is the first step of Lemire's method ("Number parsing at a gigabyte per second").
    """
    if not _MIN_POWER <= power <= _MAX_POWER:
        return np.nan
    if digits == 0:
        return 0.0
    one, half, low = np.uint64(1), np.uint64(32), np.uint64(0xFFFFFFFF)
    scale = _POWER_SCALES[power - _MIN_POWER] * 2.0**64
    while digits >> np.uint64(63) == 0:
        digits <<= one
        scale *= 0.5
    bits = _POWER_BITS[power - _MIN_POWER]
    cross = (digits >> half) * (bits & low) + ((digits & low) * (bits & low) >> half)
    other = (digits & low) * (bits >> half) + (cross & low)
    top = (digits >> half) * (bits >> half) + (cross >> half) + (other >> half)
    # The true product lies between top and top + 2, so both ends must round the same way.
    if np.float64(top) != np.float64(top + np.uint64(2)):
        return np.nan
    return float(np.float64(top) * scale)


@compile_cached(
    (
        READONLY_BYTE_ARRAY,
        _INT32_ARRAY,
        _INT32_ARRAY,
        nb.int64,
        nb.float64[::1],
        _INT32_ARRAY,
        _INT32_ARRAY,
        _INT32_ARRAY,
    ),
)
def encode_cells(
    text: NDArray[np.uint8],
    starts: IntArray,
    ends: IntArray,
    decimal: int,
    numbers: FloatArray,
    token_codes: IntArray,
    first_row_indices: IntArray,
    hash_table: IntArray,
) -> tuple[int, int]:
    """Parse the cells text[start:end], and return the token count and the unique token count.

    A number is stored in `numbers`, exactly as float() parses it. Any other cell is a token: it is
    NaN in `numbers`, and appends to `token_codes` an index into `first_row_indices`, which holds
    the first row of each unique token. Numbers that would lose digits (leading zeros, a 16-digit
    code) are tokens, as are all cells when `decimal` is 0. `hash_table` must be zeroed, and its
    size a power of two.
    """
    token_count = unique_count = 0
    for row in range(len(starts)):
        start, end = np.int64(starts[row]), np.int64(ends[row])
        number = np.nan
        first = start
        while first < end and text[np.uint64(first)] == _SPACE:
            first += 1
        if decimal != 0 and first < end:
            negative = text[first] == _MINUS
            offset = first = first + negative
            digits = np.uint64(0)
            point_offset = -1
            while offset < end:
                byte = text[np.uint64(offset)]
                if _ZERO <= byte <= _ZERO + 9 and digits < np.uint64(10**18):
                    digits = digits * np.uint64(10) + np.uint64(byte - _ZERO)
                elif byte == decimal and point_offset < 0:
                    point_offset = offset
                else:
                    break
                offset += 1
            integer_digits = (offset if point_offset < 0 else point_offset) - first
            power = 0 if point_offset < 0 else point_offset + 1 - offset
            if 2 < end - offset < 6 and text[offset] | 32 == _LOWER_E:
                sign = (text[offset + 1] == _PLUS) - np.int64(text[offset + 1] == _MINUS)
                exponent = 0
                offset += 2 * sign * sign
                while offset < end and _ZERO <= text[offset] <= _ZERO + 9:
                    exponent = exponent * 10 + text[offset] - _ZERO
                    offset += 1
                power += sign * exponent
            if offset == end and (
                integer_digits == 1 or (1 < integer_digits < 16 and text[first] != _ZERO)
            ):
                if power == 0:
                    number = float(digits)
                elif digits < np.uint64(2**53) and -22 <= power < 0:
                    number = float(digits) / _EXACT_POWERS[-power]
                else:
                    number = _convert_long_decimal(digits, power)
                if negative:
                    number = -number
        numbers[row] = number
        if number == number:
            continue

        hash_value = np.uint64(0)
        for offset in range(start, end):
            hash_value = (hash_value + text[offset] + np.uint64(1)) * np.uint64(0x9E3779B97F4A7C15)
        slot = np.int64(hash_value >> np.uint64(36)) & (len(hash_table) - 1)
        while hash_table[slot] != 0:
            other_row = first_row_indices[hash_table[slot] - 1]
            if ends[other_row] - starts[other_row] == end - start:
                offset, shift = start, starts[other_row] - start
                while offset < end and text[offset] == text[offset + shift]:
                    offset += 1
                if offset == end:
                    break
            slot = (slot + 1) & (len(hash_table) - 1)
        if hash_table[slot] == 0:
            first_row_indices[unique_count] = row
            unique_count += 1
            hash_table[slot] = unique_count
        token_codes[token_count] = hash_table[slot] - 1
        token_count += 1
    return token_count, unique_count
