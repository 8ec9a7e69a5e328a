"""Selection around real trees, inside a study."""

from dataclasses import replace

import numpy as np
import pytest

import cardiorules
from cardiorules.errors import UserError
from cardiorules.feature_selection import wrapper
from cardiorules.feature_selection.registry import SELECTORS, select_attributes
from cardiorules.models.base import MethodOptions
from cardiorules.models.registry import METHODS
from cardiorules.models.svm.method import SVM
from cardiorules.progress import Progress
from cardiorules.study.runner import get_runtime_warning
from cardiorules.study.validation import build_config
from tests.feature_selection.cohorts import (
    INFORMATIVE_INDICES,
    make_noise_cohort,
    make_numeric_cohort,
    make_sparse_signal_cohort,
    to_dataset,
)
from tests.fitting import get_train_mask

SEARCHES = [name for name, selector in SELECTORS.items() if selector.needs_scorer]


def run_selector(name, cohort, method=METHODS["c45"]):
    return select_attributes(name, cohort, method, MethodOptions(**method.defaults), 1, Progress())


@pytest.mark.parametrize("name", SELECTORS)
def test_selector_finds_three_informative_attributes_among_thirty(name):
    # The third adds about five points of accuracy, which a few hundred rows cannot always show.
    selected_names = run_selector(name, make_sparse_signal_cohort(1, row_count=1000)).selected_names
    assert {f"x{index}" for index in INFORMATIVE_INDICES} <= set(selected_names)
    assert len(selected_names) < 30


@pytest.mark.parametrize("name", SELECTORS)
def test_selection_uses_only_training_rows(name):
    cohort = make_noise_cohort(1, 60, 8)
    result = cardiorules.mine(to_dataset(cohort), method="c45", select=name)
    run = result.runs[0]
    assert run.final.pipeline.selection == run_selector(
        name, cohort.take(get_train_mask(result, run))
    )


def test_search_score_is_optimistic_on_noise_but_test_accuracy_is_not():
    """The benchmarks hold the full-size form of this check, for every selection method."""
    options = {"method": "c45", "select": "forward", "test": "cv", "folds": 2}
    runs = [
        cardiorules.mine(to_dataset(make_noise_cohort(seed, 100, 40)), **options).runs[0]
        for seed in range(10)
    ]
    assert 0.45 <= np.mean([run.predictions.accuracy for run in runs]) <= 0.55
    assert np.mean([run.final.pipeline.selection.best_score for run in runs]) > 0.6


@pytest.mark.parametrize("name", ["relief", "rules"])
def test_filter_selectors_work_with_non_tree_method(name):
    selection = run_selector(name, make_sparse_signal_cohort(1), SVM)
    assert selection.best_score is None
    assert len(selection.selected_names) < 30


def test_search_with_non_tree_method_raises_user_error():
    with pytest.raises(UserError, match="Choose a tree method"):
        run_selector("pso", make_noise_cohort(1, 20, 3), SVM)


@pytest.mark.parametrize("name", ["forward", "pso", "rules"])
def test_constant_attributes_are_all_selected(name):
    selection = run_selector(name, make_numeric_cohort(np.ones((40, 3)), np.arange(40) % 2))
    assert selection.selected_names == selection.candidate_names
    assert "every attribute was kept" in selection.notes[0]


def test_threshold_method_is_scored_by_balanced_accuracy():
    rng = np.random.default_rng(1)
    numbers = rng.normal(size=(1500, 4))
    cohort = make_numeric_cohort(
        numbers, rng.random(1500) < np.where(numbers[:, 2] > 0.5, 0.25, 0.02)
    )
    selection = run_selector("forward", cohort, METHODS["compact"])
    assert "x2" in selection.selected_names
    assert len(selection.selected_names) < 4
    assert selection.metric_name == "balanced accuracy"
    assert selection.score_history[0] == pytest.approx(0.5)
    assert 0.7 < selection.best_score < 0.85


def test_large_cohort_is_subsampled_with_note(monkeypatch):
    monkeypatch.setattr(wrapper, "_MAX_CELLS", 1200)
    assert "600 of the 1,000" in run_selector("backward", make_noise_cohort(1, 1000, 2)).notes[0]


@pytest.mark.parametrize("name", SELECTORS)
@pytest.mark.parametrize("method", ["c45", "thesis", "compact"])
@pytest.mark.parametrize(
    ("numbers", "classes"),
    [
        ([[1], [2]], [0, 1]),
        ([[1, np.nan], [2, np.nan], [3, np.nan]], [0, 0, 1]),
        ([[1, 2], [2, 1], [3, 0]], [0, 0, 0]),
    ],
)
def test_degenerate_data_gives_non_empty_selection(name, method, numbers, classes):
    assert run_selector(name, make_numeric_cohort(numbers, classes), METHODS[method]).selected_names


@pytest.mark.parametrize("name", SEARCHES)
def test_search_on_one_patient_raises_user_error(name):
    with pytest.raises(UserError, match="two training patients"):
        run_selector(name, replace(make_noise_cohort(1, 4, 2), groups=np.zeros(4, int)))


@pytest.mark.parametrize("name", ["backward", "bidirectional"])
def test_a_search_by_removal_refuses_more_than_a_thousand_attributes(name):
    data = to_dataset(make_noise_cohort(0, 20, 1001))
    with pytest.raises(UserError, match="at most 1,000 attributes, and there are 1,001"):
        cardiorules.mine(data, method="c45", select=name, legacy_roles=True)


@pytest.mark.parametrize(
    ("name", "attribute_count", "is_expected"),
    [
        ("backward", 201, True),
        ("backward", 200, False),
        ("forward", 401, False),
        ("genetic", 401, True),
        ("genetic", 400, False),
    ],
)
def test_a_slow_search_is_announced(name, attribute_count, is_expected):
    data = to_dataset(make_noise_cohort(0, 20, attribute_count))
    warning = get_runtime_warning(data, build_config(method="c45", select=name, legacy_roles=True))
    assert ("can take minutes" in (warning or "")) == is_expected
