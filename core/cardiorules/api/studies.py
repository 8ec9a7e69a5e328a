"""The public functions that run studies. Options have the command line's names, with _ for -."""

from __future__ import annotations

import warnings
from collections.abc import Callable, Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, Unpack, cast

from cardiorules.api.options import StudyKeywords, expand_keywords
from cardiorules.api.outputs import save_logs, save_report
from cardiorules.api.reading import load
from cardiorules.api.results import Comparison, CostSweep, StudyResult, add_views
from cardiorules.cluster import use_cluster
from cardiorules.data.dataset import Dataset
from cardiorules.data.source import ReadOptions
from cardiorules.log_replay import REPLAY_VERIFIED_MESSAGE, Replay
from cardiorules.persistence import model_file
from cardiorules.persistence.project_file import check_project_suffix
from cardiorules.projects.project import save_results
from cardiorules.reporting.calculator.export import check_calculator_output, save_calculator
from cardiorules.study.answers import require_answers
from cardiorules.study.any_result import AnyResult
from cardiorules.study.comparison import run_comparison
from cardiorules.study.config import Options, get_field_names
from cardiorules.study.cost_sweep import run_cost_sweep
from cardiorules.study.deployment import build_predictor
from cardiorules.study.options import get_method
from cardiorules.study.parsing import (
    parse_comparison_options,
    parse_options,
    split_column_lists,
    split_list,
)
from cardiorules.study.runner import run_study
from cardiorules.study.validation import build_config

if TYPE_CHECKING:
    from cardiorules.api.reading import Data


@expand_keywords(StudyKeywords)
def mine(
    data: Data,
    *,
    save_model: str | PathLike[str] | None = None,
    calculator: str | PathLike[str] | None = None,
    **options: Unpack[StudyKeywords],
) -> StudyResult:
    """Fit a model and test it on patients that it has not seen.

    No file is written unless `log_dir`, `report`, `save_model`, `calculator` or `save_project`
    is given.

    Parameters
    ----------
    data : path, pandas.DataFrame or Dataset
        The patients, one row each.
    save_model : path, optional
        Save the model in this new file.
    calculator : path, optional
        Save the model in this new HTML file, which gives a patient's risk offline.
    **options

    Returns
    -------
    StudyResult
        It has `summary()`, and `rules` and `metrics` as DataFrames.

    Raises
    ------
    UserError
        If the data cannot be studied, or an option is invalid or does not apply.

    Examples
    --------
    >>> result = cardiorules.mine("cleveland.arff", method="thesis", criterion="gini")
    >>> result.rules[["text", "verdict"]]
    """

    def run_checked_study(table: Dataset, raw: Options) -> AnyResult:
        parsed = _parse_answered(table, raw)
        config = build_config(parsed)
        if calculator is not None:
            check_calculator_output(get_method(parsed), Path(calculator))
        return run_study(table, config)

    result: StudyResult = _run_with_outputs(data, options, run_checked_study)
    if save_model is not None:
        model_file.save_model(build_predictor(result), save_model)
    if calculator is not None:
        save_calculator(build_predictor(result), Path(calculator))
    return result


@expand_keywords(StudyKeywords)
def compare(
    data: Data, methods: Sequence[str] = (), **options: Unpack[StudyKeywords]
) -> Comparison:
    """Compare methods, or the five splitting criteria, on the same splits.

    Parameters
    ----------
    data : path, pandas.DataFrame or Dataset
        The patients, one row each.
    methods : sequence of str, optional
        At least two methods. If empty, the criteria are compared. `runs` defaults to 10.
    **options

    Returns
    -------
    Comparison
        It has `summary()`, `metrics` and `rules`, and each study in `results`.
    """
    names = split_list(methods) if isinstance(methods, str) else tuple(methods)

    def run_studies(table: Dataset, raw_options: Options) -> AnyResult:
        parsed_options = parse_comparison_options(raw_options, names)
        require_answers(table, parsed_options, names)
        return run_comparison(table, parsed_options, names)

    return cast(Comparison, _run_with_outputs(data, options, run_studies))


@expand_keywords(StudyKeywords)
def sweep_costs(
    data: Data, miss_costs: Sequence[float] = (), **options: Unpack[StudyKeywords]
) -> CostSweep:
    """Run one study at several costs of a missed event, on the same splits.

    Parameters
    ----------
    data : path, pandas.DataFrame or Dataset
        The patients, one row each.
    miss_costs : sequence of float, optional
        The number of false alarms that a missed event is worth. By default, eight from 1 to 200.
    **options

    Returns
    -------
    CostSweep
        It has `summary()`, `metrics` and `rules`, and each study in `results`.
    """
    sweep: CostSweep = _run_with_outputs(
        data,
        options,
        lambda table, raw: run_cost_sweep(table, _parse_answered(table, raw), miss_costs),
    )
    return sweep


def replay(
    log: str | PathLike[str], data: Data | None = None, test_file: str | PathLike[str] | None = None
) -> StudyResult | Comparison | CostSweep:
    """Run a logged study again, and check its numbers against the log's.

    Parameters
    ----------
    log : path
        A log that `save_logs`, the command or the window wrote.
    data : path, pandas.DataFrame or Dataset, optional
        The study's data, if it has moved or was a DataFrame.
    test_file : path, optional
        The study's test file, if it has moved.

    Returns
    -------
    StudyResult, Comparison or CostSweep
        The same kind of result as was logged.

    Raises
    ------
    UserError
        If the data has changed, or a log of this version gives other numbers.

    Warns
    -----
    UserWarning
        With the logged and the new numbers, if a log of another version gives other numbers.
    """
    source = Path(data) if isinstance(data, str | PathLike) else data
    logged = Replay.from_log(Path(log), source, None if test_file is None else Path(test_file))
    result = logged.run()
    if (message := logged.describe_result(result)) != REPLAY_VERIFIED_MESSAGE:
        warnings.warn(message, stacklevel=2)
    return cast(StudyResult | Comparison | CostSweep, add_views(result))


def _parse_answered(table: Dataset, raw_options: Options) -> Options:
    """Parse and validate `raw_options`, which must answer every question about `table`."""
    options = parse_options(raw_options)
    build_config(options)
    require_answers(table, options)
    return options


def _run_with_outputs(
    data: Data, keywords: Mapping[str, Any], run: Callable[[Dataset, Options], AnyResult]
) -> Any:
    """Load `data`, call `run` with the study's own options, and write the requested files."""
    options = dict(keywords)
    read_names = options.keys() & get_field_names(ReadOptions)
    table = load(data, **{name: options.pop(name) for name in read_names})
    log_directory, report_path = options.pop("log_dir", None), options.pop("report", None)
    project_path = options.pop("save_project", None)
    if project_path is not None:
        check_project_suffix(Path(project_path))
    with use_cluster(options.pop("cluster", None)):
        result = add_views(run(table, options | split_column_lists(options, table)))
    if log_directory is not None:
        save_logs(result, log_directory)
    if project_path is not None:
        save_results([result], Path(project_path))
    if report_path is not None:
        save_report(result, report_path)
    return result
