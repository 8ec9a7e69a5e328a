"""Kaplan-Meier and cumulative incidence plots, with bands, censoring marks and numbers at risk."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from cardiorules.arrays import FloatArray
from cardiorules.data.follow_up import UNITS_PER_YEAR, FollowUp
from cardiorules.reporting.charts.base import FONT_SIZE, elide_label, format_axes_as_percent
from cardiorules.reporting.charts.palette import LINE_STYLES, Palette
from cardiorules.stats.survival import IncidenceCurve

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

PLOT_NOTE = "Bands are 95% intervals, ticks mark censoring, and the dotted line is the horizon."

_TEXT_COLOR_INDICES = (0, 1, 2, 4, 6, 8, 10)
"""The series colors with enough contrast for the numbers at risk."""
_MAX_STEP_COUNT = 800
_MARK_POSITION_COUNT = 120
"""Censoring marks that are closer than 1 / this of the axis are drawn as one."""
_MIN_YEARS_FOR_YEAR_AXIS = 2
_TABLE_ROW_INCHES = 0.17
_TICK_SPACING_INCHES = 0.5
_LEGEND_CHARACTERS_PER_INCH = 13
_MAX_ROW_LABEL_LENGTH = 18


@dataclass(frozen=True, eq=False)
class CurveSeries:
    label: str
    curve: IncidenceCurve
    patient_times: FloatArray | None = None
    """The times from which numbers at risk are counted. None takes them from `curve`."""
    has_table_row: bool = True

    def count_at_risk(self, times: FloatArray) -> FloatArray:
        if self.patient_times is None:
            return self.curve.count_at_risk(times)
        return np.asarray((self.patient_times >= times[:, None]).sum(axis=1), np.float64)


@dataclass(frozen=True, eq=False)
class IncidencePlot:
    series: Sequence[CurveSeries]
    follow_up: FollowUp
    end_time: float
    axis_label: str
    annotation: str = ""
    """A test or a hazard ratio, shown above the curves."""
    is_survival: bool = False
    """Whether to plot 1 − risk."""
    color_indices: Sequence[int] | None = None
    """Each series' index among the palette's series colors. None uses the default order."""

    def draw(self, figure: Figure, palette: Palette) -> None:
        indices = self.color_indices or _TEXT_COLOR_INDICES[: len(self.series)]
        series_colors = palette.get_series_colors(max(indices, default=0) + 1)
        colors = [series_colors[index] for index in indices]
        axes = figure.add_subplot()
        max_risk = 0.01
        for index, (series, color) in enumerate(zip(self.series, colors, strict=True)):
            line_style = LINE_STYLES[index % len(LINE_STYLES)]
            max_risk = max(max_risk, self._draw_curve(axes, series, color, line_style))
        axes.set_ylim(0, 1.02 if self.is_survival else min(1.02, 1.08 * max_risk))
        axes.set_ylabel(self.axis_label)
        ticks = format_time_axes(axes, self.follow_up, self.end_time, palette)
        if self.annotation:
            axes.set_title(self.annotation, loc="left", fontsize=FONT_SIZE, pad=4)
        if len(self.series) > 1:
            label_length = max(len(elide_label(series.label)) for series in self.series)
            column_count = _LEGEND_CHARACTERS_PER_INCH * figure.get_figwidth() // (label_length + 6)
            row_count = math.ceil(len(self.series) / max(column_count, 1))
            figure.legend(
                axes.get_lines()[: 2 * len(self.series) : 2],
                [elide_label(series.label) for series in self.series],
                loc="outside upper right",
                ncols=math.ceil(len(self.series) / row_count),
                columnspacing=1,
                handletextpad=0.4,
                borderpad=0,
            )
        self._draw_at_risk_table(axes, ticks, colors)

    def _draw_curve(self, axes: Axes, series: CurveSeries, color: str, line_style: str) -> float:
        """Draw two lines (the curve, then its marks) and a band. Return the highest risk."""
        curve = series.curve
        end_time = min(self.end_time, curve.table.times.max(initial=0.0))
        times = curve.table.times[(curve.table.events > 0) & (curve.table.times < end_time)]
        if len(times) > _MAX_STEP_COUNT:
            times = np.linspace(0, end_time, _MAX_STEP_COUNT)
        times = np.concatenate([[0.0], times, [end_time]])
        risks = np.array(curve.estimate_risks(times))
        risks[:, 0] = 0.0
        # A risk of 1 has no limits, and a NaN at the end would remove the band of the last step.
        risks[1:, -1] = np.where(np.isnan(risks[1:, -1]), risks[1:, -2], risks[1:, -1])
        marks = curve.censoring_times[curve.censoring_times <= end_time]
        positions = (marks / self.end_time * _MARK_POSITION_COUNT).round()
        marks = marks[np.unique(positions, return_index=True)[1]]
        mark_risks = curve.estimate_risks(marks).value
        value, low, high = 1 - risks if self.is_survival else risks
        axes.step(times, value, line_style, where="post", color=color, linewidth=1.5)
        mark_values = 1 - mark_risks if self.is_survival else mark_risks
        axes.plot(marks, mark_values, "|", color=color, markersize=5, markeredgewidth=0.6)
        axes.fill_between(times, low, high, step="post", color=color, alpha=0.14, linewidth=0)
        return float(np.nanmax(risks))

    def _draw_at_risk_table(self, axes: Axes, ticks: FloatArray, colors: Sequence[str]) -> None:
        """Annotate below the axis at fixed offsets, so that rows keep their height at any size."""

        def add_text(text: str, time: float, row: int, shift: float, **style: Any) -> None:
            axes.annotate(
                text,
                (time, 0),
                (shift, -33 - 72 * _TABLE_ROW_INCHES * row),
                axes.get_xaxis_transform(),
                "offset points",
                annotation_clip=False,
                fontsize=FONT_SIZE - 0.5,
                verticalalignment="top",
                **style,
            )

        rows = [pair for pair in zip(self.series, colors, strict=True) if pair[0].has_table_row]
        counts = [[f"{n:,.0f}" for n in series.count_at_risk(ticks)] for series, _ in rows]
        shift = -8 - 2.7 * max((len(row[0]) for row in counts), default=0)
        if len(rows) > 1:
            add_text("At risk", 0, -1, shift, horizontalalignment="right", fontweight="bold")
        for row, (series, color) in enumerate(rows):
            label = elide_label(series.label, _MAX_ROW_LABEL_LENGTH) if len(rows) > 1 else "At risk"
            style = {"color": color} if len(rows) > 1 else {}
            add_text(label, 0, row, shift, horizontalalignment="right", **style)
            for time, text in zip(ticks.tolist(), counts[row], strict=True):
                add_text(text, time, row, 0, horizontalalignment="center", **style)


def format_time_axes(
    axes: Axes, follow_up: FollowUp, end_time: float, palette: Palette
) -> FloatArray:
    """Give `axes` a time axis, a percent axis and the horizon. Return the times of its ticks."""
    from matplotlib.ticker import MaxNLocator

    unit, scale = follow_up.unit, 1.0
    if unit is not None and end_time >= _MIN_YEARS_FOR_YEAR_AXIS * UNITS_PER_YEAR[unit]:
        unit, scale = "years", UNITS_PER_YEAR[unit]
    figure = axes.get_figure(root=True)
    assert figure is not None, "axes has no figure"
    bin_count = int(np.clip((figure.get_figwidth() - 1.4) / _TICK_SPACING_INCHES, 2, 10))
    steps = [1, 2, 5, 10] if unit in (None, "years") else [1, 2, 3, 5, 6, 10]
    ticks = np.asarray(MaxNLocator(bin_count, steps=steps).tick_values(0, end_time / scale))
    ticks = ticks[(ticks >= 0) & (ticks * scale <= end_time * (1 + 1e-9))]
    axes.set_xticks(ticks * scale, [f"{tick:,.6g}" for tick in ticks])
    axes.set_xlim(0, 1.01 * end_time)
    axes.set_xlabel(elide_label(follow_up.time_name) if unit is None else unit.capitalize())
    axes.axvline(follow_up.horizon, color=palette.muted, linestyle=":", linewidth=1)
    axes.yaxis.set_major_locator(MaxNLocator("auto", steps=[1, 2, 5, 10]))
    format_axes_as_percent(axes.yaxis)
    axes.grid(axis="y")
    return np.asarray(ticks * scale)
