"""Table widget with a title, note and toolbar."""

from __future__ import annotations

from itertools import pairwise

from PySide6.QtGui import QResizeEvent
from PySide6.QtWidgets import QCheckBox, QFrame, QWidget

from cardiorules.reporting.tables.base import Table
from cardiorules_app.gui.tasks import TaskRunner
from cardiorules_app.gui.widgets.export_menu import ExportCommands
from cardiorules_app.gui.widgets.layouts import (
    TOOLBAR_HEIGHT,
    TOOLBAR_MARGINS,
    create_hbox,
    create_vbox,
)
from cardiorules_app.gui.widgets.table_grid import TableGrid
from cardiorules_app.gui.widgets.text import (
    ElidedLabel,
    create_button,
    create_label,
    format_tooltip,
)

_MARGIN = 3
_MAX_NOTE_FRACTION = 0.17


class TableView(QFrame):
    def __init__(
        self,
        task_runner: TaskRunner,
        table: Table,
        *tools: QWidget,
        wrap: bool = True,
    ) -> None:
        super().__init__()
        self._shows_note = self._has_page_layout = False
        self.setProperty("role", "card")
        self.grid = TableGrid(task_runner, wrap=wrap)
        self.title_label = ElidedLabel(role="heading")
        self.title_label.setMinimumHeight(TOOLBAR_HEIGHT)
        self.all_columns_checkbox = QCheckBox("All columns")
        self.all_columns_checkbox.setToolTip(
            format_tooltip("Also show the columns that a first look can do without")
        )
        self.all_columns_checkbox.toggled.connect(self._toggle_columns)
        self._note_label = create_label("", "muted", wrap=True)
        self._note_button = create_button("Note", self._toggle_note, "quiet")
        self._note_label.setContentsMargins(6, 3, 6, 1)
        self.export_commands = ExportCommands(
            self,
            self.title_label.text,
            lambda: self.grid.copy_rows(all_rows=True),
            self.grid.save_table,
        )
        self._tab_order = (
            *tools,
            self.all_columns_checkbox,
            self._note_button,
            self.grid,
        )
        toolbar = create_hbox(
            self.title_label,
            *self._tab_order[:-1],
            stretch_item=self.title_label,
            margin=TOOLBAR_MARGINS,
            spacing=2,
        )
        self._layout = create_vbox(
            toolbar, self.grid, self._note_label, stretch_item=self.grid, margin=_MARGIN, spacing=0
        )
        self.setLayout(self._layout)
        self.set_table(table)

    def set_table(self, table: Table, compact_table: Table | None = None) -> None:
        """Display `compact_table`, or `table` if "All columns" is checked.

        `compact_table` defaults to `table` without its detail columns.
        """
        self._table, self._compact_table = (
            table,
            table.drop_detail_columns() if compact_table is None else compact_table,
        )
        self.title_label.setText(table.title)
        self._note_label.setText(table.note)
        self._set_note_shown(self._shows_note)
        self._note_button.setToolTip(format_tooltip(table.note))
        self.all_columns_checkbox.setVisible(any(field.is_detail for field in table.columns))
        self._show_columns()

    def replace_title(self, widget: QWidget) -> None:
        self._layout.replaceWidget(self.title_label, widget)
        self.title_label.hide()
        for before, after in pairwise((widget, *self._tab_order)):
            self.setTabOrder(before, after)

    def set_page_layout(self) -> None:
        """Pad a small table to fill the widget, and show its note if there is room."""
        self.grid.fills_viewport = self._has_page_layout = True
        self._set_note_shown(True)

    def resizeEvent(self, event: QResizeEvent) -> None:
        if self._has_page_layout:
            width, height = self.width(), self.height()
            is_short = self._note_label.heightForWidth(width) <= _MAX_NOTE_FRACTION * height
            self._set_note_shown(is_short or self.estimate_height(width) <= height)

    def _set_note_shown(self, is_shown: bool) -> None:
        """Show either the note or the Note button, if the table has a note."""
        self._shows_note = is_shown
        self._note_label.setVisible(bool(self._table.note) and is_shown)
        self._note_button.setVisible(bool(self._table.note) and not is_shown)

    def estimate_height(self, width: int) -> int:
        """Estimate the height of the whole table and its note at `width`, before it is shown."""
        note_height = self._note_label.heightForWidth(width) if self._table.note else 0
        return TOOLBAR_HEIGHT + 2 * _MARGIN + self.grid.estimate_height(width) + note_height

    def compute_height(self, row_count: int) -> int:
        """Return the height of the whole widget when it shows `row_count` rows."""
        frame_height = self.sizeHint().height() - self.grid.sizeHint().height()
        return frame_height + self.grid.compute_height(row_count)

    def _show_columns(self) -> None:
        self.grid.set_table(
            self._table if self.all_columns_checkbox.isChecked() else self._compact_table
        )

    def _toggle_note(self) -> None:
        self._note_label.setVisible(self._note_label.isHidden())

    def _toggle_columns(self) -> None:
        source_row = self.grid.get_current_source_row()
        self._show_columns()
        self.grid.select_source_row(source_row)
