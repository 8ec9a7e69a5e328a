"""A tree layout as primitive shapes that both the GUI and the report paint."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace

from cardiorules.reporting.charts.base import elide_label
from cardiorules.reporting.charts.palette import Palette
from cardiorules.reporting.charts.tree_layout import (
    LEVEL_GAP,
    LINE_HEIGHT,
    NODE_FONT_SIZE,
    NODE_PADDING,
    ROOT,
    SMALL_FONT_SIZE,
    DrawableTree,
    NodeBox,
    TreeLayout,
    estimate_text_width,
)

_MARGIN = 10.0
_BAR_HEIGHT = 4.5
_SWATCH_SIZE = 9.0
_LEGEND_LINE_HEIGHT = 20.0
_MAX_LEGEND_ENTRIES = 24
_MIN_DRAWING_WIDTH = 320.0

Point = tuple[float, float]


# The shapes are not frozen, which would triple the time to create the thousands in one view.
@dataclass(slots=True)
class RectangleShape:
    left: float
    top: float
    width: float
    height: float
    fill_color: str
    edge_color: str = ""
    corner_radius: float = 0.0


@dataclass(slots=True)
class PolylineShape:
    points: tuple[Point, ...]
    color: str
    width: float = 1.0


@dataclass(slots=True)
class TextShape:
    left: float
    baseline: float
    text: str
    font_size: float
    color: str
    bold: bool = False


Shape = RectangleShape | PolylineShape | TextShape


@dataclass(frozen=True)
class Drawing:
    """Shapes in painting order; y runs downwards."""

    shapes: list[Shape]
    width: float
    height: float


def build_tree_drawing(layout: TreeLayout, palette: Palette) -> Drawing:
    """Return the shapes of `layout`, with the legend below."""
    width = max(layout.width, _MIN_DRAWING_WIDTH) + 2 * _MARGIN
    legend = build_legend(layout.tree, palette, width - 2 * _MARGIN)
    height = layout.height + legend.height + 2 * _MARGIN
    shapes: list[Shape] = [RectangleShape(0, 0, width, height, palette.background)]
    for node_box in layout.ordered_boxes:
        shapes += (
            _translate_shape(shape, _MARGIN)
            for shape in iter_node_shapes(layout.tree, node_box, palette)
        )
    shapes += (_translate_shape(shape, _MARGIN + layout.height) for shape in legend.shapes)
    return Drawing(shapes, width, height)


def iter_node_shapes(
    tree: DrawableTree, node_box: NodeBox, palette: Palette, *, low_detail: bool = False
) -> Iterator[Shape]:
    """Yield the shapes of a node: its box, its connectors and its annotation.

    With `low_detail`, text is omitted and the class bar fills the box.
    """
    colors = palette.get_class_colors(len(tree.class_labels), tree.event)
    left, top, center_y, label = node_box.left, node_box.top, node_box.center_y, node_box.label
    height = node_box.height
    if node_box.node != ROOT:
        yield PolylineShape(((left - LEVEL_GAP / 2, center_y), (left, center_y)), palette.muted)
    if node_box.children_y_range:
        connector_x = node_box.right + LEVEL_GAP / 2
        yield PolylineShape(((node_box.right, center_y), (connector_x, center_y)), palette.muted)
        yield PolylineShape(
            (
                (connector_x, node_box.children_y_range[0]),
                (connector_x, node_box.children_y_range[1]),
            ),
            palette.muted,
        )
    counts, start = tree.class_counts[node_box.node].tolist(), left
    if not (low_detail and any(counts)):
        yield RectangleShape(
            left, top, node_box.width, height, palette.background, palette.grid, 2.0
        )
    bar_height = height if low_detail else _BAR_HEIGHT
    for code in _order_classes(tree):
        if counts[code]:
            width = node_box.width * counts[code] / sum(counts)
            yield RectangleShape(start, top + height - bar_height, width, bar_height, colors[code])
            start += width
    if low_detail:
        return

    yield TextShape(left + NODE_PADDING, top + 11.5, label.title, SMALL_FONT_SIZE, palette.muted)
    for line_index, line in enumerate(node_box.branch_lines):
        baseline = top + 24 + line_index * LINE_HEIGHT
        yield TextShape(
            left + NODE_PADDING, baseline, line, NODE_FONT_SIZE, palette.text, bold=True
        )
    if node_box.children_y_range is None:
        annotation_left = node_box.right + LEVEL_GAP
        if tree.predicted_classes is not None and not node_box.is_collapsed:
            class_color = colors[tree.predicted_classes[node_box.node]]
            yield RectangleShape(
                annotation_left - 13,
                center_y - 11,
                _SWATCH_SIZE,
                _SWATCH_SIZE,
                class_color,
                corner_radius=_SWATCH_SIZE / 2,
            )
        yield TextShape(
            annotation_left,
            center_y - 2,
            label.outcome,
            NODE_FONT_SIZE,
            palette.text,
            not node_box.is_collapsed,
        )
        yield TextShape(
            annotation_left, center_y + 12, label.detail, SMALL_FONT_SIZE, palette.muted
        )


def compute_edge_points(parent: NodeBox, child: NodeBox) -> tuple[Point, ...]:
    connector_x = parent.right + LEVEL_GAP / 2
    return (
        (parent.right, parent.center_y),
        (connector_x, parent.center_y),
        (connector_x, child.center_y),
        (child.left, child.center_y),
    )


def build_legend(tree: DrawableTree, palette: Palette, width: float) -> Drawing:
    colors = palette.get_class_colors(len(tree.class_labels), tree.event)
    shapes: list[Shape] = []
    left = top = 0.0
    for code in _order_classes(tree)[:_MAX_LEGEND_ENTRIES]:
        name = elide_label(tree.class_labels[code])
        entry_width = _SWATCH_SIZE + 5 + estimate_text_width(name, SMALL_FONT_SIZE)
        if left and left + entry_width > width:
            left, top = 0.0, top + _LEGEND_LINE_HEIGHT
        shapes.append(
            RectangleShape(
                left, top + 6, _SWATCH_SIZE, _SWATCH_SIZE, colors[code], corner_radius=2.0
            )
        )
        shapes.append(
            TextShape(left + _SWATCH_SIZE + 5, top + 14.5, name, SMALL_FONT_SIZE, palette.muted)
        )
        left += entry_width + 12
    return Drawing(shapes, width, top + _LEGEND_LINE_HEIGHT)


def _order_classes(tree: DrawableTree) -> list[int]:
    """Return the class codes with the event first, so that class bars are aligned on it."""
    return sorted(range(len(tree.class_labels)), key=lambda code: code != tree.event)


def _translate_shape(shape: Shape, y_offset: float) -> Shape:
    match shape:
        case RectangleShape():
            return replace(shape, left=shape.left + _MARGIN, top=shape.top + y_offset)
        case TextShape():
            return replace(shape, left=shape.left + _MARGIN, baseline=shape.baseline + y_offset)
        case PolylineShape():
            return replace(
                shape, points=tuple((x + _MARGIN, y + y_offset) for x, y in shape.points)
            )
