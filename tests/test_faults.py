"""Damaged configuration files and failing output end in one plain message."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

import cardiorules
from cardiorules_app.main import main

FAULTS = Path(__file__).parent / "cases" / "faults"


@pytest.mark.parametrize(
    ("table", "columns", "expected"),
    [
        ("nan-limit.toml", {"AGE": "age"}, "(“AGE”) of the coding table is wrong"),
        ("deep.toml", {"AGE": "age"}, "“deep.toml” nests its lists too deeply"),
        ("negative-factor.toml", {"TC": "chol"}, "“per_mmol” must be a positive number"),
    ],
)
def test_invalid_coding_table_is_refused_by_entry(table, columns, expected, capsys):
    step = json.dumps({"code": columns, "table": str(FAULTS / table)})
    assert main(["describe", str(FAULTS / "coding.csv"), "--step", step]) == 2
    assert expected in capsys.readouterr().err


def test_partial_write_to_unbuffered_stdout_exits_with_status_2(tmp_path):
    resource = pytest.importorskip("resource")
    data, model = FAULTS / "small.csv", tmp_path / "model.json"
    cardiorules.mine(data, method="c45", save_model=model)
    with (tmp_path / "out.csv").open("wb") as output:
        process = subprocess.run(
            [sys.executable, "-B", "-m", "cardiorules_app", "predict", model, data],
            stdout=output,
            stderr=subprocess.PIPE,
            env=os.environ | {"PYTHONUNBUFFERED": "1"},
            preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (1024, 1024)),
        )
    assert process.returncode == 2
    assert b"could not be written" in process.stderr
