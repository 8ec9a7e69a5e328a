"""The A4 geometry that PDF and Word share, and the fitting of tables to it. Units are points."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import matplotlib
from reportlab.lib.pagesizes import A4
from reportlab.lib.units import inch, mm
from reportlab.pdfbase.pdfmetrics import registerFont, registerFontFamily, stringWidth
from reportlab.pdfbase.ttfonts import TTFont

from cardiorules.reporting.charts.base import Chart
from cardiorules.reporting.export.document import MAX_PAGED_TABLE_ROWS
from cardiorules.reporting.tables.base import Table

# The standard PDF fonts have no Greek, and matplotlib brings these on every system.
REGULAR_FONT, BOLD_FONT, MONOSPACED_FONT = "DejaVuSans", "DejaVuSans-Bold", "DejaVuSansMono"
PAGE_SIZE = A4
MARGIN = 20 * mm
TEXT_WIDTH, TEXT_HEIGHT = (length - 2 * MARGIN for length in PAGE_SIZE)
CELL_FONT_SIZE = 7.5
CELL_PADDING = 4

_MAX_IMAGE_HEIGHT = TEXT_HEIGHT - 110
_MAX_UNWRAPPED_WIDTH = 76
_MAX_NARROW_WIDTH = 56
"""The width from which cells wrap, if that keeps a wide table in one part."""
_WRAPPED_FRACTION = 0.8
_READABLE_WIDTH = 110
_MAX_UNSPLIT_ROWS = 16


@dataclass(frozen=True)
class TablePart:
    """The columns of a table that fit across one page."""

    title: str
    rows: list[list[str]]
    """The header, then the data."""
    widths: list[float]
    is_numeric: list[bool]
    note: str

    @property
    def is_short(self) -> bool:
        """Whether the part is kept on one page."""
        return len(self.rows) - 1 <= _MAX_UNSPLIT_ROWS


@cache
def register_fonts() -> None:
    for name in (REGULAR_FONT, BOLD_FONT, MONOSPACED_FONT):
        registerFont(TTFont(name, Path(matplotlib.get_data_path(), "fonts", "ttf", f"{name}.ttf")))
        registerFontFamily(name, name, name, name, name)


def compute_image_size(chart: Chart, max_width: float = TEXT_WIDTH) -> tuple[float, float]:
    width, height = (inch * length for length in chart.size)
    scale = min(1.0, max_width / width, _MAX_IMAGE_HEIGHT / height)
    return scale * width, scale * height


def split_table(table: Table) -> Iterator[TablePart]:
    """Yield page-wide parts of the first `MAX_PAGED_TABLE_ROWS` rows of `table`."""
    register_fonts()
    note = table.note
    if len(table) > MAX_PAGED_TABLE_ROWS:
        note += (
            f" These are the first {MAX_PAGED_TABLE_ROWS} of {len(table):,} rows; the HTML report "
            "and the Excel workbook hold them all."
        )
        table = table.take(range(MAX_PAGED_TABLE_ROWS))
    rows = [table.column_titles, *table.iter_rows()]
    width_ranges = [_measure_column(column) for column in zip(*rows, strict=True)]
    groups = _group_columns([min_width for min_width, _ in width_ranges])
    if len(groups) > 1:
        narrow_ranges = [
            _measure_column(column, _MAX_NARROW_WIDTH) for column in zip(*rows, strict=True)
        ]
        if len(narrow_groups := _group_columns([width for width, _ in narrow_ranges])) == 1:
            width_ranges, groups = narrow_ranges, narrow_groups
    for number, columns in enumerate(groups, 1):
        yield TablePart(
            table.title + (f" (part {number} of {len(groups)})" if len(groups) > 1 else ""),
            [[row[index] for index in columns] for row in rows],
            _allocate_widths([width_ranges[index] for index in columns]),
            [table.columns[index].get_number is not None for index in columns],
            note if number == len(groups) else "",
        )


def _measure_column(
    column: tuple[str, ...], max_unwrapped_width: float = _MAX_UNWRAPPED_WIDTH
) -> tuple[float, float]:
    """Return the minimum readable width of `column`, and the width at which no cell wraps."""
    title, *cells = column
    cell_width = max(
        (stringWidth(cell, REGULAR_FONT, CELL_FONT_SIZE) for cell in cells), default=0.0
    )
    word = max(
        (stringWidth(word, BOLD_FONT, CELL_FONT_SIZE) for word in title.split()), default=0.0
    )
    # Numbers and short strings do not wrap. Longer strings get a third of their width, clamped.
    cell_words = {word for cell in cells for word in cell.split(" ")}
    cell_word = max(
        (stringWidth(word, REGULAR_FONT, CELL_FONT_SIZE) for word in cell_words), default=0.0
    )
    wrapped_width = min(
        max(cell_width / 3, _WRAPPED_FRACTION * max_unwrapped_width, cell_word), _READABLE_WIDTH
    )
    min_width = max(
        min(word, _READABLE_WIDTH),
        cell_width if cell_width <= max_unwrapped_width else wrapped_width,
    )
    # A long title may take two lines, which leaves more of the width to the cells.
    title_width = stringWidth(title, BOLD_FONT, CELL_FONT_SIZE)
    max_width = max(
        cell_width, min_width, min(title_width, max(_MAX_UNWRAPPED_WIDTH, title_width / 2))
    )
    padding = 2 * CELL_PADDING + 1
    return min_width + padding, max_width + padding


def _group_columns(min_widths: list[float]) -> list[list[int]]:
    """Partition the column indices into page-wide groups, each starting with column 0."""
    groups = [[0]]
    for column in range(1, len(min_widths)):
        if sum(min_widths[index] for index in groups[-1]) + min_widths[column] > TEXT_WIDTH:
            groups.append([0])
        groups[-1].append(column)
    return groups


def _allocate_widths(width_ranges: list[tuple[float, float]]) -> list[float]:
    """Return column widths that distribute the spare page width between each (min, max)."""
    spare_width = TEXT_WIDTH - sum(min_width for min_width, _ in width_ranges)
    requested_width = sum(max_width - min_width for min_width, max_width in width_ranges)
    fraction = min(1.0, spare_width / requested_width) if requested_width else 0.0
    return [min_width + fraction * (max_width - min_width) for min_width, max_width in width_ranges]
