"""The concordance of predicted risks with censored times, and each row's influence on it."""

from __future__ import annotations

import numpy as np

from cardiorules.arrays import FloatArray
from cardiorules.data.survival_outcome import SurvivalOutcome
from cardiorules.evaluation.predictions import Predictions
from cardiorules.stats.concordance import Concordance, compute_uno_weights
from cardiorules.stats.survival import COMPETING, EVENT


def measure_concordance(
    predictions: Predictions, *, is_truncated: bool
) -> tuple[float, FloatArray]:
    """Return Harrell's C, or Uno's up to the horizon if `is_truncated`, with its influence values.

    A patient with the competing event is known never to have the event (Wolbers and others, 2009).
    """
    outcome = predictions.outcome
    assert isinstance(outcome, SurvivalOutcome)
    concordance = Concordance.from_rows(
        np.where(outcome.causes == COMPETING, np.inf, outcome.times),
        outcome.causes == EVENT,
        predictions.risks,
        outcome.remove_censoring_weights(predictions.weights),
        compute_uno_weights(outcome.times, outcome.causes, outcome.horizon)
        if is_truncated and len(outcome)
        else None,
    )
    return concordance.value, concordance.compute_influence()
