"""Column width allocation and cell wrapping at separators, such as between rule conditions."""

from __future__ import annotations

import re
import sys
from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache
from itertools import accumulate, islice

from PySide6.QtCore import Qt
from PySide6.QtGui import QFont, QFontMetrics, QFontMetricsF, QTextLayout

TEXT_MARGIN = 8
# A sum of word widths can differ slightly from the width of the shaped line.
_WIDTH_TOLERANCE = 2
CELL_PADDING = 2 * TEXT_MARGIN + _WIDTH_TOLERANCE
_MAX_WIDTH = 340
_MAX_COMPACT_WIDTH = 170
_MIN_WRAPPED_WIDTH = 140
_MIN_WRAPPED_FRACTION = 0.38
_MAX_LINES_BEFORE_SCROLLING = 2.5
# More padding would separate the numbers of a narrow table from their labels.
_MAX_EXTRA_PADDING = 32
_MAX_SHAPED_LENGTH, _MAX_PAINTED_LENGTH = 250, 2000
_CACHE_SIZE, _FONT_CACHE_SIZE = 8192, 4


def compute_compact_widths(natural_widths: Sequence[int]) -> list[int]:
    """Return `natural_widths` capped at the compact maximum."""
    return [min(width, _MAX_COMPACT_WIDTH) for width in natural_widths]


def compute_column_widths(
    natural_widths: Sequence[int], wrapped_index: int | None, available_width: int
) -> list[int]:
    """Return the column widths; `wrapped_index` is the column whose text may wrap."""
    widths = [min(width, _MAX_WIDTH) for width in natural_widths]
    if sum(widths) > available_width:
        widths = compute_compact_widths(natural_widths)
    if wrapped_index is not None:
        other_widths = widths[:wrapped_index] + widths[wrapped_index + 1 :]
        widths[wrapped_index] = min(
            natural_widths[wrapped_index],
            _compute_wrapped_width(natural_widths[wrapped_index], other_widths, available_width),
        )
    extra = min(_MAX_EXTRA_PADDING, max(0, available_width - sum(widths)) // max(1, len(widths)))
    return [width + extra for width in widths]


def _compute_wrapped_width(
    natural_width: int, other_widths: list[int], available_width: int
) -> int:
    """Return the width available to the wrapped column.

    This is the width left by all other columns or, if that is too small, by the leading columns
    that remain fully visible.
    """
    if available_width - sum(other_widths) >= max(
        _MIN_WRAPPED_WIDTH, natural_width / _MAX_LINES_BEFORE_SCROLLING
    ):
        return available_width - sum(other_widths)
    min_width = max(_MIN_WRAPPED_WIDTH, int(_MIN_WRAPPED_FRACTION * available_width))
    remaining_widths = (
        available_width - used_width for used_width in accumulate(other_widths, initial=0)
    )
    return min((width for width in remaining_widths if width >= min_width), default=min_width)


def wrap_text(
    text: str,
    separators: Sequence[str],
    fits_width: Callable[[str], bool],
    max_line_count: int = sys.maxsize,
) -> list[str]:
    """Split `text` into lines, using a later separator only in segments that are still too wide.

    Lines after the first `max_line_count` are omitted.
    """
    if not separators or fits_width(text):
        return [text]
    lines: list[str] = []
    for segment in re.split(f" (?={re.escape(separators[0][1:])})", text):
        if lines and fits_width(joined := f"{lines[-1]} {segment}"):
            lines[-1] = joined
        elif len(lines) >= max_line_count:
            break
        else:
            lines += wrap_text(segment, separators[1:], fits_width, max_line_count - len(lines) + 1)
    return lines[:max_line_count]


class TextMeasurer:
    """Measures text in one font by summing cached word widths, as shaping a long rule is slow."""

    def __init__(self, font: QFont) -> None:
        self._font, self._metrics = font, QFontMetrics(font)
        self.line_height = self._metrics.height()
        self.fit_lines = lru_cache(_CACHE_SIZE)(self._fit_lines)
        metrics = QFontMetricsF(font)
        # Wrapping the method itself would make PySide load its signatures, which is slow.
        self._measure_word = lru_cache(_CACHE_SIZE)(lambda word: metrics.horizontalAdvance(word))

    def measure_width(self, text: str) -> int:
        """Return the width of `text`, which is exact unless it is too long for any column."""
        if len(text) <= _MAX_SHAPED_LENGTH:
            return self._metrics.horizontalAdvance(text)
        return self._sum_word_widths(text)

    def wrap_lines(
        self, text: str, separators: Sequence[str], width: int, max_line_count: int
    ) -> list[str]:
        """Split `text` at line breaks, then at `separators`, and then between words."""

        def fits_width(line: str) -> bool:
            return self._sum_word_widths(line) <= width - _WIDTH_TOLERANCE

        lines = (
            line
            for paragraph in text.splitlines() or [""]
            for segment in wrap_text(paragraph, separators, fits_width, max_line_count)
            for line in ([segment] if fits_width(segment) else self._break_line(segment, width))
        )
        return list(islice(lines, max_line_count))

    def _fit_lines(
        self, text: str, separators: tuple[str, ...], width: int, max_line_count: int
    ) -> tuple[str, ...]:
        """Return the lines to paint in a cell, with an ellipsis wherever text is omitted."""
        lines = [" ".join(text.splitlines())]
        if max_line_count > 1:
            lines = self.wrap_lines(text, separators, width, max_line_count + 1)
        if len(lines) > max_line_count:
            lines[-2:] = [f"{lines[-2]}…"]
        return tuple(
            self._metrics.elidedText(line[:_MAX_PAINTED_LENGTH], Qt.TextElideMode.ElideRight, width)
            for line in lines
        )

    def _break_line(self, text: str, width: int) -> Iterator[str]:
        """Yield the lines of `text` by Unicode's rules, which also cover scripts without spaces."""
        layout, code_units = QTextLayout(text, self._font), text.encode("utf-16-le", "replace")
        layout.beginLayout()
        while (line := layout.createLine()).isValid():
            line.setLineWidth(width)
            start, end = line.textStart(), line.textStart() + line.textLength()
            yield code_units[2 * start : 2 * end].decode("utf-16-le", "replace").rstrip()

    def _sum_word_widths(self, text: str) -> int:
        words = text.split(" ")
        spaces_width = self._measure_word(" ") * (len(words) - 1)
        return round(sum(map(self._measure_word, words)) + spaces_width)


@lru_cache(_FONT_CACHE_SIZE)
def get_text_measurer(font: QFont) -> TextMeasurer:
    return TextMeasurer(font)
