"""The thesis's twelve measures of a rule A ⇒ B."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from cardiorules.arrays import BoolArray, FloatArray
from cardiorules.stats.inference import compute_ratio

_TOLERANCE = 1e-12
# Relative error from summing weights in different orders; smaller cells are set to zero.
_SUMMATION_TOLERANCE = 1e-12


class ContingencyTable(NamedTuple):
    """For each rule, the weight of rows with A and B, A only, B only, and neither."""

    a: FloatArray
    b: FloatArray
    c: FloatArray
    d: FloatArray

    @classmethod
    def from_margins(
        cls, hits: FloatArray, covered: FloatArray, class_weight: FloatArray | float, total: float
    ) -> ContingencyTable:
        b, c = covered - hits, class_weight - hits
        b, c, d = (
            np.where(cell < _SUMMATION_TOLERANCE * total, 0.0, cell)
            for cell in (b, c, total - hits - b - c)
        )
        return cls(hits, b, c, d)

    @property
    def n(self) -> FloatArray:
        return self.a + self.b + self.c + self.d

    def check_minimums(self, at_least: Mapping[str, float]) -> BoolArray:
        """Return whether each rule reaches every minimum in `at_least`. NaN fails."""
        passes = np.ones(len(self.a), np.bool_)
        for name, minimum in at_least.items():
            passes &= MEASURES[name].compute(self) >= minimum - _TOLERANCE
        return passes


@dataclass(frozen=True)
class Measure:
    title: str
    formula: str
    explanation: str
    compute: Callable[[ContingencyTable], FloatArray]
    """NaN where it is undefined; it may be infinite."""
    value_range: tuple[float, float] = (-math.inf, math.inf)
    """The least and the greatest value that it can take."""


FORMULA_LEGEND = (
    "a: meet the rule and have its class; b: meet it, another class; "
    "c: do not meet it, its class; d: neither; n: all."
)


def _compute_confidence(table: ContingencyTable) -> FloatArray:
    return compute_ratio(table.a, table.a + table.b)


def _compute_coverage(table: ContingencyTable) -> FloatArray:
    return compute_ratio(table.a + table.b, table.n)


def _compute_prevalence(table: ContingencyTable) -> FloatArray:
    return compute_ratio(table.a + table.c, table.n)


MEASURES = {
    "support": Measure(
        "Support",
        "a / n",
        "The share of all patients who meet the rule and have its class.",
        lambda table: compute_ratio(table.a, table.n),
        (0, 1),
    ),
    "confidence": Measure(
        "Confidence",
        "a / (a + b)",
        "Of the patients who meet the rule, the share who have its class.",
        _compute_confidence,
        (0, 1),
    ),
    "coverage": Measure(
        "Coverage",
        "(a + b) / n",
        "The share of all patients who meet the rule.",
        _compute_coverage,
        (0, 1),
    ),
    "prevalence": Measure(
        "Prevalence",
        "(a + c) / n",
        "The share of all patients who have the rule's class.",
        _compute_prevalence,
        (0, 1),
    ),
    "recall": Measure(
        "Recall",
        "a / (a + c)",
        "Of the patients with the rule's class, the share who meet the rule.",
        lambda table: compute_ratio(table.a, table.a + table.c),
        (0, 1),
    ),
    "specificity": Measure(
        "Specificity (NPV)",
        "d / (c + d)",
        "Of the patients who do not meet the rule, the share without its class: "
        "what clinicians call negative predictive value, not a test's specificity.",
        lambda table: compute_ratio(table.d, table.c + table.d),
        (0, 1),
    ),
    "accuracy": Measure(
        "Accuracy",
        "(a + d) / n",
        "The share of all patients for whom meeting the rule and having its class agree.",
        lambda table: compute_ratio(table.a + table.d, table.n),
        (0, 1),
    ),
    "lift": Measure(
        "Lift",
        "Confidence / Prevalence",
        "How many times commoner the class is under the rule than overall; 1 is no association.",
        lambda table: compute_ratio(_compute_confidence(table), _compute_prevalence(table)),
        (0, math.inf),
    ),
    "leverage": Measure(
        "Leverage",
        "Confidence − Coverage × Prevalence",
        "The thesis's form, which nears 1 for strong rules; 0 does not mean independence.",
        lambda table: (
            _compute_confidence(table) - _compute_coverage(table) * _compute_prevalence(table)
        ),
        (-1, 1),
    ),
    "added-value": Measure(
        "Added Value",
        "Confidence − Prevalence",
        "How much commoner the class is under the rule than overall; 0 is no association.",
        lambda table: _compute_confidence(table) - _compute_prevalence(table),
        (-1, 1),
    ),
    "conviction": Measure(
        "Conviction",
        "(a + b)(b + d) / (n × b)",
        "How many times more often the rule would be wrong by chance; 1 is no association.",
        lambda table: compute_ratio((table.a + table.b) * (table.b + table.d), table.n * table.b),
        (0, math.inf),
    ),
    "odds-ratio": Measure(
        "Odds Ratio",
        "(a × d) / (b × c)",
        "The odds of the class under the rule over its odds elsewhere; 1 is no association.",
        lambda table: compute_ratio(table.a * table.d, table.b * table.c),
        (0, math.inf),
    ),
}
