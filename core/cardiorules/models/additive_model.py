"""The additive model: log odds that are a sum of one smooth effect for each attribute."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from cardiorules.arrays import BoolArray, FloatArray
from cardiorules.data.dataset import Dataset
from cardiorules.data.schema import Attribute, Schema
from cardiorules.models.base import Classifier
from cardiorules.models.value_distribution import ValueDistribution, restore_distribution
from cardiorules.records.additive import (
    AdditiveRecord,
    InteractionRecord,
    LogOddsRecord,
    ShapeRecord,
)
from cardiorules.records.base import RecordError, check_range, to_array
from cardiorules.stats.logistic import expit


@dataclass(frozen=True, eq=False)
class Shape:
    """A function of one attribute."""

    attribute: str
    knots: FloatArray | None
    """Ascending numbers between which it is linear, and beyond which flat. None for labels."""
    values: FloatArray
    """One for each knot, or for each of the attribute's labels."""
    missing_value: float
    """Also the value for a label that training never saw."""

    def evaluate(self, data: Dataset) -> FloatArray:
        column = data[self.attribute]
        if self.knots is None:
            indices = np.minimum(np.arange(len(column.levels)), len(self.values))
            level_values = np.append(self.values, self.missing_value)[indices]
        else:
            level_values = np.interp(column.levels, self.knots, self.values)
        return column.map_levels(level_values, self.missing_value)

    def to_record(self) -> ShapeRecord:
        knots = None if self.knots is None else self.knots.tolist()
        return ShapeRecord(self.attribute, knots, self.values.tolist(), self.missing_value)


class ShapeInteraction(NamedTuple):
    coefficient: float
    first: Shape
    second: Shape

    def evaluate(self, data: Dataset) -> FloatArray:
        return self.coefficient * self.first.evaluate(data) * self.second.evaluate(data)


class LogOdds(NamedTuple):
    """One class's log odds against the rest."""

    intercept: float
    effects: tuple[Shape, ...]
    """Each has a mean of about 0 over the training rows."""
    interactions: tuple[ShapeInteraction, ...]

    def evaluate(self, data: Dataset) -> FloatArray:
        total = np.full(len(data), self.intercept)
        for effect in self.effects:
            total += effect.evaluate(data)
        for interaction in self.interactions:
            total += interaction.evaluate(data)
        return total


@dataclass(frozen=True, eq=False)
class AdditiveModel(Classifier):
    """A missing value has its attribute's mean effect, or its own if it means "not measured"."""

    log_odds: Mapping[int, LogOdds]
    """By class code. With two classes there is one."""
    is_class_present: BoolArray
    value_distribution: ValueDistribution | None = None
    """For new patients. Only a final model has it."""
    fit_notes: tuple[str, ...] = ()

    @property
    def notes(self) -> tuple[str, ...]:
        return self.fit_notes

    def predict_proba(self, data: Dataset) -> FloatArray:
        log_odds = {code: each.evaluate(data) for code, each in self.log_odds.items()}
        return combine_log_odds(log_odds, self.is_class_present, len(data))

    def get_used_attributes(self, schema: Schema) -> set[str]:
        return {shape.attribute for shape in self._iter_shapes()}

    def get_value_distribution(self) -> ValueDistribution | None:
        return self.value_distribution

    def to_record(self) -> AdditiveRecord:
        return AdditiveRecord(
            log_odds=[
                LogOddsRecord(
                    code,
                    intercept,
                    [effect.to_record() for effect in effects],
                    [InteractionRecord(c, a.to_record(), b.to_record()) for c, a, b in pairs],
                )
                for code, (intercept, effects, pairs) in self.log_odds.items()
            ],
            is_class_present=self.is_class_present.tolist(),
            value_distribution=self.value_distribution.to_record()
            if self.value_distribution
            else None,
            notes=self.fit_notes,
        )

    def _iter_shapes(self) -> Iterator[Shape]:
        for _, effects, interactions in self.log_odds.values():
            yield from effects
            yield from (shape for pair in interactions for shape in (pair.first, pair.second))


def combine_log_odds(
    log_odds: Mapping[int, FloatArray], is_class_present: BoolArray, row_count: int
) -> FloatArray:
    """Return shape (row_count, class_count) probabilities from one-vs-rest `log_odds` by code."""
    probabilities = np.zeros((row_count, len(is_class_present)))
    for code, values in log_odds.items():
        risks = expit(values)
        if len(log_odds) == 1:
            probabilities[:, is_class_present] = 1 - risks[:, None]
        probabilities[:, code] = risks
    probabilities += 1e-12 * is_class_present
    return np.asarray(probabilities / (probabilities @ np.ones(len(is_class_present)))[:, None])


def restore_additive_model(record: AdditiveRecord, schema: Schema) -> AdditiveModel:
    """Rebuild an additive model, raising `RecordError` if `record` is inconsistent."""
    attributes, log_odds = {attribute.name: attribute for attribute in schema}, {}
    for index, item in enumerate(record.log_odds):
        path = f"model.log_odds[{index}]"
        code = check_range(item.class_code, len(record.is_class_present), f"{path}.class_code")
        effects = tuple(_restore_shape(s, attributes, f"{path}.effects") for s in item.effects)
        interactions = tuple(
            ShapeInteraction(
                pair.coefficient,
                _restore_shape(pair.first, attributes, f"{path}.interactions"),
                _restore_shape(pair.second, attributes, f"{path}.interactions"),
            )
            for pair in item.interactions
        )
        log_odds[code] = LogOdds(item.intercept, effects, interactions)
    return AdditiveModel(
        log_odds,
        np.array(record.is_class_present),
        restore_distribution(record.value_distribution, schema, "model.value_distribution"),
        record.notes,
    )


def _restore_shape(record: ShapeRecord, attributes: Mapping[str, Attribute], path: str) -> Shape:
    attribute = attributes.get(record.attribute)
    if attribute is None or attribute.type.is_ordered == (record.knots is None):
        raise RecordError.from_field(path, f"{record.attribute!r} does not match the schema")
    knots = None if record.knots is None else np.array(record.knots, np.float64)
    if knots is not None and (knots[1:] < knots[:-1]).any():
        raise RecordError.from_field(path, f"Expected ascending knots for {record.attribute!r}")
    values = to_array(record.values, (len(attribute.values if knots is None else knots),), path)
    return Shape(record.attribute, knots, values, record.missing_value)
