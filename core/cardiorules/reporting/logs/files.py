"""Naming and writing of log files. An existing file is never overwritten."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace
from datetime import datetime
from pathlib import Path

from cardiorules.data.dataset import Dataset
from cardiorules.errors import UserError
from cardiorules.io.atomic_write import write_new_file
from cardiorules.progress import Progress
from cardiorules.reporting.logs.text import iter_log_chunks
from cardiorules.resources import get_samples_directory
from cardiorules.study.any_result import AnyResult, get_command_name, get_study_results
from cardiorules.study.result import RunResult, StudyResult

LOG_SUFFIX = ".log"

# Keeps the complete file name within every file system's length limit.
_MAX_STEM_LENGTH = 60


def resolve_log_directory(data: Dataset, directory: Path | None = None) -> Path:
    """Return `directory`, created if necessary, or by default the directory of `data`.

    For a sample or a DataFrame, the default is CardioRules in the user's documents directory.
    """
    if directory is None:
        if data.source and not data.source.path.resolve().is_relative_to(
            get_samples_directory().resolve()
        ):
            return data.source.path.parent
        from platformdirs import user_documents_path

        directory = user_documents_path() / "CardioRules"
    try:
        directory.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise UserError(
            f"The folder “{directory}” could not be made for the logs: {error.strerror}. "
            "Choose another folder."
        ) from error
    return directory


def save_log(result: StudyResult, run: RunResult) -> Path:
    """Write the log of `run`, with its current threshold, to the default directory."""
    return _save_run(
        result, run, resolve_log_directory(result.prepared.data), _make_file_stem(result)
    )


def save_logs(
    result: AnyResult, directory: Path | None = None, progress: Progress | None = None
) -> list[Path]:
    """Write one log per run, then a summary if there are several. Other results get one log."""
    progress = progress or Progress()
    directory, stem = (
        resolve_log_directory(get_study_results(result)[0].prepared.data, directory),
        _make_file_stem(result),
    )
    paths = []
    if isinstance(result, StudyResult):
        for index, run in enumerate(result.runs):
            progress.report(index / len(result.runs), "Writing the logs")
            paths.append(_save_run(result, run, directory, stem))
        if len(paths) == 1:
            return paths
        stem += "-summary"
    return [*paths, _write_log(directory, stem, iter_log_chunks(result, directory))]


def _save_run(result: StudyResult, run: RunResult, directory: Path, stem: str) -> Path:
    """Write the log of a single-run study with the seed of `run`, which replays to `run`."""
    run_count, run_label = len(result.runs), ""
    if run_count > 1:
        stem += f"-run{run.number:0{max(len(str(run_count)), 2)}}"
        run_label = f"Run {run.number} of {run_count}."
    validation = replace(result.config.validation, runs=1, seed=run.seed)
    single_run_result = replace(
        result, config=replace(result.config, validation=validation), runs=(run,)
    )
    return _write_log(directory, stem, iter_log_chunks(single_run_result, directory, run_label))


def _write_log(directory: Path, stem: str, chunks: Iterable[str]) -> Path:
    def write_chunks(temporary_path: Path) -> None:
        with temporary_path.open("w", encoding="utf-8", newline="") as file:
            file.writelines(chunks)

    return write_new_file(directory / f"{stem}{LOG_SUFFIX}", write_chunks, rename_if_exists=True)


def _make_file_stem(result: AnyResult) -> str:
    study = get_study_results(result)[0]
    source, model = study.prepared.data.source, study.config.model
    name = Path(source.path.name.removesuffix(".gz")).stem[:_MAX_STEM_LENGTH] if source else "data"
    model_names = [model.method, model.criterion]
    parts = [
        name,
        *(model_names if isinstance(result, StudyResult) else [get_command_name(result)]),
    ]
    return "-".join([*filter(None, parts), f"{datetime.now():%Y%m%d-%H%M%S}"])
