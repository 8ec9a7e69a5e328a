"""Splitting a block of delimited lines into cells.

pyarrow parses any block. One whose rows have equal widths, and whose quotes enclose no separator,
line feed or quote, is split several times faster in place, with the same result.
"""

from __future__ import annotations

import re
from collections import defaultdict
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from cardiorules.arrays import IntArray

if TYPE_CHECKING:
    import pyarrow as pa

_LINE_FEED, _QUOTE = b'\n"'


class CellSpans(NamedTuple):
    """One column, whose cell in each row is the UTF-8 `text[start:end]`."""

    text: bytes
    starts: IntArray
    ends: IntArray


class SplitBlock(NamedTuple):
    columns: list[CellSpans]
    widths: IntArray
    """Each row's cell count."""
    line_offsets: IntArray
    """The number of lines before each row, followed by the total."""


def strip_padding(block: bytes, separator: str) -> bytes:
    """Remove the spaces that start a cell, if pyarrow would misread `block` because of them.

    pyarrow has no `skipinitialspace`: it takes a quote after a space literally, and a run of
    separating spaces as empty cells.
    """
    delimiters = re.escape(separator.encode()) + b"\n"
    # The search for one byte is many times faster than that for two, and usually decides.
    has_padded_quote = b'"' in block and b' "' in block
    if separator == " " or (has_padded_quote and re.search(b'[%b] +"' % delimiters, b"\n" + block)):
        return re.sub(rb' +$|(?<![^%b]) *((?:"[^"]*"?)*)' % delimiters, rb"\1", block, flags=re.M)
    return block


def split_block(block: bytes, separator: str, modal_width: int, max_width: int) -> SplitBlock:
    """Split `block`, which ends with a line feed, into at least `max_width` columns."""
    split = _split_in_place(block, separator, modal_width) or _split_with_pyarrow(
        block, separator, modal_width
    )
    zero_offsets = np.zeros(len(split.widths), np.int32)
    empty_column = CellSpans(b"", zero_offsets, zero_offsets)
    split.columns.extend([empty_column] * (max_width - len(split.columns)))
    return split


def _split_in_place(block: bytes, separator: str, width: int) -> SplitBlock | None:
    """Split at every separator. Return None if quotes or row widths make that incorrect."""
    text = np.frombuffer(block, np.uint8)
    is_end = text == _LINE_FEED
    row_count = np.count_nonzero(is_end)
    is_end |= text == ord(separator)
    if np.count_nonzero(is_end) != row_count * width:
        return None
    ends = np.flatnonzero(is_end).reshape(row_count, width).T.astype(np.int32, order="C")
    if (text.take(ends[-1]) != _LINE_FEED).any():
        return None
    starts = np.zeros_like(ends)
    np.add(ends[:-1], 1, out=starts[1:])
    starts[0, 1:] = ends[-1, :-1] + 1
    if _QUOTE in block:
        is_quoted = text.take(starts) == _QUOTE
        for index in np.flatnonzero(is_quoted.any(axis=1)):
            is_quoted[index] &= text.take(ends[index] - 1) == _QUOTE
            is_quoted[index] &= ends[index] - starts[index] > 1
        if np.count_nonzero(text == _QUOTE) != 2 * np.count_nonzero(is_quoted):
            return None
        starts += is_quoted
        ends -= is_quoted
    columns = [CellSpans(block, *spans) for spans in zip(starts, ends, strict=True)]
    return SplitBlock(columns, np.full(row_count, width), np.arange(row_count + 1, dtype=np.int32))


def _split_with_pyarrow(block: bytes, separator: str, modal_width: int) -> SplitBlock:
    import pyarrow as pa

    # pyarrow parses rows of one width, so the others are grouped by width and parsed again.
    table, ragged_rows = _parse_csv(block, separator, modal_width)
    widths = np.full(len(table) + len(ragged_rows), modal_width)
    texts_by_width = defaultdict(list)
    for row in ragged_rows:
        widths[row.number - 1] = row.actual_columns
        texts_by_width[row.actual_columns].append(f"{row.text}\n")
    tables = {modal_width: table} | {
        width: _parse_csv("".join(texts).encode(), separator, width)[0]
        for width, texts in texts_by_width.items()
    }
    if ragged_rows:
        table = pa.concat_tables(map(tables.get, sorted(tables)), promote_options="default")
        table = table.take(widths.argsort(stable=True).argsort())

    columns, line_offsets = [], np.arange(len(widths) + 1, dtype=np.int32)
    for column in table.columns:
        _, offset_buffer, text_buffer = column.combine_chunks().buffers()
        text = text_buffer.to_pybytes()
        offsets = np.frombuffer(offset_buffer, np.int32, len(widths) + 1).copy()
        columns.append(CellSpans(text, offsets[:-1], offsets[1:]))
        if _LINE_FEED in text:
            line_feeds = np.flatnonzero(np.frombuffer(text, np.uint8) == _LINE_FEED)
            line_offsets += line_feeds.searchsorted(offsets)
    return SplitBlock(columns, widths, line_offsets)


def _parse_csv(text: bytes, separator: str, width: int) -> tuple[pa.Table, list[pa.csv.InvalidRow]]:
    """Return the rows of `text` that are blank or have `width` cells, and the other rows."""
    from pyarrow import binary, csv, py_buffer

    ragged_rows = []

    def skip_row(row: csv.InvalidRow) -> str:
        ragged_rows.append(row)
        return "skip"

    names = list(map(str, range(width)))
    table = csv.read_csv(
        py_buffer(text),
        # Rows are numbered only without threads.
        csv.ReadOptions(column_names=names, block_size=len(text) + 1, use_threads=False),
        csv.ParseOptions(
            delimiter=separator,
            newlines_in_values=True,
            ignore_empty_lines=False,
            invalid_row_handler=skip_row,
        ),
        csv.ConvertOptions(column_types=dict.fromkeys(names, binary())),
    )
    return table, ragged_rows
