"""Notices about the data, shown in the GUI, the command's output and the log."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import TypeVar, cast

ConfigT = TypeVar("ConfigT")

_MAX_LISTED_ITEMS = 8


@dataclass(frozen=True)
class NoticeFix:
    """A labelled change to the data configuration that resolves a notice."""

    label: str
    method: Callable[..., object] = field(compare=False)
    """An unbound method of the configuration that returns a changed copy."""
    arguments: tuple[object, ...] = field(compare=False)

    def apply(self, config: ConfigT) -> ConfigT:
        return cast(ConfigT, self.method(config, *self.arguments))


@dataclass(frozen=True)
class ReadOptionsFix(NoticeFix):
    """A fix that applies to the `ReadOptions`, after which the file is read again."""


@dataclass(frozen=True)
class Notice:
    text: str
    """Names the column and the line or count. It goes into logs, so it holds no identifier."""
    column: str | None = None
    fixes: tuple[NoticeFix, ...] = ()
    is_serious: bool = False
    """Whether a study may mislead unless the user acts on it."""


def format_list(items: Sequence[str], conjunction: str = "and") -> str:
    """Join `items` with commas and `conjunction`, truncating a long list."""
    if len(items) > _MAX_LISTED_ITEMS + 1:
        items = [*items[:_MAX_LISTED_ITEMS], f"{len(items) - _MAX_LISTED_ITEMS:,} more"]
    return (
        f"{', '.join(items[:-1])} {conjunction} {items[-1]}" if len(items) > 1 else "".join(items)
    )


def format_quoted_list(names: Sequence[str], conjunction: str = "and") -> str:
    return format_list([f"“{name}”" for name in names], conjunction)


def format_count(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
