"""Conversion of class probabilities to predicted classes."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from cardiorules.arrays import FloatArray, IntArray
from cardiorules.evaluation.predictions import UNCLASSIFIED

CostMatrix = tuple[tuple[float, ...], ...]
"""Misclassification costs, indexed [true class][predicted class]."""

# Absorbs rounding error in `risk >= threshold`.
_THRESHOLD_TOLERANCE = 1e-12


def compute_cost_threshold(miss_cost: float) -> float:
    """Return the lowest risk at which predicting the event minimizes the expected cost."""
    return 1 / (1 + miss_cost)


@dataclass(frozen=True)
class Decision:
    """A decision rule. Without `threshold` and `costs`, the model's own class is kept."""

    event: int | None = None
    threshold: float | None = None
    """The event is predicted from this risk upwards."""
    costs: CostMatrix | None = None
    """The class of least expected cost is predicted."""

    def predict_classes(self, probabilities: FloatArray, default_classes: IntArray) -> IntArray:
        if self.threshold is not None and self.event is not None:
            non_events = np.delete(np.arange(probabilities.shape[1]), self.event)
            best_non_event = (
                non_events[0]
                if len(non_events) == 1
                else non_events[probabilities[:, non_events].argmax(axis=1)]
            )
            classes = np.where(
                probabilities[:, self.event] >= self.threshold - _THRESHOLD_TOLERANCE,
                self.event,
                best_non_event,
            )
        elif self.costs is not None:
            classes = (probabilities @ np.array(self.costs)).argmin(axis=1)
        else:
            return default_classes
        return np.where(default_classes == UNCLASSIFIED, UNCLASSIFIED, classes)
