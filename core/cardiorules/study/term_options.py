"""The options that name predictors: reference labels, steps, splines and those that must stay."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from cardiorules.data.column import Column
from cardiorules.data.dataset import Dataset
from cardiorules.errors import UserError
from cardiorules.io.parsing.numbers import format_number_label
from cardiorules.models.base import MethodOptions
from cardiorules.models.regression.terms import MIN_LABEL_ROWS
from cardiorules.preprocessing.labels import match_levels
from cardiorules.study.config import Options
from cardiorules.study.options import get_method

TERM_OPTIONS = {
    "reference": "The label of a column that its other labels are compared with in a regression.",
    "per": "The step of a measurement that its ratio is given for, such as age=10.",
    "spline": "Measurements whose effect in a regression may be curved.",
    "include": "Predictors that a score or a selection must keep.",
}
"""Each option's description."""


def get_term_option_error(name: str, options: Options) -> str | None:
    """Return why the option `name` does not apply under `options`, or None if it applies."""
    method = get_method(options)
    if method.has_terms:
        return None
    if name != "include":
        return "Only logistic and Cox regression use it."
    if method.uses_include or (options.get("select") is not None and method.predicts):
        return None
    return "Only a risk score, a regression or an attribute selection uses it."


def validate_term_options(options: Options) -> dict[str, Any]:
    """Return the options of `TERM_OPTIONS` in their types, raising `UserError` if invalid."""
    for name in TERM_OPTIONS:
        if options.get(name) and (reason := get_term_option_error(name, options)):
            raise UserError(f"The option {name} does not apply here. {reason}")
    steps = {name: _parse_step(name, step) for name, step in _parse_pairs("per", options).items()}
    references = _parse_pairs("reference", options)
    splines = _to_names(options.get("spline"))
    for name in steps.keys() & splines:
        raise UserError(f"“{name}” has a spline, so no one step describes it. Drop one of them.")
    return {
        "reference": {name: str(label) for name, label in references.items()},
        "per": steps,
        "spline": splines,
        "include": _to_names(options.get("include")),
    }


def check_term_columns(predictors: Dataset, options: MethodOptions) -> None:
    """Raise `UserError` if `options` name a column or label that `predictors` cannot supply."""
    for option in TERM_OPTIONS:
        for name in getattr(options, option):
            try:
                is_ordered = predictors[name].type.is_ordered
            except UserError as error:
                hint = str(error).removeprefix(f"There is no column named “{name}”.")
                raise UserError(
                    f"The option {option} names “{name}”, which is not a predictor.{hint}"
                ) from None
            if option == "reference" and is_ordered:
                raise UserError(f"“{name}” holds numbers, so it has a step (per), not a reference.")
            if option in ("per", "spline") and not is_ordered:
                raise UserError(f"The option {option} is for numbers, and “{name}” holds labels.")
    for name, label in options.reference.items():
        column = predictors[name]
        if column.level_counts[match_levels(column, [label], strict=True)].max() < MIN_LABEL_ROWS:
            raise UserError(
                f"The reference of “{name}” needs at least {MIN_LABEL_ROWS} rows. Choose another."
            )


def drop_stale_terms(options: Options, predictors: Iterable[Column]) -> dict[str, Any]:
    """Return `options` without entries for a column or label that `predictors` no longer have."""
    columns = {column.name: column for column in predictors}
    numbers = {name for name, column in columns.items() if column.type.is_ordered}
    current = {
        "reference": {
            name: label
            for name, label in options.get("reference", {}).items()
            if name in columns.keys() - numbers
            and match_levels(columns[name], [label], False).any()
        },
        "per": {name: step for name, step in options.get("per", {}).items() if name in numbers},
        "spline": tuple(name for name in options.get("spline", ()) if name in numbers),
        "include": tuple(name for name in options.get("include", ()) if name in columns),
    }
    return {**options, **{name: value or None for name, value in current.items()}}


def iter_term_values(options: Options) -> Iterator[tuple[str, str]]:
    """Yield each option of `TERM_OPTIONS` with each of its values as the command line takes it."""
    for option in TERM_OPTIONS:
        values = options.get(option) or ()
        for name in values:
            if option == "per":
                yield option, f"{name}={format_number_label(values[name])}"
            else:
                yield option, f"{name}={values[name]}" if option == "reference" else name


def _to_names(value: Any) -> tuple[str, ...]:
    is_collection = hasattr(value, "__iter__") and not isinstance(value, str)
    return tuple(dict.fromkeys(map(str, value if is_collection else [value] if value else [])))


def _parse_pairs(option: str, options: Options) -> dict[str, Any]:
    """Return the option as a mapping. It is one already, or texts of the form NAME=VALUE."""
    if isinstance(value := options.get(option), Mapping):
        return {str(name): item for name, item in value.items()}
    pairs = {}
    for text in _to_names(value):
        name, separator, item = text.rpartition("=") if option == "per" else text.partition("=")
        if not separator:
            example = "age=10" if option == "per" else "sex=female"
            raise UserError(
                f"The option {option} takes a column and a value, such as {example}, not “{text}”."
            )
        pairs[name.strip()] = item.strip()
    return pairs


def _parse_step(name: str, value: Any) -> float:
    try:
        step = float(value)
    except (TypeError, ValueError):
        step = math.nan
    if isinstance(value, bool) or not 0 < step < 1e100:
        raise UserError(f"The step of “{name}” must be a number above 0, not {value!r}.")
    return step
