"""`RiskScoreClassifier.fit`, beside FasterRisk with ten terms.

FasterRisk pins an old scikit-learn, so it has an environment of its own: set FASTERRISK_PYTHON to
the interpreter there.
"""

from __future__ import annotations

import os
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

import cardiorules
from benchmarks.datasets import export_temporary_file, load_frame, split_class
from benchmarks.timing import (
    NOT_INSTALLED,
    Measurement,
    PeerBenchmark,
    Workload,
    measure_warm,
    run_self_timed_command,
)

if TYPE_CHECKING:
    import pandas as pd

_SETS = ("heart918", "cleveland", "framingham", "mi-death", "cardio70k")
_PEER = """
import sys, time
import numpy as np
from fasterrisk.fasterrisk import RiskScoreOptimizer

X, y = np.load(sys.argv[1]).values()
start = time.perf_counter()
RiskScoreOptimizer(X, y, k=10).optimize()
print(time.perf_counter() - start)
"""


def iter_benchmarks() -> Iterator[PeerBenchmark]:
    for name in _SETS:
        yield PeerBenchmark(
            f"Risk score: {name}",
            "FasterRisk",
            measure_warm(_make_score_workload, name),
            _measure_fasterrisk(name),
            2,
        )


def _make_score_workload(name: str) -> Workload:
    X, y = split_class(load_frame(name))
    return lambda: cardiorules.RiskScoreClassifier(event=1).fit(X, y)


def _measure_fasterrisk(name: str) -> Measurement:
    """Time a single run, since it takes seconds and needs no warm-up."""
    python = os.environ.get("FASTERRISK_PYTHON")
    if python is None:
        return NOT_INSTALLED
    with export_temporary_file(_write_imputed, name, ".npz") as path:
        return run_self_timed_command([python, "-c", _PEER, path])


def _write_imputed(frame: pd.DataFrame, path: Path) -> None:
    import pandas as pd

    predictors, classes = split_class(frame)
    numbers = pd.get_dummies(predictors, dtype=float)
    numbers = numbers.fillna(numbers.median()).loc[:, numbers.nunique() > 1]
    np.savez(path, X=numbers.to_numpy(), y=np.where(classes == 1, 1, -1))
