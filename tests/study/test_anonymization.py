"""No output of a study holds a value that can identify a patient."""

import json
import re
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import cardiorules
from cardiorules.data.anonymity import compute_inner_quantiles
from cardiorules.data.column import Column
from cardiorules.models.registry import METHODS
from cardiorules.reporting.pages.cohort import build_cohort_blocks
from cardiorules.study import runner
from tests.fitting import CLASS_METHODS

CASES = Path(__file__).parents[1] / "cases" / "patients"
STRAY_TEXTS = ("Zed Madeup", "4471920", "Exampleton", "555-0100", "Jane Invented")
MARKER = "Zqxmarker"
TEXT_COLUMNS = ("ward", "smoker", "note", "dose")


def _make_frame(seed, row_count=120):
    """Return synthetic patients whose outcome depends on every label column."""
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(
        {
            "age": rng.integers(40, 85, row_count),
            "ward": rng.choice(["east", "west", "north"], row_count),
            "smoker": rng.choice(["yes", "no"], row_count),
            "note": rng.choice(["stable", "frail"], row_count),
            "dose": rng.choice(["1", "2", "3"], row_count),
        }
    )
    score = 1 * (frame.ward == "east") + (frame.smoker == "yes") + (frame.note == "frail")
    return frame.assign(death=np.where(score + rng.normal(0, 0.4, row_count) > 1.5, "yes", "no"))


def _plant_markers(frame, seed):
    rng, frame = np.random.default_rng(seed), frame.copy()
    for name in TEXT_COLUMNS:
        frame.loc[rng.choice(len(frame), rng.integers(1, 3), replace=False), name] = MARKER + name
    return frame


def _collect_outputs(result, directory, suffixes=()):
    """Return the text of the log, the JSON, the model and the reports with `suffixes`."""
    texts = [cardiorules.to_text(result), json.dumps(cardiorules.to_json(result))]
    if hasattr(result, "method") and result.method.restore:
        texts.append(cardiorules.save_model(result, directory / "model.json").read_text("utf-8"))
    for suffix in suffixes:
        cardiorules.save_report(result, path := directory / f"report{suffix}")
        if suffix == ".xlsx":
            with zipfile.ZipFile(path) as archive:
                texts += [archive.read(name).decode() for name in archive.namelist()]
        else:
            texts.append(path.read_text("utf-8"))
    return "\n".join(texts)


@pytest.mark.parametrize(("seed", "method"), list(enumerate(CLASS_METHODS)))
def test_marker_in_rare_cell_is_in_no_output(seed, method, tmp_path):
    _plant_markers(_make_frame(seed), seed).to_csv(path := tmp_path / "ward.csv", index=False)
    options = {"test": "split"} if METHODS[method].predicts else {}
    result = cardiorules.mine(path, method=method, class_="death", **options)
    text = _collect_outputs(result, tmp_path, [".xlsx"])
    assert "frail" in text
    assert MARKER not in text


@pytest.mark.parametrize("steps", [[], [{"type": "ward", "to": "text"}], [{"fill": "*"}]], ids=str)
@pytest.mark.parametrize("dtype", [object, "category"])
def test_marker_is_hidden_after_steps_on_dataframe(steps, dtype, tmp_path):
    frame = _plant_markers(_make_frame(1), 1).astype(dict.fromkeys(TEXT_COLUMNS, dtype))
    result = cardiorules.mine(frame, method="thesis", pruning="none", steps=steps, class_="death")
    assert MARKER not in _collect_outputs(result, tmp_path)


def test_label_of_one_patient_with_several_rows_is_hidden(tmp_path):
    frame = _make_frame(2).assign(patient_id=np.arange(120) // 4)
    frame.loc[:3, "note"] = MARKER
    result = cardiorules.mine(frame, method="thesis", class_="death", id="patient_id")
    assert MARKER not in _collect_outputs(result, tmp_path, [".xlsx"])


def test_label_seen_only_in_test_rows_is_hidden(tmp_path):
    frame, options = _make_frame(3), {"method": "thesis", "test": "split", "class_": "death"}
    result = cardiorules.mine(frame, **options)
    frame.loc[result.get_final_split(result.runs[0])[1].row_indices[:5], "ward"] = MARKER
    assert MARKER not in _collect_outputs(cardiorules.mine(frame, **options), tmp_path, [".xlsx"])


def test_label_seen_only_in_test_file_is_hidden(tmp_path):
    test_frame = _make_frame(5)
    test_frame.loc[:9, "ward"] = MARKER
    test_frame.to_csv(path := tmp_path / "test.csv", index=False)
    result = cardiorules.mine(_make_frame(4), method="thesis", class_="death", test_file=path)
    text = _collect_outputs(result, tmp_path, [".xlsx"])
    assert "“ward” has “other” in 10 rows" in text
    assert MARKER not in text


@pytest.mark.parametrize("method", ["thesis", "c45"])
@pytest.mark.parametrize("test", ["split", "file"])
def test_placeholders_change_no_count_or_measure(method, test, tmp_path, monkeypatch):
    frame = _plant_markers(_make_frame(6), 6)
    frame.loc[[7, 8], "ward"] = ["alpha", "other"]
    options = {"method": method, "class_": "death", "test": test, "pruning": "none"}
    if test == "file":
        options["test_file"] = tmp_path / "test.csv"
        _plant_markers(_make_frame(7), 7).to_csv(options["test_file"], index=False)
    actual = cardiorules.mine(frame, **options)
    assert MARKER + "ward" in actual.prepared.data["ward"].attribute.values
    monkeypatch.setattr(runner, "anonymize_study", lambda prepared, file, _: (prepared, file))
    expected = cardiorules.mine(frame, **options)
    assert MARKER + "ward" in expected.cohort.predictors["ward"].attribute.values
    actual_run, expected_run = (cardiorules.to_json(r)["runs"][0] for r in (actual, expected))
    assert actual_run["scores"] == expected_run["scores"]
    for key in ("train", "test"):
        assert [r[key] for r in actual_run["rules"]] == [r[key] for r in expected_run["rules"]]


def test_declared_labels_and_classes_are_kept(tmp_path):
    rows = ["a,no", "b,yes"] * 10 + ["declared,seldom", f"{MARKER},no"]
    header = "@relation r\n@attribute x {a,b,declared}\n@attribute y {no,yes}\n@data\n"
    (path := tmp_path / "data.arff").write_text(header + "\n".join(rows))
    result = cardiorules.mine(path, method="thesis", test="training")
    assert result.cohort.predictors["x"].attribute.values == ("a", "b", "declared", "other")
    assert "seldom" in result.cohort.classes


@pytest.mark.parametrize("method", ["compact", "thesis", "score"])
def test_stray_text_case_is_in_no_output(method, tmp_path):
    result = cardiorules.mine(CASES / "stray-text.csv", method=method, test="split")
    text = _collect_outputs(result, tmp_path, [".xlsx", ".html"][: 1 + (method == "thesis")])
    assert [stray for stray in STRAY_TEXTS if stray in text] == []


@pytest.mark.parametrize("method", ["compact", "thesis", "c45", "score", "forest"])
def test_extreme_values_case_is_in_no_output(method, tmp_path):
    result = cardiorules.mine(CASES / "extreme-values.csv", method=method, test="training")
    text = _collect_outputs(result, tmp_path)
    assert not re.search(r"187\.4(?!\d)|age\W{1,5}103\b|\b103\W{1,5}age", text)
    inputs = json.loads((tmp_path / "model.json").read_bytes())["inputs"]
    assert "age" not in inputs or max(inputs["age"]["landmarks"]) <= 89


@pytest.mark.parametrize("seed", range(20))
def test_inner_quantiles_omit_extreme_values(seed):
    rng = np.random.default_rng(seed)
    values = rng.lognormal(seed % 6, 0.5, rng.integers(8, 400)).round(2)
    quantiles = compute_inner_quantiles(Column.from_numbers("x", values), 41, 0.01)
    sorted_values = np.sort(values)
    assert sorted_values[2] <= quantiles[0] <= quantiles[-1] <= sorted_values[-3]


def test_inner_quantiles_keep_codes_and_common_extremes():
    assert compute_inner_quantiles(Column.from_numbers("x", [0] * 50 + [1]), 41, 1).tolist() == [
        0,
        1,
    ]
    assert compute_inner_quantiles(Column.from_numbers("x", [*[0] * 50, *range(40)]), 41, 1)[0] == 0


def test_cohort_tables_give_no_age_over_89():
    ages = np.tile([85, 88, 91, 93, 97, 97], 20)
    result = cardiorules.mine(_make_frame(8).assign(age=ages), method="thesis", class_="death")
    _, baseline, counts = build_cohort_blocks(result.prepared)
    assert "over 89 (88 to over 89)" in next(baseline.iter_rows())
    assert [row[1] for row in counts.iter_rows()][:3] == ["85", "88", "89 or more"]
