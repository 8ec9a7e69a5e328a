"""Saving a table as ARFF or CSV."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import arff
import numpy as np
from numpy.typing import NDArray

from cardiorules.arrays import FloatArray
from cardiorules.data.column import MISSING, Column
from cardiorules.data.dataset import Dataset
from cardiorules.data.schema import SECONDS_PER_DAY, ColumnType
from cardiorules.errors import UserError
from cardiorules.io.arff.syntax import quote_token
from cardiorules.io.atomic_write import write_new_file
from cardiorules.io.csv_writer import format_csv_cell, write_csv
from cardiorules.io.parsing.numbers import format_number_label
from cardiorules.progress import Progress

_BLOCK_CELLS = 1 << 18
_DATE_PATTERNS = {"D": "yyyy-MM-dd", "s": "yyyy-MM-dd HH:mm:ss", "ms": "yyyy-MM-dd HH:mm:ss.SSS"}


def write_table(
    data: Dataset, path: str | os.PathLike[str], progress: Progress | None = None
) -> Path:
    """Write `data` to a new file, in the format given by the suffix of `path`."""
    progress, suffix = progress or Progress(), Path(path).suffix.lower()
    if suffix == ".arff":
        return write_new_file(path, partial(_write_arff, data, progress))
    if suffix != ".csv":
        raise UserError(f"“{Path(path).name}” should end in .arff or .csv.")
    if data.weights is not None:
        raise UserError("CSV cannot hold this table's row weights. Save it as ARFF.")
    return write_new_file(path, partial(write_csv, iter_csv_chunks(data, progress)))


def iter_csv_chunks(data: Dataset, progress: Progress | None = None) -> Iterator[str]:
    """Yield `data` as chunks of CSV text, each ending in a line feed. Weights are omitted."""
    yield ",".join(map(format_csv_cell, data.column_names)) + "\n"
    empty_line = "," * (len(data.columns) - 1)
    for lines in _iter_line_blocks(
        replace(data, weights=None), format_csv_cell, "", progress or Progress()
    ):
        # A row of empty cells would be taken for a blank line.
        yield (
            "\n".join([f"NA{empty_line}" if line == empty_line else line for line in lines]) + "\n"
        )


class _ArffEncoder(arff.ArffEncoder):  # type: ignore[misc]
    """liac-arff's encoder, extended with date attributes and escapes in attribute names."""

    def __init__(self, data: Dataset) -> None:
        self._data = data

    def _encode_attribute(self, name: str, type_: str) -> str:
        column = self._data[name]
        if column.type is ColumnType.DATE:
            type_ = f"DATE {quote_token(_DATE_PATTERNS[_choose_date_unit(column)])}"
        elif column.type is ColumnType.NOMINAL:
            type_ = "{" + ", ".join(map(quote_token, column.attribute.values)) + "}"
        return f"@ATTRIBUTE {quote_token(name)} {type_}"


def _write_arff(data: Dataset, progress: Progress, path: Path) -> None:
    attributes = [
        (column.name, "NUMERIC" if column.type is ColumnType.NUMERIC else "STRING")
        for column in data.columns
    ]
    with path.open("w", encoding="utf-8", newline="\n") as file:
        file.write(_ArffEncoder(data).encode({"relation": "patients", "attributes": attributes}))
        # liac-arff's row loop has no weights, and writes the labels "?" and "" as missing values.
        file.writelines(
            "\n".join(lines) + "\n" for lines in _iter_line_blocks(data, quote_token, "?", progress)
        )


def _iter_line_blocks(
    data: Dataset, escape: Callable[[str], str], missing: str, progress: Progress
) -> Iterator[Iterator[str]]:
    """Yield blocks of formatted rows. A row's weight, if any, is its last cell."""
    formatters = [_make_level_formatter(column, escape) for column in data.columns]
    block_size = max(_BLOCK_CELLS // max(len(data.columns), 1), 1000)
    for start in range(0, data.row_count, block_size):
        progress.report(start / data.row_count)
        block = []
        for column, format_levels in zip(data.columns, formatters, strict=True):
            codes = column.codes[start : start + block_size]
            if len(column.levels) < len(codes):
                cells = np.array([*format_levels(column.levels), missing], object)[codes]
            else:
                cells = np.full(len(codes), missing, object)
                cells[codes != MISSING] = format_levels(column.levels[codes[codes != MISSING]])
            block.append(cells.tolist())
        if data.weights is not None:
            block.append(
                [
                    f"{{{text}}}"
                    for text in _format_numbers(data.weights[start : start + block_size])
                ]
            )
        yield map(",".join, zip(*block, strict=True))


def _make_level_formatter(
    column: Column, escape: Callable[[str], str]
) -> Callable[[NDArray[Any]], list[str]]:
    """Return a function that formats an array of `column`'s levels as cells."""
    if column.type is ColumnType.NUMERIC:
        return _format_numbers
    if column.type is not ColumnType.DATE:
        return lambda labels: list(map(escape, labels))
    unit = _choose_date_unit(column)

    def format_dates(levels: FloatArray) -> list[str]:
        timestamps = np.round(levels * 1000).astype("datetime64[ms]").astype(f"datetime64[{unit}]")
        return [escape(text.replace("T", " ")) for text in timestamps.astype(str).tolist()]

    return format_dates


def _format_numbers(numbers: FloatArray) -> list[str]:
    if (np.abs(numbers) < 1e15).all() and (numbers == np.trunc(numbers)).all():
        return list(map(str, numbers.astype(np.int64).tolist()))
    return list(map(format_number_label, numbers.tolist()))


def _choose_date_unit(column: Column) -> str:
    """Return the coarsest NumPy time unit that represents every date exactly."""
    return (
        "ms"
        if (column.levels % 1).any()
        else "s"
        if (column.levels % SECONDS_PER_DAY).any()
        else "D"
    )
