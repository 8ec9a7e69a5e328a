from dataclasses import replace

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score
from sklearn.svm import SVC

from cardiorules.data.column import Column
from cardiorules.data.dataset import Dataset
from cardiorules.errors import Cancelled, UserError
from cardiorules.models.svm import fitting, method
from cardiorules.models.svm.encoding import FeatureEncoder
from cardiorules.models.svm.method import SVM
from cardiorules.progress import Progress
from tests.feature_selection.cohorts import make_numeric_cohort
from tests.fitting import fit_method


@pytest.fixture
def small_swarm(monkeypatch):
    monkeypatch.setattr(fitting, "_ITERATION_COUNT", 1)
    monkeypatch.setattr(fitting, "_PARTICLE_COUNT", 6)


def make_rings_cohort(seed, row_count, edges=(1.2,)):
    """Return concentric classes, which are not linearly separable."""
    points = np.random.default_rng(seed).normal(size=(row_count, 2))
    return make_numeric_cohort(points * [1, 1000], np.digitize(np.hypot(*points.T), edges))


def measure_accuracy(model, cohort):
    return np.mean(model.predict_proba(cohort.predictors).argmax(axis=1) == cohort.outcome.codes)


def test_svm_learns_nonlinear_boundary_and_notes_optimistic_score():
    model = fit_method(SVM, make_rings_cohort(1, 120))
    assert measure_accuracy(model, make_rings_cohort(2, 1000)) > 0.92
    assert "optimistic" in model.notes[-1]
    assert len(model.rules) == 0


def test_svm_classifies_three_classes(small_swarm):
    model, held_out = (
        fit_method(SVM, make_rings_cohort(1, 200, (0.9, 1.5))),
        make_rings_cohort(2, 500, (0.9, 1.5)),
    )
    assert model.predict_proba(held_out.predictors).sum(axis=1) == pytest.approx(1)
    assert measure_accuracy(model, held_out) > 0.85


def test_decision_values_match_scikit_learn_rbf_kernel(small_swarm, monkeypatch):
    monkeypatch.setattr(fitting, "tune_hyperparameters", lambda *_: ((2.0, -1.0), 1.0))
    cohort, held_out = make_rings_cohort(1, 80), make_rings_cohort(2, 50).predictors
    model = fit_method(SVM, cohort)
    reference = SVC(C=4, gamma=0.5, class_weight="balanced")
    reference.fit(model.encoder.transform(cohort.predictors), cohort.outcome.codes)
    expected = reference.decision_function(model.encoder.transform(held_out))
    assert model.compute_decision_values(held_out)[:, 0] == pytest.approx(expected, abs=0.01)


def test_mean_risk_matches_rare_event_rate(small_swarm):
    rng = np.random.default_rng(1)
    points = rng.normal(size=(3300, 2))
    cohort = make_numeric_cohort(
        points, rng.random(3300) < 1 / (1 + np.exp(2.5 - 1.5 * points[:, 0]))
    )
    held_out = cohort.take(np.arange(300, 3300))
    risks = fit_method(SVM, cohort.take(np.arange(300))).predict_proba(held_out.predictors)[:, 1]
    assert risks.mean() == pytest.approx(held_out.outcome.codes.mean(), abs=0.04)
    assert roc_auc_score(held_out.outcome.codes, risks) > 0.7


def test_large_cohort_is_subsampled_with_warning(small_swarm, monkeypatch):
    monkeypatch.setattr(method, "MAX_TUNING_ROWS", 50)
    monkeypatch.setattr(method, "MAX_TRAINING_ROWS", 100)
    assert SVM.get_runtime_warning(make_rings_cohort(1, 50)) is None
    assert "fitted on all" in SVM.get_runtime_warning(make_rings_cohort(1, 100))
    assert "fitted on at most 100" in SVM.get_runtime_warning(make_rings_cohort(1, 400))
    assert (
        "a random 50 tuned the SVM and 100 fitted it"
        in fit_method(SVM, make_rings_cohort(1, 400)).notes[0]
    )


def test_encoder_maps_missing_values_and_unknown_labels_to_zero():
    encoder = FeatureEncoder.from_dataset(
        Dataset.from_columns(
            Column.from_numbers("age", [40, 60, np.nan]),
            Column.from_numbers("empty", [np.nan] * 3),
            Column.from_labels("pain", ["a", "b", None]),
        )
    )
    held_out = Dataset.from_columns(
        Column.from_numbers("age", [70, np.nan]), Column.from_labels("pain", ["b", "c"], "abc")
    )
    assert encoder.transform(held_out) == pytest.approx(np.array([[2, 0, 1], [0, 0, 0]]))


@pytest.mark.parametrize(
    ("numbers", "classes"),
    [
        ([[1], [2]], [0, 1]),
        ([[np.nan]] * 4, [0, 1, 0, 1]),
        ([[1], [2], [3], [4], [5]], [0, 0, 1, 1, 3]),
    ],
)
def test_degenerate_data_gives_valid_probabilities(small_swarm, numbers, classes):
    cohort = make_numeric_cohort(numbers, classes)
    assert fit_method(SVM, cohort).predict_proba(cohort.predictors).sum(axis=1) == pytest.approx(1)


def test_single_patient_or_single_class_raises_user_error():
    with pytest.raises(UserError, match="two classes"):
        fit_method(SVM, make_numeric_cohort([[1], [2]], [1, 1]))
    with pytest.raises(UserError, match="two patients"):
        fit_method(SVM, replace(make_numeric_cohort([[1], [2]], [0, 1]), groups=np.zeros(2, int)))


def test_fit_can_be_cancelled():
    progress = Progress(lambda fraction, _: fraction > 0.01 and progress.cancel())
    with pytest.raises(Cancelled):
        fit_method(SVM, make_rings_cohort(1, 60), progress=progress)
