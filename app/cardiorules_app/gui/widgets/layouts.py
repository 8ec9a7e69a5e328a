"""Layout and container factories with the application's standard spacing."""

from __future__ import annotations

from typing import TypeVar

from PySide6.QtCore import QSize, Qt
from PySide6.QtGui import QResizeEvent
from PySide6.QtWidgets import (
    QBoxLayout,
    QFrame,
    QHBoxLayout,
    QLayout,
    QPushButton,
    QScrollArea,
    QSizePolicy,
    QSplitter,
    QVBoxLayout,
    QWidget,
)

from cardiorules_app.gui.theme import load_icon
from cardiorules_app.gui.widgets.text import escape_mnemonics, format_tooltip

SPACING = 8
TOOLBAR_HEIGHT = 24
TOOLBAR_MARGINS = (6, 0, 0, 0)
_SPLITTER_TOTAL_SIZE = 20_000
_HEADER_ICON_WIDTH = 28
_WINDOW_FRAME_SIZE = QSize(10, 40)
LayoutItem = QWidget | QLayout | None
"""None stands for a stretchable spacer."""
Margins = int | tuple[int, int, int, int]
"""One margin for all sides, or (left, top, right, bottom)."""
BoxLayoutT = TypeVar("BoxLayoutT", bound=QBoxLayout)


def create_hbox(
    *items: LayoutItem, stretch_item: LayoutItem = None, margin: Margins = 0, spacing: int = SPACING
) -> QHBoxLayout:
    """Return a horizontal layout of `items` in which `stretch_item` takes the extra space."""
    return _populate_layout(QHBoxLayout(), items, stretch_item, margin, spacing)


def create_vbox(
    *items: LayoutItem, stretch_item: LayoutItem = None, margin: Margins = 0, spacing: int = SPACING
) -> QVBoxLayout:
    return _populate_layout(QVBoxLayout(), items, stretch_item, margin, spacing)


def _populate_layout(
    box: BoxLayoutT,
    items: tuple[LayoutItem, ...],
    stretch_item: LayoutItem,
    margin: Margins,
    spacing: int,
) -> BoxLayoutT:
    box.setContentsMargins(*((margin,) * 4 if isinstance(margin, int) else margin))
    box.setSpacing(spacing)
    for item in items:
        if item is None:
            box.addStretch(1)
        elif isinstance(item, QLayout):
            box.addLayout(item, int(item is stretch_item))
        else:
            box.addWidget(item, int(item is stretch_item))
    return box


def create_panel(layout: QLayout, role: str = "") -> QFrame:
    """Return a frame that holds `layout`. `role` is "card", "caution" or empty."""
    frame = QFrame()
    frame.setProperty("role", role)
    frame.setLayout(layout)
    return frame


def create_scroll_area(layout: QLayout) -> QScrollArea:
    area = QScrollArea(widgetResizable=True)
    area.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
    area.setWidget(create_panel(layout, "sheet"))
    return area


def create_splitter(
    orientation: Qt.Orientation, *weighted_widgets: tuple[QWidget, int]
) -> QSplitter:
    """Return a splitter of (widget, weight) pairs, with sizes proportional to the weights."""
    splitter = QSplitter(orientation, childrenCollapsible=False, handleWidth=SPACING)
    for widget, _ in weighted_widgets:
        splitter.addWidget(widget)
    total = sum(weight for _, weight in weighted_widgets)
    # Qt scales oversized values down proportionally and keeps the ratio on resize.
    splitter.setSizes([_SPLITTER_TOTAL_SIZE * weight // total for _, weight in weighted_widgets])
    return splitter


def resize_within_screen(window: QWidget, width: int, height: int) -> None:
    """Resize `window` to `width` × `height`, or less if its screen and its parent are smaller."""
    max_size = window.screen().availableSize() - _WINDOW_FRAME_SIZE
    if (parent := window.parentWidget()) is not None:
        max_size = max_size.expandedTo(parent.window().size())
    window.resize(QSize(width, height).boundedTo(max_size))


def clear_layout(layout: QLayout) -> None:
    while (item := layout.takeAt(0)) is not None:
        if (widget := item.widget()) is not None:
            widget.hide()
            widget.deleteLater()
        elif (child_layout := item.layout()) is not None:
            clear_layout(child_layout)


class CollapsibleSection(QWidget):
    """A header button that shows or hides `body`."""

    def __init__(self, title: str, body: QWidget, *, expanded: bool = False) -> None:
        super().__init__()
        self._title, self._body, self._summary = title, body, ""
        self.header_button = QPushButton(escape_mnemonics(title))
        self.header_button.setProperty("role", "fold")
        self.header_button.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)
        self.header_button.clicked.connect(lambda: self.set_expanded(self._body.isHidden()))
        self.setLayout(create_vbox(self.header_button, body, spacing=4))
        self.set_expanded(expanded)

    def set_expanded(self, expanded: bool) -> None:
        self._body.setVisible(expanded)
        self.header_button.setIcon(load_icon("down" if expanded else "right"))
        self.header_button.setAccessibleDescription("Open" if expanded else "Folded")

    def set_summary(self, summary: str) -> None:
        """Append `summary` to the header, so that the settings are visible while collapsed."""
        self._summary = summary
        self.header_button.setToolTip(format_tooltip(summary))
        self._update_header()

    def resizeEvent(self, event: QResizeEvent) -> None:
        self._update_header()

    def _update_header(self) -> None:
        """Set the header text, eliding the summary to the available width."""
        metrics, prefix = self.header_button.fontMetrics(), f"{self._title} · "
        width = self.width() - _HEADER_ICON_WIDTH - metrics.horizontalAdvance(prefix)
        summary = metrics.elidedText(self._summary, Qt.TextElideMode.ElideRight, width)
        self.header_button.setText(escape_mnemonics(prefix + summary if summary else self._title))
