"""Sentences for a time-to-event study."""

from __future__ import annotations

import math

import numpy as np

from cardiorules.data.cohort import Cohort
from cardiorules.data.notice import format_count
from cardiorules.data.survival_outcome import SurvivalOutcome
from cardiorules.evaluation.estimates import Estimate
from cardiorules.reporting.text.evidence import (
    describe_calibration,
    describe_discrimination,
    is_above_chance,
)
from cardiorules.reporting.text.formatting import format_estimate, format_percent
from cardiorules.stats.survival import CENSORED, COMPETING
from cardiorules.study.result import RunResult, StudyResult


def describe_concordance(result: StudyResult, run: RunResult | None, event_text: str) -> str:
    """Return the predicate of a headline: one run's ranking, or the mean if `run` is None."""
    c_index = (run or result.runs[0]).estimate_metric("c_index")
    if math.isnan(c_index.value):
        return f"could not be scored for {event_text}: it ranked no event against a later time"
    if run is None:
        mean, sd = result.summarize_metric("c_index")
        return describe_discrimination(Estimate(mean), "C-index", f"risk of {event_text}", sd)
    predicate = describe_discrimination(c_index, "C-index", f"risk of {event_text}")
    if run.has_signal and is_above_chance(c_index):
        predicate += describe_calibration(run.scores)
    return predicate


def describe_follow_up(cohort: Cohort, event_text: str) -> str:
    """Describe the cohort's events and its risk by the horizon. Return "" if it has no times."""
    outcome = cohort.outcome
    if not isinstance(outcome, SurvivalOutcome):
        return ""
    follow_up = outcome.follow_up
    curve = outcome.estimate_curve(cohort.weights)
    risk, low, high = map(float, curve.estimate_risks(outcome.horizon))
    lost_count = np.count_nonzero((outcome.causes == CENSORED) & (outcome.times < outcome.horizon))
    allowance = f", allowing for {lost_count:,} whose follow-up ended earlier" * bool(lost_count)
    events = format_count(outcome.event_count, "event")
    if follow_up.competing_name is not None:
        competing_count = np.count_nonzero(outcome.causes == COMPETING)
        events += f", and {competing_count:,} had {follow_up.competing_name} first, which competes"
    median = outcome.estimate_median_follow_up()
    period = "In all"
    if not math.isnan(median):
        unit_note = f"{median:,.10g} (in the unit of “{follow_up.time_name}”)"
        period = "Over a median follow-up of "
        period += follow_up.format_time(median) if follow_up.unit else unit_note
    return (
        f"The cohort’s risk of {event_text} is {format_estimate(risk, low, high, format_percent)}"
        f"{allowance}. {period} it had {events}."
    )
