"""Reading an ARFF file."""

from __future__ import annotations

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import cycle
from pathlib import Path
from typing import NamedTuple

import numpy as np

from cardiorules.arrays import FloatArray, IntArray
from cardiorules.data.column import Column
from cardiorules.data.dataset import Dataset
from cardiorules.data.notice import Notice, format_count
from cardiorules.data.schema import ColumnType
from cardiorules.data.source import DataSource, ReadOptions
from cardiorules.errors import UserError
from cardiorules.io.arff.syntax import (
    AttributeDeclaration,
    parse_java_dates,
    read_header,
    unquote_token,
)
from cardiorules.io.column_builder import ColumnBuilder
from cardiorules.io.limits import check_projected_size, should_use_threads
from cardiorules.io.parsing.cells import RawColumn
from cardiorules.io.parsing.labels import parse_nominal_column, parse_text_column
from cardiorules.io.parsing.missing import (
    DEFAULT_MISSING_TOKENS,
    find_placeholders,
    mask_missing_tokens,
    merge_missing_token_notices,
)
from cardiorules.io.parsing.numbers import build_ordered_column, parse_numeric_column
from cardiorules.io.text_file import TextFile, open_text
from cardiorules.parallel import map_in_threads
from cardiorules.progress import Progress

_BLOCK_CHARACTERS = 1 << 20
_BLOCK_CELLS = 1 << 18
_OMITTED_CELL = "\n"


class _TokenizedRows(NamedTuple):
    text: bytes
    starts: IntArray
    ends: IntArray
    line_numbers: IntArray
    fraction_read: float | None
    """The fraction of the file up to these rows, if they end a block."""


def read_arff(path: Path, options: ReadOptions, progress: Progress) -> Dataset:
    with open_text(path, options.encoding) as file:
        declarations, data_line = read_header(iter(file.stream.readline, ""))
        column_types = [
            *(declaration.attribute.type for declaration in declarations),
            ColumnType.NUMERIC,
        ]
        builders = [
            ColumnBuilder("." if column_type is ColumnType.NUMERIC else None)
            for column_type in column_types
        ]
        line_numbers = _read_rows(file, data_line + 1, builders, progress.create_subtask(0.7))
    missing = options.missing or ()

    def build_column(_: None, index: int, __: Progress) -> tuple[Column, list[Notice]]:
        cells = builders[index].build_column(declarations[index].attribute.name, line_numbers)
        return _parse_column(cells, declarations[index], missing, bool(options.literal))

    results = map_in_threads(
        build_column,
        None,
        range(len(declarations)),
        progress.create_subtask(0.3),
        use_threads=should_use_threads(len(line_numbers), len(declarations)),
    )
    return Dataset(
        tuple(column for column, _ in results),
        len(line_numbers),
        _parse_weights(builders[-1].build_column("weight", line_numbers)),
        DataSource(
            path,
            "ARFF",
            ReadOptions(encoding=file.encoding, missing=missing, literal=options.literal),
        ),
        (
            *file.notices,
            *merge_missing_token_notices(notice for _, notices in results for notice in notices),
        ),
    )


def _read_rows(
    file: TextFile, line_number: int, builders: list[ColumnBuilder], progress: Progress
) -> IntArray:
    """Append each row's cells to `builders`, and return the rows' line numbers."""
    line_numbers = bytearray()

    def append_rows(rows: _TokenizedRows) -> None:
        for builder, starts, ends in zip(builders, rows.starts, rows.ends, strict=True):
            builder.append_cells(rows.text, starts, ends)
        line_numbers.extend(rows.line_numbers.data)
        if rows.fraction_read is not None:
            check_projected_size(builders, rows.fraction_read)

    # Another thread converts the cells while this one tokenizes the next rows.
    with ThreadPoolExecutor(1) as pool:
        conversion = pool.submit(lambda: None)
        for rows in _iter_tokenized_rows(file, line_number, len(builders) - 1):
            conversion.result()
            conversion = pool.submit(append_rows, rows)
            progress.report(file.fraction_read)
        conversion.result()
    return np.frombuffer(line_numbers, np.int32)


def _iter_tokenized_rows(file: TextFile, line_number: int, width: int) -> Iterator[_TokenizedRows]:
    """Yield batches of rows. Two buffers alternate, so a batch is valid until the next but one."""
    from cardiorules.io.arff import row_kernels

    # An odd length keeps the columns from competing for the same cache lines.
    capacity = max(_BLOCK_CELLS // width, 1000) | 1
    buffers = cycle(np.empty((2, 2, width + 1, capacity), np.int32))
    while block := file.read_block(max(_BLOCK_CHARACTERS, width * 4000)):
        text = _OMITTED_CELL.encode() + block
        offset = 1
        while offset < len(text):
            (starts, ends), line_numbers = next(buffers), np.empty(capacity, np.int32)
            row_count, offset, line_number, status, cell_count = row_kernels.tokenize_rows(
                np.frombuffer(text, np.uint8), offset, line_number, starts, ends, line_numbers
            )
            if status == row_kernels.STATUS_UNCLOSED_QUOTE:
                raise UserError(f"Line {line_number} opens a quote and does not close it.")
            if status == row_kernels.STATUS_INVALID_SPARSE_ROW:
                raise UserError(
                    f"The braces on line {line_number} should hold a row weight, or pairs of an "
                    f"attribute's number (0 to {width - 1}) and its value."
                )
            if status == row_kernels.STATUS_WRONG_CELL_COUNT:
                raise UserError(_describe_wrong_cell_count(line_number, cell_count, width))
            yield _TokenizedRows(
                text,
                starts[:, :row_count],
                ends[:, :row_count],
                line_numbers[:row_count],
                file.fraction_read if offset >= len(text) else None,
            )


def _describe_wrong_cell_count(line_number: int, cell_count: int, width: int) -> str:
    if cell_count == width:
        return (
            f"Line {line_number} has a stray brace or quote. Put the value that holds it in quotes."
        )
    advice = (
        "The file may have been cut short; otherwise write ? for a missing value."
        if cell_count < width
        else "Put quotes around any value that holds a comma."
    )
    values = format_count(cell_count, "value")
    return f"Line {line_number} has {values}, but the attributes call for {width:,}. {advice}"


def _parse_column(
    cells: RawColumn, declaration: AttributeDeclaration, missing: tuple[str, ...], literal: bool
) -> tuple[Column, list[Notice]]:
    column_type, values = declaration.attribute.type, declaration.attribute.values
    default_value = "0" if column_type is ColumnType.NUMERIC else values[0] if values else None
    cells = cells.map_strings(
        lambda token: (
            default_value
            if token == _OMITTED_CELL
            else None
            if token in ("?", "")
            else unquote_token(token)
        )
    )
    if column_type.is_ordered:
        missing = (*missing, *find_placeholders(cells))
    elif column_type is ColumnType.NOMINAL:
        missing = (*missing, *(token for token in DEFAULT_MISSING_TOKENS if token not in values))
    cells, notices = mask_missing_tokens(cells, missing)
    match column_type:
        case ColumnType.NUMERIC:
            column, parse_notices = parse_numeric_column(cells, ".")
        case ColumnType.NOMINAL:
            column, parse_notices = parse_nominal_column(
                cells, [value for value in values if value not in missing]
            )
        case ColumnType.DATE:
            dates = parse_java_dates(cells.strings, declaration.date_pattern, literal=literal)
            column, parse_notices = build_ordered_column(cells, dates, column_type)
        case ColumnType.TEXT:
            column, parse_notices = parse_text_column(cells), []
    return column, notices + parse_notices


def _parse_weights(cells: RawColumn) -> FloatArray | None:
    if not len(cells.numbers) and set(cells.strings) <= {_OMITTED_CELL}:
        return None
    column, _ = parse_numeric_column(cells.map_strings(lambda token: token.strip() or "1"), ".")
    weights = column.to_numbers()
    if not (is_valid := (weights == 0) | ((weights >= 1e-12) & (weights <= 1e12))).all():
        assert cells.line_numbers is not None
        line_number = cells.line_numbers[is_valid.argmin()]
        raise UserError(f"The row weight on line {line_number} should be 0, or from 1e-12 to 1e12.")
    return None if (weights == 1).all() else weights
