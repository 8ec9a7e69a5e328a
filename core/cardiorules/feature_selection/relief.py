"""ReliefF (Kononenko 1994): how well each attribute tells near neighbours' classes apart."""

from __future__ import annotations

import math

import numpy as np
from numpy.typing import NDArray

from cardiorules.arrays import FloatArray, IntArray
from cardiorules.cluster import dispatch_subtasks
from cardiorules.data.cohort import Cohort
from cardiorules.data.column import Column
from cardiorules.evaluation.sampling import subsample_stratified
from cardiorules.evaluation.splitters import sample_one_row_per_patient
from cardiorules.feature_selection.base import FeatureSelection, SelectionTask
from cardiorules.progress import Progress

NEIGHBOUR_COUNT = 10
_SELECTED_PERCENT = 70
# The cost is rows² × attributes; this many comparisons take one or two seconds.
_MAX_COMPARISONS = 10**10
_MIN_SAMPLED_ROWS = 1000
_BATCH_COMPARISONS = 3 * 10**7

_KernelInputs = tuple[NDArray[np.float32], NDArray[np.float32], IntArray, FloatArray, FloatArray]


def select_by_relief(task: SelectionTask, progress: Progress) -> FeatureSelection:
    """Keep the 70% of attributes with the highest weights."""
    names = task.cohort.predictors.column_names
    # Use one row per patient: their other visits would otherwise be the nearest neighbours.
    patients = sample_one_row_per_patient(task.cohort, task.seed)
    max_rows = max(math.isqrt(_MAX_COMPARISONS // len(names)), _MIN_SAMPLED_ROWS)
    cohort = subsample_stratified(patients, max_rows, task.seed)
    weights = compute_relief_weights(cohort, progress)
    top_indices = np.argsort(-weights, kind="stable")[
        : (len(names) * _SELECTED_PERCENT + 50) // 100
    ]
    sample_note = (
        f"ReliefF weighed the attributes on a random sample of {len(cohort):,} of the "
        f"{len(task.cohort):,} training rows, one for each patient drawn."
    )
    return FeatureSelection(
        selected_names=tuple(names[index] for index in np.sort(top_indices)),
        candidate_names=names,
        weights=dict(zip(names, weights.tolist(), strict=True)),
        notes=(sample_note,) if len(cohort) < len(task.cohort) else (),
    )


def compute_relief_weights(cohort: Cohort, progress: Progress) -> FloatArray:
    """Return each predictor's weight, from −1 to 1. Distance ties are broken by row order."""
    sorted_cohort = cohort.take(np.argsort(cohort.outcome.codes, kind="stable"))
    columns = sorted_cohort.predictors.columns
    values = np.array([_scale_column(column) for column in columns], np.float32)
    missing_differences = np.array(
        [_compute_mean_difference(*pair) for pair in zip(columns, values, strict=True)]
    )
    weights = sorted_cohort.row_weights
    inputs: _KernelInputs = (
        values,
        missing_differences.astype(np.float32),
        np.append(0, np.cumsum(sorted_cohort.outcome.level_counts)),
        sorted_cohort.class_totals / weights.sum(),
        weights / weights.sum(),
    )
    batch_size = max(_BATCH_COMPARISONS // values.size, 1)
    spans = [
        (start, min(start + batch_size, len(cohort))) for start in range(0, len(cohort), batch_size)
    ]
    totals: FloatArray = np.sum(
        dispatch_subtasks(
            _compute_batch_weights, inputs, spans, progress, use_threads=len(spans) > 4
        ),
        axis=0,
    )
    return totals


def _compute_batch_weights(
    inputs: _KernelInputs, span: tuple[int, int], progress: Progress
) -> FloatArray:
    from cardiorules.feature_selection._relief_kernels import accumulate_weights

    attribute_count, row_count = inputs[0].shape
    totals = np.zeros(attribute_count)
    accumulate_weights(
        *inputs, *span, np.empty(row_count, np.float32), np.empty(NEIGHBOUR_COUNT, np.intp), totals
    )
    return totals


def _scale_column(column: Column) -> FloatArray:
    """Return numbers scaled to [0, 1], or label codes; a difference is then min(|x − y|, 1)."""
    if not column.type.is_ordered:
        return np.where(column.codes < 0, np.nan, column.codes)
    present = column.levels[column.level_counts > 0]
    if not len(present):
        return column.to_numbers()
    # Halve first, because the range of two finite floats can overflow.
    low, high = present[0] / 2, present[-1] / 2
    scaled: FloatArray = (column.to_numbers() / 2 - low) / (high - low or 1.0)
    return scaled


def _compute_mean_difference(column: Column, values: NDArray[np.float32]) -> float:
    """Return the mean difference between two non-missing values, used when a value is missing."""
    value_count = len(column) - column.missing_count
    if not column.missing_count or not value_count:
        return 0.0
    if not column.type.is_ordered:
        return float(1 - np.sum((column.level_counts / value_count) ** 2))
    ascending = np.sort(values)[:value_count]
    return float(2 * ascending @ (2 * np.arange(value_count) - value_count + 1) / value_count**2)
