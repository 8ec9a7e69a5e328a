"""Terminal progress line and Ctrl-C handling for long-running functions."""

from __future__ import annotations

import os
import shutil
import sys
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, wait
from typing import TypeVar

from cardiorules.io.atomic_write import remove_temporary_files
from cardiorules.progress import Progress
from cardiorules_app.cli.console import EXIT_INTERRUPTED, write_stderr

ResultT = TypeVar("ResultT")

_REDRAW_SECONDS = 0.2
_DISPLAY_DELAY_SECONDS = 0.7
_ESTIMATE_AFTER_SECONDS = 3
_CANCEL_TIMEOUT_SECONDS = 1.0


def run_with_progress(function: Callable[[Progress], ResultT]) -> ResultT:
    """Run `function` on a worker thread and return its result.

    Python handles SIGINT only on the main thread and between kernels, so that thread only waits.
    """
    progress_line, future = _ProgressLine(), Future[ResultT]()
    progress = Progress(progress_line.update)

    def run_function() -> None:
        try:
            future.set_result(function(progress))
        except BaseException as error:
            future.set_exception(error)

    worker = threading.Thread(target=run_function, daemon=True)
    try:
        worker.start()
        while not wait([future], _REDRAW_SECONDS).done:
            progress_line.draw()
    except KeyboardInterrupt:
        progress.cancel()
        if not wait([future], _CANCEL_TIMEOUT_SECONDS).done:
            # JIT compilation cannot be interrupted and may crash during interpreter shutdown.
            progress_line.clear()
            write_stderr("Stopped.")
            remove_temporary_files()
            os._exit(EXIT_INTERRUPTED)
        raise
    finally:
        progress_line.clear()
    return future.result()


class _ProgressLine:
    def __init__(self) -> None:
        self._start_time = time.monotonic()
        self._last_report = (0.0, "Working")
        self._text_length = 0

    def update(self, fraction: float, message: str) -> None:
        self._last_report = (fraction, message)

    def draw(self) -> None:
        (fraction, message), elapsed = self._last_report, time.monotonic() - self._start_time
        if elapsed < _DISPLAY_DELAY_SECONDS or not sys.stderr.isatty():
            return
        text = f"{fraction:4.0%} {' '.join(message.split())}"
        if elapsed > _ESTIMATE_AFTER_SECONDS and fraction > 0.05:
            text += f", about {elapsed * (1 - fraction) / fraction:.0f} s left"
        self._write_line(text[: shutil.get_terminal_size().columns - 1])

    def clear(self) -> None:
        if self._text_length:
            self._write_line("")

    def _write_line(self, text: str) -> None:
        print(f"\r{text:{self._text_length or 1}}\r", end="", file=sys.stderr, flush=True)
        self._text_length = len(text)
