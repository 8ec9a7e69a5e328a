"""The node dtype, and operations on node arrays.

The root is node 0. A node's children are contiguous and have higher indices than the node.
"""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from cardiorules.arrays import BoolArray, FloatArray, IntArray

NODE_DTYPE = np.dtype(
    [
        ("parent", np.int32),  # -1 at the root
        ("first_child", np.int32),  # the index of the first child
        ("child_count", np.int32),  # 0 at a leaf, where the fields below are undefined
        ("attribute", np.int32),  # an index into the tree's schema
        ("missing", np.int32),  # the branch for missing values, or ALL_BRANCHES
        ("grouping", np.int32),  # BY_THRESHOLD, BY_VALUE, or an offset into the tree's `groups`
        ("threshold", np.float64),  # infinite when only missing values take the second branch
        ("strict", np.bool_),  # whether the first branch is "<" rather than "≤"
    ],
    align=True,
)
NodeArray = NDArray[Any]

ALL_BRANCHES = -1
"""A missing value is distributed over all branches, as in C4.5."""
BY_THRESHOLD = -1
BY_VALUE = -2
"""One branch for each declared value."""
PROBABILITY_TOLERANCE = 1e-9
"""Classes whose probabilities differ by less are tied, and the first declared is selected."""


def sum_over_ancestors(nodes: NodeArray, values: NDArray[Any]) -> NDArray[Any]:
    """Return, for each node, the sum of `values` over itself and its ancestors."""
    # Pointer doubling: the number of iterations is logarithmic in the depth.
    totals = np.concatenate([values, np.zeros_like(values[:1])])
    ancestors = np.append(nodes["parent"], -1)
    while ancestors.max() >= 0:
        totals += totals[ancestors]
        ancestors = ancestors[ancestors]
    return totals[:-1]


def sum_over_descendants(nodes: NodeArray, values: FloatArray) -> FloatArray:
    """Return, for each node and column, the sum of `values` over itself and its descendants."""
    parents = nodes["parent"].tolist()
    columns = values.T.tolist()
    for totals in columns:
        for node in range(len(parents) - 1, 0, -1):
            totals[parents[node]] += totals[node]
    return np.ascontiguousarray(np.array(columns, np.float64).T)


def find_reachable_nodes(nodes: NodeArray) -> BoolArray:
    """Return a mask of the nodes that are reachable from the root after pruning."""
    parents = nodes["parent"]
    branch = np.arange(len(nodes)) - nodes["first_child"][parents]
    is_detached = (branch < 0) | (branch >= nodes["child_count"][parents])
    is_detached[0] = False
    if not is_detached.any():
        return np.ones(len(nodes), np.bool_)
    return np.asarray(sum_over_ancestors(nodes, is_detached.astype(np.int32)) == 0)


def renumber_nodes(nodes: NodeArray, keep_mask: BoolArray) -> NodeArray:
    """Return the nodes in `keep_mask`, in order, with parent and child indices updated."""
    new_indices = np.cumsum(keep_mask) - 1
    nodes = nodes.compress(keep_mask)
    nodes["parent"][1:] = new_indices[nodes["parent"][1:]]
    nodes["first_child"] = np.where(nodes["child_count"] > 0, new_indices[nodes["first_child"]], 0)
    return nodes


def traverse_depth_first(nodes: NodeArray) -> IntArray:
    """Return the node indices in preorder."""
    first_children, child_counts = nodes["first_child"].tolist(), nodes["child_count"].tolist()
    order, stack = [], [0]
    while stack:
        node = stack.pop()
        order.append(node)
        if child_counts[node]:
            stack.extend(
                range(first_children[node] + child_counts[node] - 1, first_children[node] - 1, -1)
            )
    return np.array(order, np.intp)
