"""Normalization, matching and recoding of labels and column names."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache

import numpy as np

from cardiorules.arrays import BoolArray, IntArray
from cardiorules.data.column import MISSING, Column
from cardiorules.data.notice import format_quoted_list
from cardiorules.data.schema import Attribute, ColumnType
from cardiorules.errors import UserError
from cardiorules.io.parsing.dates import parse_date
from cardiorules.io.parsing.labels import (
    NEGATIVE_LABELS,
    NO_LABELS,
    POSITIVE_LABELS,
    YES_LABELS,
    normalize_label,
)
from cardiorules.io.parsing.numbers import format_number_label, parse_number
from cardiorules.io.parsing.type_inference import convert_column, format_levels

_WORD = re.compile(r"[^\W\d_]+|\d+")
_CAMEL = re.compile(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})")
_YES = YES_LABELS | POSITIVE_LABELS
_NO = NO_LABELS | NEGATIVE_LABELS | {"none", "never"}


def make_label_key(label: str) -> str:
    """Return a comparison key that ignores case, whitespace and number formatting."""
    number = parse_number(label.strip(), ".")
    return normalize_label(label) if number is None else format_number_label(number)


@lru_cache(maxsize=1 << 15)
def split_words(name: str) -> tuple[str, ...]:
    """Split `name` into lowercase, unaccented words: "TenYear_CHD" gives ten, year and chd."""
    letters = unicodedata.normalize("NFKD", name)
    unaccented = "".join(letter for letter in letters if not unicodedata.combining(letter))
    return tuple(_WORD.findall(_CAMEL.sub(" ", unaccented).lower()))


def parse_yes_no(label: str) -> bool | None:
    """Return True for a spelling of yes, False for a spelling of no, and None otherwise."""
    key = make_label_key(label)
    key = " ".join(split_words(key)) if key.isalpha() else key
    return True if key in _YES else False if key in _NO else None


def list_present_labels(column: Column) -> list[str]:
    return format_levels(column, column.level_counts > 0)


def recode_column(column: Column, attribute: Attribute, codes: IntArray | Sequence[int]) -> Column:
    """Return a nominal column in which level `i` of `column` has the code `codes[i]`."""
    code_by_level = np.asarray(codes, np.min_scalar_type(-len(attribute.values) - 1))
    return Column.from_codes(attribute, column.map_levels(code_by_level, MISSING))


def filter_levels(column: Column, level_mask: BoolArray) -> Column:
    """Return `column` with only the levels in `level_mask`. Other rows become missing."""
    if level_mask.all():
        return column
    attribute = column.attribute
    if column.type is ColumnType.NOMINAL:
        attribute = replace(
            attribute,
            values=tuple(column.levels[level_mask]),
            value_descriptions=tuple(
                description
                for description, keep in zip(attribute.value_descriptions, level_mask, strict=False)
                if keep
            ),
        )
    codes = np.where(level_mask, np.cumsum(level_mask) - 1, MISSING).astype(column.codes.dtype)
    return Column(attribute, column.map_levels(codes, MISSING), column.levels[level_mask])


def to_nominal(column: Column) -> Column:
    """Convert `column` to nominal, dropping unused levels unless it is already nominal."""
    if column.type is ColumnType.NOMINAL:
        return column
    return convert_column(filter_levels(column, column.level_counts > 0), ColumnType.NOMINAL)[0]


def parse_value(label: str, column_type: ColumnType) -> float | None:
    """Parse `label` as a date or number according to `column_type`, or return None."""
    return (
        parse_date(label.strip())
        if column_type is ColumnType.DATE
        else parse_number(label.strip(), ".")
    )


def match_levels(column: Column, values: Sequence[str], strict: bool) -> BoolArray:
    """Return a mask of the levels matching `values`, ignoring case, spaces and number format."""
    level_mask = np.zeros(len(column.levels), np.bool_)
    for value in values:
        if column.type.is_ordered:
            matches = column.levels == parse_value(value, column.type)
        else:
            matches = column.levels == value
            if not matches.any():
                key = make_label_key(value)
                matches = np.array(
                    [make_label_key(level) == key for level in column.levels], np.bool_
                )
        if strict and not matches.any():
            values = column.attribute.values
            hint = f" Its values are {format_quoted_list(values)}." if 0 < len(values) < 10 else ""
            raise UserError(f"“{column.name}” has no value “{value}”.{hint}")
        level_mask |= matches
    return level_mask
