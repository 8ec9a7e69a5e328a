"""Averaging a prediction over the likely values of a row's unknown attributes."""

from __future__ import annotations

import math
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import NamedTuple

import numpy as np

from cardiorules.arrays import BoolArray, FloatArray, IntArray
from cardiorules.data.column import Column
from cardiorules.data.dataset import Dataset
from cardiorules.models.value_distribution import AttributeCells, ValueDistribution

MAX_COMBINATIONS = 1024
"""Up to this many combinations of unknown cells are enumerated. Beyond it they are sampled."""
SAMPLE_SIZE = 256
"""The combinations sampled from each component."""

_BATCH_ROW_COUNT = 1 << 16


@dataclass(frozen=True, eq=False)
class Completions:
    """Copies of some rows, with each unknown value replaced by a possible one."""

    data: Dataset
    weights: FloatArray
    """Each copy's probability, up to a factor for each source row."""
    source_rows: IntArray
    starts: IntArray
    """For each of `source_rows`, the index of its first copy. A row's copies are adjacent."""

    def average_values(self, values: FloatArray) -> FloatArray:
        """Return each source row's weighted mean of the rows of `values` that are not NaN."""
        weights = np.where(np.isnan(values[:, :1]), 0, self.weights[:, None])
        low, high = (ufunc.reduceat(values, self.starts) for ufunc in (np.fmin, np.fmax))
        sums = np.add.reduceat(weights * np.nan_to_num(values), self.starts)
        means = sums / np.maximum(np.add.reduceat(weights, self.starts), 1e-300)
        # Clipping makes the mean of equal values exact, which preserves ties between rows.
        return np.asarray(means.clip(low, high))


class _Block(NamedTuple):
    """The completions of rows that have the same unknown attributes."""

    rows: IntArray
    attribute_indices: IntArray
    combinations: list[IntArray]
    """For each unknown attribute, its cell index in each combination."""
    weights: FloatArray
    """Shape (row_count, combination_count)."""


def average_predictions(
    predict: Callable[[Dataset], FloatArray], distribution: ValueDistribution | None, data: Dataset
) -> FloatArray:
    """Return `predict(data)`, with the mean over its completions for each incomplete row."""
    values = predict(data)
    for completions in iter_completions(distribution, data):
        values[completions.source_rows] = completions.average_values(predict(completions.data))
    return values


def average_additive_predictions(
    scores: FloatArray,
    compute_effects: Callable[[Column], FloatArray],
    link: Callable[[FloatArray], FloatArray],
    distribution: ValueDistribution | None,
    data: Dataset,
) -> FloatArray:
    """Return `average_predictions` for a model that is `link` of a sum of attributes' effects.

    `scores` holds each row's sum, in which a missing value has no effect, and `compute_effects`
    returns the effect in each row of a column. No completed row is built.
    """
    values = link(scores)
    if distribution is None or not (is_unknown := distribution.find_unknown(data)).any():
        return values
    rows = np.flatnonzero(is_unknown.any(axis=1))
    cell_effects = [
        compute_effects(cells.to_column(data[cells.name].attribute))
        for cells in distribution.attributes
    ]
    for block in _iter_blocks(distribution, data.take(rows), is_unknown[rows]):
        pairs = zip(block.attribute_indices.tolist(), block.combinations, strict=True)
        offsets = sum(cell_effects[index][cells] for index, cells in pairs)
        completed = link(scores[rows[block.rows], None] + offsets)
        totals = np.maximum(block.weights.sum(axis=1), 1e-300)
        values[rows[block.rows]] = (block.weights * completed).sum(axis=1) / totals
    return values


def iter_completions(
    distribution: ValueDistribution | None, data: Dataset, unknown_names: Collection[str] = ()
) -> Iterator[Completions]:
    """Yield the completions of the rows with unknown values, in batches of bounded size.

    A row's completions depend on that row alone. See `ValueDistribution.find_unknown` for
    `unknown_names`.
    """
    if distribution is None or not any(data[c.name].missing_count for c in distribution.attributes):
        return
    is_unknown = distribution.find_unknown(data, unknown_names)
    rows = np.flatnonzero(is_unknown.any(axis=1))
    if not len(rows):
        return
    data, is_unknown = data.take(rows), is_unknown[rows]
    blocks, row_count = [], 0
    for block in _iter_blocks(distribution, data, is_unknown):
        blocks.append(block)
        row_count += block.weights.size
        if row_count >= _BATCH_ROW_COUNT:
            yield _build_completions(distribution, data, rows, blocks)
            blocks, row_count = [], 0
    if blocks:
        yield _build_completions(distribution, data, rows, blocks)


def _iter_blocks(
    distribution: ValueDistribution, data: Dataset, is_unknown: BoolArray
) -> Iterator[_Block]:
    memberships = distribution.compute_memberships(data, is_unknown)
    patterns: dict[bytes, list[int]] = {}
    for row, pattern in enumerate(is_unknown):
        patterns.setdefault(pattern.tobytes(), []).append(row)
    sample_cells = cache(_sample_cells)
    sample_probabilities = np.eye(len(distribution.weights)).repeat(SAMPLE_SIZE, axis=1)
    for pattern_rows in patterns.values():
        indices = np.flatnonzero(is_unknown[pattern_rows[0]])
        attributes = [distribution.attributes[index] for index in indices.tolist()]
        if math.prod(len(cells.possible_cells) for cells in attributes) <= MAX_COMBINATIONS:
            combinations, probabilities = _list_combinations(attributes)
        else:
            combinations = [sample_cells(cells, index) for index, cells in enumerate(attributes)]
            probabilities = sample_probabilities
        size = _BATCH_ROW_COUNT // probabilities.shape[1] + 1
        for start in range(0, len(pattern_rows), size):
            rows = np.array(pattern_rows[start : start + size])
            weights = (memberships[rows, :, None] * probabilities).sum(axis=1)
            yield _Block(rows, indices, combinations, weights)


def _list_combinations(attributes: Sequence[AttributeCells]) -> tuple[list[IntArray], FloatArray]:
    """Return each attribute's cell in every combination, and their probabilities by component."""
    count = math.prod(len(cells.possible_cells) for cells in attributes)
    combinations, probabilities = [], np.ones((len(attributes[0].probabilities), count))
    positions = np.arange(count)
    for cells in attributes:
        positions, digits = np.divmod(positions, len(cells.possible_cells))
        combinations.append(cells.possible_cells[digits])
        probabilities *= cells.probabilities[:, combinations[-1]]
    return combinations, probabilities


def _sample_cells(cells: AttributeCells, index: int) -> IntArray:
    """Return `SAMPLE_SIZE` cells from each component, for a row's unknown attribute `index`."""
    bounds = cells.probabilities[:, cells.possible_cells].cumsum(axis=1)[:, :-1]
    digits = (_get_sample_quantiles(index)[:, None] >= bounds[:, None]).sum(axis=2)
    return np.asarray(cells.possible_cells[digits.ravel()])


@cache
def _get_sample_quantiles(index: int) -> FloatArray:
    """Return column `index` of a fixed Latin hypercube of `SAMPLE_SIZE` points.

    It is the ranks of a MINSTD sequence, which any language reproduces exactly.
    """
    state, keys = pow(48271, index * SAMPLE_SIZE, 2**31 - 1), []
    for _ in range(SAMPLE_SIZE):
        state = state * 48271 % (2**31 - 1)
        keys.append(state)
    return (np.argsort(np.argsort(keys)) + 0.5) / SAMPLE_SIZE


def _build_completions(
    distribution: ValueDistribution, data: Dataset, source_rows: IntArray, blocks: Sequence[_Block]
) -> Completions:
    rows = np.concatenate([block.rows for block in blocks])
    counts = np.concatenate([np.full(len(block.rows), block.weights.shape[1]) for block in blocks])
    batch = data.take(rows)
    # A model evaluates every level, which for each batch would take time quadratic in the rows.
    batch = batch.with_columns(*map(Column.drop_unused_numbers, batch.columns))
    copies = batch.take(np.arange(len(rows)).repeat(counts))
    extended = {
        index: distribution.attributes[index].add_cell_levels(
            copies[distribution.attributes[index].name]
        )
        for index in {index for block in blocks for index in block.attribute_indices.tolist()}
    }
    codes, start = {index: column.codes.copy() for index, (column, _) in extended.items()}, 0
    for block in blocks:
        end = start + block.weights.size
        for index, cells in zip(block.attribute_indices, block.combinations, strict=True):
            codes[index][start:end].reshape(block.weights.shape)[:] = extended[index][1][cells]
        start = end
    return Completions(
        copies.with_columns(
            *(replace(column, codes=codes[index]) for index, (column, _) in extended.items())
        ),
        np.concatenate([block.weights.ravel() for block in blocks]),
        source_rows[rows],
        counts.cumsum() - counts,
    )
