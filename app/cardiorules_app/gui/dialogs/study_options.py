"""Dialogs for the Dask cluster address, the cost matrix and the methods to compare."""

from __future__ import annotations

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QCheckBox, QLineEdit, QTableWidget, QTableWidgetItem, QWidget

from cardiorules.errors import UserError
from cardiorules.models.registry import METHODS
from cardiorules.reporting.charts.base import elide_label
from cardiorules.study.comparison import DEFAULT_RUN_COUNT
from cardiorules.study.validation import build_config, drop_inapplicable
from cardiorules_app.gui.controllers.study import StudyController
from cardiorules_app.gui.state.settings import SettingsModel
from cardiorules_app.gui.widgets.dialog import Dialog
from cardiorules_app.gui.widgets.inputs import format_number_input, parse_number_input
from cardiorules_app.gui.widgets.layouts import create_vbox, resize_within_screen
from cardiorules_app.gui.widgets.text import (
    create_label,
    escape_mnemonics,
    format_tooltip,
    with_accessible_name,
)

_CELL_WIDTH = 150


class ClusterDialog(Dialog):
    def __init__(self, parent: QWidget, study_controller: StudyController) -> None:
        address_edit = with_accessible_name(
            QLineEdit(study_controller.cluster_address), "Scheduler address"
        )
        address_edit.setPlaceholderText("tcp://scheduler:8786")
        super().__init__(
            parent,
            "Use a cluster",
            "Give the address of a Dask scheduler. Each study will send the patients’ data there, "
            "so use only one that may hold it. Leave it empty to work on this computer. The "
            "address is forgotten when the window closes.",
            address_edit,
            lambda: study_controller.set_cluster_address(address_edit.text().strip()),
        )


class CostMatrixDialog(Dialog):
    def __init__(self, parent: QWidget, settings_model: SettingsModel) -> None:
        names = list(map(elide_label, settings_model.classes))
        table = with_accessible_name(
            QTableWidget(len(names), len(names)), "Costs, by true class and predicted class"
        )
        table.setHorizontalHeaderLabels([f"Predicted {name}" for name in names])
        table.setVerticalHeaderLabels([f"Truly {name}" for name in names])
        costs = settings_model.options.get("costs")
        for true_index in range(len(names)):
            for predicted_index in range(len(names)):
                cost = (
                    costs[true_index][predicted_index]
                    if costs
                    else int(true_index != predicted_index)
                )
                table.setItem(
                    true_index, predicted_index, QTableWidgetItem(format_number_input(cost))
                )
        table.setTabKeyNavigation(False)
        table.horizontalHeader().setDefaultSectionSize(_CELL_WIDTH)
        table.horizontalHeader().setTextElideMode(Qt.TextElideMode.ElideMiddle)
        explanation = (
            "Each row is a patient’s true class, and each column is the model’s answer. "
            "Type how bad each mistake is; only the proportions matter."
        )
        super().__init__(parent, "Cost matrix", explanation, table, self._apply_costs)
        self._settings_model, self.cost_table = settings_model, table
        table_width = table.horizontalHeader().length() + table.verticalHeader().sizeHint().width()
        resize_within_screen(
            self, min(900, table_width + 60), min(600, table.verticalHeader().length() + 200)
        )

    def _apply_costs(self) -> None:
        # Clearing the current cell commits an edit in progress.
        self.cost_table.setCurrentCell(-1, -1)
        model, indices = self.cost_table.model(), range(self.cost_table.rowCount())
        costs = [
            [parse_number_input(model.index(row, column).data() or "") for column in indices]
            for row in indices
        ]
        options = drop_inapplicable({"method": self._settings_model.method.name, "costs": costs})
        self._settings_model.set_options(costs=build_config(options).decision.costs)


class CompareMethodsDialog(Dialog):
    def __init__(
        self, parent: QWidget, settings_model: SettingsModel, study_controller: StudyController
    ) -> None:
        layout = create_vbox(spacing=4)
        explanation = (
            f"Each method is tested on the same {DEFAULT_RUN_COUNT} splits, with those of your "
            "settings that apply to it."
        )
        super().__init__(
            parent, "Compare methods", explanation, layout, self._start_comparison, "Compare"
        )
        self._study_controller = study_controller
        self.checkboxes: dict[str, QCheckBox] = {}
        prepared = settings_model.dataset_model.prepared
        has_times = prepared is not None and prepared.follow_up_columns is not None
        for name, method in METHODS.items():
            if not method.predicts or (method.needs_times and not has_times):
                continue
            is_available = settings_model.has_event or not method.needs_event
            warning = (
                settings_model.get_method_warning(name)
                if is_available
                else "Choose the event first."
            )
            checkbox = self.checkboxes[name] = QCheckBox(escape_mnemonics(method.title))
            checkbox.setEnabled(is_available)
            checkbox.setChecked(warning is None)
            checkbox.setToolTip(format_tooltip(method.summary))
            layout.addWidget(checkbox)
            if warning:
                layout.addWidget(create_label(warning, "muted", wrap=True))
        layout.addStretch()

    def _start_comparison(self) -> None:
        method_names = [name for name, checkbox in self.checkboxes.items() if checkbox.isChecked()]
        if len(method_names) < 2:
            raise UserError("Tick at least two methods.")
        self._study_controller.start_comparison(method_names)
