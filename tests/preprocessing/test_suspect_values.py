"""Codes and impossible values are missing by default. All data is synthetic."""

from pathlib import Path

import numpy as np
import pytest

import cardiorules
from cardiorules.data.column import Column
from cardiorules.io.writers import write_table
from cardiorules.preprocessing.config import DataConfig
from cardiorules.preprocessing.prepare import prepare_data
from cardiorules.preprocessing.suspect_values import find_suspect_values

CASES = Path(__file__).parents[1] / "cases" / "exports"
MEASURED = np.random.default_rng(0).normal(220, 40, 300).round().tolist()


def test_codes_beside_categories_are_missing():
    prepared = prepare_data(cardiorules.load(CASES / "codes-7-9.csv"), DataConfig())
    assert prepared.cohort.classes == ("1", "2")
    assert prepared.table["smoker"].missing_count == 24
    assert prepared.table["chol"].missing_count == 14


def test_impossible_zero_is_missing_until_kept():
    data = cardiorules.load(CASES / "zero-cholesterol.csv")
    prepared = prepare_data(data, DataConfig())
    assert prepared.table["cholesterol"].missing_count == 106
    (fix,) = (fix for notice in prepared.notices for fix in notice.fixes if fix.label == "Keep")
    assert prepare_data(data, fix.apply(DataConfig())).table["cholesterol"].missing_count == 0


@pytest.mark.parametrize(
    ("options", "missing_count"),
    [
        ({}, 106),
        ({"method": "c45"}, 0),
        ({"steps": [{"keep_values": "cholesterol"}]}, 0),
        ({"steps": [{"missing": "cholesterol", "values": [0]}]}, 106),
    ],
)
def test_published_method_on_arff_file_keeps_values(options, missing_count, tmp_path):
    path = write_table(cardiorules.load(CASES / "zero-cholesterol.csv"), tmp_path / "data.arff")
    result = cardiorules.mine(path, restore=["cholesterol"], **options)
    assert result.cohort.predictors["cholesterol"].missing_count == missing_count


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        (MEASURED + [0] * 30, ["0"]),
        (MEASURED + [999] * 3 + [-9], ["-9", "999"]),
        (MEASURED + [999] * 9 + [850, 1200], ["999"]),
        ([*range(31)] * 5 + [77, 77, 99], ["77", "99"]),
        ([1, 2, 3, 4, 5] * 20 + [7, 9, 9], ["7", "9"]),
        ([*MEASURED, 850, 999, 1200], []),
        ([*range(40, 91), 99], []),
        ([*range(-12, 13)], []),
        ([-1, 0, 1] * 20, []),
        ([3, 6, 7] * 20, []),
        ([0] * 90 + [1] * 30 + [2] * 9 + [3] * 3 + [9], []),
        (MEASURED + [0] * 300, []),
    ],
)
def test_suspect_values_are_found_by_shape_alone(values, expected):
    findings = find_suspect_values(Column.from_numbers("v1", values))
    assert [v for found in findings if found.is_certain for v in found.step.values] == expected
