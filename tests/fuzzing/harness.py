"""Runs fuzzing cases under limits on processor time and memory."""

import os
import random
import signal
import sys
import traceback
import warnings
from contextlib import contextmanager

import psutil

from cardiorules import UserError

CASE_MULTIPLIER = float(os.environ.get("CARDIORULES_FUZZ_MULTIPLIER", "1"))
SEED = os.environ.get("CARDIORULES_FUZZ_SEED", "1")
_CPU_LIMIT_SECONDS = 60
_MEMORY_LIMIT_BYTES = 2 * 1024**3


class CpuLimitExceeded(BaseException):
    pass


@contextmanager
def limit_resources():
    """Limit processor time and additional address space. Only Linux enforces both."""
    if sys.platform != "linux":
        yield
        return
    import resource

    def raise_limit_error(*_):
        raise CpuLimitExceeded

    previous_limits = resource.getrlimit(resource.RLIMIT_AS)
    previous_handler = signal.signal(signal.SIGPROF, raise_limit_error)
    byte_limit = psutil.Process().memory_info().vms + _MEMORY_LIMIT_BYTES
    resource.setrlimit(resource.RLIMIT_AS, (byte_limit, previous_limits[1]))
    signal.setitimer(signal.ITIMER_PROF, _CPU_LIMIT_SECONDS)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)
        signal.signal(signal.SIGPROF, previous_handler)
        resource.setrlimit(resource.RLIMIT_AS, previous_limits)


def run_cases(original, mutate, consume, case_count):
    """Assert that `consume` succeeds or raises `UserError` for each mutation of `original`.

    `mutate(original, rng)` returns an input and its description. `original` must succeed.
    """
    failures, refusal_count = {}, 0
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", UserWarning)
        consume(original)
        for index in range(max(round(case_count * CASE_MULTIPLIER), case_count)):
            value, description = mutate(original, random.Random(f"{SEED}-{index}"))
            try:
                with limit_resources():
                    consume(value)
            except UserError:
                refusal_count += 1
            except (Exception, CpuLimitExceeded) as error:
                failures.setdefault(
                    (type(error).__name__, _get_location(error)),
                    f"{str(error)!a:.120}, in case {index}: {description}",
                )
    report = "\n".join(f"{name} at {where}: {text}" for (name, where), text in failures.items())
    assert not failures, f"With seed {SEED}:\n{report}"
    assert refusal_count, "No mutation was refused, so they may not reach the parser."


def _get_location(error):
    """Return the innermost line of the traceback that is outside the installed libraries."""
    frames = traceback.extract_tb(error.__traceback__)
    own_frames = [
        frame
        for frame in frames
        if frame.filename != __file__ and any(x in frame.filename for x in ("cardiorules", "fuzz"))
    ]
    frame = (own_frames or frames)[-1]
    return f"{frame.filename.rpartition('cardiorules')[2]}:{frame.lineno}"
