"""The Selection page: the selected attributes, their stability and a no-selection baseline."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

import numpy as np

from cardiorules.data.notice import format_list
from cardiorules.evaluation.metrics import METRICS
from cardiorules.feature_selection.base import FeatureSelection
from cardiorules.feature_selection.registry import SELECTORS, Selector
from cardiorules.reporting.charts.base import Chart, format_axes_as_percent
from cardiorules.reporting.charts.palette import Palette
from cardiorules.reporting.pages.base import Block, Page
from cardiorules.reporting.tables.base import (
    PERCENT_FORMAT,
    Table,
    make_number_column,
    make_text_column,
)
from cardiorules.reporting.text.formatting import (
    format_decimal,
    format_estimate,
    format_frequency,
    format_percent,
)
from cardiorules.study.result import MeanStd, RunResult, StudyResult

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_METRIC_FORMATTERS = {
    "accuracy": format_percent,
    "sensitivity": format_percent,
    "specificity": format_percent,
    "auc": format_decimal,
}
_MAX_OTHER_TRACES = 30


def build_selection_page(result: StudyResult, run: RunResult) -> Page | None:
    selection, name = run.final.pipeline.selection, result.config.preprocessing.select
    if selection is None or name is None:
        return None
    return Page("Selection", lambda: _iter_blocks(result, run, SELECTORS[name], selection))


def _iter_blocks(
    result: StudyResult, run: RunResult, selector: Selector, selection: FeatureSelection
) -> Iterator[Block]:
    splits = [
        split_result.pipeline.selection
        for study_run in result.runs
        for split_result in study_run.scored_splits
        if split_result.pipeline.selection is not None
    ]
    scope_note = (
        "It chose from all rows for the model shown, and afresh within each fold for the scores."
        if run.folds
        else "It chose from the training rows alone."
    )
    selected_names = list(map(result.cohort.predictors.get_display_name, selection.selected_names))
    yield (
        f"Selection ({selector.title}) kept {len(selection.selected_names):,} of "
        f"{len(selection.candidate_names):,} "
        f"attributes: {format_list(selected_names)}. {scope_note}"
    )
    yield from selection.notes
    if selection.best_score is not None:
        yield (
            f"The search's own best score, {format_percent(selection.best_score, 1)} "
            f"{selection.metric_name}, "
            f"is optimistic: it is the best of {selection.evaluated_count:,} subsets tried on the "
            "same "
            "training rows. Only unseen patients can show whether the selection helped."
        )
    yield _build_baseline_comparison(result, run)
    yield _build_attribute_table(result, selection, splits)
    if selection.score_history:
        others = [split for split in splits if split is not selection][:_MAX_OTHER_TRACES]
        yield Chart(
            "The search's progress",
            lambda figure, palette: _draw_score_history(
                selector, selection, others, figure, palette
            ),
            "Scores come from cross-validation within the training rows, and are optimistic.",
        )


def _build_baseline_comparison(result: StudyResult, run: RunResult) -> Table:
    baselines = tuple(
        item.selection_baseline for item in result.runs if item.selection_baseline is not None
    )
    arms = {"With selection": result.runs, "No selection": baselines}
    rows = [
        [
            METRICS[name].title
            + (" (mean of classes)" if run.event is None and METRICS[name].is_per_class else ""),
            *(_format_metric(runs, name) for runs in arms.values()),
        ]
        for name in _METRIC_FORMATTERS
    ]
    if run.tree is not None:
        rule_counts = (
            [len(split.rules.rules) for arm_run in runs for split in arm_run.scored_splits]
            for runs in arms.values()
        )
        rows.append(
            ["Rules", *(format_frequency(MeanStd.from_values(sizes).mean) for sizes in rule_counts)]
        )
    test_description = (
        "training rows" if result.config.validation.test == "training" else "unseen patients"
    )
    statistic_note = (
        f"means ± SD of {len(result.runs)} runs" if len(result.runs) > 1 else "with 95% intervals"
    )
    note = f"Both are scored on the same {test_description}; {statistic_note}."
    return Table.from_rows("With and without selection", ["Measure", *arms], rows, note)


def _format_metric(runs: Sequence[RunResult], metric: str) -> str:
    format_value = _METRIC_FORMATTERS[metric]
    if len(runs) == 1:
        return format_estimate(*runs[0].scores[metric], format_value)
    mean, sd = MeanStd.from_values([run.scores[metric].value for run in runs])
    return f"{format_value(mean)} ± {format_value(sd)}"


def _build_attribute_table(
    result: StudyResult, selection: FeatureSelection, splits: Sequence[FeatureSelection]
) -> Table:
    names, selected_names = selection.candidate_names, set(selection.selected_names)
    selection_counts = Counter(name for split in splits for name in split.selected_names)
    columns = [
        make_text_column("Attribute", list(map(result.cohort.predictors.get_display_name, names))),
        make_text_column(
            "Kept", ["Yes" if name in selected_names else "No" for name in names], "For this model."
        ),
    ]
    note = ""
    if len(splits) > 1:
        tooltip = "The share of the training splits in which the attribute was kept."
        frequencies = [selection_counts[name] / len(splits) for name in names]
        columns.append(
            make_number_column(
                f"Kept in {len(splits)} splits", frequencies, PERCENT_FORMAT, tooltip
            )
        )
    elif len(selected_names) < len(names):
        note = "Another split may choose differently. Repeated runs show how often each is kept."
    if selection.weights:
        tooltip = (
            "How much more the attribute differs between similar patients of different classes "
            "than between those of the same class, from −1 to 1."
        )
        weights = [selection.weights[name] for name in names]
        columns.append(make_number_column("ReliefF weight", weights, tooltip=tooltip))
    keys = [
        (-selection_counts[name], name not in selected_names, -selection.weights.get(name, 0))
        for name in names
    ]
    order = np.array(sorted(range(len(names)), key=keys.__getitem__))
    return Table("Attributes", tuple(columns), len(names), note, order)


def _draw_score_history(
    selector: Selector,
    selection: FeatureSelection,
    others: Sequence[FeatureSelection],
    figure: Figure,
    palette: Palette,
) -> None:
    axes = figure.add_subplot()
    for index, other in enumerate(others):
        label = "Other splits" if index == 0 else None
        axes.plot(other.score_history, color=palette.muted, linewidth=0.7, alpha=0.6, label=label)
    axes.plot(selection.score_history, "o-", color=palette.accent, markersize=4, label="This model")
    if others:
        figure.legend(loc="outside upper right", ncols=2)
    axes.set(xlabel=selector.step_label, ylabel=f"Best {selection.metric_name} so far (optimistic)")
    axes.locator_params("x", integer=True, min_n_ticks=1)
    format_axes_as_percent(axes.yaxis)
    axes.grid(axis="y")
