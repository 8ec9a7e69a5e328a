"""Conversion of a fitted tree to a `DrawableTree`, and of that to a chart."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING

import numpy as np

from cardiorules.arrays import FloatArray, IntArray
from cardiorules.data.notice import format_count
from cardiorules.data.schema import Attribute
from cardiorules.models.tree.tree import Tree
from cardiorules.reporting.charts.base import Chart
from cardiorules.reporting.charts.palette import LIGHT_PALETTE, Palette
from cardiorules.reporting.charts.tree_layout import (
    ROOT,
    DrawableTree,
    NodeLabel,
    compute_tree_layout,
)
from cardiorules.reporting.charts.tree_shapes import (
    PolylineShape,
    RectangleShape,
    TextShape,
    build_tree_drawing,
)
from cardiorules.reporting.text.formatting import (
    ALL_PATIENTS_LABEL,
    RuleFormatter,
    format_frequency,
    format_percent,
)

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_PIXELS_PER_INCH = 110
_POINTS_PER_INCH = 72
_PAGE_INCHES = (7.0, 9.0)
_MAX_ROWS_PER_PAGE = 28
_MAX_DESCRIBED_CLASSES = 12
_MAX_LEGEND_LENGTH = 44


def build_drawable_tree(
    tree: Tree,
    formatter: RuleFormatter,
    outcome: Attribute,
    event: int | None,
    rule_classes: IntArray | None = None,
    title: str = "Tree",
    class_notes: Mapping[int, str] | None = None,
    censored_counts: FloatArray | None = None,
    root_title: str = "Patients",
) -> DrawableTree:
    """Label `tree`. `rule_classes` overrides the leaf classes when a risk threshold applies.

    `class_notes` holds, by rule index, a remark to show after a leaf's class. In a time-to-event
    study, `censored_counts` holds each rule's patients by observed class, including those lost.
    """
    class_counts, event_counts = tree.counts, None
    if censored_counts is not None:
        observed = _sum_over_subtrees(tree, censored_counts)
        class_counts = observed.sum(axis=1, keepdims=True) * tree.node_probabilities
        event_counts = observed[:, event]
    node_classes = tree.node_classes.copy()
    if rule_classes is not None:
        node_classes[tree.leaves] = rule_classes
    classes = tuple(map(outcome.describe_value, outcome.values))
    qualified_labels = tuple(map(outcome.format_equality, outcome.values))
    rule_indices = tree.node_rules

    leaf_labels = classes
    if event is not None and len(classes) == 2 and all(name.isdigit() for name in classes):
        leaf_labels = tuple("event" if code == event else "no event" for code in range(2))

    def get_label(node: int) -> NodeLabel:
        counts, target_class = (
            class_counts[node],
            int(node_classes[node]) if event is None else event,
        )
        rule_label = (
            f"Rule {rule_indices[node] + 1}: {leaf_labels[node_classes[node]]}"
            if rule_indices[node] >= 0
            else ""
        )
        if class_notes and (note := class_notes.get(int(rule_indices[node]))):
            rule_label += f" ({note})"
        detail = f"{format_frequency(counts[target_class])} of {format_frequency(counts.sum())}"
        if not counts.any():
            detail = "no patients"
        elif event is not None:
            if event_counts is not None:
                detail = _format_censored_counts(event_counts[node], counts.sum())
            detail = f"risk {format_percent(tree.node_probabilities[node, event])} · {detail}"
        elif not rule_label:
            detail = f"{detail}: {classes[target_class]}"
        if node == ROOT:
            total = counts.sum() if event_counts is None else counts.sum().round()
            return NodeLabel(root_title, format_frequency(total), rule_label, detail)
        branch = tree.get_branch_condition(node)
        name = formatter.get_display_name(branch.attribute)
        return NodeLabel(name, formatter.format_branch(branch), rule_label, detail)

    return DrawableTree(
        title=title,
        parents=tree.parents,
        get_label=get_label,
        class_labels=qualified_labels
        if len("".join(qualified_labels)) <= _MAX_LEGEND_LENGTH
        else classes,
        class_counts=class_counts,
        event_counts=event_counts,
        event=event,
        predicted_classes=node_classes,
        rule_indices=rule_indices,
    )


def _sum_over_subtrees(tree: Tree, rule_counts: FloatArray) -> FloatArray:
    """Return, for each node, the sum of `rule_counts` over the leaves below it."""
    sums, depths = np.zeros((len(tree), rule_counts.shape[1])), tree.depths
    sums[tree.leaves] = rule_counts
    for depth in range(int(depths.max()), 0, -1):
        nodes = np.flatnonzero(depths == depth)
        np.add.at(sums, tree.parents[nodes], sums[nodes])
    return sums


def _format_censored_counts(event_count: float, patient_count: float) -> str:
    return f"n = {patient_count:,.0f}, {format_count(round(event_count), 'event')}"


def describe_node(tree: DrawableTree, node: int) -> str:
    """Describe the path to `node` and its class counts, without eliding any label."""
    steps = [tree.get_label(step) for step in tree.get_path(node)[1:]]
    lines = [f"{step.title}: {step.branch}" for step in steps] or [ALL_PATIENTS_LABEL]
    counts = tree.class_counts[node]
    lines += ["", tree.get_label(node).outcome] if tree.get_label(node).outcome else [""]
    if tree.event_counts is not None:
        lines.append(tree.get_label(node).detail)
        lines.append("The risk allows for censoring, so it is not events / patients.")
        return "\n".join(lines).strip()
    lines += [
        f"{tree.class_labels[code]}: {format_frequency(counts[code])} "
        f"({format_percent(counts[code] / counts.sum())})"
        for code in (-counts).argsort(kind="stable")[:_MAX_DESCRIBED_CLASSES]
        if counts[code]
    ]
    return "\n".join(lines).strip()


def build_tree_chart(tree: DrawableTree) -> Chart:
    """Return a chart of the nodes that fit on one page, with a note if any are collapsed."""
    layout = compute_tree_layout(tree, tree.select_expanded_nodes(_MAX_ROWS_PER_PAGE))
    drawing = build_tree_drawing(layout, LIGHT_PALETTE)
    inches_per_pixel = min(
        1 / _PIXELS_PER_INCH, _PAGE_INCHES[0] / drawing.width, _PAGE_INCHES[1] / drawing.height
    )

    def draw_chart(figure: Figure, palette: Palette) -> None:
        from matplotlib.patches import FancyBboxPatch

        figure.set_layout_engine("none")
        axes = figure.add_axes((0, 0, 1, 1), xlim=(0, drawing.width), ylim=(drawing.height, 0))
        axes.set(aspect="equal", xticks=[], yticks=[])
        axes.set_axis_off()
        width, height = figure.get_size_inches()
        points_per_pixel = _POINTS_PER_INCH * min(width / drawing.width, height / drawing.height)
        for layer, shape in enumerate(build_tree_drawing(layout, palette).shapes):
            match shape:
                case RectangleShape():
                    corner, style = (
                        (shape.left, shape.top),
                        f"round,pad=0,rounding_size={shape.corner_radius}",
                    )
                    box = FancyBboxPatch(corner, shape.width, shape.height, style, zorder=layer)
                    box.set(
                        facecolor=shape.fill_color,
                        edgecolor=shape.edge_color or "none",
                        linewidth=points_per_pixel,
                    )
                    axes.add_artist(box)
                case PolylineShape():
                    xs, ys = zip(*shape.points, strict=True)
                    axes.plot(
                        xs, ys, c=shape.color, lw=shape.width * points_per_pixel, zorder=layer
                    )
                case TextShape():
                    text_artist = axes.text(shape.left, shape.baseline, shape.text, zorder=layer)
                    text_artist.set(color=shape.color, fontsize=shape.font_size * points_per_pixel)

    hidden_leaf_count = sum(
        int(tree.subtree_leaf_counts[node_box.node])
        for node_box in layout.ordered_boxes
        if node_box.is_collapsed
    )
    note = (
        f"The branches with most patients are drawn; {hidden_leaf_count:,} leaves are not drawn."
        if hidden_leaf_count
        else ""
    )
    return Chart(
        tree.title,
        draw_chart,
        note,
        (drawing.width * inches_per_pixel, drawing.height * inches_per_pixel),
    )
