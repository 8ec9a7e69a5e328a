import numpy as np
import pytest

from cardiorules.io.readers import read_table
from cardiorules.preprocessing.patient_groups import find_duplicates
from tests.preprocessing.factories import (
    apply_fix,
    get_cell_values,
    make_dataset,
    make_prepared_data,
)
from tests.shared_data import get_shared_path


def make_survey(row_count, seed, column_count=10):
    """Return correlated responses, so that many rows match without being true duplicates."""
    rng = np.random.default_rng(seed)
    frailty = rng.normal(size=row_count)
    responses = {
        f"q{n}": (frailty + rng.normal(size=row_count) > 1.5) * 1 for n in range(column_count)
    }
    return make_dataset(age=rng.integers(40, 70, row_count), **responses)


@pytest.mark.parametrize("seed", range(10))
def test_find_duplicates_matches_full_row_comparison(seed):
    rng = np.random.default_rng(seed)
    choices = [None, *range(rng.integers(2, 300))]
    base = make_dataset({f"c{n}": rng.choice(choices, 150) for n in range(rng.integers(1, 40))})
    data = base.take(rng.integers(150, size=200))
    id_by_row = {}
    expected_ids = [
        id_by_row.setdefault(row, len(id_by_row))
        for row in zip(*map(get_cell_values, data.columns), strict=True)
    ]
    assert find_duplicates(data).group_ids.tolist() == expected_ids
    assert find_duplicates(data).count == 200 - len(id_by_row)


@pytest.mark.parametrize("row_count", [300, 20_000])
def test_correlated_columns_do_not_exceed_chance(row_count):
    duplicates = find_duplicates(make_survey(row_count, 1))
    assert duplicates.count > row_count / 10
    assert not duplicates.exceeds_chance


def test_duplicates_with_new_row_numbers_are_grouped_and_kept():
    duplicated = make_survey(200, 2, column_count=25).take(np.tile(np.arange(200), 3))
    data = make_dataset(row=range(600)).with_columns(*duplicated.columns)
    prepared = make_prepared_data(data)
    assert len(prepared.cohort) == 600
    assert prepared.groups[:200].tolist() == prepared.groups[400:].tolist()
    assert apply_fix(prepared, "far more than chance", "Split freely").groups is None
    assert (
        len(apply_fix(prepared, "far more than chance", "Drop copies").cohort)
        == prepared.patient_count
    )


@pytest.mark.parametrize(
    ("name", "is_grouped"),
    [("wild/heart_all_nominal_duplicates.arff", True), ("cardiac/brfss.arff.gz", False)],
)
def test_public_files_are_grouped_only_if_duplicates_exceed_chance(name, is_grouped):
    assert (
        make_prepared_data(read_table(get_shared_path(f"data/{name}"))).groups is not None
    ) == is_grouped
