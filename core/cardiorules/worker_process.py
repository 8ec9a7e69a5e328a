"""A child Python process that runs functions of this package, over pipes.

`multiprocessing` is not used: it would run a user's script again in each child, and `fork` is not
safe beside Qt's threads.
"""

from __future__ import annotations

import atexit
import os
import pickle
import queue
import subprocess
import sys
import threading
from concurrent.futures import Future
from contextlib import suppress
from importlib import import_module
from typing import IO, Any

from cardiorules.version import VERSION

ENABLED_VARIABLE = "CARDIORULES_WORKERS"
"""If this environment variable is 0, no worker is started."""

_IDLE_TIMEOUT_SECONDS = 600
_BOOTSTRAP = (
    "import sys; sys.path[:] = sys.argv[2:]; "
    "from cardiorules.worker_process import serve_requests; serve_requests(sys.argv[1])"
)

_workers: set[WorkerProcess] = set()


class WorkerError(Exception):
    """The worker gave no result. Its caller does the work itself, and so meets any real error."""


class WorkerProcess:
    """It runs one call at a time, and exits with its parent or after ten idle minutes."""

    def __init__(self) -> None:
        """Start the process, or raise `OSError`."""
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-c", _BOOTSTRAP, VERSION, *map(str, sys.path)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            env=os.environ | _get_child_variables(),
            creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
        )
        _workers.add(self)

    @property
    def is_running(self) -> bool:
        return self in _workers and self._process.poll() is None

    def submit_call(self, function_name: str, *arguments: object) -> Future[Any]:
        """Call "module:function". The future holds its result, or a `WorkerError`."""
        future: Future[Any] = Future()
        request = pickle.dumps((function_name, arguments), pickle.HIGHEST_PROTOCOL)
        threading.Thread(target=self._exchange, args=(request, future), daemon=True).start()
        return future

    def terminate(self) -> None:
        if self not in _workers:
            return
        _workers.discard(self)
        self._process.kill()
        # In a virtual environment on Windows, only the end of its input stops the interpreter.
        with suppress(OSError), self._process:
            pass

    def _exchange(self, request: bytes, future: Future[Any]) -> None:
        requests, replies = self._process.stdin, self._process.stdout
        assert requests and replies
        try:
            _write_message(requests, request)
            result = pickle.loads(_read_message(replies))
        except Exception as error:
            self.terminate()
            result = WorkerError(repr(error))
        if isinstance(result, WorkerError):
            future.set_exception(result)
        else:
            future.set_result(result)


def can_start_workers() -> bool:
    """Return False if workers are disabled, or this process is itself one of a pool."""
    multiprocessing = sys.modules.get("multiprocessing.process")
    return (
        os.environ.get(ENABLED_VARIABLE) != "0"
        and not (multiprocessing and multiprocessing.parent_process())
        and bool(sys.executable)
        and not getattr(sys, "frozen", False)
    )


def serve_requests(parent_version: str) -> None:
    """Run the worker's loop. It exits at once if the package was upgraded under its parent."""
    requests: queue.SimpleQueue[bytes] = queue.SimpleQueue()
    # Libraries get the null device: on Windows, loading one blocks while a thread reads stdin.
    request_stream, replies = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    for descriptor in (0, 1):
        os.dup2(os.open(os.devnull, os.O_RDWR), descriptor)

    def read_requests() -> None:
        with suppress(EOFError, OSError):
            while True:
                requests.put(_read_message(request_stream))
        os._exit(0)

    threading.Thread(target=read_requests, daemon=True).start()
    with suppress(queue.Empty, OSError):
        while parent_version == VERSION:
            _write_message(replies, _run_request(requests.get(timeout=_IDLE_TIMEOUT_SECONDS)))
    os._exit(0)


def _run_request(request: bytes) -> bytes:
    try:
        function_name, arguments = pickle.loads(request)
        module_name, _, name = function_name.partition(":")
        result = getattr(import_module(module_name), name)(*arguments)
        return pickle.dumps(result, pickle.HIGHEST_PROTOCOL)
    except Exception as error:
        return pickle.dumps(WorkerError(repr(error)))


def _write_message(stream: IO[bytes], message: bytes) -> None:
    stream.write(len(message).to_bytes(8) + message)
    stream.flush()


def _read_message(stream: IO[bytes]) -> bytes:
    size = int.from_bytes(stream.read(8))
    if not size or len(message := stream.read(size)) < size:
        raise EOFError
    return message


def _get_child_variables() -> dict[str, str]:
    variables = {ENABLED_VARIABLE: "0", "OPENBLAS_NUM_THREADS": "1"}
    return variables | ({"PYTHONPYCACHEPREFIX": sys.pycache_prefix} if sys.pycache_prefix else {})


@atexit.register
def _terminate_workers() -> None:
    for worker in list(_workers):
        worker.terminate()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_workers.clear)
