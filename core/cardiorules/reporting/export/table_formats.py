"""Rendering of tables as text, TSV, HTML, CSV and Excel, without truncation."""

from __future__ import annotations

import html
import re
import unicodedata
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from cardiorules.errors import UserError
from cardiorules.io.atomic_write import write_new_file
from cardiorules.io.csv_writer import escape_formula, format_csv_cell, write_csv
from cardiorules.reporting.export.workbook import save_workbook
from cardiorules.reporting.tables.base import Table

TABLE_FORMATS = {".xlsx": "Excel workbook", ".csv": "CSV file"}

# Caps the padding, so that one long cell does not widen every row of its column.
_MAX_PADDED_WIDTH = 100
_WIDE_CANDIDATE_PATTERN = re.compile("[^\x00-\u2e7f]")
_CONTROL_ESCAPES = {
    code: repr(chr(code))[1:-1] for code in (*range(0x20), *range(0x7F, 0xA0), 0x2028, 0x2029)
}


def escape_control_characters(text: str) -> str:
    """Escape line breaks and terminal codes, so that a label cannot forge an output line."""
    return text if text.isprintable() else text.translate(_CONTROL_ESCAPES)


def render_table_text(table: Table) -> str:
    """Render `table` with columns aligned for a monospace font."""
    return "\n".join(iter_table_lines(table))


def iter_table_lines(table: Table) -> Iterator[str]:
    """Yield the lines of `render_table_text`."""
    row_indices, columns = table.get_source_indices(), []
    for column in table.columns:
        texts = [column.title, *column.format_cells(row_indices)]
        cells = {text: escape_control_characters(text) for text in set(texts)}
        widths = {text: _measure_width(cell) for text, cell in cells.items()}
        column_width = min(max(widths.values()), _MAX_PADDED_WIDTH)
        for text, cell in cells.items():
            padding = " " * (column_width - widths[text])
            cells[text] = padding + cell if column.get_number else cell + padding
        columns.append(
            [cells[column.title], "-" * column_width, *map(cells.__getitem__, texts[1:])]
        )
    for line in zip(*columns, strict=True):
        yield "  ".join(line).rstrip()


def render_table_tsv(table: Table) -> str:
    """Render `table` as tab-separated values, the clipboard format of spreadsheets."""
    return "".join(_iter_delimited_lines(table, "\t"))


def render_table_html(table: Table) -> str:
    """Render `table` as HTML, the clipboard format preferred by office applications."""
    alignments = ["right" if column.get_number else "left" for column in table.columns]

    def render_row(cells: list[str], tag: str) -> str:
        elements = (
            f'<{tag} align="{alignment}">{html.escape(escape_formula(cell))}</{tag}>'
            for cell, alignment in zip(cells, alignments, strict=True)
        )
        return f"<tr>{''.join(elements)}</tr>"

    lines = [
        render_row(table.column_titles, "th"),
        *(render_row(cells, "td") for cells in table.iter_rows()),
    ]
    start_tag = (
        '<table border="1" cellspacing="0" cellpadding="4" style="border-collapse:collapse">'
    )
    return "\n".join(['<meta charset="utf-8">', start_tag, *lines, "</table>"])


def save_table(table: Table, path: Path) -> Path:
    """Write `table` as an Excel workbook or as CSV, according to the suffix of `path`."""
    match path.suffix.lower():
        case ".xlsx":
            return save_workbook([table], path)
        case ".csv":
            return write_new_file(path, partial(write_csv, _iter_delimited_lines(table, ",")))
        case _:
            raise UserError(f"“{path.name}” must end in .xlsx or .csv, which says how to save it.")


def _iter_delimited_lines(table: Table, separator: str) -> Iterator[str]:
    yield (
        separator.join(format_csv_cell(title, separator) for title in table.column_titles) + "\r\n"
    )
    for row in table.iter_rows():
        # Remove thousands separators, which many locales parse as decimal separators.
        cells = (
            cell if column.get_number is None else cell.replace(",", "")
            for cell, column in zip(row, table.columns, strict=True)
        )
        yield separator.join(format_csv_cell(cell, separator) for cell in cells) + "\r\n"


def _measure_width(text: str) -> int:
    """Return the display width of `text`, in which a CJK character counts as 2."""
    return len(text) + sum(
        unicodedata.east_asian_width(character) in "WF"
        for character in _WIDE_CANDIDATE_PATTERN.findall(text)
    )
