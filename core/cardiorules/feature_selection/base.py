"""The input and the result of feature selection."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field

from cardiorules.data.cohort import Cohort
from cardiorules.models.base import Method, MethodOptions


@dataclass(frozen=True)
class SelectionTask:
    cohort: Cohort
    """Training rows only."""
    method: Method
    options: MethodOptions
    seed: int


@dataclass(frozen=True, kw_only=True)
class FeatureSelection:
    selected_names: tuple[str, ...]
    """In column order, and never empty."""
    candidate_names: tuple[str, ...]
    score_history: tuple[float, ...] = ()
    """A search's best score at its start and after each step."""
    metric_name: str = ""
    """The metric of `score_history`, such as "accuracy"."""
    evaluated_count: int = 0
    """The number of distinct subsets scored."""
    weights: Mapping[str, float] = field(default_factory=dict)
    """ReliefF's weight for each attribute, where it ran."""
    notes: tuple[str, ...] = ()

    @property
    def best_score(self) -> float | None:
        """The final score, or None without a search. Optimistic: a maximum over the same rows."""
        return self.score_history[-1] if self.score_history else None
