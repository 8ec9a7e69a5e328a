"""The published equations against their check values, and the matching of their inputs."""

import json

import numpy as np
import pandas as pd
import pytest

import cardiorules
from cardiorules import UserError
from cardiorules.preprocessing.comparators import normalize_comparator, resolve_comparator
from cardiorules.preprocessing.equations import list_equation_paths, load_equation
from cardiorules.stats.concordance import Concordance
from cardiorules.stats.survival import CENSORED, COMPETING, EVENT, IncidenceCurve
from tests.shared_data import get_shared_path

REGIONS = ("low", "moderate", "high", "very-high")


def compute_percent(name, region=None, **values):
    equation = load_equation(name, region)
    inputs = {key: np.array([values.pop(key, 0)], float) for key in equation.definition.inputs}
    assert not values
    return 100 * equation.compute_risks(inputs)[0]


def resolve_in_frame(comparator, frame):
    table = cardiorules.load(frame)
    return resolve_comparator(normalize_comparator(comparator), table, table.columns), table


def compute_frame_risks(comparator, frame):
    resolved, table = resolve_in_frame(comparator, frame)
    return resolved.equation.compute_risks(resolved.read_inputs(table))


def make_frame(**changes):
    """Return two patients whose Framingham risks are published."""
    columns = {
        "sex": ["F", "M"],
        "age": [61, 53],
        "totchol": [180, 161],
        "hdl": [47, 55],
        "sbp": [124, 125],
        "bp_meds": ["no", "yes"],
        "smoker": ["current", "former"],
        "diabetes": [0, 1],
    } | changes
    return pd.DataFrame({name: values for name, values in columns.items() if values is not None})


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        ({"female": 1, "age": 61, "cholesterol": 180, "hdl": 47, "sbp": 124, "smoker": 1}, 10.484),
        (
            {"age": 53, "cholesterol": 161, "hdl": 55, "sbp": 125, "treated": 1, "diabetes": 1},
            15.623,
        ),
        ({"age": 55, "cholesterol": 213, "hdl": 50, "sbp": 140}, 13.534),
        ({"age": 55, "bmi": 30, "sbp": 140}, 16.748),
        ({"female": 1, "age": 61, "bmi": 27, "sbp": 124, "smoker": 1}, 13.862),
        ({"age": 53, "bmi": 26, "sbp": 125, "treated": 1, "smoker": 1, "diabetes": 1}, 43.885),
        ({"female": 1, "age": 45, "bmi": 32, "sbp": 150, "treated": 1, "diabetes": 1}, 18.294),
    ],
)
def test_framingham_matches_check_values(values, expected):
    name = "framingham-bmi" if "bmi" in values else "framingham"
    assert compute_percent(name, **values) == pytest.approx(expected, abs=6e-4)


@pytest.mark.parametrize(
    ("factor", "expected"),
    [
        ({}, (2.054, 2.998, 5.379, 6.061)),
        ({"treated": 1}, (2.755, 4.560, 6.270, 9.910)),
        ({"smoker": 1}, (4.986, 5.893, 9.990, 10.261)),
        ({"diabetes": 1}, (3.941, 7.034, 10.125, 11.235)),
    ],
)
def test_pooled_cohort_equations_match_check_values(factor, expected):
    patient = {"age": 55, "cholesterol": 213, "hdl": 50, "sbp": 120, **factor}
    actual = [compute_percent("pce", female=f, black=b, **patient) for f in (1, 0) for b in (0, 1)]
    assert actual == pytest.approx(expected, abs=6e-4)


@pytest.mark.parametrize(
    ("female", "cholesterol", "hdl", "expected"),
    [
        (0, 6.3, 1.4, (6.314, 8.107, 8.809, 15.058)),
        (1, 6.3, 1.4, (4.332, 5.227, 7.126, 14.127)),
        (0, 5.5, 1.3, (5.913, 7.561, 8.123, 14.049)),
        (1, 5.5, 1.3, (4.215, 5.074, 6.875, 13.700)),
    ],
)
def test_score2_matches_check_values(female, cholesterol, hdl, expected):
    patient = {"female": female, "cholesterol": cholesterol, "hdl": hdl, "age": 50, "sbp": 140}
    actual = [compute_percent("score2", region, smoker=1, **patient) for region in REGIONS]
    assert actual == pytest.approx(expected, abs=6e-4)


def test_single_patient_check_values():
    pce = compute_percent("pce", age=54, cholesterol=170, hdl=50, sbp=157, smoker=1, diabetes=1)
    score2 = compute_percent("score2", "low", age=45, sbp=110, cholesterol=5, hdl=2)
    assert (pce, score2) == pytest.approx((20.829, 1.072), abs=6e-4)


@pytest.mark.parametrize(
    ("name", "file_name", "expected"),
    [
        ("framingham", "framingham", (4146, 0.733, 12.4, 8.8)),
        ("framingham", "framingham_lipids", (1809, 0.731, 18.0, 11.1)),
        ("pce", "framingham_lipids", (1809, 0.733, 9.6, 11.1)),
        ("score2", "framingham_lipids", (1809, 0.726, 7.1, 11.1)),
    ],
)
def test_equations_reproduce_framingham_file_figures(name, file_name, expected):
    frame = pd.read_csv(get_shared_path(f"data/survival/{file_name}.csv"))
    if "hdlc" in frame:
        frame = frame[frame.age.between(40, 69) & (frame.diabetes == "no")]
        frame = frame.dropna(subset=["totchol", "hdlc", "bpmeds"])
    else:
        frame = frame[frame.age.between(30, 74)].dropna(subset=["bmi", "bpmeds"])
    risks, times = compute_frame_risks(name, frame), frame.time.to_numpy(float)
    causes = np.array([CENSORED, EVENT, COMPETING])[frame.event]
    concordance = Concordance.from_rows(times, causes == EVENT, risks, np.ones(len(frame)), None)
    observed = IncidenceCurve.from_rows(times, causes).estimate_risks([3652.5]).value[0]
    actual = round(concordance.value, 3), round(100 * risks.mean(), 1), round(100 * observed, 1)
    assert (len(frame), *actual) == expected


@pytest.mark.parametrize(
    "changes",
    [
        {},
        {"totchol": [180 * 0.02586, 161 * 0.02586], "hdl": [47 * 0.02586, 55 * 0.02586]},
        {"sex": None, "male": [0, 1]},
        {"sex": None, "is_female": ["yes", "no"]},
    ],
)
def test_columns_units_and_labels_are_matched(changes):
    risks = compute_frame_risks("framingham", make_frame(**changes))
    assert risks == pytest.approx([0.10484, 0.15623], abs=1e-5)


def test_stated_inputs_override_matching():
    frame = make_frame(sex=[2, 1], age=None, days=[61 * 365.25, 53 * 365.25], diabetes=None)
    inputs = {
        "female": {"column": "sex", "values": {"2": "yes", "1": "no"}},
        "age": {"column": "days", "unit": "days"},
        "diabetes": 0,
    }
    risks = compute_frame_risks({"equation": "framingham", "inputs": inputs}, frame)
    assert risks[0] == pytest.approx(0.10484, abs=1e-5)


@pytest.mark.parametrize(
    ("comparator", "changes", "message"),
    [
        ("framingham", {"sex": [0, 1]}, "Say whether “Female sex”"),
        ("framingham", {"smoker": [1, 2]}, "Say whether “Current smoker”"),
        ("pce", {"bp_meds": None}, "needs a column for “Treated"),
        ("pce", {"age": [22000, 19000]}, "not those of age"),
        ("score2:mars", {}, "Choose low, moderate"),
        ("grace", {}, "A comparator is a column"),
        ({"equation": "pce", "inputs": {"weight": "age"}}, {}, "has no input"),
        ({"equation": "pce", "inputs": {"hdl": {"column": "hdl", "unit": "mmol/L"}}}, {}, "Change"),
        ({"column": "age", "scale": "risk"}, {}, "not within 0 to 1"),
        ("{broken", {}, "not valid"),
    ],
)
def test_ambiguous_or_invalid_comparator_is_refused(comparator, changes, message):
    with pytest.raises(UserError, match=message):
        resolve_in_frame(comparator, make_frame(**changes))


def test_edited_equation_is_copied_into_the_option(tmp_path):
    path, text = tmp_path / "local.toml", list_equation_paths()["framingham"].read_text("utf-8")
    path.write_text(text.replace("s0 = 0.95012", "s0 = 1"), "utf-8")
    assert json.loads(normalize_comparator(path))["equation"]["groups"][0]["s0"] == 1
    assert compute_frame_risks(path, make_frame()) == pytest.approx([0, 0.15623], abs=1e-5)
    path.write_text(text.replace("1 - s0 **", "s0.real - s0 **"), "utf-8")
    with pytest.raises(UserError, match="formula"):
        normalize_comparator(path)
