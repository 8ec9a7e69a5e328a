"""The distribution over which a smooth model averages a row's unknown values."""

from __future__ import annotations

from collections.abc import Collection, Iterable
from dataclasses import replace

import numpy as np

from cardiorules.arrays import FloatArray
from cardiorules.data.column import Column
from cardiorules.data.dataset import Dataset
from cardiorules.data.schema import SECONDS_PER_DAY, ColumnType
from cardiorules.models.regression.terms import compute_round_quantiles
from cardiorules.models.value_distribution import CutPoint, ValueDistribution, fit_distribution
from cardiorules.preprocessing.ages import get_max_exact_value

_CELL_QUANTILES = (0.02, 0.1, 0.25, 0.42, 0.58, 0.75, 0.9, 0.98)


def fit_smooth_distribution(
    data: Dataset,
    names: Iterable[str],
    weights: FloatArray,
    scores: FloatArray,
    not_measured_names: Collection[str] = (),
) -> ValueDistribution:
    """Fit the distribution of the columns `names`, in cells fine enough for a smooth model.

    `scores` orders the rows by risk.
    """
    data = replace(data.select(names), weights=weights)
    cut_points = {c.name: _choose_cut_points(c) for c in data.columns if c.type.is_ordered}
    return fit_distribution(data, cut_points, scores, not_measured_names)


def _choose_cut_points(column: Column) -> list[CutPoint]:
    values = column.levels[(column.level_counts > 0) & np.isfinite(column.levels)]
    if len(values) <= len(_CELL_QUANTILES):
        values = np.unique(np.minimum(values, get_max_exact_value(column)))
        return [(cut, True) for cut in (values[:-1] / 2 + values[1:] / 2).tolist()]
    unit = SECONDS_PER_DAY if column.type is ColumnType.DATE else 1
    cuts = (unit * compute_round_quantiles(column, _CELL_QUANTILES)).tolist()
    # Two cuts at a frequent value, such as zero, give it a cell of its own.
    repeated = [(cut, False) for cut in set(cuts) if cuts.count(cut) > 1]
    return [*((cut, True) for cut in cuts), *repeated]
