"""Settling a time-to-event question: the time, its unit, the competing event and the patients."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import replace
from typing import TypeVar

import numpy as np

from cardiorules.data.column import MISSING, Column
from cardiorules.data.dataset import Dataset
from cardiorules.data.follow_up import UNITS_PER_YEAR
from cardiorules.data.notice import Notice, NoticeFix, format_count, format_quoted_list
from cardiorules.data.schema import ColumnType
from cardiorules.data.survival_outcome import SurvivalOutcome
from cardiorules.errors import UserError
from cardiorules.preprocessing.class_detection import is_likely_class
from cardiorules.preprocessing.config import DataConfig
from cardiorules.preprocessing.follow_up import (
    LATER_ROW_REASON,
    Endpoint,
    FollowUpColumns,
    select_first_rows,
)
from cardiorules.preprocessing.inferred_roles import TimeKind, find_outcome_time
from cardiorules.preprocessing.labels import match_levels, split_words, to_nominal
from cardiorules.preprocessing.outcome_detection import infer_event
from cardiorules.preprocessing.questions import Answer, Question, Topic
from cardiorules.preprocessing.resolved import ResolvedData
from cardiorules.preprocessing.roles import Role, find_endpoints, is_death_name
from cardiorules.preprocessing.vocabulary import translate_keywords
from cardiorules.stats.concordance import Concordance
from cardiorules.stats.survival import CENSORED, COMPETING

_Resolved = TypeVar("_Resolved", bound=ResolvedData)

_UNIT_PATTERNS = {
    "days": r"days|\b(day|d)$",
    "months": r"months|\b(month|mos?|mths|m)$",
    "years": r"years|yrs|\b(year|yr|y)$",
    "weeks": r"weeks|\b(week|wks?)$",
    "hours": r"hours|\b(hour|hrs|h)$",
}
_CENSORED_LABEL = re.compile(r"0|c|.*\b(censored|alive|living|survived|none|no|lost|free)\b.*")
_MAX_MONTHS = 600
_MAX_AGE = 110
_MIN_TIMED_FRACTION = 0.5
"""Of the rows without the event, for a column to hold their follow-up."""
_MIN_CONCORDANCE_GAP = 0.1
"""By which another outcome must fit a sole time column better for the time to be its own."""
_MIN_PREVALENT_COUNT = 3
_MIN_PREVALENT_FRACTION = 0.9


def apply_follow_up(resolved: _Resolved) -> _Resolved:
    """Return `resolved` as a time-to-event question if it is one, with one row for each patient."""
    config = resolved.data_config
    time_names = find_time_names(resolved)
    if not time_names or resolved.outcome is None or resolved.event is None:
        return resolved
    event = Endpoint(resolved.outcome.name, (resolved.outcome.levels[resolved.event],), time_names)
    first_rows = select_first_rows(resolved.state, resolved.patient_id)
    columns = FollowUpColumns(
        event,
        _find_competing_event(resolved, event),
        *_find_unit(first_rows.table, event, config.time_unit),
        _has_prevalent_cases(first_rows.table, event),
    )
    state = columns.filter_rows(first_rows)
    outcome = resolved.outcome
    if state.row_indices is not None:
        earlier, kept = resolved.state.row_indices, state.row_indices
        outcome = outcome.take(kept if earlier is None else np.searchsorted(earlier, kept))
    roles = dict(resolved.roles)
    for endpoint in filter(None, (columns.competing, event)):
        roles |= {endpoint.status: Role.OUTCOME} | dict.fromkeys(
            endpoint.time_names, Role.FOLLOW_UP
        )
    return replace(
        resolved,
        state=state,
        outcome=outcome,
        roles=roles | {event.status: Role.CLASS},
        data_config=replace(config, time=",".join(time_names)),
        follow_up_columns=columns,
    )


def find_time_names(resolved: ResolvedData) -> tuple[str, ...]:
    """Return the columns that give the time of the class: those requested, or else the default."""
    config, outcome = resolved.data_config, resolved.outcome
    if outcome is None or config.time == "":
        return ()
    if config.time is not None:
        return _validate_time(resolved, config.time)
    is_requested = config.horizon is not None or bool(config.competing)
    if config.legacy_roles and not is_requested:
        return ()
    name = _find_own_time(resolved)
    if name is None or not _has_censoring_times(resolved, (name,)):
        return ()
    is_status = np.count_nonzero(outcome.level_counts) <= 2 or _list_censored_labels(outcome)
    return (name,) if is_status or is_requested else ()


def find_event_question(resolved: ResolvedData) -> Question | None:
    """Return the question of which status is the event, if there is a time and it is open."""
    outcome = resolved.outcome
    if outcome is None or resolved.event is not None or not (names := find_time_names(resolved)):
        return None
    labels = outcome.levels[outcome.level_counts > 0].tolist()
    if len(labels) < 2:
        return None
    answers = [
        Answer(
            NoticeFix(f"{label} is the event", DataConfig.with_event, (label,)), f"--event {label}"
        )
        for label in labels
        if label not in _list_censored_labels(outcome)
    ]
    answers.append(Answer(NoticeFix("Ignore the time", DataConfig.with_time, ("",)), "--time ''"))
    evidence = f"{outcome.name} has {len(labels)} values, and {names[-1]} gives their time."
    prompt = "Which is the event? Any other that ends the follow-up competes with it."
    return Question(Topic.EVENT, (outcome.name,), evidence, prompt, tuple(answers))


def iter_follow_up_notices(resolved: ResolvedData) -> Iterator[Notice]:
    """Yield the counts of rows left out of a time-to-event study, and what was assumed."""
    columns = resolved.follow_up_columns
    if columns is None:
        return
    for reason, row_count in resolved.state.exclusions:
        scope = " Predictors that change over time are not modelled." * (reason == LATER_ROW_REASON)
        yield Notice(f"Left out: {format_count(row_count, 'row')} ({reason}).{scope}")
    if columns.unit is None or columns.is_unit_guessed:
        fixes = tuple(
            NoticeFix(f"In {unit}", DataConfig.with_time_unit, (unit,))
            for unit in ("days", "months", "years")
            if unit != columns.unit
        )
        guess = f", and its values suggest {columns.unit}" if columns.unit else ""
        yield Notice(
            f"{columns.time_name} does not state its unit{guess}.", columns.time_name, fixes
        )
    if resolved.cohort_error is None:
        outcome = resolved.cohort.outcome
        assert isinstance(outcome, SurvivalOutcome)
        if (~outcome.known_mask & (outcome.causes != CENSORED)).any():
            yield Notice(
                "In one group of patients nobody is followed to "
                f"{outcome.follow_up.format_time(outcome.horizon)}, so no risk by then can be "
                "checked for them, and the scores leave them out. Choose an earlier horizon.",
                is_serious=True,
            )


def _validate_time(resolved: ResolvedData, time: str) -> tuple[str, ...]:
    table = resolved.table
    names = (time,) if time in table else tuple(name.strip() for name in time.split(","))
    is_date = [table[name].type is ColumnType.DATE for name in names]
    if resolved.data_config.class_ in names:
        raise UserError(f"“{resolved.data_config.class_}” cannot be both the outcome and its time.")
    if len(names) == 1 and is_date[0]:
        raise UserError(
            f"“{time}” holds dates. Give the start and the end, as in --time START,{time}."
        )
    if any(is_date) and not all(is_date):
        raise UserError(
            f"A time from dates needs a date in each column, and “{names[is_date.index(False)]}” "
            "is not read as dates."
        )
    if not _has_censoring_times(resolved, names):
        raise UserError(
            f"{format_quoted_list(names)} must give a number above 0 for the patients without the "
            "event too: how long they were followed. Most have none. Choose another time, or none."
        )
    return names


def _has_censoring_times(resolved: ResolvedData, names: tuple[str, ...]) -> bool:
    outcome = resolved.outcome
    assert outcome is not None
    has_time = Endpoint(outcome.name, (), names).read_times(resolved.table) > 0
    has_time = has_time[(outcome.codes != resolved.event) & (outcome.codes != MISSING)]
    return not len(has_time) or bool(has_time.mean() >= _MIN_TIMED_FRACTION)


def _find_own_time(resolved: ResolvedData) -> str | None:
    """Return the follow-up time of the class, unless it belongs to another outcome."""
    time, table, outcome = find_outcome_time(resolved), resolved.table, resolved.outcome
    if time is None or time.kind is not TimeKind.FOLLOW_UP or outcome is None:
        return None
    others = [table[name] for name in resolved.get_column_names(Role.OUTCOME)]
    if time.is_paired or not others:
        return time.name
    endpoints = find_endpoints(table.columns, None, (), False)[0]
    if outcome.name not in (*endpoints, *resolved.state.outcomes, table.column_names[-1]):
        return None
    is_timed_death = re.search(r"\d|hosp", outcome.name.lower())
    if len(resolved.get_column_names(Role.FOLLOW_UP)) > 1 or (
        is_death_name(outcome.name) and not is_timed_death
    ):
        return time.name
    times = np.nan_to_num(table[time.name].to_numbers()).clip(0)

    def compute_concordance(status: Column, event: int | None) -> float:
        """Return the chance that a row with the event has a shorter time than one without."""
        has_event = status.codes == event
        return Concordance.from_rows(1.0 - has_event, has_event, -times).value

    limit = compute_concordance(outcome, resolved.event) + _MIN_CONCORDANCE_GAP
    statuses = map(_resolve_status, filter(is_likely_class, others))
    return None if any(compute_concordance(*status) > limit for status in statuses) else time.name


def _resolve_status(column: Column) -> tuple[Column, int | None]:
    status = column if column.type is ColumnType.NOMINAL else to_nominal(column)
    return status, infer_event(status)[0]


def _list_censored_labels(status: Column) -> list[str]:
    return [
        label for label in status.levels if _CENSORED_LABEL.fullmatch(translate_keywords(label))
    ]


def _find_competing_event(resolved: ResolvedData, event: Endpoint) -> Endpoint | None:
    """Return the requested competing event. The default is any other status, or else death."""
    requested, status, table = resolved.data_config.competing, resolved.outcome, resolved.table
    assert status is not None
    labels = [x for x in status.levels[status.level_counts > 0] if x not in event.labels]
    if requested == "":
        return None
    if requested is not None:
        is_requested = match_levels(status, [requested], strict=False)
        if requested in table and not is_requested.any():
            return _build_other_endpoint(resolved, requested, event)
        if not (matches := tuple(x for x in status.levels[is_requested] if x in labels)):
            raise UserError(
                f"The competing event cannot be “{requested}”. Choose another value of "
                f"“{status.name}” ({format_quoted_list(labels, 'or')}), or an outcome’s column."
            )
        return replace(event, labels=matches)
    censored_labels = set(_list_censored_labels(status)).intersection(labels)
    if len(labels) > 1 and censored_labels and censored_labels != set(labels):
        return replace(event, labels=tuple(x for x in labels if x not in censored_labels))
    deaths = []
    for name in filter(is_death_name, resolved.get_column_names(Role.OUTCOME)):
        if np.count_nonzero(table[name].level_counts) == 2:
            death = _build_other_endpoint(resolved, name, event)
            causes = FollowUpColumns(event, death, None, False).read_causes(table)[1]
            deaths.append((np.count_nonzero(causes == COMPETING), death))
    count, competing = max(deaths, key=lambda item: item[0], default=(0, None))
    return competing if count else None


def _build_other_endpoint(resolved: ResolvedData, name: str, event: Endpoint) -> Endpoint:
    """Return the endpoint in column `name`. Without a time of its own, it has that of `event`."""
    column = resolved.table[name]
    status, code = _resolve_status(column) if is_likely_class(column) else (column, None)
    if code is None or name == event.status:
        raise UserError(
            f"“{name}” cannot be the competing event: that needs another outcome with two values."
        )
    roles = resolved.roles | {event.status: Role.OUTCOME, name: Role.CLASS}
    time = find_outcome_time(replace(resolved, outcome=status, event=code, roles=roles))
    has_own_time = time is not None and time.kind is not TimeKind.LENGTH_OF_STAY
    time_names = (time.name,) if time and has_own_time else event.time_names
    return Endpoint(name, (status.levels[code],), time_names)


def _find_unit(table: Dataset, event: Endpoint, requested: str | None) -> tuple[str | None, bool]:
    """Return the unit of the time, and whether it was guessed from the values."""
    column = table[event.time_names[0]]
    if column.type is ColumnType.DATE:
        if requested not in (None, "days"):
            raise UserError(f"A time from dates is in days, so its unit cannot be {requested}.")
        return "days", False
    if requested is not None:
        return requested, False
    for text in (column.name, column.attribute.label):
        for unit, pattern in _UNIT_PATTERNS.items():
            if re.search(pattern, translate_keywords(text)):
                return unit, False
    times = np.nan_to_num(event.read_times(table))
    is_too_long = times > _MAX_MONTHS
    for age in table.columns:
        if age.type is ColumnType.NUMERIC and list(split_words(age.name)) == ["age"]:
            is_too_long |= age.to_numbers() + times / UNITS_PER_YEAR["months"] > _MAX_AGE
    # A single stray value does not decide it.
    return ("days", True) if np.count_nonzero(is_too_long) > 1 else (None, False)


def _has_prevalent_cases(table: Dataset, event: Endpoint) -> bool:
    """Return whether most events at time 0 are marked by a binary column, such as prior disease."""
    is_immediate = event.match_rows(table) & (event.read_times(table) <= 0)
    if np.count_nonzero(is_immediate) < _MIN_PREVALENT_COUNT:
        return False
    is_explained = np.zeros(len(table), np.bool_)
    for column in table.columns:
        if column.name != event.status and np.count_nonzero(column.level_counts) == 2:
            for code in np.flatnonzero(column.level_counts):
                is_marked = column.codes == code
                hits = np.count_nonzero(is_marked & is_immediate)
                if hits >= max(_MIN_PREVALENT_COUNT, _MIN_PREVALENT_FRACTION * is_marked.sum()):
                    is_explained |= is_marked
    return bool(is_explained[is_immediate].mean() > 0.5)
