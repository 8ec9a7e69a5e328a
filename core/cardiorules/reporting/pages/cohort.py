"""The Cohort page: exclusions, baseline characteristics and value counts by outcome."""

from __future__ import annotations

from collections.abc import Container, Sequence

import numpy as np

from cardiorules.arrays import IntArray
from cardiorules.data.anonymity import compute_inner_range
from cardiorules.data.cohort import Cohort
from cardiorules.data.column import MISSING, Column
from cardiorules.data.notice import format_count, format_list
from cardiorules.data.schema import ColumnType
from cardiorules.data.survival_outcome import SurvivalOutcome
from cardiorules.preprocessing.ages import get_max_exact_value
from cardiorules.preprocessing.descriptive_statistics import (
    compute_quartiles,
    count_levels_by_class,
    reduce_cardinality,
)
from cardiorules.preprocessing.labels import parse_yes_no, to_nominal
from cardiorules.preprocessing.prepare import PreparedData
from cardiorules.preprocessing.roles import Role
from cardiorules.reporting.charts.distributions import get_level_labels, iter_cohort_charts
from cardiorules.reporting.pages.base import Block, Page, Placement
from cardiorules.reporting.tables.base import (
    COUNT_FORMAT,
    Table,
    make_number_column,
    make_text_column,
)
from cardiorules.reporting.tables.follow_up import build_follow_up_table, build_status_column
from cardiorules.reporting.text import formatting
from cardiorules.stats.standardized_difference import (
    compute_mean_difference,
    compute_proportion_difference,
)
from cardiorules.study.result import RunResult, StudyResult

_INDENT = "\u2003"
_SIGNIFICANT_DIGITS = 4
_DIFFERENCE_NOTE = (
    "The standardised difference is the gap between the groups' means or proportions, in pooled "
    "standard deviations; below 0.1 is negligible."
)


def build_cohort_page(result: StudyResult, run: RunResult) -> Page:
    """Return the cohort's description, without what a result's Follow-up page holds."""
    return build_description_page(result.prepared, include_follow_up=False)


def build_description_page(prepared: PreparedData, *, include_follow_up: bool = True) -> Page:
    return Page(
        "Cohort",
        lambda: (
            *build_cohort_blocks(prepared, include_follow_up=include_follow_up),
            *iter_cohort_charts(prepared.cohort, include_follow_up=include_follow_up),
        ),
        include_in_log=False,
        placement=Placement.OMITTED,
    )


def build_cohort_blocks(
    prepared: PreparedData, *, include_follow_up: bool = True
) -> tuple[Block, ...]:
    outcome, weights = prepared.cohort.outcome, prepared.cohort.weights
    return (
        describe_cohort_flow(prepared),
        *(
            [build_follow_up_table(outcome, weights)]
            if include_follow_up and isinstance(outcome, SurvivalOutcome)
            else []
        ),
        build_baseline_table(prepared),
        build_counts_table(prepared),
    )


def describe_cohort_flow(prepared: PreparedData) -> str:
    """Describe how many of the file's rows are in the cohort, and why the others are excluded."""
    total, row_count = format_count(len(prepared.data), "row"), len(prepared.row_indices)
    patients = f" They belong to {format_count(prepared.patient_count, 'patient')}." * (
        prepared.patient_count < row_count
    )
    if not prepared.exclusions:
        return f"All of the file’s {total} are in the cohort.{patients}"
    reasons = format_list([f"{count:,} ({reason})" for reason, count in prepared.exclusions])
    return f"Of the file’s {total}, {row_count:,} are in the cohort.{patients} Left out: {reasons}."


def build_baseline_table(prepared: PreparedData, names: Container[str] | None = None) -> Table:
    """Return the baseline characteristics table, using the first row of each patient.

    If `names` is given, only those predictors are included.
    """
    cohort, note = prepared.cohort, ""
    if prepared.patient_count < len(cohort):
        cohort = cohort.take(prepared.first_row_indices)
        note = " Each patient counts once, with the first of their rows in the cohort."
    outcome, class_titles = _get_status(cohort)
    if isinstance(cohort.outcome, SurvivalOutcome):
        note += " Patients are grouped by how their follow-up ended, however long it was."
    classes = np.flatnonzero(outcome.level_counts)
    class_row_indices = [np.flatnonzero(outcome.codes == code) for code in classes]
    rows = [
        row
        for column in cohort.predictors.columns
        if names is None or column.name in names
        for row in _build_baseline_rows(column, outcome, classes, class_row_indices)
    ]
    titles = [
        "Characteristic",
        f"All (n = {len(cohort):,})",
        *(f"{class_titles[code]} (n = {outcome.level_counts[code]:,})" for code in classes),
        "Std. difference",
        "Missing",
    ]
    return Table.from_rows(
        "Baseline characteristics",
        titles,
        rows,
        "Figures are n (% of those with a value), or median (lower to upper quartile). "
        + _DIFFERENCE_NOTE
        + " It is the largest of any class against the others." * (len(classes) > 2)
        + note,
    )


def _get_status(cohort: Cohort) -> tuple[Column, list[str]]:
    """Return the column by which the tables group the rows, and a title for each level."""
    if isinstance(outcome := cohort.outcome, SurvivalOutcome):
        status = build_status_column(outcome)
        return status, list(status.attribute.values)
    return outcome, [*map(outcome.attribute.format_equality, outcome.levels)]


def _build_baseline_rows(
    column: Column, outcome: Column, classes: IntArray, class_row_indices: Sequence[IntArray]
) -> list[list[str]]:
    missing = (
        _format_count_percent(column.missing_count, len(column)) if column.missing_count else "0"
    )
    if column.type.is_ordered and np.count_nonzero(column.level_counts) > 2:
        cells = map(_format_quartiles, (column, *map(column.take, class_row_indices)))
        difference = _format_difference(column, class_row_indices)
        return [
            [
                f"{column.attribute.display_name_with_unit}, median (IQR)",
                *cells,
                difference,
                missing,
            ]
        ]
    column = reduce_cardinality(column)
    difference = _format_difference(column, class_row_indices)
    table = count_levels_by_class(column, outcome)[:-1, classes]
    table = np.column_stack([table.sum(axis=1), table])
    cell_rows = [list(map(_format_count_percent, row, table.sum(axis=0))) for row in table]
    truth_values = [parse_yes_no(label) for label in column.levels]
    if len(truth_values) == 2 and set(truth_values) == {True, False}:
        yes_index = truth_values.index(True)
        suffix = " = 1" if column.levels[yes_index] == "1" else ""
        return [
            [f"{column.display_name}{suffix}, n (%)", *cell_rows[yes_index], difference, missing]
        ]
    labels = map(column.attribute.describe_value, column.levels)
    return [
        [f"{column.display_name}, n (%)", *[""] * table.shape[1], difference, missing],
        *([_INDENT + label, *row, "", ""] for label, row in zip(labels, cell_rows, strict=True)),
    ]


def _format_difference(column: Column, class_row_indices: Sequence[IntArray]) -> str:
    """Format the largest standardized difference between one class and the others."""
    class_counts = [column.take(indices).level_counts for indices in class_row_indices]
    totals = np.sum(class_counts, axis=0)
    differences = [
        compute_mean_difference(column.levels, counts, totals - counts)
        if column.type.is_ordered
        else compute_proportion_difference(counts, totals - counts)
        for counts in class_counts
    ]
    return formatting.format_decimal(float(np.fmax.reduce(differences)), 2)


def _format_count_percent(count: int, total: int) -> str:
    return (
        f"{count:,} ({formatting.format_percent(count / total, 1)})"
        if total
        else formatting.UNDEFINED_SYMBOL
    )


def _format_quartiles(column: Column) -> str:
    def format_value(value: float) -> str:
        if column.type is ColumnType.DATE:
            return formatting.format_exact_value(value, column.type)[: len("2000-01-01")]
        if value > maximum:
            return f"over {formatting.format_exact_value(maximum, column.type)}"
        rounded = round(value) if abs(value) >= 1000 else float(f"{value:.{_SIGNIFICANT_DIGITS}g}")
        return formatting.format_exact_value(rounded, column.type)

    maximum = get_max_exact_value(column)
    if (inner_range := compute_inner_range(column)) is None:
        return formatting.UNDEFINED_SYMBOL
    lower, median, upper = np.clip(compute_quartiles(column), *inner_range).tolist()
    return formatting.format_estimate(median, lower, upper, format_value)


def build_counts_table(prepared: PreparedData) -> Table:
    """Return the thesis's counts table: a row per attribute value, a column per outcome class."""
    cohort = prepared.cohort
    known = prepared.table[cohort.outcome.name].codes != MISSING
    status, status_titles = _get_status(cohort)
    outcomes = [status] + [
        to_nominal(prepared.table[name].take(known))
        for name in prepared.get_column_names(Role.OUTCOME)
        if len(prepared.table[name].levels) == 2
    ]
    names, values, blocks = [], [], []
    for column in map(reduce_cardinality, cohort.predictors.columns):
        labels = get_level_labels(column)
        totals = np.append(column.level_counts, column.missing_count)
        block = np.column_stack(
            [totals, *(count_levels_by_class(column, outcome) for outcome in outcomes)]
        )
        names += [column.display_name] * len(labels)
        values += labels
        blocks.append(block[: len(labels)])
    counts = np.vstack(
        [*blocks, np.concatenate([[len(cohort)], *(outcome.level_counts for outcome in outcomes)])]
    )
    titles = [
        "Total",
        *status_titles,
        *(
            outcome.attribute.format_equality(label)
            for outcome in outcomes[1:]
            for label in outcome.levels
        ),
    ]
    columns = (
        make_text_column("Name", [*names, "Total"]),
        make_text_column("Value", [*values, ""]),
        *(
            make_number_column(title, counts[:, index], COUNT_FORMAT)
            for index, title in enumerate(titles)
        ),
    )
    has_ordered = any(column.type.is_ordered for column in cohort.predictors.columns)
    note = (
        "Measurements with many values are counted in quarters, in this table only." * has_ordered
    )
    if isinstance(cohort.outcome, SurvivalOutcome):
        note = f"Follow-up differs between patients, so these counts give no risk. {note}".strip()
    return Table("Counts by outcome", columns, len(counts), note)
