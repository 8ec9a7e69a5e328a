from itertools import pairwise

import pytest

from cardiorules.errors import UserError
from cardiorules.io.readers import read_table
from cardiorules.study.cost_sweep import run_cost_sweep
from cardiorules.study.runner import run_study
from cardiorules.study.validation import build_config
from tests.feature_selection.cohorts import make_sparse_signal_cohort, to_dataset
from tests.shared_data import get_shared_path

DATA = to_dataset(make_sparse_signal_cohort(1, 120))


@pytest.mark.parametrize("method", ["c45", "compact"])
def test_higher_miss_cost_raises_sensitivity_on_framingham(method):
    data = read_table(get_shared_path("data/cardiac/framingham.arff"))
    results = run_cost_sweep(data, {"method": method}, (1, 5, 20)).results.values()
    scores = [result.runs[0].scores for result in results]
    for low_cost, high_cost in pairwise(scores):
        assert high_cost["sensitivity"].value > low_cost["sensitivity"].value + 0.1
        assert high_cost["specificity"].value < low_cost["specificity"].value


@pytest.mark.parametrize("method", ["thesis", "compact"])
def test_run_cost_sweep_equals_separate_studies(method):
    options = {"method": method, "event": "c1", "miss_cost": 4}
    sweep = run_cost_sweep(DATA, options, (9, 1))
    assert list(sweep.results) == [1, 4, 9]
    for cost, result in sweep.results.items():
        expected = run_study(DATA, build_config(options, miss_cost=cost))
        assert result.config == expected.config
        assert result.runs[0].threshold == expected.runs[0].threshold
        assert (
            result.runs[0].predictions.predicted == expected.runs[0].predictions.predicted
        ).all()


@pytest.mark.parametrize(
    ("options", "costs", "message"),
    [
        ({"method": "apriori"}, (), "no predictions"),
        ({"threshold": 0.3}, (), "own risk threshold"),
        ({"costs": ((0, 1), (2, 0))}, (), "cost matrix"),
        ({}, (1, -2), "above 0"),
    ],
)
def test_run_cost_sweep_rejects_invalid_options(options, costs, message):
    with pytest.raises(UserError, match=message):
        run_cost_sweep(DATA, options, costs)
