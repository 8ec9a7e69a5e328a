"""A dictionary-encoded column whose type is not yet inferred."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import compress

import numpy as np

from cardiorules.arrays import BoolArray, FloatArray, IntArray
from cardiorules.data.column import MISSING, count_codes
from cardiorules.data.notice import Notice, format_count, format_list

_MAX_LISTED_LINES = 3
_STRING_SAMPLE_SIZE = 200


class ParsingNotice(Notice):
    """A notice on how cells were parsed, which no longer applies if they are parsed again."""


def format_locations(noun: str, line_numbers: IntArray, unit: str = "line") -> str:
    """Return a phrase such as "2 cells (lines 7 and 8)"."""
    count = len(line_numbers)
    items = [*map(str, line_numbers[:_MAX_LISTED_LINES]), *["others"] * (count > _MAX_LISTED_LINES)]
    return f"{format_count(count, noun)} ({unit}{'s' * (count > 1)} {format_list(items)})"


@dataclass(frozen=True, eq=False)
class RawColumn:
    """Untyped cells, encoded so that each distinct string is parsed only once."""

    name: str
    codes: IntArray
    """Each row's index into `numbers` followed by `strings`, or `MISSING` if it is empty."""
    numbers: FloatArray
    """The distinct plain numbers, ascending."""
    strings: Sequence[str]
    """The distinct cells that are not plain numbers."""
    line_numbers: IntArray | None = None
    """Each row's line in its file or sheet, where that is known."""

    @cached_property
    def string_counts(self) -> IntArray:
        """The row count of each entry of `strings`."""
        if not (start := len(self.numbers)):
            return count_codes(self.codes, len(self.strings))
        string_codes = self.codes[self.codes >= start] if self.strings else self.codes[:0]
        return np.bincount(string_codes - np.intp(start), None, len(self.strings))

    @cached_property
    def non_empty_count(self) -> int:
        return int(np.count_nonzero(self.codes != MISSING))

    @property
    def string_sample(self) -> Sequence[str]:
        """An evenly spaced sample of `strings`, for type inference."""
        return self.strings[:: len(self.strings) // _STRING_SAMPLE_SIZE + 1]

    def count_rows(self, string_indices: Iterable[int]) -> int:
        return int(self.string_counts[list(string_indices)].sum())

    def format_cell_locations(self, string_indices: Iterable[int]) -> str:
        """Return the count and locations of the cells that hold the strings at `string_indices`."""
        rows = np.flatnonzero(
            np.isin(self.codes, np.fromiter(string_indices, int) + len(self.numbers))
        )
        return self.format_row_locations(rows)

    def format_row_locations(self, rows: IntArray) -> str:
        """Return the count and locations of the cells at the indices `rows`."""
        if self.line_numbers is None:
            return format_locations("cell", rows + 1, "row")
        return format_locations("cell", self.line_numbers[rows])

    def remap_codes(self, level_codes: IntArray) -> IntArray:
        """Return `level_codes[code]` for each row, preserving `MISSING`."""
        dtype = np.min_scalar_type(-int(level_codes.max(initial=0)) - 2)
        return np.append(level_codes, MISSING).astype(dtype).take(self.codes)

    def take(self, rows: BoolArray) -> RawColumn:
        """Return the rows in the mask `rows`, without unused levels."""
        codes = self.codes[rows]
        start = len(self.numbers)
        present = np.zeros(start + len(self.strings) + 1, bool)
        present[codes] = True
        line_numbers = None if self.line_numbers is None else self.line_numbers[rows]
        return replace(self, codes=codes, line_numbers=line_numbers).filter_levels(present[:-1])

    def filter_levels(self, level_mask: BoolArray) -> RawColumn:
        """Keep the levels in `level_mask`. Cells with any other level become missing."""
        if level_mask.all():
            return self
        start = len(self.numbers)
        return replace(
            self,
            codes=self.remap_codes(np.where(level_mask, np.cumsum(level_mask) - 1, MISSING)),
            numbers=self.numbers[level_mask[:start]],
            strings=list(compress(self.strings, level_mask[start:].tolist())),
        )

    def map_strings(self, function: Callable[[str], str | None]) -> RawColumn:
        """Apply `function` to each string. Equal results merge, and None becomes missing."""
        mapped = [function(string) for string in self.strings]
        if mapped == self.strings:
            return self
        strings = [string for string in dict.fromkeys(mapped) if string is not None]
        start = len(self.numbers)
        code_by_string = {None: MISSING} | {
            string: index for index, string in enumerate(strings, start)
        }
        string_codes = np.array([code_by_string[string] for string in mapped], np.int32)
        level_codes = np.concatenate([np.arange(start, dtype=np.int32), string_codes])
        return replace(self, codes=self.remap_codes(level_codes), strings=strings)
