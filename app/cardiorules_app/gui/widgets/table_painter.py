"""Painting of a table's visible cells.

For each cell, Qt's item delegate calls the Python model a dozen times and evaluates the style
sheet, which takes several times as long, and each call may have to wait for the GIL.
"""

from __future__ import annotations

from PySide6.QtCore import QRect, Qt
from PySide6.QtGui import QColor, QPainter
from PySide6.QtWidgets import QHeaderView, QTableView

from cardiorules_app.gui.theme import get_theme
from cardiorules_app.gui.widgets.table_layout import TEXT_MARGIN, get_text_measurer
from cardiorules_app.gui.widgets.table_model import TableModel


def paint_cells(view: QTableView, model: TableModel, area: QRect) -> None:
    """Paint the cells that intersect `area`, which is in the coordinates of the viewport."""
    colors, measurer = get_theme().colors, get_text_measurer(view.font())
    columns = _list_sections(view.horizontalHeader(), area.left(), area.right())
    selection, current_index = view.selectionModel().selection(), view.currentIndex()
    selected_ranges = [
        range(each.top(), each.bottom() + 1) for each in map(selection.at, range(selection.count()))
    ]
    focused_cell = (current_index.row(), current_index.column()) if view.hasFocus() else None
    default_color, wraps = colors.text if view.isEnabled() else colors.disabled, view.wordWrap()
    with QPainter(view.viewport()) as painter:
        painter.setFont(view.font())
        for row, top, height in _list_sections(view.verticalHeader(), area.top(), area.bottom()):
            is_selected = any(row in rows for rows in selected_ranges)
            max_line_count = max(1, height // measurer.line_height) if wraps else 1
            for column, left, width in columns:
                if is_selected or (row, column) == focused_cell:
                    painter.fillRect(left, top, width, height, QColor(colors.selection))
                    painter.setPen(QColor(default_color))
                else:
                    if row % 2:
                        painter.fillRect(left, top, width, height, QColor(colors.stripe))
                    painter.setPen(QColor(model.get_text_color(row, column) or default_color))
                lines = measurer.fit_lines(
                    model.get_cell(row, column),
                    model.table.columns[column].line_break_hints,
                    width - 2 * TEXT_MARGIN,
                    max_line_count,
                )
                line_top = top + (height - len(lines) * measurer.line_height) // 2
                flags = model.get_alignment(column) | Qt.TextFlag.TextSingleLine
                for line in lines:
                    line_area = QRect(
                        left + TEXT_MARGIN, line_top, width - 2 * TEXT_MARGIN, measurer.line_height
                    )
                    painter.drawText(line_area, flags, line)
                    line_top += measurer.line_height


def _list_sections(header: QHeaderView, start: int, end: int) -> list[tuple[int, int, int]]:
    """Return the (index, position, size) of each section between two viewport coordinates."""
    indices = header.logicalIndexAt(start), header.logicalIndexAt(end)
    if max(indices) < 0:
        return []
    first, last = sorted(index if index >= 0 else header.count() - 1 for index in indices)
    return [
        (index, header.sectionViewportPosition(index), header.sectionSize(index))
        for index in range(first, last + 1)
    ]
