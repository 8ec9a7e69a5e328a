"""The validated score of the teacher that a compact tree or risk score followed."""

from __future__ import annotations

from dataclasses import replace
from typing import NamedTuple
from weakref import WeakKeyDictionary

from cardiorules.data.cohort import Cohort
from cardiorules.evaluation.estimates import Estimate
from cardiorules.evaluation.metrics import get_metrics
from cardiorules.evaluation.predictions import Predictions
from cardiorules.models.base import Classifier, Model
from cardiorules.models.risk_score.model import RiskScore
from cardiorules.models.tree.tree import Tree
from cardiorules.study.result import RunResult, StudyResult
from cardiorules.study.split_result import SplitResult


class TeacherScore(NamedTuple):
    metric: str
    """The name of the C-index with follow-up times, and otherwise of the AUC."""
    teacher: Estimate
    own: Estimate


_SCORES: WeakKeyDictionary[Model, TeacherScore | None] = WeakKeyDictionary()
"""By final model, which a run keeps when its threshold moves."""


def compute_teacher_score(result: StudyResult, run: RunResult) -> TeacherScore | None:
    """Score each split's teacher on that split's test rows. None if any split had no teacher."""
    splits = (run.final, *run.folds)
    if not all(_get_teacher(split) for split in splits) or not run.scored_splits[0].is_held_out:
        return None
    if run.model not in _SCORES:
        final, *folds = (_replace_with_teacher(result, split) for split in splits)
        teacher_run = replace(run, final=final, folds=tuple(folds))
        metric = "c_index" if "c_index" in get_metrics(result.cohort.outcome) else "auc"
        _SCORES[run.model] = TeacherScore(
            metric, teacher_run.estimate_metric(metric), run.scores[metric]
        )
    return _SCORES[run.model]


def _get_teacher(split: SplitResult) -> Classifier | None:
    model = split.pipeline.model
    return model.teacher if isinstance(model, Tree | RiskScore) else None


def _replace_with_teacher(result: StudyResult, split: SplitResult) -> SplitResult:
    teacher = _get_teacher(split)
    assert teacher is not None
    pipeline = replace(split.pipeline, model=teacher, filtered_rules=None)

    def predict_again(predictions: Predictions | None, cohort: Cohort) -> Predictions | None:
        if predictions is None:
            return None
        teachers = pipeline.run_model(pipeline.transform.apply_learned_steps(cohort).predictors)
        return replace(
            predictions, predicted=teachers.predicted, probabilities=teachers.probabilities
        )

    test = result.test_file.cohort if result.test_file else result.cohort
    if split.test_indices is not None:
        test = test.take(split.test_indices)
    apparent = split.apparent_predictions if result.scheme.corrects_optimism else None
    return replace(
        split,
        pipeline=pipeline,
        model_predictions=predict_again(split.model_predictions, test),
        apparent_predictions=predict_again(apparent, result.cohort),
    )
