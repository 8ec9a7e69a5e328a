"""GUI start-up, with diagnostics for a missing display or library."""

from __future__ import annotations

import gc
import os
import sys
import threading
from pathlib import Path
from typing import TYPE_CHECKING

from cardiorules.errors import UserError

if TYPE_CHECKING:
    from PySide6.QtWidgets import QApplication

_CLI_HINT = "“cardiorules mine FILE” works without a window."
_INSTALL_HINT = (
    "On Debian or Ubuntu, run: sudo apt install libgl1 libegl1 libglib2.0-0 libfontconfig1 "
    "libdbus-1-3 libxkbcommon0 libxkbcommon-x11-0 libxcb-cursor0 libxcb-icccm4 libxcb-keysyms1 "
    "libxcb-shape0"
)
# Each of the many calls from Qt into Python can wait one switch interval for the GIL.
_SWITCH_INTERVAL_SECONDS = 0.0001


def open_window(path: Path | None) -> int:
    """Show the main window, run the event loop and return the exit status."""
    # Objects created during start-up live as long as the window, so they are frozen, not collected.
    gc.disable()
    try:
        application = _create_application()
    except UserError:
        gc.enable()
        raise
    sys.setswitchinterval(_SWITCH_INTERVAL_SECONDS)

    from cardiorules.precompilation import precompile_if_cache_is_empty
    from cardiorules_app.gui.garbage_collection import GarbageCollectionPolicy
    from cardiorules_app.gui.main_window import MainWindow
    from cardiorules_app.gui.warm_up import WarmUp

    window = MainWindow()
    window.task_runner.ui_priority.add_import_checkpoint()
    policy = GarbageCollectionPolicy(application, window.task_runner.ui_priority.yield_to_ui)
    window.loader.finished.connect(policy.start)
    window.loader.finished.connect(WarmUp(window.task_runner).start)
    window.restore_and_show()
    precompile_if_cache_is_empty()
    if path is not None:
        window.open_path(path)
    status = application.exec()
    if threading.active_count() > 1:
        # JIT compilation cannot be interrupted and may crash during interpreter shutdown.
        os._exit(status)
    return status


def _create_application() -> QApplication:
    display_variables = ("DISPLAY", "WAYLAND_DISPLAY", "QT_QPA_PLATFORM")
    if sys.platform == "linux" and not any(os.environ.get(name) for name in display_variables):
        raise UserError(
            f"There is no display to show the window on. Start it from a desktop. {_CLI_HINT}"
        )
    try:
        from PySide6.QtCore import QMessageLogContext, QtMsgType, qInstallMessageHandler
        from PySide6.QtWidgets import QApplication
    except ImportError as error:
        raise UserError(f"The window needs a missing library ({error}). {_INSTALL_HINT}") from error

    def handle_qt_message(message_type: QtMsgType, _: QMessageLogContext, __: str) -> None:
        # Qt aborts the process after a fatal message, so no exception could reach the caller.
        if message_type == QtMsgType.QtFatalMsg:
            cause = "The window cannot open: the display does not answer, or a library is missing."
            print(cause, _CLI_HINT, _INSTALL_HINT, file=sys.stderr, flush=True)
            os._exit(2)

    qInstallMessageHandler(handle_qt_message)
    application = QApplication(["cardiorules"])
    qInstallMessageHandler(None)
    application.setApplicationName("CardioRules")
    application.setDesktopFileName("cardiorules")
    return application
