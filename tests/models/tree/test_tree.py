import pickle
import subprocess
import sys

import numpy as np
import pytest

from cardiorules.data.column import Column
from cardiorules.models.tree.builder import build_binary_tree
from cardiorules.models.tree.encoding import EncodedCohort
from cardiorules.models.tree.methods import C45, THESIS
from cardiorules.models.tree.pruning import prune_tree
from cardiorules.models.tree.serialization import restore_tree
from cardiorules.rules.rule_set import NO_RULE
from tests.fitting import (
    count_correct,
    fit_method,
    predict_classes,
    with_outcome,
)
from tests.models.tree.cohorts import (
    make_cohort_from_columns,
    make_nominal_column,
    make_random_cohort,
)
from tests.records.helpers import copy_through_json


def fit_binary_tree(cohort):
    sample = EncodedCohort.from_cohort(cohort).make_sample()
    return build_binary_tree(sample, criterion="gini", min_leaf=2, max_leaves=30)


parametrize_tree_types = pytest.mark.parametrize(
    "fit_tree",
    [
        lambda cohort: fit_method(THESIS, cohort),
        lambda cohort: fit_method(C45, cohort),
        fit_binary_tree,
    ],
    ids=["thesis", "c45", "two-way"],
)


def make_test_dataset(tree, seed):
    """Return data with missing values, an undeclared label, and values equal to thresholds."""
    data, rng = (
        make_random_cohort(seed, row_count=400, missing_fraction=0.2).predictors,
        np.random.default_rng(seed),
    )
    thresholds = tree.nodes["threshold"][np.isfinite(tree.nodes["threshold"])]
    moved = [
        Column.from_numbers(name, np.where(rng.random(400) < 0.5, rng.choice(thresholds, 400), old))
        for name, old in (("a1", data["a1"].to_numbers()), ("a3", data["a3"].to_numbers()))
    ]
    return data.with_columns(make_nominal_column("a2", rng.integers(-1, 7, 400), 7), *moved)


@parametrize_tree_types
@pytest.mark.parametrize("seed", range(6))
def test_rule_conditions_match_assigned_rows(fit_tree, seed):
    cohort = make_random_cohort(
        seed, row_count=250, class_count=2 + seed % 3, missing_fraction=0.15 * (seed % 2)
    )
    tree = fit_tree(cohort)
    for data in (cohort.predictors, make_test_dataset(tree, seed + 50)):
        rule_indices = tree.rules.assign_rows(data)
        for index, rule in enumerate(tree.rules):
            assert np.array_equal(rule.match_rows(data), rule_indices == index)
            names = [condition.attribute for condition in rule.conditions]
            assert names == sorted(set(names))
        has_rule = rule_indices != NO_RULE
        assert np.array_equal(
            tree.predict_proba(data)[has_rule], tree.rules.probabilities[rule_indices[has_rule]]
        )
    assert tree.rules.count_by_class(cohort).tolist() == tree.counts[tree.leaves].tolist()


@parametrize_tree_types
def test_restored_tree_gives_identical_predictions(fit_tree):
    cohort = make_random_cohort(1, row_count=400, class_count=3, weighted=True)
    tree = fit_tree(cohort).refit_counts(make_random_cohort(2, row_count=400, class_count=3))
    saved = copy_through_json(tree.to_record())
    data = make_test_dataset(tree, 3)
    probabilities = tree.predict_proba(data)
    for copy in (restore_tree(saved, cohort.predictors.schema), pickle.loads(pickle.dumps(tree))):
        assert np.array_equal(copy.predict_proba(data), probabilities, equal_nan=True)
        assert np.array_equal(
            copy.predict_classes(data, probabilities), tree.predict_classes(data, probabilities)
        )
        assert np.array_equal(copy.get_class_counts(data), tree.get_class_counts(data))
        assert list(copy.rules) == list(tree.rules)


@parametrize_tree_types
def test_refit_counts_keeps_classes_and_updates_probabilities(fit_tree):
    cohort = make_random_cohort(5, row_count=300)
    swapped = with_outcome(cohort, make_nominal_column("class", 1 - cohort.outcome.codes, 2))
    tree = fit_tree(swapped)
    recounted = tree.refit_counts(cohort)
    assert list(recounted.rules) == list(tree.rules)
    assert np.array_equal(predict_classes(recounted, cohort), predict_classes(tree, cohort))
    assert np.array_equal(recounted.counts, tree.counts[:, ::-1])
    assert recounted.node_probabilities == pytest.approx(tree.node_probabilities[:, ::-1])


def test_branch_condition_omits_unreachable_labels():
    labels = [0] * 8 + [1] * 4 + [2] * 4
    tree = fit_binary_tree(
        make_cohort_from_columns(labels, make_nominal_column("a", labels, 3), class_count=3)
    )
    assert [tree.get_branch_condition(leaf).values for leaf in tree.leaves] == [
        ("v0",),
        ("v1",),
        ("v2",),
    ]


def test_tree_deeper_than_recursion_limit_is_supported():
    rows = np.arange(3000)
    cohort = make_cohort_from_columns(rows % 2, Column.from_numbers("a", rows))
    tree = fit_method(THESIS, cohort, pruning="none")
    assert tree.depths.max() == 2999 > sys.getrecursionlimit()
    tree = restore_tree(prune_tree(tree, "laplace-thesis").to_record(), cohort.predictors.schema)
    assert count_correct(tree.refit_counts(cohort), cohort) == 3000
    assert len(tree.get_conditions(int(tree.depths.argmax()))) == 1


def test_importing_methods_does_not_import_numba():
    code = "import sys, cardiorules.models.tree.methods; print('numba' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "False"
