"""The view of a study whose result is not in memory: its saved summary and log."""

from __future__ import annotations

from PySide6.QtWidgets import QWidget

from cardiorules_app.gui.state.history import HistoryEntry
from cardiorules_app.gui.widgets.layouts import clear_layout, create_hbox, create_panel, create_vbox
from cardiorules_app.gui.widgets.log_view import LogView
from cardiorules_app.gui.widgets.text import (
    ElidedLabel,
    create_button,
    create_label,
)


class SavedStudyView(QWidget):
    def __init__(self, side_by_side_button: QWidget) -> None:
        super().__init__()
        self.summary_label = create_label("", "lead", wrap=True)
        self.notes_label = ElidedLabel("", "muted")
        self.status_label = create_label(wrap=True)
        self._action_layout = create_hbox()
        self.log_view = LogView("Saved log")
        status_layout = create_hbox(
            self.status_label, self._action_layout, stretch_item=self.status_label, margin=6
        )
        header = create_hbox(
            self.summary_label, side_by_side_button, stretch_item=self.summary_label
        )
        items = (header, self.notes_label, create_panel(status_layout, "caution"))
        self.setLayout(create_vbox(*items, self.log_view, stretch_item=self.log_view))
        self.setFocusProxy(self.log_view)

    def show_entry(self, entry: HistoryEntry) -> None:
        record = entry.record
        self.summary_label.setText(record.summary)
        self.notes_label.setText(f"Notes: {entry.notes}")
        self.notes_label.setVisible(bool(entry.notes))
        self.status_label.setText(f"This is the log saved on {record.created[:10]}. {entry.status}")
        clear_layout(self._action_layout)
        if entry.recovery_action is not None:
            self._action_layout.addWidget(create_button(*entry.recovery_action))
        self.log_view.set_log(record.log)
