"""Stored form of an additive model."""

from typing import Annotated

from msgspec import Meta

from cardiorules.records.base import Finite, Record, Summable
from cardiorules.records.models import ValueDistributionRecord


class ShapeRecord(Record):
    """A function of one attribute: `values` at `knots` and linear between, or one per label."""

    attribute: str
    knots: list[Finite] | None
    values: Annotated[list[Summable], Meta(min_length=1)]
    missing_value: Summable


class InteractionRecord(Record):
    coefficient: Summable
    first: ShapeRecord
    second: ShapeRecord


class LogOddsRecord(Record):
    """One class's log odds: the intercept, plus the effects, plus each interaction's product."""

    class_code: Annotated[int, Meta(ge=0)]
    intercept: Finite
    effects: list[ShapeRecord]
    interactions: list[InteractionRecord]


class AdditiveRecord(Record):
    """With one entry in `log_odds`, the other classes present share the rest equally."""

    log_odds: Annotated[list[LogOddsRecord], Meta(min_length=1)]
    is_class_present: Annotated[list[bool], Meta(min_length=1)]
    value_distribution: ValueDistributionRecord | None
    notes: tuple[str, ...]
