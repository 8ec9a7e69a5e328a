"""The fitted descriptive forest: voting, risk calibration, rules and serialization."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from cardiorules.arrays import BoolArray, FloatArray, IntArray
from cardiorules.data.cohort import Cohort
from cardiorules.data.dataset import Dataset
from cardiorules.data.schema import Schema
from cardiorules.models.base import RuleClassifier
from cardiorules.models.forest.topics import NO_TOPIC, Topic
from cardiorules.models.tree.serialization import restore_tree
from cardiorules.models.tree.tree import Tree, select_most_probable_class
from cardiorules.records.base import check_range, to_array, to_divisor_array
from cardiorules.records.models import ForestRecord, RiskScaleRecord, TopicRecord
from cardiorules.rules.rule import Condition, merge_conditions
from cardiorules.rules.rule_set import RuleScore, RuleSet
from cardiorules.rules.serialization import restore_conditions, to_condition_records

_MAX_BINS = 20
_ROWS_PER_BIN = 25
_MARGIN = 0.01
"""The minimum distance of a risk from 0.5, so that a rounded risk still agrees with the vote."""


@dataclass(frozen=True, eq=False)
class RiskCalibration:
    """Maps bins of the voters' summed risks to a calibrated risk, for one result of the vote.

    The trees' own risks are biased: each tree is fitted on its whole topic but votes on a subset.
    """

    bin_edges: FloatArray
    """The inclusive upper edge of each bin but the last."""
    risks: FloatArray
    counts: FloatArray
    """Shape (bin_count, 2): the training row counts."""


def fit_risk_calibration(
    risk_sums: FloatArray, cohort: Cohort, event: int, is_event_vote: bool
) -> RiskCalibration:
    """Fit equal-frequency bins of `risk_sums`, merged by isotonic regression."""
    from scipy.optimize import isotonic_regression

    bin_edges = np.zeros(0)
    if len(risk_sums):
        bin_count = np.clip(len(risk_sums) // _ROWS_PER_BIN, 1, _MAX_BINS)
        bin_edges = np.quantile(risk_sums, np.arange(1, bin_count) / bin_count, method="lower")
        bin_edges = np.unique(np.append(bin_edges, risk_sums[risk_sums == 0][:1]))
        bin_edges = bin_edges[bin_edges < risk_sums.max()]
    bin_indices = np.searchsorted(bin_edges, risk_sums)
    counts, weights = (
        cohort.count_by_class(bin_indices, len(bin_edges) + 1, row_weights)
        for row_weights in (None, cohort.weights)
    )
    # A pseudocount of half a patient per class keeps a small bin's risk away from 0 and 1.
    weights += (weights.sum() / counts.sum() if weights.any() else 1) / 2
    totals = weights.sum(axis=1)
    isotonic = isotonic_regression(weights[:, event] / totals, weights=totals)
    starts = isotonic.blocks[:-1]
    risk_bounds = (0.5 + _MARGIN, 1) if is_event_vote else (0, 0.5 - _MARGIN)
    return RiskCalibration(
        bin_edges[starts[1:] - 1],
        np.clip(isotonic.x[starts], *risk_bounds),
        np.add.reduceat(counts, starts),
    )


@dataclass(frozen=True, eq=False)
class TopicTree:
    topic: Topic
    tree: Tree
    min_leaf: int
    confusion_matrix: FloatArray
    """[true, predicted]: the weight of the training rows on which the tree votes."""

    def compute_f_measure(self, event: int) -> float:
        denominator = self.confusion_matrix[event].sum() + self.confusion_matrix[:, event].sum()
        return float(2 * self.confusion_matrix[event, event] / denominator) if denominator else 0.0


def compute_voter_mask(topics: Sequence[Topic], data: Dataset) -> BoolArray:
    """Return shape (topic_count, row_count): the row matches the topic but none of its children."""
    voter_mask = np.zeros((len(topics), len(data)), np.bool_)
    for topic_mask, topic in zip(voter_mask, topics, strict=True):
        topic_mask[:] = topic.match_rows(data)
        if topic.parent != NO_TOPIC:
            voter_mask[topic.parent] &= ~topic_mask
    return voter_mask


def aggregate_votes(
    members: Sequence[TopicTree], event: int, default_vote: bool, data: Dataset
) -> tuple[BoolArray, FloatArray]:
    """Return whether each row's vote is for the event, and the sum of its voters' risks.

    A tie goes to the voter with the best F-measure, and a row with no voter gets `default_vote`.
    """
    vote_margins, risk_sums = np.zeros(len(data), np.int16), np.zeros(len(data))
    tie_breaks, best_f_measures = np.full(len(data), default_vote), np.full(len(data), -1.0)
    for topic_index, row_indices in _iter_voters([member.topic for member in members], data):
        member = members[topic_index]
        probabilities = member.tree.predict_proba(
            _select_tree_input(member.tree, data, row_indices)
        )
        is_event_vote = select_most_probable_class(probabilities) == event
        vote_margins[row_indices] += 2 * is_event_vote - 1
        risk_sums[row_indices] += probabilities[:, event]
        is_better = best_f_measures[row_indices] < member.compute_f_measure(event)
        tie_breaks[row_indices[is_better]], best_f_measures[row_indices[is_better]] = (
            is_event_vote[is_better],
            member.compute_f_measure(event),
        )
    return np.where(vote_margins == 0, tie_breaks, vote_margins > 0), risk_sums


@dataclass(frozen=True, eq=False)
class DescriptiveForest(RuleClassifier):
    """A vote of topic trees. The risk exceeds 0.5 exactly when the vote is for the event."""

    members: tuple[TopicTree, ...]
    event: int
    attributes: tuple[str, ...]
    """The attributes that the topics and trees use, in column order."""
    class_counts: FloatArray
    """The training rows of each class."""
    unmatched_counts: FloatArray
    """The training rows of each class that match no topic."""
    default_vote: bool
    """Whether the event is predicted where no topic matches."""
    calibrations: tuple[RiskCalibration, RiskCalibration]
    """For a vote against the event, and for it."""
    notes: tuple[str, ...] = ()

    @cached_property
    def topics(self) -> tuple[Topic, ...]:
        return tuple(member.topic for member in self.members)

    @cached_property
    def rules(self) -> ForestRules:
        return ForestRules(self)

    @cached_property
    def rule_offsets(self) -> IntArray:
        """The index of each topic's first rule, followed by the rule count."""
        return np.cumsum([0, *(len(member.tree.leaves) for member in self.members)])

    def predict_proba(self, data: Dataset) -> FloatArray:
        risks = np.concatenate([calibration.risks for calibration in self.calibrations])[
            self._find_bins(data)
        ]
        return np.column_stack([1 - risks, risks] if self.event else [risks, 1 - risks])

    def get_class_counts(self, data: Dataset) -> FloatArray:
        return np.concatenate([calibration.counts for calibration in self.calibrations])[
            self._find_bins(data)
        ]

    def match_rules(self, data: Dataset) -> tuple[IntArray, Sequence[tuple[int, ...]]]:
        set_indices = np.zeros(len(data), np.intp)
        rule_sets: list[tuple[int, ...]] = [()]
        for topic_index, row_indices in _iter_voters(self.topics, data):
            tree, offset = self.members[topic_index].tree, int(self.rule_offsets[topic_index])
            paths, leaves = tree.match_rules(_select_tree_input(tree, data, row_indices))
            pairs, inverse = np.unique(
                set_indices[row_indices] * len(leaves) + paths, return_inverse=True
            )
            set_indices[row_indices] = len(rule_sets) + inverse
            for set_index, path in (divmod(pair, len(leaves)) for pair in pairs.tolist()):
                rule_sets.append((*rule_sets[set_index], *(offset + leaf for leaf in leaves[path])))
        is_used = np.bincount(set_indices, minlength=len(rule_sets)) > 0
        return (np.cumsum(is_used) - 1)[set_indices], [
            rule_sets[index] for index in np.flatnonzero(is_used)
        ]

    def to_record(self) -> ForestRecord:
        return ForestRecord(
            topics=[
                TopicRecord(
                    conditions=to_condition_records(member.topic.conditions),
                    parent=member.topic.parent,
                    slope=member.topic.slope if member.topic.slope < math.inf else None,
                    tree=member.tree.to_record(),
                    min_leaf=member.min_leaf,
                    confusion=member.confusion_matrix.tolist(),
                )
                for member in self.members
            ],
            event=self.event,
            attribute_names=self.attributes,
            counts=self.class_counts.tolist(),
            unmatched_counts=self.unmatched_counts.tolist(),
            unmatched_event=self.default_vote,
            scales=[
                RiskScaleRecord(
                    calibration.bin_edges.tolist(),
                    calibration.risks.tolist(),
                    calibration.counts.tolist(),
                )
                for calibration in self.calibrations
            ],
            notes=self.notes,
        )

    def _find_bins(self, data: Dataset) -> IntArray:
        """Return each row's bin index into the concatenated `calibrations`."""
        is_event_vote, risk_sums = aggregate_votes(
            self.members, self.event, self.default_vote, data
        )
        low, high = self.calibrations
        return np.where(
            is_event_vote,
            len(low.risks) + np.searchsorted(high.bin_edges, risk_sums),
            np.searchsorted(low.bin_edges, risk_sums),
        )


@dataclass(frozen=True, eq=False)
class ForestRules(RuleSet):
    """One rule for each leaf of each topic's tree: the topic, and the path."""

    forest: DescriptiveForest

    @cached_property
    def consequents(self) -> IntArray:
        by_tree = (member.tree.rules.consequents for member in self.forest.members)
        return np.concatenate([np.zeros(0, np.intp), *by_tree])

    @cached_property
    def topic_indices(self) -> IntArray:
        return np.repeat(np.arange(len(self.forest.members)), np.diff(self.forest.rule_offsets))

    @property
    def scores(self) -> Mapping[str, RuleScore]:
        explanation = "The number of the topic whose tree this rule belongs to."
        return {"Topic": RuleScore(self.topic_indices + 1, explanation)}

    def get_conditions(self, index: int) -> tuple[Condition, ...]:
        topic_index = self.topic_indices[index]
        member = self.forest.members[topic_index]
        path = member.tree.rules.get_conditions(index - self.forest.rule_offsets[topic_index])
        return merge_conditions([*member.topic.conditions, *path], self.forest.attributes)

    def count_by_class(self, cohort: Cohort, weights: FloatArray | None = None) -> FloatArray:
        counts = [np.zeros((0, len(cohort.classes)))]
        for member in self.forest.members:
            row_indices = np.flatnonzero(member.topic.match_rows(cohort.predictors))
            topic_cohort = Cohort(
                _select_tree_input(member.tree, cohort.predictors, row_indices),
                cohort.outcome.take(row_indices),
            )
            counts.append(
                member.tree.rules.count_by_class(
                    topic_cohort, None if weights is None else weights[row_indices]
                )
            )
        return np.concatenate(counts)


def _iter_voters(topics: Sequence[Topic], data: Dataset) -> Iterator[tuple[int, IntArray]]:
    """Yield the index and the row indices of each topic that votes on any row."""
    for topic_index, topic_mask in enumerate(compute_voter_mask(topics, data)):
        if topic_mask.any():
            yield topic_index, np.flatnonzero(topic_mask)


def _select_tree_input(tree: Tree, data: Dataset, row_indices: IntArray) -> Dataset:
    return data.select(attribute.name for attribute in tree.schema).take(row_indices)


def restore_forest(record: ForestRecord, schema: Schema) -> DescriptiveForest:
    """Rebuild a forest, raising `RecordError` if `record` is inconsistent."""
    return DescriptiveForest(
        tuple(_restore_member(topic, index, schema) for index, topic in enumerate(record.topics)),
        check_range(record.event, 2, "model.event"),
        record.attribute_names,
        to_divisor_array(record.counts, (2,), "model.counts"),
        to_divisor_array(record.unmatched_counts, (2,), "model.unmatched_counts"),
        record.unmatched_event,
        (
            _restore_calibration(record.scales[0], "model.scales[0]"),
            _restore_calibration(record.scales[1], "model.scales[1]"),
        ),
        record.notes,
    )


def _restore_member(record: TopicRecord, index: int, schema: Schema) -> TopicTree:
    path = f"model.topics[{index}]"
    topic = Topic(
        restore_conditions(record.conditions, schema, f"{path}.conditions"),
        check_range(record.parent, index, f"{path}.parent", NO_TOPIC),
        math.inf if record.slope is None else record.slope,
    )
    tree = restore_tree(record.tree, schema, f"{path}.tree", class_count=2)
    confusion = to_array(record.confusion, (2, 2), f"{path}.confusion")
    return TopicTree(topic, tree, record.min_leaf, confusion)


def _restore_calibration(record: RiskScaleRecord, path: str) -> RiskCalibration:
    bin_count = len(record.bin_edges) + 1
    return RiskCalibration(
        to_array(record.bin_edges, (bin_count - 1,), f"{path}.limits"),
        to_array(record.risks, (bin_count,), f"{path}.risks"),
        to_divisor_array(record.counts, (bin_count, 2), f"{path}.counts"),
    )
