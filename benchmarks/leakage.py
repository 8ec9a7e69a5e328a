"""The leakage screen's false alarm and detection rates, on synthetic cohorts with neutral names.

Run with `python -m benchmarks.leakage`. It fails if over 2% of the honest cohorts get a question,
or if a kind of leak that adds 0.05 to the AUC is settled in fewer than 95% of its cohorts.
"""

import sys

import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score

from cardiorules.data.column import Column
from cardiorules.data.dataset import Dataset
from cardiorules.preprocessing.config import DataConfig
from cardiorules.preprocessing.prepare import prepare_data
from cardiorules.preprocessing.roles import Role

ROW_COUNT = 300
POPULATION_SIZE = 4000
MIN_AUC_GAIN = 0.05
SHIFT_FOR_AUC_90 = 1.81
"""The distance between two unit normal distributions whose AUC is 0.9."""

HONEST_SHAPES = {
    "normal": lambda z: np.round(130 + 20 * z),
    "protective": lambda z: np.clip(np.round(60 - 12 * z), 5, None),
    "log-normal": lambda z: np.round(np.exp(2 + z), 2),
    "protective log-normal": lambda z: np.round(np.exp(4 - 0.5 * z), 1),
    "score with a ceiling": lambda z: np.clip(np.round(85 - 18 * z), 0, 100),
    "five grades": lambda z: np.digitize(z, [-0.6, 0.3, 1.1, 2.0]),
    "count": lambda z: np.floor(np.exp(0.7 * z)),
    "binary": lambda z: z > SHIFT_FOR_AUC_90 / 2,
}


def build_dataset(columns, is_event):
    return Dataset.from_columns(
        *(Column.from_numbers(f"q{chr(97 + index)}", x) for index, x in enumerate(columns)),
        Column.from_numbers("zz", is_event),
    )


def draw_baseline(rng, is_event, shift):
    """Return five baseline predictors whose joint separation is about `shift`."""
    z = rng.normal(size=(5, len(is_event))) + is_event * shift / 2
    measured = np.where(rng.random(len(is_event)) < 0.1, np.nan, np.round(5 + z[2], 1))
    return [np.round(60 + 10 * z[0]), np.round(130 + 20 * z[1]), measured, z[3] > 0.3, z[4] > 1.2]


def make_honest_cohort(shape, seed):
    """Return a cohort in which one predictor, or all five if `shape` is None, reach AUC 0.9."""
    rng = np.random.default_rng(seed)
    is_event = rng.random(rng.choice([150, 300, 1000])) < rng.uniform(0.1, 0.5)
    if shape is None:
        return build_dataset(draw_baseline(rng, is_event, SHIFT_FOR_AUC_90), is_event)
    z = rng.normal(size=len(is_event)) + SHIFT_FOR_AUC_90 * is_event
    return build_dataset([*draw_baseline(rng, is_event, 0.5), HONEST_SHAPES[shape](z)], is_event)


def plant_recoding(rng, is_event, strength):
    noise = rng.random(len(is_event)) < 0.01 * strength
    return (is_event ^ noise) * rng.integers(1, 5, len(is_event))


def plant_always_value(rng, is_event, strength):
    return is_event & (rng.random(len(is_event)) < 0.1 + 0.7 * strength)


def plant_never_value(rng, is_event, strength):
    return ~is_event & (rng.random(len(is_event)) < 0.1 + 0.8 * strength)


def plant_gaps(rng, is_event, strength):
    is_blank = rng.random(len(is_event)) < np.where(is_event, 0.3 + 0.65 * strength, 0.02)
    return np.where(is_blank, np.nan, np.round(rng.normal(100, 15, len(is_event))))


def plant_fixed_follow_up(rng, is_event, strength):
    uniform = rng.uniform(0, 365, len(is_event))
    is_lost = rng.random(len(is_event)) < 0.5 * strength
    return np.ceil(np.where(is_event | is_lost, uniform, 365))


def plant_staggered_follow_up(rng, is_event, strength):
    """Censor at a closing date, with entry spread over 30% to 100% of the study's length."""
    censoring = rng.uniform(1800 * 0.7 * strength, 1800, len(is_event))
    return np.ceil(np.where(is_event, censoring * rng.beta(1, 1.2, len(is_event)), censoring))


def plant_length_of_stay(rng, is_event, strength):
    stays = rng.gamma(5, 1.5 + strength, len(is_event))
    return np.ceil(np.where(is_event, rng.exponential(3, len(is_event)), stays))


LEAKS = {
    "recoded outcome": plant_recoding,
    "value always with the event": plant_always_value,
    "value never with the event": plant_never_value,
    "gaps after an early death": plant_gaps,
    "follow-up of fixed length": plant_fixed_follow_up,
    "follow-up with staggered entry": plant_staggered_follow_up,
    "length of stay": plant_length_of_stay,
}


def compute_auc(columns, is_event):
    values = np.column_stack(columns).astype(float)
    scores = np.nan_to_num((values - np.nanmean(values, axis=0)) / np.nanstd(values, axis=0))
    features = np.hstack([scores, np.isnan(values)])
    model = LogisticRegression().fit(features, is_event)
    return roc_auc_score(is_event, model.decision_function(features))


def iter_leaking_cohorts(kind):
    """Yield cohorts whose column qf adds at least `MIN_AUC_GAIN` in a large sample like them."""
    rng = np.random.default_rng(list(LEAKS).index(kind))
    while True:
        is_event = rng.random(POPULATION_SIZE) < rng.uniform(0.15, 0.45)
        baseline = draw_baseline(rng, is_event, 0.9)
        columns = [*baseline, LEAKS[kind](rng, is_event, rng.random())]
        if compute_auc(columns, is_event) - compute_auc(baseline, is_event) >= MIN_AUC_GAIN:
            yield build_dataset([x[:ROW_COUNT] for x in columns], is_event[:ROW_COUNT])


def make_repeated_cohort(seed):
    """Return visits in random order, whose column qf is a patient's number."""
    rng = np.random.default_rng(seed)
    patient_count = ROW_COUNT // rng.integers(2, 6)
    is_event = rng.random(patient_count) < 0.4
    columns = [*draw_baseline(rng, is_event, 0), rng.choice(10**6, patient_count, replace=False)]
    patients = rng.integers(patient_count, size=ROW_COUNT)
    columns = [x[patients] for x in columns]
    columns[0] += rng.integers(0, 3, ROW_COUNT)
    columns[1] = np.round(rng.normal(130, 20, ROW_COUNT))
    return build_dataset(columns, is_event[patients])


def list_settled_columns(data):
    """Return the predictors of `data` that are asked about or left out."""
    prepared = prepare_data(data, DataConfig())
    excluded = [n for n, role in prepared.roles.items() if role not in (Role.PREDICTOR, Role.CLASS)]
    return [*excluded, *(name for question in prepared.questions for name in question.columns)]


def count_false_alarms(shape, cohort_count):
    cohorts = (make_honest_cohort(shape, seed) for seed in range(cohort_count))
    return sum(bool(list_settled_columns(data)) for data in cohorts)


def count_settled_leaks(kind, cohort_count):
    cohorts = iter_leaking_cohorts(kind)
    return sum("qf" in list_settled_columns(next(cohorts)) for _ in range(cohort_count))


def count_found_identifiers(cohort_count):
    cohorts = map(make_repeated_cohort, range(cohort_count))
    return sum(prepare_data(data, DataConfig()).patient_id == "qf" for data in cohorts)


def main() -> int:
    print("Honest cohorts with a question, of 200")
    alarms = {shape: count_false_alarms(shape, 200) for shape in (None, *HONEST_SHAPES)}
    for shape, count in alarms.items():
        print(f"  {shape or 'five predictors together':<34}{count:>4}")
    print("Leaks settled, of 100")
    settled = {kind: count_settled_leaks(kind, 100) for kind in LEAKS}
    settled["patient number"] = count_found_identifiers(100)
    for kind, count in settled.items():
        print(f"  {kind:<34}{count:>4}")
    return int(sum(alarms.values()) > 0.02 * 200 * len(alarms) or min(settled.values()) < 95)


if __name__ == "__main__":
    sys.exit(main())
