from dataclasses import replace
from itertools import product

import numpy as np
import pytest

from cardiorules.data.column import Column
from cardiorules.feature_selection import relief
from cardiorules.feature_selection.base import SelectionTask
from cardiorules.feature_selection.relief import compute_relief_weights, select_by_relief
from cardiorules.io.readers import read_table
from cardiorules.progress import Progress
from cardiorules.resources import get_samples_directory
from tests.feature_selection.cohorts import make_noise_cohort, make_numeric_cohort
from tests.fitting import make_cohort


def compute_differences(column):
    """Return the pairwise differences between the rows of `column`."""
    if column.type.is_ordered:
        values = column.to_numbers()
        differences = np.abs(values[:, None] - values) / (np.nanmax(values) - np.nanmin(values))
    else:
        differences = (column.codes[:, None] != column.codes).astype(float)
    both_present = np.outer(column.codes >= 0, column.codes >= 0)
    return np.where(both_present, differences, differences[both_present].mean())


def compute_reference_weights(cohort):
    differences = np.array([compute_differences(column) for column in cohort.predictors.columns])
    classes, priors = cohort.outcome.codes, cohort.class_totals / cohort.weights.sum()
    totals = np.zeros(len(differences))
    for row, code in product(range(len(cohort)), np.unique(classes)):
        others = [other for other in np.flatnonzero(classes == code) if other != row]
        nearest = sorted(others, key=lambda other: differences[:, row, other].sum())[:10]
        if nearest:
            factor = -1 if code == classes[row] else priors[code] / (1 - priors[classes[row]])
            totals += cohort.weights[row] * factor * differences[:, row, nearest].mean(axis=1)
    return totals / cohort.weights.sum()


def run_relief(cohort):
    return select_by_relief(SelectionTask(cohort, None, None, 1), Progress())


def test_contact_lenses_ranking_matches_weka():
    data = read_table(get_samples_directory() / "contact-lenses.arff")
    weights = run_relief(make_cohort(data.select(data.column_names[:-1]), data.columns[-1])).weights
    ranked = sorted(weights, key=weights.get, reverse=True)
    assert ranked == ["tear-prod-rate", "astigmatism", "spectacle-prescrip", "age"]
    assert [weights[name] for name in ranked] == pytest.approx([0.558, 0.24, 0, -0.052], abs=0.01)


@pytest.mark.parametrize("seed", range(3))
def test_weights_match_reference_implementation(seed, monkeypatch):
    monkeypatch.setattr(relief, "_BATCH_COMPARISONS", 3000)
    rng = np.random.default_rng(seed)
    numbers = rng.normal(size=(70, 4))
    numbers[:, 1:][rng.random((70, 3)) < 0.2] = np.nan
    cohort = make_numeric_cohort(numbers, rng.permutation([0] * 40 + [1] * 24 + [3] * 5 + [4]))
    labels = Column.from_labels("label", rng.choice(["a", "b", "c", None], 70))
    predictors = replace(cohort.predictors.with_columns(labels), weights=rng.uniform(1, 3, 70))
    cohort = replace(cohort, predictors=predictors)
    assert compute_relief_weights(cohort, Progress()) == pytest.approx(
        compute_reference_weights(cohort), abs=1e-6
    )


def test_interacting_attributes_get_highest_weights():
    numbers = np.random.default_rng(1).normal(size=(300, 6))
    weights = compute_relief_weights(
        make_numeric_cohort(numbers, numbers[:, 1] * numbers[:, 4] > 0), Progress()
    )
    assert set(np.argsort(weights)[-2:]) == {1, 4}


def test_constant_and_empty_columns_get_zero_weight():
    cohort = make_numeric_cohort([[1, 5, np.nan], [2, 5, np.nan]], [0, 1])
    assert compute_relief_weights(cohort, Progress()).tolist() == [1, 0, 0]


@pytest.mark.parametrize(
    ("attribute_count", "expected_count"), [(1, 1), (2, 1), (5, 4), (13, 9), (92, 64)]
)
def test_relief_selects_seventy_percent(attribute_count, expected_count):
    assert (
        len(run_relief(make_noise_cohort(1, 20, attribute_count)).selected_names) == expected_count
    )


def test_large_cohort_is_subsampled_with_note(monkeypatch):
    monkeypatch.setattr(relief, "_MAX_COMPARISONS", 1)
    assert "1,000 of the 1,500" in run_relief(make_noise_cohort(1, 1500, 2)).notes[0]


def test_repeat_visits_are_not_neighbours():
    cohort = make_noise_cohort(1, 40, 5)
    visits = replace(cohort, groups=np.arange(40)).take(np.repeat(np.arange(40), 12))
    assert run_relief(visits).weights == run_relief(cohort).weights
