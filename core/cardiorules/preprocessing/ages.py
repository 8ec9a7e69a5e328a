"""The limit above which an age identifies a patient, and is not given exactly."""

from __future__ import annotations

import math
from dataclasses import replace

import numpy as np

from cardiorules.data.anonymity import MAX_EXACT_AGE
from cardiorules.data.column import Column
from cardiorules.data.schema import ColumnType
from cardiorules.io.parsing.labels import normalize_label
from cardiorules.preprocessing.binning import compute_quantiles
from cardiorules.preprocessing.labels import split_words

_AGE_WORDS = frozenset(
    {"age", "âge", "ageyrs", "ridageyr", "edad", "alter", "idade", "età", "eta", "leeftijd", "wiek"}
    | {"lebensalter", "patientenalter", "ηλικια", "возраст"}
)
_MAX_UPPER_QUARTILE_IN_YEARS = 110
_MIN_UPPER_QUARTILE_IN_DAYS = 5000
_DAYS_PER_YEAR = 365.25


def get_max_exact_value(column: Column) -> float:
    """Return `MAX_EXACT_AGE` in the unit of `column` if it is an age, otherwise infinity."""
    text = f"{column.name} {column.attribute.label}"
    words = {*split_words(text), *text.casefold().split(), *normalize_label(text).split()}
    if column.type is not ColumnType.NUMERIC or not words & _AGE_WORDS:
        return math.inf
    (upper_quartile,) = compute_quantiles(column.levels, column.level_counts, [0.75])
    if upper_quartile <= _MAX_UPPER_QUARTILE_IN_YEARS:
        return MAX_EXACT_AGE
    if upper_quartile >= _MIN_UPPER_QUARTILE_IN_DAYS:
        return math.floor((MAX_EXACT_AGE + 1) * _DAYS_PER_YEAR) - 1
    return math.inf


def cap_ages(column: Column) -> Column:
    """Return `column` top-coded at `get_max_exact_value`, or itself if no value exceeds that."""
    maximum = get_max_exact_value(column)
    if math.isinf(maximum) or not (column.levels > maximum).any():
        return column
    capped = Column.from_numbers(column.name, np.minimum(column.to_numbers(), maximum))
    return replace(capped, attribute=column.attribute)
