"""Git refuses to check out a repository on Windows if one of its paths is invalid there."""

import re
from collections import Counter
from pathlib import Path

ROOT = Path(__file__).parents[1]
DIRECTORY_NAMES = (".ci", "app", "benchmarks", "core", "docs", "resources", "samples", "tests")
INVALID_NAME = re.compile(r'^(nul|con|prn|aux|com\d|lpt\d)(\.|$)|[<>:"|?*\\]|[. ]$', re.IGNORECASE)


def test_every_path_is_valid_and_distinct_on_windows_and_macos():
    paths = [
        path.relative_to(ROOT)
        for name in DIRECTORY_NAMES
        for path in (ROOT / name).rglob("*")
        if "__pycache__" not in path.parts
    ]
    assert [path for path in paths if INVALID_NAME.search(path.name)] == []
    assert max(Counter(str(path).casefold() for path in paths).values()) == 1
