"""Stored forms of the fitted models: tree, risk score and descriptive forest."""

from typing import Annotated

from msgspec import Meta, field

from cardiorules.records.base import Finite, NonNegative, NonNegativeSummable, Probability, Record

Int8 = Annotated[int, Meta(ge=-(2**7), lt=2**7)]
Int32 = Annotated[int, Meta(ge=-(2**31), lt=2**31)]
ClassTable = list[list[NonNegativeSummable]]
"""A matrix with one column per class."""


class ConditionRecord(Record):
    """A test on one attribute. A bound of None is infinite."""

    attribute: str
    values: tuple[str, ...] | None
    low: Finite | None
    high: Finite | None
    low_included: bool
    high_included: bool
    or_missing: bool


class AttributeCellsRecord(Record):
    """One attribute's cells: its labels or intervals, and then "not measured"."""

    name: str
    cut_points: tuple[tuple[Finite, bool], ...] | None
    """Each threshold, and whether a value equal to it is in the lower cell. None if nominal."""
    probabilities: list[list[Probability]]
    """One row per component, and one column per cell."""


class ValueDistributionRecord(Record):
    """The mixture over which unknown values are averaged."""

    weights: Annotated[list[Annotated[float, Meta(gt=0, le=1)]], Meta(min_length=1)]
    attributes: list[AttributeCellsRecord]


class NodesRecord(Record):
    """One list per field of the tree's node dtype, in the dtype's order."""

    parent: list[Int32]
    first_child: list[Int32] = field(name="first")
    child_count: list[Int32] = field(name="branches")
    attribute_index: list[Int32] = field(name="attribute")
    missing_branch: list[Int32] = field(name="missing")
    grouping: list[Int32]
    threshold: list[Finite | None]
    """None is infinite."""
    strict: list[bool]


class TreeRecord(Record):
    """A decision tree. Each class table has one row per node."""

    attribute_names: tuple[str, ...] = field(name="attributes")
    nodes: NodesRecord
    groups: list[Int8]
    counts: ClassTable
    weights: ClassTable
    probabilities: list[list[Annotated[float, Meta(ge=0, le=1 + 1e-9)]]] = field(name="shares")
    votes: ClassTable | None
    notes: tuple[str, ...]
    value_distribution: ValueDistributionRecord | None = None


class ScoreRuleRecord(Record):
    """One rule of a risk score."""

    conditions: Annotated[tuple[ConditionRecord, ...], Meta(min_length=1)]
    points: int


class RiskScoreRecord(Record):
    """A score card. `risks` and `counts` have one row per point total, from 0."""

    rules: list[ScoreRuleRecord]
    event: int
    risks: list[Probability]
    counts: ClassTable
    non_event_probabilities: list[Probability] = field(name="other_shares")
    value_distribution: ValueDistributionRecord | None = None


class TopicRecord(Record):
    """One topic of a descriptive forest, with its tree. A slope of None is infinite."""

    conditions: tuple[ConditionRecord, ...]
    parent: int
    slope: Finite | None
    tree: TreeRecord
    min_leaf: int
    confusion: ClassTable


class RiskScaleRecord(Record):
    """The risk and the training counts in each bin of summed tree risks."""

    bin_edges: list[Finite] = field(name="limits")
    risks: list[Probability]
    counts: ClassTable


class ForestRecord(Record):
    """A descriptive forest. `scales` is for a vote against the event, then for it."""

    topics: list[TopicRecord]
    event: int
    attribute_names: tuple[str, ...] = field(name="attributes")
    counts: list[NonNegative]
    unmatched_counts: list[NonNegative]
    unmatched_event: bool
    scales: Annotated[list[RiskScaleRecord], Meta(min_length=2, max_length=2)]
    notes: tuple[str, ...]
