"""Charts of a cohort: the classes, and each attribute's values by class."""

from __future__ import annotations

import re
import textwrap
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

import numpy as np

from cardiorules.arrays import IntArray
from cardiorules.data.cohort import Cohort
from cardiorules.data.column import Column
from cardiorules.data.schema import Attribute, ColumnType
from cardiorules.data.survival_outcome import SurvivalOutcome
from cardiorules.preprocessing.descriptive_statistics import (
    MAX_CATEGORIES,
    compute_histogram,
    count_levels_by_class,
    reduce_cardinality,
)
from cardiorules.reporting.charts.base import Chart, build_row_chart, elide_label
from cardiorules.reporting.charts.follow_up import (
    build_attribute_curves,
    describe_estimator,
    iter_overall_charts,
)
from cardiorules.reporting.charts.incidence_plot import PLOT_NOTE
from cardiorules.reporting.charts.palette import Palette
from cardiorules.reporting.text import formatting

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_ATTRIBUTE_CHART_SIZE = (4.2, 2.6)
_MAX_CHARTS = 24
_MAX_COMBINED_VALUES = 60
_MAX_GROUPED_CLASSES = 4
_MAX_WRAPPED_LABELS = 5
_LABEL_WRAP_WIDTH = 22
_MAX_COMBINED_LABEL_LENGTH = 48


def iter_cohort_charts(cohort: Cohort, *, include_follow_up: bool = True) -> Iterator[Chart | str]:
    columns = cohort.predictors.columns
    outcome = cohort.outcome
    if isinstance(outcome, SurvivalOutcome):
        if include_follow_up:
            yield from iter_overall_charts(outcome, cohort.weights)
        yield (
            f"The risk by each attribute, with measurements in quartiles: "
            f"{describe_estimator(outcome)} {PLOT_NOTE} Patients with a missing or a very rare "
            "value are not shown, and the tests are not corrected for their number."
        )
        yield from (build_attribute_curves(column, cohort) for column in columns[:_MAX_CHARTS])
    else:
        yield build_attribute_chart(outcome, outcome, cohort.event)
        for column in columns[:_MAX_CHARTS]:
            yield build_attribute_chart(column, outcome, cohort.event)
    if len(columns) > _MAX_CHARTS:
        yield f"The first {_MAX_CHARTS} of {len(columns):,} attributes are charted."
    elif (combined_chart := _build_combined_chart(cohort)) is not None:
        yield combined_chart


def build_attribute_chart(column: Column, outcome: Column | None, event: int | None) -> Chart:
    """Return a chart of the values of `column` by class. Counting is deferred until it is drawn."""
    is_class = outcome is not None and outcome.name == column.name

    def draw_chart(figure: Figure, palette: Palette) -> None:
        axes, classes = figure.add_subplot(), outcome or _make_constant_outcome(len(column))
        colors = palette.get_class_colors(len(classes.levels), event)
        if is_class:
            labels = [*map(classes.attribute.describe_value, classes.levels)]
            _draw_bars(axes, labels, np.diag(classes.level_counts), colors, stacked=True)
            return
        if column.type.is_ordered and np.count_nonzero(column.level_counts) > MAX_CATEGORIES:
            _draw_histogram(axes, column, classes, colors)
        else:
            _draw_bars(axes, *_count_values(column, classes), colors)
        if outcome is not None:
            _draw_legend(figure, outcome, colors)

    title_suffix = "" if is_class or outcome is None else f" by {outcome.display_name}"
    return Chart(
        f"{column.attribute.display_name_with_unit}{title_suffix}",
        draw_chart,
        size=_ATTRIBUTE_CHART_SIZE,
    )


def get_level_labels(column: Column) -> list[str]:
    """Return a label for each level, followed by "missing" if `column` has missing values."""
    return [
        *map(column.attribute.describe_value, column.levels),
        *["missing"] * (column.missing_count > 0),
    ]


def _build_combined_chart(cohort: Cohort) -> Chart | None:
    if isinstance(cohort.outcome, SurvivalOutcome):
        return None
    labels, tables = [], []
    for column in cohort.predictors.columns:
        values, table = _count_values(column, cohort.outcome)
        labels += [f"{column.display_name}: {value}" for value in values]
        tables.append(table)
        if len(labels) > _MAX_COMBINED_VALUES:
            return None

    def draw_rows(figure: Figure, palette: Palette, rows: slice) -> None:
        colors = palette.get_class_colors(len(cohort.classes), cohort.event)
        axes, counts = figure.add_subplot(), np.vstack(tables)
        _draw_bars(
            axes, labels[rows], counts[rows], colors, max_label_length=_MAX_COMBINED_LABEL_LENGTH
        )
        # Every part has the axis of the whole chart.
        lengths = counts.sum(axis=1) if len(colors) > _MAX_GROUPED_CLASSES else counts
        axes.set_xlim(0, 1.05 * max(1, lengths.max()))
        _draw_legend(figure, cohort.outcome, colors)

    title = f"Every value by {cohort.outcome.display_name}"
    return build_row_chart(title, draw_rows, len(labels), (6.5, 1.0), 0.19)


def _count_values(column: Column, outcome: Column) -> tuple[list[str], IntArray]:
    column = reduce_cardinality(column)
    labels = get_level_labels(column)
    return labels, count_levels_by_class(column, outcome)[: len(labels)]


def _make_constant_outcome(row_count: int) -> Column:
    return Column.from_codes(Attribute("", ColumnType.NOMINAL, ("",)), np.zeros(row_count, np.int8))


def _draw_bars(
    axes: Axes,
    labels: Sequence[str],
    counts: IntArray,
    colors: Sequence[str],
    *,
    stacked: bool = False,
    max_label_length: int = 0,
) -> None:
    """Draw horizontal bars, so that long labels and ranges stay legible."""
    positions, class_count = np.arange(len(labels)), counts.shape[1]
    stacked = stacked or class_count > _MAX_GROUPED_CLASSES
    height = 0.7 if stacked else 0.8 / class_count
    for code, color in enumerate(colors):
        if stacked:
            axes.barh(positions, counts[:, code], height, counts[:, :code].sum(axis=1), color=color)
        else:
            shift = (code - (class_count - 1) / 2) * height
            axes.barh(positions + shift, counts[:, code], height, color=color)
    if len(labels) <= _MAX_WRAPPED_LABELS:
        unbroken = (re.sub("([<>≤≥]) ", "\\1\u00a0", label) for label in labels)
        names = [
            textwrap.fill(label, _LABEL_WRAP_WIDTH, max_lines=2, placeholder="…")
            for label in unbroken
        ]
    else:
        names = [
            label if len(label) <= max_label_length else elide_label(label) for label in labels
        ]
    axes.set_yticks(positions, names)
    margin = max(0, 3 - len(labels)) / 2
    axes.set_ylim(len(labels) - 0.4 + margin, -0.6 - margin)
    axes.tick_params(axis="y", length=0)
    axes.locator_params(axis="x", integer=True, nbins=5)
    axes.xaxis.set_major_formatter(lambda value, _: formatting.format_frequency(value))
    axes.set_xlabel("Rows")
    axes.set_xlim(0, 1.04 * max(1, (counts.sum(axis=1) if stacked else counts).max(initial=0)))
    axes.grid(axis="x")


def _draw_histogram(axes: Axes, column: Column, outcome: Column, colors: Sequence[str]) -> None:
    histogram = compute_histogram(column, outcome)
    tops = np.cumsum(histogram.counts, axis=1)
    for code, color in enumerate(colors):
        bottoms = tops[:, code] - histogram.counts[:, code]
        axes.stairs(tops[:, code], histogram.edges, baseline=bottoms, fill=True, color=color)
    if column.type is ColumnType.DATE:
        axes.locator_params(axis="x", nbins=3)
        axes.xaxis.set_major_formatter(
            lambda value, _: formatting.format_exact_value(value, ColumnType.DATE)[:10]
        )
    axes.locator_params(axis="y", integer=True, nbins=4)
    axes.yaxis.set_major_formatter(lambda value, _: formatting.format_frequency(value))
    omitted = [f"{column.missing_count:,} missing"] * (column.missing_count > 0)
    omitted += [f"{histogram.outlier_count:,} extreme"] * (histogram.outlier_count > 0)
    axes.set_xlabel(
        elide_label(column.display_name) + (f"\nNot shown: {', '.join(omitted)}" if omitted else "")
    )
    axes.set_ylabel("Rows, stacked" if len(colors) > 1 else "Rows")
    axes.set_ylim(bottom=0)
    axes.grid(axis="y")


def _draw_legend(figure: Figure, outcome: Column, colors: Sequence[str]) -> None:
    from matplotlib.patches import Patch

    class_count = np.count_nonzero(outcome.level_counts)
    class_codes = np.flatnonzero(outcome.level_counts)[:MAX_CATEGORIES]
    labels = [
        elide_label(outcome.attribute.describe_value(outcome.levels[code])) for code in class_codes
    ]
    column_count = int(12 * figure.get_figwidth() / (max(map(len, labels), default=0) + 5))
    figure.legend(
        [Patch(color=colors[code]) for code in class_codes],
        labels,
        title=f"{len(class_codes)} of {class_count:,} classes"
        if class_count > len(class_codes)
        else None,
        loc="outside upper right",
        ncols=max(1, column_count),
        handlelength=1,
        columnspacing=1,
        handletextpad=0.4,
        borderpad=0,
    )
