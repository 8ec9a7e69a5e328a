import csv
import errno
import subprocess
from concurrent.futures import ThreadPoolExecutor

import arff
import pytest

from benchmarks.weka import find_weka_command
from cardiorules.data.column import Column
from cardiorules.data.dataset import Dataset
from cardiorules.data.schema import ColumnType
from cardiorules.errors import UserError
from cardiorules.io.atomic_write import write_new_file
from cardiorules.io.csv_writer import escape_formula
from cardiorules.io.readers import read_table
from cardiorules.io.writers import write_table
from tests.io.helpers import (
    CASES_DIRECTORY,
    get_table_values,
    make_csv_safe_text,
    make_random_table,
)


def test_arff_round_trip_preserves_table(tmp_path):
    for seed in range(200):
        data = make_random_table(seed)
        reloaded = read_table(write_table(data, tmp_path / f"{seed}.arff"))
        assert (reloaded.schema, get_table_values(reloaded)) == (
            data.schema,
            get_table_values(data),
        ), seed
        assert reloaded.weights is data.weights or (reloaded.weights == data.weights).all()


def test_csv_round_trip_preserves_values(tmp_path):
    for seed in range(200):
        data = make_random_table(seed, make_csv_safe_text, min_rows=5, allow_weights=False)
        reloaded = read_table(write_table(data, tmp_path / f"{seed}.csv"))
        assert reloaded.column_names == tuple(
            " ".join(name.split()) for name in data.column_names
        ), seed
        assert list(get_table_values(reloaded).values()) == list(get_table_values(data).values()), (
            seed
        )


def test_liac_arff_reads_an_ordinary_table(tmp_path):
    data = read_table(CASES_DIRECTORY / "10-apostrophe.csv")
    parsed = arff.loads(write_table(data, tmp_path / "a.arff").read_text("utf-8"))
    assert parsed["attributes"] == [
        ("age", "NUMERIC"),
        ("note", "STRING"),
        ("event", ["no", "yes"]),
    ]
    assert parsed["data"] == list(map(list, zip(*get_table_values(data).values(), strict=True)))


@pytest.mark.skipif(find_weka_command() is None, reason="WEKA is not installed")
def test_arff_round_trips_through_weka(tmp_path):
    tables = [table for table in map(make_random_table, range(100)) if table.row_count >= 30]
    columns = {c.name: c.take(slice(30)) for table in tables for c in table.columns}
    # WEKA saves numbers to only six decimals, and does not quote a control character.
    non_numeric = [
        column
        for column in columns.values()
        if column.type is not ColumnType.NUMERIC and "\x01" not in "".join(map(str, column.levels))
    ]
    data = Dataset.from_columns(
        *non_numeric, Column.from_numbers("ldl", [4.25, -1e3, float("nan")] * 10)
    )
    java, *java_arguments = find_weka_command()
    command = [
        java,
        "-Dfile.encoding=UTF-8",
        "-Duser.timezone=UTC",
        *java_arguments,
        "weka.filters.AllFilter",
    ]
    input_path, output_path = write_table(data, tmp_path / "ours.arff"), tmp_path / "theirs.arff"
    subprocess.run([*command, "-i", input_path, "-o", output_path], check=True)
    assert {column.type for column in data.columns} == set(ColumnType)
    assert get_table_values(read_table(output_path)) == get_table_values(data)


def test_csv_escapes_formulas(tmp_path):
    labels = ["=1+1", "+SUM(A1)", "-2+3", "@x", "\t=1", " =1"]
    data = Dataset.from_columns(
        Column.from_labels("=name", labels), Column.from_numbers("n", [-1.5] * 6)
    )
    with write_table(data, tmp_path / "a.csv").open(encoding="utf-8-sig", newline="") as file:
        assert list(csv.reader(file)) == [["'=name", "n"], *([f"'{x}", "-1.5"] for x in labels)]
    assert [escape_formula(text) for text in ("-3%", "+", "a=b")] == ["-3%", "+", "a=b"]


def test_write_table_rejects_weighted_csv_and_unknown_suffix(tmp_path):
    weighted = read_table(CASES_DIRECTORY / "20-weights-and-comment.arff")
    with pytest.raises(UserError, match="row weights"):
        write_table(weighted, tmp_path / "a.csv")
    with pytest.raises(UserError, match=r"\.arff or \.csv"):
        write_table(weighted, tmp_path / "a.doc")


def test_a_file_is_never_overwritten(tmp_path):
    path = write_new_file(tmp_path / "log.txt", "first")
    with pytest.raises(UserError, match="already exists"):
        write_new_file(path, "second")
    with ThreadPoolExecutor(4) as pool:
        written = list(
            pool.map(lambda n: write_new_file(path, str(n), rename_if_exists=True), range(12))
        )
    assert [file.read_text() for file in [path, *written]] == ["first", *map(str, range(12))]
    assert len(list(tmp_path.iterdir())) == 13


@pytest.mark.parametrize(
    ("code", "message"), [(errno.ENOSPC, "disk is full"), (errno.EROFS, "cannot be written to")]
)
def test_a_failed_write_leaves_nothing(code, message, tmp_path):
    def write_and_fail(path):
        path.write_text("half")
        raise OSError(code, "failed")

    with pytest.raises(UserError, match=message):
        write_new_file(tmp_path / "log.txt", write_and_fail)
    assert not list(tmp_path.iterdir())


def test_missing_directory_raises_user_error(tmp_path):
    with pytest.raises(UserError, match="no folder"):
        write_new_file(tmp_path / "absent" / "log.txt", b"")
