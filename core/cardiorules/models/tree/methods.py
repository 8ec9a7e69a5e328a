"""The methods that grow one full tree and prune it.

`C45` is C4.5 release 8, and builds the same trees as WEKA's J48. `THESIS` has one branch per value
and grows until its leaves are pure.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence

from cardiorules.data.cohort import Cohort
from cardiorules.evaluation.splitters import Split
from cardiorules.models.base import Method, MethodOptions, SubsetScorer
from cardiorules.models.tree.builder import SplitStrategy, TreeParams
from cardiorules.models.tree.fitting import fit_tree, make_subset_scorer
from cardiorules.models.tree.pruning import COUNT_BASED_PRUNINGS, DEFAULT_CONFIDENCE
from cardiorules.models.tree.serialization import restore_tree
from cardiorules.models.tree.tree import Tree
from cardiorules.progress import Progress
from cardiorules.records.models import TreeRecord

_C45_PRUNING, _C45_MIN_LEAF = "error-based", 2
_THESIS_CRITERION, _THESIS_PRUNING = "information-gain", "laplace-thesis"


def make_tree_method(
    make_params: Callable[[MethodOptions], TreeParams],
    *,
    name: str,
    title: str,
    summary: str,
    citation: str,
    defaults: Mapping[str, object],
) -> Method:
    """Return a serializable `Method` that supports every pruning, attribute search and cost."""

    def fit(cohort: Cohort, options: MethodOptions, seed: int, progress: Progress) -> Tree:
        return fit_tree(cohort, make_params(options), seed, progress)

    def make_scorer(
        cohort: Cohort, options: MethodOptions, splits: Sequence[Split]
    ) -> SubsetScorer:
        return make_subset_scorer(cohort, make_params(options), splits)

    return Method(
        name=name,
        title=title,
        summary=summary,
        citation=citation,
        fit=fit,
        defaults={**defaults, "pruning_confidence": DEFAULT_CONFIDENCE},
        prunings=(*COUNT_BASED_PRUNINGS, "cross-validated"),
        grows_tree=True,
        make_subset_scorer=make_scorer,
        record_type=TreeRecord,
        restore=restore_tree,
    )


def make_c45_params(options: MethodOptions) -> TreeParams:
    return TreeParams(
        SplitStrategy.C45,
        min_leaf=options.min_leaf or _C45_MIN_LEAF,
        pruning=options.pruning or _C45_PRUNING,
        confidence=options.pruning_confidence,
    )


C45 = make_tree_method(
    make_c45_params,
    name="c45",
    title="C4.5 (J48)",
    summary="The standard decision tree of the medical literature, the same as WEKA's J48.",
    citation="Quinlan JR. C4.5: Programs for Machine Learning. 1993. Release 8.",
    defaults={"pruning": _C45_PRUNING, "min_leaf": _C45_MIN_LEAF},
)


def _make_thesis_params(options: MethodOptions) -> TreeParams:
    min_leaf = options.min_leaf or 1
    return TreeParams(
        SplitStrategy.THESIS,
        options.criterion or _THESIS_CRITERION,
        # min_leaf=1 means no minimum, even for a row whose weight is below 1.
        min_leaf if min_leaf > 1 else 0,
        pruning=options.pruning or _THESIS_PRUNING,
        confidence=options.pruning_confidence,
    )


THESIS = make_tree_method(
    _make_thesis_params,
    name="thesis",
    title="Thesis tree",
    summary="A full tree with a branch for every value, which gives many detailed rules that "
    "each rest on few patients.",
    citation="Hadjipanayi D. Rule extraction of cardiovascular database using decision trees. "
    "MSc thesis, University of Cyprus, 2009.",
    defaults={"criterion": _THESIS_CRITERION, "pruning": _THESIS_PRUNING, "min_leaf": 1},
)
