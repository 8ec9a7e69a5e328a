"""An immutable, dictionary-encoded column."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from cardiorules.arrays import BoolArray, FloatArray, IntArray
from cardiorules.data.conventions import SourceCells
from cardiorules.data.schema import Attribute, ColumnType

MISSING = -1

# One vectorized comparison of int8 codes costs about as much as a fiftieth of their `bincount`,
# plus the `bincount` of this many rows.
_MAX_COMPARED_CODES, _OVERHEAD_ROWS_PER_COMPARISON = 40, 1000


@dataclass(frozen=True, eq=False)
class Column:
    attribute: Attribute
    codes: IntArray
    """Each row's index into `levels`, or `MISSING`."""
    levels: NDArray[Any]
    """Ascending floats for numbers and dates, otherwise labels.

    A subset of rows keeps all the levels, so whatever learns from a column must use only the
    levels that its `level_counts` show to be present.
    """
    source_cells: SourceCells | None = field(default=None, kw_only=True)
    """The cells before parsing, if parsing altered any. A subset of rows has none."""

    def __post_init__(self) -> None:
        codes = self.codes.astype(np.min_scalar_type(-len(self.levels) - 1), copy=False)
        object.__setattr__(self, "codes", codes)
        codes.flags.writeable = False
        self.levels.flags.writeable = False

    @classmethod
    def from_numbers(
        cls, name: str, numbers: ArrayLike, column_type: ColumnType = ColumnType.NUMERIC
    ) -> Column:
        """Create a numeric or date column. NaN is missing."""
        from cardiorules.data._factorize_kernels import factorize_numbers

        numbers = np.asarray(numbers)
        if numbers.dtype == np.int8 and len(numbers):
            codes, levels = _factorize_bytes(numbers)
        else:
            codes, levels = factorize_numbers(numbers.astype(np.float64, copy=False))
        return cls(Attribute(name, column_type), codes, levels)

    @classmethod
    def from_codes(cls, attribute: Attribute, codes: ArrayLike) -> Column:
        """Create a nominal column from indices into `attribute.values`."""
        return cls(attribute, np.asarray(codes), np.array(attribute.values, dtype=object))

    @classmethod
    def from_labels(
        cls, name: str, labels: Iterable[str | None], values: Sequence[str] | None = None
    ) -> Column:
        """Create a nominal column. None is missing, and `values` defaults to the sorted labels."""
        cells = list(labels)
        declared = (
            sorted({cell for cell in cells if cell is not None}) if values is None else values
        )
        code_by_label = {None: MISSING} | {value: code for code, value in enumerate(declared)}
        codes = np.array([code_by_label[cell] for cell in cells], np.int32)
        return cls.from_codes(Attribute(name, ColumnType.NOMINAL, tuple(declared)), codes)

    def __len__(self) -> int:
        return len(self.codes)

    @property
    def name(self) -> str:
        return self.attribute.name

    @property
    def display_name(self) -> str:
        return self.attribute.display_name

    @property
    def type(self) -> ColumnType:
        return self.attribute.type

    @cached_property
    def level_counts(self) -> IntArray:
        """The row count of each level."""
        return count_codes(self.codes, len(self.levels))

    @cached_property
    def missing_count(self) -> int:
        return int(np.count_nonzero(self.codes == MISSING))

    @property
    def first_row_indices(self) -> IntArray:
        """The index of each level's first row, or the row count if the level is absent.

        Ordering by this makes a result independent of the spelling and order of labels.
        """
        indices = np.full(len(self.levels) + 1, len(self))
        np.minimum.at(indices, self.codes, np.arange(len(self)))
        return indices[:-1]

    def map_levels(self, level_values: NDArray[Any], missing_value: object) -> NDArray[Any]:
        """Return each row's entry of `level_values`, or `missing_value` for a missing row."""
        values = np.append(level_values, np.array([missing_value], level_values.dtype))
        return values.take(self.codes)

    def to_numbers(self) -> FloatArray:
        """Return the values of a numeric or date column. NaN is missing."""
        return self.map_levels(self.levels, np.nan)

    def to_labels(self) -> NDArray[np.object_]:
        """Return the values of a nominal or text column. None is missing."""
        return self.map_levels(self.levels, None)

    def drop_unused_numbers(self) -> Column:
        """Drop unused numeric levels, so that per-level tables are no longer than the column."""
        if self.type.is_ordered and len(self.levels) > len(self):
            numbers = Column.from_numbers(self.name, self.to_numbers())
            return Column(self.attribute, numbers.codes, numbers.levels)
        return self

    def take(self, rows: IntArray | BoolArray | slice) -> Self:
        return replace(self, codes=self.codes[rows], source_cells=None)


def count_codes(codes: IntArray, code_count: int) -> IntArray:
    """Return the frequency of each code below `code_count`, ignoring `MISSING`."""
    if code_count <= min(_MAX_COMPARED_CODES, len(codes) // _OVERHEAD_ROWS_PER_COMPARISON):
        return np.array([np.count_nonzero(codes == code) for code in range(code_count)], np.intp)
    return np.bincount(codes + 1, minlength=code_count + 1)[1:]


def _factorize_bytes(numbers: NDArray[np.int8]) -> tuple[IntArray, FloatArray]:
    """Return each number's code and the sorted unique values, without hashing."""
    minimum = int(numbers.min())
    value_count = int(numbers.max()) - minimum + 1
    offsets = numbers.astype(np.min_scalar_type(-value_count - 1), copy=False) - minimum
    is_present = count_codes(offsets, value_count) > 0
    levels = np.flatnonzero(is_present).astype(np.float64) + minimum
    if is_present.all():
        return offsets, levels
    return (np.cumsum(is_present) - 1).astype(offsets.dtype).take(offsets), levels
