"""Small cohorts for the tree tests. All but the contact lenses are synthetic."""

from dataclasses import replace

import numpy as np

from cardiorules.data.column import Column
from cardiorules.data.dataset import Dataset
from cardiorules.data.schema import Attribute, ColumnType
from cardiorules.io.readers import read_table
from cardiorules.resources import get_samples_directory
from tests.fitting import make_cohort

CONTACT_LENSES_PATH = get_samples_directory() / "contact-lenses.arff"


def read_cohort(path):
    data = read_table(path)
    outcome = data.columns[-1]
    return make_cohort(data.select(data.column_names[:-1]), outcome).take(outcome.codes >= 0)


def make_nominal_column(name, codes, level_count):
    values = tuple(f"v{code}" for code in range(level_count))
    return Column.from_codes(Attribute(name, ColumnType.NOMINAL, values), np.asarray(codes))


def make_cohort_from_columns(labels, *columns, class_count=2, weights=None):
    data = Dataset(columns, len(labels), None if weights is None else np.asarray(weights, float))
    return make_cohort(data, make_nominal_column("class", labels, class_count))


def make_random_cohort(seed, row_count=120, class_count=2, missing_fraction=0.15, weighted=False):
    """Return low- and high-cardinality numeric columns, and nominals with an unused value."""
    rng = np.random.default_rng(seed)
    cells = [
        rng.integers(0, 3, row_count),
        rng.normal(130, 20, row_count).round(3),
        rng.integers(0, 6, row_count),
        rng.integers(30, 50, row_count),
        rng.integers(0, 2, row_count),
    ]
    signal = cells[0] + (cells[1] - 130) / 20 + cells[2] % 2 + rng.normal(0, 1, row_count)
    labels = np.searchsorted(np.quantile(signal, np.arange(1, class_count) / class_count), signal)
    columns = []
    for index, (values, size) in enumerate(zip(cells, (4, 0, 6, 0, 2), strict=True)):
        is_missing = rng.random(row_count) < missing_fraction
        name = f"a{index}"
        if size:
            columns.append(make_nominal_column(name, np.where(is_missing, -1, values), size))
        else:
            columns.append(Column.from_numbers(name, np.where(is_missing, np.nan, values)))
    weights = rng.integers(1, 9, row_count) / 4 if weighted else None
    return make_cohort_from_columns(labels, *columns, class_count=class_count, weights=weights)


def with_weights(cohort, weights):
    return replace(cohort, predictors=replace(cohort.predictors, weights=weights))
