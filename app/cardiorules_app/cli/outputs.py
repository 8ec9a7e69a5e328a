"""Printing and saving of study results. Output paths are validated before the study runs."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from cardiorules.cluster import use_cluster
from cardiorules.errors import UserError
from cardiorules.io.atomic_write import write_new_file
from cardiorules.models.base import Method
from cardiorules.persistence.model_file import get_save_error, save_model
from cardiorules.persistence.project_file import check_project_suffix
from cardiorules.progress import Progress
from cardiorules.projects.project import save_results
from cardiorules.reporting.calculator.export import check_calculator_output, save_calculator
from cardiorules.reporting.export.json_output import dump_json, serialize_result
from cardiorules.reporting.export.report import get_report_format, save_report
from cardiorules.reporting.logs.files import LOG_SUFFIX, save_logs
from cardiorules.reporting.logs.text import render_log
from cardiorules.study.any_result import AnyResult, get_study_results
from cardiorules.study.deployment import build_predictor
from cardiorules_app.cli.console import write_stderr, write_stdout
from cardiorules_app.cli.progress import run_with_progress


def validate_output_path(path: Path) -> None:
    """Raise `UserError` if `path` exists or its directory is not writable."""
    write_new_file(path, b"").unlink()


def is_writable_directory(directory: Path) -> bool:
    try:
        write_new_file(directory / f"cardiorules{LOG_SUFFIX}", b"", rename_if_exists=True).unlink()
    except UserError:
        return False
    return True


@dataclass(frozen=True)
class OutputOptions:
    as_json: bool
    report_paths: tuple[Path, ...]
    model_path: Path | None = None
    log_directory: Path | None = None
    """None if no logs are to be written."""
    cluster_address: str | None = None
    project_path: Path | None = None
    calculator_path: Path | None = None

    def validate_paths(self, method: Method) -> None:
        if self.model_path is not None and (reason := get_save_error(method)):
            raise UserError(reason)
        for path in self.report_paths:
            get_report_format(path)
        paths = [*self.report_paths, *([self.model_path] if self.model_path else [])]
        if self.project_path is not None:
            check_project_suffix(self.project_path)
            paths.append(self.project_path)
        if self.calculator_path is not None:
            check_calculator_output(method, self.calculator_path)
            paths.append(self.calculator_path)
        if len({path.resolve() for path in paths}) < len(paths):
            raise UserError("Two outputs have the same name. Give each its own.")
        for path in paths:
            validate_output_path(path)

    def run_and_write(self, run_study_function: Callable[[Progress], AnyResult]) -> AnyResult:
        """Run the study, save its files, then print and return the result.

        Text output is printed even if saving fails. Files are saved first, so a closed pipe does
        not lose them.
        """

        def run_on_cluster(progress: Progress) -> AnyResult:
            with use_cluster(self.cluster_address):
                return run_study_function(progress)

        result = run_with_progress(run_on_cluster)
        saved_paths: list[Path] = []
        try:
            run_with_progress(lambda progress: self._save_files(result, saved_paths, progress))
        except UserError:
            if not self.as_json:
                self._print_result(result, saved_paths)
            raise
        self._print_result(result, saved_paths)
        return result

    def _save_files(self, result: AnyResult, saved_paths: list[Path], progress: Progress) -> None:
        fraction = 1 / max(len(self.report_paths) + (self.log_directory is not None), 1)
        if self.log_directory is not None:
            saved_paths += save_logs(result, self.log_directory, progress.create_subtask(fraction))
        if self.project_path is not None:
            saved_paths.append(save_results([result], self.project_path))
        if self.model_path is not None:
            saved_paths.append(
                save_model(build_predictor(get_study_results(result)[0]), self.model_path)
            )
        for path in self.report_paths:
            saved_paths.append(
                save_report(result, path, progress=progress.create_subtask(fraction))
            )
        # Last, because a preprocessing step can still rule it out.
        if self.calculator_path is not None:
            predictor = build_predictor(get_study_results(result)[0])
            saved_paths.append(save_calculator(predictor, self.calculator_path))

    def _print_result(self, result: AnyResult, saved_paths: list[Path]) -> None:
        if self.as_json:
            write_stdout(
                [dump_json(serialize_result(result) | {"files": list(map(str, saved_paths))}), "\n"]
            )
            return
        write_stdout([render_log(result)])
        for path in saved_paths:
            write_stderr(f"Saved {path}")
