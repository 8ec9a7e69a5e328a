"""The estimators' table lookup, against parsing every column and running the pipeline."""

import pickle

import numpy as np
import pandas as pd
import pytest

from cardiorules import RiskScoreClassifier, TreeClassifier, UserError
from cardiorules.estimators.cell_table import CellTable
from cardiorules.io.readers import read_table
from cardiorules.prediction.pipeline import FittedPipeline

ESTIMATORS = [
    TreeClassifier(),
    TreeClassifier("thesis", min_leaf=60, pruning="none"),
    TreeClassifier("c45", min_leaf=30),
    RiskScoreClassifier(),
]
NUMERIC_NAMES = ["age", "cholesterol", "marker", "diabetes", "noise"]


def make_patients(row_count=800, class_count=2):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(
        {
            "age": rng.integers(30, 80, row_count),
            "cholesterol": rng.normal(5.5, 0.9, row_count).round(1),
            "marker": rng.normal(0, 1, row_count).round(2),
            "diabetes": rng.integers(2, size=row_count),
            "noise": rng.normal(100, 9, row_count).round(),
            "pain": pd.Categorical(rng.choice(["none", "mild", "severe", None], row_count)),
            "smoker": rng.random(row_count) < 0.4,
            "ward": rng.choice(["east", "west"], row_count),
            "visit": pd.Timestamp("2020-01-01") + pd.to_timedelta(np.arange(row_count), "D"),
        }
    )
    score = frame.age / 15 + frame.cholesterol + frame.marker + 2 * frame.diabetes + frame.smoker
    score += 2 * (frame.pain == "severe") + (frame.ward == "east") + 2 * (frame.index > 400)
    frame.loc[::17, "marker"] = np.nan
    return frame, pd.qcut(score + rng.normal(size=row_count), class_count, labels=False)


def add_awkward_values(frame, values=(np.nan, -9, 0, 7, 9, 99, 999, 1e6, -1e-3, 40, 20, 0.5)):
    rng, frame = np.random.default_rng(1), frame.copy()
    for name in NUMERIC_NAMES:
        is_replaced = rng.random(len(frame)) < 0.08
        frame[name] = frame[name].mask(is_replaced, rng.choice(values, len(frame)))
    return frame


def predict_by_parsing(estimator, features):
    """Return the probabilities, or the error message, of a copy that has no table."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(CellTable, "from_model", lambda *_: None)
        return try_prediction(pickle.loads(pickle.dumps(estimator)), features)


def try_prediction(estimator, features):
    try:
        return estimator.predict_proba(features).tolist()
    except (UserError, ValueError) as error:
        return str(error)


@pytest.mark.parametrize("estimator", ESTIMATORS, ids=repr)
def test_a_frame_is_predicted_as_if_parsed(estimator):
    frame, events = make_patients()
    estimator.fit(frame, events)
    awkward = add_awkward_values(frame)
    variants = [
        frame,
        frame[:1],
        awkward,
        awkward.astype(dict.fromkeys(NUMERIC_NAMES, np.float32)),
        awkward.astype(dict.fromkeys(NUMERIC_NAMES, "Float64")),
        awkward.astype({"cholesterol": str, "ward": "category", "pain": object}),
        add_awkward_values(frame, (np.inf, -np.inf, 1e300)),
        frame.assign(pain=frame.pain.cat.reorder_categories(["severe", "none", "mild"])),
        frame.assign(pain=frame.pain.cat.rename_categories({"mild": "new"})),
        frame.assign(age=frame.age.astype(np.uint8), diabetes=frame.diabetes.astype(bool)),
    ]
    for variant in variants:
        expected = predict_by_parsing(estimator, variant)
        assert len(expected) == len(variant)
        assert try_prediction(estimator, variant) == expected
    assert estimator._fitted_model._cell_table is not None


@pytest.mark.parametrize("estimator", ESTIMATORS[:3], ids=repr)
@pytest.mark.parametrize("class_count", [2, 3])
def test_an_array_is_predicted_as_if_parsed(estimator, class_count):
    frame, grades = make_patients(class_count=class_count)
    estimator.fit(frame[NUMERIC_NAMES].to_numpy(), grades)
    matrix = np.ascontiguousarray(add_awkward_values(frame)[NUMERIC_NAMES])
    for variant in (
        matrix,
        matrix[::3],
        np.asfortranarray(matrix),
        matrix.astype(np.float32),
        matrix.astype(np.float32).astype(np.float64),
        np.nan_to_num(matrix).astype(np.int64),
        matrix.tolist(),
    ):
        assert estimator.predict_proba(variant).tolist() == predict_by_parsing(estimator, variant)
    assert estimator._fitted_model._cell_table is not None


@pytest.mark.parametrize("order", "CF")
def test_an_infinity_in_an_array_is_refused(order):
    matrix = np.column_stack([np.arange(200.0), np.ones(200)]).copy(order)
    tree = TreeClassifier("thesis").fit(matrix, np.arange(200) > 90)
    matrix[199, 1] = -np.inf
    with pytest.raises(ValueError, match="infinity"):
        tree.predict_proba(matrix)


def test_another_unit_is_refused_exactly_as_if_parsed():
    frame, events = make_patients()
    tree, rng, refusals = TreeClassifier().fit(frame, events), np.random.default_rng(2), []
    for _ in range(60):
        name, rows = rng.choice(["cholesterol", "noise"]), frame[: rng.choice([2, 12, 300])].copy()
        is_scaled = rng.random(len(rows)) < rng.choice([0.1, 0.5, 1])
        rows[name] *= np.where(is_scaled, rng.choice([0.01, 0.3, 1.7, 3, 38.7]), 1)
        expected = predict_by_parsing(tree, rows)
        assert try_prediction(tree, rows) == expected
        refusals.append("another unit" in expected)
    assert 10 < sum(refusals) < 50


def test_the_pipeline_sees_each_combination_of_cells_once(monkeypatch):
    matrix, row_counts, predict = np.arange(5000.0)[:, None], [], FittedPipeline.predict
    tree = TreeClassifier("thesis").fit(matrix, matrix[:, 0] > 90)

    def record_rows(pipeline, features):
        row_counts.append(len(features))
        return predict(pipeline, features)

    monkeypatch.setattr(FittedPipeline, "predict", record_rows)
    assert tree.predict(matrix).sum() == tree.predict(matrix[::-1]).sum() == 4909
    assert row_counts == [2]


@pytest.mark.parametrize("estimator", ESTIMATORS, ids=repr)
def test_a_pickle_holds_no_row_and_still_averages_over_unknown_values(estimator):
    frame, events = make_patients()
    pickled = pickle.dumps(estimator.fit(frame, events))
    assert read_table(frame)["age"].codes.tobytes() not in pickled
    restored, unknown = pickle.loads(pickled), frame.assign(age=np.nan)
    assert restored.rules_ == estimator.rules_
    np.testing.assert_array_equal(restored.predict_proba(unknown), estimator.predict_proba(unknown))


def test_changing_the_training_table_after_fit_changes_nothing():
    frame, events = make_patients()
    unknown = frame.assign(age=np.nan, pain=None)
    expected = TreeClassifier("thesis").fit(frame, events).predict_proba(unknown)
    tree = TreeClassifier("thesis").fit(frame, events)
    frame.loc[:, "age"], frame.loc[:, "pain"] = 1, "mild"
    np.testing.assert_array_equal(tree.predict_proba(unknown), expected)
