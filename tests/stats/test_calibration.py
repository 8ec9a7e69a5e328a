import numpy as np
import pytest

from cardiorules.stats import calibration
from cardiorules.stats.inference import Z_95, compute_wilson_interval, compute_wilson_size
from cardiorules.stats.logistic import expit
from cardiorules.stats.sample_size import compute_sample_sizes, convert_auc_to_r_squared
from cardiorules.stats.smoothing import smooth_proportions


@pytest.mark.parametrize(
    ("compute_statistic", "distort", "expected"),
    [
        (calibration.fit_calibration_slope, lambda x: expit(2 * x), 0.5),
        (calibration.fit_calibration_intercept, lambda x: expit(x - 0.7), 0.7),
        (calibration.compute_log_observed_expected, lambda x: expit(x) / 2, np.log(2)),
    ],
)
def test_calibration_interval_covers_known_distortion(compute_statistic, distort, expected):
    rng, is_covered = np.random.default_rng(0), []
    for _ in range(300):
        log_odds = rng.normal(-1, 1, 400)
        has_event = rng.random(400) < expit(log_odds)
        value, influence = compute_statistic(distort(log_odds), has_event, np.ones(400))
        is_covered.append(abs(value - expected) <= Z_95 * np.linalg.norm(influence))
    assert 0.92 <= np.mean(is_covered) <= 0.98


def test_smoother_reproduces_a_line():
    positions, grid = np.linspace(0.1, 0.9, 9), np.linspace(0.1, 0.9, 5)
    rates = smooth_proportions(positions, 25 * positions, np.full(9, 50.0), grid)
    assert rates.value == pytest.approx(grid / 2, abs=1e-4)


def test_wilson_size_inverts_wilson_interval():
    estimates = compute_wilson_interval([0, 3, 20, 0], [7, 10, 20, 0])
    assert compute_wilson_size(estimates) == pytest.approx([7, 10, 20, 0])


def test_sample_size_matches_published_example():
    # Riley and others (2019), the diagnostic model for Chagas disease.
    assert compute_sample_sizes(24, 0.174, 0.288) == (623, 662, 221)


def test_r_squared_from_auc_matches_simulation():
    from sklearn.linear_model import LogisticRegression
    from sklearn.metrics import log_loss, roc_auc_score

    rng = np.random.default_rng(0)
    has_event = rng.random(200_000) < 0.174
    values = rng.normal(1.7 * has_event)[:, None]
    risks = LogisticRegression().fit(values, has_event).predict_proba(values)[:, 1]
    gain = log_loss(has_event, np.full(len(risks), 0.174)) - log_loss(has_event, risks)
    actual = convert_auc_to_r_squared(roc_auc_score(has_event, risks), 0.174)
    assert actual == pytest.approx(1 - np.exp(-2 * gain), abs=0.004)
