"""Inverse-probability-of-censoring weights, and the default horizon.

Patients are divided into strata that clearly differ in how long they were followed, by a small
log-rank tree on the predictors. Each stratum has its own reverse Kaplan-Meier curve, since
censoring by the date of enrolment is far from proportional.
"""

from __future__ import annotations

import math
from collections.abc import Iterator
from statistics import NormalDist

import numpy as np

from cardiorules.arrays import BoolArray, FloatArray, IntArray
from cardiorules.data.column import Column
from cardiorules.data.dataset import Dataset
from cardiorules.data.follow_up import list_round_times
from cardiorules.stats.survival import (
    CENSORED,
    EVENT,
    LifeTable,
    divide_or_zero,
    evaluate_steps,
)

_MAX_DEPTH = 3
_MIN_STRATUM_ROWS = 20
_MAX_SEARCH_ROWS = 10_000
_BIN_COUNT = 8
_SPLIT_SIGNIFICANCE = 0.01
"""For the best of all candidate splits, by Bonferroni's bound."""
# What a default horizon must leave under follow-up.
_MIN_UNCENSORED = 0.3
_MIN_STRATUM_UNCENSORED = 0.1
_MIN_FOLLOWED_COUNT = 10
_MIN_FOLLOWED_FRACTION = 0.1
_MIN_EVENT_FRACTION = 0.5


def compute_censoring_weights(
    predictors: Dataset, times: FloatArray, causes: IntArray, horizon: float
) -> FloatArray:
    """Return 1 / P(status known at `horizon`) for each row whose status is known, and else 0.

    All the rows of a stratum in which nobody is followed to `horizon` get 0: its events alone
    would overstate its risk.
    """
    is_lost = (causes == CENSORED) & (times < horizon)
    weights = np.zeros(len(times))
    if not is_lost.any():
        return weights + 1
    times = np.minimum(times, horizon)
    for rows in _iter_strata(predictors, times, is_lost):
        lost_or_known = np.where(is_lost[rows], CENSORED, EVENT)
        uncensored = _estimate_uncensored(
            times[rows], lost_or_known, np.append(times[rows], horizon)
        )
        if uncensored[-1] > 0:
            weights[rows] = divide_or_zero(1.0 - is_lost[rows], uncensored[:-1])
    return weights


def choose_horizon(
    predictors: Dataset, times: FloatArray, causes: IntArray, unit: str | None
) -> float:
    """Return the latest round time at which enough patients of every stratum are followed."""
    strata = list(_iter_strata(predictors, times, causes == CENSORED))
    event_times = times[causes == EVENT]

    def find_latest(candidates: tuple[float, ...]) -> float:
        values = np.array(candidates)
        is_usable = _estimate_uncensored(times, causes, values) >= _MIN_UNCENSORED
        for rows in strata:
            uncensored = _estimate_uncensored(times[rows], causes[rows], values)
            is_usable &= uncensored >= _MIN_STRATUM_UNCENSORED
        min_count = max(
            min(_MIN_FOLLOWED_COUNT, len(times) / 4), _MIN_FOLLOWED_FRACTION * len(times)
        )
        is_usable &= [np.count_nonzero(times >= value) >= min_count for value in values]
        return float(values[is_usable & (values >= event_times.min())].max(initial=0.0))

    magnitude = 10.0 ** math.floor(math.log10(times.max()))
    decimals = (magnitude * factor for factor in (0.01, 0.02, 0.05, 0.1, 0.2, 0.5, 1, 2, 5))
    horizon = find_latest(tuple(float(f"{value:.1g}") for value in decimals))
    # Each rounder kind of time is preferred unless it loses too many of the events.
    for candidates in (list_round_times(unit), list_round_times(unit, major_only=True)):
        rounder = find_latest(candidates)
        is_longest = unit is not None and rounder == candidates[-1]
        min_event_count = _MIN_EVENT_FRACTION * np.sum(event_times <= horizon)
        if is_longest or (rounder and np.sum(event_times <= rounder) >= min_event_count):
            horizon = rounder
    return horizon or float(np.median(event_times)) or float(times[times > 0].min())


def _estimate_uncensored(times: FloatArray, causes: IntArray, queries: FloatArray) -> FloatArray:
    """Return the chance of not being censored before each of `queries`."""
    table = LifeTable.from_rows(times, causes)
    just_before = np.nextafter(queries, -np.inf)
    return evaluate_steps(table.times, table.compute_censoring_survival(), just_before, 1.0)


def _iter_strata(predictors: Dataset, times: FloatArray, is_lost: BoolArray) -> Iterator[IntArray]:
    pending = [(np.arange(len(times)), 0)]
    while pending:
        rows, depth = pending.pop()
        sample = rows[:: len(rows) // _MAX_SEARCH_ROWS + 1]
        split = _find_split(predictors, times, is_lost, sample) if depth < _MAX_DEPTH else None
        if split is None:
            yield rows
        else:
            column, is_left = split
            row_mask = is_left[column.codes[rows]]
            pending += [(rows[row_mask], depth + 1), (rows[~row_mask], depth + 1)]


def _find_split(
    predictors: Dataset, times: FloatArray, is_lost: BoolArray, rows: IntArray
) -> tuple[Column, BoolArray] | None:
    """Return the column and level mask (missing last) that best separate the censoring hazard."""
    observed = is_lost[rows].astype(np.float64)
    if len(rows) < 2 * _MIN_STRATUM_ROWS or not observed.any():
        return None
    table = LifeTable.from_rows(times[rows], observed.astype(np.intp))
    cumulative_hazards = divide_or_zero(table.events, table.at_risk).cumsum()
    expected = evaluate_steps(table.times, cumulative_hazards, times[rows])
    best, best_statistic, candidate_count = None, 0.0, 0
    for column in predictors.columns:
        codes = column.codes[rows].astype(np.intp)
        level_bins = _bin_levels(column, codes)
        sums = np.array(
            [
                np.bincount(level_bins[codes], values, level_bins[-1] + 1)
                for values in (np.ones(len(rows)), observed, expected)
            ]
        )
        order = np.arange(sums.shape[1])
        if not column.type.is_ordered:
            order = np.argsort((sums[1] + 1) / (sums[2] + 1), kind="stable")
        sizes, left_observed, left_expected = sums[:, order].cumsum(axis=1)
        is_valid = np.minimum(sizes, len(rows) - sizes) >= _MIN_STRATUM_ROWS
        variances = left_expected * (1 - left_expected / observed.sum())
        statistics = is_valid * divide_or_zero((left_observed - left_expected) ** 2, variances)
        bin_count = int(np.count_nonzero(sums[0]))
        # Ordering labels by their own rates spends a degree of freedom on each.
        statistics -= 0 if column.type.is_ordered else max(bin_count - 2, 0)
        candidate_count += bin_count - 1
        if statistics.max() > best_statistic:
            best_statistic = statistics.max()
            best = column, np.isin(level_bins, order[: statistics.argmax() + 1])
    threshold = NormalDist().inv_cdf(_SPLIT_SIGNIFICANCE / 2 / max(candidate_count, 1)) ** 2
    return best if best_statistic > threshold else None


def _bin_levels(column: Column, codes: IntArray) -> IntArray:
    """Return each level's bin, then that of missing values, which is the last bin."""
    if not column.type.is_ordered or len(column.levels) <= _BIN_COUNT:
        return np.arange(len(column.levels) + 1)
    known = np.sort(codes[codes >= 0])
    edges = known[np.arange(1, _BIN_COUNT) * len(known) // _BIN_COUNT] if len(known) else known
    level_bins = np.bincount(edges + 1, minlength=len(column.levels) + 1).cumsum()
    level_bins[-1] = _BIN_COUNT
    return level_bins
