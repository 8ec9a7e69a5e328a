"""Quoting of a command line for POSIX and Windows shells."""

from __future__ import annotations

import os
import re
import shlex
from collections.abc import Sequence
from enum import Enum

_WINDOWS_SAFE_ARGUMENT = re.compile(r"[\w\-.:/+]+")


class Shell(Enum):
    POSIX = "macOS and Linux"
    CMD = "Windows Command Prompt"
    POWERSHELL = "Windows PowerShell"


DEFAULT_SHELL = Shell.CMD if os.name == "nt" else Shell.POSIX


def join_arguments(arguments: Sequence[str], shell: Shell = DEFAULT_SHELL) -> str:
    """Return the line from which `shell` passes `arguments[1:]` to the program `arguments[0]`."""
    if shell is Shell.POSIX:
        return shlex.join(arguments)
    program, *quoted = map(_quote_for_windows, arguments)
    # After the stop-parsing token, every version of PowerShell passes the line on verbatim.
    needs_token = shell is Shell.POWERSHELL and quoted != list(arguments[1:])
    return " ".join([program, *["--%"] * needs_token, *quoted])


def _quote_for_windows(argument: str) -> str:
    if _WINDOWS_SAFE_ARGUMENT.fullmatch(argument):
        return argument
    # cmd.exe ends quoting at \", which would expose < > & | to it. A doubled quote does not.
    escaped = re.sub(r'(\\+)(?="|\Z)', r"\1\1", argument).replace('"', '""')
    return f'"{escaped}"'
