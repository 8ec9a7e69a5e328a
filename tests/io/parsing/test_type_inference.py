import numpy as np
import pytest

from cardiorules.data.column import Column
from cardiorules.data.schema import ColumnType
from cardiorules.errors import UserError
from cardiorules.io.parsing.cells import RawColumn
from cardiorules.io.parsing.dates import format_date, parse_date
from cardiorules.io.parsing.missing import DEFAULT_MISSING_TOKENS
from cardiorules.io.parsing.numbers import parse_number
from cardiorules.io.parsing.type_inference import convert_column, infer_column
from tests.io.helpers import get_column_values

MEASUREMENTS = [str(number) for number in range(100, 130)]


def infer_column_from_texts(texts):
    strings, codes = np.unique(texts, return_inverse=True)
    return infer_column(
        RawColumn("x", codes, np.empty(0), strings.tolist()), DEFAULT_MISSING_TOKENS, ".", None
    )


@pytest.mark.parametrize(
    ("texts", "expected_type", "notice"),
    [
        (["0", "1", "1"], ColumnType.NUMERIC, ""),
        (["1", "unknown", "-"], ColumnType.NUMERIC, "“-” in 1 cell, “unknown” in 1 cell"),
        (["+", "-", "unknown"], ColumnType.NOMINAL, ""),
        (["None", "None"], ColumnType.NOMINAL, ""),
        ([*MEASUREMENTS, "haemolysed"], ColumnType.NUMERIC, "missing in 1 cell (row 31)"),
        ([*MEASUREMENTS, *"abcdefghij"], ColumnType.TEXT, "30 of its 40 cells are numbers"),
        ([*MEASUREMENTS, *["haemolysed"] * 10], ColumnType.NUMERIC, "missing in 10 cells"),
        (["yes", "no", "unknown"], ColumnType.NOMINAL, "missing: “unknown” in 1 cell"),
        ([*MEASUREMENTS, *["<5"] * 10], ColumnType.NUMERIC, "read as its limit in 10 cells"),
        ([*MEASUREMENTS, "6 months"], ColumnType.NUMERIC, "missing in 1 cell"),
        ([f"{text} mg/dL" for text in MEASUREMENTS], ColumnType.NUMERIC, ""),
        (["<=120", ">120"] * 5, ColumnType.NOMINAL, ""),
        (["40s", "50s", "60s"] * 5, ColumnType.NOMINAL, ""),
        ([*"01" * 10, "yes"], ColumnType.NOMINAL, "joined to it in 1 cell (row 21)"),
        (["Y", "N", "no", "former"], ColumnType.NOMINAL, ""),
        ([*"123" * 10, "2a"], ColumnType.NOMINAL, "30 of its 31 cells are numbers"),
        ([f"00{text}" for text in MEASUREMENTS], ColumnType.TEXT, ""),
        (["2021-03-14", "14 Mar 2021", "pending"], ColumnType.DATE, "“pending”"),
        ([f"ward {text}" for text in MEASUREMENTS], ColumnType.TEXT, ""),
        ([f"ward {text}" for text in MEASUREMENTS] * 2, ColumnType.NOMINAL, ""),
        (["No", "no", "no"], ColumnType.NOMINAL, "joined to it in 1 cell (row 1)"),
    ],
)
def test_infer_column_returns_expected_type_and_notice(texts, expected_type, notice):
    column, notices = infer_column_from_texts(texts)
    assert column.type is expected_type
    assert [notice in actual.text for actual in notices] == ([True] if notice else [])


def test_labels_are_ordered_whatever_the_order_of_rows():
    labels = ["2", "10", "Class 2", "class 10", "none"]
    assert infer_column_from_texts(labels[::-1])[0].attribute.values == tuple(labels)


@pytest.mark.parametrize(
    ("text", "decimal", "number"),
    [
        ("1,234.5", ".", 1234.5),
        ("1.234,5", ",", 1234.5),
        ("1'234", ".", 1234),
        ("−.5", ".", -0.5),
        ("55 %", ".", 55),
        ("４．２", ".", 4.2),
        ("1,23", ".", None),
        ("1_000", ".", None),
        ("1e999", ".", None),
    ],
)
def test_parse_number_handles_locale_formats(text, decimal, number):
    assert parse_number(text, decimal) == number


@pytest.mark.parametrize(
    ("text", "iso"),
    [
        ("2021/3/14", "2021-03-14"),
        ("14.03.21", "2021-03-14"),
        ("14-Mar-58", "1958-03-14"),
        ("14MAR2021:09:30:00", "2021-03-14 09:30:00"),
        ("March 14th, 2021 12:05 am", "2021-03-14 00:05:00"),
        ("2021-03-14T09:30:00-00:30", "2021-03-14 10:00:00"),
        ("2021-02-30", None),
        ("12 tablets 20", None),
    ],
)
def test_parse_date_handles_common_formats(text, iso):
    date = parse_date(text)
    assert (date and format_date(date)) == iso


def test_convert_column_converts_between_types():
    labels = Column.from_labels("x", ["2.5", "high", None])
    numbers, [notice] = convert_column(labels, ColumnType.NUMERIC)
    assert get_column_values(numbers) == [2.5, None, None]
    assert "1 cell (row 2)" in notice.text
    assert convert_column(Column.from_numbers("x", [10, 2.5]), ColumnType.NOMINAL)[
        0
    ].attribute.values == (
        "2.5",
        "10",
    )
    for number in (20240131, 45322):
        dates, _ = convert_column(Column.from_numbers("x", [number]), ColumnType.DATE)
        assert (
            get_column_values(dates)
            == get_column_values(convert_column(dates, ColumnType.TEXT)[0])
            == ["2024-01-31"]
        )
    with pytest.raises(UserError, match="cannot be made a date"):
        convert_column(Column.from_numbers("x", [-3]), ColumnType.DATE)
