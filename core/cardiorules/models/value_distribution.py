"""The joint distribution of a model's attributes, over which unknown values are averaged.

Each attribute is divided into cells: its labels, or the intervals between the model's cut points.
The distribution is a mixture of a few components, within each of which the attributes are
independent, so a patient's known values determine how likely each unknown value is. It consists of
smoothed frequencies, and holds no row.
"""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from cardiorules.arrays import BoolArray, FloatArray, IntArray
from cardiorules.data.column import MISSING, Column
from cardiorules.data.dataset import Dataset
from cardiorules.data.schema import Attribute, Schema
from cardiorules.records.base import RecordError, to_divisor_array
from cardiorules.records.models import AttributeCellsRecord, ValueDistributionRecord
from cardiorules.stats.levels import argsort_stably

CutPoint = tuple[float, bool]
"""A threshold, and whether a value equal to it belongs to the lower cell."""

_MAX_CUT_POINTS = 24
_MAX_COMPONENTS = 4
_ROWS_PER_COMPONENT = 50
_MAX_FIT_ROWS = 4000
_EM_ITERATIONS = 12
_SMOOTHING_ROWS = 4.0
"""The weight of the overall frequencies in each component's, in rows."""
_DECIMALS = 6


@dataclass(frozen=True, eq=False)
class AttributeCells:
    """One attribute's cells. The last cell is "not measured", and is usually impossible."""

    name: str
    cut_points: tuple[CutPoint, ...] | None
    """Ascending. None for a nominal attribute, which has one cell per label."""
    probabilities: FloatArray
    """Shape (component_count, cell_count)."""

    @cached_property
    def possible_cells(self) -> IntArray:
        return np.flatnonzero(self.probabilities.any(axis=0))

    @property
    def has_not_measured(self) -> bool:
        """Whether a missing value is a finding of its own rather than unknown."""
        return bool(self.probabilities[:, -1].any())

    @cached_property
    def cell_values(self) -> FloatArray:
        """A number inside each interval: its midpoint, or a point beyond the outermost cut."""
        cuts = np.array([value for value, _ in self.cut_points or ()])
        if not len(cuts):
            return np.zeros(1)
        margin = (cuts[-1] / 2 - cuts[0] / 2) / len(cuts) or max(abs(cuts[0]) / 2, 0.5)
        return np.concatenate([cuts[:1] - margin, cuts[:-1] / 2 + cuts[1:] / 2, cuts[-1:] + margin])

    def find_cells(self, column: Column) -> IntArray:
        """Return each row's cell. A label that training never saw gets `MISSING`."""
        missing_cell = self.probabilities.shape[1] - 1
        if self.cut_points is None:
            codes = np.arange(len(column.levels))
            return column.map_levels(np.where(codes < missing_cell, codes, MISSING), missing_cell)
        level_cells = np.zeros(len(column.levels), np.intp)
        for value, is_in_lower_cell in self.cut_points:
            level_cells += column.levels > value if is_in_lower_cell else column.levels >= value
        return column.map_levels(level_cells, missing_cell)

    def to_column(self, attribute: Attribute) -> Column:
        """Return a column of `attribute` with one row for each cell."""
        if self.cut_points is None:
            return Column.from_codes(attribute, [*range(len(attribute.values)), MISSING])
        return Column.from_numbers(self.name, np.append(self.cell_values, np.nan), attribute.type)

    def add_cell_levels(self, column: Column) -> tuple[Column, IntArray]:
        """Return `column` with a level for each cell, and the code of each cell."""
        if self.cut_points is None:
            return column, np.append(np.arange(self.probabilities.shape[1] - 1), MISSING)
        levels = np.union1d(column.levels, self.cell_values)
        codes = column.map_levels(np.searchsorted(levels, column.levels), MISSING)
        cell_codes = np.append(np.searchsorted(levels, self.cell_values), MISSING)
        return Column(column.attribute, codes, levels), cell_codes


@dataclass(frozen=True, eq=False)
class ValueDistribution:
    weights: FloatArray
    """The probability of each component."""
    attributes: tuple[AttributeCells, ...]

    @property
    def not_measured_names(self) -> frozenset[str]:
        return frozenset(cells.name for cells in self.attributes if cells.has_not_measured)

    def find_unknown(self, data: Dataset, unknown_names: Collection[str] = ()) -> BoolArray:
        """Return shape (row_count, attribute_count): whether a value must be averaged over.

        A missing value that has a "not measured" cell is unknown only if in `unknown_names`.
        """
        mask = np.zeros((len(data), len(self.attributes)), np.bool_)
        for index, cells in enumerate(self.attributes):
            if len(cells.possible_cells) and (
                cells.name in unknown_names or not cells.has_not_measured
            ):
                mask[:, index] = data[cells.name].codes == MISSING
        return mask

    def compute_memberships(self, data: Dataset, is_unknown: BoolArray) -> FloatArray:
        """Return shape (row_count, component_count): the posterior given the known values."""
        memberships = np.tile(self.weights, (len(data), 1))
        for cells, is_skipped in zip(self.attributes, is_unknown.T, strict=True):
            row_cells = cells.find_cells(data[cells.name])
            likelihoods = cells.probabilities.T[row_cells]
            likelihoods[is_skipped | (row_cells == MISSING) | ~likelihoods.all(axis=1)] = 1
            memberships *= likelihoods
            memberships /= memberships.sum(axis=1, keepdims=True)
        return memberships

    def to_record(self) -> ValueDistributionRecord:
        return ValueDistributionRecord(
            self.weights.tolist(),
            [
                AttributeCellsRecord(cells.name, cells.cut_points, cells.probabilities.tolist())
                for cells in self.attributes
            ],
        )


def restore_distribution(
    record: ValueDistributionRecord | None, schema: Schema, path: str
) -> ValueDistribution | None:
    """Rebuild the distribution stored at `path`, raising `RecordError` if it is inconsistent."""
    if record is None:
        return None
    by_name, attributes = {attribute.name: attribute for attribute in schema}, []
    for index, item in enumerate(record.attributes):
        attribute, item_path = by_name.get(item.name), f"{path}.attributes[{index}]"
        if attribute is None or attribute.type.is_ordered == (item.cut_points is None):
            raise RecordError.from_field(item_path, f"{item.name!r} does not match the schema")
        value_count = len(attribute.values) if item.cut_points is None else len(item.cut_points) + 1
        shape = (len(record.weights), value_count + 1)
        probabilities = to_divisor_array(item.probabilities, shape, f"{item_path}.probabilities")
        attributes.append(AttributeCells(item.name, item.cut_points, probabilities))
    weights = to_divisor_array(record.weights, (len(record.weights),), f"{path}.weights")
    return ValueDistribution(weights, tuple(attributes))


def fit_distribution(
    data: Dataset,
    cut_points: Mapping[str, Collection[CutPoint]],
    risks: FloatArray,
    not_measured_names: Collection[str] = (),
) -> ValueDistribution:
    """Fit the columns of `data` by expectation-maximization, starting from strata of `risks`."""
    weights = np.ones(len(data)) if data.weights is None else data.weights
    rows = np.flatnonzero(weights)
    rows = rows[argsort_stably(risks[rows])]
    if len(rows) > _MAX_FIT_ROWS:
        rows = rows[np.linspace(0, len(rows) - 1, _MAX_FIT_ROWS).astype(np.intp)]
    weights = weights[rows] / weights[rows].mean()
    attributes = [_define_cells(column, cut_points.get(column.name, ())) for column in data.columns]
    if not attributes:
        return ValueDistribution(np.ones(1), ())
    sizes = np.array([cells.probabilities.shape[1] for cells in attributes])
    starts = sizes.cumsum() - sizes
    indicators = np.zeros((len(rows), sizes.sum()))
    for cells, start, size in zip(attributes, starts, sizes, strict=True):
        row_cells = cells.find_cells(data[cells.name].take(rows))
        is_known = (row_cells >= 0) & ((row_cells < size - 1) | (cells.name in not_measured_names))
        indicators[is_known, start + row_cells[is_known]] = 1

    def normalize_counts(counts: FloatArray) -> FloatArray:
        totals = np.add.reduceat(counts, starts, axis=-1).repeat(sizes, axis=-1)
        return np.asarray(counts / np.maximum(totals, 1e-300))

    prior_counts = _SMOOTHING_ROWS * normalize_counts(weights @ indicators)
    component_count = min(max(len(rows) // _ROWS_PER_COMPONENT, 1), _MAX_COMPONENTS)
    strata = ((weights.cumsum() - weights / 2) * component_count / len(rows)).astype(np.intp)
    memberships = (strata == np.arange(component_count)[:, None]) + 1e-3
    for _ in range(_EM_ITERATIONS):
        memberships *= weights / memberships.sum(axis=0)
        component_weights = memberships.sum(axis=1) / len(rows)
        probabilities = normalize_counts(memberships @ indicators + prior_counts)
        log_likelihoods = np.log(probabilities + 1e-300) @ indicators.T
        log_likelihoods -= log_likelihoods.max(axis=0)
        memberships = np.exp(log_likelihoods) * component_weights[:, None]
    tables = np.split(_round_probabilities(probabilities), starts[1:], axis=1)
    return ValueDistribution(
        _round_probabilities(component_weights),
        tuple(
            replace(cells, probabilities=table)
            for cells, table in zip(attributes, tables, strict=True)
        ),
    )


def _round_probabilities(probabilities: FloatArray) -> FloatArray:
    """Round to `_DECIMALS`, keeping a possible value possible."""
    floors = (probabilities > 0) * 10.0**-_DECIMALS
    return np.asarray(np.maximum(probabilities.round(_DECIMALS), floors))


def _define_cells(column: Column, cut_points: Collection[CutPoint]) -> AttributeCells:
    """Return the cells of `column`, with placeholder probabilities."""
    if not column.type.is_ordered:
        return AttributeCells(column.name, None, np.zeros((1, len(column.attribute.values) + 1)))
    cuts: Sequence[CutPoint] = sorted(set(cut_points))
    cuts = cuts[:: len(cuts) // (_MAX_CUT_POINTS + 1) + 1]
    return AttributeCells(column.name, tuple(cuts), np.zeros((1, len(cuts) + 2)))
