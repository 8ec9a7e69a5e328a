"""The dialog that computes a column from a formula, with a live preview."""

from __future__ import annotations

import numpy as np
from PySide6.QtWidgets import QWidget

from cardiorules.data.column import Column
from cardiorules.data.notice import format_count, format_list
from cardiorules.errors import UserError
from cardiorules.preprocessing.formula import quote_column_name
from cardiorules.preprocessing.labels import list_present_labels
from cardiorules.preprocessing.steps.base import PipelineState
from cardiorules.preprocessing.steps.derive import (
    FEMALE_INPUT,
    FORMULA_TEMPLATES,
    DeriveColumn,
    FormulaTemplate,
)
from cardiorules_app.gui.dialogs.base import StepDialog
from cardiorules_app.gui.dialogs.fields import count_distinct_values, create_line_edit
from cardiorules_app.gui.state.dataset import DatasetModel
from cardiorules_app.gui.widgets.inputs import ValueComboBox
from cardiorules_app.gui.widgets.text import create_label

_EXPLANATION = (
    "Choose a ready-made column, or type a formula with + - * / ** and ln, exp, sqrt, min or max. "
    "A row that lacks an input gets a missing value."
)
_PREVIEW_VALUE_COUNT = 5
_MAX_INPUT_COUNT = max(len(template.inputs) for template in FORMULA_TEMPLATES)


class FormulaDialog(StepDialog):
    def __init__(
        self, parent: QWidget, dataset_model: DatasetModel, selected_name: str | None
    ) -> None:
        super().__init__(parent, dataset_model, "Compute a column", _EXPLANATION, "Compute")
        self.template_combo = ValueComboBox("Ready-made")
        templates = ((template, template.title, "") for template in FORMULA_TEMPLATES)
        self.template_combo.set_items([(None, "None: my own formula", ""), *templates], None)
        self._input_rows = [(create_label(""), ValueComboBox("")) for _ in range(_MAX_INPUT_COUNT)]
        self.name_edit = create_line_edit("Name", "pulse pressure")
        self.formula_edit = create_line_edit("Formula", "sbp - dbp")
        self.insert_combo = ValueComboBox("Insert a column")
        self.insert_combo.setPlaceholderText("Choose…")
        names = self._prepared.table.column_names
        self.insert_combo.set_items(((quote_column_name(name), name, "") for name in names), None)
        self.preview_label = create_label("", "muted", wrap=True)

        self._add_rows(("Ready-made", self.template_combo))
        for label, combo in self._input_rows:
            self._form.addRow(label, combo)
            combo.setPlaceholderText("Choose…")
            combo.value_selected.connect(self._fill_template)
        self._add_rows(
            ("Name", self.name_edit),
            ("Formula", self.formula_edit),
            ("Insert a column", self.insert_combo),
            ("Preview", self.preview_label),
        )
        self.template_combo.value_selected.connect(self._show_template)
        self.insert_combo.value_selected.connect(self._insert_column)
        self.formula_edit.textChanged.connect(self._request_preview)
        self._show_template(None)

    def _build_step(self) -> DeriveColumn:
        return DeriveColumn(self.name_edit.text().strip(), self.formula_edit.text().strip())

    def _show_template(self, template: FormulaTemplate | None) -> None:
        titles = template.inputs if template else ()
        for index, (label, combo) in enumerate(self._input_rows):
            self._form.setRowVisible(combo, index < len(titles))
            if index < len(titles):
                label.setText(titles[index])
                combo.setAccessibleName(titles[index])
                combo.set_items(self._list_input_choices(titles[index]), None)
        if template:
            self.name_edit.setText(template.column_name)
            self.formula_edit.clear()
        self.fit_to_contents()

    def _list_input_choices(self, title: str) -> list[tuple[object, str, str]]:
        columns = self._prepared.table.columns
        if title != FEMALE_INPUT:
            return [(quote_column_name(c.name), c.name, "") for c in columns if c.type.is_ordered]
        return [
            (f'{quote_column_name(column.name)} == "{label}"', f"{column.name} = {label}", "")
            for column in columns
            if count_distinct_values(column) <= 3
            for label in list_present_labels(column)
        ]

    def _fill_template(self) -> None:
        template = FORMULA_TEMPLATES[self.template_combo.currentIndex() - 1]
        inputs = [combo.value for _, combo in self._input_rows[: len(template.inputs)]]
        if None not in inputs:
            self.formula_edit.setText(template.formula.format(*inputs))

    def _insert_column(self, text: str) -> None:
        self.formula_edit.insert(text)
        self.formula_edit.setFocus()
        self.insert_combo.setCurrentIndex(-1)

    def _request_preview(self, formula: str) -> None:
        state = PipelineState.from_dataset(self._prepared.table)
        self._dataset_model.task_runner.submit_task(
            lambda _: _describe_formula(formula, state) if formula.strip() else "",
            self._show_preview,
            task_key=self.preview_label,
            owner=self,
        )

    def _show_preview(self, text: str) -> None:
        self.preview_label.setText(text)
        self.fit_to_contents()


def _describe_formula(formula: str, state: PipelineState) -> str:
    # A column of a file never has a line break in its name, so this name is unused.
    name = "computed\ncolumn"
    try:
        return _describe_values(DeriveColumn(name, formula).apply(state).table[name])
    except UserError as error:
        return str(error)


def _describe_values(column: Column) -> str:
    values = column.to_numbers()
    if not len(known := values[~np.isnan(values)]):
        return "No row has a value."
    first = ["missing" if np.isnan(x) else f"{x:.4g}" for x in values[:_PREVIEW_VALUE_COUNT]]
    missing = f" Missing in {format_count(column.missing_count, 'row')}." * bool(
        column.missing_count
    )
    return (
        f"First rows: {format_list(first)}. Median {np.median(known):.4g}, from {known.min():.4g} "
        f"to {known.max():.4g}.{missing}"
    )
