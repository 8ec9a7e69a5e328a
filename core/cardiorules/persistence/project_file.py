"""Reading and writing project files, and resolving the paths of their data."""

from __future__ import annotations

import json
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path

import msgspec
from msgspec.structs import replace

from cardiorules.errors import UserError
from cardiorules.file_types import PROJECT_SUFFIX
from cardiorules.persistence.data_location import (
    compute_file_digest,
    encode_directory,
    find_directories,
    get_relative_path,
    is_file,
    list_candidate_paths,
)
from cardiorules.records.base import (
    CHECKSUM_KEY,
    compute_checksum,
    decode_record,
    encode_record,
    migrate_payload,
    verify_checksum,
)
from cardiorules.records.log import DataRecord, SettingsRecord
from cardiorules.records.project import (
    PROJECT_MIGRATIONS,
    PROJECT_TYPE,
    PROJECT_VERSION,
    ProjectHeaderRecord,
    ProjectRecord,
    StudyRecord,
)
from cardiorules.resources import get_samples_directory
from cardiorules.version import VERSION

DataRecordMapper = Callable[[DataRecord], DataRecord]


def check_project_suffix(path: Path) -> None:
    """Raise `UserError` unless `path` has the suffix by which the window recognises a project."""
    if path.suffix.lower() != PROJECT_SUFFIX:
        raise UserError(f"A project’s name must end in {PROJECT_SUFFIX}, unlike “{path.name}”.")


def format_project(project: ProjectRecord, directory: Path | None) -> str:
    """Render `project` for a file in `directory`. With None, its paths stay absolute."""
    if directory is not None:
        project = map_data_records(project, partial(_to_relative_record, directory))
    payload = encode_record(project)
    # `indent` would select json's slow Python encoder.
    text = json.dumps(payload | {CHECKSUM_KEY: compute_checksum(payload, hold_gil=True)})
    # msgspec rejects NaN and Infinity. Text that has them stays unindented.
    with suppress(msgspec.DecodeError):
        text = msgspec.json.format(text, indent=1)
    return text + "\n"


def read_project(path: Path) -> ProjectRecord:
    """Read the project at `path`, with absolute data paths. Raise `UserError` if it is unusable."""
    try:
        content = path.read_bytes()
    except OSError as error:
        raise UserError(f"“{path}” could not be opened: {error.strerror}.") from error
    try:
        project = _parse_project(content, path.name)
        return map_data_records(project, partial(_to_absolute_record, path))
    except UserError:
        raise
    except (RecursionError, ValueError) as error:
        raise UserError(
            f"“{path.name}” is damaged or is not a CardioRules project. Open an unchanged copy. "
            f"Details: {error}."
        ) from error


def get_data_path(record: DataRecord) -> Path | None:
    """Return the path in a project's `record`, which may not exist, or None for a DataFrame."""
    return Path(record.paths[0]) if record.paths else None


def replace_data_path(old_path: Path | None, new_path: Path, record: DataRecord) -> DataRecord:
    """Return `record`, referring to `new_path` if it refers to `old_path`."""
    if get_data_path(record) != old_path:
        return record
    return replace(record, name=new_path.name, paths=[str(new_path.resolve())])


def map_data_records(project: ProjectRecord, convert: DataRecordMapper) -> ProjectRecord:
    return replace(
        project,
        data=convert(project.data),
        test_data=project.test_data and convert(project.test_data),
        studies=[map_study_data_records(study, convert) for study in project.studies],
    )


def map_study_data_records(study: StudyRecord, convert: DataRecordMapper) -> StudyRecord:
    data, test_data = study.replay.data, study.replay.test_data
    replay = replace(study.replay, data=convert(data), test_data=test_data and convert(test_data))
    return replace(study, replay=replay)


def _parse_project(content: bytes, file_name: str) -> ProjectRecord:
    payload = json.loads(content)
    header = decode_record(payload, ProjectHeaderRecord)
    if header.type != PROJECT_TYPE:
        raise ValueError(f"its type is {header.type!r}")
    newer_version_error = UserError(
        f"“{file_name}” was saved by CardioRules {header.program_version} in project format "
        f"{header.version}, and needs a newer version than this one ({VERSION}, format "
        f"{PROJECT_VERSION}). Update CardioRules to open it."
    )
    if header.version > PROJECT_VERSION:
        raise newer_version_error
    stored, computed = payload.pop(CHECKSUM_KEY, None), compute_checksum(payload)
    payload = migrate_payload(payload, header.version, PROJECT_MIGRATIONS)
    project = decode_record(payload, ProjectRecord)
    verify_checksum(stored, computed)
    sections = [payload, *(study["replay"] for study in payload.get("studies", ()))]
    if any(each["settings"].keys() - SettingsRecord.__struct_fields__ for each in sections):
        raise newer_version_error
    return project


def _to_relative_record(directory: Path, record: DataRecord) -> DataRecord:
    if (path := get_data_path(record)) is None:
        return record
    relative_path = get_relative_path(path, directory)
    return replace(
        record,
        paths=[] if relative_path is None else [relative_path],
        encoded_directory=encode_directory(path.parent)
        if is_file(path)
        else record.encoded_directory,
    )


def _to_absolute_record(project_path: Path, record: DataRecord) -> DataRecord:
    """Return `record` with the first candidate path that exists, else with the expected path."""
    if record.name is None:
        return replace(record, paths=[])
    stored_path = project_path.resolve().parent / (record.paths or [record.name])[0]
    if record.paths and is_file(stored_path):
        return replace(record, paths=[str(stored_path.resolve())])
    # A file that only shares the name is not a changed version of the data. That may be a bundled
    # sample, or a file in one of several directories that the short digest fits.
    directories = find_directories(record.encoded_directory) if record.encoded_directory else []
    uncertain_paths = {
        (directory / record.name).resolve()
        for directory in (get_samples_directory(), *(directories if len(directories) > 1 else ()))
    }
    paths = (
        path
        for path in list_candidate_paths(record, project_path, None)
        if path not in uncertain_paths or compute_file_digest(path) == record.file_digest
    )
    return replace(record, paths=[str(next(paths, stored_path).resolve())])
