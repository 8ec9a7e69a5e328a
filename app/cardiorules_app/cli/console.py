"""Console output: results go to stdout and all other messages to stderr."""

from __future__ import annotations

import codecs
import errno
import io
import os
import sys
from collections.abc import Iterable

from cardiorules.errors import UserError

EXIT_USER_ERROR = 2
EXIT_INTERRUPTED = 130

_ASCII_REPLACEMENTS = str.maketrans(
    {"≤": "<=", "≥": ">=", "⇒": "=>", "∞": "inf", "×": "x", "÷": "/", "±": "+/-", "²": "^2"}
    | {"–": "-", "−": "-", "“": '"', "”": '"', "’": "'", "…": "...", "·": "*", "\u2003": "  "}
)
_ERROR_HANDLER_NAME = "cardiorules-spell-out"


def configure_console() -> None:
    """Make stdout and stderr replace unencodable symbols with ASCII, such as "<=" for "≤"."""
    codecs.register_error(_ERROR_HANDLER_NAME, _replace_unencodable)
    # A program started with no console, as from a desktop icon, has no streams.
    sys.stdout, sys.stderr = sys.stdout or io.StringIO(), sys.stderr or io.StringIO()
    if isinstance(raw := getattr(sys.stdout, "buffer", None), io.FileIO):
        # An unbuffered stream ignores a partial write, which would truncate the output silently.
        sys.stdout = open(raw.fileno(), "w", encoding=sys.stdout.encoding, closefd=False)  # noqa: SIM115
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors=_ERROR_HANDLER_NAME)


def write_stdout(chunks: Iterable[str]) -> None:
    try:
        sys.stdout.writelines(chunks)
        sys.stdout.flush()
    except BrokenPipeError:
        raise
    except OSError as error:
        # Windows reports a pipe that its reader has closed as EINVAL.
        if sys.platform == "win32" and error.errno == errno.EINVAL:
            raise BrokenPipeError from error
        discard_stdout()
        raise UserError(f"The output could not be written: {error.strerror}.") from error


def discard_stdout() -> None:
    """Redirect stdout to the null device, so that Python does not retry a failed write at exit."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def write_stderr(message: str) -> None:
    print(message, file=sys.stderr, flush=True)


def _replace_unencodable(error: UnicodeError) -> tuple[str, int]:
    assert isinstance(error, UnicodeEncodeError)
    replacement = error.object[error.start : error.end].translate(_ASCII_REPLACEMENTS)
    return replacement.encode("ascii", "backslashreplace").decode(), error.end
