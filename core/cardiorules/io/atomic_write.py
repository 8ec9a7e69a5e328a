"""Atomic writing of files. Only `replace_file` overwrites an existing one."""

from __future__ import annotations

import errno
import itertools
import os
import secrets
import shutil
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from cardiorules.errors import UserError

FileContent = str | bytes | Callable[[Path], object]
"""Text (saved as UTF-8), bytes, or a function that writes to its path argument."""

_temporary_paths: set[Path] = set()


def write_new_file(
    path: str | os.PathLike[str], content: FileContent, *, rename_if_exists: bool = False
) -> Path:
    """Write `content` atomically and return the path written.

    If `path` exists, raise `UserError` or, with `rename_if_exists`, use name-2, name-3 and so on.
    """
    path = Path(path)
    if not rename_if_exists and os.path.lexists(path):
        raise _make_exists_error(path)
    return _write_file(
        path, content, lambda temporary_path: _publish_file(temporary_path, path, rename_if_exists)
    )


def replace_file(path: Path, content: FileContent) -> Path:
    """Write `content` over `path`, or over its target if it is a link, keeping its permissions.

    If writing fails, the previous file is unchanged.
    """
    path = path.resolve()
    if os.path.lexists(path) and not os.access(path, os.W_OK):
        raise UserError(f"“{path.name}” is read-only. Save it under another name.")

    def publish_file(temporary_path: Path) -> Path:
        with suppress(OSError):
            shutil.copymode(path, temporary_path)
        return temporary_path.replace(path)

    return _write_file(path, content, publish_file)


def _write_file(path: Path, content: FileContent, publish: Callable[[Path], Path]) -> Path:
    """Write `content` to a temporary file beside `path`, and pass that file to `publish`."""
    temporary_path = path.parent / f".{secrets.token_hex(6)}{path.suffix}"
    _temporary_paths.add(temporary_path)
    try:
        temporary_path.touch(exist_ok=False)
        if callable(content):
            content(temporary_path)
        else:
            temporary_path.write_bytes(content.encode() if isinstance(content, str) else content)
        _sync_file(temporary_path)
        return publish(temporary_path)
    except OSError as error:
        raise UserError(
            f"“{path.name}” could not be saved: {_describe_error(error, path)}"
        ) from error
    finally:
        with suppress(OSError):
            temporary_path.unlink()
        _temporary_paths.discard(temporary_path)


def remove_temporary_files() -> None:
    """Remove the files still being written, before an exit that does not unwind their threads."""
    for path in list(_temporary_paths):
        with suppress(OSError):
            path.unlink()


def _sync_file(path: Path) -> None:
    """Flush `path` to disk, so that a power failure after the rename cannot truncate it."""
    with path.open("rb+") as file:
        try:
            os.fsync(file.fileno())
        except OSError as error:
            if error.errno not in (errno.EINVAL, errno.ENOTSUP):
                raise


def _publish_file(temporary_path: Path, path: Path, rename_if_exists: bool) -> Path:
    target, suffix_numbers = path, itertools.count(2)
    while True:
        try:
            # Exclusive creation prevents a race between writers, and needs no hard links.
            target.touch(exist_ok=False)
            break
        except FileExistsError:
            if not rename_if_exists:
                raise _make_exists_error(path) from None
            target = path.with_stem(f"{path.stem}-{next(suffix_numbers)}")
    try:
        return temporary_path.replace(target)
    except OSError:
        target.unlink()
        raise


def _make_exists_error(path: Path) -> UserError:
    return UserError(f"“{path}” already exists, and is never overwritten. Choose another name.")


def _describe_error(error: OSError, path: Path) -> str:
    match error.errno:
        case errno.ENOSPC | errno.EDQUOT:
            return "the disk is full. Free some space, or choose another folder."
        case errno.EACCES | errno.EPERM | errno.EROFS:
            return f"the folder “{path.parent}” cannot be written to. Choose another folder."
        case errno.ENOENT | errno.ENOTDIR:
            return f"there is no folder “{path.parent}”. Create it, or choose another."
        case _:
            return f"{error.strerror or error}. Choose another name or folder."
