from dataclasses import replace
from itertools import combinations

import numpy as np
import pytest

import cardiorules
from cardiorules.errors import Cancelled
from cardiorules.progress import Progress
from cardiorules.reporting.charts.palette import LIGHT_PALETTE
from cardiorules.reporting.charts.tree_chart import build_tree_chart, describe_node
from cardiorules.reporting.charts.tree_layout import DrawableTree, NodeLabel, compute_tree_layout
from cardiorules.reporting.charts.tree_shapes import RectangleShape, iter_node_shapes
from cardiorules.reporting.result_view import ResultView
from cardiorules.resources import get_samples_directory


def make_random_tree(node_count, seed=0, labeled_nodes=None):
    rng = np.random.default_rng(seed)
    parents = np.append(-1, rng.integers(0, np.arange(1, node_count)))
    is_leaf = ~np.isin(np.arange(node_count), parents)

    def get_label(node):
        if labeled_nodes is not None:
            labeled_nodes.add(node)
        return NodeLabel(
            f"$a$ {node}", " or ".join(["long label"] * (node % 6)), f"leaf {node}", "detail"
        )

    return DrawableTree(
        title="Random",
        parents=parents,
        get_label=get_label,
        class_labels=("no", "yes"),
        class_counts=rng.integers(0, 9, (node_count, 2)).astype(float),
        event=1,
        rule_indices=np.where(is_leaf, np.cumsum(is_leaf) - 1, -1),
    )


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("max_rows", [1, 8, 1000])
def test_layout_boxes_do_not_overlap_and_cover_all_leaves(seed, max_rows):
    tree = make_random_tree(70, seed)
    layout = compute_tree_layout(tree, tree.select_expanded_nodes(max_rows))
    for a, b in combinations(layout.ordered_boxes, 2):
        assert (
            abs(a.center_y - b.center_y) >= (a.height + b.height) / 2
            or a.annotation_right <= b.left
            or b.annotation_right <= a.left
        )
    terminal_boxes = [box for box in layout.ordered_boxes if box.children_y_range is None]
    assert len(terminal_boxes) <= max(max_rows, len(tree.get_children(0)))
    assert all(0 <= box.top <= layout.height - box.height for box in layout.ordered_boxes)
    assert sum(tree.subtree_leaf_counts[box.node] for box in terminal_boxes) == np.sum(
        tree.rule_indices >= 0
    )


def test_layout_wraps_branch_label_between_alternatives():
    tree = replace(
        make_random_tree(1),
        get_label=lambda _: NodeLabel("Pain", "typical or atypical or none at all"),
    )
    assert compute_tree_layout(tree, set()).boxes[0].branch_lines == (
        "typical",
        "or atypical",
        "or none at all",
    )


def test_layout_labels_only_visible_nodes():
    labeled_nodes = set()
    tree = make_random_tree(100_000, labeled_nodes=labeled_nodes)
    layout = compute_tree_layout(tree, tree.select_expanded_nodes(30))
    assert labeled_nodes == set(layout.boxes) and len(labeled_nodes) < 100


def test_layout_raises_when_cancelled():
    tree, progress = make_random_tree(2000), Progress()
    progress.cancel()
    with pytest.raises(Cancelled):
        compute_tree_layout(tree, tree.select_expanded_nodes(2000), progress)


def test_layout_handles_depth_above_recursion_limit():
    tree = make_random_tree(3000)
    tree.parents[:] = np.arange(-1, 2999)
    assert len(compute_tree_layout(tree, tree.select_expanded_nodes(5)).boxes) == 3000


def test_class_bar_starts_with_event_and_is_proportional():
    tree = make_random_tree(1)
    tree.class_counts[0] = (1, 3)
    box = compute_tree_layout(tree, set()).boxes[0]
    _, event, other = (
        s for s in iter_node_shapes(tree, box, LIGHT_PALETTE) if isinstance(s, RectangleShape)
    )
    assert (event.fill_color, event.left, event.width) == (
        LIGHT_PALETTE.event,
        box.left,
        0.75 * box.width,
    )
    assert other.left + other.width == box.right


def test_tree_chart_fits_page_and_notes_collapsed_leaves():
    small, large = build_tree_chart(make_random_tree(5)), build_tree_chart(make_random_tree(500))
    assert not small.note and "not drawn" in large.note
    assert large.size[0] <= 7 and large.size[1] <= 9
    assert b"$a$ 1" in small.render_image(".svg")


def test_contact_lenses_leaves_are_in_rule_order():
    result = cardiorules.mine(
        get_samples_directory() / "contact-lenses.arff", method="thesis", test="training"
    )
    tree = ResultView(result, result.runs[0]).tree
    leaves = [
        box
        for box in compute_tree_layout(tree, tree.select_expanded_nodes(99)).ordered_boxes
        if box.children_y_range is None
    ]
    classes = "none soft soft none soft hard hard none none"
    assert [box.label.outcome for box in leaves] == [
        f"Rule {number}: {name}" for number, name in enumerate(classes.split(), 1)
    ]
    assert leaves[0].label == NodeLabel("tear-prod-rate", "reduced", "Rule 1: none", "12 of 12")
    assert describe_node(tree, leaves[5].node).splitlines() == [
        *("tear-prod-rate: normal", "astigmatism: yes", "spectacle-prescrip: myope"),
        *("", "Rule 6: hard", "hard: 3 (100%)"),
    ]
