"""Tables of a cohort's follow-up, and of risks at several times."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence

import numpy as np

from cardiorules.arrays import FloatArray
from cardiorules.data.column import Column
from cardiorules.data.follow_up import UNITS_PER_YEAR
from cardiorules.data.schema import Attribute, ColumnType
from cardiorules.data.survival_outcome import SurvivalOutcome
from cardiorules.reporting.charts.follow_up import (
    build_series,
    describe_estimator,
    format_event_label,
)
from cardiorules.reporting.tables.base import Table
from cardiorules.reporting.text.formatting import format_decimal, format_estimate, format_percent
from cardiorules.stats.event_rate import estimate_poisson_rate
from cardiorules.stats.survival import CENSORED, COMPETING, EVENT, IncidenceCurve
from cardiorules.stats.weighted import scale_to_effective_size


def build_status_column(outcome: SurvivalOutcome) -> Column:
    """Return how each row's whole follow-up ended. The labels read as column titles."""
    labels = ["Censored", format_event_label(outcome)]
    if (name := outcome.follow_up.competing_name) is not None:
        labels.append(f"{name} (competing)")
    return Column.from_codes(Attribute("Status", ColumnType.NOMINAL, tuple(labels)), outcome.causes)


def build_follow_up_table(
    outcome: SurvivalOutcome, weights: FloatArray | None, *, include_risk: bool = True
) -> Table:
    """Return the events, the median follow-up, the event rate and the risk by the horizon."""
    follow_up, counts = outcome.follow_up, np.bincount(outcome.causes, minlength=COMPETING + 1)
    early_count = np.count_nonzero(outcome.times[outcome.causes == CENSORED] < outcome.horizon)
    rows = [
        ("Patients", f"{len(outcome):,}"),
        (f"Events ({format_event_label(outcome)})", f"{counts[EVENT]:,}"),
    ]
    if follow_up.competing_name is not None:
        rows.append((f"Competing events ({follow_up.competing_name})", f"{counts[COMPETING]:,}"))
    rows.append(("Censored", f"{counts[CENSORED]:,}, of whom {early_count:,} before the horizon"))
    median = outcome.estimate_median_follow_up()
    rows.append(
        ("Median follow-up", "not reached" if math.isnan(median) else follow_up.format_span(median))
    )
    own_weights = outcome.remove_censoring_weights(weights)
    scale = 1.0 if follow_up.unit is None else UNITS_PER_YEAR[follow_up.unit]
    exposure_unit = "patient-years" if follow_up.unit else f"units of {follow_up.time_name}"
    rows.append(("Time at risk", f"{outcome.times.sum() / scale:,.0f} {exposure_unit}"))
    own_weights = scale_to_effective_size(own_weights)
    rate = estimate_poisson_rate(
        float(own_weights[outcome.causes == EVENT].sum()),
        float(own_weights @ outcome.times) / scale / 100,
    )
    decimals = max(1, 1 - math.floor(math.log10(rate[0] or 1)))
    rate_text = format_estimate(*rate, lambda value: format_decimal(value, decimals))
    rows.append((f"Events per 100 {exposure_unit}", rate_text))
    note = (
        "Counts are over the whole follow-up, and brackets hold 95% intervals. The median is that "
        "of the reverse Kaplan-Meier curve."
    )
    if include_risk:
        curve = build_series("", outcome, weights).curve
        rows.append((f"Risk {follow_up.format_period()}", _format_risk(curve, outcome.horizon)))
        note += f" Risk: {describe_estimator(outcome)}"
    return Table.from_rows("Follow-up", ["Item", "Value"], rows, note)


def build_risk_by_time_table(
    title: str,
    outcome: SurvivalOutcome,
    curves: Mapping[str, IncidenceCurve],
    times: Sequence[float],
) -> Table:
    """Return each of `curves`, keyed by its label, at each of `times`."""
    follow_up = outcome.follow_up
    titles = [
        "Group",
        *(f"Risk {follow_up.format_period(time)}" for time in times),
        f"Followed to {follow_up.format_time(outcome.horizon)}",
    ]
    rows = [
        [
            label,
            *(_format_risk(curve, time) for time in times),
            f"{curve.count_at_risk(outcome.horizon):,.0f}",
        ]
        for label, curve in curves.items()
    ]
    note = (
        f"Observed risks of {format_event_label(outcome)}, with the 95% limits of each curve’s "
        f"band: {describe_estimator(outcome)} A group has no risk after its last follow-up."
    )
    return Table.from_rows(title, titles, rows, note)


def _format_risk(curve: IncidenceCurve, time: float) -> str:
    value, low, high = map(float, curve.estimate_risks(time))
    # Without an event the log-log interval has no width, which would overstate the precision.
    return format_estimate(
        value, low if value else math.nan, high, lambda risk: format_percent(risk, 1)
    )
