import csv
import io
import math

import numpy as np
import openpyxl
import pytest
from openpyxl.utils.escape import unescape

from cardiorules.data.column import Column
from cardiorules.data.dataset import Dataset
from cardiorules.errors import UserError
from cardiorules.reporting.export.table_formats import (
    render_table_html,
    render_table_text,
    render_table_tsv,
    save_table,
)
from cardiorules.reporting.export.workbook import save_workbook
from cardiorules.reporting.tables.base import (
    COUNT_FORMAT,
    PERCENT_FORMAT,
    Table,
    build_data_table,
    make_number_column,
    make_text_column,
)
from tests.reporting.helpers import HTML_MARKUP, SPREADSHEET_FORMULA, get_column_cells

TEXTS = [SPREADSHEET_FORMULA, HTML_MARKUP, "<r>x</r>", "two\nlines\t\x1b[2J"]
TABLE = Table(
    "a/b [c]",
    (
        make_text_column(SPREADSHEET_FORMULA, TEXTS),
        make_number_column("Risk", [0.25, math.nan, 0.75, 0.25], PERCENT_FORMAT),
        make_number_column("Rows", [1234, -5, math.inf, 0], COUNT_FORMAT),
    ),
    4,
)


def test_table_evaluates_cells_lazily():
    requested_rows = []
    columns = (
        make_text_column("a", lambda row: requested_rows.append(row) or "x"),
        make_number_column("b", lambda: pytest.fail("never needed")),
    )
    table = Table("Huge", columns, 10_000_000)
    assert (len(table), table.format_cell(9_999_999, 0), requested_rows) == (
        10_000_000,
        "x",
        [9_999_999],
    )


def test_sort_by_column_is_stable_puts_nan_last_and_keeps_source_indices():
    assert TABLE.sort_by_column(1).get_source_indices().tolist() == [0, 3, 2, 1]
    descending = TABLE.sort_by_column(1, descending=True)
    assert get_column_cells(descending, "Risk") == ["75.0%", "25.0%", "25.0%", "–"]
    assert (
        descending.get_source_index(0),
        descending.find_row_index(0),
        descending.take([0]).find_row_index(0),
    ) == (2, 1, None)


def test_data_table_sorts_numerically_and_formats_missing_as_empty():
    table = build_data_table(Dataset.from_columns(Column.from_numbers("n", [10, math.nan, 9, 0.5])))
    assert get_column_cells(table.sort_by_column(0), "n") == ["0.5", "9", "10", ""]


def test_truncate_for_print_notes_omitted_rows():
    table = Table(
        "Long", (make_number_column("n", np.arange(30)),), 30, max_printed_rows=10
    ).truncate_for_print()
    assert len(table) == 10
    assert "first 10 of 30" in table.note


def test_render_table_text_escapes_control_characters():
    lines = render_table_text(TABLE).splitlines()
    assert len(lines) == 6
    assert lines[-1].startswith(r"two\nlines\t\x1b[2J")
    assert len(set(map(len, lines))) == 1


def test_tsv_and_html_escape_formulas_and_markup():
    rows = list(csv.reader(io.StringIO(render_table_tsv(TABLE)), "excel-tab"))
    assert [row[0] for row in rows] == ["'=1+1", "'=1+1", *TEXTS[1:]]
    assert [row[2] for row in rows[1:3]] == ["1234", "-5"]
    assert HTML_MARKUP not in render_table_html(TABLE)
    assert f">{SPREADSHEET_FORMULA}" not in render_table_html(TABLE)


def test_save_workbook_preserves_cell_types(tmp_path):
    workbook = openpyxl.load_workbook(save_workbook([TABLE, TABLE], tmp_path / "t.xlsx"))
    assert workbook.sheetnames == ["a b c", "a b c 2"]
    sheet = workbook.active
    assert [(cell.value, cell.data_type) for cell in sheet["A"][1:4]] == [
        (text, "s") for text in TEXTS[:3]
    ]
    assert [cell.value for cell in sheet["B"]] == ["Risk", 0.25, "–", 0.75, 0.25]


def test_save_table_rejects_table_above_excel_row_limit(tmp_path):
    with pytest.raises(UserError, match="Save it as CSV"):
        save_table(Table("Big", (make_text_column("a", str),), 2_000_000), tmp_path / "t.xlsx")
    assert not list(tmp_path.iterdir())


def test_save_table_writes_all_csv_rows_and_rejects_existing_file(tmp_path):
    table = Table("Long", (make_number_column("n", np.arange(300_000) % 7, COUNT_FORMAT),), 300_000)
    path = save_table(table, tmp_path / "t.csv")
    assert path.read_text("utf-8-sig").split() == ["n", *(str(n % 7) for n in range(300_000))]
    with pytest.raises(UserError, match="already exists"):
        save_table(TABLE, path)


def test_workbook_text_and_numbers_round_trip_across_batches(tmp_path, monkeypatch):
    monkeypatch.setattr("cardiorules.reporting.export.workbook._BATCH_CELL_COUNT", 5)
    texts = [" padded ", "a < b & c", "<r>x</r>", "_x0041_", "bell\x07", "two\nlines", "", "ή"]
    numbers = [index / 8 for index in range(len(texts))]
    columns = make_text_column("Text", texts), make_number_column("Number", numbers)
    path = save_workbook([Table("T", columns, len(texts), "Note")], tmp_path / "t.xlsx")
    assert openpyxl.load_workbook(path, read_only=True).active.calculate_dimension() == "A1:B11"
    rows = [(text and unescape(text), n) for text, n in openpyxl.load_workbook(path).active.values]
    assert rows == [
        ("Text", "Number"),
        *((text or None, number) for text, number in zip(texts, numbers, strict=True)),
        (None, None),
        ("T. Note", None),
    ]


@pytest.mark.parametrize("descending", [False, True])
def test_text_sort_of_several_runs_is_stable(descending):
    texts = np.random.default_rng(0).choice(["b", "A", "a", "C"], 10_000).tolist()
    table = Table("", (make_text_column("Text", texts),), len(texts))
    expected = sorted(range(len(texts)), key=lambda i: texts[i].casefold(), reverse=descending)
    assert table.sort_by_column(0, descending).get_source_indices().tolist() == expected
