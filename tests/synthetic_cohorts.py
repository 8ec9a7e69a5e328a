"""Synthetic cohorts whose true risk is known."""

import numpy as np

from cardiorules.data.column import Column
from cardiorules.data.dataset import Dataset
from tests.fitting import make_cohort, with_outcome


def make_binary_cohort(columns, events, weights=None, groups=None):
    outcome = Column.from_labels("event", np.where(events, "yes", "no"), ["no", "yes"])
    return make_cohort(Dataset(tuple(columns), len(outcome), weights), outcome, 1, groups)


def simulate_cohort(risk_function, row_count=2000, attribute_count=8, seed=0):
    """Return a cohort of integers from 0 to 99 named x0, x1, …, and each row's true risk."""
    rng = np.random.default_rng(seed)
    x = rng.integers(100, size=(attribute_count, row_count))
    risks = np.broadcast_to(risk_function(x), row_count)
    columns = [Column.from_numbers(f"x{i}", values) for i, values in enumerate(x)]
    return make_binary_cohort(columns, rng.random(row_count) < risks), risks


def compute_mean_risk_error(model, risk):
    """Return the mean absolute error of the risks of `model` on a new cohort."""
    test_cohort, risks = simulate_cohort(risk, seed=99)
    return np.abs(model.predict_proba(test_cohort.predictors)[:, 1] - risks).mean()


def compute_smooth_risk(x):
    return 1 / (1 + np.exp(3.5 - 0.04 * x[0] - 0.02 * x[1] - 0.01 * x[2]))


def compute_xor_risk(x):
    return 0.1 + 0.8 * ((x[3] >= 50) ^ (x[6] >= 50))


def make_clinical_cohort(row_count=400, seed=0, class_count=2):
    """Return a cohort with informative missing values, a 60-level column and an unused label."""
    rng = np.random.default_rng(seed)
    age, ldl = rng.integers(30, 90, row_count), rng.normal(3.5, 1, row_count).round(2)
    pain, site = rng.integers(4, size=row_count), rng.integers(60, size=row_count)
    is_missing = rng.random((3, row_count)) < 0.15
    log_odds = (
        (age - 60) / 12 + np.where(is_missing[0], 1.5, ldl - 3.5) + (pain % 2) * 2 + site % 3 - 2
    )
    columns = [
        Column.from_numbers("age", np.where(is_missing[2], np.nan, age)),
        Column.from_numbers("ldl", np.where(is_missing[0], np.nan, ldl)),
        Column.from_labels("pain", np.where(is_missing[1], None, pain.astype(str)), list("01234")),
        Column.from_labels("site", site.astype(str), [str(i) for i in range(60)]),
    ]
    severity = log_odds + rng.logistic(size=row_count)
    cohort = make_binary_cohort(columns, severity > 0)
    if class_count == 2:
        return cohort
    grades = np.argsort(np.argsort(severity)) * class_count // row_count
    return with_outcome(cohort, Column.from_labels("grade", grades.astype(str)))


def reverse_labels(cohort):
    """Return `cohort` with the labels of every nominal column in reverse order."""

    def reverse_column(column):
        if column.type.is_ordered:
            return column
        return Column.from_labels(column.name, column.to_labels(), column.attribute.values[::-1])

    predictors = Dataset.from_columns(*map(reverse_column, cohort.predictors.columns))
    return make_cohort(
        predictors, reverse_column(cohort.outcome), len(cohort.classes) - 1 - cohort.event
    )


def make_degenerate_cohorts():
    numbers, all_missing = Column.from_numbers, np.full(30, np.nan)
    rising, half = np.arange(30.0), np.arange(30) >= 15
    return {
        "one row": make_binary_cohort([numbers("a", [1])], [True]),
        "two rows": make_binary_cohort([numbers("a", [1, 2])], [False, True]),
        "no event": make_binary_cohort([numbers("a", rising)], rising < 0),
        "only events": make_binary_cohort([numbers("a", rising)], rising >= 0),
        "one event": make_binary_cohort([numbers("a", rising)], rising == 3),
        "constant": make_binary_cohort(
            [numbers("a", np.ones(30)), numbers("b", all_missing)], half
        ),
        "only missingness differs": make_binary_cohort(
            [numbers("a", np.where(half, np.nan, 1))], half
        ),
        "separable": make_binary_cohort([numbers("a", rising), numbers("b", rising)], half),
        "huge": make_binary_cohort(
            [numbers("a", rising * 1e300), numbers("b", rising * 1e-300)], half
        ),
        "weightless events": make_binary_cohort([numbers("a", rising)], half, weights=1.0 - half),
        "one patient": make_binary_cohort(
            [numbers("a", rising)], half, groups=np.zeros(30, np.intp)
        ),
    }
