"""The default method: one fit beside FIGS, and the whole study on one core and on two.

FIGS is used if `imodels` can be imported. It is handed filled, one-hot columns, which is not
timed, whereas `TreeClassifier` starts from the DataFrame.
"""

import os
import sys
import tempfile
from collections.abc import Iterator
from importlib.util import find_spec
from pathlib import Path

import numpy as np

import cardiorules
from benchmarks.datasets import get_cardiac_path
from benchmarks.synthetic import RegistrySpec, write_registry
from benchmarks.timing import (
    NOT_INSTALLED,
    LimitBenchmark,
    Measurement,
    PeerBenchmark,
    Workload,
    measure_best_time,
    measure_warm,
    run_in_subprocess,
    run_self_timed_command,
)

_CARDIAC_NAMES = (
    "hungarian", "heartfailure", "cleveland", "alizadeh", "saheart", "heart918", "mi-death",
    "framingham", "cardio70k", "brfss",
)  # fmt: skip
_CONTINUOUS_SHAPES = ((500, 10), (2_000, 30), (20_000, 20))
_FIGS_SPLIT_COUNT = 11
_STUDY_SECONDS = 10


def iter_benchmarks() -> Iterator[PeerBenchmark | LimitBenchmark]:
    for table in (*_CARDIAC_NAMES, *_CONTINUOUS_SHAPES):
        name = table if isinstance(table, str) else "{:,} × {} continuous".format(*table)
        yield PeerBenchmark(
            f"The default tree's fit: {name}",
            f"FIGS, {_FIGS_SPLIT_COUNT} splits",
            measure_warm(_make_tree_workload, table),
            measure_warm(_make_figs_workload, table) if find_spec("imodels") else NOT_INSTALLED,
            5,
        )
    if hasattr(os, "sched_setaffinity"):
        for name in ("cleveland", "heart918"):
            two_cores, one_core = (_measure_study(get_cardiac_path(name), n) for n in (2, 1))
            yield PeerBenchmark(
                f"The default study on two cores: {name}", "Itself on one", two_cores, one_core, 1.7
            )
    with tempfile.TemporaryDirectory() as directory:
        path = run_in_subprocess(write_registry, RegistrySpec(1000), Path(directory, "cohort.csv"))
        yield LimitBenchmark("The default study of 1,000 patients, warm", _measure_study(path), 1)


def _load_table(table: str | tuple[int, int]):
    """Return the predictors and the classes of a cardiac set, or of a synthetic shape."""
    import pandas as pd

    if isinstance(table, str):
        frame = cardiorules.load(get_cardiac_path(table)).to_frame()
        return frame.iloc[:, :-1], frame.iloc[:, -1]
    random = np.random.default_rng(1)
    values = random.normal(size=table)
    liability = values[:, :5] @ np.linspace(1, 0.2, 5) + random.logistic(size=len(values))
    return pd.DataFrame(values).add_prefix("x"), pd.Series(liability > 1)


def _make_tree_workload(table: str | tuple[int, int]) -> Workload:
    predictors, classes = _load_table(table)
    return lambda: cardiorules.TreeClassifier().fit(predictors, classes)


def _make_figs_workload(table: str | tuple[int, int]) -> Workload:
    import pandas as pd
    from imodels import FIGSClassifier

    predictors, classes = _load_table(table)
    numbers = pd.get_dummies(predictors, drop_first=True).astype(float)
    matrix, codes = numbers.fillna(numbers.median()).to_numpy(), pd.factorize(classes)[0]
    return lambda: FIGSClassifier(max_rules=_FIGS_SPLIT_COUNT).fit(matrix, codes)


def _measure_study(path: Path, core_count: int = 0) -> Measurement:
    """Time a script's study. In a child of `multiprocessing` it would start no worker process."""
    return run_self_timed_command([sys.executable, "-m", __name__, path, str(core_count)])


def _print_study_time(path: str, core_count: int) -> None:
    if core_count:
        os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:core_count])
    print(measure_best_time(lambda: cardiorules.mine(path).summary(), _STUDY_SECONDS))


if __name__ == "__main__":
    _print_study_time(sys.argv[1], int(sys.argv[2]))
