"""The step that bins numeric columns, at explicit edges or edges fitted on training rows."""

from __future__ import annotations

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from cardiorules.data.cohort import Cohort
from cardiorules.data.column import Column
from cardiorules.data.notice import format_list, format_quoted_list
from cardiorules.data.schema import Attribute, ColumnType
from cardiorules.errors import UserError
from cardiorules.io.parsing.numbers import format_number_label
from cardiorules.preprocessing.binning import (
    compute_equal_frequency_edges,
    compute_equal_width_edges,
    compute_mdl_edges,
)
from cardiorules.preprocessing.labels import recode_column
from cardiorules.preprocessing.steps.base import ColumnStep, PipelineState, Step
from cardiorules.preprocessing.steps.impute import ALL_PREDICTORS
from cardiorules.preprocessing.steps.values import require_numeric
from cardiorules.records.steps import BandsStepRecord

BINNING_STRATEGIES = ("width", "frequency", "mdl")
MAX_BINS = 100


@dataclass(frozen=True)
class Discretize(ColumnStep):
    record_type = BandsStepRecord
    limits: tuple[float, ...] | None = None
    by: str | None = None
    count: int = 4
    upward: bool = False
    """Whether a value equal to one of `limits` belongs to the upper bin."""

    def __post_init__(self) -> None:
        if (self.limits is None) == (self.by is None) or self.by not in (None, *BINNING_STRATEGIES):
            raise UserError(
                "Bands need either “limits”, or “by” with "
                f"{format_quoted_list(BINNING_STRATEGIES, 'or')}."
            )
        if self.limits is not None and self.column == ALL_PREDICTORS:
            raise UserError("Typed limits are for one column. Choose it.")
        if any(low >= high for low, high in pairwise(self.limits or ())):
            raise UserError("Each limit must be larger than the one before it.")
        if self.count != Discretize.count and self.by in (None, "mdl"):
            raise UserError("“count” goes only with bands of equal width or frequency.")
        if self.upward and self.requires_fit:
            raise UserError("“upward” goes only with typed limits.")
        if not 2 <= self.count <= MAX_BINS:
            raise UserError(f"The number of bands must be from 2 to {MAX_BINS}.")

    @property
    def requires_fit(self) -> bool:
        return self.limits is None

    def describe(self) -> str:
        target = "every numeric predictor" if self.column == ALL_PREDICTORS else self.column
        if self.limits is not None:
            return f"Cut {target} into bands: {format_list(self.labels)}"
        bin_description = (
            "MDL bands" if self.by == "mdl" else f"{self.count} bands of equal {self.by}"
        )
        return f"Cut {target} into {bin_description}, learned from the training rows"

    @property
    def labels(self) -> tuple[str, ...]:
        limits = [format_number_label(limit) for limit in self.limits or ()]
        if not limits:
            return ("any value",)
        if self.upward:
            inner_labels = (f"{low} to < {high}" for low, high in pairwise(limits))
            return (f"< {limits[0]}", *inner_labels, f"≥ {limits[-1]}")
        inner_labels = (f"> {low} to {high}" for low, high in pairwise(limits))
        return (f"≤ {limits[0]}", *inner_labels, f"> {limits[-1]}")

    def apply(self, state: PipelineState) -> PipelineState:
        return state if self.column == ALL_PREDICTORS else super().apply(state)

    def transform_column(self, column: Column, strict: bool) -> Column:
        require_numeric(column)
        if self.limits is None:
            return column
        codes = np.searchsorted(self.limits, column.levels, "right" if self.upward else "left")
        return recode_column(column, Attribute(column.name, ColumnType.NOMINAL, self.labels), codes)

    def fit(self, train: Cohort) -> tuple[Step, ...]:
        return tuple(
            Discretize(column.name, tuple(sorted(self._compute_edges(column, train))))
            for column in train.predictors.columns
            if self.column in (ALL_PREDICTORS, column.name) and column.type is ColumnType.NUMERIC
        )

    def _compute_edges(self, column: Column, train: Cohort) -> tuple[float, ...]:
        if self.by == "mdl":
            return compute_mdl_edges(column, train.outcome, train.weights)
        return (compute_equal_width_edges if self.by == "width" else compute_equal_frequency_edges)(
            column, self.count
        )
