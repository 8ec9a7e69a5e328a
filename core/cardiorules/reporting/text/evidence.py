"""Plain-language statements of discrimination, calibration, risk groups and sample size."""

from __future__ import annotations

import math
from collections.abc import Mapping

import numpy as np

from cardiorules.data.notice import format_count, format_list
from cardiorules.evaluation.estimates import UNDEFINED_ESTIMATE, Estimate
from cardiorules.evaluation.resampling import CHANCE_AUC
from cardiorules.reporting.text.formatting import format_decimal, format_interval, format_percent
from cardiorules.rules.rule_set import DisjointRuleSet
from cardiorules.study.result import RunResult
from cardiorules.study.risk_groups import estimate_risk_groups
from cardiorules.study.sample_size import SampleSizeAssessment

CLASS_NOTE_EXPLANATION = (
    "Where a rule’s counts suggest another class, the reason is in brackets: the threshold, or "
    "“risk adjusted” if its risk was corrected for chance."
)

# Each adverb applies from its AUC upwards.
_AUC_GRADES = ((0.9, "very well"), (0.8, "well"), (0.7, "fairly well"), (0.6, "modestly"))
_ACCEPTABLE_RATIO = 1.25


def describe_performance(scores: Mapping[str, Estimate]) -> str:
    """Return a predicate on discrimination and calibration. Limits may be NaN, as for a mean."""
    auc = scores["auc"]
    calibration = describe_calibration(scores) if is_above_chance(auc) else ""
    return describe_discrimination(auc, "AUC", "risk") + calibration


def is_above_chance(estimate: Estimate) -> bool:
    return not (estimate.low <= CHANCE_AUC or estimate.value <= CHANCE_AUC)


def describe_discrimination(
    estimate: Estimate, metric_title: str, risk_text: str, sd: float = math.nan
) -> str:
    """Return a predicate that grades an AUC or a C-index, with its interval or `sd` if not NaN."""
    value, low, high = estimate
    figures = f"{metric_title} {_format_score(value)}"
    if not math.isnan(low):
        figures += f", 95% CI {format_interval(low, high, _format_score)}"
    if not math.isnan(sd):
        figures += f", SD {_format_score(sd)}"
    if not is_above_chance(estimate):
        return f"was not shown to tell higher from lower {risk_text} better than chance ({figures})"
    grade = next((word for minimum, word in _AUC_GRADES if value >= minimum), "poorly")
    return f"told higher from lower {risk_text} {grade} ({figures})"


def describe_calibration(scores: Mapping[str, Estimate]) -> str:
    """Return a clause to append to a sentence, or "" if calibration is undefined."""
    slope = scores.get("calibration_slope", UNDEFINED_ESTIMATE)
    ratio = scores.get("observed_expected", UNDEFINED_ESTIMATE)
    checks = (
        (ratio, "observed / expected", "too high", "too low"),
        (slope, "calibration slope", "too extreme", "too cautious"),
    )
    for (value, low, high), title, below, above in checks:
        if value < 1 / _ACCEPTABLE_RATIO or value > _ACCEPTABLE_RATIO:
            verb = "may be" if low <= 1 <= high else "were"
            fault = below if value < 1 else above
            return f", and its risks {verb} {fault} ({title} {_format_score(value)})"
    if math.isnan(slope.value):
        return ""
    return f", and its risks were about right (calibration slope {_format_score(slope.value)})"


def describe_risk_groups(run: RunResult) -> str:
    """Return the held-out risk of each group, or "" if there are fewer than two groups."""
    parts = [
        f"{format_percent(group.risk.value)} of the {group.name}-risk group"
        for group in estimate_risk_groups(run)
        if group.row_fraction
    ]
    if len(parts) < 2:
        return ""
    sentence = f"Among patients left out of the fit, {format_list(parts)} had the event"
    if (time_scale := run.final.pipeline.time_scale) is None:
        return f"{sentence}."
    return f"{sentence} {time_scale.follow_up.format_period()}, allowing for censoring."


def describe_sample_size(assessment: SampleSizeAssessment) -> str:
    conclusion = "enough" if assessment.is_sufficient else "too few for a stable model"
    return (
        f"By Riley’s criteria, {format_count(assessment.parameter_count, 'candidate parameter')} "
        f"call for {format_count(assessment.required_count, 'training patient')}; "
        f"{assessment.patient_count:,} is {conclusion}."
    )


def list_class_notes(run: RunResult) -> dict[int, str]:
    """Return, by rule index, why a leaf's class is not the one that its own counts suggest."""
    table, threshold = run.rules, run.threshold
    if not isinstance(table.rules, DisjointRuleSet):
        return {}
    is_undersampled = run.final.counts_before_sampling is not None
    if not (run.final.has_calibrated_risks or (is_undersampled and threshold is not None)):
        return {}
    weights, decision = table.train.rule_counts.weights, run.final.pipeline.decision
    totals = weights.sum(axis=1)
    observed = weights / np.where(totals > 0, totals, 1.0)[:, None]
    is_minority = observed[np.arange(len(table)), table.consequents] < observed.max(axis=1)
    own_classes = np.where(is_minority, observed.argmax(axis=1), table.consequents)
    is_adjusted = decision.predict_classes(observed, own_classes) != table.consequents
    notes = {}
    for index in np.flatnonzero((is_minority | is_adjusted) & (totals > 0)).tolist():
        if is_adjusted[index]:
            notes[index] = "risk adjusted"
        elif threshold is None:
            notes[index] = "least cost"
        else:
            sign = "≥" if table.consequents[index] == run.event else "<"
            notes[index] = f"risk {sign} {format_percent(threshold)}"
    return notes


def _format_score(value: float) -> str:
    return format_decimal(value, 2)
