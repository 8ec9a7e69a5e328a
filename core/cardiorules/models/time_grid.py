"""The times at which a fitted model keeps its risk curve. None is a patient's own time."""

from __future__ import annotations

import math

import numpy as np

from cardiorules.arrays import FloatArray
from cardiorules.data.survival_outcome import SurvivalOutcome

_MIN_STEP_COUNT = 40
_MIN_FOLLOWED_COUNT = 10


def build_time_grid(outcome: SurvivalOutcome) -> FloatArray:
    """Return evenly spaced and round times from 0, for as long as enough patients are followed."""
    horizon = outcome.horizon
    last_index = max(len(outcome) - _MIN_FOLLOWED_COUNT, 0)
    end = max(float(np.partition(outcome.times, last_index)[last_index]), horizon)
    magnitude = 10.0 ** math.floor(math.log10(end / _MIN_STEP_COUNT))
    step = magnitude * max(k for k in (1, 2, 5) if k == 1 or k * magnitude * _MIN_STEP_COUNT <= end)
    steps = [float(f"{index * step:.4g}") for index in range(int(end / step) + 1)]
    times = np.union1d(steps, (horizon, *outcome.follow_up.list_round_times()))
    return np.compress(times <= end, times)
