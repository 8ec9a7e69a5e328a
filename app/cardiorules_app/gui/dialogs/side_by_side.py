"""Dialog that shows any two studies of the project side by side."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial

from msgspec.structs import replace
from PySide6.QtCore import Qt
from PySide6.QtWidgets import QDialog, QTabWidget, QWidget

from cardiorules.projects.studies import render_study_text
from cardiorules.reporting.pages.base import Page
from cardiorules.reporting.side_by_side import (
    COLUMN_TITLES,
    build_difference_table,
    build_performance_table,
)
from cardiorules.reporting.tables.base import Table
from cardiorules.study.any_result import AnyResult
from cardiorules_app.gui.state.history import HistoryEntry, ResultHistory
from cardiorules_app.gui.state.result import ResultViewModel, build_view_model
from cardiorules_app.gui.tasks import TaskRunner
from cardiorules_app.gui.widgets.export_menu import create_export_button
from cardiorules_app.gui.widgets.inputs import ValueComboBox
from cardiorules_app.gui.widgets.layouts import clear_layout, create_hbox, create_panel, create_vbox
from cardiorules_app.gui.widgets.log_view import LogView
from cardiorules_app.gui.widgets.page_view import PageView
from cardiorules_app.gui.widgets.table_view import TableView
from cardiorules_app.gui.widgets.text import create_button, create_label

_WINDOW_FRACTION = 0.97
_LOG_TAB_INDEX = 2
_TABLE_STRETCHES = (4, 3)
_PAGE_MARGINS = (0, 8, 0, 0)
_Content = tuple[list[ResultViewModel], list[Table]]


class SideBySideDialog(QDialog):
    def __init__(
        self,
        parent: QWidget,
        task_runner: TaskRunner,
        history: ResultHistory,
        restore_entry: Callable[[HistoryEntry], object],
    ) -> None:
        """Start with the current study and its predecessor. `history` needs two entries."""
        super().__init__(parent)
        self.setWindowTitle("Side by side")
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self._task_runner, self._restore_entry = task_runner, restore_entry
        entries = history.entries
        index = entries.index(history.current_entry) if history.current_entry else 0
        index = min(index, len(entries) - 2)
        self._entries = [entries[index + 1], entries[index]]

        header = create_hbox()
        self.question_labels = [create_label(wrap=True) for _ in COLUMN_TITLES]
        for side, title in enumerate(COLUMN_TITLES):
            combo = ValueComboBox(f"Study {title}")
            combo.set_items(((e, e.name, e.notes) for e in entries), self._entries[side])
            combo.value_selected.connect(partial(self._select_entry, side))
            selector = create_hbox(create_label(title, "question"), combo, stretch_item=combo)
            header.addLayout(create_vbox(selector, self.question_labels[side], None, spacing=4), 1)
        self.table_views = [TableView(task_runner, Table("", (), 0)) for _ in COLUMN_TITLES]
        tables_layout = create_hbox(margin=_PAGE_MARGINS)
        for view, stretch in zip(self.table_views, _TABLE_STRETCHES, strict=True):
            view.set_page_layout()
            tables_layout.addWidget(view, stretch)
        self._models_layout = create_hbox(margin=_PAGE_MARGINS)
        self.page_tabs = QTabWidget()
        self.page_tabs.tabBar().setAccessibleName("Views of the two studies")
        self.page_tabs.addTab(create_panel(tables_layout), "Performance and settings")
        self.page_tabs.addTab(create_panel(self._models_layout), "Models")
        self.log_views = [LogView(f"Saved log of study {title}") for title in COLUMN_TITLES]
        self.page_tabs.addTab(
            create_panel(create_hbox(*self.log_views, margin=_PAGE_MARGINS)), "Saved logs"
        )
        self.page_tabs.setTabVisible(_LOG_TAB_INDEX, False)
        buttons = create_hbox(
            None,
            create_export_button(self.page_tabs.currentWidget),
            create_button("Close", self.reject),
        )
        self.setLayout(
            create_vbox(header, self.page_tabs, buttons, stretch_item=self.page_tabs, margin=10)
        )
        self.resize(parent.window().size() * _WINDOW_FRACTION)
        history.changed.connect(self._load_studies)
        history.entries_changed.connect(self._load_studies)
        self._load_studies()

    def _select_entry(self, side: int, entry: HistoryEntry) -> None:
        self._entries[side] = entry
        self._load_studies()

    def _load_studies(self) -> None:
        for entry in self._entries:
            if entry.original_result is None and not entry.status:
                self._restore_entry(entry)
        results = [entry.current_result for entry in self._entries]
        if any(result is None for result in results):
            self._show_saved_logs()
            return
        run_indices = [entry.run_index for entry in self._entries]
        self._task_runner.submit_task(
            lambda _: _build_content([each for each in results if each is not None], run_indices),
            self._show_content,
            title="Comparing the studies",
            task_key=self,
            owner=self,
        )

    def _show_saved_logs(self) -> None:
        """Show both studies' summaries and logs, because at least one result is unavailable."""
        entries = list(self._entries)
        pending_results = [entry.original_result if entry.needs_log else None for entry in entries]

        def show_logs(texts: list[dict[str, str]]) -> None:
            for side, entry in enumerate(entries):
                record = replace(entry.record, **texts[side])
                self.question_labels[side].setText(f"{record.summary}\n{entry.status}".strip())
                self.log_views[side].set_log(record.log)
            self._set_logs_visible(True)

        self._task_runner.submit_task(
            lambda _: [{} if each is None else render_study_text(each) for each in pending_results],
            show_logs,
            title="Comparing the studies",
            task_key=self,
            owner=self,
        )

    def _set_logs_visible(self, is_visible: bool) -> None:
        """Show either the Saved logs tab, or the tabs that need both results."""
        if is_visible != self.page_tabs.isTabVisible(_LOG_TAB_INDEX):
            for index in range(self.page_tabs.count()):
                self.page_tabs.setTabVisible(index, (index == _LOG_TAB_INDEX) == is_visible)
            self.page_tabs.setCurrentIndex(_LOG_TAB_INDEX if is_visible else 0)

    def _show_content(self, content: _Content) -> None:
        view_models, tables = content
        self._set_logs_visible(False)
        for view, table in zip(self.table_views, tables, strict=True):
            view.set_table(table)
        clear_layout(self._models_layout)
        for entry, view_model, label in zip(
            self._entries, view_models, self.question_labels, strict=True
        ):
            label.setText(view_model.question)
            page = _build_model_page(entry, view_model)
            self._models_layout.addWidget(PageView(self._task_runner, page), 1)


def _build_content(results: Sequence[AnyResult], run_indices: Sequence[int]) -> _Content:
    view_models = [
        build_view_model(result, run_index)
        for result, run_index in zip(results, run_indices, strict=True)
    ]
    return view_models, [build_performance_table(results), build_difference_table(results)]


def _build_model_page(entry: HistoryEntry, view_model: ResultViewModel) -> Page:
    """Return the tree, score card, coefficients or rules of `entry`."""
    if (view := view_model.view) is None:
        return view_model.pages[0]
    if (tree := view.tree) is not None:
        return Page(entry.name, lambda: [tree])
    tables = view.rule_tables
    return view_model.model_page or Page(
        entry.name, lambda: view.score_card_tables or [tables.make_compact_table(tables.train)]
    )
