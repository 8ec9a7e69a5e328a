"""Stored forms of a published risk equation and of the option that selects a comparator."""

from typing import Annotated, Any, Literal

from msgspec import Meta

from cardiorules.records.base import Finite, Record

RiskLimits = Annotated[
    tuple[Annotated[float, Meta(gt=0, lt=1)], ...], Meta(min_length=1, max_length=6)
]


class EquationInputRecord(Record, forbid_unknown_fields=True):
    """An input of an equation. Without a `unit` it is 1 for yes and 0 for no."""

    title: str
    unit: str = ""
    range: tuple[Finite, Finite] | None = None
    default: Finite | None = None


class EquationRecord(Record, forbid_unknown_fields=True):
    """An equation file. Each group has a condition `when` and the constants that `risk` names."""

    format: Literal[1]
    title: str
    citation: str
    outcome: str
    patients: str
    horizon_years: Annotated[float, Meta(gt=0, le=200)]
    risk: str
    inputs: Annotated[dict[str, EquationInputRecord], Meta(min_length=1)]
    groups: Annotated[list[dict[str, str | Finite | dict[str, Finite]]], Meta(min_length=1)]
    risk_groups: RiskLimits | None = None
    default_region: str | None = None


class InputSourceRecord(Record, omit_defaults=True, forbid_unknown_fields=True):
    """The column of an input. `values` maps its labels to "yes", "no" or "" (missing)."""

    column: str
    unit: str | None = None
    values: dict[str, Literal["yes", "no", ""]] = {}  # noqa: RUF012


class ComparatorRecord(Record, omit_defaults=True, forbid_unknown_fields=True):
    """A comparator: either a `column` with its `scale`, or an `equation` with its `inputs`."""

    column: str | None = None
    scale: Literal["points", "risk", "percent"] | None = None
    equation: str | dict[str, Any] | None = None
    """The name of an installed equation, or the payload of an `EquationRecord`."""
    region: str | None = None
    inputs: dict[str, str | Finite | InputSourceRecord] = {}  # noqa: RUF012
    """For each input, its column or its value in every patient. The others are matched by name."""
    include_outside: bool = False
    risk_groups: RiskLimits | None = None
