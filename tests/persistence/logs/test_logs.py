import os
import re
import shutil
import sys
import tomllib
from pathlib import Path

import platformdirs
import pytest

import cardiorules
from cardiorules.errors import UserError
from cardiorules.log_replay import Replay
from cardiorules.persistence.log_file import RECORD_MARKER, format_log_record, read_log_record
from cardiorules.reporting.logs.files import save_log
from cardiorules.resources import get_samples_directory
from cardiorules.version import VERSION
from tests.reporting.helpers import make_lenses_view
from tests.synthetic import make_patients

FORMAT_1 = Path(__file__).parent / "format-1"
FORMAT_1_EXPORTS = Path(__file__).parent / "format-1-exports"
CASES = Path(__file__).parents[2] / "cases"
STEPS = [{"keep": "age", "at_least": 40}, {"fill": "sbp"}]


@pytest.fixture
def data(tmp_path):
    (tmp_path / "study").mkdir()
    path = tmp_path / "study" / "ward.csv"
    make_patients(150, missing_rate=0.05).to_csv(path, index=False, sep=";", decimal=",")
    return path


def _write_log(data, **options):
    (log,) = cardiorules.save_logs(cardiorules.mine(data, method="thesis", **options))
    return log


def _extract_body(text):
    """Return the log `text` without its timestamp header and its replay record."""
    return text.partition(RECORD_MARKER)[0].split("\n", 2)[2]


def test_log_contains_options_tree_rules_and_matrix():
    text = " ".join(cardiorules.to_text(make_lenses_view(pruning="laplace").result).split())
    for part in (
        "CardioRules log, format 2",
        "contact-lenses.arff (24 rows, 5 columns)",
        "Pruning Laplace, backed up",
        "Random seed 1",
        "reduced -> Rule 1: none",
        "2 0.2083 0.8333 0.2500 0.2083 1.0000 1.0000 0.9583 4.0000 0.7812 0.6250 4.7500 ∞",
        "Rows 22 2 0",
        "Predicted none 0 1 14",
        "hard 0.7500 0.0000 1.0000 0.7500 0.8571 0.7500 1.0000",
    ):
        assert part in text


def test_save_logs_writes_each_run_and_summary_without_overwriting(data):
    result = cardiorules.mine(data, method="thesis", runs=3)
    first, repeated = cardiorules.save_logs(result), cardiorules.save_logs(result)
    assert [path.stem.rpartition("-")[2] for path in first] == [
        "run01",
        "run02",
        "run03",
        "summary",
    ]
    assert sorted(data.parent.glob("*.log")) == sorted({*first, *repeated})
    assert len({*first, *repeated}) == 8
    assert re.search(r"(?s)Mean accuracy was .*SD.*best\srun", first[-1].read_text("utf-8"))
    second = cardiorules.replay(first[1])
    assert [run.predictions.correct for run in second.runs] == [result.runs[1].predictions.correct]
    assert cardiorules.to_json(cardiorules.replay(first[-1])) == cardiorules.to_json(result)


def test_sample_log_is_saved_in_documents_directory(tmp_path, monkeypatch):
    monkeypatch.setattr(platformdirs, "user_documents_path", lambda: tmp_path)
    view = make_lenses_view()
    assert save_log(view.result, view.run).parent == tmp_path / "CardioRules"
    assert not list(get_samples_directory().glob("*.log"))


def test_log_contains_no_identifier(data):
    frame = make_patients(150).assign(patient_id=[f"MRN{7000 + n // 2}" for n in range(150)])
    frame.to_csv(data, index=False)
    text = _write_log(data, class_="event").read_text("utf-8")
    assert "patient_id" in text
    assert "MRN" not in text


@pytest.mark.parametrize(
    "options",
    [
        {"steps": STEPS, "remove": ["pain"], "at_least": {"lift": 1.1}, "seed": 0},
        {"test": "cv", "folds": 3, "threshold": 0.0, "id": ""},
        {"costs": [[0, 1], [4, 0]], "missing": ("135",)},
    ],
)
def test_replay_reproduces_log_after_directory_move(data, tmp_path, options):
    log = _write_log(data, **options)
    moved = Path(shutil.move(data.parent, tmp_path / "elsewhere")) / log.name
    assert _extract_body(cardiorules.to_text(cardiorules.replay(moved))) == _extract_body(
        moved.read_text("utf-8")
    )


def test_replay_finds_paired_test_file_after_move(data, tmp_path):
    other = data.with_name("other.csv")
    make_patients(60, seed=1).rename(columns={"sbp": "pressure"}).to_csv(other, index=False)
    result = cardiorules.mine(data, method="thesis", test_file=other, pairs=[("sbp", "pressure")])
    (log,) = cardiorules.save_logs(result, data.parent / "logs")
    moved = Path(shutil.move(data.parent, tmp_path / "elsewhere"))
    replayed = cardiorules.replay(moved / "logs" / log.name)
    assert cardiorules.to_json(replayed) == cardiorules.to_json(result)
    make_patients(60, seed=2).to_csv(moved / "other.csv", index=False)
    with pytest.raises(UserError, match=r"other\.csv” has changed"):
        cardiorules.replay(moved / "logs" / log.name)


@pytest.mark.parametrize(
    "run_analysis",
    [
        lambda data: cardiorules.compare(data, method="thesis", runs=2),
        lambda data: cardiorules.compare(data, ["thesis", "c45"], runs=2, criterion="gini"),
        lambda data: cardiorules.sweep_costs(data, [1, 3], method="score"),
        lambda data: cardiorules.mine(data, method="thesis").with_threshold(0.2),
    ],
)
def test_replay_reproduces_comparison_sweep_and_threshold(data, run_analysis):
    (log,) = cardiorules.save_logs(run_analysis(data))
    assert _extract_body(cardiorules.to_text(cardiorules.replay(log))) == _extract_body(
        log.read_text("utf-8")
    )


def test_replay_rejects_changed_data_and_accepts_original(data, tmp_path):
    log, original = _write_log(data), shutil.copy(data, tmp_path / "original.csv")
    data.write_text(data.read_text().replace("yes", "no", 1))
    with pytest.raises(UserError, match="has changed since the log was written"):
        cardiorules.replay(log)
    data.unlink()
    with pytest.raises(UserError, match="neither where the log says nor beside the log"):
        cardiorules.replay(log)
    assert len(cardiorules.replay(log, original).cohort) == 150


def test_replay_of_dataframe_study_requires_dataframe(tmp_path):
    (log,) = cardiorules.save_logs(cardiorules.mine(make_patients(), method="thesis"), tmp_path)
    with pytest.raises(UserError, match="DataFrame"):
        cardiorules.replay(log)
    assert len(cardiorules.replay(log, make_patients()).cohort) == 400


def test_replay_rejects_different_results(data):
    logged = Replay.from_log(_write_log(data))
    logged.record.runs[0].correct = -1
    with pytest.raises(UserError, match=r"other numbers: with seed 1, correct is \d+, not -1"):
        logged.run()


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda text: text[:500], "not a CardioRules log, or has been cut short"),
        (lambda text: text[:-30], "edited or cut short"),
        (lambda text: text.replace('"runs": 1', '"runs": []'), r"edited.*\$\.settings\.runs"),
        (lambda text: text.replace('"runs": 1', '"runs": 2'), r"edited.*\$\.checksum"),
        (lambda text: text.replace('"places"', '"paths"'), r"unchanged copy.*`places`.*\$\.data"),
        (lambda text: text.replace('"format": 2', '"format": 3'), "newer version"),
    ],
)
def test_replay_rejects_damaged_or_newer_log(data, damage, message):
    log = _write_log(data)
    log.write_text(damage(log.read_text("utf-8")), "utf-8")
    with pytest.raises(UserError, match=message):
        cardiorules.replay(log)


@pytest.mark.parametrize("encoding", ["cp1252", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be"])
def test_replay_accepts_other_encodings_and_crlf(data, encoding):
    log = _write_log(data)
    log.write_text(log.read_text("utf-8"), encoding, "replace", newline="\r\n")
    assert len(cardiorules.replay(log).runs) == 1


@pytest.mark.skipif(sys.platform != "linux", reason="other systems allow only text in a name")
def test_replay_supports_undecodable_file_name(data):
    log = _write_log(data.rename(data.with_name(os.fsdecode(b"caf\xe9.csv"))))
    assert len(cardiorules.replay(log).cohort) == 150


def test_log_holds_no_absolute_path_or_user_name(tmp_path, monkeypatch):
    (home := tmp_path / "users" / "jdoe").mkdir(parents=True)
    for name in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(name, str(home))
    make_patients(150).to_csv(home / "ward.csv", index=False)
    result = cardiorules.mine(home / "ward.csv", method="thesis")
    (log,) = cardiorules.save_logs(result, tmp_path / "shared" / "logs")
    for text in (log.read_text("utf-8"), cardiorules.to_text(result)):
        assert "jdoe" not in text
        assert tmp_path.as_posix() not in text
    assert len(cardiorules.replay(log).cohort) == 150


def test_replay_accepts_unchanged_bytes_that_give_another_table(data):
    log = _write_log(data)
    record = read_log_record(log)
    record.data.fingerprint = "of another reader"
    log.write_text(format_log_record(record), "utf-8")
    assert len(cardiorules.replay(log).cohort) == 150


def test_log_does_not_vouch_for_file_modified_after_reading(data):
    result = cardiorules.mine(data, method="thesis")
    data.write_text(data.read_text().replace("yes", "no", 1))
    with pytest.raises(UserError, match="has changed since"):
        cardiorules.replay(cardiorules.save_logs(result)[0])


def test_replay_of_other_version_reports_logged_and_new_numbers(data):
    log = _write_log(data)
    record = read_log_record(log)
    correct = record.runs[0].correct
    record.program_version, record.runs[0].correct = "0.1.9", 999
    log.write_text(format_log_record(record), "utf-8")
    expected = rf"(?s)Logged \(0.1.9\) → new \({VERSION}\).*correct 999 → {correct},"
    with pytest.warns(UserWarning, match=expected):
        assert cardiorules.replay(log).runs[0].predictions.correct == correct


@pytest.mark.filterwarnings("ignore:.*CardioRules 0.1.0")
@pytest.mark.parametrize("log", sorted(FORMAT_1_EXPORTS.glob("*.log")), ids=lambda log: log.stem)
def test_format_1_log_replays_on_file_that_is_now_read_differently(log):
    record = read_log_record(log)
    result = cardiorules.replay(log, CASES / "exports" / record.data.name)
    assert result.prepared.data.fingerprint == record.data.fingerprint
    assert result.config.validation.test == "split"
    assert result.runs[0].predictions.correct == record.runs[0].correct


def test_format_1_log_rejects_changed_file(tmp_path):
    directory = shutil.copytree(FORMAT_1, tmp_path / "copy")
    data = directory / "synthetic-ward.csv"
    data.write_bytes(b"".join(data.read_bytes().splitlines(keepends=True)[:-1]))
    with pytest.raises(UserError, match="has changed since"):
        cardiorules.replay(directory / "synthetic-ward.log")


def test_version_equals_package_version():
    project = tomllib.loads((CASES.parents[1] / "pyproject.toml").read_text("utf-8"))["project"]
    assert project["version"] == VERSION


def test_replay_supports_format_1():
    predictions = cardiorules.replay(FORMAT_1 / "synthetic-ward.log").runs[0].predictions
    assert (
        f"Rows {predictions.correct} {predictions.incorrect} {predictions.unclassified}"
        in " ".join((FORMAT_1 / "synthetic-ward.log").read_text("utf-8").split())
    )
