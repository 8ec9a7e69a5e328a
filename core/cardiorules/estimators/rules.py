"""The trees and the risk score as scikit-learn estimators."""

from __future__ import annotations

from functools import lru_cache
from numbers import Number
from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.utils import Tags

from cardiorules.errors import UserError
from cardiorules.estimators.base import BaseClassifier
from cardiorules.models.registry import METHODS
from cardiorules.models.risk_score.model import RiskScore
from cardiorules.study.config import StudyConfig
from cardiorules.study.validation import build_config

_TREE_METHODS = tuple(name for name, method in METHODS.items() if method.grows_tree)
_build_config_once = lru_cache(maxsize=64, typed=True)(build_config)


def _build_cached_config(**options: object) -> StudyConfig:
    """Return `build_config(**options)`, which takes half as long as growing a small tree."""
    is_hashable = all(isinstance(value, str | Number | None) for value in options.values())
    return (_build_config_once if is_hashable else build_config)(**options)


class TreeClassifier(BaseClassifier):
    """A decision tree that takes DataFrames with categories and missing values.

    With "thesis" and "c45", `predict_proba` gives the published method's leaf frequencies, which
    agree with `predict` and can be 0 or 1. For a patient's calibrated risk from those methods, use
    `cardiorules.mine` and `cardiorules.predict`.

    Parameters
    ----------
    method : {"compact", "thesis", "c45"}, default="compact"
        The kind of tree.
    criterion : str, optional
        The splitting criterion. This and the next four are the options of `cardiorules.mine`, and
        None selects the method's default.
    pruning : str, optional
        The pruning method.
    min_leaf : int, optional
        The minimum number of training rows in a leaf.
    pruning_confidence : float, optional
        The confidence level of error-based pruning. Lower values prune more.
    max_rules : int, optional
        The maximum number of leaves of the compact tree.
    random_state : int, RandomState instance or None, default=1
        Seeds the synthetic rows of the compact tree and the folds of cross-validated pruning.

    Attributes
    ----------
    rules_ : list of str
        One rule for each leaf.
    model_ : Tree
        The fitted tree.
    classes_ : ndarray of shape (n_classes,)
        The class labels.
    class_prior_ : ndarray of shape (n_classes,)
        The class frequencies in the training rows.
    """

    def __init__(
        self,
        method: str = "compact",
        *,
        criterion: str | None = None,
        pruning: str | None = None,
        min_leaf: int | None = None,
        pruning_confidence: float | None = None,
        max_rules: int | None = None,
        random_state: int | np.random.RandomState | None = 1,
    ) -> None:
        self.method = method
        self.criterion = criterion
        self.pruning = pruning
        self.min_leaf = min_leaf
        self.pruning_confidence = pruning_confidence
        self.max_rules = max_rules
        self.random_state = random_state

    def fit(self, X: ArrayLike | pd.DataFrame, y: ArrayLike) -> Self:
        """Fit the model.

        Parameters
        ----------
        X : array-like or DataFrame of shape (n_samples, n_features)
            The training patients. Every column is used as a predictor.
        y : array-like of shape (n_samples,)
            Their classes.

        Returns
        -------
        self
            The fitted estimator.
        """
        if self.method not in _TREE_METHODS:
            raise UserError(
                f"There is no tree named “{self.method}”. Choose from {', '.join(_TREE_METHODS)}."
            )
        config = _build_cached_config(
            method=self.method,
            criterion=self.criterion,
            pruning=self.pruning,
            min_leaf=self.min_leaf,
            pruning_confidence=self.pruning_confidence,
            max_rules=self.max_rules,
        )
        self._fit_model(self._build_cohort(X, y), config)
        return self


class RiskScoreClassifier(BaseClassifier):
    """A score of whole points that takes DataFrames with categories and missing values.

    Parameters
    ----------
    event : class label, optional
        The class whose risk the points raise. With two classes it is inferred as in
        `cardiorules.mine`; with more it is required.
    max_rules : int, optional
        The maximum number of rules, by default 12.
    random_state : int, RandomState instance or None, default=1
        Seeds the subsampling of a large cohort.

    Attributes
    ----------
    rules_ : list of str
        The rules that earn points.
    points_ : ndarray of shape (n_rules,)
        Each rule's points.
    risks_ : ndarray of shape (sum(points_) + 1,)
        The risk at each total, from 0.
    event_ : class label
        The event.
    model_ : RiskScore
        The fitted score.
    classes_ : ndarray of shape (n_classes,)
        The class labels.
    """

    def __init__(
        self,
        *,
        event: object = None,
        max_rules: int | None = None,
        random_state: int | np.random.RandomState | None = 1,
    ) -> None:
        self.event = event
        self.max_rules = max_rules
        self.random_state = random_state

    def fit(self, X: ArrayLike | pd.DataFrame, y: ArrayLike) -> Self:
        """Fit the model.

        Parameters
        ----------
        X : array-like or DataFrame of shape (n_samples, n_features)
            The training patients. Every column is used as a predictor.
        y : array-like of shape (n_samples,)
            Their classes.

        Returns
        -------
        self
            The fitted estimator.
        """
        cohort = self._set_event(self._build_cohort(X, y), self.event, "A score")
        config = build_config(method="score", max_rules=self.max_rules)
        self._fit_model(cohort, config)
        assert isinstance(self.model_, RiskScore)
        self.event_ = self.classes_[self.model_.event]
        self.points_, self.risks_ = np.array(self.model_.points, np.intp), self.model_.risks
        return self

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = self.event is not None
        return tags
