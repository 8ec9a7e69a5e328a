"""The searches, on fitness functions whose best subset is known."""

from collections import Counter
from itertools import pairwise

import pytest

from cardiorules.errors import Cancelled
from cardiorules.feature_selection.wrapper import (
    SubsetEvaluator,
    search_backward,
    search_bidirectional,
    search_binary_swarm,
    search_forward,
    search_genetic,
)
from cardiorules.progress import Progress

SEARCHES = [
    search_forward,
    search_backward,
    search_bidirectional,
    search_binary_swarm,
    search_genetic,
]
ATTRIBUTE_GAINS = {1: 0.1, 4: 0.2, 6: 0.05}


def score_additively(subset):
    return 0.5 + sum(ATTRIBUTE_GAINS.get(index, -0.01) for index in subset)


def run_search(search, score, attribute_count=8, row_count=1, progress=None):
    evaluator = SubsetEvaluator(score, attribute_count, row_count, progress or Progress())
    search(evaluator, 1)
    return evaluator


@pytest.mark.parametrize("search", SEARCHES)
def test_search_finds_best_subset_and_scores_each_once(search):
    calls = Counter()
    evaluator = run_search(
        search, lambda subset: calls.update([subset]) or score_additively(subset)
    )
    assert evaluator.trace[-1].subset == (1, 4, 6)
    assert evaluator.trace[-1].score == pytest.approx(0.85)
    assert set(calls.values()) == {1}
    assert all(earlier.score <= later.score for earlier, later in pairwise(evaluator.trace))


@pytest.mark.parametrize("search", SEARCHES)
def test_threads_do_not_change_trace(search):
    assert (
        run_search(search, score_additively, row_count=10**9).trace
        == run_search(search, score_additively).trace
    )


@pytest.mark.parametrize("search", SEARCHES)
def test_single_attribute_is_selected(search):
    assert run_search(search, len, attribute_count=1).trace[-1].subset == (0,)


def test_forward_adds_the_strongest_first():
    assert [step.subset for step in run_search(search_forward, score_additively).trace] == [
        (),
        (4,),
        (1, 4),
        (1, 4, 6),
    ]


def test_backward_uses_compound_removals_above_fifty_attributes():
    trace = run_search(search_backward, score_additively, attribute_count=300).trace
    assert [step.size for step in trace] == [300, *range(50, 2, -1)]
    assert trace[-1].subset == (1, 4, 6)


def test_ties_go_to_fewer_attributes_then_earlier_columns():
    assert run_search(search_forward, lambda subset: float(bool(subset))).trace[-1].subset == (0,)
    assert run_search(search_backward, lambda subset: 0.5).trace[-1].subset == (0,)
    assert run_search(search_forward, lambda subset: 0.5).trace[-1].subset == ()


def test_bidirectional_never_adds_excluded_attribute():
    def score_subset(subset):
        # Attribute 1 is the best partner for 0 alone, but spoils any larger set.
        return {(): 0, (0,): 5, (0, 1): 9, (0, 2): 6, (0, 2, 3): 7}.get(subset, 1)

    assert run_search(search_forward, score_subset, 4).trace[-1].subset == (0, 1)
    assert run_search(search_bidirectional, score_subset, 4).trace[-1].subset == (0, 2)


@pytest.mark.parametrize("search", [search_binary_swarm, search_genetic])
def test_population_search_stops_after_ten_stalled_iterations(search):
    trace = run_search(search, score_additively).trace
    assert trace[-11:] == [trace[-1]] * 11
    assert len(trace) == 11 or trace[-12] != trace[-1]


@pytest.mark.parametrize("search", SEARCHES)
def test_progress_moves_in_small_steps(search):
    fractions = []
    run_search(
        search,
        score_additively,
        20,
        progress=Progress(lambda fraction, _: fractions.append(fraction)),
    )
    assert max(later - earlier for earlier, later in pairwise([0, *fractions])) < 0.05
    assert 0.5 < fractions[-1] < 1


@pytest.mark.parametrize("search", SEARCHES)
def test_cancel_stops_before_the_next_subset(search):
    progress, calls = Progress(), []

    def score_subset(subset):
        calls.append(subset)
        if len(calls) == 5:
            progress.cancel()
        return score_additively(subset)

    with pytest.raises(Cancelled):
        run_search(search, score_subset, progress=progress)
    assert len(calls) == 5
