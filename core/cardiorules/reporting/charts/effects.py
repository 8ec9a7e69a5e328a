"""Charts of one attribute's effect, as a ratio on a logarithmic axis."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING

import numpy as np

from cardiorules.arrays import FloatArray
from cardiorules.data.schema import Attribute, ColumnType
from cardiorules.reporting.charts.base import Chart, elide_label
from cardiorules.reporting.charts.forest_plot import compute_ratio_limits, list_ratio_ticks
from cardiorules.reporting.charts.palette import Palette
from cardiorules.stats.inference import EstimateArray

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_CHART_SIZE = (4.2, 2.6)


def build_effect_curve(
    title: str,
    attribute: Attribute,
    values: FloatArray,
    ratios: EstimateArray,
    axis_label: str,
    note: str = "",
    limits: tuple[float, float] | None = None,
) -> Chart:
    """Return a chart of `ratios` at `values`, which are days for a date. NaN draws no band."""
    low, high = limits or compute_ratio_limits(np.array([ratios]))

    def draw_chart(figure: Figure, palette: Palette) -> None:
        axes = figure.add_subplot()
        positions = values.astype("datetime64[D]") if attribute.type is ColumnType.DATE else values
        lows, highs = ratios.low.clip(low, high), ratios.high.clip(low, high)
        axes.fill_between(positions, lows, highs, color=palette.accent, alpha=0.2, linewidth=0)
        axes.plot(positions, ratios.value, color=palette.accent)
        axes.axhline(1, color=palette.muted, linewidth=0.8, linestyle="--")
        axes.set(yscale="log", ylim=(low, high), ylabel=axis_label)
        axes.set_xlabel(elide_label(attribute.display_name_with_unit))
        axes.set_yticks(*list_ratio_ticks(low, high))
        axes.minorticks_off()
        if attribute.type is ColumnType.DATE:
            axes.tick_params(axis="x", labelrotation=30)

    return Chart(title, draw_chart, note, _CHART_SIZE)


def build_effect_bars(
    title: str, ratios: Mapping[str, float], limits: tuple[float, float]
) -> Chart:
    """Return a chart with a bar from 1 to the odds ratio of each label in `ratios`."""

    def draw_chart(figure: Figure, palette: Palette) -> None:
        axes, rows = figure.add_subplot(), np.arange(len(ratios))
        lengths = np.array([*ratios.values()]) - 1
        axes.barh(rows, lengths, height=0.5, left=1, color=palette.accent)
        axes.axvline(1, color=palette.muted, linewidth=0.8, linestyle="--")
        axes.set(xscale="log", xlim=limits, xlabel="Odds ratio", ylim=(len(rows) - 0.3, -0.7))
        axes.set_xticks(*list_ratio_ticks(*limits))
        axes.set_yticks(rows, [*map(elide_label, ratios)])
        axes.minorticks_off()

    width, height = _CHART_SIZE
    return Chart(title, draw_chart, size=(width, max(height, 0.8 + 0.18 * len(ratios))))
