import numpy as np
import pytest

from cardiorules.data.column import Column


@pytest.mark.parametrize(
    ("row_count", "unique_count"),
    [(0, 1), (1, 1), (900, 127), (5000, 128), (5000, 129), (90_000, 10**9)],
)
def test_from_numbers_matches_numpy_unique(row_count, unique_count):
    rng = np.random.default_rng(row_count)
    numbers = (rng.integers(unique_count, size=row_count) - unique_count // 2) / 7
    numbers[rng.random(row_count) < 0.1] = np.nan
    column = Column.from_numbers("x", numbers)
    np.testing.assert_array_equal(column.levels, np.unique(numbers[~np.isnan(numbers)]))
    np.testing.assert_array_equal(column.to_numbers(), numbers)


@pytest.mark.parametrize("scale", [1e-11, 1e-9, 1e-6])
def test_from_numbers_sorts_values_that_differ_in_low_bits(scale):
    rng = np.random.default_rng(0)
    numbers = rng.choice([-1, 1], 60_000) + rng.random(60_000) * scale
    column = Column.from_numbers("x", numbers)
    np.testing.assert_array_equal(column.levels, np.unique(numbers))
    np.testing.assert_array_equal(column.to_numbers(), numbers)


def test_from_numbers_merges_signed_zeros():
    column = Column.from_numbers("x", [-0.0, 0.0, -np.nan])
    assert (column.codes.tolist(), str(column.levels.tolist())) == ([0, 0, -1], "[0.0]")


@pytest.mark.parametrize("values", [[5], [0, 1], [-128, 127], [-128, -2], [-100, 0, 27], [1, 3, 9]])
@pytest.mark.parametrize("row_count", [20, 20_000])
def test_int8_numbers_give_the_same_column_as_floats(values, row_count):
    numbers = np.random.default_rng(0).choice(values, row_count).astype(np.int8)
    column = Column.from_numbers("x", numbers)
    levels, codes, counts = np.unique(numbers, return_inverse=True, return_counts=True)
    np.testing.assert_array_equal(column.levels, levels.astype(float), strict=True)
    np.testing.assert_array_equal(column.codes, codes.astype(np.int8), strict=True)
    np.testing.assert_array_equal(column.level_counts, counts, strict=True)
