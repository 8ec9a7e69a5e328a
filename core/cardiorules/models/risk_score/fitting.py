"""Selection of a risk score's rules and integer points to approximate a teacher's log odds.

A candidate is a step function of one attribute's bins, with a non-negative coefficient. The steps
selected on an attribute define its intervals, so each step adds one rule.
"""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

import numpy as np

from cardiorules.arrays import BoolArray, FloatArray, IntArray
from cardiorules.data.cohort import Cohort
from cardiorules.data.column import MISSING
from cardiorules.data.dataset import Dataset
from cardiorules.data.survival_outcome import SurvivalOutcome
from cardiorules.errors import UserError
from cardiorules.evaluation.sampling import subsample_cohort
from cardiorules.models.age_limit import limit_age_cut_points
from cardiorules.models.base import Method, MethodOptions
from cardiorules.models.risk_score.model import MAX_POINTS, RiskScore, restore_score
from cardiorules.models.risk_score.steps import (
    Step,
    find_attribute_steps,
    find_conflicts,
    generate_required_steps,
    generate_steps,
)
from cardiorules.models.tree import cox_teacher
from cardiorules.models.tree.binning import BinnedColumn
from cardiorules.models.tree.compact_risks import MIN_RISK
from cardiorules.models.tree.distillation import (
    RESIDUAL_Z,
    Distillation,
    TeacherFitter,
    fit_teachers,
)
from cardiorules.models.tree.interactions import BinIndicator
from cardiorules.models.tree.teacher_shapes import to_additive_model
from cardiorules.models.value_distribution import fit_distribution
from cardiorules.parallel import limit_blas_threads
from cardiorules.progress import Progress
from cardiorules.records.models import RiskScoreRecord
from cardiorules.rules.rule import Condition, Rule
from cardiorules.stats.logistic import expit, fit_logistic

ScoredConditions = tuple[tuple[Condition, ...], int]

_DEFAULT_MAX_RULES = 12
_OBSERVED_WEIGHT = 0.1
"""The weight of the observed class in the targets; the rest is the teacher's risk."""
_MIN_GAIN = 0.3
"""In units of deviance."""
_MIN_GAIN_FRACTION = 0.002
"""As a fraction of the teacher's weighted sum of squares."""
_TIMED_RESIDUAL_Z = 0.0
"""Censored cohorts have few events, and there the stricter test discards real factors."""
_PAIR_PENALTY = 1.25
_ROUNDING_LOSS = 0.002
_MIN_COEFFICIENT = 1e-12
_RIDGE = 0.5
_VARIANCE_SHRINKAGE = 0.5
"""Shrinkage of the rows' variances, which weight the fit, towards their mean."""


@dataclass(frozen=True, eq=False)
class _LeastSquares:
    """Weighted least squares on the steps, from their covariances alone."""

    covariance: FloatArray
    target_covariance: FloatArray
    penalties: FloatArray
    conflicts: BoolArray
    """Whether two steps may not both be selected."""

    def solve_coefficients(self, selected: list[int]) -> FloatArray:
        return np.linalg.solve(
            self.covariance[np.ix_(selected, selected)], self.target_covariance[selected]
        ).astype(np.float64)

    def compute_gains(self, selected: list[int]) -> FloatArray:
        """Return the sum of squares that each step would explain in addition to `selected`."""
        indices = np.array(selected, np.intp)
        cross_covariance = self.covariance.take(indices, axis=0)
        explained = np.linalg.inv(cross_covariance.take(indices, axis=1)) @ cross_covariance
        residual_covariance = self.target_covariance - self.target_covariance[indices] @ explained
        residual_variance = self.covariance.diagonal() - np.einsum(
            "ij,ij->j", cross_covariance, explained
        )
        gains: FloatArray = (
            residual_covariance**2 / np.maximum(residual_variance, _RIDGE) / self.penalties
        )
        gains[(residual_covariance < 0) | self.conflicts[indices].any(axis=0)] = 0
        gains[indices] = 0
        return gains


def select_rules(
    distillation: Distillation,
    max_rules: int,
    progress: Progress,
    include: Collection[str] = (),
) -> list[ScoredConditions]:
    """Return at most `max_rules` rules with points, the attribute with the most points first.

    Each attribute in `include` that has a candidate step gets a rule.
    """
    ((event, teacher),) = distillation.teachers.items()
    events, weights = distillation.sample.outcome.codes == event, distillation.teacher_weights
    log_odds = teacher.predict_log_odds(teacher.binned_rows, len(events))
    risks = expit(log_odds)
    variances = risks * (1 - risks)
    residuals = distillation.weights * (events - risks)
    steps = generate_steps(teacher, residuals, weights * variances)
    included = [bins for bins in distillation.basis.bins if bins.column.name in include]
    steps += generate_required_steps(teacher, included, steps, residuals, weights * variances)
    if not steps:
        return []
    rule_limit = max_rules
    variances += _VARIANCE_SHRINKAGE * (np.average(variances, weights=weights) - variances) + 1e-9
    working_response = log_odds
    # A status at the horizon is a noisier target than a teacher that saw the whole follow-up.
    has_times = isinstance(distillation.sample.outcome, SurvivalOutcome)
    if not has_times:
        working_response = log_odds + _OBSERVED_WEIGHT * (events - risks) / variances
    information = weights * variances

    design = np.empty((len(steps), len(events)), np.float32)
    for row, step in zip(design, steps, strict=True):
        row[:] = _compute_expected_values(step[0])
        for indicator in step[1:]:
            row *= _compute_expected_values(indicator)
    design -= (design @ (information / information.sum()).astype(np.float32))[:, None]
    design *= np.sqrt(information).astype(np.float32)
    working_response = (
        working_response - np.average(working_response, weights=information)
    ) * np.sqrt(information)
    covariance = (design @ design.T).astype(np.float64)
    covariance += np.diag(_RIDGE + 1e-5 * covariance.diagonal())
    penalties = np.array([_PAIR_PENALTY if len(step) > 1 else 1.0 for step in steps])
    problem = _LeastSquares(
        covariance,
        (design @ working_response.astype(np.float32)).astype(np.float64),
        penalties,
        find_conflicts(steps),
    )

    signal = float(information @ (log_odds - np.average(log_odds, weights=information)) ** 2)
    row_groups = (design[problem.compute_gains([]).argmax()] > 0) * 1
    if not distillation.has_residual_signal(
        row_groups, _TIMED_RESIDUAL_Z if has_times else RESIDUAL_Z
    ):
        max_rules = 1  # one factor accounts for the risk, so further rules would follow noise
    min_gain = max(_MIN_GAIN / distillation.information_ratio, _MIN_GAIN_FRACTION * signal)
    required = [find_attribute_steps(steps, bins) for bins in included]
    required = [indices for indices in required if indices]
    for step_count in range(max_rules, -1, -1):
        selected = _select_steps(problem, step_count, min_gain, progress)
        absent = [indices for indices in required if set(indices).isdisjoint(selected)]
        if len(selected) + len(absent) <= rule_limit:
            break
    for indices in absent:
        gains = problem.compute_gains(selected)[indices]
        ranking = gains if gains.any() else problem.target_covariance[indices]
        selected.append(indices[ranking.argmax()])
    if not selected:
        return []
    is_required = np.isin(selected, [index for indices in required for index in indices])
    return _build_rules(problem, selected, [steps[index] for index in selected], is_required)


def calibrate_totals(
    totals: FloatArray, max_total: int, targets: FloatArray, weights: FloatArray
) -> FloatArray:
    """Return the risk at totals 0 to `max_total`, from a logistic fit to `targets`.

    A total that includes an unknown value's mean points is shared between its two neighbours.
    """
    floors = totals.astype(np.intp)
    indices, fractions = np.append(floors, floors + 1), totals - floors
    patients, events = (
        np.bincount(
            indices,
            np.append(row_weights * (1 - fractions), row_weights * fractions),
            max_total + 2,
        )[: max_total + 1].astype(np.float64)
        for row_weights in (weights, weights * targets)
    )
    centred = np.arange(max_total + 1) - np.average(totals, weights=weights)
    rate = events.sum() / patients.sum()
    # Scaling the curve into its bounds keeps it strictly increasing.
    low, high = (max(min(MIN_RISK, share / 10), 1e-6) for share in (rate, 1 - rate))
    return low + (1 - low - high) * fit_logistic(centred, events, patients).risks


def _compute_expected_values(indicator: BinIndicator) -> FloatArray:
    """Return each row's value of `indicator`, which is its mean where the value is unknown."""
    bins, values = indicator.bins, indicator.bin_mask.astype(np.float64)
    if bins.row_counts[-1] and not bins.is_missing_informative:
        values[-1] = values[0] - indicator.centered_values[0]
    return values.take(bins.row_bins)


def _compute_expected_totals(
    score: RiskScore, data: Dataset, not_measured_names: Collection[str]
) -> FloatArray:
    """Return each row's total, with a rule's mean points where its value is unknown."""
    totals = np.zeros(len(data))
    for rule, points in zip(score.items, score.points, strict=True):
        row_points = np.full(len(data), float(points))
        for condition in rule.conditions:
            column, matches = data[condition.attribute], condition.match_rows(data)
            if column.missing_count and column.name not in not_measured_names:
                is_known = column.codes != MISSING
                row_points *= np.where(is_known, matches, matches[is_known].mean())
            else:
                row_points *= matches
        totals += row_points
    return totals


def _select_steps(
    problem: _LeastSquares, max_steps: int, min_gain: float, progress: Progress
) -> list[int]:
    """Add steps greedily while the gain exceeds `min_gain`, with swap passes after every fourth."""
    selected: list[int] = []
    # A step that is dropped may be added again, so the number of additions is bounded.
    for _ in range(2 * max_steps):
        if (
            len(selected) == max_steps
            or (gains := problem.compute_gains(selected)).max() <= min_gain
        ):
            break
        selected.append(int(gains.argmax()))
        for _ in range(3 if len(selected) % 4 == 0 else 0):
            progress.raise_if_cancelled()
            previous = set(selected)
            for _ in range(len(selected)):
                gains = problem.compute_gains(selected[1:])
                selected = [*selected[1:], int(gains.argmax()) if gains.any() else selected[0]]
            if set(selected) == previous:
                break
        while selected and (coefficients := problem.solve_coefficients(selected)).min() <= 0:
            del selected[coefficients.argmin()]
    return selected


def _build_rules(
    problem: _LeastSquares, selected: list[int], steps: Sequence[Step], is_required: BoolArray
) -> list[ScoredConditions]:
    """Convert `steps` to rules with integer points, keeping each attribute's rules adjacent.

    A step that `is_required` gets at least one point.
    """
    pairs = [index for index, step in enumerate(steps) if len(step) > 1]
    # For each attribute, shape (step_count, bin_count): whether the bin is above the step.
    step_matrices: dict[BinnedColumn, FloatArray] = {}
    for index, step in enumerate(steps):
        if index not in pairs:
            bins, bin_mask = step[0].bins, step[0].bin_mask
            step_matrix = step_matrices.setdefault(bins, np.zeros((len(steps), len(bin_mask))))
            step_matrix[index] = (
                bin_mask if bins.is_missing_informative else np.append(bin_mask[:-1], bin_mask[0])
            )
    coefficients = np.maximum(problem.solve_coefficients(selected), _MIN_COEFFICIENT)

    def compute_max_points(step_points: FloatArray) -> FloatArray:
        spans = [
            np.ptp(step_points @ step_matrix, axis=-1) for step_matrix in step_matrices.values()
        ]
        max_points: FloatArray = np.max([*spans, *step_points.T[pairs]], axis=0)
        return max_points

    # Take the smallest integer points within `_ROUNDING_LOSS` of the best integer points.
    candidates = np.outer(
        np.arange(1, MAX_POINTS + 0.5, 0.1), coefficients / compute_max_points(coefficients)
    ).round()
    candidates = np.maximum(candidates, is_required)
    candidates = candidates[(compute_max_points(candidates) <= MAX_POINTS) & candidates.any(axis=1)]
    variances = ((candidates @ problem.covariance[np.ix_(selected, selected)]) * candidates).sum(
        axis=1
    )
    explained = (candidates @ problem.target_covariance[selected]) ** 2 / variances
    step_points = candidates[np.argmax(explained >= (1 - _ROUNDING_LOSS) * explained.max())]

    groups = [
        _build_attribute_rules(bins, (step_points @ step_matrix).astype(np.intp))
        for bins, step_matrix in step_matrices.items()
    ]
    groups.sort(key=lambda group: -max((points for _, points in group), default=0))
    pair_rules = [
        (
            tuple(indicator.bins.to_condition(indicator.bin_mask) for indicator in steps[index]),
            int(step_points[index]),
        )
        for index in pairs
        if step_points[index]
    ]
    return [rule for group in (*groups, pair_rules) for rule in group]


def _build_attribute_rules(bins: BinnedColumn, bin_points: IntArray) -> list[ScoredConditions]:
    """Return one rule for each interval or label set whose points exceed the minimum."""
    points = bin_points - bin_points.min()
    group_ids = points.copy()
    if bins.is_ordered:
        group_ids[:-1] = np.cumsum(np.diff(points[:-1], prepend=points[0]) != 0)
        equal_bins = np.flatnonzero(points[:-1] == points[-1])
        group_ids[-1] = group_ids[equal_bins[-1]] if len(equal_bins) else group_ids[-2] + 1
    return [
        ((bins.to_condition(group_ids == group_id),), int(points[group_ids == group_id][0]))
        for group_id in sorted(set(group_ids[points > 0].tolist()))
    ]


@limit_blas_threads()
@limit_age_cut_points
def fit_risk_score(
    cohort: Cohort,
    options: MethodOptions,
    seed: int,
    progress: Progress,
    *,
    fit_teacher: TeacherFitter = cox_teacher.fit_teacher,
) -> RiskScore:
    """Fit a teacher model to `cohort` and distil it into a risk score."""
    if cohort.event is None:
        raise UserError("A risk score is for one event. Choose which class value is the event.")
    if len(options.include) > (options.max_rules or _DEFAULT_MAX_RULES):
        raise UserError("Each included predictor needs a rule. Include fewer, or raise max-rules.")
    sample, weights = subsample_cohort(cohort, seed)
    distillation = fit_teachers(sample, weights, [cohort.event], progress, fit_teacher)
    progress.report(0.6)
    return distill_score(cohort, distillation, options, progress)


def distill_score(
    cohort: Cohort, distillation: Distillation, options: MethodOptions, progress: Progress
) -> RiskScore:
    """Fit a score to the one teacher of `distillation`, with the counts of `cohort`."""
    ((event, teacher),) = distillation.teachers.items()
    data, weights = distillation.sample.predictors, distillation.teacher_weights
    scored_rules = select_rules(
        distillation, options.max_rules or _DEFAULT_MAX_RULES, progress, options.include
    )
    rules = tuple(Rule(conditions, event) for conditions, _ in scored_rules)
    points = tuple(points for _, points in scored_rules)
    score = RiskScore.from_cohort(rules, points, np.zeros(sum(points) + 1), cohort, event)
    used_names = score.get_used_attributes(data.schema)
    not_measured_names = distillation.not_measured_names & used_names
    totals = _compute_expected_totals(score, data, not_measured_names)
    risks = expit(teacher.predict_log_odds(teacher.binned_rows, len(data)))
    used_data = data.select(name for name in data.column_names if name in used_names)
    return replace(
        score,
        teacher=to_additive_model(distillation),
        risks=calibrate_totals(totals, sum(points), risks, weights),
        value_distribution=fit_distribution(
            replace(used_data, weights=weights),
            score.get_cell_boundaries(),
            totals,
            not_measured_names,
        ),
    )


RISK_SCORE = Method(
    name="score",
    title="Risk score",
    summary="A card of a few rules worth whole points; add them up and read the risk from a table.",
    fit=fit_risk_score,
    defaults={"max_rules": _DEFAULT_MAX_RULES},
    noun="score",
    needs_event=True,
    uses_include=True,
    uses_threshold=True,
    uses_times=True,
    default_test="repeated-cv",
    record_type=RiskScoreRecord,
    restore=restore_score,
)
