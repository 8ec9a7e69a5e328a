"""Projects in the window: saving, recovery, undo, and moved or changed data."""

import errno
import os
import random
import subprocess
import sys
import threading
from dataclasses import replace
from pathlib import Path

import msgspec
import pandas as pd
import pytest
from PySide6.QtWidgets import QLabel, QPlainTextEdit

from cardiorules.persistence.project_file import read_project
from cardiorules.preprocessing.steps.serialization import parse_step
from cardiorules.projects.studies import render_study_text
from cardiorules.reporting.export.json_output import serialize_result
from cardiorules_app.gui.preferences import Preferences
from cardiorules_app.gui.state.dataset import reload_file
from cardiorules_app.gui.state.recovery import RecoveryFile, list_unsaved_work
from tests.gui.driver import WindowDriver, read_table_columns
from tests.synthetic import make_patients

KILLED_SCRIPT = """
import os, signal, sys
from pathlib import Path
from PySide6.QtCore import QSettings
from PySide6.QtWidgets import QApplication
from cardiorules_app.gui.main_window import MainWindow

application = QApplication([])
QSettings.setPath(QSettings.Format.IniFormat, QSettings.Scope.UserScope, sys.argv[1])
window = MainWindow()
workspace = window.workspace

def start_study():
    workspace.settings_model.set_options(method="thesis", seed=7)
    workspace.study_controller.start_study()

def kill_process():
    print(workspace.history.current_entry.current_result.runs[0].predictions.correct, flush=True)
    os.kill(os.getpid(), getattr(signal, "SIGKILL", signal.SIGTERM))

workspace.dataset_model.opened.connect(start_study)
workspace.study_controller.started.connect(
    lambda: workspace.result_tab.result_shown.connect(kill_process)
)
window.task_runner.failed.connect(application.quit)
window.open_path(Path(sys.argv[2]))
application.exec()
"""


@pytest.fixture
def launch_window(qtbot, monkeypatch):
    return lambda: WindowDriver(qtbot, monkeypatch)


@pytest.fixture
def project_path(driver, cohort_file):
    """Save the project of `driver`, which has one removed column and one study."""
    driver.open_file(cohort_file)
    driver.workspace.dataset_model.update_config(lambda config: config.with_removed("sbp"))
    driver.wait_until_idle()
    driver.select_item("Method", "Thesis")
    driver.click_button("Start")
    path = cohort_file.with_name("work.cardiorules")
    driver.stub_file_dialogs(path)
    driver.trigger_action("Save project")
    return path


def get_dialog_text(driver):
    return " ".join(label.text() for label in driver.get_dialog().findChildren(QLabel))


def serialize_studies(driver):
    """Select each study in turn, and return its name, notes and JSON."""
    studies = []
    for entry in driver.workspace.history.entries:
        driver.select_item("Earlier results", entry.name)
        studies.append((entry.name, entry.notes, serialize_result(driver.result)))
    return studies


def test_reopened_project_has_same_studies_and_numbers(driver, project_path, launch_window):
    driver.workspace.settings_model.set_options(method="score", test="split", seed=5)
    driver.trigger_action("Start")
    driver.workspace.result_tab.threshold_control.threshold_changed.emit(0.45)
    driver.wait_until_idle()
    driver.trigger_action("Name and notes…")
    dialog = driver.get_dialog()
    dialog.findChild(QPlainTextEdit).setPlainText("Για το <b>άρθρο")
    driver.type_text("Name", "Bedside <i>score", dialog)
    driver.click_button("OK", dialog)
    assert driver.window.isWindowModified()
    driver.trigger_action("Save project")
    expected_studies, expected_options = (
        serialize_studies(driver),
        driver.workspace.settings_model.options,
    )
    assert expected_studies[0][:2] == ("Bedside <i>score", "Για το <b>άρθρο")
    assert driver.window.close() and not list_unsaved_work()

    reopened = launch_window()
    reopened.click_button(project_path.name)
    assert reopened.result.threshold_moved
    assert serialize_studies(reopened) == expected_studies
    assert reopened.window.workspace.settings_model.options == expected_options
    assert not reopened.window.isWindowModified()
    assert Preferences().recent_projects == [project_path]


def test_study_names_are_distinct(driver, project_path):
    driver.trigger_action("Start")
    second, first = driver.workspace.history.entries
    assert second.name != first.name
    driver.trigger_action("Name and notes…")
    driver.get_dialog().findChild(QPlainTextEdit).setPlainText("Discarded")
    driver.type_text("Name", " ", driver.get_dialog())
    driver.click_button("OK", driver.get_dialog())
    assert "Give the study a name" in get_dialog_text(driver) and not second.notes
    driver.click_button("Cancel", driver.get_dialog())
    with pytest.raises(ValueError, match="Another study"):
        driver.workspace.history.edit_entry(second, first.name, "")
    driver.trigger_action("Delete this study…")
    driver.click_button("Delete", driver.get_dialog())
    assert driver.workspace.history.entries == [first] and driver.result is first.current_result


def test_killed_process_loses_no_finished_study(cohort_file, launch_window):
    settings_directory = Preferences().recovery_directory.parents[1]
    process = subprocess.run(
        [sys.executable, "-c", KILLED_SCRIPT, settings_directory, cohort_file],
        capture_output=True,
        text=True,
        timeout=600,
    )
    assert process.returncode != 0 and process.stdout, process.stderr
    driver = launch_window()
    driver.wait_until_idle()
    assert "cohort.csv (1 study)" in driver.window.recovery_banner.accessibleName()
    driver.click_button("Restore")
    assert driver.result.config.validation.seed == 7
    assert driver.result.runs[0].predictions.correct == int(process.stdout)
    assert driver.window.isWindowModified()


def test_opening_another_file_keeps_work_and_resets_settings(driver, project_path, lenses_file):
    driver.trigger_action("Start")
    driver.open_file(lenses_file)
    assert not driver.workspace.history.entries and "Unsaved work" in driver.message
    assert driver.workspace.settings_model.requested_options == {}
    driver.trigger_action("Unsaved work…")
    driver.click_button("Restore", driver.get_dialog())
    assert len(driver.workspace.history.entries) == 2
    assert driver.workspace.settings_model.method.name == "thesis"
    assert driver.workspace.project_model.path == project_path
    driver.trigger_action("Save project")
    assert not list(Preferences().recovery_directory.iterdir())


def test_work_is_offered_after_quitting_but_not_while_open(driver, cohort_file, launch_window):
    driver.open_file(cohort_file)
    driver.select_item("Outcome", "smoker")
    assert driver.workspace.project_model.keep_unsaved_work() is None and not list_unsaved_work()
    assert driver.window.close()
    reopened = launch_window()
    reopened.click_button("Restore")
    assert reopened.window.workspace.dataset_model.data_config.class_ == "smoker"


def test_random_edits_undo_and_redo_exactly(driver, cohort_file):
    driver.open_file(cohort_file)
    model, generator = driver.workspace.dataset_model, random.Random(1)
    steps = [
        {"bands": "age", "limits": [50, 65]},
        {"fill": "sbp"},
        {"keep": "cholesterol", "at_least": 4},
        {"label": "sbp", "as": "Pressure", "unit": "mmHg"},
        {"fill": "absent column"},
    ]
    changes = [
        *(lambda config, step=step: config.with_steps(parse_step(step)) for step in steps),
        lambda config: config.with_removed("pain"),
        lambda config: config.with_restored("pain"),
        lambda config: config.with_class("smoker"),
        lambda config: config.with_class("event"),
        lambda config: config.with_step_removed(0) if config.steps else config,
    ]

    def get_state():
        driver.wait_until_idle()
        return model.data_config, model.prepared.table.fingerprint, model.data.source.options

    states, index = [get_state()], 0
    for operation in generator.choices(["edit", "read", "undo", "redo"], [6, 1, 3, 2], k=22):
        if operation in ("undo", "redo"):
            index = min(max(index + (1 if operation == "redo" else -1), 0), len(states) - 1)
            getattr(model, f"{operation}_change")()
            assert get_state() == states[index]
            continue
        if operation == "read":
            options = replace(model.data.source.options, missing=(str(100 + len(states)),))
            model.set_prepared_data(*reload_file(cohort_file, options, model.data_config, None))
        else:
            model.update_config(generator.choice(changes))
        if (state := get_state()) != states[index] or operation == "read":
            states, index = [*states[: index + 1], state], index + 1
    assert len(states) > 3
    # These calls do not wait for the preparation that the previous one started.
    for _ in states:
        model.undo_change()
    assert get_state() == states[0] and not driver.find_action("Undo the last change").isEnabled()
    for expected_state in states[1:]:
        driver.trigger_action("Redo the change")
        assert get_state() == expected_state
    assert not model.can_redo


def test_full_disk_leaves_earlier_project_unchanged(driver, project_path, monkeypatch):
    def write_half(path, content):
        with path.open("wb") as file:
            file.write(content[: len(content) // 2])
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    expected_files = {path: path.read_bytes() for path in project_path.parent.iterdir()}
    with monkeypatch.context() as patch:
        patch.setattr(Path, "write_bytes", write_half)
        driver.trigger_action("Start")
        assert "cannot be kept automatically" in driver.message
        driver.trigger_action("Save project")
        assert "the disk is full" in driver.message and driver.window.isWindowModified()
        assert not driver.window.close() and "cannot be kept" in get_dialog_text(driver)
        driver.click_button("Cancel", driver.get_dialog())
    assert {path: path.read_bytes() for path in project_path.parent.iterdir()} == expected_files


def test_save_never_replaces_another_writers_file(driver, project_path):
    project_path.write_text("saved by a colleague")
    driver.trigger_action("Save project")
    assert "saved from elsewhere" in driver.message
    assert project_path.read_text() == "saved by a colleague"


def test_moved_data_is_asked_for(driver, project_path, cohort_file, lenses_file, monkeypatch):
    # The short digest of this test's directory can match another test's, which has the same file.
    monkeypatch.setattr("cardiorules.persistence.data_location.find_directories", lambda _: [])
    expected = serialize_result(driver.result)["runs"]
    moved_path = cohort_file.rename(cohort_file.with_name("renamed.csv"))
    driver.open_file(project_path)
    assert "cohort.csv" in get_dialog_text(driver)
    assert "Tested on" in driver.workspace.result_tab.saved_study_view.log_view.toPlainText()
    driver.stub_file_dialogs(lenses_file)
    driver.click_button("Locate the file…", driver.get_dialog())
    assert "not the project’s data" in get_dialog_text(driver)
    driver.stub_file_dialogs(moved_path)
    driver.click_button("Locate the file…", driver.get_dialog())
    assert driver.workspace.dataset_model.data_config.remove == ("sbp",)
    assert driver.window.isWindowModified()
    driver.trigger_action("Result")
    assert serialize_result(driver.result)["runs"] == expected


def test_studies_of_a_reopened_project_are_shown_side_by_side(driver, project_path, cohort_file):
    driver.workspace.settings_model.set_options(method="c45")
    driver.trigger_action("Start")
    driver.trigger_action("Save project")
    driver.open_file(project_path)
    driver.click_button("Side by side…")
    performance = read_table_columns(driver.get_dialog().table_views[0])
    assert all(performance[side][0].endswith("%)") for side in "AB")
    driver.get_dialog().reject()

    cohort_file.unlink()
    driver.open_file(project_path)
    driver.get_dialog().reject()
    driver.click_button("Side by side…")
    log_views = driver.get_dialog().log_views
    assert all(view.isVisible() and "Tested on" in view.toPlainText() for view in log_views)
    assert ["C4.5 (J48)" in view.toPlainText() for view in log_views] == [False, True]


def test_changed_data_is_described_and_studies_run_again(driver, project_path, cohort_file):
    headline = driver.workspace.result_tab.headline_label.text()
    frame = pd.concat([pd.read_csv(cohort_file), make_patients(40, seed=1)])
    frame.assign(discharge_drug=frame["event"]).to_csv(cohort_file, index=False)
    driver.open_file(project_path)
    text, view = get_dialog_text(driver), driver.workspace.result_tab.saved_study_view
    assert "340 rows, 40 more" in text and "New columns: “discharge_drug”" in text
    assert view.isVisible() and view.summary_label.text().startswith(headline)
    driver.click_button("Run the studies again", driver.get_dialog())
    assert len(driver.result.cohort) == 340 and len(driver.workspace.history.entries) == 2
    assert not {"sbp", "discharge_drug"} & set(driver.result.cohort.predictors.column_names)
    assert not driver.find_action("Run again on the changed data").isEnabled()
    driver.workspace.history.set_current_entry(driver.workspace.history.entries[1])
    assert view.isVisible() and "Rows studied" in view.log_view.toPlainText()


def test_saving_renders_pending_log_in_background(driver, cohort_file, tmp_path, monkeypatch):
    driver.open_file(cohort_file)
    driver.trigger_action("Start")
    entry, render_threads = driver.workspace.history.current_entry, []
    entry.record = msgspec.structs.replace(entry.record, log="")

    def record_thread(result):
        render_threads.append(threading.current_thread())
        return render_study_text(result)

    monkeypatch.setattr("cardiorules_app.gui.state.history.render_study_text", record_thread)
    driver.stub_file_dialogs(path := tmp_path / "saved.cardiorules")
    driver.trigger_action("Save project")
    assert render_threads and threading.main_thread() not in render_threads
    assert "cohort.csv" in read_project(path).studies[0].log


def test_result_is_shown_only_after_its_background_autosave(driver, cohort_file, monkeypatch):
    driver.open_file(cohort_file)
    result_tab, observations = driver.workspace.result_tab, []
    write_project, is_shown = RecoveryFile.write_project, threading.Event()
    result_tab.result_shown.connect(lambda: result_tab.view_model and is_shown.set())

    def write_slowly(recovery_file, project):
        if project.studies and not observations:
            observations.append((threading.current_thread(), is_shown.wait(1)))
        write_project(recovery_file, project)

    monkeypatch.setattr(RecoveryFile, "write_project", write_slowly)
    driver.click_button("Start")
    ((thread, was_shown_before_write),) = observations
    assert thread is not threading.main_thread() and not was_shown_before_write
    assert is_shown.is_set()
