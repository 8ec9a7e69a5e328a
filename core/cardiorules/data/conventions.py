"""How a column of a study was read, so that new patients can be read in the same way."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from cardiorules.arrays import BoolArray, FloatArray, IntArray

MAX_NARROW_MEDIAN_RATIO, MAX_WIDE_MEDIAN_RATIO = 3, 15
"""A median further from `typical_value` shows another unit, with both limits and without."""


@dataclass(frozen=True, kw_only=True)
class ColumnConventions:
    """Saved with a model, so it holds no label and no value of any one patient."""

    missing_tokens: tuple[str, ...] = ()
    """The tokens that mean missing, besides placeholders such as "NA"."""
    decimal: str = "."
    """The decimal mark. The other mark separates thousands."""
    day_first: bool | None = None
    unit: str = ""
    low: float | None = None
    high: float | None = None
    """A value outside `low` to `high` is impossible. None is no limit."""
    typical_value: float | None = None
    """The order of magnitude of the median of the positive values, to detect another unit."""
    is_flag: bool = False
    """Whether the column is numeric and holds only 0 and 1."""

    def is_impossible(self, values: FloatArray) -> BoolArray:
        """Return a mask of the `values` outside the limits."""
        low = -np.inf if self.low is None else self.low
        return (values < low) | (values > (np.inf if self.high is None else self.high))


class SourceCells(NamedTuple):
    """A column's cells before parsing. `codes` index `numbers` followed by `strings`."""

    codes: IntArray
    numbers: FloatArray
    strings: Sequence[str]
    line_numbers: IntArray | None
