import math

import numpy as np
import pytest

from cardiorules.models.tree.binning import compute_round_thresholds

DAY = 86_400


@pytest.mark.parametrize(
    ("low", "high", "expected"),
    [
        (139, 140, "< 140"),
        (140, 141, "≤ 140"),
        (58, 63, "< 60"),
        (0, 1, "≤ 0"),
        (1, 2, "< 2"),
        (-1, 1, "< 0"),
        (-141, -140, "< -140"),
        (132, 137, "< 135"),
        (131, 134, "< 133"),
        (110, 190, "< 150"),
        (0.28, 0.31, "< 0.3"),
        (1.1, 1.12, "≤ 1.1"),
        (0.00069, 0.00072, "< 0.0007"),
        (262000, 271000, "< 270000"),
    ],
)
def test_round_thresholds_match_expected_values(low, high, expected):
    (threshold,), (strict,) = compute_round_thresholds(np.array([low]), np.array([high]))
    assert (
        f"{'<' if strict else '≤'} {threshold:.17g}" == f"{expected[0]} {float(expected[2:]):.17g}"
    )


def test_round_threshold_separates_adjacent_values():
    rng = np.random.default_rng(0)
    lows = rng.normal(size=20_000) * 10.0 ** rng.integers(-310, 300, 20_000)
    highs = lows + np.abs(lows) * 10.0 ** rng.uniform(-17, 2, len(lows))
    highs = np.maximum(highs, np.nextafter(lows, math.inf))
    thresholds, strict = compute_round_thresholds(lows, highs)
    assert np.where(strict, lows < thresholds, lows <= thresholds).all()
    assert np.where(strict, highs >= thresholds, highs > thresholds).all()


def test_date_threshold_is_midnight():
    lows, highs = np.array([18_700.0 * DAY]), np.array([18_704.3 * DAY])
    assert compute_round_thresholds(lows, highs, is_date=True)[0].tolist() == [18_702 * DAY]
