"""Text that describes a predictor and its prediction for one patient."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from cardiorules.arrays import FloatArray
from cardiorules.data.dataset import Dataset
from cardiorules.data.notice import format_count, format_list
from cardiorules.data.schema import ColumnType
from cardiorules.evaluation.metrics import METRICS
from cardiorules.evaluation.predictions import UNCLASSIFIED
from cardiorules.models.base import HasRiskIntervals
from cardiorules.models.forest.model import DescriptiveForest
from cardiorules.models.regression.cox import CoxRegression
from cardiorules.models.regression.logistic import LogisticRegression
from cardiorules.models.regression.terms import build_design, group_terms
from cardiorules.models.risk_score.model import RiskScore
from cardiorules.models.tree.tree import Tree
from cardiorules.prediction.explanation import Explanation
from cardiorules.prediction.input_field import FieldValue, InputField
from cardiorules.prediction.predictor import Predictor
from cardiorules.reporting.text.coverage import UNCLASSIFIED_SCORES_NOTE
from cardiorules.reporting.text.directions import describe_rule_direction
from cardiorules.reporting.text.formatting import (
    RuleFormatter,
    format_decimal,
    format_estimate,
    format_exact_value,
    format_interval,
    format_percent,
    infer_integer_range,
)
from cardiorules.rules.statistics import Verdict
from cardiorules.study.schemes import VALIDATION_SCHEMES

RESEARCH_DISCLAIMER = "CardioRules is a research tool, not a medical device."
WHAT_IF_CAVEAT = (
    "These are the model’s risks for other patients who are otherwise alike. They are "
    "associations, and do not show what a treatment would do."
)
AVERAGED_EVIDENCE = (
    "The risk is averaged over the likely values of the unknown fields, and the interval "
    "is widened to cover them."
)

_MAX_LISTED_RULES = 12
_MAX_LISTED_UNKNOWNS = 4
_MAX_LOG_RATIO = 700.0
"""`math.exp` overflows a little above this."""
_VERDICT_TEMPLATES = {
    Verdict.HOLDS: "holds{rows} ({direction})",
    Verdict.NOT_CONFIRMED: "not confirmed{rows}",
    Verdict.TOO_FEW: "too few {unseen}patients to test it",
}


def describe_model(predictor: Predictor) -> str:
    """Describe the training data and the validation scores of `predictor`."""
    validation, outcome = predictor.validation, predictor.outcome.display_name
    if (time_scale := predictor.pipeline.time_scale) is not None:
        outcome += f" {time_scale.follow_up.format_period()}"
    unit = "row" if validation.rows_per_patient > 1 else "patient"
    test_description = {
        "training": "On those same patients, which flatters it",
        "cv": "By cross-validation",
        "repeated-cv": "By repeated cross-validation",
        "bootstrap": "By the bootstrap, corrected for optimism",
    }.get(validation.test, f"On {format_count(validation.test_row_count, unit)} it had not seen")
    has_event = predictor.pipeline.decision.event is not None
    metric_names = ("sensitivity", "specificity") if has_event else ("accuracy",)
    scores = validation.scores
    metrics = ", ".join(
        [
            f"{title} {format_estimate(*scores[name], partial(format_decimal, decimals=2))}"
            for name, title in (("c_index", "C-index"), ("auc", "AUC"))
            if name in scores
        ]
        + [
            f"{METRICS[name].title.lower()} {format_percent(scores[name].value)}"
            for name in metric_names
            if name in scores
        ]
    )
    if predictor.pipeline.filtered_rules:
        metrics += f". {UNCLASSIFIED_SCORES_NOTE.rstrip('.')}"
    threshold_note = (
        " Its threshold was moved after seeing these." if validation.threshold_moved else ""
    )
    best_run_note = f" It is the best of {validation.best_of} runs, so these are optimistic." * (
        validation.best_of > 1
    )
    steps = (
        f" Preparation: {'; '.join(validation.step_descriptions)}."
        if validation.step_descriptions
        else ""
    )
    verb = "grown" if predictor.method.has_rules else "fitted"
    training_description = (
        f"{predictor.method.title} for {outcome}, {verb} on "
        f"{format_count(validation.train_row_count, unit)}"
    )
    return " ".join(
        (
            f"{training_description}. {test_description}: "
            f"{metrics}.{best_run_note}{threshold_note}{steps}",
            *[
                "Its risks were recalibrated since, on "
                f"{format_count(validation.recalibration_row_count, 'row')} of another cohort."
            ]
            * bool(validation.recalibration_row_count),
            *validation.caveats,
        )
    )


def make_prediction_formatter(predictor: Predictor, patients: Dataset) -> RuleFormatter:
    """Build a formatter with the training data's integer ranges; `patients` may be too few."""
    formatter = RuleFormatter.from_datasets(patients)
    ranges = {
        field.name: infer_integer_range(np.array(field.quantiles), patients[field.name].levels)
        for field in predictor.inputs
        if field.name in patients and patients[field.name].type is ColumnType.NUMERIC
    }
    return replace(
        formatter, integer_ranges={name: bounds for name, bounds in ranges.items() if bounds}
    )


def get_labeled_input_fields(predictor: Predictor) -> tuple[InputField, ...]:
    """Return the input fields, with the range description of each coded value attached."""
    described_attributes = {
        (attribute.name, attribute.values): attribute
        for attribute in predictor.pipeline.transform.output_schema
        if attribute.value_descriptions
    }
    return tuple(
        replace(
            field,
            attribute=described_attributes.get(
                (field.name, field.attribute.values), field.attribute
            ),
        )
        for field in predictor.inputs
    )


def format_input_range(field: InputField) -> str:
    if not field.quantiles:
        return ""
    return " to ".join(_format_value(field, field.quantiles[end]) for end in (0, -1))


@dataclass(frozen=True, eq=False)
class PatientSummary:
    """The formatted texts of one patient's prediction."""

    heading: str
    risk: str
    summary: str
    icon_array_caption: str
    warnings: tuple[str, ...]
    reasons: tuple[str, ...]
    evidence_note: str
    what_if_rows: tuple[tuple[str, str, str], ...]
    """Rows of (attribute with its current value, alternative value, resulting risk)."""

    @classmethod
    def from_explanation(
        cls, predictor: Predictor, values: Mapping[str, FieldValue], explanation: Explanation
    ) -> PatientSummary:
        outcome, risk = predictor.outcome, explanation.risk
        input_fields = {field.name: field for field in get_labeled_input_fields(predictor)}
        warnings = tuple(_iter_warnings(explanation, values))
        if explanation.predicted == UNCLASSIFIED:
            summary = "The model has no rule for this patient, so it gives no risk."
            return cls(outcome.display_name, "–", summary, "", warnings, (), "", ())
        target_label = format_predicted_outcome(predictor, explanation.target_class)
        interval = (
            ""
            if math.isnan(risk.low)
            else f"95% interval {format_interval(*risk[1:], format_percent)}. "
        )
        return cls(
            f"Risk of {target_label}",
            format_percent(risk.value),
            f"{interval}The cohort’s average is {format_percent(explanation.average_risk)}.\n"
            f"The model predicts {format_predicted_outcome(predictor, explanation.predicted)}"
            + f"{describe_decision(predictor)}.",
            f"Of 100 such patients, {_format_per_hundred(risk.value)} have {target_label}.",
            warnings,
            tuple(_iter_reasons(predictor, explanation)),
            AVERAGED_EVIDENCE
            if explanation.is_averaged
            else describe_evidence(predictor, explanation.class_counts, explanation.target_class),
            tuple(
                (
                    f"{input_fields[name].display_name} "
                    f"(now {_format_value(input_fields[name], values[name])})",
                    _format_value(input_fields[name], other.value),
                    format_percent(other.risk),
                )
                for name, others in explanation.what_ifs.items()
                for other in others
            ),
        )


def describe_decision(predictor: Predictor) -> str:
    """Return the clause that relates the predicted class to the displayed risk."""
    calibration = predictor.pipeline.recalibration or predictor.pipeline.risk_calibration
    decision = predictor.pipeline.decision
    if calibration is not None and calibration.changes_risks:
        return " (decided before its risk is calibrated)"
    if decision.threshold is None:
        return ""
    return f" (its threshold is {format_percent(decision.threshold)})"


def _format_per_hundred(risk: float) -> str:
    count = round(100 * risk)
    return {0: "fewer than 1", 100: "more than 99"}.get(count, f"about {count}")


def _iter_warnings(explanation: Explanation, values: Mapping[str, FieldValue]) -> Iterator[str]:
    for field in explanation.out_of_range_fields:
        range_note = (
            f" Nearly all of its patients had {format_input_range(field)}."
            if field.quantiles
            else ""
        )
        value = _format_value(field, values[field.name])
        yield f"The model was not trained on {field.display_name} = {value}.{range_note}"
    for unknown in explanation.unknown_fields[:_MAX_LISTED_UNKNOWNS]:
        effect = "decides the result" if unknown.changes_class else "matters"
        low, high = format_percent(unknown.low), format_percent(unknown.high)
        risks = f"would be {low}" if low == high else f"would lie between {low} and {high}"
        name = unknown.field.display_name
        yield f"{name} is unknown, and {effect}: with a value, the risk {risks}."
    if others := [
        unknown.field.display_name for unknown in explanation.unknown_fields[_MAX_LISTED_UNKNOWNS:]
    ]:
        yield f"Also unknown, and able to move the risk: {format_list(others)}."


def format_rule_title(predictor: Predictor, index: int) -> str:
    """Return the number of the rule at `index`, with its verdict if it has one."""
    rules, verdicts = predictor.model.rules, predictor.validation.verdicts
    if not verdicts:
        return f"Rule {index + 1}"
    direction = describe_rule_direction(
        predictor.validation.higher_risk[index],
        predictor.outcome,
        rules[index].consequent if predictor.pipeline.decision.event is None else None,
    )
    scheme = VALIDATION_SCHEMES.get(predictor.validation.test)
    is_unseen = scheme is None or not scheme.refits
    verdict = _VERDICT_TEMPLATES[verdicts[index]].format(
        direction=direction,
        rows=" on unseen patients" * is_unseen,
        unseen="unseen " * is_unseen,
    )
    return f"Rule {index + 1}, {verdict}"


def _iter_reasons(predictor: Predictor, explanation: Explanation) -> Iterator[str]:
    model, formatter = predictor.model, make_prediction_formatter(predictor, explanation.patient)
    rules = model.rules

    def format_antecedent(index: int) -> str:
        return formatter.format_conditions(rules.get_conditions(index))

    if isinstance(model, RiskScore):
        yield from (
            f"+{model.points[index]}   {format_antecedent(index)}"
            for index in explanation.rule_indices
        )
        total = sum(model.points[index] for index in explanation.rule_indices)
        unknown_note = ", before those of the unknown values" * explanation.is_averaged
        yield f"Total: {format_count(total, 'point')}{unknown_note}"
    elif isinstance(model, Tree) and len(explanation.rule_indices) == 1:
        yield f"{format_rule_title(predictor, explanation.rule_indices[0])}:"
        path = model.get_path(model.leaves[explanation.rule_indices[0]])[1:]
        steps = [
            f"↳ {formatter.format_condition(model.get_branch_condition(node))}" for node in path
        ]
        yield from ("    " * min(depth, 8) + step for depth, step in enumerate(steps))
        yield from () if path else (format_antecedent(0),)
    elif isinstance(model, DescriptiveForest):
        topics = model.rules.topic_indices + 1
        for index in explanation.rule_indices:
            vote = format_predicted_outcome(predictor, rules[index].consequent)
            yield (
                f"Topic {topics[index]} votes {vote}. {format_rule_title(predictor, index)}:\n↳ "
                f"{format_antecedent(index)}\n"
            )
        yield from (
            () if explanation.rule_indices else ("The patient falls under none of the topics.",)
        )
    elif explanation.rule_indices:
        yield f"An unknown value spreads the patient over {len(explanation.rule_indices):,} rules:"
        yield from (
            f"{format_rule_title(predictor, index)}: {format_antecedent(index)}"
            for index in explanation.rule_indices[:_MAX_LISTED_RULES]
        )
        yield from ("…",) if len(explanation.rule_indices) > _MAX_LISTED_RULES else ()
    elif isinstance(model, CoxRegression | LogisticRegression):
        yield from _iter_effects(model, explanation.patient)
    else:
        yield f"This {predictor.method.noun} has no rules that could be shown."


def _iter_effects(model: CoxRegression | LogisticRegression, patient: Dataset) -> Iterator[str]:
    """Yield the ratio that each known value contributes against the mean, the strongest first."""
    measure = "hazard" if isinstance(model, CoxRegression) else "odds"
    contributions = build_design(model.terms, patient)[0] * np.atleast_2d(model.slopes)[0]
    log_ratios = {
        name: float(contributions[indices].sum())
        for name, indices in group_terms(model.terms).items()
        if not patient[name].missing_count
    }
    yield f"Each known value multiplies the {measure} of the study’s average patient:"
    for name in sorted(log_ratios, key=lambda name: -abs(log_ratios[name])):
        ratio = float(f"{math.exp(min(log_ratios[name], _MAX_LOG_RATIO)):.2g}")
        yield f"{patient[name].display_name}: {measure} × {ratio:g}"


def describe_evidence(
    predictor: Predictor, class_counts: FloatArray | None, target_class: int
) -> str:
    """Describe the basis of a risk that is not averaged over unknown values."""
    if isinstance(predictor.model, HasRiskIntervals):
        return "The interval comes from the uncertainty of the model’s coefficients."
    if class_counts is None:
        return "The interval is what was seen among test patients who were given a similar risk."
    unit = "row" if predictor.validation.rows_per_patient > 1 else "patient"
    total, events = (round(class_counts.sum()), round(class_counts[target_class]))
    calibration = predictor.pipeline.recalibration or predictor.pipeline.risk_calibration
    is_adjusted = calibration is not None and calibration.changes_intervals
    return (
        (
            f"This rests on {format_count(total, f'training {unit}')}, "
            f"{events:,} of them with {format_predicted_outcome(predictor, target_class)}."
        )
        + " The risk allows for those who were censored earlier."
        * (predictor.pipeline.time_scale is not None)
        + (" The risk is adjusted for chance and for how they were sampled." if is_adjusted else "")
        + " The interval also covers how far the risk moved when the model was refitted."
        * bool(predictor.validation.refit_ranges)
    )


def format_predicted_outcome(predictor: Predictor, code: int) -> str:
    text, pipeline = (
        predictor.outcome.format_equality(predictor.outcome.values[code]),
        predictor.pipeline,
    )
    if pipeline.time_scale is not None and code == pipeline.decision.event:
        return f"{text} {pipeline.time_scale.follow_up.format_period()}"
    return text


def _format_value(field: InputField, value: FieldValue) -> str:
    if isinstance(value, int | float):
        return format_exact_value(value, field.attribute.type)
    return field.attribute.describe_value(str(value))
