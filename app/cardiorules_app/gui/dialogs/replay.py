"""The message shown when a replay differs from its log."""

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QMessageBox, QWidget


def show_replay_differences(parent: QWidget, message: str) -> None:
    """Show `message` without blocking the window, so that it can be read beside the result."""
    box = QMessageBox(QMessageBox.Icon.Information, "Replay", message, parent=parent)
    box.setTextFormat(Qt.TextFormat.PlainText)
    box.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
    box.setModal(False)
    box.show()
