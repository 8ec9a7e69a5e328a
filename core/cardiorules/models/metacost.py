"""Cost-sensitive learning: MetaCost (Domingos 1999) and undersampling."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import cast

import numpy as np

from cardiorules.arrays import FloatArray
from cardiorules.cluster import dispatch_subtasks
from cardiorules.data.cohort import Cohort
from cardiorules.data.dataset import Dataset
from cardiorules.errors import UserError
from cardiorules.evaluation.decision import Decision
from cardiorules.models.base import Method, MethodOptions
from cardiorules.models.tree.tree import Tree
from cardiorules.parallel import map_in_threads
from cardiorules.progress import Progress

RESAMPLE_COUNT = 100
_MAX_RESAMPLE_ROWS = 200_000
_BATCH_ROWS = 50_000


def fit_metacost(
    method: Method,
    cohort: Cohort,
    options: MethodOptions,
    costs: FloatArray,
    seed: int,
    progress: Progress,
    resample_count: int = RESAMPLE_COUNT,
) -> Tree:
    """Fit one tree that predicts the minimum-cost class under `costs[true, predicted]`.

    `method.grows_tree` must be true. The tree's counts and risks are those of the true classes, so
    a rule may predict the event at a risk well below 0.5.
    """
    progress.report(0.0, "Estimating risks for MetaCost")
    seeds = np.random.default_rng(seed).integers(2**31, size=resample_count).tolist()
    trees = dispatch_subtasks(
        _fit_on_resample, (method, cohort, options), seeds, progress.create_subtask(0.9)
    )
    starts = range(0, len(cohort), _BATCH_ROWS)
    probabilities = map_in_threads(
        _average_probabilities, (trees, cohort.predictors), starts, progress.create_subtask(0.09)
    )
    labels = Decision(costs=tuple(map(tuple, costs))).predict_classes(
        np.concatenate(probabilities), cohort.outcome.codes
    )
    relabelled = replace(cohort, outcome=replace(cohort.outcome, codes=labels))
    tree = cast(Tree, method.fit(relabelled, options, seed, progress.create_subtask(0.01)))
    note = (
        f"MetaCost gave {np.count_nonzero(labels != cohort.outcome.codes):,} of {len(cohort):,} "
        f"training rows another class, the cheapest answer by {resample_count} resampled trees, "
        "and grew this tree on the result. Its counts and risks are those of the true classes."
    )
    if len(cohort) > _MAX_RESAMPLE_ROWS:
        note += f" Each resample held about {_MAX_RESAMPLE_ROWS:,} rows."
    return replace(tree.refit_counts(cohort), notes=(*tree.notes, note))


def undersample_cohort(cohort: Cohort, ratio: float, seed: int) -> Cohort:
    """Return `cohort` with `ratio` events per non-event, dropping rows of one group at random."""
    if cohort.event is None:
        raise UserError("Undersampling needs to know which class is the event. Choose the event.")
    is_event = cohort.outcome.codes == cohort.event
    events, non_events = np.flatnonzero(is_event), np.flatnonzero(~is_event)
    if len(events) > ratio * len(non_events):
        surplus_indices, target_count = events, ratio * len(non_events)
    else:
        surplus_indices, target_count = non_events, len(events) / ratio
    keep_mask = np.ones(len(cohort), np.bool_)
    keep_mask[
        np.random.default_rng(seed).permutation(surplus_indices)[max(int(target_count + 0.5), 1) :]
    ] = False
    return cohort.take(keep_mask)


def _fit_on_resample(
    shared: tuple[Method, Cohort, MethodOptions], seed: int, progress: Progress
) -> Tree:
    method, cohort, options = shared
    patients = np.arange(len(cohort)) if cohort.groups is None else cohort.groups
    patient_ids = np.flatnonzero(np.bincount(patients))
    draw_count = math.ceil(len(patient_ids) * min(_MAX_RESAMPLE_ROWS / len(cohort), 1))
    sampled_patients = np.random.default_rng(seed).choice(patient_ids, draw_count)
    row_indices = np.repeat(
        np.arange(len(cohort)),
        np.bincount(sampled_patients, minlength=patient_ids[-1] + 1)[patients],
    )
    # Duplicates of a row share a group, so a method's inner cross-validation keeps them together.
    resample = replace(cohort, groups=patients).take(row_indices)
    return cast(Tree, method.fit(resample, options, seed, progress))


def _average_probabilities(
    shared: tuple[Sequence[Tree], Dataset], start: int, progress: Progress
) -> FloatArray:
    trees, data = shared
    batch = data.take(np.arange(start, min(start + _BATCH_ROWS, len(data))))
    total = np.zeros((len(batch), trees[0].counts.shape[1]))
    for tree_index, tree in enumerate(trees):
        progress.report(tree_index / len(trees))
        total += np.nan_to_num(tree.predict_proba(batch))
    return total / len(trees)
