"""Rules and their conditions."""

from __future__ import annotations

import math
from collections.abc import Iterable
from dataclasses import dataclass, field, replace

import numpy as np

from cardiorules.arrays import BoolArray
from cardiorules.data.dataset import Dataset


@dataclass(frozen=True)
class Condition:
    """A test on one attribute: one of some labels, or a number within bounds.

    `values=()` with `or_missing` selects only the missing values, whatever the attribute's type.
    """

    attribute: str
    values: tuple[str, ...] | None = None
    low: float = -math.inf
    high: float = math.inf
    low_included: bool = False
    high_included: bool = True
    or_missing: bool = False
    is_missing_informative: bool = field(default=False, compare=False)
    """Whether `or_missing` is a finding, which reads "not measured", rather than a default."""

    def match_rows(self, data: Dataset) -> BoolArray:
        column = data[self.attribute]
        levels = column.levels
        if self.values is not None:
            labels = set(self.values)
            mask = np.fromiter((level in labels for level in levels), np.bool_, len(levels))
            return column.map_levels(mask, self.or_missing)
        start = int(np.searchsorted(levels, self.low, "left" if self.low_included else "right"))
        end = int(np.searchsorted(levels, self.high, "right" if self.high_included else "left"))
        in_range = (column.codes >= start) & (column.codes < end)
        return in_range | (column.codes < 0) if self.or_missing else in_range

    def combine_with(self, other: Condition) -> Condition:
        """Return the conjunction of this condition and `other`, which tests the same attribute."""
        or_missing = self.or_missing and other.or_missing
        if self.values is not None or other.values is not None:
            common_values = tuple(
                value for value in self.values or () if value in (other.values or ())
            )
            return replace(self.select_missing(), values=common_values, or_missing=or_missing)
        low, low_excluded = max((c.low, not c.low_included) for c in (self, other))
        high, high_included = min((c.high, c.high_included) for c in (self, other))
        return replace(
            self,
            low=low,
            high=high,
            low_included=not low_excluded,
            high_included=high_included,
            or_missing=or_missing,
        )

    def select_missing(self) -> Condition:
        """Return the condition that selects only the missing values of the same attribute."""
        return Condition(
            self.attribute, (), or_missing=True, is_missing_informative=self.is_missing_informative
        )


@dataclass(frozen=True)
class Rule:
    conditions: tuple[Condition, ...]
    """At most one for each attribute, in column order."""
    consequent: int
    """The code of the predicted class."""

    def match_rows(self, data: Dataset) -> BoolArray:
        mask = np.ones(len(data), np.bool_)
        for condition in self.conditions:
            mask &= condition.match_rows(data)
        return mask


def merge_conditions(
    conditions: Iterable[Condition], column_order: Iterable[str]
) -> tuple[Condition, ...]:
    """Combine `conditions` into one per attribute, sorted by `column_order`."""
    merged: dict[str, Condition] = {}
    for condition in conditions:
        previous = merged.get(condition.attribute)
        merged[condition.attribute] = previous.combine_with(condition) if previous else condition
    return tuple(merged[name] for name in column_order if name in merged)
