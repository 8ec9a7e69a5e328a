"""Keeping ages that can identify a patient out of a model's cut points."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from functools import wraps
from typing import Concatenate, ParamSpec, TypeVar

from cardiorules.data.cohort import Cohort
from cardiorules.models.base import Classifier
from cardiorules.preprocessing.ages import cap_ages, get_max_exact_value

_Parameters = ParamSpec("_Parameters")
_ClassifierT = TypeVar("_ClassifierT", bound=Classifier)


def limit_age_cut_points(
    fit: Callable[Concatenate[Cohort, _Parameters], _ClassifierT],
) -> Callable[Concatenate[Cohort, _Parameters], _ClassifierT]:
    """Decorate `fit` to refit on top-coded ages if its model has a cut point above 90 years.

    A cut point at 90 is kept, since it gives the ages over 89 as one category.
    """

    @wraps(fit)
    def fit_within_limit(
        cohort: Cohort, /, *args: _Parameters.args, **kwargs: _Parameters.kwargs
    ) -> _ClassifierT:
        model, data = fit(cohort, *args, **kwargs), cohort.predictors
        if not any(
            max(values) > get_max_exact_value(data[name]) + 1
            for name, values in model.get_cut_points().items()
            if values
        ):
            return model
        capped = data.with_columns(*map(cap_ages, data.columns))
        return fit(replace(cohort, predictors=capped), *args, **kwargs)

    return fit_within_limit
