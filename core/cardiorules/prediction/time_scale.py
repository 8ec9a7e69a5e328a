"""How a risk by the horizon becomes a risk by any other time, for every kind of model."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from cardiorules.arrays import FloatArray
from cardiorules.data.follow_up import UNITS_PER_YEAR, FollowUp, list_round_times
from cardiorules.data.survival_outcome import SurvivalOutcome
from cardiorules.models.time_grid import build_time_grid
from cardiorules.records.base import RecordError, to_array
from cardiorules.records.survival import TimeScaleRecord

_MAX_CARD_HORIZONS = 3
_MAX_RISK = 0.999
_MULTIPLIERS = np.append(0.0, np.exp2(np.linspace(-12, 8, 161)))
"""The candidates between which `hazard_multipliers` are interpolated. They include 1."""


@dataclass(frozen=True, eq=False)
class TimeScale:
    """Proportional subdistribution hazards: 1 − risk(t) = (1 − risk) ^ multiplier(t)."""

    follow_up: FollowUp
    times: FloatArray
    """Ascending from 0, and including the horizon. No risk is given after the last."""
    hazard_multipliers: FloatArray
    cohort_risks: FloatArray
    """The training rows' risk by each of `times`."""

    @classmethod
    def fit(
        cls, outcome: SurvivalOutcome, weights: FloatArray | None, risks: FloatArray
    ) -> TimeScale:
        """Choose multipliers so that the mean of `risks` follows the curve of the training rows.

        `risks` are the model's, by the horizon, for those rows or a sample of them.
        """
        times, curve = build_time_grid(outcome), outcome.estimate_curve(weights)
        cohort_risks = np.fmax.accumulate(np.nan_to_num(curve.estimate_risks(times).value))
        horizon_risk = float(np.interp(outcome.horizon, times, cohort_risks))
        risks = risks[~np.isnan(risks)].clip(1 - _MAX_RISK, _MAX_RISK)
        risks = risks if len(risks) else np.array([0.5])
        mean_risks = 1 - np.mean((1 - risks) ** _MULTIPLIERS[:, None], axis=1)
        # Match on the scale of the cumulative hazard, relative to its value at the horizon.
        cohort_hazards = _to_hazards(cohort_risks) / (_to_hazards(horizon_risk) or 1.0)
        targets = -np.expm1(-cohort_hazards * _to_hazards(risks.mean()))
        multipliers = np.interp(targets, mean_risks, _MULTIPLIERS)
        multipliers[times == outcome.horizon] = 1.0
        return cls(outcome.follow_up, times, np.maximum.accumulate(multipliers), cohort_risks)

    @property
    def card_horizons(self) -> tuple[float, ...]:
        """Up to three round times for a table of risks, including the horizon."""
        unit, horizon = self.follow_up.unit, self.follow_up.horizon
        horizons = [horizon]
        for major_only in (True, False):
            candidates = list_round_times(unit, major_only=major_only)
            for time in sorted(candidates, key=lambda time: abs(np.log(time / horizon))):
                is_distinct = all(max(time / t, t / time) >= 1.5 for t in horizons)
                has_events = np.interp(time, self.times, self.hazard_multipliers) > 0.05
                if is_distinct and has_events and time <= self.times[-1]:
                    horizons.append(time)
        return tuple(sorted(horizons[:_MAX_CARD_HORIZONS]))

    def convert_risks(self, risks: ArrayLike, times: ArrayLike) -> FloatArray:
        """Return shape (risk_count, time_count): the risks by `times`; NaN beyond the follow-up."""
        multipliers = np.interp(
            np.asarray(times, np.float64), self.times, self.hazard_multipliers, right=np.nan
        )
        return np.asarray(1 - (1 - np.asarray(risks, np.float64)[:, None]) ** multipliers)

    def to_record(self) -> TimeScaleRecord:
        follow_up = self.follow_up
        return TimeScaleRecord(
            follow_up.time_name,
            follow_up.unit,
            follow_up.horizon,
            follow_up.competing_name,
            self.times.tolist(),
            self.hazard_multipliers.tolist(),
            self.cohort_risks.tolist(),
        )

    @classmethod
    def from_record(cls, record: TimeScaleRecord) -> TimeScale:
        if record.unit is not None and record.unit not in UNITS_PER_YEAR:
            raise RecordError.from_field("time_scale.unit", f"Unknown unit {record.unit!r}")
        if (np.diff(record.times) <= 0).any():
            raise RecordError.from_field("time_scale.times", "Expected ascending times")
        shape = (len(record.times),)
        return cls(
            FollowUp(record.time_name, record.unit, record.horizon, record.competing_name),
            np.array(record.times, np.float64),
            to_array(record.hazard_multipliers, shape, "time_scale.hazard_multipliers"),
            to_array(record.cohort_risks, shape, "time_scale.cohort_risks"),
        )


def _to_hazards(risks: ArrayLike) -> FloatArray:
    return np.asarray(-np.log1p(-np.minimum(risks, _MAX_RISK)))
