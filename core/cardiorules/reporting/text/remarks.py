"""The remarks that follow the headline of a run."""

from __future__ import annotations

from collections.abc import Iterator

from cardiorules.data.notice import format_count
from cardiorules.data.survival_outcome import SurvivalOutcome
from cardiorules.evaluation.class_metrics import count_one_vs_rest
from cardiorules.reporting.text.coverage import describe_unpredicted_classes
from cardiorules.reporting.text.evidence import (
    CLASS_NOTE_EXPLANATION,
    describe_risk_groups,
    describe_sample_size,
    list_class_notes,
)
from cardiorules.reporting.text.formatting import format_decimal, format_percent
from cardiorules.reporting.text.headline import (
    compute_majority_accuracy,
    count_detected_events,
    count_verdicts,
    describe_accuracy,
    format_verdict_counts,
    has_risk_headline,
    summarize_run,
)
from cardiorules.reporting.text.sentences import (
    describe_threshold,
    describe_training_data,
    format_outcome,
)
from cardiorules.reporting.text.survival import describe_follow_up
from cardiorules.reporting.text.teacher import describe_teacher_score
from cardiorules.stats.inference import compute_ratio
from cardiorules.study.result import RunResult, StudyResult
from cardiorules.study.sample_size import assess_sample_size


def iter_essential_remarks(result: StudyResult, run: RunResult) -> Iterator[str]:
    """Yield the remarks that must stay visible beside the headline, most important first."""
    if len(result.runs) > 1:
        is_best = run.number > 1 and run is result.best_run and run.predictions is not None
        caveat = ": it was the most accurate, so its own figures are optimistic" if is_best else ""
        yield f"Run {run.number} is shown{caveat}. {summarize_run(result, run)}"
    if isinstance(result.cohort.outcome, SurvivalOutcome) and run.event is not None:
        yield describe_follow_up(result.cohort, format_outcome(result, run.event))
    else:
        yield from _iter_event_remarks(result, run)
    if run.predictions is not None:
        has_event_remark = run.event is not None and len(result.cohort.classes) == 2
        if not has_event_remark and (remark := describe_unpredicted_classes(run.predictions)):
            yield remark
        if result.method.uses_threshold and run.has_signal and (text := describe_risk_groups(run)):
            yield text
        if teacher_text := describe_teacher_score(result, run):
            yield teacher_text
        yield describe_training_data(result, run)
        if verdicts := count_verdicts(run.rules, run.rule_tests):
            yield (
                f"Of its {format_count(verdicts.total(), 'rule')}, "
                f"{format_verdict_counts(verdicts)}."
            )


def iter_further_remarks(result: StudyResult, run: RunResult) -> Iterator[str]:
    """Yield the remarks that follow the essential ones, which the window may fold away."""
    if (filtered_count := len(run.rules.filtered_indices)) < len(run.rules):
        yield f"The filter keeps {filtered_count:,} of the {format_count(len(run.rules), 'rule')}."
    if sentence := describe_threshold(result, run):
        yield sentence
    if list_class_notes(run):
        yield CLASS_NOTE_EXPLANATION
    if run.predictions is not None and has_risk_headline(result, run):
        if not isinstance(result.cohort.outcome, SurvivalOutcome):
            yield f"It {describe_accuracy(result, run, run.predictions)}."
        if (assessment := assess_sample_size(result, run)) is not None:
            yield describe_sample_size(assessment)
    if result.config.preprocessing.undersample is not None:
        yield "Training risks are those of the undersampled rows, not of the cohort."
    yield from run.model.notes


def _iter_event_remarks(result: StudyResult, run: RunResult) -> Iterator[str]:
    """Yield remarks on event detection, since accuracy is uninformative for a rare event."""
    predictions, event = run.predictions, run.event
    if predictions is None or event is None:
        return
    predicted_positives = int(predictions.confusion_matrix[event].sum())
    if predicted_positives == len(predictions) > 1:
        yield f"It predicts {format_outcome(result, event)} for everyone, so it tells nobody apart."
    if event == run.majority_class:
        return
    true_positives, events = count_detected_events(predictions.classified, event)
    uses_costs = result.config.uses_metacost or result.config.decision.costs is not None
    auc = format_decimal(run.estimate_metric("auc").value, 2)
    auc += " among classified rows" if predictions.unclassified else ""
    if events and not predicted_positives:
        yield (
            f"It predicts {format_outcome(result, event)} for nobody. Its risks rank patients "
            f"with an AUC of {auc} (0.5 is guessing); to find events, lower the risk threshold "
            "or raise the cost of a miss."
        )
    elif 2 * true_positives < events and run.threshold is None and not uses_costs:
        rate = format_percent(float(run.final.pipeline.class_prior[event]), 1)
        yield (
            f"It misses most events, because few patients are likelier to have one than not. Its "
            f"risks rank patients with an AUC of {auc} (0.5 is guessing); to find more events, "
            f"lower the risk threshold, for instance to the training rows’ event rate of {rate}."
        )
    elif (
        events
        and not has_risk_headline(result, run)
        and predicted_positives < len(predictions.classified)
        and predictions.accuracy <= compute_majority_accuracy(run)
    ):
        hits, misses, false_alarms, rejections = count_one_vs_rest(
            predictions.weighted_confusion_matrix
        )[:, event]
        precision = format_percent(float(compute_ratio(hits, hits + false_alarms)))
        false_omission_rate = format_percent(float(compute_ratio(misses, misses + rejections)))
        yield (
            f"Of the {predicted_positives:,} it flagged, "
            f"{precision} had the event, against "
            f"{false_omission_rate} of the others (AUC {auc}; 0.5 is guessing)."
        )
