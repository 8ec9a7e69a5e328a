"""The text and replay record of a log. They hold column names and counts, and no patient's row."""

from __future__ import annotations

import hashlib
import math
from collections.abc import Iterator
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from numpy.typing import NDArray

from cardiorules.data.dataset import Dataset
from cardiorules.evaluation.metrics import compute_auc, compute_brier_score
from cardiorules.persistence.data_location import (
    compute_file_digest,
    encode_directory,
    get_relative_path,
)
from cardiorules.persistence.log_file import format_log_record, to_settings_record
from cardiorules.records.base import DIGEST_LENGTH
from cardiorules.records.log import (
    LOG_VERSION,
    DataRecord,
    LogRecord,
    ReadOptionsRecord,
    RunRecord,
)
from cardiorules.reporting.export.provenance import (
    build_settings_table,
    build_source_table,
    format_provenance,
)
from cardiorules.reporting.export.text_renderer import iter_text_chunks
from cardiorules.reporting.pages.base import Block, Page
from cardiorules.reporting.pages.feature_selection import build_selection_page
from cardiorules.reporting.pages.registry import build_overview_page
from cardiorules.reporting.pages.rule_analysis import build_factors_page
from cardiorules.reporting.pages.runs import build_runs_page
from cardiorules.reporting.result_view import ResultView
from cardiorules.reporting.text.headline import summarize_result
from cardiorules.reporting.text.sentences import describe_threshold
from cardiorules.rules.measures import FORMULA_LEGEND, MEASURES
from cardiorules.study.any_result import (
    AnyResult,
    get_command_name,
    get_shared_options,
    get_study_results,
    get_varied_option,
)
from cardiorules.study.result import RunResult, StudyResult
from cardiorules.version import VERSION

# Floating-point sums may differ between machines beyond this precision.
_DECIMALS = 6


def render_log(result: AnyResult) -> str:
    return "".join(iter_log_chunks(result))


def iter_log_chunks(
    result: AnyResult, log_directory: Path | None = None, run_label: str = ""
) -> Iterator[str]:
    """Yield the log of `result`: one run in full, or a summary of several.

    `log_directory` is the log's destination, and `run_label` identifies it in a series of logs.
    """
    yield (
        f"CardioRules log, format {LOG_VERSION}\n"
        f"{format_provenance()}{f' {run_label}' * bool(run_label)}\n\n"
    )
    yield from iter_text_chunks(_iter_pages(result))
    yield f"\n{format_log_record(build_log_record(result, log_directory))}"


def build_log_record(result: AnyResult, log_directory: Path | None) -> LogRecord:
    """Describe `result` for a log in `log_directory`, which is None if the log is not saved."""
    first = get_study_results(result)[0]
    return LogRecord(
        version=LOG_VERSION,
        program_version=VERSION,
        command=get_command_name(result),
        data=_build_data_record(first.prepared.data, log_directory),
        test_data=_build_data_record(first.test_file.data, log_directory)
        if first.test_file
        else None,
        settings=to_settings_record(get_shared_options(result)),
        varied_values=[]
        if isinstance(result, StudyResult) or get_varied_option(result) == "criterion"
        else [*result.results],
        threshold_moved=first.threshold_moved,
        runs=build_run_records(result),
    )


def build_run_records(result: AnyResult) -> list[RunRecord]:
    """Summarize every run of every study in `result`."""
    return [_build_run_record(run) for study in get_study_results(result) for run in study.runs]


def _iter_pages(result: AnyResult) -> Iterator[Page]:
    study = Page("Study", lambda: _iter_study_blocks(result))
    if not isinstance(result, StudyResult):
        yield from (build_overview_page(result), study)
    elif len(result.runs) > 1:
        yield from (Page("Summary", lambda: _iter_summary(result)), study)
        run = result.runs[0]
        for build_page in (build_runs_page, build_selection_page, build_factors_page):
            if page := build_page(result, run):
                title_suffix = "" if build_page is build_runs_page else f" (run {run.number})"
                yield replace(page, title=page.title + title_suffix)
    else:
        view = ResultView(result, result.runs[0])
        yield from (Page("Result", lambda: view.summary_sentences), study)
        yield from view.iter_printable_pages(lambda: _iter_rule_blocks(view))


def _iter_summary(result: StudyResult) -> Iterator[str]:
    yield summarize_result(result)
    yield from result.doubts
    if result.threshold_moved:
        yield describe_threshold(result, result.runs[0])


def _iter_study_blocks(result: AnyResult) -> Iterator[Block]:
    study = get_study_results(result)[0]
    yield from (build_source_table(study), build_settings_table(result))
    yield from (f"Notice: {notice.text}" for notice in study.notices)


def _iter_rule_blocks(view: ResultView) -> Iterator[Block]:
    yield view.rule_tables.definition_table
    for table in view.rule_tables.statistics_tables:
        measure_offset = len(table.columns) - len(MEASURES)
        yield table.select_columns(range(measure_offset))
        measures = table.select_columns([0, *range(measure_offset, len(table.columns))])
        yield replace(measures, title=f"{table.title}: the thesis's measures", note="")
    formulas = "; ".join(f"{measure.title} = {measure.formula}" for measure in MEASURES.values())
    yield f"{formulas}. {FORMULA_LEGEND}"


def _build_data_record(data: Dataset, log_directory: Path | None) -> DataRecord:
    if data.source is None:
        return DataRecord(None, [], ReadOptionsRecord(), data.fingerprint)
    path = data.source.path.resolve()
    relative_path = get_relative_path(path, log_directory or Path())
    read_options = ReadOptionsRecord(**asdict(data.source.options))
    return DataRecord(
        data.source.path.name,
        [] if relative_path is None else [relative_path],
        read_options,
        data.fingerprint,
        None if data.source.is_modified else compute_file_digest(path),
        encode_directory(path.parent),
    )


def _build_run_record(run: RunResult) -> RunRecord:
    record = RunRecord(seed=run.seed, rule_count=len(run.rules.filtered_indices), counts_digest="")
    tables: list[NDArray[Any]] = [
        counts.patients
        for counts in (run.final.train_counts, run.final.test_counts)
        if counts is not None
    ]
    if (predictions := run.predictions) is not None:
        tables.append(predictions.confusion_matrix)
        record.correct, record.incorrect = predictions.correct, predictions.incorrect
        values = (
            metric(predictions, run.event).value for metric in (compute_auc, compute_brier_score)
        )
        record.auc, record.brier = (None if math.isnan(v) else round(v, _DECIMALS) for v in values)
    digest = hashlib.sha256(b"".join(table.astype("<i8").tobytes() for table in tables))
    record.counts_digest = digest.hexdigest()[:DIGEST_LENGTH]
    return record
