"""Factories for the columns of a rule table."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from functools import cache, partial

import numpy as np

from cardiorules.models.risk_score.model import RiskScore
from cardiorules.reporting.tables.base import (
    COUNT_FORMAT,
    MEASURE_FORMAT,
    P_VALUE_FORMAT,
    NumberFormat,
    TableColumn,
    make_number_column,
    make_text_column,
)
from cardiorules.reporting.text.directions import describe_rule_direction
from cardiorules.reporting.text.formatting import (
    UNDEFINED_SYMBOL,
    format_frequency,
    format_interval,
    format_percent,
)
from cardiorules.rules.measures import FORMULA_LEGEND, MEASURES
from cardiorules.rules.rule_set import RuleScore
from cardiorules.rules.statistics import RuleStatistics, RuleTestResult, Verdict
from cardiorules.stats.inference import EstimateArray

_POINTS_FORMAT = NumberFormat(lambda points: f"{points:+.0f}", "+0")
_RULE_NUMBER_FORMAT = NumberFormat(lambda number: f"{number:.0f}", "0")


def make_rule_number_column(rule_count: int) -> TableColumn:
    return make_number_column(
        "Rule",
        lambda: np.arange(1, rule_count + 1),
        _RULE_NUMBER_FORMAT,
        "A rule keeps its number when others are filtered out.",
    )


def make_points_column(score: RiskScore) -> TableColumn:
    """Create the points column, which replaces the consequent for a risk score."""
    tooltip = (
        "What the finding adds to a patient's total, against the band that earns none. "
        "Risks and verdicts compare with all other patients, so the two can differ."
    )
    return make_number_column("Points", score.points, _POINTS_FORMAT, tooltip)


def make_measure_column(
    statistics: RuleStatistics, name: str, *, is_detail: bool = False
) -> TableColumn:
    measure = MEASURES[name]
    legend = "" if measure.formula[0].isupper() else f" ({FORMULA_LEGEND})"
    tooltip = f"{measure.explanation} {measure.title} = {measure.formula}{legend}"
    return make_number_column(
        measure.title,
        lambda: statistics.measures[name],
        MEASURE_FORMAT,
        tooltip,
        is_detail=is_detail,
    )


def make_score_column(title: str, score: RuleScore) -> TableColumn:
    if score.values.dtype.kind not in "iuf":
        return make_text_column(title, lambda index: str(score.values[index]), score.explanation)
    number_format = MEASURE_FORMAT if score.values.dtype.kind == "f" else COUNT_FORMAT
    return make_number_column(title, score.values, number_format, score.explanation)


def make_interval_column(
    title: str,
    estimates: Callable[[], EstimateArray],
    format_value: Callable[[float], str],
    method_name: str,
) -> TableColumn:
    format_bounds = cache(partial(format_interval, format_value=format_value))

    def get_text(index: int) -> str:
        _, low, high = estimates()
        return format_bounds(low.item(index), high.item(index))

    tooltip = (
        f"The range that the true value plausibly lies in, with 95% confidence ({method_name})."
    )
    return make_text_column(
        f"{title} 95% CI", get_text, tooltip, get_sort_keys=lambda: estimates().low
    )


def make_event_count_column(statistics: RuleStatistics) -> TableColumn:
    def get_text(index: int) -> str:
        return (
            f"{format_frequency(statistics.event_counts[index])} of "
            f"{format_frequency(statistics.patient_counts[index])}"
        )

    target = "the rule's class" if statistics.event is None else "the event"
    tooltip = f"How many had {target}, of the patients who meet the rule. Sorts by the patients."
    return make_text_column(
        "Events", get_text, tooltip, get_sort_keys=lambda: statistics.patient_counts
    )


def make_risk_interval_column(
    title: str, get_risks: Callable[[], EstimateArray], statistics: RuleStatistics, tooltip: str
) -> TableColumn:
    def get_text(index: int) -> str:
        risk, low, high = (format_percent(values[index]) for values in get_risks())
        if risk == UNDEFINED_SYMBOL and statistics.patient_counts[index]:
            return "too few followed"
        return risk if risk == UNDEFINED_SYMBOL else f"{risk} ({low[:-1]}–{high[:-1]})"

    column = make_text_column(
        f"{title} (95% CI)", get_text, tooltip, get_sort_keys=lambda: get_risks().value
    )
    return replace(column, line_break_hints=(" (",))


def make_verdict_column(
    test_result: RuleTestResult, train: RuleStatistics, tooltip: str
) -> TableColumn:
    rank = {verdict: index for index, verdict in enumerate(Verdict)}

    def get_text(index: int) -> str:
        if (verdict := test_result.verdicts[index]) is Verdict.HOLDS:
            direction = describe_rule_direction(
                train.risk_direction[index] > 0,
                train.rule_counts.outcome.attribute,
                int(train.consequents[index]) if train.event is None else None,
            )
            return f"{verdict}: {direction}"
        return verdict.value

    column = make_text_column(
        "Verdict",
        get_text,
        tooltip,
        get_sort_keys=lambda: np.array([rank[verdict] for verdict in test_result.verdicts]),
    )
    return replace(
        column,
        line_break_hints=(" higher", " lower", " more", " less", " patients", " confirmed"),
        is_confirmed=lambda index: test_result.verdicts[index] is Verdict.HOLDS,
    )


def make_p_value_column(test_result: RuleTestResult) -> TableColumn:
    return make_number_column(
        "p",
        test_result.p_values,
        P_VALUE_FORMAT,
        "The one-sided Fisher test behind the verdict, corrected for multiple testing.",
        is_detail=True,
    )
