"""The list of commands, which start-up and `--help` need without importing any of them."""

from typing import NamedTuple


class CommandEntry(NamedTuple):
    module_name: str
    summary: str


COMMANDS = {
    "describe": CommandEntry("describe", "Show a file's attributes, counts by class and notices."),
    "mine": CommandEntry("studies", "Run one study, and print what its log holds."),
    "compare": CommandEntry("studies", "Compare the criteria, or methods, on the same ten splits."),
    "sweep": CommandEntry("studies", "Try several costs of a missed event on the same splits."),
    "replay": CommandEntry("studies", "Run a logged study again, and check its numbers."),
    "predict": CommandEntry("predict", "Give each row's risk, class and rule, as CSV."),
    "validate": CommandEntry("validate", "Test a saved model on patients whose outcome is known."),
    "shortcut": CommandEntry("shortcut", "Put an icon that opens the window on the desktop."),
}
