"""Widget for a `Page` of text, tables, charts and trees, built lazily when first shown."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from PySide6.QtCore import QSize, Qt
from PySide6.QtGui import QShowEvent
from PySide6.QtWidgets import QSizePolicy, QSplitter, QWidget

from cardiorules.reporting.charts.base import Chart
from cardiorules.reporting.charts.tree_layout import DrawableTree
from cardiorules.reporting.pages.base import Block, Page, Restatement
from cardiorules.reporting.tables.base import Table
from cardiorules_app.gui.tasks import TaskRunner
from cardiorules_app.gui.widgets.deck import (
    SELECTOR_HEIGHT,
    Deck,
    compute_min_size,
    create_chart_deck,
    group_parts,
    split_charts,
)
from cardiorules_app.gui.widgets.layouts import (
    SPACING,
    create_scroll_area,
    create_splitter,
    create_vbox,
)
from cardiorules_app.gui.widgets.table_model import precompute_columns
from cardiorules_app.gui.widgets.table_view import TableView
from cardiorules_app.gui.widgets.text import create_label
from cardiorules_app.gui.widgets.tree_view import TreeView

_HORIZONTAL, _VERTICAL = Qt.Orientation.Horizontal, Qt.Orientation.Vertical
_TABLE_FRAME_WIDTH = 30
_TREE_SIZE = QSize(900, 400)
_MIN_BODY_HEIGHT = 170
_MIN_TABLE_WIDTH_FRACTION = 0.4
# Tables beside a chart would leave most of their column empty below this fraction of its height.
_MIN_TABLE_HEIGHT_FRACTION = 0.45


class Section(QWidget):
    """A table or a tree, with the paragraphs that follow it."""

    def __init__(self, task_runner: TaskRunner, block: Table | DrawableTree) -> None:
        super().__init__()
        self.title = block.title
        self._view: TableView | TreeView
        if isinstance(block, Table):
            self._view = TableView(task_runner, block)
            self._view.set_page_layout()
        else:
            self._view = TreeView(task_runner, block)
        self._text_layout = create_vbox(spacing=4)
        self.setLayout(
            create_vbox(self._view, self._text_layout, stretch_item=self._view, spacing=4)
        )

    def add_paragraph(self, text: str) -> None:
        self._text_layout.addWidget(create_label(text, wrap=True))

    @property
    def min_width(self) -> int:
        """The width at which nothing scrolls horizontally."""
        if isinstance(self._view, TreeView):
            return _TREE_SIZE.width()
        return self._view.grid.wrapped_width + _TABLE_FRAME_WIDTH

    def estimate_height(self, width: int) -> int:
        view, text_height = self._view, max(0, self._text_layout.heightForWidth(width))
        view_height = (
            _TREE_SIZE.height() if isinstance(view, TreeView) else view.estimate_height(width)
        )
        return view_height + text_height + SPACING


class PageView(QWidget):
    """Fills its area with the page; what does not fit goes on tabs, so no chart is cut off."""

    def __init__(self, task_runner: TaskRunner, page: Page) -> None:
        super().__init__()
        self._task_runner, self.page = task_runner, page
        self._is_build_started = False
        self.is_complete = False
        self._layout = create_vbox(spacing=6)
        # It scrolls only if the paragraphs leave less than `_MIN_BODY_HEIGHT`.
        scroll_area = create_scroll_area(self._layout)
        scroll_area.setAccessibleName(page.title)
        self.setLayout(create_vbox(scroll_area))
        self.setFocusProxy(scroll_area)

    def showEvent(self, event: QShowEvent) -> None:
        if not self._is_build_started:
            self._is_build_started, page = True, self.page
            self._task_runner.submit_task(
                lambda _: [
                    precompute_columns(block) if isinstance(block, Table) else block
                    for block in page.blocks
                    if not isinstance(block, Restatement)
                ],
                self._build_widgets,
                title=f"Working out “{page.title}”",
                owner=self,
            )

    def _build_widgets(self, blocks: Sequence[Block]) -> None:
        def iter_steps() -> Iterator[None]:
            yield from self._iter_build_steps(blocks)
            self.is_complete = True

        self._task_runner.run_steps(iter_steps(), owner=self)

    def _iter_build_steps(self, blocks: Sequence[Block]) -> Iterator[None]:
        """Add the widgets of `blocks` to the page, yielding after each expensive one."""
        sections: list[Section] = []
        charts: list[Chart] = []
        lead_labels: list[QWidget] = []
        for block in blocks:
            if isinstance(block, Chart):
                charts.append(block)
            elif not isinstance(block, str):
                sections.append(Section(self._task_runner, block))
                yield
            elif sections:
                sections[-1].add_paragraph(block)
            else:
                lead_labels.append(create_label(block, wrap=True))
        size = self.contentsRect().size()
        for label in lead_labels:
            self._layout.addWidget(label)
            size -= QSize(0, label.heightForWidth(size.width()) + self._layout.spacing())
        if not sections and not charts:
            self._layout.addStretch(1)
            return
        body = self._create_body(sections, charts, size.expandedTo(QSize(0, _MIN_BODY_HEIGHT)))
        body.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Ignored)
        body.setMinimumHeight(_MIN_BODY_HEIGHT)
        yield
        # Adding a widget to the window styles it, and showing it lays it out: both are slow.
        body.hide()
        self._layout.addWidget(body, 1)
        body.ensurePolished()
        yield
        body.show()

    def _create_body(self, sections: list[Section], charts: list[Chart], size: QSize) -> QSplitter:
        """Put `charts` below `sections`, beside them or on a tab, whichever fits `size`."""
        if not charts:
            return create_splitter(_VERTICAL, (_create_section_pane(sections, size), 1))
        if not sections:
            return create_splitter(_VERTICAL, (self._create_deck(charts, size), 1))
        width, height = size.width(), size.height()
        parts = split_charts(charts, height)
        chart_sizes = [compute_min_size(part) for part in parts]
        max_table_width = width - SPACING - max(each.width() for each in chart_sizes)
        fits_beside = sections[0].min_width <= max_table_width
        table_height = sum(section.estimate_height(width) for section in sections)
        chart_height = max(each.height() for each in chart_sizes)
        chart_height += SELECTOR_HEIGHT * (len(group_parts(parts, width)) > 1)
        is_short = table_height < _MIN_TABLE_HEIGHT_FRACTION * height
        if table_height + chart_height <= height and (is_short or not fits_beside):
            tables = _create_section_pane(sections, QSize(width, table_height))
            deck = self._create_deck(charts, QSize(width, height - table_height))
            return create_splitter(_VERTICAL, (tables, table_height), (deck, height - table_height))
        if fits_beside:
            preferred_width = max(section.min_width for section in sections)
            table_width = min(
                max(preferred_width, int(_MIN_TABLE_WIDTH_FRACTION * width)), max_table_width
            )
            chart_width = width - table_width - SPACING
            tables = _create_section_pane(sections, QSize(table_width, height))
            deck = self._create_deck(charts, QSize(chart_width, height))
            return create_splitter(_HORIZONTAL, (tables, table_width), (deck, chart_width))
        deck = self._create_deck(charts, size - QSize(0, SELECTOR_HEIGHT))
        pages = _create_section_pages(sections, size)
        pages.append((charts[0].title if len(charts) == 1 else "Charts", deck))
        return create_splitter(_VERTICAL, (Deck("Table or chart", pages, width), 1))

    def _create_deck(self, charts: Sequence[Chart], size: QSize) -> Deck:
        return create_chart_deck(self._task_runner, charts, size)


def _create_section_pane(sections: Sequence[Section], size: QSize) -> QWidget:
    """Return `sections` in a column if they fit `size`, and otherwise on tabs."""
    heights = [section.estimate_height(size.width()) for section in sections]
    if sum(heights) > size.height():
        return Deck("Table", _create_section_pages(sections, size), size.width())
    return create_splitter(_VERTICAL, *zip(sections, heights, strict=True))


def _create_section_pages(sections: Sequence[Section], size: QSize) -> list[tuple[str, QWidget]]:
    """Return the (title, widget) pages of a deck of `size`. Short sections share a page."""
    groups: list[list[tuple[Section, int]]] = []
    free_height = 0
    for section in sections:
        height = section.estimate_height(size.width())
        if not groups or height > free_height:
            groups.append([])
            free_height = size.height() - SELECTOR_HEIGHT
        groups[-1].append((section, height))
        free_height -= height
    return [
        (
            " · ".join(section.title for section, _ in group),
            create_splitter(_VERTICAL, *group) if len(group) > 1 else group[0][0],
        )
        for group in groups
    ]
