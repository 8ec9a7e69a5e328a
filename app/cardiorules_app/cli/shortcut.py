"""The `shortcut` command."""

import click

from cardiorules_app.cli.console import write_stderr
from cardiorules_app.desktop_icon import add_desktop_icon


@click.command()
def shortcut() -> None:
    """Put an icon that opens the window on the desktop."""
    write_stderr(f"Saved {add_desktop_icon()}")
