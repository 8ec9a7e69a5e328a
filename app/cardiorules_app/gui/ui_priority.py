"""Cooperative priority of the UI thread over the threads that compete with it for the GIL."""

from __future__ import annotations

import math
import sys
import threading
import time

from PySide6.QtCore import QObject, Qt, QTimer

_HEARTBEAT_MS = 5
_MIN_LAG_SECONDS, _MAX_LAG_SECONDS = 0.008, 0.15
_POLL_SECONDS = 0.003
# Windows updates the CPU time every 16 ms.
_CPU_SAMPLE_SECONDS = 0.018
_MIN_CPU_FRACTION = 0.2


class UiPriority(QObject):
    """Pauses other threads while the event loop lags, which a timer's heartbeat reveals.

    The GIL has no priorities: beside one busy thread, the UI thread runs at half speed or less.
    """

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self._heartbeat_time = math.inf
        self._ui_thread_id = threading.get_ident()
        self._timer = QTimer(self, timerType=Qt.TimerType.PreciseTimer, interval=_HEARTBEAT_MS)
        self._timer.timeout.connect(self._record_heartbeat)

    def set_enabled(self, is_enabled: bool) -> None:
        """Start or stop the heartbeat, which should not wake an idle program."""
        if not is_enabled:
            self._timer.stop()
            self._heartbeat_time = math.inf
        elif not self._timer.isActive():
            self._timer.start()
            self._record_heartbeat()

    def yield_to_ui(self) -> None:
        """Block while the UI thread handles a slow event, for a bounded time.

        It takes no lock, so any thread may call it at any point, even in a garbage collection.
        """
        if not self._is_lagging() or threading.get_ident() == self._ui_thread_id:
            return
        sample_time, sample_cpu_time = time.perf_counter(), time.process_time()
        while self._is_lagging():
            time.sleep(_POLL_SECONDS)
            if (elapsed := time.perf_counter() - sample_time) < _CPU_SAMPLE_SECONDS:
                continue
            if time.process_time() - sample_cpu_time < _MIN_CPU_FRACTION * elapsed:
                # The UI thread is blocked, perhaps on a lock that a paused thread holds.
                self._heartbeat_time = math.inf
            sample_time, sample_cpu_time = time.perf_counter(), time.process_time()

    def add_import_checkpoint(self) -> None:
        """Call `yield_to_ui` before each module is executed. This cannot be undone."""
        sys.addaudithook(lambda event, _: self.yield_to_ui() if event == "exec" else None)

    def _is_lagging(self) -> bool:
        return _MIN_LAG_SECONDS < time.perf_counter() - self._heartbeat_time < _MAX_LAG_SECONDS

    def _record_heartbeat(self) -> None:
        self._heartbeat_time = time.perf_counter()
