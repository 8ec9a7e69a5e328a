"""Every feature on awkward synthetic inputs: `python -m benchmarks.wide [PART ...] [INPUT ...]`.

Each part prints a table with a column for each input. Times are processor seconds over all
threads, except in the window. A job that is stopped after `TIMEOUT_SECONDS` shows as "> 600".
"""

import json
import os
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from multiprocessing import get_context
from pathlib import Path
from typing import NamedTuple, TypeVar

import cardiorules
from benchmarks.commands import CARDIORULES_COMMAND
from benchmarks.synthetic import RegistrySpec, write_registry
from benchmarks.timing import MB, get_peak_memory, run_command, run_in_subprocess
from benchmarks.wide_jobs import (
    FEATURES,
    INPUT_OPTIONS,
    INPUTS,
    STUDIES,
    Options,
    format_flags,
    iter_stages,
    list_commands,
)
from benchmarks.window import run_window_script, start_virtual_screen

TIMEOUT_SECONDS = 600
_POLL_SECONDS = 0.005
_CANCEL_AFTER_SECONDS = 1.0
_WARM_UP_SPEC = RegistrySpec(150, attribute_count=12, missing_fraction=0.02)

ResultT = TypeVar("ResultT")
TableCells = Iterator[tuple[str, str]]
"""The row titles and cells of one input's column."""


class Input(NamedTuple):
    spec: RegistrySpec
    options: Options
    directory: Path

    def get_path(self, *, has_follow_up: bool = False) -> Path:
        """Return the input's CSV file, which is written on first use."""
        path = self.directory / ("follow-up.csv" if has_follow_up else "registry.csv")
        if not path.exists():
            self.directory.mkdir(exist_ok=True)
            run_in_subprocess(write_registry, replace(self.spec, has_follow_up=has_follow_up), path)
        return path

    def get_event(self) -> str:
        return "yes" if self.spec.class_count == 2 else f"grade {self.spec.class_count - 1:02}"


def benchmark_stages(source: Input) -> TableCells:
    """Python: each stage of one study."""
    path = source.get_path()
    with tempfile.TemporaryDirectory() as directory:
        start = time.process_time()
        for stage in iter_stages(path, source.options, Path(directory)):
            yield stage, f"{time.process_time() - start:.2f}"
            start = time.process_time()
    yield "peak MB", f"{get_peak_memory() / MB:,.0f}"


def benchmark_studies(source: Input) -> TableCells:
    """Python: each method and search, with the review and its scores."""
    event = {"event": source.get_event()}
    return _measure_studies(source, {title: event | each for title, each in STUDIES.items()})


def benchmark_features(source: Input) -> TableCells:
    """Python: each kind of study, with the review and its log's text."""
    return _measure_studies(source, FEATURES, cardiorules.to_text)


def _measure_studies(
    source: Input,
    studies: dict[str, Options],
    show_result: Callable[..., object] = lambda result: (result.metrics, result.rules),
) -> TableCells:
    kinds = {"time" in options for options in studies.values()}
    tables = {kind: cardiorules.load(source.get_path(has_follow_up=kind)) for kind in kinds}

    def measure_study(options: Options) -> tuple[str, float]:
        start, template = time.process_time(), "{:.2f}"
        signal.setitimer(signal.ITIMER_PROF, TIMEOUT_SECONDS)
        try:
            show_result(cardiorules.mine(tables["time" in options], **options))
        except cardiorules.UserError:
            template = "refused in {:.2f}"
        signal.setitimer(signal.ITIMER_PROF, 0)
        return template.format(time.process_time() - start), get_peak_memory()

    peak_bytes = 0.0
    for title, options in studies.items():
        # The warm-up must run in this process, so that the forks inherit its imports and kernels.
        call = partial(measure_study, options)
        cell, study_bytes = (call() if source.spec is _WARM_UP_SPEC else _call_in_fork(call)) or (
            f"> {TIMEOUT_SECONDS}",
            0.0,
        )
        peak_bytes = max(peak_bytes, study_bytes)
        yield title, cell
    yield "peak MB", f"{peak_bytes / MB:,.0f}"


def _call_in_fork(function: Callable[[], ResultT]) -> ResultT | None:
    """Return `function()` from a forked process, or None if its processor timer ended it."""
    context = get_context("fork")
    receiver, sender = context.Pipe(duplex=False)
    process = context.Process(target=lambda: sender.send(function()))
    process.start()
    sender.close()
    try:
        return receiver.recv()
    except EOFError:
        process.join()
        if process.exitcode != -signal.SIGPROF:
            raise
        return None
    finally:
        process.join()


def benchmark_commands(source: Input) -> TableCells:
    """The command line: whole commands."""
    with tempfile.TemporaryDirectory() as directory:
        commands = list_commands(source.get_path(), source.options, Path(directory))
        for title, arguments in commands.items():
            yield title, f"{_measure_command(arguments):.1f}"


def benchmark_feature_commands(source: Input) -> TableCells:
    """The command line: each kind of study, from launch to exit."""
    for title, options in FEATURES.items():
        path = source.get_path(has_follow_up="time" in options)
        yield title, f"{_measure_command(['mine', path, *format_flags(options), '--no-log']):.1f}"


def _get_child_seconds() -> float:
    times = os.times()
    return times.children_user + times.children_system


def _measure_command(arguments: list[str | Path]) -> float:
    start = _get_child_seconds()
    run_command([*CARDIORULES_COMMAND, *arguments])
    return _get_child_seconds() - start


def benchmark_cancel(source: Input) -> TableCells:
    """Cancel: from Ctrl-C to the command's exit. It comes a second after the file is reviewed."""
    path = source.get_path()
    delay = _measure_command(["describe", path]) + _CANCEL_AFTER_SECONDS
    for title, options in STUDIES.items():
        flags = format_flags(options | {"event": source.get_event()})
        yield title, _measure_interrupt(["mine", path, *flags, "--no-log"], delay)


def _measure_interrupt(arguments: list[str | Path], delay: float) -> str:
    """Send SIGINT once the command has used `delay` processor seconds, and time the rest."""
    import psutil

    start = _get_child_seconds()
    with psutil.Popen(
        [*CARDIORULES_COMMAND, *arguments],
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        # A shell starts a background job with SIGINT ignored.
        preexec_fn=partial(signal.signal, signal.SIGINT, signal.SIG_DFL),
    ) as process:
        while process.poll() is None:
            if (used_seconds := sum(process.cpu_times()[:2])) >= delay:
                process.send_signal(signal.SIGINT)
                process.communicate()
                return f"{_get_child_seconds() - start - used_seconds:.2f}"
            time.sleep(_POLL_SECONDS)
    return "ended first"


def benchmark_window(source: Input) -> TableCells:
    """The window: seconds for each step and, in brackets, its longest freeze in ms."""
    with start_virtual_screen() as screen:
        options = json.dumps(source.options)
        steps = run_window_script(screen.environment, "tour", source.get_path(), options)[1:]
    for name in dict.fromkeys(step["step"] for step in steps):
        seconds, freeze = (
            max(step[figure] for step in steps if step["step"] == name)
            for figure in ("seconds", "freeze")
        )
        yield name, f"{seconds:.2f} ({1000 * freeze:.0f})"


_SHAPES = ("300", "250k", "2.5M", "columns", "distinct", "nominal", "classes", "missing")
PARTS = {
    "python": (benchmark_stages, (*_SHAPES, "combined", "leaves")),
    "studies": (benchmark_studies, (*_SHAPES, "combined")),
    "features": (benchmark_features, ("300", "5k", "50k", "500k", "5k×200", "combined")),
    "commands": (benchmark_commands, ("300", "250k", "2.5M", "columns", "combined", "leaves")),
    "feature-commands": (benchmark_feature_commands, ("300", "50k")),
    "cancel": (benchmark_cancel, ("2.5M", "columns")),
    "window": (benchmark_window, (*_SHAPES, "combined", "leaves")),
}
"""Each part's function, and its default inputs."""


def _measure_part(part: str, names: list[str], directory: Path) -> list[dict[str, str]]:
    """Return a column for each input, each measured in a fork of one warm process."""
    benchmark = PARTS[part][0]
    if benchmark is not benchmark_window:
        # A worker process's time would not be counted.
        os.environ["CARDIORULES_WORKERS"] = "0"
    if benchmark in (benchmark_stages, benchmark_studies, benchmark_features):
        list(benchmark(Input(_WARM_UP_SPEC, {}, directory / "warm-up")))

    def measure_column(name: str) -> dict[str, str]:
        column = {}
        source = Input(INPUTS[name], INPUT_OPTIONS.get(name, {}), directory / name)
        for title, cell in benchmark(source):
            print(f"{name}: {title}: {cell}", file=sys.stderr)
            column[title] = cell
        return column

    return [_call_in_fork(partial(measure_column, name)) or {} for name in names]


def main(arguments: list[str]) -> None:
    if set(arguments) - {*PARTS, *INPUTS}:
        sys.exit(f"The parts are {', '.join(PARTS)}, and the inputs {', '.join(INPUTS)}.")
    with tempfile.TemporaryDirectory() as directory:
        for part in [name for name in PARTS if name in arguments] or PARTS:
            benchmark, default_names = PARTS[part]
            names = [name for name in arguments if name in INPUTS] or list(default_names)
            columns = run_in_subprocess(_measure_part, part, names, Path(directory))
            print(f"\n{benchmark.__doc__}\n\n| | {' | '.join(names)} |")
            print(f"{'|---' * (len(names) + 1)}|")
            for title in dict.fromkeys(title for column in columns for title in column):
                cells = (column.get(title, "") for column in columns)
                print(f"| {title} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main(sys.argv[1:])
