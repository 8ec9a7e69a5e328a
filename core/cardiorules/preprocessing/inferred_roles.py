"""Roles that follow from variable labels, other languages and values, beyond English names."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from enum import Enum, auto

import numpy as np

from cardiorules.data.column import Column
from cardiorules.data.dataset import Dataset
from cardiorules.data.notice import Notice, NoticeFix
from cardiorules.data.schema import ColumnType, DeclaredRole
from cardiorules.preprocessing.config import DataConfig
from cardiorules.preprocessing.date_serials import has_date_serials
from cardiorules.preprocessing.durations import (
    compute_auc,
    has_follow_up_shape,
    is_shortened_by_event,
)
from cardiorules.preprocessing.identifiers import count_repeated_rows, detect_identifier_level
from cardiorules.preprocessing.labels import split_words, to_nominal
from cardiorules.preprocessing.patient_groups import assign_patient_groups, find_patient_id
from cardiorules.preprocessing.repeated_rows import find_identifiers_by_shape, is_visit_number
from cardiorules.preprocessing.resolved import ResolvedData
from cardiorules.preprocessing.roles import (
    Role,
    find_endpoints,
    is_abbreviation,
    is_end_of_stay_outcome,
)
from cardiorules.preprocessing.steps.base import PipelineState
from cardiorules.preprocessing.steps.values import ChangeType
from cardiorules.preprocessing.vocabulary import translate_keywords

_TIME_WORD = "(time|duration|days?|weeks|months|years|in)"
_BARE_TIME = re.compile(f"({_TIME_WORD} ?)+|t|dur")
_EVENT_TIME = re.compile("tte|ttd|aval")
_STAY = re.compile(r"\b(stay|los|(hospital|icu) days|days in (hospital|icu)|νοσηλειας)\b")
_FOLLOW_UP = re.compile(r"follow ?up|\bfup?\b|futime|surv|lenfol|observ|censor|παρακολουθηση")
_TIME_UNIT = re.compile("time|duration|length|len|day|week|month|year|yrs|to")
_VISIT = re.compile(
    "(no?|nr|num|numero)?(visit|period|exam|examination|wave|round|cycle|timepoint)"
    "(no|nr|num|number|nummer)?"
)
_CATEGORY_CODE = re.compile(
    "(study)?(centre|region|country|ward|surgeon|operator|physician|race|ethnicity)"
    "(id|code|no|nr|number)?|hospital(id|code)"
)
_MAX_CODE_COUNT = 60


class TimeKind(Enum):
    FOLLOW_UP = auto()
    """The time to the event, or to censoring in rows without it."""
    LENGTH_OF_STAY = auto()
    EVENT_ONLY = auto()
    """Recorded only in rows with the event, so there is no censoring time."""


@dataclass(frozen=True)
class OutcomeTime:
    """The column that holds the time of the class."""

    name: str
    kind: TimeKind
    is_paired: bool = False
    """Whether its name abbreviates that of the class."""


def convert_category_codes(state: PipelineState, data_config: DataConfig) -> PipelineState:
    """Make nominal the integer columns named as codes, such as a centre, unless a step uses one."""
    step_columns = {getattr(step, "column", None) for step in data_config.steps}
    for column in state.original.columns:
        if (
            column.type is not ColumnType.NUMERIC
            or not 3 <= len(column.levels) <= min(_MAX_CODE_COUNT, len(column) / 5)
            or column.name in step_columns
            or column.name not in state.table
            or (column.levels % 1).any()
            or not any(_CATEGORY_CODE.fullmatch(n.replace(" ", "")) for n in _list_names(column))
        ):
            continue
        nominal = to_nominal(column)
        fix = NoticeFix(
            "Treat as a number", DataConfig.with_steps, (ChangeType(column.name, "numeric"),)
        )
        text = f"{column.name} holds codes, so it is treated as categories and not as a quantity."
        state = replace(
            state.with_column(
                nominal if state.row_indices is None else nominal.take(state.row_indices)
            ),
            original=state.original.with_columns(nominal),
            notices=(*state.notices, Notice(text, column.name, (fix,))),
        )
    return state


def infer_roles(resolved: ResolvedData, is_class_declared: bool) -> dict[str, Role]:
    """Return `resolved.roles` with more columns excluded. No column becomes a predictor."""
    roles, restored = dict(resolved.roles), resolved.data_config.restore
    for name, role in _iter_inferred_roles(resolved, is_class_declared):
        if roles.get(name) is Role.PREDICTOR and name not in restored:
            roles[name] = role
    for name in resolved.data_config.outcomes:
        if roles.get(name) is Role.OUTCOME and _test_duration(resolved, name, has_follow_up_shape):
            roles[name] = Role.FOLLOW_UP
    return roles


def find_outcome_time(resolved: ResolvedData) -> OutcomeTime | None:
    """Return the excluded time column that belongs to the class, if there is one."""
    if resolved.outcome is None:
        return None
    class_name, candidates = resolved.outcome.name, []
    other_outcomes = resolved.get_column_names(Role.OUTCOME)
    for name in resolved.get_column_names(Role.FOLLOW_UP):
        column = resolved.table[name]
        if column.type is not ColumnType.NUMERIC:
            continue
        title = " ".join(_list_names(column))
        table = resolved.screen.tabulate_events(column)
        stem = re.sub("time|days|months|weeks|years|^to|until", "", "".join(split_words(name)))
        stem = stem.removeprefix("to")
        is_paired = bool(stem) and is_abbreviation(stem, class_name)
        is_shortened = is_shortened_by_event(column.levels, table[1:])
        is_generic = not stem or bool(_FOLLOW_UP.search(title) and _TIME_UNIT.search(title))
        is_foreign = bool(stem) and any(is_abbreviation(stem, n) for n in other_outcomes)
        other_count, event_count = table[1:].sum(axis=0)
        if _STAY.search(title):
            kind = TimeKind.LENGTH_OF_STAY
        elif event_count and other_count <= 0.05 * table[:, 0].sum():
            kind = TimeKind.EVENT_ONLY
        elif is_paired or (
            not is_foreign
            and (is_generic or _EVENT_TIME.fullmatch(stem) or is_shortened)
            and (is_generic or not _FOLLOW_UP.search(title) or title.replace(" ", "").isalpha())
        ):
            kind = TimeKind.FOLLOW_UP
        else:
            continue
        auc = compute_auc(table[1:])
        rank = (kind is TimeKind.FOLLOW_UP, is_paired, is_generic and is_shortened, auc)
        candidates.append((rank, OutcomeTime(name, kind, is_paired)))
    return max(candidates, key=lambda candidate: candidate[0])[1] if candidates else None


def _list_names(column: Column) -> list[str]:
    texts = (column.name, column.attribute.label)
    return [translate_keywords(text) for text in texts if text]


def _test_duration(resolved: ResolvedData, name: str, test: Callable[..., bool]) -> bool:
    column = resolved.table[name]
    return (
        resolved.outcome is not None
        and column.type is ColumnType.NUMERIC
        and test(column.levels, resolved.screen.tabulate_events(column)[1:])
    )


def _iter_inferred_roles(
    resolved: ResolvedData, is_class_declared: bool
) -> Iterator[tuple[str, Role]]:
    original = resolved.state.original
    yield from ((column.name, Role.DATE) for column in original.columns if has_date_serials(column))
    for name in find_identifiers_by_shape(original):
        # Beside a known identifier, a repeated number is a baseline measurement.
        if original[name].type is not ColumnType.NUMERIC or not has_repeating_named_id(original):
            yield name, Role.IDENTIFIER
    yield from _iter_alias_roles(resolved, is_class_declared)
    for attribute in resolved.table.schema:
        if attribute.declared_role is not None:
            is_meta = attribute.declared_role is DeclaredRole.META
            yield attribute.name, Role.REMOVED if is_meta else Role.OUTCOME
    class_names = [] if resolved.outcome is None else _list_names(resolved.outcome)
    for name in resolved.get_column_names(Role.PREDICTOR):
        column = resolved.table[name]
        for text in _list_names(column):
            is_numeric = column.type is ColumnType.NUMERIC and len(column.levels) > 2
            if is_numeric and (
                (_EVENT_TIME.fullmatch(text) and (text != "aval" or "CNSR" in resolved.table))
                or (_STAY.search(text) and any(map(is_end_of_stay_outcome, class_names)))
                or (
                    (_BARE_TIME.fullmatch(text) or _STAY.search(text))
                    and text not in ("years", "t")
                    and _test_duration(resolved, name, is_shortened_by_event)
                )
            ):
                yield name, Role.FOLLOW_UP
            elif _VISIT.fullmatch(text.replace(" ", "")) and _is_original_visit_number(
                resolved, name
            ):
                yield name, Role.IDENTIFIER


def has_repeating_named_id(data: Dataset) -> bool:
    name = find_patient_id(data)
    return name is not None and count_repeated_rows(data[name]) > 0


def _is_original_visit_number(resolved: ResolvedData, name: str) -> bool:
    """Test the unfiltered table, since a study may keep only one row of each patient."""
    original = resolved.state.original
    if resolved.patient_id is None or name not in original:
        return False
    groups = assign_patient_groups(original[resolved.patient_id], None)
    return groups is not None and is_visit_number(original[name], groups)


def has_visit_shape(resolved: ResolvedData, column: Column) -> bool:
    """Return whether `column` of `resolved.table` numbers the rows of each patient."""
    if resolved.patient_id is None or resolved.groups is None:
        return False
    if resolved.outcome is not None and resolved.outcome.missing_count:
        column = column.take(np.flatnonzero(resolved.outcome.codes >= 0))
    return is_visit_number(column, resolved.groups)


def _iter_alias_roles(
    resolved: ResolvedData, is_class_declared: bool
) -> Iterator[tuple[str, Role]]:
    """Apply the rules for English names to translated names, labels and group headings."""
    columns = resolved.table.columns
    alias_lists = dict.fromkeys(
        (
            tuple(column.name for column in columns),
            tuple(column.attribute.display_name for column in columns),
            tuple(f"{c.attribute.heading} {c.attribute.display_name}".strip() for c in columns),
        )
    )
    for texts in alias_lists:
        aliased = list(map(_rename_column, columns, texts))
        if all(alias is column for alias, column in zip(aliased, columns, strict=True)):
            continue
        pairs = list(zip(columns, aliased, strict=True))
        class_alias = next(
            (a.name for c, a in pairs if c.name == resolved.data_config.class_), None
        )
        outcomes, times = find_endpoints(aliased, class_alias, (), is_class_declared)
        for column, alias in pairs:
            if alias.name in times:
                yield column.name, Role.FOLLOW_UP
            elif alias.name in outcomes:
                yield column.name, Role.OUTCOME
            elif alias is not column and column.attribute.label and detect_identifier_level(alias):
                yield column.name, Role.IDENTIFIER


def _rename_column(column: Column, text: str) -> Column:
    """Return `column` named by the translation of `text`, or itself if the words are the same."""
    alias = translate_keywords(text)
    if alias == " ".join(split_words(column.name)):
        return column
    return replace(column, attribute=replace(column.attribute, name=alias))
