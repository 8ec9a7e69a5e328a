import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.utils.estimator_checks import (
    check_dataframe_column_names_consistency,
    parametrize_with_checks,
)

from cardiorules import RiskScoreClassifier, TreeClassifier, UserError
from tests.synthetic_cohorts import make_clinical_cohort

ESTIMATORS = [
    TreeClassifier(),
    TreeClassifier("thesis"),
    TreeClassifier("c45"),
    RiskScoreClassifier(),
]


@pytest.fixture(scope="module")
def patients():
    cohort = make_clinical_cohort()
    frame = cohort.predictors.to_frame().drop(columns="site")
    return frame, pd.Series(cohort.outcome.to_labels(), name="event")


@parametrize_with_checks(ESTIMATORS)
def test_scikit_learn_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("estimator", ESTIMATORS, ids=repr)
def test_column_names_are_checked(estimator):
    check_dataframe_column_names_consistency(type(estimator).__name__, estimator)


@pytest.mark.parametrize("estimator", [TreeClassifier(), RiskScoreClassifier()], ids=repr)
def test_pipelines_and_searches_accept_categories_and_missing_values(estimator, patients):
    pipeline = make_pipeline(FunctionTransformer(), estimator)
    option = f"{pipeline.steps[-1][0]}__max_rules"
    search = GridSearchCV(pipeline, {option: [2, 10]}, scoring="roc_auc", cv=3).fit(*patients)
    assert search.best_params_ == {option: 10}
    assert cross_val_score(pipeline, *patients, scoring="roc_auc", cv=3).mean() > 0.75


@pytest.mark.parametrize("estimator", ESTIMATORS, ids=repr)
def test_labels_are_matched_by_name_not_by_code(estimator, patients):
    frame, events = patients
    fitted = pickle.loads(pickle.dumps(estimator.fit(frame, events)))
    expected = estimator.predict_proba(frame)
    reordered = frame.assign(pain=frame["pain"].cat.reorder_categories(list("43210")))
    as_text = frame.assign(pain=frame["pain"].astype(object)).rename_axis("patient")
    np.testing.assert_array_equal(fitted.predict_proba(reordered), expected)
    np.testing.assert_array_equal(fitted.predict_proba(as_text), expected)
    np.testing.assert_array_equal(fitted.predict_proba(frame[:1]), expected[:1])


@pytest.mark.parametrize("estimator", ESTIMATORS, ids=repr)
def test_an_unseen_label_still_gets_probabilities(estimator, patients):
    frame, events = patients
    shares = estimator.fit(frame, events).predict_proba(frame.assign(pain="new"))
    np.testing.assert_allclose(shares.sum(axis=1), 1)


def test_rules_are_in_words():
    frame = pd.DataFrame({"age": [40, 45, 50, 55, 65, 70, 75, 80]})
    tree = TreeClassifier().fit(frame, pd.Series([0, 0, 0, 0, 1, 1, 1, 1], name="mi"))
    assert tree.rules_ == ["age < 60 ⇒ mi = 0", "age ≥ 60 ⇒ mi = 1"]


def test_a_score_among_several_classes_needs_its_event():
    cohort = make_clinical_cohort(class_count=3)
    frame, grades = cohort.predictors.to_frame(), cohort.outcome.codes
    with pytest.raises(UserError, match="`event`"):
        RiskScoreClassifier().fit(frame, grades)
    score = RiskScoreClassifier(event=2).fit(frame, grades)
    assert score.event_ == 2
    assert len(score.points_) == len(score.rules_) > 0
    risks = score.predict_proba(frame)[:, 2]  # a row with an unknown value gets a mean of `risks_`
    assert score.risks_[0] <= risks.min() < risks.max() <= score.risks_[-1]
    assert np.isin(risks, score.risks_).mean() > 0.5


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"method": "svm"}, "no tree named “svm”"),
        ({"criterion": "entropy"}, "criterion cannot be “entropy”"),
        ({"method": "c45", "max_rules": 5}, "max-rules does not apply"),
    ],
)
def test_bad_options_are_named(options, message, patients):
    with pytest.raises(UserError, match=message):
        TreeClassifier(**options).fit(*patients)


@pytest.mark.parametrize("categories", [["yes", "unused", "no"], [7, 9, 3]])
def test_categorical_classes_are_sorted_and_omit_unused_categories(categories):
    labels = [categories[0]] * 10 + [categories[2]] * 10
    y = pd.Series(pd.Categorical(labels, categories))
    X = np.arange(20.0)[:, None]
    estimator = TreeClassifier("thesis").fit(X, y)
    assert estimator.classes_.tolist() == sorted(set(labels))
    assert estimator.predict(X).tolist() == labels
