"""Input widgets and number parsers shared by the dialogs."""

from __future__ import annotations

from collections.abc import Iterable

import numpy as np
from PySide6.QtCore import Qt, Signal
from PySide6.QtWidgets import QFormLayout, QLineEdit, QListWidget, QListWidgetItem

from cardiorules.data.column import Column
from cardiorules.data.notice import format_count
from cardiorules.errors import UserError
from cardiorules.preprocessing.labels import list_present_labels
from cardiorules_app.gui.widgets.inputs import ValueComboBox, parse_number_input
from cardiorules_app.gui.widgets.text import with_accessible_name

MAX_LIST_ITEMS = 1000
_VALUE_ROLE = Qt.ItemDataRole.UserRole
_CHECKED, _UNCHECKED = Qt.CheckState.Checked, Qt.CheckState.Unchecked


class CheckableList(QListWidget):
    """A list whose items are toggled by a click anywhere on the row, or by the space bar."""

    checked_changed = Signal()

    def __init__(self, name: str) -> None:
        super().__init__()
        self.setAccessibleName(name)
        self.setUniformItemSizes(True)
        self.setSpacing(1)
        self.setMinimumHeight(130)
        self._state_at_press = _UNCHECKED
        self.itemPressed.connect(lambda item: setattr(self, "_state_at_press", item.checkState()))
        self.itemClicked.connect(self._toggle_item)
        self.itemChanged.connect(lambda: self.checked_changed.emit())

    @property
    def checked_values(self) -> tuple[str, ...]:
        return tuple(
            item.data(_VALUE_ROLE) for item in self._list_items() if item.checkState() == _CHECKED
        )

    def set_checked_values(self, values: Iterable[str]) -> None:
        checked_values = set(values)
        for item in self._list_items():
            item.setCheckState(_CHECKED if item.data(_VALUE_ROLE) in checked_values else _UNCHECKED)

    def set_items(self, items: Iterable[tuple[str, str]]) -> None:
        self.clear()
        for value, text in items:
            item = QListWidgetItem(text)
            item.setData(_VALUE_ROLE, value)
            item.setCheckState(_UNCHECKED)
            self.addItem(item)

    def set_column_values(self, column: Column | None) -> None:
        """List the values present in `column`, with their row counts."""
        if column is None:
            self.clear()
            return
        counts = column.level_counts[column.level_counts > 0].tolist()
        self.set_items(
            (
                label,
                f"{column.attribute.describe_value(label)}   ({format_count(row_count, 'row')})",
            )
            for label, row_count in zip(list_present_labels(column), counts, strict=True)
        )

    def _list_items(self) -> list[QListWidgetItem]:
        return [self.item(row) for row in range(self.count())]

    def _toggle_item(self, item: QListWidgetItem) -> None:
        # Qt has already toggled the item if the click was on its checkbox.
        if item.checkState() == self._state_at_press:
            item.setCheckState(_UNCHECKED if self._state_at_press == _CHECKED else _CHECKED)


class ColumnComboBox(ValueComboBox):
    def __init__(
        self, columns: Iterable[Column], selected_name: str | None, all_columns_text: str = ""
    ) -> None:
        """Select `selected_name`. A non-empty `all_columns_text` prepends a None item."""
        super().__init__("Attribute")
        self._columns = {column.name: column for column in columns}
        items: list[tuple[object, str, str]] = (
            [(None, all_columns_text, "")] if all_columns_text else []
        )
        items += ((name, name, "") for name in self._columns)
        self.setPlaceholderText("No attribute is suitable")
        self.set_items(
            items, selected_name if selected_name in self._columns or not items else items[0][0]
        )

    @property
    def column(self) -> Column | None:
        return self._columns.get(self.value) if isinstance(self.value, str) else None

    @property
    def column_name(self) -> str:
        if self.column is None:
            raise UserError("Choose an attribute.")
        return self.column.name


def create_line_edit(name: str, placeholder: str = "") -> QLineEdit:
    return with_accessible_name(
        QLineEdit(placeholderText=f"such as {placeholder}" if placeholder else ""), name
    )


def create_form_layout() -> QFormLayout:
    form = QFormLayout()
    form.setFieldGrowthPolicy(QFormLayout.FieldGrowthPolicy.AllNonFixedFieldsGrow)
    form.setVerticalSpacing(8)
    return form


def count_distinct_values(column: Column) -> int:
    return int(np.count_nonzero(column.level_counts))


def parse_optional_number(text: str) -> float | None:
    """Parse `text` as a finite number; return None if it is blank."""
    number = parse_number_input(text)
    if number is None:
        return None
    if not isinstance(number, int | float) or not np.isfinite(number):
        raise UserError(f"“{text.strip()}” is not a number.")
    return float(number)


def parse_number_list(text: str) -> tuple[float, ...]:
    """Parse numbers separated by spaces, semicolons or commas.

    If `text` has another separator, a comma inside a number is a decimal mark.
    """
    parts = text.replace(";", " ").replace(", ", " ").split()
    parts = (
        parts[0].split(",")
        if len(parts) == 1 and (parts[0].count(",") > 1 or "." in text)
        else parts
    )
    if len(parts) == 1 and "," in parts[0].strip(","):
        raise UserError(
            f"Is “{parts[0]}” one number or two? Use a point, or a space after a comma."
        )
    numbers = (parse_optional_number(part.strip(",").replace(",", ".")) for part in parts)
    return tuple(number for number in numbers if number is not None)
