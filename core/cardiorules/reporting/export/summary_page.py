"""The first page of a report: the question, patients, model, performance and main caveat."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import accumulate, islice, takewhile

import numpy as np

from cardiorules.data.notice import format_count, format_list
from cardiorules.data.survival_outcome import SurvivalOutcome
from cardiorules.evaluation.metrics import ALL_METRICS
from cardiorules.models.base import Classifier
from cardiorules.models.regression.cox import CoxRegression
from cardiorules.models.regression.logistic import LogisticRegression
from cardiorules.models.regression.ratios import RatioRow
from cardiorules.reporting.export.document import Subheading, count_row_lines
from cardiorules.reporting.export.limitations import iter_caveats
from cardiorules.reporting.export.rule_tables import build_rule_risk_table, sort_by_coverage
from cardiorules.reporting.export.score_card import describe_risk_columns, wrap_risk_table
from cardiorules.reporting.pages.base import Block, Page
from cardiorules.reporting.pages.coefficients import format_comparison, format_ratio
from cardiorules.reporting.result_view import ResultView
from cardiorules.reporting.tables.base import Table
from cardiorules.reporting.text import sentences
from cardiorules.reporting.text.formatting import (
    format_decimal,
    format_estimate,
    format_p_value,
    format_percent,
)
from cardiorules.reporting.text.risk_summary import count_nonempty_columns
from cardiorules.reporting.text.survival import describe_follow_up
from cardiorules.study.result import RunResult, StudyResult

_MAX_MODEL_LINES = 24
_MAX_MODEL_ROWS = 14
_CHARACTERS_PER_TEXT_LINE = 100
_MIN_MODEL_LINES = 6
_HEADLINE_METRICS = ("c_index", "auc", "calibration_slope", "calibration_intercept", "brier")


def build_study_summary(view: ResultView) -> Page:
    def iter_blocks() -> Iterator[Block]:
        yield from _iter_question_blocks(view.result)
        yield Subheading("The model")
        yield describe_final_model(view)
        yield from _iter_model_tables(view)
        yield Subheading("Performance")
        yield view.headline
        if view.run.predictions is not None:
            yield _build_performance_table(view.result, view.run)
        yield from _iter_caveat_blocks(view.result, view.run)

    return Page("Summary", iter_blocks)


def build_overview_summary(result: StudyResult, overview: Page) -> Page:
    """Return the summary of a comparison or cost sweep, whose first study is `result`."""
    return Page(
        "Summary",
        lambda: (
            *_iter_question_blocks(result),
            Subheading("Performance"),
            overview.blocks[0],
            *islice((block for block in overview.blocks if isinstance(block, Table)), 1),
            *_iter_caveat_blocks(result, result.runs[0]),
        ),
    )


def format_target(result: StudyResult) -> str:
    """Return what is predicted: the event with any horizon, or else the outcome's name."""
    cohort = result.cohort
    if cohort.event is None:
        return cohort.outcome.display_name
    return sentences.format_outcome(result, cohort.event)


def get_used_predictors(run: RunResult) -> set[str]:
    if isinstance(run.model, Classifier):
        return run.model.get_used_attributes(run.final.pipeline.transform.output_schema)
    return {condition.attribute for rule in run.model.rules for condition in rule.conditions}


def describe_patients(result: StudyResult) -> str:
    """Describe the cohort's size and its events, or the size of each class."""
    cohort, prepared = result.cohort, result.prepared
    size = sentences.format_sample_size(len(cohort), prepared.patient_count, result)
    text = f"The cohort had {size}"
    if excluded_count := len(prepared.data) - len(cohort):
        text += f", after excluding {excluded_count:,} of the file’s {len(prepared.data):,} rows"
    if isinstance(cohort.outcome, SurvivalOutcome):
        return f"{text}. {describe_follow_up(cohort, format_target(result))}"
    counts = [
        f"{count:,} ({format_percent(count / len(cohort), 1)}) had "
        f"{sentences.format_outcome(result, code)}"
        for code, count in enumerate(cohort.outcome.level_counts.tolist())
        if code == cohort.event or (count and cohort.event is None)
    ]
    return f"{text}; {format_list(counts)}."


def describe_final_model(view: ResultView) -> str:
    result, run = view.result, view.run
    used_names = get_used_predictors(run)
    names = [
        attribute.display_name
        for attribute in run.final.pipeline.transform.output_schema
        if attribute.name in used_names
    ]
    run_note = f" (run {run.number} of {len(result.runs)})" * (len(result.runs) > 1)
    predictors = f"{format_count(len(names), 'predictor')}: {format_list(names)}"
    return (
        f"{result.method.title}{run_note}, fitted on {sentences.format_training_size(run, result)}"
        f". It uses {predictors if names else 'no predictor'}."
    )


def _iter_question_blocks(result: StudyResult) -> Iterator[Block]:
    candidates = format_count(
        count_nonempty_columns(result.cohort.predictors.columns), "candidate predictor"
    )
    yield Subheading("The question")
    if result.method.predicts:
        yield f"How well can {format_target(result)} be predicted from {candidates}?"
    else:
        yield f"Which combinations of {candidates} are associated with {format_target(result)}?"
    yield Subheading("Patients and events")
    yield describe_patients(result)


def _iter_caveat_blocks(result: StudyResult, run: RunResult) -> Iterator[Block]:
    yield Subheading("Main caveat")
    yield from result.doubts or [next(iter_caveats(result, run))]


def _iter_model_tables(view: ResultView) -> Iterator[Table]:
    doubt_lines = sum(1 + len(doubt) // _CHARACTERS_PER_TEXT_LINE for doubt in view.result.doubts)
    max_lines = max(_MAX_MODEL_LINES - doubt_lines, _MIN_MODEL_LINES)
    if view.score_card_tables:
        points, risks = view.score_card_tables
        yield replace(points, note="")
        yield replace(
            wrap_risk_table(risks, min_row_count=3),
            title=f"The {describe_risk_columns(risks)} at each total",
            note="",
        )
    elif len(view.rule_tables.train):
        table = build_rule_risk_table(view, is_brief=True)
        by_coverage = sort_by_coverage(view, table)
        if (row_count := _count_fitting_rows(by_coverage, max_lines)) < len(table):
            title = f"The {row_count} largest of the {table.title}"
            indices = np.sort(by_coverage.get_source_indices()[:row_count])
            table = replace(table, title=title, row_order=indices)
        yield table
    elif isinstance(model := view.run.model, CoxRegression | LogisticRegression) and model.table:
        yield _build_ratio_table(view.run, model.table.rows, min(max_lines, _MAX_MODEL_ROWS))


def _build_ratio_table(run: RunResult, rows: Sequence[RatioRow], max_rows: int) -> Table:
    """Return the adjusted ratios of the `max_rows` terms with the smallest p."""
    measure = "hazard ratio" if isinstance(run.model, CoxRegression) else "odds ratio"
    title, schema = f"Adjusted {measure}s", run.final.pipeline.transform.output_schema
    attributes = {attribute.name: attribute for attribute in schema}
    if len(rows) > max_rows:
        title += f": the {max_rows} of {len(rows):,} terms with the smallest p"
        order = np.argsort([row.adjusted.p_value for row in rows], kind="stable")
        rows = [rows[index] for index in np.sort(order[:max_rows])]
    cells = [
        [
            format_comparison(row, attributes[row.attribute]),
            format_estimate(*row.adjusted.ratios, format_ratio),
            format_p_value(row.adjusted.p_value),
        ]
        for row in rows
    ]
    return Table.from_rows(title, ["Term", f"{measure.capitalize()} (95% CI)", "p"], cells)


def _count_fitting_rows(table: Table, max_lines: int) -> int:
    rows = table.take(range(min(len(table), _MAX_MODEL_ROWS))).iter_rows()
    totals = accumulate(map(count_row_lines, rows))
    return max(1, len(list(takewhile(lambda total: total <= max_lines, totals))))


def _build_performance_table(result: StudyResult, run: RunResult) -> Table:
    def format_score(value: float) -> str:
        return format_decimal(value, 2)

    candidates = ("accuracy", "kappa", "auc", "brier") if run.event is None else _HEADLINE_METRICS
    names = tuple(name for name in candidates if name in run.scores)
    if "calibration_slope" in names and np.isnan(run.scores["calibration_slope"].value):
        # Risks of exactly 0 or 1 have no log odds, so only the overall calibration is defined.
        names = (*(name for name in names if not name.startswith("calib")), "observed_expected")
    if len(result.runs) == 1:
        title = "Discrimination and calibration, with 95% confidence intervals"
        cells = [format_estimate(*run.scores[name], format_score) for name in names]
    else:
        title = f"Discrimination and calibration: mean of {len(result.runs)} runs"
        summaries = map(result.summarize_metric, names)
        cells = [f"{format_score(mean)} (SD {format_score(sd)})" for mean, sd in summaries]
    note = "An AUC of 0.5 is chance and 1 is perfect."
    if "calibration_slope" in names:
        note += " Accurate risks have a slope of 1 and an intercept of 0."
    elif "observed_expected" in names:
        note += " Observed / expected is ideally 1. The calibration slope is undefined here."
    return Table.from_rows(title, [ALL_METRICS[name].title for name in names], [cells], note)
