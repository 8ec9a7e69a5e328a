"""Non-parametric estimates from censored times: Kaplan-Meier, Aalen-Johansen and log-rank."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from cardiorules.arrays import FloatArray, IntArray
from cardiorules.stats.inference import Z_95, EstimateArray

CENSORED, EVENT, COMPETING = 0, 1, 2
"""The causes that can end a patient's follow-up."""
CAUSE_COUNT = 3

_TOLERANCE = 1e-9


@dataclass(frozen=True, eq=False)
class LifeTable:
    """The patients whose follow-up ends at each time, for one group or a stack of groups."""

    times: FloatArray
    """Distinct and ascending."""
    counts: FloatArray
    """Shape (..., CAUSE_COUNT, time_count): patients, or their total weight."""

    @classmethod
    def from_rows(
        cls,
        times: FloatArray,
        causes: IntArray,
        weights: FloatArray | None = None,
        groups: IntArray | None = None,
    ) -> LifeTable:
        """Tabulate rows. With `groups`, numbered from 0, `counts` has one table per group."""
        distinct_times, time_indices = np.unique(times, return_inverse=True)
        cells = causes.astype(np.intp) * len(distinct_times) + time_indices
        shape: tuple[int, ...] = (CAUSE_COUNT, len(distinct_times))
        if groups is not None:
            cells += groups.astype(np.intp) * math.prod(shape)
            shape = (int(groups.max(initial=0)) + 1, *shape)
        counts = np.bincount(cells, weights, math.prod(shape))
        return cls(distinct_times, counts.astype(np.float64).reshape(shape))

    @property
    def events(self) -> FloatArray:
        return self.counts[..., EVENT, :]

    @property
    def at_risk(self) -> FloatArray:
        """The patients followed until at least each time."""
        return sum_from_end(self.counts.sum(axis=-2))

    def compute_incidence(self) -> tuple[FloatArray, FloatArray]:
        """Return the Aalen-Johansen incidence of the event at each time, and its variance.

        With no competing event they are 1 − Kaplan-Meier and Greenwood's variance.
        """
        at_risk, events = self.at_risk, self.events
        exits = events + self.counts[..., COMPETING, :]
        hazard = divide_or_zero(events, at_risk)
        survival = np.cumprod(1 - divide_or_zero(exits, at_risk), axis=-1, dtype=np.float64)
        event_free = shift_right(survival, 1.0)
        incidence = np.minimum(np.cumsum(event_free * hazard, axis=-1), 1.0)
        # The delta method's sum over earlier times is a quadratic in the current incidence.
        quadratic = divide_or_zero(exits, at_risk * (at_risk - exits))
        linear = divide_or_zero(event_free * hazard, at_risk)
        constant = linear * event_free * (1 - hazard)
        variance = (
            incidence**2 * quadratic.cumsum(axis=-1)
            - 2 * incidence * (quadratic * incidence + linear).cumsum(axis=-1)
            + (incidence * (quadratic * incidence + 2 * linear) + constant).cumsum(axis=-1)
        )
        return incidence, np.maximum(variance, 0.0)

    def compute_censoring_survival(self) -> FloatArray:
        """Return the chance of being uncensored after each time: the reverse Kaplan-Meier.

        An event precedes a censoring at the same time.
        """
        censored = self.counts[..., CENSORED, :]
        exposed = self.at_risk - self.counts.sum(axis=-2) + censored
        return np.asarray(np.maximum(1 - divide_or_zero(censored, exposed), 0.0).cumprod(axis=-1))


@dataclass(frozen=True, eq=False)
class IncidenceCurve:
    """One group's risk of the event over time: a step function with a pointwise 95% band."""

    table: LifeTable
    risk: EstimateArray
    """The risk by each of `table.times`. The band is on the log-log scale; NaN at a risk of 1."""
    standard_errors: FloatArray

    @classmethod
    def from_rows(
        cls, times: FloatArray, causes: IntArray, weights: FloatArray | None = None
    ) -> IncidenceCurve:
        """Estimate 1 − Kaplan-Meier, or Aalen-Johansen's incidence if any cause is `COMPETING`."""
        return cls.from_table(LifeTable.from_rows(times, causes, weights))

    @classmethod
    def from_table(cls, table: LifeTable) -> IncidenceCurve:
        """Estimate the curve of one group, at the times when one of its follow-ups ends."""
        is_used = table.counts.any(axis=0)
        table = LifeTable(table.times[is_used], table.counts[:, is_used])
        incidence, variance = table.compute_incidence()
        errors = np.sqrt(variance)
        if table.counts[COMPETING].any():
            low, high = _compute_log_log_limits(incidence, errors)
        else:
            survival = np.where(incidence < 1 - _TOLERANCE, 1 - incidence, np.nan)
            high, low = (1 - limit for limit in _compute_log_log_limits(survival, errors))
        return cls(table, EstimateArray(incidence, low, high), errors)

    @property
    def censoring_times(self) -> FloatArray:
        return np.compress(self.table.counts[CENSORED] > 0, self.table.times)

    def estimate_risks(self, times: ArrayLike) -> EstimateArray:
        """Return the risk by each of `times`; NaN after a last follow-up that ends in censoring."""
        table, times = self.table, np.asarray(times, np.float64)
        is_beyond = times > table.times.max(initial=-math.inf)
        is_unknown = is_beyond & (table.counts[CENSORED, -1:] > 0).all()
        return EstimateArray(
            *(
                np.where(is_unknown, np.nan, evaluate_steps(table.times, values, times))
                for values in self.risk
            )
        )

    def count_at_risk(self, times: ArrayLike) -> FloatArray:
        """Return the number of patients followed until at least each of `times`."""
        indices = np.searchsorted(self.table.times, np.asarray(times, np.float64))
        return np.asarray(np.append(self.table.at_risk, 0.0)[indices])


class ChiSquaredTest(NamedTuple):
    statistic: float
    degrees_of_freedom: int

    @property
    def p_value(self) -> float:
        """NaN with no degrees of freedom."""
        from scipy.special import chdtrc

        if not self.degrees_of_freedom:
            return math.nan
        return float(chdtrc(self.degrees_of_freedom, self.statistic))


class LogRankResult(NamedTuple):
    observed: FloatArray
    expected: FloatArray
    """Each group's events if all groups had the same hazard."""
    test: ChiSquaredTest


def run_log_rank_test(times: FloatArray, causes: IntArray, groups: IntArray) -> LogRankResult:
    """Test whether `groups`, numbered from 0, differ in the cause-specific hazard of the event."""
    table = LifeTable.from_rows(times, causes, groups=groups)
    at_risk, events = table.at_risk, table.events.sum(axis=0)
    total = at_risk.sum(axis=0)
    fractions = at_risk / total
    weighted = fractions * divide_or_zero(events * (total - events), total - 1)
    covariance = np.diag(weighted.sum(axis=1)) - weighted @ fractions.T
    observed, expected = table.events.sum(axis=1), fractions @ events
    eigenvalues, eigenvectors = np.linalg.eigh(covariance)
    is_positive = eigenvalues > 1e-9 * max(eigenvalues.max(), 1.0)
    projections = ((observed - expected) @ eigenvectors)[is_positive]
    statistic = float(projections**2 @ (1 / eigenvalues[is_positive]))
    return LogRankResult(observed, expected, ChiSquaredTest(statistic, int(is_positive.sum())))


def find_median_time(times: FloatArray, risks: FloatArray) -> float:
    """Return when `risks` first reaches 0.5, or the midpoint of a plateau at 0.5; NaN if never."""
    reached, passed = (times[risks >= 0.5 + tolerance] for tolerance in (-_TOLERANCE, _TOLERANCE))
    if not len(reached):
        return math.nan
    return float((reached[0] + passed[0]) / 2 if len(passed) else reached[0])


def evaluate_steps(
    step_times: FloatArray, values: FloatArray, times: ArrayLike, initial_value: float = 0.0
) -> FloatArray:
    """Evaluate at `times` the right-continuous step function with `values` at `step_times`."""
    indices = np.searchsorted(step_times, np.asarray(times, np.float64), "right")
    return np.asarray(np.append(initial_value, values)[indices])


def sum_from_end(values: FloatArray) -> FloatArray:
    """Return the sum of each entry and those after it, along the last axis."""
    return np.cumsum(values[..., ::-1], axis=-1)[..., ::-1]


def shift_right(values: FloatArray, first_value: float) -> FloatArray:
    """Return each entry's predecessor along the last axis: a step function's left limits."""
    shifted = np.full_like(values, first_value)
    shifted[..., 1:] = values[..., :-1]
    return shifted


def divide_or_zero(numerator: FloatArray, denominator: FloatArray) -> FloatArray:
    """Divide elementwise, with 0 where `denominator` is not above rounding error."""
    quotient = np.zeros(np.broadcast_shapes(numerator.shape, denominator.shape))
    return np.divide(numerator, denominator, out=quotient, where=denominator > 1e-10)


def _compute_log_log_limits(
    proportions: FloatArray, errors: FloatArray
) -> tuple[FloatArray, FloatArray]:
    clipped = proportions.clip(1e-300, 1)
    half_width = np.minimum(Z_95 * divide_or_zero(errors, -clipped * np.log(clipped)), 50.0)
    return proportions ** np.exp(half_width), proportions ** np.exp(-half_width)
