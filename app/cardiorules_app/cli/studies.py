"""The commands that run a study: `mine`, `compare`, `sweep` and `replay`."""

from __future__ import annotations

from functools import partial
from pathlib import Path
from typing import Any

from cardiorules.data.dataset import Dataset
from cardiorules.errors import UserError
from cardiorules.io.readers import read_table
from cardiorules.log_replay import Replay
from cardiorules.reporting.logs.files import resolve_log_directory
from cardiorules.study import comparison
from cardiorules.study.answers import require_answers
from cardiorules.study.config import (
    Options,
    StudyConfig,
)
from cardiorules.study.cost_sweep import DEFAULT_MISS_COSTS, run_cost_sweep
from cardiorules.study.options import OptionGroup, get_method
from cardiorules.study.parsing import parse_comparison_options, parse_options, split_list
from cardiorules.study.runner import get_runtime_warning, run_study
from cardiorules.study.validation import build_config
from cardiorules_app.cli.arguments import (
    CliArguments,
    parse_number_list,
    parse_study_options,
    pop_read_options,
)
from cardiorules_app.cli.console import write_stderr
from cardiorules_app.cli.options import (
    JSON_OPTION,
    PATH_TYPE,
    STUDY_OPTIONS,
    SectionedOption,
    make_command,
    make_output_option,
)
from cardiorules_app.cli.outputs import OutputOptions, is_writable_directory
from cardiorules_app.cli.progress import run_with_progress

_REPORT_OPTION = SectionedOption(
    "Output",
    "--report",
    "Save a report (.html, .pdf or .docx) or all the tables (.xlsx). May be repeated.",
    type=PATH_TYPE,
    metavar="FILE",
    multiple=True,
)
_SAVE_MODEL_OPTION = make_output_option(
    "--save-model", "Save the model (of several runs, the first) as JSON."
)
_CALCULATOR_OPTION = make_output_option(
    "--calculator", "Save the model as a web page (.html) that gives a risk offline."
)
_SAVE_PROJECT_OPTION = make_output_option(
    "--save-project", "Save a project (.cardiorules), which the window opens."
)
_COMMON_OPTIONS = (
    *STUDY_OPTIONS,
    SectionedOption(
        OptionGroup.TESTING,
        "--cluster",
        "Send the data to this Dask scheduler, and run splits and searches there.",
        metavar="ADDRESS",
    ),
    JSON_OPTION,
    _REPORT_OPTION,
    _SAVE_PROJECT_OPTION,
    make_output_option(
        "--log-dir",
        "Write the logs here. Without it, more than one run writes them beside FILE.",
        "FOLDER",
    ),
    SectionedOption("Output", "--no-log", "Write no log.", is_flag=True),
)


@make_command("file", *_COMMON_OPTIONS, _SAVE_MODEL_OPTION, _CALCULATOR_OPTION)
def mine(file: Path, save_model: Path | None, calculator: Path | None, **arguments: Any) -> None:
    """Run one study, and print what its log holds."""
    output_arguments, data, study_arguments = _read_inputs(file, arguments)
    options = parse_options(study_arguments)
    config = build_config(options)
    require_answers(data, options)
    outputs = _build_output_options(output_arguments, data, options, save_model, calculator)
    _print_runtime_warning(data, config)
    outputs.run_and_write(partial(run_study, data, config))


@make_command(
    "file",
    *_COMMON_OPTIONS,
    SectionedOption(
        OptionGroup.METHOD, "--methods", "Compare these, not the criteria.", metavar="A,B"
    ),
)
def compare(file: Path, methods: str | None, **arguments: Any) -> None:
    """Compare the criteria, or methods, on the same ten splits."""
    method_names = split_list(methods or "")
    if methods is not None and not method_names:
        raise UserError("Name at least two methods to compare.")
    output_arguments, data, study_arguments = _read_inputs(file, arguments)
    options = parse_comparison_options(study_arguments, method_names)
    require_answers(data, options, method_names)
    # A comparison is logged by default, so a read-only default directory is not an error.
    uses_default_directory = output_arguments["log_dir"] is None and not output_arguments["no_log"]
    if uses_default_directory and not is_writable_directory(
        directory := resolve_log_directory(data)
    ):
        write_stderr(
            f"No log is kept, as “{directory}” cannot be written to. To keep one, use --log-dir."
        )
        output_arguments["no_log"] = True
    outputs = _build_output_options(output_arguments, data, options)
    outputs.run_and_write(partial(comparison.run_comparison, data, options, method_names))


@make_command(
    "file",
    *_COMMON_OPTIONS,
    SectionedOption(
        OptionGroup.COSTS,
        "--miss-costs",
        f"The costs to try. Default: {','.join(f'{cost:g}' for cost in DEFAULT_MISS_COSTS)}.",
        metavar="X,Y",
    ),
)
def sweep(file: Path, miss_costs: str | None, **arguments: Any) -> None:
    """Try several costs of a missed event on the same splits."""
    costs = () if miss_costs is None else parse_number_list(miss_costs, "miss-costs")
    output_arguments, data, study_arguments = _read_inputs(file, arguments)
    options = parse_options(study_arguments)
    config = build_config(options)
    require_answers(data, options)
    outputs = _build_output_options(output_arguments, data, options)
    _print_runtime_warning(data, config)
    outputs.run_and_write(partial(run_cost_sweep, data, options, costs))


@make_command(
    "log",
    SectionedOption("Data", "--data", "Where the data is now.", type=PATH_TYPE, metavar="FILE"),
    SectionedOption(
        "Data", "--test-file", "Where the test file is.", type=PATH_TYPE, metavar="FILE"
    ),
    JSON_OPTION,
    _REPORT_OPTION,
    _SAVE_PROJECT_OPTION,
    _SAVE_MODEL_OPTION,
    _CALCULATOR_OPTION,
)
def replay(
    log: Path,
    data: Path | None,
    test_file: Path | None,
    as_json: bool,
    report: tuple[Path, ...],
    save_model: Path | None,
    calculator: Path | None,
    save_project: Path | None,
) -> None:
    """Run a logged study again, and check its numbers."""
    log_replay = run_with_progress(partial(Replay.from_log, log, data, test_file))
    if (save_model or calculator) and log_replay.record.command != "mine":
        raise UserError("This log is of several models side by side, so there is none to save.")
    outputs = OutputOptions(
        as_json, report, save_model, project_path=save_project, calculator_path=calculator
    )
    outputs.validate_paths(get_method(log_replay.options))
    write_stderr(log_replay.describe_result(outputs.run_and_write(log_replay.run)))


def _read_inputs(file: Path, arguments: CliArguments) -> tuple[CliArguments, Dataset, CliArguments]:
    """Read `file` and return the output arguments, the dataset and the study arguments."""
    output_arguments = {
        name: arguments.pop(name)
        for name in ("as_json", "report", "log_dir", "no_log", "cluster", "save_project")
    }
    if output_arguments["no_log"] and output_arguments["log_dir"] is not None:
        raise UserError("--log-dir asks for logs and --no-log for none. Leave out one of them.")
    data = run_with_progress(partial(read_table, file, pop_read_options(arguments)))
    return output_arguments, data, parse_study_options(arguments, data)


def _build_output_options(
    output_arguments: CliArguments,
    data: Dataset,
    options: Options,
    model_path: Path | None = None,
    calculator_path: Path | None = None,
) -> OutputOptions:
    log_directory = None
    if output_arguments["log_dir"] is not None or (
        (options.get("runs") or 1) > 1 and not output_arguments["no_log"]
    ):
        log_directory = resolve_log_directory(data, output_arguments["log_dir"])
        if not is_writable_directory(log_directory):
            raise UserError(
                f"Logs cannot be written in the folder “{log_directory}”. Name another with "
                "--log-dir, or do without them with --no-log."
            )
    outputs = OutputOptions(
        output_arguments["as_json"],
        output_arguments["report"],
        model_path,
        log_directory,
        output_arguments["cluster"],
        project_path=output_arguments["save_project"],
        calculator_path=calculator_path,
    )
    outputs.validate_paths(get_method(options))
    return outputs


def _print_runtime_warning(data: Dataset, config: StudyConfig) -> None:
    if warning := get_runtime_warning(data, config):
        write_stderr(warning)
