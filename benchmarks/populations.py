"""Populations in which every row's risk is known, and the drawing of cohorts from them."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy.optimize import brentq

from benchmarks.cohorts import load_cardiac_cohort
from cardiorules.arrays import FloatArray
from cardiorules.data.column import Column
from cardiorules.data.dataset import Dataset
from cardiorules.data.schema import Attribute, ColumnType
from cardiorules.stats.logistic import expit

OUTCOME = Attribute("event", ColumnType.NOMINAL, ("no", "yes"))
PATIENT_COLUMN = "patient"
TIME_COLUMN = "followup_days"
HORIZON_DAYS = 1825
_CENSORED_FRACTION, _SHORTER_FOLLOW_UP, _COMPETING_HAZARD = 0.5, 0.6, 0.25
_SIMULATED_ROW_COUNT = 20_000
_MAX_PUBLIC_ROW_COUNT = 70_000
_MEASUREMENTS = {"age": (60, 10), "sbp": (135, 18), "ldl": (130, 35), "bmi": (27, 4), "hr": (72, 9)}
_PREVALENCES = {"smoker": 0.35, "diabetes": 0.25, "male": 0.5, "family": 0.3, "angina": 0.2}

RiskFunction = Callable[[dict[str, FloatArray]], FloatArray]
"""Maps standardized measurements and 0/1 findings, by name, to each row's true risk."""


@dataclass(frozen=True, eq=False)
class Population:
    features: Dataset
    risks: FloatArray
    """Each row's true risk. In a public file it is the row's outcome, 0 or 1."""
    visit_count: int = 1

    def draw_cohort(self, patient_count: int, rng: np.random.Generator) -> Dataset:
        """Return patients with random outcomes. A patient's visits share the outcome."""
        indices = rng.choice(len(self.risks), patient_count, replace=False)
        outcomes = (rng.random(patient_count) < self.risks[indices]).astype(np.int8)
        patients = np.arange(patient_count).repeat(self.visit_count)
        return self.features.take(indices[patients]).with_columns(
            *[Column.from_numbers(PATIENT_COLUMN, patients + 1.0)] * (self.visit_count > 1),
            Column.from_codes(OUTCOME, outcomes[patients]),
        )


@dataclass(frozen=True, eq=False, kw_only=True)
class CensoredPopulation(Population):
    """Constant hazards of the event and of a competing one. `risks` are by `HORIZON_DAYS`."""

    hazards: FloatArray
    """Each row's hazard of the event, per horizon."""
    max_times: FloatArray
    """Each row is censored at a uniform time up to this, in horizons."""

    @classmethod
    def from_population(cls, population: Population) -> "CensoredPopulation":
        """Censor half of the patients, and those with a family history sooner."""
        hazards = -np.log1p(-population.risks)
        totals = hazards + _COMPETING_HAZARD
        factors = np.where(population.features["family"].codes == 1, _SHORTER_FOLLOW_UP, 1.0)

        def compute_excess_censoring(scale: float) -> float:
            exposures = totals * factors * scale
            return float(np.mean(-np.expm1(-exposures) / exposures)) - _CENSORED_FRACTION

        return cls(
            population.features,
            hazards / totals * -np.expm1(-totals),
            hazards=hazards,
            max_times=factors * brentq(compute_excess_censoring, 0.01, 100),
        )

    def draw_cohort(self, patient_count: int, rng: np.random.Generator) -> Dataset:
        indices = rng.choice(len(self.risks), patient_count, replace=False)
        times = np.array(
            [
                rng.uniform(0, self.max_times[indices]),
                rng.exponential(1 / self.hazards[indices]),
                rng.exponential(1 / _COMPETING_HAZARD, patient_count),
            ]
        )
        status = Attribute(OUTCOME.name, OUTCOME.type, (*OUTCOME.values, "other death"))
        return self.features.take(indices).with_columns(
            Column.from_numbers(TIME_COLUMN, np.ceil(times.min(axis=0) * HORIZON_DAYS)),
            Column.from_codes(status, times.argmin(axis=0)),
        )


def simulate_population(compute_risks: RiskFunction, visit_count: int = 1) -> Population:
    """Return synthetic patients with five measurements and five findings, all independent."""
    rng, values, columns = np.random.default_rng(0), {}, []
    for name, (mean, sd) in _MEASUREMENTS.items():
        numbers = rng.normal(mean, sd, _SIMULATED_ROW_COUNT).round()
        values[name] = (numbers - mean) / sd
        columns.append(Column.from_numbers(name, numbers))
    for name, prevalence in _PREVALENCES.items():
        codes = (rng.random(_SIMULATED_ROW_COUNT) < prevalence).astype(np.int8)
        values[name] = codes.astype(np.float64)
        columns.append(Column.from_codes(Attribute(name, OUTCOME.type, OUTCOME.values), codes))
    return Population(Dataset.from_columns(*columns), compute_risks(values), visit_count)


def load_public_population(name: str) -> Population:
    cohort = load_cardiac_cohort(name)
    rows = np.random.default_rng(0).permutation(len(cohort))[:_MAX_PUBLIC_ROW_COUNT]
    return Population(cohort.predictors.take(rows), (cohort.outcome.codes[rows] == 1) * 1.0)


def _compute_smooth_risks(x: dict[str, FloatArray], intercept: float = -1.5) -> FloatArray:
    measurements = 0.8 * x["age"] + 0.5 * x["sbp"] + 0.4 * x["ldl"]
    return expit(intercept + measurements + 0.8 * x["smoker"] + 0.7 * x["diabetes"])


def _compute_sharp_risks(x: dict[str, FloatArray]) -> FloatArray:
    rules = [(x["age"] > 0) & (x["smoker"] > 0), (x["sbp"] > 0) & (x["diabetes"] > 0)]
    return np.select(rules, [0.7, 0.55], 0.15)


POPULATIONS: dict[str, Callable[[], Population]] = {
    "smooth": partial(simulate_population, _compute_smooth_risks),
    "sharp": partial(simulate_population, _compute_sharp_risks),
    "one-factor": partial(simulate_population, lambda x: 0.2 + 0.3 * x["smoker"]),
    "no-signal": partial(simulate_population, lambda x: np.full(len(x["age"]), 0.3)),
    "rare": partial(simulate_population, partial(_compute_smooth_risks, intercept=-3.9)),
    "visits": partial(simulate_population, _compute_smooth_risks, visit_count=3),
    "cardio70k": partial(load_public_population, "cardio70k"),
    "brfss": partial(load_public_population, "brfss"),
}


def _simulate_censored(name: str) -> Population:
    return CensoredPopulation.from_population(POPULATIONS[name]())


POPULATIONS |= {
    f"{name}-censored": partial(_simulate_censored, name)
    for name in ("smooth", "sharp", "one-factor", "no-signal", "rare")
}
