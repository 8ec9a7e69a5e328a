"""Running independent tasks on threads, with results that do not depend on the core count."""

from __future__ import annotations

import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from functools import cache
from typing import TypeVar

from threadpoolctl import ThreadpoolController

from cardiorules.progress import Progress

Shared = TypeVar("Shared")
Item = TypeVar("Item")
Output = TypeVar("Output")

_is_in_worker: ContextVar[bool] = ContextVar("is_in_worker", default=False)
_get_controller = cache(ThreadpoolController)
_lock = threading.Lock()
_blas_limit = ExitStack()
_blas_limit_count = 0


@contextmanager
def limit_blas_threads() -> Iterator[None]:
    """Keep BLAS routines on the calling thread.

    BLAS threads change the last digits of a result with the number of cores, and on a busy machine
    they make small products tens of times slower. The limit is process-wide, so it is
    reference-counted.
    """
    global _blas_limit_count
    with _lock:
        if not _blas_limit_count:
            _blas_limit.enter_context(_get_controller().limit(limits=1, user_api="blas"))
        _blas_limit_count += 1
    try:
        yield
    finally:
        with _lock:
            _blas_limit_count -= 1
            if not _blas_limit_count:
                _blas_limit.close()


def map_in_threads(
    function: Callable[[Shared, Item, Progress], Output],
    shared: Shared,
    items: Sequence[Item],
    progress: Progress,
    *,
    use_threads: bool = True,
) -> list[Output]:
    """Return `function(shared, item, progress)` for each of `items`, in order.

    Only the outermost call uses threads. Pass `use_threads=False` if all the tasks together take
    only a few milliseconds, or hold the GIL.
    """
    subtasks = [progress.create_subtask(1 / len(items)) for _ in items]
    pairs = zip(items, subtasks, strict=True)
    with limit_blas_threads():
        if not use_threads or len(items) < 2 or _is_in_worker.get():
            return [_run_task(function, shared, *pair) for pair in pairs]
        executor = ThreadPoolExecutor(count_cores())
        try:
            futures = [
                executor.submit(_run_in_worker, function, shared, item, subtask)
                for item, subtask in pairs
            ]
            return [future.result() for future in futures]
        except KeyboardInterrupt:
            progress.cancel()
            raise
        finally:
            executor.shutdown(wait=False, cancel_futures=True)


def count_cores() -> int:
    """Return the usable cores, within the affinity, a container's quota and LOKY_MAX_CPU_COUNT."""
    from joblib import cpu_count

    return int(cpu_count())


def _run_task(
    function: Callable[[Shared, Item, Progress], Output],
    shared: Shared,
    item: Item,
    progress: Progress,
) -> Output:
    progress.raise_if_cancelled()
    output = function(shared, item, progress)
    progress.report(1.0)
    return output


def _run_in_worker(
    function: Callable[[Shared, Item, Progress], Output],
    shared: Shared,
    item: Item,
    progress: Progress,
) -> Output:
    token = _is_in_worker.set(True)
    try:
        return _run_task(function, shared, item, progress)
    finally:
        _is_in_worker.reset(token)
