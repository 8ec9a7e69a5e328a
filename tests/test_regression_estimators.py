"""`LogisticClassifier` and `AdditiveClassifier`."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from sklearn.utils.estimator_checks import check_estimator

from cardiorules import AdditiveClassifier, LogisticClassifier
from cardiorules.stats.logistic import expit


@pytest.mark.parametrize("estimator", [LogisticClassifier(), AdditiveClassifier()], ids=repr)
def test_estimator_passes_the_scikit_learn_checks(estimator):
    results = check_estimator(estimator, on_fail=None, on_skip=None)
    assert [(r["check_name"], r["exception"]) for r in results if r["status"] == "failed"] == []


@pytest.mark.parametrize("row_count", [300, 30_000])
@pytest.mark.parametrize("convert", [np.asarray, lambda x: pd.DataFrame(x, columns=list("abc"))])
def test_logistic_agrees_with_statsmodels(row_count, convert):
    rng = np.random.default_rng(0)
    numbers = np.column_stack([rng.normal(5, 2, (row_count, 2)), rng.random(row_count) < 0.3])
    labels = (rng.random(row_count) < expit(numbers @ [0.5, -0.4, 1])).astype(int)
    expected = sm.Logit(labels, sm.add_constant(numbers)).fit(disp=0)
    model = LogisticClassifier().fit(convert(numbers), labels)
    assert [model.intercept_, *model.coef_] == pytest.approx(expected.params, abs=1e-6)
    assert model.standard_errors_ == pytest.approx(expected.bse[1:], abs=1e-6)
    risks = model.predict_proba(convert(numbers[:20]))[:, 1]
    assert risks == pytest.approx(expected.predict()[:20], abs=1e-6)


def test_additive_fits_three_classes():
    numbers = np.random.default_rng(0).uniform(0, 3, (300, 2))
    labels = np.array(["low", "middle", "high"])[numbers[:, 0].astype(int)]
    assert AdditiveClassifier().fit(numbers, labels).score(numbers, labels) > 0.9
