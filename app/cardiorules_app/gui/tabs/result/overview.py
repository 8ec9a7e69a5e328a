"""The Overview page of a result: who is at risk, the model, its rules and its accuracy."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from PySide6.QtCore import Qt
from PySide6.QtGui import QFocusEvent, QResizeEvent
from PySide6.QtWidgets import QSplitter, QTabBar, QWidget

from cardiorules.reporting.pages.base import Page
from cardiorules.reporting.result_view import ResultView
from cardiorules.reporting.tables.base import Table
from cardiorules.reporting.text.risk_summary import summarize_risk_groups
from cardiorules_app.gui.dialogs.patient_list import PatientListDialog
from cardiorules_app.gui.tabs.result.risk_summary import RiskGroupCards, TopRulesPanel
from cardiorules_app.gui.tasks import TaskRunner
from cardiorules_app.gui.widgets.layouts import (
    SPACING,
    create_panel,
    create_scroll_area,
    create_splitter,
    create_vbox,
)
from cardiorules_app.gui.widgets.page_view import PageView
from cardiorules_app.gui.widgets.table_view import TableView
from cardiorules_app.gui.widgets.text import create_button, format_tooltip, with_accessible_name
from cardiorules_app.gui.widgets.tree_view import TreeView

_HORIZONTAL, _VERTICAL = Qt.Orientation.Horizontal, Qt.Orientation.Vertical
_TEST_TAB_INDEX = 1
_MIN_TREE_PERCENT, _MAX_TREE_PERCENT = 34, 44
_PIXELS_PER_PERCENT = 11
_MIN_SUMMARY_PERCENT, _MAX_SUMMARY_PERCENT = 25, 33
_MIN_SUMMARY_WIDTH = 290
_ACCURACY_ROWS = 5
# Below this height in pixels the page scrolls, because the tree and rules would be unreadable.
_MIN_HEIGHT, _MIN_THESIS_HEIGHT = 240, 420
_MAX_TABLE_WIDTH_FRACTION = 0.52
_TABLE_FRAME_WIDTH = 22


class OverviewPage(QWidget):
    """The thesis and C4.5 trees have the thesis's layout: tree, rules and accuracy tables.

    Any other model starts with its risk groups, and shows the accuracy tables on request.
    If `has_rules_page` is set, the Result tab shows `rules_pane` as a page of its own.
    """

    def __init__(self, task_runner: TaskRunner, view: ResultView) -> None:
        """The page is usable once `iter_build_steps` has been exhausted."""
        super().__init__()
        self._task_runner, self.view = task_runner, view
        self._sized_by_user = False
        self.selected_rule: int | None = None
        self.patient_dialog: PatientListDialog | None = None
        self.has_thesis_layout = view.result.method.is_majority_tree

    def iter_build_steps(self, model_page: Page | None) -> Iterator[None]:
        """Create the widgets, yielding wherever the caller may process input events.

        `model_page` is displayed in place of the rules of a model that has none.
        """
        task_runner, view = self._task_runner, self.view
        self.partition_tabs = with_accessible_name(
            QTabBar(expanding=False, usesScrollButtons=False), "Rules on"
        )
        self.partition_tabs.addTab("Training rules")
        self.partition_tabs.addTab("Test rules")
        if view.rule_tables.test is None:
            self.partition_tabs.setTabEnabled(_TEST_TAB_INDEX, False)
            self.partition_tabs.setTabToolTip(
                _TEST_TAB_INDEX, format_tooltip("These rules were grown on all the patients.")
            )
        else:
            self.partition_tabs.setCurrentIndex(_TEST_TAB_INDEX)
        self.partition_tabs.currentChanged.connect(self._on_partition_changed)
        self.patients_button = create_button(
            "Patients…", self.show_patient_list, "link", "List the selected rule’s patients (Enter)"
        )
        self._risk_groups = summarize_risk_groups(view.result, view.run)
        has_tree_summary = view.run.tree is not None and not self.has_thesis_layout
        self.has_rules_page = has_tree_summary or bool(view.score_card_tables)
        self.tree_view = self._create_tree_view()
        yield
        self.score_card_views = [TableView(task_runner, table) for table in view.score_card_tables]
        self.rule_table_view = TableView(task_runner, Table("", (), 0), self.patients_button)
        if len(view.run.rules):
            self.rule_table_view.replace_title(self.partition_tabs)
        else:
            self.patients_button.hide()
        self._show_rules()
        self.rule_table_view.grid.row_selected.connect(self.select_rule)
        self.rule_table_view.grid.row_activated.connect(self.show_patient_list)
        yield
        self.accuracy_views = [TableView(task_runner, table) for table in view.accuracy_tables]
        yield

        self.top_rules_panel = TopRulesPanel(view.top_rules)
        self.top_rules_panel.rule_selected.connect(self.select_rule)
        rule_widgets = (*[self.top_rules_panel] * (not has_tree_summary), self.rule_table_view)
        self.rules_pane = create_panel(
            create_vbox(*rule_widgets, stretch_item=self.rule_table_view, spacing=6)
        )
        self.rule_table_view.grid.fills_viewport = True
        if not view.top_rules:
            self.top_rules_panel.hide()
        self.model_page_view = None if model_page is None else self._create_page_view(model_page)
        self._main_splitter = create_splitter(_VERTICAL, (self._create_model_pane(), 1))
        if self.accuracy_views:
            self._accuracy_splitter = create_splitter(
                _HORIZONTAL, *((table, 1) for table in self.accuracy_views)
            )
            self._accuracy_splitter.splitterMoved.connect(self._on_splitter_moved)
            self._main_splitter.addWidget(self._accuracy_splitter)
            self._main_splitter.setStretchFactor(0, 1)
            self._main_splitter.splitterMoved.connect(self._on_splitter_moved)
            for table in self.accuracy_views:
                table.grid.columns_resized.connect(
                    self._fit_accuracy_tables, Qt.ConnectionType.QueuedConnection
                )
            self._accuracy_splitter.setVisible(self.has_thesis_layout)
        self._main_splitter.setMinimumHeight(
            _MIN_THESIS_HEIGHT if self.has_thesis_layout else _MIN_HEIGHT
        )
        scroll_area = create_scroll_area(create_vbox(self._main_splitter))
        scroll_area.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.setLayout(create_vbox(scroll_area))

    def _create_page_view(self, page: Page) -> PageView:
        return PageView(self._task_runner, page)

    def _create_tree_view(self) -> TreeView | None:
        if (tree := self.view.tree) is None:
            return None
        tooltip = "List the selected leaf’s patients (Enter)"
        tools = []
        if self.has_rules_page:
            tools.append(create_button("Patients…", self.show_patient_list, "link", tooltip))
        # The root gives the patient count, which the tree's own title would repeat.
        title = "" if self.view.run.tree is None else f"Tree{self.view.tree_period_note}"
        tree_view = TreeView(self._task_runner, tree, *tools, title=title)
        tree_view.canvas.node_selected.connect(self._on_node_selected)
        tree_view.canvas.node_activated.connect(self.show_patient_list)
        return tree_view

    def _create_model_pane(self) -> QWidget:
        if self.tree_view is not None:
            return self._create_tree_pane(self.tree_view)
        cards = [RiskGroupCards(self._risk_groups)] if self._risk_groups else []
        if self.score_card_views:
            return self._create_score_splitter(cards)
        body: QWidget = self.rules_pane
        if self.model_page_view is not None:
            body = self.model_page_view
            self.rules_pane.setParent(self)
            self.rules_pane.hide()
        self._model_layout = create_vbox(*cards, body, stretch_item=body, spacing=6)
        return create_panel(self._model_layout)

    def _create_score_splitter(self, cards: Sequence[QWidget]) -> QSplitter:
        points_view, risk_view = self.score_card_views
        points_view.set_page_layout()
        risk_view.grid.fills_viewport = True
        points_pane = create_panel(
            create_vbox(*cards, points_view, stretch_item=points_view, spacing=6)
        )
        return create_splitter(_HORIZONTAL, (points_pane, 3), (risk_view, 2))

    def _create_tree_pane(self, tree_view: TreeView) -> QWidget:
        tree_percent = int(tree_view.canvas.tree_layout.width / _PIXELS_PER_PERCENT)
        if self.has_rules_page and not self._risk_groups:
            layout = create_vbox(self.top_rules_panel, tree_view, stretch_item=tree_view, spacing=6)
            return create_panel(layout)
        if self.has_rules_page:
            cards = RiskGroupCards(self._risk_groups, is_vertical=True)
            self.top_rules_panel.max_height_fraction = 1.0
            summary = create_scroll_area(
                create_vbox(cards, self.top_rules_panel, stretch_item=cards, spacing=6)
            )
            summary.setMinimumWidth(_MIN_SUMMARY_WIDTH)
            summary.setFocusPolicy(Qt.FocusPolicy.NoFocus)
            percent = min(max(90 - tree_percent, _MIN_SUMMARY_PERCENT), _MAX_SUMMARY_PERCENT)
            return create_splitter(_HORIZONTAL, (summary, percent), (tree_view, 100 - percent))
        percent = min(max(tree_percent, _MIN_TREE_PERCENT), _MAX_TREE_PERCENT)
        return create_splitter(_HORIZONTAL, (tree_view, percent), (self.rules_pane, 100 - percent))

    def set_accuracy_visible(self, is_visible: bool) -> None:
        """Show or hide the accuracy tables, which the thesis's layout always shows."""
        if self.accuracy_views:
            self._accuracy_splitter.setVisible(is_visible or self.has_thesis_layout)
            self._fit_accuracy_tables()

    def focusInEvent(self, event: QFocusEvent) -> None:
        """Forward the focus; a focus proxy would make Tab skip the controls before the target."""
        if self.tree_view is not None:
            self.tree_view.canvas.setFocus()
        elif self.model_page_view is not None:
            self.model_page_view.setFocus()
        else:
            next(iter(self.score_card_views), self.rule_table_view).grid.setFocus()

    def resizeEvent(self, event: QResizeEvent) -> None:
        self._fit_accuracy_tables()

    def _on_splitter_moved(self) -> None:
        self._sized_by_user = True

    def _fit_accuracy_tables(self) -> None:
        """Minimize the height of the accuracy tables; the last scrolls if they are too wide."""
        if self._sized_by_user or not self.accuracy_views:
            return
        available_width = self.width() - 2 * SPACING
        *leading_widths, last_width = (
            table.grid.compact_width + _TABLE_FRAME_WIDTH for table in self.accuracy_views
        )
        leading_widths = [
            min(width, int(_MAX_TABLE_WIDTH_FRACTION * available_width)) for width in leading_widths
        ]
        self._accuracy_splitter.setSizes(
            [*leading_widths, max(1, min(last_width, available_width - sum(leading_widths)))]
        )
        height = max(table.compute_height(_ACCURACY_ROWS) for table in self.accuracy_views)
        total_height = max(self.height(), self._main_splitter.minimumHeight())
        self._main_splitter.setSizes([total_height - height - SPACING, height])

    def iter_threshold_steps(self, view: ResultView, model_page: Page | None) -> Iterator[None]:
        """Show the new predictions in `view`, preserving collapsed nodes, zoom and selection."""
        self.view = view
        if (previous := self.model_page_view) is not None and model_page is not None:
            self.model_page_view = self._create_page_view(model_page)
            self._model_layout.replaceWidget(previous, self.model_page_view)
            previous.hide()
            previous.deleteLater()
        for widget, table in zip(
            (*self.score_card_views, *self.accuracy_views),
            (*view.score_card_tables, *view.accuracy_tables),
            strict=True,
        ):
            widget.set_table(table)
        yield
        self._show_rules()
        self.rule_table_view.grid.select_source_row(self.selected_rule)
        yield
        if self.tree_view is not None and view.tree is not None:
            self.tree_view.canvas.relabel_nodes(view.tree)

    def select_rule(self, rule: int | None) -> None:
        self._highlight_rule(rule)
        self._update_patients()

    def show_patient_list(self, *_: object) -> None:
        if not len(self.view.run.rules):
            return
        if self.patient_dialog is None:
            self.patient_dialog = PatientListDialog(self, self._task_runner, self.view)
            self.patient_dialog.rule_matched.connect(self._highlight_rule)
        self.patient_dialog.show()
        self.patient_dialog.raise_()
        self._update_patients()

    def _show_rules(self) -> None:
        """Show the rule table of the selected partition."""
        tables, on_test = (
            self.view.rule_tables,
            self.partition_tabs.currentIndex() == _TEST_TAB_INDEX,
        )
        if len(self.view.run.rules) or self.view.run.predictions is None:
            table = tables.test if on_test and tables.test is not None else tables.train
            self.rule_table_view.set_table(table, tables.make_compact_table(table))

    def _on_partition_changed(self) -> None:
        self._show_rules()
        self.select_rule(self.selected_rule)

    def _on_node_selected(self, node: int) -> None:
        rules = None if self.view.tree is None else self.view.tree.rule_indices
        self.selected_rule = None if rules is None or rules[node] < 0 else int(rules[node])
        self.rule_table_view.grid.select_source_row(self.selected_rule)
        self._update_patients()

    def _highlight_rule(self, rule: int | None) -> None:
        self.selected_rule, grid = rule, self.rule_table_view.grid
        if rule is None or grid.get_current_source_row() != rule:
            grid.select_source_row(rule)
        if self.tree_view is not None:
            canvas = self.tree_view.canvas
            canvas.select_node(None if rule is None else canvas.tree.find_leaf(rule))

    def _update_patients(self) -> None:
        if self.patient_dialog is not None and self.patient_dialog.isVisible():
            self.patient_dialog.show_rule_patients(
                self.selected_rule, test=self.partition_tabs.currentIndex() == _TEST_TAB_INDEX
            )
