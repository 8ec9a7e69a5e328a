"""Compiling the default study's kernels in worker processes, at the first launch.

The workers write numba's disk cache, side by side, while this process starts. They only save
time: if one fails, its kernels are compiled here when they are needed.
"""

from __future__ import annotations

import os
import threading
from collections import deque
from concurrent.futures import wait
from contextlib import suppress
from pathlib import Path

from cardiorules.worker_process import WorkerProcess, can_start_workers

_JOB_MODULE = "cardiorules.models.tree.compilation_jobs"
# Each job in `_JOB_MODULE`, and the kernels that it compiles.
_JOBS = {
    "compile_readers": (
        "_convert_long_decimal",
        "encode_cells",
        "tokenize_rows",
        "_factorize_by_hashing",
        "_finish_sorting",
        "_assign_codes",
        "round_thresholds",
    ),
    "compile_splitter": ("find_binary_split",),
    "compile_builder": (
        "_score_information_gain",
        "grow_nodes",
        "set_split_thresholds",
        "route_rows",
    ),
}
_TIMEOUT_SECONDS = 60

_lock = threading.Lock()
_finished_events: dict[str, threading.Event] = {}
"""By kernel name."""


def precompile_if_cache_is_empty() -> None:
    """Start the workers if no splitter was ever cached. This does not import numba."""
    directory = Path(os.environ.get("NUMBA_CACHE_DIR") or Path(__file__).parent / "models" / "tree")
    with suppress(OSError):
        is_read_only = directory.exists() and not os.access(directory, os.W_OK)
        if not is_read_only and not any(directory.glob("*/_splitter_kernels.*.nbi")):
            _start_workers()


def is_precompiling() -> bool:
    return not all(event.is_set() for event in tuple(_finished_events.values()))


def wait_for_kernel(name: str) -> bool:
    """Wait for a worker to cache the absent kernel `name`. Return False if none will."""
    # A reader runs first, so its absence signals an installation or an upgrade.
    if name in _JOBS["compile_readers"]:
        _start_workers()
    return name in _finished_events and _finished_events[name].wait(_TIMEOUT_SECONDS)


def _start_workers() -> None:
    """Start the workers, at most once, if there is more than one core."""
    with _lock:
        if _finished_events or not can_start_workers() or (core_count := _count_usable_cores()) < 2:
            return
        for kernel_names in _JOBS.values():
            _finished_events.update(dict.fromkeys(kernel_names, threading.Event()))
        jobs, imported = deque(_JOBS), threading.Event()
        for index in range(min(core_count, len(_JOBS))):
            # Without spare cores, one worker imports first, so that bytecode is compiled once.
            arguments = jobs, imported, index > 0 and core_count <= len(_JOBS)
            threading.Thread(target=_run_jobs, args=arguments, daemon=True).start()


def _run_jobs(jobs: deque[str], imported: threading.Event, is_delayed: bool) -> None:
    """Run `jobs`, which other threads share, in one worker until none is left."""
    if is_delayed:
        imported.wait()
    worker = None
    with suppress(OSError):
        worker = WorkerProcess()
        wait([worker.submit_call(f"{_JOB_MODULE}:import_compiler")])
    imported.set()
    with suppress(IndexError):
        while job := jobs.popleft():
            if worker:
                wait([worker.submit_call(f"{_JOB_MODULE}:{job}")])
            _finished_events[_JOBS[job][0]].set()
    if worker:
        worker.terminate()


def _count_usable_cores() -> int:
    # `parallel.count_cores` would import numpy before the window shows.
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_finished_events.clear)
