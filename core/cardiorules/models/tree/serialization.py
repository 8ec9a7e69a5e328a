"""Tree deserialization. The kernels do not check indices, so this module validates them."""

from __future__ import annotations

import math

import numpy as np
from msgspec import structs

from cardiorules.data.schema import Schema
from cardiorules.models.tree.nodes import (
    ALL_BRANCHES,
    BY_THRESHOLD,
    BY_VALUE,
    NODE_DTYPE,
    NodeArray,
)
from cardiorules.models.tree.tree import Tree
from cardiorules.models.value_distribution import restore_distribution
from cardiorules.records.base import RecordError, check_range, to_array, to_divisor_array
from cardiorules.records.models import NodesRecord, TreeRecord


def restore_tree(
    record: TreeRecord, schema: Schema, path: str = "model", class_count: int | None = None
) -> Tree:
    """Rebuild the tree stored at `path`, raising `RecordError` if `record` is inconsistent."""
    attributes = {attribute.name: attribute for attribute in schema}
    if unknown := [name for name in record.attribute_names if name not in attributes]:
        raise RecordError.from_field(f"{path}.attributes", f"{unknown} are not in the schema")
    class_count = class_count or max([1, *map(len, record.counts[:1])])
    shape = (len(record.nodes.parent), class_count)
    tree_schema = tuple(attributes[name] for name in record.attribute_names)
    tree = Tree(
        tree_schema,
        _restore_nodes(record.nodes, f"{path}.nodes"),
        np.array(record.groups, np.int8),
        to_divisor_array(record.counts, shape, f"{path}.counts"),
        to_array(record.weights, shape, f"{path}.weights"),
        to_array(record.probabilities, shape, f"{path}.shares"),
        None if record.votes is None else to_array(record.votes, shape, f"{path}.votes"),
        record.notes,
        restore_distribution(record.value_distribution, tree_schema, f"{path}.value_distribution"),
    )
    _check_structure(tree, f"{path}.nodes")
    is_wrong = tree.weights.any(axis=1) & (np.abs(tree.node_probabilities.sum(axis=1) - 1) > 0.01)
    if is_wrong.any():
        raise RecordError.from_field(f"{path}.shares[{is_wrong.argmax()}]", "Expected a sum of 1")
    return tree


def _restore_nodes(record: NodesRecord, path: str) -> NodeArray:
    thresholds = [math.inf if value is None else value for value in record.threshold]
    columns = structs.astuple(structs.replace(record, threshold=thresholds))
    nodes = np.zeros(len(record.parent), NODE_DTYPE)
    for name, key, column in zip(
        NODE_DTYPE.names or (), record.__struct_encode_fields__, columns, strict=True
    ):
        nodes[name] = to_array(column, nodes.shape, f"{path}.{key}")
    return nodes


def _check_structure(tree: Tree, path: str) -> None:
    """Check that each split is in range, and each node but the root has exactly one parent."""
    parents, child_total = np.full(len(tree), -1), 0
    for node in np.flatnonzero(~tree.is_leaf).tolist():
        _, first_child, child_count, attribute_index, missing, grouping, _, _ = tree.nodes[
            node
        ].item()
        check_range(first_child, len(tree), f"{path}.first[{node}]", node + 1)
        check_range(child_count, len(tree) - first_child + 1, f"{path}.branches[{node}]", 1)
        check_range(attribute_index, len(tree.schema), f"{path}.attribute[{node}]")
        check_range(missing, child_count, f"{path}.missing[{node}]", ALL_BRANCHES)
        attribute = tree.schema[attribute_index]
        if attribute.type.is_ordered:
            is_valid = grouping == BY_THRESHOLD and child_count == 2
        elif grouping == BY_VALUE:
            is_valid = child_count == len(attribute.values)
        else:
            groups = tree.groups[grouping : grouping + len(attribute.values)]
            is_valid = grouping >= 0 and len(groups) == len(attribute.values)
            is_valid = is_valid and bool(((groups >= 0) & (groups < child_count)).all())
        if not is_valid:
            raise RecordError.from_field(
                f"{path}.grouping[{node}]",
                f"Grouping {grouping} with {child_count} branches does not fit {attribute.name!r}",
            )
        parents[first_child : first_child + child_count] = node
        child_total += child_count
    if (is_wrong := parents != tree.parents).any():
        node = int(is_wrong.argmax())
        problem = f"Expected parent {parents[node]}, got {tree.parents[node]}"
        raise RecordError.from_field(f"{path}.parent[{node}]", problem)
    if not child_total == np.count_nonzero(parents >= 0) == len(tree) - 1:
        problem = f"{child_total} branches do not reach each of {len(tree) - 1} non-root nodes once"
        raise RecordError.from_field(f"{path}.branches", problem)
