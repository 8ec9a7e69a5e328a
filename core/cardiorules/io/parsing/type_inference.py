"""Inference and conversion of column types."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from cardiorules.arrays import BoolArray
from cardiorules.data.column import Column
from cardiorules.data.notice import Notice
from cardiorules.data.schema import SECONDS_PER_DAY, Attribute, ColumnType
from cardiorules.errors import UserError
from cardiorules.io.parsing.cells import ParsingNotice, RawColumn
from cardiorules.io.parsing.conventions import attach_conventions
from cardiorules.io.parsing.dates import format_date, parse_date, parse_date_column, parse_dates
from cardiorules.io.parsing.labels import (
    classify_binary_labels,
    format_raw_levels,
    normalize_label,
    parse_nominal_column,
    parse_text_column,
)
from cardiorules.io.parsing.missing import find_placeholders, mask_missing_tokens
from cardiorules.io.parsing.numbers import (
    can_contain_number,
    format_number_label,
    parse_number,
    parse_numeric_column,
    parse_numeric_strings,
)

# Reading these as numbers would drop a record number's leading zeros or its last digits.
_CODE = re.compile(r"0\d{3,}|\d{16,}")
# The maximum fraction of unparsable cells in a numeric or date column.
_MAX_INVALID_FRACTION = 0.1
# Up to half may be unparsable, with at most this many distinct values, like "haemolysed".
_MAX_DISTINCT_REMARKS = 3
# With at most this many distinct numbers, an unparsable string is likely a grade such as "2a".
_MAX_GRADE_COUNT = 10
_MAX_UNREPEATED_LABELS = 20
_MAX_LABEL_LENGTH = 15
_ALL = slice(None)
_SERIAL_DAY_OF_1970, _LAST_SERIAL_DAY = 25_569, 100_000


def infer_column(
    cells: RawColumn, missing_tokens: Sequence[str], decimal: str, day_first: bool | None
) -> tuple[Column, list[Notice]]:
    """Infer the type of `cells` and parse them, for a format that does not declare types."""
    cells = source_cells = cells.map_strings(lambda string: string.strip() or None)
    all_missing_tokens = [*missing_tokens, *find_placeholders(cells)]
    masked, notices = mask_missing_tokens(cells, all_missing_tokens)
    numeric_count = _count_numeric_rows(masked, decimal)
    if _is_numeric(masked, numeric_count, decimal) and (
        numeric_count or len(all_missing_tokens) == len(missing_tokens)
    ):
        column, parse_notices = parse_numeric_column(masked, decimal)
    elif _is_date(masked, day_first):
        column, parse_notices = parse_date_column(
            replace(masked, numbers=np.empty(0), strings=format_raw_levels(masked)), day_first
        )
    else:
        cells, notices = mask_missing_tokens(
            cells, all_missing_tokens if _is_binary(masked) else missing_tokens
        )
        if not cells.non_empty_count:
            column, parse_notices = parse_numeric_column(cells, decimal)[0], []
        elif _is_free_text(cells):
            column, parse_notices = parse_text_column(cells), []
        else:
            column, parse_notices = parse_nominal_column(cells)
        if (
            masked.non_empty_count / 2 < numeric_count < masked.non_empty_count
            and len(column.levels) > 2
        ):
            text = (
                f"{cells.name}: {numeric_count:,} of its {masked.non_empty_count:,} cells are "
                "numbers, but the rest are words, so it was not read as numeric. "
                "Change its type if it should be."
            )
            parse_notices.append(ParsingNotice(text, cells.name, is_serious=True))
    column = attach_conventions(column, source_cells, missing_tokens, decimal, day_first)
    return column, notices + parse_notices


def convert_column(column: Column, column_type: ColumnType) -> tuple[Column, list[Notice]]:
    """Convert `column` to `column_type`. Labels that cannot be parsed become missing."""
    if column_type is column.type:
        return column, []
    if column_type.is_ordered and column.type.is_ordered:
        return _convert_ordered_column(column, column_type)
    labels = format_levels(column)
    cells = RawColumn(column.name, column.codes, np.empty(0), labels)
    match column_type:
        case ColumnType.NUMERIC:
            return parse_numeric_column(cells.map_strings(str.strip), ".")
        case ColumnType.DATE:
            return parse_date_column(cells.map_strings(str.strip), None)
        case ColumnType.TEXT:
            return parse_text_column(cells), []
        case ColumnType.NOMINAL:
            return Column.from_codes(
                Attribute(column.name, column_type, tuple(labels)), column.codes
            ), []


def format_levels(column: Column, levels: BoolArray | slice = _ALL) -> list[str]:
    """Return a label for each of `column`'s levels selected by `levels`."""
    formatter = {ColumnType.NUMERIC: format_number_label, ColumnType.DATE: format_date}.get(
        column.type, str
    )
    return list(map(formatter, column.levels[levels].tolist()))


def is_number_or_date(cell: str) -> bool:
    """Return whether `cell` parses as a number or a date in any supported format."""
    return any(parse_number(cell, mark) is not None for mark in ".,") or any(
        parse_date(cell, day_first) is not None for day_first in (True, False)
    )


def _convert_ordered_column(column: Column, column_type: ColumnType) -> tuple[Column, list[Notice]]:
    """Convert dates to days since 1970, or numbers (20240131, spreadsheet days) to dates."""
    if column_type is ColumnType.NUMERIC:
        return Column(
            Attribute(column.name, column_type), column.codes, column.levels / SECONDS_PER_DAY
        ), []
    if len(column.levels) and 0 < column.levels[0] <= column.levels[-1] < _LAST_SERIAL_DAY:
        epoch_seconds = np.round((column.to_numbers() - _SERIAL_DAY_OF_1970) * SECONDS_PER_DAY)
        text = f"{column.name}: its numbers were read as spreadsheet days (45322 is 2024-01-31)."
        return Column.from_numbers(column.name, epoch_seconds, column_type), [
            ParsingNotice(text, column.name)
        ]
    dates, notices = convert_column(convert_column(column, ColumnType.TEXT)[0], column_type)
    if dates.missing_count == len(dates) > column.missing_count:
        raise UserError(
            f"“{column.name}” cannot be made a date: its numbers are not written like 20240131."
        )
    return dates, notices


def _count_numeric_rows(cells: RawColumn, decimal: str) -> int:
    if not any(map(can_contain_number, cells.string_sample)):
        return cells.non_empty_count - int(cells.string_counts.sum())
    values = parse_numeric_strings(cells, decimal)
    return cells.non_empty_count - cells.count_rows(
        index for index, value in enumerate(values) if value is None
    )


def _is_numeric(cells: RawColumn, numeric_count: int, decimal: str) -> bool:
    if 2 * numeric_count < cells.non_empty_count or any(map(_CODE.fullmatch, cells.strings)):
        return False
    if numeric_count == cells.non_empty_count and all(map(is_number_or_date, cells.string_sample)):
        return True
    values = parse_numeric_strings(cells, decimal)
    has_few_invalid = (
        cells.non_empty_count - numeric_count <= _MAX_INVALID_FRACTION * cells.non_empty_count
        or values.count(None) <= _MAX_DISTINCT_REMARKS
    )
    return has_few_invalid and len(cells.numbers) + len(set(values) - {None}) > _MAX_GRADE_COUNT


def _is_binary(cells: RawColumn) -> bool:
    """Return whether the labels are binary, so that "unknown" is missing and not a third class."""
    labels = (
        *map(format_number_label, cells.numbers[:3].tolist()),
        *map(normalize_label, cells.string_sample),
    )
    return bool(classify_binary_labels(labels))


def _is_date(cells: RawColumn, day_first: bool | None) -> bool:
    if not any(map(is_number_or_date, cells.string_sample)):
        return False
    dates, _ = parse_dates(cells.strings, day_first)
    date_count = cells.count_rows(index for index, date in enumerate(dates) if date is not None)
    return cells.non_empty_count - date_count <= _MAX_INVALID_FRACTION * cells.non_empty_count


def _is_free_text(cells: RawColumn) -> bool:
    """Return whether most cells are distinct, and too many or too long to be categories."""
    level_count = len(cells.numbers) + len(cells.strings)
    if level_count <= cells.non_empty_count / 2:
        return False
    phrase_count = sum(
        len(string) > _MAX_LABEL_LENGTH and " " in string for string in cells.string_sample
    )
    return level_count > _MAX_UNREPEATED_LABELS or (
        level_count == cells.non_empty_count and phrase_count > level_count / 2
    )
