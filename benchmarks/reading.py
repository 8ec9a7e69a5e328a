"""Opening the 253,680 rows of brfss, uncompressed, as ARFF and as CSV.

Reading is `cardiorules.load`. With the review it is `cardiorules describe --json`, without the
launch of Python.
"""

import os
import runpy
from collections.abc import Iterator
from contextlib import redirect_stderr, redirect_stdout
from pathlib import Path
from unittest.mock import patch

import cardiorules
from benchmarks.datasets import get_cardiac_path
from benchmarks.timing import SHARED_DIRECTORY, PeerBenchmark, Workload, measure_warm
from benchmarks.weka import get_weka_name, measure_weka, open_uncompressed


def iter_benchmarks() -> Iterator[PeerBenchmark]:
    with open_uncompressed(get_cardiac_path("brfss")) as path:
        peer, peer_measurement = get_weka_name(), measure_weka(path, "data = null; read(path);")
        yield PeerBenchmark(
            "Read brfss as ARFF", peer, measure_warm(_make_read_workload, path), peer_measurement, 2
        )
        yield PeerBenchmark(
            "Read and review brfss as ARFF",
            peer,
            measure_warm(_make_review_workload, path),
            peer_measurement,
            2,
        )

    published = SHARED_DIRECTORY / "data/published/heart_disease_health_indicators_BRFSS2015.csv.gz"
    with open_uncompressed(published) as path:
        own_measurement, peer_measurement = (
            measure_warm(_make_review_workload, path),
            measure_warm(_make_pandas_workload, path),
        )
        # The limit is twice the peer's time.
        name = "Read and review brfss as CSV"
        yield PeerBenchmark(name, "pandas.read_csv", own_measurement, peer_measurement, 0.5)


def run_command_in_process(*arguments: str | Path) -> None:
    """Run `python -m cardiorules_app` in this interpreter, and discard what it prints."""
    with (
        Path(os.devnull).open("w", encoding="utf-8") as sink,
        redirect_stdout(sink),
        redirect_stderr(sink),
        patch("sys.argv", ["cardiorules", *map(str, arguments)]),
    ):
        try:
            runpy.run_module("cardiorules_app", run_name="__main__")
        except SystemExit as exit_request:
            if exit_request.code:
                raise


def _make_read_workload(path: Path) -> Workload:
    return lambda: cardiorules.load(path)


def _make_review_workload(path: Path) -> Workload:
    return lambda: run_command_in_process("describe", path, "--json")


def _make_pandas_workload(path: Path) -> Workload:
    import pandas as pd

    return lambda: pd.read_csv(path)
