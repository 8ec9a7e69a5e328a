"""Errors and interruptions: the main window reports them and preserves its state."""

import errno
import os
import shutil
import threading
from pathlib import Path
from types import SimpleNamespace

import pytest
from PySide6.QtCore import QMimeData, QPointF, Qt, QUrl
from PySide6.QtGui import QDropEvent
from PySide6.QtWidgets import QLabel

from cardiorules.resources import SAMPLES
from cardiorules.study.runner import run_study
from cardiorules_app.gui.controllers import study as study_module
from cardiorules_app.gui.preferences import Preferences
from cardiorules_app.gui.theme import DARK_COLORS, get_theme


class BlockedStudy:
    """A replacement for `run_study` that blocks until `release` is set."""

    def __init__(self):
        self.release, self.ended, self.calls = threading.Event(), threading.Event(), []

    def __call__(self, data, config, progress):
        self.calls.append(progress)
        try:
            self.release.wait(60)
            return run_study(data, config, progress)
        finally:
            self.ended.set()


@pytest.fixture
def blocked_study(driver, cohort_file, monkeypatch, qtbot):
    study = BlockedStudy()
    monkeypatch.setattr(study_module, "run_study", study)
    driver.open_file(cohort_file)
    driver.click_button("Start", wait=False)
    qtbot.waitUntil(lambda: bool(study.calls))
    yield study
    study.release.set()
    study.ended.wait(60)


def test_second_start_is_ignored_while_running(driver, blocked_study):
    driver.workspace.mining_tab.study_panel.start_button.click()
    driver.find_action("Start").trigger()
    assert "running" in driver.workspace.mining_tab.study_panel.start_button.toolTip()
    blocked_study.release.set()
    driver.wait_until_idle()
    assert len(blocked_study.calls) == len(driver.workspace.history.entries) == 1


def test_cancel_returns_to_idle_immediately(driver, blocked_study, qtbot):
    qtbot.waitUntil(driver.window.progress_indicator.isVisible)
    driver.click_button("Cancel")
    assert blocked_study.calls[0].stop_flag[0] and not driver.window.progress_indicator.isVisible()
    blocked_study.release.set()
    driver.click_button("Start")
    assert len(driver.workspace.history.entries) == 1


def test_study_completes_after_opening_another_file(driver, blocked_study, lenses_file, qtbot):
    with qtbot.waitSignal(driver.workspace.dataset_model.opened, timeout=60_000):
        driver.window.open_path(lenses_file)
    blocked_study.release.set()
    driver.wait_until_idle()
    assert (
        driver.workspace.mining_tab.isVisible()
        and driver.workspace.dataset_model.path == lenses_file
    )
    assert driver.result.prepared.data.source.path.name == "cohort.csv"
    assert "cohort.csv" in driver.message


def test_closing_window_cancels_study(driver, blocked_study):
    assert driver.window.close()
    assert blocked_study.calls[0].stop_flag[0]


@pytest.mark.parametrize("content", [None, b"@relation cut\n@attribute a {x", b"\0\1\2\3" * 50])
def test_invalid_file_shows_error_and_preserves_state(driver, cohort_file, content):
    driver.open_file(cohort_file)
    driver.click_button("Start")
    prepared, result = driver.workspace.dataset_model.prepared, driver.result
    invalid_file = cohort_file.with_name("bad.arff")
    if content is not None:
        invalid_file.write_bytes(content)
    driver.open_file(invalid_file)
    assert "bad.arff" in driver.message
    assert driver.workspace.dataset_model.prepared is prepared and driver.result is result
    assert Preferences().recent_files == [cohort_file]


@pytest.mark.parametrize(
    ("rows", "expected_text"), [("", "no rows"), ("1,x\n2,x\n", "only one value")]
)
def test_unusable_data_opens_and_fails_on_start(driver, tmp_path, rows, expected_text):
    path = tmp_path / "thin.arff"
    path.write_text(f"@relation r\n@attribute a numeric\n@attribute c {{x,y}}\n@data\n{rows}")
    driver.open_file(path)
    assert not driver.message
    driver.click_button("Start")
    assert expected_text in driver.message


def test_failed_log_write_offers_another_directory(driver, lenses_file, tmp_path):
    removed_directory = tmp_path / "memory stick"
    removed_directory.mkdir()
    driver.open_file(shutil.copy(lenses_file, removed_directory))
    shutil.rmtree(removed_directory)
    driver.select_item("Method", "Thesis")
    driver.click_button("Run 10 times")
    assert len(driver.result.runs) == 10 and "memory stick" in driver.message
    driver.stub_file_dialogs(tmp_path)
    driver.click_button("Choose a folder…")
    assert len(list(tmp_path.glob("*.log"))) == 11 and not driver.window.error_banner.isVisible()


@pytest.mark.parametrize(
    ("error_code", "expected_text"),
    [
        (errno.ENOSPC, "full"),
        (errno.EROFS, "cannot be written"),
        (errno.EACCES, "cannot be written"),
    ],
)
def test_failed_save_shows_reason_and_leaves_no_partial_file(
    driver, cohort_file, monkeypatch, error_code, expected_text
):
    original_replace = Path.replace

    def replace_or_raise(path, target):
        # The autosave runs on a timer and writes to another directory, which must not fail.
        if Path(target).parent != cohort_file.parent:
            return original_replace(path, target)
        raise OSError(error_code, os.strerror(error_code))

    driver.open_file(cohort_file)
    driver.select_item("Method", "Risk score")
    driver.click_button("Start")
    driver.click_button("Save to Log")
    directory, result = cohort_file.parent, driver.result
    before = {path: path.read_bytes() for path in directory.iterdir()}
    monkeypatch.setattr(Path, "replace", replace_or_raise)
    driver.stub_file_dialogs(directory / "new")
    for action_text in ("Save to Log", "Save score card…", "Export to Excel…", "Save model…"):
        driver.trigger_action(action_text)
        assert expected_text in driver.message
        driver.click_button("Dismiss", driver.window.error_banner)
    assert {path: path.read_bytes() for path in directory.iterdir()} == before
    assert driver.result is result


@pytest.mark.parametrize("removed", [False, True])
def test_study_uses_loaded_data_after_file_changes(driver, cohort_file, removed):
    driver.open_file(cohort_file)
    driver.click_button("Start")
    headline = driver.workspace.result_tab.headline_label.text()
    lines = cohort_file.read_bytes().splitlines(keepends=True)
    cohort_file.write_bytes(b"".join(lines[:100]))
    if removed:
        cohort_file.unlink()
    driver.trigger_action("Start")
    assert len(driver.workspace.history.entries) == 2
    assert driver.workspace.result_tab.headline_label.text() == headline
    driver.click_button("Save to Log")
    driver.open_file(next(cohort_file.parent.glob("*.log")))
    assert driver.window.error_banner.isVisible() and "cohort.csv" in driver.message


def test_desktop_icon_action_creates_shortcut(driver, tmp_path, monkeypatch):
    shortcut = SimpleNamespace(desktop_dir=tmp_path, target="CardioRules.desktop")
    monkeypatch.setattr("pyshortcuts.make_shortcut", lambda *_, **__: shortcut)
    driver.trigger_action("Add a desktop icon")
    assert str(tmp_path / shortcut.target) in driver.message


def test_start_screen_shows_licences_and_opens_sample(driver):
    screen = driver.window.start_screen
    text = " ".join(label.text() for label in screen.findChildren(QLabel))
    assert all(sample.licence in text and sample.source[:-1] in text for sample in SAMPLES)
    driver.click_button(f"Open the sample {SAMPLES[0].title}")
    assert "303 patients" in driver.workspace.mining_tab.data_panel.summary_label.text()


def test_dropped_file_is_opened(driver, cohort_file):
    content = QMimeData()
    content.setUrls([QUrl.fromLocalFile(cohort_file)])
    no_modifiers = (Qt.MouseButton.NoButton, Qt.KeyboardModifier.NoModifier)
    driver.window.dropEvent(QDropEvent(QPointF(), Qt.DropAction.CopyAction, content, *no_modifiers))
    driver.wait_until_idle()
    assert driver.workspace.dataset_model.path == cohort_file


def test_invalid_config_change_is_reverted_and_valid_one_is_undoable(driver, cohort_file):
    driver.open_file(cohort_file)
    dataset_model = driver.workspace.dataset_model
    driver.select_item("Outcome", "smoker")
    dataset_model.update_config(lambda config: config.with_removed("smoker"))
    driver.wait_until_idle()
    assert "smoker" in driver.message and not dataset_model.data_config.remove
    driver.trigger_action("Undo the last change")
    assert dataset_model.prepared.data_config.class_ == "event"


def test_dark_theme_applies_to_tree_canvas(driver, cohort_file):
    driver.open_file(cohort_file)
    driver.click_button("Start")
    driver.trigger_action("Dark")
    assert get_theme().is_dark and Preferences().theme == "Dark"
    image = driver.overview.tree_view.canvas.viewport().grab().toImage()
    assert image.pixelColor(1, 1).name() == DARK_COLORS.surface
