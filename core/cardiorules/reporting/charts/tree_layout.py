"""The `DrawableTree` type and the layout of its nodes.

A tree reads from left to right with one row for each leaf, so that its text stays horizontal and
its rules come in order from the top. Lengths are in pixels at 100%.
"""

from __future__ import annotations

import heapq
import re
from array import array
from collections.abc import Callable, Iterator, Mapping, Sequence, Set
from dataclasses import dataclass
from functools import cache, cached_property, lru_cache

import numpy as np

from cardiorules.arrays import FloatArray, IntArray
from cardiorules.progress import Progress
from cardiorules.reporting.charts.base import elide_label

ROOT = 0
ROW_HEIGHT = 35.0
"""The height of a leaf row whose branch label has one line."""
LINE_HEIGHT = 13.0
LEVEL_GAP = 18.0
NODE_PADDING = 5.0
NODE_FONT_SIZE = 12.0
SMALL_FONT_SIZE = 11.0
DEFAULT_WRAP_WIDTH = 100.0

_PROGRESS_INTERVAL = 500
_CACHE_SIZE = 1 << 12
_ROW_GAP = 3.0
_MIN_BOX_WIDTH = 50.0
_WRAP_TOLERANCE = 1.25
# A box with this many lines still fits beside the two rows of its children.
_MAX_BRANCH_LINES = 3
_NARROW_CHARACTERS = frozenset(" .,:;'()|!fijlrtI")
_WIDE_CHARACTERS = frozenset("mwMW%≤≥<>=+")


@dataclass(frozen=True, slots=True)
class NodeLabel:
    title: str
    """The first line of the box: the attribute that the incoming branch tests."""
    branch: str
    """The second line of the box: the values or range of the incoming branch."""
    outcome: str = ""
    """Annotation of a leaf: its rule and predicted class."""
    detail: str = ""
    """Annotation of a leaf or collapsed node: its patient counts."""


@dataclass(frozen=True, eq=False, kw_only=True)
class DrawableTree:
    title: str
    parents: IntArray
    """Node 0 is the root and has -1. A parent comes before its children, which keep their order."""
    get_label: Callable[[int], NodeLabel]
    """Called only for the nodes that are shown, since a tree may have 100,000."""
    class_labels: tuple[str, ...]
    class_counts: FloatArray
    """Patient counts, of shape (node count, class count)."""
    event_counts: FloatArray | None = None
    """With censoring, each node's observed events. `class_counts` is then patients × risk."""
    event: int | None = None
    predicted_classes: IntArray | None = None
    """The predicted class code of each node."""
    rule_indices: IntArray | None = None
    """The rule index of each node, or -1."""

    @cached_property
    def _child_index(self) -> tuple[IntArray, IntArray]:
        order = np.argsort(self.parents, kind="stable")
        return order, np.searchsorted(self.parents[order], np.arange(len(self.parents) + 1))

    @cached_property
    def get_cached_label(self) -> Callable[[int], NodeLabel]:
        """`get_label` with a cache, since fitting a tree lays it out many times."""
        return lru_cache(_CACHE_SIZE)(self.get_label)

    def get_children(self, node: int) -> list[int]:
        order, starts = self._child_index
        return list(order[starts[node] : starts[node + 1]].tolist())

    @cached_property
    def subtree_leaf_counts(self) -> IntArray:
        leaves = (np.diff(self._child_index[1]) == 0).astype(int).tolist()
        parents = self.parents.tolist()
        for node in range(len(parents) - 1, ROOT, -1):
            leaves[parents[node]] += leaves[node]
        return np.array(leaves)

    def get_path(self, node: int) -> list[int]:
        """Return the nodes from the root to `node`, inclusive."""
        nodes = [node]
        while nodes[-1] != ROOT:
            nodes.append(int(self.parents[nodes[-1]]))
        return nodes[::-1]

    def find_leaf(self, rule_index: int) -> int | None:
        matches = np.flatnonzero(self.rule_indices == rule_index)
        return int(matches[0]) if len(matches) else None

    def select_expanded_nodes(self, max_rows: int) -> set[int]:
        """Return the nodes to expand for about `max_rows` rows, largest patient count first."""
        expanded: set[int] = set()
        heap, row_count = [(0.0, ROOT)], 1
        while heap:
            _, node = heapq.heappop(heap)
            children = self.get_children(node)
            if children and (node == ROOT or row_count + len(children) - 1 <= max_rows):
                expanded.add(node)
                row_count += len(children) - 1
                for child in children:
                    heapq.heappush(heap, (-float(self.class_counts[child].sum()), child))
        return expanded


@dataclass(frozen=True, slots=True)
class NodeBox:
    node: int
    label: NodeLabel
    """`outcome` and `detail` are empty for an expanded node."""
    branch_lines: tuple[str, ...]
    """The branch, wrapped to fit."""
    left: float
    width: float
    is_collapsed: bool
    center_y: float = 0.0
    children_y_range: tuple[float, float] | None = None
    """The `center_y` of the first and last child, or None if the node is not expanded."""

    @property
    def right(self) -> float:
        return self.left + self.width

    @property
    def height(self) -> float:
        return ROW_HEIGHT - _ROW_GAP + LINE_HEIGHT * max(0, len(self.branch_lines) - 1)

    @property
    def top(self) -> float:
        return self.center_y - self.height / 2

    @property
    def annotation_right(self) -> float:
        """The right edge of the annotation beside the box."""
        text_width = max(
            estimate_text_width(self.label.outcome),
            estimate_text_width(self.label.detail, SMALL_FONT_SIZE),
        )
        return self.right + (LEVEL_GAP + text_width if text_width else 0.0)


class NodeBoxes(Mapping[int, NodeBox]):
    """Boxes by node, in insertion order. They are stored by column, and built on access.

    Freeing the objects of 100,000 boxes would hold the GIL for too long.
    """

    def __init__(self) -> None:
        self._indices: dict[int, int] = {}
        self._nodes: list[int] = []
        self._titles: list[str] = []
        self._branches: list[str] = []
        self._outcomes: list[str] = []
        self._details: list[str] = []
        self._branch_lines: list[tuple[str, ...]] = []
        self._lefts, self._widths = array("d"), array("d")
        self._tops, self._bottoms = array("d"), array("d")
        """The `children_y_range` of an expanded node, or (`center_y`, `center_y`) of another."""
        self._collapsed_flags, self._expanded_flags = bytearray(), bytearray()
        self._cache: dict[int, NodeBox] = {}

    def add_box(self, box: NodeBox, center_y: float) -> None:
        self._indices[box.node] = len(self._nodes)
        self._nodes.append(box.node)
        self._titles.append(box.label.title)
        self._branches.append(box.label.branch)
        self._outcomes.append(box.label.outcome)
        self._details.append(box.label.detail)
        self._branch_lines.append(box.branch_lines)
        self._lefts.append(box.left)
        self._widths.append(box.width)
        self._tops.append(center_y)
        self._bottoms.append(center_y)
        self._collapsed_flags.append(box.is_collapsed)
        self._expanded_flags.append(False)

    def center_on_children(self, node: int, children: Sequence[int]) -> None:
        index = self._indices[node]
        self._tops[index] = self._get_center_y(self._indices[children[0]])
        self._bottoms[index] = self._get_center_y(self._indices[children[-1]])
        self._expanded_flags[index] = True

    def find_between(self, top: float, bottom: float) -> list[NodeBox]:
        """Return the boxes that may draw a shape between the y coordinates `top` and `bottom`."""
        is_inside = np.asarray(self._bottoms) >= top - ROW_HEIGHT
        is_inside &= np.asarray(self._tops) <= bottom + ROW_HEIGHT
        return [self[self._nodes[index]] for index in np.flatnonzero(is_inside).tolist()]

    def _get_center_y(self, index: int) -> float:
        return (self._tops[index] + self._bottoms[index]) / 2

    def __getitem__(self, node: int) -> NodeBox:
        if (box := self._cache.get(node)) is None:
            i = self._indices[node]
            if len(self._cache) >= _CACHE_SIZE:
                self._cache.clear()
            box = self._cache[node] = NodeBox(
                node,
                NodeLabel(self._titles[i], self._branches[i], self._outcomes[i], self._details[i]),
                self._branch_lines[i],
                self._lefts[i],
                self._widths[i],
                bool(self._collapsed_flags[i]),
                self._get_center_y(i),
                (self._tops[i], self._bottoms[i]) if self._expanded_flags[i] else None,
            )
        return box

    def __iter__(self) -> Iterator[int]:
        return iter(self._nodes)

    def __len__(self) -> int:
        return len(self._nodes)


@dataclass(frozen=True, eq=False)
class TreeLayout:
    tree: DrawableTree
    boxes: NodeBoxes
    """The boxes of the visible nodes, in depth-first order."""
    width: float
    height: float

    @property
    def ordered_boxes(self) -> list[NodeBox]:
        return list(self.boxes.values())


@lru_cache(_CACHE_SIZE)
def estimate_text_width(text: str, font_size: float = NODE_FONT_SIZE) -> float:
    """Overestimate the width of `text` in a sans-serif font, without loading font metrics."""
    return font_size * sum(map(_estimate_character_width, text))


@cache
def _estimate_character_width(character: str) -> float:
    if character in _NARROW_CHARACTERS:
        return 0.38
    if character in _WIDE_CHARACTERS or character >= "\u2e80":
        return 0.95
    return 0.7 if character.isupper() else 0.61


def compute_tree_layout(
    tree: DrawableTree,
    expanded_nodes: Set[int],
    progress: Progress | None = None,
    wrap_width: float = DEFAULT_WRAP_WIDTH,
) -> TreeLayout:
    """Lay out the root and the children of every visible node in `expanded_nodes`.

    Branch labels wrap at `wrap_width`, so a larger value gives a wider and shorter layout.
    """
    boxes, width = NodeBoxes(), 0.0
    stack, bottom = (
        [(box, 0.0) for box in _build_sibling_boxes(tree, [ROOT], 0.0, expanded_nodes, wrap_width)],
        0.0,
    )
    while stack:
        box, row_height = stack.pop()
        row_height = max(row_height, box.height + _ROW_GAP)
        boxes.add_box(box, bottom + row_height / 2)
        width = max(width, box.annotation_right)
        if box.node in expanded_nodes:
            child_boxes = _build_sibling_boxes(
                tree, tree.get_children(box.node), box.right + LEVEL_GAP, expanded_nodes, wrap_width
            )
            # An only child shares its row with its parent, which may be the taller.
            stack += (
                (child, row_height * (len(child_boxes) == 1)) for child in reversed(child_boxes)
            )
        else:
            bottom += row_height
        if progress is not None and not len(boxes) % _PROGRESS_INTERVAL:
            progress.report(len(boxes) / len(tree.parents))
    for node in reversed(list(boxes)):
        if node in expanded_nodes:
            boxes.center_on_children(node, tree.get_children(node))
    return TreeLayout(tree, boxes, width, bottom)


def _build_sibling_boxes(
    tree: DrawableTree, nodes: list[int], left: float, expanded: Set[int], wrap_width: float
) -> list[NodeBox]:
    """Return boxes of equal width for sibling `nodes`, so that their class bars are comparable."""
    labels = [_get_display_label(tree, node, node in expanded) for node in nodes]
    title_width = max(estimate_text_width(label.title, SMALL_FONT_SIZE) for label in labels)
    lines = [_wrap_text(label.branch, max(title_width, wrap_width)) for label in labels]
    text_width = max(
        title_width, *(estimate_text_width(line) for branch_lines in lines for line in branch_lines)
    )
    width = max(_MIN_BOX_WIDTH, text_width + 2 * NODE_PADDING)
    return [
        NodeBox(
            node,
            label,
            branch_lines,
            left,
            width,
            node not in expanded and bool(tree.get_children(node)),
        )
        for node, label, branch_lines in zip(nodes, labels, lines, strict=True)
    ]


@lru_cache(_CACHE_SIZE)
def _wrap_text(text: str, width: float) -> tuple[str, ...]:
    """Wrap `text` to `width`, preferably at "or" or "and". Overflow goes on the last line."""
    pieces: list[str] = []
    for choice in re.split(r"\s(?=or |and )", " ".join(text.split())):
        pieces += (
            [choice] if estimate_text_width(choice) <= _WRAP_TOLERANCE * width else choice.split()
        )
    lines = pieces[:1]
    for piece in pieces[1:]:
        if len(lines) < _MAX_BRANCH_LINES and estimate_text_width(f"{lines[-1]} {piece}") > width:
            lines.append(piece)
        else:
            lines[-1] += f" {piece}"
    return tuple(map(elide_label, lines))


def _get_display_label(tree: DrawableTree, node: int, is_expanded: bool) -> NodeLabel:
    label = tree.get_cached_label(node)
    if is_expanded:
        return NodeLabel(elide_label(label.title), label.branch)
    outcome = (
        f"{(count := tree.subtree_leaf_counts[node]):,} more {'leaf' if count == 1 else 'leaves'}"
        if tree.get_children(node)
        else label.outcome
    )
    return NodeLabel(
        elide_label(label.title), label.branch, *map(elide_label, (outcome, label.detail))
    )
