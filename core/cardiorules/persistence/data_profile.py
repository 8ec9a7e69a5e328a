"""A description of a table that holds none of its values, and the differences from another."""

from __future__ import annotations

import zlib

import numpy as np

from cardiorules.data.column import Column
from cardiorules.data.dataset import Dataset
from cardiorules.data.notice import format_count
from cardiorules.records.project import ColumnProfileRecord, TableProfileRecord

_MAX_LISTED_NAMES = 8


def build_table_profile(data: Dataset) -> TableProfileRecord:
    columns = [
        ColumnProfileRecord(column.name, str(column.type), _hash_values(column, len(data)))
        for column in data.columns
    ]
    return TableProfileRecord(len(data), columns)


def describe_changes(profile: TableProfileRecord, data: Dataset) -> list[str]:
    """Return sentences on how `data` differs from the table of `profile`, which is not `data`."""
    old_count, new_count = profile.row_count, len(data)
    old_names = {column.name for column in profile.columns}
    shared = [column for column in profile.columns if column.name in data]
    retyped_names = [old.name for old in shared if old.type != str(data[old.name].type)]
    edited_names = [
        old.name
        for old in shared
        if new_count >= old_count
        and old.name not in retyped_names
        and old.digest != _hash_values(data[old.name], old_count)
    ]
    sentences = []
    if new_count != old_count:
        sentences.append(
            f"It has {format_count(new_count, 'row')}, {abs(new_count - old_count):,} "
            f"{'more' if new_count > old_count else 'fewer'} than before."
        )
    if new_count > old_count and shared and not edited_names and not retyped_names:
        sentences.append(f"The first {format_count(old_count, 'row')} kept their values.")
    names_by_title = {
        "New columns": [name for name in data.column_names if name not in old_names],
        "Columns that are gone": [old.name for old in profile.columns if old.name not in data],
        "Columns of another type": retyped_names,
        "The earlier rows have other values, or another order, in": edited_names,
    }
    sentences += [
        f"{title}: {_format_names(names)}." for title, names in names_by_title.items() if names
    ]
    return sentences or ["The order of the columns, the declared labels or the weights differ."]


def _hash_values(column: Column, row_count: int) -> str:
    """Return a digest of the first `row_count` values that is independent of later rows."""
    if column.type.is_ordered:
        level_values = column.levels.astype(np.float64)
    else:
        hashes = [zlib.crc32(label.encode(errors="replace")) for label in column.levels]
        level_values = np.array(hashes, np.float64)
    values = column.map_levels(level_values, np.inf)[:row_count]
    return f"{zlib.crc32(values.astype('<f8').tobytes()):08x}"


def _format_names(names: list[str]) -> str:
    text = ", ".join(f"“{name}”" for name in names[:_MAX_LISTED_NAMES])
    omitted_count = len(names) - _MAX_LISTED_NAMES
    return f"{text} and {omitted_count:,} more" if omitted_count > 0 else text
