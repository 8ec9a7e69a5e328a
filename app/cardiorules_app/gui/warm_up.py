"""Start-up work that makes the first study fast."""

from __future__ import annotations

from collections.abc import Callable
from importlib import import_module
from typing import TYPE_CHECKING

from PySide6.QtCore import QObject, QTimer

from cardiorules_app.gui.tasks import WARM_UP_TASK_KEY, TaskRunner

if TYPE_CHECKING:
    from cardiorules.progress import Progress

_IDLE_MILLISECONDS = 200


class WarmUp(QObject):
    """Runs the first step at once, and each later step when no other task has run for a moment."""

    def __init__(self, task_runner: TaskRunner) -> None:
        super().__init__(task_runner)
        self._task_runner = task_runner
        self._steps: list[Callable[[Progress], object]] = [
            _load_default_study,
            _import_libraries,
            _load_time_to_event_study,
            _start_workers,
        ]
        self._timer = QTimer(self, interval=_IDLE_MILLISECONDS, singleShot=True)
        self._timer.timeout.connect(self._run_step_if_idle)

    def start(self) -> None:
        self._task_runner.changed.connect(self._restart_timer)
        self._run_next_step()

    def _restart_timer(self) -> None:
        if self._steps:
            self._timer.start()

    def _run_step_if_idle(self) -> None:
        if self._steps and self._task_runner.is_idle:
            self._run_next_step()

    def _run_next_step(self) -> None:
        step = self._steps.pop(0)
        self._task_runner.submit_task(step, lambda _: None, task_key=WARM_UP_TASK_KEY)


def _load_default_study(progress: Progress) -> None:
    from cardiorules.study.warm_up import run_sample_study

    run_sample_study(progress=progress)


def _import_libraries(_: Progress) -> None:
    import_module("matplotlib.figure")
    import_module("pyarrow.csv")


def _load_time_to_event_study(progress: Progress) -> None:
    from cardiorules.resources import FOLLOW_UP_SAMPLE
    from cardiorules.study.warm_up import run_sample_study

    run_sample_study(FOLLOW_UP_SAMPLE, progress)


def _start_workers(_: Progress) -> None:
    from cardiorules.worker_pool import start_workers

    start_workers()
