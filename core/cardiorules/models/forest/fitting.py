"""The descriptive forest (Liewlom 2023): one small C4.5 tree for each risk topic."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from cardiorules.arrays import FloatArray
from cardiorules.data.cohort import Cohort
from cardiorules.errors import UserError
from cardiorules.evaluation.splitters import KFoldSplitter
from cardiorules.models.association.items import compute_supervised_edges, make_items
from cardiorules.models.base import Method, MethodOptions
from cardiorules.models.forest.model import (
    DescriptiveForest,
    TopicTree,
    aggregate_votes,
    compute_voter_mask,
    fit_risk_calibration,
    restore_forest,
)
from cardiorules.models.forest.topics import Topic, find_topics
from cardiorules.models.tree.builder import build_tree
from cardiorules.models.tree.encoding import EncodedCohort
from cardiorules.models.tree.methods import make_c45_params
from cardiorules.models.tree.tree import Tree
from cardiorules.parallel import map_in_threads
from cardiorules.progress import Progress
from cardiorules.records.models import ForestRecord

_LEAF_SIZES = (*range(2, 16), 20, 25, 30, 35, 40)
_REFERENCE_ROW_COUNT = 1000
_FOLD_COUNT = 10
_MAX_HELD_OUT_ROWS = 2000
"""Cross-validation stops at this many held-out rows; more folds would add little precision."""


def _fit_forest(
    cohort: Cohort, options: MethodOptions, seed: int, progress: Progress
) -> DescriptiveForest:
    if len(cohort.classes) != 2 or cohort.event is None:
        raise UserError(
            f"The descriptive forest needs an outcome with two values, and “{cohort.outcome.name}” "
            f"has {len(cohort.classes)}. Merge its values into two, or choose another method."
        )
    items, notes = make_items(cohort, compute_supervised_edges, progress.create_subtask(0.04))
    topics = find_topics(items, cohort, cohort.event, progress.create_subtask(0.01))
    scale = max(1.0, cohort.class_totals.sum() / _REFERENCE_ROW_COUNT)
    leaf_sizes = (
        [options.min_leaf] if options.min_leaf else [round(size * scale) for size in _LEAF_SIZES]
    )

    def fit_topic_tree(full_cohort: Cohort, topic: Topic, subtask: Progress) -> tuple[Tree, int]:
        return select_simplest_tree(
            full_cohort.take(topic.match_rows(full_cohort.predictors)), leaf_sizes, seed, subtask
        )

    fitted_trees = map_in_threads(fit_topic_tree, cohort, topics, progress.create_subtask(0.95))
    forest = assemble_forest(cohort, cohort.event, topics, fitted_trees)
    return replace(forest, notes=(*notes, *forest.notes))


def select_simplest_tree(
    cohort: Cohort, leaf_sizes: Sequence[int], seed: int, progress: Progress
) -> tuple[Tree, int]:
    """Return the tree of minimum prodigality (2 × leaves − nodes) and its leaf size.

    A single leaf ranks last. Ties go to cross-validated accuracy, then to the larger leaf size.
    """
    encoded, build_progress = EncodedCohort.from_cohort(cohort), progress.create_subtask(0.3)
    trees = {
        size: _build_c45_tree(encoded, size, build_progress.create_subtask(1 / len(leaf_sizes)))
        for size in leaf_sizes
    }
    ranks = {
        size: (len(tree) == 1, 2 * len(tree.leaves) - len(tree)) for size, tree in trees.items()
    }
    tied_sizes = sorted(
        (size for size in trees if ranks[size] == min(ranks.values())), reverse=True
    )
    best_size = tied_sizes[0]
    if not all(np.array_equal(trees[size].counts, trees[best_size].counts) for size in tied_sizes):
        best_size = tied_sizes[
            int(
                _count_held_out_correct(
                    cohort, tied_sizes, seed, progress.create_subtask(0.7)
                ).argmax()
            )
        ]
    return trees[best_size], best_size


def _build_c45_tree(encoded: EncodedCohort, leaf_size: int, progress: Progress) -> Tree:
    return build_tree(
        encoded.make_sample(), make_c45_params(MethodOptions(min_leaf=leaf_size)), progress=progress
    )


def _count_held_out_correct(
    cohort: Cohort, leaf_sizes: Sequence[int], seed: int, progress: Progress
) -> FloatArray:
    splits = [split for split in KFoldSplitter(_FOLD_COUNT).split(cohort, seed) if len(split.train)]
    held_out_counts = np.cumsum([len(split.test) for split in splits])
    splits = splits[: np.searchsorted(held_out_counts, _MAX_HELD_OUT_ROWS) + 1]
    correct = np.zeros(len(leaf_sizes))
    for split in splits:
        train, test = EncodedCohort.from_cohort(cohort.take(split.train)), cohort.take(split.test)
        for index, size in enumerate(leaf_sizes):
            tree = _build_c45_tree(
                train, size, progress.create_subtask(1 / (len(splits) * len(leaf_sizes)))
            )
            correct[index] += _compute_confusion_matrix(tree, test).trace()
    return correct


def _compute_confusion_matrix(tree: Tree, cohort: Cohort) -> FloatArray:
    predicted = tree.predict_classes(cohort.predictors, tree.predict_proba(cohort.predictors))
    return cohort.count_by_class(predicted, 2, cohort.weights).T


def assemble_forest(
    cohort: Cohort, event: int, topics: Sequence[Topic], fitted_trees: Sequence[tuple[Tree, int]]
) -> DescriptiveForest:
    """Build the forest from `topics` and each topic's (tree, min_leaf) in `fitted_trees`."""
    voter_mask = compute_voter_mask(topics, cohort.predictors)
    members = tuple(
        TopicTree(topic, tree, size, _compute_confusion_matrix(tree, cohort.take(row_mask)))
        for topic, (tree, size), row_mask in zip(topics, fitted_trees, voter_mask, strict=True)
    )
    used_names = {condition.attribute for topic in topics for condition in topic.conditions}
    used_names |= {attribute.name for tree, _ in fitted_trees for attribute in tree.schema}
    outcomes = cohort.select(())
    unmatched = outcomes.take(np.flatnonzero(~voter_mask.any(axis=0)))
    default_vote = bool(2 * unmatched.class_totals[event] > unmatched.class_totals.sum())
    votes, risk_sums = aggregate_votes(members, event, default_vote, cohort.predictors)
    non_event_calibration, event_calibration = (
        fit_risk_calibration(risk_sums[row_mask], outcomes.take(row_mask), event, is_event_vote)
        for is_event_vote, row_mask in ((False, ~votes), (True, votes))
    )
    return DescriptiveForest(
        members,
        event,
        tuple(name for name in cohort.predictors.column_names if name in used_names),
        cohort.outcome.level_counts.astype(np.float64),
        unmatched.outcome.level_counts.astype(np.float64),
        default_vote,
        (non_event_calibration, event_calibration),
        (
            f"Topics found: {len(topics)}. Training patients who match none: {len(unmatched):,}."
            if topics
            else "No finding raises the risk steeply enough to be a topic, so every patient gets "
            "the average risk. Another method may still find rules.",
        ),
    )


FOREST = Method(
    name="forest",
    title="Descriptive forest",
    summary="Finds the main risk topics, grows a small tree in each, and lets them vote.",
    citation="Liewlom P. Descriptive forest: experiments on a novel tree-structure-generalization "
    "method for describing cardiovascular diseases. BMC Medical Informatics and Decision Making "
    "2023. doi:10.1186/s12911-023-02228-x.",
    fit=_fit_forest,
    defaults={"min_leaf": None},
    noun="forest",
    needs_event=True,
    record_type=ForestRecord,
    restore=restore_forest,
)
