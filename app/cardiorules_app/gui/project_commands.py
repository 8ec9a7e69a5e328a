"""The window's project actions, and the dialogs and messages that they lead to."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from pathlib import Path

from PySide6.QtCore import QObject, Signal
from PySide6.QtWidgets import QWidget

from cardiorules.errors import UserError
from cardiorules.file_types import PROJECT_SUFFIX
from cardiorules.records.log import DataRecord
from cardiorules_app.gui.controllers.project import ProjectController
from cardiorules_app.gui.controllers.saved_studies import SavedStudyController
from cardiorules_app.gui.dialogs.project import (
    UnsavedWorkDialog,
    show_confirmation,
    show_study_details,
)
from cardiorules_app.gui.preferences import Preferences
from cardiorules_app.gui.state.project import ProjectModel
from cardiorules_app.gui.widgets.actions import CommandAction
from cardiorules_app.gui.widgets.file_dialogs import (
    choose_data_file,
    choose_open_path,
    choose_save_path,
)

_FILE_TYPE = "CardioRules project"
_SAVE_AS_TEXT = "Save project as…"


class ProjectCommands(QObject):
    message_posted = Signal(str)
    restore_started = Signal()

    def __init__(self, window: QWidget, project_model: ProjectModel) -> None:
        super().__init__(window)
        self._window, self._project_model = window, project_model
        self._history, self._task_runner = (
            project_model.history,
            project_model.dataset_model.task_runner,
        )
        self.project_controller = ProjectController(project_model)
        self.saved_study_controller = SavedStudyController(project_model)

        def get_project_error() -> str | None:
            return None if project_model.is_open else "Open a file first."

        def get_study_error() -> str | None:
            return None if self._history.current_entry else "There is no result yet."

        def get_rerun_error() -> str | None:
            has_outdated = bool(self.saved_study_controller.outdated_entries)
            return None if has_outdated else "No study is waiting to be run on changed data."

        save_tooltip = "Keep the preparation, the settings and the studies, but no patient’s row"
        self.save_actions = (
            CommandAction(
                self, "&Save project", self.save_project, save_tooltip, "Ctrl+S", get_project_error
            ),
            CommandAction(
                self, _SAVE_AS_TEXT, self.save_as, save_tooltip, "Ctrl+Shift+S", get_project_error
            ),
        )
        self.reload_action = CommandAction(
            self,
            "Read the data again",
            self.project_controller.reload_data,
            "Use the file as it is now, with the same preparation and settings",
            "F5",
            get_project_error,
        )
        self.study_actions = (
            CommandAction(
                self,
                "Name and notes…",
                self.edit_study,
                "Rename this study, or write notes on it",
                "F2",
                get_study_error,
            ),
            CommandAction(self, "Delete this study…", self._delete_study, "", "", get_study_error),
            CommandAction(
                self, "Run again on the changed data", self._rerun_studies, "", "", get_rerun_error
            ),
        )

        project_model.changed.connect(self._update_actions)
        project_model.closed.connect(self._on_project_closed)
        project_model.autosave_failed.connect(self._report_autosave_error)
        self.project_controller.opened.connect(self._add_recent_project)
        self.project_controller.data_missing.connect(self._ask_for_location)
        self.project_controller.data_changed.connect(self._report_changes)
        self.project_controller.message_posted.connect(self.message_posted)
        self.saved_study_controller.location_requested.connect(self._locate_file)
        self._update_actions()

    def confirm_close(self, close: Callable[[], object]) -> None:
        """Like `confirm_close_now`, after rendering any pending logs in the background."""
        self._project_model.call_when_logs_complete(partial(self.confirm_close_now, close))

    def confirm_close_now(self, close: Callable[[], object]) -> None:
        """Keep unsaved work and call `close`. If the work cannot be kept, ask first."""
        if (error := self._project_model.keep_unsaved_work()) is None:
            close()
            return
        text = (
            f"Your unsaved work cannot be kept automatically ({error}). To keep it, cancel and "
            f"choose File ▸ {_SAVE_AS_TEXT}"
        )
        show_confirmation(self._window, "Unsaved work", text, "Discard the work", close)

    def open_project(self, path: Path) -> None:
        self.confirm_close(partial(self.project_controller.open_project, path))

    def browse_projects(self) -> None:
        patterns = f"{_FILE_TYPE}s (*{PROJECT_SUFFIX})"
        if path := choose_open_path(self._window, "Open a project", patterns):
            self.open_project(path)

    def show_unsaved_work(self) -> None:
        UnsavedWorkDialog(self._window, self.restore_work).open()

    def restore_work(self, path: Path) -> None:
        self.restore_started.emit()
        self.confirm_close(partial(self.project_controller.restore_unsaved_work, path))

    def save_project(self) -> None:
        if (path := self._project_model.path) is None:
            self.save_as()
        else:
            self._write_project(path)

    def save_as(self) -> None:
        source_path = self._project_model.path or self._project_model.dataset_model.path
        stem = source_path.name.partition(".")[0] if source_path else "project"
        file_types = {PROJECT_SUFFIX: _FILE_TYPE}
        if path := choose_save_path(self._window, "Save the project", stem, file_types):
            self._write_project(path)

    def edit_study(self) -> None:
        if (entry := self._history.current_entry) is not None:
            show_study_details(self._window, self._history, entry)

    def _write_project(self, path: Path) -> None:
        self._project_model.call_when_logs_complete(partial(self._write_project_now, path))

    def _write_project_now(self, path: Path) -> None:
        try:
            self._project_model.save_project(path)
        except UserError as error:
            self._report_save_error(str(error))
        else:
            self._task_runner.defer_call(self._add_recent_project)
            self._task_runner.saved.emit(f"Saved the project as {path}", path.parent)

    def _report_save_error(self, message: str) -> None:
        self._task_runner.failed.emit(message)
        self._task_runner.recovery_offered.emit(_SAVE_AS_TEXT, self.save_as)

    def _report_autosave_error(self, error: str) -> None:
        self._report_save_error(
            f"Your work cannot be kept automatically ({error}). Save the project to keep it."
        )

    def _on_project_closed(self, is_work_kept: bool) -> None:
        if is_work_kept:
            self.message_posted.emit("The previous work is kept under File ▸ Unsaved work.")

    def _add_recent_project(self) -> None:
        if (path := self._project_model.path) is not None:
            preferences = Preferences()
            preferences.recent_projects = [path, *preferences.recent_projects]
            preferences.recent_files = [path, *preferences.recent_files]

    def _ask_for_location(self, reason: str, record: DataRecord) -> None:
        show_confirmation(
            self._window,
            "Where is the data?",
            f"{reason}\n\nWithout the data, the saved logs of the studies can still be read.",
            "Locate the file…",
            partial(self._locate_file, record),
        )

    def _locate_file(self, record: DataRecord) -> None:
        if path := choose_data_file(self._window, f"Locate {record.name or 'the data'}"):
            self.project_controller.reload_data(record, path)

    def _report_changes(self, changes: list[str]) -> None:
        title, text = "The data has changed", "\n".join(changes)
        if self.saved_study_controller.outdated_entries:
            text += (
                "\n\nThe earlier results stay readable. Running the studies again adds a new "
                "result for each, with the same settings and without any new column."
            )
            action = ("Run the studies again", self._rerun_studies)
        else:
            action = ("OK", lambda: None)
        show_confirmation(self._window, title, f"{title}.\n\n{text}", *action)

    def _rerun_studies(self) -> None:
        self.saved_study_controller.rerun_entries(self.saved_study_controller.outdated_entries)

    def _delete_study(self) -> None:
        if (entry := self._history.current_entry) is not None:
            text = f"Delete “{entry.name}”, with its notes and log, from the project?"
            delete_entry = partial(self._history.remove_entry, entry)
            show_confirmation(self._window, "Delete the study", text, "Delete", delete_entry)

    def _update_actions(self) -> None:
        for action in (*self.save_actions, self.reload_action, *self.study_actions):
            action.update_enabled()
