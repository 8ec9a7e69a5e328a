"""The scores of studies on files whose misreading would change them."""

from pathlib import Path

import pytest

import cardiorules

CASES = Path(__file__).parents[1] / "cases"


def compute_metric(name, metric="auc", **options):
    return cardiorules.mine(CASES / name, **options).summarize_metric(metric).mean


@pytest.mark.parametrize("name", ["exports/merged-patient-id.xlsx", "studies/record-number.csv"])
def test_random_outcome_of_repeated_patients_has_chance_auc(name):
    assert compute_metric(name) == pytest.approx(0.5, abs=0.12)


def test_centre_codes_give_auc_of_categories():
    assert compute_metric("studies/centre-codes.csv", method="score") == pytest.approx(
        0.68, abs=0.04
    )


def test_labelled_file_has_auc_of_its_csv():
    expected = compute_metric("exports/variable-labels.csv")
    assert compute_metric("exports/variable-labels.sav") == pytest.approx(expected)
    assert expected < 0.9


@pytest.mark.parametrize("method", ["compact", "score"])
def test_missing_code_in_test_file_keeps_accuracy(method):
    options = {"missing": ("999",), "test_file": CASES / "patients/999-test.csv", "method": method}
    assert compute_metric("patients/999-study.csv", "accuracy", **options) == 1
