"""The Comparators page: the model against established scores, on the same patients."""

from __future__ import annotations

import math
from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from cardiorules.data.notice import format_count, format_list
from cardiorules.evaluation.comparators import ComparatorResult
from cardiorules.evaluation.metrics import SURVIVAL_METRICS
from cardiorules.evaluation.paired import PairedRisks, Reclassification
from cardiorules.preprocessing.comparators import ColumnComparator, EquationComparator
from cardiorules.preprocessing.equation_inputs import InputMapping
from cardiorules.reporting.charts.paired_curves import (
    build_paired_calibration_chart,
    build_paired_decision_chart,
)
from cardiorules.reporting.pages.base import Block, Page
from cardiorules.reporting.pages.subgroups import (
    TRAINING_ROWS_CAVEAT,
    build_performance_table,
    format_short_estimate,
    get_discrimination_title,
)
from cardiorules.reporting.tables.base import (
    COUNT_FORMAT,
    Table,
    make_number_column,
    make_text_column,
)
from cardiorules.reporting.text.formatting import format_decimal, format_estimate, format_percent
from cardiorules.study.assessment import evaluate_run_comparators
from cardiorules.study.result import RunResult, StudyResult

_MODEL_TITLE = "This model"
_SCALE_DESCRIPTIONS = {
    "risk": "is read as a risk from 0 to 1.",
    "percent": "is read as a risk in percent.",
    "points": "is read as points. A logistic curve fitted to these data turns them into risks, "
    "which flatters their calibration.",
    "labels": "holds labels. Each has its event rate in these data as its risk, which flatters it.",
}


def build_comparators_page(result: StudyResult, run: RunResult) -> Page | None:
    def iter_blocks() -> Iterator[Block]:
        if not run.scored_splits[0].is_held_out:
            yield TRAINING_ROWS_CAVEAT
        yield from iter_comparator_blocks(evaluate_run_comparators(result, run))

    return Page("Comparators", iter_blocks) if result.config.data.comparator else None


def iter_comparator_blocks(results: list[ComparatorResult]) -> Iterator[Block]:
    yield from map(summarize_comparator, results)
    for result in results:
        comparator, paired = result.comparator, result.paired
        title = comparator.title
        if paired is not None:
            yield build_performance_table(
                f"Against {title}",
                "Risks from",
                (_MODEL_TITLE, title),
                (paired.model, paired.other),
                _describe_horizon_auc(paired),
                include_calibration=result.has_comparable_risks,
            )
        yield f"{_describe_comparator(result)} {_describe_patients(result)}"
        if paired is not None and result.has_comparable_risks and not paired.model.is_too_small:
            distributions = (
                (_MODEL_TITLE, paired.model_rows.compute_distribution()),
                (title, paired.other_rows.compute_distribution()),
            )
            yield build_paired_calibration_chart(f"Calibration: {title}", distributions)
            yield build_paired_decision_chart(f"Net benefit: {title}", distributions)
            yield _build_net_benefit_table(title, paired, result.risk_limits)
            yield _build_reclassification_table(
                title, paired.compute_reclassification(result.risk_limits)
            )
        if result.subgroups:
            yield _build_subgroups_table(result)
        if isinstance(comparator, EquationComparator):
            yield _build_inputs_table(result, comparator)


def summarize_comparator(result: ComparatorResult) -> str:
    """Return one sentence on whether the model ranks patients better than the comparator."""
    title, paired = result.comparator.title, result.paired
    rows = f"{result.row_count:,} of {format_count(result.tested_count, 'tested row')}"
    if paired is None or paired.model.is_too_small:
        return f"{title} applies to {rows}, which is too few for a comparison."
    difference = paired.estimate_difference(paired.model.discrimination_name)
    conclusion = (
        "The model ranks patients better than"
        if difference.low > 0
        else "The model ranks patients worse than"
        if difference.high < 0
        else "The model is not shown to rank patients better or worse than"
    )
    return (
        f"{conclusion} {title}: {get_discrimination_title(paired.model)} "
        f"{paired.model.discrimination.value:.3f} against {paired.other.discrimination.value:.3f}, "
        f"a difference of {format_short_estimate(difference, 3)}, on the same {rows}."
    )


def describe_input_mapping(mapping: InputMapping, is_measurement: bool) -> str:
    if mapping.column is None:
        value = f"{mapping.constant:g}" if is_measurement else "yes" if mapping.constant else "no"
        return f"taken as {value} for everyone"
    if is_measurement:
        return f"{mapping.column}, in {mapping.unit}"
    labels = [label for label, answer in mapping.values.items() if answer == "yes"]
    return f"{mapping.column} = {format_list(labels, 'or')}" if labels else f"{mapping.column}: no"


def _describe_horizon_auc(paired: PairedRisks) -> str:
    if paired.model.discrimination_name == "auc" or paired.model.is_too_small:
        return ""
    difference = format_short_estimate(paired.estimate_difference("auc"), 3)
    return f"At the horizon, the difference in {SURVIVAL_METRICS['auc'].title} is {difference}."


def _describe_comparator(result: ComparatorResult) -> str:
    comparator = result.comparator
    if isinstance(comparator, ColumnComparator):
        direction = " A lower value goes with a higher risk." * result.is_reversed
        return f"{comparator.title} {_SCALE_DESCRIPTIONS[comparator.scale]}{direction}"
    definition = comparator.equation.definition
    period = f"{definition.horizon_years:g} years"
    caveat = (
        "Its calibration and net benefit are fair only if this study has that outcome and period."
        if result.has_comparable_risks
        else f"This study has another horizon, so only the ranking is compared. Set the horizon to "
        f"{period} to compare the risks."
    )
    regions = comparator.equation.regions
    default_note = (
        f" No region was chosen, so {comparator.equation.region} was used; the regions are "
        f"{format_list(regions)}."
        if regions and comparator.record.region is None
        else ""
    )
    return (
        f"{comparator.title} was made for {definition.patients}, and gives the risk within "
        f"{period} of {definition.outcome}. {caveat}{default_note}"
    )


def _describe_patients(result: ComparatorResult) -> str:
    parts = []
    if result.missing_count:
        parts.append(f"Left out for a missing value: {format_count(result.missing_count, 'row')}.")
    if isinstance(result.comparator, EquationComparator):
        action = (
            "Included on request although"
            if result.comparator.record.include_outside
            else ("Left out as")
        )
        parts.append(f"{action} outside its range: {format_count(result.outside_count, 'row')}.")
        parts.append("Earlier disease is not checked: leave such patients out with a step.")
    return " ".join(parts)


def _build_subgroups_table(result: ComparatorResult) -> Table:
    title, rows = result.comparator.title, []
    for attribute, label, paired in result.subgroups:
        model, other = paired.model, paired.other
        difference = paired.estimate_difference(model.discrimination_name)
        cells = [
            format_decimal(model.discrimination.value),
            format_decimal(other.discrimination.value),
            "too small" if model.is_too_small else format_short_estimate(difference, 3),
            *(format_decimal(each.observed_expected.value, 2) for each in (model, other)),
        ]
        rows.append([f"{attribute.display_name}: {label}", f"{model.row_count:,}", *cells])
    metric = get_discrimination_title(model)
    titles = ["Subgroup", "Rows", f"{metric}: model", f"{metric}: other", "Difference (95% CI)"]
    titles += ["O/E: model", "O/E: other"] * result.has_comparable_risks
    return Table.from_rows(f"By subgroup: {title}", titles, rows, f"“Other” is {title}.")


def _build_inputs_table(result: ComparatorResult, comparator: EquationComparator) -> Table:
    rows = []
    for name, definition in comparator.equation.definition.inputs.items():
        valid_range = ""
        if definition.range is not None:
            low, high = definition.range
            valid_range = f"{low:g} to {high:g} {definition.unit}"
            if not definition.unit and low == high:
                valid_range = "yes" if low else "no"
        source = describe_input_mapping(comparator.mappings[name], bool(definition.unit))
        outside = f"{result.outside_counts.get(name, 0):,}" if valid_range else ""
        rows.append((definition.title, source, valid_range, outside))
    return Table.from_rows(
        f"Inputs: {comparator.title}",
        ("Input", "Source", "Made for", "Rows outside"),
        rows,
        comparator.equation.definition.citation,
    )


def _build_net_benefit_table(title: str, paired: PairedRisks, limits: tuple[float, ...]) -> Table:
    benefits = np.array([paired.compute_net_benefits(limit) for limit in limits])
    columns = (
        make_text_column("Acting from", list(map(_format_limit, limits))),
        *(
            make_number_column(name, values)
            for name, values in zip((_MODEL_TITLE, title, "Act on all"), benefits.T, strict=True)
        ),
    )
    note = "Events found per patient, less false alarms weighed by the odds of the threshold."
    return Table(f"Net benefit at the limits: {title}", columns, len(limits), note)


def _build_reclassification_table(title: str, moves: Reclassification) -> Table:
    names = [
        f"under {_format_limit(high)}"
        if math.isinf(low)
        else f"{_format_limit(low)} or more"
        if math.isinf(high)
        else f"{_format_limit(low)} to {_format_limit(high)}"
        for low, high in pairwise((-math.inf, *moves.limits, math.inf))
    ]
    counts = moves.counts[::-1].reshape(-1, len(names)).round()
    columns = (
        make_text_column("Patients", [t for t in ("With the event", "Without") for _ in names]),
        make_text_column(title, names * 2),
        *(
            make_number_column(f"Model: {name}", values, COUNT_FORMAT)
            for name, values in zip(names, counts.T, strict=True)
        ),
    )
    event_gain, non_event_gain = (
        format_estimate(*gain, lambda fraction: f"{100 * fraction:.1f}%")
        for gain in (moves.event_gain, moves.non_event_gain)
    )
    moved = 1 - moves.counts.trace(axis1=1, axis2=2).sum() / moves.counts.sum()
    note = (
        f"{format_percent(moved)} change group. Net share moved up by the model, of those with "
        f"the event: {event_gain}. Net share moved down, of those without: {non_event_gain}. "
        "Counts are averaged over any repeats, and weighted like the scores."
    )
    return Table(f"Who changes risk group: {title}", columns, len(counts), note)


def _format_limit(limit: float) -> str:
    return f"{round(100 * limit, 6):g}%"
