"""Progress reporting and cancellation for long tasks."""

from __future__ import annotations

import threading
from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from cardiorules.errors import Cancelled

_MIN_REPORTED_INCREMENT = 0.002


class Progress:
    """A handle for a task, which can be divided into subtasks that run on several threads.

    `listener` receives the completed fraction of the root task and the latest message, on the
    reporting thread, and only when one of them has visibly changed.
    """

    def __init__(self, listener: Callable[[float, str], None] | None = None) -> None:
        self._listener = listener
        self._parent: Progress | None = None
        self._fraction_of_parent = 1.0
        self._completed_fraction = 0.0
        self._message = ""
        self._last_reported = (0.0, "")
        self._lock = threading.RLock()
        # An array, so that a compiled kernel can poll it while it runs.
        self.stop_flag: NDArray[np.uint8] = np.zeros(1, np.uint8)

    def create_subtask(self, fraction: float) -> Progress:
        """Return a handle for a subtask that makes up `fraction` of this task."""
        subtask = Progress()
        subtask._parent, subtask._fraction_of_parent = self, fraction
        subtask._lock, subtask.stop_flag = self._lock, self.stop_flag
        return subtask

    def report(self, fraction: float = 0.0, message: str = "") -> None:
        """Set the completed `fraction`, and raise `Cancelled` if the task was cancelled."""
        self.raise_if_cancelled()
        with self._lock:
            self._advance(max(0.0, min(fraction, 1.0) - self._completed_fraction), message)

    def raise_if_cancelled(self) -> None:
        if self.stop_flag[0]:
            raise Cancelled

    def cancel(self) -> None:
        self.stop_flag[0] = 1

    def _advance(self, increment: float, message: str) -> None:
        self._completed_fraction += increment
        self._message = message or self._message
        if self._parent is not None:
            self._parent._advance(increment * self._fraction_of_parent, message)
        elif self._listener is not None and (
            self._completed_fraction - self._last_reported[0] >= _MIN_REPORTED_INCREMENT
            or self._message != self._last_reported[1]
        ):
            self._last_reported = (min(self._completed_fraction, 1.0), self._message)
            self._listener(*self._last_reported)
