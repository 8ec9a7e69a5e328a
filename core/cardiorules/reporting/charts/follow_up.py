"""Curves over time for a cohort, the values of an attribute, other groups and one patient."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from cardiorules.arrays import FloatArray, IntArray
from cardiorules.data.anonymity import MIN_PATIENT_COUNT
from cardiorules.data.cohort import Cohort
from cardiorules.data.column import Column
from cardiorules.data.survival_outcome import SurvivalOutcome
from cardiorules.models.time_grid import build_time_grid
from cardiorules.prediction.explanation import Explanation
from cardiorules.prediction.pipeline import FittedPipeline
from cardiorules.preprocessing.descriptive_statistics import reduce_cardinality
from cardiorules.reporting.charts.base import Chart
from cardiorules.reporting.charts.incidence_plot import (
    PLOT_NOTE,
    CurveSeries,
    IncidencePlot,
    format_time_axes,
)
from cardiorules.reporting.charts.palette import Palette
from cardiorules.reporting.text.formatting import format_p_value, format_percent
from cardiorules.stats.survival import (
    CENSORED,
    COMPETING,
    EVENT,
    IncidenceCurve,
    run_log_rank_test,
)
from cardiorules.stats.weighted import scale_to_effective_size

if TYPE_CHECKING:
    from matplotlib.figure import Figure

INCIDENCE_LABEL = "Cumulative incidence"
CURVE_CHART_SIZE = (5.4, 3.7)

_MAX_GROUP_COUNT = 5
_PATIENT_CHART_SIZE = (5.4, 2.4)


def format_event_label(outcome: SurvivalOutcome) -> str:
    assert outcome.event is not None, "event is None: a SurvivalOutcome always has one"
    return outcome.attribute.format_equality(outcome.levels[outcome.event])


def describe_estimator(outcome: SurvivalOutcome) -> str:
    if (name := outcome.follow_up.competing_name) is None:
        return "1 − Kaplan-Meier."
    return f"Aalen-Johansen estimates, with {name} as a competing event."


def get_end_time(outcome: SurvivalOutcome) -> float:
    """Return the end of a time axis: the horizon or later, while enough patients are followed."""
    return float(build_time_grid(outcome)[-1])


def build_series(label: str, outcome: SurvivalOutcome, weights: FloatArray | None) -> CurveSeries:
    """Estimate the curve of `outcome`, whose cohort's weights are `weights`."""
    own_weights = scale_to_effective_size(outcome.remove_censoring_weights(weights))
    curve = IncidenceCurve.from_rows(outcome.times, outcome.causes, own_weights)
    return CurveSeries(label, curve, outcome.times)


def build_incidence_chart(outcome: SurvivalOutcome, weights: FloatArray | None) -> Chart:
    """Return the cohort's incidence of the event, and of the competing event if there is one."""
    label, follow_up = format_event_label(outcome), outcome.follow_up

    def draw_chart(figure: Figure, palette: Palette) -> None:
        series = [build_series(label, outcome, weights)]
        if follow_up.competing_name is not None:
            swapped = replace(
                outcome, causes=np.array([CENSORED, COMPETING, EVENT])[outcome.causes]
            )
            competing = build_series(follow_up.competing_name, swapped, weights)
            series.append(replace(competing, has_table_row=False))
        end_time, color_indices = get_end_time(outcome), (1, 0)[: len(series)]
        plot = IncidencePlot(
            series, follow_up, end_time, INCIDENCE_LABEL, color_indices=color_indices
        )
        plot.draw(figure, palette)

    note = f"{describe_estimator(outcome)} {PLOT_NOTE}"
    return Chart(f"{INCIDENCE_LABEL} of {label}", draw_chart, note, CURVE_CHART_SIZE)


def iter_overall_charts(outcome: SurvivalOutcome, weights: FloatArray | None) -> Iterator[Chart]:
    """Yield the cohort's incidence, and its Kaplan-Meier survival free of every event."""

    def draw_chart(figure: Figure, palette: Palette) -> None:
        combined = replace(outcome, causes=np.minimum(outcome.causes, EVENT))
        series, end_time = [build_series("", combined, weights)], get_end_time(outcome)
        plot = IncidencePlot(
            series, outcome.follow_up, end_time, "Event-free survival", is_survival=True
        )
        plot.draw(figure, palette)

    yield build_incidence_chart(outcome, weights)
    names = filter(None, (format_event_label(outcome), outcome.follow_up.competing_name))
    title = f"Survival free of {' and '.join(names)}"
    yield Chart(title, draw_chart, f"Kaplan-Meier estimate. {PLOT_NOTE}", CURVE_CHART_SIZE)


def build_group_plot(
    outcome: SurvivalOutcome,
    weights: FloatArray | None,
    group_indices: IntArray,
    labels: Sequence[str],
    group_colors: Sequence[int] | None = None,
) -> IncidencePlot:
    """Plot and test the groups that have enough patients. A negative index is in no group.

    `group_colors` holds each label's index among the palette's series colors.
    """
    sizes = np.bincount(group_indices[group_indices >= 0], minlength=len(labels))
    shown = np.flatnonzero(sizes >= MIN_PATIENT_COUNT)
    series = []
    for index in shown.tolist():
        rows = group_indices == index
        group_weights = None if weights is None else weights[rows]
        series.append(build_series(labels[index], outcome.take(rows), group_weights))
    is_shown, remarks = np.isin(group_indices, shown), []
    # The log-rank test does not apply to rows with sampling weights.
    if len(shown) > 1 and np.ptp(outcome.remove_censoring_weights(weights)) < 1e-6:
        tested, groups = outcome.take(is_shown), np.searchsorted(shown, group_indices[is_shown])
        if (p_value := run_log_rank_test(tested.times, tested.causes, groups).test.p_value) >= 0:
            text = format_p_value(p_value).replace("<", "< ")
            name = "Cause-specific log-rank" if outcome.follow_up.competing_name else "Log-rank"
            remarks.append(f"{name} p {text if '<' in text else f'= {text}'}")
    if omitted_count := np.count_nonzero(~is_shown):
        remarks.append(f"{omitted_count:,} not shown")
    return IncidencePlot(
        series,
        outcome.follow_up,
        get_end_time(outcome),
        INCIDENCE_LABEL,
        " · ".join(remarks),
        color_indices=None if group_colors is None else np.take(group_colors, shown).tolist(),
    )


def build_attribute_curves(column: Column, cohort: Cohort) -> Chart:
    """Return a curve for each value or quartile of `column`, which has the rows of `cohort`."""
    outcome = cohort.outcome
    assert isinstance(outcome, SurvivalOutcome), "outcome has no follow-up times"

    def draw_chart(figure: Figure, palette: Palette) -> None:
        groups = reduce_cardinality(column, _MAX_GROUP_COUNT)
        labels = [*map(groups.attribute.describe_value, groups.levels)]
        build_group_plot(outcome, cohort.weights, groups.codes, labels).draw(figure, palette)

    title = f"{format_event_label(outcome)} by {column.attribute.display_name_with_unit}"
    return Chart(title, draw_chart, size=CURVE_CHART_SIZE)


def build_patient_chart(pipeline: FittedPipeline, explanation: Explanation) -> Chart | None:
    """Return the patient's risk over time; None without a follow-up time or a risk."""
    time_scale, risk = pipeline.time_scale, explanation.risk
    if time_scale is None or np.isnan(risk.value):
        return None
    times, follow_up = time_scale.times, time_scale.follow_up
    risks = pipeline.predict_patient_curve(explanation.patient, risk.value)

    def draw_chart(figure: Figure, palette: Palette) -> None:
        axes = figure.add_subplot()
        axes.plot(times, risks, color=palette.event, linewidth=2, label="This patient")
        axes.plot(times, time_scale.cohort_risks, "--", color=palette.muted, label="All patients")
        errors = np.abs([[risk.low - risk.value], [risk.high - risk.value]])
        interval = axes.errorbar(
            follow_up.horizon, risk.value, errors, fmt="o", color=palette.event, capsize=3
        )
        interval.set_label("95% interval")
        max_risk = np.nanmax([0.01, risk.high, *risks, *time_scale.cohort_risks])
        axes.set(ylim=(0, min(1.02, 1.08 * max_risk)), ylabel="Risk")
        format_time_axes(axes, follow_up, float(times[-1]), palette)
        figure.legend(loc="outside upper right", ncols=3, borderpad=0)

    quoted_risks = "; ".join(
        f"{format_percent(float(np.interp(time, times, risks)))} {follow_up.format_period(time)}"
        for time in time_scale.card_horizons
    )
    note = f"{quoted_risks}. The curve assumes proportional hazards."
    return Chart("Risk over time", draw_chart, note, _PATIENT_CHART_SIZE)
