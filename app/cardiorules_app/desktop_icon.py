"""Desktop and applications-menu shortcut that launches this installation."""

from __future__ import annotations

import sys
from pathlib import Path

from cardiorules.errors import UserError
from cardiorules.resources import get_resource_path


def add_desktop_icon() -> Path:
    from pyshortcuts import make_shortcut

    if sys.platform == "win32":
        # The window calls this on a new thread each time, and COM is initialized per thread.
        import pythoncom

        pythoncom.CoInitialize()
    suffix = {"win32": "ico", "darwin": "icns"}.get(sys.platform, "svg")
    # pythonw opens no console. pyshortcuts quotes the path on Windows, and nowhere else.
    pythonw_path = str(Path(sys.executable).with_name("pythonw.exe"))
    try:
        shortcut = make_shortcut(
            "-m cardiorules_app",
            name="CardioRules",
            description="Readable rules for coronary events",
            icon=str(get_resource_path(f"icons/cardiorules.{suffix}")),
            executable=pythonw_path if suffix == "ico" else f'"{sys.executable}"',
            terminal=False,
        )
    except OSError as error:
        raise UserError(f"The desktop icon could not be made: {error}.") from error
    return Path(shortcut.desktop_dir, shortcut.target)
