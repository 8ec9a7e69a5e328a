"""The Result tab: the headline, warning banner and pages of the current result."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial

from PySide6.QtCore import Qt, Signal
from PySide6.QtGui import QResizeEvent
from PySide6.QtWidgets import QStackedWidget, QTabBar, QWidget
from shiboken6 import isValid

from cardiorules.reporting.pages.base import Page
from cardiorules.study.any_result import get_study_results
from cardiorules.study.result import StudyResult
from cardiorules_app.gui.controllers.export import ExportActions
from cardiorules_app.gui.dialogs.project import show_study_details
from cardiorules_app.gui.dialogs.side_by_side import SideBySideDialog
from cardiorules_app.gui.state.dataset import DatasetModel
from cardiorules_app.gui.state.history import HistoryEntry, ResultHistory
from cardiorules_app.gui.state.result import ResultViewModel, build_view_model
from cardiorules_app.gui.tabs.result.overview import OverviewPage
from cardiorules_app.gui.tabs.result.saved_study import SavedStudyView
from cardiorules_app.gui.tabs.result.threshold import ThresholdControl
from cardiorules_app.gui.tabs.result.warning_banner import WarningBanner
from cardiorules_app.gui.widgets.actions import CommandAction
from cardiorules_app.gui.widgets.export_menu import add_page_exports
from cardiorules_app.gui.widgets.inputs import ValueComboBox
from cardiorules_app.gui.widgets.layouts import (
    SPACING,
    create_hbox,
    create_panel,
    create_vbox,
)
from cardiorules_app.gui.widgets.page_view import PageView
from cardiorules_app.gui.widgets.text import (
    ElidedLabel,
    create_button,
    create_label,
    create_menu_button,
    escape_mnemonics,
    format_tooltip,
    with_accessible_name,
)

_OVERVIEW_TITLE = "Overview"
_RULES_TITLE = "Rules"
_RUNS_TITLE = "Runs"


class ResultTab(QStackedWidget):
    result_shown = Signal()
    """Emitted after `view_model` has been replaced."""
    restore_requested = Signal(object)
    """Emitted with a `HistoryEntry`, other than the current one, whose result is needed."""

    def __init__(self, dataset_model: DatasetModel, history: ResultHistory) -> None:
        super().__init__()
        self._task_runner, self._history = dataset_model.task_runner, history
        self.view_model: ResultViewModel | None = None
        self.overview: OverviewPage | None = None
        self._entry: HistoryEntry | None = None
        self.export_actions = ExportActions(self, self._task_runner, lambda: self.view_model)

        self.question_label = create_label("", "question", wrap=True)
        self.headline_label = create_label("", "headline", wrap=True)
        self.remarks_label = create_label("", "muted", wrap=True)
        self.notes_label = ElidedLabel("", "muted")
        self.more_button = create_button("More", self._show_summary, "link")
        self.more_button.setCheckable(True)
        self.warning_banner = WarningBanner(dataset_model)
        self.history_combo = ValueComboBox("Earlier results")
        self.history_combo.setSizeAdjustPolicy(ValueComboBox.SizeAdjustPolicy.AdjustToContents)
        self.history_combo.setMinimumWidth(80)
        self.history_combo.value_selected.connect(history.set_current_entry)
        self.log_button = self.export_actions.log_action.create_button("primary")
        export_button, menu = create_menu_button("Export")
        menu.addActions(self.export_actions.export_actions)
        menu.addSeparator()
        add_page_exports(menu, lambda: self.page_stack.currentWidget())
        self.export_menu = menu
        self.side_by_side_action = CommandAction(
            self,
            "Side by side…",
            self._show_side_by_side,
            "Compare any two studies",
            get_disabled_reason=lambda: (
                None if len(history.entries) > 1 else "Run a second study first."
            ),
        )
        details_button = create_button(
            "Name and notes…", self._edit_study, "link", "Rename this study, or write notes (F2)"
        )
        self.toolbar = create_panel(
            create_hbox(
                self.history_combo,
                details_button,
                self.log_button,
                export_button,
            )
        )
        """The main window displays this beside its tab bar."""

        self.page_tabs = with_accessible_name(QTabBar(expanding=False), "Pages of the result")
        self.page_stack = QStackedWidget()
        self.page_tabs.currentChanged.connect(self.page_stack.setCurrentIndex)
        self.page_tabs.currentChanged.connect(self._show_summary)
        self.run_combo = ValueComboBox("Run")
        self.run_combo.setSizeAdjustPolicy(ValueComboBox.SizeAdjustPolicy.AdjustToContents)
        self.run_combo.value_selected.connect(self._choose_run)
        self.best_run_button = create_button(
            "Best run", self._show_best_run, "link", "Show the rules of the most accurate run"
        )
        self._sub_results_button, self.sub_results_menu = create_menu_button("Open one study")
        self.threshold_control = ThresholdControl()
        self.threshold_control.threshold_changed.connect(self._move_threshold)
        self.accuracy_button = create_button(
            "Accuracy", self._show_accuracy, "link", "The confusion matrix and accuracy per class"
        )
        self.accuracy_button.setCheckable(True)

        # Hidden until a result needs them, so that they do not add up in the minimum width.
        for widget in (self.threshold_control, self.run_combo, self._sub_results_button):
            widget.hide()

        placeholder = create_label(
            "No result yet. Open a file, then press Start on the Data Mining tab.", "muted"
        )
        placeholder.setAlignment(Qt.AlignmentFlag.AlignCenter)
        self.addWidget(placeholder)
        self._controls_panel = create_panel(
            create_hbox(
                self.threshold_control,
                self.accuracy_button,
                self.run_combo,
                self.best_run_button,
                self._sub_results_button,
            )
        )
        self._question_row = create_hbox(
            self.question_label,
            self.side_by_side_action.create_button("link"),
            stretch_item=self.question_label,
        )
        self._tab_row = create_hbox(
            self.page_tabs, self._controls_panel, stretch_item=self.page_tabs
        )
        texts = create_vbox(self.headline_label, self.remarks_label, spacing=2)
        summary_layout = create_hbox(
            texts, self.more_button, stretch_item=texts, margin=(0, 2, 0, 2)
        )
        self._summary_panel = create_panel(summary_layout)
        items = (
            self._question_row,
            self.notes_label,
            self.warning_banner,
            self._tab_row,
            self._summary_panel,
            self.page_stack,
        )
        self.addWidget(create_panel(create_vbox(*items, stretch_item=self.page_stack, spacing=3)))
        self.saved_study_view = SavedStudyView(self.side_by_side_action.create_button("link"))
        self.addWidget(self.saved_study_view)
        history.changed.connect(self._load_current_entry)
        history.entries_changed.connect(self._refresh_study_details)

    def show_page(self, title: str) -> QWidget | None:
        titles = [self.page_tabs.tabText(tab) for tab in range(self.page_tabs.count())]
        self.page_tabs.setCurrentIndex(titles.index(title) if title in titles else 0)
        model_view = self.overview.model_page_view if self.overview else None
        if model_view is not None and model_view.page.title == title:
            return model_view
        return self.page_stack.currentWidget()

    def resizeEvent(self, event: QResizeEvent) -> None:
        super().resizeEvent(event)
        self._update_controls_position()

    def _update_controls_position(self) -> None:
        """Put the controls beside the page tabs, or the question if they would hide a tab."""
        width = sum(each.sizeHint().width() for each in (self.page_tabs, self._controls_panel))
        row = self._tab_row if width + SPACING <= self.width() else self._question_row
        if row.indexOf(self._controls_panel) < 0:
            row.insertWidget(1, self._controls_panel)

    def _show_accuracy(self) -> None:
        if self.overview is not None:
            self.overview.set_accuracy_visible(self.accuracy_button.isChecked())
            self.show_page(_OVERVIEW_TITLE)

    def _show_side_by_side(self) -> None:
        SideBySideDialog(self, self._task_runner, self._history, self.restore_requested.emit).open()

    def _show_summary(self, *_: object) -> None:
        """Show the headline and remarks, except above a detail page, which has its own figures."""
        view_model, index = self.view_model, self.page_tabs.currentIndex()
        self._summary_panel.setVisible(index == 0 or self.page_tabs.tabText(index) == _RUNS_TITLE)
        remarks = view_model.remarks if view_model and index == 0 else ()
        essential_count = view_model.essential_remark_count if view_model else 0
        is_expanded = self.more_button.isChecked()
        self.remarks_label.setText(" ".join(remarks if is_expanded else remarks[:essential_count]))
        self.remarks_label.setVisible(bool(self.remarks_label.text()))
        self.more_button.setText("Less" if is_expanded else "More")
        self.more_button.setToolTip(format_tooltip(" ".join(remarks[essential_count:])))
        self.more_button.setVisible(len(remarks) > essential_count)

    def _choose_run(self, index: int) -> None:
        if self._entry is not None:
            self._entry.run_index = index
            self._history.set_current_entry(self._entry)

    def _show_best_run(self) -> None:
        if self.view_model is not None and self.view_model.best_run_index is not None:
            self.show_page(_OVERVIEW_TITLE)
            self._choose_run(self.view_model.best_run_index)

    def _move_threshold(self, threshold: float | None) -> None:
        entry = self._entry
        if entry is not None and isinstance(result := entry.original_result, StudyResult):
            entry.current_result = result if threshold is None else result.with_threshold(threshold)
            self.accuracy_button.setChecked(True)
            self._history.set_current_entry(entry)

    def _edit_study(self) -> None:
        if self._entry is not None:
            show_study_details(self, self._history, self._entry)

    def _load_current_entry(self) -> None:
        entry = self._history.current_entry
        if entry is None or (result := entry.current_result) is None:
            self._task_runner.cancel_tasks(self)
            self._show_unloaded_entry(entry)
        else:
            run_index = entry.run_index

            def load_view_model(_: object) -> ResultViewModel:
                view_model = build_view_model(result, run_index)
                self._history.wait_until_saved()
                return view_model

            self._task_runner.submit_task(
                load_view_model,
                lambda view_model: self._task_runner.run_steps(
                    self._iter_display_steps(entry, view_model), self
                ),
                title="Measuring the rules",
                task_key=self,
                on_abort=self._refresh_study_details,
                cancellable=False,
            )

    def _show_unloaded_entry(self, entry: HistoryEntry | None) -> None:
        """Show the saved log of `entry`, or the placeholder if it is None."""
        self._entry, self.view_model, self.overview = entry, None, None
        self.warning_banner.show_result(None)
        self.sub_results_menu.clear()
        self._set_pages(())
        self._refresh_study_details()
        self.setCurrentIndex(0 if entry is None else self.indexOf(self.saved_study_view))
        self.export_actions.update_enabled()
        self.result_shown.emit()

    def _refresh_study_details(self) -> None:
        notes = self._entry.notes if self._entry else ""
        self.notes_label.setText(f"Notes: {notes}")
        self.notes_label.setVisible(bool(notes))
        if self._entry is not None and self.view_model is None:
            self.saved_study_view.show_entry(self._entry)
        self.history_combo.set_items(
            ((entry, entry.name, entry.notes) for entry in self._history.entries), self._entry
        )
        self.side_by_side_action.update_enabled()
        self.history_combo.setToolTip(
            format_tooltip(f"{self.history_combo.currentText()}\n\nEarlier results stay here.")
        )

    def _iter_display_steps(
        self, entry: HistoryEntry, view_model: ResultViewModel
    ) -> Iterator[None]:
        """Build or update the Overview in steps, and then show `view_model`."""
        view, overview = view_model.view, self.overview if entry is self._entry else None
        if view is None:
            overview = None
        elif overview is not None and overview.view.run.number == view.run.number:
            yield from overview.iter_threshold_steps(view, view_model.model_page)
        else:
            overview = OverviewPage(self._task_runner, view)
            yield from overview.iter_build_steps(view_model.model_page)
            yield
            # Adding a widget to the window styles it, which is slow.
            overview.setParent(self.page_stack)
            overview.ensurePolished()
        try:
            yield
            if entry is self._history.current_entry:
                self._show_entry(entry, view_model, overview)
        finally:
            # Another result may have superseded these steps.
            if overview is not None and overview is not self.overview and isValid(overview):
                overview.deleteLater()

    def _show_entry(
        self, entry: HistoryEntry, view_model: ResultViewModel, overview: OverviewPage | None
    ) -> None:
        self._task_runner.defer_painting(self)
        same_entry, view = entry is self._entry and self.view_model is not None, view_model.view
        page = self.page_tabs.tabText(self.page_tabs.currentIndex())
        if not same_entry:
            self.accuracy_button.setChecked(False)
            page = _RUNS_TITLE if len(view_model.run_items) > 1 else _OVERVIEW_TITLE
        self._entry, self.view_model = entry, view_model
        self.question_label.setText(view_model.question)
        self.headline_label.setText(view_model.headline)
        self.warning_banner.show_result(get_study_results(view_model.result)[0])
        self._refresh_study_details()
        self.run_combo.set_items(view_model.run_items, entry.run_index)
        self.run_combo.setVisible(len(view_model.run_items) > 1)
        self.best_run_button.setVisible(view_model.best_run_index is not None)
        self.sub_results_menu.clear()
        for title, result in view_model.sub_results:
            self.sub_results_menu.addAction(
                escape_mnemonics(title), partial(self._history.add_result, result)
            )
        self._sub_results_button.setVisible(bool(view_model.sub_results))

        if view is None or overview is None:
            self.threshold_control.hide()
            self.accuracy_button.hide()
        else:
            self.threshold_control.show_run(view.result, view.run)
            overview.set_accuracy_visible(self.accuracy_button.isChecked())
            self.accuracy_button.setVisible(
                bool(overview.accuracy_views) and not overview.has_thesis_layout
            )
        self.overview = overview
        self._set_pages(view_model.pages)
        self.show_page(page)
        self._show_summary()
        self.setCurrentIndex(1)
        self._update_controls_position()
        self.export_actions.update_enabled()
        self.result_shown.emit()

    def _set_pages(self, pages: tuple[Page, ...]) -> None:
        self.page_tabs.blockSignals(True)
        overview_pages: dict[str, QWidget] = {}
        if self.overview is not None:
            overview_pages[_OVERVIEW_TITLE] = self.overview
            if self.overview.has_rules_page:
                overview_pages[_RULES_TITLE] = self.overview.rules_pane
        for index in reversed(range(self.page_stack.count())):
            widget = self.page_stack.widget(index)
            if widget is not None and widget not in overview_pages.values():
                self.page_tabs.removeTab(index)
                self.page_stack.removeWidget(widget)
                self._task_runner.defer_call(widget.deleteLater, owner=widget)
        for title, widget in () if self.page_stack.count() else overview_pages.items():
            self.page_stack.addWidget(widget)
            self.page_tabs.addTab(title)
        for page in pages:
            self.page_stack.addWidget(PageView(self._task_runner, page))
            self.page_tabs.addTab(escape_mnemonics(page.title))
        self.page_tabs.setCurrentIndex(0)
        self.page_stack.setCurrentIndex(0)
        self.page_tabs.blockSignals(False)
        # A hidden tab bar does not report its new size to the layout.
        self.page_tabs.updateGeometry()
