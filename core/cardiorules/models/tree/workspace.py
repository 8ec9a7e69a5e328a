"""The structured dtypes and buffers of the builder kernels."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from cardiorules.arrays import FloatArray, IntArray
from cardiorules.models.tree.criteria import ScoreFunction
from cardiorules.models.tree.nodes import NodeArray

RecordArray = NDArray[Any]

TOLERANCE = 1e-6
"""Weights, and C4.5's scores, that differ by less are equal."""

# A row, or the fraction of it assigned to one class or branch.
# Indices are unsigned, so that numba omits the check for negative indices.
ENTRY_DTYPE = np.dtype(
    [
        ("row", np.uint32),
        ("label", np.uint16),
        ("count_label", np.uint16),  # the class for row counts; class_count if not counted
        ("weight", np.float64),
    ],
    align=True,
)

COLUMN_DTYPE = np.dtype(
    [
        ("attribute_index", np.uint32),  # among the cohort's predictors
        ("levels", np.int32),
        ("offset", np.int64),  # of its code 0, in the arrays indexed by code
        ("is_ordered", np.bool_),
        ("is_date", np.bool_),
        # The remaining fields are the split search's state at the current node.
        ("constant_depth", np.int32),  # the depth at which it became constant on this path
        ("histogram_offset", np.int32),  # -1 if the column is sorted instead
        ("below", np.int32),  # the codes on either side of its best cut
        ("above", np.int32),
        ("gain", np.float64),
        ("ratio", np.float64),
    ],
    align=True,
)

# Per-node state that exists only during growth and pruning.
NODE_STATE_DTYPE = np.dtype(
    [
        ("start", np.int64),  # its own entries
        ("end", np.int64),
        ("shared_start", np.int64),  # the parent's missing-value entries
        ("shared_end", np.int64),
        ("shared_fraction", np.float64),
        ("free_start", np.int64),  # `entries` is free from here on
        ("priority", np.float64),  # split priority in growth; estimated errors in pruning
        ("low", np.float64),  # the numbers on either side of its cut
        ("high", np.float64),
        ("cut", np.int32),  # the last code of the first branch
        ("child_count", np.int32),  # of the selected split, which may not be applied yet
        ("depth", np.int32),
        ("is_date", np.bool_),
        ("is_visited", np.bool_),  # whether pruning has visited it in preorder
        ("is_stale", np.bool_),  # whether its children's entry ranges have been overwritten
        ("is_raised", np.bool_),  # whether it lies in a subtree that pruning has raised
    ],
    align=True,
)

RUN_SLOT_DTYPE = np.dtype([("key", np.uint64), ("is_counted", np.bool_)], align=True)

# Growth parameters and progress counters.
BUILDER_STATE_DTYPE = np.dtype(
    [
        ("uses_score", np.bool_),  # whether to call the criterion, or rank by information gain
        ("min_leaf", np.float64),
        ("max_leaves", np.int64),  # with a limit, splits are two-way and made best first
        ("collapses", np.bool_),
        ("max_branches", np.int64),  # the maximum nominal cardinality, and at least 2
        ("rows", np.int64),
        ("nodes", np.int64),
        ("stack_size", np.int64),
        ("queue_size", np.int64),
        ("groups", np.int64),
        ("leaf_weight", np.float64),  # the total weight in finished leaves
    ],
    align=True,
)


class Workspace(NamedTuple):
    state: RecordArray
    stop_flag: NDArray[np.uint8]
    codes: NDArray[np.unsignedinteger[Any]]
    columns: RecordArray
    levels: FloatArray
    is_code_in_root: NDArray[np.bool_]
    """For each code, whether it occurs in the root's sample."""
    entries: RecordArray
    """Each node owns a contiguous range, so a split moves entries and never copies rows."""
    nodes: NodeArray
    node_states: RecordArray
    weights: FloatArray
    counts: IntArray
    groups: IntArray
    node_stack: IntArray
    """The nodes still to be visited."""
    split_queue: IntArray
    """Leaves whose split is selected but not applied, in ascending priority."""
    histogram: FloatArray
    """All zeros between nodes."""
    run_slots: RecordArray
    run_counts: IntArray
    """C4.5's cache: for the run of entries in each slot, the count of each code and class."""
    count_table: FloatArray
    """One attribute's class weights at a node: missing values first, then each code present."""
    present_codes: IntArray
    side_weights: FloatArray
    """Class weights for the two sides of a cut, followed by scratch rows."""
    cut_statistics: FloatArray
    """For each cut: the weight before it, and weight × entropy summed over its two sides."""
    sort_keys: NDArray[np.uint64]
    bucket_counts: NDArray[np.uint32]


Splitter = Callable[[Workspace, int, ScoreFunction], float]
"""Writes the best split into the given node and returns its priority, or `NO_SPLIT`."""
NO_SPLIT = -1.0

DONE, PAUSED, NEEDS_NODES, NEEDS_ENTRIES, NEEDS_GROUPS = range(5)
