"""The terms of a regression: each number or its spline, and an indicator for each further label."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from cardiorules.arrays import FloatArray, IntArray
from cardiorules.data.anonymity import MIN_PATIENT_COUNT
from cardiorules.data.column import Column
from cardiorules.data.dataset import Dataset
from cardiorules.data.notice import format_list
from cardiorules.data.schema import SECONDS_PER_DAY, Attribute, ColumnType, Schema
from cardiorules.models.base import MethodOptions
from cardiorules.preprocessing.ages import get_max_exact_value
from cardiorules.preprocessing.labels import match_levels, parse_yes_no
from cardiorules.records.base import RecordError
from cardiorules.records.survival import TermRecord

MIN_LABEL_ROWS = 3
"""A rarer label gets no term, and counts as the reference."""
_KNOT_QUANTILES = ((0.05, 0.35, 0.65, 0.95), (0.1, 0.5, 0.9))
"""Harrell's quantiles for four knots and for three."""
_MIN_FOUR_KNOT_ROWS = 100
_MAX_MAGNITUDE = 1e60
"""Numbers are clipped to this, so that their cubes and sums of squares stay finite."""


@dataclass(frozen=True)
class Term:
    attribute: str
    label: str | None
    """The label that the term indicates; None for a numeric attribute or a date, in days."""
    reference: str | None
    mean: float
    """Over the training rows with a value."""
    knots: tuple[float, ...] = ()
    """For a cubic term of a restricted spline: its own knot, then the spline's last two."""

    @property
    def name(self) -> str:
        if self.knots:
            return f"{self.attribute} (spline from {self.knots[0]:g})"
        return self.attribute if self.label is None else f"{self.attribute} = {self.label}"

    def format_name(self, data: Dataset) -> str:
        """Return the name for people, with the display names of `data`."""
        attribute = data[self.attribute].attribute
        if self.label is not None:
            return attribute.format_equality(self.label)
        return attribute.display_name + self.name.removeprefix(self.attribute)

    def transform(self, numbers: FloatArray) -> FloatArray:
        """Return the term's values for `numbers` of a numeric attribute."""
        if not self.knots:
            return numbers
        own, penultimate, last = self.knots
        cubes = [np.maximum(np.minimum(numbers, last) - k, 0) ** 3 for k in (own, penultimate)]
        # The spline is linear after its last knot.
        tail = 3 * (last - own) * (penultimate - own) * np.maximum(numbers - last, 0)
        curve = cubes[0] - cubes[1] * (last - own) / (last - penultimate)
        return np.asarray((curve + tail) / (last - own) ** 2)

    def compute_level_values(self, column: Column) -> FloatArray:
        """Return the term's value at each level of `column`; NaN at an infinite one."""
        if self.label is not None:
            return np.asarray(column.levels == self.label, np.float64)
        return self.transform(_get_numbers(column))

    def to_record(self) -> TermRecord:
        return TermRecord(self.attribute, self.label, self.reference, self.mean, self.knots)


def restore_terms(records: Sequence[TermRecord], schema: Schema) -> tuple[Term, ...]:
    """Rebuild `model.terms`, raising `RecordError` if one does not fit `schema`."""
    is_ordered = {attribute.name: attribute.type.is_ordered for attribute in schema}
    for index, term in enumerate(records):
        if is_ordered.get(term.attribute) != (term.label is None):
            problem = f"No predictor {term.attribute!r} of this term's type"
            raise RecordError.from_field(f"model.terms[{index}]", problem)
        knots, path = term.knots, f"model.terms[{index}].knots"
        if knots and (len(knots) != 3 or (np.diff(knots) <= 0).any()):
            raise RecordError.from_field(path, "Expected 3 ascending")
        if knots and not ((knots[2] - knots[0]) ** 2):
            raise RecordError.from_field(path, "Expected a range whose square is not 0")
    return tuple(Term(t.attribute, t.label, t.reference, t.mean, t.knots) for t in records)


def build_terms(data: Dataset, weights: FloatArray, options: MethodOptions) -> tuple[Term, ...]:
    """Return the terms of the attributes of `data` that vary, those in `options.include` first."""
    columns = sorted(data.columns, key=lambda column: column.name not in options.include)
    return tuple(term for column in columns for term in _iter_terms(column, weights, options))


def build_design(terms: Sequence[Term], data: Dataset) -> FloatArray:
    """Return the centred terms with shape (row_count, term_count). A missing value gives 0."""
    design = np.empty((len(terms), len(data)))
    for values, term in zip(design, terms, strict=True):
        column = data[term.attribute]
        level_values = term.compute_level_values(column) - term.mean
        values[:] = column.map_levels(np.where(np.isnan(level_values), 0.0, level_values), 0.0)
    return design.T


def group_terms(terms: Sequence[Term]) -> dict[str, IntArray]:
    """Return the indices in `terms` of each attribute's terms."""
    groups: dict[str, list[int]] = {}
    for index, term in enumerate(terms):
        groups.setdefault(term.attribute, []).append(index)
    return {name: np.array(indices) for name, indices in groups.items()}


def compute_round_quantiles(column: Column, fractions: Sequence[float]) -> FloatArray:
    """Return quantiles of a numeric term's `column`, rounded to under a twentieth of its spread."""
    numbers = _get_numbers(column)
    counts = (column.level_counts * ~np.isnan(numbers)).cumsum()
    ranks = np.array([0.05, 0.95, *fractions]) * counts[-1]
    # The most extreme values could identify a patient.
    margin = min(MIN_PATIENT_COUNT, counts[-1] // 4)
    ranks = ranks.clip(margin, counts[-1] - margin)
    low, high, *values = numbers[np.searchsorted(counts, ranks)].tolist()
    maximum = get_max_exact_value(column)
    if high - low < 1e-300:
        return np.array([min(value, maximum) for value in values])
    decimals = 1 - math.floor(math.log10((high - low) / 2))
    return np.array([min(round(value, decimals), maximum) for value in values])


def format_term_value(value: float, attribute: Attribute) -> str:
    """Format a number in the units of a term, which are days for a date."""
    if attribute.type is ColumnType.DATE:
        return str(np.datetime64(round(value), "D"))
    return f"{value:.10g}"


def iter_term_notes(terms: Sequence[Term], data: Dataset, options: MethodOptions) -> Iterator[str]:
    """Yield where `terms` differ from what the columns of `data` and `options` ask for."""
    used = {(term.attribute, label) for term in terms for label in (term.label, term.reference)}
    if names := [
        column.display_name
        for column in data.columns
        if not column.type.is_ordered
        and any(
            (column.name, label) not in used
            for label in column.levels[column.level_counts > 0].tolist()
        )
        and np.count_nonzero(column.level_counts) > 1
    ]:
        yield (
            f"Labels with fewer than {MIN_LABEL_ROWS} rows count as the reference in "
            f"{format_list(names)}."
        )
    curved = {term.attribute for term in terms if term.knots}
    if names := [data.get_display_name(n) for n in options.spline if n in data and n not in curved]:
        yield f"Too few distinct values for a spline, so kept straight: {format_list(names)}."


def _get_numbers(column: Column) -> FloatArray:
    numbers = column.levels / (SECONDS_PER_DAY if column.type is ColumnType.DATE else 1)
    return np.where(np.isinf(numbers), np.nan, numbers.clip(-_MAX_MAGNITUDE, _MAX_MAGNITUDE))


def _choose_knots(column: Column) -> list[float]:
    """Return four or three distinct knots, or none if the values are too few."""
    is_small = len(column) - column.missing_count < _MIN_FOUR_KNOT_ROWS
    # A value that many rows share, such as 0 cigarettes, would take several knots.
    commonest = column.codes == column.level_counts.argmax()
    for sample in (column, column.take(~commonest)):
        for fractions in _KNOT_QUANTILES[is_small:]:
            knots = np.unique(compute_round_quantiles(sample, fractions))
            if len(knots) == len(fractions) < np.count_nonzero(sample.level_counts):
                return list(knots.tolist())
    return []


def _iter_terms(column: Column, weights: FloatArray, options: MethodOptions) -> Iterator[Term]:
    code_weights = np.bincount(column.codes.astype(np.intp) + 1, weights, len(column.levels) + 1)
    level_weights = code_weights[1:].astype(np.float64)
    if not column.type.is_ordered:
        yield from _iter_label_terms(column, level_weights, options.reference.get(column.name))
        return
    numbers = _get_numbers(column)
    is_present = (level_weights > 0) & ~np.isnan(numbers)
    numbers, level_weights = numbers[is_present], level_weights[is_present]
    if len(numbers) > 1:
        knots = _choose_knots(column) if column.name in options.spline else []
        for term_knots in [(), *((knot, *knots[-2:]) for knot in knots[:-2])]:
            term = Term(column.name, None, None, 0.0, term_knots)
            yield replace(
                term, mean=float(level_weights @ term.transform(numbers) / level_weights.sum())
            )


def _iter_label_terms(
    column: Column, level_weights: FloatArray, reference_label: str | None
) -> Iterator[Term]:
    codes = np.flatnonzero((column.level_counts >= MIN_LABEL_ROWS) & (level_weights > 0)).tolist()
    if len(codes) < 2:
        return
    is_chosen = match_levels(column, [] if reference_label is None else [reference_label], False)
    # The default reference is "no", else the first of two labels, else the most frequent.
    reference = max(
        codes,
        key=lambda code: (
            is_chosen[code],
            parse_yes_no(column.levels[code]) is False,
            level_weights[code] if len(codes) > 2 else 0,
        ),
    )
    for code in codes:
        if code != reference:
            mean = float(level_weights[code] / level_weights.sum())
            yield Term(column.name, column.levels[code], column.levels[reference], mean)
