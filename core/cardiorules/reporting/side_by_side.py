"""Tables that put two studies side by side."""

from __future__ import annotations

from collections.abc import Sequence

from cardiorules.evaluation.metrics import get_metrics
from cardiorules.reporting.export.provenance import build_settings_table, build_source_table
from cardiorules.reporting.tables.base import Table
from cardiorules.reporting.tables.performance import get_metric_format
from cardiorules.reporting.text.formatting import UNDEFINED_SYMBOL, format_estimate
from cardiorules.study.any_result import AnyResult, get_study_results
from cardiorules.study.result import StudyResult

COLUMN_TITLES = ("A", "B")
_PERFORMANCE_NOTE = (
    "Ranges are 95% intervals. A difference between the columns may be chance: to test it, use "
    "Compare methods or Compare criteria, which share their splits."
)


def build_difference_table(results: Sequence[AnyResult]) -> Table:
    """Return the data and settings in which two `results` differ."""
    rows = _align_rows([_read_settings(result) for result in results])
    different_rows = [row for row in rows if row[1] != row[2]]
    note = "" if different_rows else "The two studies have the same data and settings."
    return Table.from_rows("What differs", ("Item", *COLUMN_TITLES), different_rows, note)


def build_performance_table(results: Sequence[AnyResult]) -> Table:
    """Return the metrics of two `results`; a comparison or a sweep has none of its own."""
    scores = [_format_scores(each) if isinstance(each, StudyResult) else {} for each in results]
    titles = ("Measure", *COLUMN_TITLES)
    return Table.from_rows("Performance", titles, _align_rows(scores), _PERFORMANCE_NOTE)


def _align_rows(columns: Sequence[dict[str, str]]) -> list[list[str]]:
    keys = dict.fromkeys(key for column in columns for key in column)
    return [[key, *(column.get(key, UNDEFINED_SYMBOL) for column in columns)] for key in keys]


def _read_settings(result: AnyResult) -> dict[str, str]:
    values: dict[str, str] = {}
    for table in (build_settings_table(result), build_source_table(get_study_results(result)[0])):
        for key, value in table.iter_rows():
            values[key] = f"{values[key]}; {value}" if key in values else value
    return values


def _format_scores(result: StudyResult) -> dict[str, str]:
    """Return each metric with its interval or, over several runs, its mean and SD."""
    run = result.runs[0]
    if run.predictions is None:
        return {}
    texts = {}
    for name, metric in get_metrics(run.predictions.outcome).items():
        format_value = get_metric_format(name).format_value
        title = metric.title + " (macro average)" * (run.event is None and metric.is_per_class)
        if len(result.runs) == 1:
            texts[title] = format_estimate(*run.scores[name], format_value)
        else:
            mean, sd = result.summarize_metric(name)
            texts[title] = f"{format_value(mean)} (SD {format_value(sd)})"
    return texts
