"""The data panel: summary, notices, attributes, rows, cohort description and steps."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from operator import methodcaller

from PySide6.QtCore import QEvent, QObject, Qt
from PySide6.QtGui import QShowEvent
from PySide6.QtWidgets import QGridLayout, QPushButton, QTabWidget, QWidget

from cardiorules.data.dataset import Dataset
from cardiorules.data.notice import format_count
from cardiorules.preprocessing.prepare import PreparedData
from cardiorules.preprocessing.roles import Role
from cardiorules.reporting.pages.base import Page
from cardiorules.reporting.pages.cohort import build_description_page, describe_cohort_flow
from cardiorules.reporting.tables.base import Table, build_data_table
from cardiorules.reporting.text.risk_summary import count_nonempty_columns
from cardiorules_app.gui.dialogs.read_options import describe_read_options
from cardiorules_app.gui.state.dataset import DatasetModel
from cardiorules_app.gui.tabs.data_panel.actions import PreprocessingActions
from cardiorules_app.gui.tabs.data_panel.attributes import AttributeDetail, AttributeView
from cardiorules_app.gui.widgets.actions import CommandAction
from cardiorules_app.gui.widgets.export_menu import create_export_button
from cardiorules_app.gui.widgets.layouts import (
    CollapsibleSection,
    clear_layout,
    create_hbox,
    create_panel,
    create_scroll_area,
    create_splitter,
    create_vbox,
)
from cardiorules_app.gui.widgets.page_view import PageView
from cardiorules_app.gui.widgets.table_view import TableView
from cardiorules_app.gui.widgets.text import (
    ElidedLabel,
    create_button,
    create_label,
    create_menu_button,
    with_accessible_name,
)

_MAX_NOTICE_LIST_HEIGHT = 128
_SHORT_WINDOW_HEIGHT = 600
_MAX_VISIBLE_NOTICES = 60


class NoticeList(CollapsibleSection):
    """The data review's notices, each with a button for every fix."""

    def __init__(self, dataset_model: DatasetModel) -> None:
        list_layout = create_vbox(spacing=1)
        scroll_area = with_accessible_name(
            create_scroll_area(create_vbox(list_layout, None, margin=3, spacing=0)), "Notices"
        )
        super().__init__("Notices", create_panel(create_vbox(scroll_area), "card"), expanded=True)
        self._dataset_model, self._list_layout, self._scroll_area = (
            dataset_model,
            list_layout,
            scroll_area,
        )
        scroll_area.viewport().installEventFilter(self)
        dataset_model.changed.connect(self._refresh_view)
        dataset_model.opened.connect(lambda: scroll_area.verticalScrollBar().setValue(0))

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        if event.type() in (QEvent.Type.Resize, QEvent.Type.LayoutRequest):
            self._fit_height()
        return False

    def _fit_height(self) -> None:
        if (content := self._scroll_area.widget()) is not None:
            is_short = self.window().height() < _SHORT_WINDOW_HEIGHT
            max_height = _MAX_NOTICE_LIST_HEIGHT // (2 if is_short else 1)
            self._scroll_area.setFixedHeight(
                min(max_height, max(0, content.heightForWidth(self.width() - 14)))
            )

    def _refresh_view(self) -> None:
        notices = self._dataset_model.prepared.notices if self._dataset_model.prepared else ()
        clear_layout(self._list_layout)
        for notice in notices[:_MAX_VISIBLE_NOTICES]:
            text = create_label(notice.text, wrap=True)
            text.setMinimumHeight(22)
            row_layout = create_hbox(text, stretch_item=text, spacing=0)
            row_layout.setContentsMargins(6, 0, 0, 0)
            for fix in notice.fixes:
                fix_button = create_button(
                    fix.label, partial(self._dataset_model.apply_fix, fix), "link"
                )
                fix_button.setAccessibleDescription(notice.text)
                row_layout.addWidget(fix_button)
            self._list_layout.addWidget(
                create_panel(row_layout, "caution" if notice.is_serious else "")
            )
        if len(notices) > _MAX_VISIBLE_NOTICES:
            remainder = format_count(len(notices) - _MAX_VISIBLE_NOTICES, "more notice")
            self._list_layout.addWidget(create_label(f"The log lists {remainder}.", "muted"))
        serious_count = sum(notice.is_serious for notice in notices)
        self.set_summary(f"{serious_count:,} to check" if serious_count else "")
        self.setVisible(bool(notices))


class StepList(QWidget):
    """The preprocessing steps in order, each with an Undo button, and the steps on offer."""

    def __init__(self, dataset_model: DatasetModel, actions: Sequence[CommandAction]) -> None:
        super().__init__()
        self._dataset_model, self._list_layout = dataset_model, create_vbox(spacing=4)
        self._flow_label, self._hint_label = (
            create_label(wrap=True),
            create_label("", "muted", wrap=True),
        )
        self._undo_buttons: list[QPushButton] = []
        self._actions = actions
        self._catalog_layout = QGridLayout()
        self._catalog_layout.setColumnStretch(1, 1)
        self._catalog_layout.setSpacing(14)
        catalog = create_panel(
            create_vbox(
                create_label("Add a step", "heading"),
                self._catalog_layout,
                None,
                margin=10,
            ),
            "card",
        )
        items = (self._flow_label, self._list_layout, self._hint_label, catalog)
        self.setLayout(create_vbox(create_scroll_area(create_vbox(*items, stretch_item=catalog))))
        dataset_model.changed.connect(self._refresh_view)

    def showEvent(self, event: QShowEvent) -> None:
        for row_index, action in enumerate(() if self._catalog_layout.count() else self._actions):
            self._catalog_layout.addWidget(action.create_button("link"), row_index, 0)
            self._catalog_layout.addWidget(
                create_label(action.explanation, "muted", wrap=True), row_index, 1
            )

    def _refresh_view(self) -> None:
        if (prepared := self._dataset_model.prepared) is None:
            return
        clear_layout(self._list_layout)
        self._undo_buttons = []
        steps = prepared.data_config.steps
        for index, step in enumerate(steps):
            text = create_label(f"{index + 1}.  {step.describe()}", wrap=True)
            undo_button = create_button("Undo", partial(self._undo_step, index), "link")
            undo_button.setAccessibleName(f"Undo step {index + 1}")
            row_layout = create_hbox(text, undo_button, stretch_item=text)
            row_layout.setContentsMargins(8, 3, 4, 3)
            self._list_layout.addWidget(create_panel(row_layout, "card"))
            self._undo_buttons.append(undo_button)
        self._flow_label.setText(describe_cohort_flow(prepared))
        self._hint_label.setText(
            "The steps are logged, and applied to new patients. Your file is not changed."
            if steps
            else "No step has been taken. A step never changes your file."
        )

    def _undo_step(self, index: int) -> None:
        # `index` refers to the displayed list, so ignore clicks until a pending change is shown.
        for undo_button in self._undo_buttons:
            undo_button.setEnabled(False)
        displayed_steps = (
            self._dataset_model.prepared.data_config.steps if self._dataset_model.prepared else ()
        )
        if displayed_steps == self._dataset_model.data_config.steps:
            self._dataset_model.update_config(methodcaller("with_step_removed", index))


class DataPanel(QWidget):
    def __init__(self, dataset_model: DatasetModel) -> None:
        super().__init__()
        self._dataset_model = dataset_model
        self.summary_label, self.read_options_label = (
            create_label("", "lead", wrap=True),
            ElidedLabel(role="muted"),
        )
        self.notice_list = NoticeList(dataset_model)
        self.attribute_view = AttributeView(dataset_model)
        self.attribute_detail = AttributeDetail(dataset_model, self.attribute_view)
        self.row_view = TableView(dataset_model.task_runner, Table("Data", (), 0), wrap=False)
        self._displayed_table: Dataset | None = None
        self.cohort_view: PageView | None = None
        self._cohort_layout = create_vbox()
        self.preprocessing_actions = PreprocessingActions(
            self, dataset_model, lambda: self.attribute_view.current_name
        )
        self.step_list = StepList(dataset_model, self.preprocessing_actions.step_actions)

        prepare_button, menu = create_menu_button("Prepare")
        self.preprocessing_actions.add_to_menu(menu)
        change_button = create_button(
            "Change…", self.preprocessing_actions.read_options_action.trigger, "link"
        )
        change_button.setAccessibleName("Change how the file was read")
        self.page_tabs = QTabWidget()
        self.page_tabs.tabBar().setAccessibleName("Views of the data")
        attributes = create_splitter(
            Qt.Orientation.Horizontal, (self.attribute_view, 18), (self.attribute_detail, 10)
        )
        for title, page in (
            ("Attributes", attributes),
            ("Data", self.row_view),
            ("Cohort", self._cohort_layout),
            ("Steps", self.step_list),
        ):
            page_layout = create_vbox(page)
            page_layout.setContentsMargins(0, 8, 0, 0)
            self.page_tabs.addTab(create_panel(page_layout), title)
        summary_layout = create_vbox(
            self.summary_label,
            create_hbox(self.read_options_label, change_button, None, spacing=2),
            spacing=0,
        )
        self.page_tabs.setCornerWidget(create_export_button(self.page_tabs.currentWidget))
        header = create_hbox(summary_layout, prepare_button, stretch_item=summary_layout)
        self.setLayout(
            create_vbox(
                header, self.notice_list, self.page_tabs, stretch_item=self.page_tabs, spacing=2
            )
        )
        dataset_model.changed.connect(self._refresh_view)
        dataset_model.opened.connect(lambda: self.page_tabs.setCurrentIndex(0))

    def _refresh_view(self) -> None:
        if (prepared := self._dataset_model.prepared) is None:
            return
        self.summary_label.setText(_format_summary(prepared))
        self.read_options_label.setText(
            describe_read_options(prepared.data.source) if prepared.data.source else ""
        )
        if prepared.table is not self._displayed_table:
            self._displayed_table = prepared.table
            # The rows are on another tab, and measuring a wide table is slow.
            self._dataset_model.task_runner.defer_call(
                lambda: self.row_view.set_table(build_data_table(prepared.table)), self
            )
        steps = len(prepared.data_config.steps)
        self.page_tabs.setTabText(
            self.page_tabs.count() - 1, f"Steps ({steps})" if steps else "Steps"
        )
        clear_layout(self._cohort_layout)
        error = prepared.cohort_error
        page = Page("Cohort", lambda: [error]) if error else build_description_page(prepared)
        self.cohort_view = PageView(self._dataset_model.task_runner, page)
        self._cohort_layout.addWidget(self.cohort_view)


def _format_summary(prepared: PreparedData) -> str:
    patients, row_count = format_count(prepared.patient_count, "patient"), len(prepared.row_indices)
    predictors = (prepared.table[name] for name in prepared.get_column_names(Role.PREDICTOR))
    has_repeats = prepared.patient_count < row_count
    parts = [
        f"{row_count:,} rows of {patients}" if has_repeats else patients,
        format_count(count_nonempty_columns(predictors), "attribute"),
    ]
    if (outcome := prepared.outcome) is not None and prepared.event is not None:
        event_count, value = outcome.level_counts[prepared.event], outcome.levels[prepared.event]
        equality = outcome.attribute.format_equality(value)
        parts.append(f"{event_count:,}{' rows' * has_repeats} with {equality}")
    elif outcome is not None and len(outcome.levels) > 1:
        parts.append(f"{len(outcome.levels):,} classes of {outcome.display_name}")
    return " · ".join(parts)
