from dataclasses import replace

import numpy as np
import pytest

from cardiorules.data.column import Column
from cardiorules.errors import Cancelled, UserError
from cardiorules.evaluation.splitters import KFoldSplitter, assign_folds
from cardiorules.models.base import MethodOptions
from cardiorules.models.tree import builder
from cardiorules.models.tree.builder import (
    SplitStrategy,
    TreeBuilder,
    TreeParams,
    build_binary_tree,
    build_tree,
)
from cardiorules.models.tree.encoding import EncodedCohort
from cardiorules.models.tree.methods import C45, THESIS
from cardiorules.progress import Progress
from cardiorules.rules.rule import Condition
from tests.fitting import (
    count_correct,
    fit_method,
    predict_classes,
    with_outcome,
)
from tests.models.tree.cohorts import (
    make_cohort_from_columns,
    make_nominal_column,
    make_random_cohort,
    with_weights,
)
from tests.models.tree.reference_implementations import REFERENCE_SCORES, iter_binary_split_tables

TREE_PARAMS = [
    TreeParams(SplitStrategy.THESIS, pruning="laplace"),
    TreeParams(SplitStrategy.C45, min_leaf=2, pruning="error-based"),
    TreeParams(SplitStrategy.BINARY, min_leaf=3, max_leaves=60),
]
parametrize_tree_params = pytest.mark.parametrize(
    "params", TREE_PARAMS, ids=lambda params: params.strategy.name
)
GAIN = "information-gain"


def fit_binary_tree(cohort, max_leaves, criterion=GAIN, min_leaf=1, **sampling):
    sample = EncodedCohort.from_cohort(cohort).make_sample(**sampling)
    return build_binary_tree(sample, criterion=criterion, min_leaf=min_leaf, max_leaves=max_leaves)


def build_cohort_tree(cohort, params):
    return build_tree(EncodedCohort.from_cohort(cohort).make_sample(), params)


@pytest.mark.parametrize("criterion", [GAIN, "gini"])
@pytest.mark.parametrize("seed", range(4))
def test_binary_split_matches_exhaustive_search(criterion, seed):
    cohort = make_random_cohort(seed, row_count=60, weighted=seed % 2 == 1)
    tree, score = fit_binary_tree(cohort, 4, criterion, min_leaf=0), REFERENCE_SCORES[criterion]
    rules = tree.rules.assign_rows(cohort.predictors)
    for node in np.flatnonzero(~tree.is_leaf):
        below = [rule for rule, leaf in enumerate(tree.leaves) if node in tree.get_path(leaf)]
        tables = iter_binary_split_tables(cohort, np.flatnonzero(np.isin(rules, below)), 0)
        assert score(tree.weights[tree.get_children(node)]) == pytest.approx(
            max(map(score, tables))
        )


def test_binary_tree_splits_highest_gain_leaf_first():
    cohort = make_random_cohort(1, row_count=400, class_count=3)
    full = fit_binary_tree(cohort, 12, min_leaf=10)
    assert len(full.rules) == 12
    assert full.weights.sum(axis=1).min() >= 10
    priorities = {
        node: full.weights[node].sum()
        * REFERENCE_SCORES[GAIN](full.weights[full.get_children(node)])
        for node in np.flatnonzero(~full.is_leaf).tolist()
    }
    for split in range(11):
        candidates = [n for n in priorities if n <= 2 * split < full.get_children(n)[0]]
        assert full.parents[2 * split + 1] == max(candidates, key=priorities.get)
        smaller = fit_binary_tree(cohort, split + 1, min_leaf=10)
        assert smaller.counts.tolist() == full.counts[: 2 * split + 1].tolist()


def test_high_cardinality_values_are_grouped_by_class():
    rng = np.random.default_rng(0)
    codes, code_classes = rng.integers(0, 1000, 5000), rng.integers(0, 20, 1000)
    cohort = make_cohort_from_columns(
        code_classes[codes], make_nominal_column("site", codes, 1000), class_count=20
    )
    assert count_correct(fit_binary_tree(cohort, 100), cohort) == len(cohort)


def test_binary_split_can_isolate_missing_values():
    cohort = make_cohort_from_columns(
        [0, 0, 0, 1, 1], Column.from_numbers("ldl", [1, 2, 3, np.nan, np.nan])
    )
    assert [rule.conditions for rule in fit_binary_tree(cohort, 5).rules] == [
        (Condition("ldl"),),
        (Condition("ldl", (), or_missing=True),),
    ]


def test_soft_labels_equal_weighted_duplicate_rows():
    cohort = make_random_cohort(2, row_count=200)
    risks = np.random.default_rng(0).integers(0, 9, len(cohort)) / 8
    tree = fit_binary_tree(cohort, 8, min_leaf=5, soft_labels=np.column_stack([1 - risks, risks]))
    duplicated = cohort.take(np.tile(np.arange(len(cohort)), 2))
    duplicated = with_outcome(
        duplicated, make_nominal_column("class", np.repeat([0, 1], len(cohort)), 2)
    )
    expected = fit_binary_tree(
        with_weights(duplicated, np.concatenate([1 - risks, risks])), 8, min_leaf=5
    )
    assert list(tree.rules) == list(expected.rules)
    assert tree.counts.tolist() == tree.count_by_class(cohort).tolist()


@parametrize_tree_params
def test_tree_is_independent_of_rows_outside_sample(params):
    cohort, rows = make_random_cohort(3, row_count=600), np.arange(0, 600, 2)
    subset = cohort.take(rows)
    numeric = [column for column in subset.predictors.columns if column.type.is_ordered]
    recoded = [Column.from_numbers(column.name, column.to_numbers()) for column in numeric]
    expected = build_cohort_tree(
        replace(subset, predictors=subset.predictors.with_columns(*recoded)), params
    )
    assert build_cohort_tree(subset, params).to_record() == expected.to_record()
    assert (
        build_tree(EncodedCohort.from_cohort(cohort).make_sample(rows), params).to_record()
        == expected.to_record()
    )


@parametrize_tree_params
def test_resized_and_reused_buffers_give_same_tree(params, monkeypatch):
    encoded = EncodedCohort.from_cohort(
        make_random_cohort(4, row_count=3000, missing_fraction=0.45)
    )
    expected = build_tree(encoded.make_sample(), params).to_record()
    monkeypatch.setattr(builder, "_INITIAL_NODE_CAPACITY", 2)
    monkeypatch.setattr(builder, "_MAX_HISTOGRAM_CELLS", 12)  # nearly everything has to be sorted
    reused_builder = TreeBuilder(encoded, params, 3000)
    workspace = reused_builder._workspace
    reused_builder._set_workspace(workspace._replace(entries=workspace.entries[:3001]))
    reused_builder.build_tree(encoded.make_sample(np.arange(100)))
    assert reused_builder.build_tree(encoded.make_sample()).to_record() == expected


@parametrize_tree_params
@pytest.mark.parametrize(
    "cohort",
    [
        make_cohort_from_columns([1], Column.from_numbers("a", [1])),
        make_cohort_from_columns([1, 0, 1, 1, 0, 1]),
        make_cohort_from_columns([1, 0] * 4 + [1], Column.from_numbers("a", [np.nan] * 9)),
        make_cohort_from_columns(
            [1, 0] * 4 + [1],
            make_nominal_column("a", [-1] * 9, 0),
            make_nominal_column("b", [0] * 9, 1),
        ),
    ],
)
def test_unsplittable_data_gives_single_leaf(params, cohort):
    tree = build_cohort_tree(cohort, params)
    assert [rule.conditions for rule in tree.rules] == [()]
    assert (predict_classes(tree, cohort) == 1).all()


def test_level_count_above_uint16_splits_correctly():
    numbers = np.random.default_rng(0).permutation(70_000).astype(float)
    tree = fit_binary_tree(
        make_cohort_from_columns(
            (numbers >= 68_000).astype(int), Column.from_numbers("a", numbers)
        ),
        3,
    )
    assert tree.rules.get_conditions(1) == (Condition("a", low=68_000, low_included=True),)


def test_exceeding_node_memory_limit_raises_user_error(monkeypatch):
    monkeypatch.setattr(builder, "_INITIAL_NODE_CAPACITY", 2)
    monkeypatch.setattr(builder, "_MAX_NODE_BYTES", 10_000)
    with pytest.raises(UserError, match="still growing"):
        fit_method(THESIS, make_random_cohort(0, row_count=2000))


@pytest.mark.parametrize("method", [THESIS, C45], ids=lambda method: method.name)
def test_cancel_interrupts_growth(method):
    cohort, reported = make_random_cohort(0, row_count=300_000, missing_fraction=0), []
    cohort = replace(cohort, predictors=cohort.predictors.select(["a0", "a2", "a3", "a4"]))
    noise = np.random.default_rng(0).integers(0, 50, (4, len(cohort)))
    columns = [Column.from_numbers(f"n{i}", numbers) for i, numbers in enumerate(noise)]
    cohort = replace(cohort, predictors=cohort.predictors.with_columns(*columns))

    def cancel_on_report(fraction, message):
        reported.append(fraction)
        progress.cancel()

    progress = Progress(cancel_on_report)
    with pytest.raises(Cancelled):
        method.fit(cohort, MethodOptions(), 1, progress)
    assert len(reported) == 1
    assert 0 < reported[0] < 0.9


@parametrize_tree_params
def test_kernel_checks_stop_flag(params):
    encoded, progress = EncodedCohort.from_cohort(make_random_cohort(0, row_count=500)), Progress()
    stopped = TreeBuilder(encoded, params, 500, progress=progress)
    progress.cancel()
    with pytest.raises(Cancelled):
        stopped.build_tree(encoded.make_sample())
    assert stopped._state["nodes"] == 1


@pytest.mark.parametrize("method", [THESIS, C45], ids=lambda method: method.name)
@pytest.mark.parametrize("pruning", ["none", "laplace", "error-based"])
@pytest.mark.parametrize("cohort_options", [{}, {"class_count": 3, "weighted": True}])
def test_subset_score_equals_cross_validated_accuracy(method, pruning, cohort_options):
    cohort = make_random_cohort(6, row_count=200, **cohort_options)
    folds = assign_folds(cohort, 4, 1)
    score = method.make_subset_scorer(
        cohort, MethodOptions(pruning=pruning), list(KFoldSplitter(4).split(cohort, 1))
    )
    for subset in ([], [1], [3, 0], range(5)):
        selected = cohort.select(f"a{index}" for index in sorted(subset))
        is_correct = np.empty(len(cohort), bool)
        for fold in range(4):
            tree = fit_method(method, selected.take(folds != fold), pruning=pruning)
            is_correct[folds == fold] = (predict_classes(tree, selected) == cohort.outcome.codes)[
                folds == fold
            ]
        assert score(subset) == pytest.approx(np.average(is_correct, weights=cohort.weights))
