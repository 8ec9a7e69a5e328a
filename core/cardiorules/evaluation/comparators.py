"""Application of a comparator to the tested patients for whom it can give a risk."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from cardiorules.arrays import FloatArray
from cardiorules.data.cohort import Cohort
from cardiorules.data.column import MISSING, Column
from cardiorules.data.dataset import Dataset
from cardiorules.data.follow_up import UNITS_PER_YEAR
from cardiorules.data.schema import Attribute
from cardiorules.data.survival_outcome import SurvivalOutcome
from cardiorules.evaluation.paired import PairedRisks
from cardiorules.evaluation.subgroups import iter_groups
from cardiorules.evaluation.tested_rows import TestedRows
from cardiorules.preprocessing.comparators import ColumnComparator, Comparator, EquationComparator
from cardiorules.stats.logistic import expit, fit_logistic

_HORIZON_TOLERANCE = 0.01
_MIN_RISK = 1e-12


class PairedSubgroup(NamedTuple):
    attribute: Attribute
    label: str
    paired: PairedRisks


@dataclass(frozen=True, eq=False)
class ComparatorResult:
    comparator: Comparator
    tested_count: int
    missing_count: int
    """The tested rows for which the comparator has no value."""
    outside_count: int
    """Of the other rows, those outside the equation's range."""
    outside_counts: Mapping[str, int]
    """The same by input. A row can be counted under several."""
    paired: PairedRisks | None
    """None if no row is left."""
    has_comparable_risks: bool
    """False if the equation's horizon is not the study's, so that only rankings compare."""
    is_reversed: bool
    """Whether a lower score goes with a higher risk."""
    subgroups: Sequence[PairedSubgroup]

    @property
    def row_count(self) -> int:
        return 0 if self.paired is None else self.paired.model.row_count

    @property
    def risk_limits(self) -> tuple[float, ...]:
        """The user's limits, else the equation's, else half and twice the odds of the event."""
        comparator = self.comparator
        limits = comparator.record.risk_groups
        if limits is None and isinstance(comparator, EquationComparator):
            limits = comparator.equation.definition.risk_groups
        if limits is None:
            assert self.paired is not None
            rate = float(np.nan_to_num(self.paired.model.observed.value, nan=0.5))
            risks = (ratio * rate / (1 - rate + ratio * rate) for ratio in (0.5, 2))
            limits = tuple(min(max(round(risk, 2), 0.01), 0.99) for risk in risks)
        return tuple(sorted(set(limits)))


def evaluate_comparator(
    comparator: Comparator, rows: TestedRows, table: Dataset, train: Cohort, by: Sequence[str]
) -> ComparatorResult:
    """Compare `rows`, whose columns are in `table`, with `comparator`, also in the groups `by`.

    A score in points or labels becomes a risk by a fit on `train`, whose predictors include it.
    """
    is_tested, is_reversed, outside_masks = rows.classified_mask, False, {}
    if isinstance(comparator, ColumnComparator):
        risks, is_reversed = _convert_to_risks(comparator, table[comparator.name], train)
    else:
        inputs = comparator.read_inputs(table)
        risks = comparator.equation.compute_risks(inputs)
        outside_masks = comparator.equation.find_out_of_range(inputs)
    has_risk = is_tested & ~np.isnan(risks)
    is_outside = has_risk & np.any([np.zeros_like(has_risk), *outside_masks.values()], axis=0)
    is_used = has_risk if comparator.record.include_outside else has_risk & ~is_outside
    outside_counts = {name: int((has_risk & mask).sum()) for name, mask in outside_masks.items()}
    paired = (
        PairedRisks.from_risks(rows.select_rows(is_used), risks[is_used]) if is_used.any() else None
    )
    return ComparatorResult(
        comparator,
        int(is_tested.sum()),
        int((is_tested & ~has_risk).sum()),
        int(is_outside.sum()),
        {name: count for name, count in outside_counts.items() if count},
        paired,
        _has_same_horizon(comparator, train),
        is_reversed,
        list(_iter_subgroups(paired, table.select(by).take(is_used))) if paired else [],
    )


def _iter_subgroups(paired: PairedRisks, table: Dataset) -> Iterator[PairedSubgroup]:
    other = paired.other_rows.passes[0]
    for column in table.columns:
        for label, mask in iter_groups(column, other.groups):
            if mask.any():
                rows = paired.model_rows.select_rows(mask)
                group = PairedRisks.from_risks(rows, other.risks[mask])
                yield PairedSubgroup(column.attribute, label, group)


def _has_same_horizon(comparator: Comparator, cohort: Cohort) -> bool:
    """Return False only if both horizons are known and they differ."""
    outcome = cohort.outcome
    if not isinstance(comparator, EquationComparator) or not isinstance(outcome, SurvivalOutcome):
        return True
    if outcome.follow_up.unit is None:
        return True
    years = outcome.horizon / UNITS_PER_YEAR[outcome.follow_up.unit]
    return abs(years / comparator.equation.definition.horizon_years - 1) <= _HORIZON_TOLERANCE


def _convert_to_risks(
    comparator: ColumnComparator, column: Column, train: Cohort
) -> tuple[FloatArray, bool]:
    """Return each row's risk, and whether it falls as the score rises."""
    if comparator.scale in ("risk", "percent"):
        risks = column.to_numbers() / (100 if comparator.scale == "percent" else 1)
        return np.where((risks >= 0) & (risks <= 1), risks, np.nan), False
    train_column = train.predictors[comparator.name]
    is_known = train_column.codes != MISSING
    weights = train.row_weights / train.row_weights.mean()
    events, totals = (
        np.bincount(train_column.codes[is_known], each[is_known], len(train_column.levels)).astype(
            np.float64
        )
        for each in (weights * (train.outcome.codes == train.event), weights)
    )
    if np.count_nonzero(totals) < 2:
        return np.full(len(column), np.nan), False
    if comparator.scale == "labels":
        rates = dict(zip(train_column.levels, (events + 0.5) / (totals + 1), strict=True))
        level_risks = np.array([rates.get(label, np.nan) for label in column.levels])
        return column.map_levels(level_risks, np.nan), False
    values, events, totals = (each[totals > 0] for each in (train_column.levels, events, totals))
    mean = np.average(values, weights=totals)
    sd = np.sqrt(np.average((values - mean) ** 2, weights=totals))
    # A small prior event at each end keeps the slope finite where the score separates the classes.
    events[[0, -1]] += 0.25
    totals[[0, -1]] += 0.5
    fit = fit_logistic((values - mean) / sd, events, totals)
    log_odds = fit.intercept + fit.slope * (column.to_numbers() - mean) / sd
    return expit(log_odds).clip(_MIN_RISK, 1 - _MIN_RISK), fit.slope < 0
