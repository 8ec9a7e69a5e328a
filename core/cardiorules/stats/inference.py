"""Vectorized 95% confidence intervals and exact tests, and the corrected resampled t-test."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from cardiorules.arrays import FloatArray, IntArray

Z_95 = 1.959963984540054
SIGNIFICANCE_LEVEL = 0.05


class EstimateArray(NamedTuple):
    """Values with their 95% limits. NaN is undefined."""

    value: FloatArray
    low: FloatArray
    high: FloatArray


def compute_ratio(numerator: ArrayLike, denominator: ArrayLike) -> FloatArray:
    """Divide elementwise without warnings: positive/0 is infinite and 0/0 is NaN."""
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.asarray(np.true_divide(numerator, denominator), np.float64)


def compute_wilson_interval(successes: ArrayLike, trials: ArrayLike) -> EstimateArray:
    """Return `successes / trials` with Wilson's score interval."""
    proportion, shrinkage = compute_ratio(successes, trials), compute_ratio(Z_95 * Z_95, trials)
    with np.errstate(invalid="ignore"):
        centre = (proportion + shrinkage / 2) / (1 + shrinkage)
        half_width = np.sqrt(shrinkage * (proportion * (1 - proportion) + shrinkage / 4)) / (
            1 + shrinkage
        )
    return EstimateArray(
        proportion,
        np.clip(centre - half_width, 0, proportion),
        np.clip(centre + half_width, proportion, 1),
    )


def compute_wilson_size(estimates: EstimateArray) -> FloatArray:
    """Return the number of trials whose Wilson interval is as wide; 0 for an undefined estimate.

    This gives the effective size behind an estimate from weighted or censored rows.
    """
    value, low, high = estimates
    limit = np.where(value < 0.5, high, low)
    sizes = compute_ratio(Z_95**2 * limit * (1 - limit), (limit - value) ** 2)
    return np.where(np.isfinite(sizes), sizes, 0.0)


def compute_risk_ratio(
    events: FloatArray, total: FloatArray, other_events: FloatArray, other_total: FloatArray
) -> EstimateArray:
    """Return the risk ratio with Katz's log interval, adding 0.5 to each cell if any is zero."""
    value = compute_ratio(compute_ratio(events, total), compute_ratio(other_events, other_total))
    cells = np.stack([events, total - events, other_events, other_total - other_events])
    a, b, c, d = cells + 0.5 * (cells == 0).any(axis=0)
    centre = np.where(np.isnan(value), np.nan, a / (a + b) / (c / (c + d)))
    error_factor = np.exp(Z_95 * np.sqrt(1 / a - 1 / (a + b) + 1 / c - 1 / (c + d)))
    return EstimateArray(
        value, np.minimum(centre / error_factor, value), np.maximum(centre * error_factor, value)
    )


def compute_fisher_p_values(
    successes: IntArray,
    sample_sizes: IntArray,
    total_successes: IntArray,
    population_size: IntArray | int,
) -> FloatArray:
    """Return one-sided p-values of Fisher's exact test.

    Each is the probability of at least `successes` in a sample of `sample_sizes` drawn from
    `population_size` patients. scipy.stats provides this, but importing it would double the run
    time of a small study.
    """
    mean = sample_sizes * total_successes / np.maximum(population_size, 1)
    # Terms further than this from the largest term are below floating-point precision.
    window_radius = (12 * np.sqrt(np.minimum(mean, sample_sizes - mean)) + 30).astype(np.intp)
    first = np.maximum(successes, mean.astype(np.intp) - window_radius)
    last = np.minimum(
        np.minimum(sample_sizes, total_successes),
        np.maximum(successes, mean.astype(np.intp)) + window_radius,
    )
    term_counts = last - first + 1
    test_indices = np.repeat(np.arange(len(successes)), term_counts)
    x = (
        np.arange(len(test_indices))
        + (first - (np.cumsum(term_counts) - term_counts))[test_indices]
    )
    log_factorial = np.append(
        0.0, np.cumsum(np.log(np.arange(1, np.max(population_size, initial=0) + 1)))
    )

    def log_choose(n: IntArray | int, k: IntArray) -> FloatArray:
        return np.asarray(log_factorial[n] - log_factorial[k] - log_factorial[n - k])

    n, k = sample_sizes[test_indices], total_successes[test_indices]
    size = np.broadcast_to(population_size, len(successes))[test_indices]
    terms = np.exp(log_choose(k, x) + log_choose(size - k, n - x) - log_choose(size, n))
    return np.minimum(np.bincount(test_indices, terms, len(successes)), 1.0)


def adjust_holm(p_values: FloatArray) -> FloatArray:
    """Adjust `p_values` for multiple comparisons by Holm's step-down method."""
    order = np.argsort(p_values, kind="stable")
    adjusted = np.empty(len(order))
    adjusted[order] = np.maximum.accumulate(p_values[order] * np.arange(len(order), 0, -1))
    return np.minimum(adjusted, 1.0)


def compute_corrected_t_test(differences: FloatArray, test_train_ratio: float) -> float:
    """Return the two-sided p-value of Nadeau and Bengio's corrected resampled t-test.

    Splits share most of their training rows, so the uncorrected test has too many false positives.
    """
    from scipy.special import stdtr

    differences = differences[~np.isnan(differences)]
    split_count = len(differences)
    if split_count < 2:
        return math.nan
    mean, variance = abs(differences.mean()), differences.var(ddof=1)
    if variance < 1e-24:
        # With zero variance, fall back to the sign test.
        return 1.0 if mean < 1e-12 else 0.5 ** (split_count - 1)
    return float(
        2
        * stdtr(split_count - 1, -mean / math.sqrt((1 / split_count + test_train_ratio) * variance))
    )
