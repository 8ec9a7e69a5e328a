"""`TreeBuilder`: allocates the workspace, runs the growth kernels and builds a `Tree`."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum, auto
from functools import cache
from typing import Any, cast

import numpy as np
from numpy.typing import NDArray

from cardiorules.arrays import FloatArray, IntArray
from cardiorules.errors import UserError
from cardiorules.models.tree.criteria import CRITERIA, SCORE_HELPERS, ScoreFunction
from cardiorules.models.tree.encoding import EncodedCohort, TrainingSample
from cardiorules.models.tree.nodes import NODE_DTYPE, NodeArray
from cardiorules.models.tree.pruning import (
    compute_brier_costs,
    prune_by_cost_complexity,
    prune_nodes,
    resolve_confidence,
)
from cardiorules.models.tree.tree import Tree, compute_node_probabilities
from cardiorules.models.tree.workspace import (
    BUILDER_STATE_DTYPE,
    DONE,
    ENTRY_DTYPE,
    NEEDS_ENTRIES,
    NEEDS_GROUPS,
    NEEDS_NODES,
    NODE_STATE_DTYPE,
    RUN_SLOT_DTYPE,
    Splitter,
    Workspace,
)
from cardiorules.progress import Progress

_MAX_HISTOGRAM_CELLS = 1 << 20
_INITIAL_NODE_CAPACITY = 1 << 16
_MAX_NODE_BYTES = 1 << 31
_RADIX_BUCKETS = 1 << 11
_MAX_CACHED_CELLS, _MAX_CACHED_RUNS, _MIN_BRANCHES_FOR_CACHE = 1 << 25, 1024, 16
# The workspace buffers to enlarge for each kernel status.
_FULL_BUFFERS = {
    NEEDS_NODES: ("nodes", "node_states", "weights", "counts", "node_stack", "split_queue"),
    NEEDS_ENTRIES: ("entries",),
    NEEDS_GROUPS: ("groups",),
}


class SplitStrategy(Enum):
    """How splits are chosen."""

    THESIS = auto()
    C45 = auto()
    BINARY = auto()


@dataclass(frozen=True)
class TreeParams:
    strategy: SplitStrategy
    criterion: str = "information-gain"
    min_leaf: float = 0.0
    """The minimum total weight of a leaf."""
    max_leaves: int = 0
    """Required for `SplitStrategy.BINARY`; 0 for the other strategies."""
    pruning: str = "none"
    confidence: float | None = None
    leaf_cost: float | None = None
    """The per-leaf penalty of cross-validated pruning, once tuned."""


class TreeBuilder:
    """Builds successive trees in one workspace. Use one instance per thread.

    An exception leaves the buffers inconsistent, so do not reuse the instance after one.
    """

    def __init__(
        self,
        encoded: EncodedCohort,
        params: TreeParams,
        max_entries: int,
        attribute_indices: Sequence[int] | None = None,
        progress: Progress | None = None,
    ) -> None:
        """Allocate for samples of up to `max_entries`, using the `attribute_indices` predictors."""
        self._encoded, self._params = encoded, params
        uses_raising = params.strategy is SplitStrategy.C45 and params.pruning == "error-based"
        self._raising_args = resolve_confidence(params.confidence) if uses_raising else None
        self._progress = progress or Progress()
        columns = (
            encoded.columns.copy()
            if attribute_indices is None
            else encoded.columns[sorted(attribute_indices)]
        )
        self._set_workspace(
            _allocate_workspace(encoded, columns, max_entries, params, self._progress)
        )
        self._state = self._workspace.state[0]
        self._state["collapses"] = params.strategy is SplitStrategy.C45
        criterion = CRITERIA[params.criterion]
        self._state["uses_score"] = not criterion.ranks_as_gain
        self._score = _compile_score(criterion.score)
        self._splitter = _compile_splitter(
            self._get_split_function(), self._kernel_workspace, self._score
        )

    def build_arrays(self, sample: TrainingSample) -> tuple[NodeArray, IntArray, FloatArray]:
        """Return the nodes, groups and class weights, including unreachable pruned nodes.

        The arrays are views that the next call overwrites.
        """
        from cardiorules.models.tree import _builder_kernels as kernels

        params = self._params
        if not len(sample.entries):
            raise UserError("No training row has a weight above zero, so no tree can be grown.")
        if len(sample.entries) > (capacity := len(self._workspace.sort_keys) // 2):
            raise ValueError(f"sample has {len(sample.entries)} entries; max_entries is {capacity}")
        status = kernels.grow_nodes(
            self._kernel_workspace, sample.entries, self._splitter, self._score
        )
        while self._should_resume(status):
            status = kernels.grow_nodes(
                self._kernel_workspace, sample.entries[:0], self._splitter, self._score
            )
        while self._raising_args and self._should_resume(
            kernels.prune_with_subtree_raising(self._kernel_workspace, *self._raising_args)
        ):
            pass
        workspace, node_count = self._workspace, self._state["nodes"]
        nodes, weights = workspace.nodes[:node_count], workspace.weights[:node_count]
        if params.leaf_cost is not None:
            prune_by_cost_complexity(nodes, compute_brier_costs(weights, weights), params.leaf_cost)
        elif not self._raising_args:
            prune_nodes(nodes, weights, params.pruning, params.confidence)
        if params.strategy is not SplitStrategy.C45:
            from cardiorules.models.tree._threshold_kernels import set_split_thresholds

            set_split_thresholds(nodes, workspace.node_states)
        return nodes, workspace.groups, weights

    def build_tree(self, sample: TrainingSample) -> Tree:
        nodes, groups, weights = self.build_arrays(sample)
        counts = self._workspace.counts[: len(nodes), :-1].astype(np.float64)
        probabilities = compute_node_probabilities(nodes, weights)
        return Tree(
            self._encoded.schema,
            nodes,
            groups[: self._state["groups"]].copy(),
            counts,
            weights,
            probabilities,
        ).remove_unused_nodes()

    def _get_split_function(self) -> Splitter:
        from cardiorules.models.tree import _c45_kernels, _splitter_kernels

        return {
            SplitStrategy.THESIS: _splitter_kernels.find_thesis_split,
            SplitStrategy.C45: _c45_kernels.find_c45_split,
            SplitStrategy.BINARY: _splitter_kernels.find_binary_split,
        }[self._params.strategy]

    def _should_resume(self, status: int) -> bool:
        self._progress.raise_if_cancelled()
        if status == DONE:
            return False
        workspace = self._workspace
        node_bytes = (
            workspace.nodes.nbytes + workspace.node_states.nbytes + 2 * workspace.counts.nbytes
        )
        if status == NEEDS_NODES and 2 * node_bytes > _MAX_NODE_BYTES:
            raise UserError(
                f"The tree passed {self._state['nodes']:,} nodes and was still growing. Raise the "
                "smallest leaf size, remove attributes with very many values, or use the compact "
                "tree."
            )
        self._progress.report(
            0.9 * self._state["leaf_weight"] / max(workspace.weights[0].sum(), 1.0)
        )
        self._set_workspace(
            workspace._replace(
                **{
                    name: _double_capacity(getattr(workspace, name))
                    for name in _FULL_BUFFERS.get(status, ())
                }
            )
        )
        return True

    def _set_workspace(self, workspace: Workspace) -> None:
        from cardiorules.models.tree._array_table import ArrayTable

        # The table has the workspace's fields inside a kernel, and none outside.
        self._workspace, self._kernel_workspace = workspace, cast(Workspace, ArrayTable(workspace))


def build_tree(
    sample: TrainingSample, params: TreeParams, progress: Progress | None = None
) -> Tree:
    return TreeBuilder(sample.encoded, params, len(sample.entries), progress=progress).build_tree(
        sample
    )


def build_binary_tree(
    sample: TrainingSample,
    *,
    criterion: str,
    min_leaf: float,
    max_leaves: int,
    progress: Progress | None = None,
) -> Tree:
    """Grow a binary tree best first. Split i creates nodes 2i + 1 and 2i + 2."""
    params = TreeParams(SplitStrategy.BINARY, criterion, min_leaf, max(max_leaves, 1))
    return build_tree(sample, params, progress)


def _allocate_workspace(
    encoded: EncodedCohort,
    columns: NDArray[Any],
    max_entries: int,
    params: TreeParams,
    progress: Progress,
) -> Workspace:
    class_count, level_counts = len(encoded.cohort.classes), columns["levels"].tolist()
    max_branches = max([2, *columns["levels"][~columns["is_ordered"]].tolist()])
    node_capacity = (
        min(2 * (params.max_leaves or max_entries), _INITIAL_NODE_CAPACITY) + max_branches + 1
    )
    table_row_count = max(max(level_counts, default=0), 2 * max_branches) + 2
    cell_count = min((sum(level_counts) + len(level_counts)) * class_count, _MAX_HISTOGRAM_CELLS)
    run_cell_count, run_slot_count = len(encoded.levels) * class_count, 0
    if params.strategy is SplitStrategy.C45 and max_branches >= _MIN_BRANCHES_FOR_CACHE:
        run_slot_count = min(_MAX_CACHED_CELLS // run_cell_count, _MAX_CACHED_RUNS)
    state = np.zeros(1, BUILDER_STATE_DTYPE)
    state["min_leaf"], state["max_leaves"], state["max_branches"] = (
        params.min_leaf,
        params.max_leaves,
        max_branches,
    )
    return Workspace(
        state=state,
        stop_flag=progress.stop_flag,
        codes=encoded.codes,
        columns=columns,
        levels=encoded.levels,
        is_code_in_root=np.empty(
            len(encoded.levels) if params.strategy is SplitStrategy.C45 else 0, np.bool_
        ),
        entries=np.empty(
            (4 if params.strategy is SplitStrategy.C45 else 2) * max_entries + 1, ENTRY_DTYPE
        ),
        nodes=np.empty(node_capacity, NODE_DTYPE),
        node_states=np.empty(node_capacity, NODE_STATE_DTYPE),
        weights=np.empty((node_capacity, class_count)),
        counts=np.empty((node_capacity, class_count + 1), np.int64),
        groups=np.empty(32 * max_branches, np.int8),
        node_stack=np.empty(node_capacity, np.int32),
        split_queue=np.empty(node_capacity, np.int32),
        histogram=np.zeros(cell_count),
        run_slots=np.zeros(run_slot_count, RUN_SLOT_DTYPE),
        run_counts=np.empty((run_slot_count, run_cell_count), np.int32),
        count_table=np.empty((table_row_count, class_count)),
        present_codes=np.empty(table_row_count, np.uint32),
        side_weights=np.empty((5, class_count)),
        cut_statistics=np.empty((2, table_row_count)),
        sort_keys=np.empty(2 * max_entries, np.uint64),
        bucket_counts=np.empty(
            max(_RADIX_BUCKETS, 2 * len(level_counts), max_branches + 1), np.uint32
        ),
    )


def _double_capacity(buffer: NDArray[Any]) -> NDArray[Any]:
    larger = np.empty((2 * len(buffer), *buffer.shape[1:]), buffer.dtype)
    larger[: len(buffer)].view(np.uint8)[:] = buffer.view(np.uint8)
    return larger


_splitters: dict[tuple[Splitter, object], Splitter] = {}


def _compile_splitter(splitter: Splitter, workspace: Workspace, score: ScoreFunction) -> Splitter:
    """Compile once for each `splitter` and type of `workspace`."""
    import numba

    key = splitter, numba.typeof(workspace)
    if key not in _splitters:
        from cardiorules.models.tree._jit import compile_callback

        argument_types = numba.typeof(workspace), numba.int64, numba.typeof(score)
        _splitters[key] = compile_callback(splitter, *argument_types)
    return _splitters[key]


@cache
def _compile_score(score: ScoreFunction) -> ScoreFunction:
    import numba
    from numba.extending import register_jitable

    from cardiorules.models.tree._jit import compile_callback

    for helper in SCORE_HELPERS:
        register_jitable(_nrt=False, error_model="numpy", forceinline=True)(helper)
    return compile_callback(score, numba.float64[:, ::1], numba.float64)
