"""Deciding whether a study must wait for answers, and applying answers to its `DataConfig`."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from cardiorules.data.dataset import Dataset
from cardiorules.errors import UserError
from cardiorules.models.registry import METHODS
from cardiorules.preprocessing.config import DataConfig
from cardiorules.preprocessing.prepare import is_arff_file, prepare_data
from cardiorules.preprocessing.questions import Question, format_questions
from cardiorules.preprocessing.roles import Role
from cardiorules.study.config import Options, build_section
from cardiorules.study.options import get_method

BLOCK_START_KEY, BLOCK_END_KEY = "block start", "block end"
"""Keys of `choices` that name the ends of a range of columns known only afterwards."""

_PUBLISHED_METHODS = frozenset(
    {"thesis", "c45", "forest", "svm", "apriori", "predictive-apriori", "tertius"}
)


class OpenQuestionsError(UserError):
    """The file cannot settle something that changes the result."""

    def __init__(self, message: str, questions: Sequence[Question] = ()) -> None:
        super().__init__(message)
        self.questions = tuple(questions)


@dataclass(frozen=True)
class AnsweredQuestion:
    question: Question
    key: str
    """Identifies the question within one file, including the outcome that it depends on."""
    answer_index: int
    is_default: bool


@dataclass(frozen=True)
class AnswerSheet:
    entries: tuple[AnsweredQuestion, ...]
    data_config: DataConfig
    """The configuration with every answer applied."""
    choices: Mapping[str, str]
    """The given choices, with the default answers added."""


def is_reproduction(data: Dataset, methods: Iterable[str]) -> bool:
    """Return whether `methods` on `data` reproduce a published study, with its column roles."""
    return is_arff_file(data) and _PUBLISHED_METHODS.issuperset(methods)


def should_ask(data: Dataset, options: Options, methods: Sequence[str] = ()) -> bool:
    """Return whether a study of `methods`, or else of the method in `options`, may ask."""
    if not METHODS.keys() >= set(methods):
        return False
    return not is_reproduction(data, methods or [get_method(options).name])


def require_answers(data: Dataset, options: Options, methods: Sequence[str] = ()) -> None:
    """Raise `OpenQuestionsError` if `options` leave a question about `data` unanswered."""
    if should_ask(data, options, methods) and (
        questions := prepare_data(data, build_section(DataConfig, options)).questions
    ):
        raise OpenQuestionsError(format_questions(questions), questions)


def fill_answer_sheet(
    data: Dataset, data_config: DataConfig, choices: Mapping[str, str]
) -> AnswerSheet:
    """Answer every question, including those that earlier answers raise.

    `choices` maps a question's key to an answer's label. Any other question gets its first answer.
    """
    entries: dict[str, AnsweredQuestion] = {}
    while True:
        prepared, entry_count = prepare_data(data, data_config), len(entries)
        for question in prepared.questions:
            key = repr((str(question.topic), question.columns, prepared.data_config.class_))
            if key in entries:
                continue
            labels = [answer.fix.label for answer in question.answers]
            is_default = choices.get(key) not in labels
            index = 0 if is_default else labels.index(choices[key])
            entries[key] = AnsweredQuestion(question, key, index, is_default)
            data_config = question.answers[index].fix.apply(data_config)
        if len(entries) == entry_count:
            break
    names = prepared.table.column_names
    ends = [choices.get(BLOCK_START_KEY), choices.get(BLOCK_END_KEY)]
    if entries and all(name in names for name in ends):
        start, end = sorted(map(names.index, ends))
        data_config = data_config.with_removed(
            *(name for name in names[start : end + 1] if prepared.roles[name] is Role.PREDICTOR)
        )
    labels_by_key = {e.key: e.question.answers[e.answer_index].fix.label for e in entries.values()}
    return AnswerSheet(tuple(entries.values()), data_config, {**choices, **labels_by_key})
