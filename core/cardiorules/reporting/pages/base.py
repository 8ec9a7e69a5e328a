"""The page type that the GUI, the log, the report and the workbook render."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from enum import Enum, auto
from functools import cached_property

from cardiorules.reporting.charts.base import Chart
from cardiorules.reporting.charts.tree_layout import DrawableTree
from cardiorules.reporting.tables.base import Table

Block = str | Table | Chart | DrawableTree
"""A `str` is one paragraph of plain text, never markup. The other types have their own titles."""


class Placement(Enum):
    """Where a report prints a page. It moves long tables to the appendix in any case."""

    BODY = auto()
    APPENDIX = auto()
    OMITTED = auto()


class WindowHint(str):
    """A paragraph that tells the user what to do next, which a report omits."""

    __slots__ = ()


class Restatement(str):
    """A paragraph that repeats the figures of a table or chart, which the window omits."""

    __slots__ = ()


@dataclass(frozen=True, eq=False)
class Page:
    title: str
    build_blocks: Callable[[], Iterable[Block]]
    """Called once, on first access to `blocks`."""
    include_in_log: bool = True
    """False for a page that describes the data, or only rearranges what a log already holds."""
    placement: Placement = Placement.BODY

    @cached_property
    def blocks(self) -> tuple[Block, ...]:
        return tuple(self.build_blocks())
