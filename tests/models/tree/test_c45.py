import csv
from functools import cache

import numpy as np
import pytest

from cardiorules.data.column import Column
from cardiorules.models.tree import builder
from cardiorules.models.tree.methods import C45
from tests.fitting import count_correct, fit_method
from tests.models.tree.cohorts import (
    CONTACT_LENSES_PATH,
    make_cohort_from_columns,
    make_nominal_column,
    make_random_cohort,
    read_cohort,
    with_weights,
)
from tests.models.tree.reference_implementations import compute_leaf_fractions
from tests.shared_data import get_shared_path

OPTIONS = {
    "default": {},
    "unpruned": {"pruning": "none"},
    "min-leaf 10": {"min_leaf": 10},
    "confidence 0.1": {"pruning_confidence": 0.1},
}


def test_tree_size_and_correct_count_match_j48():
    with get_shared_path("reference/j48.tsv").open(encoding="utf-8", newline="") as file:
        rows = list(csv.DictReader(file, delimiter="\t"))
    read, actual, expected = cache(read_cohort), {}, {}
    for row in rows:
        cohort, key = read(get_shared_path(row["file"])), (row["file"], row["options"])
        tree = fit_method(C45, cohort, **OPTIONS[row["options"]])
        actual[key] = len(tree.rules), len(tree), count_correct(tree, cohort)
        expected[key] = int(row["leaves"]), int(row["nodes"]), int(row["correct_on_training"])
    assert len(expected) == 168
    assert actual == expected


# Leaves, nodes and correct rows, from J48 in WEKA 3.9.7 on these cohorts saved as ARFF.
EXPECTED_WEIGHTED_RESULTS = [
    (60, 99, 769),
    (305, 557, 797),
    (63, 105, 512),
    (105, 181, 736),
    (136, 239, 725),
    (393, 733, 794),
    (33, 47, 698),
    (204, 375, 653),
]


@pytest.mark.parametrize(("seed", "expected"), list(enumerate(EXPECTED_WEIGHTED_RESULTS)))
def test_weighted_rows_with_missing_values_match_j48(seed, expected):
    cohort = make_random_cohort(
        seed, 900, class_count=2 + seed % 3, missing_fraction=0.1 * (seed % 4), weighted=True
    )
    cohort = with_weights(cohort, cohort.weights * (4 if seed % 2 else 1))
    tree = fit_method(C45, cohort)
    assert (len(tree.rules), len(tree), count_correct(tree, cohort)) == expected


def test_contact_lens_tree_has_four_leaves():
    cohort = read_cohort(CONTACT_LENSES_PATH)
    tree = fit_method(C45, cohort)
    assert (len(tree.rules), len(tree), count_correct(tree, cohort)) == (4, 7, 22)


def test_missing_value_is_distributed_over_branches_and_not_counted():
    ages = Column.from_numbers("age", [40] * 6 + [70] * 3 + [np.nan])
    cohort = make_cohort_from_columns([0] * 6 + [1] * 4, ages)
    tree = fit_method(C45, cohort)
    assert [rule.conditions[0].match_rows(cohort.predictors).sum() for rule in tree.rules] == [6, 3]
    assert tree.rules.get_conditions(0)[0].high == 40
    assert tree.counts.tolist() == [[6, 4], [6, 0], [0, 3]]
    assert tree.weights == pytest.approx(np.array([[6, 4], [6, 2 / 3], [0, 3 + 1 / 3]]))
    assert tree.predict_proba(cohort.predictors)[-1] == pytest.approx([0.6, 0.4])


@pytest.mark.parametrize("seed", range(3))
def test_fractional_prediction_matches_reference_implementation(seed):
    tree = fit_method(C45, make_random_cohort(seed, row_count=300, class_count=3))
    data = make_random_cohort(
        seed + 10, row_count=40, class_count=3, missing_fraction=0.3
    ).predictors
    probabilities, class_counts, (selected, sets) = (
        tree.predict_proba(data),
        tree.get_class_counts(data),
        tree.match_rules(data),
    )
    assert max(map(len, sets)) > 1
    for row in range(len(data)):
        fractions = compute_leaf_fractions(tree, data.take(np.array([row])))
        expected = sum(
            fraction * tree.node_probabilities[leaf] for leaf, fraction in fractions.items()
        )
        assert probabilities[row] == pytest.approx(expected)
        assert sets[selected[row]] == tuple(tree.node_rules[list(fractions)])
        if tree.weights[list(fractions)].sum(axis=1).all():
            assert class_counts[row].tolist() == tree.counts[list(fractions)].sum(axis=0).tolist()


@pytest.mark.parametrize("seed", range(8))
def test_node_weights_match_routed_rows_after_pruning(seed):
    cohort = make_random_cohort(
        seed, row_count=500, missing_fraction=0.1 * (seed % 3), weighted=seed % 2 == 1
    )
    tree = fit_method(C45, cohort)
    assert tree.weights == pytest.approx(tree.sum_class_weights(cohort))
    assert tree.counts.tolist() == tree.count_by_class(cohort).tolist()


def make_many_label_cohort(class_count, row_count=1500, label_count=60):
    """Every branch of the first split receives a fraction of each row without a label."""
    rng = np.random.default_rng(class_count)
    codes, numbers = rng.integers(label_count, size=row_count), rng.normal(size=(4, row_count))
    score = 4 * rng.normal(size=label_count)[codes] + numbers[0] + rng.normal(size=row_count) / 2
    edges = np.quantile(score, np.arange(1, class_count) / class_count)
    codes[rng.random(row_count) < 0.3] = -1
    numbers[rng.random(numbers.shape) < 0.3] = np.nan
    return make_cohort_from_columns(
        np.digitize(score, edges),
        make_nominal_column("code", codes, label_count),
        *(Column.from_numbers(f"x{index}", row.round(3)) for index, row in enumerate(numbers)),
        class_count=class_count,
    )


@pytest.mark.parametrize(("class_count", "expected"), [(2, (61, 63)), (5, (72, 85))])
def test_many_labels_with_missing_values_match_j48(class_count, expected):
    """`expected` is the leaf and node count of WEKA 3.9.7's `J48 -U`."""
    tree = fit_method(C45, make_many_label_cohort(class_count), pruning="none")
    assert (len(tree.rules), len(tree)) == expected


@pytest.mark.parametrize("slot_count", [3, 1024])
@pytest.mark.parametrize("class_count", [2, 5])
def test_cached_counts_of_shared_rows_give_the_same_tree(monkeypatch, class_count, slot_count):
    cohort, workspaces = make_many_label_cohort(class_count, 20_000, 200), []
    allocate_workspace = builder._allocate_workspace

    def record_workspace(*arguments):
        workspaces.append(allocate_workspace(*arguments))
        return workspaces[-1]

    monkeypatch.setattr(builder, "_allocate_workspace", record_workspace)
    monkeypatch.setattr(builder, "_MAX_CACHED_RUNS", 0)
    expected = fit_method(C45, cohort, pruning="none")
    monkeypatch.setattr(builder, "_MAX_CACHED_RUNS", slot_count)
    tree = fit_method(C45, cohort, pruning="none")
    assert workspaces[-1].run_slots["key"].any()
    assert tree.depths.max() > 1
    assert tree.nodes.tolist() == expected.nodes.tolist()
    assert tree.weights == pytest.approx(expected.weights)
