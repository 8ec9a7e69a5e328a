"""What a study predicts and for whom, and its risk groups, as the window first shows them."""

from __future__ import annotations

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from cardiorules.data.column import Column
from cardiorules.data.notice import format_count, format_list
from cardiorules.models.risk_score.model import RiskScore
from cardiorules.preprocessing.steps.rows import DropRows, KeepRows
from cardiorules.reporting.text.formatting import UNDEFINED_SYMBOL, format_interval, format_percent
from cardiorules.reporting.text.row_noun import make_noun_replacer
from cardiorules.reporting.text.sentences import format_outcome
from cardiorules.study.result import RunResult, StudyResult
from cardiorules.study.risk_groups import (
    GROUP_NAMES,
    assign_risk_groups,
    assign_rule_groups,
    compute_group_limits,
    estimate_risk_groups,
)

GROUP_DEFINITION = (
    "The groups are relative to this cohort, not clinical categories: the middle group's odds are "
    "within a factor of 1.5 of the average."
)


class RiskGroupSummary(NamedTuple):
    title: str
    risk: str
    interval: str
    members: str
    explanation: str
    risk_value: float


def count_nonempty_columns(columns: Iterable[Column]) -> int:
    return sum(column.missing_count < len(column) for column in columns)


def describe_question(result: StudyResult) -> str:
    """Return what `result` predicts, from how many attributes, and for which patients."""
    cohort, source = result.cohort, result.prepared.data.source
    target = cohort.outcome.display_name
    if cohort.event is not None:
        target = f"Risk of {format_outcome(result, cohort.event)}"
    conditions = [
        f"{'without' if isinstance(step, DropRows) else 'with'} {step.condition}"
        for step in result.config.data.steps
        if isinstance(step, KeepRows)
    ]
    parts = ["the patients", *([f"of {source.path.name}"] if source else [])]
    parts += [format_list(conditions)] if conditions else []
    predictors = format_count(count_nonempty_columns(cohort.predictors.columns), "attribute")
    return f"{target}, from {predictors}, in {' '.join(parts)}"


def format_group_limits(run: RunResult) -> list[str]:
    """Return the range of the model's risk in each of `GROUP_NAMES`."""
    middle, high = map(format_percent, compute_group_limits(run).tolist())
    return [f"below {middle}", f"{middle} to {high}", f"from {high}"]


def format_group_members(run: RunResult) -> tuple[str, list[str]] | None:
    """Return a title and the point totals or rule numbers of each group; None for other models."""
    group_indices = range(len(GROUP_NAMES))
    if isinstance(run.model, RiskScore):
        totals = run.model.possible_totals
        indices = assign_risk_groups(run, run.model.risks[totals])
        return "Total points", [_format_range(totals[indices == i].tolist()) for i in group_indices]
    if (rule_groups := assign_rule_groups(run)) is None:
        return None
    numbers = (np.flatnonzero(rule_groups == index) + 1 for index in group_indices)
    return "Rules", [", ".join(map(str, each)) or UNDEFINED_SYMBOL for each in numbers]


def summarize_risk_groups(result: StudyResult, run: RunResult) -> list[RiskGroupSummary]:
    """Return the non-empty groups, highest risk first; none if the model separates no groups."""
    if not result.method.uses_threshold or not (groups := estimate_risk_groups(run)):
        return []
    assert run.event is not None, "event is None: estimate_risk_groups requires an event"
    limits = format_group_limits(run)
    title, members = format_group_members(run) or ("Model’s risk", limits)
    reword = make_noun_replacer(result)
    summaries = [
        RiskGroupSummary(
            f"{group.name.capitalize()} risk",
            format_percent(group.risk.value),
            f"95% CI {format_interval(*group.risk[1:], format_percent)}",
            reword(f"{format_percent(group.row_fraction)} of patients")
            + f" · {title.lower()} {member_text}",
            reword(
                f"The observed risk of {format_outcome(result, run.event)} in patients given a "
                f"risk {limit} by a model fitted without them. {GROUP_DEFINITION}"
            ),
            group.risk.value,
        )
        for group, limit, member_text in zip(groups, limits, members, strict=True)
        if group.row_fraction
    ]
    return summaries[::-1] if len(summaries) > 1 and run.has_signal else []


def _format_range(totals: list[int]) -> str:
    if len(totals) > 1:
        return f"{totals[0]} to {totals[-1]}"
    return str(totals[0]) if totals else UNDEFINED_SYMBOL
