"""Loading the cells of one sheet with calamine. This module runs in the loader subprocess."""

from __future__ import annotations

import copyreg
import zipfile
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any
from xml.etree.ElementTree import ParseError

from cardiorules.errors import UserError
from cardiorules.io.limits import check_table_size
from cardiorules.io.sheet_markup import SheetMarkup, XlsxPackage

if TYPE_CHECKING:
    from python_calamine import CalamineWorkbook

_BYTES_PER_CELL = 50


@dataclass(frozen=True)
class FormulaError:
    """A cell such as #DIV/0!."""


@dataclass(frozen=True)
class LoadedSheet:
    sheet_names: tuple[str, ...]
    name: str
    rows: list[list[Any]]
    merged_bounds: list[tuple[int, int, int, int]]
    markup: SheetMarkup | None
    """None for a format other than .xlsx and .xlsm."""
    stray_references: list[str]


def load_sheet(path: Path, sheet_name: str | None = None) -> LoadedSheet:
    """Load the sheet `sheet_name`, or else the data sheet."""
    import python_calamine as calamine

    # Replacing errors while pickling avoids a pass over every cell.
    copyreg.pickle(calamine.CellError, lambda _: (FormulaError, ()))  # type: ignore[arg-type,return-value]
    package = None
    with suppress(zipfile.BadZipFile, KeyError, ParseError):
        package = XlsxPackage(zipfile.ZipFile(path))
    cleaned_file, stray_references = package.remove_stray_cells() if package else (None, {})
    with cleaned_file or path.open("rb") as file:
        book = _open_workbook(file, path)
    worksheets = [s for s in book.sheets_metadata if s.typ == calamine.SheetTypeEnum.WorkSheet]
    names = tuple(sheet.name for sheet in worksheets)
    if sheet_name is not None and sheet_name not in names:
        raise UserError(f"It has no sheet “{sheet_name}”. Its sheets are: {', '.join(names)}.")
    visible_names = [s.name for s in worksheets if s.visible == calamine.SheetVisibleEnum.Visible]
    sheets = [
        book.get_sheet_by_name(name, load_merged_cells=False)
        for name in ([sheet_name] if sheet_name else visible_names or names)
    ]
    if not sheets:
        raise UserError("It has no sheet of cells.")
    # Notes and code lists often come first, but are much smaller than the data.
    max_cell_count = max(sheet.height * sheet.width for sheet in sheets)
    sheet = next(sheet for sheet in sheets if sheet.height * sheet.width >= max_cell_count / 2)
    check_table_size(sheet.height, sheet.width, sheet.height * sheet.width * _BYTES_PER_CELL)
    markup = None
    with suppress(KeyError, ParseError):
        markup = package.read_markup(sheet.name) if package else None
    return LoadedSheet(
        names,
        sheet.name,
        sheet.to_python(skip_empty_area=False, preserve_errors=True),
        _load_merged_bounds(book, sheet.name) if markup is None else markup.merged_bounds,
        markup,
        stray_references.get(sheet.name, []),
    )


def _open_workbook(file: IO[bytes], path: Path) -> CalamineWorkbook:
    import python_calamine as calamine

    try:
        try:
            return calamine.CalamineWorkbook.from_filelike(file)
        except calamine.CalamineError:
            # Only `from_path` reports a password, but it trusts the suffix, which may be wrong.
            return calamine.CalamineWorkbook.from_path(path)
    except calamine.PasswordError as error:
        raise UserError("It is protected by a password. Save a copy without one.") from error


def _load_merged_bounds(book: CalamineWorkbook, name: str) -> list[tuple[int, int, int, int]]:
    from python_calamine import MergedCellsNotSupported

    try:
        ranges = book.get_sheet_by_name(name, load_merged_cells=True).merged_cell_ranges
    except MergedCellsNotSupported:
        return []
    return [(*start, *end) for start, end in ranges or ()]
