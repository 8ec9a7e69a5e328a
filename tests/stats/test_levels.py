import numpy as np
import pytest

from cardiorules.stats.levels import argsort_stably, factorize_values


@pytest.mark.parametrize("level_count", [1, 12, 255, 256, 10_000])
@pytest.mark.parametrize("row_count", [0, 50, 9000])
def test_results_equal_numpy(level_count, row_count):
    rng = np.random.default_rng(level_count)
    values = rng.integers(level_count, size=row_count) / 7
    values[rng.random(row_count) < 0.01] = np.nan
    expected = np.unique(values, return_inverse=True)
    for actual_array, expected_array in zip(factorize_values(values), expected, strict=True):
        np.testing.assert_array_equal(actual_array, expected_array, strict=True)
    np.testing.assert_array_equal(argsort_stably(values), np.argsort(values, kind="stable"))
