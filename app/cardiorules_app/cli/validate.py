"""The `validate` command, which tests a saved model on a file with outcomes."""

from __future__ import annotations

from functools import partial
from pathlib import Path
from typing import Any

from cardiorules.errors import UserError
from cardiorules.persistence.model_file import load_model, save_model
from cardiorules.preprocessing.new_patients import read_new_table
from cardiorules.progress import Progress
from cardiorules.reporting.export.json_output import dump_json
from cardiorules.reporting.export.report import get_report_format
from cardiorules.reporting.export.text_renderer import render_text
from cardiorules.reporting.export.validation_output import (
    save_validation_report,
    serialize_validation,
)
from cardiorules.reporting.pages.external_validation import build_external_pages
from cardiorules.study.external_validation import ExternalValidation, validate_model
from cardiorules.study.parsing import parse_comparators, split_column_lists
from cardiorules.study.recalibration import get_recalibration_error, recalibrate_model
from cardiorules.study.validation_cohort import ValidationOptions
from cardiorules_app.cli.arguments import pop_column_pairs, pop_read_options
from cardiorules_app.cli.console import write_stderr, write_stdout
from cardiorules_app.cli.options import (
    ASSESSMENT_OPTIONS,
    JSON_OPTION,
    SectionedOption,
    make_command,
    make_output_option,
    make_pairing_options,
    make_read_options,
)
from cardiorules_app.cli.outputs import validate_output_path
from cardiorules_app.cli.progress import run_with_progress

_make_outcome_option = partial(SectionedOption, "This file's outcome (the study's unless given)")


@make_command(
    "model file",
    _make_outcome_option("--class class_", "The outcome.", metavar="COLUMN"),
    _make_outcome_option("--event", "The outcome's value that is the event.", metavar="VALUE"),
    _make_outcome_option("--time", "The follow-up time.", metavar="COLUMN"),
    _make_outcome_option("--time-unit", "The time's unit, such as months.", metavar="NAME"),
    _make_outcome_option("--id", "The patient identifier; '' for none.", metavar="COLUMN"),
    *make_pairing_options("Matching the model's columns"),
    *ASSESSMENT_OPTIONS,
    *make_read_options(),
    JSON_OPTION,
    make_output_option("--report", "Save a report, in the format of this file's suffix."),
    make_output_option("--recalibrate", "Save a copy of the model, recalibrated to this file."),
)
def validate(
    model: Path,
    file: Path,
    as_json: bool,
    report: Path | None,
    recalibrate: Path | None,
    **arguments: Any,
) -> None:
    """Test a saved model on patients whose outcome is known."""
    if report is not None:
        get_report_format(report)
        if recalibrate is not None and report.resolve() == recalibrate.resolve():
            raise UserError("Two outputs have the same name. Give each its own.")
    for path in filter(None, (report, recalibrate)):
        validate_output_path(path)
    predictor = load_model(model)
    pairs, reading = pop_column_pairs(arguments), pop_read_options(arguments)
    saved_paths: list[Path] = []

    def run_validation(progress: Progress) -> ExternalValidation:
        data = read_new_table(predictor.pipeline.transform.input_schema, file, reading, progress)
        lists: dict[str, Any] = split_column_lists(arguments, data)
        lists["comparator"] = parse_comparators(arguments["comparator"])
        options = ValidationOptions(pairs=pairs, reading=reading, **(arguments | lists))
        validation = validate_model(predictor, data, options)
        if recalibrate is not None:
            saved_paths.append(save_model(recalibrate_model(validation), recalibrate))
        if report is not None:
            saved_paths.append(save_validation_report(validation, report))
        return validation

    validation = run_with_progress(run_validation)
    if as_json:
        payload = serialize_validation(validation) | {"files": list(map(str, saved_paths))}
        write_stdout([dump_json(payload), "\n"])
        return
    write_stdout([render_text(build_external_pages(validation))])
    for path in saved_paths:
        write_stderr(f"Saved {path}")
    if recalibrate is None and get_recalibration_error(validation) is None:
        write_stderr("To save a recalibrated copy of the model, add --recalibrate FILE.")
