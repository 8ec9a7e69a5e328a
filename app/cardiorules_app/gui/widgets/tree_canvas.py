"""Tree canvas with zoom, pan, collapse and keyboard navigation. It paints only visible nodes."""

from __future__ import annotations

from collections.abc import Callable, Iterator

from PySide6.QtCore import QEvent, QPointF, Qt, Signal
from PySide6.QtGui import (
    QColor,
    QHelpEvent,
    QKeyEvent,
    QMouseEvent,
    QPainter,
    QPaintEvent,
    QResizeEvent,
    QTransform,
    QWheelEvent,
)
from PySide6.QtWidgets import QAbstractScrollArea, QApplication, QFrame, QToolTip

from cardiorules.reporting.charts.tree_chart import describe_node
from cardiorules.reporting.charts.tree_fitting import MAX_FITTED_ROW_COUNT, fit_tree
from cardiorules.reporting.charts.tree_layout import (
    DEFAULT_WRAP_WIDTH,
    LEVEL_GAP,
    ROOT,
    ROW_HEIGHT,
    DrawableTree,
    NodeBox,
    TreeLayout,
    compute_tree_layout,
)
from cardiorules.reporting.charts.tree_shapes import (
    PolylineShape,
    RectangleShape,
    Shape,
    build_legend,
    compute_edge_points,
    iter_node_shapes,
)
from cardiorules_app.gui.tasks import TaskRunner
from cardiorules_app.gui.theme import get_theme
from cardiorules_app.gui.widgets.text import (
    format_tooltip,
)
from cardiorules_app.gui.widgets.tree_painter import paint_shapes

INITIAL_ROW_COUNT = 12
ZOOM_STEP = 1.25
MIN_READABLE_SCALE = 0.92
"""The scale at which a branch label is 11 pixels high."""
_MIN_SCALE, _MIN_DETAIL_SCALE, _MAX_FIT_SCALE, _MAX_SCALE = 0.05, 0.3, 1.4, 4.0
_MARGIN = 5.0
_HANDLE_RADIUS = 5.0
# Larger layouts would block the UI thread, so they are computed in the background.
_MAX_SYNCHRONOUS_NODES = 300


class TreeCanvas(QAbstractScrollArea):
    node_selected = Signal(int)
    """Emitted with the node that the user selects."""
    node_activated = Signal(int)
    """Emitted with a leaf on double-click or Enter."""

    def __init__(self, task_runner: TaskRunner, tree: DrawableTree) -> None:
        super().__init__()
        self._task_runner = task_runner
        self.tree = tree
        self.expanded_nodes = tree.select_expanded_nodes(INITIAL_ROW_COUNT)
        self.tree_layout = compute_tree_layout(tree, self.expanded_nodes)
        self.selected_node: int | None = None
        self.scale = 1.0
        self._min_fit_scale: float | None = MIN_READABLE_SCALE
        self._wrap_width, self._folded_size = DEFAULT_WRAP_WIDTH, (0.0, 0.0)
        self._folds_to_fit = True
        """Whether a resize chooses the expanded nodes. False once the user has chosen any."""
        self._drag_origin: QPointF | None = None
        self._is_dragging = False
        self.setFrameShape(QFrame.Shape.NoFrame)
        self.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
        self.setAccessibleName(tree.title)
        self.viewport().setMouseTracking(True)
        get_theme().changed.connect(self.viewport().update)

    def select_node(self, node: int | None) -> None:
        """Highlight the path to `node`, expanding its ancestors and scrolling as needed."""
        self.selected_node = node
        if node is not None:
            self._folds_to_fit = False
            self.setAccessibleDescription(describe_node(self.tree, node))
            self._set_expanded_nodes(
                self.expanded_nodes | set(self.tree.get_path(node)[:-1]),
                lambda: self._scroll_to_node(node),
            )
        self.viewport().update()

    def relabel_nodes(self, tree: DrawableTree) -> None:
        """Replace the tree with `tree`, which has the same structure and different labels."""
        self.tree, expanded_nodes = tree, self.expanded_nodes
        self._submit_layout(lambda: expanded_nodes, lambda: None)

    def toggle_node(self, node: int) -> None:
        if not self.tree.get_children(node) or node not in self.tree_layout.boxes:
            return
        viewport_y = (
            self.tree_layout.boxes[node].center_y * self.scale - self.verticalScrollBar().value()
        )

        def restore_scroll_position() -> None:
            content_y = self.tree_layout.boxes[node].center_y * self.scale
            self.verticalScrollBar().setValue(round(content_y - viewport_y))

        self._min_fit_scale, self._folds_to_fit = None, False
        self._set_expanded_nodes(self.expanded_nodes ^ {node}, restore_scroll_position)

    def expand_to_row_count(self, row_count: int) -> None:
        """Expand the branches with the most patients to fill about `row_count` rows."""
        self._folds_to_fit = False
        self._submit_layout(
            lambda: self.tree.select_expanded_nodes(row_count),
            lambda: self.fit_to_view(MIN_READABLE_SCALE),
        )

    def fit_to_view(self, min_scale: float = _MIN_SCALE) -> None:
        """Scale the tree to fit the viewport, now and on every resize."""
        self._min_fit_scale = min_scale
        width, height = self._compute_drawing_size()
        scale_x, scale_y = width / self.tree_layout.width, height / self.tree_layout.height
        if scale_y < min_scale >= MIN_READABLE_SCALE:
            # Vertical scrolling is unavoidable, so the height does not limit the scale.
            scale_y = 1.0
        self.scale = min(_MAX_FIT_SCALE, max(min_scale, min(scale_x, scale_y)))
        self._update_ranges()
        self._scroll_to_node(self._get_current_node())

    def zoom_by(self, factor: float, anchor: QPointF | None = None) -> None:
        anchor = QPointF(self.viewport().rect().center()) if anchor is None else anchor
        scene_point = self._get_transform().inverted()[0].map(anchor)
        self._min_fit_scale = None
        self.scale = min(_MAX_SCALE, max(_MIN_SCALE, self.scale * factor))
        self._update_ranges()
        self._scroll_by(self._get_transform().map(scene_point) - anchor)

    def get_export_layout(self) -> TreeLayout:
        """Return the displayed layout, without any folding that only the viewport's size caused."""
        if not self._folds_to_fit:
            return self.tree_layout
        return compute_tree_layout(self.tree, self.tree.select_expanded_nodes(MAX_FITTED_ROW_COUNT))

    def get_node_center(self, node: int) -> QPointF:
        box = self.tree_layout.boxes[node]
        return self._get_transform().map(QPointF(box.left + box.width / 2, box.center_y))

    def _get_current_node(self) -> int:
        """Return the selected node if it is visible, and otherwise the root."""
        node = self.selected_node
        return node if node is not None and node in self.tree_layout.boxes else ROOT

    def _compute_drawing_size(self) -> tuple[float, float]:
        """Return the width and height that the margins and legend leave for the tree."""
        size = self.maximumViewportSize()
        return size.width() - 2 * _MARGIN - 12, size.height() - 2 * _MARGIN - self._legend_height

    def _fold_to_viewport(self) -> None:
        """Expand as many branches as fit the viewport at `MIN_READABLE_SCALE`."""
        width, height = (length / MIN_READABLE_SCALE for length in self._compute_drawing_size())
        if (width, height) != self._folded_size:
            self._folded_size = width, height
            fitted = fit_tree(self.tree, width, height)
            self.expanded_nodes, self._wrap_width, self.tree_layout, _ = fitted

    def _set_expanded_nodes(self, expanded_nodes: set[int], on_done: Callable[[], object]) -> None:
        added_count = sum(
            len(self.tree.get_children(node)) for node in expanded_nodes - self.expanded_nodes
        )
        if expanded_nodes == self.expanded_nodes:
            on_done()
        elif (
            len(expanded_nodes) + len(self.tree_layout.boxes) + added_count
            <= _MAX_SYNCHRONOUS_NODES
        ):
            self._task_runner.cancel_tasks(self)
            layout = compute_tree_layout(self.tree, expanded_nodes, wrap_width=self._wrap_width)
            self._apply_layout((expanded_nodes, layout), on_done)
        else:
            self._submit_layout(lambda: expanded_nodes, on_done)

    def _submit_layout(
        self, get_expanded_nodes: Callable[[], set[int]], on_done: Callable[[], object]
    ) -> None:
        self._task_runner.submit_task(
            lambda progress: (
                expanded_nodes := get_expanded_nodes(),
                compute_tree_layout(self.tree, expanded_nodes, progress, self._wrap_width),
            ),
            lambda layout_state: self._apply_layout(layout_state, on_done),
            title="Drawing the tree",
            task_key=self,
            owner=self,
        )

    def _apply_layout(
        self, layout_state: tuple[set[int], TreeLayout], on_done: Callable[[], object]
    ) -> None:
        if len(self.tree_layout.boxes) > _MAX_SYNCHRONOUS_NODES:
            # Freeing a large layout is slow, so it gets an event of its own.
            self._task_runner.defer_call([self.expanded_nodes, self.tree_layout].clear)
        self.expanded_nodes, self.tree_layout = layout_state
        self._update_ranges()
        on_done()

    @property
    def _legend_height(self) -> float:
        return build_legend(
            self.tree, get_theme().palette, self.viewport().width() - 2 * _MARGIN
        ).height

    def _compute_free_space(self) -> QPointF:
        viewport = self.viewport()
        return QPointF(
            viewport.width() - 2 * _MARGIN - self.tree_layout.width * self.scale,
            viewport.height()
            - 2 * _MARGIN
            - self._legend_height
            - self.tree_layout.height * self.scale,
        )

    def _get_transform(self) -> QTransform:
        free_space = self._compute_free_space()
        left = _MARGIN + max(0.0, free_space.x() / 2) - self.horizontalScrollBar().value()
        top = _MARGIN + max(0.0, free_space.y() / 2) - self.verticalScrollBar().value()
        return QTransform(self.scale, 0, 0, self.scale, left, top)

    def _update_ranges(self) -> None:
        free_space, viewport = self._compute_free_space(), self.viewport()
        for scroll_bar, slack, page_step in (
            (self.horizontalScrollBar(), free_space.x(), viewport.width()),
            (self.verticalScrollBar(), free_space.y(), viewport.height()),
        ):
            scroll_bar.setRange(0, max(0, int(-slack)))
            scroll_bar.setPageStep(page_step)
            scroll_bar.setSingleStep(20)
        viewport.update()

    def _scroll_by(self, step: QPointF) -> None:
        self.horizontalScrollBar().setValue(self.horizontalScrollBar().value() + round(step.x()))
        self.verticalScrollBar().setValue(self.verticalScrollBar().value() + round(step.y()))

    def _scroll_to_node(self, node: int) -> None:
        box, transform, viewport = (
            self.tree_layout.boxes[node],
            self._get_transform(),
            self.viewport(),
        )
        start = transform.map(QPointF(box.left - LEVEL_GAP, box.center_y - ROW_HEIGHT))
        end = transform.map(QPointF(box.annotation_right, box.center_y + ROW_HEIGHT))
        offset_x = min(start.x(), max(0.0, end.x() - viewport.width()))
        is_clipped = start.y() < 0 or end.y() > viewport.height() - self._legend_height
        self._scroll_by(
            QPointF(offset_x, (start.y() + end.y() - viewport.height()) / 2 * is_clipped)
        )

    def _find_box_at(self, position: QPointF) -> tuple[NodeBox | None, bool]:
        """Return the node box at `position` and whether `position` is on its collapse handle."""
        scene_point = self._get_transform().inverted()[0].map(position)
        for box in self.tree_layout.boxes.find_between(scene_point.y(), scene_point.y()):
            if abs(scene_point.y() - box.center_y) <= box.height / 2:
                if (box.is_collapsed or box.children_y_range) and abs(
                    scene_point.x() - box.right
                ) <= 2 * _HANDLE_RADIUS:
                    return box, True
                if box.left <= scene_point.x() <= box.annotation_right:
                    return box, False
        return None, False

    def _select_and_emit(self, node: int) -> None:
        self.select_node(node)
        self.node_selected.emit(node)

    def _iter_shapes(self) -> Iterator[Shape]:
        inverse_transform = self._get_transform().inverted()[0]
        top, bottom = (
            inverse_transform.map(QPointF(0, y)).y() for y in (0, self.viewport().height())
        )
        boxes, colors = self.tree_layout.boxes.find_between(top, bottom), get_theme().colors
        palette, low_detail = get_theme().palette, self.scale < _MIN_DETAIL_SCALE
        for box in boxes:
            yield from iter_node_shapes(self.tree, box, palette, low_detail=low_detail)
        path = [] if self.selected_node is None else self.tree.get_path(self.selected_node)
        path_boxes = [
            self.tree_layout.boxes[node] for node in path if node in self.tree_layout.boxes
        ]
        width = max(2.0, 1.5 / self.scale)
        for depth, box in enumerate(path_boxes):
            left, right, box_bottom = box.left, box.right, box.top + box.height
            corners = ((left, box.top), (right, box.top), (right, box_bottom), (left, box_bottom))
            yield PolylineShape((*corners, corners[0]), colors.accent, width)
            if depth:
                yield PolylineShape(
                    compute_edge_points(path_boxes[depth - 1], box), colors.accent, width
                )
        if self.scale >= _MIN_DETAIL_SCALE:
            for box in boxes:
                if box.is_collapsed or box.children_y_range:
                    yield from _iter_handle_shapes(box)

    def paintEvent(self, event: QPaintEvent) -> None:
        viewport, colors = self.viewport(), get_theme().colors
        legend = build_legend(self.tree, get_theme().palette, viewport.width() - 2 * _MARGIN)
        with QPainter(viewport) as painter:
            painter.fillRect(viewport.rect(), QColor(colors.surface))
            painter.setTransform(self._get_transform())
            paint_shapes(painter, self._iter_shapes())
            painter.setTransform(
                QTransform.fromTranslate(_MARGIN, viewport.height() - legend.height)
            )
            paint_shapes(
                painter,
                (RectangleShape(-_MARGIN, 0, viewport.width(), legend.height, colors.surface),),
            )
            paint_shapes(painter, legend.shapes)

    def resizeEvent(self, event: QResizeEvent) -> None:
        if self._min_fit_scale is None:
            self._update_ranges()
            return
        if self._folds_to_fit and len(self.tree_layout.boxes) <= _MAX_SYNCHRONOUS_NODES:
            self._fold_to_viewport()
        self.fit_to_view(self._min_fit_scale)

    def wheelEvent(self, event: QWheelEvent) -> None:
        if event.modifiers() & Qt.KeyboardModifier.ControlModifier:
            self.zoom_by(ZOOM_STEP ** (event.angleDelta().y() / 120), event.position())
        else:
            super().wheelEvent(event)

    def mousePressEvent(self, event: QMouseEvent) -> None:
        self._drag_origin, self._is_dragging = event.position(), False

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        if self._drag_origin is None or not event.buttons():
            is_over_box = self._find_box_at(event.position())[0] is not None
            shape = (
                Qt.CursorShape.PointingHandCursor if is_over_box else Qt.CursorShape.OpenHandCursor
            )
            self.viewport().setCursor(shape)
            return
        step = self._drag_origin - event.position()
        if self._is_dragging or step.manhattanLength() >= QApplication.startDragDistance():
            self._drag_origin, self._is_dragging = event.position(), True
            self._scroll_by(step)

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        box, on_handle = self._find_box_at(event.position())
        if box is not None and self._drag_origin is not None and not self._is_dragging:
            self.toggle_node(box.node) if on_handle else self._select_and_emit(box.node)
        self._drag_origin = None

    def mouseDoubleClickEvent(self, event: QMouseEvent) -> None:
        box, on_handle = self._find_box_at(event.position())
        if box is not None and not on_handle:
            self._activate_node(box.node)

    def _activate_node(self, node: int) -> None:
        self.toggle_node(node) if self.tree.get_children(node) else self.node_activated.emit(node)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        node = self._get_current_node()
        match event.key():
            case Qt.Key.Key_Up | Qt.Key.Key_Down:
                visible_nodes = list(self.tree_layout.boxes)
                step = (
                    0 if self.selected_node is None else 1 if event.key() == Qt.Key.Key_Down else -1
                )
                self._select_and_emit(
                    visible_nodes[
                        min(len(visible_nodes) - 1, max(0, visible_nodes.index(node) + step))
                    ]
                )
            case Qt.Key.Key_Left if node in self.expanded_nodes:
                self.toggle_node(node)
            case Qt.Key.Key_Left:
                self._select_and_emit(max(ROOT, int(self.tree.parents[node])))
            case Qt.Key.Key_Right if node in self.expanded_nodes:
                self._select_and_emit(self.tree.get_children(node)[0])
            case Qt.Key.Key_Right:
                self.toggle_node(node)
            case Qt.Key.Key_Return | Qt.Key.Key_Enter | Qt.Key.Key_Space:
                self._activate_node(node)
            case Qt.Key.Key_Plus | Qt.Key.Key_Equal:
                self.zoom_by(ZOOM_STEP)
            case Qt.Key.Key_Minus:
                self.zoom_by(1 / ZOOM_STEP)
            case Qt.Key.Key_0:
                self.fit_to_view()
            case _:
                super().keyPressEvent(event)

    def viewportEvent(self, event: QEvent) -> bool:
        if isinstance(event, QHelpEvent):
            box, _ = self._find_box_at(QPointF(event.pos()))
            text = "" if box is None else format_tooltip(describe_node(self.tree, box.node))
            QToolTip.showText(event.globalPos(), text, self)
            return True
        return super().viewportEvent(event)


def _iter_handle_shapes(box: NodeBox) -> Iterator[Shape]:
    colors, x, y, half_length = get_theme().colors, box.right, box.center_y, _HANDLE_RADIUS / 2
    size = 2 * _HANDLE_RADIUS
    yield RectangleShape(
        x - _HANDLE_RADIUS,
        y - _HANDLE_RADIUS,
        size,
        size,
        colors.surface,
        colors.outline,
        _HANDLE_RADIUS,
    )
    yield PolylineShape(((x - half_length, y), (x + half_length, y)), colors.muted)
    if box.is_collapsed:
        yield PolylineShape(((x, y - half_length), (x, y + half_length)), colors.muted)
