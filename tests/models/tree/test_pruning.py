import numpy as np
import pytest

from cardiorules.data.schema import Attribute, ColumnType
from cardiorules.models.tree._builder_kernels import estimate_errors, prune_bottom_up
from cardiorules.models.tree.methods import C45, THESIS
from cardiorules.models.tree.nodes import BY_VALUE, NODE_DTYPE, sum_over_descendants
from cardiorules.models.tree.pruning import (
    PRUNING_METHODS,
    SIGNIFICANCE_PRUNING,
    compute_laplace_costs,
    prune_tree,
    resolve_confidence,
)
from cardiorules.models.tree.tree import Tree, compute_node_probabilities
from tests.fitting import fit_method
from tests.models.tree.cohorts import CONTACT_LENSES_PATH, make_random_cohort, read_cohort
from tests.models.tree.reference_implementations import prune_by_laplace_error


def make_example_tree():
    """Nodes a, b, c, b's two leaves, d, c's leaf, and d's two leaves."""
    nodes = np.zeros(9, NODE_DTYPE)
    nodes["parent"] = [-1, 0, 0, 1, 1, 2, 2, 5, 5]
    for index, (node, first) in enumerate({0: 1, 1: 3, 2: 5, 5: 7}.items()):
        nodes[node] = (nodes["parent"][node], first, 2, index, 0, BY_VALUE, 0, False)
    leaf_counts = np.zeros((9, 2))
    leaf_counts[[3, 4, 6, 7, 8]] = [[3, 2], [1, 0], [3, 2], [1, 0], [0, 1]]
    counts = sum_over_descendants(nodes, leaf_counts)
    schema = tuple(Attribute(name, ColumnType.NOMINAL, ("y", "n")) for name in "abcd")
    return Tree(
        schema,
        nodes,
        np.zeros(0, np.int8),
        counts,
        counts,
        compute_node_probabilities(nodes, counts),
    )


def compute_laplace_errors(tree, node):
    """Return the Laplace error of `node`, and of its children in thesis and backed-up mode."""
    errors = [compute_laplace_costs(tree.weights)[node]]
    for propagate_costs in (False, True):
        costs = compute_laplace_costs(tree.weights)
        prune_bottom_up(
            tree.nodes.copy(), costs, 1.0, 1e-9 if propagate_costs else -1e-9, propagate_costs
        )
        errors.append(costs[tree.get_children(node)].sum())
    return np.array(errors) / tree.weights[node].sum()


@pytest.mark.parametrize(
    ("node", "expected"),
    [
        (1, (0.3750, 0.4127, 0.4127)),
        (5, (0.5000, 0.3333, 0.3333)),
        (2, (0.4444, 0.3061, 0.4014)),
        (0, (0.4000, 0.1731, 0.3892)),
    ],
)
def test_example_tree_laplace_errors_match_expected(node, expected):
    assert compute_laplace_errors(make_example_tree(), node) == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize("name", ["laplace-thesis", "laplace"])
def test_laplace_pruning_removes_only_node_b(name):
    tree = prune_tree(make_example_tree(), name)
    assert [attribute.name for attribute in tree.schema] == ["a", "c", "d"]
    assert tree.counts[tree.leaves].tolist() == [[4, 2], [1, 0], [0, 1], [3, 2]]


@pytest.mark.parametrize(
    ("path", "expected"),
    [
        ("normal no presbyopic", (0.6000, 0.5000, 0.5000)),
        ("normal no", (0.3333, 0.2667, 0.4333)),
        ("normal yes hypermetrope", (0.5000, 0.5000, 0.5000)),
        ("normal yes", (0.4444, 0.1667, 0.4167)),
        ("normal", (0.6000, 0, 0.3750)),
        ("", (0.4074, 0.0667, 0.2542)),
    ],
)
def test_contact_lens_laplace_errors_match_expected(path, expected):
    tree, node = fit_method(THESIS, read_cohort(CONTACT_LENSES_PATH), pruning="none"), 0
    for value in path.split():
        node = next(
            child
            for child in tree.get_children(node)
            if tree.get_branch_condition(child).values == (value,)
        )
    assert compute_laplace_errors(tree, node) == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize("name", ["laplace-thesis", "laplace"])
@pytest.mark.parametrize("class_count", [2, 3, 5])
def test_laplace_pruning_matches_exact_fractions(name, class_count):
    cohort = make_random_cohort(class_count, row_count=3000, class_count=class_count).select(
        ["a0", "a2", "a3", "a4"]
    )
    full, pruned = (
        fit_method(THESIS, cohort, pruning="none"),
        fit_method(THESIS, cohort, pruning=name),
    )
    _, leaves = prune_by_laplace_error(full, propagate_costs=name == "laplace")
    assert len(pruned) < len(full)
    assert [rule.conditions for rule in pruned.rules] == [full.get_conditions(n) for n in leaves]


def test_estimate_errors_matches_each_formula_case():
    weights = np.array([[0, 0], [6, 0], [5.5, 0.5], [15, 1], [0.4, 1], [5, 1]])
    estimates = np.empty(len(weights))
    estimate_errors(weights, *resolve_confidence(0.25), estimates)
    zero_error_estimate = 6 * (1 - 0.25 ** (1 / 6))
    assert estimates[:2] == pytest.approx([0, zero_error_estimate])
    assert estimates[2] == pytest.approx((zero_error_estimate + estimates[5]) / 2)
    assert estimates[3] == pytest.approx(2.4757, abs=1e-4)
    assert estimates[4] == pytest.approx(0.4 + 0.6 * 1.4 * (1 - 0.25 ** (1 / 1.4)) + 0.4 * 0.4)


@pytest.mark.parametrize("method", [THESIS, C45], ids=lambda method: method.name)
def test_every_pruning_applies_to_thesis_and_c45(method):
    cohort = make_random_cohort(3, row_count=1500, class_count=4, missing_fraction=0)
    trees = {
        name: fit_method(method, cohort, pruning=name)
        for name in PRUNING_METHODS
        if name != SIGNIFICANCE_PRUNING
    }
    assert set(trees) == set(method.prunings)
    for name in ("laplace-thesis", "laplace"):
        assert list(trees[name].rules) == list(prune_tree(trees["none"], name).rules)
    for name in ("laplace", "error-based", "cross-validated"):
        assert 1 < len(trees[name]) < len(trees["none"])


@pytest.mark.parametrize("method", [THESIS, C45], ids=lambda method: method.name)
def test_cross_validated_pruning_keeps_signal_and_drops_noise(method):
    cohort, test_cohort = (
        make_random_cohort(4, row_count=1500),
        make_random_cohort(5, row_count=3000),
    )

    def compute_brier_score(pruning):
        risks = fit_method(method, cohort, pruning=pruning).predict_proba(test_cohort.predictors)[
            :, 1
        ]
        return ((risks - test_cohort.outcome.codes) ** 2).mean()

    assert compute_brier_score("cross-validated") < min(compute_brier_score("none"), 0.2)
    noise = type(cohort)(cohort.predictors, test_cohort.outcome.take(np.arange(len(cohort))))
    assert len(fit_method(method, noise, pruning="cross-validated")) == 1
