from dataclasses import replace

import numpy as np
import pytest

from cardiorules.data.column import Column
from cardiorules.data.dataset import Dataset
from cardiorules.models.tree.binning import bin_columns
from cardiorules.models.tree.teacher import AdditiveBasis
from cardiorules.progress import Progress
from cardiorules.stats.logistic import expit
from tests.synthetic_cohorts import (
    compute_smooth_risk,
    compute_xor_risk,
    make_clinical_cohort,
    simulate_cohort,
)


def fit_teacher(cohort, weights=None):
    weights = np.ones(len(cohort)) if weights is None else weights
    basis = AdditiveBasis.from_bins(bin_columns(cohort.predictors))
    teacher = basis.fit(cohort.outcome.codes == 1, weights, Progress())
    return teacher, expit(teacher.predict_log_odds(teacher.binned_rows, len(cohort)))


@pytest.mark.parametrize(
    "risk",
    [compute_smooth_risk, compute_xor_risk, lambda x: 0.1 + 0.7 * (x[1] >= 50)],
    ids=["smooth", "joint", "step"],
)
def test_predicted_risks_approximate_true_risks(risk):
    cohort, risks = simulate_cohort(risk, 4000)
    assert np.abs(fit_teacher(cohort)[1] - risks).mean() < 0.035


def test_only_true_interactions_are_selected():
    assert not any(
        fit_teacher(simulate_cohort(compute_smooth_risk, 500, seed=seed)[0])[0].interactions
        for seed in range(10)
    )
    (pair, _), *others = fit_teacher(simulate_cohort(compute_xor_risk, 500)[0])[0].interactions
    assert [indicator.bins.column.name for indicator in pair.indicators] == ["x3", "x6"]
    assert not others


def test_noise_attributes_give_near_constant_risk():
    assert fit_teacher(simulate_cohort(lambda x: 0.5, 100, attribute_count=300)[0])[1].std() < 0.05


def test_informative_attributes_rank_first_among_noise():
    teacher, _ = fit_teacher(simulate_cohort(compute_smooth_risk, 800, attribute_count=300)[0])
    assert [bins.column.name for bins in teacher.compute_importances()][:2] == ["x0", "x1"]


def test_fit_ignores_labels_of_zero_weight_rows():
    cohort = make_clinical_cohort()
    weights = (np.arange(len(cohort)) >= 100).astype(float)
    basis, events = (
        AdditiveBasis.from_bins(bin_columns(cohort.predictors)),
        cohort.outcome.codes == 1,
    )
    one, other = (basis.fit(e, weights, Progress()) for e in (events, events ^ (weights == 0)))
    np.testing.assert_array_equal(
        one.predict_log_odds(one.binned_rows, 400), other.predict_log_odds(one.binned_rows, 400)
    )


@pytest.mark.parametrize("seed", range(20))
def test_bins_are_nonempty_and_match_their_conditions(seed):
    rng = np.random.default_rng(seed)
    values = rng.lognormal(size=300).round(seed % 4) * (rng.random(300) > seed / 25)
    values[rng.random(300) < 0.1] = np.nan
    data = Dataset.from_columns(
        Column.from_numbers("a", values), *make_clinical_cohort(300, seed).predictors.columns
    )
    data = data.take(np.arange(250))
    for bins in bin_columns(data):
        assert bins.row_counts[:-1].all()
        informative = replace(bins, is_missing_informative=True)
        for index, selected in enumerate(np.eye(len(bins.row_counts), dtype=bool)):
            np.testing.assert_array_equal(
                informative.to_condition(selected).match_rows(data), bins.row_bins == index
            )


def test_bin_edges_are_round_numbers():
    pressures = np.random.default_rng(0).uniform(90, 210, 5000)
    (bins,) = bin_columns(Dataset.from_columns(Column.from_numbers("pressure", pressures)))
    assert not (bins.edges[1:-1] % 5).any()
