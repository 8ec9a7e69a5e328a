"""Kernels that route rows through a fitted tree.

`values` has shape (attribute_count, row_count). It holds numbers or label codes, with NaN for a
missing value.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from cardiorules.arrays import FloatArray, IntArray
from cardiorules.models.tree._jit import (
    compile_inline,
    compile_kernel,
    count_trailing_zeros,
    prefetch,
)
from cardiorules.models.tree.nodes import (
    ALL_BRANCHES,
    BY_THRESHOLD,
    BY_VALUE,
    PROBABILITY_TOLERANCE,
    NodeArray,
)

UNKNOWN_LABEL = -1.0
"""The sentinel in `values` for a label that has no branch."""
_NO_BRANCH = -2
_BLOCK_SIZE = 62


@compile_inline
def _select_branch(node: Any, groups: IntArray, value: float) -> Any:
    if value != value:
        return node.missing
    if node.grouping == BY_THRESHOLD:
        return np.int32((value > node.threshold) | (node.strict & (value == node.threshold)))
    if value == UNKNOWN_LABEL:
        return _NO_BRANCH
    return int(value) if node.grouping == BY_VALUE else groups[node.grouping + int(value)]


@compile_kernel
def route_rows(
    nodes: NodeArray, groups: IntArray, values: FloatArray, terminal_nodes: IntArray
) -> None:
    """Fill `terminal_nodes` with each row's leaf, or the inner node where no one branch applies."""
    # Route a block of rows one level at a time, so that their memory loads overlap.
    for block_start in range(0, len(terminal_nodes), _BLOCK_SIZE):
        size = min(_BLOCK_SIZE, len(terminal_nodes) - block_start)
        for bit in range(size):
            terminal_nodes[block_start + bit] = 0
        active_mask = (1 << size) - 1
        while active_mask:
            remaining_mask = active_mask
            while remaining_mask:
                bit = count_trailing_zeros(remaining_mask)
                remaining_mask &= remaining_mask - 1
                row = np.uint64(block_start + bit)
                node = nodes[np.uint32(terminal_nodes[row])]
                branch = _NO_BRANCH
                if node.child_count:
                    branch = _select_branch(node, groups, values[np.uint32(node.attribute), row])
                if branch < 0:
                    active_mask ^= 1 << bit
                else:
                    terminal_nodes[row] = node.first_child + branch
                    prefetch(nodes[node.first_child + branch :])


@compile_inline
def _find_leaves(
    nodes: NodeArray,
    groups: IntArray,
    weights: FloatArray,
    values: FloatArray,
    row: int,
    node_buffer: IntArray,
    fractions: FloatArray,
) -> int:
    """Write the leaves that `row` reaches to `node_buffer`, and its `fractions` in each.

    Return the leaf count, which is 0 if a label has no branch.
    """
    # Leaves fill the buffers from the front; the stack of unvisited nodes grows from the back.
    leaf_count, stack_top = 0, len(node_buffer) - 1
    node_buffer[stack_top], fractions[stack_top] = 0, 1.0
    while stack_top < len(node_buffer):
        node, fraction = np.intp(node_buffer[stack_top]), fractions[stack_top]
        stack_top += 1
        branch = 0
        while nodes[node].child_count:
            branch = _select_branch(nodes[node], groups, values[nodes[node].attribute, row])
            if branch < 0:
                break
            node = nodes[node].first_child + branch
        if branch == _NO_BRANCH:
            return 0
        if branch == ALL_BRANCHES:
            first_child = nodes[node].first_child
            for child in range(first_child + nodes[node].child_count - 1, first_child - 1, -1):
                if weights[child] > 0:
                    stack_top -= 1
                    node_buffer[stack_top], fractions[stack_top] = (
                        child,
                        fraction * weights[child] / weights[node],
                    )
        else:
            node_buffer[leaf_count], fractions[leaf_count] = node, fraction
            leaf_count += 1
    return leaf_count


@compile_kernel
def average_leaf_values(
    nodes: NodeArray,
    groups: IntArray,
    weights: FloatArray,
    values: FloatArray,
    node_values: FloatArray,
    row_values: FloatArray,
    node_buffer: IntArray,
    fractions: FloatArray,
) -> None:
    """Fill `row_values` with the mean `node_values` of each row's leaves, or NaN if it has none.

    `weights` is each node's training weight. `node_buffer` and `fractions` need one item per node.
    """
    for row in range(len(row_values)):
        leaf_count = _find_leaves(nodes, groups, weights, values, row, node_buffer, fractions)
        for column in range(row_values.shape[1]):
            total = 0.0 if leaf_count else np.nan
            for i in range(leaf_count):
                total += fractions[i] * node_values[node_buffer[i], column]
            row_values[row, column] = total


@compile_kernel
def list_reached_leaves(
    nodes: NodeArray,
    groups: IntArray,
    weights: FloatArray,
    values: FloatArray,
    start: int,
    row_indices: IntArray,
    leaves: IntArray,
    fractions: FloatArray,
) -> tuple[int, int]:
    """Write (row, leaf, fraction) triples from row `start` until the buffers are full.

    Return the next row index and the number of triples written.
    """
    output_count, row = 0, start
    while row < values.shape[1] and output_count + len(nodes) <= len(row_indices):
        leaf_count = _find_leaves(
            nodes, groups, weights, values, row, leaves[output_count:], fractions[output_count:]
        )
        for i in range(output_count, output_count + leaf_count):
            row_indices[i] = row
        output_count += leaf_count
        row += 1
    return row, output_count


@compile_kernel
def sum_correct_weight(
    nodes: NodeArray,
    groups: IntArray,
    weights: FloatArray,
    values: FloatArray,
    labels: IntArray,
    row_weights: FloatArray,
    node_buffer: IntArray,
    scratch: FloatArray,
    probabilities: FloatArray,
) -> float:
    """Return the total weight of the rows classified correctly by the class `weights`.

    `node_buffer` and both rows of `scratch` need one item per node, `probabilities` one per class.
    """
    totals, fractions, class_count = scratch[0], scratch[1], len(probabilities)
    for node in range(len(nodes)):
        totals[node] = 0.0
        for label in range(class_count):
            totals[node] += weights[node, label]
    correct = 0.0
    for row in range(len(labels)):
        for label in range(class_count):
            probabilities[label] = 0.0
        for i in range(_find_leaves(nodes, groups, totals, values, row, node_buffer, fractions)):
            leaf = node_buffer[i]
            while totals[leaf] == 0:
                leaf = nodes[leaf].parent
            for label in range(class_count):
                probabilities[label] += fractions[i] * weights[leaf, label] / totals[leaf]
        best = 0
        for label in range(class_count):
            if probabilities[label] > probabilities[best] + PROBABILITY_TOLERANCE:
                best = label
        if best == labels[row]:
            correct += row_weights[row]
    return correct
