"""Assignment of column roles, including the detection of outcomes and follow-up times.

These rules use only names, types and positions, and are the whole of `DataConfig.legacy_roles`, so
changing them changes published results and old logs. New rules belong in `inferred_roles`.
"""

from __future__ import annotations

import re
from collections.abc import Collection, Sequence
from enum import StrEnum
from functools import lru_cache
from itertools import groupby

import numpy as np

from cardiorules.data.column import Column
from cardiorules.data.schema import ColumnType
from cardiorules.preprocessing.class_detection import is_likely_class
from cardiorules.preprocessing.config import DataConfig
from cardiorules.preprocessing.identifiers import detect_identifier_level, is_free_text
from cardiorules.preprocessing.labels import split_words
from cardiorules.preprocessing.steps.base import PipelineState

_MONTHS_PER_YEAR = 12

_HISTORY = re.compile(
    "prev.*|prior|past|old|hist.*|hx|pmh|fam|family|fh|baseline|before|pre|since|anam.*|risk|score"
    "|father|mother|parents?|parental|sibling|known|planned|predicted|spouse|monitor"
    "|ιστορικο|προηγουμεν.*|παλαι.*|οικογενειακ.*"
)
_DEATH = (
    "death|deaths|dth|died|dead|deceased|mortality|expired|alive|survived|survival|exitus"
    "|θανατο(?:ς|υ)|απεβιωσε|θνητοτητα|επιβιωση"
)
_ENDPOINT = re.compile(
    f"({_DEATH})(at)?|outcomes?|endpoints?|event|macc?e|readmi(t|tted|ssion)|censored"
    "|vitalstatus|εκβαση|επανεισαγωγη"
)
_EVENT = re.compile(
    f"{_ENDPOINT.pattern}|a?mi|n?stemi|(myocardial)?infarction|reinfarction|pci|ptca|cabg|bypass"
    "|stroke|strk|chd|cvd|revasc.*|recurrence|relapse|rehospitali[sz]ation|εμφραγμα|οεμ"
)
_AFTER_BASELINE = re.compile(
    r"\d+(d|days?|m|months?|y|yrs?|years?)|(one|five|ten)years?|inhospital|incident|^new|^post"
)
_CLASS_NAMES = ("class", "target", "label", "outcome", "event", "status", "diagnosis")
_TIME = "time|days|months|weeks|years|yrs"
_FOLLOW_UP = re.compile(
    f"time({_TIME})?|(length|duration|{_TIME})?(of|to)?(last)?"
    f"(followup|followed|fup?|surv|(overall)?survival|censor(ing)?)(in)?(duration|period|{_TIME})*"
    "|.*(παρακολουθηση|επιβιωση).*"
    f"|(os|pfs|dfs|observation|event)({_TIME})+|lenfol|(person|patient)({_TIME})"
    f"|({_TIME})(atrisk|instudy)|ageat(event|outcome|endpoint)"
)
_AT_FOLLOW_UP = re.compile(r"(?<!\b5 )\b(fup?|f u|follow ?up)\b")
_UNIT = re.compile(r"\((d|m|mo|mths|y)\)$", re.I)
_LENGTH_OF_STAY = re.compile(f"(hospital|icu)?(los|lengthofstay|stay)(in)?({_TIME})?|.*νοσηλειας")
_TIME_TO_EVENT = re.compile(f"(?:{_TIME})(?:to|until)?(.+?)(?:{_TIME})?|(.+?)(?:{_TIME})+")
_MAX_LABELS_CHECKED = 40
_MIN_ENDPOINT_GROUP_SIZE = 3
"""This many time columns that abbreviate the names of binary columns rule out a coincidence."""


class Role(StrEnum):
    PREDICTOR = "predictor"
    CLASS = "class"
    IDENTIFIER = "identifier"
    DATE = "date"
    TEXT = "free text"
    FOLLOW_UP = "follow-up time"
    OUTCOME = "other outcome"
    COMPARATOR = "comparator"
    UNCODED = "not coded"
    REMOVED = "removed"


def assign_roles(
    state: PipelineState, data_config: DataConfig, patient_id: str | None, is_class_declared: bool
) -> dict[str, Role]:
    """Return each column's role, in column order. `data_config` overrides the detected roles."""
    table = state.table
    outcomes, times = find_endpoints(
        table.columns,
        data_config.class_,
        (*state.outcomes, *data_config.outcomes),
        is_class_declared,
    )
    overrides = (
        dict.fromkeys(data_config.restore, Role.PREDICTOR)
        | dict.fromkeys(data_config.outcomes, Role.OUTCOME)
        | dict.fromkeys(data_config.remove, Role.REMOVED)
    )
    uncoded_names = set(state.excluded_columns)

    def detect_role(column: Column) -> Role:
        # Use the unfiltered table: the ages of a small subgroup can resemble row numbers.
        is_original = column.name in state.original
        if column.name == patient_id or (
            is_original and detect_identifier_level(state.original[column.name])
        ):
            return Role.IDENTIFIER
        if _is_date_column(column):
            return Role.DATE
        if is_free_text(column):
            return Role.TEXT
        if column.name in times:
            return Role.FOLLOW_UP
        if column.name in outcomes:
            return Role.OUTCOME
        return Role.UNCODED if column.name in uncoded_names else Role.PREDICTOR

    return {
        column.name: Role.CLASS
        if column.name == data_config.class_
        else overrides.get(column.name) or detect_role(column)
        for column in table.columns
    }


def is_class_like_name(name: str) -> bool:
    normalized_name = "".join(split_words(name))
    return (
        normalized_name in (*_CLASS_NAMES, "dx")
        or normalized_name.startswith("heartdis")
        or _is_endpoint_name(name)
    )


def is_death_name(name: str) -> bool:
    return bool(re.search(_DEATH, "".join(split_words(name)))) and not _is_history(name)


def find_endpoints(
    columns: Sequence[Column],
    class_: str | None,
    known_outcomes: Collection[str],
    is_class_declared: bool,
) -> tuple[set[str], set[str]]:
    """Return the names of the outcomes, including `known_outcomes`, and of the follow-up times.

    `is_class_declared` means that the file's author specified the class and chose its predictors.
    """
    flags = [column.name for column in columns if _is_binary(column)]
    times, outcomes = _find_follow_up_times(columns, flags)
    outcomes.update(known_outcomes)
    for column in columns:
        name = "".join(split_words(column.name))
        if name in _CLASS_NAMES:
            is_unambiguous = name in ("target", "outcome", "event") and not is_class_declared
            has_endpoint_name = is_unambiguous or (column is columns[-1] and name != "diagnosis")
        else:
            has_endpoint_name = _is_endpoint_name(column.name) or (
                not is_class_declared and _has_death_label(column)
            )
        if has_endpoint_name and column.name not in times and is_likely_class(column):
            outcomes.add(column.name)
        elif has_endpoint_name and column.type is ColumnType.NUMERIC and re.search(_DEATH, name):
            times.add(column.name)
    if class_ is not None and is_end_of_stay_outcome(class_):
        times.update(
            c.name for c in columns if _LENGTH_OF_STAY.fullmatch("".join(split_words(c.name)))
        )

    # Outcome columns are usually adjacent; elsewhere the same keywords denote medical history.
    flag_set = set(flags)
    names = [column.name for column in columns]
    for is_event, neighbours in groupby(
        names, lambda name: name in flag_set and is_event_name(name)
    ):
        run = list(neighbours)
        if is_event and len(run) > 1 and (class_ in run or run[-1] == names[-1]):
            outcomes.update(run)
    for is_flag, neighbours in groupby(names, flag_set.__contains__):
        run = list(neighbours)
        outcome_indices = [
            index for index, name in enumerate(run) if name in outcomes - set(known_outcomes)
        ]
        if (
            is_flag
            and len(outcome_indices) >= _MIN_ENDPOINT_GROUP_SIZE
            and 2 * len(outcome_indices) > outcome_indices[-1] - outcome_indices[0]
        ):
            outcomes.update(
                name
                for name in run[outcome_indices[0] : outcome_indices[-1]]
                if not _is_history(name)
            )
    return outcomes, times


def _is_date_column(column: Column) -> bool:
    """Return whether `column` holds dates, including day numbers and unrecognised formats."""
    if column.type is ColumnType.DATE:
        return True
    words = set(split_words(column.name))
    date_words = words & {
        "date",
        "dob",
        "birthdate",
        "datetime",
        "timestamp",
        "fecha",
        "datum",
        "ημερομηνια",
    }
    return (
        bool(date_words)
        and len(column.levels) > _MONTHS_PER_YEAR
        and not words & {"age", "at", "days"}
    )


def _has_death_label(column: Column) -> bool:
    """Return whether a label denotes death, such as "Expired" in a discharge destination."""
    return (
        column.type is ColumnType.NOMINAL
        and not _is_history(column.name)
        and any(
            re.fullmatch(_DEATH, "".join(split_words(label)))
            for label in column.levels[:_MAX_LABELS_CHECKED]
        )
    )


def is_end_of_stay_outcome(class_: str) -> bool:
    """Return whether `class_` is an in-hospital event or a death with no stated period.

    The length of stay is known before a readmission or a one-year event, but not before these.
    """
    name = "".join(split_words(class_))
    return "inhosp" in name or bool(re.search(_DEATH, name) and not _AFTER_BASELINE.search(name))


def _find_follow_up_times(
    columns: Sequence[Column], flags: Sequence[str]
) -> tuple[set[str], set[str]]:
    """Return the follow-up time columns and the binary columns of the corresponding events."""
    index_by_name = {column.name: index for index, column in enumerate(columns)}
    times, flag_by_time = set(), {}
    for column in columns:
        if column.type is not ColumnType.NUMERIC or len(column.levels) < 3:
            continue
        name = "".join(split_words(_UNIT.sub("", column.name)))
        if _FOLLOW_UP.fullmatch(name) or _is_recorded_at_follow_up(column.name):
            times.add(column.name)
        elif not _is_history(column.name) and (match := _TIME_TO_EVENT.fullmatch(name)):
            stem = match[1] or match[2]
            # "Bypass time" is the duration of an operation.
            if _EVENT.fullmatch(stem) and match[2] != "bypass":
                times.add(column.name)
            # "Smoking years" next to "smoking" is an exposure; "time to" is a time to event.
            if column.name in times or name.startswith("time") or "to" in split_words(column.name):
                matching_flags = [
                    flag for flag in flags if not _is_history(flag) and is_abbreviation(stem, flag)
                ]
                flag_by_time[column.name] = min(
                    matching_flags,
                    key=lambda flag: abs(index_by_name[flag] - index_by_name[column.name]),
                    default="",
                )
    if (
        sum(map(bool, flag_by_time.values())) >= _MIN_ENDPOINT_GROUP_SIZE
        and times & flag_by_time.keys()
    ):
        prefixes = {time[:4].casefold() for time in times & flag_by_time.keys()}
        times.update(time for time in flag_by_time if time[:4].casefold() in prefixes)
    return times, {flag for time, flag in flag_by_time.items() if flag and time in times}


def is_abbreviation(stem: str, flag: str) -> bool:
    name = "".join(split_words(flag))
    is_affix = name.startswith(stem) or name.endswith(stem)
    return is_affix or (len(stem) >= 3 and bool(re.match(".*".join(stem), name)))


def _is_binary(column: Column) -> bool:
    return len(column.levels) == 2 or bool(
        column.type is ColumnType.NOMINAL and np.count_nonzero(column.level_counts) == 2
    )


@lru_cache(maxsize=8192)
def _is_history(name: str) -> bool:
    return any(_HISTORY.fullmatch(word) for word in split_words(name))


@lru_cache(maxsize=8192)
def is_event_name(name: str) -> bool:
    words = split_words(name)
    return not _is_history(name) and any(map(_EVENT.fullmatch, (*words, "".join(words))))


@lru_cache(maxsize=8192)
def _is_endpoint_name(name: str) -> bool:
    """Return whether `name` can only denote an outcome: a death, "event" or a timed event."""
    words = split_words(name)
    if is_event_name(name) and _AFTER_BASELINE.search("".join(words)):
        return not {"last", "within", "recent", "ago"} & set(words)
    has_endpoint_name = any(map(_ENDPOINT.fullmatch, (*words, "".join(words))))
    return (has_endpoint_name and not _is_history(name)) or _is_recorded_at_follow_up(name)


def _is_recorded_at_follow_up(name: str) -> bool:
    """Return whether `name` denotes a value recorded at follow-up, and so unknown at baseline.

    The drug 5-FU does not match.
    """
    return bool(_AT_FOLLOW_UP.search(" ".join(split_words(name)))) and not _is_history(name)
