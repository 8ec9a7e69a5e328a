"""`TreeClassifier` beside scikit-learn, LightGBM, J48 and C5.0, and C4.5's growth with the rows.

Beside scikit-learn and LightGBM both sides get the same array, unless the row says DataFrame. Then,
and beside J48 and C5.0, ours gets the labels as categories. LightGBM is used if it can be imported,
and C5.0 if `Rscript` is on the path and has the package C50.
"""

from __future__ import annotations

import shutil
import subprocess
from bisect import bisect_left
from collections.abc import Iterator
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

import cardiorules
from benchmarks.datasets import (
    SYNTHETIC_NAME,
    encode_labels,
    export_temporary_file,
    get_cardiac_path,
    make_synthetic_frame,
    split_class,
)
from benchmarks.timing import (
    GB,
    NOT_INSTALLED,
    LimitBenchmark,
    Measurement,
    PeerBenchmark,
    Workload,
    measure_warm,
    run_in_subprocess,
    run_self_timed_command,
    select_fastest,
)
from benchmarks.weka import get_weka_name, measure_weka

if TYPE_CHECKING:
    import pandas as pd

MAX_LEAVES = 12
_FULL_TREE = {"method": "thesis", "pruning": "none"}
_C45 = {"method": "c45"}
_GROWTH_ROW_COUNTS = (10_000, 20_000, 40_000, 80_000)
_MAX_DOUBLING_RATIO = 2.5
_J48 = "new J48().buildClassifier(data);"
_C50 = """
library(C50)
data <- read.csv(commandArgs(TRUE)[1], stringsAsFactors = TRUE)
x <- data[-ncol(data)]
y <- factor(data[[ncol(data)]])
cat(min(replicate(3, system.time(C5.0(x, y))[["elapsed"]])))
"""

Benchmarks = Iterator[PeerBenchmark | LimitBenchmark]
Options = dict[str, Any]


def iter_benchmarks() -> Benchmarks:
    for name in ("heart918", "cardio70k", "brfss", SYNTHETIC_NAME):
        with export_temporary_file(_write_pickle, name, ".pickle") as path:
            yield from _iter_full_tree_benchmarks(name, path)
            if name != "heart918":
                yield from _iter_small_tree_benchmarks(name, path)
            if name in ("heart918", "brfss"):
                yield from _iter_c45_benchmarks(name, path)
    yield from _iter_growth_benchmarks()


def _iter_full_tree_benchmarks(name: str, path: Path) -> Benchmarks:
    peer = select_fastest(
        *(measure_warm(_make_sklearn_fit, path, criterion) for criterion in ("gini", "entropy"))
    )
    own = measure_warm(_make_fit, path, "float32 array", _FULL_TREE)
    target = 2 if name == "heart918" else 3
    yield PeerBenchmark(f"Full tree: {name}", "scikit-learn", own, peer, target)
    if name == "brfss":
        yield LimitBenchmark(f"Full tree: {name}", own, max_peak_bytes=GB)


def _iter_small_tree_benchmarks(name: str, path: Path) -> Benchmarks:
    """The thesis tree has no leaf limit, so a minimum leaf size keeps it to `MAX_LEAVES`."""
    min_leaf, leaf_count = run_in_subprocess(_find_min_leaf, path)
    small_tree = {**_FULL_TREE, "min_leaf": min_leaf}
    if name != SYNTHETIC_NAME:
        yield PeerBenchmark(
            f"One {leaf_count}-leaf tree: {name}",
            "LightGBM",
            measure_warm(_make_fit, path, "array", small_tree),
            measure_warm(_make_lightgbm_fit, path, min_leaf, leaf_count)
            if find_spec("lightgbm")
            else NOT_INSTALLED,
            2,
        )
    for layout in ("array", "DataFrame"):
        peer = measure_warm(_make_sklearn_prediction, path, layout)
        for method, options in (("compact", {}), ("thesis", small_tree)):
            own = measure_warm(_make_prediction, path, layout, options)
            job = f"`predict_proba` of a small {method} tree, {layout}: {name}"
            yield PeerBenchmark(job, "scikit-learn", own, peer, 2)


def _iter_c45_benchmarks(name: str, path: Path) -> Benchmarks:
    job, own = f"C4.5: {name}", measure_warm(_make_fit, path, "DataFrame", _C45)
    if name == "brfss":
        yield PeerBenchmark(job, "C5.0", own, _measure_c50(name), 2)
    # One run on brfss takes J48 minutes, which warms the Java runtime too.
    peer = measure_weka(get_cardiac_path(name), _J48, min_repeats=1)
    yield PeerBenchmark(job, f"J48 ({get_weka_name()})", own, peer, 2)


def _iter_growth_benchmarks() -> Benchmarks:
    """Each row's limit is `_MAX_DOUBLING_RATIO` times the time for half as many rows."""
    for has_factors, others in ((False, "numbers"), (True, "numbers and factors")):
        previous = measure_warm(_make_awkward_study, _GROWTH_ROW_COUNTS[0], has_factors)
        for row_count in _GROWTH_ROW_COUNTS[1:]:
            own = measure_warm(_make_awkward_study, row_count, has_factors)
            job = f"C4.5 study, 2,000 labels beside {others}, 30% missing: {row_count:,} rows"
            yield LimitBenchmark(job, own, _MAX_DOUBLING_RATIO * previous.seconds)
            previous = own


def _write_pickle(frame: pd.DataFrame, path: Path) -> None:
    frame.to_pickle(path)


def _read_input(path: Path, layout: str, *, has_labels: bool = True) -> tuple[Any, np.ndarray]:
    """Return `X` and `y`. Single precision is scikit-learn's own, and saves it a conversion."""
    import pandas as pd

    predictors, classes = split_class(pd.read_pickle(path))
    if layout == "DataFrame":
        return predictors if has_labels else encode_labels(predictors), classes
    dtype = np.float32 if layout == "float32 array" else np.float64
    return np.ascontiguousarray(encode_labels(predictors), dtype), classes


def _find_min_leaf(path: Path) -> tuple[int, int]:
    """Return a `min_leaf` that gives at most `MAX_LEAVES`, found by bisection, and the leaves."""
    X, y = _read_input(path, "array")

    def count_leaves(min_leaf: int) -> int:
        return len(cardiorules.TreeClassifier(**_FULL_TREE, min_leaf=min_leaf).fit(X, y).rules_)

    sizes = range(len(y) // 50, len(y) // 10, len(y) // 1000)
    min_leaf = sizes[bisect_left(sizes, True, key=lambda size: count_leaves(size) <= MAX_LEAVES)]
    return min_leaf, count_leaves(min_leaf)


def _make_fit(path: Path, layout: str, options: Options) -> Workload:
    X, y = _read_input(path, layout)
    return lambda: cardiorules.TreeClassifier(**options).fit(X, y)


def _make_sklearn_fit(path: Path, criterion: str) -> Workload:
    from sklearn.tree import DecisionTreeClassifier

    X, y = _read_input(path, "float32 array")
    return lambda: DecisionTreeClassifier(criterion=criterion, random_state=0).fit(X, y)


def _make_lightgbm_fit(path: Path, min_leaf: int, leaf_count: int) -> Workload:
    """Return a multithreaded workload. `force_col_wise` skips LightGBM's layout test."""
    import lightgbm

    X, y = _read_input(path, "array")
    options = {"objective": "binary", "num_leaves": leaf_count, "min_data_in_leaf": min_leaf}
    options |= {"force_col_wise": True, "verbose": -1}
    return lambda: lightgbm.train(options, lightgbm.Dataset(X, y), num_boost_round=1)


def _make_prediction(path: Path, layout: str, options: Options) -> Workload:
    X, y = _read_input(path, layout)
    tree = cardiorules.TreeClassifier(**options).fit(X, y)
    return lambda: tree.predict_proba(X)


def _make_sklearn_prediction(path: Path, layout: str) -> Workload:
    from sklearn.tree import DecisionTreeClassifier

    X, y = _read_input(path, layout, has_labels=False)
    tree = DecisionTreeClassifier(max_leaf_nodes=MAX_LEAVES, random_state=0).fit(X, y)
    return lambda: tree.predict_proba(X)


def _make_awkward_study(row_count: int, has_factors: bool) -> Workload:
    """Beside `hospital` there are 19 attributes: all numeric, or four of them factors."""
    frame = make_synthetic_frame(
        row_count,
        attribute_count=19 if has_factors else 25,
        hospital_count=2000,
        missing_fraction=0.3,
    )
    if not has_factors:
        frame = frame.drop(columns=frame.filter(like="factor_").columns)
    frame["hospital"] = frame["hospital"].mask(np.random.default_rng(0).random(row_count) < 0.3)
    return lambda: cardiorules.mine(frame, method="c45", restore=["hospital"])


def _write_csv(frame: pd.DataFrame, path: Path) -> None:
    frame.to_csv(path, index=False)


def _measure_c50(name: str) -> Measurement:
    rscript = shutil.which("Rscript")
    if not rscript or subprocess.call([rscript, "-e", "library(C50)"], stderr=subprocess.DEVNULL):
        return NOT_INSTALLED
    with export_temporary_file(_write_csv, name, ".csv") as table:
        script = table.with_suffix(".R")
        script.write_text(_C50, encoding="utf-8")
        return run_self_timed_command([rscript, script, table])
