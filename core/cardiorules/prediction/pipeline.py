"""A fitted model with its preprocessing and decision rule: the only path to a prediction."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass, replace

import numpy as np

from cardiorules.arrays import FloatArray
from cardiorules.data.dataset import Dataset
from cardiorules.data.outcome import ClassOutcome
from cardiorules.data.schema import Attribute
from cardiorules.evaluation.decision import Decision
from cardiorules.evaluation.predictions import UNCLASSIFIED, Predictions
from cardiorules.feature_selection.base import FeatureSelection
from cardiorules.models.averaging import average_predictions, iter_completions
from cardiorules.models.base import Classifier, HasIncidence, Model
from cardiorules.models.tree.tree import Tree
from cardiorules.models.value_distribution import ValueDistribution
from cardiorules.prediction.calibration import RiskCalibration
from cardiorules.prediction.time_scale import TimeScale
from cardiorules.preprocessing.transform import Transform
from cardiorules.progress import Progress
from cardiorules.rules.rule_set import NO_RULE, DisjointRuleSet

# Rows are predicted in blocks, so that a cancellation is noticed between two blocks.
_BLOCK_ROW_COUNT = 1 << 15


@dataclass(frozen=True, eq=False, kw_only=True)
class FittedPipeline:
    """Everything learned from one set of training rows. It holds none of them, except in an SVM."""

    transform: Transform
    """From raw columns to the features that `predict` takes."""
    model: Model
    decision: Decision
    outcome: Attribute
    class_prior: FloatArray
    """The weighted class frequencies of the training rows, before any undersampling."""
    selection: FeatureSelection | None = None
    filtered_rules: tuple[int, ...] | None = None
    """The leaves that a rule filter removed, whose rows are unclassified. None with no filter."""
    risk_calibration: RiskCalibration | None = None
    """Set for new patients. None within a study, whose scores are the method's own."""
    recalibration: RiskCalibration | None = None
    """Applied last, in a copy whose risks were fitted to another cohort."""
    time_scale: TimeScale | None = None
    """Set for a time-to-event study, in which the event's probability is its risk by a horizon."""
    value_distribution: ValueDistribution | None = None
    """Set for new patients, whose risks are averaged over their unknown values."""

    def predict(
        self,
        features: Dataset,
        progress: Progress | None = None,
        unknown_names: Collection[str] = (),
    ) -> Predictions:
        """Predict for rows that `transform` has been applied to. Their outcome is missing.

        Classes are decided before `risk_calibration` is applied to the probabilities. A missing
        value in `unknown_names` is unknown even where the model has a rule for "not measured".
        """
        raw = self.run_model(features, progress)
        risks = self._calibrate_probabilities(features, raw.probabilities).copy()
        for completions in iter_completions(self.value_distribution, features, unknown_names):
            completed, rows = self.run_model(completions.data), completions.source_rows
            risks[rows] = completions.average_values(
                self._calibrate_probabilities(completions.data, completed.probabilities)
            )
            raw.probabilities[rows] = completions.average_values(completed.probabilities)
            votes = raw.probabilities[rows]
            if not isinstance(self.model, Tree) or self.model.votes is not None:
                # The model's class need not be its most probable one, so the completions vote.
                votes = completions.average_values(np.eye(risks.shape[1])[completed.predicted])
            raw.predicted[rows] = np.where(
                np.isnan(risks[rows, 0]), UNCLASSIFIED, votes.argmax(axis=1)
            )
        if self.recalibration is not None:
            risks = self.recalibration.rescale(risks)
        return replace(self.apply_decision(raw), probabilities=risks)

    def _calibrate_probabilities(self, features: Dataset, probabilities: FloatArray) -> FloatArray:
        if self.risk_calibration is None:
            return probabilities
        assert isinstance(self.model, Classifier)
        return self.risk_calibration.predict_proba(self.model, features, probabilities)

    def predict_risk_curves(self, features: Dataset, times: FloatArray) -> FloatArray:
        """Return shape (row_count, time_count) risks; NaN beyond the training rows' follow-up."""
        assert self.time_scale is not None, "time_scale is None: the study had no follow-up time"
        if isinstance(model := self.model, HasIncidence) and self.recalibration is None:
            return average_predictions(
                lambda rows: model.predict_incidence(rows, times), self.value_distribution, features
            )
        return self.time_scale.convert_risks(self.predict(features).risks, times)

    def predict_patient_curve(self, patient: Dataset, risk: float) -> FloatArray:
        """Return the risks by `time_scale.times` of one row, given its `risk` by the horizon."""
        assert self.time_scale is not None, "time_scale is None: the study had no follow-up time"
        if isinstance(self.model, HasIncidence):
            return self.predict_risk_curves(patient, self.time_scale.times).ravel()
        return self.time_scale.convert_risks([risk], self.time_scale.times).ravel()

    def run_model(self, features: Dataset, progress: Progress | None = None) -> Predictions:
        """Return the model's own predictions, before the threshold, costs and rule filter."""
        model, progress, row_count = self.model, progress or Progress(), len(features)
        assert isinstance(model, Classifier)
        probabilities, classes = [], []
        for start in range(0, max(row_count, 1), _BLOCK_ROW_COUNT):
            progress.report(start / max(row_count, 1))
            block = features.take(slice(start, start + _BLOCK_ROW_COUNT))
            probabilities.append(model.predict_proba(block))
            classes.append(model.predict_classes(block, probabilities[-1]))
        rule_indices = None
        if self.filtered_rules is not None and isinstance(model.rules, DisjointRuleSet):
            rule_indices = model.rules.assign_rows(features)
        return Predictions(
            ClassOutcome.from_unknown(self.outcome, self.decision.event, row_count),
            np.concatenate(classes),
            np.concatenate(probabilities),
            rule_indices=rule_indices,
        )

    def apply_decision(self, predictions: Predictions) -> Predictions:
        """Apply the threshold or costs, then the rule filter, to the output of `run_model`."""
        classes = self.decision.predict_classes(predictions.probabilities, predictions.predicted)
        if self.filtered_rules and predictions.rule_indices is not None:
            is_filtered = np.isin(predictions.rule_indices, (*self.filtered_rules, NO_RULE))
            classes = np.where(is_filtered, UNCLASSIFIED, classes)
        return replace(predictions, predicted=classes)
