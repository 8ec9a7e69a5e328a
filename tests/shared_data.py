"""Public data beside the project. Tests that need it skip only if the whole directory is absent."""

from pathlib import Path

import pytest

SHARED_DIRECTORY = Path(__file__).resolve().parents[2] / "shared"
_SKIP_REASON = "../shared is not beside the project"


def get_shared_path(relative_path):
    if not SHARED_DIRECTORY.exists():
        pytest.skip(_SKIP_REASON)
    path = SHARED_DIRECTORY / relative_path
    assert path.exists(), f"../shared exists but lacks {relative_path}"
    return path


def list_shared_files(pattern):
    """Return a parameter for every file that matches `pattern`."""
    if not SHARED_DIRECTORY.exists():
        return [pytest.param(None, marks=pytest.mark.skip(reason=_SKIP_REASON))]
    paths = sorted(SHARED_DIRECTORY.glob(pattern))
    assert paths, f"../shared exists but no file matches {pattern}"
    return [pytest.param(path, id=path.name) for path in paths]
