"""One-versus-rest metrics of a confusion matrix."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from cardiorules.arrays import FloatArray, IntArray
from cardiorules.stats.inference import compute_ratio

CellWeights = tuple[int, int, int, int]
"""The coefficients of TP, FN, FP and TN."""


@dataclass(frozen=True)
class ClassMetric:
    title: str
    explanation: str
    numerator: CellWeights
    denominator: CellWeights

    def compute(self, confusion: IntArray | FloatArray) -> FloatArray:
        """Return the metric for each class; NaN where its denominator is zero."""
        counts = count_one_vs_rest(confusion)
        return compute_ratio(np.dot(self.numerator, counts), np.dot(self.denominator, counts))


def count_one_vs_rest(confusion: IntArray | FloatArray) -> FloatArray:
    """Return a matrix with rows TP, FN, FP and TN, and one column per class."""
    tp = confusion.diagonal()
    fn, fp = confusion.sum(axis=0) - tp, confusion.sum(axis=1) - tp
    return np.stack([tp, fn, fp, confusion.sum() - tp - fn - fp]).astype(np.float64)


_RECALL_EXPLANATION = "Of the patients who have it, the share that the model found: TP / (TP + FN)."
_PRECISION_EXPLANATION = "Of the patients said to have it, the share who do: TP / (TP + FP)."

SENSITIVITY = ClassMetric("Sensitivity", _RECALL_EXPLANATION, (1, 0, 0, 0), (1, 1, 0, 0))
SPECIFICITY = ClassMetric(
    "Specificity",
    "Of the patients who do not have it, the share that the model cleared: TN / (TN + FP).",
    (0, 0, 0, 1),
    (0, 0, 1, 1),
)
PPV = ClassMetric("Positive predictive value", _PRECISION_EXPLANATION, (1, 0, 0, 0), (1, 0, 1, 0))
NPV = ClassMetric(
    "Negative predictive value",
    "Of the patients that the model cleared, the share who do not have it: TN / (TN + FN).",
    (0, 0, 0, 1),
    (0, 1, 0, 1),
)
F_MEASURE = ClassMetric(
    "F-Measure",
    "The harmonic mean of precision and sensitivity: 2 TP / (2 TP + FP + FN).",
    (2, 0, 0, 0),
    (2, 1, 1, 0),
)

# The thesis shows sensitivity under all three of its names.
CLASS_METRICS = {
    "tp_rate": ClassMetric(
        "TP-Rate", _RECALL_EXPLANATION, SENSITIVITY.numerator, SENSITIVITY.denominator
    ),
    "fp_rate": ClassMetric(
        "FP-Rate",
        "Of the patients who do not have it, the share said to have it: FP / (FP + TN).",
        (0, 0, 1, 0),
        SPECIFICITY.denominator,
    ),
    "precision": ClassMetric("Precision", _PRECISION_EXPLANATION, PPV.numerator, PPV.denominator),
    "recall": ClassMetric(
        "Recall", _RECALL_EXPLANATION, SENSITIVITY.numerator, SENSITIVITY.denominator
    ),
    "f_measure": F_MEASURE,
    "sensitivity": SENSITIVITY,
    "specificity": SPECIFICITY,
}
