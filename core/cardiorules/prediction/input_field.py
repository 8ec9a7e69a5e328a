"""The input fields of a model, in the units of the user's file."""

from __future__ import annotations

import re
import statistics
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from cardiorules.arrays import FloatArray
from cardiorules.data.anonymity import compute_inner_quantiles
from cardiorules.data.column import Column
from cardiorules.data.schema import SECONDS_PER_DAY, Attribute, ColumnType
from cardiorules.preprocessing.ages import get_max_exact_value
from cardiorules.preprocessing.labels import split_words
from cardiorules.preprocessing.measurements import find_measurement
from cardiorules.records.model_file import InputFieldRecord

FieldValue = float | str | None
"""A number, a date's seconds, a label, or None if unknown."""

_QUANTILE_COUNT = 41
_MAX_DISCRETE_VALUES = 5
_MAX_DECIMALS = 6

_MODIFIABLE_PATTERN = re.compile(
    r"smok|smbef|cig|tobacco|tabac"
    r"|\b(\w*bps?|bp\w*|ap (hi|lo)|pres)\b|pressure|systol|diastol"
    r"|chol|[hl]dl|\b(tc|tg)\b|triglyc|lipid"
    r"|\b(glu|gluc|fbs|bs|hba1c)\b|glucose|sugar"
)
_HISTORY_OR_TREATMENT_PATTERN = re.compile(
    r"\b(ex|former|ever|history|check|family)\b|med|drug|treat"
)


@dataclass(frozen=True)
class InputField:
    attribute: Attribute
    quantiles: tuple[float, ...] = ()
    """Ascending, rounded inner quantiles of the training values, without their extremes."""
    step: float = 1.0
    """The precision that the values were recorded to."""
    unused_labels: tuple[str, ...] = ()
    """The declared labels that no training row had."""
    is_modifiable: bool = False

    @classmethod
    def from_column(cls, column: Column) -> InputField:
        name = " ".join(split_words(f"{column.name} {column.attribute.label}"))
        is_modifiable = bool(
            _MODIFIABLE_PATTERN.search(name)
        ) and not _HISTORY_OR_TREATMENT_PATTERN.search(name)
        if not column.type.is_ordered:
            unused_labels = (
                column.levels[column.level_counts == 0] if column.attribute.values else ()
            )
            return cls(
                column.attribute, unused_labels=tuple(unused_labels), is_modifiable=is_modifiable
            )
        cumulative_counts = np.cumsum(column.level_counts)
        if not cumulative_counts.any():
            return cls(column.attribute, is_modifiable=is_modifiable)
        ranks = np.linspace(1, cumulative_counts[-1], _QUANTILE_COUNT)
        values = np.unique(column.levels[np.searchsorted(cumulative_counts, ranks)])
        exact_decimals = (
            decimals
            for decimals in range(_MAX_DECIMALS)
            if np.allclose(values.round(decimals), values, 1e-12, 0)
        )
        step = (
            SECONDS_PER_DAY
            if column.type is ColumnType.DATE
            else 10.0 ** -next(exact_decimals, _MAX_DECIMALS)
        )
        quantiles = compute_inner_quantiles(
            column, _QUANTILE_COUNT, step, get_max_exact_value(column)
        )
        return cls(column.attribute, tuple(quantiles.tolist()), step, is_modifiable=is_modifiable)

    @classmethod
    def from_record(cls, record: InputFieldRecord, attribute: Attribute) -> InputField:
        return cls(
            attribute, record.quantiles, record.step, record.unseen_labels, record.is_modifiable
        )

    def to_record(self) -> InputFieldRecord:
        return InputFieldRecord(self.quantiles, self.step, self.unused_labels, self.is_modifiable)

    @property
    def name(self) -> str:
        return self.attribute.name

    @property
    def display_name(self) -> str:
        return self.attribute.display_name

    @property
    def is_flag(self) -> bool:
        """Whether the field is numeric with exactly two consecutive integer values."""
        values = self.quantiles
        return self.step == 1 and len(values) == 2 and abs(values[1] - values[0]) == 1

    def filter_plausible(self, values: FloatArray) -> FloatArray:
        """Return `values` without physiologically impossible ones, such as a cholesterol of 0."""
        measurement = (
            find_measurement(self.name) if len(self.quantiles) > _MAX_DISCRETE_VALUES else None
        )
        if measurement and (
            limits := measurement.get_plausible_range(statistics.median(self.quantiles))
        ):
            return values[(limits[0] <= values) & (values <= limits[1])]
        return values

    def is_in_training_range(self, value: float | str) -> bool:
        """Return whether `value` is within the range, or among the labels, seen in training."""
        if isinstance(value, str):
            return value not in self.unused_labels
        return bool(self.quantiles) and self.quantiles[0] <= value <= self.quantiles[-1]

    def make_column(self, cells: Sequence[FieldValue]) -> Column:
        if self.attribute.type.is_ordered:
            return Column.from_numbers(self.name, np.array(cells, float), self.attribute.type)
        labels = [None if cell is None else str(cell) for cell in cells]
        values = dict.fromkeys(
            (*self.attribute.values, *(label for label in labels if label is not None))
        )
        return Column.from_labels(self.name, labels, list(values))
