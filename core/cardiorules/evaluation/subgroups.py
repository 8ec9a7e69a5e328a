"""One model's performance in subgroups of its test patients."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from cardiorules.arrays import BoolArray, FloatArray, IntArray
from cardiorules.data.anonymity import MIN_PATIENT_COUNT
from cardiorules.data.column import MISSING, Column
from cardiorules.data.dataset import Dataset
from cardiorules.data.schema import ColumnType
from cardiorules.errors import UserError
from cardiorules.evaluation.tested_rows import GroupPerformance, TestedRows
from cardiorules.io.parsing.numbers import format_number_label
from cardiorules.io.parsing.type_inference import format_levels
from cardiorules.preprocessing.ages import get_max_exact_value
from cardiorules.preprocessing.binning import compute_quantiles
from cardiorules.preprocessing.equation_inputs import infer_unit_range, suggest_column
from cardiorules.preprocessing.measurements import find_measurement

MAX_GROUP_COUNT = 40

_MAX_NUMERIC_LABELS = 10
_AGE_BAND_YEARS = 5


@dataclass(frozen=True)
class Subgroup:
    column: str
    column_title: str
    label: str
    performance: GroupPerformance

    @property
    def title(self) -> str:
        return f"{self.column_title}: {self.label}"


def find_default_columns(columns: Sequence[Column]) -> tuple[str, ...]:
    """Return the names of the sex and age columns, where `columns` has them."""
    age_measurement = find_measurement("age")
    ages = (
        column
        for column in columns
        if age_measurement in map(find_measurement, (column.name, column.display_name))
        and (column.type is ColumnType.NUMERIC or _count_levels(column) <= MAX_GROUP_COUNT)
    )
    matches = (suggest_column("female", False, columns), next(ages, None))
    return tuple(c.name for c in matches if c is not None and _count_levels(c) > 1)


def check_subgroup_column(column: Column) -> None:
    if not column.type.is_ordered and _count_levels(column) > MAX_GROUP_COUNT:
        raise UserError(
            f"“{column.name}” has more than {MAX_GROUP_COUNT} different values, too many for "
            "subgroups. Merge some values first."
        )


def evaluate_subgroups(rows: TestedRows, table: Dataset, names: Sequence[str]) -> list[Subgroup]:
    """Score the classified `rows` in each group of the columns `names` of `table`."""
    if not names or not rows.classified_mask.any():
        return []
    table, rows = table.take(rows.classified_mask), rows.select_rows(rows.classified_mask)
    return [
        Subgroup(
            name,
            table[name].display_name,
            label,
            GroupPerformance.from_rows(rows.select_rows(mask)),
        )
        for name in names
        for label, mask in iter_groups(table[name], rows.passes[0].groups)
        if mask.any()
    ]


def iter_groups(column: Column, patient_ids: IntArray | None) -> Iterator[tuple[str, BoolArray]]:
    """Yield each group's label and rows. A label that could identify a patient is pooled."""
    if column.type is ColumnType.DATE:
        years = column.levels.astype("datetime64[s]").astype("datetime64[Y]").astype(float) + 1970
        column = Column.from_numbers(column.name, column.map_levels(years, np.nan))
    if column.type is ColumnType.NUMERIC and _count_levels(column) > _MAX_NUMERIC_LABELS:
        yield from _iter_bands(column)
    else:
        is_rare = np.zeros(len(column), np.bool_)
        for code, label in enumerate(format_levels(column)):
            if not column.level_counts[code]:
                continue
            mask = column.codes == code
            size = mask.sum() if patient_ids is None else len(np.unique(patient_ids[mask]))
            if size < MIN_PATIENT_COUNT:
                is_rare |= mask
            else:
                yield column.attribute.describe_value(label), mask
        yield "rare values", is_rare
    yield "missing", column.codes == MISSING


def _iter_bands(column: Column) -> Iterator[tuple[str, BoolArray]]:
    values = column.to_numbers()
    edges = [-np.inf, *_choose_bin_edges(column), np.inf]
    for low, high in pairwise(edges):
        if np.isinf(low):
            label = "known" if np.isinf(high) else f"under {format_number_label(high)}"
        elif np.isinf(high):
            label = f"{format_number_label(low)} or over"
        else:
            label = f"{format_number_label(low)} to under {format_number_label(high)}"
        yield label, (values >= low) & (values < high)


def _choose_bin_edges(column: Column) -> FloatArray:
    """Return the tertiles, rounded to five years for an age and otherwise to three digits."""
    tertiles = np.array(compute_quantiles(column.levels, column.level_counts, [1 / 3, 2 / 3]))
    max_age = get_max_exact_value(column)
    if np.isfinite(max_age) and infer_unit_range("age", column) is not None:
        edges = np.minimum(np.round(tertiles / _AGE_BAND_YEARS) * _AGE_BAND_YEARS, max_age + 1)
    else:
        edges = np.array([float(f"{tertile:.3g}") for tertile in tertiles])
    return np.unique(edges[edges > column.levels[column.level_counts > 0][0]])


def _count_levels(column: Column) -> int:
    return int(np.count_nonzero(column.level_counts))
