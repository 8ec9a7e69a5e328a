"""The Subgroups page: one model's discrimination and calibration in each group of patients."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np

from cardiorules.evaluation.estimates import Estimate
from cardiorules.evaluation.metrics import SURVIVAL_METRICS
from cardiorules.evaluation.subgroups import Subgroup
from cardiorules.evaluation.tested_rows import MIN_EVENT_COUNT, GroupPerformance
from cardiorules.reporting.charts.forest_plot import build_forest_plot
from cardiorules.reporting.pages.base import Block, Page
from cardiorules.reporting.tables.base import (
    COUNT_FORMAT,
    PERCENT_FORMAT,
    Table,
    TableColumn,
    make_number_column,
    make_text_column,
)
from cardiorules.reporting.text.formatting import format_decimal, format_estimate
from cardiorules.stats.inference import EstimateArray
from cardiorules.study.assessment import evaluate_run_subgroups, list_subgroup_names
from cardiorules.study.result import RunResult, StudyResult

TRAINING_ROWS_CAVEAT = "These figures come from the training rows, so they flatter the model."
TOO_SMALL_NOTE = (
    f"“Too small” is fewer than {MIN_EVENT_COUNT} patients with the event, or without it."
)


def build_subgroups_page(result: StudyResult, run: RunResult) -> Page | None:
    def iter_blocks() -> Iterator[Block]:
        if not run.scored_splits[0].is_held_out:
            yield TRAINING_ROWS_CAVEAT
        yield from iter_subgroup_blocks(evaluate_run_subgroups(result, run))

    return Page("Subgroups", iter_blocks) if list_subgroup_names(result, run) else None


def iter_subgroup_blocks(subgroups: Sequence[Subgroup]) -> Iterator[Block]:
    if not subgroups:
        yield "No test patient was classified, so there are no subgroups to score."
        return
    labels, groups = [s.title for s in subgroups], [s.performance for s in subgroups]
    note = (
        "The same model in every group; it is not fitted again. Discrimination is lower wherever "
        "patients are more alike, as within an age group, and some groups differ by chance."
    )
    yield build_performance_table("Performance by subgroup", "Subgroup", labels, groups, note)
    scored = [s for s in subgroups if not s.performance.is_too_small]
    if not scored:
        return
    labels, title = [s.title for s in scored], get_discrimination_title(groups[0])
    yield build_forest_plot(
        "Discrimination by subgroup",
        labels,
        {title: _combine_estimates([s.performance.discrimination for s in scored])},
        f"{title} (95% CI)",
        reference=0.5,
        note="0.5 is guessing, and 1 is perfect.",
    )
    if any(s.performance.observed_expected.value > 0 for s in scored):
        yield build_forest_plot(
            "Calibration by subgroup",
            labels,
            {"Ratio": _combine_estimates([s.performance.observed_expected for s in scored])},
            "Observed / expected (95% CI)",
            reference=1.0,
            is_logarithmic=True,
            note="Above 1 the model’s risks are too low for the group, and below 1 too high.",
        )


def get_discrimination_title(performance: GroupPerformance) -> str:
    return SURVIVAL_METRICS[performance.discrimination_name].title


def format_short_estimate(estimate: Estimate, decimals: int = 2) -> str:
    return format_estimate(*estimate, partial(format_decimal, decimals=decimals))


def build_performance_table(
    title: str,
    heading: str,
    labels: Sequence[str],
    groups: Sequence[GroupPerformance],
    note: str = "",
    *,
    include_calibration: bool = True,
) -> Table:
    """Return a table with a row for each of `groups`, and 95% intervals in parentheses."""

    def make_estimate_column(name: str, estimates: Sequence[Estimate]) -> TableColumn:
        texts = [
            "too small" if group.is_too_small else format_short_estimate(estimate)
            for group, estimate in zip(groups, estimates, strict=True)
        ]
        return make_text_column(f"{name} (95% CI)", texts)

    has_event = any(group.expected >= 0 for group in groups)
    columns = [
        make_text_column(heading, labels),
        make_number_column("Rows", [g.row_count for g in groups], COUNT_FORMAT),
        *[make_number_column("Events", [g.event_count for g in groups], COUNT_FORMAT)] * has_event,
        make_estimate_column(
            get_discrimination_title(groups[0]), [g.discrimination for g in groups]
        ),
    ]
    if has_event and include_calibration:
        columns += (
            make_number_column("Observed", [g.observed.value for g in groups], PERCENT_FORMAT),
            make_number_column(
                "Expected", [g.expected for g in groups], PERCENT_FORMAT, "The mean risk given."
            ),
            make_estimate_column("O/E", [g.observed_expected for g in groups]),
            make_estimate_column("Slope", [g.slope for g in groups]),
        )
        note += " O/E is observed over expected risk; it and the calibration slope are ideally 1."
    if any(group.is_too_small for group in groups):
        note += f" {TOO_SMALL_NOTE}"
    return Table(title, tuple(columns), len(groups), note.strip())


def _combine_estimates(estimates: Sequence[Estimate]) -> EstimateArray:
    return EstimateArray(*np.array(estimates, np.float64).T)
