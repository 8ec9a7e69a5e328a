"""The page that the window shows until a file is open. It imports nothing from the engine."""

from __future__ import annotations

from functools import partial
from pathlib import Path

from PySide6.QtCore import Qt, Signal
from PySide6.QtWidgets import QGridLayout, QLabel, QWidget

from cardiorules.resources import SAMPLES, Sample
from cardiorules_app.gui.dialogs.help import TAGLINE
from cardiorules_app.gui.preferences import Preferences
from cardiorules_app.gui.theme import load_icon
from cardiorules_app.gui.widgets.layouts import (
    clear_layout,
    create_hbox,
    create_panel,
    create_scroll_area,
    create_vbox,
)
from cardiorules_app.gui.widgets.text import (
    ElidedLabel,
    create_button,
    create_label,
    with_accessible_name,
)

_MAX_PAGE_WIDTH = 1040
_MAX_RECENT_FILES = 5
_SAMPLE_COLUMN_COUNT = 3


class StartScreen(QWidget):
    """The Open button, recent files and samples."""

    browse_requested = Signal()
    file_selected = Signal(Path)

    def __init__(self) -> None:
        super().__init__()
        logo = QLabel()
        logo.setPixmap(load_icon("cardiorules").pixmap(56, 56))
        title_layout = create_vbox(
            create_label("CardioRules", "title"),
            create_label(TAGLINE, "muted", wrap=True),
            spacing=0,
        )

        self.open_button = create_button("Open file", self.browse_requested.emit, "primary")
        self.open_button.setMinimumSize(170, 38)
        hints = (
            create_label("or drop it here", "muted"),
            create_label("Excel, CSV, ARFF, SPSS or Stata, with one row for each patient", "muted"),
        )
        for hint in hints:
            hint.setAlignment(Qt.AlignmentFlag.AlignCenter)
        drop_area = create_panel(
            create_vbox(None, create_hbox(None, self.open_button, None), *hints, None), "drop"
        )
        drop_area.setMinimumHeight(190)

        self._recent_layout = create_vbox(spacing=0)
        self._recent_card = create_panel(
            create_vbox(
                create_label("Recent files", "heading"), self._recent_layout, None, margin=14
            ),
            "card",
        )
        self._recent_card.setFixedWidth((_MAX_PAGE_WIDTH - 12) // 2)
        samples = QGridLayout()
        samples.setSpacing(12)
        for index, sample in enumerate(SAMPLES):
            samples.addWidget(
                self._create_sample_card(sample), *divmod(index, _SAMPLE_COLUMN_COUNT)
            )
            samples.setColumnStretch(index % _SAMPLE_COLUMN_COUNT, 1)

        page = create_panel(
            create_vbox(
                create_hbox(logo, title_layout, stretch_item=title_layout, spacing=16),
                create_hbox(drop_area, self._recent_card, stretch_item=drop_area, spacing=12),
                create_vbox(create_label("Or try a sample", "heading"), samples),
                spacing=20,
            )
        )
        page.setMaximumWidth(_MAX_PAGE_WIDTH)
        centred = create_hbox(None, page, None, margin=12)
        centred.setStretchFactor(page, _MAX_PAGE_WIDTH)
        self.setLayout(create_vbox(create_scroll_area(create_vbox(None, centred, None))))
        self.refresh_recent_files()

    def refresh_recent_files(self) -> None:
        clear_layout(self._recent_layout)
        paths = Preferences().recent_files[:_MAX_RECENT_FILES]
        for path in paths:
            name = self.fontMetrics().elidedText(path.name, Qt.TextElideMode.ElideMiddle, 260)
            directory_label = ElidedLabel(str(path.parent), "muted")
            link = create_button(name, partial(self.file_selected.emit, path), "link", str(path))
            self._recent_layout.addLayout(
                create_hbox(link, directory_label, stretch_item=directory_label)
            )
        self._recent_card.setVisible(bool(paths))

    def _create_sample_card(self, sample: Sample) -> QWidget:
        open_button = with_accessible_name(
            create_button("Open", partial(self.file_selected.emit, sample.path)),
            f"Open the sample {sample.title}",
        )
        text_layout = create_vbox(
            create_label(sample.title, "heading", wrap=True),
            create_label(sample.description, wrap=True),
            create_label(
                f"{sample.source.rstrip('.')}. Licence: {sample.licence}.", "muted", wrap=True
            ),
            None,
            spacing=3,
        )
        return create_panel(
            create_hbox(
                text_layout,
                create_vbox(open_button, None),
                stretch_item=text_layout,
                margin=14,
                spacing=14,
            ),
            "card",
        )
