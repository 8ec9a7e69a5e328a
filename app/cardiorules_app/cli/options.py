"""Options shared by several commands. Study options are generated from `study.options`."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import click

from cardiorules.preprocessing.steps.serialization import EXAMPLE_STEP_JSON
from cardiorules.reporting.export.provenance import format_option_flag
from cardiorules.rules.measures import MEASURES
from cardiorules.study.options import OPTIONS, Option, OptionGroup
from cardiorules.study.recipes import RECIPES
from cardiorules.study.term_options import TERM_OPTIONS

# The engine checks read and write access and reports the errors.
PATH_TYPE = click.Path(readable=False, path_type=Path)


class SectionedOption(click.Option):
    """An option that `--help` lists under the heading `section`."""

    def __init__(self, section: str, names: str, help: str, **kwargs: Any) -> None:
        super().__init__(names.split(), help=help, **kwargs)
        self.section = section


class SectionedCommand(click.Command):
    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        sections: dict[str, list[tuple[str, str]]] = {}
        for parameter in self.get_params(ctx):
            if isinstance(parameter, click.Option) and (
                help_record := parameter.get_help_record(ctx)
            ):
                section = parameter.section if isinstance(parameter, SectionedOption) else "Help"
                sections.setdefault(section, []).append(help_record)
        for section, help_records in sections.items():
            with formatter.section(section):
                formatter.write_dl(help_records)


def make_command(
    arguments: str, *options: SectionedOption
) -> Callable[[Callable[..., None]], click.Command]:
    """Return a command decorator; `arguments` holds space-separated names of path arguments."""
    paths = [click.Argument([name], type=PATH_TYPE) for name in arguments.split()]
    return click.command(cls=SectionedCommand, params=[*paths, *options])


def make_read_options(prefix: str = "") -> tuple[SectionedOption, ...]:
    """Return the file-reading options.

    With `prefix` they apply to the test file and are hidden; the help of --test-file covers them.
    """

    def make_option(name: str, help: str, **kwargs: Any) -> SectionedOption:
        section = "Reading the file (found from the file unless given)"
        name = name.replace("--", f"--{prefix}")
        return SectionedOption(section, name, help, hidden=bool(prefix), **kwargs)

    return (
        make_option("--sheet", "The sheet of a workbook.", metavar="NAME"),
        make_option(
            "--header-row", "The row with the names, or 0 for none.", type=int, metavar="N"
        ),
        make_option("--separator", "The sign between cells, or “tab”.", metavar="SIGN"),
        make_option("--decimal", "The decimal mark: a point or a comma.", metavar="SIGN"),
        make_option("--encoding", "The text's encoding, such as cp1253.", metavar="NAME"),
        make_option("--missing", "All the spellings that count as missing.", metavar="A,B"),
        make_option(
            "--day-first/--month-first", "The order of dates like 01/02/2024.", default=None
        ),
        make_option(
            "--skip-hidden",
            "Leave out a workbook's hidden rows and columns.",
            is_flag=True,
            default=None,
        ),
        make_option(
            "--literal",
            "Read cells as stored: no merged cells, formats or REDCap events.",
            is_flag=True,
            default=None,
        ),
    )


def make_pairing_options(section: str) -> tuple[SectionedOption, ...]:
    return (
        SectionedOption(
            section,
            "--pair",
            "A column of the study, and its name in the other file ('' if that lacks it). May be "
            "repeated.",
            nargs=2,
            multiple=True,
            metavar="OURS THEIRS",
        ),
        SectionedOption(
            section,
            "--pair-label",
            "A column, one of its labels, and that label in the other file. May be repeated.",
            nargs=3,
            multiple=True,
            metavar="COLUMN OURS THEIRS",
        ),
        SectionedOption(
            section,
            "--unit",
            "A column, and its unit in the other file (such as mmol/L) or a factor to multiply it "
            "by. May be repeated.",
            nargs=2,
            multiple=True,
            metavar="COLUMN UNIT",
        ),
    )


def make_output_option(names: str, help: str, metavar: str = "FILE") -> SectionedOption:
    return SectionedOption("Output", names, help, type=PATH_TYPE, metavar=metavar)


def _convert_option(option: Option) -> SectionedOption:
    """Return the command-line option for the study option `option`."""
    kwargs: dict[str, Any] = (
        {"is_flag": True, "default": None}
        if option.type is bool
        else {"type": option.type, "metavar": {str: "NAME", int: "N", float: "X"}[option.type]}
    )
    return SectionedOption(
        option.group, format_option_flag(option.name), option.full_help, **kwargs
    )


_make_data_option = partial(SectionedOption, "Outcome and attributes")
_COLUMN_LIST_KWARGS: dict[str, Any] = {"metavar": "A,B", "multiple": True}
DATA_OPTIONS = (
    _make_data_option("--class class_", "The outcome. Default: the last column.", metavar="COLUMN"),
    _make_data_option(
        "--event",
        "The outcome's value that is the event. Default: one named like yes, else the larger of "
        "two numbers, else the rarer of two values.",
        metavar="VALUE",
    ),
    _make_data_option(
        "--time",
        "The follow-up time, or START,END for two dates; '' for a class study. Default: the "
        "outcome's own, if the file has one.",
        metavar="COLUMN",
    ),
    _make_data_option(
        "--time-unit", "The time's unit: hours, days, weeks, months or years.", metavar="NAME"
    ),
    _make_data_option(
        "--horizon",
        "The time by which risks are estimated, in the time's unit. Default: a round time at "
        "which enough patients are still followed.",
        type=float,
        metavar="N",
    ),
    _make_data_option(
        "--competing",
        "The competing event: a value of the outcome, or another outcome's column; '' for none. "
        "Default: any further value, or else death.",
        metavar="VALUE",
    ),
    _make_data_option("--remove", "Columns that are not to be predictors.", **_COLUMN_LIST_KWARGS),
    _make_data_option(
        "--restore", "Columns to use although they are left out by default.", **_COLUMN_LIST_KWARGS
    ),
    _make_data_option(
        "--outcomes", "Other outcomes, which are never predictors.", **_COLUMN_LIST_KWARGS
    ),
    _make_data_option(
        "--id",
        "The patient identifier, whose rows stay together in every split; '' for none.",
        metavar="COLUMN",
    ),
    _make_data_option(
        "--legacy-roles",
        "Find the class, event and roles as version 0.1.0 did, and ask nothing.",
        is_flag=True,
        default=None,
    ),
    _make_data_option(
        "--copies-together/--copies-apart",
        "Whether identical rows stay on one side of every split. Default: if there are more than "
        "chance explains.",
        default=None,
    ),
    _make_data_option(
        "--step steps",
        f"A preparation step, such as '{EXAMPLE_STEP_JSON}'. May be repeated.",
        metavar="JSON",
        multiple=True,
    ),
)


ASSESSMENT_OPTIONS = (
    SectionedOption(
        "Subgroups and comparators",
        "--by",
        "Score the model in each group of these columns. Default: sex and age.",
        **_COLUMN_LIST_KWARGS,
    ),
    SectionedOption(
        "Subgroups and comparators",
        "--comparator",
        "Compare the model with a column that holds a score, or with framingham, pce or score2 "
        "(score2:low, :moderate, :high or :very-high). A JSON object maps columns and units. May "
        "be repeated.",
        metavar="X",
        multiple=True,
    ),
)

STUDY_OPTIONS = (
    *DATA_OPTIONS,
    SectionedOption(
        OptionGroup.METHOD,
        "--recipe",
        f"A paper's settings, which other options override: {', '.join(RECIPES)}.",
        metavar="NAME",
    ),
    *map(_convert_option, OPTIONS.values()),
    *(
        SectionedOption(
            OptionGroup.METHOD,
            f"--{name}",
            f"{description} May be repeated.",
            metavar={"reference": "COLUMN=LABEL", "per": "COLUMN=X"}.get(name, "A,B"),
            multiple=True,
        )
        for name, description in TERM_OPTIONS.items()
    ),
    SectionedOption(
        OptionGroup.TESTING,
        "--test-file",
        "Test on this file. It takes the reading options as --test-sheet and so on.",
        type=PATH_TYPE,
        metavar="FILE",
    ),
    *make_pairing_options(OptionGroup.TESTING),
    *ASSESSMENT_OPTIONS,
    SectionedOption(
        OptionGroup.COSTS,
        "--costs",
        "A cost matrix, with a row for each true class and a column for each answer.",
        metavar="'0,1;5,0'",
    ),
    SectionedOption(
        "Rule filter",
        "--at-least",
        f"Keep rules that reach this on the training rows. May be repeated: {', '.join(MEASURES)}.",
        metavar="MEASURE=X",
        multiple=True,
    ),
    SectionedOption("Rule filter", "--only-class", "Keep one class's rules.", metavar="VALUE"),
    *make_read_options(),
    *make_read_options("test-"),
)


JSON_OPTION = SectionedOption("Output", "--json as_json", "Print one JSON object.", is_flag=True)
