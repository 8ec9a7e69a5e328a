"""Recognition of a follow-up time from its distribution in rows with and without the event.

`counts` holds the (non-event, event) counts of each of the ascending `levels`.
"""

from __future__ import annotations

import math

import numpy as np

from cardiorules.arrays import FloatArray, IntArray

_MIN_CLASS_SIZE = 12
_MIN_LEVEL_COUNT = 10
_MIN_AUC = 0.6
_MIN_Z_SCORE = 3.5
_MAX_SCORE = 100
"""A uniform column within this bound is more likely a score or a percentile than a time."""


def compute_auc(counts: IntArray) -> float:
    """Return the probability that a row with the event has the lower value, counting ties half."""
    others, events = counts.T
    pair_count = int(others.sum()) * int(events.sum())
    return float(others @ (np.cumsum(events) - events / 2) / pair_count) if pair_count else 0.5


def is_shortened_by_event(levels: FloatArray, counts: IntArray) -> bool:
    """Return whether the values are non-negative and clearly lower in rows with the event."""
    other_count, event_count = counts.sum(axis=0).tolist()
    if min(other_count, event_count) < _MIN_CLASS_SIZE or levels[0] < 0:
        return False
    standard_error = math.sqrt((1 / other_count + 1 / event_count) / 12)
    return compute_auc(counts) >= max(_MIN_AUC, 0.5 + _MIN_Z_SCORE * standard_error)


def has_follow_up_shape(levels: FloatArray, counts: IntArray) -> bool:
    """Return whether the values are distributed like times to an event or to censoring.

    Events occur from time zero onwards, whereas the other rows last until a closing date or a
    discharge. A protective measurement instead has a similar shape in both groups.
    """
    if len(levels) < _MIN_LEVEL_COUNT or not is_shortened_by_event(levels, counts):
        return False
    others, events = (np.repeat(levels, class_counts) for class_counts in counts.T)
    other_10, other_50, other_90, other_99 = np.quantile(others, [0.1, 0.5, 0.9, 0.99])
    event_10, event_25, event_75 = np.quantile(events, [0.1, 0.25, 0.75])
    is_zero_inflated = np.mean(events == 0) > 0.2
    if is_zero_inflated or other_99 > 5 * other_50 or event_10 > 0.4 * other_50:
        return False

    has_closing_date = np.mean(others == others[-1]) > 0.25 and np.mean(events >= others[-1]) < 0.03
    has_minimum_follow_up = (
        np.mean(events < others[0]) > 0.3
        and other_10 - others[0] <= 0.4 * (other_50 - other_10)
        and others[0] > 0.25 * other_50
        and event_10 < 0.5 * others[0]
    )
    # Uniform event times have a coefficient of variation of 0.58; a score with a ceiling has less.
    if (has_closing_date and events.std() > 0.43 * events.mean()) or has_minimum_follow_up:
        return True

    # A constant or falling hazard gives event times whose density is highest at zero.
    offset = 0.5 if not (levels % 1).any() and levels[0] >= 1 else 0.0
    if event_25 - offset > 0.45 * (event_75 - offset):
        return False
    floor = other_50 / 100
    event_spread, other_spread = (
        np.log(values - offset + floor).std() for values in (events, others)
    )
    if levels[-1] <= _MAX_SCORE and _is_uniform(levels, counts.sum(axis=1)):
        return False
    has_bounded_censoring = other_99 < 1.3 * other_90 and event_10 - offset < 0.2 * event_75
    return bool(event_spread > 1.6 * other_spread or has_bounded_censoring)


def _is_uniform(levels: FloatArray, sizes: IntArray) -> bool:
    """Return whether a Kolmogorov–Smirnov test at 0.1% accepts a uniform distribution."""
    expected = (levels - levels[0]) / (levels[-1] - levels[0])
    observed = (np.cumsum(sizes) - sizes / 2) / sizes.sum()
    return bool(np.abs(observed - expected).max() < 1.95 / math.sqrt(sizes.sum()))
