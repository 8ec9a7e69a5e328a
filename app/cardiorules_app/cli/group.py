"""The command group. Command modules are imported lazily to keep GUI start-up fast."""

from __future__ import annotations

from difflib import get_close_matches
from importlib import import_module

import click

from cardiorules.errors import UserError
from cardiorules.version import VERSION
from cardiorules_app.cli.commands import COMMANDS


class _LazyGroup(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl([(name, entry.summary) for name, entry in COMMANDS.items()])

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command:
        if cmd_name not in COMMANDS:
            matches = get_close_matches(cmd_name, COMMANDS, n=1)
            hint = (
                f"Did you mean {matches[0]}?" if matches else f"Choose from {', '.join(COMMANDS)}."
            )
            raise UserError(f"There is no command named “{cmd_name}”. {hint}")
        module = import_module(f"cardiorules_app.cli.{COMMANDS[cmd_name].module_name}")
        command: click.Command = getattr(module, cmd_name)
        return command


@click.group(
    cls=_LazyGroup,
    subcommand_metavar="[FILE] | COMMAND [ARGS]...",
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
@click.version_option(VERSION, message="CardioRules %(version)s")
def command_group() -> None:
    """Readable rules for coronary events, with evidence of how they hold on unseen patients.

    With no command it opens the window, and FILE in it if one is named.
    """
