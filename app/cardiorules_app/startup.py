"""Process-wide settings that reduce start-up time, which imports dominate."""

from __future__ import annotations

import atexit
import gc
import os
import sys
from importlib.util import cache_from_source
from pathlib import Path

# A full collection runs about once per million allocations.
_COLLECTION_THRESHOLDS = (10_000, 2, 25)


def optimize_startup() -> None:
    # Imports allocate about a million long-lived objects, which the garbage collector would
    # traverse repeatedly and again at exit.
    gc.set_threshold(*_COLLECTION_THRESHOLDS)
    atexit.register(gc.freeze)
    # Studies limit BLAS to one thread, so its thread pool is not needed.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    source = Path(__file__)
    if not Path(cache_from_source(source)).exists() and not os.access(source.parent, os.W_OK):
        # Without bytecode in a read-only directory, Python would recompile on every start.
        from platformdirs import user_cache_path

        sys.pycache_prefix = sys.pycache_prefix or str(user_cache_path("cardiorules") / "bytecode")
