"""Runs a script in the real window, finding controls by caption, and times each step.

A timer ticks on the UI thread throughout. The longest interval between two ticks is the longest
time for which the window could not process input.
"""

import json
import os
import sys
import time
import traceback
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple, TypeVar

from PySide6.QtCore import Qt, QTimer
from PySide6.QtGui import QAction
from PySide6.QtWidgets import (
    QAbstractButton,
    QComboBox,
    QDialog,
    QFileDialog,
    QMenu,
    QWidget,
)

from benchmarks.timing import get_peak_memory
from cardiorules_app.gui.main_window import MainWindow
from cardiorules_app.gui.tasks import WARM_UP_TASK_KEY

WidgetT = TypeVar("WidgetT", bound=QWidget)

_TICK_MS = 2
_IDLE_TICK_COUNT = 3
_MAX_DELAY_MS = 1000


class Step(NamedTuple):
    """A user's action. Finding its control precedes the step, and is not timed."""

    name: str
    action: Callable[[], object]
    waits_for_timers: bool = False
    """Whether the step includes delayed work, such as a debounced update or the autosave."""
    allows_error: bool = False
    """Whether the script continues if the window reports an error."""


Steps = Iterator[Step]


def list_widgets(parent: QWidget, widget_type: type[WidgetT], name: str = "") -> list[WidgetT]:
    """Return the visible, enabled widgets whose caption or accessible name is `name`, if given."""

    def get_names(widget: QWidget) -> tuple[str, ...]:
        caption = widget.text() if isinstance(widget, QAbstractButton) else ""
        return "", widget.accessibleName(), caption.partition(" · ")[0]

    return [
        widget
        for widget in parent.findChildren(widget_type)
        if widget.isVisible() and widget.isEnabled() and name in get_names(widget)
    ]


def find_widget(parent: QWidget, widget_type: type[WidgetT], name: str = "") -> WidgetT:
    if not (widgets := list_widgets(parent, widget_type, name)):
        raise LookupError(f"No visible, enabled {widget_type.__name__} is named {name!r}")
    return widgets[0]


def find_dialog(window: QWidget) -> QDialog | None:
    return next(reversed(list_widgets(window, QDialog)), None)


def find_action(window: QWidget, text: str) -> QAction:
    for menu in window.findChildren(QMenu):
        for action in menu.actions():
            if action.text().replace("&", "") == text:
                return action
    raise LookupError(f"No menu has the action {text!r}")


def click_button(name: str, parent: QWidget, caption: str) -> Step:
    return Step(name, find_widget(parent, QAbstractButton, caption).click)


def trigger_action(name: str, window: QWidget, text: str) -> Step:
    if not (action := find_action(window, text)).isEnabled():
        raise LookupError(f"The action {text!r} is disabled: {action.toolTip()}")
    return Step(name, action.trigger)


def select_item(name: str, parent: QWidget, combo_name: str, text: str) -> Step:
    combo = find_widget(parent, QComboBox, combo_name)
    if (index := combo.findText(text, Qt.MatchFlag.MatchStartsWith)) < 0:
        raise LookupError(f"{combo_name!r} has no item {text!r}")
    return Step(name, lambda: (combo.setCurrentIndex(index), combo.activated.emit(index)))


def set_dialog_path(path: Path) -> None:
    """Make the file dialog return `path` at once. The system draws it, so it is not timed."""
    QFileDialog.getOpenFileName = QFileDialog.getSaveFileName = lambda *_, **__: (str(path), "")
    QFileDialog.getExistingDirectory = lambda *_: str(path)


class ScriptRunner(QTimer):
    """Starts each step when the window is idle, and prints a line of JSON when it is idle again."""

    def __init__(self, window: MainWindow, steps: Steps) -> None:
        super().__init__(window, timerType=Qt.TimerType.PreciseTimer, interval=_TICK_MS)
        self._window, self._steps = window, steps
        self._step: Step | None = None
        self._start_time = self._tick_time = time.perf_counter()
        self._longest_interval, self._idle_tick_count = 0.0, 0
        window.task_runner.failed.connect(self._handle_failure)
        self.timeout.connect(self._handle_tick)
        self.start()

    def _handle_tick(self) -> None:
        now = time.perf_counter()
        self._longest_interval = max(self._longest_interval, now - self._tick_time)
        self._tick_time = now
        self._idle_tick_count = self._idle_tick_count + 1 if self._is_idle() else 0
        if self._idle_tick_count < _IDLE_TICK_COUNT:
            return
        timing = {
            "step": self._step.name if self._step else "start",
            "seconds": now - self._start_time,
            "freeze": self._longest_interval,
        }
        print(json.dumps(timing | {"clock": time.time(), "peak": get_peak_memory()}), flush=True)
        try:
            self._start_next_step()
        except Exception:
            self._abort_script(traceback.format_exc())

    def _start_next_step(self) -> None:
        if (step := next(self._steps, None)) is None:
            self.stop()
            self._window.close()
            return
        self._step, self._longest_interval, self._idle_tick_count = step, 0.0, 0
        self._start_time = self._tick_time = time.perf_counter()
        step.action()

    def _is_idle(self) -> bool:
        """Return whether the step's work has finished. The warm-up task may still be running."""
        window, tasks = self._window, self._window.task_runner
        if self._step is None:
            return window.isVisible()
        if not window.loader.is_finished:
            return False
        if not (tasks.is_idle or (tasks.is_busy(WARM_UP_TASK_KEY) and tasks.visible_task is None)):
            return False
        if self._step.waits_for_timers and any(
            timer.isActive() and timer.isSingleShot() and timer.interval() <= _MAX_DELAY_MS
            for timer in window.findChildren(QTimer)
        ):
            return False
        from cardiorules_app.gui.widgets.page_view import PageView

        return all(page.is_complete for page in window.findChildren(PageView) if page.isVisible())

    def _handle_failure(self, message: str) -> None:
        if self._step is None or not self._step.allows_error:
            self._abort_script(message)

    def _abort_script(self, message: str) -> None:
        print(
            f"{self._step.name if self._step else 'start'}: {message}", file=sys.stderr, flush=True
        )
        os._exit(1)
