"""Column names and types."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from enum import StrEnum

from cardiorules.data.conventions import ColumnConventions

SECONDS_PER_DAY = 86_400
"""Dates are stored as seconds since 1970-01-01."""

_MAX_LABEL_LENGTH = 80


class ColumnType(StrEnum):
    NOMINAL = "nominal"
    NUMERIC = "numeric"
    DATE = "date"
    TEXT = "text"

    @property
    def is_ordered(self) -> bool:
        """Whether values are numbers. A date is its seconds since 1970-01-01."""
        return self in (ColumnType.NUMERIC, ColumnType.DATE)


class DeclaredRole(StrEnum):
    """A role that the file itself gives to a column."""

    CLASS = "class"
    META = "meta"
    """Not a predictor, such as a column that an Orange file marks as meta or ignore."""
    FOLLOW_UP = "follow-up"
    """Recorded after baseline, such as at a later REDCap event: a possible outcome only."""


@dataclass(frozen=True)
class Attribute:
    """One column's name and type. It holds nothing about any one patient."""

    name: str
    type: ColumnType
    values: tuple[str, ...] = ()
    """A nominal attribute's labels, in declared order."""
    value_descriptions: tuple[str, ...] = ()
    """Where labels are codes, the range each stands for, such as "200–240 mg/dL"."""
    label: str = ""
    """A display name, such as an SPSS variable label. Options and JSON keys use `name`."""
    heading: str = ""
    """The group heading above the name in a table with several header rows."""
    inferred_values: frozenset[str] = field(default=frozenset(), compare=False, repr=False)
    """The `values` that were found in cells, and that the file did not declare."""
    conventions: ColumnConventions | None = field(default=None, compare=False, repr=False)
    """How the column was read, where that is known."""
    declared_role: DeclaredRole | None = None
    unit: str = ""
    """Shown after the column's numbers."""
    value_labels: tuple[tuple[str, str], ...] = ()
    """(value, label) pairs. Outputs for people show the label in place of the value."""

    @property
    def display_name(self) -> str:
        """The name that every output for people shows."""
        if len(self.label) > _MAX_LABEL_LENGTH:
            return f"{self.label[:_MAX_LABEL_LENGTH].rstrip()}… ({self.name})"
        return self.label or self.name

    @property
    def display_name_with_unit(self) -> str:
        """The name for a form field or a table row, such as "Ejection fraction (%)"."""
        return f"{self.display_name} ({self.unit})" if self.unit else self.display_name

    def append_unit(self, text: str) -> str:
        """Return `text`, which ends in a number of this column, followed by the unit."""
        return text + self.unit if self.unit in ("", "%") else f"{text} {self.unit}"

    def with_metadata(self, source: Attribute) -> Attribute:
        """Return a copy with the labels, unit, heading and declared role of `source`."""
        return replace(
            self,
            label=source.label,
            heading=source.heading,
            declared_role=source.declared_role,
            unit=source.unit,
            value_labels=source.value_labels,
        )

    def describe_value(self, value: str) -> str:
        """Return the label of `value`, or else `value` with its description in parentheses."""
        if self.value_labels and (label := dict(self.value_labels).get(value)):
            return label
        if not self.value_descriptions or value not in self.values:
            return value
        description = self.value_descriptions[self.values.index(value)]
        return f"{value} ({description})" if description else value

    def format_equality(self, value: str) -> str:
        """Return a condition such as "HeartDisease = Yes"."""
        return f"{self.display_name} = {self.describe_value(value)}"


Schema = tuple[Attribute, ...]
