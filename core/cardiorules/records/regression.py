"""Stored form of a logistic regression."""

from typing import Annotated

from msgspec import Meta

from cardiorules.records.base import Finite, Probability, Record
from cardiorules.records.models import ValueDistributionRecord
from cardiorules.records.survival import CoefficientRecord, Slope, TermRecord


class LogisticRecord(Record):
    """The event's log odds are `intercept` plus each slope times its term less the term's mean."""

    terms: list[TermRecord]
    slopes: list[Slope]
    intercept: Finite
    event: Annotated[int, Meta(ge=0)]
    other_shares: Annotated[list[Probability], Meta(min_length=2)]
    """Each class's share of the probability that is not the event's."""
    value_distribution: ValueDistributionRecord | None
    coefficients: list[CoefficientRecord]
    notes: tuple[str, ...]
