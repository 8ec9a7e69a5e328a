"""Growth of a compact tree's splits, on the observed classes or on a teacher's probabilities."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace

import numpy as np

from cardiorules.arrays import FloatArray, IntArray
from cardiorules.data.cohort import Cohort
from cardiorules.data.column import MISSING, Column
from cardiorules.data.dataset import Dataset
from cardiorules.data.outcome import ClassOutcome
from cardiorules.data.schema import Attribute, ColumnType
from cardiorules.models.tree.binning import BinnedColumn
from cardiorules.models.tree.builder import SplitStrategy, TreeParams, build_binary_tree
from cardiorules.models.tree.distillation import (
    Distillation,
    compute_deviances,
    fill_missing_codes,
)
from cardiorules.models.tree.encoding import EncodedCohort, TrainingSample
from cardiorules.models.tree.nodes import ALL_BRANCHES, BY_THRESHOLD
from cardiorules.models.tree.simplification import ComplexityCosts, refine_leaves, simplify_tree
from cardiorules.models.tree.teacher import TeacherModel
from cardiorules.models.tree.tree import Tree
from cardiorules.progress import Progress

_SYNTHETIC_ROW_TARGET = 3000
_SWAP_PROBABILITY = 0.12
_MIN_IMPORTANCE = 0.02
"""The minimum fraction of the teacher's variance for an attribute to be split on."""
_MAX_LOW_CARDINALITY = 15
_SPARE_LEAVES = 10
"""Grown beyond a small `max_leaves`, so that simplification can choose among them."""
_MAX_LEAVES_WITH_SPARES = 40
# Costs in units of deviance.
_SIGNIFICANCE_MARGIN = 3.5
"""Added to 2 × log(candidate count) for a split on the observed classes."""
_MIN_DISTILLED_GAIN = 0.25
# Costs as fractions of the deviance that the full tree explains.
_SPLIT_COST_FRACTION = 0.001
_CONDITION_COST_FRACTION = 0.012


@dataclass(frozen=True)
class TreeSizeLimits:
    criterion: str
    max_leaves: int
    min_leaf_fraction: float
    """The minimum weight of a leaf, as a fraction of the total."""

    def build_tree(self, sample: TrainingSample, progress: Progress) -> Tree:
        return build_binary_tree(
            sample,
            criterion=self.criterion,
            min_leaf=self.min_leaf_fraction * sample.entries["weight"].sum() * (1 - 1e-9),
            max_leaves=self.max_leaves,
            progress=progress.create_subtask(0),
        )


@dataclass(frozen=True, eq=False)
class DirectTrees:
    """Trees grown on the observed classes. Their counts and probabilities are provisional."""

    full: Tree
    significant: Tree
    """`full` without the splits that a search of this size would find by chance."""
    deviance: float
    search_cost: float
    """The part of the deviance removed by `significant` that the search may account for."""
    row_leaves: IntArray
    """Each row's leaf in `significant`, with a random branch for an unknown value."""


def grow_direct_trees(
    distillation: Distillation, limits: TreeSizeLimits, seed: int, progress: Progress
) -> DirectTrees:
    """Grow on the observed classes, with each unknown value replaced by a random known one."""
    sample, rng = distillation.sample, np.random.default_rng(seed)
    not_measured_names = distillation.not_measured_names
    filled = [
        replace(column, codes=fill_missing_codes(column.codes, column.codes == MISSING, rng))
        for column in sample.predictors.columns
        if column.missing_count and column.name not in not_measured_names
    ]
    cohort = replace(sample, predictors=sample.predictors.with_columns(*filled))
    # High-cardinality attributes can be grouped to fit any classes, displacing real splits.
    low_cardinality_names = [
        column.name
        for column in cohort.predictors.columns
        if column.type.is_ordered or np.count_nonzero(column.level_counts) <= _MAX_LOW_CARDINALITY
    ]
    cohorts = [cohort]
    if 0 < len(low_cardinality_names) < len(cohort.predictors.columns):
        cohorts.insert(0, cohort.select(low_cardinality_names))
    return min(
        (_grow_direct_trees(distillation, item, limits, progress) for item in cohorts),
        key=lambda trees: trees.deviance + trees.search_cost,
    )


def grow_distilled_tree(
    distillation: Distillation,
    limits: TreeSizeLimits,
    seed: int,
    progress: Progress,
    *,
    simplify: bool,
) -> Tree:
    """Grow on the teachers' probabilities. The counts and probabilities are provisional."""
    outcome, weights = distillation.sample.outcome, distillation.teacher_weights
    teachers, rng = distillation.teachers.values(), np.random.default_rng(seed)
    binned_columns = list({bins: None for teacher in teachers for bins in teacher.effects})
    row_indices, binned_rows = _add_synthetic_rows(binned_columns, outcome.codes, weights, rng)
    soft_labels = distillation.predict_probabilities(binned_rows, len(row_indices))
    important = {bins for teacher in teachers for bins in _select_important_columns(teacher)}
    used_columns = [bins for bins in distillation.basis.bins if bins in important]
    data = Dataset(
        tuple(_make_bin_index_column(bins, binned_rows[bins], rng) for bins in used_columns),
        len(row_indices),
    )
    row_weights = weights[row_indices] * (weights.sum() / weights[row_indices].sum())
    class_totals = row_weights @ soft_labels
    class_weights = row_weights[:, None] * soft_labels
    if len(teachers) == 1:
        # Balance the classes, so that the splits also rank the many low-risk patients. Their
        # harmonic mean keeps the information in the balanced rows equal to the cohort's.
        is_present = class_totals > 0
        balanced_total = 2 / (1 / class_totals[is_present]).sum()
        class_weights *= balanced_total / np.where(is_present, class_totals, 1)
    totals = class_weights @ np.ones(len(class_totals))
    encoded = EncodedCohort.from_cohort(
        Cohort(data, ClassOutcome.from_column(outcome.take(row_indices)))
    )
    spare_count = _SPARE_LEAVES if simplify and limits.max_leaves <= _MAX_LEAVES_WITH_SPARES else 0
    sample = encoded.make_sample(None, totals, class_weights / totals[:, None])
    tree = replace(limits, max_leaves=limits.max_leaves + spare_count).build_tree(sample, progress)
    if simplify:
        explained = _compute_explained_deviance(tree)
        split_cost = max(
            _MIN_DISTILLED_GAIN / distillation.information_ratio, _SPLIT_COST_FRACTION * explained
        )
        costs = ComplexityCosts(
            np.full(len(tree.schema), split_cost), _CONDITION_COST_FRACTION * explained
        )
        tree = simplify_tree(tree, data, class_weights, costs, limits.max_leaves)
        params = TreeParams(
            SplitStrategy.BINARY, limits.criterion, limits.min_leaf_fraction * totals.sum(), 2
        )
        tree = refine_leaves(tree, sample, params, split_cost, limits.max_leaves)
    tree = _restore_original_values(tree.remove_unused_nodes(), used_columns)
    return _stop_unknown_values(tree, distillation)


def _grow_direct_trees(
    distillation: Distillation, cohort: Cohort, limits: TreeSizeLimits, progress: Progress
) -> DirectTrees:
    weights, data = distillation.weights, cohort.predictors
    full = limits.build_tree(
        EncodedCohort.from_cohort(cohort).make_sample(weights=weights), progress
    )
    extra_classes = max(int(np.count_nonzero(cohort.outcome.level_counts)) - 2, 0)
    max_cost = 0.9 * float(compute_deviances(full.weights[0]))
    split_costs = {
        attribute.name: min(
            2 * (math.log(len(data.columns)) + _compute_log_split_count(data[attribute.name]))
            + _SIGNIFICANCE_MARGIN
            + extra_classes,
            # However few the rows, a split that separates the classes is kept.
            max_cost,
        )
        for attribute in full.schema
    }
    class_weights = np.eye(len(cohort.classes))[cohort.outcome.codes] * weights[:, None]
    costs = ComplexityCosts(
        np.array(list(split_costs.values())),
        _CONDITION_COST_FRACTION * _compute_explained_deviance(full),
    )
    tree = simplify_tree(full, data, class_weights, costs, limits.max_leaves)
    row_leaves = tree.find_terminal_nodes(data)
    return DirectTrees(
        _stop_unknown_values(full, distillation),
        _stop_unknown_values(tree.remove_unused_nodes(), distillation),
        float(compute_deviances(cohort.count_by_class(row_leaves, len(tree), weights)).sum()),
        float(costs.splits[tree.nodes["attribute"][~tree.is_leaf]].sum()),
        row_leaves,
    )


def _compute_explained_deviance(tree: Tree) -> float:
    leaf_deviances = compute_deviances(tree.weights[tree.is_leaf])
    return float(compute_deviances(tree.weights[0]) - leaf_deviances.sum())


def _compute_log_split_count(column: Column) -> float:
    """Return the log of the effective number of independent binary splits of `column`."""
    cut_count = max(int(np.count_nonzero(column.level_counts)) - 1, 1)
    if column.type.is_ordered:
        # Neighbouring thresholds give nearly the same test.
        return math.log(1 + 5 * math.log(cut_count))
    return (cut_count - 1) * math.log(2)


def _stop_unknown_values(tree: Tree, distillation: Distillation) -> Tree:
    """Return `tree` with no branch for a missing value, unless it means "not measured"."""
    nodes, names = tree.nodes.copy(), distillation.not_measured_names
    is_unknown = np.array([attribute.name not in names for attribute in tree.schema], np.bool_)
    splits = np.flatnonzero(~tree.is_leaf)
    nodes["missing"][splits[is_unknown[nodes["attribute"][splits]]]] = ALL_BRANCHES
    return replace(tree, nodes=nodes)


def _select_important_columns(teacher: TeacherModel) -> list[BinnedColumn]:
    importances = teacher.compute_importances()
    min_importance = _MIN_IMPORTANCE * sum(importances.values())
    return [bins for bins, variance in importances.items() if variance > min_importance]


def _add_synthetic_rows(
    binned_columns: list[BinnedColumn],
    classes: IntArray,
    weights: FloatArray,
    rng: np.random.Generator,
) -> tuple[IntArray, dict[BinnedColumn, IntArray]]:
    """Return the source index and bins of each real row and, for a small cohort, synthetic rows.

    A synthetic row takes some values from another patient of the same class. The teacher labels
    it, so that deep splits do not depend on a few patients.
    """
    real_rows = weights.nonzero()[0]
    by_class = real_rows[np.argsort(classes[real_rows], kind="stable")]
    source_rows = np.tile(real_rows, _SYNTHETIC_ROW_TARGET // len(real_rows))
    sizes = np.bincount(classes[real_rows])
    starts = sizes.cumsum() - sizes
    donor_rows = by_class[starts[classes[source_rows]] + rng.integers(sizes[classes[source_rows]])]
    swapped = rng.random((len(binned_columns), len(source_rows)), np.float32) < _SWAP_PROBABILITY
    row_indices = np.append(real_rows, source_rows)
    if not binned_columns:
        return row_indices, {}
    real_bins = np.array([bins.row_bins for bins in binned_columns])
    row_bins = real_bins.take(row_indices, axis=1)
    synthetic_bins = row_bins[:, len(real_rows) :]
    synthetic_bins += (real_bins.take(donor_rows, axis=1) - synthetic_bins) * swapped
    return row_indices, dict(zip(binned_columns, row_bins, strict=True))


def _make_bin_index_column(
    bins: BinnedColumn, row_bins: IntArray, rng: np.random.Generator
) -> Column:
    """Return a column of the bin indices `row_bins`, with a random bin for an unknown value."""
    if bins.row_counts[-1] and not bins.is_missing_informative:
        row_bins = fill_missing_codes(row_bins, row_bins == bins.value_bin_count, rng)
    codes = row_bins
    if bins.row_counts[-1]:
        codes = np.where(row_bins == bins.value_bin_count, MISSING, row_bins)
    if bins.is_ordered:
        return Column(
            Attribute(bins.column.name, ColumnType.NUMERIC),
            codes,
            np.arange(bins.value_bin_count, dtype=np.float64),
        )
    labels = tuple(map(str, range(bins.value_bin_count)))
    return Column.from_codes(Attribute(bins.column.name, ColumnType.NOMINAL, labels), codes)


def _restore_original_values(tree: Tree, attributes: list[BinnedColumn]) -> Tree:
    """Convert the splits of `tree` from bin indices to the original attribute values."""
    by_name = {bins.column.name: bins for bins in attributes}
    used_columns = [by_name[attribute.name] for attribute in tree.schema]
    nodes, groups = tree.nodes.copy(), [np.empty(0, np.int8)]
    for index in np.flatnonzero(~tree.is_leaf):
        node = nodes[index]
        bins = used_columns[node["attribute"]]
        if node["grouping"] != BY_THRESHOLD:
            branches = tree.groups[node["grouping"] :][bins.level_bins[:-1]]
            node["grouping"] = sum(map(len, groups))
            groups.append(branches)
        elif (threshold := node["threshold"]) < math.inf:
            edge_index = math.ceil(threshold) - 1 if node["strict"] else math.floor(threshold)
            node["threshold"], node["strict"] = bins.edges[edge_index], bins.is_strict[edge_index]
    schema = tuple(bins.column.attribute for bins in used_columns)
    return replace(tree, schema=schema, nodes=nodes, groups=np.concatenate(groups))
