"""The teacher of the compact tree and the risk score, as a method of its own."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from cardiorules.data.cohort import Cohort
from cardiorules.data.notice import format_list
from cardiorules.evaluation.sampling import subsample_cohort
from cardiorules.models.additive_model import AdditiveModel, restore_additive_model
from cardiorules.models.base import Method, MethodOptions
from cardiorules.models.regression.unknown_values import fit_smooth_distribution
from cardiorules.models.tree.distillation import Distillation, fit_teachers
from cardiorules.models.tree.teacher_shapes import to_additive_model
from cardiorules.parallel import limit_blas_threads
from cardiorules.preprocessing.ages import cap_ages
from cardiorules.progress import Progress
from cardiorules.records.additive import AdditiveRecord


@limit_blas_threads()
def fit_additive_model(
    cohort: Cohort, options: MethodOptions, seed: int, progress: Progress
) -> AdditiveModel:
    """Fit the model of the classes or, with follow-up times, of the event by the horizon."""
    return _fit_teachers(cohort, seed, progress)[0]


@limit_blas_threads()
def fit_final_additive_model(
    cohort: Cohort, options: MethodOptions, seed: int, progress: Progress
) -> AdditiveModel:
    """Fit the model with its notes, and the distribution of a new patient's unknown values."""
    model, distillation = _fit_teachers(cohort, seed, progress)
    data = distillation.sample.predictors
    used_names = model.get_used_attributes(data.schema)
    names = [name for name in data.column_names if name in used_names]
    not_measured_names = [name for name in names if name in distillation.not_measured_names]
    scores = model.predict_proba(data)[:, next(iter(model.log_odds))]
    notes = []
    if not_measured_names:
        titles = format_list([*map(data.get_display_name, not_measured_names)])
        notes.append(f"“Not measured” predicts the outcome, and has its own effect, in {titles}.")
    if len(data) < len(cohort):
        notes.append(f"It was fitted on a random {len(data):,} of the {len(cohort):,} rows.")
    distribution = fit_smooth_distribution(
        data, names, distillation.teacher_weights, scores, not_measured_names
    )
    return replace(model, value_distribution=distribution, fit_notes=tuple(notes))


def _fit_teachers(
    cohort: Cohort, seed: int, progress: Progress
) -> tuple[AdditiveModel, Distillation]:
    codes: list[int] = np.flatnonzero(cohort.outcome.level_counts).tolist()
    if len(codes) == 2:
        codes = [cohort.event if cohort.event in codes else codes[1]]
    # A curve's knots are observed values, so ages are top-coded first.
    data = cohort.predictors
    cohort = replace(cohort, predictors=data.with_columns(*map(cap_ages, data.columns)))
    sample, weights = subsample_cohort(cohort, seed, fit_count=len(codes))
    distillation = fit_teachers(sample, weights, codes, progress)
    model = to_additive_model(distillation)
    assert model is not None
    return model, distillation


ADDITIVE = Method(
    name="additive",
    title="Additive model",
    summary="A smooth curve of risk for each attribute: the model that the tree and score follow.",
    citation="Hastie T, Tibshirani R. Generalized additive models. Stat Sci 1986; 1: 297–310.",
    fit=fit_additive_model,
    fit_final=fit_final_additive_model,
    default_test="repeated-cv",
    noun="additive model",
    has_rules=False,
    uses_threshold=True,
    uses_times=True,
    record_type=AdditiveRecord,
    restore=restore_additive_model,
)
