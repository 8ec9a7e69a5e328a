"""The map from a model's own probabilities to the risks that are given to patients."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from cardiorules.arrays import FloatArray
from cardiorules.data.dataset import Dataset
from cardiorules.models.base import Classifier, Explainable, Method
from cardiorules.models.forest.model import DescriptiveForest
from cardiorules.models.tree.tree import Tree
from cardiorules.records.base import to_array
from cardiorules.records.calibration import RiskCalibrationRecord
from cardiorules.stats.inference import compute_wilson_interval

MIN_RISK = 0.001


@dataclass(frozen=True, eq=False)
class RiskCalibration:
    """Shrinkage, then softmax(slope × log p + intercepts). It never changes a predicted class."""

    intercepts: FloatArray
    class_weights: FloatArray
    """The relative weight of one training row of each class, corrected for undersampling."""
    slope: float = 1.0
    shrinkage: float = 0.0
    """The weight of the prior in `predict_shrunk`; 0 keeps the model's own probabilities."""
    efficiency: float = 1.0
    """The effective number of rows per row, below 1 where weights vary within a class."""

    @classmethod
    def from_record(cls, record: RiskCalibrationRecord, class_count: int) -> RiskCalibration:
        return cls(
            to_array(record.intercepts, (class_count,), "risk_calibration.intercepts"),
            to_array(record.class_weights, (class_count,), "risk_calibration.class_weights"),
            record.slope,
            record.shrinkage,
            record.efficiency,
        )

    def to_record(self) -> RiskCalibrationRecord:
        return RiskCalibrationRecord(
            intercepts=self.intercepts.tolist(),
            class_weights=self.class_weights.tolist(),
            slope=self.slope,
            shrinkage=self.shrinkage,
            efficiency=self.efficiency,
        )

    @property
    def changes_risks(self) -> bool:
        return self.slope != 1 or self.shrinkage > 0 or bool(self.intercepts.any())

    @property
    def changes_intervals(self) -> bool:
        """Whether a risk's interval differs from that of the observed rate of training rows."""
        return self.changes_risks or self.efficiency < 1 or bool(np.ptp(self.class_weights) > 0)

    def predict_proba(
        self, model: Classifier, features: Dataset, probabilities: FloatArray
    ) -> FloatArray:
        """Return the calibrated form of `probabilities`, the output of `model` on `features`."""
        if self.shrinkage:
            shrunk = predict_shrunk(model, features, self.shrinkage)
            probabilities = np.where(np.isnan(probabilities), np.nan, shrunk)
        return self.rescale(probabilities)

    def rescale(self, probabilities: FloatArray) -> FloatArray:
        """Apply `slope` and `intercepts`, and keep every probability away from 0 and 1."""
        if self.changes_risks:
            probabilities = compute_softmax(
                self.slope * compute_log(probabilities) + self.intercepts
            )
        floor = min(MIN_RISK, 0.5 / probabilities.shape[1])
        deficit = np.maximum(floor - probabilities, 0).sum(axis=1, keepdims=True)
        surplus = np.maximum(probabilities - floor, 0)
        reduction = deficit * surplus / surplus.sum(axis=1, keepdims=True)
        return np.asarray(np.maximum(probabilities, floor) - reduction)

    def rescale_event_risks(self, risks: FloatArray, event: int) -> FloatArray:
        """Apply `rescale` to `risks` of `event`, sharing the rest equally among other classes."""
        class_count = len(self.intercepts)
        others = (1 - risks[:, None]) / (class_count - 1)
        probabilities = np.where(np.arange(class_count) == event, risks[:, None], others)
        return self.rescale(probabilities)[:, event]

    def estimate_interval(
        self, risk: float, patient_counts: FloatArray, target_class: int
    ) -> tuple[float, float]:
        """Return Wilson's interval around `risk`, from unweighted `patient_counts` by class.

        It is computed at the odds of the training sample, and converted to the population's.
        """
        is_other = np.arange(len(patient_counts)) != target_class
        other_weight = np.average(
            self.class_weights[is_other], weights=patient_counts[is_other] + 0.5
        )
        odds_ratio = float(self.class_weights[target_class] / other_weight)
        size = self.efficiency * float(patient_counts.sum())
        sample_risk = risk / (risk + odds_ratio * (1 - risk))
        low, high = (
            float(odds_ratio * bound / (odds_ratio * bound + (1 - bound)))
            for bound in compute_wilson_interval(sample_risk * size, size)[1:]
        )
        return low, high


def has_raw_risks(method: Method, model: Classifier) -> bool:
    """Return whether the probabilities of `model` are frequencies in its own training rows."""
    if isinstance(model, Tree):
        return method.is_majority_tree or model.votes is not None
    return isinstance(model, DescriptiveForest)


def predict_shrunk(model: Classifier, features: Dataset, shrinkage: float) -> FloatArray:
    """Return probabilities with a prior worth `shrinkage` rows.

    A tree's node is shrunk towards its parent, and any other model towards equal probabilities.
    """
    if isinstance(model, Tree):
        shrunk = replace(model, node_probabilities=shrink_nodes(model, shrinkage))
        return shrunk.predict_proba(features)
    probabilities = model.predict_proba(features)
    if not isinstance(model, Explainable):
        return probabilities
    sizes = model.get_class_counts(features).sum(axis=1, keepdims=True)
    return np.asarray(
        (sizes * probabilities + shrinkage / probabilities.shape[1]) / (sizes + shrinkage)
    )


def compute_log(probabilities: FloatArray) -> FloatArray:
    """Return the logarithm of `probabilities`, which stays finite at 0."""
    return np.log(np.maximum(probabilities, 1e-6))


def compute_softmax(scores: FloatArray) -> FloatArray:
    exponentials = np.exp(scores - scores.max(axis=1, keepdims=True))
    return np.asarray(exponentials / exponentials.sum(axis=1, keepdims=True))


def shrink_nodes(tree: Tree, shrinkage: float) -> FloatArray:
    """Return each node's m-estimate, whose prior is the m-estimate of its parent."""
    totals = tree.weights.sum(axis=1, keepdims=True)
    sizes = tree.counts.sum(axis=1, keepdims=True) * (totals > 0)
    counts = sizes * tree.weights / np.where(totals > 0, totals, 1)
    probabilities = (counts + 0.5) / (sizes + 0.5 * counts.shape[1])
    order = np.argsort(tree.depths, kind="stable")
    for nodes in np.split(order, np.flatnonzero(np.diff(tree.depths[order])) + 1)[1:]:
        prior = shrinkage * probabilities[tree.parents[nodes]]
        probabilities[nodes] = (counts[nodes] + prior) / (sizes[nodes] + shrinkage)
    return np.asarray(probabilities)
