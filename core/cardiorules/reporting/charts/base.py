"""A front-end-independent chart, and its export as an image."""

from __future__ import annotations

import io
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from pathlib import Path
from typing import TYPE_CHECKING

from cardiorules.errors import UserError
from cardiorules.io.atomic_write import write_new_file
from cardiorules.reporting.charts.palette import LIGHT_PALETTE, Palette

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.axis import Axis
    from matplotlib.figure import Figure

IMAGE_FORMATS = {".png": "PNG picture, 300 dpi", ".svg": "SVG picture"}
PRINT_DPI = 300
FONT_SIZE = 9.0

_MAX_LABEL_LENGTH = 34
_MIN_PART_ROW_COUNT = 5
_MATPLOTLIB_TEXT_SIZE = 10.0


@dataclass(frozen=True, eq=False)
class Chart:
    title: str
    """Shown by the front end, so `draw` does not repeat it."""
    draw: Callable[[Figure, Palette], None]
    """Adds axes and data to an empty figure. `render_figure` then styles the frame and the text."""
    note: str = ""
    """A caption that explains how to interpret the chart."""
    size: tuple[float, float] = (5.2, 3.6)
    """Width and height in inches."""
    build_screen_parts: Callable[[float], Sequence[Chart]] | None = None
    """Returns the charts that the window shows in its place, given a maximum height in inches.

    They omit the figures that the page's table holds. Exports use the chart itself.
    """

    def split_for_screen(self, max_height: float) -> Sequence[Chart]:
        """Return the charts to show in a window, each at most `max_height` inches if possible."""
        return [self] if self.build_screen_parts is None else self.build_screen_parts(max_height)

    def render_figure(self, figure: Figure, palette: Palette = LIGHT_PALETTE) -> None:
        """Clear `figure` and draw the chart on it.

        The styling is done artist by artist, because matplotlib's settings are global: changing
        them would reach other threads, and the user's own charts.
        """
        from matplotlib.text import Text

        figure.clear()
        figure.set_layout_engine("constrained")
        figure.set_facecolor(palette.background)
        self.draw(figure, palette)
        for axes in figure.axes:
            _apply_axes_style(axes, palette)
        for legend in (*figure.legends, *(axes.get_legend() for axes in figure.axes)):
            if legend is not None:
                legend.get_frame().set(facecolor=palette.background, edgecolor="none")
        for text in figure.findobj(Text):
            # A dollar sign in a column's name would otherwise start a formula.
            text.set_parse_math(False)
            if text.get_color() == "black":
                text.set_color(palette.text)
                if text.get_fontsize() == _MATPLOTLIB_TEXT_SIZE:
                    text.set_fontsize(FONT_SIZE)

    def render_image(self, suffix: str) -> bytes:
        """Return the content of an image file; `suffix` is ".png" or ".svg"."""
        from matplotlib.figure import Figure

        figure, content = Figure(self.size), io.BytesIO()
        self.render_figure(figure)
        figure.savefig(
            content, format=suffix[1:], dpi=PRINT_DPI, facecolor=LIGHT_PALETTE.background,
            metadata={"Title": self.title},
        )  # fmt: skip
        return content.getvalue()


def save_chart(chart: Chart, path: Path) -> Path:
    if path.suffix.lower() not in IMAGE_FORMATS:
        raise UserError(f"“{path.name}” must end in .png or .svg, which says how to save it.")
    return write_new_file(path, chart.render_image(path.suffix.lower()))


def elide_label(text: str, max_length: int = _MAX_LABEL_LENGTH) -> str:
    """Collapse whitespace in `text` and elide its middle if it exceeds `max_length`."""
    line, half = " ".join(text.split()), max_length // 2
    return line if len(line) <= max_length else f"{line[:half]}…{line[1 - half :]}"


def build_row_chart(
    title: str,
    draw_rows: Callable[[Figure, Palette, slice], None],
    row_count: int,
    frame_size: tuple[float, float],
    row_height: float,
    note: str = "",
) -> Chart:
    """Return a chart whose height grows with `row_count`, and whose screen parts divide the rows.

    `frame_size` is the chart's size without rows; it and `row_height` are in inches.
    """
    width, frame_height = frame_size

    def build_part(start: int, stop: int, suffix: str = "") -> Chart:
        def draw_chart(figure: Figure, palette: Palette) -> None:
            draw_rows(figure, palette, slice(start, stop))

        size = (width, frame_height + row_height * (stop - start))
        return Chart(title + suffix, draw_chart, note, size)

    def build_screen_parts(max_height: float) -> list[Chart]:
        max_row_count = max(int((max_height - frame_height) / row_height), _MIN_PART_ROW_COUNT)
        part_count = math.ceil(row_count / max_row_count) or 1
        bounds = [row_count * index // part_count for index in range(part_count + 1)]
        return [
            build_part(start, stop, f" ({number} of {part_count})" * (part_count > 1))
            for number, (start, stop) in enumerate(pairwise(bounds), 1)
        ]

    return replace(build_part(0, row_count), build_screen_parts=build_screen_parts)


def format_axes_as_percent(*axes: Axis) -> None:
    """Label axes that run from 0 to 1 as percentages."""
    for axis in axes:
        axis.set_major_formatter(lambda fraction, _: f"{round(100 * fraction, 6):g}%")


def _apply_axes_style(axes: Axes, palette: Palette) -> None:
    axes.set_facecolor(palette.background)
    axes.set_axisbelow(True)
    for side, spine in axes.spines.items():
        spine.set(color=palette.grid, visible=spine.get_visible() and side in ("left", "bottom"))
    axes.tick_params(
        which="both",
        color=palette.grid,
        labelcolor=palette.text,
        labelsize=FONT_SIZE,
        grid_color=palette.grid,
        grid_linewidth=0.5,
    )
    # Ticks are made on demand, and must exist now in order to be marked as plain text.
    axes.get_xticklabels()
    axes.get_yticklabels()
