"""Cox regression as a scikit-learn estimator, and Harrell's concordance index."""

from __future__ import annotations

import math
import warnings
from numbers import Real
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted, validate_data

from cardiorules.arrays import BoolArray, FloatArray
from cardiorules.data.dataset import Dataset
from cardiorules.data.notice import format_list
from cardiorules.data.schema import ColumnType
from cardiorules.errors import UserError
from cardiorules.io.readers import read_table
from cardiorules.models.base import MethodOptions
from cardiorules.models.coefficients import COEFFICIENT_KEYS, Coefficient
from cardiorules.models.regression.terms import build_design, build_terms
from cardiorules.parallel import limit_blas_threads
from cardiorules.preprocessing.labels import to_nominal
from cardiorules.preprocessing.transform import Transform
from cardiorules.stats.concordance import Concordance
from cardiorules.stats.cox import fit_cox
from cardiorules.stats.survival import evaluate_steps


def concordance_index(time: ArrayLike, event: ArrayLike, risk: ArrayLike) -> float:
    """Compute Harrell's C in O(n log n) time.

    Parameters
    ----------
    time : array-like of shape (n_samples,)
        Each patient's follow-up time, from 0.
    event : array-like of shape (n_samples,)
        1 or True where the follow-up ended in the event, and 0 or False where it was censored.
    risk : array-like of shape (n_samples,)
        Any score that is higher for patients expected to have the event sooner.

    Returns
    -------
    float
        The fraction of comparable pairs in which the earlier event has the higher risk. A tie in
        `risk` counts half. NaN if no pair is comparable.
    """
    times, events = _validate_follow_up(time, event)
    return Concordance.from_rows(times, events, _to_vector(risk, "risk", len(times))).value


class CoxModel(BaseEstimator):  # type: ignore[misc]
    """Cox's proportional-hazards model, with Efron's method for tied times.

    Parameters
    ----------
    penalty : float, default=0.0
        The ridge penalty on each coefficient per standard deviation of its term.

    Attributes
    ----------
    coef_ : ndarray of shape (n_terms,)
        The log hazard ratios. NaN for a term that the data does not determine.
    standard_errors_ : ndarray of shape (n_terms,)
        Their standard errors.
    terms_ : list of str
        Each numeric column, and each label of a categorical column other than its reference.
    log_likelihood_ : float
        The log partial likelihood.
    """

    coef_: FloatArray
    standard_errors_: FloatArray
    terms_: list[str]
    _slopes: FloatArray
    _means: FloatArray
    _baseline: tuple[FloatArray, FloatArray]
    _max_time: float

    def __init__(self, penalty: float = 0.0) -> None:
        self.penalty = penalty

    @limit_blas_threads()
    def fit(
        self, X: ArrayLike | pd.DataFrame, y: Any, sample_weight: ArrayLike | None = None
    ) -> Self:
        """Fit the model.

        Parameters
        ----------
        X : array-like or DataFrame of shape (n_samples, n_features)
            The patients. A DataFrame may have categorical columns. A missing value counts as the
            mean of the known ones.
        y : array-like of shape (n_samples, 2), DataFrame, structured array or tuple of two arrays
            The time and the event indicator, in either order.
        sample_weight : array-like of shape (n_samples,), optional
            Frequency weights.

        Returns
        -------
        self
        """
        if not (isinstance(self.penalty, Real) and 0 <= float(self.penalty) < math.inf):
            raise UserError(f"penalty must be a number from 0, not {self.penalty!r}.")
        times, events = _split_target(y)
        weights = np.ones(len(times))
        if sample_weight is not None:
            weights = _to_vector(sample_weight, "sample_weight", len(times))
        if (weights < 0).any() or not weights[events].any():
            raise UserError("A Cox model needs at least one event, and no negative weight.")
        design = self._build_design(X, weights)
        if len(design) != len(times):
            raise UserError(f"X has {len(design):,} rows, but y has {len(times):,}.")
        fit = fit_cox(design, times, events, weights, self.penalty)
        if not fit.converged:
            raise UserError("The Cox model did not converge. Set a penalty, or use fewer columns.")
        if names := np.compress(~fit.is_identified, self.terms_).tolist():
            message = f"No coefficient for {format_list(names)}: constant, collinear or separating."
            warnings.warn(message, ConvergenceWarning, stacklevel=2)
        self.coef_, self.standard_errors_ = np.where(
            fit.is_identified, [fit.coefficients, fit.standard_errors], np.nan
        )
        self.log_likelihood_ = fit.evaluation.log_likelihood
        self._slopes, self._means = fit.coefficients, fit.term_means
        self._baseline = fit.likelihood.event_times, fit.evaluation.hazards.cumsum()
        self._max_time = float(fit.likelihood.times[-1])
        return self

    def predict(self, X: ArrayLike | pd.DataFrame) -> FloatArray:
        """Predict each patient's log hazard ratio against the mean patient.

        Parameters
        ----------
        X : array-like or DataFrame of shape (n_samples, n_features)
            The patients, with the columns that `fit` was given.

        Returns
        -------
        ndarray of shape (n_samples,)
            Higher for patients who are expected to have the event sooner.
        """
        check_is_fitted(self)
        # Unlike a matrix product, this gives equal rows exactly equal risks.
        return np.asarray(np.einsum("ij,j->i", self._build_design(X) - self._means, self._slopes))

    def predict_risk(self, X: ArrayLike | pd.DataFrame, times: ArrayLike) -> FloatArray:
        """Predict the probability of the event by each of `times`.

        Parameters
        ----------
        X : array-like or DataFrame of shape (n_samples, n_features)
            The patients, with the columns that `fit` was given.
        times : float or array-like of shape (n_times,)
            In the unit of the training times.

        Returns
        -------
        ndarray of shape (n_samples,) or (n_samples, n_times)
            NaN for a time beyond the longest follow-up.
        """
        ratios, times = np.exp(self.predict(X)), np.asarray(times, np.float64)
        hazards = np.where(times <= self._max_time, evaluate_steps(*self._baseline, times), np.nan)
        return np.asarray(-np.expm1(-np.multiply.outer(ratios, hazards)))

    def score(self, X: ArrayLike | pd.DataFrame, y: Any) -> float:
        """Compute Harrell's C.

        Parameters
        ----------
        X : array-like or DataFrame of shape (n_samples, n_features)
            The patients, with the columns that `fit` was given.
        y : array-like of shape (n_samples, 2)
            Their times and events, as for `fit`.

        Returns
        -------
        float
            0.5 is guessing, and 1 is perfect.
        """
        return concordance_index(*_split_target(y), self.predict(X))

    @property
    def coefficients_(self) -> pd.DataFrame:
        """The hazard ratios with their 95% limits and p-values, indexed by term."""
        check_is_fitted(self)
        rows = map(Coefficient, self.terms_, self.coef_, self.standard_errors_)
        frame = pd.DataFrame([row.values for row in rows], self.terms_, COEFFICIENT_KEYS)
        return frame.rename_axis("term")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.target_tags.required = True
        return tags

    def _build_design(
        self, X: ArrayLike | pd.DataFrame, training_weights: FloatArray | None = None
    ) -> FloatArray:
        """Return the terms of `X`. With `training_weights`, learn their coding first."""
        reset = training_weights is not None
        if reset:
            self._is_numeric = not isinstance(X, pd.DataFrame) or all(
                map(pd.api.types.is_numeric_dtype, X.dtypes)
            )
        if self._is_numeric:
            rows = validate_data(self, X, reset=reset, dtype=float, ensure_all_finite="allow-nan")
        else:
            validate_data(self, X, reset=reset, skip_check_array=True)
        names = list(getattr(self, "feature_names_in_", []))
        names = names or [f"x{index}" for index in range(self.n_features_in_)]
        if self._is_numeric:
            self.terms_ = names if reset else self.terms_
            return self._fill_missing(rows, reset=reset)
        data = read_table(pd.DataFrame(X).reset_index(drop=True).set_axis(names, axis="columns"))
        if training_weights is not None:
            if len(data) != len(training_weights):
                raise UserError(f"X has {len(data):,} rows, but y has {len(training_weights):,}.")
            data = Dataset.from_columns(
                *(to_nominal(c) if c.type is ColumnType.TEXT else c for c in data.columns)
            )
            self._transform = Transform(data.schema, (), (), data.schema)
            self._terms = build_terms(data, training_weights, MethodOptions())
            self.terms_ = [term.name for term in self._terms]
            return build_design(self._terms, data)
        return build_design(self._terms, self._transform.apply(data))

    def _fill_missing(self, rows: FloatArray, *, reset: bool) -> FloatArray:
        if not np.isnan(rows.sum()):
            return rows
        means = np.ma.masked_invalid(rows).mean(axis=0).filled(0.0) if reset else self._means
        return np.where(np.isnan(rows), means, rows)


def _split_target(y: Any) -> tuple[FloatArray, BoolArray]:
    """Return the times and events in `y`. The events are whichever column holds only 0 and 1."""
    if isinstance(y, tuple):
        columns = list(y)
    elif (array := np.asarray(y)).dtype.names:
        columns = [array[name] for name in array.dtype.names]
    else:
        columns = list(array.T) if array.ndim == 2 else []
    if len(columns) != 2:
        raise UserError("y must have two columns: the time and the event indicator.")
    first, second = (_to_vector(column, "y") for column in columns)
    is_event_first = _is_indicator(first) and not _is_indicator(second)
    return _validate_follow_up(*((second, first) if is_event_first else (first, second)))


def _validate_follow_up(time: ArrayLike, event: ArrayLike) -> tuple[FloatArray, BoolArray]:
    times = _to_vector(time, "time")
    events = _to_vector(event, "event", len(times))
    if (times < 0).any() or not _is_indicator(events):
        raise UserError("time must not be negative, and event must hold only 0 and 1.")
    return times, events == 1


def _is_indicator(values: FloatArray) -> bool:
    return bool(((values == 0) | (values == 1)).all())


def _to_vector(values: ArrayLike, name: str, length: int | None = None) -> FloatArray:
    try:
        vector = np.asarray(values, np.float64)
    except (TypeError, ValueError):
        raise UserError(f"{name} must hold numbers.") from None
    if vector.ndim != 1 or length not in (None, len(vector)) or not np.isfinite(vector).all():
        raise UserError(f"{name} must hold one finite number for each patient.")
    return vector
