"""Formatting of numbers, conditions and rules in clinical notation."""

from __future__ import annotations

import math
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from cardiorules.arrays import FloatArray
from cardiorules.data.dataset import Dataset
from cardiorules.data.schema import Attribute, ColumnType, Schema
from cardiorules.io.parsing.dates import format_date
from cardiorules.io.parsing.numbers import format_number_label
from cardiorules.rules.rule import Condition, Rule

UNDEFINED_SYMBOL = "–"
INFINITY_SYMBOL = "∞"
NOT_MEASURED_LABEL = "not measured"
ALL_PATIENTS_LABEL = "All patients"
AND_SEPARATOR, OR_SEPARATOR = " AND ", " or "

_MAX_LISTED_LABELS = 6
_MAX_ORDINAL_RANGE = 10
_MAX_INTEGER_LEVELS = 1000
_AMBIGUOUS_LABEL = re.compile(r"^$|^missing$|^not measured$|^known$| or | AND |, ")


def format_decimal(value: float, decimals: int = 3) -> str:
    if math.isnan(value):
        return UNDEFINED_SYMBOL
    if math.isinf(value):
        return INFINITY_SYMBOL if value > 0 else f"-{INFINITY_SYMBOL}"
    return f"{value:z,.{decimals}f}"


def format_frequency(value: float) -> str:
    """Format a row count, or a sum of weights with one decimal if it is fractional."""
    return format_decimal(value, 0 if float(value).is_integer() else 1)


def format_percent(fraction: float, decimals: int = 0) -> str:
    """Format `fraction`, adding a decimal if it would otherwise round to 0% or 100%."""
    if not math.isfinite(fraction):
        return format_decimal(fraction)
    if 0 < fraction < 1 and round(100 * fraction, decimals) in (0, 100):
        decimals += 1
        if (rounded := round(100 * fraction, decimals)) in (0, 100):
            step = 10.0**-decimals
            return f">{100 - step:.{decimals}f}%" if rounded else f"<{step:.{decimals}f}%"
    return f"{format_decimal(100 * fraction, decimals)}%"


def format_p_value(value: float) -> str:
    return "<0.001" if value < 0.001 else format_decimal(value)


def format_interval(
    low: float, high: float, format_value: Callable[[float], str] = format_decimal
) -> str:
    if math.isnan(low) or math.isnan(high):
        return UNDEFINED_SYMBOL
    return f"{format_value(low)} to {format_value(high)}"


def format_estimate(
    value: float, low: float, high: float, format_value: Callable[[float], str] = format_decimal
) -> str:
    """Format `value` with its interval, such as "88% (82% to 92%)"."""
    interval = format_interval(low, high, format_value)
    return (
        format_value(value)
        if UNDEFINED_SYMBOL in (interval, format_value(value))
        else f"{format_value(value)} ({interval})"
    )


def format_risk_direction(is_higher: bool) -> str:
    """Return the label for a rule's risk relative to the other patients."""
    return "higher risk" if is_higher else "lower risk"


def format_exact_value(value: float, column_type: ColumnType) -> str:
    """Format `value` unrounded, so that a printed cut-off selects the same rows as the model."""
    return format_date(value) if column_type is ColumnType.DATE else format_number_label(value)


@dataclass(frozen=True)
class RuleFormatter:
    """Formats conditions and rules on the columns of `schema`."""

    schema: Schema
    columns_with_missing: frozenset[str] | None = None
    """The columns with missing values: only they need "or missing". None means that any may."""
    integer_ranges: Mapping[str, tuple[float, float]] = field(default_factory=dict)
    """The `infer_integer_range` of each integer-valued column.

    For these "= 1" reads better than "> 0 and < 2", and selects the same patients.
    """

    @classmethod
    def from_datasets(cls, *datasets: Dataset) -> RuleFormatter:
        """Build a formatter from the first dataset's schema and the values of all `datasets`."""
        columns_with_missing = frozenset(
            c.name for table in datasets for c in table.columns if c.missing_count
        )
        ranges = {
            column.name: infer_integer_range(*(table[column.name].levels for table in datasets))
            for column in datasets[0].columns
            if column.type is ColumnType.NUMERIC
        }
        return cls(
            datasets[0].schema,
            columns_with_missing,
            {name: bounds for name, bounds in ranges.items() if bounds},
        )

    @cached_property
    def _attributes(self) -> dict[str, Attribute]:
        return {attribute.name: attribute for attribute in self.schema}

    @cached_property
    def _condition_cache(self) -> dict[Condition, str]:
        """Formatted conditions, cached because the rules of a large tree share them."""
        return {}

    def get_display_name(self, name: str) -> str:
        return self._attributes[name].display_name

    def format_branch(self, condition: Condition) -> str:
        """Format `condition` without the attribute name, such as "> 55" or "H (> 120 mmHg)"."""
        return OR_SEPARATOR.join(self._format_alternatives(condition, "")) or "no value"

    def format_condition(self, condition: Condition) -> str:
        if (text := self._condition_cache.get(condition)) is None:
            name = self.get_display_name(condition.attribute)
            alternatives = self._format_alternatives(condition, name)
            text = OR_SEPARATOR.join(alternatives)
            if condition.values == ():
                text = f"{name} is {alternatives[0]}" if alternatives else f"{name} has no value"
            self._condition_cache[condition] = text
        return text

    def format_conditions(self, conditions: Sequence[Condition]) -> str:
        """Format a rule's antecedent, with parentheses around each condition that has an "or"."""
        parts = [self.format_condition(condition) for condition in conditions]
        if len(parts) > 1:
            parts = [f"({part})" if OR_SEPARATOR in part else part for part in parts]
        return AND_SEPARATOR.join(parts) or ALL_PATIENTS_LABEL

    def format_rule(self, rule: Rule, outcome: Attribute) -> str:
        return (
            f"{self.format_conditions(rule.conditions)} ⇒ "
            f"{outcome.format_equality(outcome.values[rule.consequent])}"
        )

    def _format_alternatives(self, condition: Condition, name: str) -> list[str]:
        attribute = self._attributes[condition.attribute]
        if condition.values is None:
            if attribute.name in self.integer_ranges:
                condition = _snap_to_integers(condition, *self.integer_ranges[attribute.name])
            bounds = _format_bounds(condition, attribute.type, name)
            has_number = math.isfinite(condition.low) or math.isfinite(condition.high)
            alternatives = [attribute.append_unit(bounds) if has_number else bounds]
        else:
            alternatives = _format_labels(condition.values, attribute, name)
        if condition.or_missing and condition.is_missing_informative:
            alternatives.append(NOT_MEASURED_LABEL)
        elif condition.or_missing and (
            self.columns_with_missing is None
            or attribute.name in self.columns_with_missing
            or not alternatives
        ):
            alternatives.append("missing")
        return alternatives


def infer_integer_range(*levels: FloatArray) -> tuple[float, float] | None:
    """Return the (minimum, maximum) of an integer-valued column, or None for other columns.

    A binary or ordinal column is bounded by its `levels`. A measurement, such as age, is unbounded.
    """
    if not 0 < sum(map(len, levels)) <= _MAX_INTEGER_LEVELS * len(levels):
        return None
    values = np.concatenate(levels)
    if (values != values.round()).any():
        return None
    minimum, maximum = float(values.min()), float(values.max())
    return (
        (minimum, maximum) if 0 < maximum - minimum <= _MAX_ORDINAL_RANGE else (-math.inf, math.inf)
    )


def _snap_to_integers(condition: Condition, minimum: float, maximum: float) -> Condition:
    """Reduce a range with one integer to an equality, and round an ordinal column's bounds."""
    low, high, is_ordinal = condition.low, condition.high, math.isfinite(minimum)
    if math.isfinite(low):
        first = float(math.ceil(low) if condition.low_included else math.floor(low) + 1)
        minimum = max(minimum, first)
        if is_ordinal and low % 1:
            condition = replace(condition, low=first, low_included=True)
    if math.isfinite(high):
        last = float(math.floor(high) if condition.high_included else math.ceil(high) - 1)
        maximum = min(maximum, last)
        if is_ordinal and high % 1:
            condition = replace(condition, high=last, high_included=True)
    if minimum != maximum:
        return condition
    return replace(condition, low=minimum, high=minimum, low_included=True, high_included=True)


def _format_labels(values: tuple[str, ...], attribute: Attribute, name: str) -> list[str]:
    def format_label(value: str) -> str:
        described = attribute.describe_value(value)
        return (
            f"“{value}”{described[len(value) :]}"
            if described.startswith(value) and _AMBIGUOUS_LABEL.search(value)
            else described
        )

    selected_values = set(values)
    if len(values) > _MAX_LISTED_LABELS and len(values) < len(attribute.values) < 2 * len(values):
        others = (format_label(value) for value in attribute.values if value not in selected_values)
        labels = [f"any value but {{{', '.join(others)}}}"]
    else:
        labels = [format_label(value) for value in values]
    if name and labels:
        # A bin label may include its own operator, as in "Age ≤ 50".
        has_operator = labels[0].startswith(("≤ ", "≥ ", "< ", "> "))
        labels[0] = f"{name} {labels[0]}" if has_operator else f"{name} = {labels[0]}"
    return labels


def _format_bounds(condition: Condition, column_type: ColumnType, name: str) -> str:
    has_low, has_high = math.isfinite(condition.low), math.isfinite(condition.high)
    low = format_exact_value(condition.low, column_type) if has_low else ""
    high = format_exact_value(condition.high, column_type) if has_high else ""
    above = f"{'≥' if condition.low_included else '>'} {low}"
    below = f"{'≤' if condition.high_included else '<'} {high}"
    if has_low and has_high:
        if low == high and condition.low_included and condition.high_included:
            return f"{name} = {low}" if name else low
        if name:
            return f"{low} {'≤' if condition.low_included else '<'} {name} {below}"
        return f"{above} and {below}"
    if has_low or has_high:
        bound = above if has_low else below
        return f"{name} {bound}" if name else bound
    return f"{name} is known" if name else "known"
