"""The pages of a time-to-event study that plot risk over time: the cohort's and each rule's."""

from __future__ import annotations

import math
from collections.abc import Iterator
from functools import partial

from cardiorules.data.survival_outcome import SurvivalOutcome
from cardiorules.reporting.charts.base import Chart
from cardiorules.reporting.charts.follow_up import (
    CURVE_CHART_SIZE,
    INCIDENCE_LABEL,
    build_group_plot,
    build_series,
    describe_estimator,
    format_event_label,
    get_end_time,
    iter_overall_charts,
)
from cardiorules.reporting.charts.incidence_plot import PLOT_NOTE, CurveSeries, IncidencePlot
from cardiorules.reporting.pages.base import Block, Page, Placement
from cardiorules.reporting.tables.follow_up import build_follow_up_table, build_risk_by_time_table
from cardiorules.reporting.text.formatting import format_decimal, format_estimate
from cardiorules.reporting.text.sentences import make_rule_formatter
from cardiorules.stats.group_survival import GroupSurvival
from cardiorules.stats.survival import IncidenceCurve, LifeTable
from cardiorules.study.result import RunResult, StudyResult
from cardiorules.study.risk_groups import GROUP_NAMES, assign_risk_groups, list_held_out_passes

_MAX_RULE_CHARTS = 12
_MIN_RULE_PATIENT_COUNT = 10
_RULE_CHART_SIZE = (4.6, 3.2)
_RISK_GROUP_COLORS = (0, 2, 1)
"""Gives the high-risk group the event's color."""


def build_curves_page(result: StudyResult, run: RunResult) -> Page | None:
    outcome, weights = result.cohort.outcome, result.cohort.weights
    if not isinstance(outcome, SurvivalOutcome):
        return None

    def iter_blocks() -> Iterator[Block]:
        times = _list_times(run, outcome)
        yield build_follow_up_table(outcome, weights, include_risk=outcome.horizon not in times)
        yield from iter_overall_charts(outcome, weights)
        curves = {"All patients": build_series("", outcome, weights).curve}
        yield build_risk_by_time_table("Risk over time", outcome, curves, times)

    return Page("Follow-up", iter_blocks)


def iter_risk_group_curves(run: RunResult) -> Iterator[Block]:
    """Yield the curves of the risk groups among held-out patients, if the outcome has times."""
    predictions = list_held_out_passes(run)[0].classified
    outcome = predictions.outcome
    if not isinstance(outcome, SurvivalOutcome) or not len(predictions):
        return
    plot = build_group_plot(
        outcome,
        predictions.weights,
        assign_risk_groups(run, predictions.risks),
        [f"{name.capitalize()} risk" for name in GROUP_NAMES],
        _RISK_GROUP_COLORS,
    )
    source = "The test patients."
    if run.folds:
        source = (
            "Each patient is grouped once, by the first refit that left them out, so the risks can "
            "differ from those over all refits. Refits share patients, so the p-value is "
            "approximate."
        )
    note = f"{source} {describe_estimator(outcome)} {PLOT_NOTE}"
    yield Chart(f"{format_event_label(outcome)} by risk group", plot.draw, note, CURVE_CHART_SIZE)


def build_rule_curves_page(result: StudyResult, run: RunResult) -> Page | None:
    outcome, rules = result.cohort.outcome, run.rules
    if not isinstance(outcome, SurvivalOutcome) or not len(rules.filtered_indices):
        return None

    def iter_blocks() -> Iterator[Block]:
        is_held_out = rules.test is not None and rules.is_held_out
        statistics = rules.test if rules.test is not None and is_held_out else rules.train
        survival, sizes = statistics.rule_counts.survival, statistics.patient_counts
        assert survival is not None, "survival is None although the outcome has times"
        indices = sorted(
            index
            for index in rules.rank_by_coverage(_MAX_RULE_CHARTS)
            if sizes[index] >= _MIN_RULE_PATIENT_COUNT
        )
        source = (
            "the test patients"
            if is_held_out
            else "the patients from whom the rules were learned, which exaggerates differences"
        )
        if not indices:
            yield f"No rule has the {_MIN_RULE_PATIENT_COUNT} patients that a curve needs."
            return
        selection = (
            f" Only the {len(indices)} largest of {len(rules.filtered_indices):,} rules are shown."
        ) * (len(indices) < len(rules.filtered_indices))
        yield f"Each rule’s patients against the others, among {source}.{selection} {PLOT_NOTE}"
        curves = {f"Rule {index + 1}": survival.estimate_curve(index) for index in indices}
        yield build_risk_by_time_table(
            "The rules’ risks over time", outcome, curves, _list_times(run, outcome)
        )
        formatter, end_time = make_rule_formatter(result, run), get_end_time(outcome)
        for index, label in zip(indices, curves, strict=True):
            plot = _build_rule_plot(survival, index, label, outcome, end_time)
            conditions = formatter.format_conditions(rules.rules.get_conditions(index))
            yield Chart(label, plot.draw, conditions, _RULE_CHART_SIZE)

    return Page("Rule curves", iter_blocks, placement=Placement.APPENDIX)


def _build_rule_plot(
    survival: GroupSurvival, index: int, label: str, outcome: SurvivalOutcome, end_time: float
) -> IncidencePlot:
    series = [CurveSeries(label, survival.estimate_curve(index))]
    if (other_counts := survival.others.counts[index]).any():
        other_table = LifeTable(survival.others.times, other_counts)
        series.append(CurveSeries("Others", IncidenceCurve.from_table(other_table)))
    value, low, high = (float(values[index]) for values in survival.hazard_ratios)
    ratio = format_estimate(value, low, high, partial(format_decimal, decimals=2))
    name = "Cause-specific hazard ratio" if outcome.follow_up.competing_name else "Hazard ratio"
    return IncidencePlot(
        series,
        outcome.follow_up,
        end_time,
        INCIDENCE_LABEL,
        "" if math.isnan(value) else f"{name} {ratio}",
        color_indices=(1, 0)[: len(series)],
    )


def _list_times(run: RunResult, outcome: SurvivalOutcome) -> tuple[float, ...]:
    time_scale = run.final.pipeline.time_scale
    return (outcome.horizon,) if time_scale is None else time_scale.card_horizons
