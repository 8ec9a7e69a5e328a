"""Row weights in scores, curves and rule statistics."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import cardiorules
from cardiorules.evaluation.curves import RiskDistribution
from cardiorules.evaluation.metrics import METRICS
from cardiorules.stats.inference import compute_risk_ratio, compute_wilson_interval
from cardiorules.stats.weighted import WeightedCounts


@pytest.fixture(scope="module")
def run():
    return cardiorules.mine(
        Path(__file__).parents[1] / "cases" / "weights.arff", test="split"
    ).runs[0]


def test_predictive_value_counts_each_control_nine_times(run):
    (_, _), (false_positives, true_positives) = run.predictions.confusion_matrix
    expected = true_positives / (true_positives + 9 * false_positives)
    assert run.scores["ppv"].value == pytest.approx(expected)
    assert expected == pytest.approx(0.24, abs=0.04)


@pytest.mark.parametrize(
    ("name", "event"),
    [(name, 1) for name in METRICS]
    + [(name, None) for name in METRICS if not name.startswith(("calibration", "observed"))],
)
def test_weights_give_the_value_of_repeated_rows_and_their_scale_is_irrelevant(run, name, event):
    weights = np.random.default_rng(1).integers(0, 5, len(run.predictions))
    weighted, compute = replace(run.predictions, weights=weights * 1.0), METRICS[name].compute
    rows = np.repeat(np.arange(len(weights)), weights)
    repeated = compute(replace(weighted, weights=None).take(rows), event)
    actual = compute(weighted, event)
    assert actual.value == pytest.approx(repeated.value)
    assert actual.high - actual.low > repeated.high - repeated.low
    assert compute(replace(weighted, weights=weights * 1e6), event) == pytest.approx(actual)


def test_calibration_curve_averages_to_the_weighted_event_rate(run):
    curve = RiskDistribution.from_predictions(run.predictions, 1).compute_calibration_curve()
    expected = np.average(run.predictions.actual, weights=run.predictions.weights)
    assert np.average(curve.observed.value, weights=curve.row_counts) == pytest.approx(expected)


def test_rule_risks_are_weighted_and_patient_counts_are_not(run):
    statistics = run.rules.train
    events, others = statistics.event_counts, statistics.patient_counts - statistics.event_counts
    np.testing.assert_allclose(statistics.risk.value, events / (events + 9 * others))
    assert statistics.total_patients == 420


def test_equal_weights_give_the_unweighted_intervals():
    counts, totals = np.array([[7.0, 0.0], [13.0, 9.0]]), np.array([[30.0], [70.0]])
    weighted = WeightedCounts(50 * counts, 2500 * counts, 50 * totals, 2500 * totals)
    events, sizes = counts[0], counts.sum(axis=0)
    np.testing.assert_allclose(weighted.estimate_risks(), compute_wilson_interval(events, sizes))
    np.testing.assert_allclose(
        weighted.estimate_risk_ratios(), compute_risk_ratio(events, sizes, 30 - events, 100 - sizes)
    )
