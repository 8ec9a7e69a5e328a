"""Numbers and estimates as JSON values. NaN becomes null, and infinity becomes "inf"."""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import Any

from cardiorules.evaluation.estimates import Estimate

JsonObject = dict[str, Any]


def serialize_estimates(estimates: Mapping[str, Estimate]) -> JsonObject:
    return {name: serialize_numbers(estimate._asdict()) for name, estimate in estimates.items()}


def serialize_numbers(numbers: Mapping[str, float]) -> JsonObject:
    return {name: serialize_number(float(value)) for name, value in numbers.items()}


def serialize_number(value: float) -> float | str | None:
    if math.isfinite(value):
        return int(value) if value.is_integer() else value
    return None if math.isnan(value) else str(value)
