"""A connection to a Dask scheduler, and the cancellable task that its workers run.

Importing this module imports `distributed`, which is optional.
"""

from __future__ import annotations

import threading
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import contextmanager
from contextvars import Context
from typing import Any, Generic

from distributed import Client, Future, KilledWorker, get_worker

from cardiorules.errors import UserError
from cardiorules.parallel import Item, Output, Shared, map_in_threads
from cardiorules.progress import Progress
from cardiorules.version import VERSION

_CONNECT_TIMEOUT_SECONDS = 10
_RESULT_POLL_SECONDS = 0.005
_STATE_POLL_SECONDS = 0.1
_CLUSTER_ERRORS = (OSError, CancelledError, KilledWorker)


class _Opaque(Generic[Item]):
    """Hides `value` from Dask, which would search a list or a tuple for tasks and futures."""

    def __init__(self, value: Item) -> None:
        self.value = value


class DaskConnection:
    """Several threads may use it at once, each with its own `shared` objects."""

    def __init__(self, client: Client, address: str, thread_count: int) -> None:
        self.thread_count = thread_count
        """The total over all workers, at the time of connecting."""
        self._client, self._address = client, address
        # Keyed by `id`. The entry keeps the object alive, so that its `id` is not reused.
        self._scattered: dict[int, tuple[object, Future[Any]]] = {}

    def map_items(
        self,
        function: Callable[[Shared, Item, Progress], Output],
        shared: Shared,
        items: Sequence[Item],
        progress: Progress,
        max_batch_count: int,
    ) -> list[Output]:
        """Return `function(shared, item, progress)` for each of `items`, computed by workers."""
        batch_count = min(len(items), max_batch_count)
        try:
            futures = [
                self._client.submit(
                    _run_batch,
                    self._scatter_once(shared),
                    _Opaque((function, items[start::batch_count])),
                    pure=False,
                )
                for start in range(batch_count)
            ]
            batches = self._gather_results(futures, progress)
        except Exception as error:
            # A client that has lost its scheduler raises a type that depends on Dask's version.
            if self._client.status == "running" and not isinstance(error, _CLUSTER_ERRORS):
                raise
            raise UserError(
                f"The cluster at {self._address} did not finish the study ({error}). Check that "
                "its scheduler and workers are still running, and have enough memory."
            ) from error
        return [batches[index % batch_count][index // batch_count] for index in range(len(items))]

    def _scatter_once(self, shared: object) -> Future[Any]:
        if id(shared) not in self._scattered:
            # Every worker gets a copy, so the loss of one loses no data.
            (future,) = self._client.scatter(
                [_Opaque(shared)], broadcast=True, hash=False, timeout=_CONNECT_TIMEOUT_SECONDS
            )
            self._scattered[id(shared)] = (shared, future)
        return self._scattered[id(shared)][1]

    def _gather_results(self, futures: list[Future[Any]], progress: Progress) -> list[Any]:
        """Wait for `futures`, and raise as soon as one fails or `progress` is cancelled."""
        pending = futures
        while pending:
            progress.report(1 - len(pending) / len(futures))
            time.sleep(_RESULT_POLL_SECONDS)
            for future in pending:
                if future.status in ("error", "cancelled"):
                    future.result()
            pending = [future for future in pending if not future.done()]
        results = list(self._client.gather(futures))
        progress.report(1.0)
        return results


@contextmanager
def open_connection(address: str, progress: Progress) -> Iterator[DaskConnection]:
    """Connect to the scheduler at `address`. Closing the connection cancels its running tasks."""
    try:
        client = Client(address, timeout=_CONNECT_TIMEOUT_SECONDS, set_as_default=False)
    except (OSError, ValueError, RuntimeError) as error:
        raise UserError(
            f"No Dask scheduler answered at {address} ({error}). Check the address."
        ) from error
    with client:
        try:
            thread_count = _wait_for_threads(client, progress)
        except _CLUSTER_ERRORS:
            thread_count = 0
        if not thread_count:
            raise UserError(f"The cluster at {address} has no workers. Start at least one.")
        _check_versions(client, address)
        yield DaskConnection(client, address, thread_count)


def _wait_for_threads(client: Client, progress: Progress) -> int:
    """Return the number of worker threads, which is 0 if none has started by the timeout."""
    deadline = time.monotonic() + _CONNECT_TIMEOUT_SECONDS
    while not (count := sum(client.nthreads().values())) and time.monotonic() < deadline:
        progress.report(0.0, "Waiting for the cluster’s workers")
        time.sleep(_STATE_POLL_SECONDS)
    return int(count)


def _check_versions(client: Client, address: str) -> None:
    """Raise `UserError` unless the scheduler and every worker can import this version."""
    queries: dict[str, Callable[[], set[str]]] = {
        "The scheduler": lambda: {client.run_on_scheduler(_get_version)},
        "A worker": lambda: set(client.run(_get_version).values()),
    }
    for machine, query_versions in queries.items():
        try:
            is_current = query_versions() <= {VERSION}
        except Exception:  # The remote unpickler can raise any exception.
            is_current = False
        if not is_current:
            raise UserError(
                f"{machine} of the cluster at {address} does not have CardioRules {VERSION}, so no "
                "data was sent. Install it, with the same Python version as here, on the scheduler "
                "and on every worker."
            )


def _get_version() -> str:
    return VERSION


def _run_batch(
    shared: _Opaque[Shared],
    batch: _Opaque[tuple[Callable[[Shared, Item, Progress], Output], Sequence[Item]]],
) -> list[Output]:
    function, items = batch.value
    with _watch_for_cancellation() as progress:
        # An empty context, so that a worker in the client's process does not inherit its cluster.
        return Context().run(
            map_in_threads, function, shared.value, items, progress, use_threads=False
        )


@contextmanager
def _watch_for_cancellation() -> Iterator[Progress]:
    """Yield a `Progress` that is cancelled once no client needs the current task's result.

    Dask cannot interrupt a running task. It only sets its state to "cancelled", which also happens
    when the client is killed.
    """
    worker = get_worker()
    task = worker.state.tasks[worker.get_current_task()]
    progress, is_finished = Progress(), threading.Event()

    def poll_task_state() -> None:
        while not is_finished.wait(_STATE_POLL_SECONDS):
            if task.state == "cancelled":
                progress.cancel()
                return

    threading.Thread(target=poll_task_state, daemon=True).start()
    try:
        yield progress
    finally:
        is_finished.set()
