"""Stored forms of the preprocessing steps, which are also the JSON that users type.

The first field's key identifies the step. Fields that equal their default are not written.
"""

from typing import Any

from msgspec import field, structs

from cardiorules.records.base import Payload, Record, encode_record


class TypeStepRecord(Record):
    column: str = field(name="type")
    to: str


class MergeStepRecord(Record):
    column: str = field(name="merge")
    values: tuple[str, ...]
    into: str


class MissingStepRecord(Record):
    column: str = field(name="missing")
    values: tuple[str, ...] = ()
    below: float | None = None
    above: float | None = None


class KeepValuesStepRecord(Record):
    column: str = field(name="keep_values")


class KeepStepRecord(Record):
    column: str = field(name="keep")
    values: tuple[str, ...] = ()
    at_least: float | None = None
    at_most: float | None = None


class DropStepRecord(KeepStepRecord):
    column: str = field(name="drop")


class DuplicatesStepRecord(Record):
    action: str = field(name="duplicates")


class FillStepRecord(Record):
    column: str = field(name="fill")
    value: str | None = None
    by: str = "median"


class BandsStepRecord(Record):
    column: str = field(name="bands")
    limits: tuple[float, ...] | None = None
    by: str | None = None
    count: int = 4
    upward: bool = False


class CombineStepRecord(Record):
    columns: tuple[str, ...] = field(name="combine")
    scheme: str = "any"
    into: str = "EVENTS"


class DeriveStepRecord(Record):
    name: str = field(name="derive")
    formula: str


class LabelStepRecord(Record):
    column: str = field(name="label")
    label: str = field(default="", name="as")
    unit: str = ""
    values: dict[str, str] | None = None


class FactorSourceRecord(Record, omit_defaults=True, forbid_unknown_fields=True):
    """The column behind one clinical factor, its unit, and the codes of its labels."""

    column: str | int
    unit: str | None = None
    values: dict[Any, Any] = field(default_factory=dict)


class CodeStepRecord(Record):
    """`table` is a coding table's contents or its path; None is the thesis's table."""

    sources: dict[str, str | FactorSourceRecord] = field(name="code")
    unit: str | None = None
    keep_others: bool = False
    table: Any = None


def get_step_key(record_type: type[Record]) -> str:
    """Return the key that identifies steps of `record_type`."""
    return record_type.__struct_encode_fields__[0]


def encode_step(record: Record) -> Payload:
    """Convert a step's record to a payload with lists for tuples, and without default values."""
    # msgspec's `omit_defaults` compares by identity, so it would keep a parsed "median".
    defaults = {info.encode_name: info.default for info in structs.fields(record)}
    return {
        key: list(value) if isinstance(value, tuple) else value
        for key, value in encode_record(record).items()
        if value != defaults[key]
    }
