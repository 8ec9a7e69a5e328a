"""Whole commands, from launch to exit.

WEKA's cross-validation of brfss takes a quarter of an hour or more. It is stopped after
PEER_CUT_OFF seconds (60 unless set), and the ratio is then given as "more than".
"""

import os
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from benchmarks.datasets import get_cardiac_path
from benchmarks.timing import (
    NOT_INSTALLED,
    LimitBenchmark,
    Measurement,
    PeerBenchmark,
    run_command,
    select_fastest,
)
from benchmarks.weka import find_weka_command, get_weka_name, open_uncompressed

CARDIORULES_COMMAND = (sys.executable, "-m", "cardiorules_app")


def iter_benchmarks() -> Iterator[PeerBenchmark | LimitBenchmark]:
    heart = get_cardiac_path("heart918")
    with tempfile.TemporaryDirectory() as empty:
        first, _ = run_command(
            [*CARDIORULES_COMMAND, "mine", heart], environment=make_cold_cache_environment(empty)
        )
    yield LimitBenchmark("First `cardiorules mine`, nothing compiled: heart918", first, 15)
    yield LimitBenchmark("Later `cardiorules mine`: heart918", measure_mine(heart), 1)

    for name in ("cardio70k", "brfss"):
        with open_uncompressed(get_cardiac_path(name)) as path:
            own_measurement, peer_measurement = (
                measure_mine(path, "--method", "c45", "--test", "cv"),
                _measure_j48(path),
            )
        job = f"Whole command, C4.5 with 10-fold validation: {name}"
        yield PeerBenchmark(job, f"J48 ({get_weka_name()})", own_measurement, peer_measurement, 2)


def make_cold_cache_environment(cache_directory: str) -> dict[str, str]:
    """Return an environment in which neither numba nor Python finds anything compiled."""
    return dict.fromkeys(("NUMBA_CACHE_DIR", "PYTHONPYCACHEPREFIX"), cache_directory)


def measure_mine(path: Path, *options: str) -> Measurement:
    """Return the fastest of four runs, since the first may have kernels to compile."""
    return select_fastest(
        *(run_command([*CARDIORULES_COMMAND, "mine", path, *options])[0] for _ in range(4))
    )


def _measure_j48(path: Path) -> Measurement:
    if (weka := find_weka_command()) is None:
        return NOT_INSTALLED
    command = [*weka, "weka.classifiers.trees.J48", "-t", path, "-x", "10"]
    return run_command(command, timeout=float(os.environ.get("PEER_CUT_OFF", 60)))[0]
