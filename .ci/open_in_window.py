"""Launches the installed window with FILE, as `cardiorules FILE` does, and checks that it opens.

With a data file it also presses Start. Usage: python open_in_window.py FILE
"""

import os
import sys

from PySide6.QtCore import QTimer

from cardiorules_app.gui.main_window import MainWindow
from cardiorules_app.main import main

POLL_INTERVAL_MS = 50
TIMEOUT_MS = 300_000


def exit_with_message(status: int, message: str) -> None:
    print(message, flush=True)
    os._exit(status)


def check_window(window: MainWindow, started: list[bool]) -> None:
    if not (window.loader.is_finished and window.task_runner.is_idle):
        return
    workspace = window.workspace
    if (entry := workspace.history.current_entry) is not None:
        exit_with_message(0, f"The window shows: {entry.name}")
    elif text := workspace.patient_tab.model_label.text():
        exit_with_message(0, f"The window shows: {text}")
    elif workspace.dataset_model.prepared is not None and not started:
        started.append(True)
        workspace.study_controller.start_study()


def show_and_watch(window: MainWindow, show=MainWindow.restore_and_show) -> None:
    started, timer = [], QTimer(window)
    window.task_runner.failed.connect(lambda message: exit_with_message(1, message))
    timer.timeout.connect(lambda: check_window(window, started))
    timer.start(POLL_INTERVAL_MS)
    QTimer.singleShot(TIMEOUT_MS, lambda: exit_with_message(1, "The window gave no result."))
    show(window)


MainWindow.restore_and_show = show_and_watch
main(sys.argv[1:])
sys.exit("The window closed without a result.")
