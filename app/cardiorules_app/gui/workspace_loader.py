"""Incremental construction of the `Workspace` while the window processes input."""

from __future__ import annotations

import logging
import pkgutil
import threading
from collections.abc import Iterator
from contextlib import suppress
from importlib import import_module

from PySide6.QtCore import QObject, Qt, QTimer, Signal
from shiboken6 import isValid

_ENGINE_MODULES = (
    "cardiorules.projects.studies",
    "cardiorules.projects.project",
    "cardiorules.reporting.result_view",
    "cardiorules.reporting.calculator.export",
    "cardiorules.reporting.text.patient",
    "cardiorules.study.answers",
    "cardiorules.persistence.model_file",
    "cardiorules.reporting.export.report",
    "cardiorules.reporting.export.validation_output",
)
"""Between them, these import nearly all of the engine that the tabs need."""
_GUI_PACKAGES = ("state", "widgets", "controllers", "dialogs", "tabs")
_logger = logging.getLogger(__name__)


class WorkspaceLoader(QObject):
    """Imports the engine on a worker thread, then runs one build step per event loop iteration.

    Modules that use Qt are imported on the UI thread, because PySide initializes types lazily.
    """

    finished = Signal()
    failed = Signal(str)
    _import_finished = Signal()

    def __init__(self, parent: QObject, build_steps: Iterator[None]) -> None:
        super().__init__(parent)
        self.is_finished = False
        self._is_started = False
        self._build_steps = build_steps
        self._steps = self._iter_steps()
        self._timer = QTimer(self, interval=0)
        self._timer.timeout.connect(self._run_next_step)
        self._import_finished.connect(self._timer.start, Qt.ConnectionType.QueuedConnection)

    def start(self) -> None:
        if not (self._is_started or self.is_finished):
            self._is_started = True
            threading.Thread(target=self._import_engine, daemon=True).start()

    def finish(self) -> None:
        """Run all remaining steps synchronously."""
        for _ in self._steps:
            pass

    def cancel(self) -> None:
        self._timer.blockSignals(True)

    def _import_engine(self) -> None:
        # `_iter_steps` repeats a failed import on the UI thread, which reports the error.
        with suppress(Exception):
            for name in _ENGINE_MODULES:
                import_module(name)
        if isValid(self):
            self._import_finished.emit()

    def _iter_steps(self) -> Iterator[None]:
        for name in _ENGINE_MODULES:
            import_module(name)
        for package_name in _GUI_PACKAGES:
            package = import_module(f"{__package__}.{package_name}")
            for module in pkgutil.walk_packages(package.__path__, f"{package.__name__}."):
                import_module(module.name)
                yield
        yield from self._build_steps
        self.is_finished = True
        self.finished.emit()

    def _run_next_step(self) -> None:
        try:
            next(self._steps)
        except StopIteration:
            self._timer.stop()
        except Exception as error:
            _logger.exception("The workspace could not be loaded")
            self.failed.emit(f"CardioRules could not start. Install it again. ({error!r})")
