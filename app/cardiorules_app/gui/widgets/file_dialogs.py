"""File and directory selection dialogs."""

from __future__ import annotations

import itertools
import re
from collections.abc import Mapping
from pathlib import Path

from PySide6.QtWidgets import QFileDialog, QWidget

from cardiorules.file_types import DATA_FILE_SUFFIXES, PROJECT_SUFFIX
from cardiorules_app.gui.preferences import Preferences

_MAX_STEM_LENGTH = 80


def choose_open_path(parent: QWidget, title: str, patterns: str) -> Path | None:
    preferences = Preferences()
    name, _ = QFileDialog.getOpenFileName(
        parent, title, str(preferences.last_directory), f"{patterns};;All files (*)"
    )
    if not name:
        return None
    preferences.last_directory = Path(name).parent
    return Path(name)


def choose_data_file(parent: QWidget, title: str, *, include_projects: bool = False) -> Path | None:
    patterns = {
        name: " ".join(f"*{suffix}" for suffix in suffixes)
        for name, suffixes in DATA_FILE_SUFFIXES.items()
    }
    patterns |= {"CardioRules projects": f"*{PROJECT_SUFFIX}"} if include_projects else {}
    combined_name = "Data files and projects" if include_projects else "Data files"
    filters = {combined_name: " ".join(patterns.values())} | patterns
    return choose_open_path(
        parent, title, ";;".join(f"{name} ({pattern})" for name, pattern in filters.items())
    )


def choose_save_path(
    parent: QWidget, title: str, stem: str, file_types: Mapping[str, str]
) -> Path | None:
    """Return the path that the user chooses for a new file, or None if cancelled.

    `file_types` maps each suffix, such as ".csv", to its name; the first is the default. Files are
    never overwritten, so the suggested path is one that does not exist.
    """
    preferences = Preferences()
    suffixes = {f"{name} (*{suffix})": suffix for suffix, name in file_types.items()}
    safe_stem = re.sub(r"[^\w.]+", "-", stem).strip("-.")[:_MAX_STEM_LENGTH]
    default_suffix = next(iter(file_types))
    counters = itertools.chain([""], (f"-{number}" for number in itertools.count(2)))
    candidate_paths = (
        preferences.last_directory / f"{safe_stem}{counter}{default_suffix}" for counter in counters
    )
    name, selected_filter = QFileDialog.getSaveFileName(
        parent,
        title,
        str(next(path for path in candidate_paths if not path.exists())),
        ";;".join(suffixes),
        options=QFileDialog.Option.DontConfirmOverwrite,
    )
    if not name:
        return None
    path = Path(name)
    preferences.last_directory = path.parent
    suffix = suffixes.get(selected_filter, default_suffix)
    if not path.name.lower().endswith(tuple(file_types)):
        return path.with_name(path.name + suffix)
    # Some dialogs keep the default suffix when the user selects another file type.
    return path.with_suffix(suffix) if path.suffix == default_suffix else path


def choose_directory(parent: QWidget, title: str) -> Path | None:
    name = QFileDialog.getExistingDirectory(parent, title, str(Preferences().last_directory))
    return Path(name) if name else None
