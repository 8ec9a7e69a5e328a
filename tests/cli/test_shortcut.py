import configparser
import shlex
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from types import SimpleNamespace

import pytest

from cardiorules_app import desktop_icon
from cardiorules_app.desktop_icon import add_desktop_icon


@pytest.mark.skipif(sys.platform != "linux", reason="reads a Linux desktop entry")
def test_add_desktop_icon_launches_current_installation(tmp_path, monkeypatch):
    monkeypatch.setattr("pyshortcuts.linux.get_homedir", lambda public: str(tmp_path))
    shortcut_path = add_desktop_icon()
    assert shortcut_path == tmp_path / "Desktop" / "CardioRules.desktop"
    parser = configparser.ConfigParser()
    parser.read(shortcut_path)
    entry = parser["Desktop Entry"]
    assert Path(entry["Icon"]).name == "cardiorules.svg"
    output = subprocess.check_output([*shlex.split(entry["Exec"]), "--version"], text=True)
    assert output.startswith("CardioRules ")


def test_com_is_initialized_on_each_thread_that_adds_the_icon_on_windows(monkeypatch):
    thread_state = threading.local()

    def initialize_com():
        thread_state.is_initialized = True

    def make_shortcut(script, **options):
        assert getattr(thread_state, "is_initialized", False), "CoInitialize has not been called"
        assert Path(options["executable"]).name == "pythonw.exe"
        return SimpleNamespace(desktop_dir="Desktop", target="CardioRules.lnk")

    monkeypatch.setitem(sys.modules, "pythoncom", SimpleNamespace(CoInitialize=initialize_com))
    monkeypatch.setitem(sys.modules, "pyshortcuts", SimpleNamespace(make_shortcut=make_shortcut))
    monkeypatch.setattr(
        desktop_icon, "sys", SimpleNamespace(platform="win32", executable=sys.executable)
    )
    for _ in range(2):
        with ThreadPoolExecutor(1) as new_thread:
            assert new_thread.submit(add_desktop_icon).result().name == "CardioRules.lnk"
