"""The Runs page: per-run scores, their mean and SD, and the recurring rules."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from cardiorules.arrays import FloatArray
from cardiorules.evaluation.metrics import ALL_METRICS, get_metrics
from cardiorules.models.risk_score.model import RiskScore
from cardiorules.reporting.charts.base import Chart, format_axes_as_percent
from cardiorules.reporting.charts.palette import Palette
from cardiorules.reporting.pages.base import Block, Page, Placement, Restatement
from cardiorules.reporting.tables.base import (
    COUNT_FORMAT,
    Table,
    TableColumn,
    make_number_column,
    make_text_column,
)
from cardiorules.reporting.tables.performance import get_metric_format
from cardiorules.reporting.tables.rules import compute_run_recurrence
from cardiorules.reporting.text.coverage import UNCLASSIFIED_SCORES_NOTE, has_unclassified_rows
from cardiorules.reporting.text.formatting import format_decimal, format_percent
from cardiorules.reporting.text.sentences import format_class_name, make_rule_formatter
from cardiorules.study.result import MeanStd, RunResult, StudyResult
from cardiorules.study.rule_analysis import RECURRENCE_EXPLANATION

if TYPE_CHECKING:
    from matplotlib.figure import Figure

HEADLINE_METRICS = ("accuracy", "sensitivity", "specificity", "auc", "c_index")
_MAX_PRINTED_RULES = 20
_RUN_TOOLTIP = "Each run has its own split. SD is the standard deviation: how far the runs differ."
_SEED_TOOLTIP = "The number that decides the split: the same seed gives the same run again."


def build_runs_page(result: StudyResult, run: RunResult) -> Page | None:
    def iter_blocks() -> Iterator[Block]:
        if run.predictions is not None:
            yield from _iter_accuracy_paragraphs(result)
        yield build_runs_table(result)
        if run.predictions is not None:
            yield _build_accuracy_chart(result)
        if len(table := _build_recurring_rules_table(result, run)):
            yield table

    return Page("Runs", iter_blocks, placement=Placement.APPENDIX) if len(result.runs) > 1 else None


def build_runs_table(result: StudyResult) -> Table:
    """Return a table with one row per run, followed by a mean row and an SD row."""
    runs = result.runs

    def make_count_column(title: str, values: FloatArray) -> TableColumn:
        return make_number_column(title, _append_mean_sd(values), COUNT_FORMAT)

    def make_metric_column(name: str) -> TableColumn:
        title, tooltip = ALL_METRICS[name].title, ALL_METRICS[name].explanation
        return make_number_column(
            title,
            lambda: _append_mean_sd(result.get_metric_values(name)),
            get_metric_format(name),
            tooltip,
            is_detail=name not in HEADLINE_METRICS,
        )

    get_sort_keys = partial(np.arange, len(runs) + 2)
    columns = [
        make_text_column(
            "Run",
            [*(str(run.number) for run in runs), "Mean", "SD"],
            _RUN_TOOLTIP,
            get_sort_keys=get_sort_keys,
        ),
        make_text_column(
            "Seed",
            [*(str(run.seed) for run in runs), "", ""],
            _SEED_TOOLTIP,
            get_sort_keys=get_sort_keys,
        ),
        make_count_column(
            "Rules", np.array([len(run.rules.filtered_indices) for run in runs], float)
        ),
    ]
    note = ""
    if predictions := [run.predictions for run in runs if run.predictions is not None]:
        totals = np.array(
            [(item.correct, item.incorrect, item.unclassified) for item in predictions], float
        ).T
        titles = ("Correct", "Incorrect", "Unclassified")
        columns += [
            make_count_column(title, counts) for title, counts in zip(titles, totals, strict=True)
        ]
        columns += map(make_metric_column, get_metrics(result.cohort.outcome))
        note = "The runs share patients, so the SD shows only the luck of the split."
        if runs[0].event is None:
            note += " Figures for a class are averaged over the classes."
    if has_unclassified_rows(run.predictions for run in runs):
        note += f" {UNCLASSIFIED_SCORES_NOTE}"
    return Table("Each run", tuple(columns), len(runs) + 2, note)


def _append_mean_sd(values: FloatArray) -> FloatArray:
    return np.append(values, MeanStd.from_values(values))


def _iter_accuracy_paragraphs(result: StudyResult) -> Iterator[str]:
    mean, sd = result.summarize_metric("accuracy")
    best = result.best_run
    assert best.predictions is not None
    yield Restatement(
        f"Mean accuracy was {format_percent(mean, 1)} (SD {format_decimal(100 * sd, 1)} points)."
    )
    yield (
        f"The best run was run {best.number}, with {format_percent(best.predictions.accuracy, 1)}; "
        "being picked for it, that figure is optimistic, so report the mean."
    )


def _build_accuracy_chart(result: StudyResult) -> Chart:
    def draw_chart(figure: Figure, palette: Palette) -> None:
        axes, numbers = figure.subplots(), [run.number for run in result.runs]
        mean, sd = result.summarize_metric("accuracy")
        axes.axhspan(mean - sd, mean + sd, color=palette.accent, alpha=0.13, linewidth=0)
        axes.axhline(mean, color=palette.accent, linewidth=1, label="Mean ± SD")
        axes.plot(
            numbers,
            result.get_metric_values("accuracy"),
            "o",
            color=palette.accent,
            label="Each run",
        )
        axes.set(xlabel="Run", ylabel="Correct on the test rows")
        axes.locator_params("x", integer=True)
        format_axes_as_percent(axes.yaxis)
        axes.grid(axis="y")
        figure.legend(loc="outside upper right", ncols=2)

    return Chart("Accuracy in each run", draw_chart, size=(5.2, 2.8))


def _build_recurring_rules_table(result: StudyResult, run: RunResult) -> Table:
    formatter = make_rule_formatter(result, run)
    rules = [
        (rule, count) for rule, count in compute_run_recurrence(result).rule_counts if count > 1
    ]

    columns = (
        make_number_column(
            f"Runs of {len(result.runs)}",
            [count for _, count in rules],
            COUNT_FORMAT,
            RECURRENCE_EXPLANATION,
        ),
        make_text_column(
            "Then",
            lambda row: (
                "adds points"
                if isinstance(run.model, RiskScore)
                else format_class_name(result, rules[row][0].consequent)
            ),
        ),
        make_text_column("If", lambda row: formatter.format_conditions(rules[row][0].conditions)),
    )
    note = f"{RECURRENCE_EXPLANATION} Those shown are from the first run that had the rule."
    return Table(
        "Rules that came back", columns, len(rules), note, max_printed_rows=_MAX_PRINTED_RULES
    )
