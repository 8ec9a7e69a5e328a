"""Excel export. Numbers are stored as numbers, and text never as a formula or link."""

from __future__ import annotations

import math
import re
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from cardiorules.arrays import IntArray
from cardiorules.errors import UserError
from cardiorules.io.atomic_write import write_new_file
from cardiorules.progress import Progress
from cardiorules.reporting.tables.base import Table, TableColumn

_MAX_ROWS = 1_048_576
_MAX_COLUMNS = 16_384
_MAX_CELL_LENGTH = 32_767
_MAX_SHEET_NAME_LENGTH = 31
_RESERVED_ROWS = 4
_MAX_COLUMN_WIDTH = 70
_WIDTH_SAMPLE_ROWS = 200
_BATCH_CELL_COUNT = 20_000


def save_workbook(tables: Sequence[Table], path: Path, progress: Progress | None = None) -> Path:
    """Write `tables` to `path`, one worksheet per table."""
    for table in tables:
        if len(table) > _MAX_ROWS - _RESERVED_ROWS or len(table.columns) > _MAX_COLUMNS:
            raise UserError(f"“{table.title}” is larger than Excel allows. Save it as CSV.")

    def write_workbook(temporary_path: Path) -> None:
        from xlsxwriter import Workbook
        from xlsxwriter.exceptions import FileCreateError

        total_progress = progress or Progress()
        cell_counts = [len(table) * len(table.columns) + 1 for table in tables]
        # Worksheets are buffered in temporary files, which must be removed on cancellation.
        with TemporaryDirectory(ignore_cleanup_errors=True) as directory:
            workbook = Workbook(temporary_path, {"constant_memory": True, "tmpdir": directory})
            try:
                for name, table, size in zip(
                    _make_sheet_names(tables), tables, cell_counts, strict=True
                ):
                    _write_sheet(
                        workbook,
                        workbook.add_worksheet(name),
                        table,
                        total_progress.create_subtask(size / sum(cell_counts)),
                    )
                workbook.close()
            except FileCreateError as error:
                raise error.args[0] from None
            finally:
                for sheet in workbook.worksheets():
                    # On a full disk close() also fails, and the other files must still be closed.
                    with suppress(OSError):
                        sheet.row_data_fh.close()

    return write_new_file(path, write_workbook)


def _make_sheet_names(tables: Sequence[Table]) -> list[str]:
    names: dict[str, str] = {}
    for table in tables:
        words = re.sub(r"[\[\]:*?/\\'\x00-\x1f]", " ", table.title).split()
        stem = " ".join(words) or "Table"
        name, suffix = stem[:_MAX_SHEET_NAME_LENGTH], 1
        while name.lower() in names:
            suffix += 1
            name = f"{stem[: _MAX_SHEET_NAME_LENGTH - 5]} {suffix}"
        names[name.lower()] = name
    return list(names.values())


def _write_sheet(workbook: Any, sheet: Any, table: Table, progress: Progress) -> None:
    def write_text(row: int, column: int, text: str, style: Any = None) -> None:
        if len(text) > _MAX_CELL_LENGTH:
            raise UserError(f"A cell of “{table.title}” is too long for Excel. Save it as CSV.")
        if text.startswith("<r>") and text.endswith("</r>"):
            # XlsxWriter would copy this into the file as its own markup for rich text.
            sheet.write_rich_string(row, column, text[0], text[1], text[2:])
        elif text:
            sheet.write_string(row, column, text, style)

    header_style = workbook.add_format({"bold": True, "bottom": 1})
    styles = [
        workbook.add_format({"num_format": field.excel_format, "align": "right"})
        if field.get_number
        else None
        for field in table.columns
    ]
    row_indices = table.get_source_indices()
    for column, field in enumerate(table.columns):
        texts = field.title, *field.format_cells(row_indices[:_WIDTH_SAMPLE_ROWS])
        sheet.set_column(column, column, min(max(map(len, texts)) + 2, _MAX_COLUMN_WIDTH))
        write_text(0, column, field.title, header_style)
    sheet.freeze_panes(1, 0)
    batch_size = _BATCH_CELL_COUNT // max(len(table.columns), 1) + 1
    for start in range(0, len(row_indices), batch_size):
        indices = row_indices[start : start + batch_size]
        columns = [_list_cells(field, indices) for field in table.columns]
        for row, cells in enumerate(zip(*columns, strict=True), start + 1):
            for column, cell in enumerate(cells):
                if not isinstance(cell, str):
                    sheet.write_number(row, column, cell, styles[column])
                elif cell:
                    write_text(row, column, cell, styles[column])
        progress.report((start + len(indices)) / len(row_indices))
    if table.note:
        write_text(len(row_indices) + 2, 0, f"{table.title}. {table.note}")


def _list_cells(field: TableColumn, indices: IntArray) -> Sequence[float | str]:
    """Return the number at each of `indices`, or its text if it has no finite number."""
    if not field.get_number:
        return field.format_cells(indices)
    return [
        number if math.isfinite(number := field.get_number(index)) else field.get_text(index)
        for index in indices.tolist()
    ]
