"""Removal of the splits of a binary tree that do not separate different risks."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from cardiorules.arrays import BoolArray, FloatArray, IntArray
from cardiorules.data.dataset import Dataset
from cardiorules.models.tree.builder import TreeBuilder, TreeParams
from cardiorules.models.tree.distillation import compute_deviances
from cardiorules.models.tree.encoding import TrainingSample
from cardiorules.models.tree.nodes import BY_THRESHOLD, NodeArray, sum_over_ancestors
from cardiorules.models.tree.tree import Tree

PLAIN_CONDITION_COUNT = 3
_SIDES = np.array([-1, 1], np.float32)[:, None, None]
_MAX_RAISED_LEAVES = 64
"""Subtree raising takes cubic time, so a larger tree is only pruned from its leaves."""


@dataclass(frozen=True)
class ComplexityCosts:
    """What a tree must gain to keep its parts, in units of deviance."""

    splits: FloatArray
    """For each attribute of the tree's schema, the cost of a split on it."""
    condition: float = 0.0
    """The cost of each condition of a rule beyond `PLAIN_CONDITION_COUNT`."""


def simplify_tree(
    tree: Tree, data: Dataset, class_weights: FloatArray, costs: ComplexityCosts, max_leaves: int
) -> Tree:
    """Return `tree` without the splits that lower the deviance by less than they cost.

    `class_weights` has shape (row_count, class_count), for the rows of `data`. A split above others
    is removed by raising one of its subtrees, which drops a condition from each rule below it. The
    counts and probabilities of the result are not updated.
    """
    tree = _prune_from_leaves(tree, class_weights.sum() / tree.weights[0].sum(), costs)
    if not min(2, max_leaves) < len(tree.leaves) <= _MAX_RAISED_LEAVES:
        return tree
    splits = np.flatnonzero(~tree.is_leaf)
    attributes = tree.nodes["attribute"][splits]
    paths = _build_path_matrix(tree, splits)
    sides, row_weights = _merge_equal_rows(_compute_branches(tree, splits, data), class_weights)
    split_costs = costs.splits[attributes]
    while len(paths) > 1:
        changes = _compute_removal_changes(paths, sides, row_weights, split_costs)
        branch, split = divmod(int(changes.argmin()), len(splits))
        if changes[branch, split] > 0 and len(paths) <= max_leaves:
            break
        paths = paths[paths[:, split] != (1, -1)[branch]]
        paths[:, split] = 0
    return _rebuild_tree(tree, splits, paths)


def refine_leaves(
    tree: Tree, sample: TrainingSample, params: TreeParams, min_gain: float, max_leaves: int
) -> Tree:
    """Split leaves of `PLAIN_CONDITION_COUNT` conditions on their own attributes, best first.

    This adds no condition to any rule. `params` must grow one split.
    """
    if len(tree.leaves) >= max_leaves:
        return tree
    encoded, stumps = sample.encoded, []
    entry_leaves = tree.find_terminal_nodes(encoded.cohort.predictors)[sample.entries["row"]]
    schema_indices = [encoded.schema.index(attribute) for attribute in tree.schema]
    for leaf in tree.leaves.tolist():
        attributes = set(tree.nodes["attribute"][tree.get_path(leaf)[:-1]].tolist())
        entries = sample.entries[entry_leaves == leaf]
        if len(attributes) == PLAIN_CONDITION_COUNT and len(entries):
            indices = [schema_indices[attribute] for attribute in attributes]
            builder = TreeBuilder(encoded, params, len(entries), indices)
            nodes, groups, weights = builder.build_arrays(TrainingSample(encoded, entries))
            deviances = compute_deviances(weights)
            if len(nodes) == 3 and (gain := deviances[0] - deviances[1:].sum()) > min_gain:
                stumps.append((gain, leaf, nodes, groups))
    stumps.sort(key=lambda stump: -stump[0])
    for _, leaf, stump, groups in stumps[: max_leaves - len(tree.leaves)]:
        sources = [*range(len(tree)), leaf, leaf]
        nodes = np.concatenate([tree.nodes, stump[1:]], dtype=tree.nodes.dtype)
        nodes[leaf] = stump[0]
        split = nodes[leaf]
        split["parent"], split["first_child"] = tree.parents[leaf], len(tree)
        split["attribute"] = schema_indices.index(split["attribute"])
        nodes["parent"][-2:] = leaf
        if (start := int(split["grouping"])) != BY_THRESHOLD:
            branches = groups[start : start + len(tree.schema[split["attribute"]].values)]
            split["grouping"] = len(tree.groups)
            tree = replace(tree, groups=np.concatenate([tree.groups, branches]))
        tree = _replace_nodes(tree, nodes, sources)
    return tree


def _replace_nodes(tree: Tree, nodes: NodeArray, sources: list[int]) -> Tree:
    """Return `tree` with `nodes`, each of which takes the counts of its node in `sources`."""
    return replace(
        tree,
        nodes=nodes,
        counts=tree.counts[sources],
        weights=tree.weights[sources],
        node_probabilities=tree.node_probabilities[sources],
    )


def _prune_from_leaves(tree: Tree, weight_scale: float, costs: ComplexityCosts) -> Tree:
    """Apply optimal cost-complexity pruning, keeping the schema so that `costs` stay aligned."""
    nodes = tree.nodes.copy()
    first_children, attributes = nodes["first_child"].tolist(), nodes["attribute"].tolist()
    path_attributes: list[frozenset[int]] = [frozenset()]
    for parent in tree.parents[1:].tolist():
        path_attributes.append(path_attributes[parent] | {attributes[parent]})
    excess_counts = np.array(list(map(len, path_attributes))) - PLAIN_CONDITION_COUNT
    totals = (
        compute_deviances(tree.weights) * weight_scale + costs.condition * excess_counts.clip(0)
    ).tolist()
    for node in np.flatnonzero(~tree.is_leaf)[::-1].tolist():
        child = first_children[node]
        subtree = totals[child] + totals[child + 1] + costs.splits[attributes[node]]
        if subtree < totals[node]:
            totals[node] = subtree
        else:
            nodes["child_count"][node] = 0
    return replace(tree, nodes=nodes).remove_unreachable_nodes()


def _build_path_matrix(tree: Tree, splits: IntArray) -> FloatArray:
    """Return shape (leaf_count, split_count): -1 or 1 for a leaf's branch, and 0 off its path."""
    paths = np.zeros((len(tree), len(splits)), np.float32)
    first_children, split_indices = tree.nodes["first_child"][splits], np.arange(len(splits))
    paths[first_children, split_indices], paths[first_children + 1, split_indices] = -1, 1
    return np.asarray(sum_over_ancestors(tree.nodes, paths)[tree.is_leaf])


def _compute_branches(tree: Tree, splits: IntArray, data: Dataset) -> BoolArray:
    """Return shape (split_count, row_count): whether each row would take the second branch."""
    branches = np.empty((len(splits), len(data)), np.bool_)
    for row_branches, node in zip(branches, tree.nodes[splits].tolist(), strict=True):
        _, _, _, index, missing, grouping, threshold, strict = node
        column = data[tree.schema[index].name]
        level_branches = np.full(len(column.levels) + 1, missing == 1)
        if grouping == BY_THRESHOLD:
            level_branches[:-1] = (
                column.levels >= threshold if strict else column.levels > threshold
            )
        else:
            level_branches[:-1] = tree.groups[grouping : grouping + len(column.levels)]
        level_branches.take(column.codes, out=row_branches, mode="wrap")
    return branches


def _merge_equal_rows(
    branches: BoolArray, class_weights: FloatArray
) -> tuple[FloatArray, FloatArray]:
    """Merge the rows that take the same branch at each of at most 64 splits.

    Return -1 or 1 by [split, merged row], and the weights by [class, merged row].
    """
    bits = np.arange(len(branches), dtype=np.uint64)[:, None]
    row_keys = np.einsum("i,ij->j", np.uint64(1) << bits[:, 0], branches)
    keys, merged_rows = np.unique(row_keys, return_inverse=True)
    weights = [np.bincount(merged_rows, column) for column in class_weights.T]
    return ((keys >> bits) & 1).astype(np.float32) * 2 - 1, np.array(weights, np.float32)


def _compute_removal_changes(
    paths: FloatArray,
    sides: FloatArray,
    row_weights: FloatArray,
    split_costs: FloatArray,
) -> FloatArray:
    """Return shape (2, split_count): the change in total cost if a branch replaces its split."""
    is_on_path = np.abs(paths)
    failed_tests = is_on_path.sum(axis=1, keepdims=True) - paths @ sides  # 2 for each failure
    leaf_weights = ((failed_tests == 0).astype(np.float32) @ row_weights.T).astype(np.float64)
    # Without a split, a leaf gains the rows that fail that split and no other on its path.
    near_misses = (failed_tests == 2) * row_weights[:, None, :]
    gained = (near_misses.sum(axis=2, keepdims=True) - paths * (near_misses @ sides.T)) / 2
    raised_weights = leaf_weights[:, None] + np.maximum(gained, 0).transpose(1, 2, 0)

    leaf_costs, raised_costs = compute_deviances(leaf_weights), compute_deviances(raised_weights)
    is_kept = (paths == _SIDES).astype(np.float32)
    # Dropping a branch also drops each split whose leaves all lie in that branch.
    leaf_counts = is_on_path.sum(axis=0)
    is_dropped = (is_kept[::-1].transpose(0, 2, 1) @ is_on_path == leaf_counts) & (leaf_counts > 0)
    changes = (is_kept * raised_costs).sum(axis=1) - leaf_costs @ is_on_path
    return np.where(leaf_counts > 0, changes - split_costs - is_dropped @ split_costs, np.inf)


def _rebuild_tree(tree: Tree, splits: IntArray, paths: FloatArray) -> Tree:
    """Return the tree whose leaves are the rows of `paths`."""
    is_used: BoolArray = np.asarray(paths.any(axis=0))
    if is_used.all():
        return tree
    sources, parents, first_children = [], [-1], []
    used_splits = splits[is_used].tolist()
    queue = [(paths[:, is_used].tolist(), 0)]
    for index, (leaves, split) in enumerate(queue):
        is_inner = len(leaves) > 1
        first_children.append(len(queue) if is_inner else 0)
        if is_inner:
            while not any(path[split] for path in leaves):
                split += 1
            for side in (-1, 1):
                queue.append(([path for path in leaves if path[split] == side], split + 1))
            parents += [index, index]
        sources.append(used_splits[split] if is_inner else int(tree.leaves[0]))
    nodes = tree.nodes[sources]
    nodes["parent"], nodes["first_child"] = parents, first_children
    return _replace_nodes(tree, nodes, sources)
