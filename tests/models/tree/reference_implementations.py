"""Slow reference implementations of the tree kernels."""

import itertools
import math
from fractions import Fraction

import numpy as np


def compute_entropy(weights):
    probabilities = np.ravel(weights) / np.sum(weights)
    return -sum(share * math.log2(share) for share in probabilities if share > 0)


def compute_gini(weights):
    return 1 - ((weights / weights.sum()) ** 2).sum()


def compute_impurity_decrease(impurity, table):
    within = sum(row.sum() * impurity(row) for row in table if row.sum())
    return impurity(table.sum(axis=0)) - within / table.sum()


REFERENCE_SCORES = {
    "information-gain": lambda table: compute_impurity_decrease(compute_entropy, table),
    "gain-ratio": lambda table: (
        compute_impurity_decrease(compute_entropy, table) / compute_entropy(table.sum(axis=1))
    ),
    "gini": lambda table: compute_impurity_decrease(compute_gini, table),
    "chi-squared": lambda table: compute_impurity_decrease(compute_entropy, table),
    "distance": lambda table: (
        compute_impurity_decrease(compute_gini, table) / compute_entropy(table)
    ),
}


def sum_class_weights(cohort, rows):
    weights = None if cohort.weights is None else cohort.weights[rows]
    return np.bincount(cohort.outcome.codes[rows], weights, len(cohort.classes)).astype(float)


def build_count_table(cohort, branches):
    return np.array([sum_class_weights(cohort, rows) for rows in branches])


def iter_thesis_splits(column, rows):
    """Yield every split on `column`, as the row indices of each branch."""
    codes = column.codes[rows]
    present = np.unique(codes[codes >= 0])
    if len(present) < 2:
        return
    if column.type.is_ordered:
        for branch, cut in itertools.product((0, 1), present[:-1]):
            sides = np.where(codes < 0, branch, codes > cut)
            yield [rows[sides == 0], rows[sides == 1]]
    else:
        for joined in present:
            sides = np.where(codes < 0, joined, codes)
            yield [rows[sides == code] for code in range(len(column.levels))]


def build_thesis_leaves(cohort, criterion, rows):
    """Return the row indices of each leaf of the unpruned thesis tree, in preorder."""
    best, selected = -math.inf, None
    if len(set(cohort.outcome.codes[rows])) > 1:
        for column in cohort.predictors.columns:
            for branches in iter_thesis_splits(column, rows):
                score = REFERENCE_SCORES[criterion](build_count_table(cohort, branches))
                if score > best + 1e-12:
                    best, selected = score, branches
    if selected is None:
        return [rows.tolist()]
    return [leaf for branch in selected for leaf in build_thesis_leaves(cohort, criterion, branch)]


def iter_binary_split_tables(cohort, rows, min_leaf):
    """Yield the count table of every binary split: each threshold and each value grouping."""
    for column in cohort.predictors.columns:
        codes = column.codes[rows]
        present = np.unique(codes[codes >= 0]).tolist()
        sizes = range(1, len(present) + 1)
        if column.type.is_ordered:
            groups = [present[:size] for size in sizes]
        else:
            groups = [group for size in sizes for group in itertools.combinations(present, size)]
        for group, missing_codes in itertools.product(groups, ([], [-1])):
            first = np.isin(codes, [*group, *missing_codes])
            table = build_count_table(cohort, [rows[first], rows[~first]])
            if table.sum(axis=1).min() >= max(min_leaf, 1e-9):
                yield table


def prune_by_laplace_error(tree, propagate_costs, node=0):
    """Return the error propagated from `node` and its remaining leaves, in exact fractions."""
    counts = [int(weight) for weight in tree.weights[node]]
    total = sum(counts)
    leaf_error = Fraction(total - max(counts) + len(counts) - 1, total + len(counts))
    if tree.is_leaf[node]:
        return leaf_error, [node]
    subtree_error, leaves = Fraction(0), []
    for child in tree.get_children(node):
        error, child_leaves = prune_by_laplace_error(tree, propagate_costs, child)
        subtree_error += Fraction(int(tree.weights[child].sum()), total) * error
        leaves += child_leaves
    if leaf_error < subtree_error or (propagate_costs and leaf_error == subtree_error):
        return leaf_error, [node]
    return (subtree_error if propagate_costs else Fraction(0)), leaves


def compute_leaf_fractions(tree, row, node=0):
    """Return the fraction of the single `row` in each leaf, using the branch conditions."""
    if tree.is_leaf[node]:
        return {node: 1.0}
    fractions = {
        child: 1.0
        for child in tree.get_children(node)
        if tree.get_branch_condition(child).match_rows(row)[0]
    }
    total = tree.weights[node].sum()
    fractions = fractions or {
        child: tree.weights[child].sum() / total for child in tree.get_children(node)
    }
    return {
        leaf: fraction * rest
        for child, fraction in fractions.items()
        if fraction > 0
        for leaf, rest in compute_leaf_fractions(tree, row, child).items()
    }
