"""Reading of new patients and test files by the conventions of a study's columns."""

from __future__ import annotations

import os
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from cardiorules.data.column import Column
from cardiorules.data.dataset import Dataset
from cardiorules.data.notice import Notice
from cardiorules.data.schema import Attribute, ColumnType, Schema
from cardiorules.data.source import ReadOptions
from cardiorules.errors import UserError
from cardiorules.io.parsing.cells import ParsingNotice, RawColumn
from cardiorules.io.parsing.conventions import restore_cells
from cardiorules.io.parsing.dates import infer_day_first, parse_date_column
from cardiorules.io.parsing.labels import format_raw_levels, parse_text_column
from cardiorules.io.parsing.missing import (
    DETECTED_CODE_TOKENS,
    find_placeholders,
    mask_missing_tokens,
    merge_missing_token_notices,
)
from cardiorules.io.readers import read_table
from cardiorules.preprocessing.labels import make_label_key
from cardiorules.preprocessing.matching import UNIT_KEY, ManualPairs, match_column_names
from cardiorules.preprocessing.new_numbers import parse_new_numbers
from cardiorules.preprocessing.units import split_header_unit
from cardiorules.progress import Progress

if TYPE_CHECKING:
    import pandas as pd


def read_new_table(
    schema: Schema,
    source: str | os.PathLike[str] | pd.DataFrame,
    options: ReadOptions | None = None,
    progress: Progress | None = None,
) -> Dataset:
    """Read `source` with the decimal mark of `schema`, unless `options` states one."""
    options = options or ReadOptions()
    data = read_table(source, options, progress)
    marks = {a.conventions.decimal for a in schema if a.conventions and a.type.is_ordered}
    detected_mark = data.source.options.decimal if data.source else None
    if options.decimal is None and detected_mark and (other_marks := marks - {detected_mark}):
        # Numbers were parsed with a mark that was inferred from all the rows.
        return read_table(source, replace(options, decimal=other_marks.pop()), progress)
    return data


def apply_conventions(
    schema: Schema,
    data: Dataset,
    pairs: ManualPairs = (),
    options: ReadOptions | None = None,
) -> Dataset:
    """Parse again, cell by cell, the columns of `data` that match `schema`.

    `options` holds what the user stated about the file. Impossible values
    become missing and a column in an unstated other unit raises `UserError`. The notices of the
    result are those of the reader, with the re-parsed columns' notices replaced.
    """
    source_by_target = match_column_names(schema, data, pairs)
    units = {pair[0]: pair[2] for pair in pairs if len(pair) == 3 and pair[1] == UNIT_KEY}
    columns, notices = [], []
    for attribute in schema:
        if source_name := source_by_target.get(attribute.name):
            column, column_notices = _parse_column(
                data[source_name],
                attribute,
                units.get(attribute.name, ""),
                options or ReadOptions(),
            )
            columns.append(column)
            notices += column_notices
    names = {column.name for column in columns if column is not data[column.name]}
    reader_notices = [
        notice
        for notice in data.notices
        if not (
            isinstance(notice, ParsingNotice) and (notice.column is None or notice.column in names)
        )
    ]
    return replace(
        data.with_columns(*columns),
        notices=(*reader_notices, *merge_missing_token_notices(notices)),
    )


def _parse_column(
    column: Column, attribute: Attribute, unit: str, options: ReadOptions
) -> tuple[Column, list[Notice]]:
    is_date = ColumnType.DATE in (column.type, attribute.type)
    if attribute.conventions is None and not unit:
        return column, []
    if is_date and column.source_cells is None and column.type.is_ordered:
        return column, []
    cells = restore_cells(column)
    cells, notices = mask_missing_tokens(
        cells, _list_missing_tokens(cells, column, attribute, options)
    )
    if attribute.type is ColumnType.NUMERIC:
        if not unit and attribute.conventions and attribute.conventions.unit:
            unit = _find_header_unit(column, attribute)
        parsed, parse_notices = parse_new_numbers(cells, attribute, unit, options.decimal)
        if cells.strings and parsed.missing_count == len(parsed) and len(cells.strings) > 1:
            # The column holds only labels, which `align_dataset` reports.
            return parse_text_column(cells), notices
    elif attribute.type is ColumnType.DATE:
        parsed, parse_notices = _parse_dates(cells, attribute, options.day_first)
    else:
        parsed, parse_notices = parse_text_column(cells), []
        if column.type is ColumnType.NOMINAL:
            # Column names can be matched by their sets of labels.
            parsed = Column.from_codes(
                replace(column.attribute, values=tuple(parsed.levels), value_descriptions=()),
                parsed.codes,
            )
    return parsed, notices + parse_notices


def _find_header_unit(column: Column, attribute: Attribute) -> str:
    """Return the unit that the header of `column` states, unless the study's header is the same."""
    if column.name == attribute.name and column.attribute.label in ("", attribute.label):
        return ""
    return split_header_unit(column.name)[1] or split_header_unit(column.attribute.label)[1]


def _list_missing_tokens(
    cells: RawColumn, column: Column, attribute: Attribute, options: ReadOptions
) -> list[str]:
    """Return the study's and the user's tokens, but none that was inferred from the new rows."""
    study_conventions, file_conventions = attribute.conventions, column.attribute.conventions
    file_tokens = set(file_conventions.missing_tokens if file_conventions else ())
    if study_conventions is not None:
        file_tokens = {*(file_tokens - DETECTED_CODE_TOKENS), *study_conventions.missing_tokens}
    label_keys = set(map(make_label_key, attribute.values))
    return [
        *(
            t
            for t in (*file_tokens, *find_placeholders(cells))
            if make_label_key(t) not in label_keys
        ),
        *(options.missing or ()),
    ]


def _parse_dates(
    cells: RawColumn, attribute: Attribute, day_first: bool | None
) -> tuple[Column, list[Notice]]:
    cells = replace(cells, numbers=np.empty(0), strings=format_raw_levels(cells))
    if day_first is None:
        day_first = not attribute.conventions or attribute.conventions.day_first is not False
        if infer_day_first(cells.strings) not in (None, day_first):
            raise UserError(
                f"“{cells.name}” has {'month' if day_first else 'day'}-first dates, unlike the "
                "study. State the file’s date order."
            )
    return parse_date_column(cells, day_first)
