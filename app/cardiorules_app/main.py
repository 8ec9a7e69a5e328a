"""The `cardiorules` entry point, which opens the window or runs a command."""

from __future__ import annotations

import os
import signal
import sys
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from cardiorules.errors import Cancelled, UserError
from cardiorules_app.cli.commands import COMMANDS
from cardiorules_app.cli.console import (
    EXIT_INTERRUPTED,
    EXIT_USER_ERROR,
    configure_console,
    discard_stdout,
    write_stderr,
)
from cardiorules_app.startup import optimize_startup


def main(arguments: Sequence[str] | None = None) -> int:
    """Run the program with `arguments` (default: `sys.argv[1:]`) and return the exit status."""
    arguments = list(sys.argv[1:] if arguments is None else arguments)
    optimize_startup()
    configure_console()
    try:
        if _should_open_window(arguments):
            from cardiorules_app.gui.launch import open_window

            return open_window(Path(arguments[0]) if arguments else None)
        return _run_command(arguments)
    except UserError as error:
        write_stderr(str(error))
        return EXIT_USER_ERROR
    except MemoryError:
        write_stderr("There is not enough memory for this study. Use fewer rows, columns or runs.")
        return EXIT_USER_ERROR
    except (KeyboardInterrupt, Cancelled):
        write_stderr("Stopped.")
        return EXIT_INTERRUPTED
    except BrokenPipeError:
        # The reading process, such as `head`, closed the pipe.
        discard_stdout()
    return 0


def _run_command(arguments: list[str]) -> int:
    if arguments[0] in ("mine", "compare"):
        from cardiorules.precompilation import precompile_if_cache_is_empty

        precompile_if_cache_is_empty()

    import click

    from cardiorules_app.cli.group import command_group

    try:
        with _handle_sigterm(), command_group.make_context("cardiorules", arguments) as context:
            command_group.invoke(context)
    except click.exceptions.Exit as exit_request:
        return exit_request.exit_code
    except click.ClickException as error:
        raise UserError(error.format_message()) from error
    return 0


@contextmanager
def _handle_sigterm() -> Iterator[None]:
    """Treat SIGTERM as SIGINT, so that temporary files and child processes are removed."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    previous_handler = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, previous_handler)


def _should_open_window(arguments: list[str]) -> bool:
    """Return whether `arguments` is empty or a single file path.

    A single argument that has no suffix and does not exist is treated as a mistyped command.
    """
    if len(arguments) != 1:
        return not arguments
    (argument,) = arguments
    is_file = bool(Path(argument).suffix) or os.path.lexists(argument)
    return is_file and argument not in COMMANDS and not argument.startswith("-")
