"""Row filter steps. They apply to the study cohort, not to new patients at prediction time."""

from __future__ import annotations

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from cardiorules.arrays import BoolArray
from cardiorules.data.notice import format_list
from cardiorules.errors import UserError
from cardiorules.io.parsing.numbers import format_number_label
from cardiorules.preprocessing.labels import match_levels
from cardiorules.preprocessing.patient_groups import find_duplicates
from cardiorules.preprocessing.steps.base import PipelineState, Step
from cardiorules.preprocessing.steps.values import require_numeric
from cardiorules.records.steps import DropStepRecord, DuplicatesStepRecord, KeepStepRecord


@dataclass(frozen=True)
class KeepRows(Step):
    """Keep the rows that satisfy a condition. A missing value does not satisfy it."""

    record_type: ClassVar[type[KeepStepRecord]] = KeepStepRecord
    column: str
    values: tuple[str, ...] = ()
    at_least: float | None = None
    at_most: float | None = None

    def __post_init__(self) -> None:
        if bool(self.values) == (self.at_least is not None or self.at_most is not None):
            raise UserError("Choose the rows either by their values or by limits.")

    @property
    def condition(self) -> str:
        if self.values:
            return f"{self.column} = {format_list(self.values, 'or')}"
        limits = (("≥", self.at_least), ("≤", self.at_most))
        bounds = (
            f"{operator} {format_number_label(limit)}"
            for operator, limit in limits
            if limit is not None
        )
        return f"{self.column} {' and '.join(bounds)}"

    @property
    def filter_columns(self) -> tuple[str, ...]:
        return (self.column,)

    def describe(self) -> str:
        return f"Keep only the rows with {self.condition}"

    def apply(self, state: PipelineState) -> PipelineState:
        return state.filter_rows(
            self._evaluate_condition(state), f"outside the subgroup {self.condition}"
        )

    def _evaluate_condition(self, state: PipelineState) -> BoolArray:
        column = state.table[self.column]
        if self.values:
            return column.map_levels(match_levels(column, self.values, state.strict), False)
        require_numeric(column)
        low = -np.inf if self.at_least is None else self.at_least
        high = np.inf if self.at_most is None else self.at_most
        return column.map_levels((column.levels >= low) & (column.levels <= high), False)


@dataclass(frozen=True)
class DropRows(KeepRows):
    record_type = DropStepRecord

    def describe(self) -> str:
        return f"Leave out the rows with {self.condition}"

    def apply(self, state: PipelineState) -> PipelineState:
        return state.filter_rows(~self._evaluate_condition(state), self.condition)


@dataclass(frozen=True)
class DropDuplicates(Step):
    """Drop rows duplicated in the original table, so coding or merging creates no duplicates."""

    record_type = DuplicatesStepRecord
    action: str = "drop"

    def __post_init__(self) -> None:
        if self.action != "drop":
            raise UserError('To drop duplicate rows, write {"duplicates": "drop"}.')

    def describe(self) -> str:
        return "Drop duplicate rows, keeping the first of each"

    def apply(self, state: PipelineState) -> PipelineState:
        group_ids = find_duplicates(state.original).group_ids
        group_ids = group_ids if state.row_indices is None else group_ids[state.row_indices]
        is_first = np.zeros(len(group_ids), np.bool_)
        is_first[np.unique(group_ids, return_index=True)[1]] = True
        return state.filter_rows(is_first, "duplicate of an earlier row")
