"""The compact tree: by default at most 12 rules, tuned to rank new patients well."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from cardiorules.data.cohort import Cohort
from cardiorules.evaluation.sampling import subsample_cohort
from cardiorules.evaluation.splitters import KFoldSplitter, Split
from cardiorules.models.age_limit import limit_age_cut_points
from cardiorules.models.base import Method, MethodOptions, SubsetScorer
from cardiorules.models.tree import cox_teacher
from cardiorules.models.tree.builder import SplitStrategy, TreeParams
from cardiorules.models.tree.compact_builders import (
    DirectTrees,
    TreeSizeLimits,
    grow_direct_trees,
    grow_distilled_tree,
)
from cardiorules.models.tree.compact_risks import estimate_direct_risks, estimate_distilled_risks
from cardiorules.models.tree.criteria import CRITERIA
from cardiorules.models.tree.distillation import (
    Distillation,
    TeacherFitter,
    fit_teachers,
)
from cardiorules.models.tree.fitting import make_subset_scorer
from cardiorules.models.tree.pruning import (
    COUNT_BASED_PRUNINGS,
    DEFAULT_CONFIDENCE,
    SIGNIFICANCE_PRUNING,
    compute_brier_costs,
    prune_tree,
)
from cardiorules.models.tree.serialization import restore_tree
from cardiorules.models.tree.teacher_shapes import to_additive_model
from cardiorules.models.tree.tree import Tree
from cardiorules.models.value_distribution import fit_distribution
from cardiorules.parallel import limit_blas_threads
from cardiorules.progress import Progress
from cardiorules.records.models import TreeRecord

_CRITERION = "information-gain"
_CROSS_VALIDATED_PRUNING, _FOLD_COUNT = "cross-validated", 5
_DEFAULT_MAX_RULES = 12
_DEFAULT_MIN_LEAF = 5
_MIN_LEAF_FRACTION = 0.01
_MAX_DISTILLED_CLASSES = 8
_MIN_LEAF_MULTIPLIER = 1.25
_MIN_TEST_EVENTS = 150

_DISTILLED_NOTE = (
    "The splits follow a smooth model of the training rows, and each rule's risk is drawn towards "
    "that model's, so it can differ from the share observed."
)
_DIRECT_NOTE = (
    "Each rule's risk is drawn towards that of the larger group it was split from, so it can "
    "differ from the share observed."
)
_NO_SPLIT_NOTE = (
    "No attribute clearly separated patients of different risk, so the tree has no split."
)


@limit_blas_threads()
@limit_age_cut_points
def fit_compact_tree(
    cohort: Cohort,
    options: MethodOptions,
    seed: int,
    progress: Progress,
    *,
    fit_teacher: TeacherFitter | None = cox_teacher.fit_teacher,
) -> Tree:
    """Fit a compact tree. If `fit_teacher` is None, use only the observed classes."""
    if options.pruning == _CROSS_VALIDATED_PRUNING:
        leaf_count = _tune_leaf_count(cohort, options, seed, progress.create_subtask(0.8))
        options = replace(options, pruning="none", max_rules=leaf_count)
    class_codes = _select_teacher_classes(cohort) if fit_teacher else []
    sample, weights = subsample_cohort(cohort, seed, fit_count=max(len(class_codes), 1))
    distillation = fit_teachers(
        sample, weights, class_codes, progress, fit_teacher or cox_teacher.fit_teacher
    )
    return distill_tree(cohort, distillation, options, seed, progress)


def distill_tree(
    cohort: Cohort,
    distillation: Distillation,
    options: MethodOptions,
    seed: int,
    progress: Progress,
) -> Tree:
    """Fit a compact tree to `distillation`, with the counts of `cohort`, which it samples."""
    progress.report(0.85)
    min_leaf, pruning = _resolve_min_leaf(cohort, options), options.pruning or SIGNIFICANCE_PRUNING
    limits = TreeSizeLimits(
        options.criterion or _CRITERION, _resolve_max_rules(cohort, options), min_leaf / len(cohort)
    )
    direct = grow_direct_trees(distillation, limits, seed, progress)
    simplify = pruning not in COUNT_BASED_PRUNINGS
    may_distill = _may_need_teacher(distillation, direct)
    while True:
        tree, is_distilled = direct.significant if simplify else direct.full, False
        if may_distill:
            distilled = grow_distilled_tree(distillation, limits, seed, progress, simplify=simplify)
            if not _is_direct_better(distillation, direct, distilled):
                tree, is_distilled = distilled, True
        counts = tree.count_by_class(cohort)
        # The minimum leaf size was applied to weights of sampled, filled or synthetic rows.
        if len(counts) == 1 or counts.sum(axis=1).min() >= min_leaf:
            break
        limits = replace(limits, min_leaf_fraction=limits.min_leaf_fraction * _MIN_LEAF_MULTIPLIER)
        if not is_distilled:
            direct = grow_direct_trees(distillation, limits, seed, progress)
    estimate_risks = estimate_distilled_risks if is_distilled else estimate_direct_risks
    tree = replace(
        tree,
        node_probabilities=estimate_risks(tree, distillation),
        counts=counts,
        weights=counts if cohort.weights is None else tree.count_by_class(cohort, cohort.weights),
    )
    if not simplify:
        tree = prune_tree(tree, pruning, options.pruning_confidence)
    notes = [
        CRITERIA[limits.criterion].note,
        _NO_SPLIT_NOTE if len(tree) == 1 else _DISTILLED_NOTE if is_distilled else _DIRECT_NOTE,
        _describe_sample(cohort, distillation.sample),
    ]
    return _add_value_distribution(
        replace(tree, notes=tuple(filter(None, notes))), cohort, distillation
    )


def _select_teacher_classes(cohort: Cohort) -> list[int]:
    """Return the class codes that get a one-vs-rest teacher."""
    codes: list[int] = np.flatnonzero(cohort.outcome.level_counts).tolist()
    if len(codes) == 2:
        # By first appearance, so that the order of declaration has no effect.
        return [code for code in codes if code != cohort.outcome.codes[0]]
    return codes if 2 < len(codes) <= _MAX_DISTILLED_CLASSES else []


def _may_need_teacher(distillation: Distillation, direct: DirectTrees) -> bool:
    """Return whether the risk may depend on more than the significant splits.

    Among few events, several significant splits suggest further effects too small to detect.
    """
    totals = np.bincount(distillation.sample.outcome.codes, distillation.weights)
    if len(direct.significant.leaves) > 2 and totals.sum() - totals.max() < _MIN_TEST_EVENTS:
        return bool(distillation.teachers)
    return distillation.has_residual_signal(direct.row_leaves)


def _is_direct_better(distillation: Distillation, direct: DirectTrees, distilled: Tree) -> bool:
    """Compare penalized deviances. The direct tree wins where the risk is a few sharp rules."""
    row_nodes = distilled.find_terminal_nodes(distillation.sample.predictors)
    deviance = distillation.compute_deviance(row_nodes) + 2 * np.count_nonzero(~distilled.is_leaf)
    return bool(distillation.compute_deviance(direct.row_leaves) + direct.search_cost < deviance)


def _add_value_distribution(tree: Tree, cohort: Cohort, distillation: Distillation) -> Tree:
    data = cohort.predictors.select(attribute.name for attribute in tree.schema)
    # The probability of the first row's class orders the rows, whatever the order of declaration.
    risks = tree.node_probabilities[tree.find_terminal_nodes(data), cohort.outcome.codes[0]]
    distribution = fit_distribution(
        data, tree.get_cell_boundaries(), risks, distillation.not_measured_names
    )
    return replace(tree, value_distribution=distribution, teacher=to_additive_model(distillation))


def _tune_leaf_count(cohort: Cohort, options: MethodOptions, seed: int, progress: Progress) -> int:
    """Return the leaf count with the lowest Brier score in inner folds of the whole fit."""
    errors = np.zeros(_resolve_max_rules(cohort, options))
    for train, test in KFoldSplitter(_FOLD_COUNT).split(cohort, seed):
        if not cohort.row_weights[train].any():
            continue
        tree = fit_compact_tree(
            cohort.take(train),
            replace(options, pruning="none"),
            seed,
            progress.create_subtask(1 / _FOLD_COUNT),
        )
        costs = compute_brier_costs(
            tree.node_probabilities, tree.sum_class_weights(cohort.take(test))
        )
        # Split i created nodes 2i + 1 and 2i + 2.
        changes = np.zeros(len(errors))
        changes[1 : len(tree) // 2 + 1] = costs[1::2] + costs[2::2] - costs[tree.parents[1::2]]
        errors += changes.cumsum()
    return int(errors.argmin()) + 1


def _resolve_max_rules(cohort: Cohort, options: MethodOptions) -> int:
    return min(options.max_rules or _DEFAULT_MAX_RULES, len(cohort))


def _resolve_min_leaf(cohort: Cohort, options: MethodOptions) -> int:
    """Return `options.min_leaf`, or max(5, 1% of rows), capped for a small class or cohort."""
    class_counts = cohort.outcome.level_counts
    default_min_leaf = max(_DEFAULT_MIN_LEAF, int(np.ceil(_MIN_LEAF_FRACTION * len(cohort))))
    min_class_count = max(int(class_counts[class_counts > 0].min()), 2)
    return options.min_leaf or min(default_min_leaf, min_class_count, max(len(cohort) // 4, 1))


def _describe_sample(cohort: Cohort, sample: Cohort) -> str:
    if len(sample) == len(cohort):
        return ""
    return (
        f"The splits were chosen on a random {len(sample):,} of the {len(cohort):,} training "
        "rows; the counts are of them all."
    )


def _make_compact_scorer(
    cohort: Cohort, options: MethodOptions, splits: Sequence[Split]
) -> SubsetScorer:
    """Return a scorer with no teacher, as searches score thousands of subsets."""
    pruning = options.pruning if options.pruning in COUNT_BASED_PRUNINGS else None
    params = TreeParams(
        SplitStrategy.BINARY,
        options.criterion or _CRITERION,
        _resolve_min_leaf(cohort, options) * cohort.class_totals.sum() / len(cohort),
        _resolve_max_rules(cohort, options),
        pruning or "none",
        options.pruning_confidence,
    )
    return make_subset_scorer(cohort, params, splits)


COMPACT = Method(
    name="compact",
    title="Compact tree",
    summary="A dozen rules at most, chosen so that their risks hold up on new patients.",
    fit=fit_compact_tree,
    defaults={
        "criterion": _CRITERION,
        "pruning": SIGNIFICANCE_PRUNING,
        "min_leaf": None,
        "max_rules": None,
        "pruning_confidence": DEFAULT_CONFIDENCE,
    },
    prunings=(SIGNIFICANCE_PRUNING, _CROSS_VALIDATED_PRUNING, *COUNT_BASED_PRUNINGS),
    grows_tree=True,
    uses_threshold=True,
    uses_times=True,
    default_test="repeated-cv",
    make_subset_scorer=_make_compact_scorer,
    record_type=TreeRecord,
    restore=restore_tree,
)
