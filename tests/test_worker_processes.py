"""Worker processes save time, and never change a result or outlive their parent."""

import os
import subprocess
import sys
import threading
from concurrent.futures import wait

import psutil
import pytest

import cardiorules
from cardiorules import UserError, worker_pool, worker_process
from cardiorules.errors import Cancelled
from cardiorules.progress import Progress
from cardiorules.resources import FOLLOW_UP_SAMPLE, SAMPLES
from tests.synthetic import make_patients

TIMEOUT_SECONDS = 120
ENVIRONMENT = os.environ | {worker_process.ENABLED_VARIABLE: "1"}
TASKS = """
import os, time
from cardiorules import UserError

def get_process_id(shared, item, progress):
    return item, os.getpid()

def exit_in_worker(parent_id, item, progress):
    if os.getpid() != parent_id:
        os._exit(1)
    return item

def refuse_last_item(last_item, item, progress):
    if item == last_item:
        raise UserError("refused")

def sleep_in_worker(parent_id, item, progress):
    if os.getpid() != parent_id:
        time.sleep(1000)
"""


@pytest.fixture(scope="module")
def tasks(tmp_path_factory):
    """Return a module of tasks that the workers can import, with one worker allowed."""
    directory = tmp_path_factory.mktemp("tasks")
    (directory / "worker_tasks.py").write_text(TASKS)
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(directory)
        patch.setattr(worker_pool, "count_cores", lambda: 2)
        patch.setattr(worker_pool, "can_start_workers", lambda: True)
        yield __import__("worker_tasks")
    worker_process._terminate_workers()


@pytest.fixture(autouse=True)
def start_worker(tasks):
    (future,) = worker_pool.start_workers()
    assert wait([future], TIMEOUT_SECONDS).done


def test_items_are_shared_and_keep_their_order(tasks):
    fractions = []
    progress = Progress(lambda fraction, _: fractions.append(fraction))
    outputs = worker_pool.map_in_workers(tasks.get_process_id, None, range(37), progress)
    assert [item for item, _ in outputs] == list(range(37))
    assert outputs[0][1] == os.getpid() != outputs[-1][1]
    assert fractions[-1] == pytest.approx(1)


@pytest.mark.parametrize(
    ("data", "options"),
    [
        (make_patients(300, missing_rate=0.05), {}),
        (SAMPLES[0].path, {"method": "score"}),
        (SAMPLES[0].path, {"method": "logistic"}),
        (FOLLOW_UP_SAMPLE.path, {}),
    ],
    ids=["default", "score", "logistic", "time to event"],
)
def test_worker_gives_the_same_study(data, options, monkeypatch):
    (call_before,) = worker_pool.start_workers()
    result = cardiorules.mine(data, **options)
    (call,) = worker_pool.start_workers()
    assert call is not call_before and call.exception() is None
    monkeypatch.setattr(worker_pool, "_calls", {})
    monkeypatch.setattr(worker_pool, "can_start_workers", lambda: False)
    expected = cardiorules.mine(data, **options)
    assert result.summary() == expected.summary()
    assert result.metrics.equals(expected.metrics) and result.rules.equals(expected.rules)


def test_error_in_a_worker_reaches_the_caller(tasks):
    with pytest.raises(UserError, match="refused"):
        worker_pool.map_in_workers(tasks.refuse_last_item, 3, range(4), Progress())


def test_task_that_cannot_be_pickled_runs_locally():
    outputs = worker_pool.map_in_workers(lambda _, item, __: item, None, range(4), Progress())
    assert outputs == [0, 1, 2, 3]


def test_items_of_a_crashed_worker_run_locally(tasks):
    outputs = worker_pool.map_in_workers(tasks.exit_in_worker, os.getpid(), range(6), Progress())
    assert outputs == list(range(6))


def test_cancel_does_not_wait_for_a_worker(tasks):
    progress = Progress()
    threading.Timer(0.1, progress.cancel).start()
    with pytest.raises(Cancelled):
        worker_pool.map_in_workers(tasks.sleep_in_worker, os.getpid(), range(2), progress)
    worker_process._terminate_workers()


def test_busy_worker_exits_when_its_parent_is_killed():
    script = (
        "import time; from cardiorules.worker_process import WorkerProcess\n"
        "worker = WorkerProcess(); print(worker.submit_call('os:getpid').result(), flush=True)\n"
        "worker.submit_call('time:sleep', 1000); time.sleep(1000)"
    )
    with subprocess.Popen([sys.executable, "-c", script], stdout=subprocess.PIPE) as parent:
        worker = psutil.Process(int(parent.stdout.readline()))
        parent.kill()
    for _ in range(TIMEOUT_SECONDS * 10):
        try:
            if worker.status() == psutil.STATUS_ZOMBIE:
                return
            worker.wait(0.1)
        except psutil.NoSuchProcess:
            return
        except psutil.TimeoutExpired:
            continue
    pytest.fail("The worker is still running.")


def test_first_study_loads_the_kernels_that_workers_compiled(tmp_path):
    script = """
import sys
import cardiorules
from cardiorules import precompilation
from numba.core import event

precompilation._count_usable_cores = lambda: 2
precompilation._TIMEOUT_SECONDS = 600
with event.install_recorder("numba:compile") as recorder:
    cardiorules.mine(sys.argv[1], test="split")
from cardiorules.models.tree._builder_kernels import grow_nodes
print(len(recorder.buffer), len(grow_nodes.stats.cache_hits))
"""
    environment = ENVIRONMENT | {"NUMBA_CACHE_DIR": str(tmp_path)}
    command = [sys.executable, "-c", script, SAMPLES[0].path]
    compiled_count, loaded_count = map(
        int, subprocess.check_output(command, env=environment).split()
    )
    assert (compiled_count, loaded_count > 0) == (0, True)
