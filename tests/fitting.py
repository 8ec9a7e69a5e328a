"""Fitting a method to a cohort, with no study around it."""

from dataclasses import replace

import numpy as np

from cardiorules.data.cohort import Cohort
from cardiorules.data.outcome import ClassOutcome
from cardiorules.models.base import MethodOptions
from cardiorules.models.registry import METHODS
from cardiorules.progress import Progress


def fit_method(method, cohort, seed=1, progress=None, **options):
    filled = MethodOptions(**{**method.defaults, **options})
    return method.fit(cohort, filled, seed, progress or Progress())


def predict_classes(model, cohort):
    return model.predict_classes(cohort.predictors, model.predict_proba(cohort.predictors))


def count_correct(model, cohort):
    return int((predict_classes(model, cohort) == cohort.outcome.codes).sum())


def make_cohort(predictors, outcome, event=None, groups=None):
    return Cohort(predictors, ClassOutcome.from_column(outcome, event), groups)


def with_outcome(cohort, column):
    return replace(cohort, outcome=ClassOutcome.from_column(column, cohort.event))


def with_event(cohort, event):
    return replace(cohort, outcome=replace(cohort.outcome, event=event))


def get_train_mask(result, run):
    """Return whether each row of the cohort trained the final model of `run`."""
    return np.isin(result.cohort.row_indices, result.get_final_split(run)[0].row_indices)


CLASS_METHODS = {name: method for name, method in METHODS.items() if not method.needs_times}
"""The methods that run without a follow-up time."""
