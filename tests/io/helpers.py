"""Conversion of tables to Python values, and seeded random tables."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from cardiorules.data.column import Column
from cardiorules.data.dataset import Dataset
from cardiorules.data.schema import Attribute, ColumnType
from cardiorules.data.source import ReadOptions
from cardiorules.io.parsing.dates import format_date
from cardiorules.io.readers import read_table

CASES_DIRECTORY = Path(__file__).parents[1] / "cases"


def get_column_values(column):
    """Return numbers, ISO dates or labels. None is missing."""
    format_level = format_date if column.type is ColumnType.DATE else lambda level: level
    levels = [*map(format_level, column.levels.tolist()), None]
    return [levels[code] for code in column.codes]


def get_table_values(data):
    return {column.name: get_column_values(column) for column in data.columns}


def join_notices(data):
    return "\n".join(notice.text for notice in data.notices)


def read_table_from_text(directory, text, name="ward.csv", **options):
    path = directory / name
    path.write_bytes(text.encode() if isinstance(text, str) else text)
    return read_table(path, ReadOptions(**options))


_TEXT_FRAGMENTS = [*"ab?%,;'\"\\{}@=+-\t\n 1.é𝄞", "NA", "φύλο", "\\n", "\r", "\x01"]


def make_random_text(rng):
    return "".join(rng.choice(_TEXT_FRAGMENTS, rng.integers(0, 5)))


def make_csv_safe_text(rng):
    """Return random text that CSV cannot confuse with a number or a missing value."""
    prefix = rng.choice(["", "=", "'=", "@", '"', "-"])
    return f"{prefix}x{make_random_text(rng)}z{rng.integers(10**6)}".replace("\r", "")


def make_random_table(seed, text_factory=make_random_text, min_rows=0, allow_weights=True):
    rng = np.random.default_rng(seed)
    row_count = int(rng.integers(min_rows, 40))
    columns = []
    for index in range(rng.integers(1, 7)):
        name, is_missing = (
            f"{text_factory(rng)}c{index}",
            rng.random(row_count) < rng.choice([0, 0.3]),
        )
        column_type = list(ColumnType)[rng.integers(4)]
        if column_type is ColumnType.NUMERIC:
            numbers = rng.normal(size=row_count) * 10.0 ** rng.integers(-30, 15)
            numbers = numbers.round(rng.choice([0, 2, 60]))
        elif column_type is ColumnType.DATE:
            numbers = rng.integers(-20_000, 20_000, row_count) * rng.choice([86_400, 86_399, 1.125])
        if column_type.is_ordered:
            columns.append(
                Column.from_numbers(name, np.where(is_missing, np.nan, numbers), column_type)
            )
            continue
        labels = list(dict.fromkeys(text_factory(rng) for _ in range(rng.integers(1, 6))))
        codes = np.where(is_missing, -1, rng.integers(len(labels), size=row_count))
        column = Column.from_codes(Attribute(name, ColumnType.NOMINAL, tuple(labels)), codes)
        columns.append(
            replace(column, attribute=Attribute(name, column_type))
            if column_type is ColumnType.TEXT
            else column
        )
    weighted = allow_weights and row_count and rng.random() < 0.3
    return Dataset(tuple(columns), row_count, rng.random(row_count) if weighted else None)
