"""Running a study on a Dask cluster. Nothing is sent unless the user names one.

The address is not part of `StudyConfig`, so no log, recipe or preference can send data anywhere.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TYPE_CHECKING

from cardiorules.errors import UserError
from cardiorules.parallel import Item, Output, Shared, map_in_threads
from cardiorules.progress import Progress
from cardiorules.worker_pool import map_in_workers

if TYPE_CHECKING:
    from cardiorules.dask_connection import DaskConnection

# More batches than threads even out the load. Each costs the scheduler about a millisecond.
_BATCHES_PER_THREAD = 2

_address: ContextVar[str | None] = ContextVar("cluster_address", default=None)
_connection: ContextVar[DaskConnection | None] = ContextVar("cluster_connection", default=None)


@contextmanager
def use_cluster(address: str | None) -> Iterator[None]:
    """Run studies in this context on the scheduler at `address`, or locally if it is None."""
    token = _address.set(address or None)
    try:
        yield
    finally:
        _address.reset(token)


def dispatch_tasks(
    function: Callable[[Shared, Item, Progress], Output],
    shared: Shared,
    items: Sequence[Item],
    progress: Progress,
    *,
    use_threads: bool,
    has_subtasks: bool = False,
    holds_gil: bool = False,
) -> list[Output]:
    """Like `map_in_threads`, but on the cluster if one is named. `shared` is sent once.

    Set `has_subtasks` if `function` spends its time in `dispatch_subtasks`. The first item, and
    any that would leave worker threads idle, then run in this process and send their subtasks to
    the cluster. Each other item runs on one worker. Set `holds_gil` if, without a cluster, the
    items need processes rather than threads.
    """
    address = _address.get()
    if address is None and holds_gil:
        return map_in_workers(function, shared, items, progress)
    if address is None:
        return map_in_threads(function, shared, items, progress, use_threads=use_threads)
    progress.report(0.0, "Connecting to the cluster")
    try:
        from cardiorules.dask_connection import open_connection
    except ImportError:
        raise UserError(
            "A cluster needs Dask. Install CardioRules with its “cluster” extra."
        ) from None

    with open_connection(address, progress) as connection:

        def run_locally(shared: Shared, item: Item, subtask: Progress) -> Output:
            token = _connection.set(connection)
            try:
                return function(shared, item, subtask)
            finally:
                _connection.reset(token)

        progress.report(0.0, "Running on the cluster")
        local_count = (len(items) - 1) % connection.thread_count + 1 if has_subtasks else 0
        local_progress = progress.create_subtask(local_count / len(items))
        remote_progress = progress.create_subtask(1 - local_count / len(items))
        return [
            *map_in_threads(run_locally, shared, items[:local_count], local_progress),
            *connection.map_items(
                function, shared, items[local_count:], remote_progress, len(items)
            ),
        ]


def dispatch_subtasks(
    function: Callable[[Shared, Item, Progress], Output],
    shared: Shared,
    items: Sequence[Item],
    progress: Progress,
    *,
    use_threads: bool = True,
) -> list[Output]:
    """Like `map_in_threads`, but on the cluster within a task that `dispatch_tasks` keeps local.

    Everything must be picklable. Calls that pass the same `shared` object send it once.
    """
    connection = _connection.get()
    if connection is None:
        return map_in_threads(function, shared, items, progress, use_threads=use_threads)
    batch_count = _BATCHES_PER_THREAD * connection.thread_count
    return connection.map_items(function, shared, items, progress, batch_count)
