"""Oversized input, memory limits, termination and durable writes."""

import gzip
import os
import signal
import subprocess
import sys
import time

import psutil
import pytest

import cardiorules
from cardiorules.errors import UserError
from cardiorules.io import limits
from cardiorules.io.atomic_write import write_new_file
from tests.io.helpers import CASES_DIRECTORY, read_table_from_text

WORKBOOK = CASES_DIRECTORY / "exports" / "percent-cells.xlsx"
TIMEOUT_SECONDS = 120
posix_only = pytest.mark.skipif(os.name != "posix", reason="SIGTERM is a POSIX signal")


def test_gzip_with_one_3_gb_line_is_refused(tmp_path):
    with pytest.raises(UserError, match="limit of 10 MB"):
        read_table_from_text(tmp_path, gzip.compress(b"a" * 10**7) * 300, "large.csv.gz")


@pytest.mark.parametrize("fragment", ["x" * 100, "x" * 99 + "\n"], ids=["one line", "many lines"])
def test_50_mb_cell_is_refused(tmp_path, fragment):
    with pytest.raises(UserError, match="limit of 10 MB"):
        read_table_from_text(tmp_path, f'age,note\n50,a\n60,"{fragment * 500_000}"\n')


def test_nul_character_is_reported_with_its_line(tmp_path):
    with pytest.raises(UserError, match=r"Line 2 .*NUL"):
        cardiorules.load(CASES_DIRECTORY / "faults" / "nul-character.csv")
    with pytest.raises(UserError, match=r"Line 502 .*NUL"):
        read_table_from_text(tmp_path, "age,sex\n" + "50,F\n" * 500 + "60,M\0\n")


@pytest.mark.parametrize(
    ("membership", "directory", "names"),
    [
        ("0::/job/step", "job", ("memory.max", "memory.current", "inactive_file")),
        (
            "4:memory:/docker/a",
            "memory",
            ("memory.limit_in_bytes", "memory.usage_in_bytes", "total_inactive_file"),
        ),
    ],
)
def test_free_memory_respects_the_container(tmp_path, monkeypatch, membership, directory, names):
    (tmp_path / "cgroup").write_text(membership)
    (group := tmp_path / directory).mkdir()
    (group / names[0]).write_text("9000\n")
    (group / names[1]).write_text("5000\n")
    (group / "memory.stat").write_text(f"anon 4000\n{names[2]} 1000\n")
    monkeypatch.setattr(limits, "_CGROUP_ROOT", tmp_path)
    monkeypatch.setattr(limits, "_CGROUP_MEMBERSHIP", tmp_path / "cgroup")
    assert limits.get_free_memory() == 5000
    with pytest.raises(UserError, match="more memory"):
        limits.check_table_size(1, 1, 3e8)


def test_content_is_synced_before_the_rename(tmp_path, monkeypatch):
    target, calls = tmp_path / "log.txt", []
    monkeypatch.setattr(
        os, "fsync", lambda fd: calls.append((os.fstat(fd).st_size, target.exists()))
    )
    write_new_file(target, "12345")
    assert calls == [(5, False)]


def stub_calamine(directory, monkeypatch, source):
    """Make subprocesses import `source` in place of python_calamine."""
    (directory / "python_calamine.py").write_text(source)
    paths = [str(directory), *filter(None, [os.environ.get("PYTHONPATH")])]
    monkeypatch.setenv("PYTHONPATH", os.pathsep.join(paths))


def test_loader_import_failure_is_not_reported_as_damage(tmp_path, monkeypatch):
    stub_calamine(tmp_path, monkeypatch, "raise ImportError('DLL load failed')")
    with pytest.raises(UserError, match=r"could not be loaded \(DLL load failed\)"):
        cardiorules.load(WORKBOOK)


def terminate_when(arguments, condition):
    """Run Python with `arguments`, send SIGTERM once `condition()` holds; return its children."""
    with subprocess.Popen([sys.executable, *map(str, arguments)]) as process:
        deadline = time.monotonic() + TIMEOUT_SECONDS
        while not condition() and process.poll() is None and time.monotonic() < deadline:
            time.sleep(0.02)
        children = psutil.Process(process.pid).children()
        process.send_signal(signal.SIGTERM)
        assert process.wait(TIMEOUT_SECONDS) == 130
    return children


@posix_only
def test_sigterm_during_a_workbook_load_leaves_no_child(tmp_path, monkeypatch):
    marker = tmp_path / "started"
    stub_calamine(tmp_path, monkeypatch, f"import time; open({str(marker)!r}, 'w'); time.sleep(99)")
    (child,) = terminate_when(["-m", "cardiorules_app", "describe", WORKBOOK], marker.exists)
    assert not child.is_running()


@posix_only
def test_sigterm_during_a_save_leaves_no_file(tmp_path):
    script = (
        "import sys, time; from cardiorules.io import atomic_write; "
        "atomic_write._sync_file = lambda path: path.stat().st_size and time.sleep(99); "
        "from cardiorules_app.main import main; sys.exit(main())"
    )
    source = CASES_DIRECTORY / "faults" / "small.csv"
    arguments = ["-c", script, "describe", source, "--save", tmp_path / "copy.csv"]
    terminate_when(arguments, lambda: any(p.stat().st_size for p in tmp_path.glob(".*.csv")))
    assert not list(tmp_path.glob("*.csv"))
