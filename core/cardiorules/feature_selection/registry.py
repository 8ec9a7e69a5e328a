"""The feature selectors, by name."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

from cardiorules.data.cohort import Cohort
from cardiorules.data.notice import format_list
from cardiorules.errors import UserError
from cardiorules.feature_selection import wrapper
from cardiorules.feature_selection.association import find_rule_attributes
from cardiorules.feature_selection.base import FeatureSelection, SelectionTask
from cardiorules.feature_selection.relief import select_by_relief
from cardiorules.models.association.methods import APRIORI, PREDICTIVE_APRIORI, TERTIUS
from cardiorules.models.base import Method, MethodOptions
from cardiorules.progress import Progress

# A round of removals grows trees on nearly all the attributes, once for each attribute.
_MAX_QUICK_REMOVAL_ATTRIBUTES = 200
_MAX_REMOVAL_ATTRIBUTES = 1000
# Each generation grows trees on a hundred subsets, of about half the attributes.
_MAX_QUICK_GENETIC_ATTRIBUTES = 400
_WIDE_DATA_ADVICE = "Remove some attributes, or select by forward search or ReliefF."


@dataclass(frozen=True, kw_only=True)
class Selector:
    name: str
    title: str
    summary: str
    """One sentence for a clinician."""
    citation: str
    select: Callable[[SelectionTask, Progress], FeatureSelection]
    step_label: str = ""
    """The display name of its search steps. Empty if it does not search."""
    max_quick_attributes: int | None = None
    """Above this attribute count, the user is warned that the search is slow."""
    max_attributes: float = math.inf
    """Above this attribute count, the search is refused."""

    @property
    def needs_scorer(self) -> bool:
        """Whether it works only around a method that has a `make_subset_scorer`."""
        return bool(self.step_label)

    def check_cohort(self, cohort: Cohort) -> None:
        """Raise `UserError` if `cohort` has more attributes than the search can finish."""
        attribute_count = len(cohort.predictors.columns)
        if attribute_count > self.max_attributes:
            raise UserError(
                f"{self.title} takes at most {self.max_attributes:,} attributes, and there are "
                f"{attribute_count:,}. {_WIDE_DATA_ADVICE}"
            )

    def get_runtime_warning(self, cohort: Cohort) -> str | None:
        """Return a warning if the search is slow on `cohort`, though not refused."""
        attribute_count = len(cohort.predictors.columns)
        if not (self.max_quick_attributes or math.inf) < attribute_count <= self.max_attributes:
            return None
        return (
            f"{self.title} over {attribute_count:,} attributes can take minutes or longer for "
            f"each split or fold. {_WIDE_DATA_ADVICE}"
        )


def find_runtime_check(method: Method, name: str | None) -> Callable[[Cohort], str | None] | None:
    """Return the function that warns of a long run of `method`, or else of the selector `name`."""
    if method.get_runtime_warning is None and name and SELECTORS[name].max_quick_attributes:
        return SELECTORS[name].get_runtime_warning
    return method.get_runtime_warning


def select_attributes(
    name: str,
    cohort: Cohort,
    method: Method,
    options: MethodOptions,
    seed: int,
    progress: Progress,
) -> FeatureSelection:
    """Run the selector `name` on the predictors of the training `cohort`."""
    selector = SELECTORS[name]
    progress.report(0.0, f"Choosing attributes: {selector.title}")
    selection = selector.select(SelectionTask(cohort, method, options, seed), progress)
    progress.report(1.0)
    names = cohort.predictors.column_names
    if added := [n for n in options.include if n in names and n not in selection.selected_names]:
        kept = {*selection.selected_names, *added}
        return replace(
            selection,
            selected_names=tuple(name for name in names if name in kept),
            notes=(*selection.notes, f"Kept on request, though not chosen: {format_list(added)}."),
        )
    return selection


def _select_by_relief_then_genetic(task: SelectionTask, progress: Progress) -> FeatureSelection:
    relief_selection = select_by_relief(task, progress.create_subtask(0.05))
    reduced_task = replace(task, cohort=task.cohort.select(relief_selection.selected_names))
    genetic_selection = wrapper.search_subsets(
        wrapper.search_genetic, reduced_task, progress.create_subtask(0.95)
    )
    return replace(
        genetic_selection,
        candidate_names=relief_selection.candidate_names,
        weights=relief_selection.weights,
        notes=relief_selection.notes + genetic_selection.notes,
    )


def _select_by_rules(task: SelectionTask, progress: Progress) -> FeatureSelection:
    names = task.cohort.predictors.column_names
    selected_names = find_rule_attributes(task.cohort, task.seed, progress)
    no_rule_note = (
        "No association rule was strong enough to choose by, so every attribute was kept."
    )
    return FeatureSelection(
        selected_names=selected_names or names,
        candidate_names=names,
        notes=() if selected_names else (no_rule_note,),
    )


_WRAPPER_CITATION = "Kohavi R, John GH. Wrappers for feature subset selection. Artif Intell 1997."
_RELIEF_CITATION = (
    "Kononenko I. Estimating attributes: analysis and extensions of RELIEF. ECML 1994."
)
_GENETIC_CITATION = (
    "Goldberg DE. Genetic Algorithms in Search, Optimization and Machine Learning. 1989."
)

SELECTORS = {
    selector.name: selector
    for selector in (
        Selector(
            name="pso",
            title="Particle swarm",
            summary="Ten candidate sets of attributes drift towards the best found so far.",
            citation="Kennedy J, Eberhart RC. A discrete binary version of the particle swarm "
            "algorithm. IEEE SMC 1997.",
            select=partial(wrapper.search_subsets, wrapper.search_binary_swarm),
            step_label="Iterations",
        ),
        Selector(
            name="forward",
            title="Forward search",
            summary="Adds one attribute at a time, for as long as the tree gets better.",
            citation=_WRAPPER_CITATION,
            select=partial(wrapper.search_subsets, wrapper.search_forward),
            step_label="Attributes added",
        ),
        Selector(
            name="backward",
            title="Backward search",
            summary="Removes one attribute at a time, for as long as the tree gets no worse.",
            citation=_WRAPPER_CITATION,
            select=partial(wrapper.search_subsets, wrapper.search_backward),
            step_label="Attributes removed",
            max_quick_attributes=_MAX_QUICK_REMOVAL_ATTRIBUTES,
            max_attributes=_MAX_REMOVAL_ATTRIBUTES,
        ),
        Selector(
            name="bidirectional",
            title="Bidirectional search",
            summary="In each round, adds the best attribute and rules out the least useful.",
            citation="Han J, Kamber M. Data Mining: Concepts and Techniques. 2nd ed. 2006.",
            select=partial(wrapper.search_subsets, wrapper.search_bidirectional),
            step_label="Rounds",
            max_quick_attributes=_MAX_QUICK_REMOVAL_ATTRIBUTES,
            max_attributes=_MAX_REMOVAL_ATTRIBUTES,
        ),
        Selector(
            name="relief",
            title="ReliefF",
            summary="Keeps the 70% of attributes that best tell apart similar patients with "
            "different outcomes.",
            citation=_RELIEF_CITATION,
            select=select_by_relief,
        ),
        Selector(
            name="genetic",
            title="Genetic search",
            summary="Breeds a hundred candidate sets of attributes until they stop improving.",
            citation=_GENETIC_CITATION,
            select=partial(wrapper.search_subsets, wrapper.search_genetic),
            step_label="Generations",
            max_quick_attributes=_MAX_QUICK_GENETIC_ATTRIBUTES,
        ),
        Selector(
            name="relief-genetic",
            title="ReliefF, then genetic search",
            summary="A genetic search among the 70% of attributes that ReliefF ranks highest.",
            citation=f"{_RELIEF_CITATION} {_GENETIC_CITATION}",
            select=_select_by_relief_then_genetic,
            step_label="Generations",
            max_quick_attributes=_MAX_QUICK_GENETIC_ATTRIBUTES,
        ),
        Selector(
            name="rules",
            title="Association rules",
            summary="Keeps the attributes that occur in the strongest rules of Apriori, "
            "Predictive Apriori and Tertius.",
            citation=" ".join(method.citation for method in (APRIORI, PREDICTIVE_APRIORI, TERTIUS)),
            select=_select_by_rules,
        ),
    )
}
