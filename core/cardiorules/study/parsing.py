"""Conversion of options from the forms that Python and the command line accept."""

from __future__ import annotations

import csv
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, cast

from cardiorules.data.dataset import Dataset
from cardiorules.errors import UserError
from cardiorules.preprocessing.comparators import normalize_comparator
from cardiorules.preprocessing.steps.serialization import parse_step
from cardiorules.study.comparison import DEFAULT_RUN_COUNT
from cardiorules.study.config import OPTION_NAMES, Options
from cardiorules.study.recipes import merge_recipe
from cardiorules.study.validation import check_option_names

_COLUMN_LIST_OPTIONS = ("remove", "restore", "outcomes", "by", "spline", "include")


def parse_options(raw_options: Options) -> dict[str, Any]:
    """Return `raw_options` in the types that `build_config` takes, with any recipe expanded."""
    options = {
        "class_" if name == "class" else name: value
        for name, value in raw_options.items()
        if value is not None
    }
    recipe = options.pop("recipe", None)
    check_option_names(options, OPTION_NAMES)
    for name in options.keys() & {"class_", "event", "only_class", "id", "time", "competing"}:
        options[name] = str(options[name])
    if options.get("select") == "none":
        options["select"] = None
    for name in options.keys() & _COLUMN_LIST_OPTIONS:
        options[name] = _to_strings(options[name])
    options["steps"] = tuple(parse_step(step) for step in options.get("steps", ()))
    if "comparator" in options:
        options["comparator"] = parse_comparators(options["comparator"])
    at_least = options.get("at_least", {})
    options["at_least"] = dict(
        at_least if isinstance(at_least, Mapping) else map(_parse_minimum, _to_strings(at_least))
    )
    return options if recipe is None else merge_recipe(recipe, options)


def parse_comparison_options(raw_options: Options, methods: Sequence[str]) -> dict[str, Any]:
    """Like `parse_options`, for a comparison of `methods` or, if empty, of the criteria."""
    if methods and raw_options.get("method") is not None:
        raise UserError("The methods to compare are named already, so do not choose one.")
    options = parse_options({"runs": DEFAULT_RUN_COUNT, **raw_options})
    # A recipe's criterion is one of those compared, so it is not a choice of criterion.
    return options if methods else options | {"criterion": raw_options.get("criterion")}


def parse_comparators(value: object) -> tuple[str, ...]:
    """Return `value`, one comparator or several, as the texts that a config stores."""
    is_collection = isinstance(value, Iterable) and not isinstance(value, str | Mapping)
    items = cast(Iterable[object], value) if is_collection else [value]
    return tuple(map(normalize_comparator, items))


def split_column_lists(options: Options, data: Dataset) -> dict[str, tuple[str, ...]]:
    """Split the options that list columns at commas, except within a column name of `data`."""
    return {
        option: tuple(
            name
            for text in _to_strings(options[option])
            for name in ((text,) if text in data else split_list(text))
        )
        for option in _COLUMN_LIST_OPTIONS
        if options.get(option) is not None
    }


def split_list(text: str) -> tuple[str, ...]:
    """Split a comma-separated list whose items may be in double quotes."""
    rows = csv.reader(text.splitlines(), skipinitialspace=True)
    return tuple(item for row in rows for item in row if item)


def _parse_minimum(text: str) -> tuple[str, float]:
    measure, _, minimum = text.partition("=")
    try:
        return measure.strip(), float(minimum)
    except ValueError:
        raise UserError(
            f"The option at-least takes a measure and a number, such as support=0.1, not “{text}”."
        ) from None


def _to_strings(value: object) -> tuple[str, ...]:
    is_collection = isinstance(value, Iterable) and not isinstance(value, str)
    return tuple(map(str, cast(Iterable[object], value) if is_collection else [value]))
