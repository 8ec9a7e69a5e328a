"""A project's reference to its data, and loading that data when it may have changed."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

from cardiorules.data.dataset import Dataset
from cardiorules.data.source import ReadOptions
from cardiorules.errors import UserError
from cardiorules.io.readers import read_table
from cardiorules.persistence.data_location import compute_file_digest, encode_directory, is_file
from cardiorules.persistence.data_profile import build_table_profile, describe_changes
from cardiorules.persistence.project_file import get_data_path
from cardiorules.preprocessing.config import DataConfig
from cardiorules.preprocessing.prepare import prepare_data
from cardiorules.preprocessing.steps.base import Step
from cardiorules.progress import Progress
from cardiorules.records.base import encode_record
from cardiorules.records.log import DataRecord, ReadOptionsRecord
from cardiorules.records.project import TableProfileRecord
from cardiorules.study.config import get_field_values

_MIN_SHARED_COLUMN_FRACTION = 0.5


class MissingDataError(UserError):
    """The file of `record` does not exist, or the data was a DataFrame."""

    def __init__(self, record: DataRecord) -> None:
        super().__init__(
            f"“{record.name}” is no longer where the project expects it. Say where it is."
            if record.name
            else "The data was a DataFrame in Python. Give the same data."
        )
        self.record = record


class DataReference(NamedTuple):
    record: DataRecord
    table: TableProfileRecord


_references: WeakKeyDictionary[Dataset, DataReference] = WeakKeyDictionary()


def get_data_reference(data: Dataset) -> DataReference:
    """Return the reference to `data`. The first call hashes the table and its file."""
    if data not in _references:
        source = data.source
        record = (
            build_file_record(source.path, source.options)
            if source
            else DataRecord(None, [], ReadOptionsRecord(), "")
        )
        record.fingerprint = data.fingerprint
        if source and not source.is_modified:
            record.file_digest = compute_file_digest(source.path)
        _references[data] = DataReference(record, build_table_profile(data))
    return _references[data]


def build_file_record(path: Path, options: ReadOptions) -> DataRecord:
    """Return a record of `path` and `options`, without a fingerprint or a file digest."""
    path, read_options = path.resolve(), ReadOptionsRecord(**asdict(options))
    return DataRecord(path.name, [str(path)], read_options, "", None, encode_directory(path.parent))


def get_read_options(record: DataRecord) -> ReadOptions:
    return ReadOptions(**encode_record(record.read_options))


def is_same_data(first: DataRecord, second: DataRecord) -> bool:
    """Return whether two records have the same table or the same file contents."""
    return first.fingerprint == second.fingerprint or (
        first.file_digest is not None and first.file_digest == second.file_digest
    )


def read_data(record: DataRecord, progress: Progress | None = None) -> Dataset:
    """Read the file of `record` with its options, or with detected ones if those now fail."""
    if (path := get_data_path(record)) is None or not is_file(path):
        raise MissingDataError(record)
    try:
        return read_table(path, get_read_options(record), progress)
    except UserError:
        return read_table(path, None, progress)


def list_changes(reference: DataReference, data: Dataset) -> list[str]:
    """Return how `data` differs from `reference`. Raise `UserError` if it lacks most columns."""
    if is_same_data(reference.record, get_data_reference(data).record):
        return []
    columns = reference.table.columns
    shared_count = sum(column.name in data for column in columns)
    if shared_count < _MIN_SHARED_COLUMN_FRACTION * len(columns):
        name = f"“{data.source.path.name}”" if data.source else "This table"
        raise UserError(
            f"{name} has {shared_count:,} of the project’s {len(columns):,} columns, so it is not "
            "the project’s data. Choose another file."
        )
    return describe_changes(reference.table, data)


def adapt_config(data: Dataset, data_config: DataConfig) -> tuple[DataConfig, list[str]]:
    """Return the part of `data_config` that is valid for `data`, and a sentence per omission."""
    if _get_config_error(data, data_config) is None:
        return data_config, []
    adapted, omissions = DataConfig(), []
    for name, value in _iter_config_items(data_config):
        current = getattr(adapted, name)
        changes: dict[str, Any] = {name: (*current, value) if isinstance(current, tuple) else value}
        candidate = replace(adapted, **changes)
        if (error := _get_config_error(data, candidate)) is None:
            adapted = candidate
        else:
            subject = value.describe() if isinstance(value, Step) else f"{name.rstrip('_')} {value}"
            omissions.append(f"Left out of the preparation: {subject}. {error}")
    return adapted, omissions


def _iter_config_items(data_config: DataConfig) -> Iterator[tuple[str, Any]]:
    """Yield each set value, or each element of a tuple. Steps come first: they create columns."""
    values = {"steps": data_config.steps} | get_field_values(data_config)
    for name, value in values.items():
        if value is not None:
            yield from ((name, item) for item in (value if isinstance(value, tuple) else [value]))


def _get_config_error(data: Dataset, data_config: DataConfig) -> str | None:
    try:
        prepare_data(data, data_config)
    except UserError as error:
        return str(error)
    return None
