"""The directions of effect that the training rows support, which decide the what-ifs shown.

A split is chosen because its sides differ, so their difference is no evidence. The evidence is a
linear regression of each class on all the model's inputs, over the whole training cohort.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import combinations
from typing import NamedTuple

import numpy as np

from cardiorules.arrays import FloatArray
from cardiorules.data.cohort import Cohort
from cardiorules.data.column import MISSING, Column
from cardiorules.evaluation.sampling import subsample_stratified
from cardiorules.evaluation.splitters import sample_one_row_per_patient
from cardiorules.stats.inference import Z_95

_MAX_ROWS = 40_000
_MAX_CELLS = 4_000_000
_MIN_ROWS = 2_000
_MIN_LABEL_ROWS = 10
_MAX_LABELS = 12
_RIDGE = 1e-3
_LOW, _HIGH = "low", "high"


class EffectDirection(NamedTuple):
    """`target_class` is more frequent where `name` is `riskier` than where it is `safer`.

    Both are labels, or "low" and "high" for a number.
    """

    name: str
    target_class: int
    safer: str
    riskier: str

    @classmethod
    def from_change(
        cls, name: str, target_class: int, old: float | str, new: float | str, risk_change: float
    ) -> EffectDirection:
        """Return the direction implied by `risk_change` when `name` goes from `old` to `new`."""
        if not (isinstance(old, str) or isinstance(new, str)):
            old, new = (_LOW, _HIGH) if old < new else (_HIGH, _LOW)
        safer, riskier = (old, new) if risk_change > 0 else (new, old)
        return cls(name, target_class, str(safer), str(riskier))


def find_effect_directions(cohort: Cohort, seed: int) -> frozenset[EffectDirection]:
    """Return the significant adjusted directions that the unadjusted data does not contradict."""
    if not cohort.predictors.columns:
        return frozenset()
    max_rows = int(np.clip(_MAX_CELLS // len(cohort.predictors.columns), _MIN_ROWS, _MAX_ROWS))
    cohort = subsample_stratified(sample_one_row_per_patient(cohort, seed), max_rows, seed)
    cohort = cohort.take(cohort.row_weights > 0)
    if len(cohort) < _MIN_LABEL_ROWS:
        return frozenset()
    encodings = [_encode_column(column) for column in cohort.predictors.columns]
    blocks = [terms for _, terms in encodings]
    directions = set()
    for column, (labels, terms), adjusted in zip(
        cohort.predictors.columns, encodings, _iter_z_scores(blocks, cohort), strict=True
    ):
        (unadjusted,) = _iter_z_scores([terms], cohort)
        for first, second in combinations(range(len(labels)), 2):
            for safer, riskier in ((first, second), (second, first)):
                is_supported = adjusted[safer, riskier] > Z_95
                is_supported &= unadjusted[safer, riskier] > -Z_95
                directions |= {
                    EffectDirection(column.name, code, labels[safer], labels[riskier])
                    for code in np.flatnonzero(is_supported).tolist()
                }
    return frozenset(directions)


def _encode_column(column: Column) -> tuple[list[str], FloatArray]:
    """Return the labels to compare, and one term for each followed by one for all other rows.

    A number's terms are its midrank and the complement, so that outliers have no leverage.
    """
    counts, is_known = column.level_counts, column.codes != MISSING
    if column.type.is_ordered:
        midranks = (np.cumsum(counts) - counts / 2) / max(counts.sum(), 1)
        ranks = np.append(midranks, 0.0)[column.codes]
        return [_LOW, _HIGH], np.column_stack([is_known - ranks, ranks, ~is_known])
    codes = np.argsort(-counts, kind="stable")[:_MAX_LABELS]
    codes = codes[counts[codes] >= _MIN_LABEL_ROWS]
    indicators = column.codes[:, None] == codes
    terms = np.column_stack([indicators, ~indicators.any(axis=1)]).astype(np.float64)
    return [str(label) for label in column.levels[codes]], terms


def _iter_z_scores(blocks: Sequence[FloatArray], cohort: Cohort) -> Iterator[FloatArray]:
    """Regress on `blocks`. For each, yield z of term j minus term i, indexed [i, j, class].

    The variance is the larger of the classical one and the heteroscedasticity-robust one.
    """
    design, weights = np.hstack(blocks), cohort.row_weights / cohort.row_weights.mean()
    targets = cohort.outcome.codes[:, None] == np.arange(len(cohort.classes))
    weighted = design.T * weights
    projection = np.linalg.inv(weighted @ design + _RIDGE * np.eye(design.shape[1])) @ weighted
    coefficients = projection @ targets
    rank = float(np.einsum("ij,ji->", projection, design))
    squares = (targets - design @ coefficients) ** 2 * len(design) / max(len(design) - rank, 1e-9)
    mean_squares = np.average(squares, axis=0, weights=weights)
    start = 0
    for block in blocks:
        term_count = block.shape[1]
        scores = np.zeros((term_count, term_count, targets.shape[1]))
        for first, second in combinations(range(term_count - 1), 2):
            contrast = projection[start + second] - projection[start + first]
            variance = np.maximum(contrast**2 @ squares, contrast @ contrast * mean_squares)
            difference = coefficients[start + second] - coefficients[start + first]
            scores[first, second] = difference / np.sqrt(variance + 1e-12)
        yield scores - scores.transpose(1, 0, 2)
        start += term_count
