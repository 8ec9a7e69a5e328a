"""The base classes of preprocessing steps, and the state passed between steps."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Collection, Mapping
from dataclasses import astuple, dataclass, replace
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
from msgspec import structs

from cardiorules.arrays import BoolArray, IntArray
from cardiorules.data.cohort import Cohort
from cardiorules.data.column import Column
from cardiorules.data.dataset import Dataset
from cardiorules.data.notice import Notice
from cardiorules.records.base import Record


class Exclusion(NamedTuple):
    reason: str
    row_count: int


@dataclass(frozen=True, eq=False)
class PipelineState:
    table: Dataset
    original: Dataset
    """The table before any step."""
    strict: bool = True
    """False for new data, in which a value named by a step need not occur."""
    row_indices: IntArray | None = None
    """The index of each row in `original`, or None if no row has been filtered out."""
    exclusions: tuple[Exclusion, ...] = ()
    notices: tuple[Notice, ...] = ()
    outcomes: tuple[str, ...] = ()
    """Columns marked as outcomes by a step. The last is the default class."""
    excluded_columns: tuple[str, ...] = ()
    """Columns that a step excludes from the predictors."""

    @classmethod
    def from_dataset(cls, data: Dataset, *, strict: bool = True) -> PipelineState:
        # Copy `data`: a cached state that referenced it would keep its weak cache key alive.
        table = replace(data)
        return cls(table, table, strict)

    def with_column(self, column: Column) -> PipelineState:
        """Add or replace `column`. A replacement without a label keeps the previous metadata."""
        if column.name in self.table and not column.attribute.label:
            attribute = column.attribute.with_metadata(self.table[column.name].attribute)
            column = replace(column, attribute=attribute)
        return replace(self, table=self.table.with_columns(column))

    def filter_rows(self, row_mask: BoolArray, reason: str) -> PipelineState:
        kept_indices = np.flatnonzero(row_mask)
        if len(kept_indices) == len(row_mask):
            return self
        return replace(
            self,
            table=self.table.take(kept_indices),
            row_indices=kept_indices
            if self.row_indices is None
            else self.row_indices[kept_indices],
            exclusions=(*self.exclusions, Exclusion(reason, len(row_mask) - len(kept_indices))),
        )


@dataclass(frozen=True)
class Step(ABC):
    """A preprocessing step. Its fields correspond by position to those of its `record_type`."""

    record_type: ClassVar[type[Record]]
    syntax_hint: ClassVar[str] = ""
    """Appended to the message about a value of the wrong type."""

    @abstractmethod
    def describe(self) -> str:
        """Return a one-line description for the step list, the log and the report."""

    @abstractmethod
    def apply(self, state: PipelineState) -> PipelineState:
        """Return the state after this step. A step that requires fitting only validates it."""

    def fit(self, train: Cohort) -> tuple[Step, ...]:
        """Fit on `train` and return equivalent steps with fixed parameters."""
        return ()

    @property
    def requires_fit(self) -> bool:
        return False

    @property
    def inputs_by_output(self) -> Mapping[str, tuple[str, ...]]:
        """The input column names for each column that this step creates or modifies."""
        return {}

    @property
    def filter_columns(self) -> tuple[str, ...]:
        """The columns on which this step filters rows."""
        return ()

    @property
    def created_class(self) -> str | None:
        """The name of the class column that this step creates, if any."""
        return None

    def select_outputs(self, output_names: Collection[str]) -> Self:
        """Return this step restricted to the output columns `output_names`."""
        return self

    def to_record(self) -> Record:
        return self.record_type(*astuple(self))

    @classmethod
    def from_record(cls, record: Any) -> Self:
        return cls(*structs.astuple(record))


@dataclass(frozen=True)
class ColumnStep(Step):
    """A step that changes one column and reads no other."""

    column: str

    @abstractmethod
    def transform_column(self, column: Column, strict: bool) -> Column: ...

    def apply(self, state: PipelineState) -> PipelineState:
        return state.with_column(self.transform_column(state.table[self.column], state.strict))

    @property
    def inputs_by_output(self) -> Mapping[str, tuple[str, ...]]:
        return {self.column: (self.column,)}
