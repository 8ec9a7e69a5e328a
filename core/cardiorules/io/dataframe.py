"""Reading a pandas DataFrame."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any, TypeAlias, cast

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from cardiorules.arrays import FloatArray
from cardiorules.data.column import Column
from cardiorules.data.conventions import ColumnConventions
from cardiorules.data.dataset import Dataset
from cardiorules.data.notice import Notice
from cardiorules.data.schema import Attribute, ColumnType
from cardiorules.data.source import ReadOptions
from cardiorules.errors import UserError
from cardiorules.io.grid import build_raw_column, make_unique_names, normalize_cell
from cardiorules.io.limits import check_table_size
from cardiorules.io.parsing.cells import RawColumn
from cardiorules.io.parsing.labels import parse_nominal_column
from cardiorules.io.parsing.missing import (
    DEFAULT_MISSING_TOKENS,
    mask_missing_tokens,
    merge_missing_token_notices,
)
from cardiorules.io.parsing.numbers import format_number_label
from cardiorules.io.parsing.single_precision import restore_decimal_values
from cardiorules.io.parsing.type_inference import infer_column
from cardiorules.progress import Progress

ColumnArray: TypeAlias = NDArray[Any] | pd.api.extensions.ExtensionArray

_NUMBER_CONVENTIONS = ColumnConventions()


def read_dataframe(frame: pd.DataFrame, options: ReadOptions, progress: Progress) -> Dataset:
    """Convert `frame` to a dataset.

    A named index becomes a column, categories keep their order, and text is typed as in CSV.
    """
    if not isinstance(frame, pd.DataFrame):
        raise UserError(f"Give a file's path or a pandas DataFrame, not a {type(frame).__name__}.")
    if index := [name for name in frame.index.names if name is not None and name not in frame]:
        frame = frame.reset_index(index)
    names = [" ".join(map(str, name)) if isinstance(name, tuple) else str(name) for name in frame]
    return read_columns(names, iter_column_arrays(frame), len(frame), options, progress)


def iter_column_arrays(frame: pd.DataFrame) -> Iterator[ColumnArray]:
    """Yield the values of each column, without a copy. The caller must not modify them."""
    # The public way builds a Series for each column, which takes longer than reading a short one.
    if hasattr(pd.DataFrame, "_iter_column_arrays"):
        return cast(Iterator[ColumnArray], frame._iter_column_arrays())
    return (s.to_numpy() if isinstance(s.dtype, np.dtype) else s.array for _, s in frame.items())


def to_float_array(values: ColumnArray) -> FloatArray:
    """Convert numeric `values` to 64-bit floats, with NaN for a missing value."""
    if isinstance(values, np.ndarray):
        return values.astype(np.float64, copy=False)
    return np.asarray(values.to_numpy(float, na_value=np.nan))


def read_columns(
    raw_names: Sequence[str],
    sources: Iterable[ColumnArray],
    row_count: int,
    options: ReadOptions | None = None,
    progress: Progress | None = None,
) -> Dataset:
    """Convert `sources`, one array for each column, to a dataset."""
    if not len(raw_names):
        raise UserError("It has no columns.")
    check_table_size(row_count, len(raw_names))
    options, progress = options or ReadOptions(), progress or Progress()
    names, notices = make_unique_names(raw_names)
    columns = []
    for name, source in zip(names, sources, strict=True):
        column, column_notices = _convert_array(name, source, options)
        columns.append(column)
        notices += column_notices
        progress.report(len(columns) / len(names))
    return Dataset(tuple(columns), row_count, notices=tuple(merge_missing_token_notices(notices)))


def list_categories(categorical: pd.Categorical) -> list[Any]:
    return list(np.asarray(categorical.categories.array, object))


def _convert_array(
    name: str, source: ColumnArray, options: ReadOptions
) -> tuple[Column, list[Notice]]:
    if isinstance(source, pd.Categorical):
        return _convert_categorical(name, source, options.missing or ())
    if source.dtype.kind == "m":
        source = (pd.Series(source) / pd.Timedelta(days=1)).array
    numbers = _encode_numbers(source, options)
    if numbers is not None and options.missing is None:
        # There is no text to parse and no token to mask, so `infer_column` would change nothing.
        attribute = Attribute(name, ColumnType.NUMERIC, conventions=_NUMBER_CONVENTIONS)
        return Column(attribute, numbers.codes, numbers.levels), []
    series = pd.Series(source, dtype=source.dtype, copy=False)
    if series.dtype.kind == "M":
        timestamps = series.to_numpy("datetime64[us]")
        epoch_seconds = (timestamps - np.datetime64(0, "us")) / np.timedelta64(1, "s")
        return Column.from_numbers(name, epoch_seconds, ColumnType.DATE), []
    missing = DEFAULT_MISSING_TOKENS if options.missing is None else options.missing
    cells = (
        replace(_encode_objects(series), name=name)
        if numbers is None
        else RawColumn(name, numbers.codes, numbers.levels, [])
    )
    return infer_column(cells, missing, ".", options.day_first)


def _encode_numbers(source: ColumnArray, options: ReadOptions) -> Column | None:
    """Return None unless `source` holds only finite numbers that a float represents."""
    kind = source.dtype.kind
    if kind not in "iuf":
        return None
    column = Column.from_numbers("", to_float_array(source))
    if not options.literal:
        column = restore_decimal_values(column)
    max_magnitude = max(-column.levels[0], column.levels[-1]) if len(column.levels) else 0
    return column if max_magnitude < (np.inf if kind == "f" else 1e15) else None


def _encode_objects(series: pd.Series) -> RawColumn:
    try:
        codes, unique_values = pd.factorize(series)
    except TypeError:
        codes, unique_values = pd.factorize(series.map(str, na_action="ignore"))
    return build_raw_column(unique_values, codes)


def _convert_categorical(
    name: str, categorical: pd.Categorical, missing: Sequence[str]
) -> tuple[Column, list[Notice]]:
    labels = [
        str(value)
        if isinstance(value, str) or not isinstance(normalize_cell(value), float)
        else format_number_label(value)
        for value in list_categories(categorical)
    ]
    cells = RawColumn(name, categorical.codes.copy(), np.empty(0), labels)
    cells, notices = mask_missing_tokens(cells, missing)
    values = tuple(dict.fromkeys(cells.strings))
    is_unique = len(values) == len(cells.strings)
    codes = cells.codes if is_unique else parse_nominal_column(cells, values)[0].codes
    # `astype("category")` takes the categories from the cells, so they are not a declaration.
    inferred_values = frozenset(() if categorical.ordered else values)
    attribute = Attribute(name, ColumnType.NOMINAL, values, inferred_values=inferred_values)
    return Column.from_codes(attribute, codes), notices
