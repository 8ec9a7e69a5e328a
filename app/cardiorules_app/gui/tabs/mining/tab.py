"""The Data Mining tab for an open file: the data panel beside the study panel."""

from __future__ import annotations

from PySide6.QtWidgets import QFrame

from cardiorules_app.gui.tabs.data_panel.panel import DataPanel
from cardiorules_app.gui.tabs.mining.study_panel import StudyPanel
from cardiorules_app.gui.widgets.layouts import create_hbox


class MiningTab(QFrame):
    def __init__(self, data_panel: DataPanel, study_panel: StudyPanel) -> None:
        super().__init__()
        self.data_panel, self.study_panel = data_panel, study_panel
        self.setLayout(create_hbox(data_panel, study_panel, stretch_item=data_panel, spacing=10))

    def focus_outcome(self) -> None:
        self.study_panel.outcome_form.outcome_combo.setFocus()
