"""Compare what small studies claim with the truth: `python -m benchmarks.known_truth`.

Each study is run on a cohort drawn from a population, and its model is applied to that population.
"""

import argparse
import math
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import numpy as np

from benchmarks.populations import (
    HORIZON_DAYS,
    OUTCOME,
    PATIENT_COLUMN,
    POPULATIONS,
    TIME_COLUMN,
    CensoredPopulation,
    Population,
)
from cardiorules.arrays import BoolArray, FloatArray
from cardiorules.data.dataset import Dataset
from cardiorules.models.base import Explainable
from cardiorules.prediction.explanation import Explainer
from cardiorules.rules.statistics import Verdict
from cardiorules.stats.inference import EstimateArray
from cardiorules.stats.logistic import fit_logistic
from cardiorules.study.deployment import build_predictor
from cardiorules.study.result import RunResult, StudyResult
from cardiorules.study.runner import run_study
from cardiorules.study.validation import build_config

# A true difference must exceed this many of the population's own standard errors to count.
_MIN_TRUE_Z = 2
_SAMPLED_PATIENT_COUNT = 10
_MEDIAN_COLUMNS = ("slope",)

Observations = Iterator[tuple[str, float]]
"""Pairs of a column of the table and one value to average in it."""


def measure_studies(
    population: Population, patient_count: int, cohort_count: int, **options: Any
) -> dict[str, float]:
    """Return each column's mean over the rules, patients or studies; for the slope, its median."""
    values = defaultdict(list)
    identifier = PATIENT_COLUMN if population.visit_count > 1 else ""
    if isinstance(population, CensoredPopulation):
        options["horizon"] = HORIZON_DAYS
    for seed in range(cohort_count):
        rng = np.random.default_rng([patient_count, seed])
        cohort = population.draw_cohort(patient_count, rng)
        # A cohort with no event is refused, so another is drawn in its place.
        while not _has_event(cohort):
            cohort = population.draw_cohort(patient_count, rng)
        config = build_config(options, class_=OUTCOME.name, event="yes", id=identifier, seed=seed)
        for name, value in _observe_study(run_study(cohort, config), population):
            if not math.isnan(value):
                values[name].append(value)
    return {
        name: float((np.median if name in _MEDIAN_COLUMNS else np.mean)(column))
        for name, column in values.items()
    }


def _has_event(cohort: Dataset) -> bool:
    """Return whether any row has the event, by the horizon if `cohort` has follow-up times."""
    event_mask = cohort[OUTCOME.name].to_labels() == "yes"
    if TIME_COLUMN in cohort:
        event_mask &= cohort[TIME_COLUMN].to_numbers() <= HORIZON_DAYS
    return bool(event_mask.any())


def _observe_study(result: StudyResult, population: Population) -> Observations:
    run = result.runs[0]
    features = run.final.pipeline.transform.apply(population.features)
    yield from _observe_rules(run, features, population.risks)
    if run.predictions is not None:
        risks = run.final.pipeline.predict(features).probabilities[:, run.event]
        yield from _observe_model(run, risks, population.risks)
        yield from _observe_patients(result, features, risks, population.risks)


def _observe_rules(run: RunResult, features: Dataset, true_risks: FloatArray) -> Observations:
    has_false_verdict, tests, test = False, run.rule_tests, run.rules.test
    for index in range(len(run.rules)):
        mask = run.rules[index].match_rows(features)
        holds = tests is not None and tests.verdicts[index] is Verdict.HOLDS
        yield "holds", holds
        if holds and not _is_true_difference(
            mask, true_risks, run.rules.train.risk_direction[index]
        ):
            has_false_verdict = True
        if mask.any():
            truth = float(true_risks[mask].mean())
            yield from _observe_estimate("rule", run.expected_risks, index, truth)
            if test is not None:
                yield from _observe_estimate("test rows", test.risk, index, truth)
    yield "false", has_false_verdict
    yield "rules", len(run.rules)


def _is_true_difference(mask: BoolArray, true_risks: FloatArray, direction: float) -> bool:
    if mask.all() or not mask.any():
        return False
    inside, outside = true_risks[mask], true_risks[~mask]
    error = math.sqrt(inside.var() / len(inside) + outside.var() / len(outside))
    return bool(np.sign(direction) * (inside.mean() - outside.mean()) > _MIN_TRUE_Z * error + 1e-9)


def _observe_estimate(name: str, risks: EstimateArray, index: int, truth: float) -> Observations:
    value, low, high = (float(values[index]) for values in risks)
    if not math.isnan(value):
        yield f"{name} error", abs(value - truth)
        yield f"{name} width", high - low
        yield f"{name} cover", low <= truth <= high


def _observe_model(run: RunResult, risks: FloatArray, true_risks: FloatArray) -> Observations:
    is_known = ~np.isnan(risks)
    levels, indices = np.unique(risks[is_known], return_inverse=True)
    events = np.bincount(indices, true_risks[is_known]).astype(np.float64)
    others = np.bincount(indices) - events
    true_auc = float(events @ (np.cumsum(others) - others / 2) / (events.sum() * others.sum()))
    auc, low, high = run.estimate_metric("auc")
    yield "AUC", true_auc
    yield "AUC bias", auc - true_auc
    yield "AUC error", abs(auc - true_auc)
    yield "AUC cover", low - 1e-9 <= true_auc <= high + 1e-9
    if len(levels) > 1 and levels[0] > 0 and levels[-1] < 1:
        yield "slope", fit_logistic(np.log(levels / (1 - levels)), events, events + others).slope


def _observe_patients(
    result: StudyResult, features: Dataset, risks: FloatArray, true_risks: FloatArray
) -> Observations:
    """Compare intervals with the true risk of all who get the same risk, and with a row's own."""
    explainer, event = Explainer(build_predictor(result)), result.runs[0].event
    model, seed = explainer.predictor.model, result.runs[0].seed
    if not isinstance(model, Explainable) or event is None:
        return
    indices = np.random.default_rng(seed).integers(len(risks), size=_SAMPLED_PATIENT_COUNT)
    for index, counts in zip(indices, model.get_class_counts(features.take(indices)), strict=True):
        _, low, high = explainer.estimate_risk(float(risks[index]), counts, event)
        yield "patient width", high - low
        yield "patient cover", low <= true_risks[risks == risks[index]].mean() <= high
        if 0 < true_risks[index] < 1:
            yield "own risk cover", low <= true_risks[index] <= high


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.known_truth", description=__doc__)
    parser.add_argument("--populations", nargs="+", choices=POPULATIONS, default=list(POPULATIONS))
    parser.add_argument("--sizes", nargs="+", type=int, default=[100, 300, 1000])
    parser.add_argument("--cohorts", type=int, default=200)
    parser.add_argument("--method")
    parser.add_argument("--test")
    arguments = parser.parse_args()
    for name in arguments.populations:
        population = POPULATIONS[name]()
        for size in arguments.sizes:
            row = measure_studies(
                population, size, arguments.cohorts, method=arguments.method, test=arguments.test
            )
            cells = ", ".join(f"{column} {value:.3f}" for column, value in sorted(row.items()))
            print(f"{name} {size}: {cells}", flush=True)


if __name__ == "__main__":
    main()
