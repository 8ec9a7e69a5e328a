"""Logistic regression as a method, and the options that it shares with Cox regression."""

import json

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm

import cardiorules
from cardiorules import UserError
from cardiorules.reporting.export.provenance import format_command_line
from cardiorules.reporting.export.shell_quoting import Shell
from cardiorules.stats.logistic import expit
from tests.shared_data import get_shared_path


def make_frame(row_count=400, seed=0):
    """Return a synthetic cohort with log odds of 0.05 a year and 1 for smoking."""
    rng = np.random.default_rng(seed)
    age, is_smoker = rng.integers(35, 85, row_count), rng.random(row_count) < 0.4
    events = rng.random(row_count) < expit(0.05 * (age - 65) + is_smoker)
    return pd.DataFrame(
        {
            "age": age,
            "smoker": np.where(is_smoker, "yes", "no"),
            "region": rng.choice(["north", "south", "west"], row_count, p=[0.5, 0.3, 0.2]),
            "chd": np.where(events, "yes", "no"),
        }
    )


def fit_study(frame, **options):
    defaults = {"method": "logistic", "class_": "chd", "event": "yes", "test": "training"}
    return cardiorules.mine(frame, **defaults | options)


def get_run_json(result):
    return cardiorules.to_json(result)["runs"][0]


def test_cleveland_agrees_with_r():
    expected = json.loads(get_shared_path("reference/survival.json").read_text())["cleveland"]
    data = cardiorules.load(get_shared_path("data/cardiac/cleveland.arff"))
    kept = {"age", "sex", "thalach", "exang", "oldpeak", data.column_names[-1]}
    removed = [name for name in data.column_names if name not in kept]
    result = cardiorules.mine(data, method="logistic", remove=removed, reference={"sex": "female"})
    assert result.config.validation.test == "repeated-cv"
    for column, key in (("estimate", "coef"), ("se", "se"), ("p", "p")):
        values = list(expected["logistic"][key].values())
        assert result.coefficients[column].tolist() == pytest.approx(values, abs=1e-6)


def test_references_steps_and_crude_ratios():
    frame = make_frame()
    plain = fit_study(frame).coefficients
    result = fit_study(frame, per="age=10", reference={"region": "South"})
    table = result.coefficients
    assert table.ratio["age per 10"] == pytest.approx(plain.ratio["age"] ** 10)
    assert table.ratio["region = north"] == pytest.approx(1 / plain.ratio["region = south"])
    counts = pd.crosstab(frame.smoker, frame.chd).to_numpy()
    crude = {row["term"]: row for row in get_run_json(result)["crude_coefficients"]}["smoker = yes"]
    assert crude["ratio"] == pytest.approx(counts.diagonal().prod() / counts[0, 1] / counts[1, 0])
    assert crude["se"] == pytest.approx(np.sqrt((1 / counts).sum()))
    assert "region: north against south" in cardiorules.to_text(result)
    assert "--reference region=South --per age=10" in format_command_line(result, Shell.POSIX)


def test_a_spline_finds_a_u_shape():
    frame, rng = make_frame(1500), np.random.default_rng(1)
    frame["chd"] = np.where(rng.random(1500) < expit(((frame.age - 60) / 15) ** 2 - 1), "yes", "no")
    result = fit_study(frame, spline="age")
    assert get_run_json(result)["regression"]["splines"][0]["nonlinear_p"] < 1e-6
    contrasts = result.coefficients.filter(like="age =", axis="index")
    assert len(contrasts) == 4 and (contrasts.ratio_low > 1).all()
    assert result.metrics.value["auc"] > fit_study(frame).metrics.value["auc"] + 0.1


def test_repeated_patients_get_cluster_robust_errors():
    frame = make_frame(150).assign(patient=np.arange(150)).drop(columns="region")
    frame = pd.concat([frame.assign(age=frame.age + visit) for visit in range(3)])
    design = sm.add_constant(np.column_stack([frame.age, frame.smoker == "yes"]).astype(float))
    expected = sm.Logit((frame.chd == "yes").to_numpy(), design).fit(
        disp=0, cov_type="cluster", cov_kwds={"groups": frame.patient.to_numpy()}
    )
    result = fit_study(frame.reset_index(drop=True), id="patient")
    assert result.coefficients.se.tolist() == pytest.approx(expected.bse, rel=1e-6)
    assert "cluster-robust" in result.summary()


def test_separation_and_collinear_columns_are_named():
    frame = make_frame()
    frame.insert(1, "months", frame.age * 12)
    frame.insert(2, "rash", np.where((frame.chd == "yes") & (frame.index < 20), "yes", "no"))
    result = fit_study(frame)
    assert "Left out as exactly collinear with age: months." in result.summary()
    assert "rash have only events or none (separation)" in result.summary()
    assert 2 < result.coefficients.ratio["rash = yes"] < 200


@pytest.mark.parametrize("method", ["logistic", "cox"])
def test_imputation_removes_the_bias_of_values_missing_at_random(method):
    rng = np.random.default_rng(3)
    marker = rng.normal(size=3000)
    is_treated = rng.random(3000) < expit(1.5 * marker)
    times = rng.exponential(np.exp(-marker + 0.5 * is_treated)) * 1000
    frame = pd.DataFrame({"marker": marker, "treated": np.where(is_treated, "yes", "no")})
    frame["chd"] = np.where(times < 500, "yes", "no")
    options = {"method": method}
    if method == "cox":
        frame["days"], options["time"] = np.minimum(times, 500), "days"
    expected = fit_study(frame, **options).coefficients
    frame.loc[rng.random(3000) < np.where(is_treated, 0.45, 0.15), "marker"] = np.nan
    frame.loc[rng.random(3000) < 0.1, "treated"] = None
    result = fit_study(frame, **options)
    assert get_run_json(result)["regression"]["imputations"] >= 30
    assert (result.coefficients.se > expected.se).all()
    assert (abs(result.coefficients.estimate - expected.estimate) < 2 * expected.se).all()


def test_a_saved_model_averages_over_an_unknown_value(tmp_path):
    result = fit_study(make_frame(), spline=["age"], test="cv", folds=2)
    path = cardiorules.save_model(result, tmp_path / "model.json")
    patients = pd.DataFrame({"age": 70, "smoker": ["no", None, "yes"], "region": "west"})
    risks = cardiorules.predict(path, patients)["risk"]
    assert risks.tolist() == pytest.approx(cardiorules.predict(result, patients)["risk"].tolist())
    assert risks[0] < risks[1] < risks[2]


def test_a_log_replays_the_term_options(tmp_path):
    make_frame().to_csv(path := tmp_path / "cohort.csv", index=False)
    result = fit_study(path, per={"age": 5}, reference=["region=west"])
    (log,) = cardiorules.save_logs(result, tmp_path)
    assert '"per": {"age": 5.0}' in log.read_text(encoding="utf-8")
    assert cardiorules.replay(log).coefficients.equals(result.coefficients)


def test_a_selection_keeps_included_predictors():
    frame = make_frame().assign(noise=np.arange(400) % 7)
    kept = get_run_json(fit_study(frame, select="relief"))["selection"]["kept"]
    (dropped,) = set(frame.columns) - {"chd", *kept}
    result = fit_study(frame, select="relief", include=dropped)
    assert set(get_run_json(result)["selection"]["kept"]) == {*kept, dropped}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"per": {"age": 0}}, "above 0"),
        ({"per": "age"}, "such as age=10"),
        ({"per": {"smoker": 2}}, "holds labels"),
        ({"per": {"age": 2}, "spline": "age"}, "has a spline"),
        ({"reference": {"age": 50}}, "holds numbers"),
        ({"reference": {"region": "east"}}, "has no value"),
        ({"spline": "agee"}, "not a predictor. Did you mean “age”"),
        ({"include": "chd"}, "not a predictor"),
        ({"spline": "age", "method": "c45"}, "does not apply"),
        ({"include": "age", "method": "c45"}, "does not apply"),
    ],
)
def test_invalid_term_options_are_refused(options, message):
    with pytest.raises(UserError, match=message):
        fit_study(make_frame(60), **options)
