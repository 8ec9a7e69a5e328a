"""Headers that are not one row of names: group headings, and the conventions of R and Orange."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from statistics import mode

from cardiorules.data.notice import Notice
from cardiorules.data.schema import ColumnType, DeclaredRole
from cardiorules.io.parsing.missing import is_placeholder
from cardiorules.io.parsing.type_inference import is_number_or_date
from cardiorules.io.sniffer import ColumnMetadata, Header, make_title_notices

Rows = Sequence[Sequence[str]]

ROW_NAME_COLUMN = "row name"

_UNIT = re.compile(r"[(\[].*[)\]]|\w+/\w+|%|mm ?hg|years?|yrs?|days?|months?|kg|cm|bpm|ms", re.I)
_IDENTIFIER_NAME = re.compile(r"(?:.*[ _.])?(?:id|no|nr|number)", re.I)
_ORANGE_TYPES = {
    **dict.fromkeys(("continuous", "c", "time", "t", "")),
    **dict.fromkeys(("discrete", "d"), ColumnType.NOMINAL),
    **dict.fromkeys(("string", "text", "s"), ColumnType.TEXT),
}
_ORANGE_ROLES = {
    **dict.fromkeys(("class", "c"), DeclaredRole.CLASS),
    **dict.fromkeys(("meta", "m", "ignore", "i", "weight", "w"), DeclaredRole.META),
}
_ORANGE_PREFIX = re.compile(r"(?=[^#])([cmi]?)([CDST]?)#(.+)")


@dataclass(frozen=True)
class MergedRange:
    """The 0-based, inclusive bounds of a merged cell."""

    first_row: int
    first_column: int
    last_row: int
    last_column: int


def interpret_header(
    header: Header, sample_rows: Rows, merged_ranges: Sequence[MergedRange] = ()
) -> Header:
    """Return `header` combined with the adjacent rows of `sample_rows` that belong to it."""
    if not header.row_number:
        return header
    width = max(map(len, sample_rows))
    rows = [[*map(str.strip, row), *[""] * (width - len(row))] for row in sample_rows]
    return (
        _parse_orange_rows(header, rows)
        or _parse_orange_prefixes(header)
        or _join_header_rows(header, rows, merged_ranges)
        or header
    )


def add_row_name_column(header: Header, sample_rows: Rows) -> Header:
    """Name the first column if the header is one cell short, as R's `write.table` saves it."""
    rows = [row for row in sample_rows[header.skipped_row_count :] if any(row)]
    width = len(header.names) + 1
    if not header.row_number or len(rows) < 2 or mode(map(len, rows)) != width:
        return header
    rows = [row for row in rows if len(row) == width]
    is_unique = [len({row[index] for row in rows}) == len(rows) for index in (0, 1)]
    has_trailing_separator = sum(bool(row[-1].strip()) for row in rows) <= len(rows) / 2
    is_already_named = _IDENTIFIER_NAME.fullmatch(header.names[0]) and not is_unique[1]
    if not is_unique[0] or has_trailing_separator or is_already_named:
        return header
    text = "The header is one cell short, as R writes it, so each row’s first cell is its row name."
    return replace(
        header, names=[ROW_NAME_COLUMN, *header.names], notices=(*header.notices, Notice(text))
    )


def _parse_orange_rows(header: Header, rows: Rows) -> Header | None:
    if len(rows) < 3 or header.row_number > 2:
        return None
    names, types, flag_cells = rows[:3]
    flags = [[flag for flag in cell.split() if "=" not in flag] for cell in flag_cells]
    if (
        not any(cell and cell in _ORANGE_TYPES for cell in types)
        or not all(cell in _ORANGE_TYPES or " " in cell for cell in types)
        or not all(flag in _ORANGE_ROLES for cell in flags for flag in cell)
        # One-letter types and flags could also be two rows of nominal values.
        or not (any(len(cell) > 1 and cell in _ORANGE_TYPES for cell in types) or [] in flags)
    ):
        return None
    metadata = [
        ColumnMetadata(
            type=_ORANGE_TYPES.get(cell, ColumnType.NOMINAL),
            role=_ORANGE_ROLES[column_flags[0]] if column_flags else None,
        )
        for cell, column_flags in zip(types, flags, strict=True)
    ]
    return Header(
        1, names, 3, (Notice("Rows 2 and 3 were read as Orange’s types and roles."),), metadata
    )


def _parse_orange_prefixes(header: Header) -> Header | None:
    """Parse Orange's one-row header, in which "cD#died" is a discrete class."""
    matches = list(map(_ORANGE_PREFIX.fullmatch, header.names))
    if sum(bool(match and match[2]) for match in matches) < 2:
        return None
    parts = [
        match.groups() if match else ("", "", name)
        for match, name in zip(matches, header.names, strict=True)
    ]
    notice = Notice("Prefixes such as “C#” in the names were read as Orange’s types and roles.")
    return replace(
        header,
        names=[name for _, _, name in parts],
        notices=(*header.notices, notice),
        metadata=[
            ColumnMetadata(type=_ORANGE_TYPES[letter.lower()], role=_ORANGE_ROLES.get(flag))
            for flag, letter, _ in parts
        ],
    )


def _join_header_rows(
    header: Header, rows: Rows, merged_ranges: Sequence[MergedRange]
) -> Header | None:
    """Join the header with a row of names below it, or with a row of group headings above it."""
    index = header.row_number - 1
    if _has_names_below(rows[index:], _get_spans(merged_ranges, index)):
        upper_index = index
    elif index and _is_heading_row(
        rows[index - 1], rows[index], _get_spans(merged_ranges, index - 1)
    ):
        upper_index = index - 1
    else:
        return None
    upper, lower = rows[upper_index : upper_index + 2]
    headings = _extend_headings(upper, lower, _get_spans(merged_ranges, upper_index))
    name_counts = Counter(lower)
    names, metadata = [], []
    for heading, name in zip(headings, lower, strict=True):
        is_grouped = bool(heading) and name not in ("", heading)
        if is_grouped and _UNIT.fullmatch(name) and headings.count(heading) == 1:
            name, is_grouped = f"{heading} ({name.strip('()[]')})", False
        elif is_grouped and (name_counts[name] > 1 or is_number_or_date(name)):
            name = f"{heading} {name}"
        names.append(name or heading)
        metadata.append(ColumnMetadata(heading=heading if is_grouped else ""))
    text = f"Rows {upper_index + 1} and {upper_index + 2} were joined into one header."
    return Header(
        header.row_number,
        names,
        upper_index + 2,
        (*make_title_notices(sum(map(any, rows[:upper_index]))), Notice(text)),
        metadata,
    )


def _get_spans(merged_ranges: Sequence[MergedRange], row_index: int) -> dict[int, int]:
    """Map the first column of each horizontal merge in row `row_index` to its last column."""
    return {
        merged.first_column: merged.last_column
        for merged in merged_ranges
        if merged.first_row == row_index and merged.last_column > merged.first_column
    }


def _extend_headings(
    upper: Sequence[str], lower: Sequence[str], spans: dict[int, int]
) -> list[str]:
    """Repeat each heading over its merged span or, without `spans`, over the following names."""
    headings = list(upper)
    for first, last in spans.items():
        for index in range(first + 1, min(last + 1, len(headings))):
            headings[index] = upper[first]
    if not spans:
        for index in range(1, len(headings)):
            if not upper[index] and lower[index] and lower[index - 1] not in ("", upper[index - 1]):
                headings[index] = headings[index - 1]
    return headings


def _has_names_below(rows: Rows, spans: dict[int, int]) -> bool:
    """Return whether `rows[1]` names the columns that share a heading in `rows[0]`."""
    if len(rows) < 3:
        return False
    upper, lower, *body = rows
    headings = _extend_headings(upper, lower, spans)
    if not any(
        headings[index]
        and headings[index] == headings[index - 1]
        and lower[index]
        and lower[index - 1]
        for index in range(1, len(upper))
    ):
        return False
    grouped = [index for index, name in enumerate(lower) if name not in ("", upper[index])]
    is_merged_down = any(name and name == upper[index] for index, name in enumerate(lower))
    if spans and is_merged_down:
        return True
    columns = {index: [row[index] for row in body if row[index]] for index in grouped}
    return not any(
        is_number_or_date(lower[index]) or is_placeholder(lower[index]) or lower[index] in cells
        for index, cells in columns.items()
    ) and any(
        len(set(cells)) < len(cells) / 2 or sum(map(is_number_or_date, cells)) > len(cells) / 2
        for cells in columns.values()
    )


def _is_heading_row(upper: Sequence[str], lower: Sequence[str], spans: dict[int, int]) -> bool:
    """Return whether `upper` holds group headings, and not a title or a "key: value" pair."""
    filled = [index for index, cell in enumerate(upper) if cell]
    first_column = next((index for index, name in enumerate(lower) if name), 0)
    if not filled or any(is_number_or_date(upper[i]) or upper[i].endswith(":") for i in filled):
        return False
    if len(filled) == 1:
        return filled[0] > first_column and filled[0] in spans
    return bool(spans) or filled[-1] > first_column + 1
