"""Masking of a study's suspect values before its steps, and the notices that report them."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from cardiorules.data.cache import cache_weakly
from cardiorules.data.column import MISSING, Column
from cardiorules.data.conventions import ColumnConventions
from cardiorules.data.dataset import Dataset
from cardiorules.data.notice import Notice, NoticeFix, format_list
from cardiorules.data.schema import Schema
from cardiorules.preprocessing.config import DataConfig
from cardiorules.preprocessing.steps.base import Step
from cardiorules.preprocessing.steps.rows import DropRows, KeepRows
from cardiorules.preprocessing.steps.values import KeepValues, MergeValues
from cardiorules.preprocessing.suspect_values import (
    SuspectValues,
    derive_conventions,
    find_suspect_values,
)

_MAX_SEPARATE_NOTICES = 6


def mask_suspect_values(data: Dataset, steps: Sequence[Step] = ()) -> Dataset:
    """Return `data` with its codes and impossible values missing, unless `steps` handle them."""
    names = tuple(dict.fromkeys(found.step.column for found in _list_masked_values(data, steps)))
    if not names:
        return data
    cache = _get_masked_datasets(data)
    if names not in cache:
        cache[names] = data.with_columns(*(_mask_column(data[name]) for name in names))
    return cache[names]


def build_input_schema(data: Dataset, names: set[str]) -> Schema:
    """Return the attributes `names` of a study's `data`, with the conventions for new patients."""
    return tuple(
        replace(column.attribute, conventions=derive_conventions(column))
        for column in data.columns
        if column.name in names
    )


def iter_masking_notices(data: Dataset, steps: Sequence[Step]) -> Iterator[Notice]:
    """Yield notices of what `mask_suspect_values` masked, each with a fix that keeps it."""
    for group in _group_findings(_list_masked_values(data, steps)):
        keep_steps = tuple(dict.fromkeys(KeepValues(found.step.column) for found in group))
        text, column_name = _describe_findings(group)
        fix = NoticeFix("Keep", DataConfig.with_steps, keep_steps)
        yield Notice(f"{text} Treated as missing.", column_name, (fix,))


def iter_suspect_value_notices(
    columns: Sequence[Column], steps: Sequence[Step]
) -> Iterator[Notice]:
    """Yield notices of the suspect values still in `columns`, each with a fix that masks them."""
    findings = [
        found
        for column in columns
        if KeepValues(column.name) not in steps
        for found in find_suspect_values(column)
    ]
    for is_certain in (True, False):
        for group in _group_findings([f for f in findings if f.is_certain is is_certain]):
            fix = NoticeFix("Make missing", DataConfig.with_steps, tuple(f.step for f in group))
            yield Notice(*_describe_findings(group), (fix,), is_certain)


def _list_masked_values(data: Dataset, steps: Sequence[Step]) -> list[SuspectValues]:
    # A step that selects rows or merges labels by value must see the values as recorded.
    exempt_names = {
        step.column
        for step in steps
        if isinstance(step, KeepValues | MergeValues | DropRows)
        or (isinstance(step, KeepRows) and step.values)
    }
    return [
        found
        for column in data.columns
        if column.name not in exempt_names
        for found in find_suspect_values(column)
        if found.is_certain
    ]


@cache_weakly
def _get_masked_datasets(data: Dataset) -> dict[tuple[str, ...], Dataset]:
    """Return the cache of masked copies of `data`, keyed by the names of the masked columns."""
    return {}


@cache_weakly
def _mask_column(column: Column) -> Column:
    steps = [found.step for found in find_suspect_values(column) if found.is_certain]
    is_masked = np.logical_or.reduce([step.match_missing_levels(column, False) for step in steps])
    conventions = column.attribute.conventions or ColumnConventions()
    tokens = (*conventions.missing_tokens, *(value for step in steps for value in step.values))
    # The levels remain, so that a user's step that names a masked value is still valid.
    codes = np.where(is_masked, MISSING, np.arange(len(is_masked))).astype(column.codes.dtype)
    return Column(
        replace(column.attribute, conventions=replace(conventions, missing_tokens=tokens)),
        column.map_levels(codes, MISSING),
        column.levels,
    )


def _group_findings(findings: list[SuspectValues]) -> list[list[SuspectValues]]:
    return [[found] for found in findings] if len(findings) <= _MAX_SEPARATE_NOTICES else [findings]


def _describe_findings(findings: Sequence[SuspectValues]) -> tuple[str, str | None]:
    """Return a notice's text and column name."""
    first = findings[0]
    if len(findings) == 1:
        return f"{first.step.column}: {first.text}", first.step.column
    parts = [f"{found.step.column} ({found.row_count:,})" for found in findings]
    description = (
        "Values that cannot be real" if first.is_certain else "Zeros far below all other values"
    )
    return f"{description}, which may mean “not measured”: {format_list(parts)}.", None
