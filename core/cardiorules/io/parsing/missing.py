"""Detection and masking of missing-value tokens."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from cardiorules.data.notice import Notice, format_count
from cardiorules.io.parsing.cells import ParsingNotice, RawColumn
from cardiorules.io.parsing.numbers import format_number_label, parse_number

DEFAULT_MISSING_TOKENS = ("?", "NA", "N/A", "n/a", "#N/A", "NaN", "nan", "NULL", "null", ".")
"""Missing in any column, unless the user gives another list."""

# Among labels these may be valid values ("None" for a drug), but among numbers they mean missing.
_PLACEHOLDERS = frozenset(
    {token.casefold() for token in DEFAULT_MISSING_TOKENS}
    | {"-", "--", "---", "–", "—", "..", "...", "*", "??", "none", "nil", "missing", "(blank)"}
    | {"unknown", "unk", "nk", "n/k", "nd", "n.d.", "n/d", "nr", "n.a.", "n.a", "<na>", "nat"}
    | {"not recorded", "not measured", "not done", "not available", "not applicable", "not known"}
    | {"no data", "pending", "\\n", "(null)", "inf", "-inf", "infinity", "-infinity"}
    | {"#div/0!", "#value!", "#null!", "#num!", "#ref!", "#name?"}
)
_NEGATIVE_CODES = (-9.0, -99.0, -999.0, -9999.0)
DETECTED_CODE_TOKENS = frozenset(map(format_number_label, _NEGATIVE_CODES))
"""The tokens that `detect_missing_codes` can infer from a table's rows."""
_MAX_SEPARATE_NOTICES = 3
_MAX_LISTED_COLUMNS = 12


@dataclass(frozen=True)
class _MissingTokenNotice(ParsingNotice):
    counts: tuple[tuple[str, int], ...] = ()


def is_placeholder(text: str) -> bool:
    """Return whether `text` means missing in a numeric or date column."""
    return text.casefold() in _PLACEHOLDERS


def find_placeholders(cells: RawColumn) -> list[str]:
    return list(filter(is_placeholder, cells.strings))


def detect_missing_codes(table: Sequence[RawColumn]) -> tuple[str, ...]:
    """Return codes such as -9 that are the only negative number in every column that has them.

    At least two columns are required, since -9 in one could be a measurement.
    """
    codes = []
    for code in _NEGATIVE_CODES:
        negatives = (cells.numbers[: cells.numbers.searchsorted(0)] for cells in table)
        matches = [numbers for numbers in negatives if code in numbers]
        if len(matches) > 1 and all(len(numbers) == 1 for numbers in matches):
            codes.append(format_number_label(code))
    return tuple(codes)


def mask_missing_tokens(
    cells: RawColumn, missing_tokens: Collection[str]
) -> tuple[RawColumn, list[Notice]]:
    """Set the cells that match `missing_tokens` to missing. "-9" also matches -9.0."""
    missing_tokens, start = set(missing_tokens), len(cells.numbers)
    token_by_level = {
        start + index: string
        for index, string in enumerate(cells.strings)
        if string in missing_tokens
    }
    for token in missing_tokens.difference(DEFAULT_MISSING_TOKENS):
        number = parse_number(token, ".")
        if number is not None and number in cells.numbers:
            token_by_level[int(cells.numbers.searchsorted(number))] = format_number_label(number)
    if not token_by_level:
        return cells, []
    counts = {
        text: int(np.count_nonzero(cells.codes == level)) for level, text in token_by_level.items()
    }
    summary = ", ".join(
        f"“{text}” in {format_count(n, 'cell')}" for text, n in sorted(counts.items())
    )
    level_mask = np.ones(start + len(cells.strings), bool)
    level_mask[list(token_by_level)] = False
    notice = _MissingTokenNotice(
        f"{cells.name}: read as missing: {summary}.", cells.name, counts=tuple(counts.items())
    )
    return cells.filter_levels(level_mask), [notice]


def merge_missing_token_notices(notices: Iterable[Notice]) -> list[Notice]:
    """Replace per-column notices with one per token, if there are too many to list."""
    notices = list(notices)
    column_notices = [notice for notice in notices if isinstance(notice, _MissingTokenNotice)]
    if len(column_notices) <= _MAX_SEPARATE_NOTICES:
        return notices
    columns_by_token = defaultdict(list)
    for notice in column_notices:
        for token, count in notice.counts:
            columns_by_token[token].append((notice.column, count))
    merged = []
    for token, columns in sorted(columns_by_token.items()):
        summary = ", ".join(f"{name} ({count:,})" for name, count in columns[:_MAX_LISTED_COLUMNS])
        if rest := columns[_MAX_LISTED_COLUMNS:]:
            summary += (
                f" and {format_count(len(rest), 'more column')} ({sum(n for _, n in rest):,})"
            )
        merged.append(ParsingNotice(f"“{token}” was read as missing in {summary}."))
    return [notice for notice in notices if not isinstance(notice, _MissingTokenNotice)] + merged
