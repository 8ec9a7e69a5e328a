"""The menu bar, with the actions that are available before a file is open."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from pathlib import Path

from PySide6.QtCore import QObject, Signal, SignalInstance
from PySide6.QtGui import (
    QAction,
    QActionGroup,
)
from PySide6.QtWidgets import QMainWindow, QMenu, QTabBar

from cardiorules.resources import SAMPLES
from cardiorules_app.desktop_icon import add_desktop_icon
from cardiorules_app.gui.dialogs.help import show_about, show_guide
from cardiorules_app.gui.preferences import Preferences
from cardiorules_app.gui.tasks import TaskRunner
from cardiorules_app.gui.theme import COLOR_SCHEMES, get_theme
from cardiorules_app.gui.widgets.actions import CommandAction
from cardiorules_app.gui.widgets.text import escape_mnemonics, format_tooltip


class MainMenus(QObject):
    """The workspace adds its own actions, all of which need an open file, when it has loaded."""

    browse_file_requested = Signal()
    browse_projects_requested = Signal()
    browse_models_requested = Signal()
    browse_logs_requested = Signal()
    unsaved_work_requested = Signal()
    path_selected = Signal(Path)
    recent_files_cleared = Signal()

    def __init__(self, window: QMainWindow, tabs: QTabBar, task_runner: TaskRunner) -> None:
        super().__init__(window)
        self._window = window
        self._add_file_menu()
        self.edit_menu = self._add_menu("&Edit")
        self.data_menu = self._add_menu("&Data")
        self.study_menu = self._add_menu("&Study")
        self._placeholder_action = QAction("Open a file first", self, enabled=False)
        for menu in (self.edit_menu, self.data_menu, self.study_menu):
            menu.addAction(self._placeholder_action)
        self._add_view_menu(tabs)
        self._add_help_menu(task_runner)

    def remove_placeholders(self) -> None:
        for menu in (self.edit_menu, self.data_menu, self.study_menu):
            menu.removeAction(self._placeholder_action)

    def add_file_actions(self, actions: Sequence[QAction]) -> None:
        """Add `actions` to the File menu as the last group before Quit."""
        self._file_menu.insertSeparator(self._quit_separator)
        self._file_menu.insertActions(self._quit_separator, actions)

    def _add_menu(self, title: str) -> QMenu:
        menu = self._window.menuBar().addMenu(title)
        menu.setToolTipsVisible(True)
        return menu

    def _add_file_menu(self) -> None:
        menu = self._file_menu = self._add_menu("&File")

        def add_action(
            text: str, signal: SignalInstance, tooltip: str = "", shortcut: str = ""
        ) -> None:
            menu.addAction(CommandAction(self, text, signal.emit, tooltip, shortcut))

        add_action("&Open file…", self.browse_file_requested, shortcut="Ctrl+O")
        add_action("Open &project…", self.browse_projects_requested, shortcut="Ctrl+Shift+O")
        add_action(
            "Open model…", self.browse_models_requested, "Use a saved model, without its data"
        )
        self._recent_menu = menu.addMenu("Open &recent")
        self._recent_menu.aboutToShow.connect(self._populate_recent_menu)
        sample_menu = menu.addMenu("Open a s&ample")
        sample_menu.setToolTipsVisible(True)
        for sample in SAMPLES:
            action = sample_menu.addAction(
                escape_mnemonics(sample.title), partial(self.path_selected.emit, sample.path)
            )
            action.setToolTip(
                format_tooltip(f"{sample.description}\n\n{sample.source}\n{sample.licence}")
            )
        add_action("Rep&lay a log…", self.browse_logs_requested, shortcut="Ctrl+L")
        add_action("&Unsaved work…", self.unsaved_work_requested, "Restore work that was not saved")
        self._quit_separator = menu.addSeparator()
        menu.addAction(CommandAction(self, "&Quit", self._window.close, shortcut="Ctrl+Q"))

    def _add_view_menu(self, tabs: QTabBar) -> None:
        menu = self._add_menu("&View")
        for index in range(tabs.count()):
            show_tab, shortcut = partial(tabs.setCurrentIndex, index), f"Ctrl+{index + 1}"
            menu.addAction(CommandAction(self, tabs.tabText(index), show_tab, shortcut=shortcut))
        menu.addSeparator()
        theme_menu, group = menu.addMenu("&Theme"), QActionGroup(self)
        for name in COLOR_SCHEMES:
            action = group.addAction(theme_menu.addAction(name, partial(_set_theme, name)))
            action.setCheckable(True)
            action.setChecked(name == Preferences().theme)

    def _add_help_menu(self, task_runner: TaskRunner) -> None:
        help_menu = self._add_menu("&Help")
        help_menu.addAction(
            CommandAction(self, "&Guide", lambda: show_guide(self._window), shortcut="F1")
        )
        add_icon = partial(task_runner.submit_save, "the desktop icon", add_desktop_icon)
        help_menu.addAction(
            CommandAction(self, "Add a &desktop icon", add_icon, "Start without a terminal")
        )
        help_menu.addAction(
            CommandAction(self, "&About CardioRules", lambda: show_about(self._window))
        )

    def _populate_recent_menu(self) -> None:
        self._recent_menu.clear()
        preferences = Preferences()
        project_paths = preferences.recent_projects
        data_paths = [path for path in preferences.recent_files if path not in project_paths]
        for paths in (project_paths, data_paths):
            for path in paths:
                text = escape_mnemonics(str(path))
                self._recent_menu.addAction(text, partial(self.path_selected.emit, path))
            self._recent_menu.addSeparator()
        self._recent_menu.addAction("Clear the list", self._clear_recent_files).setEnabled(
            bool(project_paths or data_paths)
        )

    def _clear_recent_files(self) -> None:
        Preferences().recent_files = Preferences().recent_projects = []
        self.recent_files_cleared.emit()


def _set_theme(name: str) -> None:
    Preferences().theme = name
    get_theme().set_color_scheme(name)
