"""The dialog that gives a column a label, a unit and labels for its values."""

from __future__ import annotations

from PySide6.QtWidgets import QLineEdit, QWidget

from cardiorules.preprocessing.labels import list_present_labels
from cardiorules.preprocessing.steps.label import LabelColumn
from cardiorules_app.gui.dialogs.base import StepDialog
from cardiorules_app.gui.dialogs.fields import (
    ColumnComboBox,
    count_distinct_values,
    create_line_edit,
)
from cardiorules_app.gui.state.dataset import DatasetModel
from cardiorules_app.gui.widgets.text import create_label

_EXPLANATION = "Rules, cards, the patient form and reports will use these. The file is not changed."
# More rows than this would not fit a screen 768 pixels high.
_MAX_VALUE_ROWS = 12
_FIXED_ROW_COUNT = 3


class LabelDialog(StepDialog):
    def __init__(
        self, parent: QWidget, dataset_model: DatasetModel, selected_name: str | None
    ) -> None:
        super().__init__(parent, dataset_model, "Labels and unit", _EXPLANATION, "Apply")
        self.attribute_combo = ColumnComboBox(self._prepared.table.columns, selected_name)
        self.label_edit = create_line_edit("Label", "Ejection fraction")
        self.unit_edit = create_line_edit("Unit", "%")
        self._value_edits: dict[str, QLineEdit] = {}
        self._add_rows(
            ("Attribute", self.attribute_combo),
            ("Label", self.label_edit),
            ("Unit", self.unit_edit),
        )
        self.attribute_combo.value_selected.connect(self._show_column)
        self._show_column()

    def _show_column(self) -> None:
        column = self._prepared.table[self.attribute_combo.column_name]
        attribute, value_count = column.attribute, count_distinct_values(column)
        self.label_edit.setText(attribute.label)
        self.unit_edit.setText(attribute.unit)
        self._form.setRowVisible(self.unit_edit, column.type.is_ordered and value_count > 2)
        while self._form.rowCount() > _FIXED_ROW_COUNT:
            self._form.removeRow(_FIXED_ROW_COUNT)
        values = list_present_labels(column) if value_count <= _MAX_VALUE_ROWS else []
        self._value_edits = {value: create_line_edit(f"Value {value}") for value in values}
        for value, edit in self._value_edits.items():
            edit.setText(dict(attribute.value_labels).get(value, ""))
            self._form.addRow(create_label(f"Value {value}"), edit)
        self.fit_to_contents()

    def _build_step(self) -> LabelColumn:
        labels = ((value, edit.text().strip()) for value, edit in self._value_edits.items())
        return LabelColumn(
            self.attribute_combo.column_name,
            self.label_edit.text().strip(),
            self.unit_edit.text().strip(),
            tuple((value, label) for value, label in labels if label),
        )
