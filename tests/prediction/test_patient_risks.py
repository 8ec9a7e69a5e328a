"""The risks given to patients: calibrated, corrected for the sampling, and never 0 or 1."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import cardiorules
from cardiorules.persistence.model_file import load_model
from cardiorules.prediction.effect_directions import EffectDirection, find_effect_directions
from cardiorules.prediction.explanation import Explainer
from cardiorules.study.deployment import build_predictor
from tests.shared_data import get_shared_path

WEIGHTS_PATH = Path(__file__).parents[1] / "cases" / "weights.arff"


def predict_test_rows(result):
    run = result.runs[0]
    pipeline, test = build_predictor(result).pipeline, result.get_final_split(run)[1]
    features = pipeline.transform.apply(result.prepared.data.take(test.row_indices))
    return pipeline.predict(features), test.outcome.codes == run.event


def make_synthetic_frame(row_count=1500):
    rng = np.random.default_rng(1)
    age, smoker = rng.integers(40, 80, row_count), rng.random(row_count) < 0.4
    risks = 1 / (1 + np.exp(2 - (age - 60) / 12 - smoker))
    return pd.DataFrame(
        {
            "age": age,
            "smoker": np.where(smoker, "yes", "no"),
            "glucose": rng.integers(70, 140, row_count),
            "event": np.where(rng.random(row_count) < risks, "yes", "no"),
        }
    )


@pytest.mark.parametrize(
    "options",
    [
        {"method": "thesis"},
        {"method": "c45", "miss_cost": 5},
        {"method": "c45", "undersample": 1},
        {"method": "compact", "undersample": 1},
    ],
    ids=str,
)
def test_framingham_risks_match_the_observed_rate_and_classes_are_unchanged(options):
    result = cardiorules.mine(
        get_shared_path("data/cardiac/framingham.arff"), test="split", **options
    )
    predictions, has_event = predict_test_rows(result)
    assert 0.001 <= np.nanmin(predictions.risks) < np.nanmax(predictions.risks) <= 0.999
    assert np.nanmean(predictions.risks) == pytest.approx(has_event.mean(), abs=0.02)
    if options["method"] != "compact":
        # An unknown value is averaged over for a new patient, which may change the class.
        test = result.get_final_split(result.runs[0])[1].predictors
        is_complete = np.all([column.codes >= 0 for column in test.columns], axis=0)
        np.testing.assert_array_equal(
            predictions.predicted[is_complete], result.runs[0].predictions.predicted[is_complete]
        )


def test_a_forest_gives_calibrated_risks():
    result = cardiorules.mine(make_synthetic_frame(400), method="forest", test="split")
    predictions, has_event = predict_test_rows(result)
    assert 0.001 <= predictions.risks.min() < predictions.risks.max() <= 0.999
    assert predictions.risks.mean() == pytest.approx(has_event.mean(), abs=0.05)


def test_cardio70k_patients_in_pure_leaves_get_risks_near_their_observed_rate():
    result = cardiorules.mine(
        get_shared_path("data/cardiac/cardio70k.arff.gz"), method="thesis", test="split"
    )
    predictions, has_event = predict_test_rows(result)
    assert 0.001 <= predictions.risks.min() < predictions.risks.max() <= 0.999
    for raw_risk in (0, 1):
        rows = result.runs[0].predictions.risks == raw_risk
        assert predictions.risks[rows].mean() == pytest.approx(has_event[rows].mean(), abs=0.08)


def test_no_what_if_on_framingham_says_that_smoking_or_systolic_pressure_protects():
    path = get_shared_path("data/cardiac/framingham.arff")
    predictor = build_predictor(cardiorules.mine(path, method="c45"))
    frame, explainer = cardiorules.load(path).to_frame().dropna(), Explainer(predictor)
    names = [f.name for f in predictor.inputs if f.name in ("currentSmoker", "cigsPerDay", "sysBP")]
    shown_count = 0
    for values in frame.head(100).to_dict("records"):
        explanation = explainer.explain(values, names)
        for name, alternatives in explanation.what_ifs.items():
            for other in alternatives:
                shown_count += 1
                assert (other.value > values[name]) == (other.risk > explanation.risk.value)
    assert shown_count > 0


def test_only_true_effects_have_a_direction():
    cohort = cardiorules.mine(make_synthetic_frame(), method="c45").cohort
    directions = find_effect_directions(cohort, 1)
    assert {item for item in directions if item.target_class == cohort.event} == {
        EffectDirection("age", cohort.event, "low", "high"),
        EffectDirection("smoker", cohort.event, "no", "yes"),
    }


def test_a_saved_model_keeps_its_calibration_and_directions(tmp_path):
    frame = make_synthetic_frame()
    result = cardiorules.mine(frame, method="thesis", undersample=1)
    path = cardiorules.save_model(result, tmp_path / "model.json")
    expected = cardiorules.predict(result, frame)["risk"]
    np.testing.assert_allclose(cardiorules.predict(path, frame)["risk"], expected)
    assert load_model(path).effect_directions == build_predictor(result).effect_directions
    assert load_model(path).validation.caveats == ()


@pytest.mark.parametrize(("name", "is_raw"), [("thesis", True), ("forest", True), ("score", False)])
def test_a_format_1_model_advises_a_refit_only_if_its_risks_are_raw(name, is_raw):
    path = next((Path(__file__).parents[1] / "persistence").glob(f"**/format-1/{name}.json"))
    assert any("refit" in caveat for caveat in load_model(path).validation.caveats) == is_raw


@pytest.mark.parametrize("method", ["compact", "c45", "score"])
def test_a_patients_interval_surrounds_the_weighted_risk(method):
    explainer = Explainer(
        build_predictor(cardiorules.mine(WEIGHTS_PATH, method=method, test="split"))
    )
    risk = explainer.explain({"age": 82.0}, ()).risk
    assert 0 < risk.low < risk.value < risk.high < 0.75
