"""Fitting of fully grown trees, tuning of their pruning, and scoring of attribute subsets."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from cardiorules.data.cohort import Cohort
from cardiorules.evaluation.splitters import KFoldSplitter, Split
from cardiorules.models.base import SubsetScorer
from cardiorules.models.tree.builder import TreeBuilder, TreeParams, build_tree
from cardiorules.models.tree.criteria import CRITERIA
from cardiorules.models.tree.encoding import EncodedCohort
from cardiorules.models.tree.nodes import find_reachable_nodes
from cardiorules.models.tree.pruning import (
    COUNT_BASED_PRUNINGS,
    compute_brier_costs,
    prune_by_cost_complexity,
)
from cardiorules.models.tree.tree import Tree, build_feature_matrix
from cardiorules.progress import Progress

_FOLD_COUNT = 5
# In rows of average weight. Largest first, so that a tie goes to the smaller tree.
_LEAF_COSTS = 2.0 ** np.arange(8, -2.5, -0.5)


def fit_tree(cohort: Cohort, params: TreeParams, seed: int, progress: Progress) -> Tree:
    """Grow and prune a tree, first tuning `leaf_cost` if the pruning is cross-validated."""
    encoded = EncodedCohort.from_cohort(cohort)
    if params.pruning not in COUNT_BASED_PRUNINGS:
        tuning_fraction = _FOLD_COUNT / (_FOLD_COUNT + 1)
        splits = list(KFoldSplitter(_FOLD_COUNT).split(cohort, seed))
        params = tune_leaf_cost(encoded, params, splits, progress.create_subtask(tuning_fraction))
        progress = progress.create_subtask(1 - tuning_fraction)
    tree = build_tree(encoded.make_sample(), params, progress=progress)
    note = CRITERIA[params.criterion].note
    return replace(tree, notes=(note,)) if note else tree


def tune_leaf_cost(
    encoded: EncodedCohort, params: TreeParams, splits: Sequence[Split], progress: Progress
) -> TreeParams:
    """For cross-validated pruning, set `params.leaf_cost` by the Brier score on `splits`."""
    if params.pruning in COUNT_BASED_PRUNINGS:
        return params
    cohort, unpruned = encoded.cohort, replace(params, pruning="none")
    leaf_costs = _LEAF_COSTS * cohort.class_totals.sum() / len(cohort)
    errors = np.zeros(len(leaf_costs))
    for split in splits:
        fold_progress = progress.create_subtask(1 / len(splits))
        sample = encoded.make_sample(split.train)
        if len(sample.entries):
            tree = build_tree(sample, unpruned, fold_progress)
            costs = compute_brier_costs(tree.weights, tree.weights)
            test_costs = compute_brier_costs(
                tree.node_probabilities, tree.sum_class_weights(cohort.take(split.test))
            )
            for index, leaf_cost in enumerate(leaf_costs):
                fold_progress.raise_if_cancelled()
                nodes = tree.nodes.copy()
                prune_by_cost_complexity(nodes, costs, leaf_cost)
                errors[index] += test_costs[
                    find_reachable_nodes(nodes) & (nodes["child_count"] == 0)
                ].sum()
        fold_progress.report(1.0)
    return replace(params, leaf_cost=float(leaf_costs[errors.argmin()]))


def make_subset_scorer(cohort: Cohort, params: TreeParams, splits: Sequence[Split]) -> SubsetScorer:
    """Return a function that computes a subset's weighted accuracy on `splits`.

    It builds no `Tree`. Cross-validated pruning uses the leaf cost tuned on all attributes.
    """
    from cardiorules.models.tree._predictor_kernels import sum_correct_weight

    encoded = EncodedCohort.from_cohort(cohort)
    params = tune_leaf_cost(encoded, params, splits, Progress())
    weights = cohort.row_weights
    folds = []
    for train, test_rows in splits:
        sample = encoded.make_sample(train)
        values = build_feature_matrix(cohort.predictors.take(test_rows), encoded.schema)
        if len(sample.entries):
            folds.append(
                (
                    sample,
                    values,
                    cohort.outcome.codes[test_rows].astype(np.int32),
                    weights[test_rows],
                )
            )
    total = float(weights.sum())

    def score_subset(attribute_indices: Sequence[int]) -> float:
        builder, correct = TreeBuilder(encoded, params, len(cohort), attribute_indices), 0.0
        probabilities = np.empty(len(cohort.classes))
        for sample, values, labels, row_weights in folds:
            nodes, groups, node_weights = builder.build_arrays(sample)
            node_buffer, scratch = np.empty(len(nodes), np.int32), np.empty((2, len(nodes)))
            correct += sum_correct_weight(
                nodes,
                groups,
                node_weights,
                values,
                labels,
                row_weights,
                node_buffer,
                scratch,
                probabilities,
            )
        return correct / total

    return score_subset
