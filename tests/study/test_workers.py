"""Results do not depend on the number or location of workers, and a cluster can be stopped."""

import socket
import subprocess
import sys
import threading
import time
from pathlib import Path

import psutil
import pytest
from distributed import Client, LocalCluster

import cardiorules
from cardiorules import UserError, cluster, dask_connection
from cardiorules.errors import Cancelled
from cardiorules.progress import Progress
from cardiorules.study.runner import run_study
from cardiorules.study.validation import build_config
from cardiorules_app.main import main
from tests.dask_cluster import LOOPBACK_OPTIONS
from tests.synthetic import make_patients

DATA = cardiorules.load(make_patients(300, missing_rate=0.05))
TIMEOUT_SECONDS = 120


@pytest.fixture(scope="module")
def local_cluster():
    with LocalCluster(n_workers=2, threads_per_worker=1, **LOOPBACK_OPTIONS) as local:
        yield local


def summarize_runs(result):
    return [
        (
            list(run.model.rules),
            run.final.pipeline.selection,
            run.predictions.probabilities.tolist(),
        )
        for run in result.runs
    ]


def count_executed_tasks(address):
    """Return the number of tasks that each worker has finished."""
    with Client(address, set_as_default=False) as client:
        return client.run(lambda dask_worker: dask_worker.state.executed_count)


def wait_until(condition):
    deadline = time.monotonic() + TIMEOUT_SECONDS
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"method": "c45", "select": "pso", "test": "cv", "folds": 3},
        {"method": "c45", "select": "relief-genetic", "test": "split"},
        {"method": "c45", "miss_cost": 3, "test": "split"},
    ],
    ids=["default study", "search with folds", "search with one split", "MetaCost with one split"],
)
def test_one_thread_many_threads_and_cluster_give_identical_results(
    options, local_cluster, monkeypatch
):
    address = local_cluster.scheduler_address
    expected = summarize_runs(cardiorules.mine(DATA, **options))
    counts_before = count_executed_tasks(address)
    assert summarize_runs(cardiorules.mine(DATA, cluster=address, **options)) == expected
    counts_after = count_executed_tasks(address)
    assert [counts_after[name] > count for name, count in counts_before.items()] == [True, True]
    monkeypatch.setenv("LOKY_MAX_CPU_COUNT", "1")
    assert summarize_runs(cardiorules.mine(DATA, **options)) == expected


@pytest.mark.parametrize("has_subtasks", [False, True])
def test_cancel_stops_tasks_that_have_begun(local_cluster, tmp_path, has_subtasks):
    def run_until_cancelled(directory, index, progress):
        Path(directory, f"started-{index}").touch()
        try:
            for _ in range(TIMEOUT_SECONDS * 100):
                progress.raise_if_cancelled()
                time.sleep(0.01)
        except Cancelled:
            Path(directory, f"stopped-{index}").touch()
            raise

    def run_search(directory, _, progress):
        cluster.dispatch_subtasks(run_until_cancelled, directory, range(8), progress)

    def cancel_once_started():
        wait_until(lambda: len(list(tmp_path.glob("started-*"))) == 2)
        progress.cancel()

    progress = Progress()
    function, items = (run_search, [0]) if has_subtasks else (run_until_cancelled, range(8))
    threading.Thread(target=cancel_once_started, daemon=True).start()
    with cluster.use_cluster(local_cluster.scheduler_address), pytest.raises(Cancelled):
        cluster.dispatch_tasks(
            function, str(tmp_path), items, progress, use_threads=True, has_subtasks=has_subtasks
        )
    wait_until(lambda: len(list(tmp_path.glob("stopped-*"))) == 2)
    assert len(list(tmp_path.glob("started-*"))) == 2


@pytest.mark.parametrize("error_type", [UserError, RuntimeError])
def test_exception_on_a_worker_reaches_the_caller(local_cluster, error_type):
    def raise_error(*_):
        raise error_type("from the worker")

    with (
        cluster.use_cluster(local_cluster.scheduler_address),
        pytest.raises(error_type, match=r"^from the worker$"),
    ):
        cluster.dispatch_tasks(raise_error, None, [0], Progress(), use_threads=True)


def test_cluster_result_is_unchanged_after_worker_failure(local_cluster):
    config = build_config(method="c45", select="forward", test="cv", runs=3)
    expected = summarize_runs(run_study(DATA, config))
    killed_processes = []

    def kill_worker(fraction, _):
        if 0.1 < fraction < 0.9 and not killed_processes:
            killed_processes.append(psutil.Process(local_cluster.workers[0].pid))
            killed_processes[0].kill()

    with cluster.use_cluster(local_cluster.scheduler_address):
        assert summarize_runs(run_study(DATA, config, Progress(kill_worker))) == expected
    wait_until(lambda: not killed_processes[0].is_running())
    local_cluster.wait_for_workers(2, TIMEOUT_SECONDS)


def test_unreachable_scheduler_raises_user_error(monkeypatch):
    monkeypatch.setattr(dask_connection, "_CONNECT_TIMEOUT_SECONDS", 0.3)
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{reserved.getsockname()[1]}"
        with pytest.raises(UserError, match="Check the address"):
            cardiorules.mine(DATA, cluster=address)


def test_cluster_without_workers_raises_user_error(monkeypatch):
    monkeypatch.setattr(dask_connection, "_CONNECT_TIMEOUT_SECONDS", 2)
    with (
        LocalCluster(n_workers=0, **LOOPBACK_OPTIONS) as empty,
        pytest.raises(UserError, match="has no workers"),
    ):
        cardiorules.mine(DATA, cluster=empty.scheduler_address)


def test_scheduler_without_cardiorules_gives_one_plain_message(capfd):
    script = (
        "import sys; sys.modules['cardiorules'] = None; from distributed import LocalCluster; "
        f"local = LocalCluster(n_workers=1, processes=False, **{LOOPBACK_OPTIONS}); "
        "print(local.scheduler_address, flush=True); sys.stdin.read()"
    )
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    path = Path(__file__).parents[1] / "cases" / "faults" / "small.csv"
    with subprocess.Popen([sys.executable, "-c", script], text=True, **pipes) as scheduler:
        address = scheduler.stdout.readline().strip()
        assert main(["mine", str(path), "--no-log", "--cluster", address]) == 2
    (message,) = capfd.readouterr().err.splitlines()
    assert f"The scheduler of the cluster at {address} does not have CardioRules" in message
