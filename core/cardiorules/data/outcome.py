"""Outcome types: stratification, and estimation and comparison of group risks."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from cardiorules.arrays import BoolArray, FloatArray, IntArray
from cardiorules.data.column import MISSING, Column
from cardiorules.data.schema import Attribute
from cardiorules.stats.inference import (
    EstimateArray,
    compute_fisher_p_values,
    compute_risk_ratio,
    compute_wilson_interval,
)


class GroupCounts(NamedTuple):
    """Patient counts for groups of one cohort, which may overlap."""

    counts: FloatArray
    """Shape (group_count, level_count): each group's patients at each level of the outcome."""
    totals: FloatArray
    """Shape (level_count,): the same for the whole cohort."""
    targets: IntArray
    """Shape (group_count,): the class whose risk is estimated for each group."""


@dataclass(frozen=True, eq=False)
class Outcome(Column, ABC):
    """A nominal column with each row's class or status, and the statistics of that kind of outcome.

    A subclass registers its metrics in `evaluation.metrics.METRICS_BY_OUTCOME`.
    """

    event: int | None = None
    """The code of the level that is the event."""

    @classmethod
    def from_column(cls, column: Column, event: int | None = None) -> Self:
        return cls(column.attribute, column.codes, column.levels, event=event)

    @classmethod
    def from_unknown(cls, attribute: Attribute, event: int | None, row_count: int) -> Self:
        """Create the outcome of `row_count` new patients, which is missing in every row."""
        codes = np.full(row_count, MISSING, np.int8)
        return cls.from_column(Column.from_codes(attribute, codes), event)

    def concatenate(self, others: Sequence[Self]) -> Self:
        return replace(self, codes=np.concatenate([outcome.codes for outcome in (self, *others)]))

    @property
    def known_mask(self) -> BoolArray | None:
        """The rows whose class counts in a table of results; None if all do."""
        return None

    @property
    def strata(self) -> Column:
        """The nominal column whose levels every split keeps in proportion."""
        return self

    @abstractmethod
    def estimate_risks(self, groups: GroupCounts) -> EstimateArray:
        """Return each group's risk with its 95% interval."""

    @abstractmethod
    def estimate_risk_ratios(self, groups: GroupCounts) -> EstimateArray:
        """Return each group's risk relative to the other patients', with its 95% interval."""

    @abstractmethod
    def compute_directions(self, groups: GroupCounts) -> FloatArray:
        """Return a positive number where a group's risk exceeds the others', negative if below."""

    @abstractmethod
    def compute_p_values(
        self, groups: GroupCounts, directions: FloatArray
    ) -> tuple[FloatArray, FloatArray]:
        """Test each group against the other patients, one-sided in its entry of `directions`.

        Returns the p-values, and the smallest p-value that each group's size allows.
        """


class ClassOutcome(Outcome):
    """A class that is known for every patient. A risk is a proportion."""

    def estimate_risks(self, groups: GroupCounts) -> EstimateArray:
        events, sizes, _, _ = _count_events(groups)
        return compute_wilson_interval(events, sizes)

    def estimate_risk_ratios(self, groups: GroupCounts) -> EstimateArray:
        events, sizes, total_events, total = _count_events(groups)
        return compute_risk_ratio(events, sizes, total_events - events, total - sizes)

    def compute_directions(self, groups: GroupCounts) -> FloatArray:
        events, sizes, total_events, total = _count_events(groups)
        return events * total - total_events * sizes

    def compute_p_values(
        self, groups: GroupCounts, directions: FloatArray
    ) -> tuple[FloatArray, FloatArray]:
        events, sizes, total_events, total = _count_events(groups)
        # A lower risk is tested as a higher proportion of patients without the event.
        hits = np.where(directions > 0, events, sizes - events).astype(np.intp)
        total_hits = np.where(directions > 0, total_events, total - total_events).astype(np.intp)
        draws = sizes.astype(np.intp)
        return (
            compute_fisher_p_values(hits, draws, total_hits, total),
            compute_fisher_p_values(np.minimum(draws, total_hits), draws, total_hits, total),
        )


def _count_events(groups: GroupCounts) -> tuple[FloatArray, FloatArray, FloatArray, int]:
    """Return each group's events and patients, then the cohort's events and patients."""
    counts, totals, targets = groups
    events = counts[np.arange(len(targets)), targets]
    return events, counts.sum(axis=1), totals[targets], int(totals.sum())
