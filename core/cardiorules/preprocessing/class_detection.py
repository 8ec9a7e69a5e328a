"""Detection of candidate class columns and of the event label."""

from __future__ import annotations

import re

import numpy as np

from cardiorules.data.cache import cache_weakly
from cardiorules.data.column import Column
from cardiorules.data.schema import ColumnType
from cardiorules.preprocessing.identifiers import detect_identifier_level, is_free_text
from cardiorules.preprocessing.labels import match_levels, parse_value, parse_yes_no, split_words

MAX_LIKELY_CLASSES = 20
"""An integer column with more distinct values is treated as a measurement by default."""
MAX_CLASSES = 1000

_EVENT_WORD = re.compile(
    "diseased?|events?|cases?|sick|ill|abnormal|dead|death|died?|deceased|malignant|positive"
    "|present|yes|n?stemi|mi|chd|cad|cvd|infarction|stroke|recurrence|relapse"
)
_NON_EVENT_WORD = re.compile(
    "no|not|non|none|without|free|negative|absent|normal|healthy|well|controls?|alive|survived"
    "|survivor|lived?|living|benign|censored"
)


@cache_weakly
def is_likely_class(column: Column) -> bool:
    """Return whether `column` is categorical: nominal, binary, or a few distinct integers."""
    if column.type is ColumnType.NOMINAL:
        is_identifying = detect_identifier_level(column) or is_free_text(column)
        return 0 < len(column.levels) <= MAX_CLASSES and not is_identifying
    distinct_count = int(np.count_nonzero(column.level_counts))
    is_low_cardinality = 0 < distinct_count <= min(MAX_LIKELY_CLASSES, max(2, len(column) // 2))
    return is_low_cardinality and can_be_class(column) and not detect_identifier_level(column)


def can_be_class(column: Column) -> bool:
    """Return whether `column` is accepted as the class when selected explicitly."""
    if column.type is ColumnType.NOMINAL:
        return len(column.levels) <= MAX_CLASSES
    values = column.levels[column.level_counts > 0]
    if column.type is ColumnType.DATE or len(values) > 2 * MAX_LIKELY_CLASSES:
        return False
    return column.type is ColumnType.TEXT or len(values) <= 2 or not (values % 1).any()


def resolve_event_code(outcome: Column, event_label: str | None) -> int | None:
    """Return the code of `event_label`, or infer the event if it is None.

    For a binary outcome this is the larger number, else the label with an event keyword, else the
    rarer label. For any other outcome it is None.
    """
    if event_label is not None:
        return int(match_levels(outcome, [event_label], strict=True).argmax())
    codes = list(range(len(outcome.levels)))
    if len(codes) != 2:
        codes = np.flatnonzero(outcome.level_counts).tolist()
    if len(codes) != 2:
        return None
    labels = outcome.levels[codes]
    numbers = [parse_value(label, ColumnType.NUMERIC) for label in labels]
    if numbers[0] is not None and numbers[1] is not None:
        return codes[numbers[1] > numbers[0]]
    scores = (score_event_label(*labels), score_event_label(*labels[::-1]))
    return max(zip(scores, -outcome.level_counts[codes], codes, strict=True))[-1]


def find_baseline_code(outcome: Column) -> int | None:
    """Return the code of the only class that denotes no event, such as 0 or "none", or None."""
    codes = [code for code, label in enumerate(outcome.levels) if score_event_label(label, "") < 0]
    codes += [code for code, label in enumerate(outcome.levels) if label == "0"]
    return codes[0] if len(set(codes)) == 1 else None


def score_event_label(label: str, other_label: str) -> int:
    """Return 1 if `label` denotes an event, -1 if it denotes a non-event, and 0 otherwise."""
    truth_value = parse_yes_no(label)
    # A single letter is ambiguous: F means false next to T, but not next to M.
    if truth_value is not None and (len(label) > 1 or parse_yes_no(other_label) is not None):
        return 1 if truth_value else -1
    words = split_words(label)
    negations = {
        prefix + "".join(split_words(other_label)) for prefix in ("no", "not", "non", "un")
    }
    if any(map(_NON_EVENT_WORD.fullmatch, words)) or "".join(words) in negations:
        return -1
    return 1 if any(map(_EVENT_WORD.fullmatch, words)) else 0
