"""The splitters of the binary tree and the thesis tree.

Variables named `entropy` hold weight × entropy, in bits.
"""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from cardiorules.arrays import FloatArray
from cardiorules.models.tree._count_kernels import (
    BOTH_ROW,
    LEFT_ROW,
    compute_cut_statistics,
    compute_weighted_entropy,
    fill_histogram,
    set_split,
    sort_keys,
    sum_branches,
    sum_known_weights,
    tabulate_column,
)
from cardiorules.models.tree._jit import (
    compile_inline,
    to_int64,
)
from cardiorules.models.tree.criteria import ScoreFunction
from cardiorules.models.tree.workspace import NO_SPLIT, TOLERANCE, Workspace

_SCORE_TOLERANCE = 1e-12


@compile_inline
def _find_best_cut(
    workspace: Workspace,
    class_weights: FloatArray,
    known: float,
    missing: float,
    entropy: float,
    criterion: ScoreFunction,
) -> tuple[float, float, int, int]:
    """Find the best cut after a row of `class_weights`.

    Return its score, information gain, number of preceding rows, and branch for missing values.
    """
    sides, uses_score, total = (
        workspace.side_weights,
        workspace.state[0].uses_score,
        known + missing,
    )
    min_weight = max(workspace.state[0].min_leaf - TOLERANCE, _SCORE_TOLERANCE * total)
    best, best_gain, best_cut, best_branch, scale = -math.inf, 0.0, 0, 0, 1 / total
    for branch in range(2 if missing > 0 else 1):
        compute_cut_statistics(workspace, class_weights, 1.0 - branch, 1.0)
        for label in range(class_weights.shape[1] if uses_score else 0):
            sides[0, label] = (1.0 - branch) * workspace.count_table[0, label]
        for cut in range(len(class_weights)):
            for label in range(class_weights.shape[1] if uses_score else 0):
                sides[0, label] += class_weights[cut, label]
                sides[1, label] = sides[BOTH_ROW, label] - sides[0, label]
            left, gain = (
                workspace.cut_statistics[0, cut],
                (entropy - workspace.cut_statistics[1, cut]) * scale,
            )
            if min(left, total - left) < min_weight:
                continue
            score = criterion(sides[:2], gain) if uses_score else gain
            if score > best + _SCORE_TOLERANCE:
                best, best_gain, best_cut, best_branch = score, gain, cut + 1, branch
    if missing == 0 and best_cut:
        best_branch = int(2 * workspace.cut_statistics[0, best_cut - 1] < known - TOLERANCE)
    return best, best_gain, best_cut, best_branch


@compile_inline
def _sort_by_class_fraction(workspace: Workspace, value_count: int, label: int) -> None:
    """Append a copy of the value rows to `count_table`, sorted by the fraction of class `label`."""
    table, keys = workspace.count_table, workspace.sort_keys
    for table_row in range(1, value_count + 1):
        weight = 0.0
        for other_label in range(table.shape[1]):
            weight += table[table_row, other_label]
        rank = np.uint64(table[table_row, label] / weight * (1 << 27) + 0.5)
        keys[table_row - 1] = (rank << np.uint64(32)) | np.uint64(table_row)
    first = sort_keys(keys, value_count, to_int64(1 << 27), workspace.bucket_counts)
    for i in range(value_count):
        table_row = np.uint32(keys[first + i])  # type: ignore[assignment]
        workspace.present_codes[value_count + 1 + i] = workspace.present_codes[table_row]
        for other_label in range(table.shape[1]):
            table[value_count + 1 + i, other_label] = table[table_row, other_label]


def find_binary_split(workspace: Workspace, node: int, criterion: ScoreFunction) -> float:
    """Find the best binary split, at a threshold or between two groups of values.

    Its priority is the node's weight × the information gain.
    """
    state, present_codes, class_count = (
        workspace.state[0],
        workspace.present_codes,
        workspace.count_table.shape[1],
    )
    total, entropy = compute_weighted_entropy(workspace.weights, node)
    best, priority = -math.inf, NO_SPLIT
    fill_histogram(workspace, node, to_int64(0))
    for i in range(len(workspace.columns)):
        if workspace.stop_flag[0]:
            break
        column = workspace.columns[i]
        value_count = tabulate_column(workspace, node, column)
        known, missing = sum_known_weights(workspace, node)
        # The cut after the last value separates the missing values.
        cut_count = value_count if missing > 0 else value_count - 1
        for label in range(1 if column.is_ordered or class_count == 2 else class_count):
            first = 1 if column.is_ordered else value_count + 1
            if not column.is_ordered:
                _sort_by_class_fraction(workspace, value_count, label)
            class_weights = workspace.count_table[first : first + cut_count]
            score, gain, cut, branch = _find_best_cut(
                workspace, class_weights, known, missing, entropy, criterion
            )
            if score <= best + _SCORE_TOLERANCE or gain <= _SCORE_TOLERANCE:
                continue
            best, priority = score, gain * total
            above = present_codes[first + cut] if cut < value_count else 0
            set_split(workspace, node, column, branch, present_codes[first + cut - 1], above)
            if not column.is_ordered:
                _set_groups(workspace, node, column, value_count, cut, known)
    if priority > 0 and workspace.nodes[node].grouping >= 0:
        state.groups += workspace.node_states[node].cut
    return priority


@compile_inline
def _set_groups(
    workspace: Workspace, node: int, column: Any, value_count: int, cut: int, known: float
) -> None:
    """Group the sorted values on each side of `cut`. Absent values join the larger group."""
    start, split, node_state = (
        workspace.state[0].groups,
        workspace.nodes[node],
        workspace.node_states[node],
    )
    left, first_value_row = 0.0, value_count + 1
    for table_row in range(value_count + 1, 2 * value_count + 1):
        if table_row <= value_count + cut:
            for label in range(workspace.count_table.shape[1]):
                left += workspace.count_table[table_row, label]
        if workspace.present_codes[table_row] == workspace.present_codes[1]:
            first_value_row = table_row
    # The group with the first declared value comes first.
    swap = int(first_value_row > value_count + cut)
    for code in range(column.levels):
        workspace.groups[start + code] = int(2 * left < known - TOLERANCE) ^ swap
    for i in range(value_count):
        workspace.groups[start + workspace.present_codes[value_count + 1 + i] - 1] = (
            int(i >= cut) ^ swap
        )
    split.grouping, split.missing = start, split.missing ^ swap
    node_state.child_count, node_state.cut = 2, column.levels


@compile_inline
def _is_repeated_row(table: FloatArray, table_row: int) -> bool:
    """Return whether an earlier value has the same class weights as `table_row`."""
    for earlier_row in range(1, table_row):
        label = 0
        while label < table.shape[1] and table[earlier_row, label] == table[table_row, label]:
            label += 1
        if label == table.shape[1]:
            return True
    return False


@compile_inline
def _score_multiway_split(
    workspace: Workspace,
    value_count: int,
    missing: float,
    total: float,
    entropy: float,
    criterion: ScoreFunction,
) -> tuple[float, int]:
    """Return the score with one branch per value, and the table row that missing values join."""
    table, sides, uses_score = (
        workspace.count_table,
        workspace.side_weights,
        workspace.state[0].uses_score,
    )
    branch_entropy, _, large_branch_count, heaviest = sum_branches(workspace, value_count)
    best, best_row = -math.inf, 0
    if large_branch_count < 2:
        return best, best_row
    for table_row in range(
        1 if missing > 0 else heaviest, (value_count if missing > 0 else heaviest) + 1
    ):
        # The criterion reads every row, so scoring each of many rare labels takes quadratic time.
        if uses_score and missing > 0 and _is_repeated_row(table, table_row):
            continue
        other_entropy = branch_entropy - compute_weighted_entropy(table, table_row)[1]
        for label in range(table.shape[1]):
            sides[LEFT_ROW, label] = table[table_row, label]
            table[table_row, label] += table[0, label]
        gain = (entropy - other_entropy - compute_weighted_entropy(table, table_row)[1]) / total
        score = criterion(table[1 : value_count + 1], gain) if uses_score else gain
        for label in range(table.shape[1]):
            table[table_row, label] = sides[LEFT_ROW, label]
        if score > best + _SCORE_TOLERANCE:
            best, best_row = score, table_row
    return best, best_row


def find_thesis_split(workspace: Workspace, node: int, criterion: ScoreFunction) -> float:
    """Find the best split by value or at a threshold, with no minimum gain."""
    present_codes, depth = workspace.present_codes, workspace.node_states[node].depth
    total, entropy = compute_weighted_entropy(workspace.weights, node)
    best = -math.inf
    fill_histogram(workspace, node, to_int64(depth))
    for i in range(len(workspace.columns)):
        column = workspace.columns[i]
        if column.constant_depth < depth or workspace.stop_flag[0]:
            continue
        value_count = tabulate_column(workspace, node, column)
        if value_count < 2:
            column.constant_depth = depth
            continue
        known, missing = sum_known_weights(workspace, node)
        if column.is_ordered:
            score, _, cut, branch = _find_best_cut(
                workspace, workspace.count_table[1:value_count], known, missing, entropy, criterion
            )
        else:
            score, table_row = _score_multiway_split(
                workspace, value_count, missing, total, entropy, criterion
            )
            cut, branch = 1, present_codes[table_row] - 1
        if score > best + _SCORE_TOLERANCE:
            best = score
            set_split(workspace, node, column, branch, present_codes[cut], present_codes[cut + 1])
    return 0.0 if best > -math.inf else NO_SPLIT
