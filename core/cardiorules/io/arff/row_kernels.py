"""Numba kernel that finds the start and end offsets of the cells in ARFF rows."""

from __future__ import annotations

import numba as nb
import numpy as np
from numpy.typing import NDArray

from cardiorules.arrays import IntArray
from cardiorules.io.cell_kernels import READONLY_BYTE_ARRAY
from cardiorules.jit import compile_cached

STATUS_OK, STATUS_WRONG_CELL_COUNT, STATUS_UNCLOSED_QUOTE, STATUS_INVALID_SPARSE_ROW = range(4)

_TAB, _NEWLINE, _SPACE, _COMMA, _PERCENT, _OPEN, _CLOSE = b"\t\n ,%{}"
_QUOTE, _DOUBLE_QUOTE, _BACKSLASH, _ZERO = b"'\"\\0"

# A row is tokenized in each mode until it has the expected cell count. The last is WEKA's, in
# which any run of commas and spaces separates cells, so that no cell can be empty.
_BY_COMMA, _BY_TAB, _BY_ANY = range(3)
_ENDS_CELL = np.zeros((3, 256), np.bool_)
for _mode, _separators in enumerate((b",", b"\t", b",\t ")):
    _ENDS_CELL[_mode, list(b"\n%{}" + _separators)] = True


@compile_cached(
    (READONLY_BYTE_ARRAY, nb.int64, nb.int64, nb.int32[:, ::1], nb.int32[:, ::1], nb.int32[::1]),
)
def tokenize_rows(
    text: NDArray[np.uint8],
    offset: int,
    line_number: int,
    starts: IntArray,
    ends: IntArray,
    line_numbers: IntArray,
) -> tuple[int, int, int, int, int]:
    """Fill starts[column, row] and ends[column, row] from text[offset:], until either ends.

    The last column is the row weight. `text` starts and ends with a line feed, and an omitted cell
    is text[0:1]. Cells keep their quotes. Returns the row count, the offset and line number
    reached, the status, and the cell count of the invalid row.
    """
    width = len(starts) - 1
    row = 0
    while offset < len(text) and row < len(line_numbers):
        row_start = offset
        while text[offset] == _SPACE or text[offset] == _TAB or text[offset] == _COMMA:
            offset += 1
        if text[offset] != _NEWLINE and text[offset] != _PERCENT:
            is_sparse = text[offset] == _OPEN
            for column in range(0 if is_sparse else width, width + 1):
                starts[column, row], ends[column, row] = 0, 1
            if is_sparse:
                row_start = offset + 1
            mode = _BY_ANY if is_sparse else _BY_COMMA
            reported_count = 0
            while True:
                offset = row_start
                count = filled_count = 0
                index = -1
                while True:
                    byte = text[np.uint64(offset)]
                    while (
                        byte == _SPACE
                        or (byte == _TAB and mode != _BY_TAB)
                        or (byte == _COMMA and mode == _BY_ANY)
                    ):
                        offset += 1
                        byte = text[offset]
                    start = offset
                    if byte == _QUOTE or byte == _DOUBLE_QUOTE:  # noqa: SIM109
                        offset += 1
                        while text[offset] != byte:
                            if text[offset] == _NEWLINE:
                                return row, offset, line_number, STATUS_UNCLOSED_QUOTE, 0
                            offset += (
                                2
                                if text[offset] == _BACKSLASH and text[offset + 1] != _NEWLINE
                                else 1
                            )
                        offset += 1
                        end = offset
                        while text[offset] == _SPACE or (text[offset] == _TAB and mode != _BY_TAB):
                            offset += 1
                    else:
                        while not _ENDS_CELL[np.uint64(mode), text[np.uint64(offset)]]:
                            offset += 1
                        end = offset
                        while end > start and text[np.uint64(end - 1)] <= _SPACE:
                            end -= 1
                    byte = text[np.uint64(offset)]
                    if mode == _BY_ANY and offset == start:
                        break
                    if not is_sparse:
                        if count < width:
                            starts[np.uint64(count), np.uint64(row)] = start
                            ends[np.uint64(count), np.uint64(row)] = end
                        count += 1
                        if end > start:
                            filled_count = count
                    elif index >= 0:
                        starts[index, row], ends[index, row] = start, end
                        index = -1
                    else:
                        index = 0
                        for digit_offset in range(start, end):
                            index = index * 10 + text[digit_offset] - _ZERO
                            if not _ZERO <= text[digit_offset] <= _ZERO + 9 or index >= width:
                                return row, offset, line_number, STATUS_INVALID_SPARSE_ROW, 0
                    if mode != _BY_ANY:
                        if byte != (_COMMA if mode == _BY_COMMA else _TAB):
                            break
                        offset += 1
                if is_sparse:
                    if byte != _CLOSE or index >= 0:
                        return row, offset, line_number, STATUS_INVALID_SPARSE_ROW, 0
                    count = width
                    offset += 1
                    while text[offset] == _SPACE or text[offset] == _TAB or text[offset] == _COMMA:
                        offset += 1
                elif byte == _OPEN:
                    count = filled_count
                if text[offset] == _OPEN:
                    start = offset + 1
                    while text[offset] != _CLOSE and text[offset] != _NEWLINE:
                        offset += 1
                    if text[offset] == _NEWLINE:
                        return row, offset, line_number, STATUS_INVALID_SPARSE_ROW, 0
                    starts[width, row], ends[width, row] = start, offset
                    offset += 1
                    while text[offset] == _SPACE or text[offset] == _TAB or text[offset] == _COMMA:
                        offset += 1
                if filled_count <= width <= count and (
                    text[offset] == _NEWLINE or text[offset] == _PERCENT
                ):
                    break
                if reported_count < 2:
                    reported_count = filled_count
                if mode == _BY_ANY:
                    return (
                        row,
                        offset,
                        line_number,
                        STATUS_INVALID_SPARSE_ROW if is_sparse else STATUS_WRONG_CELL_COUNT,
                        reported_count,
                    )
                mode += 1
            line_numbers[row] = line_number
            row += 1
        while text[offset] != _NEWLINE:
            offset += 1
        offset += 1
        line_number += 1
    return row, offset, line_number, STATUS_OK, 0
