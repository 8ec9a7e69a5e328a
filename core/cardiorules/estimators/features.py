"""Validation of an estimator's `X` and `y`, and their conversion to columns.

scikit-learn's validation takes longer than fitting a small tree, so it runs only on input that is
not plainly valid.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator
from sklearn.utils import assert_all_finite
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import validate_data

from cardiorules.arrays import IntArray
from cardiorules.data.dataset import Dataset
from cardiorules.data.schema import Schema
from cardiorules.io.dataframe import ColumnArray, iter_column_arrays, read_columns
from cardiorules.preprocessing.matching import align_dataset
from cardiorules.preprocessing.new_patients import apply_conventions

Features: TypeAlias = pd.DataFrame | NDArray[Any]
"""A non-empty table. An array is numeric and may still hold an infinity, which is an error."""

_MAX_PLAIN_CLASS_COUNT = 10
_TRANSPOSE_ROW_COUNT = 1024


def validate_features(
    estimator: BaseEstimator, X: ArrayLike | pd.DataFrame, *, reset: bool
) -> Features:
    """Check the shape and column names of `X`. With `reset`, store them in `estimator`."""
    if isinstance(X, pd.DataFrame) and not X.empty:
        names = X.columns.tolist()
        is_plain = set(map(type, names)) == {str} and len(set(names)) == len(names)
        if is_plain and reset:
            estimator.feature_names_in_ = np.array(names, object)
            estimator.n_features_in_ = len(names)
        elif not is_plain or names != list(getattr(estimator, "feature_names_in_", ())):
            validate_data(estimator, X, reset=reset, skip_check_array=True)
        return X
    is_plain = type(X) is np.ndarray and X.ndim == 2 and X.size > 0 and X.dtype.kind in "iuf"
    if isinstance(X, np.ndarray) and is_plain and not hasattr(estimator, "feature_names_in_"):
        if reset:
            estimator.n_features_in_ = X.shape[1]
        if X.shape[1] == estimator.n_features_in_:
            return X
    return np.asarray(validate_data(estimator, X, reset=reset, ensure_all_finite="allow-nan"))


def encode_classes(estimator: BaseEstimator, y: ArrayLike) -> tuple[NDArray[Any], IntArray]:
    """Validate `y`. Return its sorted classes, and each row's index into them."""
    categorical = y.array if isinstance(y, pd.Series) else y
    if (
        isinstance(categorical, pd.Categorical)
        and len(categorical)
        and not categorical.isna().any()
    ):
        codes, present_codes = pd.factorize(categorical.codes)
        if len(present_codes) <= _MAX_PLAIN_CLASS_COUNT:
            categories = np.asarray(categorical.categories)
            classes, class_indices = encode_classes(estimator, categories[present_codes])
            return classes, class_indices.take(codes)
    if isinstance(y, pd.Series | np.ndarray) and y.ndim == 1 and len(y):
        labels = np.asarray(y)
        is_integer = labels.dtype.kind in "iub"
        if is_integer or (labels.dtype.kind == "O" and isinstance(labels[0], str)):
            codes, classes = pd.factorize(labels)
            is_plain = is_integer or (codes.min() >= 0 and set(map(type, classes)) == {str})
            if is_plain and len(classes) <= _MAX_PLAIN_CLASS_COUNT:
                order = classes.argsort()
                return classes[order], order.argsort().take(codes)
    labels = validate_data(estimator, y=y)
    check_classification_targets(labels)
    return np.unique(labels, return_inverse=True)


def read_features(features: Features, names: Sequence[str]) -> Dataset:
    """Convert `features` to columns with these `names`, inferring their types."""
    columns = iter_columns(features)
    if isinstance(features, np.ndarray):
        columns = map(_check_no_infinity, columns)
    return read_columns(names, columns, len(features))


def read_new_features(features: Features, schema: Schema) -> Dataset:
    """Read `features` by the conventions of `schema`, which has an attribute for each column."""
    data = read_features(features, [attribute.name for attribute in schema])
    return align_dataset(schema, apply_conventions(schema, data))


def iter_columns(features: Features) -> Iterator[ColumnArray]:
    if isinstance(features, pd.DataFrame):
        return iter_column_arrays(features)
    return iter(_copy_columns(features))


def _check_no_infinity(values: ColumnArray) -> ColumnArray:
    """Return `values`, which the check leaves in the processor's cache for their conversion."""
    if np.isinf(values).any():
        assert_all_finite(values, allow_nan=True, input_name="X")
    return values


def _copy_columns(matrix: NDArray[Any]) -> NDArray[Any]:
    """Return the columns of `matrix` as contiguous rows, copied in blocks that fit the cache."""
    if matrix.flags.f_contiguous:
        return matrix.T
    columns = np.empty(matrix.shape[::-1], matrix.dtype)
    for start in range(0, len(matrix), _TRANSPOSE_ROW_COUNT):
        rows = slice(start, start + _TRANSPOSE_ROW_COUNT)
        columns[:, rows] = matrix[rows].T
    return columns
