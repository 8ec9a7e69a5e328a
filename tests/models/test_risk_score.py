from dataclasses import replace

import numpy as np
import pytest

from cardiorules.data.column import Column
from cardiorules.errors import UserError
from cardiorules.evaluation import sampling
from cardiorules.io.readers import read_table
from cardiorules.models.risk_score.fitting import RISK_SCORE
from cardiorules.rules.rule import Condition
from tests.fitting import fit_method, with_event
from tests.records.helpers import copy_through_json
from tests.shared_data import get_shared_path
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


def matches_condition(condition, value):
    if value is None or value != value:
        return condition.or_missing
    if condition.values is not None:
        return value in condition.values
    above = value >= condition.low if condition.low_included else value > condition.low
    return above and (
        value <= condition.high if condition.high_included else value < condition.high
    )


@pytest.mark.parametrize("seed", range(6))
def test_manually_summed_points_give_predicted_risk(seed):
    score, held_out = (
        fit_method(RISK_SCORE, make_clinical_cohort(seed=seed)),
        make_clinical_cohort(100, seed + 100).predictors,
    )
    points, probabilities = score.rules.scores["Points"].values, score.predict_proba(held_out)
    is_unknown = score.value_distribution.find_unknown(held_out).any(axis=1)
    assert not is_unknown.all()
    set_indices, rule_sets = score.match_rules(held_out)
    for row, patient in enumerate(held_out.to_frame().to_dict("records")):
        matched = tuple(
            index
            for index, rule in enumerate(score.rules)
            if all(matches_condition(c, patient[c.attribute]) for c in rule.conditions)
        )
        total = sum(points[index] for index in matched)
        if not is_unknown[row]:
            assert probabilities[row, 1] == score.risks[total]
        assert total in score.possible_totals
        assert rule_sets[set_indices[row]] == matched
        assert all(len(set(group) & set(matched)) <= 1 for group in score.rule_groups)


@pytest.mark.parametrize("max_rules", [None, 1, 5, 30])
@pytest.mark.parametrize("seed", range(4))
def test_rule_count_is_bounded_and_every_rule_adds_risk(seed, max_rules):
    score = fit_method(RISK_SCORE, make_clinical_cohort(seed=seed), max_rules=max_rules)
    assert 1 <= len(score.rules) <= (max_rules or 12)
    assert all(1 <= len(rule.conditions) <= 2 and rule.consequent == 1 for rule in score.rules)
    assert set(score.points) <= set(range(1, 11))
    assert (np.diff(score.risks) > 0).all()


@pytest.mark.parametrize("class_count", [2, 3])
@pytest.mark.parametrize("seed", range(4))
def test_label_order_does_not_change_probabilities(seed, class_count):
    cohort = make_clinical_cohort(seed=seed, class_count=class_count)
    other = reverse_labels(cohort)
    probabilities = fit_method(RISK_SCORE, cohort).predict_proba(cohort.predictors)
    np.testing.assert_allclose(
        fit_method(RISK_SCORE, other).predict_proba(other.predictors)[:, ::-1], probabilities
    )


def test_monotonic_risk_gives_adjacent_bins_with_increasing_points():
    score = fit_method(RISK_SCORE, simulate_cohort(compute_smooth_risk)[0])
    intervals = [score.rules[index].conditions[0] for index in score.rule_groups[0]]
    assert {interval.attribute for interval in intervals} == {"x0"}
    assert len(intervals) > 2
    assert [interval.high for interval in intervals[:-1]] == [
        interval.low for interval in intervals[1:]
    ]
    assert (np.diff(score.points[: len(intervals)]) > 0).all()
    assert compute_mean_risk_error(score, compute_smooth_risk) < 0.05


def test_missing_value_scores_only_with_or_missing_condition():
    cohort, _ = simulate_cohort(compute_smooth_risk)
    missing_columns = [
        Column.from_numbers(name, [np.nan]) for name in cohort.predictors.column_names
    ]
    assert fit_method(RISK_SCORE, cohort).compute_totals(
        make_binary_cohort(missing_columns, [True]).predictors
    ) == [0]

    rng = np.random.default_rng(0)
    is_missing = rng.random(1000) < 0.3
    column = Column.from_numbers("ldl", np.where(is_missing, np.nan, rng.random(1000)))
    score = fit_method(
        RISK_SCORE, make_binary_cohort([column], rng.random(1000) < 0.1 + 0.7 * is_missing)
    )
    assert score.rules[int(np.argmax(score.points))].conditions == (
        Condition("ldl", (), or_missing=True),
    )


def test_interaction_gives_two_condition_rules():
    score = fit_method(RISK_SCORE, simulate_cohort(compute_xor_risk)[0])
    pairs = [rule.conditions for rule in score.rules if len(rule.conditions) == 2]
    assert [[condition.attribute for condition in pair] for pair in pairs] == [["x3", "x6"]] * 2
    assert compute_mean_risk_error(score, compute_xor_risk) < 0.06


def test_noise_gives_almost_no_rules():
    scores = [
        fit_method(RISK_SCORE, simulate_cohort(lambda x: 0.3, 400, seed=seed)[0])
        for seed in range(10)
    ]
    assert np.median([len(score.rules) for score in scores]) == 0
    assert np.mean([compute_mean_risk_error(score, lambda x: 0.3) for score in scores]) < 0.04


def test_multiclass_outcome_is_fitted_as_event_versus_rest():
    cohort = with_event(make_clinical_cohort(600, class_count=3), 2)
    probabilities = fit_method(RISK_SCORE, cohort).predict_proba(cohort.predictors)
    np.testing.assert_allclose(probabilities.sum(axis=1), 1)
    np.testing.assert_allclose(probabilities.mean(axis=0), 1 / 3, atol=0.01)
    assert probabilities[cohort.outcome.codes == 2, 2].mean() > 0.5
    with pytest.raises(UserError, match="which class value is the event"):
        fit_method(RISK_SCORE, with_event(cohort, None))


def test_weights_change_risks_but_not_counts():
    cohort = make_clinical_cohort()
    events = cohort.outcome.codes == 1
    weights = np.where(events, 4.0, 1.0)
    score = fit_method(
        RISK_SCORE, replace(cohort, predictors=replace(cohort.predictors, weights=weights))
    )
    mean = np.average(score.predict_proba(cohort.predictors)[:, 1], weights=weights)
    assert mean == pytest.approx(np.average(events, weights=weights), abs=0.01)
    np.testing.assert_array_equal(score.counts.sum(axis=0), cohort.outcome.level_counts)


def test_subsampling_keeps_full_counts_and_calibrated_risks(monkeypatch):
    monkeypatch.setattr(sampling, "_MAX_ROWS", 3000)
    cohort, risks = simulate_cohort(lambda x: compute_smooth_risk(x) / 10, 20_000)
    score = fit_method(RISK_SCORE, cohort)
    np.testing.assert_array_equal(score.counts.sum(axis=0), cohort.outcome.level_counts)
    assert score.predict_proba(cohort.predictors)[:, 1].mean() == pytest.approx(
        risks.mean(), rel=0.1
    )


def test_class_counts_pool_nearest_totals():
    cohort = make_clinical_cohort()
    score = fit_method(RISK_SCORE, cohort)
    pooled_counts, exact_counts = (
        score.get_class_counts(cohort.predictors),
        score.counts[score.compute_totals(cohort.predictors)],
    )
    has_min_patients = exact_counts.sum(axis=1) >= 20
    assert 0 < has_min_patients.mean() < 1
    np.testing.assert_array_equal(pooled_counts[has_min_patients], exact_counts[has_min_patients])
    assert pooled_counts.sum(axis=1).min() >= 20


@pytest.mark.parametrize(
    "cohort",
    [make_clinical_cohort(), simulate_cohort(compute_xor_risk)[0], make_clinical_cohort(3)],
)
def test_record_round_trip_preserves_predictions(cohort):
    score, data = fit_method(RISK_SCORE, cohort), cohort.predictors
    restored = RISK_SCORE.restore(copy_through_json(score.to_record()), data.schema)
    np.testing.assert_array_equal(restored.predict_proba(data), score.predict_proba(data))
    np.testing.assert_array_equal(restored.get_class_counts(data), score.get_class_counts(data))
    assert restored.items == score.items


@pytest.mark.parametrize(("name", "cohort"), make_degenerate_cohorts().items())
def test_degenerate_data_gives_valid_probabilities(name, cohort):
    probabilities = fit_method(RISK_SCORE, cohort).predict_proba(cohort.predictors)
    np.testing.assert_allclose(probabilities.sum(axis=1), 1)
    if name in ("only gaps differ", "separable", "huge"):
        np.testing.assert_array_equal(probabilities.argmax(axis=1), cohort.outcome.codes)


def predict_along(score, patient, name, values):
    rows = patient.take(np.zeros(len(values), np.intp))
    return score.predict_proba(rows.with_columns(Column.from_numbers(name, values)))[:, 1]


def test_cardio70k_risk_never_falls_as_systolic_pressure_rises():
    data = read_table(get_shared_path("data/cardiac/cardio70k.arff.gz"))
    cohort = make_binary_cohort(data.columns[:-1], data.columns[-1].codes == 1)
    score = fit_method(RISK_SCORE, cohort)
    for row in range(50):
        patient = cohort.predictors.take(np.array([row]))
        risks = predict_along(score, patient, "ap_hi", np.arange(90, 200.0))
        assert (np.diff(risks) >= 0).all()
        assert risks[-1] > risks[0] + 0.2


@pytest.mark.parametrize("seed", range(8))
def test_bands_are_monotonic_and_span_several_values(seed):
    def compute_risk(x):
        return compute_smooth_risk(x) * 0.7 + 0.3 * (x[0] // 7 == 4)

    cohort, _ = simulate_cohort(compute_risk, 400, seed=seed)
    coarse = Column.from_numbers("x0", cohort.predictors["x0"].to_numbers() // 7)
    cohort = replace(cohort, predictors=cohort.predictors.with_columns(coarse))
    score, data = fit_method(RISK_SCORE, cohort), cohort.predictors
    for rule in score.rules:
        condition = rule.conditions[0]
        assert len(set(data[condition.attribute].codes[condition.match_rows(data)])) > 1
    for name in score.get_used_attributes(data.schema):
        changes = np.diff(predict_along(score, data, name, np.arange(100.0)))
        assert (changes >= 0).all() or (changes <= 0).all()


def test_clear_u_shape_earns_points_at_both_ends():
    cohort, _ = simulate_cohort(lambda x: 0.1 + 0.6 * ((x[0] - 50) / 50) ** 2)
    risks = predict_along(fit_method(RISK_SCORE, cohort), cohort.predictors, "x0", [2, 50, 98])
    assert min(risks[0], risks[2]) > risks[1] + 0.3
