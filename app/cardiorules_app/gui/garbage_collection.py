"""A garbage collection policy that bounds how long one collection holds the GIL."""

from __future__ import annotations

import gc
import time
from collections.abc import Callable

from PySide6.QtCore import QObject, Qt, QTimer
from PySide6.QtGui import QGuiApplication

# A full collection runs about once per 36,000 net allocations. The youngest is frequent, because
# each is a checkpoint.
_THRESHOLDS = (500, 16, 2)
_OLDEST_GENERATION = 2
_MAX_COLLECTION_SECONDS = 0.008
_INACTIVE_DELAY_MS = 30_000


class GarbageCollectionPolicy(QObject):
    """Freezes the survivors of a full collection if it was slow, as with a large tree.

    Later collections skip frozen objects. Reference counting still frees them, and frozen cycles
    are collected once the user has been in another program for a while.
    """

    def __init__(
        self, application: QGuiApplication, checkpoint: Callable[[], object] = lambda: None
    ) -> None:
        """`checkpoint` is called before each collection, on the thread that triggered it.

        It is a chance to pause code that has no checkpoint of its own, such as an import.
        """
        super().__init__(application)
        self._checkpoint = checkpoint
        self._has_frozen_survivors, self._start_time = False, 0.0
        self._timer = QTimer(self, singleShot=True, interval=_INACTIVE_DELAY_MS)
        self._timer.timeout.connect(self.collect_frozen_objects)
        application.applicationStateChanged.connect(self._on_state_changed)

    def start(self) -> None:
        """Freeze the objects that were created during start-up, and enable collection."""
        gc.freeze()
        gc.set_threshold(*_THRESHOLDS)
        gc.callbacks.append(self._on_collection)
        gc.enable()

    def _on_collection(self, phase: str, info: dict[str, int]) -> None:
        # Counting survivors with `gc.get_objects` would reference the tuples that other threads
        # are still building, which then fail to resize.
        if phase == "start":
            self._checkpoint()
            self._start_time = time.perf_counter()
        elif (
            info["generation"] == _OLDEST_GENERATION
            and time.perf_counter() - self._start_time > _MAX_COLLECTION_SECONDS
        ):
            gc.freeze()
            self._has_frozen_survivors = True

    def _on_state_changed(self, state: Qt.ApplicationState) -> None:
        if state == Qt.ApplicationState.ApplicationActive:
            self._timer.stop()
        else:
            self._timer.start()

    def collect_frozen_objects(self) -> None:
        if self._has_frozen_survivors:
            gc.unfreeze()
            gc.collect()
            # After a collection with N survivors, CPython defers the next one until N / 4 more
            # objects have survived. This second one, of the unfrozen objects only, resets N.
            gc.collect()
            self._has_frozen_survivors = False
