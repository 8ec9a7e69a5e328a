"""Attribute selection beside WEKA, and each recipe against its time limit.

Selection is public only as a part of a study. Our times therefore include reviewing the table, and
growing and testing a tree with and without the selection. WEKA's include only the selection.
"""

import os
import re
from collections.abc import Iterator

import numpy as np

import cardiorules
from benchmarks.datasets import get_cardiac_path, load_frame
from benchmarks.timing import (
    LimitBenchmark,
    PeerBenchmark,
    Workload,
    measure_warm,
    run_in_subprocess,
)
from benchmarks.weka import get_weka_name, measure_weka

_RECIPES = ("thesis", "swarm-selection", "cost-sensitive", "rules-svm", "descriptive-forest")
_HEART_ATTRIBUTE_COUNT = 11

# A negative threshold stops WEKA repeating the cross-validation, so both sides grow ten trees.
_WEKA_WRAPPER = """
    WrapperSubsetEval wrapper = new WrapperSubsetEval();
    wrapper.setClassifier(new J48());
    wrapper.setFolds(10);
    wrapper.setThreshold(-1);
    wrapper.buildEvaluator(data);
    for (long mask : masks) wrapper.evaluateSubset(BitSet.valueOf(new long[] {mask}));
"""


def iter_benchmarks() -> Iterator[PeerBenchmark | LimitBenchmark]:
    """Both sides may use every core. WEKA does both of its jobs on one."""
    # WEKA scores as many random subsets as our genetic search does.
    subset_count = run_in_subprocess(_count_subsets)
    masks = 1 + np.random.default_rng(1).permutation(2**_HEART_ATTRIBUTE_COUNT - 1)[:subset_count]
    declaration = f"long[] masks = {{{', '.join(map(str, masks))}}};"
    job, peer_name = f"Score {subset_count} attribute subsets of heart918", get_weka_name()
    peer = measure_weka(get_cardiac_path("heart918"), _WEKA_WRAPPER, declaration)
    own = measure_warm(_make_selection, "heart918", "genetic")
    yield PeerBenchmark(job, f"Wrapper ({peer_name})", own, peer, 2)
    if hasattr(os, "sched_setaffinity"):
        own = measure_warm(_make_one_core_selection, "heart918", "genetic")
        yield PeerBenchmark(f"{job}, on one core", f"Wrapper ({peer_name})", own, peer, 2)

    relief = "new ReliefFAttributeEval().buildEvaluator(data);"
    peer = measure_weka(get_cardiac_path("framingham"), relief)
    own = measure_warm(_make_selection, "framingham", "relief")
    yield PeerBenchmark("ReliefF: framingham", peer_name, own, peer, 2)

    for name in _RECIPES:
        own = measure_warm(_make_recipe_study, name)
        yield LimitBenchmark(f"The {name} recipe: cleveland", own, 10)


def _make_selection(name: str, search: str) -> Workload:
    frame = load_frame(name)
    return lambda: cardiorules.mine(frame, method="c45", select=search, test="training")


def _make_one_core_selection(name: str, search: str) -> Workload:
    os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
    return _make_selection(name, search)


def _count_subsets() -> int:
    log = cardiorules.to_text(_make_selection("heart918", "genetic")())
    return int(re.findall(r"best\s+of\s+([\d,]+)\s+subsets", log)[0].replace(",", ""))


def _make_recipe_study(name: str) -> Workload:
    frame = load_frame("cleveland")
    return lambda: cardiorules.mine(frame, recipe=name)
