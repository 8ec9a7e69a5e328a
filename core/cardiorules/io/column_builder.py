"""Incremental construction of one column from blocks of text."""

from __future__ import annotations

import numpy as np

from cardiorules.arrays import FloatArray, IntArray
from cardiorules.data.column import MISSING, Column
from cardiorules.io.parsing.cells import RawColumn

_BYTES_PER_TOKEN = 150
_DTYPES: tuple[type[np.number], ...] = (np.int8, np.float32, np.float64)


class ColumnBuilder:
    """Accumulates the cells of a column. If `decimal` is None, every cell is stored as a string."""

    def __init__(self, decimal: str | None) -> None:
        self._decimal = ord(decimal) if decimal else 0
        # Byte arrays grow in place and return their memory at once, unlike a list of pieces.
        self._numbers = bytearray()
        self._dtype: type[np.number] = _DTYPES[0]
        self._token_codes = bytearray()
        self._code_by_token: dict[bytes, int] = {}
        self.row_count = 0

    @property
    def nbytes(self) -> int:
        token_bytes = len(self._token_codes) + _BYTES_PER_TOKEN * len(self._code_by_token)
        return len(self._numbers) + token_bytes + self.row_count

    def append_cells(self, text: bytes, starts: IntArray, ends: IntArray) -> None:
        """Append one UTF-8 cell, `text[start:end]`, for each row."""
        from cardiorules.io.cell_kernels import encode_cells

        row_count = len(starts)
        numbers, (token_codes, first_rows) = np.empty(row_count), np.empty((2, row_count), np.int32)
        hash_table = np.zeros(2 << row_count.bit_length(), np.int32)
        token_count, unique_count = encode_cells(
            np.frombuffer(text, np.uint8),
            starts,
            ends,
            self._decimal,
            numbers,
            token_codes,
            first_rows,
            hash_table,
        )
        # A column stores no numbers before the first, which halves the size of nominal columns.
        if token_count < row_count and self.row_count and not self._numbers:
            self._append_numbers(np.full(self.row_count, np.nan), self.row_count)
        if token_count < row_count or self._numbers:
            self._append_numbers(numbers, token_count)
        self.row_count += row_count
        if token_count:
            code_by_token, first_rows = self._code_by_token, first_rows[:unique_count]
            spans = zip(starts[first_rows].tolist(), ends[first_rows].tolist(), strict=True)
            codes = [
                code_by_token.setdefault(text[start:end], len(code_by_token))
                for start, end in spans
            ]
            self._token_codes += np.array(codes, np.int32).take(token_codes[:token_count]).data

    def _append_numbers(self, numbers: FloatArray, nan_count: int) -> None:
        """Append `numbers`, in the first of `_DTYPES` that holds the whole column exactly."""
        for dtype in _DTYPES[_DTYPES.index(self._dtype) :]:
            with np.errstate(over="ignore", invalid="ignore"):
                converted = numbers.astype(dtype, copy=False)
            allowed_count = 0 if dtype is np.int8 else nan_count
            if converted is numbers or np.count_nonzero(converted != numbers) <= allowed_count:
                break
        if dtype is not self._dtype:
            self._numbers = bytearray(np.frombuffer(self._numbers, self._dtype).astype(dtype).data)
            self._dtype = dtype
        self._numbers += converted.data

    def build_column(self, name: str, line_numbers: IntArray | None = None) -> RawColumn:
        """Return the column and release the buffers. The builder cannot be used again."""
        token_codes = np.frombuffer(self._token_codes, np.int32)
        tokens = [token.decode() for token in self._code_by_token]
        numbers = np.frombuffer(self._numbers, self._dtype)
        del self._numbers, self._token_codes, self._code_by_token
        if not len(numbers):
            token_codes = token_codes.astype(np.min_scalar_type(-len(tokens) - 1))
            return RawColumn(name, token_codes, np.empty(0), tokens, line_numbers)
        column = Column.from_numbers(name, numbers)
        codes = column.codes
        if tokens:
            codes = codes.astype(np.min_scalar_type(-len(column.levels) - len(tokens) - 1))
            codes[codes == MISSING] = token_codes + len(column.levels)
        return RawColumn(name, codes, column.levels, tokens, line_numbers)
