import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest

from cardiorules.data.column import Column
from cardiorules.errors import Cancelled
from cardiorules.evaluation import sampling
from cardiorules.evaluation.splitters import KFoldSplitter
from cardiorules.models.base import MethodOptions
from cardiorules.models.tree.compact import COMPACT, fit_compact_tree
from cardiorules.models.tree.cox_teacher import fit_teacher
from cardiorules.models.tree.criteria import CRITERIA
from cardiorules.progress import Progress
from tests.fitting import fit_method
from tests.records.helpers import copy_through_json
from tests.synthetic_cohorts import (
    compute_mean_risk_error,
    compute_smooth_risk,
    compute_xor_risk,
    make_binary_cohort,
    make_clinical_cohort,
    make_degenerate_cohorts,
    reverse_labels,
    simulate_cohort,
)


@pytest.mark.parametrize("class_count", [2, 4])
@pytest.mark.parametrize("seed", range(6))
def test_rule_conditions_match_assigned_rows(seed, class_count):
    train = make_clinical_cohort(seed=seed, class_count=class_count)
    tree = fit_method(COMPACT, train, seed)
    assert len(tree.rules) > 2
    for cohort in (train, make_clinical_cohort(seed=seed + 100)):
        assigned = tree.rules.assign_rows(cohort.predictors)
        is_complete = np.all([column.codes >= 0 for column in cohort.predictors.columns], axis=0)
        assert assigned[is_complete].min() >= 0
        for index, rule in enumerate(tree.rules):
            np.testing.assert_array_equal(rule.match_rows(cohort.predictors), assigned == index)
    for leaf, rule in zip(tree.leaves, tree.rules, strict=True):
        observed = train.outcome.codes[rule.match_rows(train.predictors)]
        np.testing.assert_array_equal(
            tree.counts[leaf], np.bincount(observed, minlength=class_count)
        )
    np.testing.assert_allclose(tree.node_probabilities.sum(axis=1), 1)


@pytest.mark.parametrize("class_count", [2, 3])
def test_restored_tree_gives_identical_predictions(class_count):
    cohort, test_data = (
        make_clinical_cohort(class_count=class_count),
        make_clinical_cohort(seed=5).predictors,
    )
    tree = fit_method(COMPACT, cohort)
    saved = copy_through_json(tree.to_record())
    restored = COMPACT.restore(saved, cohort.predictors.schema)
    np.testing.assert_array_equal(restored.predict_proba(test_data), tree.predict_proba(test_data))
    assert list(restored.rules) == list(tree.rules)


@pytest.mark.parametrize("class_count", [2, 3])
@pytest.mark.parametrize("seed", range(4))
def test_predictions_are_invariant_to_label_order(seed, class_count):
    cohort = make_clinical_cohort(seed=seed, class_count=class_count)
    other = reverse_labels(cohort)
    probabilities = fit_method(COMPACT, cohort).predict_proba(cohort.predictors)
    np.testing.assert_allclose(
        fit_method(COMPACT, other).predict_proba(other.predictors)[:, ::-1], probabilities
    )


def test_same_seed_gives_same_tree():
    assert (
        fit_method(COMPACT, make_clinical_cohort()).to_record()
        == fit_method(COMPACT, make_clinical_cohort()).to_record()
    )


@pytest.mark.parametrize("pruning", COMPACT.prunings)
@pytest.mark.parametrize(("max_rules", "min_leaf"), [(None, None), (3, None), (30, 25), (2, 150)])
def test_max_rules_and_min_leaf_hold_on_training_rows(pruning, max_rules, min_leaf):
    tree = fit_method(
        COMPACT, make_clinical_cohort(), pruning=pruning, max_rules=max_rules, min_leaf=min_leaf
    )
    assert (1 if min_leaf == 150 else 2) <= len(tree.rules) <= (max_rules or 12)
    assert tree.counts.sum(axis=1).min() >= (min_leaf or 5)


@pytest.mark.parametrize("class_count", [5, 10])
def test_default_max_rules_is_twelve_for_any_class_count(class_count):
    cohort = make_clinical_cohort(2000, class_count=class_count)
    assert len(fit_method(COMPACT, cohort, pruning="none").rules) == 12
    assert len(fit_method(COMPACT, cohort).rules) <= 12


@pytest.mark.parametrize("class_count", [2, 3])
def test_criterion_affects_splits(class_count):
    rules = {
        name: tuple(
            fit_method(COMPACT, make_clinical_cohort(class_count=class_count), criterion=name).rules
        )
        for name in CRITERIA
    }
    assert rules["chi-squared"] == rules["information-gain"]
    assert len(set(rules.values())) >= 3


def test_simulated_rule_is_recovered_with_few_leaves():
    cohort, _ = simulate_cohort(lambda x: 0.1 + 0.7 * ((x[2] >= 63) & (x[5] < 47)))
    tree = fit_method(COMPACT, cohort)
    riskiest = tree.rules[int(tree.rules.probabilities[:, 1].argmax())].conditions
    assert [condition.attribute for condition in riskiest] == ["x2", "x5"]
    assert (riskiest[0].low, riskiest[1].high) == pytest.approx((63, 47), abs=1)
    assert len(tree.rules) <= 4


def test_interaction_without_main_effects_is_recovered():
    tree = fit_method(COMPACT, simulate_cohort(compute_xor_risk)[0])
    assert all({"x3", "x6"} <= {c.attribute for c in rule.conditions} for rule in tree.rules)
    assert len(tree.rules) <= 5
    assert compute_mean_risk_error(tree, compute_xor_risk) < 0.06


def test_distillation_reduces_risk_error():
    def compute_mean_error(distill):
        cohorts = (simulate_cohort(compute_smooth_risk, 300, seed=seed)[0] for seed in range(6))
        trees = (
            fit_compact_tree(
                cohort, MethodOptions(), 1, Progress(), fit_teacher=fit_teacher if distill else None
            )
            for cohort in cohorts
        )
        return np.mean([compute_mean_risk_error(tree, compute_smooth_risk) for tree in trees])

    assert compute_mean_error(distill=True) < 0.85 * compute_mean_error(distill=False)


def test_noise_gives_small_tree_with_note():
    trees = [
        fit_method(COMPACT, simulate_cohort(lambda x: 0.3, 400, seed=seed)[0]) for seed in range(10)
    ]
    assert np.mean([len(tree.rules) for tree in trees]) < 4
    assert np.mean([compute_mean_risk_error(tree, lambda x: 0.3) for tree in trees]) < 0.05
    assert sum("has no split" in tree.notes[-1] for tree in trees) >= 7


def test_grouped_duplicate_rows_do_not_overfit():
    def fit_repeated_visits(seed):
        patients = simulate_cohort(lambda x: 0.5, 60, seed=seed)[0]
        visits = np.repeat(np.arange(60), 8)
        return fit_method(COMPACT, replace(patients.take(visits), groups=visits))

    assert np.mean([len(fit_repeated_visits(seed).rules) for seed in range(6)]) < 4


def test_rare_outcome_gets_graded_risks():
    tree = fit_method(COMPACT, simulate_cohort(lambda x: compute_smooth_risk(x) ** 3 / 10, 5000)[0])
    risks = tree.rules.probabilities[:, 1]
    assert len(risks) > 3
    assert 0 < 5 * risks.min() < risks.max() < 0.5


def test_weights_change_risks_but_not_counts():
    cohort = make_clinical_cohort()
    weights = np.where(cohort.outcome.codes == 1, 4.0, 1.0)
    tree = fit_method(
        COMPACT, replace(cohort, predictors=replace(cohort.predictors, weights=weights))
    )
    np.testing.assert_array_equal(tree.counts[0], cohort.outcome.level_counts)
    np.testing.assert_array_equal(tree.weights, tree.counts * [1, 4])
    assert tree.node_probabilities[0, 1] == pytest.approx(
        tree.weights[0, 1] / weights.sum(), abs=0.01
    )


def test_subsampling_keeps_full_counts_and_calibration(monkeypatch):
    monkeypatch.setattr(sampling, "_MAX_ROWS", 3000)
    cohort, risks = simulate_cohort(lambda x: compute_smooth_risk(x) / 10, 20_000)
    tree = fit_method(COMPACT, cohort)
    np.testing.assert_array_equal(tree.counts, tree.count_by_class(cohort))
    assert tree.predict_proba(cohort.predictors)[:, 1].mean() == pytest.approx(
        risks.mean(), rel=0.1
    )
    assert any("of the 20,000 training rows" in note for note in tree.notes)


@pytest.mark.parametrize("distill", [True, False])
@pytest.mark.parametrize("is_informative", [True, False])
def test_high_cardinality_attribute_is_used_only_if_informative(is_informative, distill):
    cohort, _ = simulate_cohort(compute_smooth_risk)
    wards = np.random.default_rng(1).integers(300, size=len(cohort))
    columns = [*cohort.predictors.columns, Column.from_labels("ward", wards.astype(str))]
    cohort = make_binary_cohort(columns, wards % 2 if is_informative else cohort.outcome.codes)
    tree = fit_compact_tree(
        cohort, MethodOptions(), 1, Progress(), fit_teacher=fit_teacher if distill else None
    )
    names = {attribute.name for attribute in tree.schema}
    assert ("ward" if is_informative else "x0") in names
    assert ("ward" in names) == is_informative


@pytest.mark.parametrize(("name", "cohort"), make_degenerate_cohorts().items())
def test_degenerate_cohort_gives_valid_probabilities(name, cohort):
    tree = fit_method(COMPACT, cohort)
    probabilities = tree.predict_proba(cohort.predictors)
    np.testing.assert_allclose(probabilities.sum(axis=1), 1)
    if name in ("two rows", "only gaps differ", "separable", "huge"):
        np.testing.assert_array_equal(probabilities.argmax(axis=1), cohort.outcome.codes)


def test_subset_scorer_prefers_informative_attributes():
    cohort, _ = simulate_cohort(compute_smooth_risk)
    score = COMPACT.make_subset_scorer(
        cohort, MethodOptions(), list(KFoldSplitter(5).split(cohort, 1))
    )
    assert score([0, 1]) > score([5, 6]) + 0.1


def test_cancel_interrupts_fit():
    progress = Progress(lambda fraction, message: progress.cancel())
    with pytest.raises(Cancelled):
        COMPACT.fit(make_clinical_cohort(), MethodOptions(), 1, progress)


def test_importing_methods_does_not_import_heavy_libraries():
    code = (
        "import sys, cardiorules.models.tree.compact, cardiorules.models.risk_score.fitting;"
        "sys.exit(bool({'numba', 'scipy', 'sklearn', 'pandas'} & set(sys.modules)))"
    )
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0


def test_one_true_factor_gives_two_rules():
    cohorts = (simulate_cohort(lambda x: 0.2 + 0.35 * (x[0] >= 50), 400, seed=s) for s in range(9))
    assert np.median([len(fit_method(COMPACT, cohort).rules) for cohort, _ in cohorts]) == 2


@pytest.mark.parametrize("row_count", [30, 3000])
def test_separable_classes_never_get_a_risk_of_zero_or_one(row_count):
    cohort, _ = simulate_cohort(lambda x: 1.0 * (x[0] >= 50), row_count)
    probabilities = fit_method(COMPACT, cohort).node_probabilities
    assert 0.0009 < probabilities.min() < 0.2
