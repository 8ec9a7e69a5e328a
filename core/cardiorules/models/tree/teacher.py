"""The teacher model that the compact tree and the risk score are distilled from.

It is an additive logistic model: a linear term and a few cosine terms per numeric attribute, an
effect per label and for "not measured", and the steps and interactions that pass a strict test.
Each attribute's ridge penalty maximizes its evidence, which shrinks noise without a grid search.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from cardiorules.arrays import BoolArray, FloatArray, IntArray
from cardiorules.models.tree.binning import BinnedColumn, BinnedRows
from cardiorules.models.tree.interactions import (
    Interaction,
    find_interactions,
    find_step_term,
)
from cardiorules.progress import Progress
from cardiorules.stats.logistic import expit
from cardiorules.stats.newton import Derivatives, maximize_likelihood

ResidualFunction = Callable[[FloatArray], tuple[FloatArray, FloatArray]]
"""Maps each row's linear predictor to the log-likelihood's slope and negative curvature in it."""

# The prior scale of each term type, relative to a linear effect per standard deviation.
_COSINE_PRIOR_SCALE = 0.7
_LABEL_PRIOR_SCALE = 1.8
_MISSING_PRIOR_SCALE = 1.5
_INDICATOR_PRIOR_SCALE = 4.0
_BINARY_TERMS = np.array([[0, _LABEL_PRIOR_SCALE * math.sqrt(2)]])
# Prior variances.
_MAX_INITIAL_VARIANCE = 0.1
_MIN_INITIAL_VARIANCE = 0.0005
_INDICATOR_VARIANCE = 0.3
_MIN_VARIANCE = 1e-6
_MAX_VARIANCE = 25.0
_POOLING_WEIGHT = 1.0
"""The weight of the shared variance in each attribute's estimate, in degrees of freedom."""
_MAX_TERMS = 200
_MAX_MOMENT_ROWS = 2000
_NEWTON_ITERATIONS = 6
_MAX_LOG_ODDS_CHANGE = 6.0


@dataclass(frozen=True, eq=False)
class TeacherModel:
    """A one-vs-rest model of the log odds of one class."""

    intercept: float
    effects: Mapping[BinnedColumn, FloatArray]
    """For each attribute, the log odds contribution of each bin."""
    interactions: Sequence[tuple[Interaction, float]]

    def predict_log_odds(self, binned_rows: BinnedRows, row_count: int) -> FloatArray:
        total = np.full(row_count, self.intercept)
        for bins, effect in self.effects.items():
            total += effect.take(binned_rows[bins])
        for pair, coefficient in self.interactions:
            total += coefficient * pair.compute_term(binned_rows)
        return total

    @property
    def binned_rows(self) -> dict[BinnedColumn, IntArray]:
        """The bin indices of the rows that the bins were computed from."""
        return {bins: bins.row_bins for bins in self.effects}

    def compute_importances(self) -> dict[BinnedColumn, float]:
        """Return the log odds variance that involves each attribute, in descending order."""
        importances = {
            bins: float(bins.row_counts @ effect**2) / len(bins.row_bins)
            for bins, effect in self.effects.items()
        }
        for pair, coefficient in self.interactions:
            variance = float(np.var(coefficient * pair.compute_term(self.binned_rows)))
            for indicator in pair.indicators:
                importances[indicator.bins] += variance
        return dict(sorted(importances.items(), key=lambda item: -item[1]))


@dataclass(frozen=True, eq=False)
class AdditiveBasis:
    """A teacher's candidate terms. They are independent of the outcome, so folds share them."""

    bins: Sequence[BinnedColumn]
    basis_matrices: Sequence[FloatArray]
    """For each attribute, a matrix of shape (term_count, bin_count)."""

    @classmethod
    def from_bins(
        cls, bins: Sequence[BinnedColumn], earlier: AdditiveBasis | None = None
    ) -> AdditiveBasis:
        """Build the basis of each attribute of `bins` that has a term and is not in `earlier`."""
        bins = [item for item in bins if item.value_bin_count > 1 or item.is_missing_informative]
        built = dict(zip(earlier.bins, earlier.basis_matrices, strict=True)) if earlier else {}
        return cls(
            bins, [built[item] if item in built else _build_basis_matrix(item) for item in bins]
        )

    def compute_residual_z(
        self, events: FloatArray, weights: FloatArray, row_groups: IntArray
    ) -> float:
        """Return the z statistic for any additive effect on `events` within `row_groups`.

        It is the global score test of Goeman, van de Geer and van Houwelingen (2006).
        """
        group_weights = np.bincount(row_groups, weights)
        risks = (np.bincount(row_groups, weights * events) / (group_weights + 1e-12))[row_groups]
        residuals, information = weights * (events - risks), weights * risks * (1 - risks)
        if not self.bins:
            return 0.0
        score = np.concatenate(
            [
                basis @ bins.sum_by_bin(residuals)
                for bins, basis in zip(self.bins, self.basis_matrices, strict=True)
            ]
        )
        # The moments of the statistic under the null hypothesis need only a sample of the rows.
        rows = np.arange(0, len(events), len(events) // _MAX_MOMENT_ROWS + 1)
        design = np.concatenate(
            [
                basis.take(bins.row_bins[rows], axis=1)
                for bins, basis in zip(self.bins, self.basis_matrices, strict=True)
            ]
        )
        is_member = row_groups[rows] == np.flatnonzero(group_weights)[:, None]
        member_weights = is_member * weights[rows]
        design -= (design @ member_weights.T / (member_weights.sum(axis=1) + 1e-12)) @ is_member
        design *= np.sqrt(information[rows] * information.sum() / (information[rows].sum() + 1e-12))
        gram = design @ design.T if len(design) < len(rows) else design.T @ design
        mean, variance = gram.trace(), 2 * (gram**2).sum()
        if mean < 1e-6:
            return 0.0
        # The Wilson-Hilferty transform of a scaled chi-squared with these moments.
        spread = variance / (9 * mean**2)
        return float(((score @ score / mean) ** (1 / 3) - 1 + spread) / math.sqrt(spread))

    def fit(self, events: BoolArray, weights: FloatArray, progress: Progress) -> TeacherModel:
        """Fit a teacher to `events`, ignoring rows whose `weights` are 0."""
        rate = (weights @ events + 0.5) / (weights.sum() + 1)
        row_indices = weights.nonzero()[0]
        events, weights = events[row_indices], weights[row_indices]

        def compute_residuals(log_odds: FloatArray) -> tuple[FloatArray, FloatArray]:
            risks = expit(log_odds)
            return weights * (events - risks), weights * risks * (1 - risks)

        intercept = math.log(rate / (1 - rate))
        return self.fit_likelihood(compute_residuals, row_indices, intercept, progress)

    def fit_likelihood(
        self,
        compute_residuals: ResidualFunction,
        row_indices: IntArray,
        intercept: float,
        progress: Progress,
    ) -> TeacherModel:
        """Fit the linear predictor of any likelihood of `row_indices`, from `intercept` alone."""
        if not self.bins:
            return TeacherModel(intercept, {}, ())
        null_residuals = np.zeros((2, len(self.bins[0].row_bins)))
        null_residuals[:, row_indices] = compute_residuals(np.full(len(row_indices), intercept))
        selected_indices, prior = self._screen_attributes(*null_residuals)
        bases = {self.bins[i]: self.basis_matrices[i] for i in selected_indices}
        # `take` and `bincount` would each convert narrower indices.
        binned_rows = {bins: bins.row_bins.take(row_indices).astype(np.intp) for bins in bases}
        terms = [basis.take(binned_rows[bins], axis=1) for bins, basis in bases.items()]
        design = np.concatenate([np.ones((1, len(row_indices))), *terms])
        term_counts = [len(basis) for basis in bases.values()]
        term_attributes = np.repeat(np.arange(len(term_counts)), term_counts)
        start = np.append(intercept, np.zeros(len(term_attributes)))
        coefficients = _fit_ridge(
            design, term_attributes, compute_residuals, start, prior, progress
        )

        residuals, information = compute_residuals(coefficients @ design)
        pairs = find_interactions(binned_rows, residuals, information)
        steps = [
            step
            for bins, basis in bases.items()
            if (step := find_step_term(bins, basis, binned_rows[bins], residuals, information))
        ]
        steps += [
            indicator
            for pair in pairs
            for indicator in pair.indicators
            if indicator.bins.is_ordered and indicator.bins.value_bin_count > 2
        ]
        if indicator_terms := [step.compute_term(binned_rows) for step in steps] + [
            pair.compute_term(binned_rows) for pair in pairs
        ]:
            design = np.concatenate([design, _INDICATOR_PRIOR_SCALE * np.array(indicator_terms)])
            coefficients = _fit_ridge(
                design,
                term_attributes,
                compute_residuals,
                np.append(coefficients, np.zeros(len(indicator_terms))),
                prior,
                progress,
            )

        *by_attribute, remaining = np.split(coefficients[1:], np.cumsum(term_counts))
        effects = {
            bins: basis_coefficients @ bases[bins]
            for bins, basis_coefficients in zip(bases, by_attribute, strict=True)
        }
        indicator_coefficients = (_INDICATOR_PRIOR_SCALE * remaining).tolist()
        for step, coefficient in zip(steps, indicator_coefficients, strict=False):
            effects[step.bins] += coefficient * step.centered_values
        interactions = zip(pairs, indicator_coefficients[len(steps) :], strict=True)
        return TeacherModel(float(coefficients[0]), effects, list(interactions))

    def _screen_attributes(
        self, residuals: FloatArray, information: FloatArray
    ) -> tuple[IntArray, _Prior]:
        """Select attributes by marginal evidence. Return their indices and the initial prior."""
        marginal_statistics = [
            (basis @ bins.sum_by_bin(residuals), basis**2 @ bins.sum_by_bin(information))
            for bins, basis in zip(self.bins, self.basis_matrices, strict=True)
        ]
        score, curvature = statistics = np.concatenate(marginal_statistics, axis=1)
        term_counts = np.array([len(basis) for basis in self.basis_matrices])
        term_attributes = np.repeat(np.arange(len(term_counts)), term_counts)
        shrink = 1 + _MAX_INITIAL_VARIANCE * curvature
        log_evidence = np.bincount(
            term_attributes, score**2 * _MAX_INITIAL_VARIANCE / shrink - np.log(shrink)
        )
        ranking = np.argsort(-log_evidence, kind="stable")
        selected_indices = np.sort(ranking[term_counts[ranking].cumsum() <= _MAX_TERMS])
        # The scores' variance in excess of chance, minus its standard error.
        squares = curvature @ curvature
        excess = score @ score - curvature.sum() - math.sqrt(2 * squares)
        variance = min(
            max(excess / max(squares, 1e-12), _MIN_INITIAL_VARIANCE), _MAX_INITIAL_VARIANCE
        )
        return selected_indices, _Prior(
            variance, *statistics[:, ~np.isin(term_attributes, selected_indices)]
        )


@dataclass(frozen=True, eq=False)
class _Prior:
    variance: float
    """The initial estimate of the variance shared by all attributes."""
    scores: FloatArray
    curvatures: FloatArray
    """`scores` and `curvatures` describe the terms that were screened out."""


def _build_basis_matrix(bins: BinnedColumn) -> FloatArray:
    """Return an attribute's basis, one row per term, each with zero mean over the data."""
    value_bin_count, row_counts = bins.value_bin_count, bins.row_counts[:-1]
    fractions = row_counts / row_counts.sum()
    if value_bin_count < 3:
        terms = _BINARY_TERMS[: value_bin_count - 1, :value_bin_count]
    elif not bins.is_ordered:
        terms = np.eye(value_bin_count) * _LABEL_PRIOR_SCALE
    else:
        ranks = fractions.cumsum() - fractions / 2
        cosine_count = min(max(math.isqrt(len(bins.row_bins)) // 12, 3), 8)
        frequencies = np.arange(1, min(cosine_count, value_bin_count - 2) + 1)[:, None]
        curves = np.cos(np.pi * frequencies * ranks) * (
            math.sqrt(2) * _COSINE_PRIOR_SCALE / frequencies
        )
        terms = np.concatenate([_standardize_bin_medians(bins, fractions)[None], curves])
    basis = np.zeros((len(terms) + bins.is_missing_informative, value_bin_count + 1))
    basis[: len(terms), :-1] = terms - (terms @ fractions)[:, None]
    if bins.is_missing_informative:
        basis[-1, -1] = _MISSING_PRIOR_SCALE
        basis[-1] -= _MISSING_PRIOR_SCALE * bins.row_counts[-1] / len(bins.row_bins)
    return basis


def compute_bin_medians(bins: BinnedColumn) -> FloatArray:
    """Return the median of each bin of a numeric attribute, clipped to the finite ones."""
    column = bins.column
    median_ranks = bins.row_counts[:-1].cumsum() - bins.row_counts[:-1] / 2
    values: FloatArray = column.levels[column.level_counts.cumsum().searchsorted(median_ranks)]
    if math.isfinite(values[0]) and math.isfinite(values[-1]):
        return values
    finite = values[np.isfinite(values)]
    return np.asarray(values.clip(finite[0], finite[-1]) if len(finite) else np.sign(values))


def _standardize_bin_medians(bins: BinnedColumn, fractions: FloatArray) -> FloatArray:
    """Return each bin's median as a z-score, which is robust to outliers."""
    values = compute_bin_medians(bins)
    values = values / max(np.abs(values).max(), math.ulp(0))
    values -= fractions @ values
    return np.asarray(values / (math.sqrt(fractions @ values**2) or 1.0))


def _fit_ridge(
    design: FloatArray,
    term_attributes: IntArray,
    compute_residuals: ResidualFunction,
    initial_coefficients: FloatArray,
    prior: _Prior,
    progress: Progress,
) -> FloatArray:
    """Fit a ridge regression, re-estimating each attribute's prior variance at each step.

    The rows of `design` are the intercept, the terms that `term_attributes` assigns to attributes,
    and any step or interaction terms. The last have passed a test, so their prior stays wide.
    """
    shared_variance, pooled = prior.variance, slice(1, len(term_attributes) + 1)
    penalties = np.full(len(design), 1 / _INDICATOR_VARIANCE)
    penalties[0], variances = 0.01, np.full(len(term_attributes), shared_variance)
    # Single precision halves the cost of the information matrix, which only directs the step.
    design_float32 = design.astype(np.float32)
    scaled = np.empty_like(design_float32)

    def compute_derivatives(coefficients: FloatArray) -> Derivatives:
        progress.raise_if_cancelled()
        residuals, curvatures = compute_residuals(coefficients @ design)
        np.multiply(design_float32, np.sqrt(curvatures).astype(np.float32), out=scaled)
        information = (scaled @ scaled.T).astype(np.float64)
        penalties[pooled] = 1 / variances
        diagonal = information.ravel()[:: len(design) + 1]
        diagonal += penalties + 1e-6 * diagonal
        return Derivatives(design @ residuals - penalties * coefficients, information)

    def update_variances(coefficients: FloatArray, covariance: FloatArray) -> None:
        nonlocal shared_variance, variances
        squares = coefficients[pooled] ** 2
        effective_df = np.maximum(1 - covariance.diagonal()[pooled] / variances, 1e-9)
        # Including the screened-out terms corrects the selection bias of the retained ones.
        shrinkage = shared_variance / (1 + shared_variance * prior.curvatures)
        total = squares @ (shared_variance / variances) + ((shrinkage * prior.scores) ** 2).sum()
        estimate = total / (effective_df.sum() + shrinkage @ prior.curvatures)
        shared_variance = min(max(estimate, _MIN_VARIANCE), _MAX_VARIANCE)
        by_attribute = (
            np.bincount(term_attributes, squares) + _POOLING_WEIGHT * shared_variance
        ) / (np.bincount(term_attributes, effective_df) + _POOLING_WEIGHT)
        variances = np.minimum(by_attribute, _MAX_VARIANCE)[term_attributes]

    return maximize_likelihood(
        compute_derivatives,
        design,
        initial_coefficients,
        max_iterations=_NEWTON_ITERATIONS,
        max_predictor_change=_MAX_LOG_ODDS_CHANGE,
        update_prior=update_variances,
    ).coefficients
