"""The source file of a dataset, and the options used to read it."""

from __future__ import annotations

from dataclasses import dataclass, field
from pathlib import Path
from typing import ClassVar


@dataclass(frozen=True, kw_only=True)
class ReadOptions:
    """Options for reading a file. An option that is None is detected from the file."""

    sheet: str | None = None
    header_row: int | None = None
    """1-based, or 0 for no header."""
    separator: str | None = None
    decimal: str | None = None
    encoding: str | None = None
    missing: tuple[str, ...] | None = None
    """The tokens that count as missing, besides an empty cell."""
    day_first: bool | None = None
    """Whether 01/02/2024 is in February. It stays None when each column shows its own order."""
    skip_hidden: bool | None = None
    """Whether to exclude the rows and columns that are hidden in a workbook."""
    literal: bool | None = None
    """Whether to read cells as stored, without interpreting layout or formats, as 0.1.0 did."""

    keeps_sparse_rows: ClassVar[bool] = False


class PredictionReadOptions(ReadOptions):
    """Options for a file to predict, in which an empty or sparse row is a patient."""

    keeps_sparse_rows = True


@dataclass(frozen=True)
class DataSource:
    path: Path
    format: str
    options: ReadOptions
    """The resolved options, which reproduce the table. None marks one that does not apply."""
    sheet_names: tuple[str, ...] = ()
    _file_status: tuple[int, int] | None = field(init=False, repr=False, compare=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "_file_status", self._read_file_status())

    @property
    def is_modified(self) -> bool:
        """Whether the file's size or modification time has changed since it was read."""
        return self._read_file_status() != self._file_status

    def _read_file_status(self) -> tuple[int, int] | None:
        try:
            status = self.path.stat()
        except OSError:
            return None
        return status.st_size, status.st_mtime_ns
