"""The step that gives a column a display name, a unit and labels for its values."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Self

from cardiorules.data.column import Column
from cardiorules.data.notice import format_list
from cardiorules.errors import UserError
from cardiorules.io.parsing.type_inference import format_levels
from cardiorules.preprocessing.labels import match_levels, to_nominal
from cardiorules.preprocessing.steps.base import PipelineState, Step
from cardiorules.preprocessing.units import parse_unit
from cardiorules.records.steps import LabelStepRecord

MAX_LABELLED_VALUES = 50


@dataclass(frozen=True)
class LabelColumn(Step):
    """Changes how a column is shown. Options, formulas and new files still use its own name."""

    record_type = LabelStepRecord
    column: str
    label: str = ""
    unit: str = ""
    value_labels: tuple[tuple[str, str], ...] = ()
    """(value, label) pairs. They make a column of numeric codes nominal."""

    def __post_init__(self) -> None:
        labels = [label.strip() for _, label in self.value_labels]
        if not (self.label.strip() or self.unit.strip() or labels):
            raise UserError(f"Give “{self.column}” a label, a unit or labels for its values.")
        if not all(labels) or len(set(labels)) < len(labels):
            raise UserError(
                f"Each value of “{self.column}” needs a label of its own. "
                "To join values, merge them."
            )

    def to_record(self) -> LabelStepRecord:
        return LabelStepRecord(self.column, self.label, self.unit, dict(self.value_labels) or None)

    @classmethod
    def from_record(cls, record: LabelStepRecord) -> Self:
        return cls(record.column, record.label, record.unit, tuple((record.values or {}).items()))

    def describe(self) -> str:
        parts = [f"as {self.label}"] * bool(self.label) + [f"in {self.unit}"] * bool(self.unit)
        if pairs := [f"{value} = {label}" for value, label in self.value_labels]:
            parts.append(f"with {format_list(pairs)}")
        return f"Show {self.column} {', '.join(parts)}"

    @property
    def inputs_by_output(self) -> Mapping[str, tuple[str, ...]]:
        return {self.column: (self.column,)}

    def apply(self, state: PipelineState) -> PipelineState:
        column = state.table[self.column]
        if self.value_labels:
            column = to_nominal(column)
            if state.strict and len(column.levels) > MAX_LABELLED_VALUES:
                raise UserError(
                    f"“{self.column}” has {len(column.levels):,} values, so they are not codes "
                    "that can be labelled. Cut it into bands first."
                )
        labelled = self._add_labels(column, strict=state.strict)
        state = replace(state, table=state.table.with_columns(labelled))
        if self.column not in state.original:
            return state
        # The patient form asks for the original column.
        original = self._add_labels(state.original[self.column], strict=False)
        return replace(state, original=state.original.with_columns(original))

    def _add_labels(self, column: Column, *, strict: bool) -> Column:
        attribute = column.attribute
        value_labels = dict(attribute.value_labels) | {
            level: label.strip()
            for value, label in self.value_labels
            for level in format_levels(column, match_levels(column, [value], strict))
        }
        if attribute.conventions and (unit := parse_unit(self.unit)):
            # New patients in another stated unit are then converted to this one.
            attribute = replace(attribute, conventions=replace(attribute.conventions, unit=unit))
        labelled = replace(
            attribute,
            label=self.label.strip() or attribute.label,
            unit=self.unit.strip() or attribute.unit,
            value_labels=tuple(value_labels.items()),
        )
        return replace(column, attribute=labelled)
