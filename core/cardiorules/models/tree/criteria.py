"""The splitting criteria.

To add one, write a score function and list it in `CRITERIA`. It receives a split's `table` of shape
(branch_count, class_count) and its information `gain`; larger is better. Numba compiles it on first
use, so it must use plain loops and call only `SCORE_HELPERS`. An exception that it raises, with
constant arguments, propagates to the caller of `fit`.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass

from cardiorules.arrays import FloatArray

ScoreFunction = Callable[[FloatArray, float], float]


@dataclass(frozen=True)
class Criterion:
    title: str
    formula: str
    score: ScoreFunction
    note: str = ""
    """A note shown to the user who selects this criterion."""
    ranks_as_gain: bool = False
    """Whether it ranks a node's splits in the same order as information gain."""


def _sum_branch_weight(table: FloatArray, branch: int) -> float:
    total = 0.0
    for code in range(table.shape[1]):
        total += table[branch, code]
    return total


def _compute_x_log_x(x: float) -> float:
    return x * math.log2(x) if x > 0 else 0.0


def _score_gini_gain(table: FloatArray, gain: float) -> float:
    total = within = overall = 0.0
    for branch in range(table.shape[0]):
        weight, squares = _sum_branch_weight(table, branch), 0.0
        for code in range(table.shape[1]):
            squares += table[branch, code] * table[branch, code]
        within += squares / weight if weight > 0 else 0.0
        total += weight
    for code in range(table.shape[1]):
        class_weight = 0.0
        for branch in range(table.shape[0]):
            class_weight += table[branch, code]
        overall += class_weight * class_weight
    return (within - overall / total) / total


SCORE_HELPERS = (_sum_branch_weight, _compute_x_log_x, _score_gini_gain)


def _score_information_gain(table: FloatArray, gain: float) -> float:
    return gain


def _score_gain_ratio(table: FloatArray, gain: float) -> float:
    total = log_sum = 0.0
    for branch in range(table.shape[0]):
        weight = _sum_branch_weight(table, branch)
        total += weight
        log_sum += _compute_x_log_x(weight)
    return gain * total / (_compute_x_log_x(total) - log_sum)


def _score_chi_squared(table: FloatArray, gain: float) -> float:
    return 2 * math.log(2) * float(table.sum()) * gain


def _score_distance(table: FloatArray, gain: float) -> float:
    total = log_sum = 0.0
    for branch in range(table.shape[0]):
        for code in range(table.shape[1]):
            total += table[branch, code]
            log_sum += _compute_x_log_x(table[branch, code])
    return _score_gini_gain(table, gain) * total / (_compute_x_log_x(total) - log_sum)


CRITERIA = {
    "information-gain": Criterion(
        "Information gain",
        "Entropy of the class − its mean entropy within the branches",
        _score_information_gain,
        ranks_as_gain=True,
    ),
    "gain-ratio": Criterion(
        "Gain ratio", "Information gain ÷ entropy of the branch sizes", _score_gain_ratio
    ),
    "gini": Criterion(
        "Gini gain",
        "Gini impurity of the class − its mean Gini impurity within the branches",
        _score_gini_gain,
    ),
    "chi-squared": Criterion(
        "Chi-squared",
        "Likelihood ratio G² = 2 × ln 2 × patients × information gain",
        _score_chi_squared,
        note="Chi-squared always builds the same tree as information gain, because within a "
        "node one is a fixed multiple of the other.",
        ranks_as_gain=True,
    ),
    "distance": Criterion(
        "Distance measure", "Gini gain ÷ joint entropy of branch and class", _score_distance
    ),
}
