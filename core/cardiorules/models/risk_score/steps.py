"""The candidate steps of a risk score, oriented so that each one adds risk.

A measurement's steps all point one way, or away from one turning point if the data clearly shows a
U. With non-negative coefficients, any selection of them therefore gives clinical bands.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import product

import numpy as np

from cardiorules.arrays import BoolArray, FloatArray
from cardiorules.models.tree.binning import BinnedColumn
from cardiorules.models.tree.interactions import BinIndicator
from cardiorules.models.tree.teacher import TeacherModel

Step = tuple[BinIndicator, ...]
"""One indicator for a step in an attribute's bins, or two for a rule of two conditions."""

_MAX_STEPS = 400
_MIN_ROWS = 5
_MAX_ORDINAL_VALUES = 10
"""A numeric attribute with more distinct values is a continuous measurement."""
_U_THRESHOLD = 14.0
"""The chi-squared statistic by which a curve with one turn must beat a monotonic one."""
_MIN_U_FRACTION = 0.1
"""The same, as a fraction of the variation that the curve with one turn explains."""
_MIN_REVERSAL = 0.4
"""The log odds by which an interaction must reverse an attribute's direction to be a rule."""


def generate_steps(
    teacher: TeacherModel, residuals: FloatArray, information: FloatArray
) -> list[Step]:
    """Return the candidates, given each row's score residual and information under `teacher`."""
    steps = list(_iter_pair_steps(teacher))
    for bins in teacher.compute_importances():
        if len(steps) > _MAX_STEPS:
            break
        effects = teacher.effects[bins]
        if bins.is_ordered:
            masks = _list_ordered_masks(bins, effects, residuals, information)
        else:
            ranks = np.argsort(np.argsort(effects[:-1], kind="stable"))
            masks = np.append(ranks, -1) > np.arange(bins.value_bin_count - 1)[:, None]
        if bins.is_missing_informative:
            is_missing = np.arange(len(effects)) == bins.value_bin_count
            masks = np.concatenate([masks, [is_missing, ~is_missing]])
        row_counts = masks @ bins.row_counts
        min_rows = min(_MIN_ROWS, len(residuals) / 10)
        usable = np.minimum(row_counts, bins.modeled_row_count - row_counts) >= min_rows
        steps += [(BinIndicator(bins, bin_mask),) for bin_mask in masks[usable]]
    return steps


def generate_required_steps(
    teacher: TeacherModel,
    required: Sequence[BinnedColumn],
    steps: Sequence[Step],
    residuals: FloatArray,
    information: FloatArray,
) -> list[Step]:
    """Return candidates for the `required` attributes that have none among `steps`."""
    effects = {
        bins: teacher.effects.get(
            bins, bins.sum_by_bin(residuals) / (bins.sum_by_bin(information) + 1)
        )
        for bins in required
        if not find_attribute_steps(steps, bins)
    }
    return generate_steps(TeacherModel(0.0, effects, ()), residuals, information)


def find_attribute_steps(steps: Sequence[Step], bins: BinnedColumn) -> list[int]:
    """Return the indices of the `steps` that test `bins` alone."""
    return [index for index, step in enumerate(steps) if len(step) == 1 and step[0].bins is bins]


def find_conflicts(steps: Sequence[Step]) -> BoolArray:
    """Return a matrix of the pairs of steps that would enclose one value of a measurement."""
    conflicts = np.zeros((len(steps), len(steps)), np.bool_)
    indices_by_column: dict[BinnedColumn, list[int]] = {}
    for index, step in enumerate(steps):
        if len(step) == 1:
            indices_by_column.setdefault(step[0].bins, []).append(index)
    for bins, indices in indices_by_column.items():
        if _is_continuous(bins):
            masks = np.array([steps[index][0].bin_mask[:-1] for index in indices])
            values_below = (masks == masks[:, :1]) @ _count_distinct_values(bins)
            is_cut = masks[:, 0] != masks[:, -1]
            conflicts[np.ix_(indices, indices)] = (
                (np.abs(values_below[:, None] - values_below) < 2) & is_cut & is_cut[:, None]
            )
    return conflicts


def _iter_pair_steps(teacher: TeacherModel) -> Iterator[Step]:
    """Yield each quadrant of an interaction in which both conditions add risk."""
    for pair, coefficient in teacher.interactions:
        for signs in product((1, -1), repeat=2):
            step = tuple(
                indicator if sign > 0 else BinIndicator(indicator.bins, ~indicator.bin_mask)
                for indicator, sign in zip(pair.indicators, signs, strict=True)
            )
            signed_coefficient = coefficient * signs[0] * signs[1]
            if all(
                _keeps_direction(teacher, own, signed_coefficient * other.centered_values.max())
                for own, other in (step, step[::-1])
            ):
                yield step


def _keeps_direction(teacher: TeacherModel, indicator: BinIndicator, modifier: float) -> bool:
    """Return whether `indicator` adds risk overall, or clearly does after adding `modifier`."""
    bins, values = indicator.bins, indicator.centered_values
    if not bins.is_ordered or bins.value_bin_count < 3:
        return True
    weighted = bins.row_counts * values
    main_effect = weighted @ teacher.effects[bins] / max(float(weighted @ values), 1e-9)
    return bool(main_effect > 0 or main_effect + modifier > _MIN_REVERSAL)


def _list_ordered_masks(
    bins: BinnedColumn, effects: FloatArray, residuals: FloatArray, information: FloatArray
) -> BoolArray:
    """Return one bin mask for each edge: the side of that edge with the higher risk."""
    bin_count, sizes = bins.value_bin_count, bins.row_counts[:-1]
    positions = np.arange(bin_count)
    trend = (sizes * effects[:-1]) @ (positions - sizes @ positions / sizes.sum())
    is_rising = np.full(bin_count - 1, trend >= 0)
    if bin_count > 2:
        weights = bins.sum_by_bin(information)[:-1] + 1e-9
        partial_residuals = effects[:-1] + bins.sum_by_bin(residuals)[:-1] / weights
        if (directions := _find_turning_directions(partial_residuals, weights)) is not None:
            is_rising = directions
    masks = np.zeros((bin_count - 1, bin_count + 1), np.bool_)
    masks[:, :-1] = (positions > positions[:-1, None]) == is_rising[:, None]
    if _is_continuous(bins):
        return np.asarray(masks[masks[:, :-1] @ _count_distinct_values(bins) > 1])
    return masks


def _find_turning_directions(values: FloatArray, weights: FloatArray) -> BoolArray | None:
    """Return whether `values` rise at each edge if they clearly turn once, and otherwise None."""
    total = float(weights @ (values - weights @ values / weights.sum()) ** 2)
    if total < _U_THRESHOLD:
        return None
    # errors[0, k] is for a peak, rising over the first k bins; errors[1, k] is for a trough.
    errors = np.array(
        [
            _compute_isotonic_errors(sign * values, weights)
            + _compute_isotonic_errors(sign * values[::-1], weights[::-1])[::-1]
            for sign in (1, -1)
        ]
    )
    gain = errors[0, [0, -1]].min() - errors.min()
    if gain < max(_U_THRESHOLD, _MIN_U_FRACTION * (total - errors.min())):
        return None
    is_trough, bin_count = np.unravel_index(errors.argmin(), errors.shape)
    # The turn is at the more extreme of the two bins where the monotonic parts meet.
    turn = bin_count - ((values[bin_count - 1] < values[bin_count]) == bool(is_trough))
    return np.asarray((np.arange(len(values) - 1) < turn) != bool(is_trough))


def _compute_isotonic_errors(values: FloatArray, weights: FloatArray) -> FloatArray:
    """Return the squared error of the best non-decreasing fit to each prefix, from length 0."""
    blocks: list[tuple[float, float]] = []
    errors, error = [0.0], 0.0
    for value, value_weight in zip(values.tolist(), weights.tolist(), strict=True):
        mean, weight = value, value_weight
        while blocks and blocks[-1][0] > mean:
            other_mean, other_weight = blocks.pop()
            share = other_weight / (weight + other_weight)
            error += weight * share * (mean - other_mean) ** 2
            mean, weight = mean + share * (other_mean - mean), weight + other_weight
        blocks.append((mean, weight))
        errors.append(error)
    return np.array(errors)


def _is_continuous(bins: BinnedColumn) -> bool:
    return bins.is_ordered and int(np.count_nonzero(bins.column.level_counts)) > _MAX_ORDINAL_VALUES


def _count_distinct_values(bins: BinnedColumn) -> FloatArray:
    return np.bincount(
        bins.level_bins[:-1], bins.column.level_counts > 0, bins.value_bin_count
    ).astype(np.float64)
