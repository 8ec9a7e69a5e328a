"""Dialogs that add a preprocessing step: merge, set missing, filter, impute, bin or combine."""

from __future__ import annotations

from PySide6.QtWidgets import QCheckBox, QLineEdit, QSpinBox, QWidget

from cardiorules.data.column import Column
from cardiorules.data.schema import ColumnType
from cardiorules.errors import UserError
from cardiorules.io.parsing.numbers import format_number_label
from cardiorules.preprocessing.descriptive_statistics import MAX_CATEGORIES
from cardiorules.preprocessing.prepare import PreparedData
from cardiorules.preprocessing.roles import Role
from cardiorules.preprocessing.steps.base import Step
from cardiorules.preprocessing.steps.composite_outcome import (
    SCHEMES,
    THESIS_OUTCOMES,
    THESIS_SCHEMES,
    CombineOutcomes,
    is_yes_no,
    suggest_thesis_outcomes,
)
from cardiorules.preprocessing.steps.discretize import MAX_BINS, Discretize
from cardiorules.preprocessing.steps.impute import ALL_PREDICTORS, ImputeMissing
from cardiorules.preprocessing.steps.rows import DropRows, KeepRows
from cardiorules.preprocessing.steps.values import MakeMissing, MergeValues
from cardiorules_app.gui.dialogs.base import StepDialog
from cardiorules_app.gui.dialogs.fields import (
    MAX_LIST_ITEMS,
    CheckableList,
    ColumnComboBox,
    count_distinct_values,
    create_line_edit,
    parse_number_list,
    parse_optional_number,
)
from cardiorules_app.gui.state.dataset import DatasetModel
from cardiorules_app.gui.widgets.inputs import NumberEdit, ValueComboBox
from cardiorules_app.gui.widgets.text import create_label, with_accessible_name

_MANUAL = "typed"


class MergeValuesDialog(StepDialog):
    def __init__(
        self, parent: QWidget, dataset_model: DatasetModel, selected_name: str | None
    ) -> None:
        explanation = "Tick the values that mean the same, and name them. Tick one to rename it."
        super().__init__(parent, dataset_model, "Merge values", explanation, "Merge")
        columns = [
            column
            for column in _list_selectable_columns(self._prepared)
            if not _is_continuous(column)
        ]
        self.attribute_combo, self.value_list = (
            ColumnComboBox(columns, selected_name),
            CheckableList("Values"),
        )
        self.name_edit = create_line_edit("New name", "disease")
        self._add_rows(
            ("Attribute", self.attribute_combo),
            ("Values", self.value_list),
            ("New name", self.name_edit),
        )
        self.attribute_combo.value_selected.connect(
            lambda: self.value_list.set_column_values(self.attribute_combo.column)
        )
        self.value_list.set_column_values(self.attribute_combo.column)

    def _build_step(self) -> Step:
        return MergeValues(
            self.attribute_combo.column_name,
            self.value_list.checked_values,
            self.name_edit.text().strip(),
        )


class _ValueOrRangeDialog(StepDialog):
    """Shows a list of values for a categorical attribute and number fields for a continuous one."""

    def _add_value_rows(
        self, selected_name: str | None, list_label: str, *edits: QLineEdit
    ) -> None:
        self.attribute_combo = ColumnComboBox(
            _list_selectable_columns(self._prepared), selected_name
        )
        self.value_list, self._edits = CheckableList("Values"), edits
        self._add_rows(
            ("Attribute", self.attribute_combo),
            (list_label, self.value_list),
            *((edit.accessibleName(), edit) for edit in edits),
        )
        self.attribute_combo.value_selected.connect(self._refresh_view)
        self._refresh_view()

    def _refresh_view(self) -> None:
        is_continuous = _is_continuous(self.attribute_combo.column)
        self.value_list.set_column_values(None if is_continuous else self.attribute_combo.column)
        self._form.setRowVisible(self.value_list, not is_continuous)
        for edit in self._edits:
            edit.clear()
            self._form.setRowVisible(edit, is_continuous)
        self.fit_to_contents()


class MissingValuesDialog(_ValueOrRangeDialog):
    def __init__(
        self, parent: QWidget, dataset_model: DatasetModel, selected_name: str | None
    ) -> None:
        explanation = "For codes that stand for “not measured”, and values that cannot be right."
        super().__init__(parent, dataset_model, "Make values missing", explanation, "Make missing")
        self.exact_values_edit = create_line_edit("Equal to", "0, 999")
        self.below_edit, self.above_edit = NumberEdit("Below"), NumberEdit("Above")
        self._add_value_rows(
            selected_name, "Values", self.exact_values_edit, self.below_edit, self.above_edit
        )

    def _build_step(self) -> Step:
        values = (
            *self.value_list.checked_values,
            *map(format_number_label, parse_number_list(self.exact_values_edit.text())),
        )
        limits = (parse_optional_number(edit.text()) for edit in (self.below_edit, self.above_edit))
        return MakeMissing(self.attribute_combo.column_name, values, *limits)


class RowFilterDialog(_ValueOrRangeDialog):
    def __init__(
        self, parent: QWidget, dataset_model: DatasetModel, selected_name: str | None
    ) -> None:
        explanation = (
            "Study only some of the patients. A row whose value is missing never meets the "
            "condition. The file is not changed."
        )
        super().__init__(parent, dataset_model, "Choose a subgroup", explanation, "Apply")
        self.action_combo = ValueComboBox("Keep or leave out")
        actions = (
            (False, "Keep only the rows where…", ""),
            (True, "Leave out the rows where…", ""),
        )
        self.action_combo.set_items(actions, False)
        self._form.addRow("Rows", self.action_combo)
        self._add_value_rows(
            selected_name, "Is one of", NumberEdit("Is at least"), NumberEdit("Is at most")
        )
        for edit in self._edits:
            edit.setPlaceholderText("no limit")

    def _build_step(self) -> Step:
        limits = (parse_optional_number(edit.text()) for edit in self._edits)
        step_type = DropRows if self.action_combo.value else KeepRows
        return step_type(self.attribute_combo.column_name, self.value_list.checked_values, *limits)


class ImputationDialog(StepDialog):
    def __init__(
        self, parent: QWidget, dataset_model: DatasetModel, selected_name: str | None
    ) -> None:
        explanation = (
            "Every method copes with gaps, so filling them is optional. A median or mean is worked "
            "out in each run from the training rows alone, so the table here keeps its gaps."
        )
        super().__init__(parent, dataset_model, "Fill gaps", explanation, "Fill")
        prepared = self._prepared
        columns = (prepared.table[name] for name in prepared.get_column_names(Role.PREDICTOR))
        self.attribute_combo = ColumnComboBox(
            (column for column in columns if column.missing_count), selected_name, "Every predictor"
        )
        self.strategy_combo = ValueComboBox("Fill with")
        self.value_edit = create_line_edit("Value")
        self._add_rows(
            ("Attribute", self.attribute_combo),
            ("Fill with", self.strategy_combo),
            ("Value", self.value_edit),
        )
        self.attribute_combo.value_selected.connect(self._refresh_view)
        self.strategy_combo.value_selected.connect(self._refresh_view)
        self._refresh_view()

    def _refresh_view(self) -> None:
        column = self.attribute_combo.column
        if column is None:
            strategies = {
                strategy: f"The {strategy}; for labels, the commonest"
                for strategy in ("median", "mean")
            }
        elif column.type.is_ordered:
            strategies = {
                "median": "The median",
                "mean": "The mean",
                _MANUAL: "A value that I type",
            }
        else:
            strategies = {"median": "The commonest value", _MANUAL: "A value that I type"}
        current = self.strategy_combo.value if self.strategy_combo.value in strategies else "median"
        self.strategy_combo.set_items(
            ((strategy, text, "") for strategy, text in strategies.items()), current
        )
        self._form.setRowVisible(self.value_edit, current == _MANUAL)
        self.fit_to_contents()

    def _build_step(self) -> Step:
        name = (
            ALL_PREDICTORS
            if self.attribute_combo.column is None
            else self.attribute_combo.column_name
        )
        if self.strategy_combo.value == _MANUAL:
            return ImputeMissing(name, self.value_edit.text().strip())
        return ImputeMissing(name, by=str(self.strategy_combo.value))


class BinningDialog(StepDialog):
    _STRATEGIES = (
        (_MANUAL, "At limits that I type", ""),
        ("width", "Equal width", "The range is cut into equal parts."),
        ("frequency", "Equal frequency", "Each band holds about as many patients."),
        (
            "mdl",
            "Where the outcome changes (MDL)",
            "Fayyad and Irani’s method. It may find no cut.",
        ),
    )

    def __init__(
        self, parent: QWidget, dataset_model: DatasetModel, selected_name: str | None
    ) -> None:
        explanation = "Turn a measurement into a few bands, such as age groups."
        super().__init__(parent, dataset_model, "Cut into bands", explanation, "Cut")
        columns = self._prepared.table.columns
        numeric = (
            column
            for column in columns
            if column.type is ColumnType.NUMERIC and count_distinct_values(column) > 2
        )
        self.attribute_combo = ColumnComboBox(numeric, selected_name, "Every numeric predictor")
        self.strategy_combo = ValueComboBox("Where to cut")
        self.bin_edges_edit = create_line_edit("Limits", "50, 60, 70")
        self.upward_checkbox = QCheckBox("A value on a limit goes in the higher band")
        self.bin_count_spinbox = with_accessible_name(
            QSpinBox(minimum=2, maximum=MAX_BINS, value=Discretize.count), "Bands"
        )
        self.preview_label = create_label("", "muted", wrap=True)
        self._add_rows(
            ("Attribute", self.attribute_combo),
            ("Where to cut", self.strategy_combo),
            ("Limits", self.bin_edges_edit),
            ("", self.upward_checkbox),
            ("Bands", self.bin_count_spinbox),
        )
        self._form.addRow(self.preview_label)
        for signal in (
            self.attribute_combo.value_selected,
            self.strategy_combo.value_selected,
            self.bin_edges_edit.textChanged,
            self.upward_checkbox.toggled,
        ):
            signal.connect(self._refresh_view)
        self._refresh_view()

    def _refresh_view(self) -> None:
        strategies = self._STRATEGIES[self.attribute_combo.column is None :]
        current = self.strategy_combo.value
        self.strategy_combo.set_items(
            strategies,
            current
            if any(strategy == current for strategy, _, _ in strategies)
            else strategies[0][0],
        )
        is_manual = self.strategy_combo.value == _MANUAL
        self._form.setRowVisible(self.bin_edges_edit, is_manual)
        self._form.setRowVisible(self.upward_checkbox, is_manual)
        self._form.setRowVisible(
            self.bin_count_spinbox, self.strategy_combo.value in ("width", "frequency")
        )
        try:
            step = self._build_step()
        except UserError as error:
            self.preview_label.setText(str(error))
        else:
            self.preview_label.setText(
                "The limits are learned in each run from the training rows alone, so the table "
                "here keeps its numbers."
                if step.requires_fit
                else f"Bands:  {'   |   '.join(step.labels)}"
            )
        self.fit_to_contents()

    def _build_step(self) -> Discretize:
        name = (
            ALL_PREDICTORS
            if self.attribute_combo.column is None
            else self.attribute_combo.column_name
        )
        if self.strategy_combo.value == "mdl":
            return Discretize(name, by="mdl")
        if self.strategy_combo.value != _MANUAL:
            return Discretize(
                name, by=str(self.strategy_combo.value), count=self.bin_count_spinbox.value()
            )
        if not (limits := parse_number_list(self.bin_edges_edit.text())):
            raise UserError("Type at least one limit.")
        return Discretize(name, tuple(sorted(set(limits))), upward=self.upward_checkbox.isChecked())


class CombineOutcomesDialog(StepDialog):
    def __init__(
        self, parent: QWidget, dataset_model: DatasetModel, selected_name: str | None
    ) -> None:
        explanation = (
            "Make one class from several yes/no outcomes. It becomes the outcome of the study, and "
            "the columns that went into it are not predictors."
        )
        super().__init__(parent, dataset_model, "Combine outcomes", explanation, "Combine")
        prepared = self._prepared
        outcome_names = set(prepared.get_column_names(Role.CLASS, Role.OUTCOME))
        columns = sorted(
            filter(is_yes_no, prepared.table.columns),
            key=lambda column: column.name not in outcome_names,
        )
        self.scheme_combo, self.outcome_list = ValueComboBox("Classes"), CheckableList("Outcomes")
        self.scheme_combo.set_items(((name, title, "") for name, title in SCHEMES.items()), "any")
        self.outcome_list.set_items((column.name, column.name) for column in columns)
        self.outcome_list.set_checked_values(outcome_names)
        self.name_edit = create_line_edit("Name")
        self.name_edit.setText(CombineOutcomes.into)
        self.preview_label = create_label("", "muted", wrap=True)
        self._add_rows(("Classes", self.scheme_combo), ("Outcomes", self.outcome_list))
        self.outcome_combos = []
        suggested = suggest_thesis_outcomes([column.name for column in columns])
        for title, name in zip(THESIS_OUTCOMES, suggested, strict=True):
            combo = with_accessible_name(ColumnComboBox(columns, name, "Choose…"), title)
            combo.value_selected.connect(self._refresh_view)
            self._form.addRow(title, combo)
            self.outcome_combos.append(combo)
        self._form.addRow("Name", self.name_edit)
        self._form.addRow(self.preview_label)
        self.scheme_combo.value_selected.connect(self._refresh_view)
        self.outcome_list.checked_changed.connect(self._refresh_view)
        self._refresh_view()

    def _refresh_view(self) -> None:
        is_thesis_scheme = self.scheme_combo.value in THESIS_SCHEMES
        self._form.setRowVisible(self.outcome_list, not is_thesis_scheme)
        for combo in self.outcome_combos:
            self._form.setRowVisible(combo, is_thesis_scheme)
        try:
            attribute = self._build_step().attribute
            self.preview_label.setText(
                f"Classes: {'; '.join(map(attribute.describe_value, attribute.values))}"
            )
        except UserError as error:
            self.preview_label.setText(str(error))
        self.fit_to_contents()

    def _build_step(self) -> CombineOutcomes:
        columns = self.outcome_list.checked_values
        if self.scheme_combo.value in THESIS_SCHEMES:
            columns = tuple(combo.column_name for combo in self.outcome_combos)
        return CombineOutcomes(columns, str(self.scheme_combo.value), self.name_edit.text().strip())


def _is_continuous(column: Column | None) -> bool:
    return (
        column is not None
        and column.type is ColumnType.NUMERIC
        and count_distinct_values(column) > 2 * MAX_CATEGORIES
    )


def _list_selectable_columns(prepared: PreparedData) -> list[Column]:
    """Return the columns whose values a step may name.

    Identifiers, free text and dates are excluded, because those values are written to the log.
    """
    sensitive_names = set(prepared.get_column_names(Role.IDENTIFIER, Role.TEXT, Role.DATE))
    return [
        column
        for column in prepared.table.columns
        if column.name not in sensitive_names
        and (column.type is ColumnType.NUMERIC or len(column.levels) <= MAX_LIST_ITEMS)
    ]
