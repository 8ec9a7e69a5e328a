"""Non-blocking dialog with OK and Cancel buttons."""

from __future__ import annotations

from collections.abc import Callable

from PySide6.QtCore import Qt
from PySide6.QtGui import QShowEvent
from PySide6.QtWidgets import QAbstractScrollArea, QDialog, QDialogButtonBox, QWidget

from cardiorules.errors import UserError
from cardiorules_app.gui.widgets.layouts import LayoutItem, create_vbox
from cardiorules_app.gui.widgets.text import create_label


class Dialog(QDialog):
    """Show with `open()`. If `apply` raises `UserError`, the dialog displays it and stays open."""

    def __init__(
        self,
        parent: QWidget,
        title: str,
        explanation: str,
        body: LayoutItem,
        apply: Callable[[], object],
        accept_text: str = "OK",
    ) -> None:
        super().__init__(parent)
        self.setWindowTitle(title)
        self._apply, self._has_been_shown = apply, False
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self.setMinimumWidth(460)
        self.error_label = create_label("", "caution", wrap=True)
        self.error_label.hide()
        buttons = QDialogButtonBox()
        accept_button = buttons.addButton(accept_text, QDialogButtonBox.ButtonRole.AcceptRole)
        accept_button.setProperty("role", "primary")
        accept_button.setDefault(True)
        buttons.addButton("Cancel", QDialogButtonBox.ButtonRole.RejectRole)
        buttons.accepted.connect(self.accept)
        buttons.rejected.connect(self.reject)
        explanation_label = create_label(explanation, wrap=True)
        self.setLayout(
            create_vbox(
                explanation_label,
                body,
                self.error_label,
                buttons,
                stretch_item=body,
                margin=16,
                spacing=12,
            )
        )

    def showEvent(self, event: QShowEvent) -> None:
        # Qt sizes a window for its preferred width, which leaves gaps around wrapped text.
        layout = self.layout()
        if (
            layout is not None
            and not self._has_been_shown
            and not self.findChildren(
                QAbstractScrollArea, options=Qt.FindChildOption.FindDirectChildrenOnly
            )
        ):
            self.resize(self.width(), layout.totalHeightForWidth(self.width()))
        self._has_been_shown = True
        super().showEvent(event)

    def accept(self) -> None:
        try:
            self._apply()
        except UserError as error:
            self.error_label.setText(str(error))
            self.error_label.show()
        else:
            super().accept()
