"""Observable model of the open project: its file, whether it is modified, and its autosave."""

from __future__ import annotations

import threading
from collections.abc import Callable
from copy import copy
from functools import partial
from pathlib import Path

from msgspec.structs import replace
from PySide6.QtCore import QObject, QTimer, Signal

from cardiorules.errors import UserError
from cardiorules.io.atomic_write import replace_file, write_new_file
from cardiorules.persistence.data_location import compute_file_digest
from cardiorules.persistence.project_file import format_project
from cardiorules.progress import Progress
from cardiorules.projects.project import build_project
from cardiorules.projects.studies import render_study_text
from cardiorules.records.project import OriginRecord, ProjectRecord
from cardiorules.study.config import get_field_values
from cardiorules_app.gui.state.history import ResultHistory
from cardiorules_app.gui.state.recovery import RecoveryFile
from cardiorules_app.gui.state.settings import SettingsModel

_AUTOSAVE_DELAY_MS = 500


class ProjectModel(QObject):
    """The autosave runs in a task, for which the display of a study and every other write wait."""

    changed = Signal()
    """Emitted when `path` or `is_modified` may have changed."""
    closed = Signal(bool)
    """Emitted when the project has been closed, with whether unsaved work was kept."""
    autosave_failed = Signal(str)

    def __init__(self, settings_model: SettingsModel, history: ResultHistory) -> None:
        super().__init__(settings_model)
        self.settings_model, self.history = settings_model, history
        self.dataset_model = settings_model.dataset_model
        self._origin: OriginRecord | None = None
        self._stored_project: ProjectRecord | None = None
        """The project as it was opened, which supplies the settings while the data is missing."""
        self._baseline: ProjectRecord | None = None
        """The `_strip_view_state` of the last snapshot that needed no saving."""
        self._recovery_file = RecoveryFile()
        self._autosaved_project: ProjectRecord | None = None
        self._autosave_error: str | None = None
        self._writer: threading.Thread | None = None
        self._timer = QTimer(self, singleShot=True, interval=_AUTOSAVE_DELAY_MS)
        self._timer.timeout.connect(self._on_timeout)
        self.dataset_model.replacing.connect(self.close_project)
        self.dataset_model.opened.connect(self._on_dataset_opened)
        history.study_added.connect(self._start_autosave)
        history.wait_until_saved = self._wait_for_autosave
        for signal in (settings_model.changed, history.changed, history.entries_changed):
            signal.connect(self._on_state_changed)

    @property
    def path(self) -> Path | None:
        return Path(self._origin.path) if self._origin else None

    @property
    def is_open(self) -> bool:
        return self.dataset_model.data is not None or self._stored_project is not None

    @property
    def is_modified(self) -> bool:
        snapshot = self.build_snapshot()
        return snapshot is not None and _strip_view_state(snapshot) != self._baseline

    def build_snapshot(self) -> ProjectRecord | None:
        """Return the current state as a project, or None if nothing is open."""
        dataset_model, entries = self.dataset_model, self.history.entries[::-1]
        if dataset_model.data is not None:
            options = (
                get_field_values(dataset_model.data_config) | self.settings_model.requested_options
            )
            project = build_project(dataset_model.data, options, dataset_model.answers)
        elif self._stored_project is not None:
            project = self._stored_project
        else:
            return None
        current = self.history.current_entry
        return replace(
            project,
            studies=[entry.build_record() for entry in entries],
            current_index=entries.index(current) if current in entries else None,
            origin=None,
        )

    def start_project(
        self,
        project: ProjectRecord,
        origin: OriginRecord | None,
        recovery_file: RecoveryFile | None,
    ) -> None:
        """Close the open project and start `project`, whose data is not loaded yet."""
        self.close_project()
        self._origin, self._stored_project = origin, project
        self._recovery_file = recovery_file or self._recovery_file
        self.dataset_model.reset_data(None)
        self.dataset_model.answers = dict(project.answers)
        self.history.load_studies(project.studies)

    def mark_unmodified(self) -> None:
        snapshot = self.build_snapshot()
        self._baseline = snapshot and _strip_view_state(snapshot)
        self.changed.emit()

    def save_project(self, path: Path) -> None:
        """Write the project to `path`, which must be its own unchanged file or a new one."""
        self._complete_logs()
        if (snapshot := self.build_snapshot()) is None:
            return
        path = path.resolve()
        text = format_project(snapshot, path.parent)
        if self._origin is None or path != self.path:
            write_new_file(path, text)
        elif compute_file_digest(path) in (None, self._origin.file_digest):
            replace_file(path, text)
        else:
            raise UserError(
                f"“{path.name}” has been saved from elsewhere since it was opened here. Save this "
                "work under another name, so that neither version is lost."
            )
        self._origin = OriginRecord(str(path), compute_file_digest(path))
        self.mark_unmodified()
        self._autosave_project()

    def call_when_logs_complete(self, callback: Callable[[], object]) -> None:
        """Render the pending logs, which a save would render on the UI thread, in a task."""
        entries = [entry for entry in self.history.entries if entry.needs_log]
        if not entries:
            callback()
            return
        copies = [copy(entry) for entry in entries]

        def render_logs(_: Progress) -> None:
            for entry_copy in copies:
                entry_copy.complete_log()

        def store_logs(_: None) -> None:
            for entry, entry_copy in zip(entries, copies, strict=True):
                rendered = entry_copy.record
                entry.record = replace(entry.record, summary=rendered.summary, log=rendered.log)
            callback()

        task_runner = self.dataset_model.task_runner
        task_runner.cancel_tasks(self)
        task_runner.submit_task(
            render_logs, store_logs, title="Writing the project’s logs", cancellable=False
        )

    def keep_unsaved_work(self) -> str | None:
        """Write any unsaved work, with its logs, to the recovery file. Return the error, if any."""
        self._timer.stop()
        self._complete_logs()
        return self._autosave_project()

    def close_project(self) -> None:
        """Keep any unsaved work, then reset the studies and the settings."""
        is_kept = self.keep_unsaved_work() is None and self.is_modified
        self._recovery_file.release_lock()
        self._recovery_file, self._autosaved_project = RecoveryFile(), None
        self._origin = self._stored_project = self._baseline = None
        self.dataset_model.answers = {}
        self.history.load_studies([])
        self.settings_model.clear_options()
        self.closed.emit(is_kept)

    def stop_autosave(self) -> None:
        """Release the recovery file to other windows, and never write it again."""
        self._timer.stop()
        self._timer.blockSignals(True)
        self._wait_for_autosave()
        self._recovery_file.release_lock()

    def _on_dataset_opened(self) -> None:
        if self._baseline is None and self._stored_project is None:
            self.mark_unmodified()

    def _on_state_changed(self) -> None:
        if not self._timer.isActive():
            self._timer.start()
        self.changed.emit()

    def _on_timeout(self) -> None:
        self._start_autosave()
        task_runner = self.dataset_model.task_runner
        entry = next((entry for entry in self.history.entries if entry.needs_log), None)
        if entry is None or (result := entry.original_result) is None or task_runner.is_busy(self):
            return
        task = task_runner.visible_task
        if task_runner.has_deferred_calls or (task is not None and not task.cancellable):
            # A result may be about to be shown, which rendering would slow by taking the GIL.
            self._timer.start()
            return

        def store_text(fields: dict[str, str]) -> None:
            entry.record = replace(entry.record, **fields)
            self._on_timeout()

        checkpoint = task_runner.ui_priority.yield_to_ui
        task_runner.submit_task(
            lambda _: render_study_text(result, checkpoint), store_text, task_key=self
        )

    def _complete_logs(self) -> None:
        self.dataset_model.task_runner.cancel_tasks(self)
        for entry in self.history.entries:
            entry.complete_log()

    def _start_autosave(self) -> None:
        """Like `_autosave_project`, in a task. A first failure is reported."""
        write, previous_writer = self._prepare_autosave(), self._writer

        def write_in_order(_: Progress) -> str | None:
            if previous_writer is not None:
                previous_writer.join()
            previous_error, error = self._autosave_error, write()
            return None if previous_error else error

        self._writer = self.dataset_model.task_runner.submit_task(
            write_in_order, lambda error: self.autosave_failed.emit(error) if error else None
        )

    def _wait_for_autosave(self) -> None:
        if (writer := self._writer) is not None:
            writer.join()

    def _autosave_project(self) -> str | None:
        """Write or delete the recovery file to match `is_modified`. Return the error, if any."""
        self._wait_for_autosave()
        return self._prepare_autosave()()

    def _prepare_autosave(self) -> Callable[[], str | None]:
        """Return a function that autosaves the current state, on any thread."""
        return partial(
            self._write_recovery_file,
            self.build_snapshot() if self.is_modified else None,
            self._origin,
        )

    def _write_recovery_file(
        self, snapshot: ProjectRecord | None, origin: OriginRecord | None
    ) -> str | None:
        self._autosave_error = None
        if snapshot is None:
            self._recovery_file.delete_file()
            self._autosaved_project = None
        elif snapshot != self._autosaved_project:
            try:
                self._recovery_file.write_project(replace(snapshot, origin=origin))
                self._autosaved_project = snapshot
            except UserError as error:
                cause = error.__cause__
                self._autosave_error = str(getattr(cause, "strerror", None) or error).rstrip(".")
        return self._autosave_error


def _strip_view_state(project: ProjectRecord) -> ProjectRecord:
    """Return `project` without the selected study and runs, which are not edits."""
    studies = [replace(study, run_index=0) for study in project.studies]
    return replace(project, studies=studies, current_index=None)
