from dataclasses import replace
from itertools import combinations

import numpy as np
import pytest

from cardiorules.data.column import Column
from cardiorules.data.dataset import Dataset
from cardiorules.errors import Cancelled
from cardiorules.feature_selection.association import find_rule_attributes
from cardiorules.models.association import items as items_module
from cardiorules.models.association import itemsets
from cardiorules.models.association.items import compute_supervised_or_median_edges, make_items
from cardiorules.models.association.itemsets import ItemsetCounter
from cardiorules.models.association.methods import APRIORI, PREDICTIVE_APRIORI, TERTIUS
from cardiorules.models.association.mining import (
    SearchSpace,
    compute_expected_accuracy,
    estimate_confidence_prior,
)
from cardiorules.models.base import MethodOptions
from cardiorules.progress import Progress
from cardiorules.rules.rule_set import RuleList
from tests.fitting import fit_method, make_cohort
from tests.models.association.cohorts import (
    count_by_brute_force,
    load_cohort,
    make_contact_lenses_cohort,
    make_mixed_cohort,
    make_nominal_cohort,
)
from tests.shared_data import get_shared_path

MINERS = pytest.mark.parametrize(
    "miner", [APRIORI, PREDICTIVE_APRIORI, TERTIUS], ids=lambda m: m.name
)


def make_default_items(cohort):
    return make_items(cohort, compute_supervised_or_median_edges, Progress())[0]


def get_ranking_scores(model):
    (score,) = model.rules.scores.values()
    return score.values


def format_rule_text(rule, cohort):
    return [f"{c.attribute}={c.values[0]}" for c in rule.conditions], cohort.classes[
        rule.consequent
    ]


def count_hits_and_coverage(model, cohort):
    counts = model.rules.count_by_class(cohort)
    return [
        (row[rule.consequent], row.sum()) for rule, row in zip(model.rules, counts, strict=True)
    ]


def test_frequent_itemset_counts_match_contact_lenses_reference():
    lenses = make_contact_lenses_cohort()
    one_class = Column.from_labels("all", ["all"] * 24)
    cohort = make_cohort(lenses.predictors.with_columns(lenses.outcome), one_class)
    items = make_default_items(cohort)
    counter = ItemsetCounter(items, cohort, None, Progress())
    actual = itemsets.iter_frequent_itemsets(
        items, counter, cohort, np.array([0.2 * 24]), 5, Progress()
    )
    assert [len(level.itemsets) for level in actual] == [11, 21, 6, 0, 0]


def test_apriori_finds_reduced_tears_rule():
    lenses = make_contact_lenses_cohort()
    model = fit_method(APRIORI, lenses, min_support=0.2, min_confidence=0.9)
    assert [format_rule_text(rule, lenses) for rule in model.rules] == [(["tears=reduced"], "none")]
    assert count_hits_and_coverage(model, lenses) == [(12, 12)]
    redundant_model = fit_method(
        APRIORI, lenses, min_support=0.2, min_confidence=0.9, redundant_rules=True
    )
    assert count_hits_and_coverage(redundant_model, lenses) == [(12, 12)] + [(6, 6)] * 4


def test_tertius_matches_reference_confirmations():
    lenses = make_contact_lenses_cohort()
    model = fit_method(TERTIUS, lenses, max_rules=3)
    assert [format_rule_text(rule, lenses) for rule in model.rules] == [
        (["tears=reduced"], "none"),
        (["astigmatism=no", "tears=normal"], "soft"),
        (["astigmatism=yes", "tears=normal"], "hard"),
    ]
    assert get_ranking_scores(model) == pytest.approx([0.763708, 0.632689, 0.503825], abs=1e-6)


def test_predictive_apriori_matches_reference_order():
    lenses = make_contact_lenses_cohort()
    assert count_hits_and_coverage(fit_method(PREDICTIVE_APRIORI, lenses), lenses)[:4] == [
        (12, 12),
        (3, 3),
        (3, 3),
        (2, 2),
    ]
    items = make_default_items(lenses)
    counter = ItemsetCounter(items, lenses, None, Progress())
    prior = estimate_confidence_prior(SearchSpace(items, counter, 3, 1, Progress()))
    hits, covered = np.array([[12.0, 5, 3, 2, 6], [12, 5, 3, 2, 7]])
    assert (np.diff(compute_expected_accuracy(hits, covered, prior, Progress())) < 0).all()


def test_uniform_prior_gives_laplace_estimate():
    hits, covered = np.array([[12.0, 6, 0, 40, 90_000], [12, 7, 3, 100, 200_000]])
    accuracy = compute_expected_accuracy(hits, covered, np.ones(100), Progress())
    assert accuracy == pytest.approx((hits + 1) / (covered + 2), abs=0.005)


@pytest.mark.parametrize(("support", "is_expected"), [(0.07, True), (0.0700001, False)])
def test_support_is_compared_exactly(support, is_expected):
    labels = ["yes"] * 7 + ["no"] * 93
    cohort = make_nominal_cohort(labels, smoker=labels)
    model = fit_method(APRIORI, cohort, min_support=support)
    assert (
        (["smoker=yes"], "yes") in [format_rule_text(rule, cohort) for rule in model.rules]
    ) == is_expected


@pytest.mark.parametrize("redundant", [False, True])
@pytest.mark.parametrize("seed", range(4))
def test_apriori_matches_brute_force(seed, redundant):
    cohort = make_mixed_cohort(seed, class_count=2 + seed % 2, weighted=seed > 1)
    counts = count_by_brute_force(make_default_items(cohort), cohort, 4)
    expected = {}
    for antecedent, row in counts.items():
        for code in np.flatnonzero((row >= 0.02 * counts[()].sum()) & (row >= row.sum() / 2)):
            subset_counts = [
                counts[s] for size in range(len(antecedent)) for s in combinations(antecedent, size)
            ]
            is_informative = all(
                row[code] * other.sum() > other[code] * row.sum()
                and 10 * (row.sum() - row[code]) <= 9 * (other.sum() - other[code])
                for other in subset_counts
            )
            if antecedent and (redundant or is_informative):
                expected[antecedent, code] = row[code] / row.sum()
    options = {"min_support": 0.02, "min_confidence": 0.5, "max_conditions": 4, "max_rules": 9999}
    model = fit_method(APRIORI, cohort, redundant_rules=redundant, **options)
    actual = [(rule.conditions, rule.consequent) for rule in model.rules]
    assert len(expected) > 10
    assert dict(zip(actual, get_ranking_scores(model), strict=True)) == pytest.approx(expected)


@MINERS
def test_max_rules_keeps_best_rules_of_each_class(miner):
    cohort = make_mixed_cohort(0, 400)
    unlimited, limited = (
        list(fit_method(miner, cohort, max_rules=9999).rules),
        fit_method(miner, cohort, max_rules=4),
    )
    assert list(limited.rules) == [
        r for c in (1, 0) for r in [r for r in unlimited if r.consequent == c][:2]
    ]
    assert any(f"Of {len(unlimited)} rules found" in note for note in limited.notes)


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("row_count", [0, 1, 64, 40_000])
def test_count_by_class_matches_rule_list_on_new_rows(row_count, weighted):
    rules = fit_method(APRIORI, make_mixed_cohort(0, class_count=3)).rules
    other = make_mixed_cohort(1, 40_000, 3, weighted).take(np.arange(row_count))
    expected = RuleList(list(rules)).count_by_class(other, other.weights)
    assert np.array_equal(rules.count_by_class(other, other.weights), expected)


@MINERS
def test_integer_weights_equal_repeated_rows(miner):
    cohort = make_mixed_cohort(2).select(["n0", "n1", "n2"])
    repeat_counts = np.random.default_rng(0).integers(1, 4, len(cohort))
    weighted = replace(cohort, predictors=replace(cohort.predictors, weights=repeat_counts * 1.0))
    repeated = cohort.take(np.repeat(np.arange(len(cohort)), repeat_counts))
    weighted_model, repeated_model = (
        fit_method(miner, variant, min_support=0.02) for variant in (weighted, repeated)
    )
    assert list(weighted_model.rules) == list(repeated_model.rules) != []
    assert get_ranking_scores(weighted_model) == pytest.approx(get_ranking_scores(repeated_model))


@MINERS
def test_rare_event_gets_its_own_rules(miner):
    cohort = load_cohort(get_shared_path("data/cardiac/framingham.arff"))
    model = fit_method(miner, cohort)
    assert list(model.rules.consequents[:15]) == [cohort.event] * 15
    hits, covered = count_hits_and_coverage(model, cohort)[0]
    assert hits >= 60
    assert hits / covered > 1.5 * cohort.outcome.level_counts[cohort.event] / len(cohort)


def test_bounded_level_is_complete_at_reported_support(monkeypatch):
    cohort = make_mixed_cohort(0, 400)
    options = {"min_support": 0.0, "max_rules": 9999, "redundant_rules": True}
    unlimited = fit_method(APRIORI, cohort, **options)
    monkeypatch.setattr(itemsets, "MAX_CELLS", 900)
    bounded = fit_method(APRIORI, cohort, **options)
    (note,) = (note for note in bounded.notes if "rules of 3 conditions" in note)
    fraction = float(note.split("under ")[1].split("%")[0]) / 100
    excluded_fractions = [
        hits / cohort.class_totals[rule.consequent]
        for rule, (hits, _) in zip(
            unlimited.rules, count_hits_and_coverage(unlimited, cohort), strict=True
        )
        if rule not in set(bounded.rules)
    ]
    assert excluded_fractions
    assert max(excluded_fractions) < fraction * 1.01


def test_make_items_keeps_most_associated_above_max_items(monkeypatch):
    monkeypatch.setattr(items_module, "MAX_ITEMS", 4)
    items, notes = make_items(
        make_mixed_cohort(0, 400), compute_supervised_or_median_edges, Progress()
    )
    assert {item.attribute for item in items} == {"x0", "n0"}
    assert "only the 4 most associated" in notes[0]


def test_bin_edges_are_rounded_to_few_digits():
    numbers = np.random.default_rng(0).normal(5, 1, 20_000)
    high = numbers > 5.4321
    columns = Column.from_numbers("ldl", numbers), Column.from_numbers("flag", high)
    cohort = make_cohort(
        Dataset.from_columns(*columns), Column.from_labels("class", high.astype(str))
    )
    assert [item.high for item in make_default_items(cohort)] == [5.43, np.inf, 0, np.inf]


def test_mining_can_be_cancelled():
    progress = Progress(lambda done, _: progress.cancel() if done > 0.3 else None)
    with pytest.raises(Cancelled):
        APRIORI.fit(make_mixed_cohort(0), MethodOptions(), 1, progress)


@MINERS
@pytest.mark.parametrize("labels", [["a", "b"], [None, None], ["a", "a"]])
def test_two_rows_give_no_rules_and_a_note(miner, labels):
    cohort = make_nominal_cohort(["no", "yes"], only=labels)
    model = fit_method(miner, cohort)
    assert model.rules.count_by_class(cohort).shape == (0, 2)
    assert any("No rule was found" in note for note in model.notes)


def test_find_rule_attributes_returns_attributes_of_strong_rules():
    noise, first, second = np.random.default_rng(0).choice(["a", "b"], (3, 400))
    outcome = np.where((first == "a") & (second == "a"), "yes", "no")
    cohort = make_nominal_cohort(outcome, noise=noise, first=first, second=second)
    assert find_rule_attributes(cohort, 1, Progress()) == ("first", "second")
    assert (
        find_rule_attributes(make_nominal_cohort(first, noise=noise, second=second), 1, Progress())
        == ()
    )


def test_find_rule_attributes_falls_back_to_class_antecedents():
    outcome = ["yes"] * 40 + ["no"] * 60
    cohort = make_nominal_cohort(
        outcome, pain=["a"] * 90 + ["b", "c", "d", "e", "f"] * 2, sex=["f", "m"] * 50
    )
    assert "pain" in find_rule_attributes(cohort, 1, Progress())
