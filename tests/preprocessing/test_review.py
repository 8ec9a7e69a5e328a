import numpy as np
import pytest

from cardiorules.io.readers import read_table
from cardiorules.preprocessing.roles import Role
from tests.preprocessing.factories import apply_fix, find_notice, make_dataset, make_prepared_data
from tests.shared_data import get_shared_path

rng = np.random.default_rng(0)
Y = [0, 1] * 100


def make_measurements(mean, *anomalies):
    return [*anomalies, *rng.normal(mean, mean / 10, 200 - len(anomalies)).round(2)]


@pytest.mark.parametrize(
    ("name", "values", "substring", "missing_count"),
    [
        ("Cholesterol", make_measurements(220, 0, 0, 0), "0 in 3 rows", 3),
        ("Total cholesterol (mmol/L)", make_measurements(5.5, 210), "1 value that no patient", 1),
        ("sysBP", make_measurements(130, 1400, -120), "2 values that no patient", 2),
        ("Age", make_measurements(60, 999, 999), "999, in 2 rows", 2),
        ("column 5", make_measurements(220, 0, 0), "far below its other values", 2),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_implausible_values_are_missing_until_kept(name, values, substring, missing_count):
    prepared = make_prepared_data(make_dataset({name: values}, y=Y))
    assert find_notice(prepared, substring).text.startswith(name)
    assert prepared.table[name].missing_count == missing_count
    fixed = apply_fix(prepared, substring, "Keep")
    assert fixed.table[name].missing_count == 0
    assert not any(substring in notice.text for notice in fixed.notices)


def test_plausible_columns_produce_no_notice():
    data = make_dataset(
        cigarettes=rng.poisson(12, 200) * rng.integers(2, size=200),
        fbs=rng.integers(2, size=200),
        cholesterol=rng.integers(3, size=200),
        age=rng.normal(size=200),
        weight=make_measurements(1.2),
        y=Y,
    )
    assert make_prepared_data(data).notices == ()


def test_missing_values_and_constant_columns_are_reported():
    prepared = make_prepared_data(
        make_dataset(a=[1, None, None, 2], b=[7] * 4, c=[None] * 4, y=[0, 1, None, 1])
    )
    assert "a (2)" in find_notice(prepared, "Missing values").text
    assert "y: 1 row" in find_notice(prepared, "without a value").text
    assert find_notice(prepared, "Empty in all 4 rows").column == "c"
    assert apply_fix(prepared, "Constant", "Remove").cohort.predictors.column_names == ("a", "c")


def test_leaking_column_is_reported_but_remains_predictor():
    rare = (np.arange(400) % 10 == 0) * 1
    troponin = rare * 5 + rng.normal(size=400)
    doctor = [f"d{n}" for n in rng.integers(150, size=400)]
    prepared = make_prepared_data(
        make_dataset(troponin=troponin, doctor=doctor, x=rng.normal(size=400), y=rare)
    )
    assert find_notice(prepared, "gives away").column == "troponin"
    assert prepared.roles["troponin"] is Role.PREDICTOR
    assert "troponin" not in apply_fix(prepared, "gives away", "Remove").cohort.predictors


def test_column_with_class_like_name_is_suggested():
    prepared = make_prepared_data(
        make_dataset(target=Y, age=make_measurements(60), smoker=rng.permutation(Y))
    )
    assert prepared.data_config.class_ == "smoker"
    assert apply_fix(prepared, "last column", "Use target").cohort.predictors.column_names == (
        "age",
        "smoker",
    )


def test_ungrouped_patient_rows_produce_serious_notice():
    prepared = make_prepared_data(
        make_dataset(patient=np.arange(200) // 2, x=make_measurements(60), y=Y)
    )
    ungrouped = apply_fix(prepared, "200 rows belong to 100 patients", "Split freely")
    assert ungrouped.groups is None
    assert find_notice(ungrouped, "repeats").is_serious
    assert apply_fix(ungrouped, "repeats", "Keep together").patient_count == 100


def test_notices_contain_no_identifier_or_free_text(tmp_path):
    lines = [
        f"{7310000 + n // 2},Secret{n},secret words {n} on a ward,{n % 7},{n % 2}"
        for n in range(60)
    ]
    path = tmp_path / "export.csv"
    path.write_text("\n".join(["MRN,Surname,Notes,x,y", *lines]))
    prepared = make_prepared_data(read_table(path))
    assert prepared.cohort.predictors.column_names == ("x",)
    text = " ".join(notice.text for notice in prepared.notices).lower()
    assert "mrn" in text
    assert "secret" not in text
    assert "7310" not in text.replace(",", "")


def test_zero_cholesterol_in_public_file_is_reported():
    prepared = make_prepared_data(read_table(get_shared_path("data/published/heart.csv")))
    assert find_notice(prepared, "Cholesterol: 0 in 172").column == "Cholesterol"
    assert prepared.table["Cholesterol"].missing_count == 172
