"""The keyword parameters of the public functions: their types and their documentation."""

from __future__ import annotations

import inspect
import textwrap
from collections.abc import Callable, Mapping, Sequence
from os import PathLike
from typing import Any, TypedDict, TypeVar

from cardiorules.data.source import ReadOptions
from cardiorules.study.options import OPTIONS
from cardiorules.study.term_options import TERM_OPTIONS

_Function = TypeVar("_Function", bound=Callable[..., object])
_PLACEHOLDER = "**options\n"


class ReadingKeywords(TypedDict, total=False):
    """How a file is read. An omitted keyword is inferred from the file."""

    sheet: str | None
    header_row: int | None
    separator: str | None
    decimal: str | None
    encoding: str | None
    missing: tuple[str, ...] | None
    day_first: bool | None
    skip_hidden: bool | None
    literal: bool | None


class StudyKeywords(ReadingKeywords, total=False):
    """The options of a study. An omitted keyword, or None, selects the default."""

    class_: str | None
    event: str | int | None
    time: str | None
    time_unit: str | None
    horizon: float | None
    competing: str | int | None
    id: str | None
    remove: str | Sequence[str] | None
    restore: str | Sequence[str] | None
    outcomes: str | Sequence[str] | None
    by: str | Sequence[str] | None
    comparator: str | Mapping[str, Any] | Sequence[str | Mapping[str, Any]] | None
    copies_together: bool | None
    legacy_roles: bool | None
    steps: Sequence[str | Mapping[str, Any]] | None
    recipe: str | None
    method: str | None
    criterion: str | None
    pruning: str | None
    pruning_confidence: float | None
    min_leaf: int | None
    max_rules: int | None
    max_conditions: int | None
    min_support: float | None
    min_confidence: float | None
    redundant_rules: bool | None
    at_least: Mapping[str, float] | Sequence[str] | None
    only_class: str | None
    reference: Mapping[str, str | int] | Sequence[str] | None
    per: Mapping[str, float] | Sequence[str] | None
    spline: str | Sequence[str] | None
    include: str | Sequence[str] | None
    threshold: float | None
    test: str | None
    train_percent: float | None
    folds: int | None
    repeats: int | None
    resamples: int | None
    runs: int | None
    seed: int | None
    test_file: str | PathLike[str] | None
    test_reading: ReadOptions | None
    pairs: Sequence[Sequence[str]] | None
    select: str | None
    miss_cost: float | None
    costs: Sequence[Sequence[float]] | None
    undersample: float | None
    prevalence: float | None
    cluster: str | None
    log_dir: str | PathLike[str] | None
    report: str | PathLike[str] | None
    save_project: str | PathLike[str] | None


# The keywords that `OPTIONS` does not describe.
_DESCRIPTIONS = {
    **TERM_OPTIONS,
    "sheet": "The sheet of a workbook.",
    "header_row": "The row with the column names, counted from 1, or 0 for none.",
    "separator": "The character between the cells of delimited text.",
    "decimal": "The decimal mark: a point or a comma.",
    "encoding": "The encoding of a text file, such as 'cp1253'.",
    "missing": "All the spellings that count as missing, besides an empty cell.",
    "day_first": "Whether a date such as 01/02/2024 gives the day first.",
    "skip_hidden": "Whether to leave out the rows and columns that are hidden in a workbook.",
    "literal": "Whether to read cells as stored, without interpreting the layout or formats.",
    "class_": "The outcome column.",
    "event": "The outcome's value that is the event.",
    "time": "The follow-up time: a column, 'START,END' for two dates, or '' for a class study. "
    "Default: the outcome's own, if the file has one.",
    "time_unit": "The unit of `time`: hours, days, weeks, months or years.",
    "horizon": "The time by which risks are estimated, in the unit of `time`.",
    "competing": "The competing event: a value of the outcome, another outcome's column, or ''.",
    "id": "The patient identifier, whose rows stay together in every split; '' for none.",
    "remove": "Columns that are not to be predictors.",
    "restore": "Columns to use as predictors although they are left out by default.",
    "outcomes": "Other outcome columns, which are never predictors.",
    "by": "Columns in whose groups the model is scored. Default: sex and age.",
    "comparator": "Scores to compare the model with: a column, 'framingham', 'pce', 'score2', or a "
    "mapping as for --comparator.",
    "copies_together": "Whether identical rows stay on one side of every split. By default they "
    "do if there are more than chance explains.",
    "legacy_roles": "Find the class, event and roles as version 0.1.0 did, and ask nothing.",
    "steps": "Preparation steps, each a mapping or its JSON text, as for --step.",
    "recipe": "The name of a published study's settings, which other options override.",
    "at_least": "The minimum of each rule measure on the training rows, such as {'lift': 1.2}.",
    "only_class": "Keep only the rules for this class.",
    "test_file": "A separate file to test on.",
    "test_reading": "How to read `test_file`.",
    "pairs": "Matches for `test_file`: (our column, their column) or (column, our label, their "
    "label).",
    "costs": "A cost matrix, with a row for each true class and a column for each prediction.",
    "cluster": "The address of a Dask scheduler. The data is sent there.",
    "log_dir": "Write the logs in this directory.",
    "save_project": "Write a project that the window opens. The name ends in .cardiorules.",
    "report": "Write a report, in the format of this path's suffix.",
}


def expand_keywords(keywords_type: type) -> Callable[[_Function], _Function]:
    """Return a decorator that spells out `**options` in a function's signature and docstring.

    The function declares `**options: Unpack[keywords_type]`, which only type checkers expand, and
    has a line `**options` in its docstring's Parameters section.
    """

    def decorate_function(function: _Function) -> _Function:
        types = {name: each.__forward_arg__ for name, each in keywords_type.__annotations__.items()}
        signature = inspect.signature(function)
        keywords = (
            inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=type_)
            for name, type_ in types.items()
        )
        parameters = [*list(signature.parameters.values())[:-1], *keywords]
        function.__signature__ = signature.replace(parameters=parameters)  # type: ignore[attr-defined]
        entries = "".join(_document_keyword(name, type_) for name, type_ in types.items())
        docstring = inspect.cleandoc(function.__doc__ or "")
        function.__doc__ = docstring.replace(_PLACEHOLDER, entries)
        return function

    return decorate_function


def _document_keyword(name: str, type_name: str) -> str:
    option = OPTIONS.get(name)
    description = _DESCRIPTIONS[name] if option is None else option.full_help
    body = textwrap.fill(description, 88, initial_indent="    ", subsequent_indent="    ")
    return f"{name} : {type_name.removesuffix(' | None')}, optional\n{body}\n"
