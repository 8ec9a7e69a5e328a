"""Detection of patient, record and row identifiers from column names and values."""

from __future__ import annotations

import re
from enum import IntEnum

import numpy as np

from cardiorules.data.cache import cache_weakly
from cardiorules.data.column import Column
from cardiorules.data.schema import ColumnType
from cardiorules.preprocessing.labels import split_words
from cardiorules.preprocessing.measurements import find_measurement


class IdentifierLevel(IntEnum):
    """Identifier types, by increasing confidence that equal values denote the same patient."""

    NONE = 0
    ROW = 1
    """A row number, a visit number or a personal detail such as an address."""
    RECORD = 2
    PATIENT = 3


_NUMBER = "(id|identifier|no|nr|num|number|code|key|ref|uid|αρ|αριθμος|κωδ|κωδικος)"
_PERSON = (
    "(patient|subject|participant|person|paciente|paziente|patientin|ασθεν(η|ης|ους)|individual)"
)
_PATIENT = re.compile(
    f"(unique|anon|pseudo|study)?({_PERSON}(nbr|{_NUMBER})?|(pat|pt|subj|usubj|member){_NUMBER})"
    f"|{_NUMBER}(of|del?)?({_PERSON}|pat|pt)|seqn|pid|eid|randid|nationalid|patientennummer"
    f"|({_PERSON}|pat|pt)?(mrn|urn|crn|nhi|nhc|ipp|ssn|amka|αμκα|αφμ){_NUMBER}?|{_NUMBER}?(μητρωου?|φακελου)"
    f"|(nhs|chi|hosp|hospital|chart|mr|medicalrecord|socialsecurity|insurance)(no|nr|num|number)"
)
_RECORD = re.compile(
    f"id|identifier|uid|uuid|case|record|({_PERSON}|pat|pt)?(full)?name|ονοματεπωνυμο"
    f"|(record|case|study|registry|rand|file){_NUMBER}"
)
_ROW = re.compile(
    r"(row|obs|observation|serial|seq|sequence|sl|s|sr|instance)(names?|id|no|nr|number)"
    r"|row|rownum|obs|index|idx|no|nr|unnamed\d*|sample(code)?(id|no|number)|αα"
    f"|(encounter|admission|episode|visit|stay|accession){_NUMBER}"
)
_PERSONAL = re.compile(
    f"({_PERSON}|pat|pt)?(initials|.*address.*|street|e?mail|nextofkin.*|nok|contact|tel|zip"
    "|.*phone(no|number)?|mobile|(post|postal|zip)code"
    "|τηλ|τηλεφωνο|κινητο|διευθυνση|τκ)"
)
_NAME = re.compile(
    f"({_PERSON}|pat|pt)?(first|last|family|given|middle|sur|fore|nach|vor)name"
    f"|(ονομα|επωνυμο|επιθετο|πατρωνυμο){_PERSON}?|prenom|apellidos?|cognome"
)
_SERIAL = re.compile(r"[A-Za-z]{0,4}[- ]?(\d{6,}|(\d[- ]?){9,})[A-Za-z]?")
_CARE_PROVIDER = re.compile(
    "hospital|site|cent(re|er)|clinic|ward|doctor|physician|surgeon|operator"
)
_REMARKS = re.compile("comments?|notes?|remarks?|freetext|narrative|παρατηρησεις|σχολια|σημειωσεις")
_MAX_UNIQUE_PHRASES = 20
_MIN_RATIO_TO_CHANCE = 4
_MAX_CATEGORIES = 12
"""A column with at most this many distinct values is categorical, regardless of its name."""


@cache_weakly
def detect_identifier_level(column: Column) -> IdentifierLevel:
    distinct_count = int(np.count_nonzero(column.level_counts))
    non_missing_count = len(column) - column.missing_count
    if distinct_count < 3 or column.type is ColumnType.DATE:
        return IdentifierLevel.NONE
    if column.type is ColumnType.NUMERIC and (column.levels % 1).any():
        return IdentifierLevel.NONE
    words = split_words(column.name.replace("#", " no "))
    name = "".join(words)
    is_mostly_unique = distinct_count >= 0.9 * non_missing_count
    if _PATIENT.fullmatch(name) and (is_mostly_unique or distinct_count > 5):
        return IdentifierLevel.PATIENT
    if _NAME.fullmatch(name):
        return IdentifierLevel.ROW
    is_high_cardinality = distinct_count * 10 >= non_missing_count
    if is_mostly_unique or distinct_count > _MAX_CATEGORIES:
        if _RECORD.fullmatch(name):
            return IdentifierLevel.RECORD
        if _PERSONAL.fullmatch(name):
            return IdentifierLevel.ROW
        if _ROW.fullmatch(name):
            if is_mostly_unique or (
                is_high_cardinality and (distinct_count > 100 or "id" in words)
            ):
                return IdentifierLevel.ROW
        elif is_high_cardinality and "id" in words[:1] + words[-1:]:
            is_provider_id = _CARE_PROVIDER.search(name) and distinct_count * 3 < non_missing_count
            return IdentifierLevel.ROW if is_provider_id else IdentifierLevel.RECORD
        elif is_high_cardinality and _is_named_record_number(column, words):
            return IdentifierLevel.RECORD
    if column.type is ColumnType.NUMERIC and distinct_count == len(column):
        return IdentifierLevel.ROW if _is_row_number(column) else IdentifierLevel.NONE
    if column.type is not ColumnType.NUMERIC and non_missing_count >= 20 and is_mostly_unique:
        return IdentifierLevel.ROW if column.type is ColumnType.NOMINAL else IdentifierLevel.NONE
    is_record_code = (
        is_high_cardinality and _has_serial_numbers(column, distinct_count)
    ) or _has_code_runs(column, distinct_count)
    return IdentifierLevel.RECORD if is_record_code else IdentifierLevel.NONE


@cache_weakly
def is_free_text(column: Column) -> bool:
    """Return whether `column` is free text.

    Repeated standard phrases do not rule this out: the unique ones may contain names or numbers.
    """
    if column.type is not ColumnType.NOMINAL:
        return column.type is ColumnType.TEXT
    unique_phrase_count = sum(
        label.count(" ") > 1 for label in column.levels[column.level_counts == 1]
    )
    if unique_phrase_count and any(map(_REMARKS.fullmatch, split_words(column.name))):
        return True
    return bool(
        unique_phrase_count > max(_MAX_UNIQUE_PHRASES, (len(column) - column.missing_count) / 10)
    )


def _is_named_record_number(column: Column, words: tuple[str, ...]) -> bool:
    """Return whether `column` is named like "Unit No" and its values are not counts.

    Counts of vessels or cells are small or rounded.
    """
    if not words or not re.fullmatch("no|nr|number|.*nummer", words[-1]):
        return False
    return column.type is not ColumnType.NUMERIC or bool(
        column.levels[0] >= 1000 and (column.levels % 10).any()
    )


def _has_serial_numbers(column: Column, distinct_count: int) -> bool:
    """Return whether the values are long codes, too sparse to repeat between patients."""
    if distinct_count < 20 or find_measurement(column.name):
        return False
    if column.type is not ColumnType.NUMERIC:
        return all(map(_SERIAL.fullmatch, column.levels[:100]))
    low, high = column.levels[[0, -1]]
    is_date_range = 1900_01_01 <= low <= high <= 2100_01_01
    # Counts and monetary amounts are rounded or vary in digit count.
    has_fixed_width = len(f"{low:.0f}") == len(f"{high:.0f}")
    is_sparse = low >= 1e6 or (low >= 1e4 and has_excess_repeats(column, high - low))
    return bool(is_sparse and has_fixed_width and not is_date_range and (column.levels % 10).any())


def count_repeated_rows(identifier: Column) -> int:
    """Return the number of rows whose identifier occurs in an earlier row."""
    return (
        len(identifier) - identifier.missing_count - int(np.count_nonzero(identifier.level_counts))
    )


def has_excess_repeats(column: Column, domain_size: float) -> bool:
    """Return whether far more values repeat than in random draws from `domain_size` values.

    Distinct values are counted instead of rows, because one missing-value code may fill many rows.
    """
    expected_repeats = (len(column) - column.missing_count) ** 2 / (2 * domain_size)
    return bool(
        np.count_nonzero(column.level_counts > 1) > _MIN_RATIO_TO_CHANCE * (expected_repeats + 1)
    )


def _is_row_number(column: Column) -> bool:
    """Return whether a column of unique integers appears assigned rather than measured."""
    row_count = len(column)
    if row_count < 20 or find_measurement(column.name):
        return False
    low, high = column.levels[column.level_counts > 0][[0, -1]]
    span = high - low + 1
    if span == row_count or (
        row_count >= 50 and (span <= 2 * row_count or 1e6 <= low <= high < 10 * low)
    ):
        return True
    return row_count >= 100 and bool((np.diff(column.codes) > 0).all())


def _has_code_runs(column: Column, distinct_count: int) -> bool:
    """Return whether each code, such as P001, fills one short run of rows, as visits do."""
    if distinct_count < 20 or len(column) > 30 * distinct_count:
        return False
    if np.count_nonzero(column.codes[1:] != column.codes[:-1]) >= distinct_count:
        return False
    if column.type is ColumnType.NUMERIC:
        # A file sorted by age or year also has such runs, so require consecutive numbering.
        low, high = column.levels[0], column.levels[-1]
        is_consecutive = (
            distinct_count >= 30 and high - low + 1 == distinct_count and (low == 1 or low > 2100)
        )
        return bool(is_consecutive) and not find_measurement(column.name)
    return all(re.fullmatch(r"[A-Za-z]*[-_ ]?\d{2,}", label) for label in column.levels[:100])
