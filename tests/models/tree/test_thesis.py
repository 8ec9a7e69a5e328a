from dataclasses import replace

import numpy as np
import pytest

from cardiorules.data.column import Column
from cardiorules.data.dataset import Dataset
from cardiorules.errors import UserError
from cardiorules.evaluation.predictions import UNCLASSIFIED
from cardiorules.models.tree.criteria import CRITERIA
from cardiorules.models.tree.methods import THESIS
from cardiorules.rules.rule import Condition
from tests.fitting import count_correct, fit_method, predict_classes
from tests.models.tree.cohorts import (
    CONTACT_LENSES_PATH,
    make_cohort_from_columns,
    make_nominal_column,
    make_random_cohort,
    read_cohort,
)
from tests.models.tree.reference_implementations import build_thesis_leaves

# Conditions in column order, the class, and the rows that are and are not in that class.
NINE_RULES = [
    ("reduced", "none", 12, 0),
    ("young no normal", "soft", 2, 0),
    ("pre-presbyopic no normal", "soft", 2, 0),
    ("presbyopic myope no normal", "none", 1, 0),
    ("presbyopic hypermetrope no normal", "soft", 1, 0),
    ("myope yes normal", "hard", 3, 0),
    ("young hypermetrope yes normal", "hard", 1, 0),
    ("pre-presbyopic hypermetrope yes normal", "none", 1, 0),
    ("presbyopic hypermetrope yes normal", "none", 1, 0),
]


def summarize_rules(tree, cohort):
    return [
        (
            " ".join(condition.values[0] for condition in rule.conditions),
            cohort.classes[rule.consequent],
            counts[rule.consequent],
            counts.sum() - counts[rule.consequent],
        )
        for rule, counts in zip(tree.rules, tree.rules.count_by_class(cohort), strict=True)
    ]


@pytest.mark.parametrize("criterion", CRITERIA)
@pytest.mark.parametrize("pruning", ["none", "laplace-thesis"])
def test_every_criterion_gives_nine_contact_lens_rules(criterion, pruning):
    cohort = read_cohort(CONTACT_LENSES_PATH)
    tree = fit_method(THESIS, cohort, criterion=criterion, pruning=pruning)
    assert summarize_rules(tree, cohort) == NINE_RULES
    assert count_correct(tree, cohort) == 24


def test_backed_up_pruning_gives_four_contact_lens_rules():
    cohort = read_cohort(CONTACT_LENSES_PATH)
    tree = fit_method(THESIS, cohort, pruning="laplace")
    assert summarize_rules(tree, cohort) == [
        NINE_RULES[0],
        ("no normal", "soft", 5, 1),
        NINE_RULES[5],
        ("hypermetrope yes normal", "none", 2, 1),
    ]
    assert count_correct(tree, cohort) == 22


@pytest.mark.parametrize("criterion", ["information-gain", "gain-ratio", "gini", "distance"])
@pytest.mark.parametrize(
    "cohort_options",
    [
        {"missing_fraction": 0},
        {},
        {"weighted": True},
        {"class_count": 4},
        {"class_count": 3, "weighted": True},
    ],
)
def test_leaves_match_reference_implementation(criterion, cohort_options):
    cohort = make_random_cohort(len(criterion), row_count=70, **cohort_options)
    tree = fit_method(THESIS, cohort, criterion=criterion, pruning="none")
    rules = tree.rules.assign_rows(cohort.predictors)
    leaves = [np.flatnonzero(rules == rule).tolist() for rule in range(len(tree.rules))]
    assert leaves == build_thesis_leaves(cohort, criterion, np.arange(len(cohort)))


def test_zero_gain_split_uses_first_column():
    cohort = make_cohort_from_columns(
        [0, 1, 1, 0],
        make_nominal_column("a", [0, 0, 1, 1], 2),
        make_nominal_column("b", [0, 1, 0, 1], 2),
    )
    tree = fit_method(THESIS, cohort, pruning="none")
    assert (tree.get_branch_condition(1).attribute, count_correct(tree, cohort)) == ("a", 4)


def test_empty_branch_inherits_parent_class():
    tree = fit_method(
        THESIS,
        make_cohort_from_columns([0, 1, 1], make_nominal_column("a", [0, 2, 2], 3)),
        pruning="none",
    )
    assert tree.rules.consequents.tolist() == [0, 1, 1]
    assert tree.counts[tree.leaves[1]].sum() == 0


def test_missing_values_join_best_scoring_or_largest_branch():
    ages = Column.from_numbers("age", [50, 55, 58, 63, np.nan])
    tree = fit_method(THESIS, make_cohort_from_columns([0, 0, 0, 1, 1], ages), pruning="none")
    assert [rule.conditions for rule in tree.rules] == [
        (Condition("age", high=60, high_included=False),),
        (Condition("age", low=60, low_included=True, or_missing=True),),
    ]
    complete = fit_method(
        THESIS, make_cohort_from_columns([0, 0, 0, 1], ages.take(np.arange(4))), pruning="none"
    )
    assert [rule.conditions[0].or_missing for rule in complete.rules] == [True, False]


def test_unknown_label_is_unclassified():
    cohort = make_cohort_from_columns([0, 1], make_nominal_column("a", [0, 1], 2))
    new = replace(cohort, predictors=Dataset.from_columns(make_nominal_column("a", [2, 1], 3)))
    assert predict_classes(fit_method(THESIS, cohort, pruning="none"), new).tolist() == [
        UNCLASSIFIED,
        1,
    ]


def test_row_weights_change_class_but_not_counts():
    tree = fit_method(
        THESIS,
        make_cohort_from_columns(
            [0, 0, 1], make_nominal_column("a", [0, 0, 0], 2), weights=[1, 1, 3]
        ),
    )
    assert (tree.counts.tolist(), tree.weights.tolist()) == ([[2, 1]], [[2, 3]])
    assert tree.node_classes.tolist() == [1]


def test_all_zero_weights_raise_user_error():
    with pytest.raises(UserError, match="weight above zero"):
        fit_method(
            THESIS,
            make_cohort_from_columns([0, 1], make_nominal_column("a", [0, 1], 2), weights=[0, 0]),
        )


def test_split_requires_two_branches_of_min_leaf():
    tree = fit_method(
        THESIS,
        make_random_cohort(2, row_count=600, missing_fraction=0),
        pruning="none",
        min_leaf=20,
    )
    sizes = tree.counts.sum(axis=1)
    assert len(tree) > 5
    for node in np.flatnonzero(~tree.is_leaf):
        assert np.count_nonzero(sizes[tree.get_children(node)] >= 20) >= 2
