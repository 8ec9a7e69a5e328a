"""Captions that say "row" for "patient" in a study whose rows are ungrouped visits."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING

from cardiorules.reporting.charts.base import Chart
from cardiorules.reporting.charts.palette import Palette
from cardiorules.reporting.pages.base import Block, Page
from cardiorules.reporting.tables.base import Table
from cardiorules.reporting.text.row_noun import make_noun_replacer
from cardiorules.reporting.text.sentences import has_ungrouped_visits
from cardiorules.study.result import StudyResult

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def reword_table(table: Table, result: StudyResult) -> Table:
    """Return `table` with the right noun in its title, note and column headers."""
    if not has_ungrouped_visits(result):
        return table
    reword = make_noun_replacer(result)
    columns = tuple(
        replace(column, title=reword(column.title), tooltip=reword(column.tooltip))
        for column in table.columns
    )
    return replace(table, title=reword(table.title), note=reword(table.note), columns=columns)


def reword_page(page: Page, result: StudyResult) -> Page:
    """Return `page` with the right noun in its paragraphs, captions, axes and legends."""
    if not has_ungrouped_visits(result):
        return page
    reword = make_noun_replacer(result)

    def reword_block(block: Block) -> Block:
        if isinstance(block, str):
            return type(block)(reword(block))
        if isinstance(block, Chart):
            return _reword_chart(block, reword)
        return reword_table(block, result) if isinstance(block, Table) else block

    return replace(page, build_blocks=lambda: map(reword_block, page.blocks))


def _reword_chart(chart: Chart, reword: Callable[[str], str]) -> Chart:
    def draw_chart(figure: Figure, palette: Palette) -> None:
        from matplotlib.text import Text

        chart.draw(figure, palette)
        for text in figure.findobj(Text):
            text.set_text(reword(text.get_text()))

    def build_screen_parts(max_height: float) -> list[Chart]:
        return [_reword_chart(part, reword) for part in chart.split_for_screen(max_height)]

    title, note = reword(chart.title), reword(chart.note)
    return Chart(title, draw_chart, note, chart.size, build_screen_parts)
