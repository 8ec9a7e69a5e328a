import numpy as np
import pytest

import cardiorules
from cardiorules.errors import UserError
from cardiorules.evaluation.metrics import METRICS
from cardiorules.evaluation.splitters import BootstrapSplitter, RepeatedKFoldSplitter
from cardiorules.study.validation import build_config
from tests.synthetic import make_patients

PATIENTS = make_patients(300)


@pytest.fixture(scope="module")
def result():
    return cardiorules.mine(PATIENTS, folds=3, repeats=3)


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({}, "repeated-cv"),
        ({"method": "score", "folds": 4}, "repeated-cv"),
        ({"method": "thesis"}, "split"),
        ({"method": "c45"}, "split"),
        ({"method": "svm"}, "split"),
        ({"runs": 10}, "split"),
        ({"train_percent": 60}, "split"),
        ({"test": "cv", "runs": 3}, "cv"),
    ],
)
def test_default_testing_method(options, expected):
    assert build_config(options).validation.test == expected


def test_option_of_another_testing_method_raises():
    with pytest.raises(UserError, match="resamples does not apply"):
        build_config(resamples=20)


def test_each_repeat_tests_every_row_once(result):
    splits = list(RepeatedKFoldSplitter(3, 2).split(result.cohort, 1))
    first, second = (np.concatenate([s.test for s in part]) for part in (splits[:3], splits[3:]))
    assert sorted(first) == sorted(second) == list(range(300))
    assert first.tolist() != second.tolist()


def test_bootstrap_copies_share_a_group_and_are_not_tested(result):
    splitter = BootstrapSplitter(2)
    split = splitter.get_split(result.cohort, 1, 0)
    train = splitter.take_training_rows(result.cohort, split)
    assert (train.outcome.level_counts == result.cohort.outcome.level_counts).all()
    assert len(set(zip(train.groups, train.row_indices, strict=True))) == len(set(train.groups))
    assert len(set(train.groups)) == 300 - len(split.test) < 220
    assert not np.isin(split.test, split.train).any()


def test_scores_are_means_over_repeats_and_agree_with_counts(result):
    run = result.runs[0]
    assert run.final.train_row_count == run.test_row_count == len(run.predictions) == 300
    correct_count = sum(fold.predictions.correct for fold in run.folds) / 3
    assert abs(run.predictions.correct - correct_count) <= 1
    assert run.scores["accuracy"].value == run.predictions.correct / 300
    fold_aucs = [METRICS["auc"].compute(fold.predictions, run.event).value for fold in run.folds]
    assert run.scores["auc"].value == pytest.approx(np.mean(fold_aucs))


def test_cross_validated_interval_is_wider_than_for_independent_rows():
    run = cardiorules.mine(PATIENTS, method="c45", test="cv").runs[0]
    independent, actual = METRICS["auc"].compute(run.predictions, run.event), run.scores["auc"]
    assert actual.value == independent.value
    assert actual.high - actual.low == pytest.approx(2**0.5 * (independent.high - independent.low))


def test_bootstrap_removes_optimism_of_tree_that_memorizes_noise():
    noise, options = make_patients(300, has_signal=False), {"method": "thesis", "pruning": "none"}
    apparent = cardiorules.mine(noise, test="training", **options).runs[0]
    corrected = cardiorules.mine(noise, test="bootstrap", resamples=30, **options).runs[0]
    assert apparent.scores["auc"].value > 0.95
    assert corrected.scores["auc"].value == pytest.approx(0.5, abs=0.07)


def test_stability_measures_change_between_final_model_and_refits(result):
    run = result.runs[0]
    final_risks = run.final.apparent_predictions.risks
    changes = [fold.predictions.risks - final_risks[fold.test_indices] for fold in run.folds]
    assert run.stability.mean_absolute_change == pytest.approx(np.abs(np.hstack(changes)).mean())
