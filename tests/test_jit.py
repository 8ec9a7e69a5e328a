"""The kernels' disk cache survives upgrades, damage and a full disk."""

import os
import subprocess
import sys

import pytest

KERNEL = """
from cardiorules.jit import compile_cached
from package.constants import OFFSET

@compile_cached()
def add_offset(value):
    return value + OFFSET
"""
SCRIPT = """
from package.kernel import add_offset
print(add_offset(1), len(add_offset.stats.cache_hits))
"""


@pytest.fixture
def package(tmp_path):
    directory = tmp_path / "package"
    directory.mkdir()
    (directory / "kernel.py").write_text(KERNEL)
    (directory / "constants.py").write_text("OFFSET = 10")
    return directory


def run_kernel(package, preamble=""):
    """Return the kernel's result and its number of cache hits, from a new process."""
    environment = {name: value for name, value in os.environ.items() if name != "NUMBA_CACHE_DIR"}
    command = [sys.executable, "-B", "-c", preamble + SCRIPT]
    output = subprocess.check_output(command, cwd=package.parent, env=environment)
    return tuple(map(int, output.split()))


def test_changed_imported_constant_recompiles_the_kernel(package):
    assert run_kernel(package) == (11, 0)
    assert run_kernel(package) == (11, 1)
    (package / "constants.py").write_text("OFFSET = 20")
    assert run_kernel(package) == (21, 0)


@pytest.mark.parametrize(
    ("pattern", "damage"),
    [
        ("*.nbi", lambda content: b""),
        ("*.nbc", lambda content: content[: len(content) // 2]),
        ("*.nbc", lambda content: content[:2000] + bytes(500) + content[2500:]),
    ],
    ids=["empty index", "truncated data", "zeroed block"],
)
def test_damaged_cache_is_rebuilt(package, pattern, damage):
    run_kernel(package)
    (path,) = package.rglob(pattern)
    path.write_bytes(damage(path.read_bytes()))
    assert run_kernel(package) == (11, 0)
    assert run_kernel(package) == (11, 1)


def test_kernel_runs_when_the_cache_cannot_be_saved(package):
    pytest.importorskip("resource")
    preamble = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (2000, 2000))"
    assert run_kernel(package, preamble) == (11, 0)
    assert list(package.rglob("*.nbc")) == []
