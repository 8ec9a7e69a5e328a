"""Automatically saved copies of unsaved projects, in the user's settings directory.

The start screen imports this module, so the engine is imported only by the functions that need it.
"""

from __future__ import annotations

import os
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING

from PySide6.QtCore import QLockFile

from cardiorules.errors import UserError
from cardiorules.file_types import PROJECT_SUFFIX
from cardiorules_app.gui.preferences import Preferences

if TYPE_CHECKING:
    from cardiorules.records.project import ProjectRecord

_OWNER_ONLY_MODE = 0o700


class RecoveryFile:
    """A window locks the file that it writes, so other windows neither offer nor delete it."""

    def __init__(self, path: Path | None = None) -> None:
        directory = Preferences().recovery_directory
        self.path = path or directory / f"{os.urandom(8).hex()}{PROJECT_SUFFIX}"
        self._lock = QLockFile(str(self.path.with_suffix(".lock")))
        # A lock is stale when its process has ended, however old or recent it is.
        self._lock.setStaleLockTime(0)

    def try_lock(self) -> bool:
        """Return False if another window has the lock. A lock that cannot be written is skipped."""
        return (
            self._lock.isLocked()
            or self._lock.tryLock(0)
            or self._lock.error() != QLockFile.LockError.LockFailedError
        )

    def release_lock(self) -> None:
        self._lock.unlock()

    def write_project(self, project: ProjectRecord) -> None:
        from cardiorules.io.atomic_write import replace_file
        from cardiorules.persistence.project_file import format_project

        # `replace_file` reports a directory that could not be created.
        with suppress(OSError):
            self.path.parent.mkdir(_OWNER_ONLY_MODE, parents=True, exist_ok=True)
        self.try_lock()
        replace_file(self.path, format_project(project, None))

    def delete_file(self) -> None:
        if self.path.exists() and self.try_lock():
            with suppress(OSError):
                self.path.unlink()
        self.release_lock()


@dataclass(frozen=True)
class UnsavedWork:
    path: Path
    modified_time: float
    """Seconds since the epoch."""

    def format_time(self) -> str:
        return f"{datetime.fromtimestamp(self.modified_time):%Y-%m-%d at %H:%M}"

    def describe(self) -> str:
        """Return the name of the project or its data, its study count and the time."""
        from cardiorules.data.notice import format_count
        from cardiorules.persistence.project_file import read_project

        time_text = self.format_time()
        try:
            project = read_project(self.path)
        except UserError:
            return f"a project that this version cannot read, from {time_text}"
        name = Path(project.origin.path).name if project.origin else project.data.name
        count = len(project.studies)
        studies = f"{count:,} studies" if count > 1 else format_count(count, "study")
        return f"{name} ({studies if count else 'preparation and settings'}), from {time_text}"


def list_unsaved_work() -> list[UnsavedWork]:
    """Return the recovery files that no open window has locked, newest first."""
    items = []
    # Temporary files, which a killed process may leave, start with a dot.
    for path in Preferences().recovery_directory.glob(f"[!.]*{PROJECT_SUFFIX}"):
        recovery_file = RecoveryFile(path)
        if recovery_file.try_lock():
            recovery_file.release_lock()
            with suppress(OSError):
                items.append(UnsavedWork(path, path.stat().st_mtime))
    return sorted(items, key=lambda item: item.modified_time, reverse=True)
