"""The step that computes a column from a formula, and the ready-made formulas."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from cardiorules.data.column import MISSING, Column
from cardiorules.data.notice import Notice, format_count
from cardiorules.errors import UserError
from cardiorules.preprocessing.formula import parse_formula
from cardiorules.preprocessing.steps.base import PipelineState, Step
from cardiorules.records.steps import DeriveStepRecord

# Rounding removes binary noise, so that 5.2 - 1.1 equals a threshold of 4.1.
_DECIMALS = 10


class FormulaTemplate(NamedTuple):
    """A ready-made formula. `formula` has a positional field for each of `inputs`."""

    title: str
    column_name: str
    formula: str
    inputs: tuple[str, ...]


FEMALE_INPUT = "Women are"
"""The one input that is a condition, not a column."""
_EGFR_INPUTS = ("Creatinine", "Age", FEMALE_INPUT)
FORMULA_TEMPLATES = (
    FormulaTemplate("BMI, from kg and cm", "BMI", "{} / ({} / 100) ** 2", ("Weight", "Height")),
    FormulaTemplate("BMI, from kg and m", "BMI", "{} / {} ** 2", ("Weight", "Height")),
    FormulaTemplate("BMI, from lb and in", "BMI", "703.07 * {} / {} ** 2", ("Weight", "Height")),
    FormulaTemplate("eGFR (CKD-EPI 2021), from mg/dL", "eGFR", "egfr({}, {}, {})", _EGFR_INPUTS),
    FormulaTemplate(
        "eGFR (CKD-EPI 2021), from µmol/L", "eGFR", "egfr({} / 88.4, {}, {})", _EGFR_INPUTS
    ),
    FormulaTemplate("Non-HDL cholesterol", "non-HDL", "{} - {}", ("Total cholesterol", "HDL")),
    FormulaTemplate("Age at a date", "age", "years({}, {})", ("Date of birth", "Date")),
    FormulaTemplate("Days between two dates", "days", "days({}, {})", ("Start date", "End date")),
)


@dataclass(frozen=True)
class DeriveColumn(Step):
    record_type = DeriveStepRecord
    name: str
    formula: str

    def __post_init__(self) -> None:
        if not self.name.strip():
            raise UserError("Give the computed column a name.")
        if not parse_formula(self.formula).column_names:
            raise UserError(f"The formula “{self.formula}” uses no column.")

    def describe(self) -> str:
        return f"Compute {self.name} = {self.formula}"

    @property
    def inputs_by_output(self) -> Mapping[str, tuple[str, ...]]:
        return {self.name: parse_formula(self.formula).column_names}

    def apply(self, state: PipelineState) -> PipelineState:
        table, formula = state.table, parse_formula(self.formula)
        if state.strict and self.name in table:
            raise UserError(f"There is already a column named “{self.name}”. Choose another name.")
        values = formula.evaluate(table, strict=state.strict)
        with np.errstate(over="ignore"):
            values = np.where(np.abs(values) < 1e6, values.round(_DECIMALS), values)
        has_inputs = np.all([table[name].codes != MISSING for name in formula.column_names], axis=0)
        if undefined_count := int((np.isnan(values) & has_inputs).sum()):
            text = (
                f"“{self.name}” is missing in {format_count(undefined_count, 'row')} where its "
                "formula has no value, as after a division by zero or a number too large to hold."
            )
            state = replace(state, notices=(*state.notices, Notice(text, self.name)))
        # The column goes before an input, because the last column is the default outcome.
        columns = [column for column in table.columns if column.name != self.name]
        index = max(i for i, column in enumerate(columns) if column.name in formula.column_names)
        columns.insert(index, Column.from_numbers(self.name, values))
        return replace(state, table=replace(table, columns=tuple(columns)))
