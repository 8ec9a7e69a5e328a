import json
from dataclasses import replace
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import cardiorules
from cardiorules.data.column import Column
from cardiorules.data.dataset import Dataset
from cardiorules.models import averaging
from cardiorules.models.risk_score.fitting import RISK_SCORE
from cardiorules.models.tree.compact import COMPACT
from cardiorules.persistence.model_file import load_model, save_model
from cardiorules.prediction.explanation import Explainer
from cardiorules.reporting.tables.score_card import build_points_table
from cardiorules.reporting.text.formatting import RuleFormatter
from cardiorules.study.deployment import build_predictor
from tests.fitting import fit_method
from tests.synthetic_cohorts import compute_smooth_risk, make_binary_cohort, simulate_cohort

ROOT = Path(__file__).parents[2]
CLEVELAND = ROOT / "samples" / "cleveland.arff"
FORMAT_1_DIRECTORY = ROOT / "tests" / "persistence" / "models" / "format-1"


def blank_columns(data, *names):
    return data.with_columns(
        *(replace(data[name], codes=np.full(len(data), -1)) for name in names if name in data)
    )


def predict_risks(predictor, data):
    return predictor.pipeline.predict(predictor.pipeline.transform.apply(data)).risks


def make_frame_with_missing_values(missing_effect, seed=0):
    rng = np.random.default_rng(seed)
    age, ldl = rng.integers(40, 80, 800), rng.normal(130, 30, 800).round()
    is_missing = rng.random(800) < 0.25
    log_odds = (age - 60) / 12 + (ldl - 130) / 30 + missing_effect * is_missing - 1
    events = rng.random(800) < 1 / (1 + np.exp(-log_odds))
    ldl[is_missing] = np.nan
    return pd.DataFrame({"age": age, "ldl": ldl, "event": np.where(events, "yes", "no")})


def test_cleveland_tree_finds_most_diseased_patients_without_two_tests():
    result = cardiorules.mine(CLEVELAND, test="split")
    predictor, test = build_predictor(result), result.get_final_split(result.runs[0])[1]
    names = ["Vessels on fluoroscopy", "Thallium scan"]
    features = predictor.pipeline.transform.apply(blank_columns(test.predictors, *names))
    predicted = predictor.pipeline.predict(features).predicted[test.outcome.codes == test.event]
    assert len(predicted) == 42
    assert np.count_nonzero(predicted == test.event) > 42 / 2


@pytest.mark.parametrize("method", ["compact", "score", "thesis", "c45", "forest"])
def test_blank_cleveland_patient_gets_cohort_risk_and_wide_interval(method, tmp_path):
    predictor = build_predictor(cardiorules.mine(CLEVELAND, method=method, test="split"))
    restored = load_model(save_model(predictor, tmp_path / "model.json"))
    risk = Explainer(predictor).explain({}, ()).risk
    assert risk.value == pytest.approx(0.46, abs=0.02 if method in ("compact", "score") else 0.05)
    assert risk.high - risk.low > 0.6
    assert Explainer(restored).explain({}, ()).risk == risk


@pytest.mark.parametrize("method", ["compact", "score", "thesis", "c45", "forest"])
def test_format_1_model_gives_blank_patient_the_cohort_risk(method):
    explanation = Explainer(load_model(FORMAT_1_DIRECTORY / f"{method}.json")).explain({}, ())
    assert explanation.is_averaged
    # The compact fixture imputes cholesterol, so that value counts as known.
    assert explanation.risk.value == pytest.approx(explanation.average_risk, abs=0.05)


@pytest.mark.parametrize("method", [COMPACT, RISK_SCORE], ids=["compact", "score"])
def test_average_equals_enumeration_from_the_record(method):
    cohort, _ = simulate_cohort(compute_smooth_risk, 600)
    model = fit_method(method, cohort)
    record = model.to_record().value_distribution
    patient = blank_columns(cohort.predictors.take(np.arange(1)), "x0", "x1")
    weights, unknown = np.array(record.weights), []
    for item in record.attributes:
        table = np.array(item.probabilities)
        cuts = [value for value, _ in item.cut_points]
        if item.name in ("x0", "x1"):
            values = np.convolve([cuts[0] - 1, *cuts, cuts[-1] + 1], [0.5, 0.5], "valid")
            unknown.append([(item.name, *cell) for cell in zip(values, table.T, strict=False)])
        else:
            (value,) = patient[item.name].to_numbers()
            weights *= table[:, sum(value > c if low else value >= c for c, low in item.cut_points)]
    total = total_weight = 0
    for cells in product(*unknown):
        completed = patient.with_columns(*(Column.from_numbers(n, [v]) for n, v, _ in cells))
        weight = weights @ np.prod([probabilities for _, _, probabilities in cells], axis=0)
        total += weight * model.predict_proba(completed)[0, 1]
        total_weight += weight
    assert len(unknown) == 2
    assert model.predict_proba(patient)[0, 1] == pytest.approx(total / total_weight, abs=1e-12)


def test_sampled_average_approximates_enumeration_and_ignores_other_rows(monkeypatch):
    cohort, _ = simulate_cohort(compute_smooth_risk, 600)
    model = fit_method(RISK_SCORE, cohort)
    data = blank_columns(cohort.predictors.take(np.arange(20)), "x0", "x1")
    exact = model.predict_proba(data)
    monkeypatch.setattr(averaging, "MAX_COMBINATIONS", 1)
    sampled = model.predict_proba(data)
    np.testing.assert_allclose(sampled, exact, atol=0.005)
    np.testing.assert_array_equal(model.predict_proba(data.take(np.array([7]))), sampled[7:8])


def test_known_values_inform_a_correlated_unknown_value():
    rng = np.random.default_rng(0)
    a = rng.normal(size=2000)
    b = a + rng.normal(size=2000) / 2
    events = rng.random(2000) < 1 / (1 + np.exp(-a - b))
    cohort = make_binary_cohort([Column.from_numbers("a", a), Column.from_numbers("b", b)], events)
    data = Dataset.from_columns(Column.from_numbers("a", [1]), Column.from_numbers("b", [np.nan]))
    # The true risk is 0.87, and would be 0.69 if b were independent of a.
    assert fit_method(RISK_SCORE, cohort).predict_proba(data)[0, 1] > 0.8


@pytest.mark.parametrize("estimator", ["TreeClassifier", "RiskScoreClassifier"])
@pytest.mark.parametrize("missing_effect", [0, 2])
def test_rules_say_not_measured_only_on_clear_evidence(estimator, missing_effect):
    frame = make_frame_with_missing_values(missing_effect)
    text = " ".join(
        getattr(cardiorules, estimator)().fit(frame[["age", "ldl"]], frame.event).rules_
    )
    assert "ldl" in text
    assert "missing" not in text
    assert ("not measured" in text) == (missing_effect > 0)


@pytest.mark.parametrize("method", ["compact", "score"])
def test_not_measured_differs_from_unknown(method):
    frame = make_frame_with_missing_values(2)
    predictor = build_predictor(cardiorules.mine(frame, method=method, test="split"))
    explainer = Explainer(predictor)
    assert explainer.not_measured_inputs == {"ldl": {"ldl"}}
    unknown = explainer.explain({"age": 60.0}, ())
    not_measured = explainer.explain({"age": 60.0}, (), {"ldl"})
    assert unknown.risk.value < not_measured.risk.value - 0.1
    assert np.ptp(unknown.risk) > np.ptp(not_measured.risk)
    assert (unknown.is_averaged, not_measured.is_averaged) == (True, False)
    row = Dataset.from_columns(
        Column.from_numbers("age", [60]), Column.from_numbers("ldl", [np.nan])
    )
    assert predict_risks(predictor, row)[0] == not_measured.risk.value


def test_card_gives_average_points_for_an_unknown_value():
    cohort, _ = simulate_cohort(compute_smooth_risk, 600)
    score = fit_method(RISK_SCORE, cohort)
    points = score.compute_typical_points(cohort.predictors.schema)
    mean_total = score.compute_totals(cohort.predictors).mean()
    assert sum(points.values()) == pytest.approx(mean_total, abs=0.05)
    note = build_points_table(score, RuleFormatter.from_datasets(cohort.predictors)).note
    assert f"x0 {points['x0']:.1f}" in note


def test_saved_distribution_size_is_independent_of_row_count(tmp_path):
    predictor = build_predictor(cardiorules.mine(CLEVELAND, method="thesis"))
    payload = json.loads(save_model(predictor, tmp_path / "model.json").read_text("utf-8"))
    assert len(payload["value_distribution"]["weights"]) == 4


def test_logistic_risks_equal_the_mean_over_completed_rows():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(300, 7)), columns=list("abcdefg"))
    frame["h"] = rng.choice(["x", "y", "z"], 300)
    outcome = np.where(frame["a"] + frame["b"] + rng.logistic(size=300) > 0, "yes", "no")
    data = cardiorules.load(frame.mask(rng.random(frame.shape) < 0.35).assign(outcome=outcome))
    model = cardiorules.mine(data, method="logistic", test="training").runs[0].model
    predict_directly = replace(model, value_distribution=None).predict_proba
    expected = averaging.average_predictions(predict_directly, model.value_distribution, data)
    assert not np.allclose(predict_directly(data), expected)
    assert model.predict_proba(data) == pytest.approx(expected, abs=1e-12)


def test_completions_hold_only_the_numbers_of_their_own_rows():
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(2000, 2)), columns=["a", "b"])
    frame["outcome"] = np.where(frame["a"] + frame["b"] > frame["a"].to_numpy()[::-1], "yes", "no")
    data = cardiorules.load(frame)
    model = cardiorules.mine(data, method="logistic", test="training").runs[0].model
    patients = blank_columns(data.take(np.arange(3)), "a")
    (completions,) = averaging.iter_completions(model.value_distribution, patients)
    assert completions.data["b"].levels.tolist() == sorted(frame["b"][:3])
