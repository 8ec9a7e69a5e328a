"""The cells of one attribute: the sets of values on which a tree or a score is constant.

Cell 0 is a missing value. The others are the labels, or the intervals between the cut points.
"""

from __future__ import annotations

import math
import sys
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cardiorules.arrays import FloatArray, IntArray
from cardiorules.data.column import Column
from cardiorules.data.conventions import ColumnConventions
from cardiorules.data.schema import Attribute
from cardiorules.io.parsing.single_precision import restore_decimal_values
from cardiorules.models.value_distribution import CutPoint
from cardiorules.preprocessing.new_numbers import list_missing_codes

# One numeric column's input to `add_number_keys`.
_LAYOUT_DTYPE = np.dtype(
    [
        ("column", np.uint64),
        ("stride", np.float64),
        ("high", np.float64),  # a larger value is missing
        (
            "usual_low",
            np.float64,
        ),  # the raw values from usual_end on are outside this open interval
        ("usual_high", np.float64),
        ("start", np.int64),  # its rows of `pairs`: two cuts a row, then its replacements
        ("cut_end", np.int64),
        ("usual_end", np.int64),
        ("end", np.int64),
    ]
)


@dataclass(frozen=True, eq=False)
class Cells:
    attribute: Attribute
    cuts: FloatArray
    """Ascending inclusive upper bounds of all intervals but the last. Empty if nominal."""

    @classmethod
    def from_cut_points(cls, attribute: Attribute, cut_points: Iterable[CutPoint]) -> Cells:
        cuts = {
            value if is_in_lower_cell else np.nextafter(value, -np.inf)
            for value, is_in_lower_cell in (cut_points if attribute.type.is_ordered else ())
        }
        return cls(attribute, np.array(sorted(cuts), np.float64))

    def __len__(self) -> int:
        return 1 + (
            len(self.cuts) + 1 if self.attribute.type.is_ordered else len(self.attribute.values)
        )

    def to_column(self, cell_indices: IntArray) -> Column:
        """Return a column with a value from each of the cells `cell_indices`."""
        if not self.attribute.type.is_ordered:
            return Column.from_codes(self.attribute, cell_indices - 1)
        last_value = np.nextafter(self.cuts[-1], np.inf) if len(self.cuts) else 0.0
        return Column(self.attribute, cell_indices - 1, np.append(self.cuts, last_value))

    def find_level_cells(self, column: Column) -> IntArray | None:
        """Return the cell of each level of the aligned `column`; None if it has a new label."""
        if self.attribute.type.is_ordered:
            return np.searchsorted(self.cuts, column.levels) + 1
        return np.arange(1, len(self)) if len(column.levels) == len(self) - 1 else None

    @cached_property
    def limits(self) -> tuple[float, float]:
        """The range of possible values, which is finite because an infinity is missing."""
        conventions = self.attribute.conventions or ColumnConventions()
        return (
            -sys.float_info.max if conventions.low is None else conventions.low,
            sys.float_info.max if conventions.high is None else conventions.high,
        )

    @cached_property
    def replacements(self) -> FloatArray:
        """Rows of (raw value, parsed value), for the values whose cell parsing changes.

        They are the missing-value codes, and the 32-bit floats that `restore_decimal_values` moves
        across a cut, across a limit or onto a code.
        """
        codes, (low, high) = list_missing_codes(self.attribute), self.limits
        with np.errstate(over="ignore"):
            narrowed = np.array([*self.cuts, low, high, *codes]).astype(np.float32)
        raw_values = np.unique(np.append(narrowed[np.isfinite(narrowed)], codes))
        values = restore_decimal_values(Column.from_numbers("", raw_values)).to_numbers()

        def find_cells(numbers: FloatArray) -> IntArray:
            is_possible = (low <= numbers) & (numbers <= high)
            return np.where(is_possible, np.searchsorted(self.cuts, numbers) + 1, 0)

        values[np.isin(values, codes)] = np.nan
        is_changed = find_cells(values) != find_cells(raw_values)
        return np.column_stack([raw_values[is_changed], values[is_changed]])


def build_layouts(columns: Sequence[tuple[int, int, Cells]]) -> tuple[NDArray[Any], FloatArray]:
    """Return the `layouts` and `pairs` of `add_number_keys` for (column index, stride, cells)."""
    layouts, pairs = [], list[Sequence[float]]()
    for column_index, stride, cells in columns:
        # A value's cell is the number of these cuts below it. An infinite cut pads them.
        low, high = cells.limits
        cuts = np.maximum([-np.inf, *cells.cuts, np.inf], math.nextafter(low, -math.inf))
        first_cut, last_cut = cells.cuts[[0, -1]] if len(cells.cuts) else (0.0, 0.0)
        values, is_code = cells.replacements[:, 0], np.isnan(cells.replacements[:, 1])
        is_below, is_above = is_code & (values < first_cut), is_code & (values > last_cut)
        usual_range = values[is_below].max(initial=-np.inf), values[is_above].min(initial=np.inf)
        offsets = [len(pairs)]
        for rows in (
            cuts[: len(cuts) // 2 * 2].reshape(-1, 2),
            cells.replacements[~(is_below | is_above)],
            cells.replacements[is_below | is_above],
        ):
            pairs += rows.tolist()
            offsets.append(len(pairs))
        layouts.append((column_index, stride, high, *usual_range, *offsets))
    return np.array(layouts, _LAYOUT_DTYPE), np.array(pairs, np.float64).reshape(-1, 2)
