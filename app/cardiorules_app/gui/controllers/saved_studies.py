"""Controller that restores the results of saved studies, and runs them again on changed data."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial

from msgspec.structs import replace
from PySide6.QtCore import QObject, Signal

from cardiorules.data.notice import format_count
from cardiorules.errors import UserError
from cardiorules.progress import Progress
from cardiorules.projects.data import MissingDataError, get_data_reference
from cardiorules.projects.studies import (
    apply_saved_threshold,
    build_study_record,
    is_outdated,
    rerun_study,
    restore_result,
)
from cardiorules.records.project import StudyRecord
from cardiorules.study.any_result import AnyResult
from cardiorules_app.gui.controllers.study import BUSY_MESSAGE, STUDY_TASK_KEY
from cardiorules_app.gui.state.history import HistoryEntry
from cardiorules_app.gui.state.project import ProjectModel
from cardiorules_app.gui.tasks import RecoveryAction


class SavedStudyController(QObject):
    location_requested = Signal(object)
    """Emitted with the `DataRecord` of a missing file that the user offers to locate."""
    rerun_finished = Signal()

    def __init__(self, project_model: ProjectModel) -> None:
        super().__init__(project_model)
        self._dataset_model, self._history = project_model.dataset_model, project_model.history
        self._task_runner = self._dataset_model.task_runner
        self._history.changed.connect(self._restore_current_entry)

    @property
    def outdated_entries(self) -> list[HistoryEntry]:
        """The studies of an earlier version of the data that were not run again, oldest first."""
        if (data := self._dataset_model.data) is None:
            return []
        current = get_data_reference(data).record
        return [
            entry
            for entry in reversed(self._history.entries)
            if not entry.record.is_superseded and is_outdated(entry.record, current)
        ]

    def restore_entry(self, entry: HistoryEntry) -> None:
        """Recompute the result of `entry` in the background, or set its `status` to the reason."""
        record, data = entry.record, self._dataset_model.data

        def run_task(progress: Progress) -> tuple[AnyResult, AnyResult] | UserError:
            try:
                result = restore_result(record, data, progress)
                return result, apply_saved_threshold(record, result)
            except UserError as error:
                return error

        def on_success(outcome: tuple[AnyResult, AnyResult] | UserError) -> None:
            if not isinstance(outcome, UserError):
                self._history.set_results(entry, *outcome)
            elif isinstance(outcome, MissingDataError):
                locate_file = partial(self.location_requested.emit, outcome.record)
                action = RecoveryAction("Locate the file…", locate_file)
                self._history.set_status(entry, str(outcome), action)
            else:
                action = RecoveryAction("Run it again", partial(self.rerun_entries, [entry]))
                self._history.set_status(entry, str(outcome), action)

        def on_abort() -> None:
            action = RecoveryAction("Restore the full result", partial(self.restore_entry, entry))
            self._history.set_status(entry, "The full result has not been restored.", action)

        self._history.set_status(entry, "Restoring the full result from the data…", None)
        self._task_runner.submit_task(
            run_task, on_success, title=f"Restoring {entry.name}", task_key=entry, on_abort=on_abort
        )

    def rerun_entries(self, entries: Sequence[HistoryEntry]) -> None:
        """Run `entries` in order on the current data, adding each result as a new study."""
        if not entries:
            return
        if self._task_runner.is_busy(STUDY_TASK_KEY):
            self._task_runner.failed.emit(BUSY_MESSAGE)
            return
        entry, data = entries[0], self._dataset_model.data
        record = entry.record

        def run_task(progress: Progress) -> tuple[AnyResult, StudyRecord] | UserError:
            try:
                result = rerun_study(record, data, progress)
            except UserError as error:
                return error
            return result, build_study_record(result)

        def on_success(outcome: tuple[AnyResult, StudyRecord] | UserError) -> None:
            if entry not in self._history.entries:
                return
            if isinstance(outcome, UserError):
                self._task_runner.failed.emit(f"“{entry.name}” cannot be run again. {outcome}")
            else:
                result, new_record = outcome
                name = f"{entry.name} (again, {format_count(new_record.table.row_count, 'row')})"
                entry.record = replace(entry.record, is_superseded=True)
                self._history.add_result(result, replace(new_record, name=name))
                self.rerun_finished.emit()
            self.rerun_entries(entries[1:])

        self._task_runner.submit_task(
            run_task, on_success, title=f"Running {entry.name} again", task_key=STUDY_TASK_KEY
        )

    def _restore_current_entry(self) -> None:
        entry = self._history.current_entry
        if entry is not None and entry.original_result is None and not entry.status:
            self.restore_entry(entry)
