"""Fitting a pipeline: learned steps, attribute selection, undersampling, then the method."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from cardiorules.arrays import FloatArray
from cardiorules.data.cohort import Cohort
from cardiorules.data.survival_outcome import SurvivalOutcome
from cardiorules.errors import UserError
from cardiorules.evaluation.decision import Decision, compute_cost_threshold
from cardiorules.feature_selection.registry import select_attributes
from cardiorules.models.base import Classifier, Model
from cardiorules.models.metacost import RESAMPLE_COUNT, fit_metacost, undersample_cohort
from cardiorules.prediction.pipeline import FittedPipeline
from cardiorules.prediction.time_scale import TimeScale
from cardiorules.preprocessing.follow_up import fit_censoring_weights, to_class_cohort
from cardiorules.preprocessing.prepare import PreparedData
from cardiorules.progress import Progress
from cardiorules.study.config import DecisionConfig, StudyConfig

_SELECTION_PROGRESS_FRACTION = 0.85
_TIME_SCALE_ROW_COUNT = 500


def fit_pipeline(
    prepared: PreparedData,
    train: Cohort,
    config: StudyConfig,
    seed: int,
    progress: Progress,
    *,
    is_final: bool = True,
) -> tuple[FittedPipeline, Cohort]:
    """Fit on `train` alone. Return the pipeline, and the rows as the method received them.

    `is_final` is False for a refit that is only scored.
    """
    method, preprocessing = config.method, config.preprocessing
    if not train.class_totals.any():
        raise UserError("Every training row has a weight of 0, so there is nothing to learn from.")
    train = fit_censoring_weights(train)
    transform = prepared.fit_steps(train)
    train = transform.apply_learned_steps(train)
    class_prior = train.class_totals / train.class_totals.sum()

    selection = None
    if preprocessing.select is not None:
        search_progress = progress.create_subtask(_SELECTION_PROGRESS_FRACTION)
        selection = select_attributes(
            preprocessing.select,
            to_class_cohort(train),
            method,
            config.model,
            seed,
            search_progress,
        )
        train, transform = (
            train.select(selection.selected_names),
            transform.select_outputs(selection.selected_names),
        )
        progress = progress.create_subtask(1 - _SELECTION_PROGRESS_FRACTION)
    sample = train
    if preprocessing.undersample is not None:
        sample = undersample_cohort(to_class_cohort(train), preprocessing.undersample, seed)

    model = fit_model(sample, config, seed, progress, is_final=is_final)
    progress.report(1.0)
    pipeline = FittedPipeline(
        transform=transform,
        selection=selection,
        model=model,
        decision=_build_decision(sample, config),
        outcome=train.outcome.attribute,
        class_prior=class_prior,
    )
    return fit_time_scale(pipeline, train), sample


def fit_time_scale(pipeline: FittedPipeline, train: Cohort) -> FittedPipeline:
    """Return `pipeline` with its risk over time, if it predicts and `train` has times."""
    outcome = train.outcome
    if not (isinstance(outcome, SurvivalOutcome) and isinstance(pipeline.model, Classifier)):
        return pipeline
    rows = np.arange(0, len(train), len(train) // _TIME_SCALE_ROW_COUNT + 1)
    risks = pipeline.predict(train.predictors.take(rows)).risks
    return replace(pipeline, time_scale=TimeScale.fit(outcome, train.weights, risks))


def fit_model(
    train: Cohort,
    config: StudyConfig,
    seed: int,
    progress: Progress,
    resample_count: int = RESAMPLE_COUNT,
    *,
    is_final: bool = False,
) -> Model:
    """Fit the method on `train`, through MetaCost with `resample_count` trees if configured."""
    train = train if config.method.uses_times else to_class_cohort(train)
    if not config.uses_metacost:
        fit = (config.method.fit_final if is_final else None) or config.method.fit
        return fit(train, config.model, seed, progress)
    costs = _build_cost_matrix(train, config.decision)
    return fit_metacost(config.method, train, config.model, costs, seed, progress, resample_count)


def _build_cost_matrix(train: Cohort, decision: DecisionConfig) -> FloatArray:
    if decision.costs is not None:
        return np.array(decision.costs)
    costs = np.ones((len(train.classes), len(train.classes)))
    costs[train.event] = decision.miss_cost
    np.fill_diagonal(costs, 0)
    return costs


def _build_decision(train: Cohort, config: StudyConfig) -> Decision:
    method, decision, event = config.method, config.decision, train.event
    if config.uses_metacost:
        return Decision(event)
    if decision.threshold is not None or decision.costs is not None or event is None:
        return Decision(event, decision.threshold, decision.costs)
    if decision.miss_cost is not None and (method.uses_threshold or decision.miss_cost != 1):
        return Decision(event, compute_cost_threshold(decision.miss_cost))
    event_rate = float(train.class_totals[event] / train.class_totals.sum())
    return Decision(event, event_rate if method.uses_threshold and event_rate > 0 else None)
