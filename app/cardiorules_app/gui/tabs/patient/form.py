"""Form for one patient's values, generated from the model's input fields."""

from __future__ import annotations

import math
from collections.abc import Collection, Sequence
from functools import partial

from PySide6.QtCore import Qt, Signal
from PySide6.QtWidgets import QCheckBox, QGridLayout, QLineEdit, QVBoxLayout, QWidget

from cardiorules.data.schema import ColumnType
from cardiorules.io.parsing.numbers import format_number_label
from cardiorules.prediction.input_field import FieldValue, InputField
from cardiorules.preprocessing.labels import parse_value
from cardiorules.preprocessing.new_numbers import is_valid_measurement
from cardiorules.reporting.text.patient import format_input_range
from cardiorules_app.gui.widgets.inputs import ValueComboBox, parse_number_input
from cardiorules_app.gui.widgets.layouts import clear_layout
from cardiorules_app.gui.widgets.text import ElidedLabel, create_label, format_tooltip

_MODIFIABLE_TOOLTIP = "Tick a factor that can be changed, to see the model’s risk at other values."
_NOT_MEASURED_TOOLTIP = (
    "In the study, patients in whom this was not measured had a different risk. Tick it if the "
    "measurement was not made; leave the field empty if you do not know its value."
)


class PatientForm(QWidget):
    """Entered values persist across models, so that models can be compared on one patient."""

    changed = Signal()

    def __init__(self) -> None:
        super().__init__()
        self._input_fields: Sequence[InputField] = ()
        self._entered_texts: dict[str, str] = {}
        self._modifiable_overrides: dict[str, bool] = {}
        self.editors: dict[str, ValueComboBox | QLineEdit] = {}
        self.modifiable_checkboxes: dict[str, QCheckBox] = {}
        self._optional_names: Collection[str] = ()
        self._not_measured_names: set[str] = set()
        self.not_measured_checkboxes: dict[str, QCheckBox] = {}
        self._grid = QGridLayout(self)
        self._grid.setContentsMargins(0, 0, 4, 0)
        self._grid.setColumnStretch(0, 3)
        self._grid.setColumnStretch(1, 4)

    def set_input_fields(
        self, input_fields: Sequence[InputField], optional_names: Collection[str] = ()
    ) -> None:
        """Show `input_fields`. Those in `optional_names` can be marked as not measured."""
        self._optional_names, self.not_measured_checkboxes = optional_names, {}
        self._input_fields, self.editors, self.modifiable_checkboxes = input_fields, {}, {}
        clear_layout(self._grid)
        if input_fields:
            heading = create_label("Changeable", "muted")
            heading.setToolTip(format_tooltip(_MODIFIABLE_TOOLTIP))
            self._grid.addWidget(heading, 0, 2)
        for row_index, field in enumerate(input_fields, 1):
            editor = self.editors[field.name] = self._create_editor(field)
            # Wrap rather than elide: the last word of a name is often its unit.
            name_label = (
                create_label(field.attribute.display_name_with_unit, wrap=True)
                if " " in field.attribute.display_name_with_unit
                else ElidedLabel(field.display_name)
            )
            self._grid.addWidget(name_label, row_index, 0)
            is_optional = field.name in optional_names
            cell = self._add_not_measured_checkbox(field, editor) if is_optional else editor
            self._grid.addWidget(cell, row_index, 1)
        # Create the checkboxes after all editors, so that Tab moves from editor to editor.
        for row_index, field in enumerate(input_fields, 1):
            checkbox = self.modifiable_checkboxes[field.name] = QCheckBox()
            checkbox.setAccessibleName(f"{field.display_name} is changeable")
            checkbox.setToolTip(format_tooltip(_MODIFIABLE_TOOLTIP))
            checkbox.setChecked(self._modifiable_overrides.get(field.name, field.is_modifiable))
            checkbox.toggled.connect(partial(self._set_modifiable, field.name))
            self._grid.addWidget(checkbox, row_index, 2, Qt.AlignmentFlag.AlignCenter)

    def clear_values(self) -> None:
        self._entered_texts.clear()
        self._not_measured_names.clear()
        self.set_input_fields(self._input_fields, self._optional_names)
        self.focus_first_editor()
        self.changed.emit()

    def focus_first_editor(self) -> None:
        if self.editors:
            next(iter(self.editors.values())).setFocus()

    @property
    def values(self) -> dict[str, FieldValue]:
        return {
            field.name: None if field.name in self.not_measured_names else self._parse_value(field)
            for field in self._input_fields
        }

    @property
    def not_measured_names(self) -> set[str]:
        return self._not_measured_names.intersection(self._optional_names)

    @property
    def modifiable_names(self) -> set[str]:
        return {
            name for name, checkbox in self.modifiable_checkboxes.items() if checkbox.isChecked()
        }

    @property
    def validation_errors(self) -> list[str]:
        return [
            f"{field.display_name}: “{text}” is not "
            + (
                "a date such as 2024-03-31."
                if field.attribute.type is ColumnType.DATE
                else "a value that a patient can have, in the study’s unit."
                if isinstance(parse_number_input(text), int | float)
                else "a number."
            )
            for field in self._input_fields
            if field.attribute.type.is_ordered
            and field.name not in self.not_measured_names
            and (text := self._entered_texts.get(field.name, "").strip())
            and self._parse_value(field) is None
        ]

    def _parse_value(self, field: InputField) -> FieldValue:
        text, column_type = self._entered_texts.get(field.name), field.attribute.type
        if text is None or not column_type.is_ordered:
            return text
        number = (
            parse_value(text, column_type)
            if column_type is ColumnType.DATE
            else parse_number_input(text)
        )
        if not isinstance(number, int | float) or not math.isfinite(number):
            return None
        return float(number) if is_valid_measurement(number, field.attribute) else None

    def _create_editor(self, field: InputField) -> ValueComboBox | QLineEdit:
        attribute = field.attribute
        if attribute.type is ColumnType.NOMINAL or field.is_flag:
            values = attribute.values or tuple(map(format_number_label, field.quantiles))
            if self._entered_texts.get(field.name) not in values:
                self._entered_texts.pop(field.name, None)
            combo = ValueComboBox(field.display_name)
            labels = ((value, attribute.describe_value(value), "") for value in values)
            combo.set_items([(None, "Unknown", ""), *labels], self._entered_texts.get(field.name))
            combo.value_selected.connect(partial(self._set_text, field.name))
            return combo
        edit = QLineEdit(self._entered_texts.get(field.name, ""), maxLength=100)
        edit.setAccessibleName(field.display_name)
        training_range = format_input_range(field)
        edit.setPlaceholderText(f"Unknown ({training_range})" if training_range else "Unknown")
        edit.setToolTip(
            format_tooltip(
                training_range
                and f"In the units of the study’s file, whose patients had {training_range}."
            )
        )
        edit.textEdited.connect(partial(self._set_text, field.name))
        return edit

    def _add_not_measured_checkbox(self, field: InputField, editor: QWidget) -> QWidget:
        """Return a container with `editor` and a checkbox that disables it."""
        container = QWidget()
        checkbox = self.not_measured_checkboxes[field.name] = QCheckBox("Not measured")
        checkbox.setAccessibleName(f"{field.display_name} was not measured")
        checkbox.setToolTip(format_tooltip(_NOT_MEASURED_TOOLTIP))
        checkbox.toggled.connect(editor.setDisabled)
        checkbox.setChecked(field.name in self._not_measured_names)
        checkbox.toggled.connect(partial(self._set_not_measured, field.name))
        layout = QVBoxLayout(container)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.setSpacing(2)
        layout.addWidget(editor)
        layout.addWidget(checkbox)
        return container

    def _set_not_measured(self, name: str, is_checked: bool) -> None:
        (self._not_measured_names.add if is_checked else self._not_measured_names.discard)(name)
        self.changed.emit()

    def _set_text(self, name: str, text: str | None) -> None:
        if not text:
            self._entered_texts.pop(name, None)
        else:
            self._entered_texts[name] = text
        self.changed.emit()

    def _set_modifiable(self, name: str, is_modifiable: bool) -> None:
        self._modifiable_overrides[name] = is_modifiable
        self.changed.emit()
