"""The `Method` definitions of the three association miners, which describe and do not predict."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

from cardiorules.data.cohort import Cohort
from cardiorules.models.association.items import compute_supervised_or_median_edges, make_items
from cardiorules.models.association.mining import (
    BY_CONFIDENCE,
    BY_CONFIRMATION,
    BY_EXPECTED_ACCURACY,
    DEFAULT_CLASS_SUPPORT,
    MAX_RULES,
    MiningParams,
    MiningResult,
    RankingCriterion,
    mine_rules,
)
from cardiorules.models.base import Method, MethodOptions, Model
from cardiorules.progress import Progress
from cardiorules.rules.rule_set import RuleList, RuleSet

_DEFAULT_MAX_RULES = 30
_DEFAULT_MAX_CONDITIONS = 3
_NO_RULES = RuleList()
_DEFAULTS = {
    "max_rules": _DEFAULT_MAX_RULES,
    "max_conditions": _DEFAULT_MAX_CONDITIONS,
    "min_support": None,
    "min_confidence": None,
    "redundant_rules": False,
}


@dataclass(frozen=True, eq=False)
class AssociationModel(Model):
    rules: RuleSet = _NO_RULES
    notes: tuple[str, ...] = ()


def _fit_association_model(
    criterion: RankingCriterion,
    cohort: Cohort,
    options: MethodOptions,
    seed: int,
    progress: Progress,
) -> AssociationModel:
    params = MiningParams(
        max_rules=options.max_rules or _DEFAULT_MAX_RULES,
        max_conditions=options.max_conditions or _DEFAULT_MAX_CONDITIONS,
        min_support=options.min_support,
        min_confidence=options.min_confidence,
        keep_redundant=bool(options.redundant_rules),
        at_least=options.at_least,
        only_class=options.only_class,
    )
    items, notes = make_items(
        cohort, compute_supervised_or_median_edges, progress.create_subtask(0.2)
    )
    result = mine_rules(criterion, items, cohort, params, seed, progress.create_subtask(0.8))
    return AssociationModel(result.rules, (*notes, *_iter_exclusion_notes(result, params)))


def _iter_exclusion_notes(result: MiningResult, params: MiningParams) -> Iterator[str]:
    """Yield notes on the rules that the limits in `params` excluded."""
    if params.min_support is None:
        yield f"Each rule covers at least {DEFAULT_CLASS_SUPPORT:.0%} of the patients of its class."
    if not result.eligible_count:
        yield "No rule was found. Lower minimums for support or the other measures may find some."
    elif result.eligible_count > len(result.rules):
        hint = " Allow more rules to see the others." if len(result.rules) < MAX_RULES else ""
        yield (
            f"Of {result.eligible_count:,} rules found, the best of each class are kept: "
            f"{len(result.rules):,} in all.{hint}"
        )
    if result.redundant_count:
        yield (
            "Redundant rules hidden, which add little to a shorter rule: "
            f"{result.redundant_count:,}."
        )
    for size, fraction in result.raised_supports.items():
        qualifier = (
            f"that cover under {100 * fraction:.3g}% of their class " if fraction <= 1 else ""
        )
        yield f"To bound memory and time, rules of {size} conditions {qualifier}were left out."


APRIORI = Method(
    name="apriori",
    title="Association rules: Apriori",
    summary="Lists the common combinations of findings that most surely go with each outcome.",
    citation="Agrawal R, Srikant R. Fast algorithms for mining association rules. "
    "Proceedings of the 20th VLDB Conference, 1994: 487–499.",
    fit=partial(_fit_association_model, BY_CONFIDENCE),
    defaults=_DEFAULTS,
    noun="set of rules",
    predicts=False,
)
PREDICTIVE_APRIORI = Method(
    name="predictive-apriori",
    title="Association rules: Predictive Apriori",
    summary="Lists the combinations of findings expected to be right most often in new patients.",
    citation="Scheffer T. Finding association rules that trade support optimally against "
    "confidence. Principles of Data Mining and Knowledge Discovery, 2001: 424–435.",
    fit=partial(_fit_association_model, BY_EXPECTED_ACCURACY),
    defaults=_DEFAULTS,
    noun="set of rules",
    predicts=False,
)
TERTIUS = Method(
    name="tertius",
    title="Association rules: Tertius",
    summary="Lists the combinations of findings with the fewest exceptions, compared with chance.",
    citation="Flach PA, Lachiche N. Confirmation-guided discovery of first-order rules with "
    "Tertius. Machine Learning 2001; 42: 61–95.",
    fit=partial(_fit_association_model, BY_CONFIRMATION),
    defaults=_DEFAULTS,
    noun="set of rules",
    predicts=False,
)
