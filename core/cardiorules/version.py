"""The version of the program, which logs and reports record."""

VERSION = "0.2.0"
"""Equal to `project.version` in pyproject.toml."""
