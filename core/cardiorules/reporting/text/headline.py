"""The headline that summarizes a study or one of its runs."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence

import numpy as np

from cardiorules.data.notice import format_count, format_list
from cardiorules.data.survival_outcome import SurvivalOutcome
from cardiorules.evaluation.estimates import Estimate
from cardiorules.evaluation.predictions import Predictions
from cardiorules.reporting.text.evidence import (
    describe_performance,
)
from cardiorules.reporting.text.formatting import format_decimal, format_percent
from cardiorules.reporting.text.sentences import (
    format_outcome,
    format_predicted_class,
    format_resampling,
    format_test_size,
    format_training_size,
    get_file_name,
)
from cardiorules.reporting.text.survival import describe_concordance
from cardiorules.rules.rule_table import RuleTable
from cardiorules.rules.statistics import RuleTestResult, Verdict
from cardiorules.stats.inference import compute_ratio
from cardiorules.study.result import MeanStd, RunResult, StudyResult


def summarize_result(result: StudyResult) -> str:
    """Summarize the study. Several runs are reported by their mean, never by the best run."""
    run, noun = result.runs[0], result.method.noun
    if len(result.runs) == 1:
        return summarize_run(result, run)
    runs = format_count(len(result.runs), "run")
    if run.predictions is None:
        return (
            f"Over {runs}, each tested on unseen patients, "
            f"{_format_mean_holding(result, result.runs)}."
        )
    scheme_description = f"of {format_resampling(result)}" if run.folds else "on unseen patients"
    if isinstance(result.cohort.outcome, SurvivalOutcome) and run.event is not None:
        ranking = describe_concordance(result, None, format_outcome(result, run.event))
        return f"Averaged over {runs} {scheme_description}, the {noun} {ranking}."
    if has_risk_headline(result, run):
        means = {name: Estimate(result.summarize_metric(name).mean) for name in run.scores}
        assert run.event is not None
        event_count = int(result.cohort.outcome.level_counts[run.event])
        return (
            f"Averaged over {runs} {scheme_description}, the {noun} {describe_performance(means)}. "
            f"{event_count:,} of the {len(result.cohort):,} had "
            f"{format_outcome(result, run.event)}."
        )
    predictions = [item.predictions for item in result.runs if item.predictions is not None]
    accuracy = result.summarize_metric("accuracy")
    clauses = [
        f"was right for {format_percent(accuracy.mean)} (SD "
        f"{format_decimal(100 * accuracy.sd, 1)} points)"
    ]
    if run.event is None:
        clauses[0] += _format_class_scope(result)
    else:
        sensitivity = MeanStd.from_values(
            [float(compute_ratio(*count_detected_events(item, run.event))) for item in predictions]
        ).mean
        if not np.isnan(sensitivity):
            event = format_outcome(result, run.event)
            clauses.insert(0, f"found {format_percent(sensitivity)} of those with {event}")
    if unclassified_rate := float(np.mean([item.unclassified / len(item) for item in predictions])):
        clauses.append(f"left {format_percent(unclassified_rate)} unclassified")
    majority = float(np.mean([compute_majority_accuracy(item) for item in result.runs]))
    return (
        f"Averaged over {runs} {scheme_description}, the {noun} {format_list(clauses)}; "
        f"{_format_majority_baseline(result, run, majority)}."
    )


def summarize_run(result: StudyResult, run: RunResult) -> str:
    predictions = run.predictions
    if predictions is None:
        return _summarize_rules(result, run)
    if isinstance(result.cohort.outcome, SurvivalOutcome) and run.event is not None:
        ranking = describe_concordance(result, run, format_outcome(result, run.event))
        return f"{_format_test_prefix(result, run)} {ranking}."
    if not has_risk_headline(result, run):
        return f"{_format_test_prefix(result, run)} {describe_accuracy(result, run, predictions)}."
    assert run.event is not None
    _, event_count = count_detected_events(predictions, run.event)
    has_repeats = result.prepared.patient_count < len(result.cohort)
    events = format_count(event_count, "row") if has_repeats else f"{event_count:,}"
    event_note = f" ({events} with {format_outcome(result, run.event)})"
    unclassified = f" It left {predictions.unclassified:,} unclassified."
    return (
        f"{_format_test_prefix(result, run, event_note)} {describe_performance(run.scores)}."
        f"{unclassified if predictions.unclassified else ''}"
    )


def has_risk_headline(result: StudyResult, run: RunResult) -> bool:
    """Return whether the headline gives discrimination and calibration, in place of accuracy."""
    if result.method.is_majority_tree or run.predictions is None or run.event is None:
        return False
    return not np.isnan(run.scores["auc"].value)


def describe_accuracy(result: StudyResult, run: RunResult, predictions: Predictions) -> str:
    clauses = [f"was right for {format_percent(predictions.accuracy)}"]
    if run.event is None:
        clauses[0] += _format_class_scope(result)
    else:
        (true_positives, events), event = (
            count_detected_events(predictions, run.event),
            format_outcome(result, run.event),
        )
        clauses.insert(
            0,
            f"found {true_positives:,} of {events:,} with {event} "
            f"({format_percent(true_positives / events)})"
            if events
            else f"met nobody with {event}",
        )
    if predictions.unclassified:
        clauses.append(f"left {predictions.unclassified:,} unclassified")
    majority = _format_majority_baseline(result, run, compute_majority_accuracy(run))
    return f"{format_list(clauses)}; {majority}"


def _format_class_scope(result: StudyResult) -> str:
    return (
        f" across the {len(result.cohort.classes)} values of {result.cohort.outcome.display_name}"
    )


def _format_test_prefix(result: StudyResult, run: RunResult, event_note: str = "") -> str:
    noun, test_size = result.method.noun, format_test_size(run, result)
    if run.folds:
        return f"In {format_resampling(result)} on {test_size}{event_note}, the {noun}"
    if result.test_file is not None:
        overlap_note = (
            "" if run.final.is_held_out else ", which repeats training patients and so flatters it"
        )
        file_name = get_file_name(result.test_file.data)
        return f"Tested on {test_size} in {file_name}{event_note}{overlap_note}, this {noun}"
    if run.final.is_held_out:
        return f"Tested on {test_size} it had not seen{event_note}, this {noun}"
    return (
        f"Tested on its own training set of {test_size}{event_note}, which flatters it, this {noun}"
    )


def _summarize_rules(result: StudyResult, run: RunResult) -> str:
    rules, outcome = len(run.rules.filtered_indices), result.cohort.outcome.display_name
    if isinstance(result.cohort.outcome, SurvivalOutcome):
        outcome += f" {result.cohort.outcome.follow_up.format_period()}"
    if not rules:
        return f"No rule for {outcome} met the settings in {format_training_size(run, result)}."
    prefix = (
        f"{format_count(rules, 'rule')} for {outcome} came from {format_training_size(run, result)}"
    )
    if run.folds:
        return (
            f"{prefix}, which is all the data; in {format_resampling(result)}, with "
            f"each fold finding its own, {_format_mean_holding(result, [run])}."
        )
    if not (verdicts := count_verdicts(run.rules, run.rule_tests)):
        return f"{prefix}; none has been tested on unseen patients."
    return (
        f"{prefix}; tested on {format_test_size(run, result)} not among them, "
        f"{format_verdict_counts(verdicts)}."
    )


def _format_mean_holding(result: StudyResult, runs: Sequence[RunResult]) -> str:
    tables = [split.rules for run in runs for split in run.scored_splits]
    holding_count = float(
        np.mean([count_verdicts(rules, rules.test_result)[Verdict.HOLDS] for rules in tables])
    )
    filtered_count = float(np.mean([len(rules.filtered_indices) for rules in tables]))
    return (
        f"{format_decimal(holding_count, 1)} of {format_decimal(filtered_count, 1)} rules for "
        f"{result.cohort.outcome.display_name} held on average"
    )


def count_verdicts(rules: RuleTable, test_result: RuleTestResult | None) -> Counter[Verdict]:
    filtered_indices = rules.filtered_indices.tolist()
    return (
        Counter(test_result.verdicts[index] for index in filtered_indices)
        if test_result
        else Counter()
    )


def format_verdict_counts(verdicts: Counter[Verdict]) -> str:
    forms = {
        Verdict.HOLDS: ("holds", "hold"),
        Verdict.NOT_CONFIRMED: ("is not confirmed", "are not confirmed"),
        Verdict.TOO_FEW: ("has too few patients to tell", "have too few patients to tell"),
    }
    parts = [
        f"{count:,} {phrases[count > 1]}"
        for verdict, phrases in forms.items()
        if (count := verdicts[verdict])
    ]
    if not verdicts[Verdict.HOLDS]:
        return f"none is shown to hold: {format_list(parts)}"
    return format_list(parts)


def count_detected_events(predictions: Predictions, event: int) -> tuple[int, int]:
    """Return (true positives, actual events). An unclassified event counts as missed."""
    return int(predictions.confusion_matrix[event, event]), int(
        np.count_nonzero(predictions.actual == event)
    )


def compute_majority_accuracy(run: RunResult) -> float:
    assert run.predictions is not None
    return run.majority_scores["accuracy"].value


def _format_majority_baseline(result: StudyResult, run: RunResult, accuracy: float) -> str:
    misses_all_events = run.event is not None and run.event != run.majority_class
    return (
        f"always answering {format_predicted_class(result, run.majority_class)} is right for "
        f"{format_percent(accuracy)}{' but finds no event' if misses_all_events else ''}"
    )
