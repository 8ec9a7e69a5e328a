import csv
import re

import arff
import pytest

from cardiorules.errors import UserError
from cardiorules.io.readers import read_table
from tests.io.helpers import get_column_values, get_table_values, join_notices, read_table_from_text
from tests.shared_data import get_shared_path, list_shared_files

HEADER = "@relation r\n@attribute age numeric\n@attribute rhythm {sinus,'atrial fib'}\n@data\n"


def read_arff_text(directory, text, **options):
    return read_table_from_text(directory, text, "ward.arff", **options)


@pytest.mark.parametrize("path", list_shared_files("data/arff-format/*.arff"))
def test_third_party_files_match_weka(path):
    with get_shared_path("data/arff-format/EXPECTED.tsv").open(encoding="utf-8") as file:
        expected = {row["file"]: row for row in csv.DictReader(file, delimiter="\t")}[path.name]
    relational = b"\n@end" in path.read_bytes().lower()
    if relational or expected["weka_opens"] == "no":
        with pytest.raises(UserError, match="relational attribute" if relational else r"Line \d"):
            read_table(path)
        return
    data = read_table(path)
    assert (data.row_count, len(data.columns)) == (
        int(expected["rows"]),
        int(expected["attributes"]),
    )
    assert not any(notice.column for notice in data.notices)


@pytest.mark.parametrize(
    "path", list_shared_files("data/uci/*") + list_shared_files("data/cardiac/*.arff")
)
def test_ordinary_files_agree_with_liac_arff(path):
    # liac-arff cuts the decimals off "integer" attributes, and refuses a range after them.
    text = re.sub(r"(?i)\sinteger\b.*", " real", path.read_text("latin-1"))
    expected = arff.loads(text)
    rows = zip(*get_table_values(read_table(path)).values(), strict=True)
    assert list(map(list, rows)) == expected["data"]


@pytest.mark.parametrize(("name", "row_count"), [("brfss", 253_680), ("cardio70k", 70_000)])
def test_gzip_files_are_read_completely(name, row_count):
    data = read_table(get_shared_path(f"data/cardiac/{name}.arff.gz"))
    assert data.row_count == row_count
    assert not any(column.missing_count for column in data.columns)


@pytest.mark.parametrize(
    "row",
    [
        "61,'atrial fib'",
        '  61 ,\t"atrial fib" % seen twice',
        "61,atrial fib,,",
        "61\tatrial fib",
        "61   'atrial fib'",
        "'61',,'atrial fib'",
        "+6.1E1,'Atrial  Fib'",
        "{1 'atrial fib', 0 61}",
        "61,'atrial fib' {1}",
    ],
)
@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
def test_row_syntax_variants_parse_identically(row, line_end, tmp_path):
    data = read_arff_text(tmp_path, f"{HEADER}\n% a comment\n{row}".replace("\n", line_end))
    assert get_table_values(data) == {"age": [61], "rhythm": ["atrial fib"]}


def test_hand_edited_declarations_are_parsed(tmp_path):
    data = read_arff_text(
        tmp_path,
        "@RELATION a study\n@attribute blood pressure REAL % mmHg\n@Attribute grade{1.0, 2.0,\n"
        " '3 %'}\n@attribute seen date 'dd MMM yyyy HH:mm Z'\n@inputs grade\n@DATA\n"
        "120,2,'03 Feb 2021 10:00 +0100'\n",
    )
    assert get_table_values(data) == {
        "blood pressure": [120],
        "grade": ["2.0"],
        "seen": ["2021-02-03 09:00:00"],
    }
    assert data["grade"].attribute.values == ("1.0", "2.0", "3 %")


def test_notices_omit_invalid_cell_text(tmp_path):
    data = read_arff_text(tmp_path, f"{HEADER}'ask Mr Secret',sinus\n1,'Mr Secret'\n")
    assert "line 5" in join_notices(data) and "line 6" in join_notices(data)
    assert "Secret" not in join_notices(data)


def test_missing_option_masks_tokens(tmp_path):
    data = read_arff_text(tmp_path, f"{HEADER}-9.0,NA\n5,sinus\n", missing=("-9",))
    assert get_table_values(data) == {"age": [None, 5], "rhythm": [None, "sinus"]}


def test_header_only_file_has_zero_rows(tmp_path):
    data = read_arff_text(tmp_path, HEADER)
    assert (data.row_count, data.column_names) == (0, ("age", "rhythm"))


def test_lines_are_counted_across_blocks(tmp_path):
    rows = "".join(f"{row}.5,sinus\n" for row in range(200_000))
    assert get_column_values(read_arff_text(tmp_path, HEADER + rows)["age"]) == [
        row + 0.5 for row in range(200_000)
    ]
    with pytest.raises(UserError, match="Line 200005 "):
        read_arff_text(tmp_path, f"{HEADER}{rows}7")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "empty"),
        ("age,event\n61,yes\n", "not an ARFF file: line 1"),
        (HEADER[:-6], "ends at line 3 .* cut short"),
        (HEADER[:-12], "line 3 lacks a closing"),
        ("@relation r\n@data\n", "No @attribute"),
        ("@attribute a real\n@attribute a real\n", "Line 2 declares “a” again"),
        ("@attribute a text\n", "Line 1 gives “a” no known type"),
        (f"{HEADER}61,sinus\n48", "Line 6 has 1 value, .* cut short"),
        (f"{HEADER}61,sinus,3", "Line 5 has 3 values"),
        (f"{HEADER}61,'atrial", "Line 5 opens a quote"),
        (f"{HEADER}{{2 61}}", "braces on line 5"),
        (f"{HEADER}{{0 61", "braces on line 5"),
        (f"{HEADER}61,sinus,{{-1}}", "weight on line 5"),
    ],
)
def test_invalid_input_raises_with_line_number(text, message, tmp_path):
    with pytest.raises(UserError, match=f"^“ward.arff” could not be opened.*{message}"):
        read_arff_text(tmp_path, text)
