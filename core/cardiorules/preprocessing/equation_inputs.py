"""Matching of a table's columns, units and labels to the inputs of a risk equation."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

import numpy as np

from cardiorules.arrays import FloatArray
from cardiorules.data.column import Column
from cardiorules.data.dataset import Dataset
from cardiorules.data.notice import format_quoted_list
from cardiorules.data.schema import ColumnType
from cardiorules.errors import UserError
from cardiorules.io.parsing.type_inference import format_levels
from cardiorules.preprocessing.binning import compute_quantiles
from cardiorules.preprocessing.labels import list_present_labels, make_label_key, parse_yes_no
from cardiorules.preprocessing.measurements import UnitRange, find_measurement
from cardiorules.preprocessing.steps.coding import can_supply_factor
from cardiorules.preprocessing.units import compute_conversion_factor, format_unit, parse_unit
from cardiorules.preprocessing.vocabulary import translate_keywords
from cardiorules.records.comparator import EquationInputRecord, InputSourceRecord

_MAX_GRADE_COUNT = 5
_OTHER_UNITS = {"years": ("months", "days"), "mmhg": ("kpa",)}
_FEMALE, _MALE = "female|wom[ae]n|mujer|femme|weiblich", "male|m[ae]n|hombre|homme|mannlich"
_NAME_PATTERNS = {
    "female": f"(patient)?(sex|(sex|is)?({_FEMALE}|{_MALE}))",
    "black": "race|ethnicity|(race|is)?black|africanamerican",
    "smoker": "(is|cur|current)?(smoke|smokes|smoking)(status|actual|now)?",
    "diabetes": "(has|prev|prevalent)?(diabetes|diabetic|diab|dm|t2dm?)(mellitus)?",
    "treated": "(on)?((bp|htn|hypertension)(meds?|medication|treated|treatment|rx|tx)"
    "|antihypertensives?|treated(bp|htn|hypertension))",
}
"""For each yes/no input, the names of its column, translated and without spaces."""
_LABEL_PATTERNS = {
    "female": (f"f|w|{_FEMALE}", f"{_MALE}|m"),
    "black": ("black|africanamerican|aa", "white|caucasian|hispanic|asian|other"),
    "smoker": ("(current)?(smoking|smokes)|current", "(never|non|ex|former(ly)?|past)(smok.*)?"),
}
"""The labels that mean yes and no, besides the usual spellings."""


@dataclass(frozen=True)
class InputMapping:
    """Where one input of an equation comes from: a `column`, or a `constant` if there is none."""

    column: str | None
    constant: float = np.nan
    unit: str = ""
    factor: float = 1.0
    limits: tuple[float, float] = (-np.inf, np.inf)
    """The possible values, in `unit`. Any other value is missing."""
    values: Mapping[str, str] = field(default_factory=dict)
    """For a yes/no input, "yes", "no" or "" by label."""

    def read_values(self, table: Dataset) -> FloatArray:
        """Return the input for each row of `table`, in the equation's unit."""
        if self.column is None:
            return np.full(len(table), self.constant)
        column = table[self.column]
        if self.values:
            numbers = {"yes": 1.0, "no": 0.0}
            answers = (self.values.get(label, "") for label in format_levels(column))
            return column.map_levels(np.array([numbers.get(a, np.nan) for a in answers]), np.nan)
        values, (low, high) = column.to_numbers(), self.limits
        return np.where((values >= low) & (values <= high), values * self.factor, np.nan)


def suggest_column(name: str, is_measurement: bool, columns: Iterable[Column]) -> Column | None:
    """Return the first of `columns` whose name or label is a usual one for the input `name`."""
    measurement = find_measurement(name) if is_measurement else None
    pattern = _NAME_PATTERNS.get(name, re.escape(_normalize_text(name)))
    for column in columns:
        texts = list(filter(None, (column.name, column.attribute.label)))
        is_match = any(
            find_measurement(text) is measurement
            if measurement
            else re.fullmatch(pattern, _normalize_text(text))
            for text in texts
        )
        if is_match and can_supply_factor(column, is_measurement):
            # An ordinal grade, such as cholesterol 1 to 3, is not the measurement.
            is_grade = np.count_nonzero(column.level_counts) <= min(
                _MAX_GRADE_COUNT, len(column) // 4
            )
            if not (is_measurement and is_grade):
                return column
    return None


def infer_unit_range(name: str, column: Column) -> UnitRange | None:
    """Return the unit and limits of the measurement `name` that fit the median of `column`."""
    if (measurement := find_measurement(name)) is None:
        return None
    counts = column.level_counts * (column.levels > 0)
    return measurement.find_unit_range(compute_quantiles(column.levels, counts, [0.5])[0])


def list_units(
    name: str, definition: EquationInputRecord, column: Column
) -> tuple[list[str], str | None]:
    """Return the units that the input `name` can have, and the one that fits `column`, if any."""
    measurement, unit_range = find_measurement(name), infer_unit_range(name, column)
    if measurement is None:
        return [definition.unit], definition.unit
    known_units = (limits[0] for limits in measurement.ranges_by_unit)
    units = [*known_units, *_OTHER_UNITS.get(parse_unit(definition.unit), ())]
    inferred_unit = None if unit_range is None else _format_unit(unit_range.unit) or definition.unit
    return [_format_unit(unit) or definition.unit for unit in units], inferred_unit


def infer_answers(name: str, column: Column) -> dict[str, str | None]:
    """Return "yes" or "no" for each label of `column`, or None where its meaning is unknown."""
    yes_pattern, no_pattern = _LABEL_PATTERNS.get(name, ("(?!)", "(?!)"))
    heading = re.sub("^(sex|race|is)(?=.)", "", _normalize_text(column.name))
    is_inverted = name == "female" and bool(re.fullmatch(_MALE, heading))
    # In a column named "sex" or "race", 1 does not say which group it stands for.
    is_flag = name not in ("female", "black") or is_inverted or re.fullmatch(yes_pattern, heading)

    def infer_answer(label: str) -> str | None:
        text = dict(column.attribute.value_labels).get(label, label)
        for pattern, answer in ((yes_pattern, "yes"), (no_pattern, "no")):
            if re.fullmatch(pattern, _normalize_text(text)):
                return answer
        truth_value = parse_yes_no(text) if is_flag else None
        return None if truth_value is None else "yes" if truth_value != is_inverted else "no"

    return {label: infer_answer(label) for label in list_present_labels(column)}


def map_input(
    name: str, definition: EquationInputRecord, source: InputSourceRecord, table: Dataset
) -> InputMapping:
    """Complete `source` from its column in `table`, raising `UserError` if that cannot be done."""
    column = table[source.column]
    if not can_supply_factor(column, bool(definition.unit)):
        expected = "numbers" if definition.unit else "a few labels that mean yes or no"
        raise UserError(f"“{column.name}” cannot be “{definition.title}”, which needs {expected}.")
    if definition.unit:
        return _map_measurement(name, definition, source.unit, column)
    stated = {make_label_key(label): answer for label, answer in source.values.items()}
    answers = {
        label: stated.get(make_label_key(label), answer)
        for label, answer in infer_answers(name, column).items()
    }
    if unknown_labels := [label for label, answer in answers.items() if answer is None]:
        raise UserError(
            f"Say whether “{definition.title}” is yes or no for "
            f"{format_quoted_list(unknown_labels)} in “{column.name}”, as in "
            f'"inputs": {{"{name}": {{"column": "{column.name}", '
            f'"values": {{"{unknown_labels[0]}": "yes"}}}}}}.'
        )
    return InputMapping(column.name, values={k: answer or "" for k, answer in answers.items()})


def _map_measurement(
    name: str, definition: EquationInputRecord, stated_unit: str | None, column: Column
) -> InputMapping:
    assert column.type is ColumnType.NUMERIC
    measurement, unit_range = find_measurement(name), infer_unit_range(name, column)
    target_unit = parse_unit(definition.unit) or definition.unit
    if measurement is not None and unit_range is None and not stated_unit:
        raise UserError(
            f"The values of “{column.name}” are not those of {measurement.title} in "
            f'{definition.unit}. State the unit, as in "inputs": {{"{name}": {{"column": '
            f'"{column.name}", "unit": "…"}}}}, or choose another column.'
        )
    inferred_unit = (unit_range.unit if unit_range else "") or target_unit
    unit = (parse_unit(stated_unit) or stated_unit) if stated_unit else inferred_unit
    if unit_range is not None and unit != inferred_unit:
        raise UserError(
            f"The values of “{column.name}” are those of {definition.title} in "
            f"{_format_unit(inferred_unit)}, not in {stated_unit}. Change the unit."
        )
    molar_mass = measurement.molar_mass if measurement else None
    factor = 1 if unit == target_unit else compute_conversion_factor(unit, target_unit, molar_mass)
    if factor is None:
        raise UserError(f"“{column.name}” cannot be converted from {unit} to {definition.unit}.")
    limits = (unit_range.low, unit_range.high) if unit_range else (-np.inf, np.inf)
    return InputMapping(column.name, unit=_format_unit(unit), factor=factor, limits=limits)


def _format_unit(unit: str) -> str:
    return format_unit(unit) if parse_unit(unit) else unit


def _normalize_text(text: str) -> str:
    return translate_keywords(text).replace(" ", "")
