"""Detection of the separator, decimal mark and header from the first rows of a table."""

from __future__ import annotations

import csv
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice

from cardiorules.data.notice import Notice, format_count
from cardiorules.data.schema import ColumnType, DeclaredRole
from cardiorules.errors import UserError
from cardiorules.io.parsing.missing import is_placeholder
from cardiorules.io.parsing.numbers import infer_decimal_mark, parse_number
from cardiorules.io.parsing.type_inference import is_number_or_date

# On a tie the earlier wins: commas in a semicolon file are usual, but not the reverse.
_SEPARATORS = "\t;|,"
_SEPARATOR_NAMES = {"tab": "\t", r"\t": "\t", "space": " ", "comma": ",", "semicolon": ";"}
_SAMPLE_LINE_COUNT = 60
_SAMPLE_CELL_COUNT = 2000
_MAX_CELL_LENGTH = 1 << 30
SAMPLE_ROW_COUNT = 200
_SAMPLE_COLUMN_COUNT = 100
_MAX_CANDIDATE_ROWS = 40


@dataclass(frozen=True)
class ColumnMetadata:
    """What a file declares about a column, besides its name."""

    label: str = ""
    heading: str = ""
    role: DeclaredRole | None = None
    type: ColumnType | None = None


@dataclass(frozen=True)
class Header:
    row_number: int
    """1-based, or 0 if there is no header."""
    names: Sequence[str]
    skipped_row_count: int
    """The number of rows before the first data row."""
    notices: tuple[Notice, ...]
    metadata: Sequence[ColumnMetadata] = ()

    def get_metadata(self, column_index: int) -> ColumnMetadata:
        return (
            self.metadata[column_index] if column_index < len(self.metadata) else ColumnMetadata()
        )


def make_title_notices(title_count: int) -> list[Notice]:
    text = f"Left out {format_count(title_count, 'row')} above the table."
    return [Notice(text)] if title_count else []


def split_lines(lines: Sequence[str], separator: str) -> list[list[str]]:
    csv.field_size_limit(_MAX_CELL_LENGTH)
    if separator == " ":
        lines = [line.strip(" \n") + "\n" for line in lines]
    return list(csv.reader(lines, delimiter=separator, skipinitialspace=True))


def detect_separator(lines: Sequence[str], requested_separator: str | None) -> str:
    """Validate `requested_separator`, or detect the separator of `lines` if it is None."""
    if requested_separator is not None:
        separator = _SEPARATOR_NAMES.get(requested_separator.lower(), requested_separator)
        if len(separator) != 1 or not separator.isascii() or separator in '"\r\n\0':
            raise UserError("The separator should be one plain character, such as ; or “tab”.")
        return separator
    lines = list(islice(filter(str.strip, lines), _SAMPLE_LINE_COUNT))
    scores = {separator: _score_separator(lines, separator) for separator in _SEPARATORS}
    max_fraction = max(fraction for fraction, _ in scores.values())
    tied = [separator for separator in scores if scores[separator][0] == max_fraction]
    best = (
        min(tied, key=lambda separator: _count_other_separators(lines, separator))
        if tied[1:]
        else tied[0]
    )
    if max_fraction > 0.5:
        return best
    fraction, width = _score_separator(lines, " ")
    last_cells = lines[-1].split() if lines else []
    if fraction > 0.8 and (
        width > 2 or any(parse_number(cell, ".") is not None for cell in last_cells)
    ):
        return " "
    return best if max_fraction > 0.2 else ","


def detect_decimal_mark(
    rows: Sequence[Sequence[str]], requested_mark: str | None, *, allow_comma_default: bool
) -> tuple[str, list[Notice]]:
    """Return `requested_mark`, or else the decimal mark inferred from `rows`, with any notice.

    If the cells are ambiguous, the mark is a point unless `allow_comma_default` is set.
    """
    if requested_mark is not None:
        return requested_mark, []
    marked_cells = (cell.strip() for row in rows for cell in row if "." in cell or "," in cell)
    cells = set(islice(marked_cells, _SAMPLE_CELL_COUNT))
    if inferred_mark := infer_decimal_mark(cells):
        return inferred_mark, []
    ambiguous_cells = [cell for cell in cells if parse_number(cell, ".") is not None]
    if not allow_comma_default or not ambiguous_cells:
        return ".", []
    decimal = "," if any("," in cell for cell in ambiguous_cells) else "."
    text = (
        f"In numbers written like 1{decimal}234, “{decimal}” was read as the decimal mark. "
        "If it separates thousands, set the decimal mark."
    )
    return decimal, [Notice(text, is_serious=True)]


def detect_header(sample_rows: Sequence[Sequence[str]], row_number: int | None) -> Header:
    """Return the header at `row_number`, or detect it if None. Narrow rows above it are titles."""
    rows = [[cell.strip() for cell in cells] for cells in sample_rows]
    cell_counts = [sum(map(bool, cells)) for cells in rows]
    sorted_counts = sorted(filter(None, cell_counts))
    if not sorted_counts:
        raise UserError("It is empty.")
    typical_width = sorted_counts[len(sorted_counts) * 3 // 4]
    candidates = [index for index, count in enumerate(cell_counts) if count > typical_width / 2][
        :_MAX_CANDIDATE_ROWS
    ]

    notices = []
    if row_number is None:
        best = _find_header_index([rows[index][:_SAMPLE_COLUMN_COUNT] for index in candidates])
        row_number = 0 if best is None else candidates[best] + 1
        if not row_number:
            text = "No header row was found, so the columns are numbered. Set it if there is one."
            notices.append(Notice(text))
    elif not 0 <= row_number <= len(rows):
        raise UserError(f"The header row should be from 1 to {len(rows)}, or 0 for none.")
    # Without a header, a narrow row may be a patient with missing values. A title starts with text.
    narrow_data_rows = (
        index
        for index in range(candidates[0])
        if cell_counts[index] > 1 and any(map(is_number_or_date, rows[index][:1] + rows[index][2:]))
    )
    preamble_length = row_number - 1 if row_number else next(narrow_data_rows, candidates[0])
    notices += make_title_notices(sum(map(bool, cell_counts[:preamble_length])))
    return Header(
        row_number,
        rows[row_number - 1] if row_number else (),
        row_number or preamble_length,
        tuple(notices),
    )


def _score_separator(lines: Sequence[str], separator: str) -> tuple[float, int]:
    """Return the fraction of rows that have the modal width above 1, and that width."""
    widths = Counter(map(len, split_lines(lines, separator)))
    count, width = max(((n, width) for width, n in widths.items() if width > 1), default=(0, 1))
    return count / max(widths.total(), 1), width


def _count_other_separators(lines: Sequence[str], separator: str) -> int:
    """Count the other separators inside cells, excluding those in numbers and dates."""
    cells = (cell for row in split_lines(lines, separator) for cell in row)
    text = "".join(cell for cell in cells if not is_number_or_date(cell.strip()))
    return sum(text.count(other) for other in _SEPARATORS if other != separator)


def _find_header_index(rows: list[list[str]]) -> int | None:
    """Return the index of the row that scores best as column names, or None."""
    if len(rows[0]) > 2 and rows[0] == [str(index) for index in range(len(rows[0]))]:
        return 0
    value_counts = [
        Counter(
            row[index]
            for row in rows
            if index < len(row) and row[index] and not is_placeholder(row[index])
        )
        for index in range(max(map(len, rows)))
    ]
    is_ordered = [
        sum(count for cell, count in column.items() if is_number_or_date(cell)) > column.total() / 4
        for column in value_counts
    ]

    def score_cell(row: list[str], index: int) -> float:
        cell, column = row[index], value_counts[index]
        if cell not in column:
            return 0
        if is_ordered[index]:
            # A number has less weight than text, since a year or a visit can name a column.
            return -0.5 if is_number_or_date(cell) else 1
        repetition = 1 - len(column) / column.total()
        return -2 * repetition if column[cell] > rows.count(row) else repetition

    best, best_score, data_row_count = None, -0.25, 0
    for row_index, row in enumerate(rows):
        score = sum(score_cell(row, index) for index in range(len(row)))
        ordered_scores = [score_cell(row, index) for index in range(len(row)) if is_ordered[index]]
        if any(ordered_scores) and max(ordered_scores) <= 0:
            score = -1
        if score > best_score and (row_index == 0 or score > len(set(row)) / 3):
            best, best_score = row_index, score
        data_row_count += score < 0
        if (
            data_row_count > 1
            or (data_row_count and best is not None)
            or (row_index and not any(is_ordered))
        ):
            break
    return best
