"""Pages that compare studies on the same splits: by criterion or method, or by miss cost."""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np

from cardiorules.arrays import FloatArray
from cardiorules.data.notice import format_count, format_list
from cardiorules.evaluation.metrics import ALL_METRICS, compute_predictive_values, get_metrics
from cardiorules.models.tree.criteria import CRITERIA
from cardiorules.reporting.charts.base import Chart, elide_label, format_axes_as_percent
from cardiorules.reporting.charts.palette import LINE_STYLES, MARKERS, Palette
from cardiorules.reporting.pages.base import Block, Page
from cardiorules.reporting.pages.runs import HEADLINE_METRICS
from cardiorules.reporting.tables.base import (
    COUNT_FORMAT,
    P_VALUE_FORMAT,
    PERCENT_FORMAT,
    NumberFormat,
    Table,
    TableColumn,
    make_number_column,
    make_text_column,
)
from cardiorules.reporting.tables.performance import get_metric_format
from cardiorules.reporting.text.coverage import UNCLASSIFIED_SCORES_NOTE, has_unclassified_rows
from cardiorules.reporting.text.formatting import format_percent
from cardiorules.reporting.text.sentences import format_outcome, format_resampling
from cardiorules.study.comparison import Comparison, Ranking
from cardiorules.study.cost_sweep import CostSweep
from cardiorules.study.options import OPTIONS
from cardiorules.study.result import MeanStd, StudyResult

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_SD_TOOLTIP = "Standard deviation, or how far the runs differ: √(Σ(run − mean)² / (runs − 1))."
_T_TEST_NOTE = (
    "p is from a paired t-test against the best, corrected for the overlap between splits "
    "(Nadeau and Bengio) and for the number of pairs (Holm)."
)
if TYPE_CHECKING:
    from matplotlib.figure import Figure

_SWEEP_METRICS = ("sensitivity", "specificity", "ppv", "npv", "accuracy", "f_measure")
_COST_FORMAT = NumberFormat("{:g}".format, "General")
# Points closer than this on both axes share one label, to avoid overlapping text.
_LABEL_SIZE = (0.1, 0.035)
"""In axis units. Points that are closer than this on both axes share a label."""


def summarize_comparison(comparison: Comparison) -> str:
    ranking = comparison.rank_contenders()
    result = comparison.results[ranking.best]
    run, metric = result.runs[0], _format_metric_name(ranking.metric)
    splits = format_count(len(result.runs), "split")
    if run.folds:
        splits = f"{format_count(len(result.runs), 'run')} of {format_resampling(result)}"
    outcome = (
        result.cohort.outcome.display_name
        if run.event is None
        else format_outcome(result, run.event)
    )
    mean = ranking.summaries[ranking.best].mean
    if math.isnan(mean):
        return f"No {metric} can be given for {outcome}: the test rows are too few."
    prefix = (
        f"On the same {splits}, {comparison.get_title(ranking.best)} had the best mean {metric} "
        "for "
        f"{outcome} ({get_metric_format(ranking.metric).format_value(mean)})"
    )
    tied_titles = [comparison.get_title(name) for name in ranking.within_noise]
    if not tied_titles:
        return f"{prefix}, by more than noise would explain."
    others = (
        "all the others"
        if len(tied_titles) == len(ranking.p_values) > 1
        else format_list(tied_titles)
    )
    return f"{prefix}, but its lead over {others} is within noise."


def build_comparison_page(comparison: Comparison) -> Page:
    """Return the page, summary sentence first. Each table has one source row per contender."""

    def iter_blocks() -> Iterator[Block]:
        ranking = comparison.rank_contenders()
        yield summarize_comparison(comparison)
        yield from comparison.results[ranking.best].doubts
        yield _build_summary_table(comparison, ranking)
        if comparison.varied_option == "criterion":
            yield from (c.note for c in CRITERIA.values() if c.note)
        yield _build_mean_sd_chart(comparison, ranking)
        yield _build_per_run_table(comparison)
        yield _build_per_run_chart(comparison, ranking.metric)

    return Page("Comparison", iter_blocks)


def build_cost_sweep_page(sweep: CostSweep) -> Page:
    return Page("Costs", lambda: _iter_sweep_blocks(sweep))


def _format_metric_name(metric: str) -> str:
    title = ALL_METRICS[metric].title
    return title if title.isupper() else title.lower()


def _build_summary_table(comparison: Comparison, ranking: Ranking) -> Table:
    names, results = list(comparison.results), list(comparison.results.values())

    standings = dict.fromkeys(ranking.within_noise, "within noise") | {ranking.best: "best"}
    columns = [
        make_text_column(
            comparison.varied_option.capitalize(), [comparison.get_title(n) for n in names]
        )
    ]
    for metric in sorted(
        get_metrics(next(iter(comparison.results.values())).cohort.outcome),
        key=lambda name: name != ranking.metric,
    ):
        summaries, number_format = (
            [result.summarize_metric(metric) for result in results],
            get_metric_format(metric),
        )
        title, tooltip = (
            ALL_METRICS[metric].title,
            f"The mean of the runs. {ALL_METRICS[metric].explanation}",
        )
        columns.append(
            make_number_column(
                title,
                [summary.mean for summary in summaries],
                number_format,
                tooltip,
                is_detail=metric not in HEADLINE_METRICS,
            )
        )
        if metric == ranking.metric:
            p_values = [ranking.p_values.get(name, math.nan) for name in names]
            columns += [
                make_number_column("SD", [s.sd for s in summaries], number_format, _SD_TOOLTIP),
                make_text_column(
                    "Standing", [standings.get(name, "worse") for name in names], _T_TEST_NOTE
                ),
                make_number_column("p", p_values, P_VALUE_FORMAT, _T_TEST_NOTE),
            ]
    rule_counts = [
        np.mean([len(run.rules.filtered_indices) for run in result.runs]) for result in results
    ]
    columns.append(
        make_number_column("Rules", rule_counts, COUNT_FORMAT, "The mean number of rules.")
    )
    note = f"Means over the runs, ranked by {_format_metric_name(ranking.metric)}. {_T_TEST_NOTE}"
    if has_unclassified_rows(
        run.predictions for item in comparison.results.values() for run in item.runs
    ):
        note += f" {UNCLASSIFIED_SCORES_NOTE}"
    return Table("Mean scores", tuple(columns), len(names), note)


def _build_per_run_table(comparison: Comparison) -> Table:
    results = list(comparison.results.values())
    accuracies = np.array([result.get_metric_values("accuracy") for result in results]).T
    summaries = [result.summarize_metric("accuracy") for result in results]
    columns = (
        make_text_column(
            comparison.varied_option.capitalize(),
            list(map(comparison.get_title, comparison.results)),
        ),
        *(
            make_number_column(f"Run {number}", row, PERCENT_FORMAT)
            for number, row in enumerate(accuracies, 1)
        ),
        make_number_column(
            "Mean", [summary.mean for summary in summaries], PERCENT_FORMAT, "The runs’ average."
        ),
        make_number_column(
            "SD", [summary.sd for summary in summaries], PERCENT_FORMAT, _SD_TOOLTIP
        ),
        make_number_column(
            "Best run", [result.best_run.number for result in results], COUNT_FORMAT, is_detail=True
        ),
    )
    note = "A best run's accuracy is optimistic, so report the mean."
    if comparison.metric != "accuracy":
        note += " Thresholds and costs give up accuracy to find events, so this does not rank them."
    return Table("Percent correct in each run", columns, len(results), note)


def _build_mean_sd_chart(comparison: Comparison, ranking: Ranking) -> Chart:
    title = ALL_METRICS[ranking.metric].title

    def draw_chart(figure: Figure, palette: Palette) -> None:
        axes = figure.subplots()
        for index, (name, result) in enumerate(comparison.results.items()):
            values, (mean, sd) = result.get_metric_values(ranking.metric), ranking.summaries[name]
            color = palette.event if name == ranking.best else palette.accent
            axes.plot(values, np.full(len(values), index + 0.22), "|", color=palette.muted)
            axes.plot((mean - sd, mean + sd), (index, index), color=color, linewidth=2)
            axes.plot(mean, index, "D" if name == ranking.best else "o", color=color)
        labels = [elide_label(comparison.get_title(name)) for name in comparison.results]
        axes.set_yticks(range(len(labels)), labels)
        axes.set(xlabel=f"{title} on the test rows", ylim=(len(labels) - 0.4, -0.6))
        if get_metric_format(ranking.metric) is PERCENT_FORMAT:
            format_axes_as_percent(axes.xaxis)
        axes.grid(axis="x")

    note = "Dots and bars are the mean ± SD, and the diamond is the best; ticks are single runs."
    return Chart(
        f"{title}, side by side", draw_chart, note, (5.6, 0.9 + 0.42 * len(comparison.results))
    )


def _build_per_run_chart(comparison: Comparison, metric: str) -> Chart:
    title = ALL_METRICS[metric].title

    def draw_chart(figure: Figure, palette: Palette) -> None:
        axes, colors = figure.subplots(), palette.get_series_colors(len(comparison.results))
        for index, (name, result) in enumerate(comparison.results.items()):
            axes.plot(
                [run.number for run in result.runs],
                result.get_metric_values(metric),
                color=colors[index],
                linestyle=LINE_STYLES[index % len(LINE_STYLES)],
                linewidth=1.2,
                marker=MARKERS[index % len(MARKERS)],
                fillstyle="none",
                label=elide_label(comparison.get_title(name)),
            )
        axes.set(xlabel="Run", ylabel=f"{title} on the test rows")
        axes.locator_params("x", integer=True)
        if get_metric_format(metric) is PERCENT_FORMAT:
            format_axes_as_percent(axes.yaxis)
        axes.grid(axis="y")
        figure.legend(loc="outside upper right", ncols=2)

    note = "All were given the same split in each run. Equal results hide one another."
    return Chart(f"{title} in each run", draw_chart, note, (5.6, 3.6))


def _iter_sweep_blocks(sweep: CostSweep) -> Iterator[Block]:
    low, high = min(sweep.results), max(sweep.results)
    first, last = sweep.results[low], sweep.results[high]
    event = str(last.config.data.event)
    yield (
        f"When missing a patient with {last.cohort.outcome.attribute.format_equality(event)} "
        f"counts as {low:g} false alarm{'' if low == 1 else 's'}, {_format_rates(first)}."
        + (f" At {high:g}, {_format_rates(last)}." if high != low else "")
    )
    yield from first.doubts
    method_note = (
        "Each cost grows its own tree, by MetaCost."
        if any(result.config.uses_metacost for result in sweep.results.values())
        else "A cost of N predicts the event from a risk of 1/(1 + N) upwards."
    )
    run_count = len(first.runs)
    test_description = (
        "the training rows, which flatters them"
        if first.config.validation.test == "training"
        else "the same unseen patients"
    )
    yield (
        f"{method_note} All are scored on "
        f"{test_description}{f', as means of {run_count} runs' if run_count > 1 else ''}. "
        "Choose the cost from what a miss and a false alarm mean for the patient: the figures of "
        "a cost picked for looking best here are optimistic."
    )
    yield _build_sweep_table(sweep)
    yield Chart(
        "Sensitivity against specificity",
        lambda figure, palette: _draw_tradeoff(sweep, figure, palette),
        "Each point is labelled with its cost of a miss. The top right corner is perfect, and the "
        "dashed line is guessing.",
        (5.2, 4.4),
    )


def _format_rates(result: StudyResult) -> str:
    sensitivity, specificity = (
        result.summarize_metric(name).mean for name in ("sensitivity", "specificity")
    )
    return (
        f"sensitivity is {format_percent(sensitivity)} and specificity "
        f"{format_percent(specificity)}"
    )


def _compute_metric_means(sweep: CostSweep, metric: str) -> FloatArray:
    return np.array([result.summarize_metric(metric).mean for result in sweep.results.values()])


def _build_sweep_table(sweep: CostSweep) -> Table:
    cost = OPTIONS["miss_cost"]
    columns = [
        make_number_column(cost.title, list(sweep.results), _COST_FORMAT, cost.help),
        *(
            make_number_column(
                ALL_METRICS[name].title,
                _compute_metric_means(sweep, name),
                PERCENT_FORMAT,
                ALL_METRICS[name].explanation,
            )
            for name in _SWEEP_METRICS
        ),
    ]
    if (prevalence := sweep.options.get("prevalence")) is not None:
        columns.extend(_iter_predictive_value_columns(sweep, prevalence))
    return Table("Cost sweep", tuple(columns), len(sweep.results))


def _iter_predictive_value_columns(sweep: CostSweep, prevalence: float) -> Iterator[TableColumn]:
    by_cost = [
        [
            compute_predictive_values(run.predictions, run.event, prevalence)
            for run in result.runs
            if run.predictions is not None and run.event is not None
        ]
        for result in sweep.results.values()
    ]
    for index, name in enumerate(("ppv", "npv")):
        means = [MeanStd.from_values([pair[index].value for pair in runs]).mean for runs in by_cost]
        title = f"{name.upper()} at {100 * prevalence:g}% prevalence"
        yield make_number_column(title, means, PERCENT_FORMAT, ALL_METRICS[name].explanation)


def _draw_tradeoff(sweep: CostSweep, figure: Figure, palette: Palette) -> None:
    points = np.column_stack(
        [_compute_metric_means(sweep, "specificity"), _compute_metric_means(sweep, "sensitivity")]
    )
    axes = figure.add_subplot(xlim=(-0.03, 1.08), ylim=(-0.03, 1.08))
    axes.plot([0, 1], [1, 0], "--", color=palette.muted, linewidth=0.8)
    axes.plot(*points.T, "o-", color=palette.accent)
    labels: list[tuple[FloatArray, list[float]]] = []
    for cost, point in zip(sweep.results, points, strict=True):
        if labels and (np.abs(point - labels[-1][0]) < _LABEL_SIZE).all():
            labels[-1][1].append(cost)
        elif np.isfinite(point).all():
            labels.append((point, [cost]))
    for point, costs in labels:
        label = f"{costs[0]:g}" + (f"–{costs[-1]:g}" if len(costs) > 1 else "")
        axes.annotate(label, (point[0], point[1]), xytext=(4, 5), textcoords="offset points")
    axes.set(xlabel="Specificity", ylabel="Sensitivity")
    format_axes_as_percent(axes.xaxis, axes.yaxis)
    axes.grid()
