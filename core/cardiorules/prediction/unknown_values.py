"""Averaging over a new patient's unknown values, for a model that does not do so by itself."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from cardiorules.arrays import FloatArray, IntArray
from cardiorules.data.column import Column
from cardiorules.data.dataset import Dataset
from cardiorules.data.schema import Schema
from cardiorules.models.base import Classifier, Explainable
from cardiorules.models.risk_score.model import RiskScore
from cardiorules.models.tree.nodes import ALL_BRANCHES
from cardiorules.models.tree.tree import Tree
from cardiorules.models.value_distribution import (
    AttributeCells,
    CutPoint,
    ValueDistribution,
    fit_distribution,
)
from cardiorules.prediction.input_field import InputField

_MAX_DISCRETE_VALUES = 12
_SYNTHETIC_ROW_COUNT = 4000


def fit_patient_distribution(model: Classifier, features: Dataset) -> ValueDistribution:
    """Return the distribution of `model`, or fit one to its training rows `features`."""
    if (distribution := model.get_value_distribution()) is not None:
        return distribution
    used_names = model.get_used_attributes(features.schema)
    data = features.select(name for name in features.column_names if name in used_names)
    boundaries = model.get_cell_boundaries()
    for column in data.columns:
        if column.type.is_ordered and column.name not in boundaries:
            boundaries[column.name] = _list_quantile_boundaries(column)
    risks = np.nan_to_num(model.predict_proba(features)[:, 0])
    return fit_distribution(data, boundaries, risks)


def infer_patient_distribution(model: Classifier, schema: Schema) -> ValueDistribution | None:
    """Return the distribution of `model`, or estimate one from the training counts that it stores.

    Random synthetic rows are weighted so that each leaf or total has its training count.
    """
    distribution = model.get_value_distribution()
    if distribution is not None or not isinstance(model, Explainable):
        return distribution
    rng, boundaries, columns = np.random.default_rng(0), model.get_cell_boundaries(), []
    for attribute in schema:
        if attribute.type.is_ordered:
            cut_points = tuple(sorted(set(boundaries.get(attribute.name, ()))))
            values = AttributeCells(attribute.name, cut_points, np.zeros(0)).cell_values
            numbers = rng.choice(values, _SYNTHETIC_ROW_COUNT)
            columns.append(Column.from_numbers(attribute.name, numbers, attribute.type))
        else:
            codes = rng.integers(len(attribute.values), size=_SYNTHETIC_ROW_COUNT)
            columns.append(Column.from_codes(attribute, codes))
    data = Dataset(tuple(columns), _SYNTHETIC_ROW_COUNT)
    groups, counts = _find_training_groups(model, data)
    weights = counts / np.bincount(groups)[groups]
    return fit_patient_distribution(model, replace(data, weights=weights + 1e-9))


def remove_default_branches(model: Classifier) -> Classifier:
    """Return `model` with no rule that takes an unknown value for one of the known ones."""
    if model.get_value_distribution() is not None:
        return model
    if isinstance(model, Tree):
        nodes = model.nodes.copy()
        nodes["missing"] = ALL_BRANCHES
        return replace(model, nodes=nodes)
    if isinstance(model, RiskScore):
        items = tuple(
            replace(rule, conditions=tuple(replace(c, or_missing=False) for c in rule.conditions))
            for rule in model.items
        )
        return replace(model, items=items)
    return model


def _find_training_groups(model: Explainable, data: Dataset) -> tuple[IntArray, FloatArray]:
    """Return the index of each row's leaf, total or risk band, and that group's training count."""
    if isinstance(model, Tree):
        nodes = model.find_terminal_nodes(data)
        return nodes, model.weights.sum(axis=1)[nodes]
    if isinstance(model, RiskScore):
        totals = model.compute_totals(data)
        return totals, model.counts.sum(axis=1)[totals]
    counts = model.get_class_counts(data)
    return np.unique(counts, axis=0, return_inverse=True)[1].ravel(), counts.sum(axis=1)


def _list_quantile_boundaries(column: Column) -> list[CutPoint]:
    """Return cells for a smooth effect. Each of a few distinct values is a cell of its own."""
    quantiles = InputField.from_column(column).quantiles
    sides = (False, True) if len(quantiles) <= _MAX_DISCRETE_VALUES else (True,)
    return [(value, side) for value in quantiles for side in sides]
