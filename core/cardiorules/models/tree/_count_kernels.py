"""The count tables and entropies from which every splitter selects a split.

Variables named `entropy` hold weight × entropy, in bits.
"""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from cardiorules.arrays import FloatArray
from cardiorules.models.tree._jit import (
    PREFETCH_DISTANCE,
    compile_inline,
    count_trailing_zeros,
    prefetch,
    to_int64,
)
from cardiorules.models.tree.nodes import BY_THRESHOLD, BY_VALUE
from cardiorules.models.tree.workspace import TOLERANCE, Workspace

_MAX_DEPTH = np.iinfo(np.int32).max
# A histogram is faster than sorting up to this many cells per entry.
_CELLS_PER_ENTRY = 20
_MAX_INSERTION_SORT_SIZE = 40

_LOOKUP_SIZE = 1 << 14
_X_LOG_X = np.arange(_LOOKUP_SIZE) * np.log2(np.maximum(np.arange(_LOOKUP_SIZE), 1))

# Row indices in `Workspace.side_weights`. Rows 0 and 1 are passed to the criterion.
LEFT_ROW, KNOWN_ROW, BOTH_ROW = 2, 3, 4


@compile_inline
def _lookup_x_log_x(integer: int) -> float:
    # Numba embeds a copy of the table at each reference, so this is the only one.
    return float(_X_LOG_X[np.uint64(integer)])


@compile_inline
def compute_x_log_x(x: float) -> float:
    integer = to_int64(x)
    if integer == x and np.uint64(integer) < np.uint64(_LOOKUP_SIZE):
        return _lookup_x_log_x(integer)
    return x * math.log2(x) if x > 0 else 0.0


@compile_inline
def compute_weighted_entropy(table: FloatArray, table_row: int) -> tuple[float, float]:
    """Return the total weight of `table[table_row]`, and that weight × its entropy."""
    weight = log_sum = 0.0
    for code in range(table.shape[1]):
        weight += table[table_row, code]
        log_sum += compute_x_log_x(table[table_row, code])
    return weight, compute_x_log_x(weight) - log_sum


@compile_inline
def sort_keys(keys: Any, size: int, max_key: int, bucket_counts: Any) -> int:
    """Sort `keys` stably by their top 32 bits. Return the result's offset: 0 or `size`."""
    if size <= _MAX_INSERTION_SORT_SIZE:
        for i in range(1, size):
            key, j = keys[i], np.uint64(i)
            while j and keys[j - np.uint64(1)] > key:
                keys[j] = keys[j - np.uint64(1)]
                j -= np.uint64(1)
            keys[j] = key
        return 0
    bit_count = 1
    while max_key >> bit_count:
        bit_count += 1
    passes = (bit_count + 10) // 11 if size > 2048 else (bit_count + 6) // 7
    width = (bit_count + passes - 1) // passes
    mask, source = np.uint64((1 << width) - 1), 0
    for digit in range(passes):
        shift = np.uint64(32 + digit * width)
        for bucket in range(1 << width):
            bucket_counts[bucket] = 0
        for i in range(size):
            bucket_counts[(keys[np.uint64(source + i)] >> shift) & mask] += 1
        offset = size - source
        for bucket in range(1 << width):
            bucket_counts[bucket], offset = offset, offset + bucket_counts[bucket]
        for i in range(size):
            key = keys[np.uint64(source + i)]
            keys[bucket_counts[(key >> shift) & mask]] = key
            bucket_counts[(key >> shift) & mask] += 1
        source = size - source
    return source


@compile_inline
def select_histogram_columns(workspace: Workspace, node: int, depth: int) -> int:
    """Assign histogram cells to each column with few enough levels. Return the column count."""
    node_state, class_count = workspace.node_states[node], workspace.weights.shape[1]
    bucket_counts, histogram = workspace.bucket_counts, workspace.histogram
    used = column_count = 0
    for i in range(len(workspace.columns)):
        column = workspace.columns[i]
        column.histogram_offset = -1
        if column.constant_depth < depth:
            continue
        column.constant_depth = _MAX_DEPTH
        cells = (column.levels + 1) * class_count
        if cells <= min(
            _CELLS_PER_ENTRY * (node_state.end - node_state.start), len(histogram) - used
        ):
            column.histogram_offset = used
            bucket_counts[2 * column_count], bucket_counts[2 * column_count + 1] = (
                column.attribute_index,
                used,
            )
            used, column_count = used + cells, column_count + 1
    return column_count


@compile_inline
def add_to_histogram(workspace: Workspace, start: int, end: int, column_count: int) -> None:
    """Count the entries from `start` to `end` for all the selected columns, in one pass."""
    bucket_counts, histogram, codes = workspace.bucket_counts, workspace.histogram, workspace.codes
    class_count, last = workspace.weights.shape[1], end - 1
    for i in range(start, end if column_count else 0):
        prefetch(codes[workspace.entries[np.uint64(min(i + PREFETCH_DISTANCE, last))].row])
        entry = workspace.entries[np.uint64(i)]
        row, label, weight = entry.row, entry.label, entry.weight
        for j in range(column_count):
            code = codes[row, bucket_counts[np.uint64(2 * j)]]
            histogram[
                bucket_counts[np.uint64(2 * j + 1)] + code * np.uint64(class_count) + label
            ] += weight


@compile_inline
def fill_histogram(workspace: Workspace, node: int, depth: int) -> None:
    node_state, column_count = (
        workspace.node_states[node],
        select_histogram_columns(workspace, node, depth),
    )
    add_to_histogram(workspace, node_state.start, node_state.end, column_count)


@compile_inline
def _read_histogram(workspace: Workspace, column: Any, class_count: int) -> int:
    cells, table = (
        workspace.histogram[column.histogram_offset :],
        workspace.count_table.reshape(workspace.count_table.size),
    )
    table_row = 0
    for first in range(0, column.levels + 1, 63):
        # One bit per code in use, so that empty codes are skipped cheaply.
        used = to_int64(first == 0)
        for bit in range(min(63, column.levels + 1 - first)):
            weight = cells[np.uint64((first + bit) * class_count)]
            for label in range(1, class_count):
                weight += cells[np.uint64((first + bit) * class_count + label)]
            used |= to_int64(weight > 0) << bit
        while used:
            code = first + count_trailing_zeros(used)
            used &= used - 1
            for label in range(class_count):
                cell = np.uint64(code * class_count + label)
                table[np.uint64(table_row * class_count + label)], cells[cell] = cells[cell], 0.0
            workspace.present_codes[np.uint64(table_row)] = code
            table_row += 1
    return table_row - 1


@compile_inline
def tabulate_column(workspace: Workspace, node: int, column: Any) -> int:
    """Fill `count_table` and `present_codes` for `column`. Return the number of distinct codes."""
    table, keys, class_count = (
        workspace.count_table,
        workspace.sort_keys,
        workspace.count_table.shape[1],
    )
    if column.histogram_offset >= 0:
        # Given a constant, the compiler unrolls the loop over the classes.
        if class_count == 2:
            return _read_histogram(workspace, column, to_int64(2))
        return _read_histogram(workspace, column, class_count)
    entries = workspace.entries[workspace.node_states[node].start : workspace.node_states[node].end]
    attribute_index, size = column.attribute_index, len(entries)
    for i in range(size):
        code = workspace.codes[entries[i].row, attribute_index]
        keys[i] = (np.uint64(code) << np.uint64(32)) | np.uint64(i)
    first = sort_keys(keys, size, to_int64(column.levels), workspace.bucket_counts)
    cells = table.reshape(table.size)
    for cell in range((min(size, column.levels) + 1) * class_count):
        cells[cell] = 0.0
    table_row = last = np.uint64(0)
    for i in range(first, first + size):
        key = keys[np.uint64(i)]
        entry = entries[np.uint32(key)]
        table_row += np.uint64(key >> np.uint64(32) != last)
        last = key >> np.uint64(32)
        workspace.present_codes[table_row] = last
        table[table_row, entry.label] += entry.weight
    return to_int64(table_row)


@compile_inline
def sum_known_weights(workspace: Workspace, node: int) -> tuple[float, float]:
    """Store the class weights of the known values. Return the known and the missing weight."""
    known = missing = 0.0
    for label in range(workspace.count_table.shape[1]):
        workspace.side_weights[KNOWN_ROW, label] = (
            workspace.weights[node, label] - workspace.count_table[0, label]
        )
        known += workspace.side_weights[KNOWN_ROW, label]
        missing += workspace.count_table[0, label]
    return known, missing


@compile_inline
def _compute_two_class_cut_statistics(workspace: Workspace, class_weights: FloatArray) -> None:
    a, b = workspace.side_weights[LEFT_ROW, 0], workspace.side_weights[LEFT_ROW, 1]
    all_a, all_b = workspace.side_weights[BOTH_ROW, 0], workspace.side_weights[BOTH_ROW, 1]
    m, n = to_int64(all_a), to_int64(all_b)
    can_use_lookup = all_a + all_b < _LOOKUP_SIZE and m == all_a and n == all_b
    for cut in range(len(class_weights)):
        a, b = a + class_weights[cut, 0], b + class_weights[cut, 1]
        i, j = to_int64(a), to_int64(b)
        if can_use_lookup and i == a and j == b:
            entropy = _lookup_x_log_x(i + j) - _lookup_x_log_x(i) - _lookup_x_log_x(j)
            entropy += (
                _lookup_x_log_x(m - i + n - j) - _lookup_x_log_x(m - i) - _lookup_x_log_x(n - j)
            )
        else:
            entropy = compute_x_log_x(a + b) - compute_x_log_x(a) - compute_x_log_x(b)
            entropy += (
                compute_x_log_x(all_a - a + all_b - b)
                - compute_x_log_x(all_a - a)
                - compute_x_log_x(all_b - b)
            )
        workspace.cut_statistics[0, cut], workspace.cut_statistics[1, cut] = a + b, entropy


@compile_inline
def compute_cut_statistics(
    workspace: Workspace, class_weights: FloatArray, left_fraction: float, total_fraction: float
) -> None:
    """Fill `cut_statistics` for a cut after each row of `class_weights`.

    `left_fraction` of the missing weight counts on the left, and `total_fraction` on both sides.
    """
    sides, class_count = workspace.side_weights, class_weights.shape[1]
    for label in range(class_count):
        sides[LEFT_ROW, label] = left_fraction * workspace.count_table[0, label]
        sides[BOTH_ROW, label] = (
            sides[KNOWN_ROW, label] + total_fraction * workspace.count_table[0, label]
        )
    if class_count == 2:
        _compute_two_class_cut_statistics(workspace, class_weights)
        return
    left = total = 0.0
    for label in range(class_count):
        left, total = left + sides[LEFT_ROW, label], total + sides[BOTH_ROW, label]
    for cut in range(len(class_weights)):
        log_sum = 0.0
        for label in range(class_count):
            # A cut changes few classes' terms, so row 0 of `sides` caches them.
            if class_weights[cut, label] > 0 or cut == 0:
                left += class_weights[cut, label]
                sides[LEFT_ROW, label] += class_weights[cut, label]
                on_left = sides[LEFT_ROW, label]
                sides[0, label] = compute_x_log_x(on_left) + compute_x_log_x(
                    sides[BOTH_ROW, label] - on_left
                )
            log_sum += sides[0, label]
        workspace.cut_statistics[0, cut] = left
        workspace.cut_statistics[1, cut] = (
            compute_x_log_x(left) + compute_x_log_x(total - left) - log_sum
        )


@compile_inline
def sum_branches(workspace: Workspace, value_count: int) -> tuple[float, float, int, int]:
    """Return statistics of the split with one branch per value.

    They are the sums of weight × entropy and of weight × log weight, the number of branches that
    reach `min_leaf`, and the table row of largest weight.
    """
    branch_entropy = size_log_sum = max_weight = 0.0
    large_branch_count = heaviest = 0
    for table_row in range(1, value_count + 1):
        weight, entropy = compute_weighted_entropy(workspace.count_table, table_row)
        branch_entropy, size_log_sum = (
            branch_entropy + entropy,
            size_log_sum + compute_x_log_x(weight),
        )
        large_branch_count += weight > workspace.state[0].min_leaf - TOLERANCE
        if weight > max_weight + TOLERANCE:
            max_weight, heaviest = weight, table_row
    return branch_entropy, size_log_sum, large_branch_count, heaviest


@compile_inline
def set_split(
    workspace: Workspace, node: int, column: Any, missing: int, below: int, above: int
) -> None:
    """Set a split by value, or between codes `below` and `above`.

    If `above` is 0, the split separates known from missing values.
    """
    split, node_state = workspace.nodes[node], workspace.node_states[node]
    split.attribute, split.missing = column.attribute_index, missing
    split.grouping = BY_THRESHOLD if column.is_ordered else BY_VALUE
    node_state.child_count = 2 if column.is_ordered else column.levels
    node_state.cut, node_state.is_date = below if column.is_ordered else 1, column.is_date
    node_state.low = workspace.levels[column.offset + below]
    node_state.high = workspace.levels[column.offset + above] if above else math.inf
