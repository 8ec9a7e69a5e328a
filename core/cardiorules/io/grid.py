"""Conversion of raw cells to a dataset, shared by the delimited-text and workbook readers."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable
from dataclasses import replace
from datetime import date, datetime
from numbers import Real

import numpy as np

from cardiorules.arrays import BoolArray, IntArray
from cardiorules.data.column import MISSING, Column
from cardiorules.data.dataset import Dataset
from cardiorules.data.notice import Notice
from cardiorules.data.source import DataSource
from cardiorules.errors import UserError
from cardiorules.io.limits import should_use_threads
from cardiorules.io.parsing.cells import RawColumn, format_locations
from cardiorules.io.parsing.dates import format_date, to_epoch_seconds
from cardiorules.io.parsing.missing import (
    DEFAULT_MISSING_TOKENS,
    detect_missing_codes,
    is_placeholder,
    merge_missing_token_notices,
)
from cardiorules.io.parsing.type_inference import convert_column, infer_column, is_number_or_date
from cardiorules.io.redcap import (
    detect_redcap_missing_codes,
    is_redcap_export,
    reshape_redcap_export,
)
from cardiorules.io.row_structure import fill_identifier, find_summary_rows
from cardiorules.io.sniffer import ColumnMetadata, Header
from cardiorules.parallel import map_in_threads
from cardiorules.progress import Progress

_MAX_FOOTER_ROWS = 12
# An unnamed column with at most this fraction of non-empty cells holds annotations, not data.
_MAX_ANNOTATION_FRACTION = 0.01
_SUMMARY = re.compile(
    r"(?:grand )?(?:total[se]?|totaal|sum|summe|gesamt|mean|average|median|count|σ[υύ]νολ[οα]"
    r"|μ[εέ]σος [οό]ρος)\b",
    re.I,
)
_BLOOD_PRESSURE = re.compile(r"\s*([5-9]\d|[12]\d\d) ?/ ?([2-9]\d|1\d\d)(?: ?mm ?Hg)?\s*", re.I)
_BLOOD_PRESSURE_PARTS = ("systolic", "diastolic")
_MAX_NON_PRESSURE_FRACTION = 0.1


def normalize_cell(value: object) -> float | str:
    """Return a workbook or DataFrame cell as a finite float if possible, otherwise as a string."""
    if isinstance(value, bool | np.bool_):
        return "TRUE" if value else "FALSE"
    if isinstance(value, Real) and abs(float(value)) < (
        np.inf if isinstance(value, float) else 1e15
    ):
        return float(value)
    if isinstance(value, datetime):
        return format_date(to_epoch_seconds(value))
    if isinstance(value, bytes):
        return value.decode(errors="replace")
    return value.isoformat() if isinstance(value, date) else str(value).strip()


def build_raw_column(unique_values: Iterable[object], codes: IntArray) -> RawColumn:
    """Build a column from `unique_values` and `codes`, which index them or are `MISSING`."""
    values = [normalize_cell(value) for value in unique_values]
    numbers = Column.from_numbers("", [np.nan if isinstance(v, str) else v for v in values])
    strings = [value for value in dict.fromkeys(values) if isinstance(value, str) and value]
    code_by_string = {string: index for index, string in enumerate(strings, len(numbers.levels))}
    number_codes = numbers.codes.tolist()
    value_codes = [
        code_by_string.get(v, MISSING) if isinstance(v, str) else number_codes[index]
        for index, v in enumerate(values)
    ]
    return RawColumn(
        "", np.array([*value_codes, MISSING], np.int32)[codes], numbers.levels, strings
    )


def make_unique_names(raw_names: Iterable[str]) -> tuple[list[str], list[Notice]]:
    """Return unique names: "column 3" for an empty name, and "age 2" for a second "age"."""
    normalized_names = [
        " ".join(name.split()) or f"column {index}" for index, name in enumerate(raw_names, 1)
    ]
    used_names, occurrences, names, notices = (
        set(normalized_names),
        dict.fromkeys(normalized_names, 0),
        [],
        [],
    )
    for name in normalized_names:
        occurrences[name] += 1
        unique_name = name
        if occurrences[name] > 1:
            while (unique_name := f"{name} {occurrences[name]}") in used_names:
                occurrences[name] += 1
            notices.append(
                Notice(
                    f"{unique_name}: renamed, as an earlier column is also “{name}”.", unique_name
                )
            )
        names.append(unique_name)
    return names, notices


def build_dataset(
    raw_columns: list[RawColumn],
    line_numbers: IntArray,
    header: Header,
    source: DataSource,
    progress: Progress,
) -> Dataset:
    """Infer the column types and build the dataset. `raw_columns` is emptied to free memory."""
    header_names = [*header.names, *[""] * len(raw_columns)][: len(raw_columns)]
    names, name_notices = make_unique_names(header_names)
    options = source.options
    metadata = {name: header.get_metadata(index) for index, name in enumerate(names)}
    row_mask, drop_notices = _find_data_rows(
        raw_columns, header_names, line_numbers, source.options.keeps_sparse_rows
    )
    finds_summary_rows = not (options.literal or options.keeps_sparse_rows)
    if finds_summary_rows and len(summary_rows := find_summary_rows(raw_columns, row_mask)):
        row_mask[summary_rows] = False
        locations = format_locations("summary row", line_numbers[summary_rows])
        drop_notices.append(Notice(f"Left out {locations}: totals or averages of the rows above."))
    for index, name in enumerate(names):
        raw_columns[index] = replace(raw_columns[index], name=name, line_numbers=line_numbers)
        if not row_mask.all():
            raw_columns[index] = raw_columns[index].take(row_mask)
    row_count = int(np.count_nonzero(row_mask))
    max_annotation_count = row_count * _MAX_ANNOTATION_FRACTION if header.row_number else 0
    for index in reversed(range(len(raw_columns))):
        if (
            not header_names[index]
            and raw_columns[index].non_empty_count <= max_annotation_count
            and (cells := raw_columns.pop(index)).non_empty_count
        ):
            locations = format_locations("cell", line_numbers[row_mask][cells.codes != MISSING])
            drop_notices.append(
                Notice(f"Left out column {index + 1}, which has no name and only {locations}.")
            )
    if not raw_columns:
        raise UserError("It holds no table.")

    redcap_codes: tuple[str, ...] = ()
    if not options.literal and is_redcap_export(raw_columns):
        redcap = reshape_redcap_export(raw_columns)
        raw_columns[:] = redcap.columns
        redcap.columns.clear()
        metadata |= redcap.metadata
        drop_notices += redcap.notices
        redcap_codes, row_count = (
            detect_redcap_missing_codes(raw_columns),
            len(raw_columns[0].codes),
        )
        kept_names = {cells.name for cells in raw_columns}
        name_notices = [notice for notice in name_notices if notice.column in kept_names]
    if not options.literal:
        drop_notices += fill_identifier(raw_columns)
    missing = (
        (*DEFAULT_MISSING_TOKENS, *detect_missing_codes(raw_columns), *redcap_codes)
        if options.missing is None
        else options.missing
    )
    used_names = {*names, *(cells.name for cells in raw_columns)}
    pending = dict(
        enumerate(
            (part, metadata.get(cells.name, ColumnMetadata()))
            for cells in raw_columns
            for part in _split_blood_pressure(cells, used_names)
        )
    )
    name_notices += [
        Notice(f"{cells.name}: taken from cells written like 140/90.", cells.name)
        for cells, _ in pending.values()
        if cells.name not in used_names
    ]
    raw_columns.clear()

    def build_column(_: None, index: int, __: Progress) -> tuple[Column, list[Notice]]:
        cells, column_metadata = pending.pop(index)
        column, notices = infer_column(cells, missing, options.decimal or ".", options.day_first)
        return _apply_metadata(column, column_metadata), notices

    results = map_in_threads(
        build_column,
        None,
        list(pending),
        progress,
        use_threads=should_use_threads(row_count, len(pending)),
    )
    column_notices = merge_missing_token_notices(
        notice for _, notices in results for notice in notices
    )
    return Dataset(
        tuple(column for column, _ in results),
        row_count,
        source=replace(
            source, options=replace(options, header_row=header.row_number, missing=missing)
        ),
        notices=(*header.notices, *drop_notices, *name_notices, *column_notices),
    )


def _apply_metadata(column: Column, metadata: ColumnMetadata) -> Column:
    if metadata.type is not None:
        column, _ = convert_column(column, metadata.type)
    attribute = replace(
        column.attribute,
        label=metadata.label,
        heading=metadata.heading,
        declared_role=metadata.role,
    )
    return replace(column, attribute=attribute)


def _find_data_rows(
    table: list[RawColumn], names: list[str], line_numbers: IntArray, keeps_sparse_rows: bool
) -> tuple[BoolArray, list[Notice]]:
    """Return a mask that excludes empty, repeated header and footer rows, with notices."""
    cell_counts, name_match_counts = np.zeros((2, len(line_numbers)), np.int16)
    for cells, name in zip(table, names, strict=True):
        cell_counts += cells.codes != MISSING
        if name in cells.strings:
            name_match_counts += cells.codes == len(cells.numbers) + cells.strings.index(name)
    empty = cell_counts == 0
    headers = (name_match_counts == cell_counts) & (cell_counts > 1)
    headers[:1] |= any(names) and _has_units_row(table)
    footer = np.zeros(len(line_numbers), bool)
    footer[_find_footer_start(table, cell_counts) :] = True
    trailing = np.logical_and.accumulate(empty[::-1])[::-1]
    if keeps_sparse_rows:
        # Only a row with a label in its first cell can be a total or a remark.
        for row in np.flatnonzero(footer & ~empty).tolist():
            if not _get_label(next(cells for cells in table if cells.codes[row] != MISSING), row):
                footer[: row + 1] = False
        empty = trailing
    reasons = {
        "empty row": empty & ~trailing,
        "further header row": headers,
        "footer row": footer & ~empty,
    }
    notices = [
        Notice(f"Left out {format_locations(reason, line_numbers[row_mask])}.")
        for reason, row_mask in reasons.items()
        if row_mask.any()
    ]
    return ~(empty | headers | footer), notices


def _get_label(cells: RawColumn, row: int) -> str:
    """Return the cell's text, or "" if it is empty, a number, a date or a placeholder."""
    index = int(cells.codes[row]) - len(cells.numbers)
    string = cells.strings[index] if index >= 0 else ""
    return "" if is_placeholder(string) or is_number_or_date(string) else string


def _has_units_row(table: list[RawColumn]) -> bool:
    """Return whether the first row has units or dashes, and no number, in the numeric columns."""
    numeric = [cells for cells in table if len(cells.numbers) > len(cells.strings)]
    if any(0 <= cells.codes[0] < len(cells.numbers) for cells in table if len(cells.numbers)):
        return False
    if sum(bool(_get_label(cells, 0)) for cells in numeric) > 1:
        return True
    first_cells = [
        cells.strings[cells.codes[0] - len(cells.numbers)]
        for cells in table
        if numeric and cells.codes[0] != MISSING
    ]
    return len(first_cells) > 1 and set(first_cells) == {"-"}


def _find_footer_start(table: list[RawColumn], cell_counts: IntArray) -> int:
    """Return the index of the first row of totals or remarks, or the row count if none."""
    start = len(cell_counts)
    if not cell_counts.any():
        return start
    median_width = np.median(cell_counts[cell_counts > 0][:1000])
    last = int(np.flatnonzero(cell_counts)[-1])
    needs_empty_row = False
    for row in range(last, max(last - _MAX_FOOTER_ROWS, 0), -1):
        if cell_counts[row]:
            first = next(cells for cells in table if cells.codes[row] != MISSING)
            string = _get_label(first, row)
            is_unique = bool(string) and first.count_rows([first.strings.index(string)]) == 1
            is_remark = cell_counts[row] == 1 < median_width and (
                " " in string or len(first.numbers) > 0
            )
            if not (is_unique and (is_remark or _SUMMARY.match(string))):
                if cell_counts[row] > median_width / 2:
                    break
                # A sparse row is a footer only if an empty row sets it apart from the table.
                needs_empty_row = True
        if not cell_counts[row] or not needs_empty_row:
            start, needs_empty_row = row, False
    return start


def _split_blood_pressure(cells: RawColumn, existing_names: Collection[str]) -> list[RawColumn]:
    """Split values such as 140/90 into systolic and diastolic columns, or return `[cells]`."""
    names = [f"{cells.name} {part}" for part in _BLOOD_PRESSURE_PARTS]
    if not any(map(_parse_blood_pressure, cells.string_sample)) or any(
        name in existing_names for name in names
    ):
        return [cells]
    matching_indices = (
        index
        for index, string in enumerate(cells.strings)
        if _parse_blood_pressure(string) or is_placeholder(string)
    )
    if (
        cells.count_rows(matching_indices)
        < (1 - _MAX_NON_PRESSURE_FRACTION) * cells.non_empty_count
    ):
        return [cells]

    def extract_part(part_index: int) -> RawColumn:
        part = cells.map_strings(
            lambda string: pair[part_index] if (pair := _parse_blood_pressure(string)) else string
        )
        return replace(part, name=names[part_index])

    return [extract_part(0), extract_part(1)]


def _parse_blood_pressure(string: str) -> tuple[str, str] | None:
    match = _BLOOD_PRESSURE.fullmatch(string)
    return (match[1], match[2]) if match and int(match[1]) > int(match[2]) else None
