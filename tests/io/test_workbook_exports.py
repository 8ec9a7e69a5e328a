"""Workbooks are read as Excel shows them."""

import struct

import pytest
import xlsxwriter

import cardiorules
from cardiorules.errors import UserError
from cardiorules.io.sheet_cells import encode_column
from tests.io.helpers import CASES_DIRECTORY, get_column_values, join_notices, read_table_from_text

EXPORTS = CASES_DIRECTORY / "exports"


def write_workbook(path, rows, merges=()):
    with xlsxwriter.Workbook(path) as book:
        sheet = book.add_worksheet()
        for bounds in merges:
            sheet.merge_range(*bounds, "")
        for index, row in enumerate(rows):
            sheet.write_row(index, 0, row)
    return path


def get_range(column):
    return column.levels[0], column.levels[-1]


def test_merged_identifier_groups_rows_and_a_random_outcome_scores_near_chance():
    data = cardiorules.load(EXPORTS / "merged-patient-id.xlsx")
    assert data["patient_id"].level_counts.tolist() == [8] * 60
    result = cardiorules.mine(data, test="cv")
    assert result.prepared.patient_count == 60
    assert result.runs[0].scores["auc"].value < 0.65


def test_identifier_typed_on_first_rows_is_filled_down(tmp_path):
    frame = cardiorules.load(EXPORTS / "merged-patient-id.xlsx", literal=True).to_frame()
    assert frame["patient_id"].isna().sum() == 420
    frame["patient_id"] = frame["patient_id"] * 37 % 61
    data = read_table_from_text(tmp_path, frame.to_csv(index=False))
    assert data["patient_id"].level_counts.tolist() == [8] * 60
    assert "420 empty cells took the value above" in join_notices(data)


def test_sparse_measurement_in_the_first_column_is_not_filled_down(tmp_path):
    rows = [f"{i * 389 % 1009 if i % 2 == 0 else ''},{40 + i * 7 % 31},{i % 3}" for i in range(60)]
    assert (
        read_table_from_text(tmp_path, "\n".join(["bnp,age,died", *rows]))["bnp"].missing_count
        == 30
    )


def test_formatted_and_typed_percentages_share_a_scale():
    assert get_range(cardiorules.load(EXPORTS / "percent-cells.xlsx")["LVEF"]) == (23, 75)


def test_percent_scale_is_inferred_where_formats_are_unknown():
    column = encode_column([0.42, "27%", 0.07], None, literal=False, infer_percent=True)
    assert column.cells.numbers.tolist() == [7, 42]


def test_times_and_durations_are_minutes():
    data = cardiorules.load(EXPORTS / "times-and-durations.xlsx")
    assert get_column_values(data["exercise time"])[0] == pytest.approx(4 + 4 / 60)
    assert get_column_values(data["door to balloon"])[-3] == 24 * 60 + 75
    assert data["door to balloon"].display_name == "door to balloon (minutes)"
    assert get_column_values(data["EF percent"])[:3] == [56, 68, 26]
    assert get_column_values(data["EF mixed"]) == get_column_values(data["EF percent"])


def test_formula_errors_are_missing_and_counted():
    data = cardiorules.load(EXPORTS / "error-cells.xlsx")
    assert data["bmi"].missing_count == 67
    assert "bmi: read as missing: 67 formula errors" in join_notices(data)


def test_formulas_without_saved_values_are_reported(tmp_path):
    notices = join_notices(cardiorules.load(EXPORTS / "uncomputed-formulas.xlsx"))
    assert "BMI: no saved value for 60 formulas. Open the workbook in Excel" in notices
    rows = [["kg", "double"], *([60 + i, f"=2*A{i + 2}"] for i in range(5))]
    data = cardiorules.load(write_workbook(tmp_path / "zeros.xlsx", rows))
    assert data["double"].missing_count == 5


def test_hidden_rows_are_included_until_the_fix_is_applied():
    data = cardiorules.load(EXPORTS / "filtered-rows.xlsx")
    (notice,) = data.notices
    assert len(data) == 60 and "20 rows and 1 column" in notice.text
    assert notice.fixes[0].apply(data.source.options).skip_hidden
    visible = cardiorules.load(data.source.path, skip_hidden=True)
    assert visible.column_names == ("age", "consent", "event")
    assert get_column_values(visible["consent"]) == ["yes"] * 40


@pytest.mark.parametrize("header_row", [None, 1])
def test_two_header_rows_are_joined(header_row):
    data = cardiorules.load(EXPORTS / "two-header-rows.xlsx", header_row=header_row)
    assert len(data) == 200
    assert data.column_names[2:] == ("Sex", "Systolic", "Diastolic", "LDL", "HDL", "Died")
    assert [a.heading for a in data.schema[4:]] == ["Blood pressure", "Lipids", "Lipids", ""]


def test_heading_row_above_complete_names_qualifies_repeated_names(tmp_path):
    rows = [["", "Baseline", "", "Follow-up", ""], ["Age", "SBP", "LDL", "SBP", "Died"]]
    rows += [[50 + i, 120 + i, 3, 130 - i, i % 2] for i in range(12)]
    path = write_workbook(tmp_path / "a.xlsx", rows, [(0, 1, 0, 2), (0, 3, 0, 4)])
    text = "\n".join(",".join(map(str, row)) for row in rows)
    for data in cardiorules.load(path), read_table_from_text(tmp_path, text):
        assert data.column_names == ("Age", "Baseline SBP", "LDL", "Follow-up SBP", "Died")
        assert data["Died"].attribute.heading == "Follow-up"


@pytest.mark.parametrize("title", ["Follow-up study,,,", "Study,Follow-up,,", ",Follow-up,,"])
def test_title_is_not_a_heading(tmp_path, title):
    data = read_table_from_text(tmp_path, f"{title}\nage,sbp,ldl,died\n" + "50,120,3,0\n" * 9)
    assert not any(attribute.heading for attribute in data.schema)


def test_unlabelled_summary_row_is_excluded():
    data = cardiorules.load(EXPORTS / "unlabelled-total.xlsx")
    assert len(data) == 200 and data["Died"].levels.tolist() == [0, 1]
    assert "1 summary row (line 203)" in join_notices(data)


@pytest.mark.parametrize(
    ("last_rows", "row_count"),
    [("1190,10", 20), ("59.5,0.5\n5.92,0.51", 20), ("69,1", 21), ("60,0", 21), ("95,2", 21)],
)
def test_adjacent_summary_rows_are_distinguished_from_patients(tmp_path, last_rows, row_count):
    rows = "".join(f"{50 + i},{i % 2}\n" for i in range(20))
    assert len(read_table_from_text(tmp_path, f"age,died\n{rows}{last_rows}\n")) == row_count


@pytest.mark.parametrize(
    ("name", "reference"), [("stray-cell", "XFD1048576"), ("stray-cell-last-row", "Z1048576")]
)
def test_stray_cell_is_excluded_and_named(name, reference):
    data = cardiorules.load(CASES_DIRECTORY / "faults" / f"{name}.xlsx")
    assert (len(data), len(data.columns)) == (80, 8)
    assert reference in join_notices(data)


def make_encrypted_workbook():
    """Return a minimal compound file (MS-CFB) with the stream that marks an encrypted package."""
    end, free = 0xFFFFFFFE, 0xFFFFFFFF

    def pack_entry(name, entry_type, child, first_sector, size):
        encoded = f"{name}\0".encode("utf-16-le")
        fields = (encoded, len(encoded), entry_type, 1, free, free, child, first_sector, size)
        return struct.pack("<64sHBB3I36xIQ", *fields)

    header = b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1" + struct.pack(
        "<16x5H6x10I", 0x3E, 3, 0xFFFE, 9, 6, 0, 1, 1, 0, 4096, end, 0, end, 0, 0
    )
    allocation = struct.pack("<10I", 0xFFFFFFFD, end, *range(3, 10), end)
    directory = pack_entry("Root Entry", 5, 1, end, 0)
    directory += pack_entry("EncryptedPackage", 2, free, 2, 4096)
    sectors = header.ljust(512, b"\xff") + allocation.ljust(512, b"\xff")
    return sectors + directory.ljust(512, b"\0") + bytes(4096)


def test_password_protected_workbook_is_called_that(tmp_path):
    with pytest.raises(UserError, match="protected by a password"):
        read_table_from_text(tmp_path, make_encrypted_workbook(), "locked.xlsx")
