"""`Tree`: a fitted decision tree stored as flat arrays, without training rows."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import cast

import numpy as np

from cardiorules.arrays import BoolArray, FloatArray, IntArray
from cardiorules.data.cohort import Cohort
from cardiorules.data.dataset import Dataset
from cardiorules.data.schema import Schema
from cardiorules.evaluation.predictions import UNCLASSIFIED
from cardiorules.models.averaging import average_predictions
from cardiorules.models.base import Classifier, RuleClassifier
from cardiorules.models.tree.nodes import (
    ALL_BRANCHES,
    BY_THRESHOLD,
    BY_VALUE,
    NODE_DTYPE,
    PROBABILITY_TOLERANCE,
    NodeArray,
    find_reachable_nodes,
    renumber_nodes,
    sum_over_ancestors,
    sum_over_descendants,
    traverse_depth_first,
)
from cardiorules.models.value_distribution import CutPoint, ValueDistribution
from cardiorules.records.models import NodesRecord, TreeRecord
from cardiorules.rules.rule import Condition, merge_conditions
from cardiorules.rules.rule_set import NO_RULE, DisjointRuleSet

_BATCH_CELL_COUNT = 1 << 19


@dataclass(frozen=True, eq=False)
class Tree(RuleClassifier):
    """Arrays have one row per node. The root is node 0, and children follow their parents."""

    schema: Schema
    """The attributes that the tree splits on, in column order."""
    nodes: NodeArray
    groups: IntArray
    """The branch of each declared value, for the nodes that group values."""
    counts: FloatArray
    """The training rows of each class that meet the node's conditions."""
    weights: FloatArray
    """The training weight of each class, with C4.5's fractions of rows."""
    node_probabilities: FloatArray
    """The probability of each class."""
    votes: FloatArray | None = None
    """The probabilities that select the class, if they differ from `node_probabilities`."""
    notes: tuple[str, ...] = ()
    value_distribution: ValueDistribution | None = None
    """If given, a row that stops at an inner node gets the mean over its unknown values."""
    teacher: Classifier | None = None
    """The smooth model fitted to the same rows, for comparison. It is not saved."""

    def __len__(self) -> int:
        return len(self.nodes)

    @property
    def parents(self) -> IntArray:
        """Each node's parent index; -1 for the root."""
        return cast(IntArray, self.nodes["parent"])

    @property
    def is_leaf(self) -> BoolArray:
        return cast(BoolArray, self.nodes["child_count"] == 0)

    @cached_property
    def depths(self) -> IntArray:
        return sum_over_ancestors(self.nodes, (self.parents >= 0).astype(np.intp))

    @cached_property
    def node_classes(self) -> IntArray:
        return select_most_probable_class(
            self.node_probabilities if self.votes is None else self.votes
        )

    @cached_property
    def evidence_counts(self) -> FloatArray:
        """`counts`, in which an empty node has those of its nearest non-empty ancestor."""
        return _fill_from_ancestors(self.nodes, self.counts, self.weights.sum(axis=1) == 0)

    @cached_property
    def leaves(self) -> IntArray:
        """The leaf indices in preorder, which is the order of the rules."""
        preorder = traverse_depth_first(self.nodes)
        return preorder[self.is_leaf[preorder]]

    @cached_property
    def node_rules(self) -> IntArray:
        """Each leaf's rule index; `NO_RULE` for inner nodes."""
        rule_indices = np.full(len(self), NO_RULE, np.intp)
        rule_indices[self.leaves] = np.arange(len(self.leaves))
        return rule_indices

    @cached_property
    def rules(self) -> TreeRules:
        return TreeRules(self)

    def get_children(self, node: int) -> range:
        first_child = int(self.nodes["first_child"][node])
        return range(first_child, first_child + int(self.nodes["child_count"][node]))

    def get_path(self, node: int) -> list[int]:
        """Return the node indices from the root to `node`."""
        path, parents = [int(node)], self._parent_list
        while path[-1]:
            path.append(parents[path[-1]])
        return path[::-1]

    def get_branch_condition(self, node: int) -> Condition:
        """Return the condition on the edge into `node`, without values that ancestors exclude."""
        condition = self._build_condition(node)
        merged = next(
            other for other in self.get_conditions(node) if other.attribute == condition.attribute
        )
        if (merged.values, merged.or_missing) == (condition.values, condition.or_missing):
            return condition
        return replace(condition, values=merged.values, or_missing=merged.or_missing)

    def get_conditions(self, node: int) -> tuple[Condition, ...]:
        """Return the merged conditions on the path to `node`, one per attribute in column order."""
        cache, stack = self._condition_cache, [int(node)]
        while stack[-1] not in cache:
            stack.append(self._parent_list[stack[-1]])
        merged = cache[stack.pop()]
        for descendant in reversed(stack):
            path_conditions = (*merged, self._build_condition(descendant))
            names = sorted(
                {condition.attribute for condition in path_conditions},
                key=self._attribute_indices.__getitem__,
            )
            merged = cache[descendant] = merge_conditions(path_conditions, names)
        return merged

    def find_terminal_nodes(self, data: Dataset) -> IntArray:
        """Return each row's leaf, or the inner node where no single branch applies."""
        from cardiorules.models.tree._predictor_kernels import route_rows

        terminal_nodes = np.empty(len(data), np.int32)
        for rows, values in self._iter_batches(data):
            route_rows(self.nodes, self.groups, values, terminal_nodes[rows])
        return terminal_nodes

    def predict_proba(self, data: Dataset) -> FloatArray:
        return self._average_over_leaves(data, self.node_probabilities)

    def predict_classes(self, data: Dataset, probabilities: FloatArray) -> IntArray:
        return select_most_probable_class(
            probabilities if self.votes is None else self._average_over_leaves(data, self.votes)
        )

    def get_class_counts(self, data: Dataset) -> FloatArray:
        counts = self.evidence_counts
        totals = np.zeros((len(data), counts.shape[1]))
        for rows, leaves, _ in self._iter_reached_leaves(data):
            np.add.at(totals, rows, counts[leaves])
        return totals

    def match_rules(self, data: Dataset) -> tuple[IntArray, Sequence[tuple[int, ...]]]:
        set_indices = self.rules.assign_rows(data)
        unassigned_rows = np.flatnonzero(set_indices == NO_RULE)
        rule_sets = dict(self._single_rule_sets)
        set_indices[unassigned_rows] = rule_sets.setdefault((), len(rule_sets))
        for rows, leaves, _ in self._iter_reached_leaves(data.take(unassigned_rows)):
            unique_rows, starts = np.unique(rows, return_index=True)
            for row, rules in zip(
                unique_rows, np.split(self.node_rules[leaves], starts)[1:], strict=True
            ):
                set_indices[unassigned_rows[row]] = rule_sets.setdefault(
                    tuple(rules.tolist()), len(rule_sets)
                )
        return set_indices, list(rule_sets)

    def count_by_class(self, cohort: Cohort, weights: FloatArray | None = None) -> FloatArray:
        """Return the row count (or sum of `weights`) for each node and class."""
        node_totals = cohort.count_by_class(
            self.find_terminal_nodes(cohort.predictors), len(self), weights
        )
        return sum_over_descendants(self.nodes, node_totals)

    def sum_class_weights(self, cohort: Cohort) -> FloatArray:
        """Return the weight reaching each node, by class, including C4.5's fractional rows."""
        node_totals = np.zeros_like(self.weights)
        for rows, leaves, fractions in self._iter_reached_leaves(cohort.predictors):
            row_weights = fractions if cohort.weights is None else fractions * cohort.weights[rows]
            np.add.at(node_totals, (leaves, cohort.outcome.codes[rows]), row_weights)
        return sum_over_descendants(self.nodes, node_totals)

    def refit_counts(self, cohort: Cohort) -> Tree:
        """Return a tree with the same splits and classes, and the counts and risks of `cohort`."""
        weights = self.sum_class_weights(cohort)
        return replace(
            self,
            counts=self.count_by_class(cohort),
            weights=weights,
            node_probabilities=compute_node_probabilities(self.nodes, weights),
            votes=self.node_probabilities if self.votes is None else self.votes,
        )

    def remove_unreachable_nodes(self) -> Tree:
        """Return a copy without the nodes that pruning detached."""
        keep_mask = find_reachable_nodes(self.nodes)
        rows = np.flatnonzero(keep_mask)
        return replace(
            self,
            nodes=renumber_nodes(self.nodes, keep_mask),
            counts=self.counts.take(rows, axis=0),
            weights=self.weights.take(rows, axis=0),
            node_probabilities=self.node_probabilities.take(rows, axis=0),
            votes=None if self.votes is None else self.votes.take(rows, axis=0),
        )

    def remove_unused_nodes(self) -> Tree:
        """Return a copy without unreachable nodes and unused attributes."""
        tree = self.remove_unreachable_nodes()
        nodes, is_inner = tree.nodes, ~tree.is_leaf
        is_used = np.bincount(nodes["attribute"][is_inner], minlength=len(self.schema)) > 0
        nodes["attribute"][is_inner] = (np.cumsum(is_used) - 1)[nodes["attribute"][is_inner]]
        return replace(tree, schema=tuple(self.schema[index] for index in np.flatnonzero(is_used)))

    def get_used_attributes(self, schema: Schema) -> set[str]:
        return {attribute.name for attribute in self.schema}

    def get_value_distribution(self) -> ValueDistribution | None:
        return self.value_distribution

    def get_cell_boundaries(self) -> dict[str, list[CutPoint]]:
        splits = self.nodes[~self.is_leaf & np.isfinite(self.nodes["threshold"])]
        return {
            attribute.name: [
                (threshold, not strict)
                for threshold, strict in splits[splits["attribute"] == index][
                    ["threshold", "strict"]
                ].tolist()
            ]
            for index, attribute in enumerate(self.schema)
        }

    def to_record(self) -> TreeRecord:
        nodes = NodesRecord(*(self.nodes[name].tolist() for name in NODE_DTYPE.names or ()))
        nodes.threshold = [None if value == math.inf else value for value in nodes.threshold]
        return TreeRecord(
            attribute_names=tuple(attribute.name for attribute in self.schema),
            nodes=nodes,
            groups=self.groups.tolist(),
            counts=self.counts.tolist(),
            weights=self.weights.tolist(),
            probabilities=self.node_probabilities.tolist(),
            votes=None if self.votes is None else self.votes.tolist(),
            notes=self.notes,
            value_distribution=self.value_distribution.to_record()
            if self.value_distribution
            else None,
        )

    @cached_property
    def _single_rule_sets(self) -> dict[tuple[int, ...], int]:
        return {(rule,): rule for rule in range(len(self.leaves))}

    @cached_property
    def _parent_list(self) -> list[int]:
        return list(self.parents.tolist())

    @cached_property
    def _attribute_indices(self) -> dict[str, int]:
        return {attribute.name: index for index, attribute in enumerate(self.schema)}

    @cached_property
    def _condition_cache(self) -> dict[int, tuple[Condition, ...]]:
        """Memoized `get_conditions` results. Each extends its parent's by one condition."""
        return {0: ()}

    def _build_condition(self, node: int) -> Condition:
        condition = self._decode_condition(node)
        if self.value_distribution is None:
            return condition
        return replace(condition, is_missing_informative=True)

    def _decode_condition(self, node: int) -> Condition:
        parent = self.nodes[self._parent_list[node]].item()
        _, first_child, _, index, missing, grouping, threshold, strict = parent
        name, values = self.schema[index].name, self.schema[index].values
        branch = int(node - first_child)
        or_missing = branch == missing
        if grouping == BY_VALUE:
            return Condition(name, (values[branch],), or_missing=or_missing)
        if grouping != BY_THRESHOLD:
            codes = np.flatnonzero(self.groups[grouping : grouping + len(values)] == branch)
            return Condition(name, tuple(values[code] for code in codes), or_missing=or_missing)
        if branch == 0:
            return Condition(name, high=threshold, high_included=not strict, or_missing=or_missing)
        if threshold == math.inf:
            return Condition(name, (), or_missing=True)
        return Condition(name, low=threshold, low_included=strict, or_missing=or_missing)

    def _iter_batches(self, data: Dataset) -> Iterator[tuple[slice, FloatArray]]:
        """Yield (row slice, feature matrix) in batches that fit the CPU cache."""
        size = max(_BATCH_CELL_COUNT // max(len(self.schema), 1), 4096)
        for start in range(0, len(data), size):
            rows = slice(start, start + size)
            yield rows, build_feature_matrix(data, self.schema, rows)

    def _average_over_leaves(self, data: Dataset, node_values: FloatArray) -> FloatArray:
        from cardiorules.models.tree._predictor_kernels import average_leaf_values

        has_fractions = (self.nodes["missing"][~self.is_leaf] == ALL_BRANCHES).any()
        if self.value_distribution is not None or not has_fractions:
            leaf_values = np.where(self.is_leaf[:, None], node_values, np.nan)

            def get_leaf_values(rows: Dataset) -> FloatArray:
                return leaf_values.take(self.find_terminal_nodes(rows), axis=0)

            row_values = get_leaf_values(data)
            stopped_rows = np.flatnonzero(np.isnan(row_values[:, 0]))
            if self.value_distribution is not None and len(stopped_rows):
                stopped = data.select(a.name for a in self.schema).take(stopped_rows)
                row_values[stopped_rows] = average_predictions(
                    get_leaf_values, self.value_distribution, stopped
                )
            return row_values
        row_values = np.empty((len(data), node_values.shape[1]))
        totals = self.weights.sum(axis=1)
        node_buffer, fractions = np.empty(len(self), np.int32), np.empty(len(self))
        for rows, values in self._iter_batches(data):
            average_leaf_values(
                self.nodes,
                self.groups,
                totals,
                values,
                node_values,
                row_values[rows],
                node_buffer,
                fractions,
            )
        return row_values

    def _iter_reached_leaves(
        self, data: Dataset
    ) -> Iterator[tuple[IntArray, IntArray, FloatArray]]:
        """Yield batches of (row indices, leaves, fractions). No row spans two batches."""
        from cardiorules.models.tree._predictor_kernels import list_reached_leaves

        totals, capacity = self.weights.sum(axis=1), len(self) + _BATCH_CELL_COUNT
        rows, leaves, fractions = (
            np.empty(capacity, np.intp),
            np.empty(capacity, np.int32),
            np.empty(capacity),
        )
        for batch, values in self._iter_batches(data):
            next_row = 0
            while next_row < values.shape[1]:
                next_row, count = list_reached_leaves(
                    self.nodes, self.groups, totals, values, next_row, rows, leaves, fractions
                )
                yield rows[:count] + batch.start, leaves[:count], fractions[:count]


@dataclass(frozen=True, eq=False)
class TreeRules(DisjointRuleSet):
    """One rule for each leaf, numbered depth first."""

    tree: Tree

    @cached_property
    def consequents(self) -> IntArray:
        return self.tree.node_classes[self.tree.leaves]

    @cached_property
    def probabilities(self) -> FloatArray:
        return self.tree.node_probabilities[self.tree.leaves]

    def get_conditions(self, index: int) -> tuple[Condition, ...]:
        return self.tree.get_conditions(int(self.tree.leaves[index]))

    def assign_rows(self, data: Dataset) -> IntArray:
        return self.tree.node_rules[self.tree.find_terminal_nodes(data)]


def select_most_probable_class(probabilities: FloatArray) -> IntArray:
    """Return each row's first class of maximum probability, within `PROBABILITY_TOLERANCE`."""
    max_probabilities = probabilities[:, 0]
    best = np.where(np.isnan(max_probabilities), UNCLASSIFIED, 0)
    for code in range(1, probabilities.shape[1]):
        best[probabilities[:, code] > max_probabilities + PROBABILITY_TOLERANCE] = code
        max_probabilities = np.maximum(max_probabilities, probabilities[:, code])
    return best


def compute_node_probabilities(nodes: NodeArray, weights: FloatArray) -> FloatArray:
    """Normalize `weights` per node. An empty node inherits from its nearest non-empty ancestor."""
    totals = np.einsum("ij->i", weights)
    if not totals.all():
        weights = _fill_from_ancestors(nodes, weights, totals == 0)
        totals = np.einsum("ij->i", weights)
    probabilities: FloatArray = weights / totals[:, None]
    return probabilities


def build_feature_matrix(data: Dataset, schema: Schema, rows: slice = slice(None)) -> FloatArray:
    """Return the `schema` attributes of `rows` as the predictor kernels' `values` matrix."""
    from cardiorules.models.tree._predictor_kernels import UNKNOWN_LABEL

    values = np.empty((len(schema), len(range(len(data))[rows])))
    for output, attribute in zip(values, schema, strict=True):
        column = data[attribute.name]
        codes = column.codes[rows]
        if not column.type.is_ordered:
            output[:] = codes
            if len(column.levels) > len(attribute.values):
                output[codes >= len(attribute.values)] = UNKNOWN_LABEL
        elif len(column.levels):
            column.levels.take(codes, out=output, mode="clip")
        output[codes < 0] = np.nan
    return values


def _fill_from_ancestors(
    nodes: NodeArray, node_values: FloatArray, is_empty: BoolArray
) -> FloatArray:
    source = np.where(is_empty, np.maximum(nodes["parent"], 0), np.arange(len(nodes)))
    while ((next_source := source[source]) != source).any():
        source = next_source
    return node_values[source]
