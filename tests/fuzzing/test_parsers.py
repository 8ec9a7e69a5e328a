"""Mutated input to each parser gives a usable result or a `UserError`, and nothing else.

For a longer run, set CARDIORULES_FUZZ_MULTIPLIER (default 1) and CARDIORULES_FUZZ_SEED.
"""

import difflib
import json
import tomllib
from contextlib import suppress
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import cardiorules
from cardiorules import UserError
from cardiorules.persistence.log_file import RECORD_MARKER
from cardiorules.persistence.model_file import load_model
from cardiorules.prediction.explanation import Explainer
from cardiorules.preprocessing.coding_table import get_thesis_table_path
from cardiorules.preprocessing.prepare import prepare_data
from cardiorules.preprocessing.steps.serialization import parse_step
from cardiorules.records.base import CHECKSUM_KEY, compute_checksum
from cardiorules.reporting.text.patient import (
    PatientSummary,
    describe_model,
    get_labeled_input_fields,
)
from cardiorules.study.validation import build_config
from tests.fuzzing.harness import run_cases
from tests.fuzzing.mutations import mutate_bytes, mutate_payload
from tests.synthetic import make_patients

TESTS = Path(__file__).parents[1]
COMMON_FRAGMENTS = [
    *("'", '"', "\\", ",", " ", "\t", "\n", "\r", "\0", "\ufeff", "\ud800", "é", "²", "٣"),
    *("-", "0", "-1", "1e999", "1e308", "1e-320", "nan", "inf", "9" * 30, "(", ")", "[", "]"),
]
ARFF_FRAGMENTS = [
    *COMMON_FRAGMENTS,
    *("{", "}", "{}", "%", "?", ",{2}", ",{-1}", "{99999999999 1}", "@data\n", "@attribute "),
    *("@relation", "@end", "numeric", "integer", "string", "date", "relational", "yyyy", "MMM"),
]
FORMULA_FRAGMENTS = [
    *COMMON_FRAGMENTS,
    *("**", "/", "*", "==", "<", "=", "`", "#", ".", ":", "_0", " not ", " if ", " else ", " or "),
    *("ln(", "min(", "years(", "egfr(", "lambda", "None", "...", "f'{age}'", "pain", "seen", "''"),
]
ARFF = b"""% Synthetic
@relation 'a ward'
@attribute age integer [0, 120]
@attribute 'blood pressure' real
@attribute pain {none, 'at rest', "on \\"effort\\""}
@attribute seen date "yyyy-MM-dd HH:mm"
@attribute note string
@attribute event {no, yes}
@data
50,120.5,none,'2020-01-31 10:00',a,no
61,?,'at rest','2021-02-28 23:59','b, c',yes,{2.5} % weighted
{0 70, 1 140, 2 'at rest', 3 '2019-05-05 00:00', 4 d, 5 yes}
"""
FORMULAS = [
    "sbp / cholesterol ** 2 + ln(age) * -1.5e2",
    'min(age, 65) if smoker == "yes" and not 100 < `sbp` <= 140 else years(seen, seen + 400)',
]
STEPS = [
    {"derive": "ratio", "formula": "sbp / cholesterol"},
    {"merge": "pain", "values": ["atypical", "typical"], "into": "some"},
    {"missing": "sbp", "above": 180},
    {"label": "age", "as": "Age", "unit": "years"},
    {"fill": "sbp"},
    {"bands": "cholesterol", "by": "frequency"},
]
PATIENTS = make_patients(200, missing_rate=0.05).assign(
    years=np.random.default_rng(0).uniform(0.1, 10, 200).round(1)
)
NEW_PATIENTS = cardiorules.load(PATIENTS[:80])
CLASS_OPTIONS = {"class_": "event", "time": "", "remove": ["years"], "test": "split"}
TIME_OPTIONS = {"class_": "event", "time": "years", "horizon": 5, "test": "split"}
MODEL_OPTIONS = {
    "compact": TIME_OPTIONS,
    "cox": TIME_OPTIONS,
    "score": CLASS_OPTIONS,
    "logistic": CLASS_OPTIONS | {"spline": ["age"]},
    "additive": CLASS_OPTIONS,
    "forest": CLASS_OPTIONS,
    "c45": CLASS_OPTIONS | {"steps": STEPS, "costs": [[0, 1], [3, 0]]},
    "thesis": CLASS_OPTIONS | {"at_least": {"support": 0.02}},
}


def mutate_text(fragments, content, rng):
    mutated = mutate_bytes(content, fragments, rng)
    lines = [text.decode("latin-1").split("\n") for text in (content, mutated)]
    added_lines = [line for line in difflib.unified_diff(*lines, n=0) if line.startswith("+")]
    return mutated, f"{added_lines[1:]!a:.300}"


def mutate_record(payload, rng):
    """Mutate `payload` and give it a valid checksum, so that the other checks are reached."""
    content = {key: value for key, value in payload.items() if key != CHECKSUM_KEY}
    content, description = mutate_payload(content, rng)
    return content | {CHECKSUM_KEY: compute_checksum(content)}, description


def apply_step(data, step):
    config = build_config(class_="event", time="", steps=(parse_step(step),))
    return prepare_data(data, config.data)


def test_arff_reader(tmp_path):
    def read_file(content):
        (path := tmp_path / "ward.arff").write_bytes(content)
        data = cardiorules.load(path)
        assert len(data.to_frame()) == len(data)
        assert data.weights is None or (np.isfinite(data.weights) & (data.weights >= 0)).all()

    run_cases(ARFF, partial(mutate_text, ARFF_FRAGMENTS), read_file, 150)


@pytest.mark.parametrize("formula", FORMULAS, ids=["arithmetic", "conditions"])
def test_formula_parser(formula):
    data = cardiorules.load(PATIENTS[:40].assign(seen=pd.date_range("2020-01-01", periods=40)))

    def derive_column(content):
        apply_step(data, {"derive": "new", "formula": content.decode(errors="surrogateescape")})

    run_cases(formula.encode(), partial(mutate_text, FORMULA_FRAGMENTS), derive_column, 100)


@pytest.mark.parametrize("is_text", [True, False], ids=["text", "values"])
def test_coding_table_parser(tmp_path, is_text):
    data = cardiorules.load(TESTS / "cases" / "faults" / "coding.csv")
    columns = {"AGE": "age", "SEX": "sex", "TC": "chol", "HDL": "hdl", "SBP": "sbp", "DM": "dm"}

    def code_columns(table):
        if is_text:
            (path := tmp_path / "table.toml").write_bytes(table)
        prepared = apply_step(data, {"code": columns, "table": str(path) if is_text else table})
        for column in prepared.cohort.predictors.columns:
            assert not any("–nan" in text for text in column.attribute.value_descriptions)

    content = get_thesis_table_path().read_bytes()
    if is_text:
        run_cases(content, partial(mutate_text, COMMON_FRAGMENTS), code_columns, 30)
    else:
        run_cases(tomllib.loads(content.decode()), mutate_payload, code_columns, 30)


def check_risks(risks):
    assert all(0 <= risk <= 1 for risk in risks), "A risk is outside 0..1."


def use_model(directory, payload):
    """Use the model as `predict`, the Patient tab, `validate` and the calculator do."""
    (path := directory / "model.json").write_text(json.dumps(payload))
    predictor = load_model(path)
    describe_model(predictor)
    explainer = Explainer(predictor)
    names = [field.name for field in get_labeled_input_fields(predictor)]
    patient = {"age": 70.0, "smoker": "yes", "sbp": 150.0}
    for values in ({}, {name: patient[name] for name in names if name in patient}):
        explanation = explainer.explain(values, names)
        PatientSummary.from_explanation(predictor, values, explanation)
        check_risks([risk for risk in [explanation.risk.value] if not np.isnan(risk)])
    table = cardiorules.predict(path, NEW_PATIENTS)
    check_risks(table.loc[table["class"].notna()].get("risk", []))
    (directory / "calculator.html").unlink(missing_ok=True)
    with suppress(UserError):
        cardiorules.save_calculator(path, directory / "calculator.html")
    with suppress(UserError):
        cardiorules.to_json(cardiorules.validate(path, NEW_PATIENTS))


@pytest.mark.parametrize("method", MODEL_OPTIONS)
def test_model_reader(tmp_path, method):
    result = cardiorules.mine(PATIENTS, method=method, **MODEL_OPTIONS[method])
    payload = json.loads(cardiorules.save_model(result, tmp_path / "original.json").read_bytes())
    run_cases(payload, mutate_record, partial(use_model, tmp_path), 8)


@pytest.mark.parametrize("method", ["compact", "score", "forest"])
def test_format_1_model_reader(tmp_path, method):
    path = TESTS / "persistence" / "models" / "format-1" / f"{method}.json"
    run_cases(json.loads(path.read_bytes()), mutate_payload, partial(use_model, tmp_path), 8)


@pytest.fixture(scope="module")
def saved_study(tmp_path_factory):
    """Return a directory that holds a small study's data, log and project."""
    directory = tmp_path_factory.mktemp("study")
    PATIENTS[:60].to_csv(directory / "ward.csv", index=False)
    options = CLASS_OPTIONS | {"method": "c45", "steps": STEPS, "at_least": {"support": 0.02}}
    result = cardiorules.mine(directory / "ward.csv", missing=["x"], **options)
    cardiorules.save_logs(result, directory)[0].rename(directory / "study.log")
    cardiorules.save_project(result, directory / "study.cardiorules")
    return directory


@pytest.mark.parametrize("is_text", [True, False], ids=["text", "values"])
def test_log_reader(saved_study, is_text):
    record_text = (saved_study / "study.log").read_text("utf-8").rpartition(RECORD_MARKER)[2]

    def replay_log(record):
        content = record if is_text else json.dumps(record).encode()
        (path := saved_study / "mutated.log").write_bytes(RECORD_MARKER.encode() + content)
        cardiorules.replay(path).summary()

    if is_text:
        run_cases(record_text.encode(), partial(mutate_text, COMMON_FRAGMENTS), replay_log, 20)
    else:
        run_cases(json.loads(record_text), mutate_record, replay_log, 40)


def test_project_reader(saved_study):
    def restore_project(payload):
        (path := saved_study / "mutated.cardiorules").write_text(json.dumps(payload))
        for study in cardiorules.open_project(path).studies.values():
            study.restore().summary()

    payload = json.loads((saved_study / "study.cardiorules").read_bytes())
    run_cases(payload, mutate_record, restore_project, 30)
