"""Replay of a logged study, with verification of its data and results."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from cardiorules.data.dataset import Dataset
from cardiorules.data.source import ReadOptions
from cardiorules.errors import UserError
from cardiorules.io.readers import read_table
from cardiorules.persistence.data_location import compute_file_digest, list_candidate_paths
from cardiorules.persistence.log_file import from_settings_record, read_log_record
from cardiorules.progress import Progress
from cardiorules.records.base import encode_record
from cardiorules.records.log import FORMAT_1_PROGRAM_VERSION, DataRecord, LogRecord, RunRecord
from cardiorules.reporting.logs.text import build_run_records
from cardiorules.study.any_result import AnyResult
from cardiorules.study.comparison import run_comparison
from cardiorules.study.cost_sweep import run_cost_sweep
from cardiorules.study.runner import run_study
from cardiorules.study.validation import build_config
from cardiorules.version import VERSION

if TYPE_CHECKING:
    import pandas as pd

REPLAY_VERIFIED_MESSAGE = "The data is unchanged, and the replay gave the same numbers as the log."

_READ_PROGRESS_FRACTION = 0.1
_METRIC_TOLERANCE = 2e-6
_NUMBER_TITLES = {
    "rules": "rules",
    "correct": "correct",
    "incorrect": "incorrect",
    "auc": "AUC",
    "brier": "Brier score",
}


@dataclass(frozen=True, eq=False)
class Replay:
    """A logged study whose data has been loaded and has the logged fingerprint."""

    log_path: Path
    record: LogRecord
    data: Dataset
    test_data: Dataset | None

    @classmethod
    def from_log(
        cls,
        log_path: Path,
        data: Path | Dataset | pd.DataFrame | None = None,
        test_file: Path | None = None,
        progress: Progress | None = None,
    ) -> Replay:
        """Load the log and its data. `data` and `test_file` override the search for the files."""
        progress, record = progress or Progress(), read_log_record(log_path)
        if test_file is not None and record.test_data is None:
            raise UserError(f"The study in “{log_path.name}” has no test file, so do not name one.")
        is_format_1 = record.program_version == FORMAT_1_PROGRAM_VERSION
        train_data = _load_verified_data(
            record.data, log_path, data, progress, is_format_1=is_format_1
        )
        data_directory = train_data.source.path.parent if train_data.source else None
        test_data = (
            None
            if record.test_data is None
            else _load_verified_data(
                record.test_data,
                log_path,
                test_file,
                progress,
                data_directory,
                is_format_1=is_format_1,
            )
        )
        return cls(log_path, record, train_data, test_data)

    @property
    def options(self) -> dict[str, Any]:
        options = from_settings_record(self.record.settings)
        if self.test_data is None or (source := self.test_data.source) is None:
            return options
        return options | {"test_file": source.path, "test_reading": source.options}

    def run(self, progress: Progress | None = None) -> AnyResult:
        """Run the study. Raise `UserError` if this version wrote the log and the results differ."""
        result = self.compute_result(progress)
        difference = self.find_difference(result)
        if difference and self.record.program_version == VERSION:
            raise UserError(
                f"The data is unchanged, but the replay of “{self.log_path.name}” gave other "
                f"numbers: {difference}. This version of CardioRules wrote the log, so check that "
                "its libraries are the same too."
            )
        return result

    def compute_result(self, progress: Progress | None = None) -> AnyResult:
        """Run the study without comparing its numbers with the recorded ones."""
        record, options = self.record, self.options
        varied_values: list[Any] = record.varied_values
        result: AnyResult
        if record.command == "compare":
            result = run_comparison(self.data, options, varied_values, progress)
        elif record.command == "sweep":
            result = run_cost_sweep(self.data, options, varied_values, progress)
        else:
            result = replace(
                run_study(self.data, build_config(options), progress),
                threshold_moved=record.threshold_moved,
            )
        return result

    def find_difference(self, result: AnyResult) -> str | None:
        """Return the first difference between the numbers of `result` and the recorded ones."""
        return next(_iter_differences(self.record.runs, build_run_records(result)), None)

    def describe_result(self, result: AnyResult) -> str:
        """Return `REPLAY_VERIFIED_MESSAGE`, or how `result`, from `run`, differs from the log."""
        logged_version, logged_runs = self.record.program_version, self.record.runs
        replayed_runs, lines = build_run_records(result), [REPLAY_VERIFIED_MESSAGE]
        if any(_iter_differences(logged_runs, replayed_runs)):
            lines = [
                f"The data is unchanged, but CardioRules {VERSION} gives other numbers than "
                f"CardioRules {logged_version}, which wrote the log: a method or a default has "
                "changed.",
                f"Logged ({logged_version}) → new ({VERSION}):",
                *map(_format_run_comparison, logged_runs, replayed_runs),
            ]
        lines += [
            f"“{data.source.path.name}” was read as CardioRules {logged_version} read it. "
            f"CardioRules {VERSION} reads it differently, so run a new study before you rely on "
            "these numbers."
            for data in (self.data, self.test_data)
            if data is not None and data.source is not None and _is_read_differently(data)
        ]
        return "\n".join(lines)


def _load_verified_data(
    record: DataRecord,
    log_path: Path,
    override: Path | Dataset | pd.DataFrame | None,
    progress: Progress,
    data_directory: Path | None = None,
    *,
    is_format_1: bool,
) -> Dataset:
    """Return the first candidate that is the logged data, or raise `UserError`.

    A file is unchanged if its bytes or its table are. A format 1 log has only the table's
    fingerprint, so its file is read with the rules of that format.
    """
    candidates: list[Path | Dataset | pd.DataFrame] = (
        [override]
        if override is not None
        else [*list_candidate_paths(record, log_path, data_directory)]
    )
    if not candidates:
        raise UserError(
            f"“{record.name}” is neither where the log says nor beside the log. Name the file."
            if record.name
            else "This study was run on a DataFrame. Give the same data to replay it."
        )
    options = ReadOptions(**encode_record(record.read_options))
    options = replace(options, literal=True) if is_format_1 else options
    for candidate in candidates:
        if isinstance(candidate, Dataset):
            if candidate.fingerprint == record.fingerprint:
                return candidate
            if candidate.source is None or not is_format_1:
                continue
            source: Path | pd.DataFrame = candidate.source.path
        else:
            source = candidate
        if not isinstance(source, Path) and record.name is not None:
            options = ReadOptions(literal=options.literal)
        data = read_table(source, options, progress.create_subtask(_READ_PROGRESS_FRACTION))
        if data.fingerprint == record.fingerprint or (
            isinstance(candidate, Path)
            and record.file_digest is not None
            and compute_file_digest(candidate) == record.file_digest
        ):
            return data
    location = f" in “{candidates[0]}”" if isinstance(candidates[0], Path) else ""
    raise UserError(
        f"The data{location} has changed since the log was written, so the study cannot be "
        "replayed. Name a copy of the original file."
    )


def _is_read_differently(data: Dataset) -> bool:
    """Return whether `data` was read literally, and the default reading gives another table."""
    if data.source is None or not data.source.options.literal:
        return False
    try:
        current = read_table(data.source.path, replace(data.source.options, literal=None))
    except UserError:
        return True
    return current.fingerprint != data.fingerprint


def _format_run_comparison(logged: RunRecord, replayed: RunRecord) -> str:
    old_values, new_values = encode_record(logged), encode_record(replayed)
    parts = (
        f"{title} {_format_number(old_values[key])} → {_format_number(new_values.get(key))}"
        for key, title in _NUMBER_TITLES.items()
        if key in old_values
    )
    suffix = "; the counts of the rules differ" * (logged.counts_digest != replayed.counts_digest)
    return f"Seed {logged.seed}: {', '.join(parts)}{suffix}."


def _format_number(value: float | None) -> str:
    return "undefined" if value is None else str(value)


def _iter_differences(logged: list[RunRecord], replayed: list[RunRecord]) -> Iterator[str]:
    if len(logged) != len(replayed):
        yield f"{len(replayed)} runs where the log has {len(logged)}"
    for expected_run, actual_run in zip(
        map(encode_record, logged), map(encode_record, replayed), strict=False
    ):
        for name, expected in expected_run.items():
            actual = actual_run.get(name)
            are_floats = isinstance(expected, float) and isinstance(actual, float)
            if not (
                math.isclose(expected, actual or 0, abs_tol=_METRIC_TOLERANCE)
                if are_floats
                else expected == actual
            ):
                detail = (
                    "the rules' counts differ"
                    if name == "counts"
                    else f"{name} is {actual}, not {expected}"
                )
                yield f"with seed {expected_run['seed']}, {detail}"
