"""New patients and test files are read by the study's conventions. All data is synthetic."""

import io
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import cardiorules
from cardiorules import UserError
from cardiorules.estimators import TreeClassifier
from cardiorules.preprocessing.units import compute_conversion_factor, split_header_unit
from cardiorules_app.main import main

CASES = Path(__file__).parents[1] / "cases" / "patients"

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


@cache
def mine_case(name, predictor=None, **options):
    """Study a case file. `predictor` is known beforehand, however well it predicts."""
    restore = (predictor,) if predictor else ()
    return cardiorules.mine(CASES / name, restore=restore, **options)


def predict_risks(model, data, **options):
    return cardiorules.predict(model, data, **options)["risk"].tolist()


@pytest.fixture
def run_predict(tmp_path, capsys):
    def run_predict(result, path, *arguments):
        model_path = cardiorules.save_model(
            result, tmp_path / f"{len(list(tmp_path.iterdir()))}.json"
        )
        status = main(["predict", str(model_path), str(path), *arguments])
        output = capsys.readouterr()
        return status, pd.read_csv(io.StringIO(output.out)) if status == 0 else None, output.err

    return run_predict


@pytest.mark.parametrize(
    ("prefix", "column", "options"),
    [("minus9", "egfr", {}), ("999", "ldl", {"missing": ("999",)})],
)
def test_missing_code_of_the_study_is_missing_in_new_patient(prefix, column, options, run_predict):
    result, path = mine_case(f"{prefix}-study.csv", column, **options), CASES / f"{prefix}-new.csv"
    expected = predict_risks(result, pd.read_csv(path).assign(**{column: np.nan}))
    _, table, errors = run_predict(result, path)
    assert table["risk"].tolist() == pytest.approx(expected)
    assert f"{column}: read as missing" in errors


def test_missing_code_of_the_study_applies_to_test_file():
    options = {"missing": ("999",), "test_file": CASES / "999-test.csv"}
    result = mine_case("999-study.csv", "ldl", **options)
    expected = (pd.read_csv(CASES / "999-test.csv")["ldl"] == 999).sum()
    assert result.test_file.cohort.predictors["ldl"].missing_count == expected > 0


def test_joined_spelling_is_recognised_in_single_row():
    result = mine_case("yn-study.csv", "smoker", method="c45")
    assert cardiorules.predict(result, CASES / "yn-new.csv")["class"].tolist() == ["no"]


def test_zero_and_one_match_no_and_yes_but_other_codes_are_refused():
    result = mine_case("smoker-study.csv", method="c45")
    frame = pd.read_csv(CASES / "smoker-zero-one.csv")
    expected = predict_risks(result, frame.assign(smoker=frame.smoker.map({0: "no", 1: "yes"})))
    assert predict_risks(result, CASES / "smoker-zero-one.csv") == expected
    with pytest.raises(UserError, match="--pair-label"):
        cardiorules.predict(result, frame.assign(smoker=frame.smoker + 1))


def test_other_unit_is_refused_until_stated(run_predict):
    result, path = mine_case("units-study.csv", event="1"), CASES / "units-mmol.csv"
    status, _, errors = run_predict(result, path)
    assert status == 2
    assert '--unit "cholesterol" mmol/L' in errors
    _, table, _ = run_predict(result, path, "--unit", "cholesterol", "mmol/L")
    expected = predict_risks(result, CASES / "units-mgdl.csv")
    assert np.isclose(table["risk"], expected).mean() > 0.97
    frame = pd.read_csv(path)
    for header in ("cholesterol (mmol/L)", "Cholesterol_mmol_l"):
        renamed = frame.rename(columns={"cholesterol": header})
        assert predict_risks(result, renamed) == pytest.approx(table["risk"].tolist())
    with pytest.raises(UserError, match="another unit"):
        cardiorules.predict(result, frame[:1])


def test_other_unit_in_test_file_is_refused_until_stated(capsys):
    command = ["mine", str(CASES / "units-study.csv"), "--no-log", "--test-file"]
    assert main([*command, str(CASES / "units-mmol.csv")]) == 2
    assert "“cholesterol” seems to be in another unit" in capsys.readouterr().err
    assert main([*command, str(CASES / "units-mmol.csv"), "--unit", "cholesterol", "mmol/L"]) == 0


def test_other_unit_is_refused_by_shape_under_unknown_name():
    study, new, reference = (
        pd.read_csv(CASES / f"units-{name}.csv").rename(columns={"cholesterol": "v7"})
        for name in ("study", "mmol", "mgdl")
    )
    result = cardiorules.mine(study, event="1")
    for row_count in (1, 500):
        with pytest.raises(UserError, match="“v7” seems to be in another unit"):
            cardiorules.predict(result, new[:row_count])
    risks = predict_risks(result, new, units={"v7": 38.67})
    assert np.isclose(risks, predict_risks(result, reference)).mean() > 0.97


def test_each_input_row_gets_a_line_and_codes_are_not_scored(run_predict):
    result = mine_case("units-study.csv", event="1")
    _, table, _ = run_predict(result, CASES / "units-blank-row.csv")
    expected = pd.DataFrame(
        {
            "age": [50, None, 75, 70, 70, 70, 70],
            "cholesterol": [170, None, 320, 310, 310, 310, None],
            "creatinine": [0.7, None, 2, 2.5, 2.2, None, 1.5],
        }
    )
    assert table["row"].tolist() == [1, 2, 3, 4, 5, 6, 7]
    assert table["risk"].tolist() == pytest.approx(predict_risks(result, expected))


def test_notice_of_unreadable_cell_reaches_the_user(run_predict):
    result = mine_case("units-study.csv", event="1", method="score")
    _, table, errors = run_predict(result, CASES / "units-unreadable.csv")
    assert "creatinine: text that is not a number was read as missing in 1 cell (line 4)" in errors
    assert table["risk"][0] == table["risk"][1]


def test_ambiguous_decimal_mark_is_refused_until_stated(tmp_path):
    result, path = mine_case("units-study.csv", event="1"), tmp_path / "new.csv"
    path.write_text("age;cholesterol;creatinine\n70;310;2,4\n70;310;1,234\n")
    with pytest.raises(UserError, match="--decimal"):
        cardiorules.predict(result, path)
    expected = pd.DataFrame({"age": 70, "cholesterol": 310, "creatinine": [2.4, 1.234]})
    assert predict_risks(result, path, decimal=",") == predict_risks(result, expected)


@pytest.mark.parametrize("name", ["float.csv", "float.dta"])
def test_32_bit_number_keeps_its_decimal_value_in_files(name):
    result = mine_case(name, "hba1c")
    assert predict_risks(result, CASES / "float.dta") == predict_risks(result, CASES / "float.csv")


def test_32_bit_number_keeps_its_decimal_value_in_estimators():
    frame = pd.read_csv(CASES / "float.csv")
    features, outcome = frame[["hba1c", "age"]], frame["event"]
    for data in (features, features.to_numpy()):
        model = TreeClassifier(random_state=0).fit(data, outcome)
        assert (model.predict_proba(data.astype("float32")) == model.predict_proba(data)).all()


def test_estimator_treats_code_as_missing():
    frame = pd.read_csv(CASES / "minus9-study.csv")
    model = TreeClassifier(random_state=0).fit(frame.drop(columns="event"), frame["event"])
    patients = pd.DataFrame({"egfr": [-9, np.nan], "hdl": 44, "ef": 23})
    coded, blank = model.predict_proba(patients)
    assert (coded == blank).all()


@pytest.mark.parametrize(("seed", "method"), list(enumerate(["compact", "score", "c45"])))
def test_risk_is_independent_of_other_rows_column_order_and_format(seed, method, tmp_path):
    rng = np.random.default_rng(seed)
    study = pd.DataFrame(
        {
            "sbp": rng.integers(95, 190, 600),
            "marker": rng.uniform(0.5, 3, 600).round(1),
            "smoker": rng.choice(["yes", "no", "Y", "N"], 600),
        }
    )
    score = (study.sbp - 140) / 25 + study.marker - 2.5 + 1.5 * study.smoker.isin(["yes", "Y"])
    study["event"] = np.where(score + rng.logistic(size=600) > 0, "yes", "no")
    model = cardiorules.save_model(cardiorules.mine(study, method=method), tmp_path / "model.json")
    cells_by_name = {
        "sbp": ["120", "175", "150 mmHg", "-9", "999", "0", ">180", "refused"],
        "marker": ["0.8", "2,6", "2.9", "<0.6", "-9", "n/a", "1.5*", ""],
        "smoker": ["yes", "N", "TRUE", "0", "1", "No", "unknown", "ja"],
    }
    patients = pd.DataFrame({name: rng.choice(cells, 12) for name, cells in cells_by_name.items()})
    expected = predict_risks(model, patients)
    for index in range(len(patients)):
        others = rng.permutation(len(patients))[: rng.choice([0, 0, 3, 8])]
        subset = patients.iloc[[index, *others], rng.permutation(3)]
        path = tmp_path / f"{index}.{['csv', 'xlsx', 'dta', 'tsv'][index % 4]}"
        if path.suffix == ".xlsx":
            subset.to_excel(path, index=False)
        elif path.suffix == ".dta":
            subset.to_stata(path, write_index=False)
        else:
            subset.to_csv(path, index=False, sep="," if path.suffix == ".csv" else "\t")
        for source in (path, subset, cardiorules.load(subset)):
            assert predict_risks(model, source) == [expected[row] for row in (index, *others)]


@pytest.mark.parametrize(
    ("header", "target", "molar_mass", "expected"),
    [
        ("Creatinine [µmol/l]", "mg/dl", 113.12, 1 / 88.4),
        ("glucose_mg_dl", "mmol/l", 180.16, 1 / 18.016),
        ("weight (lbs)", "kg", None, 0.45359),
        ("troponin, ng/L", "ng/ml", None, 0.001),
    ],
)
def test_conversion_factors_match_known_values(header, target, molar_mass, expected):
    factor = compute_conversion_factor(split_header_unit(header)[1], target, molar_mass)
    assert factor == pytest.approx(expected, rel=1e-3)


@pytest.mark.parametrize("row_count", [60, 400])
def test_a_model_never_takes_its_own_rows_for_another_unit(row_count):
    rng = np.random.default_rng(row_count)

    def draw_mixture(first, second, fraction):
        return np.where(rng.random(row_count) < fraction, first, second)

    def draw_lognormal(spread):
        return rng.lognormal(3, spread, row_count)

    columns = {"calcium score": draw_mixture(0, draw_lognormal(2), 0.45)}
    columns["troponin"] = draw_lognormal(1.5)
    for index in range(8):
        columns[f"signed {index}"] = rng.normal(0.02, 1, row_count)
        columns[f"inflated {index}"] = draw_mixture(0, draw_lognormal(2), 0.45)
        columns[f"near modes {index}"] = draw_lognormal(0.02) * draw_mixture(1, 4, 0.5)
        columns[f"far modes {index}"] = draw_lognormal(0.2) * draw_mixture(1, 100, 0.5)
    frame = pd.DataFrame(columns)
    events = frame.rank().sum(axis=1) > len(columns) * row_count / 2
    tree = cardiorules.TreeClassifier().fit(frame, events)
    result = cardiorules.mine(frame.assign(event=events), method="thesis", test="training")
    for rows in (frame, *(frame.sample(frac=0.5, random_state=seed) for seed in range(4))):
        assert len(tree.predict(rows)) == len(cardiorules.predict(result, rows)) == len(rows)
    with pytest.raises(UserError, match="another unit"):
        tree.predict(frame.assign(**{"inflated 0": frame["inflated 0"] * 1000}))
