import math
from collections import Counter
from itertools import pairwise

import numpy as np
import pytest

from cardiorules.preprocessing.binning import (
    compute_equal_frequency_edges,
    compute_equal_width_edges,
    compute_mdl_edges,
    compute_quantiles,
)
from tests.preprocessing.factories import make_column


def compute_entropy(pairs):
    counts = Counter(label for _, label in pairs).values()
    return -sum(n / len(pairs) * math.log2(n / len(pairs)) for n in counts)


def compute_reference_mdl_edges(pairs):
    n, values = len(pairs), sorted({value for value, _ in pairs})
    splits = [
        ([p for p in pairs if p[0] <= low], [p for p in pairs if p[0] > low], (low + high) / 2)
        for low, high in pairwise(values)
    ]
    if not splits:
        return []
    costs = [
        round(sum(len(side) * compute_entropy(side) for side in s[:2]) / n, 11) for s in splits
    ]
    left, right, edge = splits[costs.index(min(costs))]
    k, k1, k2 = (len({label for _, label in part}) for part in (pairs, left, right))
    delta = (
        math.log2(3**k - 2)
        - k * compute_entropy(pairs)
        + k1 * compute_entropy(left)
        + k2 * compute_entropy(right)
    )
    if compute_entropy(pairs) - min(costs) <= (math.log2(n - 1) + delta) / n:
        return []
    return [edge, *compute_reference_mdl_edges(left), *compute_reference_mdl_edges(right)]


@pytest.mark.parametrize("seed", range(12))
def test_mdl_edges_match_reference_implementation(seed):
    rng = np.random.default_rng(seed)
    x = rng.integers(40, size=200).astype(float)
    y = [str(int(v) // 12 % (2 + seed % 3)) for v in np.abs(x + rng.normal(0, 2, 200))]
    x[:10] = np.nan
    edges, expected = (
        compute_mdl_edges(make_column("x", x), make_column("y", y)),
        compute_reference_mdl_edges([*zip(x, y, strict=True)][10:]),
    )
    assert sorted(edges) == sorted(expected)
    assert edges[0] == expected[0]


def test_mdl_edges_treat_weights_as_row_counts():
    x, y = make_column("x", [1, 2, 3, 4]), make_column("y", "abab")
    assert compute_mdl_edges(x, y) == ()
    assert sorted(compute_mdl_edges(x, y, np.full(4, 50.0))) == [1.5, 2.5, 3.5]


def test_edges_ignore_unused_levels():
    x = make_column("x", [0, 10, 20, 30, 1000]).take(np.arange(4))
    assert compute_equal_width_edges(x, 3) == (10, 20)
    assert compute_equal_frequency_edges(x, 2) == (15,)
    assert compute_equal_width_edges(make_column("x", [71, 202]), 5) == (97.2, 123.4, 149.6, 175.8)


def test_equal_frequency_edges_divide_remaining_rows_after_tie():
    assert compute_equal_frequency_edges(make_column("x", [0] * 12 + [1, 2, 3, 4]), 3) == (0.5, 2.5)


@pytest.mark.parametrize("values", [[], [None, None], [3, 3]])
def test_edges_are_empty_for_empty_or_constant_column(values):
    x, y = make_column("x", values), make_column("y", "ab").take(np.arange(len(values)))
    assert (
        compute_equal_width_edges(x, 3)
        == compute_equal_frequency_edges(x, 3)
        == compute_mdl_edges(x, y)
        == ()
    )


@pytest.mark.parametrize("row_count", [1, 2, 7, 100])
def test_quantiles_agree_with_numpy(row_count):
    values = np.random.default_rng(row_count).integers(20, size=row_count)
    x, probabilities = make_column("x", values), [0, 0.25, 0.5, 0.75, 1]
    assert compute_quantiles(x.levels, x.level_counts, probabilities) == pytest.approx(
        np.quantile(values, probabilities)
    )
