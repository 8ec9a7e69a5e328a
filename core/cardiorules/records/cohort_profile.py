"""Stored form of what a model file says about its study's cohort and outcome."""

from typing import Annotated

from msgspec import Meta

from cardiorules.records.base import Finite, NonNegative, Probability, Record


class ColumnSummaryRecord(Record, omit_defaults=True):
    """A numeric column's mean and SD, or the fraction of known values with each common label."""

    missing_fraction: Probability
    mean: Finite | None = None
    sd: NonNegative | None = None
    label_fractions: dict[str, Probability] = {}  # noqa: RUF012


class EndpointRecord(Record):
    """The fields of `preprocessing.follow_up.Endpoint`."""

    status: str
    labels: Annotated[tuple[str, ...], Meta(min_length=1)]
    time_names: Annotated[tuple[str, ...], Meta(min_length=1)]
