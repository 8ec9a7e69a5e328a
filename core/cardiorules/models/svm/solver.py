"""One-vs-rest fitting of scikit-learn's SVM on a precomputed kernel."""

from __future__ import annotations

import warnings
from dataclasses import dataclass

import numpy as np
from sklearn import config_context
from sklearn.svm import SVC

from cardiorules.arrays import FloatArray, IntArray
from cardiorules.data.cohort import Cohort
from cardiorules.evaluation.splitters import KFoldSplitter, Split
from cardiorules.models.svm.encoding import compute_squared_distances
from cardiorules.progress import Progress

FOLD_COUNT = 5
# The solver cannot be interrupted, and with a large C on noisy rows it would run for minutes. A fit
# that reaches the limit is scored as it is, so the convergence warning is suppressed.
_MAX_ITERATIONS = 50_000
_CONVERGENCE_WARNING = rf"Solver terminated early \(max_iter={_MAX_ITERATIONS}\)"


@dataclass(frozen=True, eq=False)
class DualSolution:
    """Decision values are `kernel @ coefficients + intercepts`, with one kernel column per training
    row.
    """

    coefficients: FloatArray
    intercepts: FloatArray


@dataclass(frozen=True, eq=False)
class SvmProblem:
    """Precomputed training data, shared by all values of C and γ."""

    squared_distances: FloatArray
    classes: IntArray
    weights: FloatArray
    """Row weights, scaled to equal class totals so that a rare class is not ignored."""
    target_classes: IntArray
    """The classes with a one-vs-rest classifier. With two classes, only the second."""
    splits: tuple[Split, ...]

    @classmethod
    def from_cohort(
        cls, cohort: Cohort, points: FloatArray, target_classes: IntArray, seed: int
    ) -> SvmProblem:
        warnings.filterwarnings("ignore", _CONVERGENCE_WARNING)
        classes = cohort.outcome.codes.astype(np.intp)
        totals = np.where(cohort.class_totals > 0, cohort.class_totals, 1.0)
        weights = cohort.row_weights / totals[classes]
        splits = tuple(KFoldSplitter(FOLD_COUNT).split(cohort, seed))
        distances = compute_squared_distances(points, points)
        return cls(distances, classes, weights / weights.mean(), target_classes, splits)

    def compute_kernel(self, gamma: float) -> FloatArray:
        kernel = -gamma * self.squared_distances
        return np.exp(kernel, out=kernel)

    def fit(
        self, kernel: FloatArray, cost: float, row_indices: IntArray, progress: Progress
    ) -> DualSolution:
        """Fit one classifier per target class on `row_indices` only."""
        row_indices = row_indices[self.weights[row_indices] > 0]
        train_kernel = kernel.take(row_indices, axis=0).take(row_indices, axis=1)
        coefficients = np.zeros((len(kernel), len(self.target_classes)))
        intercepts = np.zeros(len(self.target_classes))
        for target_index, target in enumerate(self.target_classes):
            progress.raise_if_cancelled()
            is_target = self.classes[row_indices] == target
            if is_target.all() or not is_target.any():
                intercepts[target_index] = 1.0 if is_target.any() else -1.0
                continue
            svm = SVC(C=cost, kernel="precomputed", max_iter=_MAX_ITERATIONS, random_state=0)
            with config_context(assume_finite=True, skip_parameter_validation=True):
                svm.fit(train_kernel, is_target, self.weights[row_indices])
            coefficients[row_indices[svm.support_], target_index] = svm.dual_coef_[0]
            intercepts[target_index] = svm.intercept_[0]
        return DualSolution(coefficients, intercepts)

    def predict_out_of_fold(
        self, kernel: FloatArray, cost: float, progress: Progress
    ) -> FloatArray:
        """Return each row's out-of-fold decision values."""
        decision_values = np.empty((len(kernel), len(self.target_classes)))
        for completed_count, (train, test) in enumerate(self.splits, 1):
            solution = self.fit(kernel, cost, train, progress)
            decision_values[test] = kernel[test] @ solution.coefficients + solution.intercepts
            progress.report(completed_count / len(self.splits))
        return decision_values

    def compute_balanced_accuracy(self, decision_values: FloatArray) -> float:
        if len(self.target_classes) == 1:
            is_correct = (decision_values[:, 0] > 0) == (self.classes == self.target_classes[0])
        else:
            is_correct = self.target_classes[decision_values.argmax(axis=1)] == self.classes
        return float(np.average(is_correct, weights=self.weights))
