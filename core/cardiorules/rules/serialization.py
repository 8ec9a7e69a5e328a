"""Conversion between conditions and their records."""

from __future__ import annotations

import math
from collections.abc import Iterable

from cardiorules.data.schema import Schema
from cardiorules.records.base import RecordError
from cardiorules.records.models import ConditionRecord
from cardiorules.rules.rule import Condition


def to_condition_records(conditions: Iterable[Condition]) -> tuple[ConditionRecord, ...]:
    return tuple(
        ConditionRecord(
            attribute=condition.attribute,
            values=condition.values,
            low=None if math.isinf(condition.low) else condition.low,
            high=None if math.isinf(condition.high) else condition.high,
            low_included=condition.low_included,
            high_included=condition.high_included,
            or_missing=condition.or_missing,
        )
        for condition in conditions
    )


def restore_conditions(
    records: tuple[ConditionRecord, ...], schema: Schema, path: str
) -> tuple[Condition, ...]:
    """Rebuild the conditions stored at `path`, each of which must fit an attribute of `schema`."""
    is_ordered = {attribute.name: attribute.type.is_ordered for attribute in schema}
    for index, record in enumerate(records):
        if record.attribute not in is_ordered:
            problem = f"Attribute {record.attribute!r} is not in the schema"
            raise RecordError.from_field(f"{path}[{index}].attribute", problem)
        if record.values is None and not is_ordered[record.attribute]:
            problem = f"Expected labels of {record.attribute!r}, got `null`"
            raise RecordError.from_field(f"{path}[{index}].values", problem)
    return tuple(
        Condition(
            record.attribute,
            record.values,
            -math.inf if record.low is None else record.low,
            math.inf if record.high is None else record.high,
            record.low_included,
            record.high_included,
            record.or_missing,
        )
        for record in records
    )
