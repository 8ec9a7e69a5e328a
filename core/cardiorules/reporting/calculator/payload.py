"""The data that drives the calculator's evaluator. It derives from a `Predictor` alone."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from cardiorules.arrays import FloatArray
from cardiorules.data.conventions import ColumnConventions
from cardiorules.data.schema import SECONDS_PER_DAY, Attribute, ColumnType
from cardiorules.io.parsing.numbers import format_number_label, parse_number
from cardiorules.models.averaging import MAX_COMBINATIONS, SAMPLE_SIZE
from cardiorules.models.regression.cox import CoxRegression
from cardiorules.models.regression.logistic import LogisticRegression
from cardiorules.models.risk_score.model import RiskScore
from cardiorules.models.tree.tree import Tree
from cardiorules.persistence.model_file import list_calibration_bins
from cardiorules.prediction.calibration import MIN_RISK, RiskCalibration, shrink_nodes
from cardiorules.prediction.explanation import MIN_RISK_CHANGE, Explainer
from cardiorules.prediction.input_field import InputField
from cardiorules.prediction.predictor import Predictor
from cardiorules.preprocessing.units import format_unit, split_header_unit
from cardiorules.records.base import Payload
from cardiorules.reporting.calculator.operations import compile_transform
from cardiorules.reporting.text.patient import (
    AVERAGED_EVIDENCE,
    describe_decision,
    describe_evidence,
    format_input_range,
    format_predicted_outcome,
    format_rule_title,
    get_labeled_input_fields,
    make_prediction_formatter,
)
from cardiorules.rules.evidence import SELECTION_VARIANCE_FACTOR


def build_payload(predictor: Predictor) -> Payload:
    """Return the evaluator's data. It may hold NumPy values; NaN and infinity encode as null."""
    pipeline, explainer = predictor.pipeline, Explainer(predictor)
    decision = pipeline.decision
    return {
        "transform": compile_transform(pipeline.transform),
        "fields": [
            _serialize_field(field, explainer) for field in get_labeled_input_fields(predictor)
        ],
        "features": [attribute.display_name for attribute in pipeline.transform.output_schema],
        "model": _serialize_model(predictor),
        "distribution": _serialize_distribution(explainer),
        "calibration": _serialize_calibration(pipeline.risk_calibration),
        "recalibration": _serialize_calibration(pipeline.recalibration),
        "decision": {
            "event": decision.event,
            "threshold": decision.threshold,
            "costs": decision.costs,
            "note": describe_decision(predictor),
        },
        "interval": _serialize_interval(predictor),
        "classes": [
            {
                "text": format_predicted_outcome(predictor, code),
                "prior": prior,
                "evidence": describe_evidence(predictor, None, code),
            }
            for code, prior in enumerate(pipeline.class_prior)
        ],
        "averagedEvidence": AVERAGED_EVIDENCE,
        "minRiskChange": MIN_RISK_CHANGE,
    }


def format_field_title(attribute: Attribute) -> str:
    """Return the display name with the stated unit, or else with the unit of the study's values."""
    name, conventions = attribute.display_name, attribute.conventions
    if attribute.unit or conventions is None or "(" in name or split_header_unit(name)[1]:
        return attribute.display_name_with_unit
    return replace(attribute, unit=format_unit(conventions.unit)).display_name_with_unit


def _list_options(field: InputField) -> Sequence[float | str] | None:
    """Return the values to choose from, or None for a field whose value is typed."""
    attribute = field.attribute
    if attribute.type is ColumnType.NOMINAL:
        return attribute.values
    numbers = (parse_number(value, ".") for value, _ in attribute.value_labels)
    codes = {number for number in numbers if number is not None}
    if field.is_flag or (codes and codes.issuperset(field.quantiles)):
        return sorted({*codes, *field.quantiles})
    return None


def _serialize_field(field: InputField, explainer: Explainer) -> Payload:
    attribute, options = field.attribute, _list_options(field)
    conventions = attribute.conventions or ColumnConventions()
    codes = (parse_number(token, ".") for token in conventions.missing_tokens)
    return {
        "name": field.display_name,
        "title": format_field_title(attribute),
        "isDate": attribute.type is ColumnType.DATE,
        "isOptional": any(field.name in names for names in explainer.not_measured_inputs.values()),
        "options": options
        and [
            {
                "value": value,
                "text": attribute.describe_value(
                    value if isinstance(value, str) else format_number_label(value)
                ),
                "isUnseen": not field.is_in_training_range(value),
            }
            for value in options
        ],
        "range": format_input_range(field),
        "low": min(field.quantiles, default=None),
        "high": max(field.quantiles, default=None),
        "min": conventions.low,
        "max": conventions.high,
        "missingCodes": [code for code in codes if code is not None],
        "candidates": explainer.candidate_values[field.name],
    }


def _get_feature_indices(predictor: Predictor) -> dict[str, int]:
    return {a.name: index for index, a in enumerate(predictor.pipeline.transform.output_schema)}


def _serialize_model(predictor: Predictor) -> Payload:
    model = predictor.model
    if isinstance(model, Tree):
        return _serialize_tree(predictor, model)
    if isinstance(model, RiskScore):
        return {
            "kind": "score",
            "rules": [
                rule | {"points": points}
                for rule, points in zip(_serialize_rules(predictor), model.points, strict=True)
            ],
            "outputs": [
                _serialize_output(predictor, probabilities, int(probabilities.argmax()), counts)
                for probabilities, counts in zip(
                    model.probabilities_by_total, model.pooled_counts, strict=True
                )
            ],
        }
    assert isinstance(model, LogisticRegression | CoxRegression)
    return _serialize_regression(predictor, model)


def _serialize_rules(predictor: Predictor) -> list[Payload]:
    indices, rules = _get_feature_indices(predictor), predictor.model.rules
    formatter = make_prediction_formatter(
        predictor, predictor.pipeline.transform.apply(predictor.blank_patient)
    )
    # The text is fixed before a value is typed, so it can assume integers only of a flag.
    flag_names = {field.name for field in predictor.inputs if field.is_flag}
    formatter = replace(
        formatter,
        columns_with_missing=frozenset(),
        integer_ranges={n: r for n, r in formatter.integer_ranges.items() if n in flag_names},
    )
    return [
        {
            "title": format_rule_title(predictor, index),
            "text": (text := formatter.format_conditions(rule.conditions)),
            "conditionTexts": list(map(formatter.format_condition, rule.conditions)) or [text],
            "conditions": [
                {
                    "feature": indices[condition.attribute],
                    "values": condition.values,
                    "low": condition.low,
                    "high": condition.high,
                    "lowIncluded": condition.low_included,
                    "highIncluded": condition.high_included,
                    "orMissing": condition.or_missing,
                }
                for condition in rule.conditions
            ],
        }
        for index, rule in enumerate(rules)
    ]


def _serialize_output(
    predictor: Predictor, probabilities: FloatArray, predicted: int, counts: FloatArray
) -> Payload:
    """Return the model's output for one leaf or one total."""
    return {
        "probabilities": probabilities,
        "predicted": predicted,
        "counts": counts,
        "evidence": [describe_evidence(predictor, counts, code) for code in range(len(counts))],
    }


def _serialize_tree(predictor: Predictor, tree: Tree) -> Payload:
    calibration, filtered = predictor.pipeline.risk_calibration, predictor.pipeline.filtered_rules
    shrinkage = calibration.shrinkage if calibration else 0.0
    shrunk = shrink_nodes(tree, shrinkage) if shrinkage else None
    return {
        "kind": "tree",
        "rules": _serialize_rules(predictor),
        "hasRuleFilter": bool(filtered),
        "averagesProbabilities": tree.votes is None,
        "outputs": [
            _serialize_output(
                predictor,
                tree.node_probabilities[leaf],
                tree.node_classes[leaf],
                tree.evidence_counts[leaf],
            )
            | {
                "shrunk": None if shrunk is None else shrunk[leaf],
                "isFiltered": index in (filtered or ()),
            }
            for index, leaf in enumerate(tree.leaves)
        ],
    }


def _serialize_regression(
    predictor: Predictor, model: LogisticRegression | CoxRegression
) -> Payload:
    indices, schema = _get_feature_indices(predictor), predictor.pipeline.transform.output_schema
    date_names = {attribute.name for attribute in schema if attribute.type is ColumnType.DATE}
    payload = {
        "event": model.event,
        "slopes": np.atleast_2d(model.slopes),
        "terms": [
            {
                "feature": indices[term.attribute],
                "label": term.label,
                "mean": term.mean,
                "knots": term.knots,
                "divisor": SECONDS_PER_DAY if term.attribute in date_names else 1,
            }
            for term in model.terms
        ],
    }
    if isinstance(model, LogisticRegression):
        return payload | {
            "kind": "logistic",
            "intercept": model.intercept,
            "otherShares": model.other_shares,
        }
    hazards = model.hazards[:, model.times <= model.horizon].T
    return payload | {
        "kind": "cox",
        # Without a competing event, the risk depends only on the cumulative hazard.
        "hazards": hazards if len(model.hazards) > 1 else hazards.sum(axis=0, keepdims=True),
        "covariance": model.covariance,
        "eventCount": model.event_count,
        "otherShares": [1, 1],
    }


def _serialize_distribution(explainer: Explainer) -> Payload:
    predictor = explainer.predictor
    distribution, indices = predictor.pipeline.value_distribution, _get_feature_indices(predictor)
    assert distribution is not None, "value_distribution is None"
    schema = predictor.pipeline.transform.output_schema
    return {
        "maxCombinations": MAX_COMBINATIONS,
        "sampleSize": SAMPLE_SIZE,
        "weights": distribution.weights,
        "attributes": [
            {
                "feature": indices[cells.name],
                "cutPoints": cells.cut_points,
                "values": [*schema[indices[cells.name]].values, None]
                if cells.cut_points is None
                else [*cells.cell_values, None],
                "probabilities": cells.probabilities,
                "possibleCells": cells.possible_cells,
                "notMeasuredInputs": [
                    index
                    for index, field in enumerate(predictor.inputs)
                    if field.name in explainer.not_measured_inputs.get(cells.name, ())
                ],
            }
            for cells in distribution.attributes
        ],
    }


def _serialize_calibration(calibration: RiskCalibration | None) -> Payload | None:
    if calibration is None:
        return None
    return {
        "slope": calibration.slope,
        "intercepts": calibration.intercepts,
        "floor": min(MIN_RISK, 0.5 / len(calibration.intercepts)),
        "classWeights": calibration.class_weights,
        "efficiency": calibration.efficiency,
        "changesRisks": calibration.changes_risks,
        "changesIntervals": calibration.changes_intervals,
    }


def _serialize_interval(predictor: Predictor) -> Payload:
    validation = predictor.validation
    return {
        "rowsPerTrial": validation.rows_per_patient
        * (SELECTION_VARIANCE_FACTOR if validation.refit_ranges else 1),
        "refitRanges": validation.refit_ranges,
        "testGroups": [
            (risk, low, high) for risk, _, low, high, _ in list_calibration_bins(predictor)
        ],
    }
