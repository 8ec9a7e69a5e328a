"""Outputs say what is meant: classes by name, rows as rows, and whom a figure leaves out."""

import numpy as np
import pandas as pd
import pytest

import cardiorules
from cardiorules.reporting.result_view import ResultView


def make_synthetic_frame():
    rng = np.random.default_rng(1)
    troponin = rng.integers(0, 100, 600)
    diagnosis = np.where(troponin + rng.normal(0, 25, 600) > 70, "infarction", "unstable angina")
    return pd.DataFrame({"troponin": troponin, "diagnosis": diagnosis})


def test_without_an_event_a_rule_names_its_class_and_an_unpredicted_class_is_named(tmp_path):
    frame = make_synthetic_frame()
    frame.loc[::40, "diagnosis"] = "pericarditis"
    result = cardiorules.mine(frame, class_="diagnosis", method="c45", log_dir=tmp_path)
    text = " ".join(next(tmp_path.iterdir()).read_text(encoding="utf-8").lower().split())
    assert result.runs[0].event is None
    assert "more often unstable angina" in text
    assert "higher risk when" not in text
    assert "holds: higher risk" not in text
    expected = "It never predicts diagnosis = pericarditis."
    assert expected.lower() in text


def test_the_card_of_an_undersampled_score_shows_the_risks_that_patients_are_given():
    frame = make_synthetic_frame()
    options = {"class_": "diagnosis", "event": "infarction", "undersample": 1}
    result = cardiorules.mine(frame, method="score", **options)
    risk_column = ResultView(result, result.runs[0]).score_card_tables[1].columns[1]
    lowest_risk = cardiorules.predict(result, frame)["risk"].min()
    assert risk_column.get_number(0) == pytest.approx(lowest_risk)
