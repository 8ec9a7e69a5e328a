"""Validation and recalibration of a saved model, from its file alone."""

import json

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

import cardiorules
from cardiorules import UserError
from cardiorules_app.main import main
from tests.study import test_time_to_event
from tests.study.test_assessment import make_frame


def save_study_model(directory, frame, **options):
    result = cardiorules.mine(frame, **({"test": "split", "method": "score"} | options))
    return cardiorules.save_model(result, directory / "model.json")


@pytest.fixture(scope="module")
def model_path(tmp_path_factory):
    frame = make_frame(800).drop(columns="true_risk")
    return save_study_model(tmp_path_factory.mktemp("model"), frame)


@pytest.fixture(scope="module")
def other_frame():
    """Return older patients than the study's, half of whose events are removed."""
    frame = make_frame(2400, seed=5).query("age >= 45")
    return frame.drop(frame.index[frame.event == "yes"][::2]).reset_index(drop=True)


def test_scores_rules_and_cohorts_match_direct_computation(model_path, other_frame):
    validation = cardiorules.validate(model_path, other_frame, comparator="true_risk")
    risks, has_event = cardiorules.predict(model_path, other_frame).risk, other_frame.event == "yes"
    values = validation.metrics.value
    assert values["auc"] == pytest.approx(roc_auc_score(has_event, risks))
    assert values["observed_expected"] == pytest.approx(has_event.mean() / risks.mean())
    assert "too high here" in validation.summary()
    assert "holds" in set(validation.rules.verdict)
    age = validation.cohorts.set_index("column").loc["age"]
    assert age["new"] == pytest.approx(other_frame.age.mean(), abs=0.01)
    assert age["standardized_difference"] > 0.2
    payload = cardiorules.to_json(validation)
    assert payload["subgroups"] and payload["comparators"] and not payload["doubts"]


def test_no_rule_holds_when_the_outcome_is_reversed(model_path, other_frame, tmp_path):
    validation = cardiorules.validate(model_path, other_frame, event="no")
    assert validation.metrics.value["auc"] < 0.5
    assert "holds" not in set(validation.rules.verdict)
    with pytest.raises(UserError, match="not shown to rank"):
        validation.save_recalibrated(tmp_path / "copy.json")


def test_recalibrated_copy_fits_the_new_cohort_and_keeps_classes(model_path, other_frame, tmp_path):
    original = model_path.read_bytes()
    path = cardiorules.validate(model_path, other_frame).save_recalibrated(tmp_path / "copy.json")
    validation = cardiorules.validate(path, other_frame)
    names = ["calibration_slope", "calibration_intercept", "observed_expected"]
    assert list(validation.metrics.value[names]) == pytest.approx([1, 0, 1], abs=1e-4)
    assert "recalibrated on" in validation.summary()
    before, after = (cardiorules.predict(each, other_frame) for each in (model_path, path))
    assert before["class"].equals(after["class"])
    twice = cardiorules.predict(validation.save_recalibrated(tmp_path / "twice.json"), other_frame)
    assert list(twice.risk) == pytest.approx(list(after.risk), abs=1e-4)
    assert model_path.read_bytes() == original


def test_renamed_and_recoded_outcome_needs_options(model_path, other_frame):
    renamed = other_frame.assign(chd=np.where(other_frame.event == "yes", 2, 1)).drop(
        columns="event"
    )
    with pytest.raises(UserError, match="needs the outcome"):
        cardiorules.validate(model_path, renamed)
    with pytest.raises(UserError, match="Name the event"):
        cardiorules.validate(model_path, renamed, class_="chd")
    actual = cardiorules.validate(model_path, renamed, class_="chd", event=2).metrics
    assert actual.equals(cardiorules.validate(model_path, other_frame).metrics)


def test_study_file_is_recognized(model_path):
    assert "fitted on" in cardiorules.validate(model_path, make_frame(800)).summary()


def test_rare_label_of_the_file_is_in_no_output(model_path, other_frame):
    frame = other_frame.assign(sex=["Smith", *other_frame.sex[1:]])
    assert "Smith" not in cardiorules.to_text(cardiorules.validate(model_path, frame))


def test_format_1_model_is_validated_by_its_outcome_name(tmp_path, model_path, other_frame):
    payload = json.loads(model_path.read_text("utf-8")) | {"version": 1}
    del payload["cohort"], payload["checksum"]
    (path := tmp_path / "old.json").write_text(json.dumps(payload), "utf-8")
    validation = cardiorules.validate(path, other_frame)
    assert validation.metrics.equals(cardiorules.validate(model_path, other_frame).metrics)
    assert "holds no summary" in cardiorules.to_text(validation)


def test_study_filter_and_computed_outcome_are_applied(tmp_path, other_frame):
    steps = [
        {"keep": "age", "at_least": 50},
        {"derive": "case", "formula": 'event == "yes" or sbp > 170'},
    ]
    frame = make_frame().drop(columns="true_risk")
    path = save_study_model(tmp_path, frame, steps=steps, class_="case", event=1, test="training")
    payload = cardiorules.to_json(cardiorules.validate(path, other_frame))
    eligible = other_frame.query("age >= 50")
    assert payload["rows"] == len(eligible)
    assert payload["events"] == len(eligible.query("event == 'yes' or sbp > 170"))
    assert "fitted on" in cardiorules.validate(path, frame).summary()


def test_times_in_another_unit_are_refused_then_converted(tmp_path):
    frame = test_time_to_event.make_frame(competing_rate=0.0002)
    status = frame.columns[-1]
    options = {"class_": status, "time": "followup_days", "horizon": 365, "event": 1}
    path = save_study_model(tmp_path, frame, method="cox", **options)
    other = test_time_to_event.make_frame(seed=1, competing_rate=0.0002)
    expected = cardiorules.validate(path, other).metrics
    in_years = other.assign(years=other.followup_days / 365).drop(columns="followup_days")
    with pytest.raises(UserError, match="State its unit"):
        cardiorules.validate(path, in_years, time="years")
    actual = cardiorules.validate(path, in_years, time="years", time_unit="years").metrics
    assert actual.value["c_index"] == pytest.approx(expected.value["c_index"])
    assert actual.value["brier"] == pytest.approx(expected.value["brier"], abs=1e-3)


def test_command_writes_json_report_and_copy(model_path, other_frame, tmp_path, capsys):
    other_frame.to_csv(path := tmp_path / "other.csv", index=False)
    outputs = ["--report", str(tmp_path / "r.html"), "--recalibrate", str(tmp_path / "copy.json")]
    arguments = ["validate", str(model_path), str(path), "--by", "smoker", "--json", *outputs]
    assert main(arguments) == 0
    payload = json.loads(capsys.readouterr().out)
    assert {group["column"] for group in payload["subgroups"]} == {"smoker"}
    assert len(payload["files"]) == 2
    assert "The two cohorts" in (tmp_path / "r.html").read_text("utf-8")
    assert main(arguments) == 2
