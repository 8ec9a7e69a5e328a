"""Questions about what a file cannot settle: the class, the event and what was known beforehand.

Each answer is a change to the `DataConfig`, so it is logged and replayed like any other option.
"""

from __future__ import annotations

import json
import re
import shlex
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from enum import StrEnum

import numpy as np

from cardiorules.data.column import Column
from cardiorules.data.notice import Notice, NoticeFix, format_count, format_list
from cardiorules.data.schema import ColumnType
from cardiorules.preprocessing.config import DataConfig
from cardiorules.preprocessing.inferred_roles import has_visit_shape
from cardiorules.preprocessing.labels import parse_yes_no
from cardiorules.preprocessing.leakage import Leak, LeakKind, is_baseline_factor
from cardiorules.preprocessing.outcome_detection import (
    infer_event,
    is_class_doubtful,
    rank_class_name,
)
from cardiorules.preprocessing.resolved import ResolvedData
from cardiorules.preprocessing.roles import Role
from cardiorules.preprocessing.steps.serialization import parse_step

AFTERWARDS_LABEL = "Known only afterwards"
_BEFOREHAND_LABEL = "Known beforehand"
_MAX_SERIES_LENGTH = 8
_MIN_BLOCK_LEAK_COUNT, _MIN_BLOCK_LEAK_FRACTION = 3, 0.25
_MIN_CODE_COUNT, _MAX_CODE_COUNT = 5, 30


class Topic(StrEnum):
    CLASS = "class"
    BLANKS = "blanks"
    EVENT = "event"
    TIMING = "timing"
    BLOCK = "block"
    TYPE = "type"

    @property
    def defines_outcome(self) -> bool:
        """Whether the answer determines which other questions arise."""
        return self in (Topic.CLASS, Topic.BLANKS, Topic.EVENT)


@dataclass(frozen=True)
class Answer:
    fix: NoticeFix
    option: str
    """The command-line option that gives this answer, or "" if none is needed."""


@dataclass(frozen=True)
class Question:
    topic: Topic
    columns: tuple[str, ...]
    evidence: str
    prompt: str
    answers: tuple[Answer, ...]
    """The safest or likeliest answer is first."""

    @property
    def text(self) -> str:
        return f"{self.evidence} {self.prompt}"

    def to_notice(self) -> Notice:
        fixes = tuple(answer.fix for answer in self.answers[:3] if answer.option)
        return Notice(self.text, next(iter(self.columns), None), fixes, is_serious=True)


def find_questions(resolved: ResolvedData, requested: DataConfig) -> tuple[Question, ...]:
    """Return the questions that `requested` leaves open.

    A question about the outcome is returned alone, since the others depend on its answer.
    """
    if question := next(_iter_outcome_questions(resolved, requested), None):
        return (question,)
    return find_predictor_questions(resolved)


def find_predictor_questions(resolved: ResolvedData) -> tuple[Question, ...]:
    if resolved.outcome is None:
        return ()
    restored = set(resolved.data_config.restore)
    names = [n for n in resolved.get_column_names(Role.PREDICTOR) if n not in restored]
    leaks = {
        name: leak
        for name in names
        # A risk factor that the file gives for every row has only masked codes, not later gaps.
        if not (
            is_baseline_factor(name)
            and name in resolved.data
            and not resolved.data[name].missing_count
        )
        and (leak := resolved.screen.find_leak(resolved.table[name]))
    }
    questions = list(_iter_leak_questions(leaks, names))
    asked_names = {name for question in questions for name in question.columns}
    questions += _iter_block_questions(resolved, asked_names, names)
    for column in (resolved.table[name] for name in names if name not in asked_names):
        if has_visit_shape(resolved, column):
            evidence = f"{column.name} never repeats within a patient, like a visit number."
            answers = _build_timing_answers((column.name,), "Leave it out", "Keep it")
            prompt = "Is it a predictor?"
            questions.append(Question(Topic.TIMING, (column.name,), evidence, prompt, answers))
        elif _has_unordered_risks(resolved, column):
            questions.append(_build_type_question(column.name))
    return tuple(questions)


def format_questions(questions: Sequence[Question]) -> str:
    """Return `questions` with the options that answer them, for the command line and Python."""
    lines = [f"The file leaves {format_count(len(questions), 'question')} open."]
    for question in questions:
        lines += ["", question.text]
        lines += [f"  {a.fix.label}: {a.option}" for a in question.answers if a.option]
    leak_names = [n for q in questions if q.topic is Topic.TIMING for n in q.columns]
    if sum(question.topic is Topic.TIMING for question in questions) > 1:
        leak_names += [n for q in questions if q.topic is Topic.BLOCK for n in q.columns]
        lines += ["", f"To leave them all out: {_format_option('remove', *leak_names)}"]
    return "\n".join(lines)


def _format_option(option: str, *values: str) -> str:
    is_list = len(values) > 1
    items = (f'"{value}"' if is_list and "," in value else value for value in values)
    return f"--{option} {shlex.quote(','.join(items))}"


def _build_step_answer(label: str, step: dict[str, str]) -> Answer:
    fix = NoticeFix(label, DataConfig.with_steps, (parse_step(step),))
    return Answer(fix, _format_option("step", json.dumps(step, ensure_ascii=False)))


def _build_class_answers(columns: Sequence[Column]) -> tuple[Answer, ...]:
    return tuple(
        Answer(
            NoticeFix(f"Predict {column.name}", DataConfig.with_class, (column.name,)),
            _format_option("class", column.name),
        )
        for column in columns
    )


def _iter_outcome_questions(resolved: ResolvedData, requested: DataConfig) -> Iterator[Question]:
    outcome = resolved.outcome
    alternatives = sorted(
        (
            resolved.table[name]
            for name in resolved.class_candidates
            if resolved.roles[name] in (Role.PREDICTOR, Role.OUTCOME)
        ),
        key=lambda column: (-rank_class_name(column), resolved.roles[column.name] != Role.OUTCOME),
    )
    prompt = "Which column is the outcome (class)?"
    if outcome is None:
        if alternatives:
            evidence = "The last column cannot be the outcome."
            yield Question(Topic.CLASS, (), evidence, prompt, _build_class_answers(alternatives))
        return
    name, present_codes = outcome.name, np.flatnonzero(outcome.level_counts)
    if resolved.is_class_inferred and is_class_doubtful(outcome, alternatives):
        evidence = f"{name} is the last column, but is not named like an outcome."
        answers = _build_class_answers([*alternatives[:1], outcome, *alternatives[1:]])
        yield Question(Topic.CLASS, (name,), evidence, prompt, answers)
    if len(present_codes) == 1 and outcome.missing_count:
        label = outcome.levels[present_codes[0]]
        if parse_yes_no(label) is not False:
            value = "0" if resolved.table[name].type is ColumnType.NUMERIC else "no"
            yield Question(
                Topic.BLANKS,
                (name,),
                f"{name} is {label} in {format_count(len(outcome) - outcome.missing_count, 'row')} "
                f"and blank in the other {outcome.missing_count:,}.",
                "Does a blank mean no?",
                (
                    _build_step_answer("A blank means no", {"fill": name, "value": value}),
                    *_build_class_answers(alternatives),
                ),
            )
    if requested.event is None and len(present_codes) == 2 and not infer_event(outcome)[1]:
        codes = sorted(present_codes.tolist(), key=lambda code: code != resolved.event)
        counts = [
            f"{outcome.levels[code]} in {format_count(int(outcome.level_counts[code]), 'row')}"
            for code in present_codes
        ]
        answers = tuple(
            Answer(
                NoticeFix(f"The event is {label}", DataConfig.with_event, (label,)),
                _format_option("event", label),
            )
            for label in outcome.levels[codes]
        )
        evidence = f"{name} is {format_list(counts)}."
        yield Question(Topic.EVENT, (name,), evidence, "Which value is the event?", answers)


def _build_timing_answers(
    names: tuple[str, ...],
    remove_label: str = AFTERWARDS_LABEL,
    restore_label: str = _BEFOREHAND_LABEL,
) -> tuple[Answer, Answer]:
    return (
        Answer(
            NoticeFix(remove_label, DataConfig.with_removed, names),
            _format_option("remove", *names),
        ),
        Answer(
            NoticeFix(restore_label, DataConfig.with_restored, names),
            _format_option("restore", *names),
        ),
    )


def _iter_leak_questions(leaks: dict[str, Leak], names: Sequence[str]) -> Iterator[Question]:
    """Yield one question per leak, or per numbered series such as day 1 to day 3."""
    series_by_pattern = defaultdict(list)
    for name in names:
        series_by_pattern[re.sub(r"\d+", "#", name)].append(name)
    asked_names: set[str] = set()
    for name, leak in leaks.items():
        if name in asked_names:
            continue
        series = series_by_pattern[re.sub(r"\d+", "#", name)]
        gap_count = sum(
            n in leaks and leaks[n].kind is LeakKind.MISSINGNESS
            for n in series[:_MAX_SERIES_LENGTH]
        )
        is_series = leak.kind is LeakKind.MISSINGNESS and 1 < gap_count <= len(series) < min(
            2 * gap_count, _MAX_SERIES_LENGTH + 1
        )
        columns = tuple(n for n in series if n not in asked_names) if is_series else (name,)
        asked_names.update(columns)
        prompt = f"Were {format_list(columns)}" if len(columns) > 1 else "Was it"
        answers = _build_timing_answers(columns)
        if leak.kind is LeakKind.DURATION:
            fix = NoticeFix(AFTERWARDS_LABEL, DataConfig.with_outcomes, columns)
            answers = (Answer(fix, _format_option("outcomes", name)), answers[1])
        yield Question(Topic.TIMING, columns, leak.evidence, f"{prompt} known beforehand?", answers)


def _iter_block_questions(
    resolved: ResolvedData, leak_names: set[str], names: Sequence[str]
) -> Iterator[Question]:
    """Yield a question about the columns before the class, if many of them leak.

    Columns tend to be in the order of recording, and one recorded late need not show any pattern.
    """
    assert resolved.outcome is not None
    all_names, open_names = resolved.table.column_names, set(names)
    preceding = all_names[: all_names.index(resolved.outcome.name)]
    block: Sequence[str] = ()
    block_length = leak_count = 0
    for length, name in enumerate(reversed(preceding[len(preceding) // 2 :]), 1):
        leak_count += name in leak_names
        if name in leak_names and leak_count >= max(
            _MIN_BLOCK_LEAK_COUNT, _MIN_BLOCK_LEAK_FRACTION * length
        ):
            block_length = length
    if block_length:
        block = preceding[-block_length:]
    if columns := tuple(n for n in block if n in open_names and n not in leak_names):
        keep = Answer(NoticeFix(_BEFOREHAND_LABEL, DataConfig.with_restored, ()), "")
        yield Question(
            Topic.BLOCK,
            columns,
            f"These stand in the block from {block[0]} to {block[-1]}, with "
            f"{format_count(len(columns), 'other column')}.",
            "Was the rest of that block known beforehand?",
            (_build_timing_answers(columns)[0], keep),
        )


def _has_unordered_risks(resolved: ResolvedData, column: Column) -> bool:
    """Return whether the risk jumps between consecutive integers, as it does between codes."""
    if (
        column.type is not ColumnType.NUMERIC
        or not _MIN_CODE_COUNT <= len(column.levels) <= _MAX_CODE_COUNT
        or column.levels[0] != 1
        or (np.diff(column.levels) != 1).any()
        or any(column.name in step.inputs_by_output for step in resolved.data_config.steps)
    ):
        return False
    counts = resolved.screen.tabulate_events(column)[1:]
    sizes = counts.sum(axis=1)
    if sizes.min() < 10 or not counts.sum(axis=0).all():
        return False
    risks, mean_risk = counts[:, 1] / sizes, counts[:, 1].sum() / sizes.sum()
    trend = np.polyval(np.polyfit(column.levels, risks, 2, w=np.sqrt(sizes)), column.levels)
    residual, total = (
        sizes @ (risks - fit) ** 2 / (mean_risk * (1 - mean_risk)) for fit in (trend, mean_risk)
    )
    return bool(residual > max(25 + 2 * len(sizes), 0.6 * total, 0.03 * sizes.sum()))


def _build_type_question(name: str) -> Question:
    return Question(
        Topic.TYPE,
        (name,),
        f"The risk jumps up and down between consecutive values of {name}.",
        "Are they codes or a quantity?",
        (
            _build_step_answer("Codes", {"type": name, "to": "nominal"}),
            _build_step_answer("A quantity", {"type": name, "to": "numeric"}),
        ),
    )
