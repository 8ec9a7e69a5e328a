"""The jobs of `precompilation`. Each compiles some kernels into the disk cache."""

from __future__ import annotations

import gc
import sys
from importlib import import_module

import numpy as np

from cardiorules.data.cohort import Cohort
from cardiorules.data.column import Column
from cardiorules.data.dataset import Dataset
from cardiorules.data.outcome import ClassOutcome
from cardiorules.models.tree.binning import compute_round_thresholds
from cardiorules.models.tree.builder import SplitStrategy, TreeBuilder, TreeParams
from cardiorules.models.tree.criteria import ScoreFunction
from cardiorules.models.tree.encoding import EncodedCohort
from cardiorules.models.tree.workspace import NO_SPLIT, Splitter, Workspace

_PARAMS = TreeParams(SplitStrategy.BINARY, max_leaves=2)


class _LeafBuilder(TreeBuilder):
    """Has a trivial splitter. The other kernels depend only on the splitter's type."""

    def _get_split_function(self) -> Splitter:
        return _reject_split


def import_compiler() -> None:
    gc.disable()
    # Numba imports SciPy, if it can, for linear algebra that no kernel uses.
    sys.modules.setdefault("scipy", None)  # type: ignore[arg-type]
    import_module("numba.core.registry").cpu_target.target_context.refresh()


def compile_readers() -> None:
    # These modules compile their kernels when they are imported.
    import_module("cardiorules.io.arff.row_kernels")
    import_module("cardiorules.data._factorize_kernels")
    compute_round_thresholds(np.zeros(1), np.ones(1))


def compile_splitter() -> None:
    TreeBuilder(_encode_two_rows(), _PARAMS, 2)


def compile_builder() -> None:
    encoded = _encode_two_rows()
    tree = _LeafBuilder(encoded, _PARAMS, 2).build_tree(encoded.make_sample())
    tree.find_terminal_nodes(encoded.cohort.predictors)


def _reject_split(workspace: Workspace, node: int, criterion: ScoreFunction) -> float:
    return NO_SPLIT


def _encode_two_rows() -> EncodedCohort:
    column, outcome = (Column.from_labels(name, "ab") for name in ("attribute", "class"))
    cohort = Cohort(Dataset.from_columns(column), ClassOutcome.from_column(outcome))
    return EncodedCohort.from_cohort(cohort)
