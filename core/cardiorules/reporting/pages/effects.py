"""The page of an additive model: each attribute's effect, as a table and as charts."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence

import numpy as np

from cardiorules.data.schema import SECONDS_PER_DAY, ColumnType
from cardiorules.data.survival_outcome import SurvivalOutcome
from cardiorules.models.additive_model import AdditiveModel
from cardiorules.reporting.charts.base import Chart
from cardiorules.reporting.charts.effects import build_effect_bars, build_effect_curve
from cardiorules.reporting.pages.base import Block, Page
from cardiorules.reporting.tables.base import (
    RATIO_FORMAT,
    Table,
    make_number_column,
    make_text_column,
)
from cardiorules.reporting.text.formatting import format_exact_value
from cardiorules.reporting.text.sentences import format_outcome, format_training_size
from cardiorules.stats.inference import EstimateArray
from cardiorules.study.effects import Effect, list_effects
from cardiorules.study.result import RunResult, StudyResult

_MAX_CHARTS = 24
_MIN_LOG_RATIO_LIMIT = 0.2


def build_effects_page(result: StudyResult, run: RunResult) -> Page | None:
    model = run.model
    if not isinstance(model, AdditiveModel):
        return None
    return Page("Effects", lambda: _iter_blocks(result, run, model))


def _iter_blocks(result: StudyResult, run: RunResult, model: AdditiveModel) -> Iterator[Block]:
    if not (effects := list_effects(result, run)):
        yield "No attribute varies enough to have an effect."
        return
    codes, outcome = {effect.class_code for effect in effects}, result.cohort.outcome
    target = format_outcome(result, min(codes)) if len(codes) == 1 else "each class"
    if (
        isinstance(outcome, SurvivalOutcome)
        and (period := outcome.follow_up.format_period()) not in target
    ):
        target += f" {period}"
    yield (
        f"From {format_training_size(run, result)}. Each effect multiplies the average patient’s "
        f"odds of {target}, with the other attributes held fixed. Effects are drawn towards 1 "
        "where the evidence is weak, so they have no intervals or p-values; regression gives those."
    )
    suffixes = {
        code: f" on {format_outcome(result, code)}" if len(codes) > 1 else "" for code in codes
    }
    yield _build_table(effects, [e.column.display_name + suffixes[e.class_code] for e in effects])
    schema = {a.name: a.display_name for a in run.final.pipeline.transform.output_schema}
    for code in sorted(codes):
        for coefficient, first, second in model.log_odds[code].interactions:
            yield (
                f"{schema[first.attribute]} and {schema[second.attribute]} interact"
                f"{suffixes[code]}: the odds ratio of one changes "
                f"{math.exp(abs(coefficient)):.1f}-fold with the other. "
                "Their charts show average effects."
            )
    charted = effects[:_MAX_CHARTS]
    extremes = [abs(x) for e in charted for x in (*e.points[1].tolist(), e.shape.missing_value)]
    limit = math.exp(1.08 * max(*extremes, _MIN_LOG_RATIO_LIMIT))
    for effect in charted:
        title = f"Effect of {effect.column.display_name}{suffixes[effect.class_code]}"
        yield _build_chart(title, effect, (1 / limit, limit))
    if len(effects) > _MAX_CHARTS:
        yield f"The {_MAX_CHARTS} strongest of {len(effects):,} effects are charted."


def _list_named_values(effect: Effect) -> dict[str, float]:
    """Return the effect at each point, and for "not measured" if it has one, by display text."""
    attribute, (points, values) = effect.column.attribute, effect.points
    names = [
        attribute.describe_value(point)
        if isinstance(point, str)
        else attribute.append_unit(format_exact_value(point, attribute.type))
        for point in points
    ]
    missing = {"not measured": effect.shape.missing_value} if _has_missing_effect(effect) else {}
    return dict(zip(names, values.tolist(), strict=True)) | missing


def _has_missing_effect(effect: Effect) -> bool:
    return effect.shape.missing_value != 0


def _build_table(effects: Sequence[Effect], titles: Sequence[str]) -> Table:
    values = [_list_named_values(effect) for effect in effects]
    tooltip = "The standard deviation of the effect over the patients, in log odds."
    columns = [
        make_text_column("Attribute", titles),
        make_number_column("Strength", [effect.spread for effect in effects], tooltip=tooltip),
    ]
    for title, choose in (("Lowest", min), ("Highest", max)):
        extremes = [choose(each.items(), key=lambda item: item[1]) for each in values]
        columns += [
            make_text_column(f"{title} risk at", [name for name, _ in extremes]),
            make_number_column(f"{title} ratio", np.exp([x for _, x in extremes]), RATIO_FORMAT),
        ]
    return Table("Effects, strongest first", tuple(columns), len(effects))


def _build_chart(title: str, effect: Effect, limits: tuple[float, float]) -> Chart:
    attribute, knots = effect.column.attribute, effect.shape.knots
    if knots is None or len(knots) < 3:
        ratios = {name: math.exp(value) for name, value in _list_named_values(effect).items()}
        return build_effect_bars(title, ratios, limits)
    note = f"Not measured: {math.exp(effect.shape.missing_value):.2f}."
    no_limits = np.full(len(knots), np.nan)
    return build_effect_curve(
        title,
        attribute,
        knots / (SECONDS_PER_DAY if attribute.type is ColumnType.DATE else 1),
        EstimateArray(np.exp(effect.shape.values), no_limits, no_limits),
        "Odds ratio",
        note if _has_missing_effect(effect) else "",
        limits,
    )
