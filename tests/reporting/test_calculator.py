"""The exported calculator, compared in headless Chromium with `predict` and the Patient tab."""

import shutil
from dataclasses import replace
from datetime import UTC, datetime

import numpy as np
import pandas as pd
import pytest

import cardiorules
from cardiorules import UserError
from cardiorules.models.registry import METHODS
from cardiorules.persistence.model_file import load_model
from cardiorules.prediction.calibration import RiskCalibration
from cardiorules.prediction.explanation import Explainer
from cardiorules.reporting.calculator.export import get_calculator_error, save_calculator
from cardiorules.reporting.text.patient import PatientSummary
from cardiorules.study.deployment import build_predictor
from tests.browser import PHONE_WIDTH, Browser

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

MARKUP = "</script><b>x"
WARDS = ["east", MARKUP, "<!--<script>"]

# Fills the form as a user would, and returns what the page then shows for each patient.
ENTER_PATIENTS = """async (patients, ticksBlanks, readsTexts) => {
  const get = (id) => document.getElementById(id), results = [];
  const {fields} = JSON.parse(get("model").textContent);
  for (const values of patients) {
    values.forEach((value, index) => {
      const editor = get(`field-${index}`), checkbox = get(`absent-${index}`);
      const {options} = fields[index];
      if (options) editor.selectedIndex = 1 + options.findIndex((o) => o.value === value);
      else editor.value = value ?? "";
      if (checkbox) checkbox.checked = ticksBlanks && value === null;
    });
    get("patient").dispatchEvent(new Event("input"));
    while (readsTexts && get("warnings").getAttribute("aria-busy") === "true") {
      await new Promise((resolve) => setTimeout(resolve));
    }
    const ids = ["heading", "summary", "caption", "evidence", "introduction"];
    const readItems = (id) => [...get(id).children].map((item) => item.textContent);
    results.push({
      ...Object.fromEntries(ids.map((id) => [id, get(id).textContent])),
      estimate: ["risk", "low", "high"].map((key) => get("risk").dataset[key]),
      risk: get("risk").textContent,
      warnings: readItems("warnings"),
      reasons: readItems("reasons"),
      iconCount: document.querySelectorAll("#icons .event").length,
    });
  }
  return results;
}"""


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    if (executable := shutil.which("chromium")) is None:
        pytest.skip("chromium is not on PATH")
    with Browser(executable, tmp_path_factory.mktemp("profile")) as instance:
        yield instance


def make_patients(row_count, seed, unknown_fraction):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(
        {
            "age": rng.integers(35, 85, row_count).astype(float),
            "sex": rng.choice(["F", "M"], row_count),
            "sbp": rng.normal(135, 18, row_count).round(),
            "creatinine": rng.lognormal(0, 0.25, row_count).round(2),
            "marker": rng.normal(5, 1, row_count).round(1),
            "diabetes": rng.integers(0, 2, row_count).astype(float),
            "pain": rng.integers(1, 5, row_count).astype(float),
            "ward": rng.choice(WARDS, row_count),
        }
    )
    return frame.mask(rng.random(frame.shape) < unknown_fraction)


def make_cohort(outcome_kind):
    """Return a synthetic cohort in which a missing `marker` indicates a high risk."""
    frame, rng = make_patients(700, 0, 0), np.random.default_rng(1)
    is_unmeasured = rng.random(len(frame)) < 0.25
    scores = (
        (frame.age - 60) / 14
        + (frame.sbp - 135) / 25
        + 2 * np.log(frame.creatinine)
        + frame.diabetes
        + (frame.pain == 4)
        + 1.5 * (frame.ward == MARKUP)
        + 2.5 * is_unmeasured
        - 2.5
    )
    frame = frame.assign(marker=frame.marker.mask(is_unmeasured))
    if outcome_kind == "class":
        return frame.assign(event=np.where(scores + rng.logistic(size=700) > 0, "yes", "no"))
    times = np.array(
        [
            rng.uniform(300, 2500, 700),
            rng.exponential(2000 / np.exp(scores)),
            rng.exponential(5000 if outcome_kind == "competing" else 1e12, 700),
        ]
    )
    frame = frame.assign(followup_days=np.ceil(times.min(axis=0)), event=times.argmin(axis=0) == 1)
    if outcome_kind == "competing":
        frame = frame.assign(event=times.argmin(axis=0))
    return frame


def list_inputs(predictor, patients):
    frame = patients[[field.name for field in predictor.inputs]].astype(object)
    return frame.where(frame.notna(), None).to_numpy().tolist()


def export_study(browser, directory, cohort, **options):
    """Open the calculator of a study's saved model, and return that model's path."""
    result = cardiorules.mine(cohort, **{"test": "split"} | options)
    model_path = cardiorules.save_model(result, directory / "model.json")
    browser.open_file(cardiorules.save_calculator(model_path, directory / "calculator.html"))
    return model_path


def assert_equal_to_predict(browser, model_path, patients):
    predictor = load_model(model_path)
    # The page gives no risk for an empty form.
    patients = patients.dropna(how="all", subset=[field.name for field in predictor.inputs])
    patients = patients.iloc[:1000]
    expected = cardiorules.predict(model_path, patients)
    actual = browser.call_function(ENTER_PATIENTS, list_inputs(predictor, patients), True, False)
    risks = [float(result["estimate"][0]) for result in actual]
    is_classified = expected["class"].notna()
    np.testing.assert_allclose(risks, expected["risk"].where(is_classified), rtol=0, atol=1e-9)
    assert expected["risk"].nunique() > 2
    for result, label in zip(actual, expected["class"], strict=True):
        assert (
            pd.isna(label)
            or f"predicts {predictor.outcome.format_equality(label)}" in result["summary"]
        )
    return len(actual)


def assert_equal_to_patient_tab(browser, predictor, patients):
    explainer, names = Explainer(predictor), [field.name for field in predictor.inputs]
    rows = [row for row in list_inputs(predictor, patients) if set(row) != {None}]
    results = browser.call_function(ENTER_PATIENTS, rows, False, True)
    for row, actual in zip(rows, results, strict=True):
        values = dict(zip(names, row, strict=True))
        explanation = explainer.explain(values, ())
        expected = PatientSummary.from_explanation(predictor, values, explanation)
        assert list(map(float, actual["estimate"])) == pytest.approx([*explanation.risk], abs=1e-9)
        assert actual["iconCount"] == round(100 * explanation.risk.value)
        assert [actual[key] for key in ("heading", "risk", "summary", "caption", "evidence")] == [
            expected.heading,
            expected.risk,
            expected.summary,
            expected.icon_array_caption,
            expected.evidence_note,
        ]
        assert len(actual["warnings"]) == len(expected.warnings)
        assert actual["warnings"][:4] == list(expected.warnings[:4])
        assert not predictor.method.has_rules or actual["introduction"] in expected.reasons


def assert_no_request_or_error(browser):
    urls = [event["request"]["url"] for event in browser.list_events("Network.requestWillBeSent")]
    assert [url.rpartition("/")[2] for url in urls] == ["calculator.html"]
    assert not browser.list_events("Log.entryAdded")
    assert not browser.list_events("Runtime.exceptionThrown")


@pytest.mark.parametrize(
    ("method", "outcome_kind", "options"),
    [
        ("compact", "class", {}),
        ("compact", "time", {}),
        ("score", "class", {"undersample": 1}),
        ("score", "time", {}),
        ("logistic", "class", {"spline": ["age"]}),
        ("logistic", "time", {}),
        ("cox", "time", {"spline": ["sbp"]}),
        ("cox", "competing", {"event": "1", "competing": "2"}),
    ],
)
def test_page_agrees_with_predict_and_patient_tab(browser, tmp_path, method, outcome_kind, options):
    model_path = export_study(
        browser, tmp_path, make_cohort(outcome_kind), method=method, **options
    )
    predictor = load_model(model_path)
    assert (predictor.pipeline.time_scale is None) == (outcome_kind == "class")
    assert assert_equal_to_predict(browser, model_path, make_patients(1100, 2, 0.2)) == 1000
    assert_equal_to_patient_tab(browser, predictor, make_patients(8, 3, 0.15))
    assert_no_request_or_error(browser)


@pytest.mark.parametrize(
    "steps",
    [
        [
            {"missing": "sbp", "values": ["140"], "above": 170},
            {"fill": "sbp"},
            {"bands": "age", "limits": [50, 65], "upward": True},
            {"bands": "creatinine", "by": "frequency"},
            {"merge": "pain", "values": ["1", "2"], "into": "mild"},
            {"fill": "ward", "value": "unrecorded"},
            {"label": "diabetes", "as": "Diabetes", "values": {"0": "absent", "1": "present"}},
        ],
        [
            {"derive": "renal", "formula": 'egfr(creatinine, age, sex == "F")'},
            {
                "derive": "mix",
                "formula": "round(sbp / 7) if 2 <= pain < 4 or diabetes else ln(age)",
            },
            {"type": "pain", "to": "nominal"},
        ],
        [{"code": {"AGE": "age", "SEX": "sex", "SBP": "sbp", "DM": "diabetes"}}],
    ],
)
def test_preprocessing_steps_are_reproduced(browser, tmp_path, steps):
    model_path = export_study(
        browser, tmp_path, make_cohort("class"), method="logistic", steps=steps
    )
    assert_equal_to_predict(browser, model_path, make_patients(150, 4, 0.15))


@pytest.mark.parametrize("options", [{"miss_cost": 3}, {"at_least": {"support": 0.08}}])
def test_costs_and_rule_filter_are_reproduced(browser, tmp_path, options):
    model_path = export_study(browser, tmp_path, make_cohort("class"), **options)
    assert_equal_to_predict(browser, model_path, make_patients(150, 5, 0.15))


def test_dates_are_reproduced(browser, tmp_path):
    def add_dates(frame):
        days = pd.to_timedelta(np.arange(len(frame)) * 37 % 365, "D")
        visits = pd.Series(datetime(2020, 1, 1, tzinfo=UTC) + days)
        births = visits - pd.to_timedelta(frame.age * 365 + 9, "D")
        dates = {"born": births.dt.strftime("%Y-%m-%d"), "seen": visits.dt.strftime("%Y-%m-%d")}
        return pd.DataFrame(dates).join(frame.drop(columns="age"))

    steps = [{"derive": "age", "formula": "years(born, seen)"}]
    cohort = add_dates(make_cohort("class"))
    model_path = export_study(browser, tmp_path, cohort, method="logistic", steps=steps)
    assert "born" in [field.name for field in load_model(model_path).inputs]
    assert_equal_to_predict(browser, model_path, add_dates(make_patients(100, 6, 0.1)))


def test_recalibrated_model_agrees_with_patient_tab(browser, tmp_path):
    predictor = build_predictor(
        cardiorules.mine(make_cohort("class"), method="score", test="split")
    )
    assert Explainer(predictor).not_measured_inputs == {"marker": {"marker"}}
    recalibration = RiskCalibration(np.array([0.0, 0.7]), np.ones(2), 0.8)
    predictor = replace(
        predictor, pipeline=replace(predictor.pipeline, recalibration=recalibration)
    )
    browser.open_file(save_calculator(predictor, tmp_path / "calculator.html"))
    assert_equal_to_patient_tab(browser, predictor, make_patients(8, 7, 0.15))


def test_labels_stay_text_and_invalid_values_give_no_risk(browser, tmp_path):
    steps = [{"label": name, "as": MARKUP + name, "unit": "<i>"} for name in ("sbp", "event")]
    model_path = export_study(
        browser, tmp_path, make_cohort("class"), method="logistic", steps=steps
    )
    fields = load_model(model_path).inputs
    rows = [
        [{"sbp": text, "ward": text and MARKUP}.get(field.name) for field in fields]
        for text in (None, "0", "high", "1,234", "120,5", "120.5", "230")
    ]
    blank, impossible, word, ambiguous, comma, point, unseen = browser.call_function(
        ENTER_PATIENTS, rows, False, False
    )
    assert {result["risk"] for result in (blank, impossible, word, ambiguous)} == {"–"}
    assert "not a value that a patient can have" in impossible["warnings"][0]
    assert word["warnings"][0].startswith(f"{MARKUP}sbp: “high” is not a number")
    assert comma == point and point["risk"].endswith("%")
    assert unseen["warnings"][0].startswith(f"The model was not trained on {MARKUP}sbp = 230.")
    assert unseen["reasons"][0].startswith(f"{MARKUP}sbp: odds × ")
    text, markup_count, page_width = browser.call_function(
        """() => [document.body.innerText, document.querySelectorAll("b, i").length,
                  document.documentElement.scrollWidth]"""
    )
    assert f"{MARKUP}sbp (<i>)" in text and f"Risk of {MARKUP}event" in text
    assert "creatinine (mg/dL)" in text
    assert "Whom it is for" in text and "AUC" in text
    assert (markup_count, page_width) == (0, PHONE_WIDTH)
    assert_no_request_or_error(browser)
    assert "default-src 'none'; script-src 'sha256-" in (tmp_path / "calculator.html").read_text()


def test_other_methods_say_why_they_have_no_calculator():
    errors = {name: get_calculator_error(method) for name, method in METHODS.items()}
    assert {name for name in errors if not errors[name]} == {"compact", "score", "logistic", "cox"}
    assert "patients’ own rows" in errors["svm"]
    assert "makes no predictions" in errors["apriori"]


def test_unsupported_step_is_refused_by_name(tmp_path):
    cohort = make_cohort("class")
    cohort.insert(0, "seen", pd.to_datetime(np.where(cohort.diabetes, "2020-01-01", "2021-01-01")))
    steps = [{"type": "seen", "to": "nominal"}]
    result = cardiorules.mine(
        cohort.drop(columns="diabetes"), method="logistic", test="split", steps=steps
    )
    message = "cannot reproduce the step “Treat seen as nominal”"
    assert message in get_calculator_error(result.method, result.runs[0].final.pipeline)
    with pytest.raises(UserError, match=message):
        cardiorules.save_calculator(result, tmp_path / "calculator.html")
    assert not list(tmp_path.iterdir())
