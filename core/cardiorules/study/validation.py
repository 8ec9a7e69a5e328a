"""Validation of a study's options, and their resolution into a `StudyConfig`."""

from __future__ import annotations

import math
import sys
from collections.abc import Collection
from difflib import get_close_matches
from numbers import Real
from os import PathLike
from pathlib import Path
from typing import Any, cast

import numpy as np

from cardiorules.data.cohort import Cohort
from cardiorules.data.follow_up import UNITS_PER_YEAR
from cardiorules.data.notice import format_quoted_list
from cardiorules.data.survival_outcome import SurvivalOutcome
from cardiorules.errors import UserError
from cardiorules.evaluation.decision import CostMatrix
from cardiorules.evaluation.splitters import count_patients
from cardiorules.feature_selection.registry import SELECTORS
from cardiorules.preprocessing.config import DataConfig
from cardiorules.rules.measures import MEASURES
from cardiorules.study.config import (
    OPTION_NAMES,
    DecisionConfig,
    ModelConfig,
    Options,
    PreprocessingConfig,
    StudyConfig,
    ValidationConfig,
    build_section,
)
from cardiorules.study.options import EVENT_OPTIONS, OPTIONS, Option, get_method
from cardiorules.study.schemes import VALIDATION_SCHEMES
from cardiorules.study.term_options import (
    TERM_OPTIONS,
    check_term_columns,
    get_term_option_error,
    validate_term_options,
)

_TIME_OPTIONS = ("horizon", "competing", "time_unit")
_UNKNOWN_OPTION_HINTS = {"json": " Pass the result to cardiorules.to_json."}


def build_config(options: Options | None = None, /, **overrides: Any) -> StudyConfig:
    """Validate `options` updated with `overrides`, and fill in the defaults.

    Raises `UserError` if an option is unknown, has an invalid value or does not apply.
    """
    options = {**(options or {}), **overrides}
    check_option_names(options, OPTION_NAMES)
    test_file = options.get("test_file")
    if not isinstance(test_file, str | PathLike | None):
        raise UserError("The option test-file takes a file’s path. Save the table first.")
    values = dict(options)
    for name, option in OPTIONS.items():
        value = options.get(name)
        if reason := option.get_disabled_reason(options):
            if value is not None and (name, value) != ("runs", 1):
                raise UserError(
                    f"The option {_format_option_name(name)} does not apply here. {reason}"
                )
        elif value is None:
            values[name] = option.get_default(options)
        else:
            values[name] = _validate_value(option, value, options)
    if (values["test"] == "file") != (test_file is not None):
        raise UserError(
            "Choose the test file."
            if test_file is None
            else "A test file cannot be combined with another testing method. Drop one of them."
        )
    if test_file is None and (options.get("pairs") or options.get("test_reading")):
        raise UserError("Pairs and reading options for a test file need a test file.")
    values |= {
        "test_file": None if test_file is None else Path(test_file),
        "at_least": _validate_rule_filter(options),
        "costs": _validate_costs(options),
        **validate_term_options(options),
        "horizon": _validate_time_options(options),
    }
    return StudyConfig(
        data=build_section(DataConfig, values),
        preprocessing=build_section(PreprocessingConfig, values),
        model=build_section(ModelConfig, values),
        validation=build_section(ValidationConfig, values),
        decision=build_section(DecisionConfig, values),
    )


def drop_inapplicable(options: Options) -> dict[str, Any]:
    """Return the options that are set and that apply to the method and the testing method."""
    method = get_method(options)
    dropped = [] if method.predicts else ["costs", "by", "comparator"]
    dropped += [] if method.has_rules else ["at_least", "only_class"]
    dropped += [name for name in TERM_OPTIONS if get_term_option_error(name, options)]
    applicable = {n: v for n, v in options.items() if v is not None and n not in dropped}
    for name, option in OPTIONS.items():
        value = applicable.get(name)
        is_unsupported = value in option.choices and value not in option.get_choices(applicable)
        if is_unsupported or option.get_disabled_reason(applicable):
            applicable.pop(name, None)
    if OPTIONS["test"].get_value(applicable) != "file":
        for name in ("test_file", "test_reading", "pairs"):
            applicable.pop(name, None)
    return applicable


def check_option_names(options: Options, known_names: Collection[str]) -> None:
    """Raise `UserError`, with the closest known name, if a key of `options` is unknown."""
    for name in options.keys() - known_names:
        matches = get_close_matches(name, known_names, n=1)
        hint = _UNKNOWN_OPTION_HINTS.get(name, f" Did you mean {matches[0]}?" if matches else "")
        raise UserError(f"There is no option named “{name}”.{hint}")


def check_cohort(cohort: Cohort, config: StudyConfig) -> None:
    """Raise `UserError` if `config` cannot be run on `cohort`."""
    options, classes, costs = config.to_options(), cohort.classes, config.decision.costs
    _check_time_options(cohort, config)
    check_term_columns(cohort.predictors, config.model)
    if config.preprocessing.select is not None:
        SELECTORS[config.preprocessing.select].check_cohort(cohort)
    subjects = [
        f"The option {_format_option_name(n)}" for n in EVENT_OPTIONS if options[n] is not None
    ]
    if cohort.event is None and (subjects or config.method.needs_event):
        raise UserError(
            f"{subjects[0] if subjects else config.method.title} needs to know which value of "
            f"“{cohort.outcome.name}” is the event. Choose {format_quoted_list(classes, 'or')}."
        )
    if costs is not None and len(costs) != len(classes):
        raise UserError(
            f"The cost matrix needs one row and one column for each of the {len(classes)} "
            f"classes, in the order {format_quoted_list(classes, 'and')}."
        )
    folds, patient_count = config.validation.folds, count_patients(cohort)
    if VALIDATION_SCHEMES[config.validation.test].is_random and patient_count < (folds or 2):
        raise UserError(
            f"{folds} folds need at least {folds} patients, and there are {patient_count}. "
            "Use fewer folds."
            if patient_count > 1
            else "All the rows belong to one patient, so none can be kept back for testing."
        )


def _validate_time_options(options: Options) -> float | None:
    """Check the options that describe a follow-up time, and return the horizon."""
    if (unit := options.get("time_unit")) is not None and str(unit) not in UNITS_PER_YEAR:
        raise UserError(
            f"The option time-unit cannot be “{unit}”. {_format_choices(UNITS_PER_YEAR)}"
        )
    if (horizon := options.get("horizon")) is None:
        return None
    if (
        isinstance(horizon, bool)
        or not isinstance(horizon, Real)
        or not 0 < float(horizon) < math.inf
    ):
        raise UserError(f"The option horizon must be a number above 0, not {horizon!r}.")
    return float(horizon)


def _check_time_options(cohort: Cohort, config: StudyConfig) -> None:
    method, options = config.method, config.to_options()
    if isinstance(cohort.outcome, SurvivalOutcome):
        if method.needs_times and config.preprocessing.undersample is not None:
            raise UserError(f"{method.title} uses every patient’s time, so it cannot undersample.")
        return
    subjects = [f"The option {_format_option_name(n)}" for n in _TIME_OPTIONS if options[n]]
    if options["time"] and cohort.event is None:
        raise UserError(
            f"A time-to-event study needs to know which value of “{cohort.outcome.name}” is the "
            f"event. Choose {format_quoted_list(cohort.classes, 'or')}."
        )
    if subjects or method.needs_times:
        raise UserError(
            f"{subjects[0] if subjects else method.title} needs the follow-up time of "
            f"“{cohort.outcome.name}”. Choose its column (--time)."
        )


def _validate_value(option: Option, value: Any, options: Options) -> object:
    name = _format_option_name(option.name)
    if option.choices:
        choices = option.get_choices(options)
        if str(value) in choices:
            return value
        context = f" with {get_method(options).title}" if str(value) in option.choices else ""
        raise UserError(
            f"The option {name} cannot be “{value}”{context}. {_format_choices(choices)}"
        )
    if option.type is bool:
        if not isinstance(value, bool):
            raise UserError(f"The option {name} must be true or false, not {value!r}.")
        return value
    has_type = _is_finite_number(value) and option.type(value) == value
    is_in_range = has_type and option.low <= value <= option.high
    if not is_in_range or (option.is_exclusive and value in (option.low, option.high)):
        raise UserError(f"The option {name} must be {_describe_range(option)}, not {value!r}.")
    return option.type(value)


def _is_finite_number(value: Any) -> bool:
    # `math.isfinite` raises OverflowError for an integer beyond the range of a float.
    is_number = isinstance(value, Real)
    return is_number and bool(abs(cast(float, value)) <= sys.float_info.max)


def _describe_range(option: Option) -> str:
    type_name = "a whole number" if option.type is int else "a number"
    low = f"above {option.low:,}" if option.is_exclusive else f"from {option.low:,}"
    high = f" and below {option.high:,}" if option.is_exclusive else f" to {option.high:,}"
    return f"{type_name} {low}{high if math.isfinite(option.high) else ''}"


def _validate_rule_filter(options: Options) -> dict[str, float]:
    """Return the minimum value of each measure in `at_least`, keyed by its canonical name."""
    method, at_least = get_method(options), options.get("at_least") or {}
    if not method.has_rules and (at_least or options.get("only_class") is not None):
        raise UserError(f"A rule filter does not apply to {method.title}, which has no rules.")
    thresholds: dict[str, float] = {}
    for raw_name, minimum in at_least.items():
        name = _format_option_name(raw_name).lower().replace(" ", "-")
        if name not in MEASURES:
            raise UserError(f"There is no measure named “{raw_name}”. {_format_choices(MEASURES)}")
        if not _is_finite_number(minimum):
            raise UserError(f"The threshold for {name} must be a number, not {minimum!r}.")
        _check_measure_range(name, float(minimum))
        thresholds[name] = float(minimum)
    return thresholds


def _check_measure_range(name: str, minimum: float) -> None:
    low, high = MEASURES[name].value_range
    if low <= minimum <= high:
        return
    limits = f"{low:g} or more" if math.isinf(high) else f"from {low:g} to {high:g}"
    hint = f" For {minimum:g}%, give {minimum / 100:g}." if high < minimum <= 100 else ""
    raise UserError(f"The threshold for {name} must be {limits}, not {minimum:g}.{hint}")


def _validate_costs(options: Options) -> CostMatrix | None:
    if options.get("costs") is None:
        return None
    method = get_method(options)
    if not method.predicts:
        raise UserError(f"Costs do not apply to {method.title}, which makes no predictions.")
    message = "The cost matrix must be square, and hold numbers from 0 up that are not all 0."
    try:
        costs = np.array(options["costs"], np.float64)
    except (OverflowError, TypeError, ValueError):
        raise UserError(message) from None
    is_square = costs.ndim == 2 and costs.shape[0] == costs.shape[1]
    if not (is_square and np.isfinite(costs).all() and (costs >= 0).all() and costs.any()):
        raise UserError(message)
    return tuple(map(tuple, costs.tolist()))


def _format_choices(names: Collection[str]) -> str:
    return f"Choose from {', '.join(names)}."


def _format_option_name(name: str) -> str:
    return name.replace("_", "-")
