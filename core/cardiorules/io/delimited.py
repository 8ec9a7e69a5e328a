"""Reading delimited text, one block of lines at a time."""

from __future__ import annotations

from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import replace
from itertools import islice
from pathlib import Path
from statistics import mode

import numpy as np

from cardiorules.arrays import IntArray
from cardiorules.data.column import MISSING
from cardiorules.data.dataset import Dataset
from cardiorules.data.notice import Notice
from cardiorules.data.source import DataSource, ReadOptions
from cardiorules.errors import UserError
from cardiorules.io.block_splitter import CellSpans, split_block, strip_padding
from cardiorules.io.column_builder import ColumnBuilder
from cardiorules.io.csv_writer import unescape_formula
from cardiorules.io.grid import build_dataset
from cardiorules.io.header_rows import add_row_name_column, interpret_header
from cardiorules.io.limits import (
    MAX_LINE_BYTES,
    check_projected_size,
    check_table_size,
    should_use_threads,
)
from cardiorules.io.parsing.cells import RawColumn, format_locations
from cardiorules.io.sniffer import (
    SAMPLE_ROW_COUNT,
    detect_decimal_mark,
    detect_header,
    detect_separator,
    split_lines,
)
from cardiorules.io.text_file import MAX_NUL_FRACTION, open_text
from cardiorules.parallel import map_in_threads
from cardiorules.progress import Progress

_WIDTH_SAMPLE_ROWS = 10_000
_OTHER_FORMAT_PREFIXES = ("<?xml", "<html", "<!doctype", "<table", "%pdf", "{\\rtf", '{"', "[{")
_BLOCK_CHARACTERS = 1 << 21
_CONVERTER_COUNT = 2
_MAX_SAMPLE_CHARACTERS = 1 << 25


def read_delimited(path: Path, options: ReadOptions, progress: Progress) -> Dataset:
    with open_text(path, options.encoding) as file:
        sample_lines, character_count = [], 0
        for line in islice(file.stream, SAMPLE_ROW_COUNT + max(options.header_row or 0, 0)):
            sample_lines.append(line)
            if (character_count := character_count + len(line)) > _MAX_SAMPLE_CHARACTERS:
                break
    sample_text = "".join(sample_lines)
    is_binary = sample_text.count("\0") > MAX_NUL_FRACTION * len(sample_text) or "\0" in "".join(
        sample_lines[:1]
    )
    if is_binary or sample_text[:100].lstrip().lower().startswith(_OTHER_FORMAT_PREFIXES):
        raise UserError("It is another kind of document, or is damaged. Save it as CSV or .xlsx.")
    _check_for_nul(sample_text.encode(), 1)
    separator = detect_separator(sample_lines, options.separator)
    sample_rows = split_lines(sample_lines, separator)
    check_table_size(0, max(map(len, sample_rows), default=0))
    header = detect_header(sample_rows, options.header_row)
    if not options.literal:
        header = add_row_name_column(interpret_header(header, sample_rows), sample_rows)
    header = replace(header, names=[unescape_formula(name) for name in header.names])
    data_rows = sample_rows[header.skipped_row_count :]
    decimal, notices = detect_decimal_mark(
        data_rows, options.decimal, allow_comma_default=separator == ";"
    )
    options = replace(options, separator=separator, decimal=decimal, encoding=file.encoding)

    sample_widths = [len(row) for row in data_rows if row] or [1]
    max_width = max(*sample_widths, len(header.names))
    skipped_line_count = header.skipped_row_count + "".join(
        map("".join, sample_rows[: header.skipped_row_count])
    ).count("\n")
    table, line_numbers, widths = _read_rows(
        path,
        options,
        skipped_line_count,
        mode(sample_widths),
        max_width,
        progress.create_subtask(0.9),
    )
    for index, cells in enumerate(table):
        table[index] = cells.map_strings(lambda token: unescape_formula(token.strip()) or None)
    width_notices = _check_widths(table, line_numbers, widths, len(header.names))

    source = DataSource(path, "Delimited text", options)
    data = build_dataset(table, line_numbers, header, source, progress.create_subtask(0.1))
    return replace(data, notices=(*file.notices, *notices, *width_notices, *data.notices))


def _read_rows(
    path: Path,
    options: ReadOptions,
    skipped_line_count: int,
    modal_width: int,
    max_width: int,
    progress: Progress,
) -> tuple[list[RawColumn], IntArray, IntArray]:
    """Return `max_width` columns, and the line number and width (cell count) of each row.

    Narrower rows are padded with empty cells, and a wider row raises `UserError`. `modal_width`,
    the most frequent width, affects only the speed.
    """
    separator = options.separator or ","
    builders = [ColumnBuilder(options.decimal) for _ in range(max_width)]
    line_numbers, row_widths = bytearray(), bytearray()
    first_line, unparsed = skipped_line_count + 1, b""
    block_size = max(_BLOCK_CHARACTERS, max_width * 4000)
    parsing_progress = progress.create_subtask(0.7)

    def append_block(columns: list[CellSpans], count: int, first_index: int) -> None:
        for index in range(first_index, max_width, _CONVERTER_COUNT):
            text, starts, ends = columns[index]
            builders[index].append_cells(text, starts[:count], ends[:count])

    def wait_for_conversions() -> None:
        for conversion in conversions:
            conversion.result()
        if conversions:
            check_projected_size(builders, converted_fraction)

    # Other threads convert a block's cells while this one splits the next block.
    conversions: list[Future[None]] = []
    with open_text(path, options.encoding) as file, ThreadPoolExecutor(_CONVERTER_COUNT) as pool:
        for _ in range(skipped_line_count):
            file.stream.readline()
        while len(unparsed) < MAX_LINE_BYTES and (
            block := file.read_block(max(block_size, len(unparsed)))
        ):
            _check_for_nul(block, first_line + unparsed.count(b"\n"))
            block, unparsed = strip_padding(unparsed + block, separator), b""
            columns, widths, line_offsets = split_block(block, separator, modal_width, max_width)
            row_count = len(widths)
            if b'"' in block and line_offsets[-1] > block.count(b"\n"):
                # The last line feed is inside a quoted cell, whose row continues in the next block.
                row_count -= 1
                unparsed = block.split(b"\n", line_offsets[row_count])[-1]
            if (too_wide := widths[:row_count] > max_width).any():
                raise _make_wide_row_error(first_line + line_offsets[too_wide.argmax()])
            wait_for_conversions()
            converted_fraction = file.fraction_read
            conversions = [
                pool.submit(append_block, columns, row_count, index)
                for index in range(_CONVERTER_COUNT)
            ]
            line_numbers += (first_line + line_offsets[:row_count]).data
            row_widths += widths[:row_count].astype(np.int16).data
            first_line += int(line_offsets[row_count])
            parsing_progress.report(file.fraction_read)
    wait_for_conversions()
    if len(unparsed) >= MAX_LINE_BYTES:
        raise UserError(
            f"Line {first_line} opens a quote and does not close it within the limit of "
            f"{MAX_LINE_BYTES // 10**6} MB for a row. Close the quote, or shorten the cell."
        )
    if unparsed:
        raise UserError(
            f"Line {first_line} opens a quote and does not close it, so the file may have been "
            "cut short."
        )
    use_threads = should_use_threads(builders[0].row_count, max_width)
    table = map_in_threads(
        lambda _, builder, __: builder.build_column(""),
        None,
        builders,
        progress.create_subtask(0.3),
        use_threads=use_threads,
    )
    return table, np.frombuffer(line_numbers, np.int32), np.frombuffer(row_widths, np.int16)


def _check_for_nul(text: bytes, first_line: int) -> None:
    if (offset := text.find(b"\0")) >= 0:
        line_number = first_line + text.count(b"\n", 0, offset)
        raise UserError(
            f"Line {line_number} holds characters that are not text (NUL), so the file may be "
            "damaged. Remove them, or export it again."
        )


def _make_wide_row_error(line_number: int) -> UserError:
    return UserError(
        f"Line {line_number} has more cells than the other rows. Put quotes around any value that "
        "holds the separator, or set the separator or the header row."
    )


def _check_widths(
    table: Sequence[RawColumn], line_numbers: IntArray, widths: IntArray, header_width: int
) -> list[Notice]:
    """Raise `UserError` for a row with extra cells, and return a notice about short rows."""
    is_filled = np.any([cells.codes[:_WIDTH_SAMPLE_ROWS] != MISSING for cells in table], axis=0)
    counts = np.bincount(widths[:_WIDTH_SAMPLE_ROWS][is_filled])
    modal_width = int(counts[2:].argmax()) + 2 if len(counts) > 2 else 1
    for cells in table[max(modal_width, header_width) :]:
        if cells.non_empty_count:
            raise _make_wide_row_error(line_numbers[(cells.codes != MISSING).argmax()])
    min_width = max(
        (index + 1 for index, cells in enumerate(table[:modal_width]) if cells.non_empty_count),
        default=0,
    )
    short_rows = np.flatnonzero((widths < min_width) & (widths > 1))
    if not len(short_rows):
        return []
    text = (
        f"There were too few cells in {format_locations('row', line_numbers[short_rows])}, so the "
        "last columns are missing there. Check that no cell was dropped, and that the file was "
        "not cut short."
    )
    return [Notice(text, is_serious=True)]
