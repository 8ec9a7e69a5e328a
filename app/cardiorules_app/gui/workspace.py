"""The models, controllers and tabs behind the start screen, and the connections between them."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial
from pathlib import Path

from PySide6.QtCore import QObject, Qt
from PySide6.QtGui import QKeySequence

from cardiorules.file_types import PROJECT_SUFFIX
from cardiorules.persistence import model_file
from cardiorules.reporting.logs.files import LOG_SUFFIX
from cardiorules.resources import SAMPLES
from cardiorules_app.gui.controllers.study import StudyController
from cardiorules_app.gui.dialogs.questions import QuestionsDialog
from cardiorules_app.gui.dialogs.replay import show_replay_differences
from cardiorules_app.gui.preferences import Preferences
from cardiorules_app.gui.project_commands import ProjectCommands
from cardiorules_app.gui.state.dataset import DatasetModel
from cardiorules_app.gui.state.history import ResultHistory
from cardiorules_app.gui.state.project import ProjectModel
from cardiorules_app.gui.state.settings import SettingsModel
from cardiorules_app.gui.tabs.data_panel.panel import DataPanel
from cardiorules_app.gui.tabs.mining.study_panel import StudyPanel
from cardiorules_app.gui.tabs.mining.tab import MiningTab
from cardiorules_app.gui.tabs.patient.tab import PatientTab
from cardiorules_app.gui.tabs.result.tab import ResultTab
from cardiorules_app.gui.tasks import RecoveryAction
from cardiorules_app.gui.widgets.actions import CommandAction
from cardiorules_app.gui.widgets.file_dialogs import choose_data_file, choose_open_path
from cardiorules_app.gui.window_frame import (
    MINING_TAB_INDEX,
    PATIENT_TAB_INDEX,
    RESULT_TAB_INDEX,
    WindowFrame,
)


class Workspace(QObject):
    """It is usable once `iter_build_steps` has been exhausted."""

    def __init__(self, window: WindowFrame) -> None:
        super().__init__(window)
        self._window, self.task_runner = window, window.task_runner
        self.dataset_model = DatasetModel(self.task_runner)
        self.settings_model = SettingsModel(self.dataset_model)
        self.history = ResultHistory(self)
        self.study_controller = StudyController(self.settings_model, self.history)
        self.project_model = ProjectModel(self.settings_model, self.history)
        self.project_commands = ProjectCommands(window, self.project_model)

    def iter_build_steps(self) -> Iterator[None]:
        """Build the tabs and menus, yielding wherever the caller may process input events."""
        window = self._window
        data_panel = DataPanel(self.dataset_model)
        yield
        study_panel = StudyPanel(self.settings_model, self.study_controller)
        yield
        self.mining_tab = MiningTab(data_panel, study_panel)
        window.add_page(MINING_TAB_INDEX, self.mining_tab)
        yield
        self.result_tab = ResultTab(self.dataset_model, self.history)
        window.add_page(RESULT_TAB_INDEX, self.result_tab)
        window.add_toolbar(self.result_tab.toolbar)
        self._update_toolbar_visibility()
        yield
        self.patient_tab = PatientTab(self.task_runner, self.history)
        window.add_page(PATIENT_TAB_INDEX, self.patient_tab)
        yield
        self._add_menu_actions()
        self._connect_signals()

    def open_path(self, path: Path) -> None:
        self._window.error_banner.hide()
        if path.suffix.lower() == model_file.MODEL_SUFFIX:
            self.patient_tab.open_model(path)
        elif path.suffix.lower() == LOG_SUFFIX:
            self._replay_log(path)
        elif path.suffix.lower() == PROJECT_SUFFIX:
            self.project_commands.open_project(path)
        else:
            open_file = partial(self.dataset_model.open_file, path.absolute())
            self.project_commands.confirm_close(open_file)

    def browse_logs(self) -> None:
        if path := choose_open_path(
            self._window, "Replay a log", f"CardioRules logs (*{LOG_SUFFIX})"
        ):
            self._replay_log(path)

    def _replay_log(self, log_path: Path, data_path: Path | None = None) -> None:
        def choose_data_path() -> None:
            if path := choose_data_file(self._window, "Choose the data of the logged study"):
                self._replay_log(log_path, path)

        recovery_action = RecoveryAction("Choose the data file…", choose_data_path)
        self.project_commands.confirm_close(
            partial(self.study_controller.replay_log, log_path, data_path, recovery_action)
        )

    def _show_result_when_ready(self) -> None:
        """Switch to the Result tab once it is updated, so that a stale result is never shown."""

        def show_result_tab() -> None:
            self._window.show_tab(self.result_tab)
            if page := self.result_tab.page_stack.currentWidget():
                page.setFocus()

        single_shot = Qt.ConnectionType.SingleShotConnection
        # Building and laying out a large result are both slow; process input events between them.
        self.result_tab.result_shown.connect(
            lambda: self.task_runner.defer_call(show_result_tab), single_shot
        )

    def _update_toolbar_visibility(self) -> None:
        is_result_tab = self._window.tabs.currentIndex() == RESULT_TAB_INDEX
        self.result_tab.toolbar.setVisible(is_result_tab and bool(self.history.entries))

    def _on_file_opened(self) -> None:
        path, preferences = self.dataset_model.path, Preferences()
        is_sample = any(path == sample.path for sample in SAMPLES)
        if path is not None and self.project_model.path is None and not is_sample:
            preferences.recent_files = [path, *preferences.recent_files]
        # The views are filled first, which is faster while they are hidden.
        self.task_runner.defer_call(self._show_data)

    def _show_data(self) -> None:
        self._window.show_tab(self.mining_tab)
        self.mining_tab.focus_outcome()

    def _on_project_opened(self) -> None:
        if self.dataset_model.prepared is None:
            self._window.start_screen.refresh_recent_files()
            self._window.show_tab(self._window.start_screen)
        else:
            self._window.show_tab(self.mining_tab)
        if self.history.entries:
            self._window.show_tab(self.result_tab)

    def _update_title(self) -> None:
        if (path := self.project_model.path or self.dataset_model.path) is None:
            self._window.setWindowTitle("CardioRules[*]")
        else:
            self._window.setWindowTitle(f"{path.name.replace('[*]', '[*][*]')}[*] – CardioRules")
        self._window.setWindowModified(self.project_model.is_modified)

    def _connect_signals(self) -> None:
        window, commands = self._window, self.project_commands
        self.patient_tab.model_opened.connect(lambda: window.show_tab(self.patient_tab))
        window.tabs.currentChanged.connect(self._update_toolbar_visibility)
        self.result_tab.result_shown.connect(self._update_toolbar_visibility)
        self.dataset_model.opened.connect(self._on_file_opened)
        self.study_controller.finished.connect(self._show_result_when_ready)
        self.study_controller.runs_finished.connect(self.result_tab.export_actions.write_logs)
        self.study_controller.message_posted.connect(window.toast.show_message)
        self.study_controller.replay_differed.connect(partial(show_replay_differences, window))
        self.result_tab.warning_banner.fix_applied.connect(self.study_controller.start_study)
        self.study_controller.questions_raised.connect(
            lambda sheet, start: QuestionsDialog(window, self.dataset_model, sheet, start).open()
        )
        self.study_controller.started.connect(window.error_banner.hide)
        self.result_tab.restore_requested.connect(commands.saved_study_controller.restore_entry)
        self.project_model.changed.connect(self._update_title)
        commands.message_posted.connect(window.toast.show_message)
        commands.project_controller.opened.connect(self._on_project_opened)
        commands.saved_study_controller.rerun_finished.connect(self._show_result_when_ready)
        commands.restore_started.connect(window.recovery_banner.hide)

    def _add_menu_actions(self) -> None:
        menus = self._window.menus
        menus.remove_placeholders()
        menus.add_file_actions(self.project_commands.save_actions)
        menus.add_file_actions(self.result_tab.export_actions.all_actions)
        undo_action = CommandAction(
            self._window,
            "&Undo the last change",
            self.dataset_model.undo_change,
            shortcut="Ctrl+Z",
            get_disabled_reason=lambda: (
                None if self.dataset_model.can_undo else "Nothing has been changed."
            ),
        )
        redo_action = CommandAction(
            self._window,
            "&Redo the change",
            self.dataset_model.redo_change,
            get_disabled_reason=lambda: (
                None if self.dataset_model.can_redo else "Nothing has been undone."
            ),
        )
        redo_action.setShortcuts([QKeySequence("Ctrl+Shift+Z"), QKeySequence("Ctrl+Y")])
        for history_action in (undo_action, redo_action):
            history_action.update_enabled()
            self.dataset_model.changed.connect(history_action.update_enabled)
            menus.edit_menu.addAction(history_action)

        menus.data_menu.addAction(self.project_commands.reload_action)
        self.mining_tab.data_panel.preprocessing_actions.add_to_menu(menus.data_menu)

        menus.study_menu.addActions(self.mining_tab.study_panel.study_actions)
        menus.study_menu.addSeparator()
        menus.study_menu.addActions(self.project_commands.study_actions)
        menus.study_menu.addSeparator()
        menus.study_menu.addMenu(self.mining_tab.study_panel.recipe_menu)
        cancel_action = CommandAction(
            self._window,
            "&Cancel",
            self._window.progress_indicator.cancel_task,
            shortcut="Esc",
            get_disabled_reason=lambda: (
                None if self.task_runner.visible_task else "Nothing is running."
            ),
        )
        cancel_action.update_enabled()
        self.task_runner.changed.connect(cancel_action.update_enabled)
        menus.study_menu.addAction(cancel_action)
