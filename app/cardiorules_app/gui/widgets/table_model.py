"""Qt item model for a `Table`. Cells are formatted lazily, when they become visible."""

from __future__ import annotations

from functools import lru_cache
from typing import Any

from PySide6.QtCore import QAbstractTableModel, QModelIndex, QObject, QPersistentModelIndex, Qt
from PySide6.QtGui import QColor

from cardiorules.reporting.tables.base import Table
from cardiorules_app.gui.theme import get_theme
from cardiorules_app.gui.widgets.text import format_tooltip

ModelIndex = QModelIndex | QPersistentModelIndex

_ROOT = QModelIndex()
_CELL_CACHE_SIZE = 4096
_DISPLAY_ROLE = Qt.ItemDataRole.DisplayRole.value
_TOOLTIP_ROLE = Qt.ItemDataRole.ToolTipRole.value
_FOREGROUND_ROLE = Qt.ItemDataRole.ForegroundRole.value
_ALIGNMENT_ROLE = Qt.ItemDataRole.TextAlignmentRole.value
_ALIGN_LEFT = (Qt.AlignmentFlag.AlignLeft | Qt.AlignmentFlag.AlignVCenter).value
_ALIGN_RIGHT = (Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter).value
_MAX_UNELIDED_LENGTH = 16
_CHECK_MARK = "✓ "


def precompute_columns(table: Table) -> Table:
    """Evaluate the lazy columns of `table`. Call it in a task, so that painting does not block."""
    next(table.take([0]).iter_rows() if len(table) else iter(()), None)
    return table


class TableModel(QAbstractTableModel):
    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self.muted_rows: frozenset[int] = frozenset()
        """The source indices of the rows that are drawn in grey."""
        self.set_table(Table("", (), 0))

    def set_table(self, table: Table) -> None:
        self.beginResetModel()
        self.table, self._row_count = table, len(table)
        self.get_cell = lru_cache(_CELL_CACHE_SIZE)(self._format_cell)
        self.endResetModel()

    def rowCount(self, parent: ModelIndex = _ROOT) -> int:
        return 0 if parent.isValid() else self._row_count

    def columnCount(self, parent: ModelIndex = _ROOT) -> int:
        return 0 if parent.isValid() else len(self.table.columns)

    def data(self, index: ModelIndex, role: int = _DISPLAY_ROLE) -> Any:
        if role == _DISPLAY_ROLE:
            return self.get_cell(index.row(), index.column())
        if role == _ALIGNMENT_ROLE:
            return self.get_alignment(index.column())
        if role == _FOREGROUND_ROLE and (color := self.get_text_color(index.row(), index.column())):
            return QColor(color)
        if role == _TOOLTIP_ROLE:
            text = self.get_cell(index.row(), index.column())
            column_tooltip = self.table.columns[index.column()].tooltip
            return format_tooltip(text if len(text) > _MAX_UNELIDED_LENGTH else column_tooltip)
        return None

    def headerData(
        self, section: int, orientation: Qt.Orientation, role: int = _DISPLAY_ROLE
    ) -> Any:
        if (
            role not in (_DISPLAY_ROLE, _ALIGNMENT_ROLE, _TOOLTIP_ROLE)
            or orientation == Qt.Orientation.Vertical
        ):
            return None
        if role == _ALIGNMENT_ROLE:
            return self.get_alignment(section)
        field = self.table.columns[section]
        return (
            field.title
            if role == _DISPLAY_ROLE
            else format_tooltip(f"{field.title}\n{field.tooltip}".strip())
        )

    def get_text_color(self, row: int, column: int) -> str | None:
        """Return the colour of a muted or confirmed cell, and None for any other."""
        if self.table.get_source_index(row) in self.muted_rows:
            return get_theme().colors.disabled
        return get_theme().colors.good if self._is_confirmed(row, column) else None

    def _format_cell(self, row: int, column: int) -> str:
        text = self.table.format_cell(row, column)
        return _CHECK_MARK + text if self._is_confirmed(row, column) else text

    def _is_confirmed(self, row: int, column: int) -> bool:
        return self.table.columns[column].is_confirmed(self.table.get_source_index(row))

    def get_alignment(self, column: int) -> int:
        return _ALIGN_RIGHT if self.table.columns[column].get_number else _ALIGN_LEFT
