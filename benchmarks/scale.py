"""Synthetic registries: ten million rows from file to result, and predicting a million."""

import tempfile
from collections.abc import Iterator
from pathlib import Path

import cardiorules
from benchmarks.commands import CARDIORULES_COMMAND
from benchmarks.synthetic import RegistrySpec, write_registry
from benchmarks.timing import (
    GB,
    LimitBenchmark,
    Workload,
    measure_warm,
    run_command,
    run_in_subprocess,
)


def iter_benchmarks() -> Iterator[LimitBenchmark]:
    with tempfile.TemporaryDirectory() as directory:
        path = run_in_subprocess(
            write_registry, RegistrySpec(10**6), Path(directory, "million.csv")
        )
        for method in ("compact", "score"):
            name = f"`cardiorules.predict` on a million loaded rows: {method}"
            yield LimitBenchmark(name, measure_warm(_make_predict_workload, path, method), 1)

        path = run_in_subprocess(
            write_registry, RegistrySpec(10**7), Path(directory, "ten-million.csv")
        )
        cost, _ = run_command([*CARDIORULES_COMMAND, "mine", path])
        yield LimitBenchmark(
            "`cardiorules mine`: ten million rows of 20 attributes", cost, 60, 4 * GB
        )


def _make_predict_workload(path: Path, method: str) -> Workload:
    data = cardiorules.load(path)
    result = cardiorules.mine(data, method=method)
    model = cardiorules.save_model(result, path.with_name(f"{method}.json"))
    return lambda: cardiorules.predict(model, data)
