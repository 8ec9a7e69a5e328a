"""The life tables of the patients who match each rule."""

from __future__ import annotations

import numpy as np

from cardiorules.arrays import FloatArray
from cardiorules.data.cohort import Cohort
from cardiorules.data.survival_outcome import SurvivalOutcome
from cardiorules.rules.rule_set import NO_RULE, DisjointRuleSet, RuleSet
from cardiorules.stats.group_survival import GroupSurvival
from cardiorules.stats.survival import CAUSE_COUNT, LifeTable
from cardiorules.stats.weighted import scale_to_effective_size

# Beyond these limits, times are rounded up to their quantiles.
_MAX_TIME_COUNT = 4096
_MAX_RULE_TIME_PAIRS = 500_000
_MIN_TIME_COUNT = 24


def tabulate_rules(rules: RuleSet, cohort: Cohort) -> GroupSurvival | None:
    """Return each rule's life table in `cohort`, or None if its outcome has no times.

    Row weights are scaled to sum to their effective sample size.
    """
    outcome = cohort.outcome
    if not isinstance(outcome, SurvivalOutcome):
        return None
    weights = scale_to_effective_size(outcome.remove_censoring_weights(cohort.weights))
    times = _choose_times(outcome, len(rules))
    cell_count = CAUSE_COUNT * len(times)
    cells = outcome.causes.astype(np.intp) * len(times) + np.searchsorted(times, outcome.times)
    if isinstance(rules, DisjointRuleSet):
        offsets = (rules.assign_rows(cohort.predictors).astype(np.intp) - NO_RULE) * cell_count
        counts = np.bincount(offsets + cells, weights, (len(rules) + 1) * cell_count)[cell_count:]
    else:
        masks = (rule.match_rows(cohort.predictors) for rule in rules)
        counts = np.array([np.bincount(cells[m], weights[m], cell_count) for m in masks])
    return GroupSurvival(
        LifeTable(times, counts.astype(np.float64).reshape(len(rules), CAUSE_COUNT, len(times))),
        np.bincount(cells, weights, cell_count).astype(np.float64).reshape(CAUSE_COUNT, -1),
        outcome.horizon,
    )


def _choose_times(outcome: SurvivalOutcome, rule_count: int) -> FloatArray:
    max_count = np.clip(
        _MAX_RULE_TIME_PAIRS // max(rule_count, 1), _MIN_TIME_COUNT, _MAX_TIME_COUNT
    )
    times = np.unique(outcome.times)
    if len(times) > max_count:
        # Rounding up must not carry a time across the horizon.
        last_before = times[times < outcome.horizon][-1:]
        quantiles = times[np.linspace(0, len(times) - 1, max_count).round().astype(np.intp)]
        times = np.concatenate([quantiles, last_before])
    return np.union1d(times, [outcome.horizon])
