"""The Patient tab, which predicts with the current result or a saved model."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from pathlib import Path

from PySide6.QtCore import Qt, Signal
from PySide6.QtGui import QResizeEvent, QShowEvent
from PySide6.QtWidgets import QStackedWidget

from cardiorules.data.dataset import Dataset
from cardiorules.io.writers import write_table
from cardiorules.persistence.model_file import MODEL_SUFFIX, load_model
from cardiorules.prediction.explanation import Explainer
from cardiorules.prediction.predictor import Predictor
from cardiorules.preprocessing.new_patients import read_new_table
from cardiorules.progress import Progress
from cardiorules.reporting.charts.base import Chart
from cardiorules.reporting.charts.follow_up import build_patient_chart
from cardiorules.reporting.tables.predictions import predict_source
from cardiorules.reporting.text.patient import (
    RESEARCH_DISCLAIMER,
    PatientSummary,
    describe_model,
    get_labeled_input_fields,
)
from cardiorules.study.any_result import get_titled_results
from cardiorules.study.deployment import build_predictor
from cardiorules.study.result import StudyResult
from cardiorules_app.gui.dialogs.validation import ValidationDialog
from cardiorules_app.gui.state.history import ResultHistory
from cardiorules_app.gui.tabs.patient.form import PatientForm
from cardiorules_app.gui.tabs.patient.prediction_view import PredictionView
from cardiorules_app.gui.tasks import TaskRunner
from cardiorules_app.gui.widgets.actions import CommandAction
from cardiorules_app.gui.widgets.export_menu import create_export_button
from cardiorules_app.gui.widgets.file_dialogs import (
    choose_data_file,
    choose_open_path,
    choose_save_path,
)
from cardiorules_app.gui.widgets.layouts import (
    clear_layout,
    create_hbox,
    create_panel,
    create_scroll_area,
    create_splitter,
    create_vbox,
)
from cardiorules_app.gui.widgets.text import create_button, create_label, with_accessible_name

_NO_MODEL = "Press Start on the Data Mining tab to grow a model, or open one that was saved."
_PROMPT = "Enter what you know about the patient. Any field may be left unknown."
_MIN_THREE_COLUMN_WIDTH = 1150
# Approximate heights in pixels.
_FIELD_HEIGHT, _FORM_FRAME_HEIGHT, _DETAILS_HEIGHT, _PAGE_FRAME_HEIGHT = 34, 70, 255, 130


class PatientTab(QStackedWidget):
    model_opened = Signal()

    def __init__(self, task_runner: TaskRunner, history: ResultHistory) -> None:
        super().__init__()
        self._task_runner, self._history = task_runner, history
        self._explainer: Explainer | None = None
        self._is_stale = False
        self.open_action = CommandAction(
            self, "Open model…", self._choose_model, "Use a saved model, without its data"
        )
        self.predict_button = create_button(
            "Predict a file…", self._predict_file, "", "Save each row’s risk, class and rule"
        )
        self.validate_button = create_button(
            "Validate on a file…",
            self._validate_file,
            "",
            "Test this model on patients whose outcome is known, and recalibrate a copy",
        )
        self.placeholder_label = create_label(_NO_MODEL, "lead", wrap=True)
        self.placeholder_label.setAlignment(Qt.AlignmentFlag.AlignCenter)
        open_layout = create_hbox(None, self.open_action.create_button(), None)
        self._study_buttons = create_hbox()
        studies_layout = create_hbox(None, self._study_buttons, None)
        self.addWidget(
            create_panel(
                create_vbox(
                    None, self.placeholder_label, studies_layout, open_layout, None, spacing=16
                )
            )
        )

        self.form, self.prediction_view = PatientForm(), PredictionView(task_runner)
        self.model_label = create_label("", "muted", wrap=True)
        heading = create_hbox(
            create_label("Patient", "heading"),
            None,
            create_button("Clear", self.form.clear_values, "link"),
        )
        form_card = create_panel(
            create_vbox(heading, self.form, None, margin=12, spacing=0), "card"
        )
        self._form_column, self._details_column = create_vbox(form_card), create_vbox()
        form_area = create_scroll_area(self._form_column)
        form_area.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self._details_column.addWidget(self.prediction_view.details_panel)
        self._details_area = with_accessible_name(
            create_scroll_area(self._details_column), "The reasons for the risk"
        )
        prediction_area = with_accessible_name(
            create_scroll_area(create_vbox(self.prediction_view)), "The patient’s risk"
        )
        body = create_splitter(
            Qt.Orientation.Horizontal, (form_area, 8), (prediction_area, 9), (self._details_area, 6)
        )
        self._export_button = create_export_button(lambda: self.prediction_view)
        self._export_button.hide()
        self.mismatch_label = create_label("", "caution", wrap=True)
        footer = create_hbox(
            create_label(RESEARCH_DISCLAIMER, "muted"),
            None,
            self.predict_button,
            self.validate_button,
            self.open_action.create_button(),
            self._export_button,
        )
        self.addWidget(
            create_panel(
                create_vbox(self.model_label, self.mismatch_label, body, footer, stretch_item=body)
            )
        )

        self.form.changed.connect(self._update_prediction)
        history.changed.connect(self._sync_with_history)

    def open_model(self, path: Path) -> None:
        def on_loaded(explainer: Explainer) -> None:
            self._is_stale = False
            self._set_explainer(explainer, f"{path.name}: ")
            self.model_opened.emit()

        self._load_explainer(lambda: load_model(path), on_loaded, f"Opening {path.name}")

    def showEvent(self, event: QShowEvent) -> None:
        super().showEvent(event)
        if self._is_stale:
            self._sync_with_history()
        self.form.focus_first_editor()

    def _sync_with_history(self) -> None:
        """Discard the previous model's prediction; load the current one if the tab is visible."""
        entry = self._history.current_entry
        self._is_stale = not self.isVisible()
        self._task_runner.cancel_tasks(self)
        if entry is None:
            self._show_placeholder(_NO_MODEL)
        elif (result := entry.current_result) is None:
            self._show_placeholder("This study has not been restored. The Result tab says why.")
        elif not isinstance(result, StudyResult):
            self._show_placeholder(
                "This result holds several studies. Choose the one whose model to use."
            )
            for title, study in get_titled_results(result):
                self._study_buttons.addWidget(
                    create_button(title, partial(self._history.add_result, study))
                )
        elif not result.method.predicts:
            self._show_placeholder(
                f"{result.method.title} lists rules, and gives no risk for one patient."
            )
        else:
            self._show_placeholder("")
            run = result.runs[entry.run_index]
            prefix = f"Run {run.number} of {len(result.runs)}: " if len(result.runs) > 1 else ""
            if not self._is_stale:
                self._load_explainer(
                    lambda: build_predictor(result, run),
                    lambda explainer: self._set_explainer(explainer, prefix),
                )

    def _load_explainer(
        self,
        create_predictor: Callable[[], Predictor],
        on_loaded: Callable[[Explainer], None],
        title: str = "",
    ) -> None:
        def create_explainer(_: Progress) -> Explainer:
            explainer = Explainer(create_predictor())
            # Warm up off the UI thread: the first call loads kernels and computes cut points.
            explainer.explain({}, ())
            return explainer

        self._task_runner.submit_task(
            create_explainer,
            on_loaded,
            title=title or "Preparing the form",
            task_key=self,
            owner=self,
        )

    def _show_placeholder(self, reason: str) -> None:
        self._explainer = None
        self._task_runner.cancel_tasks(self.prediction_view)
        self.placeholder_label.setText(reason)
        clear_layout(self._study_buttons)
        self.setCurrentIndex(0)

    def _set_explainer(self, explainer: Explainer, prefix: str) -> None:
        self._explainer = explainer
        self.model_label.setText(prefix + describe_model(explainer.predictor))
        self.form.set_input_fields(
            get_labeled_input_fields(explainer.predictor),
            set().union(*explainer.not_measured_inputs.values()),
        )
        self._update_details_position()
        self.mismatch_label.hide()
        self.prediction_view.show_prompt(_PROMPT)
        self.setCurrentIndex(1)
        self.form.focus_first_editor()
        self._update_prediction()

    def _update_details_position(self) -> None:
        """Put the reasons in a column of their own if the form is long and the window wide."""
        line_count = len(self.form.editors) + len(self.form.not_measured_checkboxes)
        form_height = line_count * _FIELD_HEIGHT + _FORM_FRAME_HEIGHT
        is_short = form_height + _DETAILS_HEIGHT <= self.window().height() - _PAGE_FRAME_HEIGHT
        has_own_column = not is_short and self.window().width() >= _MIN_THREE_COLUMN_WIDTH
        column = self._details_column if has_own_column else self._form_column
        if column.indexOf(self.prediction_view.details_panel) < 0:
            column.addWidget(self.prediction_view.details_panel, 1)
        self._details_area.setVisible(has_own_column)

    def resizeEvent(self, event: QResizeEvent) -> None:
        super().resizeEvent(event)
        self._update_details_position()

    def _show_prediction(self, summary: PatientSummary, risk: float, curve: Chart | None) -> None:
        self.prediction_view.show_prediction(summary, risk, curve)
        self._export_button.setVisible(curve is not None)

    def _update_prediction(self) -> None:
        explainer, values, modifiable_names = (
            self._explainer,
            self.form.values,
            self.form.modifiable_names,
        )
        self._task_runner.cancel_tasks(self.prediction_view)
        not_measured_names = self.form.not_measured_names
        is_blank = (
            bool(values)
            and not not_measured_names
            and all(value is None for value in values.values())
        )
        if explainer is None or is_blank or self.form.validation_errors:
            self._export_button.hide()
            self.prediction_view.show_prompt(_PROMPT, "\n".join(self.form.validation_errors))
            return

        def explain_patient(_: Progress) -> tuple[PatientSummary, float, Chart | None]:
            explanation = explainer.explain(values, modifiable_names, not_measured_names)
            summary = PatientSummary.from_explanation(explainer.predictor, values, explanation)
            chart = build_patient_chart(explainer.predictor.pipeline, explanation)
            return summary, explanation.risk.value, chart

        self._task_runner.submit_task(
            explain_patient,
            lambda prediction: self._show_prediction(*prediction),
            task_key=self.prediction_view,
            owner=self,
        )

    def _choose_model(self) -> None:
        if path := choose_open_path(self, "Open model", f"CardioRules models (*{MODEL_SUFFIX})"):
            self.open_model(path)

    def _validate_file(self) -> None:
        if self._explainer is None or not (path := choose_data_file(self, "Patients to test on")):
            return
        predictor = self._explainer.predictor
        schema = predictor.pipeline.transform.input_schema

        def read_data(progress: Progress) -> Dataset:
            data = read_new_table(schema, path, progress=progress)
            # The dialog needs these cached counts, which are slow for thousands of columns.
            _ = [column.level_counts for column in data.columns]
            return data

        self._task_runner.submit_task(
            read_data,
            lambda data: ValidationDialog(self, self._task_runner, predictor, data).show(),
            title=f"Opening {path.name}",
            owner=self,
        )

    def _predict_file(self) -> None:
        if self._explainer is None or not (source := choose_data_file(self, "Patients to predict")):
            return
        predictor = self._explainer.predictor

        def save_predictions(table: Dataset) -> None:
            stem = f"{source.stem}-predictions"
            if target := choose_save_path(self, "Save the predictions", stem, {".csv": "CSV"}):
                self._task_runner.submit_save("the predictions", lambda: write_table(table, target))
                self.mismatch_label.setText("\n".join(notice.text for notice in table.notices))
                self.mismatch_label.setVisible(bool(table.notices))

        self._task_runner.submit_task(
            lambda progress: predict_source(predictor, source, progress=progress),
            save_predictions,
            title=f"Predicting {source.name}",
            owner=self,
        )
