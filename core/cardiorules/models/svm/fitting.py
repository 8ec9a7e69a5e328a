"""SVM hyperparameter tuning by particle swarm, and probability calibration."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler

from cardiorules.arrays import FloatArray
from cardiorules.cluster import dispatch_subtasks
from cardiorules.data.cohort import Cohort
from cardiorules.data.dataset import Dataset
from cardiorules.errors import UserError
from cardiorules.evaluation.splitters import count_patients
from cardiorules.models.base import Classifier
from cardiorules.models.svm.encoding import FeatureEncoder, compute_squared_distances
from cardiorules.models.svm.solver import FOLD_COUNT, DualSolution, SvmProblem
from cardiorules.progress import Progress
from cardiorules.stats.particle_swarm import ParticleSwarm, SortKey

_PARTICLE_COUNT = 20
_ITERATION_COUNT = 30
# Positions are (log2 C, log2 γ).
_LOWER_BOUNDS, _UPPER_BOUNDS = np.array([-5.0, -15.0]), np.array([15.0, 3.0])
# Positions are scored at the nearest grid point, so a converged swarm only hits the cache. A finer
# grid would change few predictions.
_GRID_STEP = 0.5
_BATCH_CELLS = 1 << 20

Hyperparameters = tuple[float, float]


@dataclass(frozen=True, eq=False)
class SvmModel(Classifier):
    """A fitted SVM. It is never saved, because `support_vectors` holds patient data."""

    encoder: FeatureEncoder
    support_vectors: FloatArray
    gamma: float
    dual_solution: DualSolution
    calibration: Pipeline
    class_count: int
    notes: tuple[str, ...] = ()

    def predict_proba(self, data: Dataset) -> FloatArray:
        probabilities = np.zeros((len(data), self.class_count))
        if len(data):
            probabilities[:, self.calibration.classes_] = self.calibration.predict_proba(
                self.compute_decision_values(data)
            )
        return probabilities

    def compute_decision_values(self, data: Dataset) -> FloatArray:
        """Return each row's signed distance from each one-vs-rest decision boundary."""
        decision_values = np.empty((len(data), len(self.dual_solution.intercepts)))
        batch_size = max(_BATCH_CELLS // max(*self.support_vectors.shape, 1), 1)
        for start in range(0, len(data), batch_size):
            row_indices = np.arange(start, min(start + batch_size, len(data)))
            kernel = compute_squared_distances(
                self.encoder.transform(data.take(row_indices)), self.support_vectors
            )
            kernel *= -self.gamma
            decision_values[row_indices] = (
                np.exp(kernel, out=kernel) @ self.dual_solution.coefficients
            )
        return decision_values + self.dual_solution.intercepts


def fit_svm(
    tuning_cohort: Cohort,
    training_cohort: Cohort,
    notes: tuple[str, ...],
    seed: int,
    progress: Progress,
) -> SvmModel:
    """Tune C and γ on `tuning_cohort`, then fit and calibrate on `training_cohort`."""
    present_classes = np.flatnonzero(training_cohort.class_totals)
    if len(present_classes) < 2 or count_patients(tuning_cohort) < 2:
        raise UserError(
            "An SVM needs at least two patients and two classes among the training rows. Use more "
            "patients, or test on the training set."
        )
    target_classes = present_classes[1:] if len(present_classes) == 2 else present_classes
    encoder = FeatureEncoder.from_dataset(training_cohort.predictors)
    progress.report(0.0, "Tuning the SVM")
    tuning_problem = SvmProblem.from_cohort(
        tuning_cohort, encoder.transform(tuning_cohort.predictors), target_classes, seed
    )
    (log_cost, log_gamma), score = tune_hyperparameters(
        tuning_problem, seed, progress.create_subtask(0.9)
    )
    cost, gamma = 2**log_cost, 2**log_gamma

    points = encoder.transform(training_cohort.predictors)
    problem = SvmProblem.from_cohort(training_cohort, points, target_classes, seed)
    kernel = problem.compute_kernel(gamma)
    calibration = make_pipeline(StandardScaler(), LogisticRegression(max_iter=1000)).fit(
        problem.predict_out_of_fold(kernel, cost, progress.create_subtask(0.08)),
        problem.classes,
        logisticregression__sample_weight=training_cohort.weights,
    )
    solution = problem.fit(kernel, cost, np.arange(len(training_cohort)), progress)
    is_support = solution.coefficients.any(axis=1)
    tuning_note = (
        f"The swarm chose C = {cost:.4g} and γ = {gamma:.4g}. Its own best score, a balanced "
        f"accuracy of {score:.1%} over {FOLD_COUNT} folds of the training rows, is optimistic: "
        "it is the best of many tries on the same rows."
    )
    return SvmModel(
        encoder,
        points[is_support],
        gamma,
        DualSolution(solution.coefficients[is_support], solution.intercepts),
        calibration,
        len(training_cohort.classes),
        (*notes, tuning_note),
    )


def tune_hyperparameters(
    problem: SvmProblem, seed: int, progress: Progress
) -> tuple[Hyperparameters, float]:
    """Return the best (log2 C, log2 γ) found and its score. Ties go to the smaller C."""
    score_cache: dict[Hyperparameters, float] = {}

    def score_positions(positions: FloatArray, remaining_iterations: int) -> list[SortKey]:
        candidates = [_snap_to_grid(position) for position in positions]
        uncached = [
            candidate for candidate in dict.fromkeys(candidates) if candidate not in score_cache
        ]
        subtask = progress.create_subtask(1 / (_ITERATION_COUNT + 1))
        score_cache.update(
            zip(
                uncached,
                dispatch_subtasks(_score_candidate, problem, uncached, subtask),
                strict=True,
            )
        )
        subtask.report(1.0)
        return [(-score_cache[candidate], *candidate) for candidate in candidates]

    rng = np.random.default_rng(seed)
    max_velocity = 0.2 * (_UPPER_BOUNDS - _LOWER_BOUNDS)
    swarm = ParticleSwarm(
        inertias=np.linspace(0.9, 0.4, _ITERATION_COUNT).tolist(),
        acceleration=2.0,
        max_velocity=max_velocity,
        max_stalled_iterations=_ITERATION_COUNT,
        update_positions=lambda positions, velocities: np.clip(
            positions + velocities, _LOWER_BOUNDS, _UPPER_BOUNDS
        ),
    )
    positions = rng.uniform(_LOWER_BOUNDS, _UPPER_BOUNDS, (_PARTICLE_COUNT, 2))
    velocities = rng.uniform(-max_velocity, max_velocity, positions.shape)
    best = _snap_to_grid(swarm.minimize(positions, velocities, score_positions, rng))
    return best, score_cache[best]


def _snap_to_grid(position: FloatArray) -> Hyperparameters:
    log_cost, log_gamma = (np.round(position / _GRID_STEP) * _GRID_STEP).tolist()
    return log_cost, log_gamma


def _score_candidate(problem: SvmProblem, candidate: Hyperparameters, progress: Progress) -> float:
    log_cost, log_gamma = candidate
    decision_values = problem.predict_out_of_fold(
        problem.compute_kernel(2**log_gamma), 2**log_cost, progress
    )
    return round(problem.compute_balanced_accuracy(decision_values), 12)
