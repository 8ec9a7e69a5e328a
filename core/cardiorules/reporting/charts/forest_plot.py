"""A forest plot: estimates with their intervals, one row for each label."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from cardiorules.arrays import FloatArray
from cardiorules.reporting.charts.base import Chart, build_row_chart, elide_label
from cardiorules.reporting.charts.palette import MARKERS, Palette
from cardiorules.stats.inference import EstimateArray

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_MAX_ROW_COUNT = 40
_MAX_LABEL_LENGTH = 50
_MAX_RATIO = 100.0
"""A logarithmic axis ends here and at the reciprocal, unless an estimate lies beyond."""
_MAX_TICK_COUNT = 8
# In inches.
_AXES_WIDTH, _CHARACTER_WIDTH, _FRAME_HEIGHT = 3.4, 0.08, 1.2


def build_forest_plot(
    title: str,
    labels: Sequence[str],
    series: Mapping[str, EstimateArray],
    axis_label: str,
    *,
    reference: float | None = None,
    is_logarithmic: bool = False,
    format_value: Callable[[float], str] = "{:.2f}".format,
    note: str = "",
    figures_note: str = "",
) -> Chart:
    """Return a plot of each of `series`, which have one estimate per label; NaN is not drawn.

    A vertical line marks `reference`. Except on screen, the first series is also printed beside
    the rows, and `figures_note` follows `note`.
    """
    row_count = min(len(labels), _MAX_ROW_COUNT)
    if row_count < len(labels):
        note = f"{note} The first {row_count} of {len(labels):,} rows are drawn.".strip()
    arrays = np.array([np.array(each)[:, :row_count] for each in series.values()], np.float64)

    def format_estimate(value: float, low: float, high: float) -> str:
        if math.isnan(low):
            return "–" if math.isnan(value) else format_value(value)
        return f"{format_value(value)} ({format_value(low)} to {format_value(high)})"

    def draw_rows(figure: Figure, palette: Palette, rows: slice, *, has_figures: bool) -> None:
        axes = figure.add_subplot()
        colors = (palette.accent, palette.muted, *palette.get_series_colors(len(series) + 1)[1:])
        for index, (name, estimates) in enumerate(zip(series, arrays, strict=True)):
            values, lows, highs = estimates[:, rows]
            heights = np.arange(len(values)) + (index - (len(series) - 1) / 2) * 0.6 / len(series)
            color, marker = colors[index], MARKERS[index % len(MARKERS)]
            axes.hlines(heights, lows.clip(-1e99, 1e99), highs.clip(-1e99, 1e99), color, lw=1.2)
            axes.plot(values, heights, marker, color=color, markersize=4.5, label=name)
        # Every part has the axis limits of the whole plot.
        axes.update_datalim([(value, 0) for value in arrays[np.abs(arrays) < 1e99]])
        axes.autoscale_view()
        if reference is not None:
            axes.axvline(reference, color=palette.muted, linewidth=0.8, linestyle="--")
        if is_logarithmic:
            axes.set_xscale("log")
            limits = compute_ratio_limits(arrays)
            axes.set_xlim(*limits)
            axes.set_xticks(*list_ratio_ticks(*limits))
            axes.minorticks_off()
        else:
            axes.xaxis.set_major_formatter(lambda value, _: format_value(value))
        axes.set_xlabel(axis_label)
        axes.grid(axis="x", visible=not has_figures)
        _label_rows(axes, row_labels[rows])
        if has_figures:
            _label_rows(axes.twinx(), [format_estimate(*row) for row in arrays[0].T.tolist()])
        if len(series) > 1:
            figure.legend(loc="outside upper center", ncols=len(series))

    row_labels = [elide_label(text, _MAX_LABEL_LENGTH) for text in labels[:row_count]]
    row_height = 0.14 + 0.08 * len(series)

    label_width = _CHARACTER_WIDTH * max(map(len, row_labels), default=0)
    screen_chart = build_row_chart(
        title,
        partial(draw_rows, has_figures=False),
        row_count,
        (_AXES_WIDTH + label_width, _FRAME_HEIGHT),
        row_height,
        note,
    )
    return replace(
        screen_chart,
        draw=partial(draw_rows, rows=slice(row_count), has_figures=True),
        note=f"{note} {figures_note}".strip(),
        size=(7.6, screen_chart.size[1]),
    )


def list_ratio_ticks(low: float, high: float) -> tuple[list[float], list[str]]:
    """Return round ticks from `low` to `high` for a logarithmic axis, and their labels."""
    exponents = range(math.floor(math.log10(low)), math.ceil(math.log10(high)) + 1)
    candidates = [
        *([round(1 + step * n, 6) for n in range(-9, 10)] for step in (0.01, 0.02, 0.05, 0.1)),
        *([m * 10.0**e for e in exponents for m in ms] for ms in ((1, 1.5, 2, 3, 5, 7), (1, 2, 5))),
        [10.0**e for e in exponents],
    ]
    ticks: list[float] = []
    for values in candidates:
        ticks = [value for value in values if low <= value <= high]
        if values[0] <= low and high <= values[-1] and len(ticks) <= _MAX_TICK_COUNT:
            break
    ticks = ticks[:: (len(ticks) - 1) // _MAX_TICK_COUNT + 1 or 1]
    return ticks, [f"{tick:g}" for tick in ticks]


def compute_ratio_limits(arrays: FloatArray) -> tuple[float, float]:
    """Return the axis limits for `arrays`, of shape (series_count, 3, row_count)."""
    bounds = arrays[:, 1:].clip(1 / _MAX_RATIO, _MAX_RATIO)
    values = np.concatenate([[1.0], arrays[:, 0].clip(1e-6, 1e6).ravel(), bounds.ravel()])
    low, high = np.nanmin(values), np.nanmax(values)
    margin = max((high / low) ** 0.04, 1.005)
    return float(low / margin), float(high * margin)


def _label_rows(axes: Axes, labels: Sequence[str]) -> None:
    axes.set_yticks(np.arange(len(labels)), labels)
    axes.set_ylim(max(len(labels), 1) - 0.5, -0.5)
    axes.tick_params(axis="y", length=0)
