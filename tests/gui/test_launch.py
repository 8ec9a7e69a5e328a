import json
import os
import subprocess
import sys

import pytest
from PySide6.QtCore import Qt
from PySide6.QtWidgets import QDialog

from cardiorules.errors import UserError
from cardiorules.resources import SAMPLES
from cardiorules_app.gui.launch import open_window
from cardiorules_app.gui.preferences import Preferences
from tests.gui.driver import TIMEOUT_MS, WindowDriver

FIRST_PAINT_SCRIPT = """
import json, os, sys
from PySide6.QtCore import QSettings
from PySide6.QtWidgets import QPushButton
from cardiorules_app.gui.main_window import MainWindow
from cardiorules_app.main import main

def print_state(window, event):
    captions = [button.text() for button in window.findChildren(QPushButton) if button.isVisible()]
    print(json.dumps([captions, list(sys.modules)]), flush=True)
    os._exit(0)

directory = os.environ["SETTINGS_DIRECTORY"]
QSettings.setPath(QSettings.Format.IniFormat, QSettings.Scope.UserScope, directory)
MainWindow.paintEvent = print_state
main([])
"""


@pytest.fixture
def early_driver(qtbot, monkeypatch):
    """Return the driver of a visible window whose workspace has not loaded."""
    return WindowDriver(qtbot, monkeypatch, load_workspace=False)


@pytest.fixture
def unsaved_work(driver, cohort_file):
    driver.open_file(cohort_file)
    driver.select_item("Method", "Thesis")
    driver.window.close()


def run_python(script, **environment):
    return subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, env=os.environ | environment
    )


@pytest.mark.skipif(sys.platform != "linux", reason="Other systems always have a display")
def test_missing_display_raises_user_error(monkeypatch):
    for name in ("DISPLAY", "WAYLAND_DISPLAY", "QT_QPA_PLATFORM"):
        monkeypatch.delenv(name, raising=False)
    with pytest.raises(UserError, match=r"no display.*cardiorules mine"):
        open_window(None)


def test_missing_qt_library_error_gives_install_command(monkeypatch):
    monkeypatch.setitem(sys.modules, "PySide6.QtWidgets", None)
    with pytest.raises(UserError, match="apt install"):
        open_window(None)


def test_unloadable_platform_plugin_exits_with_message():
    script = "from cardiorules_app.gui.launch import open_window; open_window(None)"
    process = run_python(script, QT_QPA_PLATFORM="absent")
    assert process.returncode == 2 and "cannot open" in process.stderr


def test_workspace_import_skips_slow_libraries():
    process = run_python(
        "import sys, cardiorules_app.gui.workspace;"
        "print(*{'numba', 'pandas', 'scipy', 'sklearn', 'matplotlib', 'jinja2'} & set(sys.modules))"
    )
    assert (process.returncode, process.stdout.strip()) == (0, "")


def test_first_paint_shows_start_screen_without_importing_engine(unsaved_work, cohort_file):
    settings_directory = Preferences().recovery_directory.parents[1]
    process = run_python(FIRST_PAINT_SCRIPT, SETTINGS_DIRECTORY=str(settings_directory))
    assert process.returncode == 0, process.stderr
    captions, modules = map(set, json.loads(process.stdout))
    assert {"Open file", "Open", "Restore", cohort_file.name} <= captions
    heavy_libraries = {"numpy", "pandas", "numba", "scipy", "pyarrow", "matplotlib", "msgspec"}
    assert not modules & {*heavy_libraries, "click", "cardiorules_app.gui.workspace"}


def test_sample_clicked_before_workspace_loads_is_opened(early_driver):
    early_driver.click_button(f"Open the sample {SAMPLES[1].title}", wait=False)
    early_driver.click_button(f"Open the sample {SAMPLES[0].title}", wait=False)
    assert not early_driver.window.loader.is_finished
    early_driver.qtbot.waitUntil(
        lambda: SAMPLES[0].file_name in early_driver.window.windowTitle(), timeout=TIMEOUT_MS
    )
    assert early_driver.workspace.mining_tab.isVisible()
    assert early_driver.window.cursor().shape() == Qt.CursorShape.ArrowCursor


def test_restore_clicked_before_workspace_loads_restores_work(unsaved_work, early_driver):
    early_driver.click_button("Restore", wait=False)
    assert not early_driver.window.loader.is_finished
    early_driver.qtbot.waitUntil(early_driver.window.isWindowModified, timeout=TIMEOUT_MS)
    early_driver.wait_until_idle()
    assert not early_driver.window.recovery_banner.isVisible()
    assert early_driver.workspace.settings_model.method.name == "thesis"


def test_menu_action_triggered_before_workspace_loads_opens_its_dialog(early_driver):
    early_driver.find_action("Unsaved work…").trigger()
    assert not early_driver.window.loader.is_finished
    early_driver.qtbot.waitUntil(
        lambda: bool(early_driver.window.findChildren(QDialog)), timeout=TIMEOUT_MS
    )
    assert early_driver.get_dialog().windowTitle() == "Unsaved work"


def test_tab_selected_before_workspace_loads_stays_selected(early_driver):
    early_driver.find_action("Patient").trigger()
    early_driver.qtbot.waitUntil(lambda: early_driver.window.loader.is_finished, timeout=TIMEOUT_MS)
    assert early_driver.workspace.patient_tab.isVisible()


def test_window_closes_before_workspace_loads(early_driver):
    assert early_driver.window.close() and Preferences().geometry


def test_failed_engine_import_is_reported(early_driver, monkeypatch):
    monkeypatch.setitem(sys.modules, "cardiorules_app.gui.workspace", None)
    early_driver.qtbot.waitUntil(lambda: "Install it again" in early_driver.message)
