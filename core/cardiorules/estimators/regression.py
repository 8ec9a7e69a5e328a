"""Logistic regression and the additive model as scikit-learn estimators."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.utils import Tags, check_consistent_length

from cardiorules.arrays import FloatArray
from cardiorules.data.cohort import Cohort
from cardiorules.errors import UserError
from cardiorules.estimators.base import BaseClassifier
from cardiorules.models.coefficients import COEFFICIENT_KEYS
from cardiorules.models.regression.logistic import LogisticRegression, refit_on_numbers
from cardiorules.study.term_options import check_term_columns
from cardiorules.study.validation import build_config

_MIN_LARGE_ROW_COUNT = 20_000
_SAMPLE_ROW_COUNT = 2_000


class LogisticClassifier(BaseClassifier):
    """Unpenalised logistic regression with standard errors, for categories and missing values too.

    Separation gets Firth's correction, collinear columns are left out, and missing values get
    multiple imputation. Values are taken as they are: none is screened out as a code.

    Parameters
    ----------
    event : class label, optional
        The class whose odds are modelled. With two classes it is inferred as in
        `cardiorules.mine`; with more it is required.
    reference : mapping of column to label, optional
        The label that a column's other labels are compared with.
    per : mapping of column to float, optional
        The step that a numeric column's coefficient and ratio are given for.
    spline : sequence of str, optional
        Numeric columns that get a restricted cubic spline.
    random_state : int, RandomState instance or None, default=1
        Seeds the imputation.

    Attributes
    ----------
    coefficients_ : DataFrame
        The intercept and each term, with `estimate`, `se`, `ratio`, `ratio_low`, `ratio_high`, `p`.
    terms_ : list of str
        The terms, without the intercept.
    coef_ : ndarray of shape (n_terms,)
        Their log odds ratios.
    standard_errors_ : ndarray of shape (n_terms,)
        The standard errors of `coef_`.
    intercept_ : float
        The log odds where every number is 0 and every label is its reference.
    notes_ : tuple of str
        Any correction, imputation or collinearity.
    event_ : class label
        The event.
    classes_ : ndarray of shape (n_classes,)
        The class labels.
    """

    def __init__(
        self,
        *,
        event: object = None,
        reference: Mapping[str, object] | None = None,
        per: Mapping[str, float] | None = None,
        spline: Sequence[str] | None = None,
        random_state: int | np.random.RandomState | None = 1,
    ) -> None:
        self.event = event
        self.reference = reference
        self.per = per
        self.spline = spline
        self.random_state = random_state

    def fit(
        self, X: ArrayLike | pd.DataFrame, y: ArrayLike, groups: ArrayLike | None = None
    ) -> Self:
        """Fit the model.

        Parameters
        ----------
        X : array-like or DataFrame of shape (n_samples, n_features)
            The training patients. Every column is used as a predictor.
        y : array-like of shape (n_samples,)
            Their classes.
        groups : array-like of shape (n_samples,), optional
            Each row's patient, for cluster-robust standard errors.

        Returns
        -------
        self
            The fitted estimator.
        """
        if groups is not None or not self._fit_large_numeric(X, y):
            self._fit_table(X, y, groups)
        assert isinstance(self.model_, LogisticRegression)
        rows = self.model_.coefficients
        terms = pd.Index([row.term for row in rows], name="term")
        self.coefficients_ = pd.DataFrame([row.values for row in rows], terms, COEFFICIENT_KEYS)
        self.terms_, self.notes_ = terms[1:].tolist(), self.model_.notes
        self.coef_, self.standard_errors_ = self.coefficients_.to_numpy()[1:, :2].T.copy()
        self.intercept_, self.event_ = rows[0].estimate, self.classes_[self.model_.event]
        return self

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = self.event is not None
        return tags

    @property
    def _screens_values(self) -> bool:
        return False

    def _fit_table(
        self, X: ArrayLike | pd.DataFrame, y: ArrayLike, groups: ArrayLike | None = None
    ) -> Cohort:
        cohort = self._set_event(self._build_cohort(X, y), self.event, "Logistic regression")
        if groups is not None:
            check_consistent_length(cohort.outcome.codes, groups)
            codes = pd.factorize(np.asarray(groups))[0]
            if (codes < 0).any():
                raise UserError("groups has missing values. Give every row its patient.")
            cohort = replace(cohort, groups=codes)
        config = build_config(
            method="logistic", reference=self.reference, per=self.per, spline=self.spline
        )
        check_term_columns(cohort.predictors, config.model)
        self._fit_model(cohort, config)
        return cohort

    def _fit_large_numeric(self, X: ArrayLike | pd.DataFrame, y: ArrayLike) -> bool:
        """Fit a large, complete matrix without encoding its columns. Return whether it did.

        A sample of the rows supplies everything but the coefficients.
        """
        numbers = _to_large_matrix(X)
        if numbers is None or self.reference or self.per or self.spline:
            return False
        labels, stride = np.asarray(y), len(numbers) // _SAMPLE_ROW_COUNT
        if labels.shape != (len(numbers),) or len(classes := pd.unique(labels)) != 2:
            return False
        if len(pd.unique(labels[::stride])) != 2 or pd.isna(classes).any():
            return False
        sample = self._fit_table(
            X.iloc[::stride] if isinstance(X, pd.DataFrame) else numbers[::stride], labels[::stride]
        )
        model = self.model_
        assert isinstance(model, LogisticRegression)
        is_second = labels == self.classes_[1]
        self.class_prior_ = np.array([1 - is_second.mean(), is_second.mean()])
        if len(model.terms) != numbers.shape[1] or any(term.label for term in model.terms):
            return False
        if model.notes or (self.event is None and labels.dtype.kind not in "biuf"):
            return False
        refitted = refit_on_numbers(model, numbers.T, is_second == bool(model.event))
        if refitted is not None:
            self._set_model(refitted, sample)
        return refitted is not None


class AdditiveClassifier(BaseClassifier):
    """A penalised additive model that takes DataFrames with categories and missing values.

    It is the smooth model that the compact tree and the risk score follow.

    Parameters
    ----------
    random_state : int, RandomState instance or None, default=1
        Seeds the subsampling of a large cohort.

    Attributes
    ----------
    model_ : AdditiveModel
        The fitted model. `model_.log_odds` has each attribute's effect, by index in `classes_`.
    classes_ : ndarray of shape (n_classes,)
        The class labels.
    class_prior_ : ndarray of shape (n_classes,)
        The class frequencies in the training rows.
    """

    def __init__(self, *, random_state: int | np.random.RandomState | None = 1) -> None:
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
        self._fit_model(self._build_cohort(X, y), build_config(method="additive"))
        return self


def _to_large_matrix(X: ArrayLike | pd.DataFrame) -> FloatArray | None:
    """Return `X` as floats, if it has many rows and only finite numbers."""
    if not isinstance(X, np.ndarray | pd.DataFrame) or X.ndim != 2 or len(X) < _MIN_LARGE_ROW_COUNT:
        return None
    dtypes = list(X.dtypes) if isinstance(X, pd.DataFrame) else [X.dtype]
    if not all(isinstance(dtype, np.dtype) and dtype.kind in "iuf" for dtype in dtypes):
        return None
    numbers = np.asarray(X, np.float64)
    return numbers if np.isfinite(numbers.sum()) else None
