"""A deployable model: its pipeline, inputs and validation, without the study's rows."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from cardiorules.data.dataset import Dataset
from cardiorules.data.schema import Attribute
from cardiorules.evaluation.curves import CalibrationCurve
from cardiorules.evaluation.estimates import Estimate
from cardiorules.models.base import Classifier, Method
from cardiorules.prediction.cohort_profile import CohortProfile
from cardiorules.prediction.effect_directions import EffectDirection
from cardiorules.prediction.input_field import InputField
from cardiorules.prediction.pipeline import FittedPipeline
from cardiorules.rules.statistics import Verdict


@dataclass(frozen=True)
class ValidationSummary:
    """How the model was trained and tested."""

    test: str
    train_row_count: int
    test_row_count: int
    rows_per_patient: float
    scores: Mapping[str, Estimate]
    verdicts: Sequence[Verdict]
    """One for each rule, or none if the rules were not tested on unseen rows."""
    higher_risk: Sequence[bool]
    """For each verdict, whether the rule's risk is above that of the other rows."""
    threshold_moved: bool
    step_descriptions: tuple[str, ...]
    """The description of each preprocessing step, including any subgroup filter."""
    undersampled: bool
    best_of: int
    """The number of runs from which it was selected by test accuracy; 1 if not selected."""
    refit_ranges: Sequence[tuple[float, float, float]] = ()
    """Ascending risks, each with the limits of 95% of the risks that refits gave those patients."""
    caveats: tuple[str, ...] = ()
    """The warnings to display with every predicted risk."""
    recalibration_row_count: int = 0
    """The size of the other cohort to which the risks were recalibrated, if any."""


@dataclass(frozen=True, eq=False)
class Predictor:
    """A pipeline with what a user needs in order to apply it: its inputs and its validation."""

    method: Method
    inputs: tuple[InputField, ...]
    pipeline: FittedPipeline
    validation: ValidationSummary
    calibration: CalibrationCurve | None = None
    """Gives the interval of a risk when the model has no training counts."""
    effect_directions: frozenset[EffectDirection] | None = None
    """The directions that a what-if may show. None for a format 1 model, which shows none."""
    profile: CohortProfile | None = None
    """What an external validation needs. None for a format 1 model."""

    @property
    def model(self) -> Classifier:
        assert isinstance(self.pipeline.model, Classifier)
        return self.pipeline.model

    @property
    def outcome(self) -> Attribute:
        return self.pipeline.outcome

    @property
    def blank_patient(self) -> Dataset:
        return Dataset(tuple(field.make_column([None]) for field in self.inputs), 1)
