"""Conversion between records and JSON payloads, validation, and format migration."""

import hashlib
import json
import sys
from collections.abc import Callable, Mapping
from itertools import islice
from typing import Annotated, Any, TypeVar

import msgspec
import numpy as np
from msgspec import Meta
from numpy.typing import NDArray

Payload = dict[str, Any]
"""A JSON object as built-in Python values."""
Migrations = Mapping[int, Callable[[Payload], Payload]]
"""For each old format version, the function that upgrades its payload to the next version."""

Finite = Annotated[float, Meta(ge=-sys.float_info.max, le=sys.float_info.max)]
NonNegative = Annotated[float, Meta(ge=0, le=sys.float_info.max)]
Summable = Annotated[float, Meta(ge=-1e150, le=1e150)]
"""A coefficient whose sums and squares cannot overflow."""
NonNegativeSummable = Annotated[float, Meta(ge=0, le=1e150)]
Probability = Annotated[float, Meta(ge=0, le=1)]

CHECKSUM_KEY = "checksum"
"""Written after the keys of a file's record, whose payload it covers."""
DIGEST_LENGTH = 16
_MIN_POSITIVE_VALUE = 1e-100


class Record(msgspec.Struct):
    """Base class of the stored types. Field types are validated on decoding only."""


_JOINED_CHUNK_COUNT = 10_000
RecordT = TypeVar("RecordT", bound=Record)


class RecordError(ValueError):
    """A stored value is invalid. The message gives the field's path from the file's root."""

    @classmethod
    def from_field(cls, path: str, problem: str) -> "RecordError":
        """Build the error in the format of msgspec's validation messages."""
        return cls(f"{problem} - at `$.{path}`")


def encode_record(record: Record) -> Payload:
    """Convert `record` to built-in values under its stored keys. NumPy scalars are unboxed."""
    return dict(msgspec.to_builtins(record, str_keys=True, enc_hook=lambda scalar: scalar.item()))


def decode_record(payload: object, record_type: type[RecordT]) -> RecordT:
    """Validate `payload` as a `record_type`, raising `RecordError` for the first invalid field."""
    try:
        return msgspec.convert(payload, record_type)
    except msgspec.ValidationError as error:
        raise RecordError(str(error)) from None


def migrate_payload(payload: Payload, version: int, migrations: Migrations) -> Payload:
    """Upgrade `payload` from format `version` to the current format."""
    while version in migrations:
        payload, version = migrations[version](payload), version + 1
    return payload


def compute_checksum(payload: Payload, *, hold_gil: bool = False) -> str:
    """Return a digest of `payload` that is independent of key order and white space.

    `hold_gil` selects the C encoder, which is faster but blocks other threads until it returns.
    """
    encoder = json.JSONEncoder(sort_keys=True)
    text = encoder.encode(payload) if hold_gil else encode_json_incrementally(encoder, payload)
    return hashlib.sha256(text.encode()).hexdigest()[:DIGEST_LENGTH]


def encode_json_incrementally(encoder: json.JSONEncoder, value: object) -> str:
    """Return `encoder.encode(value)` without any long call that holds the GIL."""
    chunks, batches = encoder.iterencode(value), []
    while batch := list(islice(chunks, _JOINED_CHUNK_COUNT)):
        batches.append("".join(batch))
    return "".join(batches)


def verify_checksum(stored: object, computed: str) -> None:
    """Raise `RecordError` unless the `stored` checksum equals the `computed` one."""
    if stored != computed:
        raise RecordError.from_field(CHECKSUM_KEY, f"{stored!r} does not match the contents")


def check_range(value: int, stop: int, path: str, start: int = 0) -> int:
    """Return `value`, the integer stored at `path`, if it is in `range(start, stop)`."""
    if not start <= value < stop:
        raise RecordError.from_field(path, f"{value} is out of range {start}..{stop - 1}")
    return value


def to_array(values: list[Any], shape: tuple[int, ...], path: str) -> NDArray[np.float64]:
    """Convert the vector or matrix at `path` to a float array, which must have `shape`."""
    row_lengths = sorted({len(row) for row in values}) if len(shape) > 1 else []
    if (actual := (len(values), *row_lengths)) != shape:
        actual_shape = actual if len(actual) <= 2 else f"rows of lengths {row_lengths}"
        raise RecordError.from_field(path, f"Expected shape {shape}, got {actual_shape}")
    return np.array(values, np.float64)


def to_divisor_array(values: list[Any], shape: tuple[int, ...], path: str) -> NDArray[np.float64]:
    """Return `to_array` of counts or probabilities, none so small that dividing by it overflows."""
    array = to_array(values, shape, path)
    if len(tiny_indices := np.argwhere((array > 0) & (array < _MIN_POSITIVE_VALUE))):
        subscripts = "".join(f"[{index}]" for index in tiny_indices[0])
        problem = f"Expected 0 or at least {_MIN_POSITIVE_VALUE}"
        raise RecordError.from_field(path + subscripts, problem)
    return array
