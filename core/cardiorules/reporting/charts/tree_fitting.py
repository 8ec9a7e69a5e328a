"""Choice of the expanded nodes and label wrapping with which a tree fits a rectangle."""

from __future__ import annotations

import math
from typing import NamedTuple

from cardiorules.reporting.charts.tree_layout import (
    DEFAULT_WRAP_WIDTH,
    ROW_HEIGHT,
    DrawableTree,
    TreeLayout,
    compute_tree_layout,
)

MAX_FITTED_ROW_COUNT = 30
_WRAP_WIDTHS = (DEFAULT_WRAP_WIDTH, 160.0, 220.0, 300.0)


class FittedTree(NamedTuple):
    expanded_nodes: set[int]
    wrap_width: float
    layout: TreeLayout
    scale: float
    """The scale at which `layout` fills the rectangle; below 1 if it is too large."""


def fit_tree(tree: DrawableTree, width: float, height: float) -> FittedTree:
    """Expand the largest branches that fit `width` × `height`. The root is always expanded."""

    def fit_labels(expanded_nodes: set[int], min_scale: float = math.inf) -> FittedTree:
        """Return the best wrap width's layout, or the first that reaches `min_scale`."""
        candidates = []
        for wrap_width in _WRAP_WIDTHS:
            layout = compute_tree_layout(tree, expanded_nodes, wrap_width=wrap_width)
            scale = min(width / layout.width, height / layout.height)
            candidates.append(FittedTree(expanded_nodes, wrap_width, layout, scale))
            # Wider labels help only if the height is the limit and some label wraps.
            has_wrapped_label = any(len(box.branch_lines) > 1 for box in layout.ordered_boxes)
            if scale >= min_scale or scale == width / layout.width or not has_wrapped_label:
                break
        return max(candidates, key=lambda candidate: candidate.scale)

    max_row_count = min(int(height / ROW_HEIGHT), MAX_FITTED_ROW_COUNT)
    # Start from a row count that fits, and then try each further branch.
    row_count = max_row_count
    while (fitted := fit_labels(tree.select_expanded_nodes(row_count), 1)).scale < 1 < row_count:
        row_count = row_count * 2 // 3
    tried_nodes = set[int]()
    while True:
        leaf_boxes = [box for box in fitted.layout.ordered_boxes if box.children_y_range is None]
        nodes = [
            box.node
            for box in leaf_boxes
            if box.is_collapsed
            and box.node not in tried_nodes
            and len(leaf_boxes) + len(tree.get_children(box.node)) - 1 <= max_row_count
        ]
        if not nodes:
            return fit_labels(fitted.expanded_nodes)
        node = max(nodes, key=lambda node: float(tree.class_counts[node].sum()))
        tried_nodes.add(node)
        if (candidate := fit_labels(fitted.expanded_nodes | {node}, 1)).scale >= 1:
            fitted = candidate
