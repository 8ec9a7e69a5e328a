"""How often pooled 95% intervals cover the true ratio: python -m benchmarks.imputation [COUNT]

Each of COUNT synthetic cohorts (500 by default) has 400 patients and three correlated predictors.
30% of one predictor is missing at random: more often where the first is high, and after an event.
"""

import sys
from dataclasses import replace

import numpy as np
import pandas as pd
from scipy.optimize import brentq

from cardiorules.io.readers import read_table
from cardiorules.models.base import MethodOptions
from cardiorules.models.registry import METHODS
from cardiorules.preprocessing.config import DataConfig
from cardiorules.preprocessing.follow_up import fit_censoring_weights
from cardiorules.preprocessing.prepare import prepare_data
from cardiorules.progress import Progress
from cardiorules.stats.logistic import expit

_ROW_COUNT = 400
_MISSING_FRACTION = 0.3
_LOG_RATIOS = np.array([0.5, 0.7, 0.8])
_SCENARIOS = (("logistic", "marker"), ("logistic", "smoker"), ("cox", "marker"))


def make_frame(method: str, incomplete_name: str, seed: int) -> pd.DataFrame:
    rng = np.random.default_rng(seed)
    age = rng.normal(size=_ROW_COUNT)
    marker = 0.5 * age + rng.normal(size=_ROW_COUNT)
    is_smoker = rng.random(_ROW_COUNT) < expit(0.5 * age - 0.4)
    log_ratios = _LOG_RATIOS @ np.array([age, marker, is_smoker])
    frame = pd.DataFrame(
        {"covariate": age, "marker": marker, "smoker": np.where(is_smoker, "yes", "no")}
    )
    events = rng.random(_ROW_COUNT) < expit(log_ratios - 1)
    if method == "cox":
        times, ends = rng.exponential(3000 / np.exp(log_ratios)), rng.uniform(0, 2000, _ROW_COUNT)
        events, frame["days"] = times < ends, np.ceil(np.minimum(times, ends))
    scores = age + events
    offset = brentq(lambda x: expit(scores + x).mean() - _MISSING_FRACTION, -10, 10)
    frame.loc[rng.random(_ROW_COUNT) < expit(scores + offset), incomplete_name] = None
    return frame.assign(event=events.astype(int))


def measure_coverage(method: str, incomplete_name: str, cohort_count: int) -> pd.Series:
    """Return, for each term, the fraction of cohorts whose interval contains the true ratio."""
    config = DataConfig(class_="event", event="1", time="days" if method == "cox" else "")
    config = replace(config, restore=("covariate", "marker", "smoker"))
    rows = []
    for seed in range(cohort_count):
        cohort = prepare_data(read_table(make_frame(method, incomplete_name, seed)), config).cohort
        cohort = fit_censoring_weights(cohort)
        model = METHODS[method].fit_final(cohort, MethodOptions(), seed, Progress())
        rows.append(
            {
                row.adjusted.term: row.adjusted.ratios[1] < ratio < row.adjusted.ratios[2]
                for row, ratio in zip(model.table.rows, np.exp(_LOG_RATIOS), strict=True)
            }
        )
    return pd.DataFrame(rows).mean()


def main(cohort_count: int = 500) -> None:
    table = {
        f"{m}, {name} missing": measure_coverage(m, name, cohort_count) for m, name in _SCENARIOS
    }
    print(pd.DataFrame(table).T.round(3).to_string())


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
