"""The markup of an .xlsx sheet: percent formats, formulas, and hidden, merged and stray cells.

The XML is searched as bytes, since parsing it again would take several times as long as the load.
"""

from __future__ import annotations

import io
import posixpath
import re
import zipfile
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from itertools import pairwise
from xml.etree import ElementTree

from cardiorules.errors import UserError

RowsByColumn = Mapping[int, list[int]]
"""0-based row indices for each 0-based column index."""

_BUILTIN_PERCENT_FORMATS = {"9", "10"}
_FORMAT_LITERAL = re.compile(r'"[^"]*"|[\\_*].')
_REFERENCE = re.compile(rb' r="([A-Z]+)(\d+)"')
_DIMENSION = re.compile(rb'dimension ref="(?:\w+:)?([A-Z]+)(\d+)"')
_FILLED_CELL = re.compile(rb'(?s)<(?:\w+:)?c\b[^>]*? r="([A-Z]+)(\d+)"[^>]*(?<!/)>.*?</(?:\w+:)?c>')
_MERGED = re.compile(rb'mergeCell ref="([A-Z]+)(\d+):([A-Z]+)(\d+)"')
_HIDDEN = re.compile(rb' hidden="(?:1|true)"')
_FORMULA = re.compile(rb"(?:</f>|<f [^>]*/>)(?:<v>([^<]*)</v>|<v ?/>)?</c>")
_HEAD_BYTES = 4096
# calamine allocates the whole rectangle around the cells, so a sparse sheet is inspected first.
_MIN_SPARSE_CELL_COUNT = 500_000
_MIN_STRAY_ROW_GAP, _MIN_STRAY_COLUMN_GAP = 1000, 100
_MAX_STRAY_CELL_COUNT = 20
_MAX_SPARSE_CELL_COUNT = 50_000_000


@dataclass(frozen=True)
class SheetMarkup:
    percent_cells: RowsByColumn = field(default_factory=dict)
    uncomputed_cells: RowsByColumn = field(default_factory=dict)
    """The formulas that have no saved value."""
    hidden_rows: frozenset[int] = frozenset()
    hidden_columns: frozenset[int] = frozenset()
    merged_bounds: list[tuple[int, int, int, int]] = field(default_factory=list)
    """The first row, first column, last row and last column of each merged cell."""


class XlsxPackage:
    """The parts of an .xlsx or .xlsm file."""

    def __init__(self, archive: zipfile.ZipFile) -> None:
        self._archive = archive
        self._workbook = ElementTree.fromstring(archive.read("xl/workbook.xml"))
        relationships = ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
        part_by_id = {
            item.attrib["Id"]: posixpath.normpath(posixpath.join("/xl", item.attrib["Target"]))[1:]
            for item in relationships
        }
        self._part_by_sheet = {
            sheet.attrib["name"]: part_by_id[value]
            for sheet in self._workbook.iterfind(".//{*}sheet")
            for key, value in sheet.attrib.items()
            if key.endswith("}id")
        }

    def remove_stray_cells(self) -> tuple[io.BytesIO | None, dict[str, list[str]]]:
        """Return a copy without stray cells (None if it has none), and their references."""
        cleaned_parts, references = {}, {}
        for sheet, part in self._part_by_sheet.items():
            if self._is_sparse(part):
                xml, stray_references = _remove_stray_cells(self._archive.read(part))
                if stray_references:
                    cleaned_parts[part], references[sheet] = xml, stray_references
        if not cleaned_parts:
            return None, {}
        copy = io.BytesIO()
        with zipfile.ZipFile(copy, "w") as archive:
            for part in self._archive.namelist():
                archive.writestr(part, cleaned_parts.get(part) or self._archive.read(part))
        copy.seek(0)
        return copy, references

    def read_markup(self, sheet: str) -> SheetMarkup:
        xml = self._archive.read(self._part_by_sheet[sheet])
        percent_cells: RowsByColumn = {}
        if styles := self._find_percent_styles():
            matches = re.finditer(f' s="(?:{"|".join(styles)})"'.encode(), xml)
            percent_cells = _group_cells(_get_tag(xml, match.start()) for match in matches)
        merged_bounds = [
            (int(top) - 1, _parse_column(left), int(bottom) - 1, _parse_column(right))
            for left, top, right, bottom in _MERGED.findall(xml, max(xml.rfind(b"sheetData>"), 0))
        ]
        uncomputed_cells = self._find_uncomputed_cells(xml)
        return SheetMarkup(percent_cells, uncomputed_cells, *_find_hidden(xml), merged_bounds)

    def _is_sparse(self, part: str) -> bool:
        if part not in self._archive.namelist():
            return False
        with self._archive.open(part) as file:
            match = _DIMENSION.search(file.read(_HEAD_BYTES))
            if match is None or match.groups() == (b"A", b"1"):
                # Streaming writers declare no size, so the last cell stands for it.
                xml = file.read()
                match = _REFERENCE.search(xml, max(xml.rfind(b"<c "), 0))
        cell_count = (_parse_column(match[1]) + 1) * int(match[2]) if match else 0
        return cell_count > max(_MIN_SPARSE_CELL_COUNT, self._archive.getinfo(part).file_size)

    def _find_percent_styles(self) -> list[str]:
        if "xl/styles.xml" not in self._archive.namelist():
            return []
        styles = ElementTree.fromstring(self._archive.read("xl/styles.xml"))
        format_ids = _BUILTIN_PERCENT_FORMATS | {
            item.get("numFmtId", "")
            for item in styles.iterfind("{*}numFmts/{*}numFmt")
            if "%" in _FORMAT_LITERAL.sub("", item.get("formatCode", ""))
        }
        return [
            str(index)
            for index, style in enumerate(styles.iterfind("{*}cellXfs/{*}xf"))
            if style.get("numFmtId") in format_ids
        ]

    def _find_uncomputed_cells(self, xml: bytes) -> RowsByColumn:
        if b"</f>" not in xml:
            return {}
        formulas = [(match.start(), match[1]) for match in _FORMULA.finditer(xml)]
        # Some libraries save 0 for every formula, and request a calculation on opening.
        has_placeholders = (
            len(formulas) > 1
            and self._workbook.find("{*}calcPr[@fullCalcOnLoad]") is not None
            and all(value == b"0" for _, value in formulas)
        )
        tags = (
            _get_tag(xml, xml.rfind(b"<c ", 0, offset) + 1)
            for offset, value in formulas
            if has_placeholders or not value
        )
        # A formula whose result is the empty string has the type "str".
        return _group_cells(tag for tag in tags if b't="str"' not in tag)


def _parse_column(letters: bytes) -> int:
    number = 0
    for letter in letters:
        number = number * 26 + letter - ord("A") + 1
    return number - 1


def _get_tag(xml: bytes, offset: int) -> bytes:
    return xml[xml.rfind(b"<", 0, offset) : xml.find(b">", offset)]


def _group_cells(tags: Iterable[bytes]) -> RowsByColumn:
    rows_by_letters = defaultdict(list)
    for match in filter(None, map(_REFERENCE.search, tags)):
        rows_by_letters[match[1]].append(int(match[2]) - 1)
    return {_parse_column(letters): rows for letters, rows in rows_by_letters.items()}


def _find_hidden(xml: bytes) -> tuple[frozenset[int], frozenset[int]]:
    rows, columns = set[int](), set[int]()
    for match in _HIDDEN.finditer(xml):
        numbers = dict(re.findall(rb' (r|min|max)="(\d+)"', _get_tag(xml, match.start())))
        if b"r" in numbers:
            rows.add(int(numbers[b"r"]) - 1)
        elif b"min" in numbers and b"max" in numbers:
            columns.update(range(int(numbers[b"min"]) - 1, int(numbers[b"max"])))
    return frozenset(rows), frozenset(columns)


def _remove_stray_cells(xml: bytes) -> tuple[bytes, list[str]]:
    cells = [
        (_parse_column(match[1]), int(match[2]), match) for match in _FILLED_CELL.finditer(xml)
    ]
    if not cells:
        return xml, []
    last_column = _find_last_before_gap((cell[0] for cell in cells), _MIN_STRAY_COLUMN_GAP)
    last_row = _find_last_before_gap((cell[1] for cell in cells), _MIN_STRAY_ROW_GAP)
    strays = [match for column, row, match in cells if column > last_column or row > last_row]
    references = [(match[1] + match[2]).decode() for match in strays]
    if len(strays) > min(_MAX_STRAY_CELL_COUNT, len(cells) // 2):
        if max(cell[0] for cell in cells) * max(cell[1] for cell in cells) > _MAX_SPARSE_CELL_COUNT:
            raise UserError(
                f"It has {len(strays):,} cells far outside its table, from {references[0]} on. "
                "Delete them, or copy the table to a new workbook."
            )
        return xml, []
    for match in reversed(strays):
        xml = xml[: match.start()] + xml[match.end() :]
    return xml, references


def _find_last_before_gap(indices: Iterable[int], min_gap: int) -> int:
    ordered = sorted(set(indices))
    gaps = (index for index, next_index in pairwise(ordered) if next_index - index > min_gap)
    return next(gaps, ordered[-1])
