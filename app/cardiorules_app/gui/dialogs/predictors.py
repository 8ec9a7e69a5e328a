"""The dialog for reference labels, steps, splines and the predictors that must be kept."""

from __future__ import annotations

from functools import partial
from typing import Any

from PySide6.QtWidgets import QCheckBox, QGridLayout, QWidget

from cardiorules.data.column import Column
from cardiorules.data.schema import ColumnType
from cardiorules.models.regression.terms import MIN_LABEL_ROWS
from cardiorules.reporting.charts.base import elide_label
from cardiorules.study.term_options import (
    TERM_OPTIONS,
    get_term_option_error,
    iter_term_values,
    validate_term_options,
)
from cardiorules_app.gui.state.settings import SettingsModel
from cardiorules_app.gui.widgets.dialog import Dialog
from cardiorules_app.gui.widgets.form import Form
from cardiorules_app.gui.widgets.inputs import NumberEdit, ValueComboBox
from cardiorules_app.gui.widgets.layouts import (
    create_hbox,
    create_scroll_area,
    create_vbox,
    resize_within_screen,
)
from cardiorules_app.gui.widgets.text import create_button, create_label, with_accessible_name

_ROW_HEIGHT = 34


class PredictorsDialog(Dialog):
    """One row of controls for each predictor. A control that does not apply is left out."""

    def __init__(self, parent: QWidget, settings_model: SettingsModel) -> None:
        options, has_terms = settings_model.options, settings_model.method.has_terms
        grid = QGridLayout()
        explanation = "Tick the predictors that must be kept, whatever the data says of them."
        if has_terms:
            explanation = (
                "Choose the label that the others are compared with, or the step that a ratio is "
                "given for, such as 10 years. A curve lets a measurement’s effect bend."
            )
        body = create_scroll_area(create_vbox(grid, None))
        super().__init__(parent, "Predictors", explanation, body, self._apply_options)
        self._settings_model = settings_model
        self._values: dict[str, dict[str, Any]] = {
            "reference": dict(options.get("reference", {})),
            "per": dict(options.get("per", {})),
            "spline": dict.fromkeys(options.get("spline", ()), True),
            "include": dict.fromkeys(options.get("include", ()), True),
        }
        can_include = settings_model.method.uses_include or options.get("select") is not None
        columns = settings_model.predictors
        for row, column in enumerate(columns):
            controls = self._create_term_controls(column) if has_terms else []
            name = create_label(elide_label(column.attribute.display_name_with_unit))
            for index, widget in enumerate((name, *controls)):
                grid.addWidget(widget, row, index)
            if can_include:
                grid.addWidget(self._create_checkbox("include", "Keep", column), row, 4)
        grid.setColumnStretch(2 if has_terms else 0, 1)
        resize_within_screen(
            self, 560 if has_terms else 460, min(620, 170 + _ROW_HEIGHT * len(columns))
        )

    def _create_term_controls(self, column: Column) -> list[QWidget]:
        if not column.type.is_ordered:
            combo = ValueComboBox(f"Reference of {column.display_name}")
            labels = column.levels[column.level_counts >= MIN_LABEL_ROWS].tolist()
            items = [(label, column.attribute.describe_value(label), "") for label in labels]
            current = self._values["reference"].get(column.name)
            combo.set_items([(None, "Automatic", ""), *items], current)
            combo.value_selected.connect(partial(self._set_value, "reference", column.name))
            return [create_label("against", "muted"), combo]
        edit = NumberEdit(f"Step of {column.display_name}")
        edit.setPlaceholderText("1 day" if column.type is ColumnType.DATE else "1")
        edit.set_value(self._values["per"].get(column.name))
        edit.value_edited.connect(partial(self._set_value, "per", column.name))
        checkbox = self._create_checkbox("spline", "Curve", column)
        edit.setDisabled(checkbox.isChecked())
        checkbox.toggled.connect(edit.setDisabled)
        return [create_label("per", "muted"), edit, checkbox]

    def _create_checkbox(self, option: str, text: str, column: Column) -> QCheckBox:
        checkbox = with_accessible_name(QCheckBox(text), f"{text} {column.display_name}")
        checkbox.setChecked(column.name in self._values[option])
        checkbox.toggled.connect(lambda is_on: self._set_value(option, column.name, is_on or None))
        return checkbox

    def _set_value(self, option: str, name: str, value: object) -> None:
        self._values[option].pop(name, None)
        if value is not None:
            self._values[option][name] = value

    def _apply_options(self) -> None:
        values, options = self._values, self._settings_model.options
        steps = {name: step for name, step in values["per"].items() if name not in values["spline"]}
        validated = validate_term_options(options | values | {"per": steps})
        self._settings_model.set_options(
            **{
                name: value or None
                for name, value in validated.items()
                if get_term_option_error(name, options) is None
            }
        )


class PredictorsRow(Form):
    """The link that opens `PredictorsDialog`, with its settings. Hidden where none applies."""

    def __init__(self, settings_model: SettingsModel) -> None:
        super().__init__()
        self._settings_model = settings_model
        self._button = create_button(
            "", lambda: PredictorsDialog(self, settings_model).open(), "link"
        )
        self._summary_label = create_label("", "muted", wrap=True)
        self.add_spanning_row(create_hbox(self._button, None))
        self.add_spanning_row(self._summary_label)
        settings_model.changed.connect(self._refresh_view)

    def _refresh_view(self) -> None:
        model, options = self._settings_model, self._settings_model.options
        applies = any(get_term_option_error(name, options) is None for name in TERM_OPTIONS)
        self.setVisible(applies and bool(model.predictors))
        self._button.setText(
            "References, steps and curves…" if model.method.has_terms else "Predictors to keep…"
        )
        summary = "; ".join(f"{name} {value}" for name, value in iter_term_values(options))
        self._summary_label.setText(summary)
        self.set_row_visible(self._summary_label, bool(summary))
