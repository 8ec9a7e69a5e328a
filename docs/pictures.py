"""Retakes the pictures in docs/images from the bundled samples: python docs/pictures.py"""

import os
import tempfile
import time
from pathlib import Path

os.environ["QT_QPA_PLATFORM"] = "offscreen"

from PIL import Image
from PySide6.QtCore import QEvent, QSettings
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication, QComboBox, QWidget

from cardiorules.resources import get_samples_directory
from cardiorules_app.gui.main_window import MainWindow
from cardiorules_app.gui.theme import get_theme

IMAGES = Path(__file__).parent / "images"
SIZE = (1366, 768)
PATIENT = {
    "Age": "61",
    "Sex": "male",
    "Chest pain": "asymptomatic",
    "Resting ECG": "normal",
    "Exercise angina": "yes",
    "ST slope": "flat",
    "Vessels on fluoroscopy": "1",
    "Thallium scan": "reversible defect",
}
# Longer than any of the window's own delays before it starts a task.
IDLE_ROUND_COUNT, PAUSE_SECONDS = 50, 0.01


def wait_until_idle(window: MainWindow) -> None:
    idle_ticks = 0
    while idle_ticks < IDLE_ROUND_COUNT:
        QApplication.processEvents()
        QApplication.sendPostedEvents(None, QEvent.Type.DeferredDelete)
        time.sleep(PAUSE_SECONDS)
        idle_ticks = idle_ticks + 1 if window.task_runner.is_idle else 0
    if window.error_banner.isVisible():
        raise SystemExit(window.error_banner.message_label.text())


def save_picture(window: MainWindow, name: str, dialog: QWidget | None = None) -> None:
    wait_until_idle(window)
    if focused := window.focusWidget():
        focused.clearFocus()
    path = IMAGES / f"{name}.png"
    (dialog or window).grab().save(str(path))
    with Image.open(path) as picture:
        quantized = picture.convert("RGB").quantize(256, Image.Quantize.MAXCOVERAGE)
    quantized.save(path, optimize=True)


def enter_patient(window: MainWindow) -> None:
    """Enter those of the synthetic patient's values that the model asks for."""
    for name, editor in window.workspace.patient_tab.form.editors.items():
        if name in PATIENT and isinstance(editor, QComboBox):
            editor.setCurrentText(PATIENT[name])
            editor.activated.emit(editor.currentIndex())
        elif name in PATIENT:
            QTest.keyClicks(editor, PATIENT[name])


def save_pictures() -> None:
    window = MainWindow()
    get_theme().set_color_scheme("Light")
    window.resize(*SIZE)
    window.show()
    window.workspace.open_path(get_samples_directory() / "cleveland.arff")
    save_picture(window, "data-mining")

    window.workspace.study_controller.start_study()
    wait_until_idle(window)
    overview = window.workspace.result_tab.overview
    overview.select_rule(overview.view.top_rules[0].rule_index)
    save_picture(window, "result")
    window.workspace.result_tab.show_page("Rules")
    save_picture(window, "rules")
    window.workspace.result_tab.show_page("Validation")
    save_picture(window, "validation")

    window.show_tab(window.workspace.patient_tab)
    wait_until_idle(window)
    enter_patient(window)
    save_picture(window, "patient")

    window.workspace.settings_model.set_options(method="score")
    window.workspace.study_controller.start_study()
    save_picture(window, "score")

    window.workspace.result_tab.side_by_side_action.trigger()
    dialog = QApplication.activeModalWidget()
    save_picture(window, "side-by-side", dialog)
    dialog.close()

    window.workspace.settings_model.set_options(method="thesis")
    window.workspace.study_controller.start_study()
    save_picture(window, "thesis")
    window.workspace.study_controller.start_comparison()
    save_picture(window, "comparison")
    window.close()


if __name__ == "__main__":
    IMAGES.mkdir(exist_ok=True)
    application = QApplication([])
    with tempfile.TemporaryDirectory() as settings:
        QSettings.setPath(QSettings.Format.IniFormat, QSettings.Scope.UserScope, settings)
        save_pictures()
