"""Risks by a horizon, and hazard ratios, of groups against the rest of their cohort."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from cardiorules.arrays import FloatArray
from cardiorules.stats.inference import Z_95, EstimateArray
from cardiorules.stats.logistic import expit
from cardiorules.stats.survival import CENSORED, IncidenceCurve, LifeTable, divide_or_zero

_PRIOR_EVENT_COUNT = 2.0
"""The weight of Peto's conservative variance against Greenwood's, which few events understate."""
_MAX_TIE_TERMS = 4
"""Efron's sum over tied events is exact up to this many, and a midpoint quadrature beyond."""
_NEWTON_ITERATIONS = 25
_MAX_LOG_RATIO_STEP = 1.0
_TOLERANCE = 1e-7


class EffectiveCounts(NamedTuple):
    """The uncensored sample that has the same risk and precision as each censored group.

    Both are 0 for a group whose curve ends before the horizon.
    """

    events: FloatArray
    patients: FloatArray


@dataclass(frozen=True, eq=False)
class GroupSurvival:
    """The life tables of groups of one cohort, which may overlap."""

    groups: LifeTable
    """`counts` has one table per group."""
    cohort_counts: FloatArray
    """The table of the whole cohort, at the same times."""
    horizon: float

    @cached_property
    def others(self) -> LifeTable:
        """For each group, the table of the patients outside it."""
        counts = self.cohort_counts - self.groups.counts
        return LifeTable(self.groups.times, np.where(counts > 1e-9, counts, 0.0))

    @cached_property
    def effective_counts(self) -> EffectiveCounts:
        return compute_effective_counts(self.groups, self.horizon)

    @cached_property
    def other_effective_counts(self) -> EffectiveCounts:
        return compute_effective_counts(self.others, self.horizon)

    @property
    def followed_counts(self) -> FloatArray:
        """Each group's patients who are still at risk at the horizon."""
        return _count_followed(self.groups, self.horizon)

    def estimate_curve(self, index: int) -> IncidenceCurve:
        return IncidenceCurve.from_table(LifeTable(self.groups.times, self.groups.counts[index]))

    @cached_property
    def hazard_ratios(self) -> EstimateArray:
        """Cox's cause-specific ratio against the other patients over the whole follow-up.

        It is NaN unless each side has an event while the other is at risk.
        """
        inside, outside = self.groups, self.others
        events = inside.events + outside.events
        tie_counts = events.max(axis=0, initial=0.0)
        term_counts = np.minimum(np.ceil(tie_counts), _MAX_TIE_TERMS).astype(np.intp)
        columns = np.repeat(np.arange(len(tie_counts)), term_counts)
        ranks = np.arange(len(columns)) - (term_counts.cumsum() - term_counts)[columns]
        fractions = (ranks + 0.5) / term_counts[columns] - 0.5 / np.ceil(tie_counts[columns])
        weights = tie_counts[columns] / term_counts[columns]
        inside_at_risk, outside_at_risk = inside.at_risk, outside.at_risk
        log_inside, log_outside = (
            np.log(np.maximum(at_risk[:, columns] - fractions * table.events[:, columns], 1e-300))
            for at_risk, table in ((inside_at_risk, inside), (outside_at_risk, outside))
        )
        is_finite = (inside.events * outside_at_risk).any(axis=1)
        is_finite &= (outside.events * inside_at_risk).any(axis=1)
        offsets, observed = (log_inside - log_outside)[is_finite], inside.events[is_finite].sum(1)
        log_ratios = np.zeros(len(offsets))
        for _ in range(_NEWTON_ITERATIONS):
            probabilities = expit(offsets + log_ratios[:, None])
            information = (probabilities * (1 - probabilities)) @ weights + 1e-12
            steps = (observed - probabilities @ weights) / information
            log_ratios += steps.clip(-_MAX_LOG_RATIO_STEP, _MAX_LOG_RATIO_STEP)
            if (np.abs(steps) < _TOLERANCE).all():
                break
        log_ratios[np.abs(steps) >= _TOLERANCE] = np.nan
        estimates = np.full((3, len(events)), np.nan)
        estimates[:, is_finite] = np.exp(log_ratios + np.outer([0, -Z_95, Z_95], information**-0.5))
        return EstimateArray(*estimates)


def compute_effective_counts(tables: LifeTable, horizon: float) -> EffectiveCounts:
    """Return the effective counts by `horizon` of each table in the stack `tables`."""
    end = int(np.searchsorted(tables.times, horizon, "right"))
    sizes = tables.counts.sum(axis=(-2, -1))
    if not end:
        return EffectiveCounts(np.zeros_like(sizes), sizes)
    risks, variances = (values[..., end - 1] for values in tables.compute_incidence())
    start = int(np.searchsorted(tables.times, horizon))
    uncensored = tables.compute_censoring_survival()[..., start - 1] if start else 1.0
    peto_sizes = sizes * uncensored
    events = tables.events[..., :end].sum(axis=-1)
    known = sizes - tables.counts[..., CENSORED, :start].sum(axis=-1)
    informative_counts = np.maximum(np.minimum(events, known - events), 0.0)
    inverse_sizes = (
        informative_counts * divide_or_zero(variances, risks * (1 - risks))
        + divide_or_zero(np.array(_PRIOR_EVENT_COUNT), peto_sizes)
    ) / (informative_counts + _PRIOR_EVENT_COUNT)
    effective_sizes = divide_or_zero((peto_sizes > 1e-9).astype(np.float64), inverse_sizes)
    effective_sizes = np.minimum(effective_sizes, sizes)
    return EffectiveCounts(risks * effective_sizes, effective_sizes)


def _count_followed(tables: LifeTable, horizon: float) -> FloatArray:
    return np.asarray(tables.counts[..., tables.times >= horizon].sum(axis=(-2, -1)))
