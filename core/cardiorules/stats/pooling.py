"""The covariance of regression coefficients: cluster-robust, and pooled by Rubin's rules."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from cardiorules.arrays import FloatArray, IntArray
from cardiorules.stats.survival import ChiSquaredTest


class RegressionFit(NamedTuple):
    coefficients: FloatArray
    """NaN for a coefficient that the data does not determine."""
    covariance: FloatArray
    is_firth: bool = False


class PooledFit(NamedTuple):
    """The fits to one or more imputed copies of the data, combined by Rubin's rules."""

    coefficients: FloatArray
    covariance: FloatArray
    """The total covariance."""
    between_covariance: FloatArray
    """The part of `covariance` that is due to the missing values."""
    fit_count: int
    is_firth: bool

    @classmethod
    def from_fits(cls, fits: Sequence[RegressionFit]) -> PooledFit:
        coefficients, count = np.array([fit.coefficients for fit in fits]), len(fits)
        deviations = coefficients - coefficients.mean(axis=0)
        between = (1 + 1 / count) * deviations.T @ deviations / max(count - 1, 1)
        total = np.mean([fit.covariance for fit in fits], axis=0) + between
        is_firth = any(fit.is_firth for fit in fits)
        return cls(coefficients.mean(axis=0), total, between, count, is_firth)

    def estimate_contrast(
        self, indices: IntArray, factors: FloatArray
    ) -> tuple[float, float, float]:
        """Return `factors @ coefficients[indices]`, its standard error and degrees of freedom."""
        block = np.ix_(indices, indices)
        variance = abs(float(factors @ self.covariance[block] @ factors))
        between = float(factors @ self.between_covariance[block] @ factors)
        degrees_of_freedom = math.inf
        if between > 1e-9 * variance:
            degrees_of_freedom = (self.fit_count - 1) * (variance / between) ** 2
        return float(factors @ self.coefficients[indices]), math.sqrt(variance), degrees_of_freedom

    def run_wald_test(self, indices: IntArray) -> ChiSquaredTest:
        """Test that the coefficients at `indices` are all 0."""
        values, covariance = self.coefficients[indices], self.covariance[np.ix_(indices, indices)]
        if not (np.isfinite(covariance).all() and (covariance.diagonal() > 0).all()):
            return ChiSquaredTest(math.nan, len(values))
        errors = np.sqrt(covariance.diagonal())
        precision = np.linalg.pinv(covariance / np.outer(errors, errors))
        return ChiSquaredTest(float(values / errors @ precision @ (values / errors)), len(values))


def compute_robust_covariance(
    covariance: FloatArray, scores: FloatArray, clusters: IntArray
) -> FloatArray:
    """Return the sandwich estimate, with the usual correction for few clusters and many terms.

    `covariance` is the model-based one, and `scores` has shape (term_count, row_count).
    """
    term_count, row_count = scores.shape
    cluster_count = np.count_nonzero(np.bincount(clusters))
    if cluster_count < 2 or row_count <= term_count or not term_count:
        return covariance
    influences = covariance @ np.array([np.bincount(clusters, values) for values in scores])
    correction = cluster_count / (cluster_count - 1) * (row_count - 1) / (row_count - term_count)
    return np.asarray(correction * influences @ influences.T)
