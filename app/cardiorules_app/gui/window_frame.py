"""The widgets that are painted first: menus, tab bar, banners and start screen."""

from __future__ import annotations

from PySide6.QtCore import QSize, Qt
from PySide6.QtGui import (
    QResizeEvent,
)
from PySide6.QtWidgets import QMainWindow, QStackedWidget, QTabBar, QWidget

from cardiorules_app.gui.menus import MainMenus
from cardiorules_app.gui.preferences import Preferences
from cardiorules_app.gui.recovery_banner import RecoveryBanner
from cardiorules_app.gui.start_screen import StartScreen
from cardiorules_app.gui.tasks import TaskRunner
from cardiorules_app.gui.theme import get_theme, load_icon
from cardiorules_app.gui.widgets.layouts import create_hbox, create_panel, create_vbox
from cardiorules_app.gui.widgets.status import ErrorBanner, ProgressIndicator, Toast
from cardiorules_app.gui.widgets.text import with_accessible_name

MINING_TAB_INDEX, RESULT_TAB_INDEX, PATIENT_TAB_INDEX = range(3)
_TAB_TITLES = ("Data Mining", "Result", "Patient")
_DEFAULT_SIZE = QSize(1440, 900)
_MAX_SCREEN_FRACTION = 0.94


class WindowFrame(QMainWindow):
    """Nothing that this module imports may import numpy: see `tests/gui/test_launch.py`."""

    def __init__(self) -> None:
        super().__init__()
        get_theme().set_color_scheme(Preferences().theme)
        get_theme().changed.connect(self._apply_style_sheet)
        self._apply_style_sheet()
        self.setWindowTitle("CardioRules")
        self.setWindowIcon(load_icon("cardiorules"))

        self.task_runner = TaskRunner(self)
        self.tabs = with_accessible_name(QTabBar(expanding=False, usesScrollButtons=False), "Tabs")
        self.tabs.setProperty("role", "main")
        pages = QStackedWidget()
        self._tab_stacks = [QStackedWidget() for _ in _TAB_TITLES]
        for title, stack in zip(_TAB_TITLES, self._tab_stacks, strict=True):
            self.tabs.addTab(title)
            pages.addWidget(stack)
        self.tabs.currentChanged.connect(lambda: self.task_runner.defer_painting(self))
        self.tabs.currentChanged.connect(pages.setCurrentIndex)
        self.progress_indicator = ProgressIndicator(self.task_runner)
        self.error_banner = ErrorBanner(self.task_runner)
        self.recovery_banner = RecoveryBanner()
        self.toast = Toast(self.task_runner, self)
        self._top_bar = create_hbox(
            self.tabs, self.progress_indicator, stretch_item=self.progress_indicator
        )
        layout = create_vbox(
            self._top_bar,
            self.error_banner,
            self.recovery_banner,
            pages,
            stretch_item=pages,
            margin=(10, 0, 10, 8),
            spacing=6,
        )
        self.setCentralWidget(create_panel(layout))
        self.menus = MainMenus(self, self.tabs, self.task_runner)
        self.start_screen = StartScreen()
        self.add_page(MINING_TAB_INDEX, self.start_screen)
        self.start_screen.open_button.setFocus()
        self.menus.recent_files_cleared.connect(self.start_screen.refresh_recent_files)
        self.recovery_banner.show_offer()
        if not self.restoreGeometry(Preferences().geometry):
            self.resize(
                _DEFAULT_SIZE.boundedTo(self.screen().availableSize() * _MAX_SCREEN_FRACTION)
            )

    def restore_and_show(self) -> None:
        """Show the window with its saved geometry, or maximized on first use of a small screen."""
        if not Preferences().geometry and self.size() != _DEFAULT_SIZE:
            self.setWindowState(Qt.WindowState.WindowMaximized)
        self.show()

    def add_page(self, tab_index: int, page: QWidget) -> None:
        """Add `page` to a tab, which shows its first page until `show_tab` selects another."""
        self._tab_stacks[tab_index].addWidget(page)

    def add_toolbar(self, toolbar: QWidget) -> None:
        self._top_bar.addWidget(toolbar)

    def show_tab(self, page: QWidget) -> None:
        for tab_index, stack in enumerate(self._tab_stacks):
            if stack.indexOf(page) >= 0:
                self.task_runner.defer_painting(self)
                stack.setCurrentWidget(page)
                self.tabs.setCurrentIndex(tab_index)

    def _apply_style_sheet(self) -> None:
        # Clear the style sheet first: replacing it directly restyles each widget once per ancestor.
        self.setStyleSheet("")
        self.setStyleSheet(get_theme().style_sheet)

    def resizeEvent(self, event: QResizeEvent) -> None:
        self.toast.update_position()
