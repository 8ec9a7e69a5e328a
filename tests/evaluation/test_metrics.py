import math

import numpy as np
import pytest
from scipy import stats
from sklearn import metrics as sk
from sklearn.linear_model import LogisticRegression
from statsmodels.stats.contingency_tables import Table2x2
from statsmodels.stats.inter_rater import cohens_kappa
from statsmodels.stats.multitest import multipletests
from statsmodels.stats.proportion import proportion_confint

from cardiorules.data.column import Column
from cardiorules.data.outcome import ClassOutcome
from cardiorules.evaluation.curves import RiskDistribution
from cardiorules.evaluation.metrics import METRICS, compute_predictive_values
from cardiorules.evaluation.predictions import UNCLASSIFIED, Predictions
from cardiorules.stats.inference import (
    adjust_holm,
    compute_corrected_t_test,
    compute_fisher_p_values,
    compute_risk_ratio,
    compute_wilson_interval,
)

CALIBRATION_METRICS = ("calibration_slope", "calibration_intercept", "observed_expected")


def make_predictions(actual, predicted, probabilities, groups=None):
    classes = [str(code) for code in range(probabilities.shape[1])]
    outcome = ClassOutcome.from_column(Column.from_labels("class", map(str, actual), classes))
    return Predictions(outcome, predicted, probabilities, groups)


def simulate_predictions(rng, patient_count, classes=2, visit_count=1):
    """Return calibrated, discrete risks. A patient's visits are perfectly correlated rows."""
    odds = np.exp(rng.integers(0, 5, (patient_count, classes)) * 0.7)
    probabilities = odds / odds.sum(axis=1, keepdims=True)
    truth = (rng.random((patient_count, 1)) > probabilities.cumsum(axis=1)).sum(axis=1)
    row_indices = np.repeat(np.arange(patient_count), visit_count)
    groups = row_indices if visit_count > 1 else None
    return make_predictions(
        truth[row_indices],
        probabilities.argmax(axis=1)[row_indices],
        probabilities[row_indices],
        groups,
    )


def compute_all_metrics(predictions, event):
    return {name: metric.compute(predictions, event) for name, metric in METRICS.items()}


@pytest.mark.parametrize("event", [0, 1])
def test_two_class_metrics_agree_with_scikit_learn(event):
    predictions = simulate_predictions(np.random.default_rng(event), 300)
    actual, predicted, risk = (
        predictions.actual == event,
        predictions.predicted == event,
        predictions.probabilities[:, event],
    )
    assert {
        name: estimate.value
        for name, estimate in compute_all_metrics(predictions, event).items()
        if name not in CALIBRATION_METRICS
    } == pytest.approx(
        {
            "accuracy": sk.accuracy_score(actual, predicted),
            "sensitivity": sk.recall_score(actual, predicted),
            "specificity": sk.recall_score(~actual, ~predicted),
            "ppv": sk.precision_score(actual, predicted),
            "npv": sk.precision_score(~actual, ~predicted),
            "f_measure": sk.f1_score(actual, predicted),
            "kappa": sk.cohen_kappa_score(actual, predicted),
            "auc": sk.roc_auc_score(actual, risk),
            "brier": sk.brier_score_loss(actual, risk),
        }
    )


def test_macro_averages_agree_with_scikit_learn():
    predictions = simulate_predictions(np.random.default_rng(3), 400, classes=4)
    actual, predicted = predictions.actual, predictions.predicted
    expected = {
        "sensitivity": sk.recall_score(actual, predicted, average="macro"),
        "ppv": sk.precision_score(actual, predicted, average="macro"),
        "f_measure": sk.f1_score(actual, predicted, average="macro"),
        "kappa": sk.cohen_kappa_score(actual, predicted),
        "auc": sk.roc_auc_score(actual, predictions.probabilities, multi_class="ovr"),
        "brier": np.mean(
            [sk.brier_score_loss(actual == c, predictions.probabilities[:, c]) for c in range(4)]
        ),
    }
    assert {
        name: compute_all_metrics(predictions, None)[name].value for name in expected
    } == pytest.approx(expected)


def test_intervals_agree_with_statsmodels():
    predictions = simulate_predictions(np.random.default_rng(4), 250)
    estimates, matrix = compute_all_metrics(predictions, 1), predictions.confusion_matrix
    assert estimates["sensitivity"][1:] == pytest.approx(
        proportion_confint(matrix[1, 1], matrix[:, 1].sum(), method="wilson")
    )
    reference_kappa = cohens_kappa(matrix)
    assert estimates["kappa"][1:] == pytest.approx(
        (reference_kappa.kappa_low, reference_kappa.kappa_upp)
    )
    for hits in (0, 3, 10):
        expected = proportion_confint(hits, 10, method="wilson")
        assert compute_wilson_interval(hits, 10)[1:] == pytest.approx(expected, abs=1e-12)
    risk_ratio = compute_risk_ratio(*(np.array([x], float) for x in (12, 40, 9, 100)))
    assert np.ravel(risk_ratio[1:]) == pytest.approx(
        Table2x2([[12, 28], [9, 91]]).riskratio_confint()
    )


def test_auc_interval_matches_pairwise_delong():
    predictions = simulate_predictions(np.random.default_rng(5), 120)
    risk, actual = predictions.probabilities[:, 1], predictions.actual == 1
    wins = (np.sign(risk[actual, None] - risk[~actual]) + 1) / 2
    variance = sum(wins.mean(axis).var(ddof=1) / wins.shape[1 - axis] for axis in (0, 1))
    area = wins.mean()
    distribution = stats.norm(
        math.log(area / (1 - area)), math.sqrt(variance) / (area * (1 - area))
    )
    expected = stats.logistic.cdf(distribution.interval(0.95))
    assert compute_all_metrics(predictions, 1)["auc"][1:] == pytest.approx(expected)


@pytest.mark.parametrize(("classes", "event", "visit_count"), [(2, 1, 1), (2, 1, 4), (3, None, 2)])
def test_intervals_have_nominal_coverage(classes, event, visit_count):
    def compute_estimates(predictions):
        estimates = compute_all_metrics(predictions, event)
        if event is not None:
            estimates["ppv at 5%"], estimates["npv at 5%"] = compute_predictive_values(
                predictions, event, 0.05
            )
        return estimates

    rng = np.random.default_rng(6)
    truth = compute_estimates(simulate_predictions(rng, 400_000, classes))
    samples = [
        compute_estimates(simulate_predictions(rng, 200, classes, visit_count)) for _ in range(600)
    ]
    for name, actual in truth.items():
        if event is None and name in CALIBRATION_METRICS:
            assert math.isnan(actual.value), name
            continue
        covered = np.mean([s[name].low <= actual.value <= s[name].high for s in samples])
        assert 0.92 <= covered <= 0.98, name


def test_predictive_values_follow_bayes_rule():
    truth = np.repeat([1, 1, 0, 0], [26, 4, 9, 36])
    predicted = np.repeat([1, 0, 1, 0], [26, 4, 9, 36])
    positive, negative = compute_predictive_values(
        make_predictions(truth, predicted, np.eye(2)[predicted]), 1, 0.014
    )
    assert (positive.value, negative.value) == pytest.approx((0.05796, 0.99764), abs=1e-5)


def test_confusion_matrix_keeps_unpredicted_class_and_excludes_unclassified():
    predicted = np.array([0, 0, 0, UNCLASSIFIED])
    predictions = make_predictions(np.array([0, 1, 2, 0]), predicted, np.full((4, 3), 1 / 3))
    assert predictions.confusion_matrix.tolist() == [[1, 1, 1], [0, 0, 0], [0, 0, 0]]
    assert (predictions.correct, predictions.incorrect, predictions.unclassified) == (1, 2, 1)
    assert predictions.accuracy == 0.25
    assert math.isnan(compute_all_metrics(predictions, 2)["ppv"].value)


def test_perfect_predictions_on_small_sample_have_wide_intervals():
    truth = np.array([0, 0, 0, 1, 1, 1])
    for name, estimate in compute_all_metrics(
        make_predictions(truth, truth, np.eye(2)[truth]), 1
    ).items():
        if name not in CALIBRATION_METRICS:
            assert estimate.high - estimate.low > 0.3, name


@pytest.mark.parametrize("total", [7, 300, 200_000])
def test_fisher_agrees_with_scipy(total):
    rng = np.random.default_rng(total)
    drawn, all_hits = rng.integers(1, total, (2, 60))
    hits = rng.hypergeometric(all_hits, total - all_hits, drawn)
    hits[:10] = np.minimum(drawn, all_hits)[:10]
    hits[10:20] = np.maximum(drawn + all_hits - total, 0)[10:20]
    expected = stats.hypergeom.sf(hits - 1, total, all_hits, drawn)
    assert compute_fisher_p_values(hits, drawn, all_hits, total) == pytest.approx(
        expected, rel=1e-5
    )


def test_holm_agrees_with_statsmodels():
    p_values = np.random.default_rng(7).random(20) ** 4
    assert adjust_holm(p_values) == pytest.approx(multipletests(p_values, method="holm")[1])


def test_corrected_t_test_scales_statistic_by_test_train_ratio():
    differences = np.random.default_rng(8).normal(0.02, 0.02, 10)
    uncorrected = stats.ttest_1samp(differences, 0)
    assert compute_corrected_t_test(differences, 0) == pytest.approx(uncorrected.pvalue)
    shrunk = uncorrected.statistic / math.sqrt(1 + 10 * 3 / 7)
    assert compute_corrected_t_test(differences, 3 / 7) == pytest.approx(
        2 * stats.t.sf(abs(shrunk), 9)
    )
    assert compute_corrected_t_test(np.zeros(10), 3 / 7) == 1


def test_curves_agree_with_direct_counts():
    predictions = simulate_predictions(np.random.default_rng(9), 500)
    risk, actual, curves = (
        predictions.probabilities[:, 1],
        predictions.actual == 1,
        RiskDistribution.from_predictions(predictions, 1),
    )
    expected = sk.roc_curve(actual, risk, drop_intermediate=False)[:2]
    assert np.array(curves.compute_roc_curve()) == pytest.approx(np.array(expected))
    benefit, treated = curves.compute_decision_curve(), risk >= 0.2
    assert benefit.model[benefit.thresholds == 0.2] == pytest.approx(
        np.mean(treated & actual) - np.mean(treated & ~actual) / 4
    )
    groups = curves.compute_calibration_curve()
    assert groups.row_counts @ groups.observed.value == pytest.approx(actual.sum())
    assert groups.row_counts @ groups.predicted == pytest.approx(risk.sum())
    fit = LogisticRegression(C=1e9, tol=1e-10).fit(np.log(risk / (1 - risk))[:, None], actual)
    assert curves.compute_calibration_slope() == pytest.approx(fit.coef_[0, 0], rel=1e-4)
