"""A front-end-independent table whose cells are formatted lazily."""

from __future__ import annotations

import heapq
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from cardiorules.arrays import FloatArray, IntArray
from cardiorules.data.column import Column
from cardiorules.data.dataset import Dataset
from cardiorules.data.schema import ColumnType
from cardiorules.reporting.text import formatting

_BATCH_CELL_COUNT = 1 << 18
_SORT_RUN_LENGTH = 4096


@dataclass(frozen=True)
class NumberFormat:
    format_value: Callable[[float], str]
    excel_format: str
    """The equivalent Excel number format."""


COUNT_FORMAT = NumberFormat(formatting.format_frequency, "General")
PERCENT_FORMAT = NumberFormat(partial(formatting.format_percent, decimals=1), "0.0%")
DECIMAL_FORMAT = NumberFormat(formatting.format_decimal, "0.000")
MEASURE_FORMAT = NumberFormat(partial(formatting.format_decimal, decimals=4), "0.0000")
RATIO_FORMAT = NumberFormat(partial(formatting.format_decimal, decimals=2), "0.00")
P_VALUE_FORMAT = NumberFormat(formatting.format_p_value, "0.000")


@dataclass(frozen=True, eq=False)
class TableColumn:
    """A table column. Its callbacks take source row indices, regardless of the sort order."""

    title: str
    get_text: Callable[[int], str]
    tooltip: str = ""
    get_sort_keys: Callable[[], NDArray[Any]] | None = None
    """Returns numeric sort keys; NaN sorts last. If None, the cell texts are sorted."""
    get_number: Callable[[int], float] | None = None
    """Returns the unrounded value, for a workbook. If set, the column is right-aligned."""
    excel_format: str = "General"
    is_detail: bool = False
    """Whether `Table.drop_detail_columns` removes this column."""
    format_batch: Callable[[IntArray], list[str]] | None = None
    """Optional vectorized equivalent of `get_text`."""
    line_break_hints: tuple[str, ...] = ()
    """Substrings at whose first space a cell may wrap, in order of preference."""
    is_confirmed: Callable[[int], bool] = lambda source_index: False
    """Whether the window gives a cell a check mark and the colour of a confirmed result."""

    def format_cells(self, source_indices: IntArray) -> list[str]:
        return (
            self.format_batch(source_indices)
            if self.format_batch
            else list(map(self.get_text, source_indices.tolist()))
        )


def make_text_column(
    title: str,
    texts: Sequence[str] | Callable[[int], str],
    tooltip: str = "",
    *,
    get_sort_keys: Callable[[], NDArray[Any]] | None = None,
) -> TableColumn:
    return TableColumn(
        title, texts if callable(texts) else texts.__getitem__, tooltip, get_sort_keys
    )


def make_number_column(
    title: str,
    values: ArrayLike | Callable[[], ArrayLike],
    number_format: NumberFormat = DECIMAL_FORMAT,
    tooltip: str = "",
    *,
    is_detail: bool = False,
) -> TableColumn:
    """Create a numeric column. A callable `values` is evaluated once, on first access."""

    @cache
    def get_numbers() -> FloatArray:
        return np.asarray(values() if callable(values) else values, np.float64)

    def get_number(row: int) -> float:
        return float(get_numbers()[row])

    def get_text(row: int) -> str:
        return number_format.format_value(get_number(row))

    def format_batch(row_indices: IntArray) -> list[str]:
        # Values repeat among the rules of a large tree, so each is formatted only once.
        distinct, inverse = np.unique(get_numbers()[row_indices], return_inverse=True)
        return list(
            np.array(list(map(number_format.format_value, distinct.tolist())), object)[
                inverse
            ].tolist()
        )

    return TableColumn(
        title,
        get_text,
        tooltip,
        get_numbers,
        get_number,
        number_format.excel_format,
        is_detail,
        format_batch,
    )


@dataclass(frozen=True, eq=False)
class Table:
    title: str
    columns: tuple[TableColumn, ...]
    source_row_count: int
    """The number of source rows; `row_order` may select fewer."""
    note: str = ""
    """A caption that explains how to interpret the table."""
    row_order: IntArray | None = None
    """The source index of each displayed row. None displays all rows in source order."""
    max_printed_rows: int | None = None
    """The row limit that `truncate_for_print` applies."""

    @classmethod
    def from_rows(
        cls, title: str, column_titles: Sequence[str], rows: Sequence[Sequence[str]], note: str = ""
    ) -> Table:
        """Create a table from `rows` of formatted strings."""
        columns = (
            make_text_column(name, [row[index] for row in rows])
            for index, name in enumerate(column_titles)
        )
        return cls(title, tuple(columns), len(rows), note)

    def __len__(self) -> int:
        return self.source_row_count if self.row_order is None else len(self.row_order)

    @property
    def column_titles(self) -> list[str]:
        return [column.title for column in self.columns]

    def get_source_index(self, row_index: int) -> int:
        """Return the source index of a displayed row; in a rule table, the rule index."""
        return row_index if self.row_order is None else int(self.row_order[row_index])

    def get_source_indices(self) -> IntArray:
        return np.arange(self.source_row_count) if self.row_order is None else self.row_order

    def find_row_index(self, source_index: int) -> int | None:
        """Return the displayed row index of `source_index`, or None if it is not displayed."""
        matches = np.flatnonzero(self.get_source_indices() == source_index)
        return int(matches[0]) if len(matches) else None

    def format_cell(self, row_index: int, column_index: int) -> str:
        return self.columns[column_index].get_text(self.get_source_index(row_index))

    def iter_rows(self) -> Iterator[list[str]]:
        source_indices, step = (
            self.get_source_indices(),
            1 + _BATCH_CELL_COUNT // max(len(self.columns), 1),
        )
        for start in range(0, len(source_indices), step):
            block = (
                column.format_cells(source_indices[start : start + step]) for column in self.columns
            )
            yield from map(list, zip(*block, strict=True))

    def take(self, row_indices: Sequence[int] | IntArray) -> Table:
        return replace(self, row_order=self.get_source_indices()[np.asarray(row_indices, np.intp)])

    def select_columns(self, column_indices: Sequence[int]) -> Table:
        return replace(self, columns=tuple(self.columns[index] for index in column_indices))

    def drop_detail_columns(self) -> Table:
        """Return the table without the columns that have `is_detail` set."""
        return replace(
            self, columns=tuple(column for column in self.columns if not column.is_detail)
        )

    def truncate_for_print(self) -> Table:
        """Return the first `max_printed_rows` rows, with a note if any are omitted."""
        if self.max_printed_rows is None or len(self) <= self.max_printed_rows:
            return self
        truncation_note = (
            f"These are the first {self.max_printed_rows} of {len(self):,}; the workbook holds "
            "them all."
        )
        return replace(
            self.take(range(self.max_printed_rows)), note=f"{self.note} {truncation_note}".strip()
        )

    def sort_by_column(self, column_index: int, descending: bool = False) -> Table:
        """Return a stably sorted table. NaN sorts last in both directions."""
        column, source_indices = self.columns[column_index], self.get_source_indices()
        if column.get_sort_keys is None:
            # `map` would hold the GIL for the whole column.
            texts = [text.casefold() for text in column.format_cells(source_indices)]
            return self.take(_sort_text_indices(texts, descending))
        keys = column.get_sort_keys()[source_indices]
        return self.take(np.argsort(-keys if descending else keys, kind="stable"))


def _sort_text_indices(texts: list[str], descending: bool) -> list[int]:
    """Sort in runs and merge them, as one long sort would hold the GIL."""
    indices, key = range(len(texts)), texts.__getitem__
    runs = [
        sorted(indices[start : start + _SORT_RUN_LENGTH], key=key, reverse=descending)
        for start in indices[::_SORT_RUN_LENGTH]
    ]
    return list(heapq.merge(*runs, key=key, reverse=descending))


def build_data_table(data: Dataset) -> Table:
    """Return `data` as a table, with an empty cell for a missing value."""
    return Table("Data", tuple(map(_make_data_column, data.columns)), len(data))


def _make_data_column(column: Column) -> TableColumn:
    def get_text(row: int) -> str:
        code = column.codes[row]
        if code < 0:
            return ""
        level = column.levels[code]
        return (
            formatting.format_exact_value(level, column.type)
            if column.type.is_ordered
            else str(level)
        )

    def get_number(row: int) -> float:
        return float(column.levels[code]) if (code := column.codes[row]) >= 0 else np.nan

    def get_sort_keys() -> FloatArray:
        ranks = np.arange(len(column.levels))
        if column.type is ColumnType.TEXT:
            ranks[np.argsort(column.levels)] = ranks.copy()
        return column.map_levels(ranks.astype(np.float64), np.nan)

    def format_batch(row_indices: IntArray) -> list[str]:
        _, first_indices, inverse = np.unique(
            column.codes[row_indices], return_index=True, return_inverse=True
        )
        return list(
            np.array(list(map(get_text, row_indices[first_indices].tolist())), object)[
                inverse
            ].tolist()
        )

    number_getter = get_number if column.type is ColumnType.NUMERIC else None
    return TableColumn(
        column.name, get_text, "", get_sort_keys, number_getter, format_batch=format_batch
    )
