"""The location and digest of a log's data file, in forms that do not name the user."""

from __future__ import annotations

import hashlib
import os
import unicodedata
from contextlib import suppress
from pathlib import Path

from cardiorules.records.log import DataRecord
from cardiorules.resources import get_samples_directory

_DIRECTORY_DIGEST_LENGTH = 2
"""Hexadecimal digits for each directory: too few to recover a name, enough to guide a search."""


def is_file(path: Path) -> bool:
    """Like `Path.is_file`, but False for a name that is too long or in an unreadable directory."""
    return os.path.isfile(path)  # noqa: PTH113


def compute_file_digest(path: Path) -> str | None:
    """Return the SHA-256 of the bytes at `path`, or None if it is not a readable regular file."""
    with suppress(OSError):
        if path.is_file():
            with path.open("rb") as file:
                return hashlib.file_digest(file, "sha256").hexdigest()
    return None


def get_relative_path(path: Path, base_directory: Path) -> str | None:
    """Return the resolved `path` relative to `base_directory`, or None if that may name a user."""
    base_directory, home = base_directory.resolve(), Path(os.path.expanduser("~")).resolve()  # noqa: PTH111
    ancestor = next(
        (parent for parent in path.parents if base_directory.is_relative_to(parent)), None
    )
    if ancestor is None:
        return None
    directory_names = path.parent.relative_to(ancestor).parts
    if directory_names and (
        ancestor == ancestor.parent or ancestor in home.parents[:1] or home.name in directory_names
    ):
        return None
    return Path(os.path.relpath(path, base_directory)).as_posix()


def encode_directory(directory: Path) -> str | None:
    """Return the drive letter, if any, and a short digest of each name in `directory`."""
    if len(directory.drive) > len("C:"):
        return None  # The name of a network share may be the user's.
    return directory.drive + "".join(map(_hash_name, directory.parts[1:]))


def find_directories(encoded_directory: str) -> list[Path]:
    """Return the existing directories for which `encode_directory` gives `encoded_directory`."""
    drive, colon, digests = encoded_directory.rpartition(":")
    directories = [Path(drive + colon + os.sep)]
    for start in range(0, len(digests), _DIRECTORY_DIGEST_LENGTH):
        digest = digests[start : start + _DIRECTORY_DIGEST_LENGTH]
        directories = [child for parent in directories for child in _list_children(parent, digest)]
    return directories


def list_candidate_paths(
    record: DataRecord, log_path: Path, data_directory: Path | None
) -> list[Path]:
    """Return the existing paths near the log, else those at the original location or a sample's.

    A file that moved with its log takes precedence over another file at the original location.
    """
    if record.name is None:
        return []
    log_directory, logged_paths = log_path.resolve().parent, list(map(Path, record.paths))
    local_paths = [log_directory / path for path in logged_paths if not path.is_absolute()]
    local_paths += [
        directory / record.name
        for directory in (log_directory, data_directory or log_directory, log_directory.parent)
    ]
    encoded_directory = record.encoded_directory
    directories = [] if encoded_directory is None else find_directories(encoded_directory)
    fallback_paths = [
        *(directory / record.name for directory in directories),
        *logged_paths,
        get_samples_directory() / record.name,
    ]
    for paths in (local_paths, fallback_paths):
        if existing_paths := dict.fromkeys(path.resolve() for path in paths if is_file(path)):
            return list(existing_paths)
    return []


def _list_children(directory: Path, digest: str) -> list[Path]:
    try:
        return sorted(child for child in directory.iterdir() if _hash_name(child.name) == digest)
    except (OSError, ValueError):
        return []


def _hash_name(name: str) -> str:
    normalized_name = unicodedata.normalize("NFC", name).casefold()
    return hashlib.sha256(os.fsencode(normalized_name)).hexdigest()[:_DIRECTORY_DIGEST_LENGTH]
