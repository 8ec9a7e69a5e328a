"""Reading a sheet of an Excel or OpenDocument workbook."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from cardiorules.data.dataset import Dataset
from cardiorules.data.notice import (
    Notice,
    ReadOptionsFix,
    format_count,
    format_list,
    format_quoted_list,
)
from cardiorules.data.source import DataSource, ReadOptions
from cardiorules.io.grid import build_dataset, make_unique_names, normalize_cell
from cardiorules.io.header_rows import MergedRange, interpret_header
from cardiorules.io.parsing.numbers import format_number_label
from cardiorules.io.sheet_cells import (
    PERCENT_MESSAGE,
    apply_markup,
    encode_column,
    fill_merged_cells,
)
from cardiorules.io.sheet_loader import FormulaError, LoadedSheet, load_sheet
from cardiorules.io.sheet_markup import SheetMarkup
from cardiorules.io.sniffer import SAMPLE_ROW_COUNT, Header, detect_decimal_mark, detect_header
from cardiorules.io.subprocess_loader import load_in_subprocess
from cardiorules.progress import Progress


def read_workbook(path: Path, options: ReadOptions, progress: Progress) -> Dataset:
    sheet = load_in_subprocess(
        load_sheet, path, [] if options.sheet is None else [options.sheet], progress
    )
    progress.report(0.5)
    markup, rows = sheet.markup or SheetMarkup(), sheet.rows
    merged_ranges = [] if options.literal else [MergedRange(*b) for b in sheet.merged_bounds]
    percent_columns = set() if options.literal else apply_markup(rows, markup)
    fill_merged_cells(rows, merged_ranges)
    header = _detect_sheet_header(rows, options, merged_ranges)
    names, _ = make_unique_names(header.names or [""] * len(rows[0]))

    row_indices = np.arange(header.skipped_row_count, len(rows))
    hidden_rows = [
        i
        for i in markup.hidden_rows
        if i >= header.skipped_row_count and _has_cells(rows[i : i + 1])
    ]
    hidden_columns = [
        index
        for index in sorted(markup.hidden_columns)
        if index < len(names) and any(row[index] != "" for row in rows)
    ]
    if options.skip_hidden:
        row_indices = np.setdiff1d(row_indices, hidden_rows)
    rows = [rows[index] for index in row_indices.tolist()]
    line_numbers = row_indices + 1
    texts = [[cell for cell in row if isinstance(cell, str)] for row in rows[:SAMPLE_ROW_COUNT]]
    decimal, notices = detect_decimal_mark(texts, options.decimal, allow_comma_default=False)
    notices += _iter_sheet_notices(sheet, options)
    notices += _iter_hidden_notices(len(hidden_rows), [names[i] for i in hidden_columns], options)
    notices += _iter_formula_notices(markup, names)

    merged_columns = {
        merged.first_column
        for merged in merged_ranges
        if merged.first_column == merged.last_column
        and merged.last_row > merged.first_row >= header.skipped_row_count
    }
    table, metadata, header_names = [], [], list[str]()
    for index, name in enumerate(names):
        if options.skip_hidden and index in hidden_columns:
            continue
        column = encode_column(
            [row[index] for row in rows],
            line_numbers,
            literal=bool(options.literal),
            infer_percent=sheet.markup is None,
        )
        messages = [
            *["a cell that is merged down fills each of its rows"] * (index in merged_columns),
            *[PERCENT_MESSAGE] * (index in percent_columns),
            *column.messages,
        ]
        notices += [Notice(f"{name}: {message}.", name) for message in messages]
        table.append(column.cells)
        header_names += header.names[index : index + 1]
        label = f"{name} ({column.unit})" if column.unit else ""
        metadata.append(replace(header.get_metadata(index), label=label))
        progress.report(0.5 + 0.4 * index / len(names))
    options = replace(options, sheet=sheet.name, decimal=decimal)
    data = build_dataset(
        table,
        line_numbers,
        replace(header, names=header_names, metadata=metadata),
        DataSource(path, "Workbook", options, sheet.sheet_names),
        progress.create_subtask(0.1),
    )
    return replace(data, notices=(*notices, *data.notices))


def _has_cells(rows: Sequence[Sequence[object]]) -> bool:
    return any(cell != "" for row in rows for cell in row)


def _detect_sheet_header(
    rows: Sequence[Sequence[object]], options: ReadOptions, merged_ranges: Sequence[MergedRange]
) -> Header:
    def format_cell(cell: object) -> str:
        value = "" if isinstance(cell, FormulaError) else normalize_cell(cell)
        return value if isinstance(value, str) else format_number_label(value)

    sample_size = SAMPLE_ROW_COUNT + max(options.header_row or 0, 0)
    sample_rows = [list(map(format_cell, row)) for row in rows[:sample_size]]
    header = detect_header(sample_rows, options.header_row)
    return header if options.literal else interpret_header(header, sample_rows, merged_ranges)


def _iter_sheet_notices(sheet: LoadedSheet, options: ReadOptions) -> Iterator[Notice]:
    if options.sheet is None and (sheet_count := len(sheet.sheet_names)) > 1:
        yield Notice(
            f"Of the {sheet_count} sheets, “{sheet.name}” was read. Another can be chosen."
        )
    if references := sheet.stray_references:
        count = format_count(len(references), "cell")
        yield Notice(f"Left out {count} far outside the table: {format_list(references)}.")


def _iter_hidden_notices(
    row_count: int, column_names: Sequence[str], options: ReadOptions
) -> Iterator[Notice]:
    parts = [format_count(row_count, "row")] if row_count else []
    if column_names:
        parts.append(
            f"{format_count(len(column_names), 'column')} ({format_quoted_list(column_names)})"
        )
    if not parts:
        return
    skip_hidden = not options.skip_hidden
    action = "included (--skip-hidden leaves them out)" if skip_hidden else "left out"
    fix = ReadOptionsFix(
        "Leave them out" if skip_hidden else "Include them", _set_skip_hidden, (skip_hidden,)
    )
    yield Notice(f"Hidden in Excel, and {action}: {format_list(parts)}.", fixes=(fix,))


def _set_skip_hidden(options: ReadOptions, skip_hidden: bool) -> ReadOptions:
    return replace(options, skip_hidden=skip_hidden or None)


def _iter_formula_notices(markup: SheetMarkup, names: Sequence[str]) -> Iterator[Notice]:
    for index, row_indices in sorted(markup.uncomputed_cells.items()):
        if index < len(names):
            text = (
                f"{names[index]}: no saved value for {format_count(len(row_indices), 'formula')}. "
                "Open the workbook in Excel or LibreOffice, recalculate and save it."
            )
            yield Notice(text, names[index], is_serious=True)
