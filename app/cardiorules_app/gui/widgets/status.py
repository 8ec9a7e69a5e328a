"""Status widgets: task progress, error banner and toast notifications."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path

from PySide6.QtCore import QTimer, QUrl, Signal
from PySide6.QtGui import QAccessible, QAccessibleEvent, QDesktopServices
from PySide6.QtWidgets import QFrame, QProgressBar, QWidget

from cardiorules_app.gui.tasks import WARM_UP_TASK_KEY, TaskRunner
from cardiorules_app.gui.widgets.layouts import create_hbox
from cardiorules_app.gui.widgets.text import (
    ElidedLabel,
    create_button,
    create_label,
    with_accessible_name,
)

_WARM_UP_MESSAGE = "getting ready, which is slow only the first time"
_PROGRESS_STEPS = 1000
_REFRESH_MS = 120
_TOAST_DURATION_MS = 12_000
_TOAST_EXTRA_WIDTH = 220
_TOAST_MARGIN = 18


class ProgressIndicator(QWidget):
    """Progress of the latest visible task, shown after a delay to avoid flicker."""

    def __init__(self, task_runner: TaskRunner) -> None:
        super().__init__()
        self._task_runner = task_runner
        self.status_label = ElidedLabel()
        self._progress_bar = with_accessible_name(QProgressBar(textVisible=False), "Progress")
        self._progress_bar.setFixedWidth(140)
        self.cancel_button = create_button(
            "Cancel", self.cancel_task, "link", "Stop this work (Esc)"
        )
        self.setLayout(create_hbox(None, self.status_label, self._progress_bar, self.cancel_button))
        policy = self.sizePolicy()
        policy.setRetainSizeWhenHidden(True)
        self.setSizePolicy(policy)
        self._set_active(False)
        self._timer = QTimer(self, interval=_REFRESH_MS)
        self._timer.timeout.connect(self._refresh_status)
        task_runner.changed.connect(self._on_tasks_changed)

    def cancel_task(self) -> None:
        if (task := self._task_runner.visible_task) is not None:
            self._task_runner.cancel_tasks(task.key)

    def _on_tasks_changed(self) -> None:
        if self._task_runner.visible_task is None:
            self._timer.stop()
            self._set_active(False)
        elif not self._timer.isActive():
            self._timer.start()

    def _set_active(self, is_active: bool) -> None:
        # While hidden it keeps its stretch, but an explicit minimum frees its width for others.
        self.setMinimumWidth(0 if is_active else 1)
        self.setVisible(is_active)

    def _refresh_status(self) -> None:
        if (task := self._task_runner.visible_task) is None:
            return
        time_text = (
            _WARM_UP_MESSAGE
            if self._task_runner.is_busy(WARM_UP_TASK_KEY)
            else _format_remaining_time(task.remaining_seconds)
        )
        parts = (task.title, task.message, time_text)
        self.status_label.setText(" · ".join(dict.fromkeys(part for part in parts if part)))
        self._progress_bar.setRange(0, _PROGRESS_STEPS if task.fraction else 0)
        self._progress_bar.setValue(int(task.fraction * _PROGRESS_STEPS))
        self.cancel_button.setVisible(task.cancellable)
        self._set_active(True)


def _format_remaining_time(seconds: float | None) -> str:
    if seconds is None:
        return ""
    if seconds < 5:
        return "a few seconds left"
    if seconds < 90:
        return f"about {5 * round(seconds / 5)} seconds left"
    return f"about {round(seconds / 60)} minutes left"


class MessageBar(QFrame):
    """A non-modal message with an optional action button."""

    dismissed = Signal()

    def __init__(self, role: str, parent: QWidget | None = None) -> None:
        super().__init__(parent)
        self._action_callback: Callable[[], object] = self.hide
        self.setProperty("role", role)
        self.message_label = create_label(wrap=True)
        self._action_button = create_button("", lambda: self._action_callback(), "link")
        self._action_button.hide()
        dismiss_button = create_button("Dismiss", self.hide, "link")
        dismiss_button.clicked.connect(self.dismissed)
        self.setLayout(
            create_hbox(
                self.message_label,
                self._action_button,
                dismiss_button,
                stretch_item=self.message_label,
                margin=(12, 6, 6, 6),
            )
        )
        self.hide()

    def show_message(self, message: str) -> None:
        self.message_label.setText(message)
        self.setAccessibleName(message)
        self._action_button.hide()
        self.show()
        QAccessible.updateAccessibility(QAccessibleEvent(self, QAccessible.Event.Alert))

    def set_action(self, text: str, callback: Callable[[], object]) -> None:
        self._action_callback = callback
        self._action_button.setText(text)
        self._action_button.show()


class ErrorBanner(MessageBar):
    """An error message that stays until it is dismissed or another operation supersedes it."""

    def __init__(self, task_runner: TaskRunner) -> None:
        super().__init__("problem")
        task_runner.failed.connect(self.show_message)
        task_runner.recovery_offered.connect(self.set_action)
        task_runner.saved.connect(self.hide)


class Toast(MessageBar):
    """A temporary notification that overlays the bottom of the window."""

    def __init__(self, task_runner: TaskRunner, window: QWidget) -> None:
        super().__init__("news", window)
        self._timer = QTimer(self, singleShot=True, interval=_TOAST_DURATION_MS)
        self._timer.timeout.connect(self.hide)
        task_runner.saved.connect(self._on_saved)
        task_runner.failed.connect(self.hide)

    def show_message(self, message: str) -> None:
        super().show_message(message)
        self.update_position()
        self.raise_()
        self._timer.start()

    def update_position(self) -> None:
        window_size = self.window().size()
        text_width = self.fontMetrics().horizontalAdvance(self.message_label.text())
        width = min(text_width + _TOAST_EXTRA_WIDTH, window_size.width() - 2 * _TOAST_MARGIN)
        height = self.heightForWidth(width)
        top = window_size.height() - height - _TOAST_MARGIN
        self.setGeometry((window_size.width() - width) // 2, top, width, height)

    def _on_saved(self, message: str, directory: Path) -> None:
        self.show_message(message)
        self.set_action(
            "Show folder", lambda: QDesktopServices.openUrl(QUrl.fromLocalFile(directory))
        )
        self.update_position()
