"""The step that imputes missing values, with a constant or a value fitted on training rows."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from cardiorules.data.cohort import Cohort
from cardiorules.data.column import MISSING, Column
from cardiorules.data.notice import format_quoted_list
from cardiorules.data.schema import ColumnType
from cardiorules.errors import UserError
from cardiorules.io.parsing.dates import format_date
from cardiorules.io.parsing.numbers import format_number_label
from cardiorules.preprocessing.binning import compute_quantiles
from cardiorules.preprocessing.labels import match_levels, parse_value
from cardiorules.preprocessing.steps.base import ColumnStep, PipelineState, Step
from cardiorules.records.steps import FillStepRecord

ALL_PREDICTORS = "*"
IMPUTATION_STRATEGIES = ("median", "mean")


@dataclass(frozen=True)
class ImputeMissing(ColumnStep):
    """If `value` is None, impute the median or mean of numbers and the mode of labels."""

    record_type = FillStepRecord
    value: str | None = None
    by: str = "median"

    def __post_init__(self) -> None:
        if self.by not in IMPUTATION_STRATEGIES:
            raise UserError(
                "Gaps are filled by "
                f"{format_quoted_list(IMPUTATION_STRATEGIES, 'or')}, not by “{self.by}”."
            )
        if self.value is not None and (self.column == ALL_PREDICTORS or not self.value.strip()):
            raise UserError("To fill gaps with a value, choose one column and type the value.")

    @property
    def requires_fit(self) -> bool:
        return self.value is None

    def describe(self) -> str:
        target = "every predictor" if self.column == ALL_PREDICTORS else self.column
        value = self.value or f"the training rows’ {self.by} or commonest label"
        return f"Fill gaps in {target} with {value}"

    def apply(self, state: PipelineState) -> PipelineState:
        return state if self.column == ALL_PREDICTORS else super().apply(state)

    def transform_column(self, column: Column, strict: bool) -> Column:
        if self.value is None:
            return column
        column = _add_level(column, self.value)
        code = int(match_levels(column, [self.value], strict=True).argmax())
        return replace(column, codes=np.where(column.codes == MISSING, code, column.codes))

    def fit(self, train: Cohort) -> tuple[Step, ...]:
        return tuple(
            ImputeMissing(column.name, self._compute_fill_value(column))
            for column in train.predictors.columns
            if self.column in (ALL_PREDICTORS, column.name) and column.missing_count < len(column)
        )

    def _compute_fill_value(self, column: Column) -> str:
        counts = column.level_counts
        if not column.type.is_ordered:
            return str(column.levels[counts.argmax()])
        if self.by == "mean":
            value = np.average(column.levels[counts > 0], weights=counts[counts > 0])
        else:
            (value,) = compute_quantiles(column.levels, counts, [0.5])
        if column.type is ColumnType.DATE:
            return format_date(round(value))
        return format_number_label(float(f"{value:.12g}"))


def _add_level(column: Column, value: str) -> Column:
    """Return `column` with `value` among its levels."""
    if match_levels(column, [value], strict=False).any():
        return column
    if column.type.is_ordered:
        number = parse_value(value, column.type)
        if number is None:
            raise UserError(f"“{column.name}” is {column.type}, so “{value}” cannot fill its gaps.")
        extended_column = Column.from_numbers(
            column.name, np.append(column.levels, number), column.type
        )
        return replace(
            extended_column, codes=column.map_levels(extended_column.codes[:-1], MISSING)
        )
    attribute = column.attribute
    if column.type is ColumnType.NOMINAL:
        descriptions = (*attribute.value_descriptions, "") if attribute.value_descriptions else ()
        attribute = replace(
            attribute, values=(*attribute.values, value), value_descriptions=descriptions
        )
    return Column(attribute, column.codes, np.append(column.levels, np.array([value], object)))
