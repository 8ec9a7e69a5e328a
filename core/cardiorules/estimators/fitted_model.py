"""An estimator's model, with the parts that only prediction needs computed on first use."""

from __future__ import annotations

from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from cardiorules.arrays import FloatArray
from cardiorules.data.cohort import Cohort
from cardiorules.data.dataset import Dataset
from cardiorules.data.schema import Schema
from cardiorules.estimators.cell_table import CellTable
from cardiorules.estimators.features import Features, read_new_features
from cardiorules.evaluation.decision import Decision
from cardiorules.models.base import Classifier
from cardiorules.models.value_distribution import ValueDistribution
from cardiorules.prediction.pipeline import FittedPipeline
from cardiorules.prediction.unknown_values import fit_patient_distribution
from cardiorules.preprocessing.transform import Transform
from cardiorules.preprocessing.value_screening import build_input_schema
from cardiorules.reporting.text.formatting import RuleFormatter


class FittedModel:
    """It references the encoded training predictors in memory. A pickle or a copy holds no row."""

    def __init__(
        self, model: Classifier, cohort: Cohort, class_prior: FloatArray, screens_values: bool
    ) -> None:
        self._model, self._class_prior, self._screens_values = model, class_prior, screens_values
        self._outcome, self._event = cohort.outcome.attribute, cohort.event
        self._predictors = cohort.predictors

    def predict_proba(self, features: Features) -> FloatArray:
        table = self._cell_table
        if table is not None and (keys := table.compute_keys(features)) is not None:
            return table.lookup_probabilities(keys, self._run_pipeline)
        return self._run_pipeline(read_new_features(features, self._input_schema))

    def format_rules(self) -> list[str]:
        return [self._formatter.format_rule(rule, self._outcome) for rule in self._model.rules]

    def __getstate__(self) -> dict[str, Any]:
        learned_names = ("_input_schema", "_value_distribution", "_formatter")
        state = {name: getattr(self, name) for name in learned_names} | vars(self)
        return {name: state[name] for name in sorted(state.keys() - {"_predictors", "_cell_table"})}

    def _run_pipeline(self, data: Dataset) -> FloatArray:
        pipeline = self._pipeline
        if any(column.missing_count for column in data.columns):
            pipeline = replace(pipeline, value_distribution=self._value_distribution)
        probabilities = pipeline.predict(data).probabilities
        return np.where(np.isnan(probabilities), self._class_prior, probabilities)

    @property
    def _pipeline(self) -> FittedPipeline:
        return FittedPipeline(
            transform=Transform(self._input_schema, (), (), self._input_schema),
            model=self._model,
            decision=Decision(self._event),
            outcome=self._outcome,
            class_prior=self._class_prior,
        )

    @cached_property
    def _input_schema(self) -> Schema:
        if not self._screens_values:
            return self._predictors.schema
        return build_input_schema(self._predictors, set(self._predictors.column_names))

    @cached_property
    def _value_distribution(self) -> ValueDistribution:
        return fit_patient_distribution(self._model, self._predictors)

    @cached_property
    def _formatter(self) -> RuleFormatter:
        return RuleFormatter.from_datasets(self._predictors)

    @cached_property
    def _cell_table(self) -> CellTable | None:
        return CellTable.from_model(self._model, self._input_schema, len(self._class_prior))
