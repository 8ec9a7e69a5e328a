"""Background tasks with progress reporting and cancellation."""

from __future__ import annotations

import logging
import threading
import time
from collections import deque
from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

from PySide6.QtCore import QObject, Qt, QTimer, Signal
from shiboken6 import isValid

from cardiorules.errors import Cancelled, UserError
from cardiorules_app.gui.ui_priority import UiPriority

if TYPE_CHECKING:
    from PySide6.QtWidgets import QWidget

    from cardiorules.progress import Progress

ResultT = TypeVar("ResultT")
FileWriter = Callable[["Progress"], Path | list[Path]]

WARM_UP_TASK_KEY = "warming"
"""Key of the start-up task that compiles or loads kernels. Other tasks may block on it."""

_ESTIMATE_AFTER_SECONDS = 2.0
# With 0, Qt posts an event, which it can deliver before it reads any input.
_DEFERRAL_MS = 1
_logger = logging.getLogger(__name__)


class _SaveTaskKey:
    """Unique key of a task that writes files. `TaskRunner.close` does not cancel such tasks."""


class RecoveryAction(NamedTuple):
    """A button offered with the error message of a failed task."""

    label: str
    callback: Callable[[], object]


@dataclass(eq=False)
class Task:
    title: str
    """Shown beside the progress bar. A task with an empty title is not displayed."""
    key: Hashable
    on_success: Callable[[Any], object]
    on_abort: Callable[[], object]
    owner: QObject | None
    recovery_action: RecoveryAction | None
    cancellable: bool = True
    checkpoint: Callable[[], object] = lambda: None
    """Called on the reporting thread with each progress report."""
    fraction: float = 0.0
    message: str = ""
    _first_report: tuple[float, float] | None = None

    @cached_property
    def progress(self) -> Progress:
        # It imports numpy, which the start screen does not wait for.
        from cardiorules.progress import Progress

        return Progress(self._on_progress)

    def _on_progress(self, fraction: float, message: str) -> None:
        self.fraction, self.message = fraction, message
        if fraction and self._first_report is None:
            self._first_report = (time.monotonic(), fraction)
        self.checkpoint()

    @property
    def remaining_seconds(self) -> float | None:
        """Estimated from the first progress report onwards, which excludes JIT compilation."""
        if self._first_report is None:
            return None
        elapsed = time.monotonic() - self._first_report[0]
        fraction_delta = self.fraction - self._first_report[1]
        if elapsed < _ESTIMATE_AFTER_SECONDS or fraction_delta <= 0:
            return None
        return elapsed * (1 - self.fraction) / fraction_delta


class TaskRunner(QObject):
    """Callbacks run on the UI thread. The result of a cancelled task is never delivered."""

    changed = Signal()
    failed = Signal(str)
    recovery_offered = Signal(str, object)
    saved = Signal(str, Path)
    """Emitted with a confirmation message and the output directory."""
    _task_finished = Signal(object, object, object)

    def __init__(self, parent: QObject | None = None) -> None:
        super().__init__(parent)
        self._running_tasks: dict[Hashable, Task] = {}
        self._writer_threads: list[threading.Thread] = []
        self._deferred_tasks: deque[Task] = deque()
        self._deferral_timer = QTimer(self, singleShot=True, interval=_DEFERRAL_MS)
        self._deferral_timer.timeout.connect(self._run_deferred_task)
        self.ui_priority = UiPriority(self)
        self.changed.connect(self._update_ui_priority)
        self._task_finished.connect(self._dispatch_result, Qt.ConnectionType.QueuedConnection)

    def submit_task(
        self,
        function: Callable[[Progress], ResultT],
        on_success: Callable[[ResultT], object],
        *,
        title: str = "",
        task_key: Hashable = None,
        owner: QObject | None = None,
        on_abort: Callable[[], object] = lambda: None,
        recovery_action: RecoveryAction | None = None,
        cancellable: bool = True,
    ) -> threading.Thread:
        """Run `function`, which must not access widgets, on a new thread.

        A running task with the same `task_key` is cancelled. The result is discarded if `owner` has
        been deleted. `on_abort` is called instead of `on_success` on failure or cancellation.
        """
        task = Task(
            title,
            task_key or object(),
            on_success,
            on_abort,
            owner,
            recovery_action,
            cancellable,
            self.ui_priority.yield_to_ui,
        )
        self._register_task(task)
        thread = threading.Thread(
            target=self._run_task, args=(task, function, task.progress), daemon=True
        )
        thread.start()
        self.changed.emit()
        return thread

    def defer_call(
        self,
        callback: Callable[[], object],
        task_key: Hashable = None,
        owner: QObject | None = None,
    ) -> None:
        """Run `callback` on the UI thread after pending input and painting, as an untitled task.

        Deferred calls run in order, each in its own iteration of the event loop.
        """
        task = Task("", task_key or object(), lambda _: callback(), lambda: None, owner, None)
        self._register_task(task)
        self._deferred_tasks.append(task)
        self._deferral_timer.start()

    def run_steps(
        self, steps: Iterator[object], task_key: Hashable = None, owner: QObject | None = None
    ) -> None:
        """Advance `steps` once now, and then once in each deferred call, until it is exhausted.

        A later task with the same `task_key`, or the deletion of `owner`, abandons the rest.
        """
        for _ in steps:
            self.defer_call(partial(self.run_steps, steps, task_key, owner), task_key, owner)
            break

    def defer_painting(self, widget: QWidget) -> None:
        """Paint the window of `widget` in a later iteration of the event loop than its layout."""
        window = widget.window()

        def resume_painting() -> None:
            window.setUpdatesEnabled(True)
            # Qt does not repeat an update request that it discarded while updates were disabled.
            window.repaint()

        if window.updatesEnabled():
            window.setUpdatesEnabled(False)
            self.defer_call(resume_painting, owner=window)

    def _run_deferred_task(self) -> None:
        try:
            self._dispatch_result(self._deferred_tasks.popleft(), None, None)
        finally:
            if self._deferred_tasks:
                self._deferral_timer.start()

    def _register_task(self, task: Task) -> None:
        if task.key in self._running_tasks:
            self._running_tasks[task.key].progress.cancel()
        self._running_tasks[task.key] = task

    def _update_ui_priority(self) -> None:
        self.ui_priority.set_enabled(not self.is_idle)

    def submit_save(
        self,
        description: str,
        write: Callable[[], Path],
        recovery_action: RecoveryAction | None = None,
    ) -> None:
        """Run `write` in the background and emit `saved`. `close` waits for it to finish."""
        self._submit_writer(description, lambda _: write(), recovery_action, cancellable=False)

    def submit_cancellable_save(
        self, description: str, write: FileWriter, recovery_action: RecoveryAction | None = None
    ) -> None:
        """Like `submit_save`, for a `write` that takes a `Progress` and can be cancelled."""
        self._submit_writer(description, write, recovery_action, cancellable=True)

    def _submit_writer(
        self,
        description: str,
        write: FileWriter,
        recovery_action: RecoveryAction | None,
        *,
        cancellable: bool,
    ) -> None:
        def emit_saved(paths: Path | list[Path]) -> None:
            paths = [paths] if isinstance(paths, Path) else paths
            directory = paths[0].parent
            location = (
                f"as {paths[0]}" if len(paths) == 1 else f"({len(paths)} files) in {directory}"
            )
            self.saved.emit(f"Saved {description} {location}", directory)

        writer = self.submit_task(
            write,
            emit_saved,
            title=f"Saving {description}",
            task_key=_SaveTaskKey(),
            recovery_action=recovery_action,
            cancellable=cancellable,
        )
        self._writer_threads = [
            *(thread for thread in self._writer_threads if thread.is_alive()),
            writer,
        ]

    @property
    def is_idle(self) -> bool:
        return not self._running_tasks

    @property
    def has_deferred_calls(self) -> bool:
        return bool(self._deferred_tasks)

    @property
    def visible_task(self) -> Task | None:
        return next((task for task in reversed(self._running_tasks.values()) if task.title), None)

    def is_busy(self, task_key: Hashable) -> bool:
        return task_key in self._running_tasks

    def cancel_tasks(self, task_key: Hashable) -> None:
        if task_key in self._running_tasks and self._running_tasks[task_key].cancellable:
            task = self._running_tasks.pop(task_key)
            task.progress.cancel()
            task.on_abort()
            self.changed.emit()

    def close(self) -> None:
        for task_key in list(self._running_tasks):
            if not isinstance(task_key, _SaveTaskKey):
                self.cancel_tasks(task_key)
        for writer in self._writer_threads:
            writer.join()

    def _run_task(
        self, task: Task, function: Callable[[Progress], object], progress: Progress
    ) -> None:
        result, error_message = None, None
        try:
            task.checkpoint()
            result = function(progress)
        except Cancelled:
            return
        except UserError as error:
            error_message = str(error)
        except MemoryError:
            error_message = (
                "There is not enough memory for this. Close other programs, or use less data."
            )
        except Exception as error:
            _logger.exception("A task failed")
            error_message = (
                f"CardioRules met a fault of its own; your data is unchanged. ({error!r})"
            )
        if isValid(self):
            self._task_finished.emit(task, result, error_message)

    def _dispatch_result(self, task: Task, result: object, error_message: str | None) -> None:
        if self._running_tasks.get(task.key) is not task:
            return
        del self._running_tasks[task.key]
        try:
            if task.owner is not None and not isValid(task.owner):
                return
            if error_message is None:
                task.on_success(result)
            else:
                task.on_abort()
                self.failed.emit(error_message)
                if task.recovery_action is not None:
                    self.recovery_offered.emit(*task.recovery_action)
        finally:
            self.changed.emit()
