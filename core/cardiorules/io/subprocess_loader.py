"""Loading a binary file in a subprocess.

On a corrupt file, the native libraries that read binary formats can crash, hang or exhaust
memory. A subprocess isolates those failures, and can be killed on cancellation.
"""

from __future__ import annotations

import os
import pickle
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from importlib import import_module
from pathlib import Path
from typing import TypeVar, cast

from cardiorules.errors import UserError
from cardiorules.io.limits import get_free_memory
from cardiorules.progress import Progress

ResultT = TypeVar("ResultT")

# Valid files take at most about one second per megabyte.
_BASE_TIMEOUT_SECONDS, _TIMEOUT_SECONDS_PER_MEGABYTE = 10, 10
_POLL_INTERVAL_SECONDS = 0.2


def load_in_subprocess(
    loader: Callable[..., ResultT], path: Path, arguments: Sequence[str], progress: Progress
) -> ResultT:
    """Return `loader(path, *arguments)`, computed in a subprocess.

    `UserError` and `MemoryError` propagate. Any other failure is reported as a damaged file.
    """
    cpu_timeout = _BASE_TIMEOUT_SECONDS + _TIMEOUT_SECONDS_PER_MEGABYTE * path.stat().st_size / 1e6
    reply, deadline = b"", time.monotonic() + cpu_timeout
    with subprocess.Popen(
        [
            sys.executable,
            "-P",
            "-m",
            __name__,
            loader.__module__,
            loader.__name__,
            path,
            *arguments,
        ],
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
    ) as child:
        try:
            while child.returncode is None and _is_within_limits(child.pid, cpu_timeout, deadline):
                progress.raise_if_cancelled()
                with suppress(subprocess.TimeoutExpired):
                    reply, _ = child.communicate(timeout=_POLL_INTERVAL_SECONDS)
        finally:
            child.kill()
    if child.returncode != 0 or not reply:
        raise UserError("It is damaged or cut short. Save it again from the program that made it.")
    result = pickle.loads(reply)
    if isinstance(result, Exception):
        raise result
    return cast(ResultT, result)


def _is_within_limits(pid: int, cpu_timeout: float, deadline: float) -> bool:
    """Return whether `pid` is within `cpu_timeout`, which does not depend on system load.

    CPU time is ignored before the monotonic `deadline`, as Wine misreports that of a child.
    """
    import psutil

    try:
        # In a virtual environment on Windows, the work is done by a child of the process.
        processes = [psutil.Process(pid), *psutil.Process(pid).children()]
        memory = sum(process.memory_info().rss for process in processes)
        cpu_seconds = sum(sum(process.cpu_times()[:2]) for process in processes)
    except psutil.Error:
        return True
    # The result must also fit in the parent process.
    if memory > get_free_memory():
        raise MemoryError
    return time.monotonic() < deadline or bool(cpu_seconds < cpu_timeout)


def _run_loader(module: str, function: str, path: str, *arguments: str) -> None:
    try:
        reply = getattr(import_module(module), function)(Path(path), *arguments)
    except (UserError, MemoryError) as error:
        reply = error
    except ImportError as error:
        reply = UserError(
            f"The library that reads this format could not be loaded ({error}). Reinstall "
            "CardioRules, or save the table as CSV."
        )
    pickle.dump(reply, sys.stdout.buffer, pickle.HIGHEST_PROTOCOL)


def _watch_parent(parent_pid: int) -> None:
    """Exit when the parent has been killed, since it then cannot terminate this process."""
    while os.getppid() == parent_pid:
        time.sleep(_POLL_INTERVAL_SECONDS)
    os._exit(1)


if __name__ == "__main__":
    threading.Thread(target=_watch_parent, args=(os.getppid(),), daemon=True).start()
    _run_loader(*sys.argv[1:])
