"""Conversion of command-line arguments to the engine's option types."""

from __future__ import annotations

from dataclasses import fields
from typing import Any

from cardiorules.data.dataset import Dataset
from cardiorules.data.source import ReadOptions
from cardiorules.errors import UserError
from cardiorules.preprocessing.matching import make_unit_pairs
from cardiorules.study.parsing import split_column_lists, split_list

CliArguments = dict[str, Any]
"""Argument values by name. The `pop_*` functions remove the entries that they use."""


def pop_read_options(arguments: CliArguments, prefix: str = "") -> ReadOptions:
    read_options = {field.name: arguments.pop(prefix + field.name) for field in fields(ReadOptions)}
    if read_options["missing"] is not None:
        read_options["missing"] = split_list(read_options["missing"])
    return ReadOptions(**read_options)


def pop_column_pairs(arguments: CliArguments) -> tuple[tuple[str, ...], ...]:
    return (
        *arguments.pop("pair"),
        *arguments.pop("pair_label"),
        *make_unit_pairs(dict(arguments.pop("unit"))),
    )


def parse_data_options(arguments: CliArguments, data: Dataset) -> CliArguments:
    """Return the arguments that are set, with column lists split into names."""
    options = {name: value for name, value in arguments.items() if value not in (None, ())}
    return options | split_column_lists(options, data)


def parse_study_options(arguments: CliArguments, data: Dataset) -> CliArguments:
    """Return the arguments that are set, as keyword arguments of `cardiorules.mine`."""
    read_options, pairs = pop_read_options(arguments, "test_"), pop_column_pairs(arguments)
    arguments |= {
        "pairs": pairs,
        "test_reading": None if read_options == ReadOptions() else read_options,
    }
    options = parse_data_options(arguments, data)
    if "costs" in options:
        options["costs"] = tuple(
            parse_number_list(row, "costs") for row in options["costs"].split(";")
        )
    return options


def parse_number_list(text: str, option: str) -> tuple[float, ...]:
    try:
        return tuple(map(float, text.split(",")))
    except ValueError:
        raise UserError(f"The option {option} takes numbers with commas, not “{text}”.") from None
