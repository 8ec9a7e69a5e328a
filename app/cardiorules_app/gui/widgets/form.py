"""Two-column form whose label column has a common minimum width."""

from __future__ import annotations

from PySide6.QtWidgets import QFormLayout, QWidget

from cardiorules_app.gui.widgets.layouts import LayoutItem
from cardiorules_app.gui.widgets.text import ElidedLabel, format_tooltip

_LABEL_PADDING = 6
_TYPICAL_LABEL = "Minimum confidence"


class Form(QWidget):
    def __init__(self) -> None:
        super().__init__()
        self._layout = QFormLayout(self)
        self._layout.setContentsMargins(0, 0, 0, 0)
        self._layout.setVerticalSpacing(5)
        self._layout.setFieldGrowthPolicy(QFormLayout.FieldGrowthPolicy.AllNonFixedFieldsGrow)

    def add_row(self, title: str, control: QWidget, tooltip: str = "") -> None:
        label = ElidedLabel(title)
        text_width = max(map(self.fontMetrics().horizontalAdvance, (title, _TYPICAL_LABEL)))
        label.setFixedWidth(text_width + _LABEL_PADDING)
        label.setMinimumHeight(26)
        label.setToolTip(format_tooltip(tooltip))
        label.setBuddy(control)
        control.setToolTip(format_tooltip(tooltip))
        control.setAccessibleDescription(tooltip)
        self._layout.addRow(label, control)

    def add_spanning_row(self, item: LayoutItem) -> None:
        if item is not None:
            self._layout.addRow(item)

    def set_row_visible(self, control: QWidget, visible: bool) -> None:
        self._layout.setRowVisible(control, visible)
