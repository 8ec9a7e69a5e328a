"""A censored time to an event, whose class is the status at a horizon."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from cardiorules.arrays import BoolArray, FloatArray, IntArray
from cardiorules.data.follow_up import FollowUp
from cardiorules.data.outcome import GroupCounts, Outcome
from cardiorules.stats.inference import (
    EstimateArray,
    compute_fisher_p_values,
    compute_ratio,
    compute_risk_ratio,
    compute_wilson_interval,
)
from cardiorules.stats.survival import (
    CENSORED,
    COMPETING,
    EVENT,
    IncidenceCurve,
    LifeTable,
    find_median_time,
)

LOST_WEIGHT = 1e-9
"""The censoring weight of a row whose status at the horizon is unknown.

It has no effect on a statistic of classes. Unlike 0, it can be divided out of a cohort's weights.
"""


@dataclass(frozen=True, eq=False, kw_only=True)
class SurvivalOutcome(Outcome):
    """Follow-up times and causes. `codes` is `event` where the event was seen by the horizon.

    The weights of its cohort include `censoring_weights`, so a weighted statistic of `codes`
    estimates that of the true status. The `GroupCounts` that it takes have four columns: the
    `EffectiveCounts` of each group, then those of the other patients.
    """

    times: FloatArray
    causes: IntArray
    """`CENSORED`, `EVENT` or `COMPETING`."""
    censoring_weights: FloatArray
    follow_up: FollowUp

    def take(self, rows: IntArray | BoolArray | slice) -> Self:
        return replace(
            self,
            codes=self.codes[rows],
            times=self.times[rows],
            causes=self.causes[rows],
            censoring_weights=self.censoring_weights[rows],
        )

    def concatenate(self, others: Sequence[Self]) -> Self:
        parts = (self, *others)
        return replace(
            super().concatenate(others),
            times=np.concatenate([part.times for part in parts]),
            causes=np.concatenate([part.causes for part in parts]),
            censoring_weights=np.concatenate([part.censoring_weights for part in parts]),
        )

    @property
    def horizon(self) -> float:
        return self.follow_up.horizon

    @property
    def known_mask(self) -> BoolArray:
        return self.censoring_weights > LOST_WEIGHT

    @property
    def event_count(self) -> int:
        """The events over the whole follow-up."""
        return int(np.count_nonzero(self.causes == EVENT))

    @property
    def modelled_causes(self) -> tuple[int, ...]:
        """The causes that need a hazard model: the event, and the competing one if it occurs."""
        return (EVENT, COMPETING) if (self.causes == COMPETING).any() else (EVENT,)

    def remove_censoring_weights(self, weights: FloatArray | None) -> FloatArray:
        """Return the rows' own weights from `weights`, which include the censoring weights."""
        return np.ones(len(self)) if weights is None else weights / self.censoring_weights

    def estimate_curve(self, weights: FloatArray | None = None) -> IncidenceCurve:
        """Return the risk of these rows over time. `weights` are those of their cohort."""
        return IncidenceCurve.from_rows(
            self.times, self.causes, self.remove_censoring_weights(weights)
        )

    def estimate_median_follow_up(self) -> float:
        """Return the median of the reverse Kaplan-Meier curve; NaN if it is not reached."""
        table = LifeTable.from_rows(self.times, np.where(self.causes == CENSORED, CENSORED, EVENT))
        return find_median_time(table.times, 1 - table.compute_censoring_survival())

    def estimate_risks(self, groups: GroupCounts) -> EstimateArray:
        return compute_wilson_interval(*groups.counts.T[:2])

    def estimate_risk_ratios(self, groups: GroupCounts) -> EstimateArray:
        return compute_risk_ratio(*groups.counts.T)

    def compute_directions(self, groups: GroupCounts) -> FloatArray:
        events, sizes, other_events, other_sizes = groups.counts.T
        return np.asarray((events * other_sizes - other_events * sizes).round(9))

    def compute_p_values(
        self, groups: GroupCounts, directions: FloatArray
    ) -> tuple[FloatArray, FloatArray]:
        """Apply Fisher's exact test to the effective counts, rounded to whole patients."""
        events, sizes = groups.counts.T[::2], groups.counts.T[1::2]
        risks = np.nan_to_num(compute_ratio(events, sizes))
        draws = np.floor(sizes + 1e-6).astype(np.intp)
        hits = (np.where(directions > 0, risks, 1 - risks) * draws).round().astype(np.intp)
        total_hits, total = hits.sum(axis=0), draws.sum(axis=0)
        return (
            compute_fisher_p_values(hits[0], draws[0], total_hits, total),
            compute_fisher_p_values(np.minimum(draws[0], total_hits), draws[0], total_hits, total),
        )
