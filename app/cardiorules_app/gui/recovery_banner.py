"""The banner that offers to restore unsaved work at start-up."""

from __future__ import annotations

import time
from functools import partial
from pathlib import Path

from PySide6.QtCore import Signal

from cardiorules_app.gui.preferences import Preferences
from cardiorules_app.gui.state.recovery import list_unsaved_work
from cardiorules_app.gui.tasks import TaskRunner
from cardiorules_app.gui.widgets.status import MessageBar


class RecoveryBanner(MessageBar):
    """Visible if there is unsaved work that is newer than the last dismissed offer."""

    restore_requested = Signal(Path)

    def __init__(self) -> None:
        super().__init__("news")
        self.dismissed.connect(self._record_dismissal)
        items = list_unsaved_work()
        is_new = bool(items) and items[0].modified_time > Preferences().recovery_dismissal_time
        self._items = items if is_new else []

    def show_offer(self) -> None:
        """Show the offer without reading the project, which would import the engine."""
        if self._items:
            self._show_description(f"a project from {self._items[0].format_time()}")

    def load_description(self, task_runner: TaskRunner) -> None:
        """Read the project in the background, and add its name and study count to the offer."""

        def on_success(description: str) -> None:
            if not self.isHidden():
                self._show_description(description)

        if self._items:
            task_runner.submit_task(lambda _: self._items[0].describe(), on_success, owner=self)

    def _show_description(self, description: str) -> None:
        other_count = len(self._items) - 1
        suffix = f" File ▸ Unsaved work lists {other_count:,} more." if other_count else ""
        self.show_message(f"Unsaved work was kept: {description}.{suffix}")
        self.set_action("Restore", partial(self.restore_requested.emit, self._items[0].path))

    def _record_dismissal(self) -> None:
        Preferences().recovery_dismissal_time = time.time()
