"""Factories for small datasets, and helpers for inspecting prepared data."""

import numpy as np

from cardiorules.data.column import Column
from cardiorules.data.dataset import Dataset
from cardiorules.preprocessing.config import DataConfig
from cardiorules.preprocessing.prepare import prepare_data
from cardiorules.preprocessing.steps.serialization import parse_step


def make_column(name, values):
    values = values.tolist() if isinstance(values, np.ndarray) else list(values)
    if any(isinstance(cell, str) for cell in values):
        return Column.from_labels(name, values)
    return Column.from_numbers(name, [np.nan if cell is None else cell for cell in values])


def make_dataset(columns=None, /, **named_columns):
    return Dataset.from_columns(
        *(make_column(name, cells) for name, cells in ((columns or {}) | named_columns).items())
    )


def make_prepared_data(data, *steps, **config_options):
    return prepare_data(data, DataConfig(steps=tuple(map(parse_step, steps)), **config_options))


def get_cell_values(column):
    return [None if code < 0 else column.levels[code] for code in column.codes]


def find_notice(prepared_data, substring):
    (notice,) = (notice for notice in prepared_data.notices if substring in notice.text)
    return notice


def apply_fix(prepared_data, substring, label):
    """Apply the fix `label` of the notice containing `substring`, and prepare the data again."""
    (fix,) = (fix for fix in find_notice(prepared_data, substring).fixes if fix.label == label)
    return prepare_data(prepared_data.data, fix.apply(prepared_data.data_config))
