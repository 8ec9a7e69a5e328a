"""Prediction by table lookup, for a model that is constant on each combination of cells.

A row's key encodes the cell of each attribute that the model uses. The table starts empty, and the
model's pipeline predicts each combination when it first occurs. The probabilities are therefore
the pipeline's own, including its averages over unknown values.
"""

from __future__ import annotations

import math
import threading
from collections.abc import Callable, Mapping
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from cardiorules.arrays import FloatArray, IntArray
from cardiorules.data.dataset import Dataset
from cardiorules.data.schema import Attribute, ColumnType, Schema
from cardiorules.estimators.cells import Cells, build_layouts
from cardiorules.estimators.features import Features, iter_columns, read_new_features
from cardiorules.io.dataframe import ColumnArray, list_categories, to_float_array
from cardiorules.models.base import Classifier
from cardiorules.models.risk_score.model import RiskScore
from cardiorules.models.tree.tree import Tree
from cardiorules.preprocessing.new_numbers import compute_unit_edges, is_unit_confirmed

_MAX_TABLE_SIZE = 1 << 22
_MAX_NODE_COUNT = 1 << 12
# A block of a matrix fits the L1 cache.
_MATRIX_BLOCK_ROW_COUNT, _COLUMN_BLOCK_ROW_COUNT = 64, 256
_MATRIX_DTYPES = (np.float64, np.float32, np.int64)
_BOOLEAN_LABELS = ("FALSE", "TRUE")


class CellTable:
    def __init__(self, schema: Schema, cells: Mapping[int, Cells], class_count: int) -> None:
        """`cells` has an item for each index in `schema` that the model uses."""
        self._schema, self._cells = schema, cells
        sizes = [len(item) for item in cells.values()]
        self._strides = {index: math.prod(sizes[:rank]) for rank, index in enumerate(cells)}
        # A row of zeros has not been predicted yet.
        self._probabilities = np.zeros((math.prod(sizes), class_count))
        self._lock = threading.Lock()
        self._unit_edges = [compute_unit_edges(attribute) for attribute in schema]

    @classmethod
    def from_model(cls, model: Classifier, schema: Schema, class_count: int) -> CellTable | None:
        """Return None if `model` is smooth, or has too many combinations of cells."""
        if not isinstance(model, Tree | RiskScore):
            return None
        if isinstance(model, Tree) and len(model) > _MAX_NODE_COUNT:
            return None
        names, cut_points = model.get_used_attributes(schema), model.get_cell_boundaries()
        for item in model.value_distribution.attributes if model.value_distribution else ():
            names.add(item.name)
            cut_points.setdefault(item.name, []).extend(item.cut_points or ())
        cells = {
            index: Cells.from_cut_points(attribute, cut_points.get(attribute.name, ()))
            for index, attribute in enumerate(schema)
            if attribute.name in names
        }
        size = class_count * math.prod(map(len, cells.values()))
        return cls(schema, cells, class_count) if size <= _MAX_TABLE_SIZE else None

    def compute_keys(self, features: Features) -> IntArray | None:
        """Return each row's key, or None for a new label, or an infinity in an array."""
        keys = np.zeros(len(features), np.int32)
        if isinstance(features, pd.DataFrame):
            is_valid = self._add_column_keys(features, keys)
        elif features.flags.c_contiguous and self._can_read_matrix(features):
            matrix = _to_kernel_input(features)
            is_valid = _add_number_keys(matrix, matrix.ravel(), self._matrix_layouts, keys)
        else:
            is_valid = not np.isinf(features).any() and self._add_column_keys(features, keys)
        return keys if is_valid else None

    def lookup_probabilities(
        self, keys: IntArray, predict: Callable[[Dataset], FloatArray]
    ) -> FloatArray:
        """Return the probabilities of `keys`, calling `predict` for those not in the table."""
        from cardiorules.estimators._cell_kernels import gather_rows

        table = self._probabilities
        rows = np.empty((len(keys), table.shape[1]))
        with self._lock:
            if not gather_rows(table, keys, rows):
                unique_keys = pd.unique(keys)
                new_keys = unique_keys[~table[unique_keys].any(axis=1)]
                columns = tuple(
                    cells.to_column(new_keys // self._strides[index] % len(cells))
                    for index, cells in self._cells.items()
                )
                table[new_keys] = predict(Dataset(columns, len(new_keys)))
                gather_rows(table, keys, rows)
        return rows

    def _can_read_matrix(self, matrix: NDArray[Any]) -> bool:
        return matrix.dtype in _MATRIX_DTYPES and all(
            attribute.type is ColumnType.NUMERIC and edges is None
            for attribute, edges in zip(self._schema, self._unit_edges, strict=True)
        )

    @cached_property
    def _matrix_layouts(self) -> tuple[NDArray[Any], FloatArray]:
        return build_layouts([(i, self._strides[i], cells) for i, cells in self._cells.items()])

    @cached_property
    def _column_layouts(self) -> dict[int, tuple[NDArray[Any], FloatArray]]:
        return {
            index: build_layouts([(0, self._strides[index], cells)])
            for index, cells in self._cells.items()
            if cells.attribute.type is ColumnType.NUMERIC
        }

    def _add_column_keys(self, features: Features, keys: IntArray) -> bool:
        """Add every column to `keys`. Return False if a used column has a new label."""
        remaining_indices = [
            index
            for index, column in enumerate(iter_columns(features))
            if not (self._add_numbers(index, column, keys) or self._add_labels(index, column, keys))
        ]
        if not remaining_indices:
            return True
        data = read_new_features(
            features.take(remaining_indices, axis=1),
            tuple(self._schema[index] for index in remaining_indices),
        )
        for index, column in zip(remaining_indices, data.columns, strict=True):
            if index in self._cells:
                if (level_cells := self._cells[index].find_level_cells(column)) is None:
                    return False
                self._add_codes(index, column.codes, level_cells, keys)
        return True

    def _add_numbers(self, index: int, column: ColumnArray, keys: IntArray) -> bool:
        """Add a column of numbers to `keys`. Return False if it has to be parsed instead."""
        from cardiorules.estimators._cell_kernels import count_above_edges

        if self._schema[index].type is not ColumnType.NUMERIC or column.dtype.kind not in "iuf":
            return False
        edges = self._unit_edges[index]
        if edges is None and index not in self._cells:
            return True
        numbers = _to_kernel_input(to_float_array(column))
        if edges is not None and not is_unit_confirmed(count_above_edges(numbers, edges)):
            return False
        if index in self._cells:
            _add_number_keys(numbers.reshape(-1, 1), numbers[:0], self._column_layouts[index], keys)
        return True

    def _add_labels(self, index: int, column: ColumnArray, keys: IntArray) -> bool:
        """Add a categorical or boolean column to `keys`, unless its labels need matching."""
        encoded = _encode_known_labels(column, self._schema[index])
        if encoded is not None and index in self._cells:
            self._add_codes(index, *encoded, keys)
        return encoded is not None

    def _add_codes(
        self, index: int, codes: IntArray, level_cells: IntArray, keys: IntArray
    ) -> None:
        from cardiorules.estimators._cell_kernels import add_level_keys

        level_keys = (np.append(0, level_cells) * self._strides[index]).astype(np.int32)
        add_level_keys(_to_kernel_input(codes), level_keys, keys)


def _encode_known_labels(
    column: ColumnArray, attribute: Attribute
) -> tuple[IntArray, IntArray] | None:
    """Return the codes of `column` and each code's cell, if `attribute` has exactly its labels."""
    if isinstance(column, pd.Categorical):
        codes, categories = column.codes, list_categories(column)
        labels = tuple(str(label) if type(label) is int else label for label in categories)
    elif column.dtype == np.bool_:
        codes, labels = np.asarray(column).astype(np.int8), _BOOLEAN_LABELS
    else:
        return None
    cell_by_label = {label: cell for cell, label in enumerate(attribute.values, 1)}
    if not cell_by_label or not all(label in cell_by_label for label in labels):
        return None
    return codes, np.array([cell_by_label[label] for label in labels], np.intp)


def _add_number_keys(
    matrix: NDArray[Any],
    checked_values: NDArray[Any],
    layouts: tuple[NDArray[Any], FloatArray],
    keys: IntArray,
) -> bool:
    from cardiorules.estimators._cell_kernels import add_number_keys

    block_size = _MATRIX_BLOCK_ROW_COUNT if matrix.shape[1] > 1 else _COLUMN_BLOCK_ROW_COUNT
    return add_number_keys(matrix, checked_values, *layouts, np.empty((2, block_size)), keys)


def _to_kernel_input(array: NDArray[Any]) -> NDArray[Any]:
    """Return a contiguous read-only view, so that a kernel is compiled once for each dtype."""
    view = np.ascontiguousarray(array).view()
    view.flags.writeable = False
    return view
