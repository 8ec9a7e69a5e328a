"""A screen of one column's values, and of its missing values, for leakage of the outcome.

A finding can only exclude a column or raise a question, so the screen cannot raise a score. Each
test is for a pattern that a strong baseline predictor does not produce, not for mere association.
"""

from __future__ import annotations

import math
import re
from collections.abc import Iterator
from dataclasses import dataclass
from enum import Enum, auto

import numpy as np

from cardiorules.arrays import BoolArray, FloatArray, IntArray
from cardiorules.data.column import MISSING, Column
from cardiorules.data.schema import ColumnType
from cardiorules.io.parsing.numbers import format_number_label
from cardiorules.preprocessing.class_detection import find_baseline_code
from cardiorules.preprocessing.durations import compute_auc, has_follow_up_shape
from cardiorules.preprocessing.measurements import find_measurement
from cardiorules.preprocessing.vocabulary import translate_keywords

_BASELINE_FACTOR = re.compile("sex|(current)?smoking|e?gfr|hba1c|l?v?ef|ejectionfraction")
_MAX_SAMPLE_SIZE = 20_000
_MIN_ROW_COUNT = 30
_MAX_P_VALUE = 1e-4
_MAX_FAMILY_P_VALUE = 1e-3
"""The Bonferroni bound over all screened columns."""
_MIN_LEVEL_SIZE = 8
_MIN_CLASS_COVERAGE = 0.1
"""A value that covers less of its class cannot move the AUC materially."""
_MIN_RECODING_ACCURACY = 0.96
_MIN_SEPARATION_AUC = 0.965
_MIN_GAP_DIFFERENCE, _MIN_GAP_ODDS_RATIO = 0.2, 10
_MIN_NEAR_PURE_ODDS_RATIO = 50


class LeakKind(Enum):
    RECODING = auto()
    PURE_VALUE = auto()
    MISSINGNESS = auto()
    DURATION = auto()


@dataclass(frozen=True)
class Leak:
    kind: LeakKind
    evidence: str
    """A sentence with counts. It quotes only a value that many rows share."""


class LeakageScreen:
    """Compares columns with `outcome`, on a fixed sample of the rows if there are many."""

    def __init__(
        self, outcome: Column, event: int | None, column_count: int = 1, rows_per_patient: float = 1
    ) -> None:
        row_indices = np.flatnonzero(outcome.codes != MISSING)
        self._sample_note = ""
        if len(row_indices) > _MAX_SAMPLE_SIZE:
            rng = np.random.default_rng(0)
            row_indices = np.sort(rng.choice(row_indices, _MAX_SAMPLE_SIZE, replace=False))
            self._sample_note = f" (in a sample of {_MAX_SAMPLE_SIZE:,} rows)"
        self._row_indices, self._outcome = row_indices, outcome
        self._classes = outcome.codes[row_indices].astype(np.intp)
        self._max_log_p = rows_per_patient * math.log(
            min(_MAX_P_VALUE, _MAX_FAMILY_P_VALUE / max(column_count, 1))
        )
        self._is_event: BoolArray | None = None
        if event is not None:
            self._is_event = self._classes == event
            self._event_text = f"{outcome.name} = {outcome.levels[event]}"
        elif (baseline := find_baseline_code(outcome)) is not None:
            self._is_event = self._classes != baseline
            self._event_text = f"{outcome.name} other than {outcome.levels[baseline]}"

    def find_leak(self, column: Column) -> Leak | None:
        if len(self._row_indices) < _MIN_ROW_COUNT:
            return None
        leak = next(self._iter_leaks(column), None)
        return leak and Leak(leak.kind, f"{leak.evidence}{self._sample_note}.")

    def tabulate_events(self, column: Column) -> IntArray:
        """Return (non-event, event) counts: first of the missing rows, then of each level."""
        if self._is_event is None:
            return np.zeros((len(column.levels) + 1, 2), np.intp)
        return self._tabulate(column, self._is_event, 2)

    def _tabulate(self, column: Column, labels: IntArray | BoolArray, width: int) -> IntArray:
        cells = (column.codes[self._row_indices].astype(np.intp) + 1) * width + labels
        return np.bincount(cells, minlength=(len(column.levels) + 1) * width).reshape(-1, width)

    def _iter_leaks(self, column: Column) -> Iterator[Leak]:
        table = self.tabulate_events(column)
        counts = table[1:]
        is_baseline = is_baseline_factor(column.name)
        if table.sum(axis=0).all() and self._has_outcome_dependent_gaps(table, is_baseline):
            (other_gaps, event_gaps), (other_count, event_count) = table[0], table.sum(axis=0)
            yield Leak(
                LeakKind.MISSINGNESS,
                f"{column.name} is blank in {event_gaps:,} of the {event_count:,} rows with "
                f"{self._event_text}, and in {other_gaps:,} of the other {other_count:,}",
            )
        if is_baseline:
            return
        if column.type is ColumnType.NUMERIC and has_follow_up_shape(column.levels, counts):
            yield Leak(
                LeakKind.DURATION,
                f"{column.name} behaves like a follow-up time: it runs up from zero, and ends "
                f"early in the rows with {self._event_text}",
            )
        if self._is_recoding(column, counts):
            yield Leak(
                LeakKind.RECODING,
                f"{column.name} alone gives {self._outcome.name} for nearly every row",
            )
        for operator, code, cell in self._iter_pure_values(column, counts):
            if (cell / table.sum(axis=0)).max() < _MIN_CLASS_COVERAGE:
                continue
            level, row_count = column.levels[code], int(cell.sum())
            value = format_number_label(level) if column.type.is_ordered else level
            quantifier = {0: "None of the", row_count: "All"}.get(cell[1], f"{cell[1]:,} of the")
            yield Leak(
                LeakKind.PURE_VALUE,
                f"{quantifier} {row_count:,} rows with {column.name} {operator} {value} have "
                f"{self._event_text}",
            )

    def _is_recoding(self, column: Column, event_counts: IntArray) -> bool:
        """Return whether the levels of `column`, or one cut in them, reproduce the outcome."""
        if column.type.is_ordered and (smaller_count := event_counts.sum(axis=0).min()) >= 10:
            auc = compute_auc(event_counts)
            # The second bound is three standard errors above a strong predictor's AUC of 0.9.
            bound = max(_MIN_SEPARATION_AUC, min(0.9 + 0.45 / math.sqrt(smaller_count), 0.999))
            if max(auc, 1 - auc) >= bound:
                return True
        if len(column.levels) * 4 > len(self._row_indices):
            return False
        tables = [event_counts]
        if len(self._outcome.levels) > 2:
            tables.append(self._tabulate(column, self._classes, len(self._outcome.levels))[1:])
        return any(map(_is_class_determined, tables))

    def _has_outcome_dependent_gaps(self, table: IntArray, is_baseline: bool) -> bool:
        totals = table.sum(axis=0)
        gaps = table[0]
        excess_in_events = float(np.diff(gaps / totals)[0])
        # A test is often ordered only on suspicion, so gaps in the healthy need more evidence.
        min_odds_ratio = _MIN_GAP_ODDS_RATIO * (1 if excess_in_events > 0 else 3)
        difference = abs(excess_in_events)
        if difference < _MIN_CLASS_COVERAGE or (is_baseline and excess_in_events < 0):
            return False
        is_nearly_pure = any(
            cell[0] <= 0.05 * cell.sum() or not cell[1] for cell in (gaps, totals - gaps)
        )
        return (
            (difference >= _MIN_GAP_DIFFERENCE or is_nearly_pure)
            and _compute_odds_ratio(gaps, totals) >= min_odds_ratio
            and _compute_log_probability(gaps, totals) < self._max_log_p
        )

    def _iter_pure_values(
        self, column: Column, counts: IntArray
    ) -> Iterator[tuple[str, int, IntArray]]:
        """Yield the operator, level and class counts of each condition that fixes the outcome."""
        totals, sizes = counts.sum(axis=0), counts.sum(axis=1)
        if not totals.all():
            return
        is_candidate = (sizes >= _MIN_LEVEL_SIZE) & (counts.min(axis=1) <= 0.03 * sizes)
        for code in np.flatnonzero(is_candidate).tolist():
            if self._is_pure(counts[code], totals) and not _is_end_of_trend(
                counts, code, is_ordered=column.type.is_ordered
            ):
                yield "=", code, counts[code]
        mode = int(sizes.argmax())
        if sizes[mode] >= 0.2 * sizes.sum() and self._is_pure(totals - counts[mode], totals):
            yield "other than", mode, totals - counts[mode]

    def _is_pure(self, cell: IntArray, totals: IntArray) -> bool:
        """Return whether the rows in `cell` are of one class, allowing for a few entry errors."""
        minority = int((cell / totals).argmin())
        exception_count = cell[minority]
        return bool(
            cell.sum() >= _MIN_LEVEL_SIZE
            and exception_count <= min(0.01 * totals[minority], 0.03 * cell.sum())
            and (
                not exception_count
                or _compute_odds_ratio(cell, totals) >= _MIN_NEAR_PURE_ODDS_RATIO
            )
            and _compute_log_probability(cell, totals) < self._max_log_p
        )


def is_baseline_factor(name: str) -> bool:
    """Return whether `name` is exactly that of a risk factor, which the outcome cannot rewrite."""
    words = translate_keywords(name).replace(" ", "")
    return bool(find_measurement(name) or _BASELINE_FACTOR.fullmatch(words))


def _is_class_determined(counts: IntArray) -> bool:
    """Return whether the leave-one-out balanced accuracy of the levels is nearly perfect."""
    class_sizes = counts.sum(axis=0)
    counts, class_sizes = counts[:, class_sizes >= 10], class_sizes[class_sizes >= 10]
    if len(class_sizes) < 2:
        return False
    fractions = counts / class_sizes
    is_correct = (counts - 1) / class_sizes > np.sort(fractions, axis=1)[:, -2:-1]
    bound = max(_MIN_RECODING_ACCURACY, min(0.9 + 0.45 / math.sqrt(class_sizes.min()), 0.999))
    return bool(fractions[is_correct].sum() / len(class_sizes) >= bound)


def _is_end_of_trend(counts: IntArray, code: int, *, is_ordered: bool) -> bool:
    """Return whether the trend in risk over the other levels explains why level `code` is pure.

    The lowest grade of a strong graded predictor often has no event at all.
    """
    minority = int((counts[code] / counts.sum(axis=0)).argmin())
    others = np.delete(counts, code, axis=0)
    others = others[others.any(axis=1)]
    if len(others) < 2:
        return False
    if not is_ordered:
        others = others[np.argsort(others[:, minority] / others.sum(axis=1), kind="stable")]
    cumulative_sizes = np.cumsum(others.sum(axis=1))
    split = int(np.abs(cumulative_sizes[:-1] - cumulative_sizes[-1] / 2).argmin()) + 1
    halves = np.array([others[:split].sum(axis=0), others[split:].sum(axis=0)]) + 0.5
    near, far = np.sort(np.log(halves[:, minority] / halves[:, 1 - minority]))
    expected_count = counts[code].sum() / (1 + math.exp(1.5 * (far - near) - near))
    return bool(expected_count < 7 + 3 * counts[code, minority])


def _compute_odds_ratio(cell: IntArray, totals: IntArray) -> float:
    """Return the Haldane-corrected odds ratio of `cell` against the rest, or its reciprocal."""
    odds: FloatArray = (cell + 0.5) / (totals - cell + 0.5)
    return float(odds.max() / odds.min())


def _compute_log_probability(cell: IntArray, totals: IntArray) -> float:
    """Return the hypergeometric log probability of `cell`, which dominates an extreme tail."""

    def compute_log_binomial(n: int, k: int) -> float:
        return math.lgamma(n + 1) - math.lgamma(k + 1) - math.lgamma(n - k + 1)

    return sum(map(compute_log_binomial, totals.tolist(), cell.tolist())) - compute_log_binomial(
        int(totals.sum()), int(cell.sum())
    )
