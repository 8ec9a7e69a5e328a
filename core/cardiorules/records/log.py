"""Stored form of the replay record at the end of a log."""

from typing import Annotated

from msgspec import UNSET, Meta, UnsetType, field

from cardiorules.records.base import Migrations, Payload, Record

LOG_VERSION = 2
FORMAT_1_PROGRAM_VERSION = "0.1.0"
"""The only release that wrote format 1."""
FORMAT_1_SETTINGS: Payload = {"legacy_roles": True}
"""The options added since format 1, with the values that describe a format 1 study."""


def _migrate_format_1(payload: Payload) -> Payload:
    """Add the program version and the implied settings. The file digest stays unknown."""
    migrated = payload | {"format": 2, "program": FORMAT_1_PROGRAM_VERSION}
    if isinstance(settings := payload.get("settings"), dict):
        migrated["settings"] = FORMAT_1_SETTINGS | settings
    return migrated


LOG_MIGRATIONS: Migrations = {1: _migrate_format_1}
"""One entry for each version below `LOG_VERSION`. They run after the checksum is verified."""

Number = int | float
"""An integer stays one, so that a replay prints its options as the log did."""


class ReadOptionsRecord(Record, omit_defaults=True):
    """How a file was read, under the public option names."""

    sheet: str | None = None
    header_row: int | None = None
    separator: str | None = None
    decimal: str | None = None
    encoding: str | None = None
    missing: tuple[str, ...] | None = None
    day_first: bool | None = None
    skip_hidden: bool | None = None
    literal: bool | None = None


class DataRecord(Record):
    """The location and fingerprint of a study's data."""

    name: str | None
    """None for a DataFrame."""
    paths: list[str] = field(name="places")
    """The path relative to the log's directory, unless it may name the user.

    A log migrated from format 1 also has the absolute path.
    """
    read_options: ReadOptionsRecord = field(name="reading")
    fingerprint: str
    """The digest of the table as it was read."""
    file_digest: str | None = None
    """The SHA-256 of the file's bytes."""
    encoded_directory: str | None = field(name="directory", default=None)
    """The result of `encode_directory` for the file's directory."""


class SettingsRecord(Record, omit_defaults=True):
    """A study's options, under their public names. None is not set, and is not written."""

    criterion: str | None = None
    pruning: str | None = None
    min_leaf: Number | None = None
    pruning_confidence: Number | None = None
    max_rules: Number | None = None
    max_conditions: Number | None = None
    min_support: Number | None = None
    min_confidence: Number | None = None
    redundant_rules: bool | None = None
    at_least: dict[str, Number] | None = None
    only_class: str | None = None
    reference: dict[str, str] | None = None
    per: dict[str, Number] | None = None
    spline: tuple[str, ...] | None = None
    include: tuple[str, ...] | None = None
    class_: str | None = None
    event: str | None = None
    time: str | None = None
    time_unit: str | None = None
    horizon: Number | None = None
    competing: str | None = None
    id: str | None = None
    remove: tuple[str, ...] | None = None
    restore: tuple[str, ...] | None = None
    outcomes: tuple[str, ...] | None = None
    by: tuple[str, ...] | None = None
    comparator: tuple[str, ...] | None = None
    copies_together: bool | None = None
    legacy_roles: bool | None = None
    steps: tuple[Payload, ...] | None = None
    method: str | None = None
    threshold: Number | None = None
    test: str | None = None
    train_percent: Number | None = None
    folds: Number | None = None
    repeats: Number | None = None
    resamples: Number | None = None
    pairs: tuple[tuple[str, ...], ...] | None = None
    runs: int | None = None
    seed: int | None = None
    select: str | None = None
    miss_cost: Number | None = None
    costs: tuple[tuple[Number, ...], ...] | None = None
    undersample: Number | None = None
    prevalence: Number | None = None


class RunRecord(Record, kw_only=True):
    """The results of one run that a replay must reproduce. Unset if the model does not predict."""

    seed: int
    rule_count: int = field(name="rules")
    correct: int | UnsetType = UNSET
    incorrect: int | UnsetType = UNSET
    auc: float | UnsetType | None = UNSET
    brier: float | UnsetType | None = UNSET
    counts_digest: str = field(name="counts")


class LogHeaderRecord(Record):
    """The key that every version has, which selects the migrations."""

    version: Annotated[int, Meta(ge=1)] = field(name="format")


class LogRecord(LogHeaderRecord):
    """All that is needed to run a study again and verify its results."""

    program_version: str = field(name="program")
    command: str
    data: DataRecord
    test_data: DataRecord | None
    settings: SettingsRecord
    varied_values: list[str | Number] = field(name="varied")
    """The methods compared, or the costs swept."""
    threshold_moved: bool
    runs: list[RunRecord] = field(name="numbers")
    """Every run of every study, in order."""
