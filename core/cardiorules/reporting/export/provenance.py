"""Provenance of a result: program version, data source, options and equivalent command line."""

from __future__ import annotations

import csv
import io
import json
from collections.abc import Iterable, Iterator
from dataclasses import asdict
from datetime import datetime

from cardiorules.data.dataset import Dataset
from cardiorules.data.notice import format_count
from cardiorules.data.survival_outcome import SurvivalOutcome
from cardiorules.io.parsing.numbers import format_number_label
from cardiorules.preprocessing.roles import Role
from cardiorules.preprocessing.steps.serialization import serialize_step
from cardiorules.reporting.export.shell_quoting import DEFAULT_SHELL, Shell, join_arguments
from cardiorules.reporting.tables.base import Table
from cardiorules.reporting.tables.follow_up import build_status_column
from cardiorules.reporting.text.sentences import format_class_names, format_outcome, get_file_name
from cardiorules.rules.measures import MEASURES
from cardiorules.study.answers import is_reproduction
from cardiorules.study.any_result import (
    AnyResult,
    get_command_name,
    get_shared_options,
    get_study_results,
    get_varied_option,
)
from cardiorules.study.comparison import Comparison
from cardiorules.study.config import Options
from cardiorules.study.cost_sweep import CostSweep
from cardiorules.study.options import OPTIONS
from cardiorules.study.result import StudyResult
from cardiorules.study.term_options import iter_term_values
from cardiorules.version import VERSION

_READ_FLAGS = ("skip_hidden", "literal")


def get_program_version() -> str:
    return f"CardioRules {VERSION}"


def format_provenance() -> str:
    return f"Written by {get_program_version()} on {datetime.now():%Y-%m-%d at %H:%M}."


def build_source_table(result: StudyResult) -> Table:
    """Return a table of the study's data. It holds names and counts, and no patient's values."""
    prepared, cohort = result.prepared, result.cohort
    counts = list(zip(format_class_names(result), cohort.outcome.level_counts, strict=True))
    if isinstance(cohort.outcome, SurvivalOutcome):
        status = build_status_column(cohort.outcome)
        counts = list(zip(status.attribute.values, status.level_counts, strict=True))
    rows = [
        *_build_file_rows("File", prepared.data),
        *(_build_file_rows("Test file", result.test_file.data) if result.test_file else ()),
        *(
            (f"Step {number}", step.describe())
            for number, step in enumerate(result.config.data.steps, 1)
        ),
        *(
            ("Rows left out", f"{row_count:,}: {reason}")
            for reason, row_count in prepared.exclusions
        ),
        ("Rows studied", f"{len(cohort):,}"),
        ("Class", cohort.outcome.name),
        (
            "Class values",
            ", ".join(f"{label} ({row_count:,})" for label, row_count in counts),
        ),
        ("Event", "none" if cohort.event is None else format_outcome(result, cohort.event)),
        ("Predictors", ", ".join(cohort.predictors.column_names)),
        *(
            (f"Left out: {role}", ", ".join(names))
            for role in Role
            if role not in (Role.PREDICTOR, Role.CLASS)
            and (names := prepared.get_column_names(role))
        ),
    ]
    if cohort.groups is not None:
        patients = format_count(prepared.patient_count, "patient")
        rows.append(("Kept together", f"the rows of each of {patients}, in every split"))
    if isinstance(cohort.outcome, SurvivalOutcome):
        follow_up = cohort.outcome.follow_up
        rows += [
            ("Time", f"{follow_up.time_name}, in {follow_up.unit or 'an unknown unit'}"),
            ("Horizon", follow_up.format_time(follow_up.horizon)),
            ("Competing event", follow_up.competing_name or "none"),
        ]
    if prepared.table.weights is not None:
        rows.append(("Row weights", "count in the model, risks, scores and intervals"))
    return Table.from_rows("Data", ("Item", "Value"), rows)


def build_settings_table(result: AnyResult) -> Table:
    options, rows = get_shared_options(result), []
    for name, option in OPTIONS.items():
        value = options[name]
        if name == get_varied_option(result):
            rows.append((option.title, ", ".join(_list_varied_values(result))))
        elif value is not None:
            choice = option.choices.get(value)
            rows.append((option.title, choice.title if choice else _format_value(value)))
        elif (
            isinstance(result, StudyResult)
            and name in result.method.defaults
            and not option.get_disabled_reason(options)
        ):
            rows.append((option.title, "the method's own choice"))
    if options["costs"] is not None:
        rows.append(("Costs, a row for each true class", _format_matrix(options["costs"])))
    for name, minimum in options["at_least"].items():
        rows.append(("Keep rules with", f"{MEASURES[name].title} ≥ {format_number_label(minimum)}"))
    if options["only_class"] is not None:
        rows.append(("Keep rules for", options["only_class"]))
    rows += ((name.capitalize(), value) for name, value in iter_term_values(options))
    return Table.from_rows("Settings", ("Option", "Value"), rows)


def describe_read_options(data: Dataset) -> str:
    """Return how `data` was read, such as "Delimited text; separator “;”; encoding cp1253"."""
    if data.source is None:
        return "DataFrame"
    parts = (
        name.replace("_", " ") + ("" if name in _READ_FLAGS else f" “{_format_value(value)}”")
        for name, value in asdict(data.source.options).items()
        if value not in (None, ()) and (value or name not in _READ_FLAGS)
    )
    return "; ".join([data.source.format, *parts])


def format_command_line(any_result: AnyResult, shell: Shell = DEFAULT_SHELL) -> str:
    """Return the command that reproduces `any_result` when run in the data's directory."""
    result, options = get_study_results(any_result)[0], get_shared_options(any_result)
    data = result.prepared.data
    arguments = [
        "cardiorules",
        get_command_name(any_result),
        get_file_name(data) if data.source else "FILE",
        *_iter_read_arguments(data, "--"),
    ]
    for name in ("class_", "event", "time", "time_unit", "competing", "id", "only_class"):
        if (value := options[name]) is not None:
            arguments += [format_option_flag(name), value]
    if options["horizon"] is not None:
        arguments += ["--horizon", format_number_label(options["horizon"])]
    for name in ("remove", "restore", "outcomes", "by"):
        if names := options[name]:
            arguments += [format_option_flag(name), _format_csv_list(names)]
    for comparator in options["comparator"]:
        arguments += ["--comparator", comparator]
    if options["copies_together"] is not None:
        arguments.append("--copies-together" if options["copies_together"] else "--copies-apart")
    if options.get("legacy_roles") and not is_reproduction(
        result.prepared.data, [result.method.name]
    ):
        arguments.append("--legacy-roles")
    for step in options["steps"]:
        arguments += ["--step", json.dumps(serialize_step(step), ensure_ascii=False)]
    arguments += _iter_option_arguments(any_result, options)
    if result.test_file is not None:
        arguments += [
            "--test-file",
            get_file_name(result.test_file.data),
            *_iter_read_arguments(result.test_file.data, "--test-"),
        ]
    for pair in options["pairs"]:
        arguments += ["--pair" if len(pair) == 2 else "--pair-label", *pair]
    return join_arguments(arguments, shell)


def format_option_flag(name: str) -> str:
    """Return the command-line flag of the option `name`."""
    return f"--{name.rstrip('_').replace('_', '-')}"


def _list_varied_values(result: AnyResult) -> list[str]:
    if isinstance(result, Comparison):
        return list(map(result.get_title, result.results))
    return [_format_value(study.config.decision.miss_cost) for study in get_study_results(result)]


def _iter_option_arguments(result: AnyResult, options: Options) -> Iterator[str]:
    for name, option in OPTIONS.items():
        value = options[name]
        if value is None or value is False or name == get_varied_option(result):
            continue
        if option.type is bool:
            yield format_option_flag(name)
        elif name != "runs" or value > 1 or isinstance(result, Comparison):
            yield from (format_option_flag(name), _format_value(value))
    if get_varied_option(result) == "method":
        yield from ("--methods", ",".join(study.method.name for study in get_study_results(result)))
    if isinstance(result, CostSweep):
        yield from ("--miss-costs", ",".join(_list_varied_values(result)))
    if options["costs"] is not None:
        yield from ("--costs", _format_matrix(options["costs"]))
    for name, value in iter_term_values(options):
        yield from (format_option_flag(name), value)
    for name, minimum in options["at_least"].items():
        yield from ("--at-least", f"{name}={format_number_label(minimum)}")


def _iter_read_arguments(data: Dataset, prefix: str) -> Iterator[str]:
    if data.source is None:
        return
    options = asdict(data.source.options)
    if (day_first := options.pop("day_first")) is not None:
        yield prefix + ("day-first" if day_first else "month-first")
    yield from (prefix + name.replace("_", "-") for name in _READ_FLAGS if options.pop(name))
    for name, value in options.items():
        # The reader detects UTF-8 and ARFF's missing values regardless of the other options.
        if value not in (None, "utf-8") and (value != () or data.source.format != "ARFF"):
            yield from (prefix + name.replace("_", "-"), _format_value(value))


def _build_file_rows(title: str, data: Dataset) -> list[tuple[str, str]]:
    size = f"{format_count(len(data), 'row')}, {format_count(len(data.columns), 'column')}"
    return [
        (title, f"{get_file_name(data)} ({size})"),
        (f"{title} read as", describe_read_options(data)),
    ]


def _format_value(value: object) -> str:
    match value:
        case bool():
            return "yes" if value else "no"
        case float():
            return format_number_label(value)
        case tuple():
            return _format_csv_list(value)
    return "tab" if value == "\t" else str(value)


def _format_csv_list(names: Iterable[str]) -> str:
    """Return `names` as one CSV line, the command line's list syntax."""
    buffer = io.StringIO()
    csv.writer(buffer, lineterminator="").writerow(names)
    return buffer.getvalue()


def _format_matrix(costs: Iterable[Iterable[float]]) -> str:
    return ";".join(",".join(map(format_number_label, row)) for row in costs)
