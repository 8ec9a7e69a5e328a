"""The window on a virtual X screen (it needs Xvfb): launching, the first result, and freezes.

`python -m benchmarks.window [PART ...]` runs some of `launch`, `first`, `warm` and `freezes`.
"""

import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.__main__ import format_table_row
from benchmarks.commands import CARDIORULES_COMMAND, make_cold_cache_environment
from benchmarks.datasets import get_cardiac_path
from benchmarks.timing import (
    NOT_INSTALLED,
    SHARED_DIRECTORY,
    LimitBenchmark,
    Measurement,
    PeerBenchmark,
    run_command,
    run_in_subprocess,
    select_fastest,
    wait_for_peak_memory,
)
from benchmarks.weka import find_weka_command, get_weka_name

_WIDTH, _HEIGHT = 1366, 768
# With no window manager, both programs open in the top left corner.
_MENU_BAR = np.s_[:28, :300]
# An empty window has a colour or two, and smoothed text brings many more.
_COLOURS_WHEN_PAINTED = 30
_POLL_SECONDS = 0.005
_LAUNCH_COUNT = 5
# An unpruned thesis tree of this many rows has about 60,000 leaves.
_FULL_TREE_ROW_COUNT = 900_000


@dataclass(frozen=True)
class VirtualScreen:
    directory: Path
    environment: Mapping[str, str]

    @property
    def is_painted(self) -> bool:
        """Return whether a menu bar is drawn. A centred splash screen does not count."""
        memory = np.memmap(self.directory / "Xvfb_screen0", np.uint32, "r")
        pixels = memory[-_WIDTH * _HEIGHT :].reshape(_HEIGHT, _WIDTH)
        return len(np.unique(pixels[_MENU_BAR])) > _COLOURS_WHEN_PAINTED


@contextmanager
def start_virtual_screen() -> Iterator[VirtualScreen]:
    """Start Xvfb with temporary configuration directories, isolated from the user's."""
    with tempfile.TemporaryDirectory() as directory:
        command = ["Xvfb", "-displayfd", "1", "-nolisten", "tcp", "-noreset", "-fbdir", directory]
        command += ["-screen", "0", f"{_WIDTH}x{_HEIGHT}x24"]
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
            try:
                display = {"DISPLAY": f":{int(server.stdout.readline())}", "QT_QPA_PLATFORM": "xcb"}
                config_directories = dict.fromkeys(("XDG_CONFIG_HOME", "WEKA_HOME"), directory)
                yield VirtualScreen(Path(directory), display | config_directories)
            finally:
                server.terminate()


def run_window_script(
    environment: Mapping[str, str], script: str, *arguments: str | Path
) -> list[dict[str, Any]]:
    """Run a script from `window_scripts` and return the timing of each step."""
    command = [sys.executable, "-m", "benchmarks.window_scripts", script, *arguments]
    return [json.loads(x) for x in run_command(command, environment=environment)[1].splitlines()]


def iter_benchmarks(
    parts: Sequence[str] = (),
) -> Iterator[PeerBenchmark | LimitBenchmark]:
    if shutil.which("Xvfb") is None:
        print("The window is not timed, as Xvfb is not installed.", file=sys.stderr)
        return
    with start_virtual_screen() as screen:
        for part in parts or PARTS:
            yield from PARTS[part](screen)


def _benchmark_launch(screen: VirtualScreen) -> Iterator[PeerBenchmark]:
    peer_measurement = NOT_INSTALLED
    if weka := find_weka_command():
        offline = [weka[0], "-Dweka.packageManager.offline=true", *weka[1:]]
        peer_measurement = _measure_launch(screen, [*offline, "weka.gui.GUIChooser"])
    own_measurement = _measure_launch(screen, CARDIORULES_COMMAND)
    yield PeerBenchmark(
        "Launch to a usable window", get_weka_name(), own_measurement, peer_measurement, 3
    )


def _benchmark_first_result(screen: VirtualScreen) -> Iterator[LimitBenchmark]:
    with tempfile.TemporaryDirectory() as cache_directory:
        environment = screen.environment | make_cold_cache_environment(cache_directory)
        launch_time = time.time()
        steps = run_window_script(environment, "first_result", get_cardiac_path("heart918"))
    first = Measurement(steps[-1]["clock"] - launch_time, steps[-1]["peak"])
    yield LimitBenchmark("First result after installing, nothing compiled", first, 5)
    yield LimitBenchmark(
        "Longest freeze meanwhile", Measurement(max(s["freeze"] for s in steps[1:])), 0.1
    )


def _benchmark_warm_window(screen: VirtualScreen) -> Iterator[LimitBenchmark]:
    heart = get_cardiac_path("heart918")
    run_window_script(screen.environment, "warm_study", heart)
    steps = run_window_script(screen.environment, "warm_study", heart)
    for step_name, title, limit in (
        ("study again", "Start to result in the warm window, slowest of 5: heart918", 1),
        ("patient update", "Patient tab update, slowest of all fields: heart918", 0.05),
    ):
        seconds = max(step["seconds"] for step in steps if step["step"] == step_name)
        yield LimitBenchmark(title, Measurement(seconds, steps[-1]["peak"]), limit)


def _benchmark_freezes(screen: VirtualScreen) -> Iterator[LimitBenchmark]:
    """Use every feature on each input. The slowest step of each is printed on stderr."""
    from benchmarks.synthetic import RegistrySpec, write_registry

    freezes = []
    with tempfile.TemporaryDirectory() as directory:
        large_path = Path(directory, "leaves.csv")
        run_in_subprocess(write_registry, RegistrySpec(_FULL_TREE_ROW_COUNT), large_path)
        for path, options in (
            (get_cardiac_path("heart918"), {}),
            # A time-to-event study, which starts with the sheet of questions.
            (SHARED_DIRECTORY / "data" / "survival" / "framingham.csv", {}),
            (large_path, {"method": "thesis", "pruning": "none"}),
        ):
            steps = run_window_script(screen.environment, "tour", path, json.dumps(options))[1:]
            step = max(steps, key=lambda step: step["freeze"])
            print(f"{path.name}: {1000 * step['freeze']:.0f} ms, {step['step']}", file=sys.stderr)
            freezes.append(Measurement(step["freeze"], steps[-1]["peak"]))
    longest_freeze = max(freezes, key=lambda measurement: measurement.seconds)
    yield LimitBenchmark("Longest freeze of the window", longest_freeze, 0.1)


def _measure_launch(screen: VirtualScreen, command: Sequence[str]) -> Measurement:
    return select_fastest(*(_wait_until_painted(screen, command) for _ in range(_LAUNCH_COUNT)))


def _wait_until_painted(screen: VirtualScreen, command: Sequence[str]) -> Measurement:
    while screen.is_painted:
        time.sleep(_POLL_SECONDS)
    start = time.perf_counter()
    with subprocess.Popen(
        command, env=os.environ | screen.environment, stderr=subprocess.DEVNULL
    ) as program:
        while not screen.is_painted:
            if program.poll() is not None:
                raise subprocess.CalledProcessError(program.returncode, command)
            time.sleep(_POLL_SECONDS)
        seconds = time.perf_counter() - start
        program.kill()
        return Measurement(seconds, wait_for_peak_memory(program))


PARTS = {
    "launch": _benchmark_launch,
    "first": _benchmark_first_result,
    "warm": _benchmark_warm_window,
    "freezes": _benchmark_freezes,
}

if __name__ == "__main__":
    for benchmark in iter_benchmarks(sys.argv[1:]):
        print(f"| {' | '.join(format_table_row(benchmark))} |", flush=True)
