"""The speed table: `python -m benchmarks [TOPIC ...]` times CardioRules beside each peer."""

import argparse
import math
import os
import sys
from importlib import import_module

from benchmarks.timing import MB, SHARED_DIRECTORY, LimitBenchmark, Measurement, PeerBenchmark

TOPICS = (
    "default_study",
    "reading",
    "trees",
    "searches",
    "association",
    "score",
    "regression",
    "survival",
    "window",
    "scale",
    "commands",
)
_TITLES = ("Job", "Beside", "Ours", "Theirs", "Ratio", "Target", "Met", "Our peak", "Their peak")


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
    parser.add_argument("topics", nargs="*", metavar="TOPIC", help=", ".join(TOPICS))
    topics = parser.parse_args().topics or TOPICS
    if unknown := set(topics) - set(TOPICS):
        parser.error(f"no topic named {min(unknown)}; choose from {', '.join(TOPICS)}")
    if not SHARED_DIRECTORY.is_dir():
        sys.exit("The benchmarks need the public data in ../shared.")
    # Users' installs keep their bytecode.
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    print(f"| {' | '.join(_TITLES)} |\n{'|---' * len(_TITLES)}|")
    for topic in topics:
        for benchmark in import_module(f"benchmarks.{topic}").iter_benchmarks():
            print(f"| {' | '.join(format_table_row(benchmark))} |", flush=True)


def format_table_row(benchmark: PeerBenchmark | LimitBenchmark) -> list[str]:
    own_measurement = benchmark.measurement
    if isinstance(benchmark, LimitBenchmark):
        bounds = [
            (benchmark.max_seconds, _format_seconds),
            (benchmark.max_peak_bytes, _format_memory),
        ]
        target = ", ".join(
            format_value(bound) for bound, format_value in bounds if math.isfinite(bound)
        )
        met = (
            "no"
            if own_measurement.seconds > benchmark.max_seconds
            or own_measurement.peak_bytes > benchmark.max_peak_bytes
            else "yes"
        )
        return [
            benchmark.name,
            "",
            _format_time(own_measurement),
            "",
            "",
            target,
            met,
            _format_memory(own_measurement.peak_bytes),
            "",
        ]
    peer_measurement = benchmark.peer_measurement
    if math.isnan(peer_measurement.seconds):
        compared = ["not installed", "", f"{benchmark.target_speedup:g}×", "unknown"]
    else:
        ratio = peer_measurement.seconds / own_measurement.seconds
        met = (
            "yes"
            if ratio >= benchmark.target_speedup
            else "unknown"
            if peer_measurement.timed_out
            else "no"
        )
        compared = [
            _format_time(peer_measurement),
            f"{_format_lower_bound_prefix(peer_measurement)}{_format_ratio(ratio)}×",
            f"{benchmark.target_speedup:g}×",
            met,
        ]
    peaks = [
        _format_memory(own_measurement.peak_bytes),
        _format_lower_bound_prefix(peer_measurement) + _format_memory(peer_measurement.peak_bytes),
    ]
    return [benchmark.name, benchmark.peer, _format_time(own_measurement), *compared, *peaks]


def _format_time(measurement: Measurement) -> str:
    return _format_lower_bound_prefix(measurement) + _format_seconds(measurement.seconds)


def _format_lower_bound_prefix(measurement: Measurement) -> str:
    return "more than " if measurement.timed_out else ""


def _format_seconds(seconds: float) -> str:
    return (
        f"{_format_number(seconds)} s" if seconds >= 1 else f"{_format_number(1000 * seconds)} ms"
    )


def _format_memory(size: float) -> str:
    return "" if math.isnan(size) else f"{size / MB:,.0f} MB"


def _format_ratio(ratio: float) -> str:
    """Format `ratio` rounded down, so that a near miss never reads as the target."""
    decimals = 0 if ratio >= 10 else 1 if ratio >= 1 else 2
    return f"{math.floor(ratio * 10**decimals) / 10**decimals:,.{decimals}f}"


def _format_number(number: float) -> str:
    return f"{number:,.0f}" if number >= 100 else f"{number:.3g}"


if __name__ == "__main__":
    main()
