"""The splitter of C4.5.

Variables named `entropy` hold weight × entropy, in bits.
"""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from cardiorules.arrays import IntArray
from cardiorules.models.tree._count_kernels import (
    BOTH_ROW,
    KNOWN_ROW,
    LEFT_ROW,
    add_to_histogram,
    compute_cut_statistics,
    compute_weighted_entropy,
    compute_x_log_x,
    select_histogram_columns,
    set_split,
    sum_branches,
    sum_known_weights,
    tabulate_column,
)
from cardiorules.models.tree._jit import (
    compile_inline,
    to_int64,
)
from cardiorules.models.tree.criteria import ScoreFunction
from cardiorules.models.tree.nodes import ALL_BRANCHES
from cardiorules.models.tree.workspace import NO_SPLIT, TOLERANCE, RecordArray, Workspace

_MIN_C45_GAP = 1e-5
_BOUND_STEP_WEIGHT = 0.5
_MAX_CACHED_WEIGHT = 1 / 16
# Adding this many cached cells takes as long as counting one value.
_CACHED_CELLS_PER_COUNT = 4
_HASH_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)


@compile_inline
def _find_run(entries: RecordArray, start: int, end: int) -> tuple[int, Any]:
    """Return where the entries with the weight of `entries[start]` end, and a hash of them."""
    weight, key = entries[start].weight, np.uint64(0)
    while start < end and entries[np.uint64(start)].weight == weight:
        entry = entries[np.uint64(start)]
        mixed = np.uint64((to_int64(entry.row) << 17) + 2 * entry.label + 1) * _HASH_MULTIPLIER
        key += (mixed ^ (mixed >> np.uint64(32))) * _HASH_MULTIPLIER
        start += 1
    return start, key


@compile_inline
def _count_run(workspace: Workspace, start: int, end: int, counts: IntArray) -> None:
    """Fill `counts` with the number of entries from `start` to `end` for each code and class."""
    for cell in range(len(counts)):
        counts[cell] = 0
    for i in range(start, end):
        entry = workspace.entries[np.uint64(i)]
        for j in range(len(workspace.columns)):
            column = workspace.columns[j]
            code = column.offset + workspace.codes[entry.row, column.attribute_index]
            counts[np.uint64(code * workspace.weights.shape[1] + entry.label)] += 1


@compile_inline
def _add_cached_run(workspace: Workspace, start: int, end: int, key: Any) -> bool:
    """Add a run of entries to the histogram. Return False, and add nothing, if `key` is new."""
    index = (key >> np.uint64(32)) % np.uint64(len(workspace.run_slots))
    slot, counts = workspace.run_slots[index], workspace.run_counts[index]
    if slot.key != key:
        slot.key, slot.is_counted = key, False
        return False
    if not slot.is_counted:
        _count_run(workspace, start, end, counts)
        slot.is_counted = True
    weight, class_count = workspace.entries[start].weight, workspace.weights.shape[1]
    for i in range(len(workspace.columns)):
        column = workspace.columns[i]
        if column.histogram_offset >= 0:
            source = counts[column.offset * class_count :]
            target = workspace.histogram[column.histogram_offset :]
            for cell in range((column.levels + 1) * class_count):
                target[cell] += weight * source[cell]
    return True


@compile_inline
def _fill_histogram_by_runs(workspace: Workspace, node: int, depth: int) -> None:
    """Fill the histogram, reusing the counts of long runs of small fractions.

    Every branch of a split gets a fraction of the same rows with missing values. Below a split on
    many labels, those rows are most of each node's entries, and recur in thousands of nodes.
    """
    node_state, entries = workspace.node_states[node], workspace.entries
    column_count = select_histogram_columns(workspace, node, depth)
    min_run_size = workspace.run_counts.shape[1] // (_CACHED_CELLS_PER_COUNT * max(column_count, 1))
    added_end = start = node_state.start
    while len(workspace.run_slots) and start + min_run_size < node_state.end:
        end, key = _find_run(entries, start, node_state.end)
        is_eligible = end - start > min_run_size and entries[start].weight < _MAX_CACHED_WEIGHT
        if is_eligible and _add_cached_run(workspace, start, end, key):
            add_to_histogram(workspace, added_end, start, column_count)
            added_end = end
        start = end
    add_to_histogram(workspace, added_end, node_state.end, column_count)


@compile_inline
def _can_outweigh_penalty(
    workspace: Workspace, column: Any, value_count: int, known: float, min_weight: float
) -> bool:
    """Return False if no cut's gain can exceed C4.5's penalty, the log of the number of cuts.

    Weight × entropy never falls when weight is added. No cut in a range therefore has less than the
    first cut's left side plus the last cut's right side, which saves the logarithms in between.
    """
    table, sides = workspace.count_table, workspace.side_weights
    levels, present_codes = workspace.levels[column.offset :], workspace.present_codes
    class_count, cut_count = table.shape[1], 0
    left = range_start = left_entropy = 0.0
    min_entropy = math.inf
    for label in range(class_count):
        sides[LEFT_ROW, label] = 0.0
    for table_row in range(np.uint64(1), np.uint64(value_count + 1)):
        weight = 0.0
        for label in range(class_count):
            weight += table[table_row, label]
        is_last = table_row == value_count
        starts_range = left + weight > range_start + _BOUND_STEP_WEIGHT or is_last
        if starts_range:
            for label in range(class_count):
                sides[BOTH_ROW, label] = sides[KNOWN_ROW, label] - sides[LEFT_ROW, label]
            right_entropy = compute_weighted_entropy(sides, to_int64(BOTH_ROW))[1]
            min_entropy = min(min_entropy, left_entropy + right_entropy)
        for label in range(class_count):
            sides[LEFT_ROW, label] += table[table_row, label]
        left += weight
        if starts_range:
            range_start, left_entropy = compute_weighted_entropy(sides, to_int64(LEFT_ROW))
        if min(left, known - left) > min_weight and not is_last:
            next_code = present_codes[table_row + np.uint64(1)]
            cut_count += levels[present_codes[table_row]] + _MIN_C45_GAP < levels[next_code]
    max_gain = compute_weighted_entropy(sides, to_int64(KNOWN_ROW))[1] - min_entropy
    return max_gain > math.log2(max(cut_count, 1))


@compile_inline
def _find_c45_cut(
    workspace: Workspace, node: int, column: Any, value_count: int, known: float, total: float
) -> tuple[float, float]:
    """Return a numeric `column`'s gain (0 if none), and weight × log weight over both sides."""
    present_codes, min_leaf, node_state = (
        workspace.present_codes,
        workspace.state[0].min_leaf,
        workspace.node_states[node],
    )
    min_weight = 0.1 * known / workspace.count_table.shape[1]
    min_weight = min_leaf if min_weight < min_leaf + TOLERANCE else min(min_weight, 25.0)
    known_count = node_state.end - node_state.start
    if total > known:
        known_count = 0
        for i in range(node_state.start, node_state.end):
            known_count += workspace.codes[workspace.entries[i].row, column.attribute_index] > 0
            if known_count > 2 * min_weight:
                break
    if min(known_count, known + 2 * TOLERANCE) < 2 * min_weight - TOLERANCE:
        return 0.0, 0.0
    # Fractions of rows with missing values can give a node of little weight thousands of cuts.
    if value_count > 4 * known / _BOUND_STEP_WEIGHT and not _can_outweigh_penalty(
        workspace, column, value_count, known, min_weight
    ):
        return 0.0, 0.0
    compute_cut_statistics(workspace, workspace.count_table[1:value_count], 0.0, 0.0)
    entropy, levels = (
        compute_weighted_entropy(workspace.side_weights, to_int64(KNOWN_ROW))[1],
        workspace.levels[column.offset :],
    )
    best, best_cut, valid_cut_count, margin = 0.0, 0, 0, TOLERANCE * total
    for cut in range(value_count - 1):
        left, gain = workspace.cut_statistics[0, cut], entropy - workspace.cut_statistics[1, cut]
        is_distinct = levels[present_codes[cut + 1]] + _MIN_C45_GAP < levels[present_codes[cut + 2]]
        if is_distinct and min(left, known - left) > min_weight - TOLERANCE:
            valid_cut_count += 1
            if gain > best + margin:
                best, best_cut = gain, cut
    if not valid_cut_count:
        return 0.0, 0.0
    column.below, column.above = present_codes[best_cut + 1], present_codes[best_cut + 2]
    left = workspace.cut_statistics[0, best_cut]
    return (best - math.log2(valid_cut_count)) / total, compute_x_log_x(left) + compute_x_log_x(
        known - left
    )


@compile_inline
def _find_code_below_midpoint(workspace: Workspace, column: Any) -> int:
    levels, below, above = workspace.levels[column.offset :], to_int64(column.below), column.above
    limit = (levels[below] + levels[above]) / 2 + TOLERANCE
    while above - below > 1:
        middle = (below + above) // 2
        below, above = (middle, above) if levels[middle] < limit else (below, middle)
    while not workspace.is_code_in_root[column.offset + below]:
        below -= 1
    return below


def find_c45_split(workspace: Workspace, node: int, criterion: ScoreFunction) -> float:
    """Find the split of largest gain ratio with at least average gain. Ignore `criterion`."""
    columns, depth, cardinality_limit = (
        workspace.columns,
        workspace.node_states[node].depth,
        0.3 * workspace.state[0].rows,
    )
    all_high_cardinality = True
    gain_sum, candidate_count, excluded_gain_sum, excluded_count = 0.0, 0, 0.0, 0
    _fill_histogram_by_runs(workspace, node, to_int64(depth))
    for i in range(len(columns)):
        column = columns[i]
        column.ratio = 0.0
        is_high_cardinality = (
            not column.is_ordered and column.levels > cardinality_limit - TOLERANCE
        )
        all_high_cardinality &= is_high_cardinality
        if column.constant_depth < depth or workspace.stop_flag[0]:
            continue
        value_count = tabulate_column(workspace, node, column)
        for table_row in range(1, value_count + 1 if node == 0 else 0):
            workspace.is_code_in_root[column.offset + workspace.present_codes[table_row]] = True
        if value_count < 2:
            column.constant_depth = depth
            continue
        known, missing = sum_known_weights(workspace, node)
        total = known + missing
        if column.is_ordered:
            gain, size_log_sum = _find_c45_cut(workspace, node, column, value_count, known, total)
            if gain < TOLERANCE:
                continue
        else:
            branch_entropy, size_log_sum, large_branch_count, _ = sum_branches(
                workspace, value_count
            )
            if large_branch_count < 2:
                continue
            gain = (
                compute_weighted_entropy(workspace.side_weights, to_int64(KNOWN_ROW))[1]
                - branch_entropy
            ) / total
        split_information = compute_x_log_x(total) - size_log_sum - compute_x_log_x(missing)
        column.gain, column.ratio = (
            gain,
            gain * total / split_information if split_information > TOLERANCE else 0.0,
        )
        if is_high_cardinality:
            excluded_gain_sum, excluded_count = excluded_gain_sum + gain, excluded_count + 1
        else:
            gain_sum, candidate_count = gain_sum + gain, candidate_count + 1
    if all_high_cardinality:
        gain_sum, candidate_count = excluded_gain_sum, excluded_count
    best, best_index = 0.0, -1
    for i in range(len(columns) if candidate_count else 0):
        if (
            columns[i].ratio > best + TOLERANCE
            and columns[i].gain >= gain_sum / candidate_count - 1e-3
        ):
            best, best_index = columns[i].ratio, i
    if best_index < 0:
        return NO_SPLIT
    column = columns[best_index]
    cut = _find_code_below_midpoint(workspace, column) if column.is_ordered else 0
    set_split(workspace, node, column, ALL_BRANCHES, cut, 0)
    workspace.nodes[node].threshold = workspace.node_states[node].low
    return 0.0
