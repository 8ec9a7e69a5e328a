import pytest

from cardiorules.data.schema import ColumnType
from cardiorules.data.source import ReadOptions
from cardiorules.io.readers import read_table
from cardiorules.io.writers import write_table
from tests.io.helpers import CASES_DIRECTORY, get_column_values, get_table_values, join_notices

WARD = {"age": [61, 48, 55], "smoker": ["yes", "no", "no"], "event": ["1", "0", "0"]}
GREEK = {"φύλο": ["άνδρας", "γυναίκα", "γυναίκα"]}
EXPECTED = {
    "01": {"smoker": ["yes", "former", "no"]},
    "02": WARD,
    "03": WARD,
    "04": {"admitted": ["2021-03-14", "2022-11-02", None]},
    "05": {"vessels": [3, 0, 1]},
    "06": {"ecg": ["?", None, "ST up, lateral"]},
    "07a": GREEK,
    "07b": GREEK,
    "08": {
        "stents": [2, 0, None],
        "rhythm": ["atrial fib", "sinus", "sinus"],
        "event": ["1", "0", "1"],
    },
    "09": {"age": [61, None, 55]},
    "10": {"note": ["Prinzmetal's angina", 'said "fine", went home', "two\nlines"]},
    "11": {"age": [61, 48, 55], "ldl": [4.2, 2.75, 3], "event": ["yes", "no", "no"]},
    "12": {"antiplatelet": ["ASA", None, "None"], "ldl": [4.2, None, 3.1]},
    "13": {"sbp": [150, None, 128], "event": ["yes", "no", "no"]},
    "19": {"creatinine": [1.9, 0.8, 1]},
    "20": WARD,
    "21": {"age": [61, 48, 55], "sbp": [150, None, 128], "hr": [88, 72, 64]},
}


def read_case(number, **options):
    [path] = CASES_DIRECTORY.glob(f"{number}-*")
    return read_table(path, ReadOptions(**options))


@pytest.mark.parametrize("number", EXPECTED)
def test_case_values_match_expected_and_round_trip(number, tmp_path):
    data = read_case(number)
    assert get_table_values(data.select(EXPECTED[number])) == EXPECTED[number]
    assert get_table_values(
        read_table(write_table(data, tmp_path / "saved.arff"))
    ) == get_table_values(data)


def test_undeclared_and_merged_labels_share_one_notice():
    [notice] = read_case("01").notices
    assert notice.column == "smoker"
    assert "line 7" in notice.text and "line 8" in notice.text
    assert read_case("01")["smoker"].attribute.values == ("yes", "no", "former")


def test_encoding_is_reported_and_can_be_overridden():
    assert read_case("07b").source.options.encoding == "cp1253"
    assert "cp1253" in join_notices(read_case("07b"))
    assert read_case("07b", encoding="cp1251").column_names[0] != "φύλο"


def test_placeholder_produces_notice():
    assert join_notices(read_case("09")) == "age: read as missing: “not recorded” in 1 cell."


def test_na_is_missing_unless_overridden():
    assert "antiplatelet: read as missing: “NA” in 1 cell" in join_notices(read_case("12"))
    assert "NA" in read_case("12").source.options.missing
    data = read_case("12", missing=())
    assert get_column_values(data["antiplatelet"]) == ["ASA", "NA", "None"]
    assert data["ldl"].type is ColumnType.NUMERIC


def test_row_weights_are_read_when_present():
    assert read_case("20").weights.tolist() == [3, 1, 1]
    assert read_case("02").weights is None
