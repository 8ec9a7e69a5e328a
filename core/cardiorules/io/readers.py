"""Format detection and the entry point for reading a table."""

from __future__ import annotations

import gzip
import os
import re
import zlib
from collections.abc import Callable
from dataclasses import asdict, dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from cardiorules.data.dataset import Dataset
from cardiorules.data.source import ReadOptions
from cardiorules.errors import UserError
from cardiorules.file_types import DATA_FILE_SUFFIXES
from cardiorules.io.arff.reader import read_arff
from cardiorules.io.delimited import read_delimited
from cardiorules.io.limits import MAX_ROWS
from cardiorules.io.statistical_files import read_statistical_file
from cardiorules.io.workbook import read_workbook
from cardiorules.progress import Progress

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True)
class FileFormat:
    title: str
    signature: bytes
    """A regular expression that matches the first bytes."""
    option_names: tuple[str, ...]
    """The fields of `ReadOptions` that apply."""
    reader: Callable[[Path, ReadOptions, Progress], Dataset]

    @property
    def suffixes(self) -> tuple[str, ...]:
        return DATA_FILE_SUFFIXES[self.title]


_TYPE_INFERENCE_OPTIONS = ("missing", "day_first", "literal")
_ARFF = FileFormat(
    "ARFF",
    rb"(?i)(?:\xef\xbb\xbf)?(?:\s|%[^\n\r]*+)*+@relation\s",
    ("encoding", "missing", "literal"),
    read_arff,
)
_DELIMITED = FileFormat(
    "Delimited text",
    rb"(?!)",
    ("header_row", "separator", "decimal", "encoding", *_TYPE_INFERENCE_OPTIONS),
    read_delimited,
)
_WORKBOOK = FileFormat(
    "Workbook",
    rb"PK\x03\x04|\xd0\xcf\x11\xe0",
    ("sheet", "skip_hidden", "header_row", "decimal", *_TYPE_INFERENCE_OPTIONS),
    read_workbook,
)
_STATISTICAL_FORMATS = tuple(
    FileFormat(
        title,
        signature,
        _TYPE_INFERENCE_OPTIONS
        if title == "SPSS portable"
        else ("encoding", *_TYPE_INFERENCE_OPTIONS),
        partial(read_statistical_file, title),
    )
    for title, signature in (
        ("SPSS", rb"\$FL[23]"),
        ("SPSS portable", rb"(?s).{0,80}ASCII SPSS PORT FILE"),
        ("Stata", rb"<stata_dta>|[\x68-\x73][\x01\x02]\x01"),
        ("SAS", rb"\x00{12}\xc2\xea\x81\x60"),
        ("SAS transport", rb"HEADER RECORD\*{7}LIB"),
    )
)
FILE_FORMATS = {
    file_format.title: file_format
    for file_format in (_ARFF, _DELIMITED, _WORKBOOK, *_STATISTICAL_FORMATS)
}
"""Keyed by the title that `DataSource.format` holds."""


def read_table(
    source: str | os.PathLike[str] | pd.DataFrame,
    options: ReadOptions | None = None,
    progress: Progress | None = None,
) -> Dataset:
    """Read a file or DataFrame. The dataset's notices report every assumption made."""
    options, progress = options or ReadOptions(), progress or Progress()
    if not isinstance(source, str | os.PathLike):
        from cardiorules.io.dataframe import read_dataframe

        _check_options(options, _TYPE_INFERENCE_OPTIONS, "a DataFrame")
        return read_dataframe(source, options, progress)
    path = Path(source).expanduser().absolute()
    try:
        progress.report(0, f"Reading {path.name}")
        file_format = _detect_format(path)
        _check_options(options, file_format.option_names, f"this format ({file_format.title})")
        return file_format.reader(path, options, progress)
    except (UserError, OSError, EOFError, zlib.error, MemoryError) as error:
        raise UserError(
            f"“{path.name}” could not be opened. {_describe_error(error, path)}"
        ) from error


def _detect_format(path: Path) -> FileFormat:
    """Detect the format by signature first and suffix second, as exports are often misnamed."""
    with path.open("rb") as file:
        prefix = file.read(1 << 16)
    if path.suffix.lower() == ".zip":
        raise UserError("It is a zip archive. Unpack it, and open the table inside.")
    if path.suffix.lower() in (".rds", ".rdata", ".rda"):
        raise UserError("It is in R’s binary format. Save the table from R with write.csv.")
    if prefix.startswith(b"**COMPRESSED**"):
        raise UserError("It is a SAS CPORT file. Save it from SAS as .sas7bdat or XPORT.")
    for file_format in FILE_FORMATS.values():
        if re.match(file_format.signature, prefix):
            return file_format
    name = path.name.lower()
    suffix_matches = (
        file_format
        for file_format in (_ARFF, *_STATISTICAL_FORMATS)
        if name.endswith(file_format.suffixes)
    )
    return next(suffix_matches, _DELIMITED)


def _check_options(
    options: ReadOptions, supported_names: tuple[str, ...], source_description: str
) -> None:
    for name, value in asdict(options).items():
        if value is not None and name not in supported_names:
            raise UserError(
                f"The option “{name.replace('_', ' ')}” does not apply to {source_description}."
            )
    if options.decimal not in (None, ".", ","):
        raise UserError("The decimal mark should be a point or a comma.")
    if options.header_row is not None and options.header_row > MAX_ROWS:
        raise UserError(f"The header row should be at most {MAX_ROWS:,}.")


def _describe_error(error: BaseException, path: Path) -> str:
    match error:
        case FileNotFoundError() | NotADirectoryError():
            return f"There is no such file in “{path.parent}”."
        case EOFError() | zlib.error() | gzip.BadGzipFile():
            return "Its compressed data is damaged or cut short. Copy or export it again."
        case OSError() if path.is_dir():
            return "It is a folder. Choose a file in it."
        case PermissionError():
            return "You may not read it, or another program has locked it."
        case OSError():
            return f"{error.strerror or error}."
        case MemoryError():
            return "It does not fit in memory. Export fewer rows or columns."
    return str(error)
