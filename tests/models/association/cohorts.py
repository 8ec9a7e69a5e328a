"""Small cohorts for the miners and the forest, and a brute-force reference counter."""

from dataclasses import replace
from itertools import combinations, product

import numpy as np

from cardiorules.data.column import Column
from cardiorules.data.dataset import Dataset
from cardiorules.io.readers import read_table
from cardiorules.preprocessing.config import DataConfig
from cardiorules.preprocessing.prepare import prepare_data
from cardiorules.rules.rule import Rule
from tests.fitting import make_cohort


def load_cohort(path):
    return prepare_data(read_table(path), DataConfig()).cohort


def make_nominal_cohort(outcome, event=None, **columns):
    predictors = Dataset.from_columns(
        *(Column.from_labels(name, labels) for name, labels in columns.items())
    )
    return make_cohort(predictors, Column.from_labels("class", outcome), event)


def make_contact_lenses_cohort():
    """Return Cendrowska's (1987) table, which has every combination of its four attributes."""
    ages = ("young", "pre-presbyopic", "presbyopic")
    rows = product(ages, ("myope", "hypermetrope"), ("no", "yes"), ("reduced", "normal"))
    columns = dict(
        zip(("age", "sight", "astigmatism", "tears"), zip(*rows, strict=True), strict=True)
    )
    normal = "soft hard soft hard soft hard soft none none hard soft none".split()  # noqa: SIM905
    return make_nominal_cohort([lens for fitted in normal for lens in ("none", fitted)], **columns)


def make_mixed_cohort(seed, row_count=150, class_count=2, weighted=False):
    """Return nominal and numeric columns with missing values, of which two predict the class."""
    rng = np.random.default_rng(seed)
    labels = rng.choice(np.array(["a", "b", "c", None]), (3, row_count), p=[0.4, 0.3, 0.2, 0.1])
    numbers = rng.normal(size=(2, row_count)).round(1)
    score = numbers[0] + 2 * (labels[0] == "a") + rng.normal(size=row_count)
    codes = np.searchsorted(np.quantile(score, np.arange(1, class_count) / class_count), score)
    numbers[rng.random((2, row_count)) < 0.1] = np.nan
    predictors = Dataset.from_columns(
        *(Column.from_numbers(f"x{index}", column) for index, column in enumerate(numbers)),
        *(Column.from_labels(f"n{index}", column) for index, column in enumerate(labels)),
    )
    weights = rng.integers(1, 9, row_count) / 4 if weighted else None
    outcome = Column.from_labels("class", map(str, codes))
    return make_cohort(
        replace(predictors, weights=weights), outcome, 1 if class_count == 2 else None
    )


def count_by_brute_force(items, cohort, max_length):
    """Return the class weights of every antecedent of 0 to `max_length` items."""
    counts = {}
    for size in range(max_length + 1):
        for antecedent in combinations(items, size):
            if len({item.attribute for item in antecedent}) == size:
                counts[antecedent] = cohort.take(
                    Rule(antecedent, 0).match_rows(cohort.predictors)
                ).class_totals
    return counts
