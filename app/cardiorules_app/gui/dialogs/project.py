"""Dialogs for a study's name and notes, and for unsaved work."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path

from PySide6.QtWidgets import QLineEdit, QListWidget, QPlainTextEdit, QWidget

from cardiorules.errors import UserError
from cardiorules_app.gui.state.history import HistoryEntry, ResultHistory
from cardiorules_app.gui.state.recovery import RecoveryFile, list_unsaved_work
from cardiorules_app.gui.widgets.dialog import Dialog
from cardiorules_app.gui.widgets.layouts import create_hbox, create_vbox
from cardiorules_app.gui.widgets.text import create_button, create_label, with_accessible_name

_MAX_NAME_LENGTH = 200


def show_confirmation(
    parent: QWidget, title: str, text: str, accept_text: str, apply: Callable[[], object]
) -> Dialog:
    """Show `text` without blocking, and call `apply` if the user accepts."""
    dialog = Dialog(parent, title, text, create_vbox(), apply, accept_text)
    dialog.open()
    return dialog


def show_study_details(parent: QWidget, history: ResultHistory, entry: HistoryEntry) -> None:
    name_edit = with_accessible_name(QLineEdit(entry.name), "Name")
    name_edit.setMaxLength(max(_MAX_NAME_LENGTH, len(entry.name)))
    notes_edit = with_accessible_name(QPlainTextEdit(tabChangesFocus=True), "Notes")
    notes_edit.setPlainText(entry.notes)
    Dialog(
        parent,
        "Name and notes",
        "They are saved in the project, so leave out anything that identifies a patient.",
        create_vbox(create_label("Name"), name_edit, create_label("Notes"), notes_edit),
        lambda: history.edit_entry(entry, name_edit.text(), notes_edit.toPlainText()),
    ).open()
    name_edit.selectAll()
    name_edit.setFocus()


class UnsavedWorkDialog(Dialog):
    """Lists the recovery files, and calls `restore` with the path of the selected one."""

    def __init__(self, parent: QWidget, restore: Callable[[Path], object]) -> None:
        items, list_widget = list_unsaved_work(), QListWidget()
        list_widget.setAccessibleName("Unsaved work")
        list_widget.addItems([item.describe() for item in items])
        list_widget.setCurrentRow(0)

        def restore_selected() -> None:
            if not items:
                raise UserError("There is no unsaved work.")
            restore(items[list_widget.currentRow()].path)

        def discard_item(index: int) -> None:
            RecoveryFile(items.pop(index).path).delete_file()
            list_widget.takeItem(index)

        def confirm_discard() -> None:
            if (item := list_widget.currentItem()) is not None:
                index, text = list_widget.currentRow(), f"Discard the work on {item.text()}?"
                show_confirmation(self, "Discard", text, "Discard", lambda: discard_item(index))

        super().__init__(
            parent,
            "Unsaved work",
            "Work that was not saved is kept until you save it or discard it.",
            create_vbox(list_widget, create_hbox(create_button("Discard…", confirm_discard), None)),
            restore_selected,
            "Restore",
        )
        list_widget.itemDoubleClicked.connect(self.accept)
        self.setMinimumWidth(560)
