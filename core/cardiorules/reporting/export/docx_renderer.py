"""Rendering of a `Document` as a Word file, with built-in heading styles and native tables."""

from __future__ import annotations

import io
import re
from datetime import UTC, datetime
from xml.sax.saxutils import escape

import docx
from docx.document import Document as WordDocument
from docx.enum.style import WD_STYLE_TYPE
from docx.enum.text import WD_ALIGN_PARAGRAPH
from docx.oxml import parse_xml
from docx.oxml.ns import nsdecls, qn
from docx.shared import Pt, RGBColor
from docx.text.paragraph import Paragraph

from cardiorules.progress import Progress
from cardiorules.reporting.charts.base import Chart
from cardiorules.reporting.charts.palette import LIGHT_PALETTE
from cardiorules.reporting.export.document import Command, Document, PrintedBlock, Subheading
from cardiorules.reporting.export.page_layout import (
    CELL_PADDING,
    MARGIN,
    PAGE_SIZE,
    TablePart,
    compute_image_size,
    split_table,
)
from cardiorules.reporting.export.right_to_left import isolate_runs

_NAMESPACE = nsdecls("w")
_TWIPS_PER_POINT = 20
_MAX_PROPERTY_LENGTH = 255
_INVALID_XML_CHARACTER = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")
# Style name: font size, space before and space after, in points, and whether it is a heading.
# Arial at 8 points is no wider than the font by which `split_table` measures cells.
_PARAGRAPH_STYLES = {
    "Normal": (9.5, 0, 5, False),
    "Title": (17, 0, 4, True),
    "Heading 1": (13, 12, 4, True),
    "Heading 2": (10, 6, 2, True),
    "Caption": (9, 6, 3, True),
    "Note": (8, 3, 8, False),
    "Command": (8, 0, 6, False),
    "Table Text": (8, 1.5, 1.5, False),
    "Table Heading": (8, 1.5, 1.5, True),
}
_COLORS = {"Note": LIGHT_PALETTE.muted, "Heading 2": LIGHT_PALETTE.accent}


def render_docx(document: Document, progress: Progress) -> bytes:
    word = docx.Document()
    _set_properties(word, document.title)
    _define_styles(word)
    _set_page_layout(word)
    _add_paragraph(word, document.title, "Title")
    _add_paragraph(word, document.subtitle, "Note")
    for section in document.sections:
        heading = _add_paragraph(word, section.title, "Heading 1")
        heading.paragraph_format.page_break_before = section.starts_page
        for block in document.iter_blocks(section, progress):
            _add_block(word, block)
    content = io.BytesIO()
    word.save(content)
    return content.getvalue()


def _sanitize_text(text: str) -> str:
    """Replace the characters that XML cannot hold."""
    return _INVALID_XML_CHARACTER.sub("\ufffd", text)


def _set_properties(word: WordDocument, title: str) -> None:
    properties = word.core_properties
    properties.title = _sanitize_text(title)[:_MAX_PROPERTY_LENGTH]
    properties.author = properties.comments = ""
    properties.created = properties.modified = datetime.now(UTC)
    # The library's template would open in Word's compatibility mode, with US spelling.
    for setting in word.settings.element.xpath('.//w:compatSetting[@w:name="compatibilityMode"]'):
        setting.set(qn("w:val"), "15")
    for language in word.styles.element.xpath("w:docDefaults//w:lang"):
        language.set(qn("w:val"), "en-GB")


def _define_styles(word: WordDocument) -> None:
    for name, (size, space_before, space_after, is_heading) in _PARAGRAPH_STYLES.items():
        if name not in word.styles:
            word.styles.add_style(name, WD_STYLE_TYPE.PARAGRAPH).base_style = word.styles["Normal"]
        style = word.styles[name]
        # The template's theme fonts would override the font name.
        for element in style.element.xpath(".//w:rFonts | .//w:pBdr | .//w:szCs"):
            element.getparent().remove(element)
        font, layout = style.font, style.paragraph_format
        font.name = "Courier New" if name == "Command" else "Arial"
        font.size, font.bold = Pt(size), is_heading
        # Hebrew and Arabic text has a size of its own, in half points.
        complex_script_size = parse_xml(f'<w:szCs {_NAMESPACE} w:val="{round(2 * size)}"/>')
        style.element.xpath(".//w:sz")[0].addnext(complex_script_size)
        font.color.rgb = RGBColor.from_string(_COLORS.get(name, LIGHT_PALETTE.text)[1:].upper())
        layout.space_before, layout.space_after = Pt(space_before), Pt(space_after)
        layout.line_spacing, layout.keep_with_next = 1.05, is_heading


def _set_page_layout(word: WordDocument) -> None:
    section = word.sections[0]
    section.page_width, section.page_height = map(Pt, PAGE_SIZE)
    section.left_margin = section.right_margin = Pt(MARGIN)
    section.top_margin = section.bottom_margin = Pt(MARGIN)
    section.footer_distance = Pt(MARGIN / 2)
    footer = section.footer.paragraphs[0]
    footer.alignment = WD_ALIGN_PARAGRAPH.CENTER
    field = f'<w:fldSimple {_NAMESPACE} w:instr="PAGE"><w:r><w:t>1</w:t></w:r></w:fldSimple>'
    footer._p.append(parse_xml(field))


def _add_paragraph(word: WordDocument, text: str, style_name: str) -> Paragraph:
    text = text if isinstance(text, Command) else isolate_runs(text)
    return word.add_paragraph(_sanitize_text(text), style_name)


def _add_block(word: WordDocument, block: PrintedBlock) -> None:
    if isinstance(block, Subheading):
        _add_paragraph(word, block, "Heading 2")
    elif isinstance(block, str):
        _add_paragraph(word, block, "Command" if isinstance(block, Command) else "Normal")
    elif isinstance(block, Chart):
        _add_paragraph(word, block.title, "Caption")
        paragraph = word.add_paragraph()
        paragraph.paragraph_format.keep_with_next = bool(block.note)
        image = io.BytesIO(block.render_image(".png"))
        picture = paragraph.add_run().add_picture(image, *map(Pt, compute_image_size(block)))
        picture._inline.docPr.set("descr", _sanitize_text(block.title))
        if block.note:
            _add_paragraph(word, block.note, "Note")
    else:
        for part in split_table(block):
            caption = _add_paragraph(word, part.title, "Caption")
            caption._p.addnext(parse_xml(_format_table(part)))
            _add_paragraph(word, part.note, "Note")


def _format_table(part: TablePart) -> str:
    """Return `part` as WordprocessingML. The library's cell API is too slow for long tables."""
    widths = [round(width * _TWIPS_PER_POINT) for width in part.widths]
    padding = f'w:w="{CELL_PADDING * _TWIPS_PER_POINT}" w:type="dxa"'
    rule = f'w:val="single" w:sz="6" w:color="{LIGHT_PALETTE.text[1:]}"'
    rows = []
    for row_index, row in enumerate(part.rows):
        is_header = row_index == 0
        keeps_with_next = part.is_short and (row_index < len(part.rows) - 1 or bool(part.note))
        border = f'<w:tcBorders><w:bottom {rule}/></w:tcBorders><w:vAlign w:val="bottom"/>'
        style = f'<w:pStyle w:val="{"TableHeading" if is_header else "TableText"}"/>'
        cells = (
            f'<w:tc><w:tcPr><w:tcW w:w="{width}" w:type="dxa"/>{border * is_header}</w:tcPr>'
            f"<w:p><w:pPr>{style}{'<w:keepNext/>' * keeps_with_next}"
            f'<w:jc w:val="{"right" if is_numeric else "left"}"/></w:pPr><w:r>'
            f'<w:t xml:space="preserve">{escape(_sanitize_text(isolate_runs(text)))}</w:t>'
            "</w:r></w:p></w:tc>"
            for text, width, is_numeric in zip(row, widths, part.is_numeric, strict=True)
        )
        properties = f"<w:trPr><w:cantSplit/>{'<w:tblHeader/>' * is_header}</w:trPr>"
        rows.append(f"<w:tr>{properties}{''.join(cells)}</w:tr>")
    grid = "".join(f'<w:gridCol w:w="{width}"/>' for width in widths)
    return (
        f'<w:tbl {_NAMESPACE}><w:tblPr><w:tblW w:w="{sum(widths)}" w:type="dxa"/>'
        f"<w:tblBorders><w:top {rule}/><w:bottom {rule}/>"
        f'<w:insideH w:val="single" w:sz="2" w:color="{LIGHT_PALETTE.grid[1:]}"/></w:tblBorders>'
        '<w:tblLayout w:type="fixed"/>'
        f"<w:tblCellMar><w:left {padding}/><w:right {padding}/></w:tblCellMar></w:tblPr>"
        f"<w:tblGrid>{grid}</w:tblGrid>{''.join(rows)}</w:tbl>"
    )
