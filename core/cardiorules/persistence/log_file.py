"""Reading and formatting the replay record at the end of a log."""

from __future__ import annotations

import json
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from cardiorules.errors import UserError
from cardiorules.preprocessing.steps.serialization import parse_step, serialize_step
from cardiorules.records.base import (
    CHECKSUM_KEY,
    compute_checksum,
    decode_record,
    encode_record,
    migrate_payload,
    verify_checksum,
)
from cardiorules.records.log import (
    LOG_MIGRATIONS,
    LOG_VERSION,
    LogHeaderRecord,
    LogRecord,
    SettingsRecord,
)

RECORD_MARKER = "Replay record\n============="


def to_settings_record(options: Mapping[str, Any]) -> SettingsRecord:
    """Convert options under their public names. The test file is stored as a `DataRecord`."""
    values: dict[str, Any] = {
        **options,
        "steps": tuple(map(serialize_step, options.get("steps", ()))),
        "at_least": dict(options.get("at_least", {})),
        "test_file": None,
        "test_reading": None,
    }
    return SettingsRecord(**{k: v for k, v in values.items() if v not in (None, (), {})})


def from_settings_record(record: SettingsRecord) -> dict[str, Any]:
    """Return the options that `record` sets, under their public names."""
    return encode_record(record) | {"steps": tuple(map(parse_step, record.steps or ()))}


def format_log_record(record: LogRecord) -> str:
    """Render `record` with its checksum as ASCII JSON, which survives any console or editor."""
    payload = encode_record(record)
    entries = {key: json.dumps(value) for key, value in payload.items()} | {
        "numbers": "[\n  " + ",\n  ".join(map(json.dumps, payload["numbers"])) + "]",
        CHECKSUM_KEY: json.dumps(compute_checksum(payload)),
    }
    lines = (f'"{key}": {text}' for key, text in entries.items())
    return f"{RECORD_MARKER}\n\n{{" + ",\n ".join(lines) + "}\n"


def read_log_record(path: Path) -> LogRecord:
    """Read the replay record of the log at `path`, raising `UserError` if it is unusable."""
    try:
        text = _decode_log(path.read_bytes())
    except OSError as error:
        raise UserError(f"“{path}” could not be opened: {error.strerror}.") from error
    _, marker, record_text = text.rpartition(RECORD_MARKER)
    if not marker:
        raise UserError(f"“{path.name}” is not a CardioRules log, or has been cut short.")
    try:
        record = _parse_record(record_text.lstrip())
    except (RecursionError, ValueError) as error:
        raise UserError(
            f"The replay record at the end of “{path.name}” has been edited or cut short. "
            f"Replay an unchanged copy of the log. Details: {error}."
        ) from error
    if record is None:
        raise UserError(
            f"“{path.name}” was written by a newer version of CardioRules. Update CardioRules to "
            "replay it."
        )
    return record


def _decode_log(content: bytes) -> str:
    """Decode UTF-8, or the UTF-16 or UTF-32 of a shell's redirection, with any line ending."""
    text = content.decode(json.detect_encoding(content), errors="replace")
    return re.sub(r"\r+\n?", "\n", text)


def _parse_record(text: str) -> LogRecord | None:
    """Parse and verify a record. Return None if its format or one of its options is unknown."""
    payload, _ = json.JSONDecoder().raw_decode(text)
    version = decode_record(payload, LogHeaderRecord).version
    if version > LOG_VERSION:
        return None
    stored, computed = payload.pop(CHECKSUM_KEY, None), compute_checksum(payload)
    payload = migrate_payload(payload, version, LOG_MIGRATIONS)
    # Decoding comes first, since its error names the damaged field and the checksum's cannot.
    record = decode_record(payload, LogRecord)
    verify_checksum(stored, computed)
    return None if payload["settings"].keys() - SettingsRecord.__struct_fields__ else record
