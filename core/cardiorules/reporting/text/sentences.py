"""Phrases that name a study's file, classes, sample sizes, scheme and threshold."""

from __future__ import annotations

import numpy as np

from cardiorules.data.dataset import Dataset
from cardiorules.data.notice import format_count
from cardiorules.data.survival_outcome import SurvivalOutcome
from cardiorules.models.forest.model import DescriptiveForest
from cardiorules.preprocessing.identifiers import count_repeated_rows
from cardiorules.preprocessing.patient_groups import find_patient_id
from cardiorules.reporting.text.formatting import RuleFormatter, format_percent
from cardiorules.study.config import get_field_values
from cardiorules.study.result import RunResult, StudyResult

ASSOCIATION_CAVEAT = "Rules describe associations in these patients. They do not show cause."


def make_rule_formatter(result: StudyResult, run: RunResult) -> RuleFormatter:
    """Build a formatter for the attributes after the run's learned preprocessing steps."""
    cohorts = [result.test_file.cohort] if result.test_file else []
    apply_steps = run.final.pipeline.transform.apply_learned_steps
    return RuleFormatter.from_datasets(
        *(apply_steps(cohort).predictors for cohort in (*cohorts, result.cohort))
    )


def get_file_name(data: Dataset) -> str:
    """Return the source file name, replacing bytes that the system encoding cannot decode."""
    return data.source.path.name.encode(errors="replace").decode() if data.source else "a DataFrame"


def format_class_name(result: StudyResult, class_code: int) -> str:
    outcome = result.cohort.outcome.attribute
    return outcome.describe_value(outcome.values[class_code])


def format_class_names(result: StudyResult) -> list[str]:
    return [format_class_name(result, code) for code in range(len(result.cohort.classes))]


def format_outcome(result: StudyResult, class_code: int) -> str:
    """Format the class as a condition, with the horizon if it is the event of a timed outcome."""
    outcome = result.cohort.outcome
    text = outcome.attribute.format_equality(result.cohort.classes[class_code])
    if isinstance(outcome, SurvivalOutcome) and class_code == outcome.event:
        return f"{text} {outcome.follow_up.format_period()}"
    return text


def format_predicted_class(result: StudyResult, class_code: int) -> str:
    """Format the class, prefixed with the outcome name if it is a number or a single letter."""
    name = format_class_name(result, class_code)
    return name if len(name) > 1 and name[0].isalpha() else format_outcome(result, class_code)


def has_ungrouped_visits(result: StudyResult) -> bool:
    """Return whether grouping is turned off although the file's patient identifier repeats."""
    if result.config.data.id != "":
        return False
    name = find_patient_id(result.prepared.data)
    return name is not None and count_repeated_rows(result.prepared.data[name]) > 0


def format_sample_size(
    row_count: int, patient_count: int, result: StudyResult | None = None
) -> str:
    """Format a sample size, giving both counts if patients have several rows."""
    if result is not None and has_ungrouped_visits(result):
        return format_count(row_count, "row")
    patients = format_count(patient_count, "patient")
    return (
        patients
        if row_count == patient_count
        else f"{format_count(row_count, 'row')} from {patients}"
    )


def format_training_size(run: RunResult, result: StudyResult | None = None) -> str:
    return format_sample_size(
        run.final.train_row_count, int(run.final.train_counts.total_patients.sum()), result
    )


def format_test_size(run: RunResult, result: StudyResult | None = None) -> str:
    if run.scheme.tests_rows_repeatedly and run.predictions is not None:
        groups = run.predictions.groups
        patient_count = run.test_row_count if groups is None else len(np.unique(groups))
        return format_sample_size(run.test_row_count, patient_count, result)
    split_counts = (
        split.test_counts for split in run.scored_splits if split.test_counts is not None
    )
    return format_sample_size(
        run.test_row_count, sum(int(counts.total_patients.sum()) for counts in split_counts), result
    )


def format_resampling(result: StudyResult) -> str:
    """Name the scheme of a study that refits, such as "10-fold cross-validation"."""
    label = result.scheme.label.format(**get_field_values(result.config.validation))
    return label.removeprefix("1 × ")


def describe_training_data(result: StudyResult, run: RunResult) -> str:
    noun, training = result.method.noun, format_training_size(run, result)
    undersampling_note = (
        ", left after undersampling" if result.config.preprocessing.undersample is not None else ""
    )
    if run.folds:
        verb = "grown" if result.method.has_rules else "fitted"
        return (
            f"The {noun} shown was {verb} on all the data ({training}{undersampling_note}); "
            f"the scores come from {len(run.folds):,} refits."
        )
    if result.scheme.is_random:
        return (
            f"The {noun} shown is the one scored, grown on the other "
            f"{training}{undersampling_note}."
        )
    return (
        f"The {noun} shown is the one scored, grown on all the data "
        f"({training}{undersampling_note})."
    )


def describe_threshold(result: StudyResult, run: RunResult) -> str:
    """Describe how a risk maps to a class. Return "" if the method does not predict."""
    decision, threshold = result.config.decision, run.threshold
    if run.predictions is None:
        return ""
    if result.config.uses_metacost:
        return "Each rule names the class that is cheapest under the given costs (MetaCost)."
    if threshold is None or run.event is None:
        default_rule = "the likeliest class"
        if isinstance(run.model, DescriptiveForest):
            default_rule = "the class that their topics' trees vote for"
        return (
            "Each patient is given the class of least expected cost."
            if decision.costs
            else f"Each patient is given {default_rule}."
        )
    if result.threshold_moved:
        reason = (
            "This threshold was moved after seeing the test results, which flatters the scores."
        )
    elif decision.threshold is not None:
        reason = "This threshold was chosen beforehand."
    elif decision.miss_cost is not None:
        reason = (
            f"This follows from a missed event being worth {decision.miss_cost:g} false alarms."
        )
    else:
        folds = "; each fold used its own" if run.folds else ""
        reason = f"This is the event rate in the training rows{folds}."
    event = format_outcome(result, run.event)
    return f"{event} is predicted from a risk of {format_percent(threshold, 1)} upwards. {reason}"
