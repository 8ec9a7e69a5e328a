"""Class association rules beside pyfim, and the descriptive forest, on brfss.

Our times are those of a whole study, which also reviews the table, cuts the numbers into bands and
measures each rule. pyfim is given the bands ready-made.
"""

from __future__ import annotations

import operator
import re
from collections.abc import Iterator
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

import cardiorules
from benchmarks.datasets import export_temporary_file, load_frame
from benchmarks.timing import (
    GB,
    NOT_INSTALLED,
    LimitBenchmark,
    PeerBenchmark,
    Workload,
    measure_warm,
    run_in_subprocess,
)

if TYPE_CHECKING:
    import pandas as pd

MIN_SUPPORT = 0.01
MIN_CONFIDENCE = 0.2
_COMPARISONS = {"=": operator.eq, "<": operator.lt, "≤": operator.le}
_COMPARISONS |= {">": operator.gt, "≥": operator.ge}


def iter_benchmarks() -> Iterator[PeerBenchmark | LimitBenchmark]:
    with export_temporary_file(_write_items, "brfss", ".npz") as path:
        # "Up to four items" may or may not count the class, so both are timed.
        for conditions in (3, 4):
            peer_measurement = NOT_INSTALLED
            if find_spec("fim"):
                run_in_subprocess(_check_same_count, path, conditions)
                peer_measurement = measure_warm(_make_pyfim_workload, path, conditions)
            job = f"Class rules of up to {conditions} conditions: brfss"
            yield PeerBenchmark(
                job,
                "pyfim",
                measure_warm(_make_apriori_workload, conditions),
                peer_measurement,
                2,
            )
    yield LimitBenchmark(
        "Descriptive forest: brfss", measure_warm(_make_forest_workload), 60, 2 * GB
    )


def _mine_rules(frame: pd.DataFrame, **options: float) -> Any:
    return cardiorules.mine(
        frame, method="apriori", test="training", max_rules=10**6, redundant_rules=True, **options
    )


def _make_apriori_workload(conditions: int) -> Workload:
    frame = load_frame("brfss")
    return lambda: _mine_rules(
        frame, min_support=MIN_SUPPORT, min_confidence=MIN_CONFIDENCE, max_conditions=conditions
    )


def _write_items(frame: pd.DataFrame, path: Path) -> None:
    """Write which rows meet each condition, and each class. One-condition rules list them all."""
    rules = _mine_rules(frame, min_support=0, min_confidence=0, max_conditions=1).rules
    conditions = sorted({text.partition(" ⇒ ")[0] for text in rules["text"]})
    holds = [_match_rows(frame, condition) for condition in conditions]
    holds += [frame.iloc[:, -1] == label for label in frame.iloc[:, -1].unique()]
    np.savez(path, holds=np.column_stack(holds), classes=np.arange(len(conditions), len(holds)))


def _match_rows(frame: pd.DataFrame, condition: str) -> np.ndarray:
    """Evaluate a condition such as "BMI ≤ 27.5"."""
    name, symbol, number = condition.split()
    return _COMPARISONS[symbol](frame[name].to_numpy(), float(number))


def _make_pyfim_workload(path: Path, conditions: int) -> Workload:
    """Return a workload that runs pyfim on items prepared beforehand."""
    import fim

    holds, classes = np.load(path).values()
    rows = [np.flatnonzero(row).tolist() for row in holds]
    return lambda: fim.fpgrowth(
        rows,
        target="r",
        supp=100 * MIN_SUPPORT,
        conf=100 * MIN_CONFIDENCE,
        zmin=2,
        zmax=conditions + 1,
        mode="o",
        appear={None: "in"} | dict.fromkeys(classes.tolist(), "out"),
    )


def _check_same_count(path: Path, conditions: int) -> None:
    summary = _make_apriori_workload(conditions)().summary()
    own_count = int(re.findall(r"([\d,]+) rules", summary)[0].replace(",", ""))
    peer_count = len(_make_pyfim_workload(path, conditions)())
    if own_count != peer_count:
        raise AssertionError(f"We find {own_count:,} rules, but pyfim finds {peer_count:,}.")


def _make_forest_workload() -> Workload:
    frame = load_frame("brfss")
    return lambda: cardiorules.mine(frame, method="forest", test="training")
