"""JSON serialization of steps, as used in logs, saved models and user input."""

from __future__ import annotations

import json
import math
from collections.abc import Mapping
from types import NoneType
from typing import Any, get_args, get_origin

import msgspec

from cardiorules.data.notice import format_quoted_list
from cardiorules.errors import UserError
from cardiorules.io.parsing.numbers import format_number_label
from cardiorules.preprocessing.steps.base import Step
from cardiorules.preprocessing.steps.coding import ClinicalCoding
from cardiorules.preprocessing.steps.composite_outcome import CombineOutcomes
from cardiorules.preprocessing.steps.derive import DeriveColumn
from cardiorules.preprocessing.steps.discretize import Discretize
from cardiorules.preprocessing.steps.impute import ImputeMissing
from cardiorules.preprocessing.steps.label import LabelColumn
from cardiorules.preprocessing.steps.rows import DropDuplicates, DropRows, KeepRows
from cardiorules.preprocessing.steps.values import ChangeType, KeepValues, MakeMissing, MergeValues
from cardiorules.records.steps import encode_step, get_step_key

EXAMPLE_STEP_JSON = '{"merge": "num", "values": [1, 2, 3, 4], "into": "disease"}'

_STEP_TYPES: dict[str, type[Step]] = {
    get_step_key(step_type.record_type): step_type
    for step_type in (
        ChangeType,
        MergeValues,
        MakeMissing,
        KeepValues,
        KeepRows,
        DropRows,
        DropDuplicates,
        ImputeMissing,
        Discretize,
        ClinicalCoding,
        CombineOutcomes,
        DeriveColumn,
        LabelColumn,
    )
}


def serialize_step(step: Step) -> dict[str, Any]:
    return encode_step(step.to_record())


def parse_step(source: Step | Mapping[str, Any] | str) -> Step:
    """Parse a step from a mapping or a JSON string. A `Step` is returned unchanged."""
    if isinstance(source, Step):
        return source
    try:
        payload = json.loads(source) if isinstance(source, str) else source
    except (json.JSONDecodeError, RecursionError):
        payload = None
    if not isinstance(payload, Mapping):
        raise UserError(f"{source} is not a step. Write one in JSON, such as {EXAMPLE_STEP_JSON}.")
    keys = [key for key in _STEP_TYPES if key in payload]
    if len(keys) != 1:
        known_keys = ", ".join(format_quoted_list([key]) for key in _STEP_TYPES)
        raise UserError(f"A step holds exactly one of {known_keys}, as in {EXAMPLE_STEP_JSON}.")
    return _build_step(payload, keys[0], _STEP_TYPES[keys[0]])


def _build_step(payload: Mapping[str, Any], step_key: str, step_type: type[Step]) -> Step:
    """Validate `payload` against the step's record type, with messages for the user."""
    fields = {field.encode_name: field for field in msgspec.structs.fields(step_type.record_type)}
    if unknown_keys := [key for key in payload if key not in fields]:
        raise UserError(
            f"The “{step_key}” step has no {format_quoted_list(unknown_keys, 'or')}. "
            f"It takes {format_quoted_list(list(fields))}."
        )
    values = {}
    for key, field in fields.items():
        if key in payload:
            try:
                values[field.name] = _coerce_value(payload[key], field.type)
            except (TypeError, ValueError, OverflowError):
                raise UserError(
                    f"In the “{step_key}” step, “{key}” cannot be {payload[key]!r}."
                    + step_type.syntax_hint
                ) from None
        elif field.required:
            raise UserError(f"The “{step_key}” step needs “{key}”.")
    return step_type.from_record(step_type.record_type(**values))


def _coerce_value(value: Any, field_type: Any) -> object:
    """Convert `value` to `field_type`, accepting a number for a label and one item for a list."""
    if NoneType in (arguments := get_args(field_type)):
        return None if value is None else _coerce_value(value, arguments[0])
    if get_origin(field_type) is tuple:
        items = value if isinstance(value, list | tuple) else [value]
        return tuple(_coerce_value(item, arguments[0]) for item in items)
    if field_type == dict[str, str] and isinstance(value, Mapping):
        return {_coerce_value(key, str): _coerce_value(item, str) for key, item in value.items()}
    if field_type is str and isinstance(value, str | int | float):
        return format_number_label(value) if isinstance(value, float) else str(value)
    if field_type in (int, float):
        if not math.isfinite(number := field_type(value)) or (
            field_type is int and number != value
        ):
            raise ValueError(f"{value!r} is not a finite {field_type.__name__}")
        return number
    return msgspec.convert(value, field_type)
