"""Pages that analyze a run's rules: ranked factors, contrasting pairs and the rule grid."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache, partial
from typing import TYPE_CHECKING

import numpy as np

from cardiorules.data.notice import format_count, format_list
from cardiorules.models.risk_score.model import RiskScore
from cardiorules.reporting.charts.base import Chart, build_row_chart, elide_label
from cardiorules.reporting.charts.forest_plot import build_forest_plot
from cardiorules.reporting.charts.palette import Palette
from cardiorules.reporting.pages.base import Block, Page, Placement, Restatement
from cardiorules.reporting.tables.base import (
    COUNT_FORMAT,
    Table,
    TableColumn,
    make_number_column,
    make_text_column,
)
from cardiorules.reporting.tables.rule_columns import (
    make_measure_column,
    make_rule_number_column,
)
from cardiorules.reporting.tables.rules import get_recurrence
from cardiorules.reporting.text.formatting import RuleFormatter, format_frequency, format_percent
from cardiorules.reporting.text.sentences import (
    ASSOCIATION_CAVEAT,
    format_class_name,
    format_outcome,
    format_training_size,
    make_rule_formatter,
)
from cardiorules.rules.statistics import RuleStatistics
from cardiorules.stats.inference import EstimateArray
from cardiorules.study.result import RunResult, StudyResult
from cardiorules.study.rule_analysis import (
    MAX_CONTRASTED_RULES,
    Contrast,
    find_contrasts,
    rank_factors,
)

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_MAX_BARS = 20
# On screen a chart fills its area, so fewer bars than this would be too thick.
_MIN_BAR_SLOTS = 5
_SIDE_TITLES = ("One value", "The other")
_MAX_PRINTED_FACTORS = 50
_MAX_DESCRIBED_CONTRASTS = 3
_MAX_PRINTED_CONTRASTS = 10
_GRID_MEASURES = ("support", "confidence", "accuracy", "lift")


def build_factors_page(result: StudyResult, run: RunResult) -> Page | None:
    def iter_blocks() -> Iterator[Block]:
        factors, noun = rank_factors(run.final), result.method.noun
        get_display_name = result.cohort.predictors.get_display_name
        names = [get_display_name(factor.name) for factor in factors]
        if not names:
            yield f"This {noun} uses no attribute."
            return
        yield f"This {noun} leans most on {format_list(names[:3])}. {ASSOCIATION_CAVEAT}"
        use_unit = "Rules" if run.tree is None else "Splits"
        columns = [
            make_number_column("Rank", np.arange(1, len(names) + 1), COUNT_FORMAT),
            make_text_column("Attribute", names),
            make_number_column(
                use_unit,
                [factor.use_count for factor in factors],
                COUNT_FORMAT,
                f"The {use_unit.lower()} that use it.",
            ),
            make_number_column(
                "Rows",
                [factor.row_count for factor in factors],
                COUNT_FORMAT,
                f"The training rows at those {use_unit.lower()}, counted again at each.",
            ),
        ]
        note = "Ranked by the training rows in the rules that use each."
        if run.tree is not None:
            depths = [factor.depth or 0 for factor in factors]
            columns.insert(
                2, make_number_column("First level", depths, COUNT_FORMAT, "The root is level 1.")
            )
            note = "Ranked by the first level of the tree that uses each, then by the rows split."
        if recurrence_info := get_recurrence(result, run):
            recurrence, unit = recurrence_info
            title, use_counts = (
                f"{unit.capitalize()} of {len(recurrence)}",
                {get_display_name(name): count for name, count in recurrence.factor_counts.items()},
            )
            tooltip = f"In how many of the {unit} the model used it."
            columns.append(
                make_number_column(
                    title, [use_counts.get(name, 0) for name in names], COUNT_FORMAT, tooltip
                )
            )
        yield Table(
            "Significant attributes", tuple(columns), len(names), note, None, _MAX_PRINTED_FACTORS
        )
        if recurrence_info and (
            others := [
                f"{name} ({count})" for name, count in use_counts.items() if name not in names
            ]
        ):
            yield f"Not in this {noun}, but in other {unit}: {format_list(others)}."
        if recurrence_info and use_counts:
            axis_label = f"{unit.capitalize()} in which it was used, of {len(recurrence)}"
            yield _build_bar_chart(
                "How often each attribute came back", axis_label, list(use_counts.items())
            )
        else:
            axis_label = f"Training rows at its {use_unit.lower()}"
            yield _build_bar_chart(
                "Attributes, by rank",
                axis_label,
                [(get_display_name(factor.name), factor.row_count) for factor in factors],
            )

    return (
        Page("Factors", iter_blocks, placement=Placement.APPENDIX)
        if len(run.rules.filtered_indices)
        else None
    )


def build_contrasts_page(result: StudyResult, run: RunResult) -> Page | None:
    def iter_blocks() -> Iterator[Block]:
        pairs, formatter = find_contrasts(run.rules), make_rule_formatter(result, run)
        if not pairs:
            yield "No two rules agree in all but one factor and name different classes."
            return
        yield (
            "These rules agree in all but one factor, and name different classes. That is an "
            "association: it does not show that changing the factor would change the outcome."
        )
        yield from (
            Restatement(_describe_contrast(result, run, formatter, pair))
            for pair in pairs[:_MAX_DESCRIBED_CONTRASTS]
        )
        yield _build_contrasts_table(result, run, formatter, pairs)
        if run.event is not None:
            yield _build_contrasts_chart(run, formatter, pairs[:_MAX_PRINTED_CONTRASTS])

    has_several_classes = len(set(run.rules.consequents[run.rules.filtered_indices].tolist())) > 1
    return (
        Page("Contrasts", iter_blocks, placement=Placement.APPENDIX)
        if has_several_classes
        else None
    )


def build_rule_grid_page(result: StudyResult, run: RunResult) -> Page | None:
    """Return the thesis's rule grid: one row per rule and one column per attribute."""

    def iter_blocks() -> Iterator[Block]:
        rules, formatter = run.rules, make_rule_formatter(result, run)
        used_names = {factor.name for factor in rank_factors(run.final)}

        @cache
        def format_branches(index: int) -> dict[str, str]:
            return {
                c.attribute: formatter.format_branch(c) for c in rules.rules.get_conditions(index)
            }

        def format_cell(name: str, index: int) -> str:
            return format_branches(index).get(name, "")

        consequent_column = make_text_column(
            result.cohort.outcome.display_name,
            lambda index: format_class_name(result, rules.consequents[index]),
        )
        columns = (
            make_rule_number_column(len(rules)),
            *(
                make_text_column(attribute.display_name, partial(format_cell, attribute.name))
                for attribute in formatter.schema
                if attribute.name in used_names
            ),
            consequent_column,
            TableColumn(
                "# Attr.",
                lambda index: COUNT_FORMAT.format_value(len(format_branches(index))),
                "The number of conditions.",
                get_number=lambda index: len(format_branches(index)),
            ),
            *(make_measure_column(rules.train, name) for name in _GRID_MEASURES),
        )
        note = (
            f"Measured on the training rows ({format_training_size(run)}). A blank means that the "
            "rule "
            "does not use the attribute; attributes that no rule uses have no column."
        )
        if rules.train.rule_counts.survival is not None:
            note += " The measures are of the status at the horizon, weighted for censoring."
        yield Table("Rules by attribute", columns, len(rules), note, rules.filtered_indices)

    return (
        Page("Rule grid", iter_blocks, include_in_log=False, placement=Placement.OMITTED)
        # A score's rules have one condition each, so its grid would be a diagonal.
        if len(run.rules.filtered_indices) > 1 and not isinstance(run.model, RiskScore)
        else None
    )


def _build_bar_chart(title: str, axis_label: str, values: Sequence[tuple[str, float]]) -> Chart:
    top_values = values[:_MAX_BARS]

    names, counts = [elide_label(name) for name, _ in top_values], [n for _, n in top_values]

    def draw_rows(figure: Figure, palette: Palette, rows: slice, *, has_figures: bool) -> None:
        axes, positions = figure.subplots(), range(rows.stop - rows.start)
        bars = axes.barh(positions, counts[rows], 0.65, color=palette.accent)
        axes.set_yticks(positions, names[rows])
        axes.set(xlabel=axis_label, ylim=(len(positions) - 0.4, -0.6))
        axes.set_xlim(0, (1.15 if has_figures else 1.02) * max(*counts, 1))
        if has_figures:
            axes.bar_label(bars, fmt=COUNT_FORMAT.format_value, padding=3)
            axes.set_xticks([])
        else:
            margin = max(0, _MIN_BAR_SLOTS - len(positions)) / 2
            axes.set_ylim(len(positions) - 0.4 + margin, -0.6 - margin)
            axes.locator_params(axis="x", integer=True)
            axes.grid(axis="x")

    note = (
        f"The first {len(top_values)} of {len(values):,}." if len(top_values) < len(values) else ""
    )

    screen_chart = build_row_chart(
        title, partial(draw_rows, has_figures=False), len(names), (5.2, 0.6), 0.24, note
    )
    draw_chart = partial(draw_rows, rows=slice(0, len(names)), has_figures=True)
    return replace(screen_chart, draw=draw_chart)


def _build_contrasts_chart(
    run: RunResult, formatter: RuleFormatter, pairs: Sequence[Contrast]
) -> Chart:
    risks = np.array(run.rules.train.risk)
    labels = [
        f"{formatter.get_display_name(pair.differing_conditions[0].attribute)}: rules "
        + " and ".join(str(index + 1) for index in pair.rule_indices)
        for pair in pairs
    ]
    series = {
        name: EstimateArray(*risks[:, [pair.rule_indices[side] for pair in pairs]])
        for side, name in enumerate(_SIDE_TITLES)
    }
    return build_forest_plot(
        "Risk in each pair of rules",
        labels,
        series,
        "Observed risk in training (95% CI)",
        format_value=format_percent,
        figures_note="The figures on the right are of the first rule.",
    )


def _describe_contrast(
    result: StudyResult, run: RunResult, formatter: RuleFormatter, pair: Contrast
) -> str:
    def describe_side(statistics: RuleStatistics, side: int) -> str:
        index, outcome_clause = pair.rule_indices[side], ""
        if not is_censored and (run.event is None or not side):
            code = run.rules.consequents[index] if run.event is None else run.event
            outcome_clause = f" had {format_outcome(result, code)}"
        condition = formatter.format_condition(pair.differing_conditions[side])
        return f"{_format_event_rate(statistics, index)} with {condition}{outcome_clause}"

    train, test = run.rules.train, run.rules.test
    is_censored, subject = train.rule_counts.survival is not None, ": "
    if is_censored and run.event is not None:
        subject = f", the risk of {format_outcome(result, run.event)} was "
    shared_clause = (
        f" with {formatter.format_conditions(pair.shared_conditions)}"
        if pair.shared_conditions
        else ""
    )
    sentence = (
        f"Among training patients{shared_clause}{subject}{describe_side(train, 0)}, against "
        f"{describe_side(train, 1)}."
    )
    if test is not None and run.rules.is_held_out:
        sentence += (
            " On the test rows: "
            f"{' against '.join(_format_event_rate(test, index) for index in pair.rule_indices)}."
        )
    return sentence


def _format_event_rate(statistics: RuleStatistics, index: int) -> str:
    patients, risk = statistics.patient_counts[index], statistics.risk.value[index]
    if patients and statistics.rule_counts.survival is not None:
        size = format_count(int(patients), "patient")
        return f"{format_percent(risk) if risk >= 0 else 'unknown'} ({size})"
    return (
        f"{format_frequency(statistics.event_counts[index])} of {format_frequency(patients)} "
        f"({format_percent(risk)})"
        if patients
        else "no patients"
    )


def _build_contrasts_table(
    result: StudyResult, run: RunResult, formatter: RuleFormatter, pairs: tuple[Contrast, ...]
) -> Table:
    rules = run.rules

    def format_side(side: int, row: int) -> str:
        class_name = format_class_name(result, rules.consequents[pairs[row].rule_indices[side]])
        return f"{formatter.format_branch(pairs[row].differing_conditions[side])} ⇒ {class_name}"

    def format_event_rates(statistics: RuleStatistics, row: int) -> str:
        return " against ".join(
            _format_event_rate(statistics, index) for index in pairs[row].rule_indices
        )

    tooltip = "The observed risk of each rule's patients."
    columns = [
        make_text_column(
            "Rules", lambda row: " and ".join(str(index + 1) for index in pairs[row].rule_indices)
        ),
        make_text_column(
            "Factor",
            lambda row: formatter.get_display_name(pairs[row].differing_conditions[0].attribute),
        ),
        *(
            make_text_column(title, partial(format_side, side))
            for side, title in enumerate(_SIDE_TITLES)
        ),
        make_text_column("Training", partial(format_event_rates, rules.train), tooltip),
    ]
    if rules.test is not None and rules.is_held_out:
        columns.append(make_text_column("Test", partial(format_event_rates, rules.test), tooltip))
    columns.append(
        make_text_column(
            "Among", lambda row: formatter.format_conditions(pairs[row].shared_conditions)
        )
    )
    note = "The pairs that rest on most patients come first."
    if len(rules.filtered_indices) > MAX_CONTRASTED_RULES:
        note += f" Only the {MAX_CONTRASTED_RULES:,} rules with most patients were paired."
    return Table(
        "Contrasting rules",
        tuple(columns),
        len(pairs),
        note,
        max_printed_rows=_MAX_PRINTED_CONTRASTS,
    )
