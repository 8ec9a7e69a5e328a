"""Table widget with sorting, copying and saving that stays responsive at any row count."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterable

import numpy as np
from PySide6.QtCore import QItemSelectionModel, QMimeData, Qt, Signal
from PySide6.QtGui import (
    QGuiApplication,
    QKeyEvent,
    QKeySequence,
    QPaintEvent,
    QResizeEvent,
    QShowEvent,
)
from PySide6.QtWidgets import QAbstractItemView, QFrame, QTableView

from cardiorules.arrays import IntArray
from cardiorules.errors import UserError
from cardiorules.progress import Progress
from cardiorules.reporting.export.table_formats import (
    TABLE_FORMATS,
    render_table_html,
    render_table_tsv,
    save_table,
)
from cardiorules.reporting.tables.base import Table
from cardiorules_app.gui.tasks import TaskRunner
from cardiorules_app.gui.widgets.file_dialogs import choose_save_path
from cardiorules_app.gui.widgets.table_layout import (
    CELL_PADDING,
    TEXT_MARGIN,
    compute_column_widths,
    compute_compact_widths,
    get_text_measurer,
    wrap_text,
)
from cardiorules_app.gui.widgets.table_model import TableModel
from cardiorules_app.gui.widgets.table_painter import paint_cells

_ROW_PADDING = 6
_MAX_FILLING_ROW_PADDING = 22
_MAX_FILLING_COLUMN_PADDING = 120
_MIN_TEXT_WIDTH = 240
_MAX_TITLE_WIDTH = 340
_MAX_MEASURED_CELLS = 1200
_MAX_MEASURED_COLUMNS = 200
_MAX_INDIVIDUALLY_SIZED_ROWS = 120
_ROW_SAMPLE_SIZE = 32
_MAX_LINES_IN_LONG_TABLE = 5
_MAX_SHORT_TABLE_ROWS = 500
_MAX_COPIED_CELLS = 1_000_000


class TableGrid(QTableView):
    row_selected = Signal(int)
    """Emitted with the source row index when the user changes the current row."""
    row_activated = Signal(int)
    """Emitted with the source row index on double-click or Enter."""
    columns_resized = Signal()
    """Emitted after column widths and row heights are recomputed."""

    def __init__(self, task_runner: TaskRunner, *, wrap: bool = True) -> None:
        """If `wrap` is set, the widest text column wraps when the viewport is too narrow."""
        super().__init__()
        self._task_runner, self._is_wrap_enabled = task_runner, wrap
        self._model = TableModel(self)
        self._unsorted_table = self._model.table
        self._natural_widths: list[int] = []
        self._min_widths: list[int] = []
        self._title_widths: list[int] = []
        self._wrapped_index: int | None = None
        self._text_heights: dict[tuple[int, int, int], int] = {}
        """By (row, column, width), as one change of layout resizes the grid several times."""
        self._suppress_row_signals = False
        self.fills_viewport = False
        """Whether the rows and columns of a small table are padded to fill the viewport."""
        self.setModel(self._model)
        self.setFrameShape(QFrame.Shape.NoFrame)
        self.setShowGrid(False)
        self.setWordWrap(wrap)
        self.setTabKeyNavigation(False)
        self.setSelectionBehavior(QAbstractItemView.SelectionBehavior.SelectRows)
        self.setHorizontalScrollMode(QAbstractItemView.ScrollMode.ScrollPerPixel)
        self.verticalHeader().hide()
        self.verticalHeader().setMinimumSectionSize(1)
        header = self.horizontalHeader()
        # A header queries every selected row when it paints, which takes minutes for millions of
        # rows, so it gets its own empty selection model.
        header.setSelectionModel(QItemSelectionModel(self._model, self))
        header.setTextElideMode(Qt.TextElideMode.ElideMiddle)
        header.setSortIndicatorClearable(True)
        header.setSortIndicatorShown(True)
        header.sectionPressed.disconnect()
        header.sortIndicatorChanged.connect(self._sort_table)
        self.selectionModel().currentRowChanged.connect(
            lambda: self._emit_current_row(self.row_selected.emit)
        )
        self.doubleClicked.connect(lambda: self._emit_current_row(self.row_activated.emit))
        self.setContextMenuPolicy(Qt.ContextMenuPolicy.ActionsContextMenu)
        self.addAction("Copy", self.copy_rows)
        self.addAction("Sort by this column", self._sort_by_current_column)
        self.addAction("Save the table…", self.save_table)

    @property
    def table(self) -> Table:
        """The table in its displayed sort order."""
        return self._model.table

    def set_table(self, table: Table) -> None:
        self._task_runner.cancel_tasks(self)
        self._unsorted_table = table
        self.setAccessibleName(table.title)
        header = self.horizontalHeader()
        header.blockSignals(True)
        header.setSortIndicator(-1, Qt.SortOrder.AscendingOrder)
        header.blockSignals(False)
        self._model.set_table(table)
        self._text_heights.clear()
        self._measure_columns()
        self._fit_to_viewport()

    def set_muted_rows(self, source_rows: Iterable[int]) -> None:
        """Draw the rows with the source indices `source_rows` in grey."""
        self._model.muted_rows = frozenset(source_rows)
        self.viewport().update()

    def get_selected_rows(self) -> IntArray:
        """Return the indices of the selected rows in display order."""
        selection = self.selectionModel().selection()
        ranges = map(selection.at, range(selection.count()))
        spans = [
            np.arange(selection_range.top(), selection_range.bottom() + 1)
            for selection_range in ranges
        ]
        if len(spans) == 1:
            return spans[0]
        return np.unique(np.concatenate(spans)) if spans else np.arange(0)

    def get_current_source_row(self) -> int | None:
        current = self.currentIndex()
        return self.table.get_source_index(current.row()) if current.isValid() else None

    def select_source_row(self, source_row: int | None) -> None:
        """Select the row with source index `source_row` without emitting `row_selected`."""
        row = None if source_row is None else self.table.find_row_index(source_row)
        self._suppress_row_signals = True
        if row is None:
            self.selectionModel().clear()
        else:
            index = self._model.index(row, max(0, self.columnAt(0)))
            flags = QItemSelectionModel.SelectionFlag
            self.selectionModel().setCurrentIndex(index, flags.ClearAndSelect | flags.Rows)
            self.scrollTo(index)
        self._suppress_row_signals = False

    def copy_rows(self, *, all_rows: bool = False) -> None:
        """Copy the selected rows as TSV and HTML; all rows if `all_rows` or none is selected."""
        row_indices = self.get_selected_rows()
        table = self.table if all_rows or not len(row_indices) else self.table.take(row_indices)

        def render_formats(_: Progress) -> tuple[str, str]:
            if len(table) * len(table.columns) > _MAX_COPIED_CELLS:
                raise UserError("That is too much for the clipboard. Save the table instead.")
            return render_table_tsv(table), render_table_html(table)

        self._task_runner.submit_task(
            render_formats, _set_clipboard, title="Copying", task_key="clipboard"
        )

    def save_table(self) -> None:
        table = self.table
        if path := choose_save_path(self, "Save the table", table.title, TABLE_FORMATS):
            self._task_runner.submit_save("the table", lambda: save_table(table, path))

    def compute_height(self, row_count: int) -> int:
        """Return the height in pixels needed to show up to `row_count` rows."""
        body = sum(map(self.rowHeight, range(min(row_count, len(self.table)))))
        scroll_bar = self.horizontalScrollBar()
        extra = (
            scroll_bar.sizeHint().height() if self.horizontalHeader().length() > self.width() else 0
        )
        return self.horizontalHeader().sizeHint().height() + body + extra + 2

    def estimate_height(self, width: int) -> int:
        """Estimate the unpadded height at `width`, assuming two lines in each row that wraps."""
        line_height, wrapped_count = self.fontMetrics().height(), 0
        if self._wrapped_index is not None and self.natural_width > width:
            wrapped_count = len(self.table)
        return (
            (len(self.table) + 1) * (line_height + _ROW_PADDING) + wrapped_count * line_height + 8
        )

    @property
    def natural_width(self) -> int:
        return sum(self._natural_widths)

    @property
    def wrapped_width(self) -> int:
        """The width at which no column scrolls and the widest text takes up to two lines."""
        if self._wrapped_index is None:
            return self.natural_width
        text_width = self._natural_widths[self._wrapped_index]
        return self.natural_width - max(0, text_width - max(_MIN_TEXT_WIDTH, text_width * 5 // 9))

    @property
    def compact_width(self) -> int:
        return sum(compute_compact_widths(self._natural_widths))

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.matches(QKeySequence.StandardKey.Copy):
            self.copy_rows()
        elif event.key() in (Qt.Key.Key_Return, Qt.Key.Key_Enter):
            self._emit_current_row(self.row_activated.emit)
        else:
            super().keyPressEvent(event)

    def keyboardSearch(self, search: str) -> None:
        if len(self.table) <= _MAX_SHORT_TABLE_ROWS:
            super().keyboardSearch(search)

    def resizeEvent(self, event: QResizeEvent) -> None:
        super().resizeEvent(event)
        is_width_changed = event.size().width() != event.oldSize().width()
        if self.isVisible() and (is_width_changed or self.fills_viewport):
            self._fit_to_viewport()

    def showEvent(self, event: QShowEvent) -> None:
        super().showEvent(event)
        self._fit_to_viewport()

    def paintEvent(self, event: QPaintEvent) -> None:
        paint_cells(self, self._model, event.rect())

    def _emit_current_row(self, emit: Callable[[int], object]) -> None:
        if (
            source_row := self.get_current_source_row()
        ) is not None and not self._suppress_row_signals:
            emit(source_row)

    def _sort_by_current_column(self) -> None:
        header, column = self.horizontalHeader(), max(0, self.currentIndex().column())
        ascending = Qt.SortOrder.AscendingOrder
        is_ascending = (header.sortIndicatorSection(), header.sortIndicatorOrder()) == (
            column,
            ascending,
        )
        header.setSortIndicator(column, Qt.SortOrder.DescendingOrder if is_ascending else ascending)

    def _sort_table(self, column: int, order: Qt.SortOrder) -> None:
        table, descending = self._unsorted_table, order == Qt.SortOrder.DescendingOrder
        if column < 0 or len(table) <= _MAX_SHORT_TABLE_ROWS:
            self._task_runner.cancel_tasks(self)
            self._show_sorted(table if column < 0 else table.sort_by_column(column, descending))
        else:
            self._task_runner.submit_task(
                lambda _: table.sort_by_column(column, descending),
                self._show_sorted,
                title="Sorting",
                task_key=self,
                owner=self,
            )

    def _show_sorted(self, table: Table) -> None:
        source_row, scroll_offset = (
            self.get_current_source_row(),
            self.horizontalScrollBar().value(),
        )
        self._model.set_table(table)
        self._text_heights.clear()
        self._fit_to_viewport()
        self.select_source_row(source_row)
        self.horizontalScrollBar().setValue(scroll_offset)

    def _sample_row_indices(self, max_count: int) -> list[int]:
        """Return up to `max_count` row indices: all of a short table, else evenly spaced."""
        row_count = len(self.table)
        is_short = row_count <= min(max_count, _MAX_INDIVIDUALLY_SIZED_ROWS)
        sample_size = row_count if is_short else min(max_count, _ROW_SAMPLE_SIZE)
        return list(np.linspace(0, row_count - 1, sample_size).round().astype(int).tolist())

    def _measure_columns(self) -> None:
        fields, measure_width = (
            self.table.columns[:_MAX_MEASURED_COLUMNS],
            get_text_measurer(self.font()).measure_width,
        )
        row_indices = self._sample_row_indices(_MAX_MEASURED_CELLS // max(1, len(fields)))
        self._natural_widths, self._min_widths = [], []
        self._title_widths = [
            min(CELL_PADDING + measure_width(field.title), _MAX_TITLE_WIDTH) for field in fields
        ]
        for column, field in enumerate(fields):
            cells = {field.title, *(self._model.get_cell(row, column) for row in row_indices)}
            self._natural_widths.append(CELL_PADDING + max(map(measure_width, cells)))
            if field.line_break_hints:
                segments = (
                    wrap_text(cell, field.line_break_hints, lambda _: False) for cell in cells
                )
                cells = {field.title}.union(*segments)
            self._min_widths.append(CELL_PADDING + max(map(measure_width, cells)))
        text_columns = [column for column, field in enumerate(fields) if not field.get_number]
        widest = max(text_columns, key=self._natural_widths.__getitem__, default=None)
        self._wrapped_index = widest if self._is_wrap_enabled else None

    def _fit_to_viewport(self) -> None:
        available_width = self.viewport().width()
        preferred_widths = self._natural_widths
        if (
            self._wrapped_index is not None
            and sum(preferred_widths) - available_width > preferred_widths[self._wrapped_index] / 3
        ):
            # Most rows already wrap, so wrapping the other columns adds little height.
            preferred_widths = [*self._min_widths]
            preferred_widths[self._wrapped_index] = self._natural_widths[self._wrapped_index]
        widths = compute_column_widths(preferred_widths, self._wrapped_index, available_width)
        widths = list(map(max, widths, self._title_widths))
        if widths and self.fills_viewport:
            extra_width = max(0, available_width - sum(widths)) // len(widths)
            widths = [width + min(extra_width, _MAX_FILLING_COLUMN_PADDING) for width in widths]
        if widths and not self.table.columns[-1].get_number:
            widths[-1] += max(0, available_width - sum(widths))
        for column, width in enumerate(widths):
            self.setColumnWidth(column, width)
        self._fit_rows()
        self.updateGeometry()
        self.columns_resized.emit()

    def _fit_rows(self) -> None:
        header, line_height = self.verticalHeader(), self.fontMetrics().height()
        wrapped_columns = [
            column
            for column, natural_width in enumerate(self._natural_widths if self.isVisible() else ())
            if self.columnWidth(column) < natural_width
            and self._is_wrap_enabled
            and not self.table.columns[column].get_number
        ]
        heights = [
            max(
                [
                    line_height,
                    *(self._measure_text_height(row, column) for column in wrapped_columns),
                ]
            )
            for row in self._sample_row_indices(_MAX_INDIVIDUALLY_SIZED_ROWS)
        ]
        if len(heights) < len(self.table):
            typical_height = sorted(heights)[len(heights) * 9 // 10]
            header.setDefaultSectionSize(
                min(typical_height, _MAX_LINES_IN_LONG_TABLE * line_height) + _ROW_PADDING
            )
        else:
            padding = _ROW_PADDING
            if self.fills_viewport and heights:
                free_height = self.viewport().height() - sum(heights)
                padding = min(max(padding, free_height // len(heights)), _MAX_FILLING_ROW_PADDING)
            for row, height in enumerate(heights):
                header.resizeSection(row, height + padding)

    def _measure_text_height(self, row: int, column: int) -> int:
        width = self.columnWidth(column) - 2 * TEXT_MARGIN
        if (row, column, width) not in self._text_heights:
            is_long = len(self.table) > _MAX_INDIVIDUALLY_SIZED_ROWS
            line_count = _MAX_LINES_IN_LONG_TABLE if is_long else sys.maxsize
            measurer, separators = (
                get_text_measurer(self.font()),
                self.table.columns[column].line_break_hints,
            )
            lines = measurer.wrap_lines(
                self._model.get_cell(row, column), separators, width, line_count
            )
            self._text_heights[row, column, width] = len(lines) * measurer.line_height
        return self._text_heights[row, column, width]


def _set_clipboard(tsv_and_html: tuple[str, str]) -> None:
    mime_data = QMimeData()
    mime_data.setText(tsv_and_html[0])
    mime_data.setHtml(tsv_and_html[1])
    QGuiApplication.clipboard().setMimeData(mime_data)
