"""Measuring time and peak memory, with each side of a benchmark in a process of its own.

A child's peak memory is never reported below that of the process that started it. So the
functions that describe benchmarks load no data and no heavy library: their workloads do.
"""

import math
import os
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, replace
from multiprocessing import get_context
from pathlib import Path
from typing import TypeVar

PROJECT_ROOT = Path(__file__).resolve().parents[1]
SHARED_DIRECTORY = PROJECT_ROOT.parent / "shared"
MB = 1e6
GB = 1e9

ResultT = TypeVar("ResultT")
Workload = Callable[[], object]


@dataclass(frozen=True)
class Measurement:
    seconds: float
    """Wall time, unless the benchmark's name says CPU time."""
    peak_bytes: float = math.nan
    """The most bytes that the whole process held in memory, with its runtime and data."""
    timed_out: bool = False
    """Whether it was still running at its timeout, so that it needs more than this."""


NOT_INSTALLED = Measurement(math.nan)


@dataclass(frozen=True)
class PeerBenchmark:
    name: str
    peer: str
    measurement: Measurement
    peer_measurement: Measurement
    target_speedup: float
    """The minimum ratio of the peer's time to CardioRules'."""


@dataclass(frozen=True)
class LimitBenchmark:
    name: str
    measurement: Measurement
    max_seconds: float = math.inf
    max_peak_bytes: float = math.inf


def measure_best_time(
    workload: Workload, seconds: float = 3.0, clock: Callable[[], float] = time.perf_counter
) -> float:
    """Return the fastest of at least three calls, after one that warms caches and compilers."""
    workload()
    times, end = [], time.perf_counter() + seconds
    while len(times) < 3 or time.perf_counter() < end:
        start = clock()
        workload()
        times.append(clock() - start)
    return min(times)


def run_in_subprocess(function: Callable[..., ResultT], *arguments: object) -> ResultT:
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def measure_warm(make_workload: Callable[..., Workload], *arguments: object) -> Measurement:
    """Time the workload that `make_workload(*arguments)` returns, in a new process."""
    return run_in_subprocess(_measure_in_child, make_workload, arguments)


def _measure_in_child(
    make_workload: Callable[..., Workload], arguments: Sequence[object]
) -> Measurement:
    return Measurement(measure_best_time(make_workload(*arguments)), get_peak_memory())


def get_peak_memory() -> float:
    import resource

    return _convert_to_bytes(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss)


def run_command(
    command: Sequence[str | Path],
    *,
    timeout: float | None = None,
    environment: Mapping[str, str] | None = None,
) -> tuple[Measurement, str]:
    """Return the measurement and stdout of `command`. Raises CalledProcessError on failure."""
    start, stopped = time.perf_counter(), threading.Event()
    with subprocess.Popen(
        command,
        stdout=subprocess.PIPE,
        text=True,
        cwd=PROJECT_ROOT,
        env=os.environ | (environment or {}),
    ) as process:
        timer = threading.Timer(timeout, lambda: (stopped.set(), process.kill()))
        timer.start()
        try:
            output = process.stdout.read()
        finally:
            timer.cancel()
            timer.join()
        peak = wait_for_peak_memory(process)
    if process.returncode and not stopped.is_set():
        raise subprocess.CalledProcessError(process.returncode, command, output)
    return Measurement(time.perf_counter() - start, peak, stopped.is_set()), output


def wait_for_peak_memory(process: subprocess.Popen) -> float:
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    return _convert_to_bytes(usage.ru_maxrss)


def run_self_timed_command(command: Sequence[str | Path]) -> Measurement:
    """Run `command`, which times itself and prints the seconds as its last token."""
    measurement, output = run_command(command)
    return replace(measurement, seconds=float(output.split()[-1]))


def select_fastest(*measurements: Measurement) -> Measurement:
    return min(measurements, key=lambda measurement: measurement.seconds)


def _convert_to_bytes(max_rss: int) -> float:
    return max_rss * (1 if sys.platform == "darwin" else 1024)
