"""Finding the terms that other terms determine, exactly or nearly."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import compress

import numpy as np

from cardiorules.arrays import BoolArray, FloatArray
from cardiorules.data.column import MISSING
from cardiorules.data.dataset import Dataset
from cardiorules.data.notice import format_list
from cardiorules.errors import UserError
from cardiorules.models.regression.terms import Term, build_design, group_terms

_MAX_TERM_COUNT = 500
_TOLERANCE = 1e-9
_MAX_VARIANCE_INFLATION = 10.0
_MIN_COMPLETE_ROWS_PER_TERM = 3
_MAX_NAMED_COUNT = 6


@dataclass(frozen=True, eq=False)
class IndependentTerms:
    terms: tuple[Term, ...]
    design: FloatArray
    """The centred terms, with shape (term_count, row_count). A missing value gives 0."""
    notes: tuple[str, ...]
    """The terms that were left out, and those that are nearly collinear."""


def drop_collinear_terms(candidates: Sequence[Term], data: Dataset) -> IndependentTerms:
    """Keep each of `candidates` that the earlier ones do not determine."""
    if len(candidates) > _MAX_TERM_COUNT:
        raise UserError(
            f"The regression would need {len(candidates):,} coefficients, and the limit is "
            f"{_MAX_TERM_COUNT}. Remove some attributes, or merge rare labels."
        )
    design = build_design(candidates, data).T
    gram = design @ design.T
    is_kept = _find_independent(gram)
    notes = [*_iter_redundancy_notes(candidates, data, gram, is_kept, ~is_kept)]
    # Filling in means hides a dependence between numbers that are missing in different rows.
    is_complete = np.ones(len(data), np.bool_)
    for name in group_terms(candidates):
        if data[name].missing_count:
            is_complete &= data[name].codes != MISSING
    if _MIN_COMPLETE_ROWS_PER_TERM * len(candidates) < is_complete.sum() < len(data):
        complete = design[:, is_complete] * is_kept[:, None]
        complete -= complete.mean(axis=1, keepdims=True)
        complete_gram = complete @ complete.T
        is_independent = _find_independent(complete_gram)
        is_redundant = is_kept & ~is_independent & np.array([t.label is None for t in candidates])
        is_redundant &= complete_gram.diagonal() > _TOLERANCE * gram.diagonal()
        notes += _iter_redundancy_notes(
            candidates, data, complete_gram, is_independent, is_redundant
        )
        is_kept &= ~is_redundant
    # A spline needs its linear term, which is its attribute's first.
    for indices in group_terms(candidates).values():
        is_kept[indices] &= is_kept[indices[0]] or candidates[indices[0]].label is not None
    terms = tuple(compress(candidates, is_kept))
    notes += _iter_inflation_notes(terms, data, gram[np.ix_(is_kept, is_kept)])
    return IndependentTerms(terms, design if is_kept.all() else design[is_kept], tuple(notes))


def _find_independent(gram: FloatArray) -> BoolArray:
    residual = gram.copy()
    is_independent = np.zeros(len(gram), np.bool_)
    for index, variance in enumerate(gram.diagonal()):
        if residual[index, index] > _TOLERANCE * variance:
            is_independent[index] = True
            residual -= np.outer(residual[index], residual[index] / residual[index, index])
    return is_independent


def _to_correlations(gram: FloatArray) -> FloatArray:
    scales = np.sqrt(gram.diagonal()) + 1e-150
    return np.asarray(gram / np.outer(scales, scales))


def _format_names(names: Sequence[str]) -> str:
    names = list(dict.fromkeys(names))
    if len(names) > _MAX_NAMED_COUNT + 1:
        names[_MAX_NAMED_COUNT:] = [f"{len(names) - _MAX_NAMED_COUNT} others"]
    return format_list(names)


def _iter_redundancy_notes(
    terms: Sequence[Term],
    data: Dataset,
    gram: FloatArray,
    is_independent: BoolArray,
    is_redundant: BoolArray,
) -> Iterator[str]:
    if not is_redundant.any():
        return
    correlations, kept = _to_correlations(gram), list(compress(terms, is_independent))
    loadings = np.linalg.solve(
        correlations[np.ix_(is_independent, is_independent)],
        correlations[np.ix_(is_independent, is_redundant)],
    )
    names_by_cause: dict[str, list[str]] = {}
    for term, term_loadings in zip(compress(terms, is_redundant), loadings.T, strict=True):
        causes = compress(kept, np.abs(term_loadings) > 1e-4)
        cause = _format_names([data.get_display_name(t.attribute) for t in causes] or ["the rest"])
        names_by_cause.setdefault(cause, []).append(term.format_name(data))
    for cause, names in names_by_cause.items():
        yield f"Left out as exactly collinear with {cause}: {format_list(names)}."


def _iter_inflation_notes(terms: Sequence[Term], data: Dataset, gram: FloatArray) -> Iterator[str]:
    """Name the attributes whose generalized variance inflation per term exceeds the limit."""
    correlations, names = _to_correlations(gram), []
    precision = np.linalg.inv(correlations)
    for name, indices in group_terms(terms).items():
        block = np.ix_(indices, indices)
        inflation = np.linalg.slogdet(correlations[block] @ precision[block])[1] / len(indices)
        if inflation > np.log(_MAX_VARIANCE_INFLATION):
            names.append(data.get_display_name(name))
    if names:
        yield (
            f"Nearly collinear (variance inflation above {_MAX_VARIANCE_INFLATION:g}), so their "
            f"adjusted ratios are unstable: {_format_names(names)}."
        )
