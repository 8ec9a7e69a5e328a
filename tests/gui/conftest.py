import logging
import shutil
from pathlib import Path

import pytest
from PySide6.QtCore import QSettings

from cardiorules.resources import get_samples_directory
from tests.gui.driver import WindowDriver
from tests.synthetic import make_patients


@pytest.fixture(autouse=True)
def isolated_settings(tmp_path_factory, monkeypatch):
    """Redirect the user's settings and documents directories to a temporary directory."""
    home = tmp_path_factory.mktemp("home")
    QSettings.setPath(QSettings.Format.IniFormat, QSettings.Scope.UserScope, str(home))
    monkeypatch.setattr("platformdirs.user_documents_path", lambda: home)


@pytest.fixture(autouse=True)
def empty_clipboard(qapp):
    """Clear the clipboard; Qt's offscreen platform crashes if it frees it after Python exits."""
    yield
    qapp.clipboard().clear()


@pytest.fixture
def driver(qtbot, monkeypatch, caplog):
    """Yield a driver of a visible window; fail if any record is logged at ERROR level or above."""
    driver = WindowDriver(qtbot, monkeypatch)
    yield driver
    driver.window.close()
    errors = [
        record.exc_text for record in caplog.get_records("call") if record.levelno >= logging.ERROR
    ]
    assert not errors, errors[0]


@pytest.fixture
def cohort_file(tmp_path):
    path = tmp_path / "cohort.csv"
    make_patients(300, missing_rate=0.02).to_csv(path, index=False)
    return path


@pytest.fixture
def lenses_file(tmp_path):
    return Path(shutil.copy(get_samples_directory() / "contact-lenses.arff", tmp_path))
