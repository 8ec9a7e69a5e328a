"""Stored form of a project: a reference to the data, the settings and the studies."""

from typing import Annotated

from msgspec import Meta, field

from cardiorules.records.base import Migrations, Probability, Record
from cardiorules.records.log import DataRecord, LogRecord, SettingsRecord

PROJECT_TYPE = "CardioRules project"
PROJECT_VERSION = 1
PROJECT_MIGRATIONS: Migrations = {}
"""One entry for each version below `PROJECT_VERSION`. A study embeds a `LogRecord`, so a new log
format is also a new project format."""

NonNegativeInt = Annotated[int, Meta(ge=0)]


class ColumnProfileRecord(Record):
    name: str
    type: str
    digest: str
    """The CRC-32 of the values in row order, which is too short to recover them."""


class TableProfileRecord(Record):
    """The dimensions and column digests of a table, from which a later change is described."""

    row_count: NonNegativeInt = field(name="rows")
    columns: list[ColumnProfileRecord]


class StudyRecord(Record, kw_only=True):
    """A finished study. Its result is recomputed from `replay`; `log` is readable without data."""

    name: str
    notes: str = ""
    created: str
    """Local time in ISO 8601."""
    summary: str = ""
    log: str = ""
    """The log without its replay record. Empty, like `summary`, until it has been rendered."""
    replay: LogRecord
    table: TableProfileRecord
    run_index: NonNegativeInt = 0
    """Index of the displayed run."""
    threshold: Probability | None = None
    """The risk threshold that the user set after the study ran."""
    is_superseded: bool = field(name="superseded", default=False)
    """Whether the study has been run again on changed data."""


class OriginRecord(Record):
    """The project file that an automatically saved copy was made from."""

    path: str
    file_digest: str | None


class ProjectHeaderRecord(Record):
    """The keys that every version has."""

    type: str
    version: Annotated[int, Meta(ge=1)] = field(name="format")
    program_version: str = field(name="program")


class ProjectRecord(ProjectHeaderRecord, kw_only=True):
    """In memory, each `DataRecord` holds one absolute path, or none for a DataFrame."""

    data: DataRecord
    table: TableProfileRecord
    test_data: DataRecord | None = None
    """The test file that `settings` names. Its fingerprint is empty."""
    settings: SettingsRecord
    """The preparation and the options for the next study."""
    answers: dict[str, str] = field(default_factory=dict)
    studies: list[StudyRecord] = field(default_factory=list)
    """Oldest first."""
    current_index: NonNegativeInt | None = field(name="current_study", default=None)
    origin: OriginRecord | None = None
