"""Labels, tooltips and buttons that display text literally.

Qt interprets HTML-like text as rich text and "&" as a mnemonic. Column names and values come from
user files, so all labels and tooltips are created here.
"""

from __future__ import annotations

import html
from collections.abc import Callable
from typing import TypeVar

from PySide6.QtCore import QSize, Qt
from PySide6.QtGui import QMouseEvent, QPainter, QPaintEvent
from PySide6.QtWidgets import QLabel, QMenu, QPushButton, QSizePolicy, QWidget

WidgetT = TypeVar("WidgetT", bound=QWidget)

_MAX_UNWRAPPED_LENGTH = 60


class WrappedLabel(QLabel):
    """A word-wrapped label whose text can be selected with the mouse.

    A selectable label is three times slower to lay out, so it becomes one only when pressed.
    """

    def __init__(self, text: str) -> None:
        super().__init__(text, textFormat=Qt.TextFormat.PlainText, wordWrap=True)
        # Otherwise one long name with no space in it would set the width of the window.
        self.setMinimumWidth(1)

    def mousePressEvent(self, event: QMouseEvent) -> None:
        self.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
        self.setFocus(Qt.FocusReason.MouseFocusReason)
        super().mousePressEvent(event)


def create_label(text: str = "", role: str = "", *, wrap: bool = False) -> QLabel:
    """Return a plain-text label. `role` is "title", "lead", "heading", "muted" or "caution"."""
    label = WrappedLabel(text) if wrap else QLabel(text, textFormat=Qt.TextFormat.PlainText)
    label.setProperty("role", role)
    return label


def with_accessible_name(widget: WidgetT, name: str) -> WidgetT:
    """Set the screen-reader name of `widget` and return `widget`."""
    widget.setAccessibleName(name)
    return widget


def format_tooltip(text: str) -> str:
    """Return tooltip HTML that displays `text` literally and wraps it if long."""
    white_space = "pre" if len(text) <= _MAX_UNWRAPPED_LENGTH else "pre-wrap"
    return f'<p style="white-space:{white_space}">{html.escape(text)}</p>' if text else ""


def escape_mnemonics(text: str) -> str:
    """Escape "&" in `text` for use in a button, tab or menu item."""
    return text.replace("&", "&&")


def create_button(
    text: str, on_click: Callable[[], object], role: str = "", tooltip: str = ""
) -> QPushButton:
    """Return a push button. `role` is "primary", "link", "quiet" or empty."""
    button = QPushButton(escape_mnemonics(text), autoDefault=False)
    button.setProperty("role", role)
    button.setToolTip(format_tooltip(tooltip))
    button.clicked.connect(lambda: on_click())
    return button


def create_menu_button(text: str, role: str = "menu") -> tuple[QPushButton, QMenu]:
    button = QPushButton(escape_mnemonics(text), autoDefault=False)
    button.setProperty("role", role)
    menu = QMenu(button, toolTipsVisible=True)
    button.setMenu(menu)
    return button, menu


class ElidedLabel(QLabel):
    """A single-line label that elides its text when it is too narrow."""

    def __init__(self, text: str = "", role: str = "") -> None:
        super().__init__(textFormat=Qt.TextFormat.PlainText)
        self.setProperty("role", role)
        self.setSizePolicy(QSizePolicy.Policy.Preferred, QSizePolicy.Policy.Fixed)
        self.setText(text)

    def setText(self, text: str) -> None:
        super().setText(" ".join(text.split()))
        self.setToolTip(format_tooltip(text))

    def minimumSizeHint(self) -> QSize:
        return QSize(0, super().minimumSizeHint().height())

    def paintEvent(self, event: QPaintEvent) -> None:
        elided_text = self.fontMetrics().elidedText(
            self.text(), Qt.TextElideMode.ElideRight, self.width() + 1
        )
        with QPainter(self) as painter:
            painter.drawText(self.rect(), self.alignment(), elided_text)
