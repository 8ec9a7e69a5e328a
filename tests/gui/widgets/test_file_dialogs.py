import os
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path

import pytest
from PySide6.QtCore import QSettings
from PySide6.QtWidgets import QFileDialog

from cardiorules_app.gui.preferences import Preferences
from cardiorules_app.gui.widgets import file_dialogs

NOBODY_UID = 65534


@contextmanager
def deny_access(directory):
    """Make `directory` unreadable. Root ignores permissions, so it takes another user ID too."""
    is_root = os.getuid() == 0
    directory.chmod(0)
    if is_root:
        os.setresuid(NOBODY_UID, NOBODY_UID, 0)
    try:
        yield
    finally:
        if is_root:
            os.setresuid(0, 0, 0)
        directory.chmod(0o755)


@pytest.fixture
def public_home(monkeypatch):
    """Yield a home directory that every user can read, unlike pytest's temporary directories."""
    with tempfile.TemporaryDirectory() as name:
        Path(name).chmod(0o755)
        monkeypatch.setenv("HOME", name)
        QSettings.setPath(QSettings.Format.IniFormat, QSettings.Scope.UserScope, name)
        yield Path(name)


@pytest.mark.skipif(sys.platform != "linux", reason="changes the user ID with `setresuid`")
@pytest.mark.parametrize("denied_name", ["share", "share/ward"])
def test_choosers_open_at_home_if_the_last_directory_is_unreadable(
    public_home, monkeypatch, denied_name
):
    def list_initial_paths():
        paths = []
        for name in ("getOpenFileName", "getSaveFileName"):
            monkeypatch.setattr(QFileDialog, name, lambda *a, **_: (paths.append(a[2]), ""))
        monkeypatch.setattr(QFileDialog, "getExistingDirectory", lambda *a: paths.append(a[2]))
        file_dialogs.choose_open_path(None, "Open", "")
        file_dialogs.choose_save_path(None, "Save", "rules", {".csv": "CSV"})
        file_dialogs.choose_directory(None, "Choose")
        return list(map(Path, paths))

    (ward := public_home / "share" / "ward").mkdir(parents=True)
    Preferences().last_directory = ward
    assert list_initial_paths() == [ward, ward / "rules.csv", ward]
    with deny_access(public_home / denied_name):
        assert list_initial_paths() == [public_home, public_home / "rules.csv", public_home]
