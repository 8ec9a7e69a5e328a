"""Observable model of the open dataset and its `DataConfig`."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

from PySide6.QtCore import QObject, Signal

from cardiorules.data.dataset import Dataset
from cardiorules.data.notice import NoticeFix, ReadOptionsFix
from cardiorules.data.source import ReadOptions
from cardiorules.io.readers import read_table
from cardiorules.preprocessing.config import DataConfig
from cardiorules.preprocessing.prepare import PreparedData, prepare_data
from cardiorules.progress import Progress
from cardiorules.projects.data import adapt_config, get_data_reference
from cardiorules.study.answers import is_reproduction
from cardiorules.study.options import DEFAULT_METHOD
from cardiorules_app.gui.tasks import TaskRunner

OPEN_TASK_KEY = "opening"
PREPARE_TASK_KEY = "preparing"


class _Preparation(NamedTuple):
    data: Dataset | None
    """Reading the file with other options gives another dataset, and is undoable too."""
    data_config: DataConfig


class _UndoHistory(NamedTuple):
    states: tuple[_Preparation, ...]
    position: int

    @property
    def current(self) -> _Preparation:
        return self.states[self.position]

    def push_state(self, state: _Preparation) -> _UndoHistory:
        """Return a history that ends in `state`, or this one if `state` is the current one."""
        if state == self.current:
            return self
        return _UndoHistory((*self.states[: self.position + 1], state), self.position + 1)


class DatasetModel(QObject):
    """State is committed only when its task succeeds, so a failure keeps the previous state."""

    replacing = Signal()
    """Emitted before another file replaces the open one, while the state is unchanged."""
    opened = Signal()
    """Emitted when a new dataset replaces the previous one, before `changed`."""
    changed = Signal()
    """Emitted when `prepared` changes, or when a change is rejected and views must revert."""

    def __init__(self, task_runner: TaskRunner) -> None:
        super().__init__(task_runner)
        self.task_runner = task_runner
        self.prepared: PreparedData | None = None
        self.answers: dict[str, str] = {}
        """The project's answers to the questions before a study."""
        self._method_name = DEFAULT_METHOD
        self._committed = self._requested = _UndoHistory((_Preparation(None, DataConfig()),), 0)

    @property
    def data(self) -> Dataset | None:
        """The dataset that `data_config` applies to."""
        return self._requested.current.data

    @property
    def data_config(self) -> DataConfig:
        """The last requested config, which is ahead of `prepared` while a task is running."""
        return self._requested.current.data_config

    @property
    def path(self) -> Path | None:
        source = self.prepared.data.source if self.prepared else None
        return source.path if source else None

    def open_file(self, path: Path, options: ReadOptions | None = None) -> None:
        """Read `path` with `options` in the background and reset `data_config`."""

        def read_and_prepare(progress: Progress) -> PreparedData:
            return prepare_and_precompute(read_table(path, options, progress), DataConfig())

        def replace_data(prepared: PreparedData) -> None:
            self.replacing.emit()
            self.reset_data(prepared)

        self.task_runner.submit_task(
            read_and_prepare,
            replace_data,
            title=f"Opening {path.name}",
            task_key=OPEN_TASK_KEY,
        )

    def reset_data(
        self, prepared: PreparedData | None, data_config: DataConfig | None = None
    ) -> None:
        """Replace the dataset and clear the undo history. None closes the dataset."""
        self.task_runner.cancel_tasks(PREPARE_TASK_KEY)
        state = _Preparation(prepared.data if prepared else None, data_config or DataConfig())
        self._commit_history(prepared, _UndoHistory((state,), 0))

    def set_prepared_data(self, prepared: PreparedData, data_config: DataConfig) -> None:
        """Use `prepared`: as an undoable step if it is of the open file, else as another file."""
        source = prepared.data.source
        if source is None or self.path is None or source.path.resolve() != self.path.resolve():
            self.replacing.emit()
            self.reset_data(prepared, data_config)
        else:
            self.task_runner.cancel_tasks(PREPARE_TASK_KEY)
            state = _Preparation(prepared.data, data_config)
            self._commit_history(prepared, self._requested.push_state(state))

    def update_config(self, change: Callable[[DataConfig], DataConfig]) -> None:
        """Prepare the data again with `change(data_config)`, as an undoable step."""
        state = _Preparation(self.data, change(self.data_config))
        self._submit_preparation(self._requested.push_state(state))

    def set_method_name(self, method_name: str) -> None:
        """Prepare the data again if a study of `method_name` would assign the roles differently."""
        if method_name != self._method_name:
            self._method_name = method_name
            self._synchronize_roles()

    def _resolve_config(self, data: Dataset, data_config: DataConfig) -> DataConfig:
        """Return `data_config` as a study of the current method applies it."""
        is_legacy = is_reproduction(data, [self._method_name])
        return replace(data_config, legacy_roles=True) if is_legacy else data_config

    def _synchronize_roles(self) -> None:
        data, data_config = self._requested.current
        if self.prepared is not None and data is not None:
            is_legacy = bool(self._resolve_config(data, data_config).legacy_roles)
            if is_legacy != bool(self.prepared.requested_config.legacy_roles):
                self._submit_preparation(self._requested)

    def apply_fix(self, fix: NoticeFix) -> None:
        if not isinstance(fix, ReadOptionsFix):
            self.update_config(fix.apply)
        elif self.prepared is not None and (source := self.prepared.data.source) is not None:
            self.task_runner.submit_task(
                partial(reload_file, source.path, fix.apply(source.options), self.data_config),
                lambda result: self.set_prepared_data(*result),
                title=f"Opening {source.path.name}",
                task_key=OPEN_TASK_KEY,
            )

    @property
    def can_undo(self) -> bool:
        return self._requested.position > 0

    @property
    def can_redo(self) -> bool:
        return self._requested.position < len(self._requested.states) - 1

    def undo_change(self) -> None:
        if self.can_undo:
            self._submit_preparation(
                self._requested._replace(position=self._requested.position - 1)
            )

    def redo_change(self) -> None:
        if self.can_redo:
            self._submit_preparation(
                self._requested._replace(position=self._requested.position + 1)
            )

    def _commit_history(self, prepared: PreparedData | None, history: _UndoHistory) -> None:
        previous_data = self._committed.current.data
        self.prepared, self._committed, self._requested = prepared, history, history
        if prepared is not None and history.current.data is not previous_data:
            self.opened.emit()
        self.changed.emit()
        self._synchronize_roles()

    def _submit_preparation(self, history: _UndoHistory) -> None:
        data, data_config = history.current
        if data is None:
            return
        self._requested = history
        data_config = self._resolve_config(data, data_config)

        def discard_change() -> None:
            self._requested = self._committed
            self.changed.emit()

        self.task_runner.submit_task(
            lambda _: prepare_and_precompute(data, data_config),
            lambda prepared: self._commit_history(prepared, history),
            title="Preparing the data",
            task_key=PREPARE_TASK_KEY,
            on_abort=discard_change,
        )


def reload_file(
    path: Path, options: ReadOptions, data_config: DataConfig, progress: Progress
) -> tuple[PreparedData, DataConfig]:
    """Read `path` with `options`, keeping the part of `data_config` that is still valid."""
    data = read_table(path, options, progress)
    data_config, _ = adapt_config(data, data_config)
    return prepare_and_precompute(data, data_config), data_config


def prepare_and_precompute(data: Dataset, data_config: DataConfig) -> PreparedData:
    """Prepare `data` and fill the cached properties that views read, which are slow to compute."""
    prepared = prepare_data(data, data_config)
    _ = prepared.notices, prepared.class_candidates, prepared.row_indices
    for column in (*prepared.table.columns, *([prepared.outcome] if prepared.outcome else [])):
        _ = column.level_counts, column.missing_count
    _ = prepared.cohort_error, prepared.patient_count
    get_data_reference(data)
    return prepared
