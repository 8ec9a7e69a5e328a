"""Logistic regression beside statsmodels, and the additive model beside explainable boosting.

Both sides are timed as a user calls them, from an array or a DataFrame, on one thread and in CPU
time. Explainable boosting is `interpret-core`, with no interactions and four bags.
"""

import time
from collections.abc import Iterator
from functools import partial
from importlib.util import find_spec

import numpy as np
from threadpoolctl import threadpool_limits

import cardiorules
from benchmarks.datasets import get_cardiac_path
from benchmarks.timing import NOT_INSTALLED, Measurement, PeerBenchmark, Workload
from cardiorules import AdditiveClassifier, LogisticClassifier

_SETS = ("heart918", "cleveland", "framingham", "alizadeh")
_ROW_COUNT = 200_000


def iter_benchmarks() -> Iterator[PeerBenchmark]:
    yield _measure_logistic()
    yield from map(_measure_additive, _SETS)


def _measure_cpu_time(workload: Workload, call_count: int = 5) -> Measurement:
    seconds = []
    with threadpool_limits(1):
        for _ in range(call_count):
            start = time.process_time()
            workload()
            seconds.append(time.process_time() - start)
    return Measurement(min(seconds))


def _measure_logistic() -> PeerBenchmark:
    import statsmodels.api as sm
    from scipy.special import expit

    rng = np.random.default_rng(0)
    numbers = np.hstack([rng.normal(size=(_ROW_COUNT, 10)), rng.random((_ROW_COUNT, 10)) < 0.3])
    log_odds = numbers @ np.tile(np.linspace(0.5, 0.05, 10), 2)
    labels = (rng.random(_ROW_COUNT) < expit(log_odds - log_odds.mean() - 0.5)).astype(int)
    design = sm.add_constant(numbers)
    return PeerBenchmark(
        "Logistic regression with standard errors, CPU time: 200,000 × 20",
        "statsmodels",
        _measure_cpu_time(lambda: LogisticClassifier().fit(numbers, labels).standard_errors_),
        _measure_cpu_time(lambda: sm.Logit(labels, design).fit(disp=0).bse),
        2,
    )


def _measure_additive(name: str) -> PeerBenchmark:
    frame = cardiorules.load(get_cardiac_path(name)).to_frame()
    labels = frame.pop(frame.columns[-1]).cat.codes.to_numpy()
    peer_measurement = NOT_INSTALLED
    if find_spec("interpret"):
        from interpret.glassbox import ExplainableBoostingClassifier

        peer = ExplainableBoostingClassifier(interactions=0, outer_bags=4, n_jobs=1)
        peer_measurement = _measure_cpu_time(partial(peer.fit, frame, labels), call_count=2)
    return PeerBenchmark(
        f"Additive model, CPU time: {name}",
        "Explainable boosting",
        _measure_cpu_time(partial(AdditiveClassifier().fit, frame, labels)),
        peer_measurement,
        20,
    )
