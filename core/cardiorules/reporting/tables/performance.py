"""Tables of a run's predictive performance."""

from __future__ import annotations

import math
from functools import partial

from cardiorules.evaluation.class_metrics import CLASS_METRICS
from cardiorules.evaluation.metrics import get_metrics
from cardiorules.evaluation.predictions import Predictions
from cardiorules.reporting.tables.base import (
    COUNT_FORMAT,
    DECIMAL_FORMAT,
    MEASURE_FORMAT,
    PERCENT_FORMAT,
    NumberFormat,
    Table,
    TableColumn,
    make_number_column,
    make_text_column,
)
from cardiorules.reporting.text.coverage import describe_unclassified_rows
from cardiorules.reporting.text.formatting import format_interval
from cardiorules.reporting.text.sentences import (
    format_class_name,
    format_class_names,
    format_outcome,
)
from cardiorules.study.result import RunResult, StudyResult

_PERCENT_METRICS = ("accuracy", "sensitivity", "specificity", "ppv", "npv")
_WEIGHTS_NOTE = "Counts are of rows. The scores weight each row, so they differ from these shares."


def get_metric_format(name: str) -> NumberFormat:
    return PERCENT_FORMAT if name in _PERCENT_METRICS else DECIMAL_FORMAT


def build_totals_table(predictions: Predictions) -> Table:
    total = predictions.correct + predictions.incorrect + predictions.unclassified

    def make_count_column(title: str, row_count: int, tooltip: str) -> TableColumn:
        numbers = (row_count, row_count / total if total else math.nan)
        texts = (COUNT_FORMAT.format_value(row_count), PERCENT_FORMAT.format_value(numbers[1]))
        return TableColumn(title, texts.__getitem__, tooltip, get_number=numbers.__getitem__)

    columns = (
        make_text_column("Tested", ["Rows", "Share"]),
        make_count_column("Correct", predictions.correct, "The answer was the true class."),
        make_count_column("Incorrect", predictions.incorrect, "The answer was another class."),
        make_count_column(
            "Unclassified", predictions.unclassified, "No rule that passed the filter fits the row."
        ),
    )
    note = "" if predictions.relative_weights is None else _WEIGHTS_NOTE
    if (known_mask := predictions.outcome.known_mask) is not None and not known_mask.all():
        note = (
            f"Not counted, because their status at the horizon is unknown: {(~known_mask).sum():,}"
            ". The scores weight the other rows to make up for them."
        )
    return Table("Totals", columns, 2, note)


def build_confusion_table(result: StudyResult, predictions: Predictions) -> Table:
    """Return the confusion matrix: a label column, then one column per actual class."""
    classes = format_class_names(result)
    outcome = result.cohort.outcome.display_name
    actual_columns = (
        make_number_column(
            f"Truly {name}", column, COUNT_FORMAT, f"Test rows whose {outcome} is {name}."
        )
        for name, column in zip(classes, predictions.confusion_matrix.T, strict=True)
    )
    note = (
        "Rows are the model's answer (the thesis's “Expected”), columns the truth (“Observed”)."
        + _format_unclassified_note(predictions)
    )
    if predictions.outcome.known_mask is not None:
        note += " Only patients whose status at the horizon is known are counted."
    return Table(
        "Confusion matrix",
        (make_text_column(outcome, [f"Predicted {name}" for name in classes]), *actual_columns),
        len(classes),
        note,
    )


def build_per_class_table(result: StudyResult, predictions: Predictions) -> Table:
    classes = format_class_names(result)
    metric_columns = (
        make_number_column(
            metric.title,
            partial(metric.compute, predictions.weighted_confusion_matrix),
            MEASURE_FORMAT,
            metric.explanation,
        )
        for metric in CLASS_METRICS.values()
    )
    note = "Each class against the rest." + _format_unclassified_note(predictions)
    return Table(
        "Accuracy per class",
        (make_text_column("Class", classes), *metric_columns),
        len(classes),
        note,
    )


def build_metrics_table(result: StudyResult, run: RunResult) -> Table:
    assert run.predictions is not None
    metrics = get_metrics(run.predictions.outcome)
    names, is_macro_averaged = list(metrics), run.event is None
    titles = [
        metric.title + (" (macro average)" if is_macro_averaged and metric.is_per_class else "")
        for metric in metrics.values()
    ]

    def make_score_column(title: str, is_baseline: bool, tooltip: str) -> TableColumn:
        def get_number(row: int) -> float:
            return (run.majority_scores if is_baseline else run.scores)[names[row]].value

        def get_text(row: int) -> str:
            return get_metric_format(names[row]).format_value(get_number(row))

        return TableColumn(
            title,
            get_text,
            tooltip,
            get_number=get_number,
            excel_format=DECIMAL_FORMAT.excel_format,
        )

    def format_ci(row: int) -> str:
        _, low, high = run.scores[names[row]]
        return format_interval(low, high, get_metric_format(names[row]).format_value)

    columns = (
        make_text_column("Measure", titles),
        make_score_column("Model", False, "On the test rows."),
        make_text_column("95% CI", format_ci, "The range that the true value plausibly lies in."),
        make_score_column(
            f"Always {format_class_name(result, run.majority_class)}",
            True,
            "Giving everyone the commonest class of the training rows, and their average risk.",
        ),
        make_text_column("Meaning", [metric.explanation for metric in metrics.values()]),
    )
    note = (
        "Macro averages are means over the classes, each taken against the rest."
        if run.event is None
        else f"The event is {format_outcome(result, run.event)}."
    )
    if run.predictions.unclassified:
        note += " Unclassified rows count as wrong in accuracy, and are left out of the rest."
    return Table("Performance on the test rows", columns, len(names), note)


def _format_unclassified_note(predictions: Predictions) -> str:
    note = describe_unclassified_rows(predictions)
    return note and f" {note}"
