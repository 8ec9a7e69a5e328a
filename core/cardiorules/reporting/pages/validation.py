"""The Validation page: metrics with intervals, and ROC, calibration and decision curves."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from cardiorules.evaluation.curves import RiskDistribution
from cardiorules.evaluation.estimates import Estimate
from cardiorules.evaluation.metrics import compute_predictive_values
from cardiorules.reporting.charts.base import Chart, format_axes_as_percent
from cardiorules.reporting.charts.palette import Palette
from cardiorules.reporting.pages.base import Block, Page, WindowHint
from cardiorules.reporting.pages.evidence import build_stability_chart, iter_sample_size_blocks
from cardiorules.reporting.tables.base import PERCENT_FORMAT
from cardiorules.reporting.tables.performance import build_metrics_table
from cardiorules.reporting.text.coverage import describe_unclassified_rows
from cardiorules.reporting.text.formatting import format_decimal, format_estimate, format_percent
from cardiorules.stats.inference import compute_ratio
from cardiorules.study.result import RunResult, StudyResult

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_CHART_SIZE = (4.6, 3.7)


def build_validation_page(result: StudyResult, run: RunResult) -> Page | None:
    def iter_blocks() -> Iterator[Block]:
        if not run.scored_splits[0].is_held_out:
            yield "These figures come from the training rows, so they flatter the model."
        yield build_metrics_table(result, run)
        if result.config.decision.prevalence is not None:
            yield _describe_predictive_values(run, result.config.decision.prevalence)
        yield from iter_sample_size_blocks(result, run)
        curves = run.curves
        if run.event is None:
            yield WindowHint(
                "Choose one class as the event to see ROC, calibration and decision curves."
            )
        elif curves is None or not 0 < curves.event_counts.sum() < curves.row_counts.sum():
            yield "Curves need classified test patients both with and without the event."
        else:
            if note := describe_unclassified_rows(run.predictions):
                yield f"The slope and the curves describe classified rows only. {note}"
            yield from iter_curve_charts(curves, run.scores, run.threshold)
            if run.stability is not None:
                yield build_stability_chart(run.stability, _CHART_SIZE)

    return None if run.predictions is None else Page("Validation", iter_blocks)


def _describe_predictive_values(run: RunResult, prevalence: float) -> str:
    assert run.predictions is not None and run.event is not None
    positive, negative = (
        format_estimate(*estimate, format_value=PERCENT_FORMAT.format_value)
        for estimate in compute_predictive_values(run.predictions, run.event, prevalence)
    )
    return (
        f"Among patients of whom {100 * prevalence:g}% have the event, the same sensitivity and "
        f"specificity give a positive predictive value of {positive} and a negative predictive "
        f"value of {negative}."
    )


def iter_curve_charts(
    curves: RiskDistribution, scores: Mapping[str, Estimate], threshold: float | None
) -> Iterator[Chart]:
    yield _build_roc_chart(curves, scores, threshold)
    yield _build_calibration_chart(curves)
    yield _build_decision_chart(curves, threshold)


def _build_roc_chart(
    curves: RiskDistribution, scores: Mapping[str, Estimate], threshold: float | None
) -> Chart:
    def draw_chart(curve_label: str, figure: Figure, palette: Palette) -> None:
        axes = figure.subplots()
        axes.plot(
            *curves.compute_roc_curve(),
            color=palette.accent,
            linewidth=2,
            label=curve_label,
            clip_on=False,
        )
        axes.plot((0, 1), (0, 1), "--", color=palette.muted, linewidth=1, label="Guessing")
        point = 1 - scores["specificity"].value, scores["sensitivity"].value
        label = "Its answers" if threshold is None else _format_threshold_label(threshold)
        axes.plot(*point, "o", color=palette.event, markersize=7, label=label, clip_on=False)
        axes.set(xlim=(0, 1), ylim=(0, 1))
        axes.set(xlabel="False alarms (1 − specificity)", ylabel="Events found (sensitivity)")
        format_axes_as_percent(axes.xaxis, axes.yaxis)
        axes.grid()
        axes.legend(loc="lower right")

    note = "Events found against false alarms, at every threshold. Nearer the top left is better."
    screen_chart = Chart("ROC curve", partial(draw_chart, "Model"), note, _CHART_SIZE)
    auc = format_estimate(*scores["auc"], format_value=partial(format_decimal, decimals=2))
    return replace(
        screen_chart,
        draw=partial(draw_chart, f"AUC {auc}"),
        build_screen_parts=lambda _: [screen_chart],
    )


def _build_calibration_chart(curves: RiskDistribution) -> Chart:
    def draw_chart(figure: Figure, palette: Palette) -> None:
        axes = figure.subplots()
        predicted, (observed, low, high), _ = curves.compute_calibration_curve()
        axis_limit = min(1.0, 1.08 * max(predicted.max(), high.max()))
        axes.plot(
            (0, axis_limit), (0, axis_limit), "--", color=palette.muted, linewidth=1, label="Ideal"
        )
        axes.vlines(predicted, low, high, color=palette.accent, linewidth=1, clip_on=False)
        if (smooth := curves.compute_smooth_calibration()) is not None:
            grid, (rates, lows, highs) = smooth
            axes.fill_between(grid, lows, highs, color=palette.event, alpha=0.13, linewidth=0)
            axes.plot(grid, rates, color=palette.event, linewidth=1.5, label="Smoothed")
        label = "Groups"
        axes.plot(predicted, observed, "o", color=palette.accent, label=label, clip_on=False)
        axes.set(xlim=(0, axis_limit), ylim=(0, axis_limit))
        axes.set(xlabel="Risk that the model gave", ylabel="Observed risk")
        format_axes_as_percent(axes.xaxis, axes.yaxis)
        axes.grid()
        figure.legend(loc="outside upper right", ncols=3)

    note = (
        "A smooth curve, and patients in up to ten groups by risk, each with its 95% interval. "
        "On the dashed line, risks are accurate."
    )
    return Chart("Calibration", draw_chart, note, _CHART_SIZE)


def _build_decision_chart(curves: RiskDistribution, threshold: float | None) -> Chart:
    def draw_chart(figure: Figure, palette: Palette) -> None:
        axes = figure.subplots()
        thresholds, model_benefit, treat_all_benefit = curves.compute_decision_curve()
        rate = float(compute_ratio(curves.event_counts.sum(), curves.row_counts.sum()))
        useful_thresholds = np.append(
            thresholds[model_benefit > 0.02 * rate], (2 * rate, threshold or 0.0)
        )
        axes.plot(
            thresholds, model_benefit, color=palette.accent, linewidth=2, label="Follow the model"
        )
        axes.plot(
            thresholds,
            treat_all_benefit,
            "--",
            color=palette.muted,
            linewidth=1,
            label="Act on all",
        )
        axes.axhline(0, color=palette.text, linewidth=1, linestyle="-.", label="Act on none")
        if threshold is not None:
            label = _format_threshold_label(threshold)
            axes.axvline(threshold, color=palette.event, linestyle=":", label=label)
        axes.set(
            xlim=(0, min(1.0, useful_thresholds.max() + 0.05)), ylim=(-0.2 * rate, 1.08 * rate)
        )
        axes.set(xlabel="Risk threshold for acting", ylabel="Net benefit")
        format_axes_as_percent(axes.xaxis)
        axes.grid()
        figure.legend(loc="outside upper right", ncols=2)

    note = (
        "Net benefit is events found per patient, less false alarms weighed by the odds of the "
        "threshold. The model helps where its line is above both others."
    )
    return Chart("Decision curve", draw_chart, note, _CHART_SIZE)


def _format_threshold_label(threshold: float) -> str:
    return f"Threshold {format_percent(threshold, 1)}"
