"""Reading SPSS, Stata and SAS files, with their variable labels and value labels."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from cardiorules.data.column import Column
from cardiorules.data.dataset import Dataset
from cardiorules.data.notice import Notice, format_count, format_list
from cardiorules.data.source import DataSource, ReadOptions
from cardiorules.errors import UserError
from cardiorules.io.limits import check_table_size
from cardiorules.io.parsing.missing import DEFAULT_MISSING_TOKENS
from cardiorules.io.subprocess_loader import load_in_subprocess
from cardiorules.io.value_labels import format_code, interpret_labels, select_literal_labels
from cardiorules.progress import Progress

if TYPE_CHECKING:
    import pandas as pd

_BYTES_PER_CELL = 40
_READER_NAMES = {
    "SPSS": "read_sav",
    "SPSS portable": "read_por",
    "Stata": "read_dta",
    "SAS": "read_sas7bdat",
    "SAS transport": "read_xport",
}


def read_statistical_file(
    format_name: str, path: Path, options: ReadOptions, progress: Progress
) -> Dataset:
    """Read `path` in the format `format_name`, such as "SPSS" or "SAS transport"."""
    from cardiorules.io.dataframe import read_dataframe

    frame, value_labels, variable_labels = load_in_subprocess(
        _load_file, path, [format_name, options.encoding or ""], progress
    )
    progress.report(0.7)
    notices = []
    for name, labels in value_labels.items():
        if name in frame:
            frame[name], column_notices = _apply_value_labels(frame[name], labels, options)
            notices += column_notices
    missing = DEFAULT_MISSING_TOKENS if options.missing is None else options.missing
    options = replace(options, missing=missing)
    data = read_dataframe(frame, options, progress.create_subtask(0.3))
    return replace(
        data,
        columns=data.columns if options.literal else _label_columns(data, variable_labels),
        source=DataSource(path, format_name, options),
        notices=(*notices, *data.notices),
    )


def _load_file(
    path: Path, format_name: str, encoding: str
) -> tuple[pd.DataFrame, Mapping[str, Mapping[Any, str]], Mapping[str, str | None]]:
    """Return the table, value labels and variable labels. An empty `encoding` is detected."""
    import pyreadstat

    read: Callable[..., Any] = getattr(pyreadstat, _READER_NAMES[format_name])
    arguments = {"encoding": encoding} if encoding else {}
    try:
        _, metadata = read(str(path), metadataonly=True, **arguments)
        row_count, column_count = metadata.number_rows or 0, metadata.number_columns
        check_table_size(row_count, column_count, row_count * column_count * _BYTES_PER_CELL)
        frame, metadata = read(str(path), **arguments)
    except (pyreadstat.ReadstatError, UnicodeError) as error:
        if format_name == "SPSS portable":
            raise UserError(
                "It is an SPSS portable file that could not be read. Save it from SPSS as .sav."
            ) from None
        if isinstance(error, UnicodeError) or re.search("encoding|character set", str(error)):
            raise UserError(
                "Its text could not be read. Set the encoding, such as cp1252."
            ) from None
        raise
    return frame, metadata.variable_value_labels, metadata.column_names_to_labels


def _apply_value_labels(
    series: pd.Series, labels: Mapping[Any, str], options: ReadOptions
) -> tuple[pd.Series, list[Notice]]:
    """Replace the codes in `series` with `labels`, and mask the codes that mean missing."""
    codes = set(series.dropna().unique())
    labels = {code: label for code, label in labels.items() if code in codes and label.strip()}
    replacements, missing = (
        (select_literal_labels(labels, codes), {})
        if options.literal
        else interpret_labels(labels, codes)
    )
    notices = []
    if missing:
        counts = [
            f"{format_code(code)} (“{label}”) in "
            f"{format_count(int((series == code).sum()), 'cell')}"
            for code, label in missing.items()
        ]
        notices.append(
            Notice(f"{series.name}: read as missing: {format_list(counts)}.", str(series.name))
        )
        series = series.mask(series.isin(list(missing)))
    if replacements:
        series = series.map({code: replacements.get(code, code) for code in codes})
    return series, notices


def _label_columns(data: Dataset, variable_labels: Mapping[str, str | None]) -> tuple[Column, ...]:
    """Attach `variable_labels`, adding the name to a label that would fit several columns."""
    labels = [" ".join((variable_labels.get(name) or "").split()) for name in data.column_names]
    counts = Counter(label or name for label, name in zip(labels, data.column_names, strict=True))
    return tuple(
        replace(
            column,
            attribute=replace(
                column.attribute, label=f"{label} ({column.name})" if counts[label] > 1 else label
            ),
        )
        if label not in ("", column.name)
        else column
        for column, label in zip(data.columns, labels, strict=True)
    )
