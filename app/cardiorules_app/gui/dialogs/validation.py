"""Modeless dialog that validates a model on a file with outcomes, and recalibrates a copy."""

from __future__ import annotations

from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QDialog, QTabWidget, QWidget

from cardiorules.data.dataset import Dataset
from cardiorules.data.follow_up import UNITS_PER_YEAR
from cardiorules.errors import UserError
from cardiorules.persistence.model_file import MODEL_SUFFIX, get_save_error, save_model
from cardiorules.prediction.predictor import Predictor
from cardiorules.preprocessing.labels import list_present_labels
from cardiorules.preprocessing.matching import ColumnMatch, match_columns
from cardiorules.preprocessing.steps.coding import can_supply_factor
from cardiorules.progress import Progress
from cardiorules.reporting.charts.base import Chart
from cardiorules.reporting.export.report import REPORT_FORMATS
from cardiorules.reporting.export.validation_output import save_validation_report
from cardiorules.reporting.pages.base import Block, Page
from cardiorules.reporting.pages.external_validation import build_external_pages
from cardiorules.study.external_validation import (
    ExternalValidation,
    list_file_baseline_columns,
    validate_model,
)
from cardiorules.study.recalibration import get_recalibration_error, recalibrate_model
from cardiorules.study.validation_cohort import ValidationOptions, list_outcome_inputs
from cardiorules_app.gui.dialogs.assessment import ASSESSMENT_TITLE, AssessmentDialog
from cardiorules_app.gui.dialogs.pairing import PairingDialog, filter_column_pairs
from cardiorules_app.gui.tasks import TaskRunner
from cardiorules_app.gui.widgets.export_menu import add_page_exports
from cardiorules_app.gui.widgets.file_dialogs import choose_save_path
from cardiorules_app.gui.widgets.inputs import ValueComboBox
from cardiorules_app.gui.widgets.layouts import create_hbox, create_vbox, resize_within_screen
from cardiorules_app.gui.widgets.page_view import PageView
from cardiorules_app.gui.widgets.text import (
    create_button,
    create_label,
    create_menu_button,
    format_tooltip,
)

_STUDY_ITEM = (None, "As in the study", "")


class ValidationDialog(QDialog):
    def __init__(
        self, parent: QWidget, task_runner: TaskRunner, predictor: Predictor, data: Dataset
    ) -> None:
        super().__init__(parent)
        self._path = data.source.path if data.source else Path("patients")
        self.setWindowTitle(f"Validation on {self._path.name}")
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self._task_runner, self._predictor, self._data = task_runner, predictor, data
        self._options = ValidationOptions()
        self.validation: ExternalValidation | None = None

        header = create_hbox()
        self._combos: dict[str, ValueComboBox] = {}
        choices = {
            "class_": ("Outcome", [c.name for c in data.columns if can_supply_factor(c, False)]),
            "event": ("Event", []),
        }
        if predictor.pipeline.time_scale is not None:
            choices["time"] = "Time", [c.name for c in data.columns if can_supply_factor(c, True)]
            choices["time_unit"] = "Unit", list(UNITS_PER_YEAR)
        for name, (title, values) in choices.items():
            combo = self._combos[name] = ValueComboBox(title)
            combo.setMinimumContentsLength(11)
            combo.set_items([_STUDY_ITEM, *((value, value, "") for value in values)], None)
            combo.value_selected.connect(partial(self._select_option, name))
            header.addWidget(create_label(title))
            header.addWidget(combo)
        header.addStretch()
        self.status_label = create_label("", "caution", wrap=True)
        self.tabs = QTabWidget()
        export_button, menu = create_menu_button("Export")
        self._report_action = menu.addAction("Save report…", self._save_report)
        menu.addSeparator()
        add_page_exports(menu, self.tabs.currentWidget)
        self._recalibrate_button = create_button(
            "Save recalibrated model…", self._save_recalibrated, "primary"
        )
        buttons = (
            create_button("Pair columns…", self._edit_pairs),
            create_button(f"{ASSESSMENT_TITLE}…", self._edit_assessment),
            export_button,
            self._recalibrate_button,
            create_button("Close", self.reject),
        )
        for button in buttons:
            button.setAutoDefault(False)
        footer = create_hbox(*buttons[:2], None, *buttons[2:])
        self.setLayout(
            create_vbox(
                header, self.status_label, self.tabs, footer, stretch_item=self.tabs, margin=12
            )
        )
        resize_within_screen(self, 1300, 680)
        self._update_options()

    def _select_option(self, name: str, value: str | None) -> None:
        self._update_options(**{name: value}, **({"event": None} if name == "class_" else {}))

    def _update_options(self, **changes: Any) -> None:
        options = self._options = replace(self._options, **changes)
        labels = list_present_labels(self._data[options.class_]) if options.class_ else []
        event_combo = self._combos["event"]
        event_combo.set_items([_STUDY_ITEM, *((x, x, "") for x in labels)], options.event)
        event_combo.setEnabled(bool(labels))
        event_combo.setToolTip("" if labels else "Choose the outcome’s column first.")
        self._show_result(None)

        def run_validation(progress: Progress) -> ExternalValidation | UserError:
            try:
                validation = validate_model(self._predictor, self._data, options, progress)
            except UserError as error:
                return error
            _ = validation.scores
            return validation

        self._task_runner.submit_task(
            run_validation, self._show_result, title="Validating", task_key=self, owner=self
        )

    def _show_result(self, result: ExternalValidation | UserError | None) -> None:
        """Show the pages or the error of `result`; None is a validation in progress."""
        self.validation = result if isinstance(result, ExternalValidation) else None
        while (view := self.tabs.widget(0)) is not None:
            self.tabs.removeTab(0)
            view.deleteLater()
        self.status_label.setText(
            f"{result} Use “Pair columns…” below, or the lists above."
            if isinstance(result, UserError)
            else ""
        )
        self.status_label.setVisible(isinstance(result, UserError))
        reason: str | None = "There is no validation yet."
        if self.validation is not None:
            reason = get_save_error(self._predictor.method)
            reason = reason or get_recalibration_error(self.validation)
            for page in _move_charts_to_summary(*build_external_pages(self.validation)):
                page_view = PageView(self._task_runner, page)
                page_view.setContentsMargins(10, 10, 10, 4)
                self.tabs.addTab(page_view, page.title)
        self._report_action.setEnabled(self.validation is not None)
        self._recalibrate_button.setEnabled(reason is None)
        self._recalibrate_button.setToolTip(
            format_tooltip(reason or "Save a copy whose risks fit these patients")
        )

    def _edit_pairs(self) -> None:
        predictor, pairs = self._predictor, self._options.pairs
        attributes = (*predictor.pipeline.transform.input_schema, *list_outcome_inputs(predictor))
        schema = tuple({attribute.name: attribute for attribute in attributes}.values())

        def open_dialog(matches: tuple[ColumnMatch, ...]) -> None:
            PairingDialog(
                self,
                self._task_runner,
                self._data,
                matches,
                pairs,
                lambda new_pairs: self._update_options(pairs=new_pairs),
            ).open()

        self._task_runner.submit_task(
            lambda _: match_columns(schema, self._data, filter_column_pairs(pairs)),
            open_dialog,
            owner=self,
        )

    def _edit_assessment(self) -> None:
        options = self._options
        data = self._data if self.validation is None else self.validation.data
        AssessmentDialog(
            self,
            data,
            list_file_baseline_columns(self._predictor, data, options),
            (options.by, options.comparator),
            lambda by, comparator: self._update_options(by=by, comparator=comparator),
        ).open()

    def _save_report(self) -> None:
        validation, stem = self.validation, f"{self._path.stem}-validation"
        if validation and (path := choose_save_path(self, "Save report", stem, REPORT_FORMATS)):
            self._task_runner.submit_save(
                "the report", lambda: save_validation_report(validation, path)
            )

    def _save_recalibrated(self) -> None:
        validation, stem = self.validation, f"{self._path.stem}-recalibrated"
        file_types = {MODEL_SUFFIX: "CardioRules model"}
        if validation and (path := choose_save_path(self, "Save the model", stem, file_types)):
            self._task_runner.submit_save(
                "the recalibrated model", lambda: save_model(recalibrate_model(validation), path)
            )


def _move_charts_to_summary(summary: Page, performance: Page, *others: Page) -> tuple[Page, ...]:
    """Return the pages with the curves under the summary's sentences, which alone fill no page."""

    def list_blocks(*, is_chart: bool) -> list[Block]:
        return [block for block in performance.blocks if isinstance(block, Chart) == is_chart]

    return (
        Page(summary.title, lambda: (*summary.blocks, *list_blocks(is_chart=True))),
        Page(performance.title, partial(list_blocks, is_chart=False)),
        *others,
    )
