"""Ranking criteria for association rules, and mining the best rules of each class."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from cardiorules.arrays import FloatArray, IntArray
from cardiorules.data.cohort import Cohort
from cardiorules.models.association.itemsets import (
    ItemsetCounter,
    is_at_least,
    iter_frequent_itemsets,
)
from cardiorules.progress import Progress
from cardiorules.rules.measures import ContingencyTable
from cardiorules.rules.rule import Condition
from cardiorules.rules.rule_set import RuleScore, RuleSet

RankingFunction = Callable[[FloatArray, FloatArray, float, float], FloatArray]
"""Maps the weights (hits, covered, class_weight, total) to one score per rule."""

CONFIDENCE_GRID = (np.arange(100) + 0.5) / 100
_DRAW_COUNT = 1000
_BATCH_SIZE = 4096

NO_ITEM = -1
DEFAULT_CLASS_SUPPORT = 0.1
DEFAULT_MIN_ROWS = 2
MAX_RULES = 1_000_000
_MAX_EXCEPTION_FRACTION = 0.9
"""A condition is redundant if it retains more than this fraction of a rule's exceptions."""
_SCORE_DECIMALS = 12
"""Scores equal to this many decimals are tied, regardless of summation order."""


@dataclass(frozen=True)
class SearchSpace:
    """The inputs from which a ranking function is built before the search."""

    items: Sequence[Condition]
    counter: ItemsetCounter
    max_conditions: int
    seed: int
    progress: Progress


@dataclass(frozen=True)
class RankingCriterion:
    title: str
    explanation: str
    make_function: Callable[[SearchSpace], RankingFunction]


def compute_confidence(
    hits: FloatArray, covered: FloatArray, class_weight: float, total: float
) -> FloatArray:
    return hits / covered


def compute_confirmation(
    hits: FloatArray, covered: FloatArray, class_weight: float, total: float
) -> FloatArray:
    """Return Flach and Lachiche's confirmation: the deficit of counter-examples against chance."""
    observed = (covered - hits) / total
    expected = covered / total * (1 - class_weight / total)
    denominator = np.sqrt(expected) - expected
    return np.divide(
        expected - observed, denominator, out=np.zeros(len(hits)), where=denominator > 0
    )


def compute_expected_accuracy(
    hits: FloatArray, covered: FloatArray, prior: FloatArray, progress: Progress
) -> FloatArray:
    """Return Scheffer's posterior mean confidence, given `prior` weights on `CONFIDENCE_GRID`."""
    # Deduplicate (hits, misses) pairs as complex numbers: on small data most rules share a pair.
    pairs, inverse = np.unique(hits + 1j * (covered - hits), return_inverse=True)
    accuracy = np.empty(len(pairs))
    for start in range(0, len(pairs), _BATCH_SIZE):
        progress.raise_if_cancelled()
        batch = pairs[start : start + _BATCH_SIZE, None]
        log_posterior = (
            batch.real * np.log(CONFIDENCE_GRID)
            + batch.imag * np.log1p(-CONFIDENCE_GRID)
            + np.log(prior)
        )
        posterior = np.exp(log_posterior - log_posterior.max(axis=1, keepdims=True))
        accuracy[start : start + _BATCH_SIZE] = (posterior * CONFIDENCE_GRID).sum(
            1
        ) / posterior.sum(1)
    return accuracy[inverse]


def estimate_confidence_prior(space: SearchSpace) -> FloatArray:
    """Return the distribution of random rules' confidences, over the lengths to be searched."""
    names = [item.attribute for item in space.items]
    first_items = np.array([names.index(name) for name in dict.fromkeys(names)], np.intp)
    item_counts = np.diff(first_items, append=len(names))
    rng = np.random.default_rng(space.seed)
    lengths = range(1, min(space.max_conditions, len(first_items)) + 1)
    mixture = [math.comb(len(first_items), length) * (2**length - 1) for length in lengths]
    # Spread the weight of one draw over all bins, so that no confidence has zero prior.
    prior = np.full(len(CONFIDENCE_GRID), 1 / (_DRAW_COUNT * len(CONFIDENCE_GRID)))
    for length, weight in zip(lengths, mixture, strict=True):
        attribute_indices = rng.random((_DRAW_COUNT, len(first_items))).argsort(axis=1)[:, :length]
        itemsets = first_items[attribute_indices] + rng.integers(item_counts[attribute_indices])
        counts = space.counter.count_by_class(itemsets, space.progress.create_subtask(0))
        counts = counts[counts.sum(axis=1) > 0]
        confidences = (counts / counts.sum(axis=1, keepdims=True))[:, counts.any(axis=0)]
        histogram = np.histogram(confidences, len(CONFIDENCE_GRID), (0, 1))[0]
        prior += weight / sum(mixture) * histogram / max(confidences.size, 1)
    return prior


def _make_expected_accuracy_function(space: SearchSpace) -> RankingFunction:
    prior = estimate_confidence_prior(space)
    return lambda hits, covered, _, __: compute_expected_accuracy(
        hits, covered, prior, space.progress
    )


BY_CONFIDENCE = RankingCriterion(
    "Apriori confidence",
    "The share of the training patients meeting the conditions who have the rule's class, "
    "by which Apriori ranks its rules.",
    lambda _: compute_confidence,
)
BY_EXPECTED_ACCURACY = RankingCriterion(
    "Expected accuracy",
    "The confidence expected on new patients: the training confidence, drawn towards that of "
    "random rules the more, the fewer patients the rule covers.",
    _make_expected_accuracy_function,
)
BY_CONFIRMATION = RankingCriterion(
    "Confirmation",
    "How far the rule's share of counter-examples, o, falls short of the share expected by "
    "chance, e: (e − o) / (√e − e), which is 0 for no association and 1 for a perfect one.",
    lambda _: compute_confirmation,
)


@dataclass(frozen=True, kw_only=True)
class MiningParams:
    max_rules: int
    max_conditions: int
    min_support: float | None = None
    """A fraction of all rows. None uses a fraction of the rule's class, which suits rare outcomes.
    """
    min_confidence: float | None = None
    keep_redundant: bool = False
    at_least: Mapping[str, float] = field(default_factory=dict)
    only_class: str | None = None


@dataclass(frozen=True, eq=False)
class ItemsetRules(RuleSet):
    """Rules over shared items, so that thousands can be counted in one pass."""

    items: Sequence[Condition]
    antecedents: IntArray
    """Shape (rule_count, max_length): ascending item indices, padded with `NO_ITEM`."""
    classes: IntArray
    method_scores: Mapping[str, RuleScore]

    @property
    def consequents(self) -> IntArray:
        return self.classes

    @property
    def scores(self) -> Mapping[str, RuleScore]:
        return self.method_scores

    def get_conditions(self, index: int) -> tuple[Condition, ...]:
        return tuple(self.items[item] for item in self.antecedents[index] if item != NO_ITEM)

    def count_by_class(self, cohort: Cohort, weights: FloatArray | None = None) -> FloatArray:
        # Replace padding with the first item: repeating a condition does not change the matches.
        padded = np.where(self.antecedents == NO_ITEM, self.antecedents[:, :1], self.antecedents)
        item_indices, itemsets = np.unique(padded, return_inverse=True)
        counter = ItemsetCounter(
            [self.items[item] for item in item_indices], cohort, weights, Progress()
        )
        return counter.count_by_class(itemsets.reshape(padded.shape), Progress())


@dataclass(frozen=True, eq=False)
class MiningResult:
    rules: ItemsetRules
    ranking_scores: FloatArray
    support_weights: FloatArray
    """For each rule, the weight of the rows that match it and have its class."""
    eligible_count: int
    """The number of rules that pass the thresholds, before truncation to `max_rules`."""
    redundant_count: int
    """The number of rules excluded as redundant."""
    raised_supports: Mapping[int, float]
    """For each rule length that exceeded the bounds, the class fraction used as minimum support."""


def mine_rules(
    criterion: RankingCriterion,
    items: Sequence[Condition],
    cohort: Cohort,
    params: MiningParams,
    seed: int,
    progress: Progress,
) -> MiningResult:
    """Return the best rules, divided equally among the classes, with the event's rules first.

    A rule is redundant if a subset of its conditions (including the empty one) scores as high, or
    if one of its conditions removes under 10% of the exceptions that the others leave.
    """
    totals = cohort.class_totals
    total = float(totals.sum())
    min_weights = _compute_min_weights(cohort, params.min_support)
    counter = ItemsetCounter(items, cohort, cohort.weights, progress)
    ranking_function = criterion.make_function(
        SearchSpace(items, counter, params.max_conditions, seed, progress)
    )

    def compute_scores(counts: FloatArray, code: int) -> FloatArray:
        return np.round(
            ranking_function(counts[:, code], counts.sum(axis=1), totals[code], total),
            _SCORE_DECIMALS,
        )

    class_codes = [
        code for code, name in enumerate(cohort.classes) if params.only_class in (None, name)
    ]
    top_rules = _TopRules(
        np.zeros((0, 1), np.int32), np.zeros(0, np.intp), np.zeros(0), np.zeros(0)
    )
    eligible_count = redundant_count = 0
    raised_supports: dict[int, float] = {}
    # The best score over each itemset and its subsets; initially that of the empty itemset.
    best_scores = np.array([[compute_scores(totals[None], code)[0] for code in range(len(totals))]])
    previous_counts = totals[None]
    for level in iter_frequent_itemsets(
        items, counter, cohort, min_weights, params.max_conditions, progress
    ):
        is_raised = level.min_weights > min_weights
        if is_raised.any():
            raised_supports[level.itemsets.shape[1]] = float(
                (level.min_weights[is_raised] / totals[is_raised]).max()
            )
        frequent = level.is_frequent
        previous_best_scores, best_scores = best_scores, np.full(level.counts.shape, -np.inf)
        for code in class_codes:
            progress.raise_if_cancelled()
            indices = np.flatnonzero(frequent[:, code])
            counts = level.counts[indices]
            hits, covered, scores = (
                counts[:, code],
                counts.sum(axis=1),
                compute_scores(counts, code),
            )
            best_subset_scores = previous_best_scores[level.subset_indices[indices], code].max(
                axis=1
            )
            best_scores[indices, code] = np.maximum(scores, best_subset_scores)

            if params.min_confidence is None:
                keep_mask = ~is_at_least(covered * totals[code] / total, hits)
            else:
                keep_mask = is_at_least(hits, covered * params.min_confidence)
            keep_mask &= ContingencyTable.from_margins(
                hits, covered, totals[code], total
            ).check_minimums(params.at_least)
            if not params.keep_redundant:
                exceptions = (previous_counts.sum(axis=1) - previous_counts[:, code])[
                    level.subset_indices[indices]
                ]
                is_informative = is_at_least(
                    _MAX_EXCEPTION_FRACTION * exceptions.min(axis=1), covered - hits
                )
                is_informative &= scores > best_subset_scores
                redundant_count += int(np.count_nonzero(keep_mask & ~is_informative))
                keep_mask &= is_informative
            eligible_count += int(np.count_nonzero(keep_mask))
            candidates = _TopRules(
                level.itemsets[indices[keep_mask]],
                np.full(keep_mask.sum(), code),
                scores[keep_mask],
                hits[keep_mask],
            )
            top_rules = top_rules.merge_candidates(candidates, min(params.max_rules, MAX_RULES))
        previous_counts = level.counts

    if cohort.event is not None:
        top_rules = top_rules.take(np.argsort(top_rules.classes != cohort.event, kind="stable"))
    method_scores = {criterion.title: RuleScore(top_rules.scores, criterion.explanation)}
    rules = ItemsetRules(items, top_rules.antecedents, top_rules.classes, method_scores)
    return MiningResult(
        rules, top_rules.scores, top_rules.hits, eligible_count, redundant_count, raised_supports
    )


def _compute_min_weights(cohort: Cohort, min_support: float | None) -> FloatArray:
    totals = cohort.class_totals
    if min_support is not None:
        return np.full(len(totals), min_support * totals.sum())
    mean_weights = totals / np.maximum(cohort.outcome.level_counts, 1)
    return np.maximum(DEFAULT_CLASS_SUPPORT * totals, DEFAULT_MIN_ROWS * mean_weights)


@dataclass(frozen=True, eq=False)
class _TopRules:
    """The best rules so far, ordered by score, then support, then discovery order."""

    antecedents: IntArray
    classes: IntArray
    scores: FloatArray
    hits: FloatArray

    def take(self, indices: IntArray) -> _TopRules:
        return _TopRules(
            self.antecedents[indices],
            self.classes[indices],
            self.scores[indices],
            self.hits[indices],
        )

    def merge_candidates(self, candidates: _TopRules, max_rules: int) -> _TopRules:
        """Return the best `max_rules` of both sets, taken round-robin by class.

        No rule in `candidates` may be shorter than a rule in `self`.
        """
        if len(candidates.scores) > max_rules:
            candidates = candidates.take(
                np.flatnonzero(
                    candidates.scores >= np.partition(candidates.scores, -max_rules)[-max_rules]
                )
            )
        padding = ((0, 0), (0, candidates.antecedents.shape[1] - self.antecedents.shape[1]))
        combined = _TopRules(
            np.concatenate(
                [np.pad(self.antecedents, padding, constant_values=NO_ITEM), candidates.antecedents]
            ),
            np.concatenate([self.classes, candidates.classes]),
            np.concatenate([self.scores, candidates.scores]),
            np.concatenate([self.hits, candidates.hits]),
        )
        ranked = np.lexsort((-combined.hits, -combined.scores))
        classes = combined.classes[ranked]
        rank_in_class = np.empty(len(ranked), np.intp)
        for code in np.flatnonzero(np.bincount(classes)):
            in_class = classes == code
            rank_in_class[in_class] = np.arange(np.count_nonzero(in_class))
        return combined.take(ranked[np.sort(np.argsort(rank_in_class, kind="stable")[:max_rules])])
