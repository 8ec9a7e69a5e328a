"""Formulas and computed columns."""

import random
import string

import numpy as np
import pandas as pd
import pytest

import cardiorules
from cardiorules.preprocessing.formula import parse_formula
from cardiorules.preprocessing.steps.base import PipelineState
from cardiorules.preprocessing.steps.derive import DeriveColumn
from tests.synthetic import make_patients

NAN = np.nan
TABLE = cardiorules.load(
    pd.DataFrame(
        {
            "body weight": [81.0, 50, NAN],
            "height": [1.8, 2, 1.5],
            "class": [0.0, 2, 4],
            "sex": pd.Categorical(["F", "M", None]),
            "smoker": pd.Categorical(["yes", "no", "yes"]),
            "born": pd.to_datetime(["1960-03-01", "1960-03-02", "2000-02-29"]),
            "seen": pd.to_datetime(["2020-03-01", "2020-03-01", "2001-02-28"]),
        }
    )
)


@pytest.mark.parametrize(
    ("formula", "expected"),
    [
        ("`body weight` / height ** 2", [25, 12.5, NAN]),
        ("-height^2 + 007", [3.76, 3, 4.75]),
        ("1 / class", [NAN, 0.5, 0.25]),
        ("ln(class - 2) + 1", [NAN, NAN, np.log(2) + 1]),
        ('sex = "f"', [1, 0, NAN]),
        ("10 if 'M' != sex else height", [10, 2, NAN]),
        ("smoker * 3", [3, 0, 3]),
        ("1 < class ≤ 2", [0, 1, 0]),
        ("`body weight` > 60 OR class > 3", [1, 0, 1]),
        ("`body weight` > 60 and class > 3", [0, 0, NAN]),
        ("not (`body weight` > 60)", [0, 1, NAN]),
        ("MAX(class, `body weight`) ** 0", [1, 1, NAN]),
        ("round(class + 0.5)", [1, 3, 5]),
        ("years(born, seen)", [60, 59, 0]),
        ("days(born, seen)", [21915, 21914, 365]),
        ("height * 9 ** 9 ** 9 ** 9", [NAN] * 3),
    ],
)
def test_formula_gives_known_values(formula, expected):
    np.testing.assert_allclose(parse_formula(formula).evaluate(TABLE), expected)


@pytest.mark.parametrize(
    ("is_female", "age", "creatinine", "expected"),
    [
        (1, 50, 1, 68.633),
        (0, 50, 1, 91.691),
        (1, 65, 0.6, 99.549),
        (0, 40, 0.7, 119.456),
        (0, 75, 2, 34.164),
        (0, 12, 1, NAN),
    ],
)
def test_egfr_matches_ckd_epi_2021(is_female, age, creatinine, expected):
    values = parse_formula(f"egfr({creatinine}, {age}, {is_female})").evaluate(TABLE)
    np.testing.assert_allclose(values, expected, atol=5e-4)


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("heigth * 2", "no column named “heigth”. Did you mean “height”"),
        ("height.real", "may hold only columns"),
        ("height.__class__.__bases__", "may hold only columns"),
        ("__import__('os').system('x')", "unknown function"),
        ("[height for height in class]", "stray sign"),
        ("height[0]", "may hold only columns"),
        ("height # + 1", "stray sign"),
        ("min(height)", "takes 2 value"),
        ("sex * 2", "holds labels"),
        ("sex == 'X'", "has no value “X”"),
        ("'a' * 99999999999 + height", "Text in quotes"),
        ("-" * 1500 + "height", "nested too deeply"),
        ("(" * 900 + "height" + ")" * 900, "stray sign"),
        ("height" + " + 1" * 1000, "at most 2,000 characters"),
        ("1 + 1", "uses no column"),
    ],
    ids=lambda text: text[:20],
)
def test_invalid_formula_is_refused(formula, message):
    with pytest.raises(cardiorules.UserError, match=message):
        DeriveColumn("new", formula).apply(PipelineState.from_dataset(TABLE))


def test_random_text_gives_values_or_user_error():
    rng, evaluated_count = random.Random(1), 0
    tokens = [
        *string.punctuation,
        *[
            "height",
            "sex",
            "born",
            "1",
            "1e999",
            "if",
            "else",
            "not",
            "ln(",
            "years(",
            "'F'",
            "**",
            "\x00",
        ],
    ]
    for _ in range(3000):
        try:
            values = parse_formula(" ".join(rng.choices(tokens, k=rng.randint(1, 5)))).evaluate(
                TABLE
            )
        except cardiorules.UserError:
            continue
        evaluated_count += 1
        assert values.shape == (3,) and not np.isinf(values).any()
    assert evaluated_count > 50


def test_division_by_zero_gives_missing_values_and_a_notice():
    state = DeriveColumn("ratio", "`body weight` / class").apply(PipelineState.from_dataset(TABLE))
    assert state.table["ratio"].missing_count == 2
    assert "“ratio” is missing in 1 row where" in state.notices[0].text


def test_saved_model_computes_the_column_for_new_patients(tmp_path):
    patients, path = make_patients(), tmp_path / "model.json"
    step = {"derive": "older smoker", "formula": "age > 60 and smoker"}
    options = {"class_": "event", "remove": ["age", "smoker"], "method": "c45"}
    cardiorules.mine(patients, steps=[step], save_model=path, **options)
    risks = cardiorules.predict(path, patients)["risk"]
    is_older_smoker = (patients.age > 60) & (patients.smoker == "yes")
    assert risks[is_older_smoker].mean() > 0.6 > 0.25 > risks[~is_older_smoker].mean()


@pytest.mark.parametrize(
    ("source", "expected"),
    [("event", "other outcome"), ("patient_id", "identifier"), ("age", "predictor")],
)
def test_computed_column_inherits_the_role_of_its_input(source, expected):
    patients = make_patients().assign(patient_id=np.arange(1000, 1400))
    steps = [{"derive": "a", "formula": f"{source} + sbp"}, {"derive": "b", "formula": "a * 2"}]
    result = cardiorules.mine(patients, steps=steps, class_="event", method="c45")
    assert [result.prepared.roles[name] for name in "ab"] == [expected] * 2


def test_inputs_of_a_computed_class_are_not_predictors():
    steps = [{"derive": "hypertension", "formula": "sbp >= 140"}]
    result = cardiorules.mine(make_patients(), steps=steps, class_="hypertension", method="c45")
    assert "sbp" not in result.cohort.predictors
