import json
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import cardiorules
from cardiorules import UserError
from cardiorules.models.registry import METHODS
from cardiorules.persistence.model_file import load_model, save_model
from cardiorules.reporting.text.patient import describe_model
from cardiorules.study.deployment import build_predictor
from tests.fitting import get_train_mask
from tests.synthetic import make_patients

TRAIN, NEW = make_patients(500, missing_rate=0.05), make_patients(200, seed=1, missing_rate=0.1)
FORMAT_1 = Path(__file__).parent / "models" / "format-1"


@pytest.fixture
def model_path(tmp_path):
    return cardiorules.save_model(cardiorules.mine(TRAIN), tmp_path / "model.json")


@pytest.mark.parametrize(
    "options",
    [
        *(
            {"method": name}
            for name, method in METHODS.items()
            if method.restore and not method.needs_times
        ),
        {"method": "c45", "miss_cost": 5, "select": "relief"},
        {"method": "thesis", "at_least": {"support": 0.02}, "test": "cv"},
        {"costs": [[0, 1], [3, 0]], "steps": [{"fill": "*"}, {"bands": "age", "by": "mdl"}]},
        {"class_": "pain"},
    ],
    ids=str,
)
def test_loaded_model_reproduces_predictions(options, tmp_path):
    result = cardiorules.mine(TRAIN, **options)
    path = cardiorules.save_model(result, tmp_path / "model.json")
    expected = cardiorules.predict(result, NEW)
    shuffled_columns = NEW.iloc[:, ::-1]
    pd.testing.assert_frame_equal(cardiorules.predict(path, shuffled_columns), expected, rtol=0)
    run = result.runs[0]
    if result.config.validation.test == "split":
        test_predictions = cardiorules.predict(
            path, TRAIN.iloc[result.prepared.row_indices[~get_train_mask(result, run)]]
        )
        # A published method averages over unknown values for new patients, but not on test rows.
        is_complete = test_predictions["unknown"].isna()
        assert (test_predictions["class"].cat.codes == run.predictions.predicted)[is_complete].all()


def test_summed_points_give_predicted_risk():
    result = cardiorules.mine(TRAIN, method="score")
    score, table = result.runs[0].model, cardiorules.predict(result, NEW)
    matched_rules = [[] if pd.isna(cell) else cell.split("; ") for cell in table["rule"]]
    totals = [sum(score.points[int(number) - 1] for number in rules) for rules in matched_rules]
    assert len(set(totals)) > 2
    assert (score.risks[totals] == table["risk"])[table["unknown"].isna()].all()


def test_saved_best_run_keeps_selection_warning(tmp_path):
    result = cardiorules.mine(TRAIN, runs=4)
    best = save_model(build_predictor(result, result.best_run), tmp_path / "best.json")
    first = cardiorules.save_model(result, tmp_path / "first.json")
    assert "best of 4 runs, so these are optimistic" in describe_model(load_model(best))
    assert "optimistic" not in describe_model(load_model(first))


def test_model_file_contains_no_identifier(tmp_path):
    named = TRAIN.assign(patient_id=[f"MRN{row:05}" for row in range(len(TRAIN))])
    result = cardiorules.mine(named, class_="event", method="thesis")
    assert "MRN" not in cardiorules.save_model(result, tmp_path / "m.json").read_text("utf-8")
    assert cardiorules.predict(result, named)["patient_id"][7] == "MRN00007"


def test_predict_reports_missing_column_and_unknown_label(model_path):
    with pytest.raises(UserError, match="no column named “age”"):
        cardiorules.predict(model_path, NEW.drop(columns="age"))
    with pytest.raises(UserError, match=r"no answer for any row\. “smoker” has “former”"):
        cardiorules.predict(model_path, NEW.assign(smoker="former", age=70))
    patients = NEW.head(4).assign(smoker=["former", "yes", "no", "yes"], age=70)
    with pytest.warns(UserWarning, match="“smoker” has “former”"):
        table = cardiorules.predict(model_path, patients)
    assert table["class"].isna().tolist() == [True, False, False, False]


def test_predict_reports_missing_value_used_by_rule(model_path):
    table = cardiorules.predict(model_path, NEW.assign(age=np.nan, smoker="yes", cholesterol=5.0))
    assert table["unknown"].str.contains("age").all()
    assert table["rule"].str.contains(";").all()
    assert not table["conditions"].str.contains("or missing").any()


def test_save_model_rejects_svm_and_existing_path(model_path):
    before = model_path.read_bytes()
    with pytest.raises(UserError, match="patients’ own rows"):
        cardiorules.save_model(
            cardiorules.mine(TRAIN[:40], method="svm"), model_path.with_stem("svm")
        )
    with pytest.raises(UserError, match="already exists"):
        cardiorules.save_model(cardiorules.mine(TRAIN, method="c45"), model_path)
    assert [path.read_bytes() for path in model_path.parent.iterdir()] == [before]


def test_load_model_rejects_newer_or_truncated_file(model_path):
    text = model_path.read_text("utf-8")
    model_path.write_text(json.dumps(json.loads(text) | {"version": 3}))
    with pytest.raises(UserError, match=r"model.json.*newer version"):
        load_model(model_path)
    model_path.write_text(text[:300], "utf-8")
    with pytest.raises(UserError, match="cut short"):
        load_model(model_path)


def test_checksum_ignores_layout_and_detects_valid_edit(model_path):
    payload = json.loads(model_path.read_bytes())
    model_path.write_text(json.dumps(payload, indent=2, sort_keys=True))
    assert load_model(model_path).outcome.name == "event"
    without_checksum = {key: value for key, value in payload.items() if key != "checksum"}
    for edited in (payload | {"class_shares": [0.5, 0.5]}, without_checksum):
        model_path.write_text(json.dumps(edited))
        with pytest.raises(UserError, match=r"damaged.*\$\.checksum"):
            load_model(model_path)


@pytest.mark.parametrize(
    ("name", "field_path"),
    [("negative-risk", "model.scales[1].risks"), ("null-class", "outcome.values[0]")],
)
def test_load_model_names_the_field_of_fault_cases(name, field_path):
    with pytest.raises(UserError, match=re.escape(f"`$.{field_path}`")):
        load_model(Path(__file__).parents[1] / "cases" / "faults" / f"model-{name}.json")


@pytest.mark.parametrize("name", ["compact", "score", "thesis", "c45", "forest"])
def test_format_1_models_reproduce_predictions(name):
    """The fixtures represent users' saved models and must never be regenerated."""
    expected = pd.read_csv(FORMAT_1 / "answers.csv", dtype={"rule": str}).query("model == @name")
    actual = cardiorules.predict(FORMAT_1 / f"{name}.json", FORMAT_1 / "synthetic-patients.csv")
    # Unknown values are averaged over, which format 1 did not do.
    is_complete = pd.read_csv(FORMAT_1 / "synthetic-patients.csv").notna().all(axis=1).to_numpy()
    assert is_complete.sum() >= 10 and actual["risk"].notna().all()
    actual, expected = actual[is_complete], expected[is_complete]
    assert actual["risk"].tolist() == pytest.approx(expected["risk"].tolist())
    for column in ("class", "rule"):
        assert (
            actual[column].astype(object).fillna("").tolist()
            == expected[column].fillna("").tolist()
        )
    assert 0.6 < load_model(FORMAT_1 / f"{name}.json").validation.scores["specificity"].high <= 1


@pytest.mark.parametrize("name", ["compact", "score", "thesis", "c45", "forest"])
def test_migrated_model_is_saved_as_format_2_with_equal_predictions(name, tmp_path):
    old_path, patients = FORMAT_1 / f"{name}.json", FORMAT_1 / "synthetic-patients.csv"
    original = save_model(load_model(old_path), tmp_path / "migrated.json")
    assert json.loads(original.read_bytes())["version"] == 2
    expected, actual = (cardiorules.predict(path, patients) for path in (old_path, original))
    pd.testing.assert_series_equal(actual["risk"], expected["risk"])
    copy = save_model(load_model(original), tmp_path / "copy.json")
    assert copy.read_text("utf-8") == original.read_text("utf-8")


@pytest.mark.parametrize(
    ("name", "field_path", "value"),
    [
        ("compact", "version", "1"),
        ("compact", "outcome.kind", "real"),
        ("compact", "class_shares", [1.0]),
        ("compact", "decision.event", 2),
        ("compact", "decision.costs", [[0, 1], [1]]),
        ("compact", "validation.training_rows", None),
        ("compact", "validation.verdicts[0]", "true"),
        ("compact", "inputs", {}),
        ("compact", "filtered_out", [99]),
        ("compact", "model.attributes", ["absent"]),
        ("compact", "model.counts[0][0]", -1),
        ("compact", "model.shares", [[0.5, 0.5]]),
        ("compact", "model.nodes.first[0]", 0),
        ("compact", "model.nodes.first[0]", 10_000),
        ("compact", "model.nodes.branches[0]", 10_000),
        ("compact", "model.nodes.branches[0]", -1),
        ("compact", "model.nodes.attribute[0]", 9),
        ("compact", "model.nodes.missing[0]", 2),
        ("compact", "model.nodes.grouping[0]", 10_000),
        ("compact", "model.nodes.parent[0]", 4),
        ("compact", "model.nodes.threshold[0]", "high"),
        ("compact", "model.nodes.strict", [True]),
        ("score", "model.risks", [0.5]),
        ("score", "model.event", 7),
        ("score", "model.rules[0]", {}),
        ("score", "model.rules[0].points", 0),
        ("score", "model.rules[0].conditions[0].attribute", "absent"),
        ("score", "model.counts", 1),
        ("score", "model.other_shares[0]", 2),
        ("forest", "model.scales", []),
        ("forest", "model.scales[1].risks", []),
        ("forest", "model.topics[0].parent", 0),
        ("forest", "model.topics[0].tree.nodes.first[0]", 99),
    ],
)
def test_load_model_names_the_damaged_field(name, field_path, value, tmp_path):
    container = payload = json.loads((FORMAT_1 / f"{name}.json").read_bytes())
    *keys, last_key = (int(key) if key.isdigit() else key for key in re.findall(r"\w+", field_path))
    for key in keys:
        container = container[key]
    container[last_key] = value
    (path := tmp_path / "model.json").write_text(json.dumps(payload))
    with pytest.raises(UserError, match=r"is damaged\. Save the model again") as raised:
        load_model(path)
    assert f"`$.{field_path}`" in str(raised.value)
