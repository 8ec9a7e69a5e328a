"""Combo box and number field whose signals are emitted only for user edits."""

from __future__ import annotations

from collections.abc import Iterable
from contextlib import suppress

from PySide6.QtCore import QLocale, QSize, Qt, Signal
from PySide6.QtGui import QPaintEvent, QWheelEvent
from PySide6.QtWidgets import (
    QComboBox,
    QLineEdit,
    QStyle,
    QStyledItemDelegate,
    QStyleOptionComboBox,
    QStylePainter,
)

from cardiorules_app.gui.widgets.text import format_tooltip

ComboItem = tuple[object, str, str]
"""(value, label, tooltip)."""

_MAX_POPUP_WIDTH = 640
_ARROW_AND_PADDING_WIDTH = 44


class ValueComboBox(QComboBox):
    value_selected = Signal(object)

    def __init__(self, name: str) -> None:
        super().__init__(maxVisibleItems=20)
        self.setAccessibleName(name)
        self._items: list[ComboItem] = []
        self.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)
        self.setMinimumContentsLength(6)
        self.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
        self.setItemDelegate(QStyledItemDelegate(self))
        self.activated.connect(lambda index: self.value_selected.emit(self._items[index][0]))

    @property
    def values(self) -> list[object]:
        return [value for value, _, _ in self._items]

    @property
    def value(self) -> object:
        return self._items[self.currentIndex()][0] if self.currentIndex() >= 0 else None

    def set_items(self, items: Iterable[ComboItem], current: object) -> None:
        new_items = list(items)
        if new_items != self._items:
            self._items = new_items
            self.clear()
            self.addItems([text for _, text, _ in new_items])
            for index, (_, _, tooltip) in enumerate(new_items):
                if tooltip:
                    self.setItemData(index, format_tooltip(tooltip), Qt.ItemDataRole.ToolTipRole)
        values = self.values
        self.setCurrentIndex(values.index(current) if current in values else -1)

    @property
    def displayed_text(self) -> str:
        """The current or placeholder text, elided to the width of the box."""
        text = self.currentText() if self.currentIndex() >= 0 else self.placeholderText()
        width = self.width() - _ARROW_AND_PADDING_WIDTH
        return self.fontMetrics().elidedText(text, Qt.TextElideMode.ElideRight, width)

    def sizeHint(self) -> QSize:
        size = super().sizeHint()
        if self.sizeAdjustPolicy() is QComboBox.SizeAdjustPolicy.AdjustToContents:
            widths = (self.fontMetrics().horizontalAdvance(text) for _, text, _ in self._items)
            size.setWidth(
                min(max(widths, default=0), _MAX_POPUP_WIDTH) + _ARROW_AND_PADDING_WIDTH + 2
            )
        return size

    def showPopup(self) -> None:
        self.view().setMinimumWidth(min(_MAX_POPUP_WIDTH, self.view().sizeHintForColumn(0) + 16))
        super().showPopup()

    def wheelEvent(self, event: QWheelEvent) -> None:
        """Ignore the wheel, so that scrolling the page does not change the value."""
        event.ignore()

    def paintEvent(self, event: QPaintEvent) -> None:
        option = QStyleOptionComboBox()
        self.initStyleOption(option)
        option.currentText = self.displayed_text
        painter = QStylePainter(self)
        with painter:
            painter.drawComplexControl(QStyle.ComplexControl.CC_ComboBox, option)
            painter.drawControl(QStyle.ControlElement.CE_ComboBoxLabel, option)


class NumberEdit(QLineEdit):
    """`value` is None if empty. Non-numeric text is passed through for the engine to reject."""

    value_edited = Signal(object)

    def __init__(self, name: str) -> None:
        super().__init__()
        self.setAccessibleName(name)
        self.textEdited.connect(lambda: self.value_edited.emit(self.value))

    @property
    def value(self) -> object:
        return parse_number_input(self.text())

    def set_value(self, value: object) -> None:
        """Display `value`, keeping the current text if it already parses to `value`."""
        if value != self.value:
            self.setText(format_number_input(value))


def parse_number_input(text: str) -> object:
    """Parse `text` with a decimal point or in the user's locale; return `text` if both fail."""
    if not text.strip():
        return None
    with suppress(ValueError):
        return int(text)
    with suppress(ValueError):
        return float(text)
    number, is_valid = QLocale().toDouble(text)
    return number if is_valid else text


def format_number_input(value: object) -> str:
    return "" if value is None else f"{value:.10g}" if isinstance(value, float) else str(value)
