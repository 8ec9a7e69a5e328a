"""Conversion of fitted teachers, which refer to their training rows, to a standalone model."""

from __future__ import annotations

import numpy as np

from cardiorules.arrays import FloatArray
from cardiorules.data.anonymity import MIN_PATIENT_COUNT
from cardiorules.models.additive_model import AdditiveModel, LogOdds, Shape, ShapeInteraction
from cardiorules.models.tree.binning import BinnedColumn
from cardiorules.models.tree.distillation import Distillation
from cardiorules.models.tree.interactions import BinIndicator
from cardiorules.models.tree.teacher import compute_bin_medians


def to_additive_model(distillation: Distillation) -> AdditiveModel | None:
    """Return the teachers of `distillation` as one model; None if it has no teacher."""
    log_odds = {
        code: LogOdds(
            teacher.intercept,
            tuple(_to_smooth_shape(bins, effect) for bins, effect in teacher.effects.items()),
            tuple(
                ShapeInteraction(coefficient, *map(_to_step_shape, pair.indicators))
                for pair, coefficient in teacher.interactions
            ),
        )
        for code, teacher in distillation.teachers.items()
    }
    is_class_present = distillation.sample.outcome.level_counts > 0
    return AdditiveModel(log_odds, is_class_present) if log_odds else None


def _to_smooth_shape(bins: BinnedColumn, bin_values: FloatArray) -> Shape:
    """Return the shape that has each bin's value at the bin's median."""
    column, missing_value = bins.column, float(bin_values[-1])
    if not bins.is_ordered:
        values = np.where(column.level_counts > 0, bin_values[bins.level_bins[:-1]], 0.0)
        return Shape(column.name, None, values[: len(column.attribute.values)], missing_value)
    knots, values = _drop_repeated_knots(compute_bin_medians(bins), bin_values[:-1])
    if len(knots) > 2:
        # The most extreme values could identify a patient, so the curve ends before them.
        counts = column.level_counts.cumsum()
        margin = min(MIN_PATIENT_COUNT, counts[-1] // 4)
        low, high = column.levels[counts.searchsorted([max(margin, 1), counts[-1] - margin])]
        if low < high:
            inner = np.minimum(np.maximum(knots, low), high)
            knots, values = _drop_repeated_knots(inner, np.interp(inner, knots, values))
    return Shape(column.name, knots, values, missing_value)


def _drop_repeated_knots(knots: FloatArray, values: FloatArray) -> tuple[FloatArray, FloatArray]:
    """Keep the first of each run of equal `knots`, which are ascending."""
    is_first = np.ones(len(knots), np.bool_)
    is_first[1:] = knots[1:] != knots[:-1]
    return knots[is_first], values[is_first]


def _to_step_shape(indicator: BinIndicator) -> Shape:
    """Return the centred `indicator`, which jumps at its threshold."""
    bins, values = indicator.bins, indicator.centered_values
    edge_indices = np.flatnonzero(np.diff(values[:-1]))
    if not (bins.is_ordered and len(edge_indices) == 1 and np.isfinite(bins.edges).all()):
        return _to_smooth_shape(bins, values)
    index = edge_indices[0]
    edge = bins.edges[index]
    margin = 1e-9 * (abs(edge) or np.ptp(compute_bin_medians(bins)))
    knots = edge + margin * (np.arange(2) - bins.is_strict[index])
    return Shape(bins.column.name, knots, values[index : index + 2], float(values[-1]))
