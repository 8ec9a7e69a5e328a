"""Sentences on the patients and classes that a model's predictions do not cover."""

from __future__ import annotations

from collections.abc import Iterable

import numpy as np

from cardiorules.data.notice import format_list
from cardiorules.evaluation.predictions import Predictions

UNCLASSIFIED_SCORES_NOTE = (
    "Unclassified rows count as wrong in accuracy, and are left out of the other scores."
)


def describe_unclassified_rows(predictions: Predictions | None) -> str:
    """Return the note for a figure that omits unclassified rows; "" if there are none."""
    count = 0 if predictions is None else predictions.unclassified
    return f"Unclassified rows ({count:,}) are left out." if count else ""


def has_unclassified_rows(predictions: Iterable[Predictions | None]) -> bool:
    return any(item is not None and item.unclassified for item in predictions)


def describe_unpredicted_classes(predictions: Predictions) -> str:
    """Name the classes that occur in the test rows and are never predicted; "" if none."""
    outcome = predictions.outcome
    is_unpredicted = (outcome.level_counts > 0) & (predictions.confusion_matrix.sum(axis=1) == 0)
    names = [
        outcome.attribute.format_equality(outcome.attribute.values[code])
        for code in np.flatnonzero(is_unpredicted)
    ]
    return f"It never predicts {format_list(names)}." if names else ""
