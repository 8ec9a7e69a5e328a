"""Reading each patient's follow-up time and its cause from the columns of a table."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from cardiorules.arrays import BoolArray, FloatArray, IntArray
from cardiorules.data.cohort import Cohort
from cardiorules.data.column import MISSING, Column
from cardiorules.data.dataset import Dataset
from cardiorules.data.follow_up import FollowUp
from cardiorules.data.outcome import ClassOutcome
from cardiorules.data.schema import SECONDS_PER_DAY, ColumnType
from cardiorules.data.survival_outcome import LOST_WEIGHT, SurvivalOutcome
from cardiorules.errors import UserError
from cardiorules.preprocessing.censoring import choose_horizon, compute_censoring_weights
from cardiorules.preprocessing.labels import match_levels, parse_value
from cardiorules.preprocessing.steps.base import PipelineState
from cardiorules.stats.survival import CENSORED, COMPETING, EVENT

LATER_ROW_REASON = "not the patient’s first row"


@dataclass(frozen=True)
class Endpoint:
    """The rows where `status` has one of `labels` had an event, at the time in `time_names`."""

    status: str
    labels: tuple[str, ...]
    time_names: tuple[str, ...]
    """One column of times; or a start date, then end dates of which the first known one counts."""

    def match_rows(self, table: Dataset) -> BoolArray:
        column = table[self.status]
        return column.map_levels(match_levels(column, self.labels, strict=False), False)

    def read_times(self, table: Dataset) -> FloatArray:
        """Return each row's time; NaN if it is missing or not a number."""
        start, *ends = (_read_numbers(table[name]) for name in self.time_names)
        if not ends:
            return start
        times = np.full(len(table), np.nan)
        for end in ends:
            times = np.where(np.isnan(times), end - start, times)
        return times


@dataclass(frozen=True)
class FollowUpColumns:
    """Where a table holds a time-to-event outcome."""

    event: Endpoint
    competing: Endpoint | None
    unit: str | None
    is_unit_guessed: bool
    has_prevalent_cases: bool = False
    """Whether an event at time 0 stands for one before the start."""

    @property
    def column_names(self) -> tuple[str, ...]:
        endpoints = filter(None, (self.event, self.competing))
        return tuple(dict.fromkeys(n for e in endpoints for n in (e.status, *e.time_names)))

    @property
    def time_name(self) -> str:
        return self.event.time_names[0] if len(self.event.time_names) == 1 else "follow-up"

    @property
    def competing_name(self) -> str | None:
        if (competing := self.competing) is None:
            return None
        if competing.status != self.event.status:
            return competing.status
        return f"{competing.status} = {' or '.join(competing.labels)}"

    def filter_rows(self, state: PipelineState) -> PipelineState:
        """Leave out, with a count, the rows that have no valid time or had the event before."""
        is_dated = len(self.event.time_names) > 1
        reason = "no start or end date" if is_dated else f"no number for {self.time_name}"
        state = state.filter_rows(np.isfinite(self.event.read_times(state.table)), reason)
        table = state.table
        if self.has_prevalent_cases:
            is_prevalent = self.event.match_rows(table) & (self.event.read_times(table) <= 0)
            state = state.filter_rows(~is_prevalent, f"had {self.event.status} before the start")
        reason = "an end before its start" if is_dated else f"a negative {self.time_name}"
        return state.filter_rows(self.event.read_times(state.table) >= 0, reason)

    def read_causes(self, table: Dataset) -> tuple[FloatArray, IntArray]:
        """Return each row's time and cause. A competing event counts if it came first."""
        times, has_event = self.event.read_times(table), self.event.match_rows(table)
        causes = np.where(has_event, EVENT, CENSORED).astype(np.int8)
        if self.competing is not None:
            other_times = self.competing.read_times(table)
            is_first = np.where(has_event, other_times < times, other_times <= times)
            is_first &= self.competing.match_rows(table) & (other_times >= 0)
            times = np.where(is_first, other_times, times)
            causes[is_first] = COMPETING
        return times, causes

    def build_cohort(self, cohort: Cohort, table: Dataset, horizon: float | None) -> Cohort:
        """Give `cohort` the times in `table`, which has the same rows.

        Without a `horizon`, the default is chosen. Raises `UserError` if there is no risk to
        estimate by it.
        """
        status, event = cohort.outcome.attribute, cohort.event
        assert event is not None
        times, causes = self.read_causes(table)
        if not (causes == EVENT).any():
            raise UserError(
                f"No patient with a valid time has {status.format_equality(status.values[event])}"
                ", so there is no risk to estimate. Choose another outcome, event or time."
            )
        if not times.any():
            raise UserError(f"Every value of “{self.time_name}” is 0. Choose another time.")
        horizon = horizon or choose_horizon(cohort.predictors, times, causes, self.unit)
        follow_up = FollowUp(self.time_name, self.unit, float(horizon), self.competing_name)
        if len(status.values) != 2:
            label = status.values[event]
            status, event = (
                replace(status, values=(f"not {label}", label), value_descriptions=()),
                1,
            )
        codes = np.where((causes == EVENT) & (times <= horizon), event, 1 - event)
        column = Column.from_codes(status, codes)
        outcome = SurvivalOutcome(
            status,
            column.codes,
            column.levels,
            event=event,
            times=times,
            causes=causes,
            censoring_weights=np.ones(len(times)),
            follow_up=follow_up,
        )
        cohort = fit_censoring_weights(replace(cohort, outcome=outcome))
        _check_horizon(cohort)
        return cohort


def fit_censoring_weights(cohort: Cohort) -> Cohort:
    """Return `cohort` with censoring weights learned from its own rows, if it has times."""
    outcome = cohort.outcome
    if not isinstance(outcome, SurvivalOutcome):
        return cohort
    weights = compute_censoring_weights(
        cohort.predictors, outcome.times, outcome.causes, outcome.horizon
    )
    weights = np.maximum(weights, LOST_WEIGHT)
    row_weights = outcome.remove_censoring_weights(cohort.weights) * weights
    return replace(
        cohort,
        predictors=replace(cohort.predictors, weights=row_weights),
        outcome=replace(outcome, censoring_weights=weights),
    )


def to_class_cohort(cohort: Cohort) -> Cohort:
    """Return the rows whose status at the horizon is known, as weighted rows of two classes."""
    outcome = cohort.outcome
    if not isinstance(outcome, SurvivalOutcome):
        return cohort
    if not outcome.known_mask.any():
        raise UserError("No training patient is followed to the horizon. Choose an earlier one.")
    own_weight = outcome.remove_censoring_weights(cohort.weights)[outcome.known_mask].sum()
    known = cohort.take(outcome.known_mask)
    # Methods read weights as counts, so the lost rows must not add to the evidence.
    weights = (known.row_weights * own_weight / (known.row_weights.sum() or 1.0)).round(12)
    return replace(
        known,
        predictors=replace(known.predictors, weights=None if (weights == 1).all() else weights),
        outcome=ClassOutcome.from_column(known.outcome, outcome.event),
    )


def select_first_rows(state: PipelineState, patient_id: str | None) -> PipelineState:
    """Keep each patient's first row. A row without an identifier is a patient of its own."""
    if patient_id is None or patient_id not in state.original:
        return state
    identifier = state.original[patient_id]
    identifier = identifier if state.row_indices is None else identifier.take(state.row_indices)
    is_first = np.append(identifier.codes == MISSING, False)
    is_first[identifier.first_row_indices] = True
    return state.filter_rows(is_first[:-1], LATER_ROW_REASON)


def _read_numbers(column: Column) -> FloatArray:
    """Return the values of `column`, with dates in days. Text that is not a number is NaN."""
    if column.type.is_ordered:
        return column.to_numbers() / (SECONDS_PER_DAY if column.type is ColumnType.DATE else 1)
    numbers = [parse_value(label, ColumnType.NUMERIC) for label in column.levels]
    return column.map_levels(np.array(numbers, np.float64), np.nan)


def _check_horizon(cohort: Cohort) -> None:
    outcome = cohort.outcome
    assert isinstance(outcome, SurvivalOutcome)
    follow_up, longest = outcome.follow_up, float(outcome.times.max())
    horizon = follow_up.format_time(outcome.horizon)
    if outcome.horizon > longest:
        raise UserError(
            f"The horizon, {horizon}, is beyond the follow-up. Choose a horizon of at most "
            f"{longest:.10g}, in the unit of “{follow_up.time_name}”."
        )
    has_event = (outcome.codes == outcome.event)[outcome.known_mask]
    if not (outcome.codes == outcome.event).any():
        raise UserError(
            f"Nobody has the event {follow_up.format_period()}. Choose a later horizon."
        )
    if has_event.all() or not has_event.any():
        raise UserError(
            f"Too few patients are followed to {horizon} without the event to estimate a risk. "
            "Choose an earlier horizon."
        )
