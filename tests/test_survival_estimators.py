"""`CoxModel` and `concordance_index`."""

import json

import numpy as np
import pandas as pd
import pytest
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import cross_val_score

from cardiorules import CoxModel, UserError, concordance_index
from tests.shared_data import get_shared_path


def make_rows(row_count=200):
    rng = np.random.default_rng(0)
    rows = rng.normal(size=(row_count, 2))
    return rows, rng.exponential(np.exp(-rows[:, 0])), rng.random(row_count) < 0.7


def test_cox_model_on_a_frame_with_categories_agrees_with_r():
    expected = json.loads(get_shared_path("reference/survival.json").read_text())["whas500"]["cox"]
    frame = pd.read_csv(get_shared_path("data/survival/whas500.csv"))
    features, target = frame[["age", "sex", "hr", "bmi", "chf"]], frame[["time", "event"]]
    model = CoxModel().fit(features, target)
    assert model.coef_ == pytest.approx(list(expected["coef"].values()), rel=1e-6)
    assert model.coefficients_.se.tolist() == pytest.approx(list(expected["se"].values()), rel=1e-6)
    assert model.score(features, target) == pytest.approx(expected["concordance"]["c"])
    patient = pd.DataFrame([{"age": 70, "sex": "male", "hr": 85, "bmi": 26, "chf": "no"}])
    survival = 1 - model.predict_risk(patient, expected["patient_times"])[0]
    assert survival == pytest.approx(expected["patient_survival_efron_baseline"], rel=1e-6)


def test_each_form_of_the_target_gives_the_same_fit():
    rows, times, events = make_rows()
    rows[0, 1] = np.nan
    structured = np.rec.fromarrays([events, times], names="event,time")
    expected = CoxModel().fit(rows, np.column_stack([times, events])).coef_
    for target in (structured, (times, events)):
        assert CoxModel().fit(rows, target).coef_ == pytest.approx(expected)
    assert cross_val_score(CoxModel(penalty=1), rows, structured, cv=3).min() > 0.6


def test_separating_column_gets_a_warning_and_no_coefficient():
    rows, times, events = make_rows()
    with pytest.warns(ConvergenceWarning, match="x2"):
        model = CoxModel().fit(np.column_stack([rows, events]), (times, events))
    assert np.isnan(model.coef_).tolist() == [False, False, True]


def test_concordance_index_counts_tied_risks_as_half():
    assert concordance_index([1, 2, 3], [1, 1, 0], [3, 1, 1]) == pytest.approx(2.5 / 3)


@pytest.mark.parametrize(
    "arguments", [([-1], [1], [0]), ([1], [2], [0]), ([1], [1], [np.nan]), ([1, 2], [1], [0, 0])]
)
def test_concordance_index_refuses_bad_input(arguments):
    with pytest.raises(UserError):
        concordance_index(*arguments)


def test_cox_fit_uses_one_blas_thread(monkeypatch):
    from threadpoolctl import threadpool_info, threadpool_limits

    from cardiorules.estimators import survival

    thread_counts, fit_cox = [], survival.fit_cox

    def record_thread_count(*arguments, **options):
        pools = [pool for pool in threadpool_info() if pool["user_api"] == "blas"]
        thread_counts.extend(pool["num_threads"] for pool in pools)
        return fit_cox(*arguments, **options)

    monkeypatch.setattr(survival, "fit_cox", record_thread_count)
    rng = np.random.default_rng(0)
    with threadpool_limits(2, "blas"):
        survival.CoxModel().fit(rng.normal(size=(50, 2)), (rng.exponential(size=50), np.ones(50)))
    if not thread_counts:
        pytest.skip("This BLAS has no thread pool that can be limited.")
    assert min(thread_counts) == 1
