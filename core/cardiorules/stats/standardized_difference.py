"""Absolute standardized differences between two groups, as in a baseline table."""

from __future__ import annotations

import math

import numpy as np

from cardiorules.arrays import FloatArray, IntArray


def compute_mean_difference(
    values: FloatArray, first_counts: IntArray, second_counts: IntArray
) -> float:
    """Return |difference of means| / root mean sample variance, from the counts of `values`.

    The result is NaN if a group has fewer than two observations, or if all are equal.
    """
    if min(first_counts.sum(), second_counts.sum()) < 2:
        return math.nan
    # Scaling keeps the squares finite, and does not change the result.
    values = values / (np.abs(values).max() or 1.0)
    means, variances = [], []
    for counts in (first_counts, second_counts):
        means.append(float(counts / counts.sum() @ values))
        variances.append(float(counts @ (values - means[-1]) ** 2 / (counts.sum() - 1)))
    difference, deviation = abs(means[0] - means[1]), math.sqrt(sum(variances) / 2)
    if not deviation:
        return math.inf if difference else math.nan
    return difference / deviation


def compute_proportion_difference(first_counts: IntArray, second_counts: IntArray) -> float:
    """Return the Mahalanobis distance between two groups' level proportions.

    With two levels it equals |p − q| / sqrt((p(1 − p) + q(1 − q)) / 2). The result is NaN if a
    group is empty or only one level occurs, and infinite if the groups share no level.
    """
    is_present = first_counts + second_counts > 0
    if not first_counts.any() or not second_counts.any() or is_present.sum() < 2:
        return math.nan
    if not np.minimum(first_counts, second_counts).any():
        return math.inf
    first, second = (
        counts[is_present][1:] / counts.sum() for counts in (first_counts, second_counts)
    )
    covariance = (np.diag(first + second) - np.outer(first, first) - np.outer(second, second)) / 2
    return math.sqrt((first - second) @ np.linalg.solve(covariance, first - second))
