"""Interpretation of the value labels in SPSS, Stata and SAS files."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Collection, Mapping
from numbers import Real
from typing import Any

from cardiorules.io.parsing.missing import is_placeholder
from cardiorules.io.parsing.numbers import format_number_label, parse_number

_ZERO_LABELS = ("none", "nil")
_NON_RESPONSE = re.compile(
    r"(?:refus(?:ed|al)(?: to answer)?|declined to answer|prefer not to (?:say|answer)|dk"
    r"|(?:do|did)(?: not|n.?t) know|no (?:answer|response)|not (?:asked|answered|ascertained"
    r"|stated)|missing|keine angabe|wei(?:ß|ss) nicht|verweigert|ne sait pas|refus"
    r"|no sabe|no contesta|non so|weet niet|δεν (?:ξέρω|γνωρίζω|απαντώ))(?: ?[/,].*)?"
)
_SENTINEL = re.compile(r"-\d+|([6-9])\1*|9+[5-8]")
_OPEN_ENDED = re.compile(r"[\d<>≤≥+]|\b(?:more|over|above|older|less|under|below|max\w*)\b", re.I)


def select_literal_labels(labels: Mapping[Any, str], codes: Collection[Any]) -> dict[Any, str]:
    """Return all `labels` if most `codes` have one, and otherwise only those for missing values."""
    placeholders = {code: label for code, label in labels.items() if is_placeholder(label)}
    is_measurement = len(labels) - len(placeholders) <= len(codes) - len(labels)
    return placeholders if is_measurement else dict(labels)


def interpret_labels(
    labels: Mapping[Any, str], codes: Collection[Any]
) -> tuple[dict[Any, str], dict[Any, str]]:
    """Split `labels` into those that replace their code and those that make it missing.

    `codes` are the column's distinct values. A code in neither result keeps its number.
    """
    missing = {
        code: label
        for code, label in labels.items()
        if _NON_RESPONSE.fullmatch(label.strip().casefold())
    }
    valid = {code: label for code, label in labels.items() if code not in missing}
    placeholders = {code: label for code, label in valid.items() if _is_missing_word(label)}
    named = {code: label for code, label in valid.items() if code not in placeholders}
    unlabelled = [code for code in codes if code not in labels]
    label_counts = Counter(named.values())
    is_scale = all(isinstance(code, Real) for code in codes) and (
        any(count > 1 and not any(map(str.isalnum, label)) for label, count in label_counts.items())
        or (len(named) > 1 and all(_is_own_number(code, label) for code, label in named.items()))
    )
    if is_scale or len(named) <= len(unlabelled):
        sentinels = {
            code: label for code, label in named.items() if _is_sentinel(code, label, unlabelled)
        }
        return {}, missing | placeholders | sentinels
    return placeholders | {
        code: f"{label} ({format_code(code)})" if label_counts[label] > 1 else label
        for code, label in named.items()
    }, missing


def format_code(code: Any) -> str:
    return format_number_label(float(code)) if isinstance(code, Real) else str(code)


def _is_missing_word(label: str) -> bool:
    is_filler = not any(map(str.isalnum, label))
    return is_placeholder(label) and not is_filler and label.casefold() not in _ZERO_LABELS


def _is_own_number(code: Any, label: str) -> bool:
    number = 0 if label.casefold() in _ZERO_LABELS else parse_number(label.strip(), ".")
    return bool(number == code)


def _is_sentinel(code: Any, label: str, measurements: Collection[Any]) -> bool:
    """Return whether `code` is like 99 or -1 and outside `measurements`, in any language."""
    if not isinstance(code, Real) or not measurements or _OPEN_ENDED.search(label):
        return False
    value, low, high = float(code), min(measurements), max(measurements)
    # The labelled end of a scale, such as 7 for "always", adjoins the unlabelled values.
    is_outside = value > high + 1 or value < 0 <= low
    return bool(is_outside and _SENTINEL.fullmatch(format_number_label(value)))
