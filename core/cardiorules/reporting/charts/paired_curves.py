"""Calibration and decision curves of several sets of risks for the same patients."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from cardiorules.evaluation.curves import RiskDistribution
from cardiorules.reporting.charts.base import Chart, elide_label, format_axes_as_percent
from cardiorules.reporting.charts.palette import MARKERS, Palette

if TYPE_CHECKING:
    from matplotlib.figure import Figure

NamedDistributions = Sequence[tuple[str, RiskDistribution]]

_CHART_SIZE = (4.6, 3.9)


def build_paired_calibration_chart(title: str, distributions: NamedDistributions) -> Chart:
    def draw_chart(figure: Figure, palette: Palette) -> None:
        axes, axis_limit = figure.subplots(), 0.0
        colors = palette.get_series_colors(len(distributions))
        for (name, distribution), color, marker in zip(
            distributions, colors, MARKERS, strict=False
        ):
            predicted, (observed, low, high), _ = distribution.compute_calibration_curve()
            axis_limit = min(1.0, max(axis_limit, 1.08 * np.nanmax([predicted, high])))
            axes.vlines(predicted, low, high, color=color, linewidth=0.8, alpha=0.6)
            axes.plot(
                predicted, observed, marker=marker, markersize=4, linewidth=1, color=color,
                label=elide_label(name), clip_on=False,
            )  # fmt: skip
        axes.plot((0, 1), (0, 1), "--", color=palette.muted, linewidth=1)
        axes.set(xlim=(0, axis_limit), ylim=(0, axis_limit))
        axes.set(xlabel="Risk given", ylabel="Observed risk")
        format_axes_as_percent(axes.xaxis, axes.yaxis)
        axes.grid()
        figure.legend(loc="outside upper right", ncols=2)

    note = "Up to ten groups by risk, with 95% CI. Points on the dashed line mean accurate risks."
    return Chart(title, draw_chart, note, _CHART_SIZE)


def build_paired_decision_chart(title: str, distributions: NamedDistributions) -> Chart:
    def draw_chart(figure: Figure, palette: Palette) -> None:
        axes, first = figure.subplots(), distributions[0][1]
        rate = float(first.event_counts.sum() / first.row_counts.sum())
        colors, axis_limit = palette.get_series_colors(len(distributions)), 2 * rate
        for (name, distribution), color, width in zip(
            distributions, colors, (2, 1.2), strict=False
        ):
            thresholds, benefits, treat_all_benefits = distribution.compute_decision_curve()
            axis_limit = thresholds[benefits > 0.02 * rate].max(initial=axis_limit)
            axes.plot(thresholds, benefits, color=color, linewidth=width, label=elide_label(name))
        axes.plot(
            thresholds, treat_all_benefits, "--", color=palette.muted, lw=1, label="Act on all"
        )
        axes.axhline(0, color=palette.text, linewidth=1, linestyle="-.", label="Act on none")
        axes.set(xlim=(0, min(1.0, axis_limit + 0.05)), ylim=(-0.2 * rate, 1.08 * rate))
        axes.set(xlabel="Risk threshold for acting", ylabel="Net benefit")
        format_axes_as_percent(axes.xaxis)
        axes.grid()
        figure.legend(loc="outside upper right", ncols=2)

    note = "At a given risk threshold, the higher line is the more useful."
    return Chart(title, draw_chart, note, _CHART_SIZE)
