"""A read-only table of patients."""

from __future__ import annotations

import hashlib
from collections.abc import Iterable
from dataclasses import dataclass, replace
from difflib import get_close_matches
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from cardiorules.arrays import BoolArray, FloatArray, IntArray
from cardiorules.data.column import Column
from cardiorules.data.notice import Notice
from cardiorules.data.schema import ColumnType, Schema
from cardiorules.data.source import DataSource
from cardiorules.errors import UserError

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True, eq=False)
class Dataset:
    columns: tuple[Column, ...]
    row_count: int
    weights: FloatArray | None = None
    source: DataSource | None = None
    notices: tuple[Notice, ...] = ()
    """The notices produced while reading the file."""

    @classmethod
    def from_columns(cls, *columns: Column) -> Dataset:
        return cls(columns, len(columns[0]))

    def __len__(self) -> int:
        return self.row_count

    def __contains__(self, name: str) -> bool:
        return name in self._by_name

    def __getitem__(self, name: str) -> Column:
        if name not in self:
            close_matches = get_close_matches(name, self.column_names, n=1)
            hint = f" Did you mean “{close_matches[0]}”?" if close_matches else ""
            raise UserError(f"There is no column named “{name}”.{hint}")
        return self._by_name[name]

    def __repr__(self) -> str:
        return f"<Dataset: {self.row_count:,} rows, {len(self.columns):,} columns>"

    @cached_property
    def _by_name(self) -> dict[str, Column]:
        return {column.name: column for column in self.columns}

    @property
    def column_names(self) -> tuple[str, ...]:
        return tuple(self._by_name)

    @property
    def schema(self) -> Schema:
        return tuple(column.attribute for column in self.columns)

    def get_display_name(self, name: str) -> str:
        """Return the display name of the column `name`, or `name` if there is no such column."""
        return self[name].display_name if name in self else name

    def take(self, rows: IntArray | BoolArray | slice) -> Dataset:
        if not isinstance(rows, slice) and rows.dtype == np.bool_:
            rows = np.flatnonzero(rows)
        return replace(
            self,
            columns=tuple(column.take(rows) for column in self.columns),
            row_count=len(range(self.row_count)[rows] if isinstance(rows, slice) else rows),
            weights=None if self.weights is None else self.weights[rows],
        )

    def select(self, names: Iterable[str]) -> Dataset:
        return replace(self, columns=tuple(self[name] for name in names))

    def with_columns(self, *columns: Column) -> Dataset:
        """Return a copy in which `columns` replace those of the same name, or are appended."""
        merged = self._by_name | {column.name: column for column in columns}
        return replace(self, columns=tuple(merged.values()))

    @cached_property
    def fingerprint(self) -> str:
        """A digest that changes when any name, value or weight does."""
        digest = hashlib.sha256()
        for column in self.columns:
            digest.update(f"{column.name}\0{column.type}\0{self.row_count}\0".encode())
            if column.type.is_ordered:
                digest.update(column.levels.astype("<f8").tobytes())
            else:
                digest.update("\0".join(column.levels).encode())
            digest.update(column.codes.tobytes())
        if self.weights is not None:
            digest.update(self.weights.astype("<f8").tobytes())
        return digest.hexdigest()

    def to_frame(self) -> pd.DataFrame:
        """Return a DataFrame, with nominal columns as categoricals."""
        import pandas as pd

        def convert_column(column: Column) -> object:
            match column.type:
                case ColumnType.NOMINAL:
                    return pd.Categorical.from_codes(column.codes, list(column.levels))
                case ColumnType.NUMERIC:
                    return column.to_numbers()
                case ColumnType.DATE:
                    return pd.to_datetime(np.round(column.to_numbers() * 1000), unit="ms")
                case ColumnType.TEXT:
                    # Converting the levels to pandas strings is faster than converting the rows.
                    labels = pd.Series([*column.levels, None]).array
                    return labels.take(column.codes)

        return pd.DataFrame({column.name: convert_column(column) for column in self.columns})
