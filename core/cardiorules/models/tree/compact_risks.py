"""The risks of a compact tree's nodes, shrunk to allow for the selection of its splits."""

from __future__ import annotations

import numpy as np

from cardiorules.arrays import FloatArray, IntArray
from cardiorules.models.tree.distillation import Distillation, compute_deviances
from cardiorules.models.tree.nodes import BY_THRESHOLD, sum_over_ancestors, sum_over_descendants
from cardiorules.models.tree.tree import Tree, compute_node_probabilities

MIN_RISK = 0.001
"""No class that occurs in training gets a probability below this, or a tenth of its frequency."""

_LABEL_SELECTION_BIAS, _THRESHOLD_SELECTION_BIAS = 1.0, 3.5
"""The expected excess of a selected split's likelihood-ratio statistic, with two classes."""
_OPTIMISM_PER_SPLIT = 0.3
"""The same for a split that follows the teacher, whose own risks are already shrunk."""
_PRIOR_EVENTS = 2.5
"""Risks are shrunk by events / (events + this), where events is the size of the minority."""
_PARENT_WEIGHT = 1.0
"""The weight of a parent's risk in its child's, in patients."""
_CHANCE_DISPERSION = 2.5
"""The Pearson statistic per leaf, about the teacher's risks, that selection alone produces."""
_SCALING_ITERATIONS = 8
_MIN_TEACHER_WEIGHT, _MAX_TEACHER_WEIGHT = 10.0, 3000.0


def estimate_direct_risks(tree: Tree, distillation: Distillation) -> FloatArray:
    """Return each node's class frequencies, with each split's effect shrunk by its evidence."""
    row_nodes = tree.find_terminal_nodes(distillation.sample.predictors)
    observed = _sum_observed_weights(tree, distillation, row_nodes)
    frequencies, parents = compute_node_probabilities(tree.nodes, observed), tree.parents
    children = np.arange(1, len(tree)).reshape(-1, 2)
    gains = compute_deviances(observed[children].sum(axis=1))
    gains -= compute_deviances(observed[children]).sum(axis=1)
    is_threshold = tree.nodes["grouping"][parents[1::2]] == BY_THRESHOLD
    bias = np.where(is_threshold, _THRESHOLD_SELECTION_BIAS, _LABEL_SELECTION_BIAS)
    bias *= max(int(np.count_nonzero(observed[0])) - 1, 1) ** 0.5
    sizes = observed.sum(axis=1)
    factors = np.append(0, (gains / (gains + bias)).repeat(2)) * sizes / (sizes + _PARENT_WEIGHT)
    factors *= _compute_event_factor(observed[0])
    steps = (frequencies - frequencies[parents]) * factors[:, None]
    steps[0] = frequencies[0]
    return _bound_probabilities(sum_over_ancestors(tree.nodes, steps))


def estimate_distilled_risks(tree: Tree, distillation: Distillation) -> FloatArray:
    """Return the teacher's mean risk at each node, moved towards the observed frequency.

    It moves further the more the leaves depart from the teacher beyond chance (empirical Bayes).
    """
    sample, weights = distillation.sample, distillation.teacher_weights
    row_nodes = tree.find_terminal_nodes(sample.predictors)
    observed = _sum_observed_weights(tree, distillation, row_nodes)
    binned_rows = {bins: bins.row_bins for bins in distillation.basis.bins}
    leaf_sums = [
        np.bincount(row_nodes, weights * probabilities, len(tree))
        for probabilities in distillation.predict_probabilities(binned_rows, len(sample)).T
    ]
    expected = compute_node_probabilities(
        tree.nodes, sum_over_descendants(tree.nodes, np.transpose(leaf_sums))
    )
    sizes = observed.sum(axis=1, keepdims=True)
    pearson = ((observed - sizes * expected) ** 2 / (sizes * expected + 0.5))[tree.is_leaf].sum()
    class_df = max(np.count_nonzero(observed[0]) - 1, 1)
    excess = pearson / class_df - _CHANCE_DISPERSION * np.count_nonzero(tree.is_leaf)
    teacher_weight = np.clip(sizes[0] / max(excess, 1e-9), _MIN_TEACHER_WEIGHT, _MAX_TEACHER_WEIGHT)
    probabilities = (observed + teacher_weight * expected) / (sizes + teacher_weight)
    probabilities = _bound_probabilities(probabilities)
    leaf_sizes = sizes[tree.is_leaf]
    statistic = compute_deviances(sizes[0] * probabilities[0])
    statistic -= compute_deviances(leaf_sizes * probabilities[tree.is_leaf]).sum()
    optimism = _OPTIMISM_PER_SPLIT * (len(leaf_sizes) - 1)
    slope = 1 - optimism / (max(float(statistic), 0) + optimism + 1e-9)
    shrunk = probabilities ** (slope * _compute_event_factor(observed[0]))
    # Iterative scaling restores each class's overall frequency.
    totals = leaf_sizes[:, 0] @ probabilities[tree.is_leaf]
    for _ in range(_SCALING_ITERATIONS):
        shrunk *= (totals + 1e-9) / (leaf_sizes[:, 0] @ shrunk[tree.is_leaf] + 1e-9)
        shrunk /= shrunk.sum(axis=1, keepdims=True)
    shrunk[0] = probabilities[0]
    return _bound_probabilities(shrunk)


def _compute_event_factor(class_totals: FloatArray) -> float:
    event_count = float(class_totals.sum() - class_totals.max())
    return event_count / (event_count + _PRIOR_EVENTS)


def _sum_observed_weights(
    tree: Tree, distillation: Distillation, row_nodes: IntArray
) -> FloatArray:
    return sum_over_descendants(
        tree.nodes, distillation.sample.count_by_class(row_nodes, len(tree), distillation.weights)
    )


def _bound_probabilities(probabilities: FloatArray) -> FloatArray:
    """Keep every class away from 0, and so from 1. Row 0 is the root's."""
    root = probabilities[0]
    bounded = np.maximum(probabilities, np.where(root > 0, np.minimum(root / 10, MIN_RISK), 1e-6))
    return np.ascontiguousarray(bounded / bounded.sum(axis=1, keepdims=True))
