"""Preprocessing actions shared by the Prepare button and the Data menu."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

from PySide6.QtWidgets import QDialog, QMenu, QWidget

from cardiorules.io.writers import write_table
from cardiorules.preprocessing.prepare import PreparedData
from cardiorules.preprocessing.roles import Role
from cardiorules.preprocessing.steps.composite_outcome import is_yes_no
from cardiorules.preprocessing.steps.rows import DropDuplicates
from cardiorules_app.gui.dialogs.base import require_prepared_data
from cardiorules_app.gui.dialogs.clinical_coding import CodingDialog
from cardiorules_app.gui.dialogs.formula import FormulaDialog
from cardiorules_app.gui.dialogs.labels import LabelDialog
from cardiorules_app.gui.dialogs.read_options import ReadOptionsDialog
from cardiorules_app.gui.dialogs.steps import (
    BinningDialog,
    CombineOutcomesDialog,
    ImputationDialog,
    MergeValuesDialog,
    MissingValuesDialog,
    RowFilterDialog,
)
from cardiorules_app.gui.state.dataset import DatasetModel
from cardiorules_app.gui.widgets.actions import CommandAction
from cardiorules_app.gui.widgets.file_dialogs import choose_save_path

_SAVE_FORMATS = {".arff": "ARFF, for WEKA", ".csv": "CSV"}


class PreprocessingActions:
    def __init__(
        self,
        parent: QWidget,
        dataset_model: DatasetModel,
        get_selected_name: Callable[[], str | None],
    ) -> None:
        self._parent, self._dataset_model = parent, dataset_model

        def create_action(
            text: str,
            callback: Callable[[], object],
            explanation: str,
            get_error: Callable[[PreparedData], str | None] = lambda _: None,
        ) -> CommandAction:
            action = CommandAction(
                parent,
                text,
                callback,
                explanation,
                get_disabled_reason=lambda: (
                    "Open a file first."
                    if dataset_model.prepared is None
                    else get_error(dataset_model.prepared)
                ),
            )
            action.update_enabled()
            dataset_model.changed.connect(action.update_enabled)
            return action

        def make_opener(
            dialog_type: Callable[[QWidget, DatasetModel, str | None], QDialog],
        ) -> Callable[[], None]:
            return lambda: dialog_type(parent, dataset_model, get_selected_name()).open()

        self.read_options_action = create_action(
            "How the file was &read…",
            self._show_read_options,
            "The sheet, header, separator and encoding, and what counts as missing.",
        )
        self._action_groups = (
            (
                create_action(
                    "&Labels and unit…",
                    make_opener(LabelDialog),
                    "Name a column and its values as a clinician would.",
                ),
                create_action(
                    "&Merge values…", make_opener(MergeValuesDialog), "Join or rename values."
                ),
                create_action(
                    "Make &values missing…",
                    make_opener(MissingValuesDialog),
                    "For codes such as 0 or 999.",
                ),
                create_action(
                    "Cut into &bands…", make_opener(BinningDialog), "Turn numbers into ranges."
                ),
                create_action(
                    "&Fill gaps…",
                    make_opener(ImputationDialog),
                    "Replace missing values.",
                    _get_imputation_error,
                ),
            ),
            (
                create_action(
                    "Choose a sub&group…",
                    make_opener(RowFilterDialog),
                    "Keep or leave out some of the rows.",
                ),
                create_action(
                    "&Drop duplicate rows",
                    partial(
                        dataset_model.update_config,
                        lambda config: config.with_steps(DropDuplicates()),
                    ),
                    "Keep only the first of rows that are the same.",
                    _get_deduplication_error,
                ),
            ),
            (
                create_action(
                    "Com&pute a column…",
                    make_opener(FormulaDialog),
                    "BMI, eGFR, an age or a formula of your own.",
                ),
                create_action(
                    "&Clinical coding…",
                    make_opener(CodingDialog),
                    "Code age, lipids, pressure and history by the thesis’s table.",
                ),
                create_action(
                    "Combine &outcomes…",
                    make_opener(CombineOutcomesDialog),
                    "Make one class from several yes/no outcomes.",
                    _get_combine_error,
                ),
            ),
            (
                self.read_options_action,
                create_action(
                    "&Save prepared table…",
                    self._save_table,
                    "The cohort’s predictors and outcome, as ARFF or CSV. What is learned from "
                    "training rows is left undone.",
                    lambda prepared: prepared.cohort_error,
                ),
            ),
        )

    @property
    def step_actions(self) -> list[CommandAction]:
        """The actions that append a step: all but the last group, which concerns files."""
        return [action for group in self._action_groups[:-1] for action in group]

    def add_to_menu(self, menu: QMenu) -> None:
        for group in self._action_groups:
            menu.addSeparator()
            menu.addActions(group)

    def _show_read_options(self) -> None:
        if (source := require_prepared_data(self._dataset_model).data.source) is not None:
            ReadOptionsDialog(self._parent, self._dataset_model, source).open()

    def _save_table(self) -> None:
        prepared, source_path = require_prepared_data(self._dataset_model), self._dataset_model.path
        stem = f"{source_path.name.partition('.')[0]}-prepared" if source_path else "prepared"
        if path := choose_save_path(self._parent, "Save the prepared table", stem, _SAVE_FORMATS):
            self._dataset_model.task_runner.submit_save(
                "the table", lambda: write_table(prepared.export_table, path)
            )


def _get_imputation_error(prepared: PreparedData) -> str | None:
    has_missing = any(
        prepared.table[name].missing_count for name in prepared.get_column_names(Role.PREDICTOR)
    )
    return None if has_missing else "No predictor has a missing value."


def _get_deduplication_error(prepared: PreparedData) -> str | None:
    if DropDuplicates() in prepared.data_config.steps:
        return "They have been dropped."
    return None if prepared.duplicates.count else "No row is a duplicate."


def _get_combine_error(prepared: PreparedData) -> str | None:
    binary_columns = filter(is_yes_no, prepared.table.columns)
    has_two = next(binary_columns, None) is not None and next(binary_columns, None) is not None
    return None if has_two else "This needs two columns of yes and no, or of 1 and 0."
