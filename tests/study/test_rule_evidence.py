import numpy as np
import pandas as pd
import pytest

import cardiorules
from benchmarks.known_truth import measure_studies
from benchmarks.populations import POPULATIONS
from cardiorules.evaluation.estimates import Estimate
from cardiorules.persistence.model_file import load_model
from cardiorules.prediction.explanation import Explainer
from cardiorules.reporting.result_view import ResultView
from cardiorules.reporting.text.evidence import describe_performance
from cardiorules.study.deployment import build_predictor
from tests.synthetic import make_patients

# The risk is 20% for non-smokers and 40% for smokers.
TWO_GROUPS = pd.DataFrame(
    {
        "smoker": ["no"] * 300 + ["yes"] * 300,
        "event": ["yes"] * 60 + ["no"] * 240 + ["yes"] * 120 + ["no"] * 180,
    }
)


@pytest.fixture(scope="module")
def result():
    return cardiorules.mine(TWO_GROUPS, repeats=2)


@pytest.mark.parametrize("name", ["no-signal", "one-factor", "visits"])
def test_claims_agree_with_known_truth(name):
    figures = measure_studies(POPULATIONS[name](), 300, 12, repeats=1)
    assert figures["false"] <= 1 / 12
    assert min(figures["rule cover"], figures["patient cover"], figures["AUC cover"]) >= 0.85
    assert (figures["holds"] > 0.1) == (name != "no-signal")


@pytest.mark.parametrize("test", ["repeated-cv", "bootstrap", "cv", "split", "training"])
@pytest.mark.parametrize("method", ["c45", "apriori"])
def test_every_rule_has_an_estimate(method, test):
    effort = {"repeated-cv": {"repeats": 1}, "bootstrap": {"resamples": 4}}.get(test, {})
    result = cardiorules.mine(make_patients(200), method=method, test=test, **effort)
    rules = result.rules
    assert len(rules) and (rules.estimate_risk_low >= 0).all()
    assert rules.estimate_risk.between(rules.estimate_risk_low, rules.estimate_risk_high).all()
    assert rules.verdict.isna().all() == (test == "training")
    assert result.summary()


def test_estimates_describe_the_cohort_after_undersampling():
    rules = cardiorules.mine(TWO_GROUPS, undersample=1, repeats=1).rules
    assert sorted(rules.estimate_risk) == pytest.approx([0.2, 0.4], abs=0.03)


def test_default_study_confirms_and_groups_two_true_rules(result):
    (run,) = cardiorules.to_json(result)["runs"]
    rules = sorted(run["rules"], key=lambda rule: rule["estimate"]["risk"])
    assert [(rule["verdict"], rule["in_folds"]) for rule in rules] == [("holds", 10)] * 2
    assert [rule["risk_group"] for rule in rules] == ["low", "high"]
    assert run["sample_size"]["parameters"] == 1
    assert (
        "AUC 0.6" in result.summary() and "600 patients (180 with event = yes)" in result.summary()
    )
    assert "right for" not in result.summary().splitlines()[0]


def test_group_risks_are_held_out_event_rates():
    frame = TWO_GROUPS.assign(event=["yes"] * 30 + ["no"] * 270 + ["yes"] * 180 + ["no"] * 120)
    (run,) = cardiorules.to_json(cardiorules.mine(frame, repeats=3))["runs"]
    low, middle, high = run["risk_groups"]
    assert (low["risk"], middle["risk"], high["risk"]) == (0.1, None, 0.6)
    # Repeats add no patients: this is Wilson's interval for 180 of 300.
    assert (high["risk_low"], high["risk_high"]) == pytest.approx((0.5436, 0.6538), abs=1e-3)


def test_class_that_differs_from_its_counts_is_explained(result):
    view = ResultView(result, result.runs[0])
    labels = [view.tree.get_label(node).outcome for node in result.runs[0].tree.leaves]
    assert sorted(label.split(": ")[1] for label in labels) == ["no", "yes (risk ≥ 30%)"]
    # Shrinkage puts the model's risk for smokers below a threshold that their 40% reaches.
    moved = cardiorules.to_json(result.with_threshold(0.3999))["runs"][0]["rules"]
    assert {rule["class_note"] for rule in moved} == {None, "risk adjusted"}


def test_patient_interval_covers_risks_of_refits(tmp_path):
    result = cardiorules.mine(make_patients(300), repeats=1)
    predictor = load_model(cardiorules.save_model(result, tmp_path / "model.json"))
    assert list(predictor.validation.refit_ranges) == result.runs[0].stability.ranges
    for risk, low, high in predictor.validation.refit_ranges:
        counts = 1e6 * np.array([1 - risk, risk])
        estimate = Explainer(predictor).estimate_risk(risk, counts, 1)
        assert estimate.low <= low and high <= estimate.high


def test_first_run_is_the_default_model_even_if_it_is_the_best():
    result = cardiorules.mine(TWO_GROUPS, method="thesis", runs=3)
    assert result.best_run is result.runs[0]
    assert build_predictor(result, result.best_run).validation.best_of == 1


@pytest.mark.parametrize(
    ("auc", "slope", "expected"),
    [
        ((0.55, 0.48, 0.62), (1, 0.2, 1.8), "not shown to tell"),
        ((0.75, 0.7, 0.8), (0.6, 0.4, 0.8), "were too extreme"),
        ((0.75, 0.7, 0.8), (0.7, 0.3, 1.1), "may be too extreme"),
        ((0.85, 0.8, 0.9), (0.95, 0.8, 1.1), "were about right"),
    ],
)
def test_headline_words_follow_scores(auc, slope, expected):
    scores = {"auc": Estimate(*auc), "calibration_slope": Estimate(*slope)}
    assert expected in describe_performance(scores)
