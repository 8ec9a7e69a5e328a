"""Saved models: versioned JSON that holds rules, counts and steps, and no patient's row."""

from __future__ import annotations

import json
import math
import os
from dataclasses import replace
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from cardiorules.data.anonymity import MIN_PATIENT_COUNT
from cardiorules.errors import UserError
from cardiorules.evaluation.curves import CalibrationCurve
from cardiorules.evaluation.decision import Decision
from cardiorules.evaluation.estimates import Estimate
from cardiorules.io.atomic_write import write_new_file
from cardiorules.models.base import Classifier, Method, Serializable
from cardiorules.models.registry import METHODS
from cardiorules.models.value_distribution import restore_distribution
from cardiorules.prediction.calibration import RiskCalibration, has_raw_risks
from cardiorules.prediction.cohort_profile import CohortProfile
from cardiorules.prediction.effect_directions import EffectDirection
from cardiorules.prediction.input_field import InputField
from cardiorules.prediction.pipeline import FittedPipeline
from cardiorules.prediction.predictor import Predictor, ValidationSummary
from cardiorules.prediction.time_scale import TimeScale
from cardiorules.prediction.unknown_values import infer_patient_distribution
from cardiorules.preprocessing.transform import Transform, restore_attribute, to_attribute_record
from cardiorules.records.base import (
    CHECKSUM_KEY,
    Payload,
    Record,
    RecordError,
    check_range,
    compute_checksum,
    decode_record,
    encode_json_incrementally,
    encode_record,
    migrate_payload,
    to_array,
    verify_checksum,
)
from cardiorules.records.model_file import (
    FIRST_CHECKSUM_VERSION,
    MODEL_FORMAT,
    MODEL_MIGRATIONS,
    MODEL_VERSION,
    DecisionRecord,
    ModelFileRecord,
    ModelHeaderRecord,
    ValidationRecord,
)
from cardiorules.rules.statistics import Verdict
from cardiorules.stats.inference import EstimateArray

MODEL_SUFFIX = ".json"


def get_save_error(method: Method) -> str | None:
    if not method.predicts:
        return f"{method.title} lists rules and makes no predictions, so there is no model to save."
    if method.restore is None:
        reason = "has no saved form" if method.has_rules else "is made of patients’ own rows"
        return f"This {method.noun} {reason}, so it cannot be saved."
    return None


def list_calibration_bins(
    predictor: Predictor,
) -> tuple[tuple[float, float, float, float, float], ...]:
    """Return the bins of `predictor.calibration` that are large enough to describe no patient."""
    if (curve := predictor.calibration) is None:
        return ()
    bins = np.column_stack([curve.predicted, *curve.observed, curve.row_counts])
    bins = bins[np.isfinite(bins).all(axis=1) & (curve.row_counts >= MIN_PATIENT_COUNT)]
    bins[:, :-1] = bins[:, :-1].clip(0, 1)
    return tuple(map(tuple, bins.tolist()))


def save_model(predictor: Predictor, path: str | os.PathLike[str]) -> Path:
    model, pipeline, decision = predictor.model, predictor.pipeline, predictor.pipeline.decision
    if not isinstance(model, Serializable):
        raise UserError(get_save_error(predictor.method))
    record = ModelFileRecord(
        format=MODEL_FORMAT,
        version=MODEL_VERSION,
        method=predictor.method.name,
        outcome=to_attribute_record(predictor.outcome),
        class_priors=pipeline.class_prior.tolist(),
        decision=DecisionRecord(
            decision.event,
            decision.threshold,
            None if decision.costs is None else list(map(list, decision.costs)),
        ),
        validation=_to_validation_record(predictor.validation),
        inputs={field.name: field.to_record() for field in predictor.inputs},
        transform=pipeline.transform.to_record(),
        filtered_rule_indices=pipeline.filtered_rules or (),
        model=model.to_record(),
        calibration_bins=list_calibration_bins(predictor),
        time_scale=pipeline.time_scale.to_record() if pipeline.time_scale else None,
        value_distribution=None
        if pipeline.value_distribution is None or model.get_value_distribution() is not None
        else pipeline.value_distribution.to_record(),
        recalibration=pipeline.recalibration.to_record() if pipeline.recalibration else None,
        profile=predictor.profile.to_record() if predictor.profile else None,
        risk_calibration=pipeline.risk_calibration.to_record()
        if pipeline.risk_calibration
        else None,
        effect_directions=None
        if predictor.effect_directions is None
        else sorted(predictor.effect_directions),
    )
    payload = encode_record(record)
    payload[CHECKSUM_KEY] = compute_checksum(payload)
    encoder = json.JSONEncoder(ensure_ascii=False, allow_nan=False)
    entries = (
        f"{json.dumps(key)}: {encode_json_incrementally(encoder, value)}"
        for key, value in payload.items()
    )
    return write_new_file(path, "{\n" + ",\n".join(entries) + "\n}\n")


def load_model(path: str | os.PathLike[str]) -> Predictor:
    """Read the model file at `path`, raising `UserError` if it is unreadable, newer or damaged."""
    path = Path(path)
    try:
        # Other threads can take the GIL during a Python callback, but not inside the C parser.
        payload = json.loads(path.read_bytes(), parse_float=lambda text: float(text))
    except OSError as error:
        raise UserError(f"“{path}” could not be opened: {error.strerror}.") from error
    except (ValueError, RecursionError):
        payload = None
    if not isinstance(payload, dict) or payload.get("format") != MODEL_FORMAT:
        raise UserError(f"“{path.name}” is not a CardioRules model, or has been cut short.")
    try:
        # Raises UnicodeEncodeError for a lone surrogate, which `json.loads` accepts.
        msgspec.json.encode(payload)
        header = decode_record(payload, ModelHeaderRecord)
        if header.version <= MODEL_VERSION and header.method in METHODS:
            stored, computed = payload.pop(CHECKSUM_KEY, None), compute_checksum(payload)
            payload = migrate_payload(payload, header.version, MODEL_MIGRATIONS)
            # Restoring comes first: its error names the damaged field, and the checksum's cannot.
            predictor = _restore_predictor(payload, METHODS[header.method])
            if header.version >= FIRST_CHECKSUM_VERSION or stored is not None:
                verify_checksum(stored, computed)
            return predictor
    except (LookupError, OverflowError, RecursionError, TypeError, ValueError) as error:
        raise UserError(
            f"“{path.name}” is damaged. Save the model again, or ask for a new copy. "
            f"Details: {str(error).rstrip('.')}."
        ) from error
    raise UserError(
        f"“{path.name}” was saved by a newer version of CardioRules (model format "
        f"{header.version}, method {header.method}). Update CardioRules to open it."
    )


def _restore_predictor(payload: Payload, method: Method) -> Predictor:
    if method.restore is None or method.record_type is None:
        raise RecordError.from_field("method", f"Method {method.name!r} has no stored form")
    file_type: Any = ModelFileRecord
    record: ModelFileRecord[Record] = decode_record(payload, file_type[method.record_type])
    transform = Transform.from_record(record.transform)
    if missing_names := [
        attribute.name
        for attribute in transform.input_schema
        if attribute.name not in record.inputs
    ]:
        raise RecordError.from_field("inputs", f"Missing entries for {missing_names}")
    model = method.restore(record.model, transform.output_schema)
    class_count, rule_count = len(record.outcome.values), len(model.rules)
    pipeline = FittedPipeline(
        transform=transform,
        time_scale=TimeScale.from_record(record.time_scale) if record.time_scale else None,
        model=model,
        decision=_restore_decision(record.decision, class_count),
        outcome=restore_attribute(record.outcome),
        class_prior=to_array(record.class_priors, (class_count,), "class_shares"),
        filtered_rules=tuple(
            check_range(i, rule_count, "filtered_out") for i in record.filtered_rule_indices
        )
        or None,
        value_distribution=restore_distribution(
            record.value_distribution, transform.output_schema, "value_distribution"
        )
        or infer_patient_distribution(model, transform.output_schema),
        recalibration=None
        if record.recalibration is None
        else RiskCalibration.from_record(record.recalibration, class_count),
        risk_calibration=None
        if record.risk_calibration is None
        else RiskCalibration.from_record(record.risk_calibration, class_count),
    )
    inputs = tuple(
        InputField.from_record(record.inputs[attribute.name], attribute)
        for attribute in transform.input_schema
    )
    predictor = Predictor(
        method,
        inputs,
        pipeline,
        replace(
            _restore_validation(record.validation, rule_count),
            caveats=_list_caveats(record, method, model),
        ),
        _restore_calibration_curve(record),
        profile=None if record.profile is None else CohortProfile.from_record(record.profile),
        effect_directions=None
        if record.effect_directions is None
        else frozenset(map(EffectDirection._make, record.effect_directions)),
    )
    probabilities = pipeline.run_model(transform.apply(predictor.blank_patient)).probabilities
    if (actual := probabilities.shape[1]) != class_count:
        problem = f"Expected the model's {actual} classes, got {class_count}"
        raise RecordError.from_field("outcome.values", problem)
    return predictor


def _restore_calibration_curve(record: ModelFileRecord[Record]) -> CalibrationCurve | None:
    if not record.calibration_bins:
        return None
    predicted, observed, low, high, row_counts = np.array(record.calibration_bins).T
    return CalibrationCurve(predicted, EstimateArray(observed, low, high), row_counts)


def _list_caveats(
    record: ModelFileRecord[Record], method: Method, model: Classifier
) -> tuple[str, ...]:
    """Return the advice to refit, for a model without calibration whose risks are raw."""
    if record.risk_calibration is not None or record.recalibration is not None:
        return ()
    if record.validation.undersampled:
        problem = "was grown on undersampled rows, so its risks are not patients’ chances"
    elif has_raw_risks(method, model):
        problem = "gives raw training frequencies as risks, which are too extreme"
    else:
        return ()
    return (
        f"This model from an earlier version {problem}. To refit it with calibrated risks, run "
        "the study again and save the model.",
    )


def _restore_decision(record: DecisionRecord, class_count: int) -> Decision:
    shape = (class_count, class_count)
    costs = None if record.costs is None else to_array(record.costs, shape, "decision.costs")
    return Decision(
        None if record.event is None else check_range(record.event, class_count, "decision.event"),
        record.threshold,
        None if costs is None else tuple(map(tuple, costs.tolist())),
    )


def _to_validation_record(validation: ValidationSummary) -> ValidationRecord:
    return ValidationRecord(
        test=validation.test,
        train_row_count=validation.train_row_count,
        test_row_count=validation.test_row_count,
        rows_per_patient=validation.rows_per_patient,
        scores={
            name: [None if math.isnan(x) else x for x in (score.value, score.low, score.high)]
            for name, score in validation.scores.items()
        },
        verdicts=[verdict.value for verdict in validation.verdicts],
        higher_risk=tuple(validation.higher_risk),
        threshold_moved=validation.threshold_moved,
        step_descriptions=validation.step_descriptions,
        undersampled=validation.undersampled,
        best_of=validation.best_of,
        recalibration_row_count=validation.recalibration_row_count,
        refit_ranges=tuple(validation.refit_ranges),
    )


def _restore_validation(record: ValidationRecord, rule_count: int) -> ValidationSummary:
    if (lengths := (len(record.verdicts), len(record.higher_risk))) not in (
        (0, 0),
        (rule_count, rule_count),
    ):
        problem = f"Expected 0 or {rule_count} each of `verdicts` and `higher_risk`, got {lengths}"
        raise RecordError.from_field("validation", problem)
    return ValidationSummary(
        record.test,
        record.train_row_count,
        record.test_row_count,
        record.rows_per_patient,
        {name: Estimate(*np.array(x, float).tolist()) for name, x in record.scores.items()},
        tuple(map(Verdict, record.verdicts)),
        record.higher_risk,
        record.threshold_moved,
        record.step_descriptions,
        record.undersampled,
        record.best_of,
        record.refit_ranges,
        recalibration_row_count=record.recalibration_row_count,
    )
