"""Actions for menus, shortcuts and buttons, whose tooltip explains why they are disabled."""

from __future__ import annotations

from collections.abc import Callable

from PySide6.QtCore import QObject
from PySide6.QtGui import QAction, QKeySequence
from PySide6.QtWidgets import QPushButton

from cardiorules_app.gui.widgets.text import create_button, format_tooltip


class CommandAction(QAction):
    def __init__(
        self,
        parent: QObject,
        text: str,
        callback: Callable[[], object],
        tooltip: str = "",
        shortcut: str = "",
        get_disabled_reason: Callable[[], str | None] = lambda: None,
    ) -> None:
        super().__init__(text, parent)
        self._get_disabled_reason, self.explanation = get_disabled_reason, tooltip
        self.setShortcut(QKeySequence(shortcut))
        shortcut_text = self.shortcut().toString(QKeySequence.SequenceFormat.NativeText)
        self._tooltip = f"{tooltip} ({shortcut_text})" if tooltip and shortcut_text else tooltip
        self.triggered.connect(lambda: callback())
        self.setToolTip(format_tooltip(self._tooltip))

    def update_enabled(self) -> None:
        reason = self._get_disabled_reason()
        self.setEnabled(reason is None)
        self.setToolTip(format_tooltip(reason or self._tooltip or self.text()))

    def create_button(self, role: str = "") -> QPushButton:
        button = create_button(self.text().replace("&", ""), self.trigger, role)

        def sync_button() -> None:
            button.setEnabled(self.isEnabled())
            button.setToolTip(self.toolTip())

        self.changed.connect(sync_button)
        sync_button()
        return button
