"""Sharing small tasks with worker processes.

A fit to a small cohort is mostly Python and short numpy calls, which hold the GIL, so threads do
not speed it up. Starting a worker takes longer than a study, so no study waits for one: workers
start once this process has done enough such work, and take part when they are ready.
"""

from __future__ import annotations

import pickle
import threading
import time
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import Future, wait
from contextlib import suppress
from typing import Any

from cardiorules.parallel import Item, Output, Shared, count_cores, map_in_threads
from cardiorules.progress import Progress
from cardiorules.worker_process import WorkerProcess, can_start_workers

_MAX_WORKER_COUNT = 3
_WORK_SECONDS_BEFORE_START = 0.6
_MAX_BATCH_SIZE = 8
_POLL_SECONDS = 0.02
_BATCH_FUNCTION = f"{__name__}:run_pickled_batch"
_WARM_UP_FUNCTION = "cardiorules.study.warm_up:run_sample_study"

_lock = threading.RLock()
_calls: dict[WorkerProcess, Future[Any]] = {}
"""Each worker's latest call. The worker is idle when that is done."""
_work_seconds = 0.0
"""Processor time, which leaves out any wait for the first compilation."""


def start_workers() -> list[Future[Any]]:
    """Start a worker for each spare core. Return a future for each, done when it is idle."""
    global _work_seconds
    with _lock, suppress(OSError):
        _work_seconds = 0.0
        _remove_stopped_workers()
        worker_count = min(count_cores() - 1, _MAX_WORKER_COUNT) if can_start_workers() else 0
        while len(_calls) < worker_count:
            worker = WorkerProcess()
            _calls[worker] = worker.submit_call(_WARM_UP_FUNCTION)
    return list(_calls.values())


def map_in_workers(
    function: Callable[[Shared, Item, Progress], Output],
    shared: Shared,
    items: Sequence[Item],
    progress: Progress,
) -> list[Output]:
    """Like `map_in_threads`, in this thread and in any idle workers. Everything is pickled."""
    global _work_seconds
    job = _Job(function, shared, items)
    try:
        while (index := job.take_first_index()) is not None:
            if _work_seconds > _WORK_SECONDS_BEFORE_START:
                start_workers()
            job.feed_idle_workers()
            start, subtask = time.thread_time(), progress.create_subtask(1 / len(items))
            (job.outputs[index],) = _run_batch(function, shared, [items[index]], subtask)
            _work_seconds += time.thread_time() - start
            progress.report((len(job.outputs) + job.count_remote_outputs()) / len(items))
    finally:
        job.close()
    while wait(job.futures, _POLL_SECONDS).not_done:
        progress.raise_if_cancelled()
    for future, indices in sorted(job.futures.items(), key=lambda item: item[1]):
        outputs = (
            _run_batch(function, shared, [items[i] for i in indices], progress.create_subtask(0))
            if future.exception()
            else future.result()
        )
        job.outputs.update(zip(indices, outputs, strict=True))
    progress.report(1.0)
    return [job.outputs[index] for index in range(len(items))]


def run_pickled_batch(task: bytes, indices: Sequence[int]) -> list[Any]:
    function, shared, items = pickle.loads(task)
    return _run_batch(function, shared, [items[index] for index in indices], Progress())


def _run_batch(
    function: Callable[[Shared, Item, Progress], Output],
    shared: Shared,
    items: Sequence[Item],
    progress: Progress,
) -> list[Output]:
    return map_in_threads(function, shared, items, progress, use_threads=False)


class _Job:
    """This process takes items from the front, and each idle worker a batch from the back."""

    def __init__(self, function: object, shared: object, items: Sequence[object]) -> None:
        self.outputs: dict[int, Any] = {}
        self.futures: dict[Future[Any], list[int]] = {}
        self._task = function, shared, items
        self._pickled_task: bytes | None = None
        self._indices = deque(range(len(items)))

    def take_first_index(self) -> int | None:
        with _lock:
            return self._indices.popleft() if self._indices else None

    def count_remote_outputs(self) -> int:
        with _lock:
            return sum(len(indices) for future, indices in self.futures.items() if future.done())

    def close(self) -> None:
        with _lock:
            self._indices.clear()

    def feed_idle_workers(self) -> None:
        with _lock:
            _remove_stopped_workers()
            idle_workers = [worker for worker, call in _calls.items() if call.done()]
            for rank, worker in enumerate(idle_workers):
                share = (len(self._indices) + 1) // (len(_calls) + 1 - rank)
                size = min(max(share, 1), _MAX_BATCH_SIZE, len(self._indices))
                if size and (task := self._pickle_task()):
                    indices = [self._indices.pop() for _ in range(size)][::-1]
                    _calls[worker] = worker.submit_call(_BATCH_FUNCTION, task, indices)
                    self.futures[_calls[worker]] = indices
                    _calls[worker].add_done_callback(self._feed_again)

    def _feed_again(self, future: Future[Any]) -> None:
        if future.exception() is None:
            self.feed_idle_workers()

    def _pickle_task(self) -> bytes:
        """Pickle once, between local items, which may be filling caches. Empty if impossible."""
        if self._pickled_task is None:
            self._pickled_task = b""
            with suppress(pickle.PicklingError, AttributeError, TypeError):
                self._pickled_task = pickle.dumps(self._task, pickle.HIGHEST_PROTOCOL)
        return self._pickled_task


def _remove_stopped_workers() -> None:
    for worker in [worker for worker in _calls if not worker.is_running]:
        worker.terminate()
        del _calls[worker]
