"""Controller that opens a project and loads its data, which may have moved or changed."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

from PySide6.QtCore import QObject, Signal

from cardiorules.errors import UserError
from cardiorules.persistence.data_location import compute_file_digest
from cardiorules.persistence.project_file import (
    get_data_path,
    map_data_records,
    read_project,
    replace_data_path,
)
from cardiorules.preprocessing.config import DataConfig
from cardiorules.preprocessing.prepare import PreparedData
from cardiorules.progress import Progress
from cardiorules.projects.data import DataReference, adapt_config, list_changes, read_data
from cardiorules.projects.project import get_project_options
from cardiorules.records.log import DataRecord
from cardiorules.records.project import OriginRecord, ProjectRecord
from cardiorules.study.config import build_section
from cardiorules.study.options import get_method
from cardiorules_app.gui.state.dataset import OPEN_TASK_KEY, prepare_and_precompute
from cardiorules_app.gui.state.project import ProjectModel
from cardiorules_app.gui.state.recovery import RecoveryFile


@dataclass(frozen=True)
class _LoadedProject:
    project: ProjectRecord
    options: dict[str, Any]
    prepared: PreparedData | None = None
    data_config: DataConfig = field(default_factory=DataConfig)
    changes: list[str] = field(default_factory=list)
    data_error: str = ""
    """Why `prepared` is None."""


class ProjectController(QObject):
    opened = Signal()
    data_missing = Signal(str, object)
    """Emitted with the reason and the `DataRecord` when the project's data cannot be loaded."""
    data_changed = Signal(object)
    """Emitted with the sentences that describe how the data has changed."""
    message_posted = Signal(str)

    def __init__(self, project_model: ProjectModel) -> None:
        super().__init__(project_model)
        self._project_model, self._history = project_model, project_model.history
        self._dataset_model = project_model.dataset_model
        self._task_runner = self._dataset_model.task_runner

    def open_project(self, path: Path) -> None:
        def read_file() -> tuple[ProjectRecord, OriginRecord | None]:
            origin = OriginRecord(str(path.resolve()), compute_file_digest(path))
            return read_project(path), origin

        self._submit_opening(read_file, f"Opening {path.name}", None)

    def restore_unsaved_work(self, path: Path) -> None:
        """Open the recovery file `path` as a modified project."""

        def read_file() -> tuple[ProjectRecord, OriginRecord | None]:
            project = read_project(path)
            return project, project.origin

        recovery_file = RecoveryFile(path)
        if recovery_file.try_lock():
            self._submit_opening(read_file, "Restoring unsaved work", recovery_file)
        else:
            self._task_runner.failed.emit("That work is open in another CardioRules window.")

    def reload_data(self, record: DataRecord | None = None, new_path: Path | None = None) -> None:
        """Read the data again, after redirecting the file of `record` to `new_path` if given."""
        if (snapshot := self._project_model.build_snapshot()) is None:
            return
        convert = (
            partial(replace_data_path, get_data_path(record), new_path)
            if record is not None and new_path is not None
            else lambda data_record: data_record
        )
        project = map_data_records(snapshot, convert)

        def on_success(loaded: _LoadedProject) -> None:
            if loaded.prepared is None:
                self.data_missing.emit(loaded.data_error, snapshot.data)
                return
            self._history.map_data_records(convert)
            self._apply_data(loaded)
            if (entry := self._history.current_entry) is not None:
                self._history.set_current_entry(entry)
            if loaded.changes:
                self.data_changed.emit(loaded.changes)
            else:
                self.message_posted.emit("The data is unchanged.")

        self._task_runner.submit_task(
            partial(_load_data, project),
            on_success,
            title=f"Opening {project.data.name}",
            task_key=OPEN_TASK_KEY,
        )

    def _submit_opening(
        self,
        read_file: Callable[[], tuple[ProjectRecord, OriginRecord | None]],
        title: str,
        recovery_file: RecoveryFile | None,
    ) -> None:
        def run_task(progress: Progress) -> tuple[_LoadedProject, OriginRecord | None]:
            project, origin = read_file()
            return _load_data(project, progress), origin

        def on_success(task_output: tuple[_LoadedProject, OriginRecord | None]) -> None:
            loaded, origin = task_output
            self._project_model.start_project(loaded.project, origin, recovery_file)
            self._apply_data(loaded)
            if recovery_file is None and not loaded.changes:
                self._project_model.mark_unmodified()
            self._task_runner.defer_call(partial(show_studies, loaded), OPEN_TASK_KEY)

        def show_studies(loaded: _LoadedProject) -> None:
            if entries := self._history.entries[::-1]:
                index = loaded.project.current_index
                is_valid = index is not None and index < len(entries)
                self._history.set_current_entry(entries[(index or 0) if is_valid else -1])
            self.opened.emit()
            if loaded.prepared is None:
                self.data_missing.emit(loaded.data_error, loaded.project.data)
            elif loaded.changes:
                self.data_changed.emit(loaded.changes)

        self._task_runner.submit_task(
            run_task,
            on_success,
            title=title,
            task_key=OPEN_TASK_KEY,
            on_abort=recovery_file.release_lock if recovery_file else lambda: None,
        )

    def _apply_data(self, loaded: _LoadedProject) -> None:
        if loaded.prepared is not None:
            self._dataset_model.reset_data(loaded.prepared, loaded.data_config)
            self._project_model.settings_model.replace_options(loaded.options)


def _load_data(project: ProjectRecord, progress: Progress) -> _LoadedProject:
    options = get_project_options(project)
    # An unknown method must fail here, before any control displays it.
    get_method(options)
    try:
        data = read_data(project.data, progress)
        changes = list_changes(DataReference(project.data, project.table), data)
        data_config, omissions = adapt_config(data, build_section(DataConfig, options))
        prepared = prepare_and_precompute(data, data_config)
    except UserError as error:
        return _LoadedProject(project, options, data_error=str(error))
    return _LoadedProject(project, options, prepared, data_config, [*changes, *omissions])
