"""The content of a report, independent of its output format."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

from cardiorules.progress import Progress
from cardiorules.reporting.charts.base import Chart
from cardiorules.reporting.charts.tree_chart import build_tree_chart
from cardiorules.reporting.charts.tree_layout import ROOT, DrawableTree
from cardiorules.reporting.export.instructions import remove_instructions
from cardiorules.reporting.pages.base import Block, Page, Placement, WindowHint
from cardiorules.reporting.tables.base import Table

MAX_PAGED_TABLE_ROWS = 500
"""The row limit of a table in PDF and Word."""
MAX_BODY_TABLE_LINES = 45

_MAX_ROOT_BRANCHES = 45
_CHARACTERS_PER_CELL_LINE = 48

PrintedBlock = str | Table | Chart


class Subheading(str):
    """A heading within a section."""

    __slots__ = ()


class Command(str):
    """A command line, printed verbatim in a monospaced font."""

    __slots__ = ()


@dataclass(frozen=True)
class Section:
    title: str
    blocks: tuple[PrintedBlock, ...]
    starts_page: bool = False
    is_single_page: bool = False
    """Whether the PDF scales the section, with the title above it, down to one page."""


@dataclass(frozen=True)
class Document:
    title: str
    subtitle: str
    sections: tuple[Section, ...]

    def iter_blocks(self, section: Section, progress: Progress) -> Iterator[PrintedBlock]:
        """Yield the blocks of `section`, reporting its share of the document to `progress`."""
        subtask = progress.create_subtask(1 / len(self.sections))
        for number, block in enumerate(section.blocks, 1):
            yield block
            subtask.report(number / len(section.blocks))


def arrange_sections(summary: Page, pages: Sequence[Page]) -> tuple[Section, ...]:
    """Return the summary, the body and the appendices, with tables and figures numbered.

    A long table of the body moves to an appendix, and leaves a cross-reference.
    """
    body_numbers, appendix_numbers = _CaptionNumbers(""), _CaptionNumbers("A")
    blocks = tuple(map(body_numbers.add_number, _iter_printed_blocks(summary.blocks)))
    body = [Section(summary.title, blocks, is_single_page=True)]
    appendices: list[Section] = []
    for page in pages:
        if page.placement is not Placement.BODY:
            continue
        kept: list[PrintedBlock] = []
        moved: list[PrintedBlock] = []
        for block in _iter_printed_blocks(page.blocks):
            if isinstance(block, Table) and is_long_table(block):
                moved.append(appendix_numbers.add_number(block))
                label = appendix_numbers.format_label("Table")
                kept.append(f"{block.title}: see {label} in the appendix.")
            else:
                kept.append(body_numbers.add_number(block))
        body.append(Section(page.title, tuple(kept), starts_page=len(body) == 1))
        appendices.append(Section(f"{page.title}, in full", tuple(moved)))
    for page in pages:
        if page.placement is Placement.APPENDIX:
            blocks = tuple(map(appendix_numbers.add_number, _iter_printed_blocks(page.blocks)))
            appendices.append(Section(page.title, blocks))
    return (
        *(section for section in body if section.blocks),
        *(
            Section(f"Appendix {number}. {section.title}", section.blocks, starts_page=number == 1)
            for number, section in enumerate((item for item in appendices if item.blocks), 1)
        ),
    )


def count_row_lines(row: Sequence[str]) -> int:
    """Estimate how many printed lines the table `row` takes."""
    return max(1, math.ceil(max(map(len, row)) / _CHARACTERS_PER_CELL_LINE))


def is_long_table(table: Table) -> bool:
    return (
        len(table) > MAX_BODY_TABLE_LINES
        or sum(map(count_row_lines, table.iter_rows())) > MAX_BODY_TABLE_LINES
    )


class _CaptionNumbers:
    def __init__(self, prefix: str) -> None:
        self._prefix = prefix
        self._counts: Counter[str] = Counter()

    def format_label(self, noun: str) -> str:
        """Return the label of the latest table or figure, such as "Table A2"."""
        return f"{noun} {self._prefix}{self._counts[noun]}"

    def add_number(self, block: PrintedBlock) -> PrintedBlock:
        if isinstance(block, str):
            return block
        noun = "Table" if isinstance(block, Table) else "Figure"
        self._counts[noun] += 1
        return replace(block, title=f"{self.format_label(noun)}. {block.title}")


def _iter_printed_blocks(blocks: Iterable[Block]) -> Iterator[PrintedBlock]:
    """Yield `blocks` in static form, without instructions for the window."""
    for block in blocks:
        if isinstance(block, Subheading | Command):
            yield block
        elif isinstance(block, str):
            if not isinstance(block, WindowHint) and (text := remove_instructions(block)):
                yield text
        elif isinstance(block, DrawableTree):
            yield _convert_tree(block)
        elif isinstance(block, Table):
            table = block.drop_detail_columns().truncate_for_print()
            yield replace(table, note=remove_instructions(table.note))
        else:
            yield replace(block, note=remove_instructions(block.note))


def _convert_tree(tree: DrawableTree) -> Chart | str:
    if (branches := len(tree.get_children(ROOT))) <= _MAX_ROOT_BRANCHES:
        return build_tree_chart(tree)
    return f"{tree.title}: its first split has {branches:,} branches, too many to draw on a page."
