"""Kernels that compute each row's key in a `CellTable` from raw values.

The inner loops have no branch and use unsigned indices, so that LLVM vectorizes them.
"""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from cardiorules.arrays import FloatArray, IntArray
from cardiorules.jit import compile_cached
from cardiorules.models.tree._jit import prefetch

_CACHE_LINE_BYTES = 64
_compile_kernel = compile_cached(error_model="numpy")


@_compile_kernel
def add_number_keys(
    matrix: NDArray[Any],
    checked_values: NDArray[Any],
    layouts: NDArray[Any],
    pairs: FloatArray,
    scratch: FloatArray,
    keys: IntArray,
) -> bool:
    """Add the cell times the stride of each column in `layouts` to `keys`.

    `checked_values` is the flattened `matrix`, or empty. Return False if it holds an infinity.
    The two rows of `scratch` have the size of a block.
    """
    values, totals = scratch[0], scratch[1]
    width = matrix.shape[1]
    part_size = len(values) * width // max(len(layouts), 1)
    for start in range(0, len(keys), len(values)):
        block, block_keys = matrix[start : start + len(values)], keys[start : start + len(values)]
        size = np.uint64(len(block))
        flat = checked_values[start * width : (start + len(block)) * width]
        has_infinity = False
        for i in range(np.uint64(len(flat))):
            has_infinity |= abs(flat[i]) == np.float32(np.inf)
        if has_infinity:
            return False
        for i in range(size):
            totals[i] = block_keys[i]
        for layout_index in range(len(layouts)):
            # Load a part of the next block while this column is processed.
            part_start = (start + len(block)) * width + layout_index * part_size
            part_end = min(part_start + part_size, len(checked_values))
            for offset in range(part_start, part_end, _CACHE_LINE_BYTES // matrix.itemsize):
                prefetch(checked_values[offset:])
            layout = layouts[layout_index]
            column, stride, high = layout.column, layout.stride, layout.high
            usual_low, usual_high, unusual_count = layout.usual_low, layout.usual_high, 0
            for i in range(size):
                values[i] = block[i, column]
            for i in range(size if layout.end > layout.usual_end else np.uint64(0)):
                unusual_count += (values[i] <= usual_low) | (values[i] >= usual_high)
            for pair in range(layout.cut_end, layout.end if unusual_count else layout.usual_end):
                raw_value, parsed_value = pairs[pair, 0], pairs[pair, 1]
                for i in range(size):
                    values[i] = parsed_value if values[i] == raw_value else values[i]
            for pair in range(layout.start, layout.cut_end):
                first_cut, second_cut = pairs[pair, 0], pairs[pair, 1]
                for i in range(size):
                    step = stride if values[i] <= high else 0.0
                    first_step = step if values[i] > first_cut else 0.0
                    totals[i] += first_step + (step if values[i] > second_cut else 0.0)
        for i in range(size):
            block_keys[i] = np.int32(totals[i])
    return True


@_compile_kernel
def add_level_keys(codes: IntArray, level_keys: IntArray, keys: IntArray) -> None:
    """Add `level_keys[code + 1]` to each row's key."""
    for i in range(np.uint64(len(keys))):
        keys[i] += level_keys[np.uint64(codes[i] + 1)]


@_compile_kernel
def count_above_edges(values: FloatArray, edges: FloatArray) -> tuple[int, int, int, int, int]:
    """Return the number of `values` above each of the five `edges`, in one pass."""
    edge_0, edge_1, edge_2, edge_3, edge_4 = edges[0], edges[1], edges[2], edges[3], edges[4]
    count_0 = count_1 = count_2 = count_3 = count_4 = 0
    for i in range(np.uint64(len(values))):
        count_0 += values[i] > edge_0
        count_1 += values[i] > edge_1
        count_2 += values[i] > edge_2
        count_3 += values[i] > edge_3
        count_4 += values[i] > edge_4
    return count_0, count_1, count_2, count_3, count_4


@_compile_kernel
def gather_rows(table: FloatArray, keys: IntArray, rows: FloatArray) -> bool:
    """Copy `table[keys]` to `rows`. Return False at the first row of zeros."""
    for i in range(np.uint64(len(keys))):
        key, total = np.uint32(keys[i]), 0.0
        if table.shape[1] == 2:  # a constant trip count is three times faster
            rows[i, 0], rows[i, 1] = table[key, 0], table[key, 1]
            total = table[key, 0] + table[key, 1]
        else:
            for column in range(np.uint64(table.shape[1])):
                rows[i, column] = table[key, column]
                total += table[key, column]
        if total == 0:
            return False
    return True
