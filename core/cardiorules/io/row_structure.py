"""Detection of unlabelled summary rows, and of an identifier typed once for several rows."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import cache

import numpy as np

from cardiorules.arrays import BoolArray, FloatArray, IntArray
from cardiorules.data.column import MISSING
from cardiorules.data.notice import Notice, format_count
from cardiorules.io.parsing.cells import RawColumn
from cardiorules.io.parsing.missing import is_placeholder
from cardiorules.io.parsing.type_inference import is_number_or_date

_MAX_SUMMARY_ROWS = 8
_MIN_SUMMARIZED_ROWS = 10
_MAX_DECIMALS = 9
_EXACT_SCORE = 2
# Rows may have been edited since a summary was typed. This is relative to the SD or the total.
_STALE_TOLERANCE = 0.25
_MIN_PATIENT_COUNT = 5
_MIN_BLANK_FRACTION = 0.3
_MIN_AGREEMENT = 0.95
_MAX_CHANCE_PROBABILITY = 1e-6


def find_summary_rows(table: Sequence[RawColumn], row_mask: BoolArray) -> IntArray:
    """Return the indices of the last rows in `row_mask` that hold statistics of the rows above.

    Every number in them must match a statistic of its column, and one must be unlike a patient's.
    """
    row_indices = np.flatnonzero(row_mask)
    last_rows = row_indices[-_MAX_SUMMARY_ROWS:]
    if not any(_has_new_number(cells, last_rows, row_mask) for cells in table):
        return row_indices[:0]

    @cache
    def count_levels(column_index: int) -> IntArray:
        cells = table[column_index]
        level_count = len(cells.numbers) + len(cells.strings)
        return np.bincount(cells.codes[row_mask] + np.intp(1), minlength=level_count + 1)[1:]

    def score_row(row: int, tail: IntArray) -> int | None:
        """Return None for a patient's row, or else the evidence that it is a summary."""
        total_score = 0
        for column_index, cells in enumerate(table):
            if (code := int(cells.codes[row])) == MISSING:
                continue
            counts, tail_codes = count_levels(column_index).copy(), cells.codes[tail]
            np.subtract.at(counts, tail_codes[tail_codes != MISSING], 1)
            number_count = len(cells.numbers)
            if code >= number_count:
                if counts[code] and not is_placeholder(cells.strings[code - number_count]):
                    return None
                continue
            score = _score_statistic(cells.numbers[code], cells.numbers, counts[:number_count])
            if score is None:
                return None
            total_score += score
        return total_score

    for count in range(min(_MAX_SUMMARY_ROWS, len(row_indices) - _MIN_SUMMARIZED_ROWS), 0, -1):
        tail, scores = row_indices[-count:], []
        for row in tail:
            if (score := score_row(row, tail)) is None:
                break
            scores.append(score)
        else:
            # A row of minima or medians could be a patient, unless an empty row precedes it.
            if scores[0] >= _EXACT_SCORE or (any(scores) and not row_mask[tail[0] - 1]):
                return tail
    return row_indices[:0]


def _has_new_number(cells: RawColumn, last_rows: IntArray, row_mask: BoolArray) -> bool:
    """Return whether `last_rows` hold a number that no earlier row in `row_mask` has."""
    earlier = slice(last_rows[0] if len(last_rows) else 0)
    return any(
        0 <= code < len(cells.numbers)
        and not ((cells.codes[earlier] == code) & row_mask[earlier]).any()
        for code in set(cells.codes[last_rows].tolist())
    )


def _score_statistic(value: float, levels: FloatArray, counts: IntArray) -> int | None:
    """Return None if `value` is no statistic of the column, and 0 if a patient could also have it.

    Otherwise return `_EXACT_SCORE` for an exact match and 1 for an approximate one.
    """
    levels, counts = levels[counts > 0], counts[counts > 0]
    if (count := int(counts.sum())) < 2:
        return None
    with np.errstate(over="ignore", invalid="ignore"):
        total = float(levels @ counts)
        squares = float((levels - total / count) ** 2 @ counts)
    middle = levels[np.searchsorted(counts.cumsum(), [(count + 1) // 2, count // 2 + 1])]
    decimals = next(
        (d for d in range(_MAX_DECIMALS) if round(float(value), d) == value), _MAX_DECIMALS
    )
    tolerance = 0.5 * 10.0**-decimals + 1e-9 * abs(value)
    moments = np.array([total / count, (squares / (count - 1)) ** 0.5, (squares / count) ** 0.5])
    deviation = abs(moments - value).min()
    is_more_precise = decimals > 0 and bool((levels.round(decimals - 1) == levels).all())
    # The next number of a 0-based row index also equals the count.
    is_large = value > levels[-1] + 1
    is_total = np.isclose(value, total, rtol=1e-9, atol=0) or value == count
    if (is_large and is_total) or (is_more_precise and deviation <= tolerance):
        return _EXACT_SCORE
    if (is_large and abs(value - total) <= _STALE_TOLERANCE * total) or (
        is_more_precise and deviation <= _STALE_TOLERANCE * moments[1]
    ):
        return 1
    is_order_statistic = value in (levels[0], levels[-1], middle.mean())
    return 0 if is_total or is_order_statistic or deviation <= tolerance else None


def fill_identifier(table: list[RawColumn]) -> list[Notice]:
    """Fill down an identifier that is typed only on each patient's first row, in `table`."""
    for index, cells in enumerate(table[:2]):
        if _is_sparse_identifier(cells, table[index + 1 :], is_first_column=index == 0):
            row_indices = np.arange(len(cells.codes))
            source_rows = np.maximum.accumulate(np.where(cells.codes != MISSING, row_indices, 0))
            table[index] = replace(cells, codes=cells.codes[source_rows])
            blank_count = format_count(len(row_indices) - cells.non_empty_count, "empty cell")
            text = (
                f"{cells.name}: it is typed only on each patient’s first row, so {blank_count} "
                "took the value above."
            )
            return [Notice(text, cells.name)]
        # Only a row number may precede the identifier.
        if len(cells.numbers) < len(cells.codes):
            break
    return []


def _is_sparse_identifier(
    cells: RawColumn, other_columns: Sequence[RawColumn], *, is_first_column: bool
) -> bool:
    is_blank = cells.codes == MISSING
    if (
        not _MIN_PATIENT_COUNT <= cells.non_empty_count < len(is_blank)
        or is_blank[0]
        or len(cells.numbers) + len(cells.strings) != cells.non_empty_count
        or (cells.numbers % 1).any()
        or any(is_number_or_date(text) and not text.isdigit() for text in cells.string_sample)
    ):
        return False
    is_ascending = bool((np.diff(cells.codes[~is_blank]) > 0).all()) and not cells.strings
    is_serial_code = len(cells.strings) == cells.non_empty_count and all(
        " " not in text and text[-1].isdigit() for text in cells.string_sample
    )
    if (
        is_first_column
        and is_blank.mean() >= _MIN_BLANK_FRACTION
        and (is_ascending or is_serial_code)
    ):
        return True
    return any(_is_constant_within_blocks(other.codes, is_blank) for other in other_columns)


def _is_constant_within_blocks(codes: IntArray, is_continuation: BoolArray) -> bool:
    """Return whether continuation rows repeat the previous value, or omit it, beyond chance."""
    is_repeat = (codes[1:] == codes[:-1]) | (codes[1:] == MISSING)
    within, between = is_repeat[is_continuation[1:]], is_repeat[~is_continuation[1:]]
    chance = (between.sum() + 1) / (len(between) + 1)
    return bool(
        within.mean() >= _MIN_AGREEMENT
        and chance < 0.8
        and chance ** within.sum() < _MAX_CHANCE_PROBABILITY
    )
