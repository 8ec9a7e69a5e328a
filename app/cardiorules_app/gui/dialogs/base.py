"""Dialogs that validate a change off the UI thread and stay open if it fails."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

from PySide6.QtWidgets import QDialog, QWidget

from cardiorules.errors import UserError
from cardiorules.preprocessing.config import DataConfig
from cardiorules.preprocessing.prepare import PreparedData, prepare_data
from cardiorules.preprocessing.steps.base import Step
from cardiorules.progress import Progress
from cardiorules_app.gui.dialogs.fields import create_form_layout
from cardiorules_app.gui.state.dataset import DatasetModel
from cardiorules_app.gui.widgets.dialog import Dialog
from cardiorules_app.gui.widgets.layouts import LayoutItem

CommitCallback = Callable[[], object]
ValidationTask = Callable[[Progress], CommitCallback]
"""Runs on a worker thread without accessing widgets; returns a callback for the UI thread."""


class AsyncValidatedDialog(Dialog):
    """A dialog that runs the task returned by `validate` and closes only if it succeeds."""

    def __init__(
        self,
        parent: QWidget,
        dataset_model: DatasetModel,
        title: str,
        explanation: str,
        body: LayoutItem,
        validate: Callable[[], ValidationTask],
        accept_text: str,
    ) -> None:
        super().__init__(parent, title, explanation, body, validate, accept_text)
        self._dataset_model, self._validate = dataset_model, validate
        dataset_model.opened.connect(self.close)

    def accept(self) -> None:
        try:
            task = self._validate()
        except UserError as error:
            self._finish_validation(error)
            return

        def run_validation(progress: Progress) -> CommitCallback | UserError:
            try:
                return task(progress)
            except UserError as error:
                return error

        self._dataset_model.task_runner.submit_task(
            run_validation,
            self._finish_validation,
            title=self.windowTitle(),
            task_key=self,
            owner=self,
        )

    def fit_to_contents(self) -> None:
        """Resize the dialog to the height of its visible controls."""
        if (layout := self.layout()) is not None:
            layout.activate()
            width = self.width() if self.isVisible() else self.minimumWidth()
            self.resize(width, layout.totalHeightForWidth(width))

    def reject(self) -> None:
        self._dataset_model.task_runner.cancel_tasks(self)
        super().reject()

    def _finish_validation(self, outcome: CommitCallback | UserError) -> None:
        if isinstance(outcome, UserError):
            self.error_label.setText(str(outcome))
            self.error_label.show()
        else:
            QDialog.accept(self)
            outcome()


class StepDialog(AsyncValidatedDialog):
    """Base class of dialogs that append the step returned by `_build_step` to the data config.

    The controls go in `_form`, unless the subclass passes its own `body`.
    """

    def __init__(
        self,
        parent: QWidget,
        dataset_model: DatasetModel,
        title: str,
        explanation: str,
        accept_text: str,
        body: LayoutItem = None,
    ) -> None:
        self._form = create_form_layout()
        super().__init__(
            parent,
            dataset_model,
            title,
            explanation,
            self._form if body is None else body,
            self._create_task,
            accept_text,
        )

    @property
    def _prepared(self) -> PreparedData:
        return require_prepared_data(self._dataset_model)

    def _add_rows(self, *rows: tuple[str, QWidget]) -> None:
        for label, widget in rows:
            self._form.addRow(label, widget)

    def _build_step(self) -> Step:
        """Return the step that the controls describe, or raise `UserError`."""
        raise NotImplementedError

    def _create_task(self) -> ValidationTask:
        prepared = self._prepared
        config = append_step(prepared, self._dataset_model.data_config, self._build_step())

        def validate_step(progress: Progress) -> CommitCallback:
            prepare_data(prepared.data, config)
            return lambda: self._dataset_model.update_config(lambda _: config)

        return validate_step


def require_prepared_data(dataset_model: DatasetModel) -> PreparedData:
    assert dataset_model.prepared is not None, "dataset_model.prepared is None: no file is open"
    return dataset_model.prepared


def append_step(prepared: PreparedData, data_config: DataConfig, step: Step) -> DataConfig:
    """Return `data_config` with `step` appended, resetting `event` if `step` changes the class."""
    data_config = data_config.with_steps(step)
    if step.created_class is not None:
        return data_config.with_class(step.created_class)
    return (
        replace(data_config, event=None)
        if prepared.data_config.class_ in step.inputs_by_output
        else data_config
    )
