"""The base class of the scikit-learn classifiers."""

from __future__ import annotations

from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import Tags, check_consistent_length, check_random_state
from sklearn.utils.validation import check_is_fitted

from cardiorules.arrays import FloatArray
from cardiorules.data.cohort import Cohort
from cardiorules.data.column import Column
from cardiorules.data.dataset import Dataset
from cardiorules.data.outcome import ClassOutcome
from cardiorules.data.schema import Attribute, ColumnType
from cardiorules.errors import UserError
from cardiorules.estimators.features import encode_classes, read_features, validate_features
from cardiorules.estimators.fitted_model import FittedModel
from cardiorules.models.base import Classifier
from cardiorules.preprocessing.class_detection import resolve_event_code
from cardiorules.preprocessing.labels import to_nominal
from cardiorules.preprocessing.value_screening import mask_suspect_values
from cardiorules.progress import Progress
from cardiorules.study.config import StudyConfig


class BaseClassifier(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """What the estimators share: reading a table, one fit of a method, and prediction."""

    random_state: int | np.random.RandomState | None

    def predict_proba(self, X: ArrayLike | pd.DataFrame) -> FloatArray:
        """Predict the probability of each class.

        Parameters
        ----------
        X : array-like or DataFrame of shape (n_samples, n_features)
            The patients, with the columns that `fit` was given.

        Returns
        -------
        ndarray of shape (n_samples, n_classes)
            In the order of `classes_`. A row that the model cannot classify gets `class_prior_`.
        """
        check_is_fitted(self)
        return self._fitted_model.predict_proba(validate_features(self, X, reset=False))

    def predict(self, X: ArrayLike | pd.DataFrame) -> NDArray[Any]:
        """Predict the most probable class. For a rare event, threshold `predict_proba` instead.

        Parameters
        ----------
        X : array-like or DataFrame of shape (n_samples, n_features)
            The patients, with the columns that `fit` was given.

        Returns
        -------
        ndarray of shape (n_samples,)
            Values of `classes_`.
        """
        class_indices = self.predict_proba(X).argmax(axis=1)
        return np.asarray(self.classes_[class_indices])

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    @property
    def _screens_values(self) -> bool:
        """Whether codes and impossible values are missing. An array's columns may be anything."""
        return hasattr(self, "feature_names_in_")

    def _build_cohort(self, X: ArrayLike | pd.DataFrame, y: ArrayLike) -> Cohort:
        name = getattr(y, "name", None)
        classes, codes = encode_classes(self, y)
        features = validate_features(self, X, reset=True)
        names = getattr(self, "feature_names_in_", [f"x{i}" for i in range(features.shape[1])])
        data = read_features(features, names)
        if self._screens_values:
            data = mask_suspect_values(data)
        if len(data) != len(codes):
            check_consistent_length(features, codes)
        self.classes_ = classes
        self.class_prior_ = np.bincount(codes) / len(codes)
        values = tuple(map(str, self.classes_))
        outcome = Attribute("class" if name is None else str(name), ColumnType.NOMINAL, values)
        columns = (to_nominal(c) if c.type is ColumnType.TEXT else c for c in data.columns)
        return Cohort(
            Dataset.from_columns(*columns),
            ClassOutcome.from_column(Column.from_codes(outcome, codes)),
        )

    def _fit_model(self, cohort: Cohort, config: StudyConfig) -> None:
        seed = self.random_state
        if not isinstance(seed, int):
            seed = int(check_random_state(seed).randint(2**31 - 1))
        fit = config.method.fit_final or config.method.fit
        model = fit(cohort, config.model, seed, Progress())
        assert isinstance(model, Classifier)
        self._set_model(model, cohort)

    def _set_model(self, model: Classifier, cohort: Cohort) -> None:
        self.model_ = model
        self._fitted_model = FittedModel(model, cohort, self.class_prior_, self._screens_values)
        self.__dict__.pop("rules_", None)

    @cached_property
    def rules_(self) -> list[str]:
        """The rules in words. They are formatted on first use, since a full tree has thousands."""
        check_is_fitted(self)
        return self._fitted_model.format_rules()

    def _set_event(self, cohort: Cohort, label: object, model_name: str) -> Cohort:
        """Return `cohort` with the event `label`, which is inferred if it is None."""
        event = resolve_event_code(cohort.outcome, None if label is None else str(label))
        if event is None:
            raise UserError(
                f"{model_name} cannot be fitted to one class."
                if len(self.classes_) == 1
                else "Only binary classification is supported, unless `event` names a class."
            )
        return replace(cohort, outcome=replace(cohort.outcome, event=event))
