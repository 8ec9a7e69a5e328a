"""Dialog that maps a file's columns to the factors of a clinical coding table."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QCheckBox, QGridLayout, QWidget

from cardiorules.data.column import Column
from cardiorules.errors import UserError
from cardiorules.io.atomic_write import write_new_file
from cardiorules.preprocessing.coding_table import (
    MASS_UNIT,
    UNITS,
    CodingTable,
    Factor,
    get_thesis_table_path,
    load_thesis_table,
    read_coding_table,
)
from cardiorules.preprocessing.roles import Role
from cardiorules.preprocessing.steps.base import Step
from cardiorules.preprocessing.steps.coding import (
    ClinicalCoding,
    FactorMapping,
    can_supply_factor,
    infer_unit,
    map_labels_to_codes,
    suggest_mapping,
)
from cardiorules.reporting.charts.base import elide_label
from cardiorules_app.gui.dialogs.base import StepDialog
from cardiorules_app.gui.dialogs.fields import ColumnComboBox
from cardiorules_app.gui.state.dataset import DatasetModel
from cardiorules_app.gui.widgets.file_dialogs import choose_open_path, choose_save_path
from cardiorules_app.gui.widgets.inputs import ValueComboBox
from cardiorules_app.gui.widgets.layouts import (
    clear_layout,
    create_hbox,
    create_scroll_area,
    create_vbox,
    resize_within_screen,
)
from cardiorules_app.gui.widgets.text import ElidedLabel, create_button, create_label

_PAIRS_PER_ROW = 2
_COLUMN_WIDTH = 190
_LABEL_WIDTH = 72


class CodingDialog(StepDialog):
    def __init__(
        self, parent: QWidget, dataset_model: DatasetModel, selected_name: str | None
    ) -> None:
        self._grid = QGridLayout()
        self._grid.setContentsMargins(0, 0, 8, 0)
        self._grid.setVerticalSpacing(6)
        self._grid.setHorizontalSpacing(10)
        self._grid.setColumnStretch(3, 1)
        self.keep_others_checkbox = QCheckBox("Keep the other columns as predictors too")
        self._title_label = ElidedLabel(role="muted")
        choose_button = create_button("Use another table…", self._choose_table, "link")
        save_button = create_button("Save a copy to edit…", self._save_copy, "link")
        area = create_scroll_area(create_vbox(self._grid, None))
        toolbar = create_hbox(
            self.keep_others_checkbox,
            None,
            self._title_label,
            choose_button,
            save_button,
            spacing=4,
        )
        explanation = (
            "Say which column holds each factor. The suggestions come from the names, so check "
            "them. A factor without a column is left out."
        )
        body = create_vbox(area, toolbar, stretch_item=area)
        super().__init__(parent, dataset_model, "Clinical coding", explanation, "Code", body)
        prepared = self._prepared
        usable_roles = (Role.PREDICTOR, Role.UNCODED, *[Role.CLASS] * prepared.is_class_inferred)
        self._columns = [prepared.table[name] for name in prepared.get_column_names(*usable_roles)]
        self.set_coding_table(load_thesis_table())
        resize_within_screen(self, 940, 610)

    def set_coding_table(self, table: CodingTable) -> None:
        self._table = table
        self._title_label.setText(f"Table: {table.title}")
        clear_layout(self._grid)
        for index, title in enumerate(("Factor", "Your column", "Unit", "Codes")):
            self._grid.addWidget(create_label(title, "heading"), 0, index)
        suggested = {
            mapping.factor: mapping.column for mapping in suggest_mapping(table, self._columns)
        }
        candidates = {
            is_numeric: [
                column for column in self._columns if can_supply_factor(column, is_numeric)
            ]
            for is_numeric in (False, True)
        }
        self.factor_rows = {
            name: FactorRow(
                self._grid,
                row_index,
                factor,
                candidates[bool(factor.bin_edges)],
                suggested.get(name),
            )
            for row_index, (name, factor) in enumerate(table.factors.items(), 1)
        }

    def _choose_table(self) -> None:
        if path := choose_open_path(self, "Choose a coding table", "Coding tables (*.toml)"):
            try:
                self.set_coding_table(read_coding_table(path))
                self.error_label.hide()
            except UserError as error:
                self._finish_validation(error)

    def _save_copy(self) -> None:
        if path := choose_save_path(
            self, "Save the coding table", "coding", {".toml": "Coding table"}
        ):
            self._dataset_model.task_runner.submit_save(
                "the coding table",
                lambda: write_new_file(path, get_thesis_table_path().read_bytes()),
            )

    def _build_step(self) -> Step:
        mappings = tuple(mapping for row in self.factor_rows.values() if (mapping := row.mapping))
        return ClinicalCoding(mappings, self._table, self.keep_others_checkbox.isChecked())


class FactorRow:
    """The column, unit and code controls of one factor, added to `grid` at `row_index`."""

    def __init__(
        self,
        grid: QGridLayout,
        row_index: int,
        factor: Factor,
        columns: Sequence[Column],
        suggested_mapping: str | None,
    ) -> None:
        self._factor = factor
        self.column_combo = ColumnComboBox(columns, suggested_mapping, "None")
        self.column_combo.setAccessibleName(f"Column for {factor.title}")
        self.column_combo.setFixedWidth(_COLUMN_WIDTH)
        self.unit_combo = ValueComboBox(f"Unit of {factor.title}")
        self.unit_combo.setMinimumContentsLength(max(map(len, UNITS)))
        self.code_combos: dict[str, ValueComboBox] = {}
        self._codes_grid = QGridLayout()
        self._codes_grid.setSpacing(1)
        grid.addWidget(create_label(elide_label(f"{factor.title} ({factor.name})")), row_index, 0)
        grid.addWidget(self.column_combo, row_index, 1)
        grid.addWidget(
            self.unit_combo if factor.per_mmol else create_label(f" {factor.unit}", "muted"),
            row_index,
            2,
        )
        grid.addLayout(self._codes_grid, row_index, 3)
        self.column_combo.value_selected.connect(self._on_column_selected)
        self.unit_combo.value_selected.connect(self._show_codes)
        self._on_column_selected()

    @property
    def mapping(self) -> FactorMapping | None:
        if (column := self.column_combo.column) is None:
            return None
        label_codes = tuple(
            (label, combo.value)
            for label, combo in self.code_combos.items()
            if isinstance(combo.value, str)
        )
        return FactorMapping(
            self._factor.name, column.name, str(self.unit_combo.value), label_codes
        )

    def _on_column_selected(self) -> None:
        column = self.column_combo.column
        unit = MASS_UNIT if column is None else infer_unit(self._factor, column)
        self.unit_combo.set_items(((name, name, "") for name in UNITS), unit)
        self.unit_combo.setEnabled(column is not None)
        self._show_codes()

    def _show_codes(self) -> None:
        clear_layout(self._codes_grid)
        self.code_combos = {}
        factor, column = self._factor, self.column_combo.column
        if factor.bin_edges or column is None:
            attribute = replace(factor.convert_unit(str(self.unit_combo.value)), unit="").attribute
            text = " · ".join(map(attribute.describe_value, attribute.values))
            self._codes_grid.addWidget(
                create_label(text, "muted", wrap=True), 0, 0, 1, _PAIRS_PER_ROW
            )
            return
        items = [*((code, code, "") for code in factor.codes), ("", "missing", "")]
        pairs = map_labels_to_codes(factor, FactorMapping(factor.name, column.name), column)
        for index, (text, code) in enumerate(pairs.items()):
            combo = self.code_combos[text] = ValueComboBox(f"Code of {text} for {factor.title}")
            combo.setPlaceholderText("Choose…")
            combo.set_items(items, code)
            combo.setFixedWidth(combo.fontMetrics().horizontalAdvance("missing") + 36)
            label = ElidedLabel(text)
            label.setFixedWidth(_LABEL_WIDTH)
            label.setAlignment(Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter)
            pair = create_hbox(label, create_label("→", "muted"), combo, None, spacing=4)
            self._codes_grid.addLayout(pair, *divmod(index, _PAIRS_PER_ROW))
        for index in range(_PAIRS_PER_ROW):
            self._codes_grid.setColumnStretch(index, 1)
