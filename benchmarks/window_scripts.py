"""Scripts that use the window through its buttons, menus and fields.

    python -m benchmarks.window_scripts SCRIPT FILE [OPTIONS AS JSON]

prints one line of JSON for each step. The options are those that have a list in the study panel.
"""

import json
import sys
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

from PySide6.QtCore import QSettings, Qt
from PySide6.QtWidgets import (
    QAbstractButton,
    QComboBox,
    QLineEdit,
    QSlider,
    QTabBar,
    QTableView,
    QWidget,
)

from benchmarks.window_driver import (
    ScriptRunner,
    Step,
    Steps,
    click_button,
    find_action,
    find_dialog,
    find_widget,
    list_widgets,
    select_item,
    set_dialog_path,
    trigger_action,
)
from cardiorules_app.gui import main_window
from cardiorules_app.gui.main_window import MainWindow
from cardiorules_app.main import main as start_cardiorules

Script = Callable[[QWidget, Path, Path], Steps]
"""Takes the window, the data file and an empty output directory."""

_EXPORTS = (
    ("save the log", "Save logs in another folder…", ""),
    ("save the report as PDF", "Save report…", "report.pdf"),
    ("save the report as Word", "Save report…", "report.docx"),
    ("save the report as HTML", "Save report…", "report.html"),
    ("export to Excel", "Export to Excel…", "report.xlsx"),
    ("save the calculator", "Save calculator…", "calculator.html"),
    ("save the model", "Save model…", "model.json"),
)
_MAX_PATIENT_FIELDS = 10


def run_first_study(window: QWidget, data_path: Path, _: Path) -> Steps:
    set_dialog_path(data_path)
    yield click_button("open", window, "Open file")
    yield from _iter_study_steps(window, "study")


def run_warm_study(window: QWidget, data_path: Path, output_directory: Path) -> Steps:
    yield from run_first_study(window, data_path, output_directory)
    for _ in range(5):
        yield trigger_action("study again", window, "Start")
    yield from _iter_patient_steps(window)


def run_all_features(window: QWidget, data_path: Path, output_directory: Path) -> Steps:
    set_dialog_path(data_path)
    yield click_button("open", window, "Open file")
    yield from _iter_data_steps(window)
    yield from _iter_option_steps(window, json.loads(sys.argv[3]) if sys.argv[3:] else {})
    yield from _iter_study_steps(window, "study")
    yield Step("autosave", lambda: None, waits_for_timers=True)
    yield from _iter_result_steps(window)
    for name, text, file_name in _EXPORTS:
        if find_action(window, text).isEnabled():
            set_dialog_path(output_directory / file_name)
            yield trigger_action(name, window, text)
    yield trigger_action("open the model", window, "Open model…")
    yield from _iter_patient_steps(window)
    yield from _iter_validation_steps(window, data_path)
    yield from _iter_regression_steps(window)
    yield from _iter_project_steps(window, output_directory / "project.cardiorules")


def _iter_tab_steps(prefix: str, tab_bar: QTabBar) -> Steps:
    """Show every tab of `tab_bar`, ending with the first."""
    for index in (*range(1, tab_bar.count()), 0):
        yield Step(f"{prefix} {tab_bar.tabText(index)}", partial(tab_bar.setCurrentIndex, index))


def _iter_data_steps(window: QWidget) -> Steps:
    yield from _iter_tab_steps("data page", find_widget(window, QTabBar, "Views of the data"))
    grid = find_widget(window, QTableView, "Attributes")
    yield Step("attribute chart", partial(grid.selectRow, 1), waits_for_timers=True)
    yield click_button("remove an attribute", window, "Remove")
    yield trigger_action("undo and redo", window, "Undo the last change")
    yield trigger_action("undo and redo", window, "Redo the change")
    yield trigger_action("undo and redo", window, "Undo the last change")


def _iter_option_steps(window: QWidget, options: dict[str, str]) -> Steps:
    from cardiorules.study.options import OPTIONS

    for name, value in options.items():
        option = OPTIONS[name]
        yield select_item("set an option", window, option.title, option.choices[value].title)


def _iter_study_steps(window: QWidget, name: str) -> Steps:
    """Press Start, and accept the default answers if the window asks questions."""
    yield click_button(name, window, "Start")
    if (dialog := find_dialog(window)) is not None:
        yield click_button(name, dialog, "Start")


def _iter_rule_steps(window: QWidget) -> Steps:
    for patient_button in list_widgets(window, QAbstractButton, "Patients…"):
        for grid in list_widgets(patient_button.parentWidget(), QTableView):
            header, order = grid.horizontalHeader(), Qt.SortOrder.AscendingOrder
            yield Step("select a rule", partial(grid.selectRow, grid.model().rowCount() - 1))
            yield Step("sort the rules", partial(header.setSortIndicator, 1, order))
            yield Step("list its patients", patient_button.click)
            yield Step("list its patients", find_dialog(window).close)


def _iter_result_steps(window: QWidget) -> Steps:
    if list_widgets(window, QAbstractButton, "Branches"):
        yield trigger_action("unfold all", window, "Unfold all")
        yield click_button("fit the tree", window, "Fit")
    for slider in list_widgets(window, QSlider)[:1]:
        yield Step("move the threshold", partial(slider.setValue, 30), waits_for_timers=True)
    for step in _iter_tab_steps("page", find_widget(window, QTabBar, "Pages of the result")):
        yield step
        yield from _iter_rule_steps(window)


def _iter_patient_steps(window: QWidget) -> Steps:
    yield trigger_action("patient form", window, "Patient")
    for edit in list_widgets(window, QLineEdit)[:_MAX_PATIENT_FIELDS]:
        yield Step("patient update", partial(edit.insert, "60"))


def _iter_validation_steps(window: QWidget, data_path: Path) -> Steps:
    set_dialog_path(data_path)
    yield click_button("validate on a file", window, "Validate on a file…")
    dialog = find_dialog(window)
    for step in _iter_tab_steps("", find_widget(dialog, QTabBar)):
        yield step._replace(name="pages of the validation")
    yield click_button("pages of the validation", dialog, "Close")


def _iter_regression_steps(window: QWidget) -> Steps:
    """Run Cox or logistic regression as a second study, and compare the two."""
    yield trigger_action("show a tab", window, "Data Mining")
    method = "cox" if list_widgets(window, QComboBox, "Horizon") else "logistic"
    yield from _iter_option_steps(window, {"method": method})
    for step in _iter_study_steps(window, "regression"):
        yield step._replace(allows_error=True)
    name = "pages of the regression"
    if not list_widgets(window, QTabBar, "Pages of the result"):
        # Regression refuses a table with many classes or labels.
        yield from _iter_option_steps(window, {"method": "compact"})
        yield from _iter_study_steps(window, name := "second study")
    for step in _iter_tab_steps("", find_widget(window, QTabBar, "Pages of the result")):
        yield step._replace(name=name)
    yield click_button("side by side", window, "Side by side…")
    dialog = find_dialog(window)
    for step in _iter_tab_steps("", find_widget(dialog, QTabBar)):
        yield step._replace(name="side by side")
    yield Step("side by side", dialog.close)


def _iter_project_steps(window: QWidget, project_path: Path) -> Steps:
    set_dialog_path(project_path)
    yield trigger_action("save the project", window, "Save project")
    yield trigger_action("open the project", window, "Open project…")
    yield select_item("restore a study", window, "Earlier results", "1.")


SCRIPTS: dict[str, Script] = {
    "first_result": run_first_study,
    "warm_study": run_warm_study,
    "tour": run_all_features,
}


def main() -> None:
    with tempfile.TemporaryDirectory() as directory:

        def create_scripted_window() -> MainWindow:
            window = MainWindow()
            ScriptRunner(window, SCRIPTS[sys.argv[1]](window, Path(sys.argv[2]), Path(directory)))
            return window

        main_window.MainWindow = create_scripted_window
        QSettings.setPath(QSettings.Format.IniFormat, QSettings.Scope.UserScope, directory)
        start_cardiorules([])


if __name__ == "__main__":
    main()
