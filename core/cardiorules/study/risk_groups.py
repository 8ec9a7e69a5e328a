"""Low, middle and high risk groups, with their risks among held-out patients."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from cardiorules.arrays import FloatArray, IntArray
from cardiorules.data.cache import cache_weakly
from cardiorules.evaluation.estimates import Estimate
from cardiorules.evaluation.metrics import estimate_event_rate
from cardiorules.evaluation.predictions import Predictions
from cardiorules.rules.rule_set import DisjointRuleSet
from cardiorules.study.result import RunResult

GROUP_NAMES = ("low", "middle", "high")
# The middle group's odds are within this factor of the training rows' overall odds.
_MIDDLE_ODDS_RATIO = 1.5


@dataclass(frozen=True)
class RiskGroup:
    name: str
    row_fraction: float
    """The weighted fraction of the tested rows whose predicted risk was in this group."""
    risk: Estimate
    """The event rate of those rows."""


def compute_group_limits(run: RunResult) -> FloatArray:
    """Return the risks at which the middle and the high group begin."""
    totals = run.final.train_counts.total_weights
    events = totals[run.event] * np.array([1 / _MIDDLE_ODDS_RATIO, _MIDDLE_ODDS_RATIO])
    limits: FloatArray = events / (events + totals.sum() - totals[run.event])
    return limits


def assign_risk_groups(run: RunResult, risks: FloatArray) -> IntArray:
    """Return the index in `GROUP_NAMES` of each of `risks`."""
    return np.searchsorted(compute_group_limits(run), risks, "right")


def assign_rule_groups(run: RunResult) -> IntArray | None:
    """Return each rule's group by the model's risk; None if rules overlap or there is no event."""
    rules = run.model.rules
    if run.event is None or not isinstance(rules, DisjointRuleSet):
        return None
    return assign_risk_groups(run, rules.probabilities[:, run.event])


def list_held_out_passes(run: RunResult) -> list[Predictions]:
    """Return the test predictions of `run`, in passes that each hold a row at most once."""
    assert run.predictions is not None, "predictions is None: the method only lists rules"
    return [run.predictions] if run.resamples is None else run.resamples.held_out_passes


@cache_weakly
def estimate_risk_groups(run: RunResult) -> list[RiskGroup]:
    """Return the groups, each tested row being grouped by a model that was fitted without it.

    The list is empty if the run has no event, or no held-out predictions.
    """
    event = run.event
    if run.predictions is None or event is None or not run.scored_splits[0].is_held_out:
        return []
    passes = list_held_out_passes(run)
    pooled = Predictions.concatenate(passes)
    if pooled.groups is None and len(passes) > 1:
        pooled = replace(pooled, groups=np.tile(np.arange(len(passes[0])), len(passes)))
    pooled = pooled.scored
    indices = assign_risk_groups(run, pooled.probabilities[:, event])
    groups = []
    for index, name in enumerate(GROUP_NAMES):
        members = pooled.take(indices == index)
        fraction = members.row_weights.sum() / pooled.row_weights.sum() if len(members) else 0.0
        groups.append(RiskGroup(name, float(fraction), estimate_event_rate(members, event)))
    return groups
