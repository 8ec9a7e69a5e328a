"""Steps that change the type or the values of one column."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from cardiorules.arrays import BoolArray
from cardiorules.data.column import Column
from cardiorules.data.notice import format_list, format_quoted_list
from cardiorules.data.schema import ColumnType
from cardiorules.errors import UserError
from cardiorules.io.parsing.numbers import format_number_label
from cardiorules.io.parsing.type_inference import convert_column
from cardiorules.preprocessing.labels import filter_levels, match_levels, recode_column, to_nominal
from cardiorules.preprocessing.steps.base import ColumnStep, PipelineState, Step
from cardiorules.records.steps import (
    KeepValuesStepRecord,
    MergeStepRecord,
    MissingStepRecord,
    TypeStepRecord,
)


@dataclass(frozen=True)
class ChangeType(Step):
    record_type = TypeStepRecord
    column: str
    to: str

    def __post_init__(self) -> None:
        if self.to not in tuple(ColumnType):
            raise UserError(
                f"There is no type “{self.to}”. Use {format_quoted_list(list(ColumnType), 'or')}."
            )

    def describe(self) -> str:
        return f"Treat {self.column} as {'a date' if self.to == ColumnType.DATE else self.to}"

    @property
    def inputs_by_output(self) -> Mapping[str, tuple[str, ...]]:
        return {self.column: (self.column,)}

    def apply(self, state: PipelineState) -> PipelineState:
        column, column_type = state.table[self.column], ColumnType(self.to)
        if column_type is ColumnType.NOMINAL:
            return state.with_column(to_nominal(column))
        converted, notices = convert_column(column, column_type)
        if state.strict and column.missing_count < converted.missing_count == len(column):
            expected = "a number" if column_type is ColumnType.NUMERIC else "a date"
            raise UserError(f"No value of “{column.name}” is {expected}.")
        return replace(state.with_column(converted), notices=(*state.notices, *notices))


@dataclass(frozen=True)
class MergeValues(ColumnStep):
    """Merge `values` into the label `into`, or rename one. A numeric column becomes nominal."""

    record_type = MergeStepRecord
    values: tuple[str, ...]
    into: str

    def __post_init__(self) -> None:
        if not self.values or not self.into.strip():
            raise UserError("To merge values, choose at least one and give them a name.")

    def describe(self) -> str:
        if len(self.values) == 1:
            return f"Rename {self.column} value {self.values[0]} to {self.into}"
        return f"Merge {self.column} values {format_list(self.values)} into {self.into}"

    def transform_column(self, column: Column, strict: bool) -> Column:
        column = to_nominal(column)
        is_merged = match_levels(column, self.values, strict)
        labels = np.where(is_merged, self.into, column.levels).tolist()
        codes = {label: code for code, label in enumerate(dict.fromkeys(labels))}
        descriptions: dict[str, list[str]] = {}
        for label, description in zip(labels, column.attribute.value_descriptions, strict=False):
            descriptions.setdefault(label, []).extend([description] if description else [])
        attribute = replace(
            column.attribute,
            values=tuple(codes),
            value_descriptions=tuple(" or ".join(parts) for parts in descriptions.values()),
        )
        return recode_column(column, attribute, [codes[label] for label in labels])


@dataclass(frozen=True)
class MakeMissing(ColumnStep):
    record_type = MissingStepRecord
    values: tuple[str, ...] = ()
    below: float | None = None
    above: float | None = None

    def __post_init__(self) -> None:
        if not self.values and self.below is None and self.above is None:
            raise UserError("Say which values are missing: list them, or give a limit.")

    def describe(self) -> str:
        limits = (("below", self.below), ("above", self.above))
        parts = [
            *self.values,
            *(
                f"{direction} {format_number_label(limit)}"
                for direction, limit in limits
                if limit is not None
            ),
        ]
        return f"Make {self.column} missing where it is {format_list(parts, 'or')}"

    def transform_column(self, column: Column, strict: bool) -> Column:
        return filter_levels(column, ~self.match_missing_levels(column, strict))

    def match_missing_levels(self, column: Column, strict: bool) -> BoolArray:
        """Return a mask of the levels of `column` that this step makes missing."""
        is_missing = match_levels(column, self.values, strict)
        if self.below is not None or self.above is not None:
            require_numeric(column)
            is_missing |= column.levels < (-math.inf if self.below is None else self.below)
            is_missing |= column.levels > (math.inf if self.above is None else self.above)
        return is_missing


@dataclass(frozen=True)
class KeepValues(ColumnStep):
    """Exempt a column from the default masking of codes and impossible values."""

    record_type = KeepValuesStepRecord

    def describe(self) -> str:
        return f"Keep every value of {self.column} as recorded"

    def transform_column(self, column: Column, strict: bool) -> Column:
        return column


def require_numeric(column: Column) -> None:
    if column.type is not ColumnType.NUMERIC:
        raise UserError(
            f"“{column.name}” is {column.type}, and this step needs numbers. Change its type first."
        )
