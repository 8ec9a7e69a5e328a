"""Detection of dates that a spreadsheet exported as serial numbers, such as 45025."""

from __future__ import annotations

import re

from cardiorules.data.column import Column
from cardiorules.data.schema import ColumnType
from cardiorules.preprocessing.labels import split_words

_DATE_WORD = re.compile(
    ".*(date|datum|dato)|fecha.*|data|dt|do[abds]|born|admitted|discharged|enrolled"
    "|ημερομηνια|ημ|ημνια|дата|tarihi?"
)
_QUANTITY_WORDS = frozenset({"age", "at", "days", "to", "since", "cost", "charge", "charges"})
_NAMED_SERIAL_RANGE = (367, 54_789)
"""1901 to 2050, which includes dates of birth."""
_MIN_NAMED_MAXIMUM = 10_959
"""1930. A column with no larger value is a year or a count."""
_UNNAMED_SERIAL_RANGE = (32_874, 51_136)
"""1990 to 2040. A measurement of this magnitude, such as an income, varies more widely."""
_MIN_UNNAMED_LEVELS = 13


def has_date_serials(column: Column) -> bool:
    """Return whether `column` holds Excel date serials, by its name and range or by range alone."""
    if column.type is not ColumnType.NUMERIC or len(column.levels) < 2:
        return False
    if column.levels[-1] < _MIN_NAMED_MAXIMUM:
        return False
    values = column.levels[column.level_counts > 0]
    words = split_words(f"{column.name} {column.attribute.label}")
    if len(values) < 2 or _QUANTITY_WORDS.intersection(words):
        return False
    is_named = any(map(_DATE_WORD.fullmatch, words))
    low, high = _NAMED_SERIAL_RANGE if is_named else _UNNAMED_SERIAL_RANGE
    return bool(low <= values[0] and values[-1] <= high) and (
        is_named or len(values) >= _MIN_UNNAMED_LEVELS
    )
