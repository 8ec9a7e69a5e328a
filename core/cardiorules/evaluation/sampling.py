"""Subsampling of training rows, for computations that are too slow on a large cohort."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from cardiorules.arrays import FloatArray
from cardiorules.data.cohort import Cohort
from cardiorules.data.column import Column
from cardiorules.errors import UserError
from cardiorules.evaluation.splitters import HoldoutSplitter, count_patients

_MAX_ROWS = 40_000
_MAX_CELLS = 10_000_000
_MIN_ROWS = 2_000


def subsample_stratified(cohort: Cohort, max_rows: int, seed: int) -> Cohort:
    """Return a stratified sample of whole patients with about `max_rows` rows, or all rows."""
    if len(cohort) <= max_rows:
        return cohort
    (split,) = HoldoutSplitter(100 * max_rows / len(cohort)).split(cohort, seed)
    return cohort.take(split.train)


def subsample_cohort(cohort: Cohort, seed: int, fit_count: int = 1) -> tuple[Cohort, FloatArray]:
    """Return a sample of `cohort` and the row weights that make it representative.

    One unit of weight equals one patient, so neither repeated visits nor large row weights inflate
    the effective sample size. Frequent classes are downsampled and rare classes are kept whole.
    The sample size decreases with the column count and with `fit_count`.
    """
    total_weight = cohort.class_totals.sum()
    if not total_weight > 0:
        raise UserError("No training row has a weight above zero, so nothing can be learned.")
    scale = count_patients(cohort) / total_weight
    max_rows = min(_MAX_CELLS // max(len(cohort.predictors.columns), 1), _MAX_ROWS) // fit_count
    sampling_rates = _compute_sampling_rates(cohort, max(max_rows, _MIN_ROWS))
    if sampling_rates.min() < 1:
        draws = np.random.default_rng(seed).random(len(cohort), np.float32)
        is_sampled = draws < sampling_rates.astype(np.float32)[cohort.outcome.codes]
        cohort = cohort.take(np.flatnonzero(is_sampled))
        columns = tuple(map(Column.drop_unused_numbers, cohort.predictors.columns))
        cohort = replace(cohort, predictors=replace(cohort.predictors, columns=columns))
    weights = (scale * sampling_rates[cohort.outcome.level_counts > 0].max() / sampling_rates)[
        cohort.outcome.codes
    ]
    return cohort, weights if cohort.weights is None else weights * cohort.weights


def _compute_sampling_rates(cohort: Cohort, max_rows: int) -> FloatArray:
    """Return per-class rates that cap the large classes equally, for `max_rows` in total."""
    class_counts = cohort.outcome.level_counts
    sorted_counts = np.sort(class_counts)
    remaining = max_rows - np.cumsum(sorted_counts) + sorted_counts
    quota = (remaining / np.arange(len(class_counts), 0, -1)).max()
    rates: FloatArray = np.minimum(quota / np.maximum(class_counts, 1), 1.0)
    return rates
