import math

import numpy as np
import pytest

from cardiorules.stats.standardized_difference import (
    compute_mean_difference,
    compute_proportion_difference,
)


def test_mean_difference_matches_formula_on_raw_values():
    rng = np.random.default_rng(0)
    samples = rng.integers(0, 20, 50), rng.integers(5, 30, 80)
    expected = (samples[1].mean() - samples[0].mean()) / math.sqrt(
        np.mean([sample.var(ddof=1) for sample in samples])
    )
    counts = (np.bincount(sample, minlength=30) for sample in samples)
    assert compute_mean_difference(np.arange(30.0), *counts) == pytest.approx(expected)


def test_proportion_difference_matches_binary_formula():
    difference = compute_proportion_difference(np.array([70, 0, 30]), np.array([25, 0, 25]))
    assert difference == pytest.approx(0.2 / math.sqrt((0.21 + 0.25) / 2))


def test_proportion_difference_is_invariant_to_level_order():
    first, second = np.array([10, 0, 30, 7]), np.array([5, 9, 20, 40])
    expected = compute_proportion_difference(first, second)
    assert compute_proportion_difference(first[::-1], second[::-1]) == pytest.approx(expected)


def test_degenerate_groups_give_nan_or_infinity():
    assert math.isnan(compute_proportion_difference(np.array([3, 0]), np.array([4, 0])))
    assert compute_proportion_difference(np.array([3, 0]), np.array([0, 4])) == math.inf
    assert math.isnan(compute_mean_difference(np.arange(2.0), np.array([1, 0]), np.array([2, 2])))
