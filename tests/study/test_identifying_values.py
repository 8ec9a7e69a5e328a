"""Documents, projects, regressions, subgroups and validations hold no identifying value."""

import json
import zipfile

import numpy as np
import pandas as pd
import pytest
from reportlab.pdfgen.textobject import PDFTextObject

import cardiorules
from tests.study.test_anonymization import MARKER, _collect_outputs, _make_frame, _plant_markers


def read_file_text(path):
    if not zipfile.is_zipfile(path):
        return path.read_text("utf-8")
    with zipfile.ZipFile(path) as archive:
        return "\n".join(archive.read(name).decode(errors="ignore") for name in archive.namelist())


def render_report_text(result, path):
    """Return the text of a report. A PDF encodes glyphs, so its text is recorded as it is drawn."""
    drawn_texts, format_text = [], PDFTextObject._formatText

    def record_text(self, text):
        drawn_texts.append(text)
        return format_text(self, text)

    with pytest.MonkeyPatch.context() as monkeypatch:
        monkeypatch.setattr(PDFTextObject, "_formatText", record_text)
        cardiorules.save_report(result, path)
    return "".join(drawn_texts) if path.suffix == ".pdf" else read_file_text(path)


def make_marked_frame(seed):
    frame = _plant_markers(_make_frame(seed, 200), seed)
    times = np.random.default_rng(seed).integers(30, 2000, len(frame))
    return frame.assign(followup_days=times)


@pytest.mark.parametrize(
    ("method", "suffix"), [("logistic", ".pdf"), ("additive", ".xlsx"), ("cox", ".docx")]
)
def test_marker_is_in_no_document_project_or_subgroup(method, suffix, tmp_path):
    make_marked_frame(1).to_csv(path := tmp_path / "ward.csv", index=False)
    time = "followup_days" if method == "cox" else ""
    result = cardiorules.mine(
        path, method=method, class_="death", time=time, by="ward", test="split"
    )
    texts = [
        _collect_outputs(result, tmp_path),
        render_report_text(result, tmp_path / f"report{suffix}"),
        read_file_text(cardiorules.save_project(result, tmp_path / "study.cardiorules")),
    ]
    for text in texts:
        assert "frail" in text
        assert MARKER not in text


def test_marker_is_in_no_output_of_validation(tmp_path):
    result = cardiorules.mine(_make_frame(1, 200), class_="death", test="split")
    frame = make_marked_frame(2).assign(unit=[MARKER, *["north"] * 99, *["south"] * 100])
    validation = cardiorules.validate(result, frame, by=["ward", "unit"])
    text = "\n".join(
        [
            cardiorules.to_text(validation),
            json.dumps(cardiorules.to_json(validation)),
            read_file_text(cardiorules.save_report(validation, tmp_path / "report.xlsx")),
        ]
    )
    assert "south" in text
    assert MARKER not in text


def make_elderly_frame(cut_point):
    """Return synthetic patients aged 70 to 104, whose risk rises at the age `cut_point`."""
    rng = np.random.default_rng(0)
    age = rng.integers(70, 105, 600)
    is_event = rng.random(600) < np.where(age >= cut_point, 0.7, 0.1)
    return pd.DataFrame({"age": age, "death": np.where(is_event, "yes", "no")})


def list_numbers(value):
    if isinstance(value, dict):
        value = list(value.values())
    if isinstance(value, list):
        return [number for item in value for number in list_numbers(item)]
    return [value] if isinstance(value, float) else []


@pytest.mark.parametrize("method", ["compact", "score", "additive", "logistic"])
def test_model_holds_no_age_over_89(method, tmp_path):
    options = {"spline": ["age"]} if method == "logistic" else {}
    result = cardiorules.mine(make_elderly_frame(96), method=method, test="training", **options)
    record = json.loads(cardiorules.save_model(result, tmp_path / "model.json").read_bytes())
    assert [number for number in list_numbers(record["model"]) if 90 < number < 105] == []
    low, high = cardiorules.predict(result, pd.DataFrame({"age": [72, 100]}))["risk"]
    assert high > 2 * low


def test_published_tree_keeps_cut_point_over_89():
    result = cardiorules.mine(make_elderly_frame(96), method="c45", test="training")
    assert 95 in result.runs[0].model.get_cut_points()["age"]
