import gzip
from collections import Counter
from datetime import date, datetime

import numpy as np
import openpyxl
import pandas as pd
import pyreadstat
import pytest

import cardiorules
from cardiorules.data.schema import ColumnType
from cardiorules.data.source import ReadOptions
from cardiorules.errors import Cancelled, UserError
from cardiorules.io import limits, subprocess_loader
from cardiorules.io.readers import read_table
from cardiorules.io.writers import write_table
from cardiorules.progress import Progress
from tests.io.helpers import (
    CASES_DIRECTORY,
    get_column_values,
    get_table_values,
    join_notices,
    read_table_from_text,
)
from tests.shared_data import get_shared_path

# Rows, numeric columns and nominal columns.
EXPECTED_COUNTS = {
    "wild/CTG.xls": (2126, 42, 0),
    "wild/echocardiogram.csv": (133, 12, 1),
    "wild/framingham_latin1_spanish.csv": (4238, 16, 0),
    "wild/framingham_semicolon_decimal_comma.csv": (4183, 15, 0),
    "wild/framingham_trailing_comma.csv": (4240, 16, 0),
    "wild/heart_all_nominal_duplicates.arff": (1025, 0, 10),
    "wild/heart_bom.csv": (303, 14, 0),
    "wild/heart_class_first.csv": (299, 19, 0),
    "wild/heart_discretized_escapes.arff": (303, 0, 23),
    "wild/heart_failure_no_header.csv": (273, 0, 12),
    "wild/heart_four_sheets_no_header.xlsx": (303, 14, 0),
    "wild/heart_index_column.xlsx": (918, 8, 5),
    "wild/heart_keel_ranges.arff": (270, 13, 1),
    "wild/heart_r_rownames.csv": (287, 15, 0),
    "wild/heart_statlog_spaces.csv": (270, 14, 0),
    "wild/heart_uci_id_blanks.csv": (920, 8, 8),
    "wild/kidney_uci.arff": (400, 11, 14),
    "published/MI_with_header.csv": (1700, 124, 0),
    "published/Z-Alizadeh_sani_dataset.xlsx": (303, 34, 22),
    "published/acs_moonBook.csv": (857, 9, 8),
    "published/frmgham2.csv": (11_627, 39, 0),
    "published/heart-c.arff": (303, 6, 8),
    "published/heart-h.arff": (294, 6, 8),
    "published/heart-statlog.arff": (270, 13, 1),
    "published/heart.csv": (918, 7, 5),
    "published/heart_disease_health_indicators_BRFSS2015.csv.gz": (253_680, 22, 0),
    "published/heart_failure_clinical_records_dataset.csv": (299, 13, 0),
    "published/processed.cleveland.data": (303, 14, 0),
    "published/processed.hungarian.data": (294, 14, 0),
}


@pytest.mark.parametrize("name", EXPECTED_COUNTS)
def test_public_files_have_the_right_rows_columns_and_types(name):
    data = read_table(get_shared_path(f"data/{name}"))
    row_count, numeric, nominal = EXPECTED_COUNTS[name]
    assert data.row_count == row_count
    assert Counter(column.type for column in data.columns) == Counter(
        numeric=numeric, nominal=nominal
    )
    assert read_table(data.source.path, data.source.options).fingerprint == data.fingerprint


def test_sheet_option_selects_sheet():
    def read_sheet(name, title):
        return read_table(get_shared_path(f"data/wild/{name}"), ReadOptions(sheet=title))

    raw = read_sheet("CTG.xls", "Raw Data")
    assert (raw.row_count, len(raw.columns), raw["Date"].type) == (2126, 40, ColumnType.DATE)
    hungarian = read_sheet("heart_four_sheets_no_header.xlsx", "Hungarian reprocessed")
    assert (hungarian.row_count, min(column.levels[0] for column in hungarian.columns)) == (294, 0)
    assert len(read_sheet("heart_four_sheets_no_header.xlsx", "VA processed").columns) == 14


def make_frame(row_count=300):
    rng = np.random.default_rng(1)
    frame = pd.DataFrame(
        {
            "age": rng.integers(30, 90, row_count),
            "ldl": np.where(
                rng.random(row_count) < 0.1, np.nan, rng.normal(4, 1, row_count).round(3)
            ),
            "pain": rng.choice(["typical", "none", "atypical"], row_count),
        }
    )
    risk = (frame.age > 60) * 0.4 + (frame.pain == "typical") * 0.4 + 0.1
    return frame.assign(event=np.where(rng.random(row_count) < risk, "yes", "no"))


def write_all_formats(frame, directory):
    frame.to_csv(directory / "a.csv", index=False)
    frame.to_csv(directory / "b.csv.gz", index=False, sep=";", decimal=",")
    frame.to_excel(directory / "c.xlsx", index=False)
    coded, labels = frame.copy(), {}
    for name in ("pain", "event"):
        coded[name], unique_values = pd.factorize(frame[name])
        labels[name] = dict(enumerate(unique_values))
    pyreadstat.write_sav(coded, directory / "d.sav", variable_value_labels=labels)
    pyreadstat.write_dta(coded, directory / "e.dta", variable_value_labels=labels)
    write_table(read_table(frame), directory / "f.arff")
    return sorted(directory.iterdir())


def test_every_format_gives_the_same_table_and_tree(tmp_path):
    def fit_leaf_conditions(source):
        rules = cardiorules.mine(source, method="thesis").runs[0].tree
        return [rules.get_conditions(leaf) for leaf in rules.leaves]

    frame = make_frame()
    expected = fit_leaf_conditions(frame)
    assert len(expected) > 2
    for path in write_all_formats(frame, tmp_path):
        assert read_table(path).fingerprint == read_table(frame).fingerprint
        assert fit_leaf_conditions(path) == expected


def test_corrupt_file_parses_or_raises_user_error(tmp_path):
    rng = np.random.default_rng(2)
    outcomes = Counter()
    for path in [
        *write_all_formats(make_frame(12), tmp_path),
        *sorted(CASES_DIRECTORY.glob("[01][0-8]*")),
    ]:
        for _ in range(3 if path.suffix in (".xlsx", ".sav", ".dta") else 40):
            damaged = bytearray(path.read_bytes())
            for _ in range(rng.integers(1, 4)):
                offset, size = rng.integers(len(damaged) + 1), rng.integers(4)
                marks = bytes(rng.choice(list(b",;\t\n\"'{}%\\? 0"), size).tolist())
                damaged[offset : offset + [0, size, size, 10**6][rng.integers(4)]] = (
                    marks if rng.random() < 0.6 else rng.bytes(size)
                )
            try:
                data = read_table_from_text(tmp_path, bytes(damaged), f"damaged-{path.name}")
            except UserError as error:
                assert "\n" not in str(error)
                outcomes["message"] += 1
            else:
                assert {len(get_column_values(column)) for column in data.columns} == {
                    data.row_count
                }
                outcomes["data"] += 1
    assert min(outcomes["data"], outcomes["message"]) > 50


def test_loader_is_killed_on_timeout(tmp_path, monkeypatch):
    make_frame(5).to_excel(tmp_path / "a.xlsx")
    monkeypatch.setattr(subprocess_loader, "_BASE_TIMEOUT_SECONDS", 0)
    monkeypatch.setattr(subprocess_loader, "_TIMEOUT_SECONDS_PER_MEGABYTE", 0)
    with pytest.raises(UserError, match="damaged"):
        read_table(tmp_path / "a.xlsx")


def test_a_workbook_opens_at_the_sheet_with_the_data(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["Exported from the ward system"])
    sheet = book.create_sheet("Patients")
    for row in [
        ["Ward 3"],
        [],
        [None, "seen", "stent", "ldl", 2020],
        [None, date(2021, 3, 14), True, "4,2", 1],
        [None, datetime(2021, 3, 15, 9, 30), False, 3.5, "#DIV/0!"],
    ]:
        sheet.append(row)
    book.save(tmp_path / "ward.xlsx")
    data = read_table(tmp_path / "ward.xlsx")
    assert get_table_values(data) == {
        "seen": ["2021-03-14", "2021-03-15 09:30:00"],
        "stent": ["TRUE", "FALSE"],
        "ldl": [4.2, 3.5],
        "2020": [1, None],
    }
    assert (data.source.sheet_names, data.source.options.header_row) == (("Sheet", "Patients"), 3)
    with pytest.raises(UserError, match=r"no sheet “Data”\. Its sheets are: Sheet, Patients"):
        read_table(tmp_path / "ward.xlsx", ReadOptions(sheet="Data"))


def test_signature_overrides_suffix(tmp_path):
    assert (
        read_table_from_text(tmp_path, "a\tb\n1\t2\n", "export.xls").source.format
        == "Delimited text"
    )
    arff = (CASES_DIRECTORY / "02-trailing-comma.arff").read_bytes()
    assert read_table_from_text(tmp_path, arff, "ward.txt").source.format == "ARFF"
    assert read_table_from_text(tmp_path, gzip.compress(arff), "WARD.ARFF.GZ").row_count == 3


def test_spss_missing_codes_and_value_labels_are_applied(tmp_path):
    frame = pd.DataFrame({"age": [61, 999, 48], "sex": [1, 2, 9], "grade": [1, 2, 3]}, dtype=float)
    pyreadstat.write_sav(
        frame.assign(seen=date(2021, 3, 14)),
        tmp_path / "ward.sav",
        missing_ranges={"sex": [9]},
        variable_value_labels={
            "age": {999: "Not recorded"},
            "sex": {1: "male", 2: "female", 9: "refused"},
            "grade": {1: "lowest"},
        },
    )
    assert get_table_values(read_table(tmp_path / "ward.sav")) == {
        "age": [61, None, 48],
        "sex": ["male", "female", None],
        "grade": [1, 2, 3],
        "seen": ["2021-03-14"] * 3,
    }


def test_a_frame_keeps_its_types():
    frame = pd.DataFrame(
        {
            "grade": pd.Categorical(["low", None], ["low", "high"]),
            "vessels": pd.array([3, None], "Int64"),
            "ratio": [np.inf, 0.5],
            "stent": [True, False],
            "seen": pd.to_datetime(["2021-03-14 01:00+01:00", None]),
            "record": [2**62, 2**62 + 1],
            7: ["1.5", None],
        },
        index=pd.Index(["a", "b"], name="bed"),
    )
    data = read_table(frame)
    assert get_table_values(data) == {
        "bed": ["a", "b"],
        "grade": ["low", None],
        "vessels": [3, None],
        "ratio": [None, 0.5],
        "stent": ["TRUE", "FALSE"],
        "seen": ["2021-03-14", None],
        "record": [str(2**62), str(2**62 + 1)],
        "7": [1.5, None],
    }
    assert data["grade"].attribute.values == ("low", "high")
    assert "ratio" in join_notices(data)
    assert read_table(data.to_frame()).fingerprint == data.fingerprint


def test_non_file_path_raises_user_error(tmp_path):
    with pytest.raises(UserError, match="no such file"):
        read_table(tmp_path / "absent.csv")
    with pytest.raises(UserError, match="a folder"):
        read_table(tmp_path)


def test_size_limits_raise_user_error(tmp_path, monkeypatch):
    assert len(read_table_from_text(tmp_path, ("1," * 4999 + "2\n") * 2).columns) == 5000
    with pytest.raises(UserError, match="limit of 20,000 columns"):
        read_table_from_text(tmp_path, "1," * 20_001)
    limits.check_table_size(20_000_000, 5000)
    with pytest.raises(UserError, match=r"needs about 1000000\.0 GB"):
        limits.check_table_size(1, 1, 1e15)
    # The first part of a file is enough to project its size.
    monkeypatch.setattr(limits, "MAX_ROWS", 1_000_000)
    with pytest.raises(UserError, match="limit of 1,000,000 rows"):
        read_table_from_text(tmp_path, "a,b\n" + "1,2\n" * 1_500_000 + "1,2,3,4")


def test_cancel_stops_a_read_part_way(tmp_path):
    (tmp_path / "long.csv").write_text("a,b\n" + "1,2\n" * 1_500_000)
    fractions = []

    def on_progress(fraction, _):
        fractions.append(fraction)
        if fraction:
            progress.cancel()

    progress = Progress(on_progress)
    with pytest.raises(Cancelled):
        read_table(tmp_path / "long.csv", progress=progress)
    assert 0 < max(fractions) < 0.5
