"""Pruning methods."""

from __future__ import annotations

from dataclasses import dataclass, replace
from statistics import NormalDist

import numpy as np

from cardiorules.arrays import FloatArray
from cardiorules.models.tree.nodes import NodeArray
from cardiorules.models.tree.tree import Tree

DEFAULT_CONFIDENCE = 0.25
SIGNIFICANCE_PRUNING = "significance"
"""The pruning method that only the compact tree has."""
# Bounds the rounding error between Laplace errors that are equal as exact fractions.
_RELATIVE_TOLERANCE = 1e-13


@dataclass(frozen=True)
class PruningMethod:
    title: str
    summary: str


PRUNING_METHODS = {
    "none": PruningMethod("None", "Keeps the tree as it was grown."),
    "laplace-thesis": PruningMethod(
        "Laplace, as in the thesis",
        "Removes a split whose branches have a higher Laplace error than the node alone, and "
        "seldom prunes above a split that it keeps.",
    ),
    "laplace": PruningMethod(
        "Laplace, backed up",
        "Removes every split that does not lower the Laplace error, (errors + classes − 1) ÷ "
        "(patients + classes), of all the leaves below it.",
    ),
    "error-based": PruningMethod(
        "Error-based (C4.5)",
        "Removes a split unless it lowers a pessimistic estimate of the errors on new patients; "
        "a lower pruning confidence prunes more.",
    ),
    "cross-validated": PruningMethod(
        "Cross-validated",
        "Keeps the size of tree that predicts best in a cross-validation within the training rows.",
    ),
    SIGNIFICANCE_PRUNING: PruningMethod(
        "Significance",
        "Keeps a split only where it separates patients whose risks differ, and drops conditions "
        "that make no difference.",
    ),
}

COUNT_BASED_PRUNINGS = ("none", "laplace-thesis", "laplace", "error-based")
"""The pruning methods that need only a tree's counts, and so apply to every tree."""


def prune_tree(tree: Tree, name: str, confidence: float | None = None) -> Tree:
    """Return `tree` pruned by method `name`, one of `COUNT_BASED_PRUNINGS`."""
    nodes = tree.nodes.copy()
    prune_nodes(nodes, tree.weights, name, confidence)
    return replace(tree, nodes=nodes).remove_unused_nodes()


def prune_nodes(nodes: NodeArray, weights: FloatArray, name: str, confidence: float | None) -> None:
    """Convert the nodes that method `name` prunes into leaves, in place."""
    if name not in COUNT_BASED_PRUNINGS:
        raise ValueError(f"name must be one of {COUNT_BASED_PRUNINGS}, got {name!r}")
    if name == "none":
        return
    from cardiorules.models.tree._builder_kernels import estimate_errors, prune_bottom_up

    if name == "error-based":
        costs = np.empty(len(nodes))
        estimate_errors(weights, *resolve_confidence(confidence), costs)
        prune_bottom_up(nodes, costs, 1.0, 0.1, True)
    elif name == "laplace":
        prune_bottom_up(nodes, compute_laplace_costs(weights), 1 + _RELATIVE_TOLERANCE, 0.0, True)
    else:
        prune_bottom_up(nodes, compute_laplace_costs(weights), 1 - _RELATIVE_TOLERANCE, 0.0, False)


def compute_laplace_costs(weights: FloatArray) -> FloatArray:
    """Return each node's weight × its Laplace error."""
    totals, class_count = weights.sum(axis=1), weights.shape[1]
    return np.asarray(
        totals * (totals - weights.max(axis=1) + (class_count - 1)) / (totals + class_count)
    )


def compute_brier_costs(weights: FloatArray, test_weights: FloatArray) -> FloatArray:
    """Return each node's total squared error on `test_weights`, predicting from `weights`."""
    probabilities = weights / np.maximum(np.einsum("ij->i", weights), 1e-300)[:, None]
    squared_terms = np.einsum("ij->i", test_weights) * (
        1 + np.einsum("ij,ij->i", probabilities, probabilities)
    )
    return np.asarray(squared_terms - 2 * np.einsum("ij,ij->i", test_weights, probabilities))


def prune_by_cost_complexity(nodes: NodeArray, costs: FloatArray, leaf_cost: float) -> None:
    """Apply cost-complexity pruning to `nodes` in place, with penalty `leaf_cost` per leaf."""
    from cardiorules.models.tree._builder_kernels import prune_bottom_up

    prune_bottom_up(nodes, costs + leaf_cost, 1 + _RELATIVE_TOLERANCE, 0.0, True)


def resolve_confidence(confidence: float | None) -> tuple[float, float]:
    """Return `confidence` (or the default) and its upper-tail standard normal quantile."""
    confidence = DEFAULT_CONFIDENCE if confidence is None else confidence
    return confidence, -NormalDist().inv_cdf(confidence)
