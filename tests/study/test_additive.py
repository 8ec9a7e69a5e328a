"""The additive model as a method, and as the benchmark of a compact tree or score."""

import json

import numpy as np
import pandas as pd
import pytest

import cardiorules
from cardiorules import UserError
from cardiorules.reporting.charts.base import Chart
from cardiorules.reporting.pages.effects import build_effects_page
from cardiorules.stats.logistic import expit


def make_frame(row_count=1500):
    """Return a synthetic cohort with a U-shaped effect of bmi, and none of noise."""
    rng = np.random.default_rng(0)
    bmi, is_smoker = rng.uniform(15, 40, row_count).round(1), rng.random(row_count) < 0.4
    log_ratios = ((bmi - 27) / 8) ** 2 + is_smoker
    return pd.DataFrame(
        {
            "bmi": bmi,
            "smoker": np.where(is_smoker, "yes", "no"),
            "noise": rng.integers(0, 50, row_count),
            "chd": np.where(rng.random(row_count) < expit(log_ratios - 1.5), "yes", "no"),
        }
    )


def make_timed_frame():
    frame, rng = make_frame(), np.random.default_rng(1)
    days = rng.exponential(3000 / np.exp(((frame.bmi - 27) / 8) ** 2 + (frame.smoker == "yes")))
    ends = rng.uniform(300, 1500, len(frame))
    return frame.assign(
        chd=np.where(days < ends, "yes", "no"), days=np.ceil(np.minimum(days, ends))
    )


def fit_study(frame, **options):
    defaults = {"method": "additive", "class_": "chd", "time": "days" if "days" in frame else None}
    return cardiorules.mine(frame, **defaults | options)


@pytest.mark.parametrize("frame", [make_frame(), make_timed_frame()], ids=["classes", "times"])
def test_effects_recover_the_true_shapes(frame):
    result = fit_study(frame, repeats=1)
    assert result.config.validation.test == "repeated-cv"
    bmi, smoker, noise = cardiorules.to_json(result)["runs"][0]["effects"]
    assert np.corrcoef(bmi["log_odds"], (np.array(bmi["values"]) - 27) ** 2)[0, 1] > 0.95
    assert np.ptp(smoker["log_odds"]) == pytest.approx(1.1, abs=0.35)
    assert noise["attribute"] == "noise" and noise["strength"] < 0.15
    blocks = build_effects_page(result, result.runs[0]).blocks
    charts = [block for block in blocks if isinstance(block, Chart)]
    assert [chart.title for chart in charts[:2]] == ["Effect of bmi", "Effect of smoker"]
    assert all(b"<svg" in chart.render_image(".svg") for chart in charts[:2])


@pytest.mark.parametrize(
    ("frame", "options"),
    [
        (make_frame(500), {"method": "compact", "test": "split"}),
        (make_frame(500), {"method": "score", "test": "bootstrap", "resamples": 3}),
        (make_timed_frame(), {"method": "compact", "repeats": 1, "folds": 2}),
    ],
)
def test_the_teachers_figure_is_that_of_the_additive_method(frame, options):
    result = fit_study(frame, **options)
    ((metric, estimate),) = cardiorules.to_json(result)["runs"][0]["teacher"].items()
    assert metric == ("c_index" if "days" in frame else "auc")
    expected = fit_study(frame, **options | {"method": "additive"}).metrics.value[metric]
    assert estimate["value"] == pytest.approx(expected, abs=1e-4)
    assert f"of {estimate['value']:.2f} (" in result.summary()


def test_a_saved_model_predicts_alike_and_averages_an_unknown_value(tmp_path):
    frame = make_frame()
    frame.loc[(frame.smoker == "yes") & (frame.noise > 25), "chd"] = "yes"
    result = fit_study(frame, test="split")
    assert result.runs[0].model.log_odds[1].interactions
    path = cardiorules.save_model(result, tmp_path / "model.json")
    patients = pd.DataFrame({"bmi": 30, "smoker": ["no", None, "yes"], "noise": 40})
    risks = cardiorules.predict(path, patients)["risk"]
    assert risks.tolist() == pytest.approx(cardiorules.predict(result, patients)["risk"].tolist())
    assert risks[0] < risks[1] < risks[2]


def test_a_score_keeps_an_included_predictor_within_its_rule_limit():
    options = {"method": "score", "test": "training", "max_rules": 3}
    assert not fit_study(make_frame(), **options).rules.text.str.contains("noise").any()
    rules = fit_study(make_frame(), include="noise", **options).rules
    assert len(rules) <= 3 and rules.text.str.contains("noise").sum() == 1
    with pytest.raises(UserError, match="Include fewer"):
        fit_study(make_frame(), include="noise,bmi", **options | {"max_rules": 1})


@pytest.mark.parametrize("method", ["additive", "logistic"])
def test_a_model_file_holds_no_extreme_value(method, tmp_path):
    frame = make_frame(80)
    frame.loc[0, "bmi"] = 58.0
    path = cardiorules.save_model(
        fit_study(frame, method=method, test="training"), tmp_path / "m.json"
    )
    numbers = []
    json.loads(path.read_text(encoding="utf-8"), parse_float=lambda x: numbers.append(float(x)))
    assert numbers and 58.0 not in numbers
