"""Held-out Harrell's C of the time-to-event methods: python -m benchmarks.survival_quality [SEED]

The folds are scikit-learn's RepeatedStratifiedKFold(n_splits=5, n_repeats=2, random_state=SEED) on
the event, with a seed of 0 unless another is given. The two large sets use only the first repeat.
A competing event counts as censoring, as it did for the peers. Each training fold is a whole
default study, so it chooses its own horizon.
"""

import sys
from collections.abc import Iterator, Mapping
from itertools import islice

import numpy as np
import pandas as pd
from sklearn.model_selection import RepeatedStratifiedKFold

from benchmarks.timing import SHARED_DIRECTORY
from cardiorules import concordance_index
from cardiorules.io.readers import read_table
from cardiorules.preprocessing.prepare import prepare_data
from cardiorules.progress import Progress
from cardiorules.study.fitting import fit_pipeline
from cardiorules.study.validation import build_config

DATASETS = (
    "whas500", "heartfailure", "framingham", "framingham_lipids", "flchain",
    "gbsg2", "pbc", "support", "mgus2",
)  # fmt: skip
METHOD_NAMES = ("compact", "score", "cox", "additive")
_OTHER_ENDPOINTS = {"DEATH": "TIMEDTH", "STROKE": "TIMESTRK", "HYPERTEN": "TIMEHYP"}
_MIN_LARGE_ROW_COUNT = 5000


def measure_concordance(frame: pd.DataFrame, seed: int) -> dict[str, float]:
    """Return each method's mean C and rule count over the folds of `frame`."""
    frame = frame.assign(event=(frame["event"] == 1).astype(int))
    folds = RepeatedStratifiedKFold(n_splits=5, n_repeats=2, random_state=seed).split(
        frame, frame["event"]
    )
    data, rows = read_table(frame), []
    for train, test in islice(folds, 5 if len(frame) > _MIN_LARGE_ROW_COUNT else None):
        configs = [build_config(method=name, class_="event", time="time") for name in METHOD_NAMES]
        prepared, row = prepare_data(data.take(train), configs[0].data), {}
        for name, config in zip(METHOD_NAMES, configs, strict=True):
            pipeline, _ = fit_pipeline(
                prepared, prepared.cohort, config, 1, Progress(), is_final=False
            )
            risks = pipeline.predict(pipeline.transform.apply(data.take(test))).risks
            row[name] = concordance_index(
                frame["time"].iloc[test], frame["event"].iloc[test], risks
            )
            if config.method.has_rules:
                row[f"{name} rules"] = len(pipeline.model.rules)
        rows.append(row)
    return {key: float(np.mean([row[key] for row in rows])) for key in rows[0]}


def iter_other_frames() -> Iterator[tuple[str, pd.DataFrame]]:
    """Yield further Framingham endpoints, on which no default was chosen."""
    visits = pd.read_csv(SHARED_DIRECTORY / "data/published/frmgham2.csv").query("PERIOD == 1")
    for status, time in _OTHER_ENDPOINTS.items():
        frame = visits.loc[:, "SEX":"educ"].assign(time=visits[time], event=visits[status])
        yield status.lower(), frame[frame["time"] > 0].reset_index(drop=True)


def print_table(frames: Mapping[str, pd.DataFrame], seed: int) -> None:
    table = pd.DataFrame({name: measure_concordance(f, seed) for name, f in frames.items()}).T
    table.loc["mean"] = table.mean()
    print(table.round(4).to_string(), end="\n\n")


def main() -> None:
    seed = int(sys.argv[1]) if len(sys.argv) > 1 else 0
    directory = SHARED_DIRECTORY / "data/survival"
    print_table({name: pd.read_csv(directory / f"{name}.csv") for name in DATASETS}, seed)
    print_table(dict(iter_other_frames()), seed)


if __name__ == "__main__":
    main()
