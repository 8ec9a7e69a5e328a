"""The main window, which loads its workspace after the first paint and forwards requests to it."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from PySide6.QtCore import QMimeData, Qt, QTimer, SignalInstance
from PySide6.QtGui import QCloseEvent, QDragEnterEvent, QDropEvent, QPaintEvent

from cardiorules_app.gui.preferences import Preferences
from cardiorules_app.gui.widgets.file_dialogs import choose_data_file
from cardiorules_app.gui.window_frame import WindowFrame
from cardiorules_app.gui.workspace_loader import WorkspaceLoader

if TYPE_CHECKING:
    from cardiorules_app.gui.workspace import Workspace

WorkspaceRequest = Callable[["Workspace"], object]


class MainWindow(WindowFrame):
    def __init__(self) -> None:
        super().__init__()
        self._is_close_confirmed = False
        self._pending_request: WorkspaceRequest | None = None
        self.setAcceptDrops(True)
        self.loader = WorkspaceLoader(self, self._iter_build_steps())
        self.loader.finished.connect(self._on_workspace_loaded)
        self.loader.failed.connect(self.task_runner.failed)
        self.loader.failed.connect(self.unsetCursor)

        menus = self.menus
        for signal in (self.start_screen.browse_requested, menus.browse_file_requested):
            signal.connect(self.browse_for_file)
        for signal in (self.start_screen.file_selected, menus.path_selected):
            signal.connect(self.open_path)
        self._forward_signal(
            menus.browse_projects_requested, lambda w: w.project_commands.browse_projects()
        )
        self._forward_signal(
            menus.unsaved_work_requested, lambda w: w.project_commands.show_unsaved_work()
        )
        self._forward_signal(
            menus.browse_models_requested, lambda w: w.patient_tab.open_action.trigger()
        )
        self._forward_signal(menus.browse_logs_requested, lambda w: w.browse_logs())
        self.recovery_banner.restore_requested.connect(self._restore_work)

    @property
    def workspace(self) -> Workspace:
        """The workspace. Reading this blocks until it has been built."""
        if not self.loader.is_finished:
            self.loader.finish()
        return self._workspace

    def browse_for_file(self) -> None:
        if path := choose_data_file(self, "Open file", include_projects=True):
            self.open_path(path)

    def open_path(self, path: Path) -> None:
        self._submit_request(lambda workspace: workspace.open_path(path))

    def _restore_work(self, path: Path) -> None:
        self._submit_request(lambda workspace: workspace.project_commands.restore_work(path))

    def _forward_signal(self, signal: SignalInstance, request: WorkspaceRequest) -> None:
        signal.connect(lambda: self._submit_request(request))

    def _submit_request(self, request: WorkspaceRequest) -> None:
        """Call `request` as soon as the workspace has loaded, unless a later one replaces it."""
        if self.loader.is_finished:
            request(self._workspace)
        else:
            self._pending_request = request
            self.setCursor(Qt.CursorShape.BusyCursor)
            self.loader.start()

    def _iter_build_steps(self) -> Iterator[None]:
        from cardiorules_app.gui.workspace import Workspace

        self._workspace = Workspace(self)
        yield
        yield from self._workspace.iter_build_steps()

    def _on_workspace_loaded(self) -> None:
        self.unsetCursor()
        self.recovery_banner.load_description(self.task_runner)
        if (request := self._pending_request) is not None:
            # A request may run a dialog's event loop, which must not re-enter the loader.
            QTimer.singleShot(0, self, lambda: request(self._workspace))

    def paintEvent(self, event: QPaintEvent) -> None:
        # Importing competes for the GIL, so it starts once the first frame has been flushed.
        if not self.loader.is_finished:
            QTimer.singleShot(0, self, self.loader.start)

    def dragEnterEvent(self, event: QDragEnterEvent) -> None:
        if _get_dropped_path(event.mimeData()):
            event.acceptProposedAction()

    def dropEvent(self, event: QDropEvent) -> None:
        if path := _get_dropped_path(event.mimeData()):
            event.acceptProposedAction()
            self.open_path(path)

    def closeEvent(self, event: QCloseEvent) -> None:
        def confirm_close() -> None:
            self._is_close_confirmed = True
            # Closing again is needed only if this was called later, by a dialog.
            QTimer.singleShot(0, self, self.close)

        if not self.loader.is_finished:
            self.loader.cancel()
            self._is_close_confirmed = True
        if not self._is_close_confirmed:
            self._workspace.project_commands.confirm_close_now(confirm_close)
        event.setAccepted(self._is_close_confirmed)
        if self._is_close_confirmed:
            Preferences().geometry = self.saveGeometry()
            self.task_runner.close()
            if self.loader.is_finished:
                self._workspace.project_model.stop_autosave()


def _get_dropped_path(mime_data: QMimeData) -> Path | None:
    urls = mime_data.urls()
    return Path(urls[0].toLocalFile()) if len(urls) == 1 and urls[0].isLocalFile() else None
