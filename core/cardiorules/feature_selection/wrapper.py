"""Wrapper feature selection: subset searches scored by cross-validation on the training rows.

Each search appends its best subset so far to `SubsetEvaluator.trace` after every step.
"""

from __future__ import annotations

import threading
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from cardiorules.arrays import BoolArray, FloatArray, IntArray
from cardiorules.cluster import dispatch_subtasks
from cardiorules.data.cohort import Cohort
from cardiorules.errors import UserError
from cardiorules.evaluation.sampling import subsample_stratified
from cardiorules.evaluation.splitters import KFoldSplitter, count_patients
from cardiorules.feature_selection.base import FeatureSelection, SelectionTask
from cardiorules.models.base import SubsetScorer
from cardiorules.progress import Progress
from cardiorules.stats.particle_swarm import ParticleSwarm

Subset = tuple[int, ...]
"""Attribute indices, ascending."""

# Scores are rounded so that the summation order of row weights cannot break a tie.
_SCORE_DECIMALS = 12
# The rows × attributes in one round above which threads outweigh their start-up cost.
_MIN_CELLS_FOR_THREADS = 60_000
FOLD_COUNT = 10
# A search scores up to thousands of subsets, and can be cancelled only between two of them.
_MAX_CELLS = 200_000
_MIN_SAMPLED_ROWS = 500

# The expected number of remaining forward steps; used only for progress.
_EXPECTED_STEPS = 5
# Single removals take cubic time (hours for 1,000 attributes), so larger subsets use compounds.
_MAX_STEPWISE_SIZE = 50

_MAX_ITERATIONS = 100
_MAX_STALLED_ITERATIONS = 10
_PARTICLE_COUNT = 10
_POPULATION_SIZE = 100
_CROSSOVER_RATE = 0.6
# Expected extra iterations, for progress only: each improvement resets the stall count.
_EXPECTED_EXTRA_ITERATIONS = 5


class ScoredSubset(NamedTuple):
    """Sorts best first: higher score, then fewer attributes, then earlier columns."""

    loss: float
    size: int
    subset: Subset

    @property
    def score(self) -> float:
        return -self.loss


class SubsetEvaluator:
    """Scores rounds of subsets in parallel, and caches the scores."""

    def __init__(
        self, score: SubsetScorer, attribute_count: int, row_count: int, progress: Progress
    ) -> None:
        self.attribute_count = attribute_count
        self.cache: dict[Subset, ScoredSubset] = {}
        self.trace: list[ScoredSubset] = []
        """The best subset after each step of the search."""
        self._score, self._row_count, self._progress = score, row_count, progress
        self._remaining_fraction = 1.0

    def __call__(self, subsets: Sequence[Subset], remaining_rounds: float) -> list[ScoredSubset]:
        """Score `subsets`. `remaining_rounds` estimates the rounds of this size left, including
        this.
        """
        self._progress.raise_if_cancelled()
        # The search length is unknown, so reserve part of the progress range for an overrun.
        fraction = self._remaining_fraction / (remaining_rounds + 1)
        self._remaining_fraction -= fraction
        uncached = [subset for subset in dict.fromkeys(subsets) if subset not in self.cache]
        use_threads = self._row_count * sum(map(len, uncached)) > _MIN_CELLS_FOR_THREADS
        subtask = self._progress.create_subtask(fraction)
        scores = dispatch_subtasks(
            _score_subset, self._score, uncached, subtask, use_threads=use_threads
        )
        subtask.report(1.0)
        for subset, score in zip(uncached, scores, strict=True):
            self.cache[subset] = ScoredSubset(-round(score, _SCORE_DECIMALS), len(subset), subset)
        return [self.cache[subset] for subset in subsets]

    def score_generation(
        self, masks: BoolArray | FloatArray, remaining_rounds: float
    ) -> list[ScoredSubset]:
        """Score one attribute mask per population member, and append the best so far to `trace`."""
        scored = self([tuple(np.flatnonzero(mask).tolist()) for mask in masks], remaining_rounds)
        self.trace.append(min(scored + self.trace[-1:]))
        return scored


def _score_subset(score: SubsetScorer, subset: Subset, progress: Progress) -> float:
    return score(subset)


class _LazyScorer:
    """The method's scorer, built on first use, so that a cluster is sent only the `task`."""

    def __init__(self, task: SelectionTask) -> None:
        self._task, self._lock = task, threading.Lock()
        self._score: SubsetScorer | None = None

    def __reduce__(self) -> tuple[Any, ...]:
        return _LazyScorer, (self._task,)

    def __call__(self, subset: Sequence[int]) -> float:
        task, cohort = self._task, self._task.cohort
        if not subset:
            return float(cohort.class_totals.max() / cohort.class_totals.sum())
        with self._lock:
            if self._score is None:
                assert task.method.make_subset_scorer is not None
                splits = list(KFoldSplitter(FOLD_COUNT).split(cohort, task.seed))
                self._score = task.method.make_subset_scorer(cohort, task.options, splits)
        return self._score(subset)


def search_subsets(
    search: Callable[[SubsetEvaluator, int], None], task: SelectionTask, progress: Progress
) -> FeatureSelection:
    """Run `search(evaluator, seed)` and select the last subset in its trace."""
    names = task.cohort.predictors.column_names
    max_rows = max(_MAX_CELLS // len(names), _MIN_SAMPLED_ROWS)
    cohort = subsample_stratified(task.cohort, max_rows, task.seed)
    notes = []
    if len(cohort) < len(task.cohort):
        notes.append(
            f"The search scored subsets on a random sample of {len(cohort):,} of the "
            f"{len(task.cohort):,} training rows."
        )
    is_balanced = task.method.uses_threshold and cohort.event is not None
    evaluator = _make_evaluator(
        replace(task, cohort=_rescale_class_weights(cohort) if is_balanced else cohort), progress
    )
    search(evaluator, task.seed)
    selected_names = tuple(names[index] for index in evaluator.trace[-1].subset)
    if not selected_names:
        notes.append(
            "The search found no subset that beat always giving the same answer, so it had no "
            "grounds to choose and every attribute was kept."
        )
    return FeatureSelection(
        selected_names=selected_names or names,
        candidate_names=names,
        score_history=tuple(step.score for step in evaluator.trace),
        metric_name="balanced accuracy" if is_balanced else "accuracy",
        evaluated_count=len(evaluator.cache),
        notes=tuple(notes),
    )


def _make_evaluator(task: SelectionTask, progress: Progress) -> SubsetEvaluator:
    cohort, method = task.cohort, task.method
    if method.make_subset_scorer is None:
        raise UserError(
            f"This search scores attributes by growing trees, so it cannot be used with "
            f"“{method.title}”. Choose a tree method, or select by ReliefF or association rules."
        )
    if count_patients(cohort) < 2:
        raise UserError("A search for attributes needs at least two training patients.")
    attribute_count = len(cohort.predictors.columns)
    return SubsetEvaluator(_LazyScorer(task), attribute_count, len(cohort), progress)


def _rescale_class_weights(cohort: Cohort) -> Cohort:
    """Return `cohort` with the events reweighted to the same total as the non-events.

    A leaf's majority class then equals the prediction of a threshold at the event rate. Unweighted
    accuracy would reward never predicting a rare event.
    """
    is_event = (cohort.outcome.codes == cohort.event).astype(np.intp)
    weights = cohort.row_weights
    group_totals = np.bincount(is_event, weights, 2)
    if not group_totals.all():
        return cohort
    weights = weights * group_totals.mean() / group_totals[is_event]
    return replace(cohort, predictors=replace(cohort.predictors, weights=weights))


def search_forward(evaluator: SubsetEvaluator, seed: int) -> None:
    """Start empty and add the best attribute while the score rises. `seed` is unused."""
    pool = set(range(evaluator.attribute_count))
    _start_search(evaluator, ())
    while pool and _add_best(evaluator, pool, min(len(pool), _EXPECTED_STEPS)):
        pass


def search_backward(evaluator: SubsetEvaluator, seed: int) -> None:
    """Start full and remove the least useful attribute until the score falls. `seed` is unused."""
    current = _start_search(evaluator, tuple(range(evaluator.attribute_count)))
    while current.size > 1:
        candidates = [_remove_index(current.subset, index) for index in current.subset]
        removals = sorted(evaluator(candidates, max(min(current.size, _MAX_STEPWISE_SIZE) / 4, 1)))
        best = min(removals + evaluator(_combine_removals(current, removals), current.size))
        if best.score < current.score:
            return
        current = best
        evaluator.trace.append(current)


def search_bidirectional(evaluator: SubsetEvaluator, seed: int) -> None:
    """Alternately add the best attribute and exclude the least useful one. `seed` is unused."""
    pool = set(range(evaluator.attribute_count))
    _start_search(evaluator, ())
    # A round of removals scores large subsets, and so takes far longer than a round of additions.
    while pool and _add_best(evaluator, pool, 4 * _EXPECTED_STEPS) and pool:
        reachable = tuple(sorted({*evaluator.trace[-1].subset, *pool}))
        candidates = [_remove_index(reachable, index) for index in pool]
        pool.intersection_update(min(evaluator(candidates, min(len(pool), _EXPECTED_STEPS))).subset)


def _start_search(evaluator: SubsetEvaluator, subset: Subset) -> ScoredSubset:
    evaluator.trace.extend(evaluator([subset], _EXPECTED_STEPS * evaluator.attribute_count))
    return evaluator.trace[-1]


def _add_best(evaluator: SubsetEvaluator, pool: set[int], remaining_rounds: float) -> bool:
    """Move the best attribute from `pool` to the current subset; return whether the score rose."""
    current = evaluator.trace[-1]
    best = min(
        evaluator([tuple(sorted((*current.subset, index))) for index in pool], remaining_rounds)
    )
    if best.score <= current.score:
        return False
    evaluator.trace.append(best)
    pool.difference_update(best.subset)
    return True


def _combine_removals(current: ScoredSubset, removals: list[ScoredSubset]) -> list[Subset]:
    """Return Kohavi and John's compounds for wide data: the best 2, 4, 8… lossless removals at
    once.
    """
    lossless = [removal.subset for removal in removals if removal.score >= current.score]
    remaining, compounds = set(current.subset), []
    combinable = lossless[: max(current.size - _MAX_STEPWISE_SIZE, 0)]
    for count, subset in enumerate(combinable, 1):
        remaining.intersection_update(subset)
        if count > 1 and (count.bit_count() == 1 or count == len(combinable)):
            compounds.append(tuple(sorted(remaining)))
    return compounds


def _remove_index(subset: Subset, index: int) -> Subset:
    return tuple(other for other in subset if other != index)


def search_binary_swarm(evaluator: SubsetEvaluator, seed: int) -> None:
    """Run Kennedy and Eberhart's binary swarm: a velocity is the log odds of selecting an
    attribute.
    """
    rng = np.random.default_rng(seed)
    shape = (_PARTICLE_COUNT, evaluator.attribute_count)

    def sample_positions(_: FloatArray, velocities: FloatArray) -> FloatArray:
        return np.where(rng.random(shape) < 1 / (1 + np.exp(-velocities)), 1.0, 0.0)

    swarm = ParticleSwarm(
        inertias=[0.9] * _MAX_ITERATIONS,
        acceleration=1.4,
        max_velocity=4.0,
        max_stalled_iterations=_MAX_STALLED_ITERATIONS,
        update_positions=sample_positions,
    )
    swarm.minimize(
        (rng.random(shape) < 0.5).astype(np.float64),
        rng.uniform(-1, 1, shape),
        lambda masks, remaining: evaluator.score_generation(
            masks, remaining + _EXPECTED_EXTRA_ITERATIONS
        ),
        rng,
    )


def search_genetic(evaluator: SubsetEvaluator, seed: int) -> None:
    """Run a genetic search with tournament selection, one-point crossover, mutation and elitism."""
    rng = np.random.default_rng(seed)
    masks = rng.random((_POPULATION_SIZE, evaluator.attribute_count)) < 0.5
    stalled_count = 0
    for generation in range(_MAX_ITERATIONS):
        empty = np.flatnonzero(~masks.any(axis=1))
        masks[empty, rng.integers(evaluator.attribute_count, size=len(empty))] = True
        # Later generations are mostly cached duplicates, so they get less of the progress range.
        scored = evaluator.score_generation(
            masks, min(_MAX_STALLED_ITERATIONS - stalled_count, 3 + generation)
        )
        stalled_count = (
            stalled_count + 1 if generation and evaluator.trace[-1] == evaluator.trace[-2] else 0
        )
        if stalled_count == _MAX_STALLED_ITERATIONS:
            return
        ranking = np.array(sorted(range(_POPULATION_SIZE), key=scored.__getitem__))
        masks = _generate_offspring(masks[ranking], rng)


def _generate_offspring(ranked_masks: BoolArray, rng: np.random.Generator) -> BoolArray:
    """Return the next generation from `ranked_masks`, which is sorted best first."""
    size, attribute_count = ranked_masks.shape
    winners: IntArray = rng.integers(size, size=(size, size // 4)).min(axis=1)
    first_parents, second_parents = np.split(ranked_masks[winners], 2)
    crossover_points = rng.integers(1, max(attribute_count, 2), size=(len(first_parents), 1))
    swapped = (np.arange(attribute_count) >= crossover_points) & (
        rng.random(crossover_points.shape) < _CROSSOVER_RATE
    )
    children: BoolArray = np.concatenate(
        [
            np.where(swapped, second_parents, first_parents),
            np.where(swapped, first_parents, second_parents),
        ]
    )
    children ^= rng.random(children.shape) < 1 / (4 * attribute_count)
    children[0] = ranked_masks[0]
    return children
