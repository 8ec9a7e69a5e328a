"""The pages of a descriptive forest: its topics, their vote and each topic's tree."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from cardiorules.data.schema import Attribute
from cardiorules.models.forest.model import DescriptiveForest
from cardiorules.reporting.charts.tree_chart import build_drawable_tree
from cardiorules.reporting.charts.tree_layout import ROOT, DrawableTree, NodeLabel
from cardiorules.reporting.pages.base import Block, Page, Placement
from cardiorules.reporting.tables.base import (
    COUNT_FORMAT,
    PERCENT_FORMAT,
    RATIO_FORMAT,
    Table,
    TableColumn,
    make_number_column,
    make_text_column,
)
from cardiorules.reporting.text.formatting import RuleFormatter, format_frequency, format_percent
from cardiorules.reporting.text.sentences import make_rule_formatter
from cardiorules.rules.rule_set import NO_RULE
from cardiorules.study.result import RunResult, StudyResult


def build_topics_page(result: StudyResult, run: RunResult) -> Page | None:
    forest = run.model
    if not isinstance(forest, DescriptiveForest) or not forest.members:
        return None

    def iter_blocks() -> Iterator[Block]:
        formatter = make_rule_formatter(result, run)
        yield (
            "A topic is a group of patients in whom the event is markedly more common. "
            "A patient may belong to several, or to none."
        )
        yield from _iter_censoring_notes(run)
        yield build_topic_tree(forest, formatter, result.cohort.outcome.attribute)
        yield _build_topics_table(forest, formatter)
        yield _build_vote_table(forest, formatter)

    return Page("Topics", iter_blocks)


def build_topic_trees_page(result: StudyResult, run: RunResult) -> Page | None:
    forest = run.model
    if not isinstance(forest, DescriptiveForest) or not forest.members:
        return None

    def iter_blocks() -> Iterator[Block]:
        formatter, outcome = make_rule_formatter(result, run), result.cohort.outcome.attribute
        yield from _iter_censoring_notes(run)
        for topic_index in range(len(forest.members)):
            yield _build_member_tree(forest, topic_index, formatter, outcome)

    return Page("Topic trees", iter_blocks, placement=Placement.APPENDIX)


def _iter_censoring_notes(run: RunResult) -> Iterator[str]:
    if (time_scale := run.final.pipeline.time_scale) is not None:
        yield (
            f"Risks and events are {time_scale.follow_up.format_period()}. The counts are of the "
            "patients whose status by then is known, weighted for those censored earlier."
        )


def build_topic_tree(
    forest: DescriptiveForest, formatter: RuleFormatter, outcome: Attribute
) -> DrawableTree:
    """Return the topic hierarchy: all patients at the root, each topic under its parent."""
    counts = np.array(
        [forest.class_counts, *(member.tree.counts[ROOT] for member in forest.members)]
    )

    def get_label(node: int) -> NodeLabel:
        patients = counts[node].sum()
        risk = format_percent(counts[node, forest.event] / patients)
        detail = f"{risk} {outcome.values[forest.event]} of {format_frequency(patients)}"
        if node == ROOT:
            return NodeLabel("Patients", format_frequency(patients), "", detail)
        last_condition = forest.topics[node - 1].conditions[-1]
        return NodeLabel(
            f"Topic {node}: {formatter.get_display_name(last_condition.attribute)}",
            formatter.format_branch(last_condition),
            "",
            detail,
        )

    return DrawableTree(
        title="The topic tree",
        parents=np.array([-1, *(topic.parent + 1 for topic in forest.topics)]),
        get_label=get_label,
        class_labels=tuple(map(outcome.format_equality, outcome.values)),
        class_counts=counts,
        event=forest.event,
    )


def _build_member_tree(
    forest: DescriptiveForest, topic_index: int, formatter: RuleFormatter, outcome: Attribute
) -> DrawableTree:
    """Return the tree of one topic, with rules numbered as in the forest's rule table."""
    topic, tree = forest.topics[topic_index], forest.members[topic_index].tree
    title = f"Topic {topic_index + 1}: {formatter.format_conditions(topic.conditions)}"
    drawable = build_drawable_tree(tree, formatter, outcome, forest.event, title=title)
    rule_indices = np.where(
        tree.is_leaf, tree.node_rules + forest.rule_offsets[topic_index], NO_RULE
    )

    def get_label(node: int) -> NodeLabel:
        if not tree.is_leaf[node]:
            return drawable.get_label(node)
        class_name = outcome.describe_value(outcome.values[tree.node_classes[node]])
        return replace(
            drawable.get_label(node), outcome=f"Rule {rule_indices[node] + 1}: {class_name}"
        )

    return replace(drawable, get_label=get_label, rule_indices=rule_indices)


def _make_topic_columns(
    forest: DescriptiveForest, formatter: RuleFormatter
) -> tuple[TableColumn, TableColumn]:
    return (
        make_number_column("Topic", np.arange(len(forest.topics)) + 1, COUNT_FORMAT),
        make_text_column(
            "Conditions", [formatter.format_conditions(topic.conditions) for topic in forest.topics]
        ),
    )


def _build_topics_table(forest: DescriptiveForest, formatter: RuleFormatter) -> Table:
    members = forest.members
    counts = np.array([member.tree.counts[ROOT] for member in members])
    patients, events = counts.sum(axis=1), counts[:, forest.event]
    columns = (
        *_make_topic_columns(forest, formatter),
        make_number_column(
            "Patients", patients, COUNT_FORMAT, "The training patients in the topic."
        ),
        make_number_column("Events", events, COUNT_FORMAT, "Those of them who had the event."),
        make_number_column("Risk", events / patients, PERCENT_FORMAT, "Events / patients."),
        make_number_column(
            "Slope",
            [topic.slope for topic in forest.topics],
            RATIO_FORMAT,
            "What the last condition gains: the relative rise in risk / the relative fall in the "
            "events covered. A topic needs more than 1.",
        ),
        make_number_column(
            "Leaves",
            [len(member.tree.leaves) for member in members],
            COUNT_FORMAT,
            "The rules of the topic's tree.",
        ),
        make_number_column(
            "Leaf size",
            [member.min_leaf for member in members],
            COUNT_FORMAT,
            "The minimum leaf size, M, with which the topic's tree was grown.",
            is_detail=True,
        ),
    )
    return Table("The topics, on the training rows", columns, len(members))


def _build_vote_table(forest: DescriptiveForest, formatter: RuleFormatter) -> Table:
    event, other = forest.event, 1 - forest.event
    confusion_matrices = np.array([member.confusion_matrix for member in forest.members])
    cells = (
        ("Events found", event, event, "True positives: it voted for the event, rightly."),
        ("Events missed", event, other, "False negatives: it voted against the event, wrongly."),
        ("False alarms", other, event, "False positives: it voted for the event, wrongly."),
        ("Rightly cleared", other, other, "True negatives: it voted against the event, rightly."),
    )
    columns = (
        *_make_topic_columns(forest, formatter),
        make_number_column(
            "Votes on",
            confusion_matrices.sum(axis=(1, 2)),
            COUNT_FORMAT,
            "The training patients who are in this topic and in none that hangs under it.",
        ),
        *(
            make_number_column(
                title, confusion_matrices[:, actual, predicted], COUNT_FORMAT, tooltip
            )
            for title, actual, predicted, tooltip in cells
        ),
        make_number_column(
            "F",
            [member.compute_f_measure(event) for member in forest.members],
            tooltip="2 × found / (2 × found + missed + false alarms). The highest settles a tie.",
        ),
    )
    note = (
        "Each of a patient's topics votes with its tree, unless one under it also applies, and "
        "the majority wins. The risk is that of the training patients who had the same verdict "
        "and whose voters' risks added up to about as much. "
        f"Training patients in no topic: {format_frequency(forest.unmatched_counts.sum())}, of "
        "whom "
        f"{format_frequency(forest.unmatched_counts[event])} had the event."
    )
    return Table("The vote, on the training rows", columns, len(forest.members), note)
