"""Rendering of a `Document` as an A4 PDF."""

from __future__ import annotations

import io
from collections.abc import Iterable, Iterator
from typing import Any
from xml.sax.saxutils import escape

from reportlab import platypus, rl_config
from reportlab.lib.enums import TA_RIGHT
from reportlab.lib.styles import ParagraphStyle
from reportlab.pdfgen.canvas import Canvas
from reportlab.platypus import CondPageBreak, Flowable, KeepTogether, Paragraph, Spacer

from cardiorules.progress import Progress
from cardiorules.reporting.charts.base import Chart
from cardiorules.reporting.charts.palette import LIGHT_PALETTE
from cardiorules.reporting.export.document import Command, Document, PrintedBlock, Subheading
from cardiorules.reporting.export.page_layout import (
    BOLD_FONT,
    CELL_FONT_SIZE,
    CELL_PADDING,
    MARGIN,
    MONOSPACED_FONT,
    PAGE_SIZE,
    REGULAR_FONT,
    TEXT_HEIGHT,
    TEXT_WIDTH,
    TablePart,
    compute_image_size,
    register_fonts,
    split_table,
)
from cardiorules.reporting.export.right_to_left import convert_to_visual_order

# ASCII85 encodes each image in pure Python, and makes the file a quarter larger.
rl_config.useA85 = 0

_FRAME_PADDING = 6
_MIN_SPACE_AFTER_HEADING = 120
_MIN_SPACE_AFTER_SUBHEADING = 50
_MAX_PAIRED_CHART_INCHES = 4.8
_CHART_GAP = 12


def _make_style(
    font: str, size: float, color: Any = LIGHT_PALETTE.text, **options: Any
) -> ParagraphStyle:
    return ParagraphStyle(
        "", fontName=font, fontSize=size, leading=1.35 * size, textColor=color, **options
    )


_TITLE = _make_style(BOLD_FONT, 16, spaceAfter=4)
_HEADING = _make_style(BOLD_FONT, 12, spaceBefore=14, spaceAfter=5)
_SUBHEADING = _make_style(BOLD_FONT, 9.5, color=LIGHT_PALETTE.accent, spaceBefore=5, spaceAfter=2)
_COMMAND = _make_style(MONOSPACED_FONT, 7.5, spaceAfter=6, leftIndent=10)
_BODY = _make_style(REGULAR_FONT, 9, spaceAfter=5)
_CAPTION = _make_style(BOLD_FONT, 9, spaceBefore=6, spaceAfter=3)
_NOTE = _make_style(REGULAR_FONT, 7.5, spaceBefore=3, color=LIGHT_PALETTE.muted)
_CELL_STYLES = {
    (font, align_right): _make_style(
        font, CELL_FONT_SIZE, **({"alignment": TA_RIGHT} if align_right else {})
    )
    for font in (REGULAR_FONT, BOLD_FONT)
    for align_right in (False, True)
}
_GRID: list[Any] = [
    ("FONT", (0, 0), (-1, -1), REGULAR_FONT),
    ("VALIGN", (0, 0), (-1, 0), "BOTTOM"),
    ("VALIGN", (0, 1), (-1, -1), "TOP"),
    ("LINEBELOW", (0, 0), (-1, -1), 0.3, LIGHT_PALETTE.grid),
    ("LINEABOVE", (0, 0), (-1, 0), 0.6, LIGHT_PALETTE.text),
    ("LINEBELOW", (0, 0), (-1, 0), 0.6, LIGHT_PALETTE.text),
    *((f"{side}PADDING", (0, 0), (-1, -1), CELL_PADDING) for side in ("LEFT", "RIGHT")),
    *((f"{side}PADDING", (0, 0), (-1, -1), 2) for side in ("TOP", "BOTTOM")),
]
_PAIR_GRID: list[Any] = [
    ("FONT", (0, 0), (-1, -1), REGULAR_FONT),
    ("VALIGN", (0, 0), (-1, -1), "TOP"),
    ("LEFTPADDING", (0, 0), (-1, -1), 0),
    ("RIGHTPADDING", (0, 0), (-1, -1), _CHART_GAP),
]


def render_pdf(document: Document, progress: Progress) -> bytes:
    register_fonts()
    story: list[Flowable] = [
        _make_paragraph(document.title, _TITLE),
        _make_paragraph(document.subtitle, _NOTE),
    ]
    for section in document.sections:
        heading: list[Flowable] = [_make_paragraph(section.title, _HEADING)]
        groups = _iter_flowables(document.iter_blocks(section, progress))
        if section.is_single_page:
            items = (item for flowables, _ in groups for item in flowables)
            story += [*heading, *(item for item in items if not isinstance(item, CondPageBreak))]
            story = [platypus.KeepInFrame(TEXT_WIDTH, TEXT_HEIGHT, story, mode="shrink")]
            continue
        story.append(
            platypus.PageBreak() if section.starts_page else CondPageBreak(_MIN_SPACE_AFTER_HEADING)
        )
        for flowables, keep_together in groups:
            group = [*heading, *flowables]
            story += [KeepTogether(group)] if keep_together else group
            heading = []

    def draw_page_number(canvas: Canvas, _: object) -> None:
        progress.raise_if_cancelled()
        canvas.setFont(REGULAR_FONT, CELL_FONT_SIZE)
        canvas.drawCentredString(PAGE_SIZE[0] / 2, MARGIN / 2, str(canvas.getPageNumber()))

    content = io.BytesIO()
    margins: dict[str, Any] = {
        f"{side}Margin": MARGIN - _FRAME_PADDING for side in ("left", "right", "top", "bottom")
    }
    platypus.SimpleDocTemplate(
        content,
        pagesize=PAGE_SIZE,
        title=document.title,
        author="",
        creator="CardioRules",
        **margins,
    ).build(story, onFirstPage=draw_page_number, onLaterPages=draw_page_number)
    return content.getvalue()


def _make_paragraph(text: str, style: ParagraphStyle) -> Paragraph:
    """Escape `text`, which ReportLab parses as markup, and preserve its leading spaces."""
    indent = len(text) - len(text.lstrip())
    return Paragraph("&nbsp;" * 3 * indent + escape(convert_to_visual_order(text[indent:])), style)


def _iter_flowables(blocks: Iterable[PrintedBlock]) -> Iterator[tuple[list[Flowable], bool]]:
    """Yield each group of flowables, and whether it must stay on one page."""
    charts: list[Chart] = []
    for block in blocks:
        is_small = isinstance(block, Chart) and block.size[0] <= _MAX_PAIRED_CHART_INCHES
        if charts and (len(charts) == 2 or not is_small):
            yield _make_chart_row(charts), True
            charts = []
        if isinstance(block, Subheading):
            yield (
                [CondPageBreak(_MIN_SPACE_AFTER_SUBHEADING), _make_paragraph(block, _SUBHEADING)],
                False,
            )
        elif isinstance(block, str):
            yield [_make_paragraph(block, _COMMAND if isinstance(block, Command) else _BODY)], False
        elif not isinstance(block, Chart):
            yield from map(_make_table, split_table(block))
        elif is_small:
            charts.append(block)
        else:
            yield _make_chart_row([block]), True
    if charts:
        yield _make_chart_row(charts), True


def _make_chart_row(charts: list[Chart]) -> list[Flowable]:
    """Return one chart, or several side by side."""
    width, cells = TEXT_WIDTH / len(charts), []
    for chart in charts:
        size = compute_image_size(chart, width - _CHART_GAP * (len(charts) > 1))
        image = platypus.Image(io.BytesIO(chart.render_image(".png")), *size, hAlign="LEFT")
        cells.append(_add_caption(chart.title, image, chart.note))
    if len(cells) == 1:
        return cells[0]
    return [platypus.Table([cells], [width] * len(cells), style=_PAIR_GRID)]


def _add_caption(title: str, content: Flowable, note: str) -> list[Flowable]:
    return [_make_paragraph(title, _CAPTION), content, _make_paragraph(note, _NOTE), Spacer(0, 6)]


def _make_table(part: TablePart) -> tuple[list[Flowable], bool]:
    cells = [
        [
            _make_paragraph(
                text, _CELL_STYLES[REGULAR_FONT if row_index else BOLD_FONT, is_numeric]
            )
            for text, is_numeric in zip(row, part.is_numeric, strict=True)
        ]
        for row_index, row in enumerate(part.rows)
    ]
    grid = platypus.LongTable(
        cells, part.widths, style=_GRID, repeatRows=1, splitInRow=40, hAlign="LEFT"
    )
    flowables = _add_caption(part.title, grid, part.note)
    if part.is_short:
        return flowables, True
    return [CondPageBreak(_MIN_SPACE_AFTER_HEADING / 1.5), *flowables], False
