import gzip

import pytest

from cardiorules.data.schema import ColumnType
from cardiorules.errors import UserError
from cardiorules.io import delimited
from cardiorules.io.readers import read_table
from tests.io.helpers import get_column_values, get_table_values, join_notices, read_table_from_text

HEADER = "âge,ldl,town,event\n"
BODY = "61,4.2,Zürich,yes\n48,2.75,Año,no\n55,,Zürich,no\n70,1500.5,Año,yes\n"
CLEAN = HEADER + BODY
WARD = {
    "âge": [61, 48, 55, 70],
    "ldl": [4.2, 2.75, None, 1500.5],
    "town": ["Zürich", "Año", "Zürich", "Año"],
    "event": ["yes", "no", "no", "yes"],
}
EUROPEAN = CLEAN.replace(",", ";").replace(".", ",")
VARIANTS = {
    "clean": CLEAN,
    "no last line end": CLEAN[:-1],
    "windows": CLEAN.replace("\n", "\r\n").encode("cp1252"),
    "blank lines at the end": f"{CLEAN}\n,,,\n",
    "empty lines at the end": f"{CLEAN}\n\n",
    "old mac": CLEAN.replace("\n", "\r"),
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "unicode text": CLEAN.replace(",", "\t").encode("utf-16"),
    "utf-16 unmarked": CLEAN.encode("utf-16-le"),
    "gzip": gzip.compress(CLEAN.encode()),
    "bars": CLEAN.replace(",", "|"),
    "spaces": CLEAN.replace(",,", ",NA,").replace(",", "  "),
    "padded": CLEAN.replace(",", " , "),
    "quoted": '"' + CLEAN[:-1].replace(",", '","').replace("\n", '"\n"') + '"',
    "quoted and padded": ' "' + CLEAN[:-1].replace(",", '", "').replace("\n", '"\n "') + '"\n\n',
    "decimal commas": EUROPEAN,
    "thousands points": EUROPEAN.replace("1500", "1.500"),
    "thousands spaces": EUROPEAN.replace("1500", "1\u00a0500"),
    "thousands commas": CLEAN.replace("1500.5", '"1,500.5"'),
    "separator hint": f"sep=;\n{EUROPEAN}",
    "titles": f"Ward 3\nExported:,2024-01-31\n\n{CLEAN}",
    "wide title": f"Ward 3, cardiology, 2024\n{CLEAN}",
    "units": f"{HEADER}years,mmol/L,,\n{BODY}",
    "dashes for units": f"{HEADER}-,-,,\n{BODY}",
    "empty rows": CLEAN.replace("no\n", "no\n\n,,,\n"),
    "trailing commas": CLEAN.replace("\n", ",\n"),
    "trailing commas on rows": HEADER + BODY.replace("\n", ",,\n"),
    "total": f"{CLEAN}Total,1507,,\n",
    "remarks": f"{CLEAN}\n234,,,\nPrinted on Monday\n",
    "header again": CLEAN.replace("55", f"{HEADER}55"),
    "case": CLEAN.replace("55,,Zürich,no", "55,n/a,zürich ,no"),
}


@pytest.mark.parametrize("variant", VARIANTS)
def test_file_variants_parse_identically(variant, tmp_path):
    data = read_table_from_text(tmp_path, VARIANTS[variant])
    assert get_table_values(data) == WARD
    assert read_table(data.source.path, data.source.options).fingerprint == data.fingerprint


def test_dropped_rows_produce_notices(tmp_path):
    assert join_notices(read_table_from_text(tmp_path, CLEAN)) == ""
    assert join_notices(
        read_table_from_text(tmp_path, f"Ward 3\n{CLEAN}\nTotal,1,,\n")
    ).splitlines() == [
        "Left out 1 row above the table.",
        "Left out 1 empty row (line 7).",
        "Left out 1 footer row (line 8).",
    ]


def test_last_row_with_missing_values_is_not_a_footer(tmp_path):
    assert get_column_values(read_table_from_text(tmp_path, f"{CLEAN}44,,,\n")["âge"])[-1] == 44
    assert read_table_from_text(tmp_path, f"{CLEAN}\n44,3,Año,no\n").row_count == 5
    assert read_table_from_text(tmp_path, "id,a,b\nP1,1,2\nP2,3,4\nP3,,\n").row_count == 3
    assert (
        read_table_from_text(tmp_path, "a,b\n1,1 May 2021\n2,2 May 2021\n,3 May 2021\n").row_count
        == 3
    )


@pytest.mark.parametrize(
    ("text", "row"),
    [
        (BODY, 0),
        ("?,4.2,yes\n48,2.7,no\n55,3,no\n", 0),
        ("<18,4.2,150,yes\n48,2.7,120,no\n55,3,130,yes\n", 0),
        ("yes,high\nno,low\nyes,low\nno,high\n", 0),
        ("smoker,event\nno,well\n", 1),
        ("age,event\n", 1),
        ("age\n61\n48\n", 1),
        ("id,2019,2020\n1,5,6\n2,7,8\n", 1),
        ("0,1,2\n61,5,6\n48,7,8\n", 1),
    ],
)
def test_header_row_is_detected(text, row, tmp_path):
    data = read_table_from_text(tmp_path, text)
    assert data.source.options.header_row == row
    assert data.row_count == text.count("\n") - row


def test_options_override_detection(tmp_path):
    assert read_table_from_text(tmp_path, CLEAN, header_row=0).row_count == 5
    assert read_table_from_text(tmp_path, BODY, header_row=1).column_names[0] == "61"
    assert len(read_table_from_text(tmp_path, CLEAN, separator="tab").columns) == 1


def test_unnamed_and_repeated_columns_get_names(tmp_path):
    data = read_table_from_text(tmp_path, ',a,a,a 2," b\n c "\n1,2,3,4,5\n')
    assert data.column_names == ("column 1", "a", "a 3", "a 2", "b c")


def test_ambiguous_marks_get_a_notice_and_obey_the_option(tmp_path):
    text = "a;b\n1.234;x\n2.500;x\n"
    assert "“.” was read as the decimal mark" in join_notices(read_table_from_text(tmp_path, text))
    assert get_column_values(read_table_from_text(tmp_path, text, decimal=",")["a"]) == [1234, 2500]
    assert "thousands separator in 1 cell" in join_notices(
        read_table_from_text(tmp_path, 'a,b\n"1,234",x\n5,x\n')
    )


def test_ambiguous_dates_get_a_notice_and_obey_the_option(tmp_path):
    text = "a,b\n01/02/2024,01/02/2024\n03/04/2024,03/14/2024\n"
    data = read_table_from_text(tmp_path, text)
    assert (get_column_values(data["a"])[0], get_column_values(data["b"])[0]) == (
        "2024-02-01",
        "2024-01-02",
    )
    assert [notice.column for notice in data.notices] == ["a"]
    assert (
        get_column_values(read_table_from_text(tmp_path, text, day_first=False)["a"])[0]
        == "2024-01-02"
    )


@pytest.mark.parametrize(
    ("label", "encoding"),
    [
        *((label, "cp1252") for label in ("Málaga", "décédé", "Genève", "männlich", "µmol/L")),
        ("ciśnienie", "cp1250"),
        ("давление", "cp1251"),
        ("άνδρας", "cp1253"),
        ("basınç", "cp1254"),
    ],
)
def test_encoding_is_detected_from_one_label(tmp_path, label, encoding):
    rows = (f"{age},{label if age % 3 else 'abc'}" for age in range(300))
    data = read_table_from_text(tmp_path, "\n".join(["age,label", *rows]).encode(encoding))
    assert set(get_column_values(data["label"])) == {"abc", label}


def test_late_non_ascii_and_long_cells_are_read(tmp_path):
    text = "n,town\n" + "1,Ay\n" * 100_000 + f"2,Málaga\n3,{'long' * 30}\n"
    for quoted in (text, text.replace("Ay", '"Ay"')):
        data = read_table_from_text(tmp_path, quoted.encode("cp1252"))
        assert get_column_values(data["town"])[-3:] == ["Ay", "Málaga", "long" * 30]


def test_quotes_do_not_change_values_or_notices(tmp_path):
    rows = [
        f"{row % 7},{row / 7}, w{row % 3000},{'' if row % 5 else 'NA'}" for row in range(70_000)
    ]
    rows[65_000] = "1,2"
    unquoted = read_table_from_text(tmp_path, "\n".join(["a,b,c,d", *rows]))
    quoted = read_table_from_text(tmp_path, "\n".join(["a,b,c,d", f'"0"{rows[0][1:]}', *rows[1:]]))
    assert unquoted.fingerprint == quoted.fingerprint
    assert get_column_values(unquoted["b"])[:65_000] == [row / 7 for row in range(65_000)]
    assert "too few cells in 1 row (line 65002)" in join_notices(unquoted) and join_notices(
        unquoted
    ) == join_notices(quoted)


def test_lines_are_counted_past_a_line_break_in_a_cell(tmp_path):
    data = read_table_from_text(tmp_path, 'a,b,c\n1,"two\nlines",3\n4,x,5\n6,y\n')
    assert "(line 5)" in join_notices(data)


@pytest.mark.parametrize("last_cell", [",3", ""], ids=["full rows", "short rows"])
def test_quoted_cell_can_span_blocks(last_cell, tmp_path, monkeypatch):
    monkeypatch.setattr(delimited, "_BLOCK_CHARACTERS", 1)
    note = "x" + "\n\n\ny" * 5000
    text = "a,b,c\n" + "1,z,3\n" * 300 + f'2,"{note}"{last_cell}\n' * 7
    assert get_column_values(read_table_from_text(tmp_path, text)["b"]) == ["z"] * 300 + [note] * 7
    line_number = text.count("\n") + 1
    with pytest.raises(UserError, match=f"Line {line_number} opens a quote"):
        read_table_from_text(tmp_path, f'{text}4,"open\n\n\n')


def test_minus_nine_is_missing_only_without_other_negatives(tmp_path):
    coded = read_table_from_text(tmp_path, "a,b\n-9,1\n2,-9\n")
    assert get_table_values(coded) == {"a": [None, 2], "b": [1, None]}
    assert "-9" in coded.source.options.missing and "“-9”" in join_notices(coded)
    assert get_column_values(read_table_from_text(tmp_path, "a,b\n-9,-1\n2,-9\n")["a"]) == [-9, 2]


def test_missing_token_notices_are_merged_across_columns(tmp_path):
    data = read_table_from_text(tmp_path, "a,b,c,d\n1,2,3,4\n?,?,?,?\n?,1,1,1\n")
    assert join_notices(data) == "“?” was read as missing in a (2), b (1), c (1), d (1)."
    assert {column.type for column in data.columns} == {ColumnType.NUMERIC}


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("\n \n", {}, "empty"),
        (b"%PDF-1.7\n1 0 obj", {}, "another kind of document"),
        (f"{CLEAN}1,2,Zürich, Nord,no\n", {}, "Line 6 has more cells"),
        (CLEAN + BODY * 100 + "1,2,3,4,5,6,7\n", {}, "Line 406 has more cells"),
        (f'{CLEAN}1,2,"Zür', {}, "Line 6 opens a quote"),
        (gzip.compress(CLEAN.encode())[:-12], {}, "cut short"),
        (CLEAN.encode("cp1252"), {"encoding": "utf-8"}, "not all utf-8"),
        (CLEAN, {"encoding": "runes"}, "not an encoding"),
        (CLEAN, {"separator": ";;"}, "one plain character"),
        (CLEAN, {"header_row": 9}, "from 1 to 5"),
        (CLEAN, {"decimal": "x"}, "point or a comma"),
        (CLEAN, {"sheet": "Data"}, "“sheet” does not apply"),
    ],
    ids=lambda value: str(value)[-20:],
)
def test_invalid_input_raises_user_error(text, options, message, tmp_path):
    with pytest.raises(UserError, match=message):
        read_table_from_text(tmp_path, text, **options)
