"""What each option means, which values it takes and when it applies.

Controls, command-line options and the API's parameter documentation are generated from `OPTIONS`.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any, NamedTuple

from cardiorules.feature_selection.registry import SELECTORS
from cardiorules.models.base import Method
from cardiorules.models.registry import METHODS
from cardiorules.models.tree.criteria import CRITERIA
from cardiorules.models.tree.pruning import PRUNING_METHODS
from cardiorules.study.config import DecisionConfig, Options, build_section
from cardiorules.study.schemes import VALIDATION_SCHEMES

DEFAULT_METHOD = "compact"
_DEFAULT_CV_FOLDS = 10


class OptionGroup(StrEnum):
    """The heading under which a front end lists an option."""

    METHOD = "Method"
    TESTING = "Testing"
    SELECTION = "Attribute selection"
    COSTS = "Costs"


class Choice(NamedTuple):
    title: str
    summary: str


@dataclass(frozen=True)
class Option:
    """The specification of an option whose value is a single name, number or boolean."""

    name: str
    title: str
    help: str
    group: OptionGroup
    type: type
    choices: Mapping[str, Choice] = field(default_factory=dict)
    low: float = -math.inf
    high: float = math.inf
    is_exclusive: bool = False
    """Whether `low` and `high` are outside the allowed interval."""
    default: object = None
    """The default, unless the method defines its own."""
    check_applicable: Callable[[Options], str | None] | None = None
    """Returns why the option does not apply. If None, it applies where the method has a default."""

    @property
    def full_help(self) -> str:
        """`help`, followed by the choices and the default."""
        choices = f" One of: {', '.join(self.choices)}." if self.choices else ""
        default = f"{self.default:g}" if isinstance(self.default, float) else self.default
        return self.help + choices + ("" if default is None else f" Default: {default}.")

    def get_disabled_reason(self, options: Options) -> str | None:
        """Return why this option does not apply under `options`, or None if it applies."""
        if self.check_applicable is not None:
            return self.check_applicable(options)
        method = get_method(options)
        if self.name not in method.defaults:
            return f"{method.title} has no such option."
        if (
            self.name == "pruning_confidence"
            and OPTIONS["pruning"].get_value(options) != "error-based"
        ):
            return "Only error-based pruning uses it."
        return None

    def get_choices(self, options: Options) -> Mapping[str, Choice]:
        """Return the choices that the method in `options` supports."""
        if self.name == "pruning":
            prunings = get_method(options).prunings
            return {name: choice for name, choice in self.choices.items() if name in prunings}
        if self.name == "select" and get_method(options).make_subset_scorer is None:
            return {name: c for name, c in self.choices.items() if not SELECTORS[name].needs_scorer}
        return self.choices

    def get_default(self, options: Options) -> Any:
        """Return the default under `options`; None if there is none or it depends on the data."""
        if self.name == "test":
            return _get_default_test(options)
        if self.name == "folds" and OPTIONS["test"].get_value(options) == "cv":
            return _DEFAULT_CV_FOLDS
        return get_method(options).defaults.get(self.name, self.default)

    def get_value(self, options: Options) -> Any:
        """Return the value in `options`, or else the default."""
        value = options.get(self.name)
        return self.get_default(options) if value is None else value


def get_method(options: Options) -> Method:
    return METHODS[options.get("method") or DEFAULT_METHOD]


def _get_default_test(options: Options) -> str:
    if options.get("test_file") is not None:
        return "file"
    if options.get("runs") is not None or options.get("train_percent") is not None:
        return "split"
    return get_method(options).default_test


def _accept_always(options: Options) -> None:
    return None


def _require_predictions(options: Options) -> str | None:
    method = get_method(options)
    return None if method.predicts else f"{method.title} lists rules and makes no predictions."


def _require_no_costs(options: Options) -> str | None:
    decision = build_section(DecisionConfig, options)
    is_majority_tree = get_method(options).is_majority_tree
    if decision.has_unequal_costs and is_majority_tree:
        return "MetaCost has already built the costs into the tree."
    if decision.miss_cost is not None and not is_majority_tree:
        return "The cost of a miss sets the threshold."
    if decision.costs is not None:
        return "The cost matrix decides the class."
    return _require_predictions(options)


def _require_no_cost_matrix(options: Options) -> str | None:
    return "The cost matrix is in use." if options.get("costs") else _require_predictions(options)


def _require_scheme(*tests: str, reason: str) -> Callable[[Options], str | None]:
    return lambda options: None if OPTIONS["test"].get_value(options) in tests else reason


def _require_random_splits(options: Options) -> str | None:
    scheme = VALIDATION_SCHEMES.get(OPTIONS["test"].get_value(options))
    if scheme is not None and scheme.is_random:
        return None
    return "Every run would use the same rows. Test on a percentage split or by cross-validation."


OPTIONS = {
    option.name: option
    for option in (
        Option(
            "method",
            "Method",
            "How the rules are found.",
            OptionGroup.METHOD,
            str,
            {name: Choice(m.title, m.summary) for name, m in METHODS.items()},
            default=DEFAULT_METHOD,
            check_applicable=_accept_always,
        ),
        Option(
            "criterion",
            "Splitting criterion",
            "How each split of the tree is chosen.",
            OptionGroup.METHOD,
            str,
            {n: Choice(c.title, f"{c.formula} {c.note}".strip()) for n, c in CRITERIA.items()},
        ),
        Option(
            "pruning",
            "Pruning",
            "How branches that rest on too little evidence are cut away.",
            OptionGroup.METHOD,
            str,
            {name: Choice(p.title, p.summary) for name, p in PRUNING_METHODS.items()},
        ),
        Option(
            "pruning_confidence",
            "Pruning confidence",
            "Lower values prune more.",
            OptionGroup.METHOD,
            float,
            low=0.001,
            high=0.5,
        ),
        Option(
            "min_leaf",
            "Fewest patients per rule",
            "The fewest training patients that a branch may rest on.",
            OptionGroup.METHOD,
            int,
            low=1,
        ),
        Option(
            "max_rules", "Most rules", "The most rules to give.", OptionGroup.METHOD, int, low=1
        ),
        Option(
            "max_conditions",
            "Most conditions",
            "The most conditions in one rule or topic.",
            OptionGroup.METHOD,
            int,
            low=1,
        ),
        Option(
            "min_support",
            "Minimum support",
            "The least share of all patients who must meet a rule and have its class. "
            "By default, a tenth of the patients of that class.",
            OptionGroup.METHOD,
            float,
            low=0,
            high=1,
        ),
        Option(
            "min_confidence",
            "Minimum confidence",
            "Of the patients who meet a rule, the least share who must have its class. "
            "By default, more than among all patients.",
            OptionGroup.METHOD,
            float,
            low=0,
            high=1,
        ),
        Option(
            "redundant_rules",
            "Show redundant rules",
            "Also list rules that are no better than a shorter one.",
            OptionGroup.METHOD,
            bool,
        ),
        Option(
            "threshold",
            "Risk threshold",
            "The event is predicted from this risk upwards.",
            OptionGroup.METHOD,
            float,
            low=0,
            high=1,
            check_applicable=_require_no_costs,
        ),
        Option(
            "test",
            "Testing method",
            "Which patients the model is tested on. By default, the published methods and several "
            "runs use a percentage split, and the others repeated cross-validation.",
            OptionGroup.TESTING,
            str,
            {name: Choice(s.title, s.summary) for name, s in VALIDATION_SCHEMES.items()},
            check_applicable=_accept_always,
        ),
        Option(
            "train_percent",
            "Training percentage",
            "The percentage of patients that the model is grown on.",
            OptionGroup.TESTING,
            float,
            low=0,
            high=100,
            is_exclusive=True,
            default=70.0,
            check_applicable=_require_scheme("split", reason="Only a percentage split uses it."),
        ),
        Option(
            "folds",
            "Folds",
            "The number of parts, each of which is tested on once. By default 10, or in repeated "
            "cross-validation 5 and fewer on a large file.",
            OptionGroup.TESTING,
            int,
            low=2,
            high=10_000,
            check_applicable=_require_scheme(
                "cv", "repeated-cv", reason="Only cross-validation uses it."
            ),
        ),
        Option(
            "repeats",
            "Repeats",
            "How many times the patients are divided into folds. By default 3, and fewer on a "
            "large file.",
            OptionGroup.TESTING,
            int,
            low=1,
            high=1000,
            check_applicable=_require_scheme(
                "repeated-cv", reason="Only repeated cross-validation uses it."
            ),
        ),
        Option(
            "resamples",
            "Resamples",
            "How many bootstrap samples the fit is repeated on. By default 100, and fewer on a "
            "large file.",
            OptionGroup.TESTING,
            int,
            low=2,
            high=10_000,
            check_applicable=_require_scheme("bootstrap", reason="Only the bootstrap uses it."),
        ),
        Option(
            "runs",
            "Runs",
            "How many times to repeat the study, each time on a fresh split.",
            OptionGroup.TESTING,
            int,
            low=1,
            high=1000,
            default=1,
            check_applicable=_require_random_splits,
        ),
        Option(
            "seed",
            "Random seed",
            "The same seed gives the same split and the same result.",
            OptionGroup.TESTING,
            int,
            low=0,
            high=2_000_000_000,
            default=1,
            check_applicable=_accept_always,
        ),
        Option(
            "select",
            "Attribute selection",
            "Choose among the attributes first, using the training rows only.",
            OptionGroup.SELECTION,
            str,
            {name: Choice(s.title, s.summary) for name, s in SELECTORS.items()},
            check_applicable=_require_predictions,
        ),
        Option(
            "miss_cost",
            "Cost of a missed event",
            "A missed event is as bad as this many false alarms.",
            OptionGroup.COSTS,
            float,
            low=0,
            is_exclusive=True,
            check_applicable=_require_no_cost_matrix,
        ),
        Option(
            "undersample",
            "Undersample to",
            "Drop training rows at random until there are this many events to each other row.",
            OptionGroup.COSTS,
            float,
            low=0,
            is_exclusive=True,
            check_applicable=_require_predictions,
        ),
        Option(
            "prevalence",
            "Prevalence in your patients",
            "Also give the predictive values for patients of whom this share have the event.",
            OptionGroup.COSTS,
            float,
            low=0,
            high=1,
            is_exclusive=True,
            check_applicable=_require_predictions,
        ),
    )
}

EVENT_OPTIONS = ("threshold", "miss_cost", "undersample", "prevalence")
"""The options that require one class to be the event."""
