"""Time-to-event studies, from the question to a saved model."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import cardiorules
from cardiorules import UserError
from cardiorules.data.survival_outcome import SurvivalOutcome
from cardiorules.io.readers import read_table
from cardiorules.models.registry import METHODS
from cardiorules.persistence.model_file import load_model
from cardiorules.prediction.explanation import Explainer
from cardiorules.preprocessing.config import DataConfig
from cardiorules.preprocessing.prepare import prepare_data
from cardiorules.stats.cox import fit_cox
from cardiorules.stats.survival import IncidenceCurve
from cardiorules.study.deployment import build_predictor
from tests.shared_data import get_shared_path

UNEQUAL_FOLLOW_UP = Path(__file__).parents[1] / "cases" / "studies" / "unequal-follow-up.csv"


def make_frame(row_count=600, seed=0, competing_rate=0.0):
    """Return a synthetic cohort in which smoking triples a hazard of 1 per 1,500 days."""
    rng = np.random.default_rng(seed)
    is_smoker = rng.random(row_count) < 0.4
    times = np.array(
        [
            rng.uniform(100, 2000, row_count),
            rng.exponential(1500 / np.where(is_smoker, 3, 1)),
            rng.exponential(1, row_count) / (competing_rate or 1e-12),
        ]
    )
    return pd.DataFrame(
        {
            "age": rng.integers(40, 80, row_count),
            "smoker": np.where(is_smoker, "yes", "no"),
            "followup_days": times.min(axis=0).round(),
            "event": times.argmin(axis=0),
        }
    )


def prepare(source, **options):
    return prepare_data(read_table(source), DataConfig(**options))


def get_run_json(result):
    payload = cardiorules.to_json(result)
    return (json.loads(payload) if isinstance(payload, str) else payload)["runs"][0]


@pytest.mark.parametrize("method", METHODS)
def test_unequal_follow_up_gives_no_rule_that_holds(method):
    source = UNEQUAL_FOLLOW_UP
    if method == "svm":
        source = pd.read_csv(source).iloc[:250]
    result = cardiorules.mine(source, method=method, test="split")
    run = get_run_json(result)
    assert run["horizon"] == 365
    assert "holds" not in [rule["verdict"] for rule in run["rules"]]
    assert "within 1 year" in result.summary().splitlines()[0]
    assert "Horizon" in cardiorules.to_text(result)


def test_censoring_weights_recover_each_stents_risk():
    cohort = prepare(UNEQUAL_FOLLOW_UP, horizon=600).cohort
    for code in range(2):
        group = cohort.take(cohort.predictors["stent"].codes == code)
        expected = group.outcome.estimate_curve().estimate_risks(600).value
        assert np.average(group.outcome.codes, weights=group.weights) == pytest.approx(
            expected, abs=0.01
        )


def test_group_that_nobody_follows_to_the_horizon_has_no_risk():
    result = cardiorules.mine(UNEQUAL_FOLLOW_UP, method="apriori", horizon=1825)
    assert any(n.is_serious and "nobody is followed" in n.text for n in result.notices)
    assert "holds" not in set(result.rules.verdict)


def test_rule_statistics_match_the_curve_and_cox_fit_of_its_patients():
    frame = make_frame(competing_rate=1 / 3000)
    result = cardiorules.mine(frame, event=1, horizon=730, test="training")
    rules = result.runs[0].rules
    assert len(rules) > 1
    times, causes = frame.followup_days.to_numpy(), frame.event.to_numpy()
    for index in range(len(rules)):
        rows = rules[index].match_rows(result.cohort.predictors)
        curve = IncidenceCurve.from_rows(times[rows], causes[rows])
        fit = fit_cox(rows[:, None].astype(float), times, causes == 1)
        assert rules.train.risk.value[index] == pytest.approx(curve.estimate_risks(730).value)
        assert rules.train.hazard_ratio.value[index] == pytest.approx(
            np.exp(fit.coefficients[0]), rel=1e-4
        )


@pytest.mark.parametrize("method", ["cox", "compact", "score", "c45"])
def test_saved_model_predicts_the_true_cumulative_incidence(method, tmp_path):
    frame = make_frame(2000, competing_rate=1 / 1500)
    result = cardiorules.mine(frame, event=1, horizon=730, method=method, test="split")
    path = cardiorules.save_model(result, tmp_path / "model.json")
    hazards = np.where(frame.smoker == "yes", 3, 1) / 1500

    def compute_true_risks(time):
        return hazards / (hazards + 1 / 1500) * -np.expm1(-(hazards + 1 / 1500) * time)

    risks = cardiorules.predict(path, frame[["age", "smoker"]]).risk
    assert np.abs(risks - compute_true_risks(730)).mean() < 0.04
    pipeline = build_predictor(result).pipeline
    curves = pipeline.predict_risk_curves(result.cohort.predictors, np.array([365.0, 730, 5000]))
    assert np.abs(curves[:, 0] - compute_true_risks(365)).mean() < 0.04
    np.testing.assert_allclose(curves[:, 1], risks, atol=1e-6)
    assert np.isnan(curves[:, 2]).all()


def test_cox_table_agrees_with_r():
    reference = json.loads(get_shared_path("reference/survival.json").read_text())["whas500"]["cox"]
    frame = pd.read_csv(get_shared_path("data/survival/whas500.csv"))
    result = cardiorules.mine(
        frame[["age", "sex", "hr", "bmi", "chf", "time", "event"]], method="cox"
    )
    run = get_run_json(result)
    assert result.config.validation.test == "repeated-cv"
    for key, reference_key in (("estimate", "coef"), ("se", "se")):
        actual = [row[key] for row in run["coefficients"]]
        assert actual == pytest.approx(list(reference[reference_key].values()), rel=1e-6)
    assert [test["p"] for test in run["proportional_hazards"]] == pytest.approx(
        list(reference["zph_km"]["p"].values()), rel=1e-6
    )
    assert run["c_index"] == pytest.approx(0.765, abs=0.015)


def test_cox_hides_the_ratio_of_a_separating_predictor():
    frame = make_frame()
    frame["rare"] = np.where((frame.event == 0) & (frame.index < 30), "yes", "no")
    frame["months"] = 12 * frame.age
    result = cardiorules.mine(
        frame, class_="event", method="cox", test="training", restore=["rare", "months"]
    )
    ratios = {row["term"]: row["ratio"] for row in get_run_json(result)["coefficients"]}
    assert ratios["rare = yes"] is None and 2 < ratios["smoker = yes"] < 4.5
    assert "No hazard ratio is given for rare = yes" in result.summary()
    assert "months" not in ratios and "exactly collinear" in result.summary()


@pytest.mark.parametrize(
    "options",
    [
        {"test": "cv", "folds": 3},
        {"test": "bootstrap", "resamples": 5},
        {"runs": 2},
        {"test": "file"},
    ],
)
def test_testing_method_scores_and_replays(options, tmp_path):
    make_frame(300).to_csv(tmp_path / "study.csv", index=False)
    if options.get("test") == "file":
        make_frame(300, seed=1).to_csv(tmp_path / "other.csv", index=False)
        options = {"test_file": tmp_path / "other.csv"}
    result = cardiorules.mine(tmp_path / "study.csv", method="score", log_dir=tmp_path, **options)
    assert 0.55 < result.metrics.value["c_index"] < 0.75
    assert len(get_run_json(result)["risk_by_horizon"]) == 3
    replayed = cardiorules.replay(min(tmp_path.glob("*.log")))
    assert get_run_json(replayed)["c_index"] == get_run_json(result)["c_index"]


def test_comparison_ranks_by_c_index():
    comparison = cardiorules.compare(make_frame(300), methods=["cox", "c45"], runs=2)
    assert comparison.metric == "c_index"
    assert "C-index" in comparison.summary()


@pytest.mark.parametrize(
    ("name", "time"),
    [("ANYCHD", "TIMECHD"), ("ANGINA", "TIMEAP"), ("HOSPMI", "TIMEMI"), ("MI_FCHD", "TIMEMIFC"),
     ("STROKE", "TIMESTRK"), ("DEATH", "TIMEDTH"), ("HYPERTEN", "TIMEHYP"), ("CURSMOKE", None)],
)  # fmt: skip
def test_each_endpoint_is_paired_with_its_own_time(name, time):
    prepared = prepare(get_shared_path("data/published/frmgham2.csv"), class_=name)
    assert prepared.data_config.time == time


def test_prevalent_cases_and_later_visits_are_left_out():
    path = get_shared_path("data/published/frmgham2.csv")
    cohort = prepare(path, class_="ANYCHD").cohort
    first_rows = pd.read_csv(path).drop_duplicates("RANDID")
    assert cohort.row_indices.tolist() == first_rows.index[first_rows.PREVCHD == 0].tolist()
    follow_up = cohort.outcome.follow_up
    assert (follow_up.format_period(), follow_up.competing_name) == ("within 10 years", "DEATH")


def test_class_study_remains_without_a_follow_up_time_of_the_class():
    frame = make_frame()
    event_only = frame.assign(followup_days=frame.followup_days.where(frame.event == 1, 0))
    for prepared in (
        prepare(frame, time=""),
        prepare(frame, legacy_roles=True),
        prepare(frame, class_="smoker"),
        prepare(event_only),
        prepare(frame.rename(columns={"followup_days": "length_of_stay", "event": "died"})),
    ):
        assert not isinstance(prepared.cohort.outcome, SurvivalOutcome)


def test_time_from_dates_counts_the_rows_left_out():
    frame = make_frame()
    days = frame.pop("followup_days")
    frame.insert(0, "admitted", pd.Timestamp("2015-01-01") + pd.to_timedelta(frame.index, "D"))
    frame.insert(1, "seen", frame.admitted + pd.to_timedelta(days, "D"))
    frame.loc[0, "seen"], frame.loc[1, "seen"] = pd.Timestamp("2014-01-01"), pd.NaT
    prepared = prepare(frame, time="admitted,seen")
    assert prepared.exclusions == (("no start or end date", 1), ("an end before its start", 1))
    assert prepared.cohort.outcome.times.tolist() == days[2:].tolist()


def test_negative_and_text_times_are_counted_and_zero_is_kept():
    frame = make_frame().astype({"followup_days": object})
    frame.loc[:2, "followup_days"] = [-3, "lost", 0]
    prepared = prepare(frame)
    assert [count for _, count in prepared.exclusions] == [1, 1]
    assert prepared.cohort.outcome.times[0] == 0


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"horizon": 5000}, "beyond the follow-up"),
        ({"horizon": -1}, "must be a number above 0"),
        ({"time": "smoker"}, "must give a number"),
        ({"time": "event"}, "both the outcome and its time"),
        ({"competing": 7}, "competing event cannot be “7”"),
        ({"time_unit": "moons"}, "time-unit cannot be"),
        ({"time": "", "method": "cox"}, "needs the follow-up time"),
        ({"time": "", "horizon": 30}, "needs the follow-up time"),
    ],
)
def test_bad_time_option_is_refused(options, message):
    with pytest.raises(UserError, match=message):
        cardiorules.mine(make_frame(), **options)


def test_status_with_three_values_asks_for_the_event():
    with pytest.raises(UserError, match="--event 2"):
        cardiorules.mine(make_frame(competing_rate=1 / 3000))


def test_cohort_without_censoring_is_studied_and_one_without_events_is_refused():
    frame = make_frame()
    result = cardiorules.mine(
        frame[frame.event == 1], event=1, time="followup_days", method="cox", test="training"
    )
    assert result.coefficients.ratio["smoker = yes"] > 1
    frame.loc[frame.event == 1, "followup_days"] = -1
    with pytest.raises(UserError, match="No patient with a valid time has event = 1"):
        cardiorules.mine(frame)


def test_rule_whose_curve_ends_before_the_horizon_has_no_expected_risk():
    frame = make_frame()
    is_cut_short = (frame.smoker == "yes") & (frame.followup_days > 400)
    frame.loc[is_cut_short, ["followup_days", "event"]] = 400, 0
    run = cardiorules.mine(frame, horizon=1000, test="cv", folds=2).runs[0]
    is_smoker_rule = [("yes",) in [c.values for c in rule.conditions] for rule in run.model.rules]
    assert any(is_smoker_rule)
    assert np.isnan(run.expected_risks.value[is_smoker_rule]).all()


def test_saved_cox_model_gives_an_interval_around_the_true_risk(tmp_path):
    result = cardiorules.mine(make_frame(), method="cox", horizon=730, test="training")
    predictor = load_model(cardiorules.save_model(result, tmp_path / "model.json"))
    _, low, high = Explainer(predictor).explain({"age": 60.0, "smoker": "no"}, ()).risk
    assert low < -np.expm1(-730 / 1500) < high < low + 0.2
