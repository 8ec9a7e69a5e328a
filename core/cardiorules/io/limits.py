"""Limits on the size of a table."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from cardiorules.errors import UserError

if TYPE_CHECKING:
    from cardiorules.io.column_builder import ColumnBuilder

MAX_ROWS = 100_000_000
MAX_COLUMNS = 20_000
MAX_LINE_BYTES = 10_000_000

_CGROUP_ROOT, _CGROUP_MEMBERSHIP = Path("/sys/fs/cgroup"), Path("/proc/self/cgroup")
# The limit file, usage file and reclaimable statistic, in cgroup versions 2 and 1.
_CGROUP_KEYS = (
    ("memory.max", "memory.current", "inactive_file"),
    ("memory.limit_in_bytes", "memory.usage_in_bytes", "total_inactive_file"),
)
_MIN_CHECKED_BYTES = 200_000_000
# A finished column of all-distinct numbers takes 12 bytes a cell, for 8 while it is being read.
_MEMORY_GROWTH_FACTOR = 1.5


def should_use_threads(row_count: int, column_count: int) -> bool:
    """Return whether the table is large enough to build its columns in parallel."""
    return row_count * column_count > 10_000_000


def check_table_size(row_count: int, column_count: int, required_bytes: float = 0) -> None:
    """Raise `UserError` if a count exceeds its limit or `required_bytes` exceeds free memory."""
    if column_count > MAX_COLUMNS:
        raise UserError(f"It has more than the limit of {MAX_COLUMNS:,} columns. Export fewer.")
    if row_count > MAX_ROWS:
        raise UserError(f"It has more than the limit of {MAX_ROWS:,} rows. Export fewer.")
    if required_bytes > _MIN_CHECKED_BYTES and required_bytes > (free_bytes := get_free_memory()):
        raise UserError(
            f"It needs about {required_bytes / 1e9:.1f} GB more memory, and "
            f"{free_bytes / 1e9:.1f} GB is free. Close other programs, or export fewer rows or "
            "columns."
        )


def check_projected_size(builders: Sequence[ColumnBuilder], fraction_read: float) -> None:
    """Check the size of the whole file, extrapolated from `fraction_read`."""
    used_bytes = sum(builder.nbytes for builder in builders)
    check_table_size(
        int(builders[0].row_count / fraction_read),
        0,
        used_bytes * _MEMORY_GROWTH_FACTOR / fraction_read - used_bytes,
    )


def get_free_memory() -> int:
    """Return the available bytes, within the limit of any enclosing container."""
    import psutil

    return min([int(psutil.virtual_memory().available), *_iter_cgroup_free_bytes()])


def _iter_cgroup_free_bytes() -> Iterator[int]:
    directories = set[Path]()
    with suppress(OSError, ValueError):
        for line in _CGROUP_MEMBERSHIP.read_text().splitlines():
            _, controllers, group = line.split(":", 2)
            if controllers in ("", "memory"):
                path = Path(group.lstrip("/"))
                directories.update(_CGROUP_ROOT / controllers / p for p in (path, *path.parents))
    for directory in directories:
        for limit_name, usage_name, cache_key in _CGROUP_KEYS:
            # An unlimited group has the limit "max", which raises `ValueError`.
            with suppress(OSError, ValueError):
                limit, usage = (int((directory / n).read_text()) for n in (limit_name, usage_name))
                lines = (directory / "memory.stat").read_text().splitlines()
                cache = int(dict(map(str.split, lines)).get(cache_key, 0))
                yield max(limit - usage + cache, 0)
