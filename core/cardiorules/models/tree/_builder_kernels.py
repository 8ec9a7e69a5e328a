"""Kernels that grow and prune a tree.

Long-running kernels return a status periodically, to report progress or request larger buffers,
and resume from the workspace's state when called again.
"""

from __future__ import annotations

import math

import numpy as np

from cardiorules.arrays import FloatArray
from cardiorules.models.tree._jit import (
    compile_inline,
    compile_kernel,
    count_trailing_zeros,
    prefetch,
    to_int64,
)
from cardiorules.models.tree.criteria import ScoreFunction
from cardiorules.models.tree.nodes import ALL_BRANCHES, BY_VALUE, NodeArray
from cardiorules.models.tree.workspace import (
    DONE,
    NEEDS_ENTRIES,
    NEEDS_GROUPS,
    NEEDS_NODES,
    PAUSED,
    TOLERANCE,
    RecordArray,
    Splitter,
    Workspace,
)

_MAX_CELLS_PER_CALL = 10_000_000


@compile_inline
def _has_capacity(workspace: Workspace, node: int) -> bool:
    """Return whether `workspace.entries` has capacity to gather and partition `node`'s entries."""
    node_state = workspace.node_states[node]
    size, shared = (
        node_state.end - node_state.start,
        node_state.shared_end - node_state.shared_start,
    )
    needed = 2 * (size + shared) if shared else size
    return bool(node_state.free_start + needed < len(workspace.entries))


@compile_inline
def _gather_entries(workspace: Workspace, node: int) -> None:
    """Concatenate `node`'s entries and its fraction of the missing-value entries into one range."""
    node_state, entries = workspace.node_states[node], workspace.entries
    if node_state.shared_end == node_state.shared_start:
        return
    offset = node_state.free_start
    for i in range(node_state.start, node_state.end):
        entries[offset] = entries[i]
        offset += 1
    for i in range(node_state.shared_start, node_state.shared_end):
        entries[offset] = entries[i]
        entries[offset].weight *= node_state.shared_fraction
        entries[offset].count_label = workspace.weights.shape[1]
        offset += 1
    node_state.start, node_state.end, node_state.free_start = node_state.free_start, offset, offset
    node_state.shared_end = node_state.shared_start


@compile_inline
def _count_classes(workspace: Workspace, node: int, table_row: int) -> None:
    """Accumulate `node`'s entries into `table_row` of the workspace's `weights` and `counts`."""
    weights, counts = workspace.weights[table_row], workspace.counts[table_row]
    entries = workspace.entries[workspace.node_states[node].start : workspace.node_states[node].end]
    if len(weights) == 2:  # accumulating in registers is three times faster
        a, b, m, n = 0.0, 0.0, 0, 0
        for i in range(len(entries)):
            entry = entries[i]
            class_1_weight = entry.weight * entry.label
            a, b = a + (entry.weight - class_1_weight), b + class_1_weight
            m, n = m + (entry.count_label == 0), n + (entry.count_label == 1)
        weights[0], weights[1], counts[0], counts[1] = a, b, m, n
        return
    for label in range(len(weights)):
        weights[label] = counts[label] = 0
    for i in range(len(entries)):
        weights[entries[i].label] += entries[i].weight
        counts[entries[i].count_label] += 1


@compile_inline
def _sum_weight_and_errors(weights: FloatArray, table_row: int) -> tuple[float, float]:
    total = max_weight = 0.0
    for label in range(weights.shape[1]):
        total += weights[table_row, label]
        max_weight = max(max_weight, weights[table_row, label])
    return total, total - max_weight


@compile_inline
def _copy_marked(
    block: RecordArray, mask: int, target: RecordArray, offset: int, stride: int
) -> int:
    while mask:
        target[np.uint64(offset)] = block[np.uint64(count_trailing_zeros(mask))]
        mask &= mask - 1
        offset += stride
    return offset


@compile_inline
def _partition_binary(workspace: Workspace, node: int) -> None:
    """Partition `node`'s entries by the side of its cut, without data-dependent branching."""
    split, node_state, entries = (
        workspace.nodes[node],
        workspace.node_states[node],
        workspace.entries,
    )
    attribute, cut, missing = np.uint32(split.attribute), node_state.cut, split.missing
    node_entries, scratch = (
        entries[node_state.start : node_state.end],
        entries[node_state.free_start :],
    )
    left, right, missing_count = to_int64(0), to_int64(0), len(node_entries) - 1
    step = to_int64(1)
    for block_start in range(0, len(node_entries), 63):
        # Build bit masks first: stores that each depend on a load are much slower.
        block = node_entries[block_start : block_start + 63]
        right_mask = missing_mask = 0
        for i in range(block_start + 63, min(block_start + 126, len(node_entries))):
            prefetch(workspace.codes[node_entries[np.uint64(i)].row, attribute:])
        for bit in range(len(block)):
            code = workspace.codes[block[bit].row, attribute]
            right_mask |= to_int64(code > cut) << bit
            missing_mask |= to_int64(code == 0) << bit
        right_mask |= missing_mask if missing == 1 else 0
        missing_mask = missing_mask if missing == ALL_BRANCHES else 0
        left_mask = ((1 << len(block)) - 1) ^ right_mask ^ missing_mask
        right = _copy_marked(block, right_mask, scratch, right, step)
        missing_count = _copy_marked(block, missing_mask, scratch, missing_count, -step)
        left = _copy_marked(block, left_mask, node_entries, left, step)
    missing_count = len(node_entries) - 1 - missing_count
    workspace.bucket_counts[0], workspace.bucket_counts[1] = (
        node_state.start + left,
        node_state.start + left + right,
    )
    for i in range(right):
        node_entries[np.uint64(left + i)] = scratch[i]
    for i in range(missing_count):
        node_entries[np.uint64(left + right + i)] = scratch[np.uint64(len(node_entries) - 1 - i)]


@compile_inline
def _partition_by_value(workspace: Workspace, node: int) -> None:
    split, node_state, entries = (
        workspace.nodes[node],
        workspace.node_states[node],
        workspace.entries,
    )
    offsets, branches = workspace.bucket_counts, workspace.sort_keys
    missing = split.child_count if split.missing == ALL_BRANCHES else split.missing
    for branch in range(split.child_count + 1):
        offsets[branch] = 0
    for i in range(node_state.end - node_state.start):
        entry = entries[np.uint64(node_state.start + i)]
        entries[np.uint64(node_state.free_start + i)] = entry
        branch = workspace.codes[entry.row, np.uint32(split.attribute)] - 1
        if branch < 0:
            branch = missing
        elif split.grouping != BY_VALUE:
            branch = workspace.groups[split.grouping + branch]
        branches[i] = branch
        offsets[np.uint64(branch)] += 1
    offset = node_state.start
    for branch in range(split.child_count + 1):
        offsets[branch], offset = offset, offset + offsets[branch]
    for i in range(node_state.end - node_state.start):
        entries[offsets[branches[i]]] = entries[np.uint64(node_state.free_start + i)]
        offsets[branches[i]] += 1


@compile_inline
def _partition_entries(workspace: Workspace, node: int) -> None:
    """Assign each child its entry range and its fraction of the missing-value entries."""
    split, node_state, ends = (
        workspace.nodes[node],
        workspace.node_states[node],
        workspace.bucket_counts,
    )
    if split.child_count == 2 and split.grouping < 0:
        _partition_binary(workspace, node)
    else:
        _partition_by_value(workspace, node)
    known_end = ends[split.child_count - 1]
    has_missing = known_end < node_state.end
    node_state.is_stale |= has_missing
    start, known_weight = node_state.start, 0.0
    for branch in range(split.child_count):
        child = workspace.node_states[split.first_child + branch]
        child.start, child.end, child.free_start = start, ends[branch], node_state.free_start
        child.shared_start = child.shared_end = known_end
        child.depth, child.is_visited = node_state.depth + 1, False
        child.is_stale, child.is_raised = node_state.is_stale, node_state.is_raised
        weight = 0.0
        for i in range(child.start, child.end if has_missing else 0):
            weight += workspace.entries[np.uint64(i)].weight
        child.shared_fraction = weight
        start, known_weight = child.end, known_weight + weight
    for branch in range(split.child_count if has_missing else 0):
        child = workspace.node_states[split.first_child + branch]
        child.shared_fraction = (
            child.shared_fraction / known_weight
            if known_weight > TOLERANCE
            else 1 / split.child_count
        )
        if child.shared_fraction > TOLERANCE:
            child.shared_end = node_state.end


@compile_inline
def _push_children(workspace: Workspace, node: int, stack_size: int) -> int:
    split = workspace.nodes[node]
    for branch in range(split.child_count):
        workspace.node_stack[stack_size + branch] = (
            split.first_child + split.child_count - 1 - branch
        )
    return int(stack_size + split.child_count)


@compile_inline
def _add_leaf(workspace: Workspace, parent: int) -> None:
    leaf = workspace.nodes[workspace.state[0].nodes]
    leaf.parent, leaf.first_child, leaf.child_count, leaf.attribute = parent, 0, 0, 0
    leaf.missing, leaf.grouping, leaf.threshold, leaf.strict = 0, 0, 0.0, False
    workspace.state[0].nodes += 1


@compile_inline
def _enqueue_split(workspace: Workspace, node: int, priority: float) -> None:
    """Insert `node` into the split queue, behind nodes of equal or higher `priority`."""
    state, queue = workspace.state[0], workspace.split_queue
    workspace.node_states[node].priority = priority
    offset = state.queue_size
    while offset and workspace.node_states[queue[offset - 1]].priority >= priority * (1 - 1e-12):
        queue[offset] = queue[offset - 1]
        offset -= 1
    queue[offset] = node
    state.queue_size += 1


@compile_inline
def _collapse_subtrees(workspace: Workspace) -> None:
    """Replace each subtree that does not reduce the training errors with a leaf."""
    for node in range(workspace.state[0].nodes - 1, -1, -1):
        split = workspace.nodes[node]
        leaf_errors = _sum_weight_and_errors(workspace.weights, node)[1]
        subtree_errors = 0.0 if split.child_count else leaf_errors
        for child in range(split.first_child, split.first_child + split.child_count):
            subtree_errors += workspace.node_states[child].priority
        workspace.node_states[node].priority = subtree_errors
        if subtree_errors >= leaf_errors - 1e-3:
            split.child_count = 0
    workspace.node_stack[0], workspace.state[0].stack_size = 0, 1  # pruning starts from the root


@compile_kernel
def grow_nodes(
    workspace: Workspace, sample: RecordArray, splitter: Splitter, criterion: ScoreFunction
) -> int:
    """Grow a tree on `sample`, or resume if `sample` is empty. Return a status code."""
    state, entry_count = workspace.state[0], len(sample)
    if entry_count:
        for i in range(entry_count):
            workspace.entries[i] = sample[i]
        root = workspace.node_states[0]
        root.start, root.end, root.free_start, root.depth, root.is_visited = (
            0,
            entry_count,
            entry_count,
            0,
            False,
        )
        root.is_stale = root.is_raised = False
        root.shared_start = root.shared_end = workspace.node_stack[0] = 0
        state.rows, state.stack_size, state.leaf_weight = entry_count, 1, 0.0
        state.nodes = state.queue_size = state.groups = 0
        for code in range(len(workspace.is_code_in_root)):
            workspace.is_code_in_root[code] = False
        _add_leaf(workspace, to_int64(-1))
    cell_count = 0
    while cell_count < _MAX_CELLS_PER_CALL:
        if state.nodes + state.max_branches >= len(workspace.nodes):
            return NEEDS_NODES
        if state.groups + state.max_branches > len(workspace.groups):
            return NEEDS_GROUPS
        may_split = not state.max_leaves or state.nodes < 2 * state.max_leaves - 1
        # Without max_leaves the order is irrelevant, and depth first has better cache locality.
        if state.queue_size and may_split and not (state.max_leaves and state.stack_size):
            state.queue_size -= 1
            node = to_int64(workspace.split_queue[state.queue_size])
            split = workspace.nodes[node]
            split.first_child, split.child_count = (
                state.nodes,
                workspace.node_states[node].child_count,
            )
            for _ in range(split.child_count):
                _add_leaf(workspace, node)
            _partition_entries(workspace, node)
            state.stack_size = _push_children(workspace, node, state.stack_size)
            continue
        if not state.stack_size:
            if state.collapses:
                _collapse_subtrees(workspace)
            return DONE
        node = to_int64(workspace.node_stack[state.stack_size - 1])
        if not _has_capacity(workspace, node):
            return NEEDS_ENTRIES
        state.stack_size -= 1
        _gather_entries(workspace, node)
        _count_classes(workspace, node, node)
        total, errors = _sum_weight_and_errors(workspace.weights, node)
        priority = -1.0
        if (
            may_split
            and errors > TOLERANCE * min(total, 1)
            and total > 2 * state.min_leaf - TOLERANCE
        ):
            priority = splitter(workspace, node, criterion)
            cell_count += (
                workspace.node_states[node].end - workspace.node_states[node].start
            ) * len(workspace.columns)
        if priority >= 0:
            _enqueue_split(workspace, node, priority)
        else:
            state.leaf_weight += total
    return PAUSED


@compile_inline
def _compute_added_errors(total: float, errors: float, z: float) -> float:
    if errors + 0.5 >= total:
        return max(total - errors, 0.0)
    rate, square = (errors + 0.5) / total, z * z / total
    half_width = z * math.sqrt((rate - rate * rate + square / 4) / total)
    return total * (rate + square / 2 + half_width) / (1 + square) - errors


@compile_inline
def _estimate_leaf_errors(
    weights: FloatArray, table_row: int, confidence: float, z: float
) -> float:
    """Return C4.5's pessimistic error estimate for the leaf in `table_row` of `weights`."""
    total, errors = _sum_weight_and_errors(weights, table_row)
    if total < TOLERANCE:
        return 0.0
    added = _compute_added_errors(total, max(errors, 1.0), z) if errors else 0.0
    if errors < 1:
        zero_error_bound = total * (1 - math.exp(math.log(confidence) / total))
        added = zero_error_bound + errors * (added - zero_error_bound)
    return errors + added


@compile_kernel
def estimate_errors(
    weights: FloatArray, confidence: float, z: float, estimates: FloatArray
) -> None:
    """Fill `estimates` with each node's pessimistic error estimate as a leaf."""
    for node in range(len(estimates)):
        estimates[node] = _estimate_leaf_errors(weights, node, confidence, z)


@compile_inline
def _estimate_raised_errors(
    workspace: Workspace, node: int, child: int, confidence: float, z: float, max_errors: float
) -> float:
    """Return the estimated errors of the subtree at `child` on all entries of `node`.

    Stop once the estimate exceeds `max_errors`. Return -1 if the entry buffer is full.
    """
    scratch_row, stack_base = workspace.state[0].nodes, workspace.state[0].stack_size
    node_state, child_state = workspace.node_states[node], workspace.node_states[child]
    child_state.start, child_state.end, child_state.free_start = (
        node_state.start,
        node_state.end,
        node_state.free_start,
    )
    child_state.shared_end = child_state.shared_start
    workspace.node_stack[stack_base] = child
    stack_size, estimate = stack_base + 1, 0.0
    while stack_size > stack_base and estimate <= max_errors and not workspace.stop_flag[0]:
        stack_size -= 1
        current = to_int64(workspace.node_stack[stack_size])
        if not _has_capacity(workspace, current):
            return -1.0
        _gather_entries(workspace, current)
        if workspace.nodes[current].child_count:
            _partition_entries(workspace, current)
            stack_size = _push_children(workspace, current, stack_size)
        else:
            _count_classes(workspace, current, scratch_row)
            estimate += _estimate_leaf_errors(workspace.weights, scratch_row, confidence, z)
    return estimate


@compile_kernel
def prune_with_subtree_raising(workspace: Workspace, confidence: float, z: float) -> int:
    """Apply C4.5's pruning after `grow_nodes`, and return a status code.

    A subtree may be replaced by a leaf or by its branch of largest weight.
    """
    state, nodes = workspace.state[0], workspace.nodes
    cell_count = 0
    while state.stack_size:
        if cell_count > _MAX_CELLS_PER_CALL or workspace.stop_flag[0]:
            return PAUSED
        node = to_int64(workspace.node_stack[state.stack_size - 1])
        split, node_state = nodes[node], workspace.node_states[node]
        cell_count += 8 * (node_state.end - node_state.start)
        if not node_state.is_visited:
            if not _has_capacity(workspace, node):
                return NEEDS_ENTRIES
            node_state.is_visited = True
            if node_state.is_stale and (split.child_count or node_state.is_raised):
                _gather_entries(workspace, node)
                if node_state.is_raised:
                    _count_classes(workspace, node, node)
                if split.child_count:
                    _partition_entries(workspace, node)
            state.stack_size = _push_children(workspace, node, state.stack_size)
            continue
        leaf_errors = _estimate_leaf_errors(workspace.weights, node, confidence, z)
        subtree_errors, heaviest, max_weight = 0.0, 0, 0.0
        for child in range(split.first_child, split.first_child + split.child_count):
            subtree_errors += workspace.node_states[child].priority
            weight = _sum_weight_and_errors(workspace.weights, child)[0]
            if weight > max_weight - TOLERANCE:
                heaviest, max_weight = child, weight
        margin, raised_errors = 0.1 + TOLERANCE, leaf_errors
        if split.child_count and nodes[heaviest].child_count:
            raised_errors = _estimate_raised_errors(
                workspace, node, heaviest, confidence, z, subtree_errors + margin
            )
            if raised_errors < 0:
                return NEEDS_ENTRIES
        if not split.child_count or leaf_errors < min(subtree_errors, raised_errors) + margin:
            split.child_count, subtree_errors = 0, leaf_errors
        elif raised_errors < subtree_errors + margin:
            parent = split.parent
            nodes[node] = nodes[heaviest]
            split.parent, node_state.cut = parent, workspace.node_states[heaviest].cut
            for child in range(split.first_child, split.first_child + split.child_count):
                nodes[child].parent = node
            node_state.is_visited, node_state.is_stale, node_state.is_raised = False, True, True
            continue
        node_state.priority = subtree_errors
        state.stack_size -= 1
    return DONE


@compile_kernel
def prune_bottom_up(
    nodes: NodeArray, costs: FloatArray, factor: float, margin: float, propagate_costs: bool
) -> None:
    """Prune each node whose cost is below `factor` × its children's costs + `margin`.

    A retained split costs the sum of its children's costs if `propagate_costs`, and otherwise 0.
    """
    for node in range(len(nodes) - 1, -1, -1):
        split, child_costs = nodes[node], 0.0
        for child in range(split.first_child, split.first_child + split.child_count):
            child_costs += costs[child]
        if costs[node] < factor * child_costs + margin:
            split.child_count = 0
        if split.child_count:
            costs[node] = child_costs if propagate_costs else 0.0
