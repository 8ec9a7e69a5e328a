"""Time to an event: Cox's model and Harrell's C beside R's survival package, and whole studies.

Every time is in CPU seconds over all threads, so other work on the machine affects it little. Both
sides start from the same numbers in memory, and the run fails unless their results agree.
"""

import math
import shutil
import subprocess
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from benchmarks.timing import (
    GB,
    NOT_INSTALLED,
    SHARED_DIRECTORY,
    LimitBenchmark,
    Measurement,
    PeerBenchmark,
    get_peak_memory,
    measure_best_time,
    run_command,
    run_in_subprocess,
)

_TARGET_SPEEDUP = 2
_REPEAT_SECONDS = 1.5
_PEERS = {"Cox": "coxph.fit", "Harrell's C": "concordancefit"}
# The table's last columns are the time, the event and a risk score.
_R_SCRIPT = """
library(survival)
arguments <- commandArgs(TRUE)
table <- matrix(readBin(arguments[1], "double", file.size(arguments[1]) / 8),
                ncol = as.integer(arguments[2]), byrow = TRUE)
count <- ncol(table)
x <- table[, 1:(count - 3)]
y <- Surv(table[, count - 2], table[, count - 1])
risk <- table[, count]
workload <- switch(arguments[3],
  coxph.fit = function() coxph.fit(x, y, NULL, NULL, NULL, coxph.control(), NULL, "efron",
                                   NULL, resid = FALSE)$coefficients[1],
  concordancefit = function() concordancefit(y, risk, reverse = TRUE, std.err = FALSE,
                                             timefix = FALSE)$concordance)
value <- workload()
call_count <- ceiling(20000 / nrow(table)) ^ 2
seconds <- replicate(5, sum(system.time(for (i in 1:call_count) workload())[1:2]) / call_count)
cat(sprintf("%.12g %.6g", value, min(seconds)))
"""


def iter_benchmarks() -> Iterator[PeerBenchmark | LimitBenchmark]:
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory, "table.bin")
        for name in ("support", "200,000 synthetic rows"):
            column_count = run_in_subprocess(_write_matrix, name, path)
            for job, peer in _PEERS.items():
                own, value = run_in_subprocess(_measure_own, job, path, column_count)
                theirs, expected = _measure_r(peer, path, column_count)
                if abs(value - expected) > 1e-6:
                    raise AssertionError(f"{job} on {name}: {value} here, but {expected} in R")
                yield PeerBenchmark(
                    f"{job}, CPU time: {name}", f"R `{peer}`", own, theirs, _TARGET_SPEEDUP
                )
        path = Path(directory, "cohort.csv")
        run_in_subprocess(_write_cohort, 1000, path)
        measurement = run_in_subprocess(_measure_study, path, True)
        yield LimitBenchmark("Warm time-to-event study, CPU time: 1,000 rows", measurement, 3)
        run_in_subprocess(_write_cohort, 10**6, path)
        measurement = run_in_subprocess(_measure_study, path, False)
        name = "Time-to-event study from a file, CPU time: a million rows"
        yield LimitBenchmark(name, measurement, 60, 4 * GB)


def _generate_frame(row_count: int):
    """Return 10 normal and 10 binary predictors, exponential times and uniform censoring."""
    import numpy as np
    import pandas as pd

    random = np.random.default_rng(0)
    matrix = np.hstack(
        [random.normal(size=(row_count, 10)).round(3), random.random((row_count, 10)) < 0.3]
    )
    log_hazards = matrix @ np.tile(np.linspace(0.5, 0.05, 10), 2)
    event_times = random.exponential(3650 / np.exp(log_hazards - log_hazards.mean()))
    censoring_times = random.uniform(0, 3650, row_count)
    return pd.DataFrame(matrix, columns=[f"factor_{index}" for index in range(20)]).assign(
        time=np.ceil(np.minimum(event_times, censoring_times)),
        event=(event_times <= censoring_times).astype(int),
    )


def _write_cohort(row_count: int, path: Path) -> None:
    from cardiorules.io.readers import read_table
    from cardiorules.io.writers import write_table

    path.unlink(missing_ok=True)
    write_table(read_table(_generate_frame(row_count)), path)


def _write_matrix(name: str, path: Path) -> int:
    """Write the standardized terms, the time, the event and a score. Return the column count."""
    import numpy as np
    import pandas as pd

    from cardiorules import CoxModel

    is_support = name == "support"
    source = SHARED_DIRECTORY / "data/survival/support.csv"
    frame = pd.read_csv(source) if is_support else _generate_frame(200_000)
    times, events = frame.pop("time"), frame.pop("event")
    terms = pd.get_dummies(frame, drop_first=True, dtype=float)
    terms = terms.fillna(terms.median())
    matrix = ((terms - terms.mean()) / terms.std()).to_numpy()
    risks = CoxModel().fit(matrix, (times, events)).predict(matrix)
    np.column_stack([matrix, times, events, risks]).tofile(path)
    return matrix.shape[1] + 3


def _measure_own(job: str, path: Path, column_count: int) -> tuple[Measurement, float]:
    """Return the measurement of `job`, and its first coefficient or its C."""
    import numpy as np

    from cardiorules import CoxModel, concordance_index

    table = np.fromfile(path).reshape(-1, column_count)
    matrix, (times, events, risks) = table[:, :-3].copy(), table[:, -3:].T.copy()

    def run_job() -> float:
        if job == "Cox":
            return float(CoxModel().fit(matrix, (times, events)).coef_[0])
        return concordance_index(times, events, risks)

    seconds = measure_best_time(run_job, _REPEAT_SECONDS, time.process_time)
    return Measurement(seconds, get_peak_memory()), run_job()


def _measure_r(function_name: str, path: Path, column_count: int) -> tuple[Measurement, float]:
    rscript = shutil.which("Rscript")
    check = [rscript, "-e", "library(survival)"]
    if not rscript or subprocess.call(check, stderr=subprocess.DEVNULL):
        return NOT_INSTALLED, math.nan
    script = path.with_suffix(".R")
    script.write_text(_R_SCRIPT, encoding="utf-8")
    measurement, output = run_command([rscript, script, path, str(column_count), function_name])
    value, seconds = map(float, output.split())
    return Measurement(seconds, measurement.peak_bytes), value


def _measure_study(path: Path, is_warm: bool) -> Measurement:
    """Time a default study from reading `path` to the text and tables that a result opens with."""
    from cardiorules.io.readers import read_table
    from cardiorules.reporting.result_view import ResultView
    from cardiorules.study.runner import run_study
    from cardiorules.study.validation import build_config

    def run_default_study() -> None:
        result = run_study(read_table(path), build_config())
        assert result.prepared.follow_up_columns is not None, "the time was not detected"
        ResultView(result, result.runs[0]).precompute()

    if is_warm:
        seconds = measure_best_time(run_default_study, 0, time.process_time)
    else:
        run_default_study()
        seconds = time.process_time()
    return Measurement(seconds, get_peak_memory())
