"""Stored form of a model file, around the record of the fitted model itself."""

from typing import Annotated, Generic, Literal

from msgspec import Meta, field

from cardiorules.records.base import (
    Finite,
    Migrations,
    NonNegative,
    Payload,
    Probability,
    Record,
    RecordT,
)
from cardiorules.records.calibration import RiskCalibrationRecord
from cardiorules.records.cohort_profile import ColumnSummaryRecord, EndpointRecord
from cardiorules.records.models import ValueDistributionRecord
from cardiorules.records.survival import TimeScaleRecord

MODEL_FORMAT = "cardiorules-model"
MODEL_VERSION = 2
FIRST_CHECKSUM_VERSION = 2


def _migrate_format_1(payload: Payload) -> Payload:
    """Raise the version. The default of each key added in format 2 describes a format 1 model."""
    return payload | {"version": 2}


MODEL_MIGRATIONS: Migrations = {1: _migrate_format_1}
"""One entry for each version below `MODEL_VERSION`."""


class ConventionsRecord(Record, omit_defaults=True):
    """How an input column was read, and the limits of a possible value."""

    missing_tokens: tuple[str, ...] = ()
    decimal: Literal[".", ","] = "."
    day_first: bool | None = None
    unit: str = ""
    low: Finite | None = None
    high: Finite | None = None
    typical_value: Annotated[float, Meta(gt=0)] | None = None
    is_flag: bool = False


class AttributeRecord(Record, omit_defaults=True):
    """A column's name and type, with a nominal column's labels and their meanings."""

    name: str
    type: Literal["nominal", "numeric", "date", "text"] = field(name="kind")
    values: tuple[str, ...] = ()
    meanings: tuple[str, ...] = ()
    label: str = ""
    conventions: ConventionsRecord | None = None
    unit: str = ""
    value_labels: tuple[tuple[str, str], ...] = ()

    def __post_init__(self) -> None:
        if len(set(self.values)) < len(self.values):
            raise ValueError("Expected distinct `values`")


class TransformRecord(Record):
    """The preprocessing. Each step is the payload of a record in `records.steps`."""

    input_schema: list[AttributeRecord] = field(name="inputs")
    fixed_steps: list[Payload] = field(name="fixed")
    learned_steps: list[Payload] = field(name="learned")
    output_schema: list[AttributeRecord] = field(name="schema")


class InputFieldRecord(Record):
    """What the training rows showed about one input column."""

    quantiles: tuple[Finite, ...] = field(name="landmarks")
    step: Annotated[float, Meta(ge=1e-9, le=1e9)]
    unseen_labels: tuple[str, ...] = field(name="unseen")
    is_modifiable: bool = field(name="changeable")


class DecisionRecord(Record):
    """The rule from probabilities to a class. `costs` is indexed [true][predicted]."""

    event: int | None
    threshold: Finite | None
    costs: list[list[Finite]] | None


class ValidationRecord(Record):
    """How the model was trained and tested."""

    test: str
    train_row_count: int = field(name="training_rows")
    test_row_count: int = field(name="test_rows")
    rows_per_patient: Annotated[float, Meta(ge=1e-9, le=1e9)]
    scores: dict[str, Annotated[list[float | None], Meta(min_length=3, max_length=3)]]
    """Each metric's value and confidence limits; None where undefined."""
    verdicts: list[Literal["holds", "not confirmed", "too few patients"]]
    higher_risk: tuple[bool, ...]
    threshold_moved: bool
    step_descriptions: tuple[str, ...] = field(name="steps")
    undersampled: bool
    best_of: int
    refit_ranges: tuple[tuple[Probability, Probability, Probability], ...] = ()
    recalibration_row_count: int = field(name="recalibration_rows", default=0)


class CohortProfileRecord(Record):
    """The fields of `prediction.cohort_profile.CohortProfile`."""

    outcome_source: TransformRecord
    endpoints: Annotated[list[EndpointRecord], Meta(max_length=2)]
    has_prevalent_cases: bool
    summaries: list[tuple[AttributeRecord, ColumnSummaryRecord]]


class ModelHeaderRecord(Record):
    """The keys that every version has, which select the migrations and the model's record type."""

    format: str
    version: Annotated[int, Meta(ge=1)]
    method: str


class ModelFileRecord(ModelHeaderRecord, Generic[RecordT]):
    """A whole model file. The type parameter is the method's `record_type`."""

    outcome: AttributeRecord
    class_priors: list[Probability] = field(name="class_shares")
    decision: DecisionRecord
    validation: ValidationRecord
    inputs: dict[str, InputFieldRecord]
    transform: TransformRecord = field(name="preparation")
    filtered_rule_indices: tuple[int, ...] = field(name="filtered_out")
    model: RecordT
    risk_calibration: RiskCalibrationRecord | None = None
    recalibration: RiskCalibrationRecord | None = None
    """Set for a copy whose risks were fitted to another cohort."""
    profile: CohortProfileRecord | None = field(name="cohort", default=None)
    value_distribution: ValueDistributionRecord | None = None
    """For a model that has none of its own. Without either, one is estimated from its counts."""
    effect_directions: list[tuple[str, int, str, str]] | None = None
    """Each is an input, a class index, the safer value and the riskier value."""
    time_scale: TimeScaleRecord | None = None
    """Set for a time-to-event model, whose risks are by its horizon."""
    calibration_bins: tuple[
        tuple[Probability, Probability, Probability, Probability, NonNegative], ...
    ] = ()
    """For a model without counts: each bin's predicted risk, observed risk, limits and size."""
