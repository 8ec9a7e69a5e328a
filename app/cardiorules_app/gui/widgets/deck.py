"""Widgets that share one area through tabs, and the arrangement of charts in such an area."""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import partial

from PySide6.QtCore import QSize
from PySide6.QtGui import QShowEvent
from PySide6.QtWidgets import QStackedWidget, QTabBar, QWidget

from cardiorules.reporting.charts.base import Chart
from cardiorules_app.gui.tasks import TaskRunner
from cardiorules_app.gui.widgets.chart_view import SCREEN_DPI, ChartView, register_chart_export
from cardiorules_app.gui.widgets.inputs import ValueComboBox
from cardiorules_app.gui.widgets.layouts import create_hbox, create_panel, create_vbox
from cardiorules_app.gui.widgets.text import create_button, escape_mnemonics, with_accessible_name

SELECTOR_HEIGHT = 34
_MIN_WIDTH_SCALE = 0.78
_MIN_HEIGHT_SCALE = 0.66
_CHART_FRAME_HEIGHT = 50
_TAB_PADDING = 26
_MAX_LISTED_TITLES = 3
# Rows of charts share a page only if each gets this multiple of its minimum height.
_STACKED_ROW_SCALE = 1.1


class ChartGrid(QWidget):
    """Rows of charts, whose views are created when the grid is first shown."""

    def __init__(self, task_runner: TaskRunner, rows: Sequence[Sequence[Chart]]) -> None:
        super().__init__()
        self._task_runner, self._rows, self._layout = task_runner, rows, create_vbox()
        self.setLayout(self._layout)
        titles = [chart.title for row in rows for chart in row]
        is_short = len(titles) <= _MAX_LISTED_TITLES
        self.title = " · ".join(titles) if is_short else f"{titles[0]} … {titles[-1]}"

    def showEvent(self, event: QShowEvent) -> None:
        for row in () if self._layout.count() else self._rows:
            row_layout = create_hbox()
            self._layout.addLayout(row_layout, 1)
            for chart in row:
                view = ChartView(self._task_runner, chart)
                row_layout.addWidget(view, compute_min_size(chart).width())


class Deck(QWidget):
    """Shows one of `pages`, which are (title, widget) pairs, under tabs that fit `width`."""

    def __init__(self, name: str, pages: Sequence[tuple[str, QWidget]], width: int) -> None:
        super().__init__()
        self.stack = QStackedWidget()
        for _, widget in pages:
            self.stack.addWidget(widget)
        titles = [title for title, _ in pages]
        selectors = [self._create_selector(name, titles, width)] if len(pages) > 1 else []
        self.setLayout(create_vbox(*selectors, self.stack, stretch_item=self.stack, spacing=4))

    def _create_selector(self, name: str, titles: list[str], width: int) -> QWidget:
        """Return a tab bar of `titles`, or a combo box if the tabs would exceed `width`."""
        metrics = self.fontMetrics()
        if sum(metrics.horizontalAdvance(title) + _TAB_PADDING for title in titles) <= width:
            tab_bar = with_accessible_name(QTabBar(expanding=False), name)
            for title in titles:
                tab_bar.addTab(escape_mnemonics(title))
            tab_bar.currentChanged.connect(self.stack.setCurrentIndex)
            return tab_bar
        combo = ValueComboBox(name)
        combo.set_items(
            ((i, f"{i + 1} of {len(titles)}: {title}", title) for i, title in enumerate(titles)), 0
        )
        combo.currentIndexChanged.connect(self.stack.setCurrentIndex)

        def move_selection(step: int) -> None:
            combo.setCurrentIndex((combo.currentIndex() + step) % len(titles))

        layout = create_hbox(combo, stretch_item=combo, spacing=2)
        for text, action, step in (("‹", "Previous", -1), ("›", "Next", 1)):
            button = create_button(text, partial(move_selection, step), "", action)
            layout.addWidget(with_accessible_name(button, f"{action} {name.lower()}"))
        return create_panel(layout)


def compute_min_size(chart: Chart) -> QSize:
    """Return the minimum legible size of `chart` in pixels, with its title and note."""
    width, height = (SCREEN_DPI * inches for inches in chart.size)
    return QSize(
        int(_MIN_WIDTH_SCALE * width), math.ceil(_MIN_HEIGHT_SCALE * height) + _CHART_FRAME_HEIGHT
    )


def split_charts(charts: Sequence[Chart], height: int) -> list[Chart]:
    """Return the screen parts of `charts` that are legible in a deck of `height` pixels."""

    def split_to_height(deck_height: int) -> list[Chart]:
        inches = (deck_height - _CHART_FRAME_HEIGHT) / _MIN_HEIGHT_SCALE / SCREEN_DPI
        return [part for chart in charts for part in chart.split_for_screen(inches)]

    parts = split_to_height(height)
    return parts if len(parts) == 1 else split_to_height(height - SELECTOR_HEIGHT)


def group_parts(parts: Sequence[Chart], width: int) -> list[list[Chart]]:
    """Split `parts`, in order, into rows that fit `width`."""
    rows: list[list[Chart]] = []
    free_width = 0
    for part in parts:
        part_width = compute_min_size(part).width()
        if not rows or part_width > free_width:
            rows.append([])
            free_width = width
        rows[-1].append(part)
        free_width -= part_width
    return rows


def create_chart_deck(task_runner: TaskRunner, charts: Sequence[Chart], size: QSize) -> Deck:
    """Return a deck with as many of `charts` on each page as are legible at `size`."""
    pages: list[list[list[Chart]]] = []
    free_height = 0.0
    for row in group_parts(split_charts(charts, size.height()), size.width()):
        row_height = _STACKED_ROW_SCALE * max(compute_min_size(chart).height() for chart in row)
        if not pages or row_height > free_height:
            pages.append([])
            free_height = size.height() - SELECTOR_HEIGHT
        pages[-1].append(row)
        free_height -= row_height
    grids = [ChartGrid(task_runner, rows) for rows in pages]
    deck = Deck("Chart", [(grid.title, grid) for grid in grids], size.width())

    def get_chart(index: int) -> Chart:
        return charts[index]

    for index in range(len(charts)):
        register_chart_export(deck, task_runner, partial(get_chart, index))
    return deck
