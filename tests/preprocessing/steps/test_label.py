"""Labels and units reach every output, and change no number."""

import re

import pandas as pd
import pytest

import cardiorules
from cardiorules.persistence.model_file import load_model
from tests.synthetic import make_patients

PATIENTS = make_patients(600).assign(event=lambda frame: (frame.event == "yes").astype(int))
PATIENTS = PATIENTS.rename(columns={"age": "V1", "smoker": "V2", "event": "DEATH_EVENT"})
STEPS = [
    {"label": "V1", "as": "Age", "unit": "years"},
    {"label": "V2", "as": "Tobacco", "values": {"no": "never", "yes": "current"}},
    {"label": "DEATH_EVENT", "as": "Status", "values": {0: "alive", 1: "dead"}},
]


@pytest.mark.parametrize("method", ["compact", "score", "c45"])
def test_labels_replace_codes_and_leave_the_scores_unchanged(method, tmp_path):
    options = {"method": method, "test": "split"}
    result = cardiorules.mine(PATIENTS, steps=STEPS, **options)
    pd.testing.assert_frame_equal(result.metrics, cardiorules.mine(PATIENTS, **options).metrics)
    rules = "\n".join(result.rules["text"])
    assert re.search(r"Age [<>≤≥] \d+ years", rules)
    assert "Tobacco = current" in rules and "⇒ Status = dead" in rules
    report = cardiorules.save_report(result, tmp_path / "report.html").read_text("utf-8")
    assert re.findall(r"DEATH_EVENT = [01]|V1 [≤≥&]|V2 = ", report) == []


def test_saved_model_keeps_labels_and_reads_the_original_codes(tmp_path):
    path = tmp_path / "model.json"
    result = cardiorules.mine(PATIENTS, steps=STEPS, method="c45", save_model=path)
    fields = {field.name: field.attribute for field in load_model(path).inputs}
    assert fields["V1"].display_name_with_unit == "Age (years)"
    assert fields["V2"].describe_value("yes") == "current"
    predictions = cardiorules.predict(path, PATIENTS)
    pd.testing.assert_frame_equal(predictions, cardiorules.predict(result, PATIENTS))
    assert predictions["conditions"].str.contains("Tobacco = current").any()


@pytest.mark.parametrize(
    ("step", "message"),
    [
        ({"label": "V1"}, "a label, a unit or labels"),
        ({"label": "V2", "values": {"maybe": "x"}}, "has no value “maybe”"),
        ({"label": "V2", "values": {"no": "x", "yes": "x"}}, "a label of its own"),
        ({"label": "sbp", "values": {"120": "normal"}}, "not codes"),
    ],
)
def test_invalid_label_step_is_refused(step, message):
    with pytest.raises(cardiorules.UserError, match=message):
        cardiorules.mine(PATIENTS, steps=[step])
