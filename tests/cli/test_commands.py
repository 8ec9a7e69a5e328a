import ast
import csv
import errno
import io
import json
import os
import shlex
import signal
import subprocess
import sys
import threading
import time
from dataclasses import fields
from pathlib import Path

import pytest

import cardiorules
from cardiorules.data.source import ReadOptions
from cardiorules.reporting.export.provenance import format_command_line
from cardiorules.reporting.export.shell_quoting import join_arguments
from cardiorules.resources import get_samples_directory
from cardiorules.study.config import OPTION_NAMES
from cardiorules_app.cli import studies
from cardiorules_app.cli.commands import COMMANDS
from cardiorules_app.cli.progress import run_with_progress
from cardiorules_app.gui import launch
from cardiorules_app.main import main
from tests.synthetic import make_patients

LENSES_PATH = str(get_samples_directory() / "contact-lenses.arff")


@pytest.fixture(autouse=True)
def patient_csv(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    make_patients(150, missing_rate=0.05).rename(columns={"sbp": "sbp, seated"}).to_csv(
        "ward.csv", index=False
    )


@pytest.fixture
def run_cli(capsys):
    def run_cli(command, expected_status=0):
        assert (
            main(shlex.split(command) if isinstance(command, str) else command) == expected_status
        )
        return capsys.readouterr()

    return run_cli


def _list_files(directory="."):
    return sorted(path.name for path in Path(directory).iterdir())


def _parse_strict_json(text):
    return json.loads(text, parse_constant=pytest.fail)


def test_mine_json_has_expected_totals_and_rules(run_cli):
    command = ["mine", LENSES_PATH, "--method", "thesis", "--test", "training", "--json"]
    (first_run,) = _parse_strict_json(run_cli(command).out)["runs"]
    totals = [
        first_run[name] for name in ("leaves", "nodes", "correct", "incorrect", "unclassified")
    ]
    assert (totals, first_run["auc"]) == ([9, 15, 24, 0, 0], 1)
    rule = first_run["rules"][0]
    assert rule["text"].endswith("= reduced ⇒ contact-lenses = none")
    assert rule["class"] == "none"
    expected = {"covered": 12, "support": 0.5, "confidence": 1, "lift": 1.6, "odds_ratio": "inf"}
    assert expected.items() <= rule["train"].items()
    assert rule["test"] == rule["train"]


def test_cli_json_matches_python_api(run_cli):
    printed = run_cli(
        "mine ward.csv --recipe thesis --criterion gini --at-least lift=1.2 --json"
    ).out
    result = cardiorules.mine("ward.csv", method="thesis", criterion="gini", at_least={"lift": 1.2})
    assert _parse_strict_json(printed) == cardiorules.to_json(result) | {"files": []}


def test_mine_exposes_all_study_and_read_options():
    names = {parameter.name for parameter in studies.mine.params} | {"pairs", "test_reading"}
    assert {*OPTION_NAMES, *(field.name for field in fields(ReadOptions))} <= names


def _split_in_shell(command_line):
    """Return the arguments that the system's shell passes to the program of `command_line`."""
    program = join_arguments([sys.executable, "-S", "-c", "import sys; print(ascii(sys.argv[1:]))"])
    output = subprocess.check_output(command_line.replace("cardiorules", program, 1), shell=True)
    return ast.literal_eval(output.decode())


def test_shell_passes_special_characters_unchanged():
    arguments = ["--event", ">50", "a&b|c^d", "", '{"keep": ">50"}', "a b\\"]
    assert _split_in_shell(join_arguments(["cardiorules", *arguments])) == arguments


@pytest.mark.parametrize(
    "compute_result",
    [
        lambda: cardiorules.mine(
            "ward.csv",
            method="thesis",
            remove=["sbp, seated", "pain"],
            steps=[{"fill": "age"}],
            at_least={"lift": 1.1},
            only_class="yes",
            copies_together=False,
            missing=("5.5", "a,b"),
        ),
        lambda: cardiorules.mine(
            "ward.csv",
            method="c45",
            test_file="ward.csv",
            pairs=[("age", ""), ("smoker", "yes", "no")],
            costs=[[0, 1], [2.5, 0]],
        ),
        lambda: cardiorules.mine("ward.csv", method="apriori", redundant_rules=True),
        lambda: cardiorules.compare("ward.csv", recipe="thesis", runs=2),
        lambda: cardiorules.compare("ward.csv", ["thesis", "c45"], runs=1, criterion="gini"),
        lambda: cardiorules.sweep_costs("ward.csv", [1, 4], method="score"),
    ],
)
def test_format_command_line_reproduces_result(run_cli, compute_result):
    result = compute_result()
    repeated = _parse_strict_json(
        run_cli([*_split_in_shell(format_command_line(result)), "--json"]).out
    )
    ignored_keys = {"files": None, "settings": None}
    assert repeated | ignored_keys == cardiorules.to_json(result) | ignored_keys


def test_mine_writes_logs_only_for_multiple_runs_or_log_dir(run_cli):
    Path("printed.txt").write_text(run_cli("mine ward.csv --method thesis").out, "utf-8")
    run_cli("mine ward.csv --method thesis --runs 2 --no-log")
    assert _list_files() == ["printed.txt", "ward.csv"]
    assert "same numbers" in run_cli("replay printed.txt").err
    run_cli("mine ward.csv --method thesis --runs 2")
    run_cli("mine ward.csv --method thesis --log-dir new/logs")
    assert [len(list(Path(directory).glob("*.log"))) for directory in (".", "new/logs")] == [3, 1]


def test_compare_defaults_to_ten_runs_of_five_criteria(run_cli):
    contenders = _parse_strict_json(run_cli("compare ward.csv --method thesis --json").out)[
        "contenders"
    ]
    assert [len(entry["runs"]) for entry in contenders] == [10] * 5


def test_describe_lists_attributes_and_saves_prepared_table(run_cli):
    step = json.dumps({"keep": "smoker", "values": ["yes"]})
    command = ["describe", "ward.csv", "--remove", "sbp, seated", "--step", step, "--json"]
    description = _parse_strict_json(run_cli([*command, "--save", "smokers.arff"]).out)
    assert (description["class"], description["rows"]) == (
        "event",
        len(cardiorules.load("smokers.arff")),
    )
    assert description["rows"] < 100
    assert [entry["role"] for entry in description["attributes"]][-2:] == ["removed", "class"]
    assert "The class is event (a guess" in run_cli("describe ward.csv").out


def test_empty_dataset_passes_describe_and_fails_mine(run_cli):
    Path("empty.arff").write_text(
        "@relation r\n@attribute a real\n@attribute c {x,y}\n@data\n", "utf-8"
    )
    assert _parse_strict_json(run_cli("describe empty.arff --json").out)["rows"] == 0
    assert "no rows" in run_cli("describe empty.arff").out
    assert "no rows" in run_cli("mine empty.arff", 2).err


def test_calculator_is_identical_from_command_python_and_saved_model(run_cli, tmp_path):
    run_cli("mine ward.csv --method logistic --test split --save-model m.json --calculator a.html")
    cardiorules.mine("ward.csv", method="logistic", test="split", calculator="b.html")
    expected = cardiorules.save_calculator("m.json", "c.html").read_bytes()
    assert (tmp_path / "a.html").read_bytes() == (tmp_path / "b.html").read_bytes() == expected


def test_predict_outputs_saved_model_risks_as_csv(run_cli):
    run_cli("mine ward.csv --method thesis --test training --save-model model.json")
    rows = list(csv.DictReader(io.StringIO(run_cli("predict model.json ward.csv").out)))
    result = cardiorules.mine("ward.csv", method="thesis", test="training")
    expected = cardiorules.predict(result, "ward.csv")["risk"].tolist()
    assert [float(row["risk"]) for row in rows] == pytest.approx(expected, abs=1e-4)
    run_cli("predict model.json ward.csv --output risks.csv")
    assert len(cardiorules.load("risks.csv")) == 150


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("mien ward.csv", "Did you mean mine?"),
        ("mine", "Missing argument"),
        ("mine absent.csv", "no such file"),
        ("mine ward.csv --bogus", "No such option"),
        ("mine ward.csv --runs many", "not a valid integer"),
        ("mine ward.csv --method j48", "Choose from compact"),
        ("mine ward.csv --method c45 --criterion gini", "does not apply"),
        ("mine ward.csv --method c45 --folds 5", "does not apply"),
        ("mine ward.csv --test-sheet 2", "need a test file"),
        ("mine ward.csv --at-least support", "such as support=0.1"),
        ("mine ward.csv --costs 0,x", "takes numbers"),
        ("mine ward.csv --remove agee", "Did you mean “age”?"),
        ("mine ward.csv --log-dir logs --no-log", "Leave out one"),
        ("compare ward.csv --methods thesis,c45 --method c45", "do not choose one"),
        ("compare ward.csv --methods c45", "at least two"),
        ("replay ward.csv", "not a CardioRules log"),
        ("predict ward.csv ward.csv", "not a CardioRules model"),
    ],
)
def test_invalid_arguments_print_one_line_and_exit_2(run_cli, command, message):
    out, err = run_cli(command, 2)
    assert (out, err.count("\n")) == ("", 1)
    assert message in err


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--save-model ward.csv", "already exists"),
        ("--report absent/r.html", "no folder"),
        ("--report r.odt", "must end in"),
        ("--report r.html --save-model r.html", "same name"),
        ("--method svm --save-model m.json", "cannot be saved"),
        ("--method svm --calculator c.html", "A calculator needs"),
        ("--calculator c.pdf", "must end in .html"),
        ("--report r.html --calculator r.html", "same name"),
        ("--log-dir ward.csv", "could not be made"),
    ],
)
def test_output_paths_are_validated_before_study_runs(run_cli, monkeypatch, options, message):
    monkeypatch.setattr(studies, "run_study", lambda *_: pytest.fail("The study was run."))
    assert message in run_cli(f"mine ward.csv {options}", 2).err
    assert _list_files() == ["ward.csv"]


def test_read_only_directory_fails_logged_runs_but_not_compare(run_cli, monkeypatch):
    def raise_permission_error(*_, **__):
        raise PermissionError(errno.EACCES, "Permission denied")

    monkeypatch.setattr(Path, "touch", raise_permission_error)
    assert "--log-dir" in run_cli("mine ward.csv --runs 2", 2).err
    assert "No log is kept" in run_cli("compare ward.csv --method thesis --runs 2").err


def test_main_opens_window_without_command(run_cli, monkeypatch):
    opened_paths = []
    monkeypatch.setattr(launch, "open_window", lambda path: opened_paths.append(path) or 0)
    for command in ("", "ward.csv", "--help"):
        run_cli(command)
    assert opened_paths == [None, Path("ward.csv")]


def test_ascii_console_gets_ascii_replacements(monkeypatch):
    console = io.TextIOWrapper(io.BytesIO(), "ascii")
    monkeypatch.setattr(sys, "stdout", console)
    assert main(["mine", "ward.csv", "--method", "thesis"]) == 0
    assert b" <= " in console.buffer.getvalue()
    assert b"\\u" not in console.buffer.getvalue()


def test_main_succeeds_without_standard_streams(monkeypatch):
    monkeypatch.setattr(sys, "stdout", None)
    monkeypatch.setattr(sys, "stderr", None)
    assert main(["mine", "ward.csv", "--method", "thesis", "--log-dir", "logs"]) == 0
    assert len(_list_files("logs")) == 1


def test_sigint_cancels_study_and_exits_130(run_cli, monkeypatch):
    stopped = threading.Event()

    def run_until_cancelled(data, config, progress):
        signal.raise_signal(signal.SIGINT)
        while not progress.stop_flag[0]:
            time.sleep(0.01)
        stopped.set()

    monkeypatch.setattr(studies, "run_study", run_until_cancelled)
    # A shell's background job inherits a SIGINT that is ignored.
    previous_handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        assert run_cli("mine ward.csv", 130) == ("", "Stopped.\n")
    finally:
        signal.signal(signal.SIGINT, previous_handler)
    assert stopped.is_set()


def test_progress_line_is_drawn_and_cleared_on_terminal(capsys, monkeypatch):
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)

    def report_progress(progress):
        progress.report(0.5, "Growing")
        for _ in range(400):
            if "Growing" not in sys.stderr.getvalue():
                time.sleep(0.05)

    run_with_progress(report_progress)
    *drawn, cleared, _ = capsys.readouterr().err.split("\r")
    assert drawn[1].startswith(" 50% Growing")
    assert cleared.isspace()


def test_closed_pipe_exits_0_without_importing_optional_libraries():
    script = (
        "import sys; from cardiorules_app.main import main; status = main(sys.argv[1:]); "
        "heavy = {'pandas', 'matplotlib', 'sklearn', 'PySide6', 'jinja2'} & set(sys.modules); "
        "sys.exit(status or str(heavy or '') or None)"
    )
    reader, writer = os.pipe()
    os.close(reader)
    command = [sys.executable, "-c", script, "mine", LENSES_PATH, "--log-dir", "logs"]
    process = subprocess.run(command, stdout=writer, stderr=subprocess.PIPE, check=False)
    os.close(writer)
    assert (process.returncode, process.stderr) == (0, b"")
    assert len(_list_files("logs")) == 1


def test_help_does_not_import_engine():
    script = (
        "import sys; from cardiorules_app.main import main; main(['--help']); "
        "sys.exit(str({'numpy', 'msgspec', 'PySide6'} & set(sys.modules) or '') or None)"
    )
    process = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert (process.returncode, process.stderr) == (0, "")
    assert all(entry.summary in process.stdout for entry in COMMANDS.values())


@pytest.mark.parametrize("name", COMMANDS)
def test_listed_summary_starts_command_help(name, capsys):
    assert main([name, "--help"]) == 0
    assert COMMANDS[name].summary in capsys.readouterr().out
