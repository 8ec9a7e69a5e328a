"""The banner that warns of a serious notice about a result's data."""

from __future__ import annotations

from functools import partial

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QFrame

from cardiorules.data.notice import Notice, NoticeFix
from cardiorules.study.result import StudyResult
from cardiorules_app.gui.state.dataset import DatasetModel
from cardiorules_app.gui.widgets.layouts import (
    clear_layout,
    create_hbox,
)
from cardiorules_app.gui.widgets.text import (
    ElidedLabel,
    create_button,
)


class WarningBanner(QFrame):
    """Shows the first undismissed serious notice about a result's data, with its fix."""

    fix_applied = Signal()
    """Emitted after a fix has changed the data config; the study should be rerun."""

    def __init__(self, dataset_model: DatasetModel) -> None:
        super().__init__()
        self._dataset_model = dataset_model
        self._result: StudyResult | None = None
        self._dismissed_texts: set[str] = set()
        self.setProperty("role", "caution")
        self.message_label, self._fix_layout = ElidedLabel(), create_hbox()
        layout = create_hbox(
            self.message_label,
            self._fix_layout,
            create_button("Dismiss", self._dismiss_notice, "quiet"),
            stretch_item=self.message_label,
        )
        layout.setContentsMargins(8, 0, 4, 0)
        self.setLayout(layout)
        dataset_model.opened.connect(lambda: self._dismissed_texts.clear())
        dataset_model.changed.connect(self._refresh_view)

    def show_result(self, result: StudyResult | None) -> None:
        self._result = result
        self._refresh_view()

    def _list_pending_notices(self) -> list[Notice]:
        notices = self._result.notices if self._result else ()
        return [
            notice
            for notice in notices
            if notice.is_serious and notice.text not in self._dismissed_texts
        ]

    def _dismiss_notice(self) -> None:
        self._dismissed_texts.add(self._list_pending_notices()[0].text)
        self._refresh_view()

    def _refresh_view(self) -> None:
        notices = self._list_pending_notices()
        self.setVisible(bool(notices))
        clear_layout(self._fix_layout)
        if self._result is None or not notices:
            return
        suffix = f" ({len(notices) - 1} more to check)" if len(notices) > 1 else ""
        self.message_label.setText(notices[0].text + suffix)
        current_data, result_data = self._dataset_model.prepared, self._result.prepared
        if (
            current_data is not None
            and current_data.data is result_data.data
            and notices[0] in current_data.notices
        ):
            for fix in notices[0].fixes[:1]:
                text = f"{fix.label}, and start again"
                self._fix_layout.addWidget(
                    create_button(text, partial(self._apply_fix, fix), "link")
                )

    def _apply_fix(self, fix: NoticeFix) -> None:
        self._dataset_model.update_config(fix.apply)
        self.fix_applied.emit()
