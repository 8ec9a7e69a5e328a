"""User preferences that persist between sessions."""

from __future__ import annotations

import json
import os
from pathlib import Path
from typing import Any

from PySide6.QtCore import QByteArray, QSettings, QStandardPaths

_MAX_RECENT_FILES = 8
_MAX_ANSWERED_FILES = 50


class Preferences:
    """Every instance reads and writes the user's one settings file."""

    def __init__(self) -> None:
        self._store = QSettings(
            QSettings.Format.IniFormat, QSettings.Scope.UserScope, "CardioRules", "CardioRules"
        )

    def _read_value(self, key: str, default: Any) -> Any:
        return json.loads(str(self._store.value(key, json.dumps(default))))

    def _write_value(self, key: str, value: object) -> None:
        # Stored as JSON because QSettings returns numbers and short lists as strings on some
        # platforms.
        text = json.dumps(value)
        # QSettings syncs any change to disk when it is destroyed, which blocks the UI thread.
        if text != self._store.value(key):
            self._store.setValue(key, text)

    def _write_paths(self, key: str, paths: list[Path]) -> None:
        self._write_value(key, [str(path) for path in dict.fromkeys(paths)][:_MAX_RECENT_FILES])

    @property
    def recent_files(self) -> list[Path]:
        """Data files and projects, most recent first."""
        return [Path(name) for name in self._read_value("recent", [])]

    @recent_files.setter
    def recent_files(self, paths: list[Path]) -> None:
        self._write_paths("recent", paths)

    @property
    def recent_projects(self) -> list[Path]:
        return [Path(name) for name in self._read_value("recent_projects", [])]

    @recent_projects.setter
    def recent_projects(self, paths: list[Path]) -> None:
        self._write_paths("recent_projects", paths)

    @property
    def last_directory(self) -> Path:
        """The initial directory of file dialogs."""
        documents = QStandardPaths.StandardLocation.DocumentsLocation
        directory = Path(self._read_value("folder", QStandardPaths.writableLocation(documents)))
        # `Path.is_dir` alone would raise when a parent directory is unreadable.
        is_usable = os.access(directory, os.R_OK | os.X_OK) and directory.is_dir()
        return directory if is_usable else Path.home()

    @last_directory.setter
    def last_directory(self, directory: Path) -> None:
        self._write_value("folder", str(directory))

    @property
    def theme(self) -> str:
        return str(self._read_value("theme", "System"))

    @theme.setter
    def theme(self, name: str) -> None:
        self._write_value("theme", name)

    @property
    def recovery_directory(self) -> Path:
        """The directory of automatically saved projects, which is beside the settings file."""
        return Path(self._store.fileName()).parent / "unsaved"

    @property
    def recovery_dismissal_time(self) -> float:
        """When the offer of unsaved work was last dismissed, in seconds since the epoch."""
        return float(self._read_value("recovery_dismissal_time", 0))

    @recovery_dismissal_time.setter
    def recovery_dismissal_time(self, seconds: float) -> None:
        self._write_value("recovery_dismissal_time", seconds)

    def get_answers(self, fingerprint: str) -> dict[str, str]:
        """Return the answers last given about the dataset with `fingerprint`."""
        return dict(self._read_value("answers", {}).get(fingerprint, {}))

    def save_answers(self, fingerprint: str, choices: dict[str, str]) -> None:
        answers = self._read_value("answers", {})
        answers.pop(fingerprint, None)
        entries = [*answers.items(), (fingerprint, choices)]
        self._write_value("answers", dict(entries[-_MAX_ANSWERED_FILES:]))

    @property
    def geometry(self) -> QByteArray:
        return QByteArray(bytes.fromhex(self._read_value("geometry", "")))

    @geometry.setter
    def geometry(self, geometry: QByteArray) -> None:
        self._write_value("geometry", bytes(geometry.data()).hex())
