"""Rendering of pages as plain text, for logs and the terminal. Charts are omitted."""

from __future__ import annotations

import textwrap
from collections.abc import Iterable, Iterator
from itertools import chain, islice

from cardiorules.reporting.charts.tree_layout import ROOT, DrawableTree
from cardiorules.reporting.export.table_formats import escape_control_characters, iter_table_lines
from cardiorules.reporting.pages.base import Block, Page
from cardiorules.reporting.tables.base import Table

_CHUNK_LINE_COUNT = 500
_LINE_WIDTH = 100


def render_text(pages: Iterable[Page]) -> str:
    return "".join(iter_text_chunks(pages))


def iter_text_chunks(pages: Iterable[Page]) -> Iterator[str]:
    """Yield the text of `pages` in chunks, since joining a long text holds the GIL."""
    for index, page in enumerate(pages):
        title = escape_control_characters(page.title)
        yield "\n" * bool(index) + f"{title}\n{'=' * min(len(title), _LINE_WIDTH)}\n"
        for block in page.blocks:
            lines = _iter_block_lines(block)
            if batch := list(islice(lines, _CHUNK_LINE_COUNT)):
                yield "\n"
            while batch:
                yield "\n".join(batch) + "\n"
                batch = list(islice(lines, _CHUNK_LINE_COUNT))


def _iter_block_lines(block: Block) -> Iterator[str]:
    match block:
        case str():
            yield from filter(None, [_wrap_text(block)])
        case Table():
            table = block.truncate_for_print()
            yield from filter(None, [escape_control_characters(table.title)])
            yield from iter_table_lines(table)
            yield from filter(None, [_wrap_text(table.note)])
        case DrawableTree():
            yield from map(escape_control_characters, chain([block.title], _iter_tree_lines(block)))


def _wrap_text(text: str) -> str:
    return textwrap.fill(
        escape_control_characters(text), _LINE_WIDTH, break_long_words=False, break_on_hyphens=False
    )


def _iter_tree_lines(tree: DrawableTree) -> Iterator[str]:
    stack = [(ROOT, 0)]
    while stack:
        node, depth = stack.pop()
        label = tree.get_label(node)
        line = f"{'|   ' * depth}{label.title}: {label.branch}"
        yield f"{line}  ->  {label.outcome} ({label.detail})" if label.outcome else line
        stack += ((child, depth + 1) for child in reversed(tree.get_children(node)))
