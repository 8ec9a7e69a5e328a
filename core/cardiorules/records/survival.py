"""Stored forms of a Cox model and of a model's time scale."""

from typing import Annotated, Literal

from msgspec import Meta

from cardiorules.records.base import (
    Finite,
    NonNegative,
    NonNegativeSummable,
    Probability,
    Record,
)

TermValue = Annotated[float, Meta(ge=-1e70, le=1e70)]
"""A fit clips its numbers to 1e60."""
Slope = Annotated[float, Meta(ge=-1e200, le=1e200)]
"""Its product with a `TermValue` cannot overflow. A fit drops a term whose square underflows."""


class TermRecord(Record):
    """A numeric attribute, or the indicator of `label` against `reference`."""

    attribute: str
    label: str | None
    reference: str | None
    mean: TermValue
    knots: tuple[TermValue, ...] = ()
    """For a cubic term of a restricted spline: its own knot, then the spline's last two."""


class CoefficientRecord(Record):
    """A row of the table. None is a value that could not be estimated."""

    term: str
    estimate: Finite | None
    standard_error: NonNegative | None
    degrees_of_freedom: NonNegative | None = None


class HazardTestRecord(Record):
    """The test of proportional hazards for one attribute, or for all if it is None."""

    attribute: str | None
    statistic: NonNegative
    degrees_of_freedom: Annotated[int, Meta(ge=0)]


class CoxRecord(Record):
    """Cause-specific models. `slopes` and `hazards` have a row per cause, the event's first."""

    terms: list[TermRecord]
    slopes: Annotated[list[list[Slope]], Meta(min_length=1, max_length=2)]
    times: Annotated[list[NonNegative], Meta(min_length=1)]
    hazards: list[list[NonNegativeSummable]]
    horizon: NonNegative
    event: Literal[0, 1]
    covariance: list[list[Finite]]
    event_count: NonNegative
    coefficients: list[CoefficientRecord]
    hazard_tests: list[HazardTestRecord]
    notes: tuple[str, ...]


class TimeScaleRecord(Record):
    """The horizon of a model's risks, and their cumulative hazard at other `times`."""

    time_name: str
    unit: str | None
    horizon: Annotated[float, Meta(gt=0, le=1e300)]
    competing_name: str | None
    times: Annotated[list[NonNegative], Meta(min_length=1)]
    hazard_multipliers: list[NonNegative]
    cohort_risks: list[Probability]
