"""Synthetic cohorts whose informative attributes are known."""

import numpy as np

from cardiorules.data.column import Column
from cardiorules.data.dataset import Dataset
from cardiorules.data.schema import Attribute, ColumnType
from tests.fitting import make_cohort

INFORMATIVE_INDICES = (4, 13, 27)


def make_numeric_cohort(numbers, classes, event=1):
    columns = [
        Column.from_numbers(f"x{index}", column)
        for index, column in enumerate(np.transpose(numbers))
    ]
    values = tuple(f"c{code}" for code in range(max(int(np.max(classes)) + 1, 2)))
    outcome = Column.from_codes(
        Attribute("class", ColumnType.NOMINAL, values), np.asarray(classes, int)
    )
    return make_cohort(Dataset.from_columns(*columns), outcome, event)


def make_noise_cohort(seed, row_count=100, attribute_count=200):
    """Return two classes of equal size that are independent of the attributes."""
    rng = np.random.default_rng(seed)
    return make_numeric_cohort(
        rng.normal(size=(row_count, attribute_count)), rng.permutation(row_count) % 2
    )


def make_sparse_signal_cohort(seed, row_count=400):
    """Return a cohort whose informative attributes are 1.6 standard deviations higher in events."""
    rng = np.random.default_rng(seed)
    classes = rng.permutation(row_count) % 2
    numbers = rng.normal(size=(row_count, 30))
    numbers[:, INFORMATIVE_INDICES] += 1.6 * classes[:, None]
    return make_numeric_cohort(numbers.round(1), classes)


def to_dataset(cohort):
    return cohort.predictors.with_columns(cohort.outcome)
