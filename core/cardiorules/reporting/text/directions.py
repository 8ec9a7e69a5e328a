"""The wording of the direction in which a rule's patients differ from the others."""

from __future__ import annotations

from cardiorules.data.schema import Attribute
from cardiorules.reporting.text.formatting import format_risk_direction


def describe_rule_direction(is_higher: bool, outcome: Attribute, class_code: int | None) -> str:
    """Return a risk direction, or "more often CLASS" for `class_code` in a study with no event."""
    if class_code is None:
        return format_risk_direction(is_higher)
    value = outcome.values[class_code]
    name = outcome.describe_value(value)
    if len(name) < 2 or not name[0].isalpha():
        name = outcome.format_equality(value)
    return f"{'more' if is_higher else 'less'} often {name}"
