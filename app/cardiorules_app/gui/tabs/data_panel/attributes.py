"""The attribute table and the detail view of the selected attribute."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

from PySide6.QtCore import QSignalBlocker, Signal
from PySide6.QtWidgets import QGridLayout, QHeaderView, QLineEdit, QWidget

from cardiorules.data.column import MISSING, Column
from cardiorules.data.schema import ColumnType
from cardiorules.data.survival_outcome import SurvivalOutcome
from cardiorules.preprocessing.config import DataConfig
from cardiorules.preprocessing.prepare import PreparedData
from cardiorules.preprocessing.roles import Role
from cardiorules.preprocessing.steps.values import ChangeType
from cardiorules.reporting.charts.base import Chart
from cardiorules.reporting.charts.distributions import build_attribute_chart
from cardiorules.reporting.charts.follow_up import build_attribute_curves, build_incidence_chart
from cardiorules.reporting.tables.attributes import build_attribute_table
from cardiorules.reporting.tables.base import Table
from cardiorules_app.gui.dialogs.base import append_step, require_prepared_data
from cardiorules_app.gui.state.dataset import DatasetModel
from cardiorules_app.gui.widgets.chart_view import ChartView, register_chart_export
from cardiorules_app.gui.widgets.inputs import ComboItem, ValueComboBox
from cardiorules_app.gui.widgets.layouts import create_vbox
from cardiorules_app.gui.widgets.table_view import TableView
from cardiorules_app.gui.widgets.text import (
    create_button,
    create_label,
    format_tooltip,
    with_accessible_name,
)

_MAX_SHORT_NAME_LENGTH = 24
_PATIENT_ID = "patient"
_MULTI_SELECTION_ROLES: tuple[ComboItem, ...] = (
    (Role.PREDICTOR, "Predictor", "Rules may use it."),
    (Role.OUTCOME, "Other outcome", "Never a predictor, and counted in the cohort table."),
    (Role.REMOVED, "Removed", "Left out of the study."),
)
_SINGLE_SELECTION_ROLES: tuple[ComboItem, ...] = (
    (Role.CLASS, "Outcome (class)", "What the rules predict."),
    (_PATIENT_ID, "Patient ID", "Rows with the same value stay together in every split."),
)


class AttributeView(TableView):
    """The attribute table, with a search box and Remove and Restore buttons."""

    selection_changed = Signal()
    """Emitted when the selection or the data of the selected attributes changes."""

    def __init__(self, dataset_model: DatasetModel) -> None:
        remove_button = create_button("Remove", self._remove_selected, "link")
        restore_button = create_button("Restore", self._restore_selected, "link")
        search_edit = with_accessible_name(
            QLineEdit(placeholderText="Search attributes"), "Search attributes"
        )
        search_edit.setProperty("role", "small")
        # The button is slow to create, as its icon loads every image plugin.
        search_edit.textChanged.connect(lambda: search_edit.setClearButtonEnabled(True))
        search_edit.setToolTip(format_tooltip("Find attributes by name, label or role"))
        super().__init__(
            dataset_model.task_runner,
            Table("Attributes", (), 0),
            remove_button,
            restore_button,
            wrap=False,
        )
        self._dataset_model, self.remove_button, self.restore_button = (
            dataset_model,
            remove_button,
            restore_button,
        )
        self.grid.selectionModel().selectionChanged.connect(self._update_buttons)
        self._names: tuple[str, ...] = ()
        self.search_edit = search_edit
        self.replace_title(search_edit)
        search_edit.textChanged.connect(self._refresh_view)
        dataset_model.opened.connect(self._reset_view)
        dataset_model.changed.connect(self._refresh_view)

    @property
    def current_name(self) -> str | None:
        names = self.get_selected_names()
        return names[0] if names else None

    def get_selected_names(self) -> list[str]:
        row_indices = self.grid.table.get_source_indices()[self.grid.get_selected_rows()]
        return [self._names[row] for row in row_indices]

    def select_attribute(self, name: str) -> None:
        self.grid.select_source_row(self._names.index(name))

    def _reset_view(self) -> None:
        with QSignalBlocker(self.search_edit):
            self.search_edit.clear()
        self.grid.clearSelection()

    def _refresh_view(self, *_: object) -> None:
        if (prepared := self._dataset_model.prepared) is None:
            return
        previous_name, header = self.current_name, self.grid.horizontalHeader()
        sorting = header.sortIndicatorSection(), header.sortIndicatorOrder()
        scroll_offset = self.grid.verticalScrollBar().value() if previous_name else 0
        self._names = prepared.table.column_names
        matches = _search_attributes(prepared, self.search_edit.text())
        self.set_table(build_attribute_table(prepared).take(matches))
        self.grid.set_muted_rows(_list_unused_indices(prepared))
        # Stretch the last column to fit, unless long names would leave it no width.
        has_short_names = max(map(len, self._names), default=0) <= _MAX_SHORT_NAME_LENGTH
        mode = (
            QHeaderView.ResizeMode.Stretch
            if has_short_names
            else QHeaderView.ResizeMode.Interactive
        )
        header.setSectionResizeMode(header.count() - 1, mode)
        if previous_name:
            header.setSortIndicator(*sorting)
        self.grid.verticalScrollBar().setValue(scroll_offset)
        listed_names = [self._names[index] for index in matches]
        predictors = (name for name in listed_names if prepared.roles[name] is Role.PREDICTOR)
        if previous_name and previous_name in listed_names:
            self.select_attribute(previous_name)
        elif listed_names:
            self.select_attribute(next(predictors, listed_names[0]))
        self._update_buttons()

    def _filter_selected_names(self, *, is_predictor: bool) -> list[str]:
        roles = self._dataset_model.prepared.roles if self._dataset_model.prepared else {}
        return [
            name
            for name in self.get_selected_names()
            if roles.get(name, Role.CLASS) is not Role.CLASS
            and (roles[name] is Role.PREDICTOR) == is_predictor
        ]

    def _update_buttons(self) -> None:
        removable, restorable = (
            self._filter_selected_names(is_predictor=True),
            self._filter_selected_names(is_predictor=False),
        )
        self.remove_button.setEnabled(bool(removable))
        self.remove_button.setToolTip(
            format_tooltip(
                "Leave the selected attributes out of the study. The file is not changed."
                if removable
                else "Select a predictor first. The outcome cannot be removed."
            )
        )
        self.restore_button.setEnabled(bool(restorable))
        self.restore_button.setToolTip(
            format_tooltip(
                "Use the selected attributes as predictors."
                if restorable
                else "Select an attribute that is left out first."
            )
        )

        if (
            self._dataset_model.prepared is not None
            and self._names == self._dataset_model.prepared.table.column_names
        ):
            self.selection_changed.emit()

    def _remove_selected(self) -> None:
        self._dataset_model.update_config(
            lambda config: config.with_removed(*self._filter_selected_names(is_predictor=True))
        )

    def _restore_selected(self) -> None:
        self._dataset_model.update_config(
            lambda config: config.with_restored(*self._filter_selected_names(is_predictor=False))
        )


class AttributeDetail(QWidget):
    """The distribution chart and the type and role editors of the selected attribute."""

    def __init__(self, dataset_model: DatasetModel, attribute_view: AttributeView) -> None:
        super().__init__()
        self._dataset_model, self._attribute_view = dataset_model, attribute_view
        self._chart_inputs: tuple[object, ...] = ()
        self.chart_view = ChartView(
            dataset_model.task_runner, Chart("", lambda figure, palette: None)
        )
        register_chart_export(self, dataset_model.task_runner, lambda: self.chart_view.canvas.chart)
        self.type_combo, self.role_combo = ValueComboBox("Type"), ValueComboBox("Role")
        self.type_combo.value_selected.connect(self._change_type)
        self.role_combo.value_selected.connect(self._change_role)
        self.chart_combo = ValueComboBox("Chart")
        self.chart_combo.set_items(
            ((True, "Curves", "The risk over time."), (False, "Counts", "The values.")), True
        )
        self.chart_combo.value_selected.connect(self._refresh_view)
        controls = QGridLayout()
        controls.setSpacing(4)
        controls.addWidget(create_label("Type"), 0, 0)
        controls.addWidget(self.type_combo, 0, 1)
        controls.addWidget(create_label("Role"), 1, 0)
        controls.addWidget(self.role_combo, 1, 1)
        self._chart_label = create_label("Chart")
        controls.addWidget(self._chart_label, 2, 0)
        controls.addWidget(self.chart_combo, 2, 1)
        controls.setColumnStretch(1, 1)
        self.setLayout(
            create_vbox(controls, self.chart_view, stretch_item=self.chart_view, spacing=6)
        )
        attribute_view.selection_changed.connect(self._refresh_view)

    def _refresh_view(self) -> None:
        prepared, name = (
            require_prepared_data(self._dataset_model),
            self._attribute_view.current_name,
        )
        is_multiple = len(self._attribute_view.get_selected_names()) > 1
        self.type_combo.setEnabled(name is not None and not is_multiple)
        self.type_combo.setToolTip(
            format_tooltip("Select one attribute to change its type." * is_multiple)
        )
        if name is None:
            self.role_combo.setEnabled(False)
            return
        column, role = prepared.table[name], prepared.roles[name]
        self.type_combo.set_items(
            ((column_type, column_type.capitalize(), "") for column_type in ColumnType), column.type
        )
        roles = list(
            _MULTI_SELECTION_ROLES
            if is_multiple
            else (*_MULTI_SELECTION_ROLES, *_SINGLE_SELECTION_ROLES)
        )
        current = _PATIENT_ID if role is Role.IDENTIFIER and name == prepared.patient_id else role
        if all(current != value for value, _, _ in roles):
            roles.append((current, role.capitalize(), "Found from its name and values."))
        self.role_combo.set_items(roles, current)
        is_locked = role is Role.CLASS and not is_multiple
        self.role_combo.setEnabled(not is_locked)
        self.role_combo.setToolTip(
            format_tooltip("To change this, choose another outcome first." * is_locked)
        )
        self._refresh_chart(prepared, column)

    def _refresh_chart(self, prepared: PreparedData, column: Column) -> None:
        """Show curves over time where they apply, and otherwise the distribution of `column`."""
        is_censored = prepared.follow_up_columns is not None
        has_curves = is_censored and prepared.cohort_error is None
        has_curves &= prepared.roles[column.name] in (Role.PREDICTOR, Role.REMOVED, Role.CLASS)
        self._chart_label.setVisible(has_curves)
        self.chart_combo.setVisible(has_curves)
        is_curve_shown = has_curves and bool(self.chart_combo.value)
        # Counts by status would suggest risks that ignore the length of follow-up.
        outcome = None if is_censored else prepared.outcome
        inputs = (column, outcome, prepared.event, prepared.cohort if is_curve_shown else None)
        if inputs != self._chart_inputs:
            self._chart_inputs = inputs
            self.chart_view.set_chart(
                _build_curve_chart(prepared, column)
                if is_curve_shown
                else build_attribute_chart(column, outcome, None if is_censored else prepared.event)
            )

    def _change_type(self, column_type: str) -> None:
        prepared, name = (
            require_prepared_data(self._dataset_model),
            self._attribute_view.current_name,
        )
        if name is None or ColumnType(column_type) is prepared.table[name].type:
            return

        def apply_change(config: DataConfig) -> DataConfig:
            # Replace a trailing ChangeType of this column, so that reverting is lossless.
            last_step = config.steps[-1] if config.steps else None
            if isinstance(last_step, ChangeType) and last_step.column == name:
                config = replace(config, steps=config.steps[:-1])
                is_unmodified = not any(name in step.inputs_by_output for step in config.steps)
                if (
                    is_unmodified
                    and name in prepared.data
                    and prepared.data[name].type == column_type
                ):
                    return config
            return append_step(prepared, config, ChangeType(name, str(column_type)))

        self._dataset_model.update_config(apply_change)

    def _change_role(self, role: str) -> None:
        prepared, name = (
            require_prepared_data(self._dataset_model),
            self._attribute_view.current_name,
        )
        names = [
            n for n in self._attribute_view.get_selected_names() if n != prepared.data_config.class_
        ]
        if name is None or not names:
            return
        updates: dict[str, Callable[[DataConfig], DataConfig]] = {
            Role.PREDICTOR: lambda config: config.with_restored(*names),
            Role.OUTCOME: lambda config: config.with_outcomes(*names),
            Role.REMOVED: lambda config: config.with_removed(*names),
            Role.CLASS: lambda config: config.with_class(name),
            _PATIENT_ID: lambda config: config.with_id(name),
        }
        if role in updates:
            self._dataset_model.update_config(updates[role])


def _search_attributes(prepared: PreparedData, query: str) -> list[int]:
    """Return the indices of the columns whose name, label or role has every word of `query`."""
    words = query.casefold().split()
    texts = (
        f"{column.name} {column.attribute.label or ''} {prepared.roles[column.name]}".casefold()
        for column in prepared.table.columns
    )
    return [index for index, text in enumerate(texts) if all(word in text for word in words)]


def _list_unused_indices(prepared: PreparedData) -> list[int]:
    """Return the indices of the columns that the study does not use, or that are empty."""
    used_names: set[str | None] = set()
    if (columns := prepared.follow_up_columns) is not None:
        used_names.update(columns.event.time_names)
        used_names.add(columns.competing.status if columns.competing else None)
    return [
        index
        for index, name in enumerate(prepared.table.column_names)
        if (
            prepared.roles[name] not in (Role.PREDICTOR, Role.CLASS, Role.COMPARATOR)
            and name not in used_names
        )
        or prepared.table[name].missing_count == len(prepared.table)
    ]


def _build_curve_chart(prepared: PreparedData, column: Column) -> Chart:
    cohort, status = prepared.cohort, prepared.outcome
    assert status is not None and isinstance(cohort.outcome, SurvivalOutcome)
    if column.name == status.name:
        return replace(build_incidence_chart(cohort.outcome, cohort.weights), note="")
    column = column.take(status.codes != MISSING) if status.missing_count else column
    return build_attribute_curves(column, cohort)
