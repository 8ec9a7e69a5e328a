"""Each attribute's effect in an additive model, summarized over its training rows."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from cardiorules.arrays import FloatArray
from cardiorules.data.column import Column
from cardiorules.models.additive_model import AdditiveModel, Shape
from cardiorules.study.result import RunResult, StudyResult


class Effect(NamedTuple):
    class_code: int
    column: Column
    """The training values."""
    shape: Shape
    spread: float
    """The standard deviation of the effect over the training rows, in log odds."""

    @property
    def points(self) -> tuple[list[float] | list[str], FloatArray]:
        """The knots or the labels seen in training, and the effect at each."""
        if self.shape.knots is not None:
            return self.shape.knots.tolist(), self.shape.values
        codes = np.flatnonzero(self.column.level_counts[: len(self.shape.values)])
        return self.column.levels[codes].tolist(), self.shape.values[codes]


def list_effects(result: StudyResult, run: RunResult) -> list[Effect]:
    """Return the effects on the event, or on every class if none is, strongest first."""
    model = run.model
    if not isinstance(model, AdditiveModel):
        return []
    train = run.final.pipeline.transform.apply_learned_steps(result.get_final_split(run)[0])
    data = train.predictors
    effects = [
        Effect(code, data[shape.attribute], shape, float(shape.evaluate(data).std()))
        for code, log_odds in model.log_odds.items()
        if code == run.event or run.event not in model.log_odds
        for shape in log_odds.effects
    ]
    return sorted(effects, key=lambda effect: -effect.spread)
