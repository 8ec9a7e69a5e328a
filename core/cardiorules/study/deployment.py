"""Extracting from a study's result the model that is saved and applied to new patients."""

from __future__ import annotations

from dataclasses import replace

from cardiorules.arrays import IntArray
from cardiorules.data.dataset import Dataset
from cardiorules.errors import UserError
from cardiorules.evaluation.curves import CalibrationCurve, RiskDistribution
from cardiorules.evaluation.splitters import count_patients
from cardiorules.evaluation.subgroups import find_default_columns
from cardiorules.models.base import Classifier, Explainable
from cardiorules.prediction.calibration import RiskCalibration
from cardiorules.prediction.cohort_profile import CohortProfile, summarize_column
from cardiorules.prediction.effect_directions import find_effect_directions
from cardiorules.prediction.input_field import InputField
from cardiorules.prediction.predictor import Predictor, ValidationSummary
from cardiorules.prediction.unknown_values import fit_patient_distribution
from cardiorules.preprocessing.anonymization import restrict_labels
from cardiorules.preprocessing.follow_up import fit_censoring_weights, to_class_cohort
from cardiorules.preprocessing.prepare import PreparedData
from cardiorules.preprocessing.transform import Transform
from cardiorules.study.fitting import fit_time_scale
from cardiorules.study.result import RunResult, StudyResult
from cardiorules.study.risk_calibration import fit_risk_calibration


def build_predictor(result: StudyResult, run: RunResult | None = None) -> Predictor:
    """Return the final model of `run`, by default the first run, without the study's rows."""
    run = run or result.runs[0]
    # The first run is the default, so it was not selected for its accuracy even if it is the best.
    best_of = len(result.runs) if run.number > 1 and run is result.best_run else 1
    model, pipeline, config = run.model, run.final.pipeline, result.config
    if not isinstance(model, Classifier):
        raise UserError(f"{result.method.title} lists rules and makes no predictions.")
    transform = pipeline.transform.select_outputs(
        model.get_used_attributes(pipeline.transform.output_schema)
    )
    train = fit_censoring_weights(result.get_final_split(run)[0])
    train_indices = train.row_indices
    assert train_indices is not None
    data, rule_tests = result.prepared.data, run.rule_tests
    features = pipeline.transform.apply_learned_steps(train).select(
        attribute.name for attribute in pipeline.transform.output_schema
    )
    # A model that was fitted on times counts its censored rows too.
    is_timed = result.method.uses_times and config.preprocessing.undersample is None
    model_rows = features if is_timed else to_class_cohort(features)
    calibration = fit_risk_calibration(model, model_rows, config, run.seed)
    pipeline = fit_time_scale(replace(pipeline, risk_calibration=calibration), features)
    distribution = fit_patient_distribution(model, features.predictors)
    pipeline = replace(pipeline, value_distribution=distribution)
    inputs = tuple(
        restrict_labels(data[a.name], a).take(train_indices) for a in transform.input_schema
    )
    input_cohort = replace(train, predictors=Dataset(inputs, len(train), weights=train.weights))
    return Predictor(
        result.method,
        # The transform's attributes hold the conventions, which identify impossible values.
        tuple(
            replace(InputField.from_column(column), attribute=attribute)
            for column, attribute in zip(inputs, transform.input_schema, strict=True)
        ),
        replace(pipeline, transform=transform, selection=None),
        ValidationSummary(
            config.validation.test if run.scored_splits[0].is_held_out else "training",
            run.final.train_row_count,
            run.test_row_count,
            len(result.cohort) / count_patients(result.cohort),
            run.scores,
            rule_tests.verdicts if rule_tests else (),
            (run.rules.train.risk_direction > 0).tolist() if rule_tests else (),
            result.threshold_moved,
            tuple(step.describe() for step in config.data.steps),
            config.preprocessing.undersample is not None,
            best_of,
            run.stability.ranges if run.stability and run.final.has_calibrated_risks else (),
        ),
        None if isinstance(model, Explainable) else _compute_test_curve(run, calibration),
        profile=_build_profile(result.prepared, run, transform, train_indices),
        effect_directions=find_effect_directions(to_class_cohort(input_cohort), run.seed),
    )


def _build_profile(
    prepared: PreparedData, run: RunResult, transform: Transform, train_indices: IntArray
) -> CohortProfile:
    """Summarize the training rows' sex and age, and the inputs of the saved `transform`."""
    data, schema = prepared.state.original, run.final.pipeline.transform.input_schema
    names = {*find_default_columns([data[a.name] for a in schema])}
    names |= {attribute.name for attribute in transform.input_schema}
    follow_up = prepared.follow_up_columns
    return CohortProfile(
        prepared.build_outcome_source(),
        tuple(filter(None, (follow_up.event, follow_up.competing))) if follow_up else (),
        follow_up is not None and follow_up.has_prevalent_cases,
        [
            (a, summarize_column(data[a.name].take(train_indices), a.values))
            for a in schema
            if a.name in names
        ],
    )


def _compute_test_curve(run: RunResult, calibration: RiskCalibration) -> CalibrationCurve | None:
    """Return the calibration curve of the test rows of `run`, at their corrected risks."""
    if run.predictions is None or run.event is None:
        return None
    probabilities = calibration.rescale(run.predictions.probabilities)
    predictions = replace(run.predictions, probabilities=probabilities)
    return RiskDistribution.from_predictions(predictions, run.event).compute_calibration_curve()
