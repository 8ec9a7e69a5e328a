"""Recording of the conventions by which a column was parsed, and recovery of its cells."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from cardiorules.data.column import Column
from cardiorules.data.conventions import ColumnConventions, SourceCells
from cardiorules.data.schema import ColumnType
from cardiorules.io.parsing.cells import RawColumn
from cardiorules.io.parsing.dates import infer_day_first
from cardiorules.io.parsing.missing import is_placeholder
from cardiorules.io.parsing.numbers import detect_unit, infer_column_decimal_mark


def attach_conventions(
    column: Column,
    cells: RawColumn,
    missing_tokens: Sequence[str],
    decimal: str,
    day_first: bool | None,
) -> Column:
    """Return `column`, parsed from `cells`, with its conventions and any cells that it altered."""
    is_numeric, is_date = column.type is ColumnType.NUMERIC, column.type is ColumnType.DATE
    conventions = ColumnConventions(
        missing_tokens=tuple(token for token in missing_tokens if not is_placeholder(token)),
        decimal=(is_numeric and infer_column_decimal_mark(cells)) or decimal,
        day_first=infer_day_first(cells.strings) if is_date and day_first is None else day_first,
        unit=detect_unit(cells) if is_numeric else "",
    )
    is_verbatim = len(column.levels) == len(cells.numbers) + len(cells.strings) and not (
        column.type.is_ordered and cells.strings
    )
    source_cells = SourceCells(cells.codes, cells.numbers, cells.strings, cells.line_numbers)
    return replace(
        column,
        attribute=replace(column.attribute, conventions=conventions),
        source_cells=None if is_verbatim else source_cells,
    )


def restore_cells(column: Column) -> RawColumn:
    """Return the cells of `column` as they were before any inference from its other rows."""
    if column.source_cells is not None:
        return RawColumn(column.name, *column.source_cells)
    if column.type.is_ordered:
        return RawColumn(column.name, column.codes, column.levels, [])
    return RawColumn(column.name, column.codes, np.empty(0), column.levels.tolist())
