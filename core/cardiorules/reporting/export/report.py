"""Assembly and saving of reports."""

from __future__ import annotations

import os
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from cardiorules.data.notice import format_list
from cardiorules.errors import UserError
from cardiorules.io.atomic_write import write_new_file
from cardiorules.progress import Progress
from cardiorules.reporting.export.document import (
    Command,
    Document,
    Subheading,
    arrange_sections,
    is_long_table,
)
from cardiorules.reporting.export.flow_diagram import build_flow_diagram
from cardiorules.reporting.export.instructions import remove_instructions
from cardiorules.reporting.export.limitations import iter_limitations
from cardiorules.reporting.export.methods_section import iter_methods_blocks
from cardiorules.reporting.export.provenance import (
    build_settings_table,
    build_source_table,
    format_command_line,
    format_provenance,
)
from cardiorules.reporting.export.references import Bibliography
from cardiorules.reporting.export.rule_tables import build_rule_risk_table, iter_rule_statistics
from cardiorules.reporting.export.shell_quoting import Shell
from cardiorules.reporting.export.summary_page import (
    build_overview_summary,
    build_study_summary,
    format_target,
    get_used_predictors,
)
from cardiorules.reporting.export.tripod import build_checklist_table
from cardiorules.reporting.export.workbook import save_workbook
from cardiorules.reporting.pages.base import Block, Page, Placement
from cardiorules.reporting.pages.captions import reword_page, reword_table
from cardiorules.reporting.pages.cohort import build_baseline_table, describe_cohort_flow
from cardiorules.reporting.pages.registry import build_overview_page
from cardiorules.reporting.result_view import ResultView
from cardiorules.reporting.tables.base import Table
from cardiorules.reporting.text.patient import RESEARCH_DISCLAIMER
from cardiorules.reporting.text.sentences import get_file_name
from cardiorules.study.any_result import AnyResult, get_study_results
from cardiorules.study.comparison import Comparison
from cardiorules.study.result import RunResult, StudyResult

REPORT_FORMATS = {
    ".html": "Web page",
    ".pdf": "PDF",
    ".docx": "Word document",
    ".xlsx": "Excel workbook of the tables",
}


def build_report_document(any_result: AnyResult, run: RunResult) -> Document:
    result, bibliography = get_study_results(any_result)[0], Bibliography()
    methods = tuple(iter_methods_blocks(any_result, run, bibliography))
    if isinstance(any_result, StudyResult):
        view, title = ResultView(any_result, run), any_result.method.title
        summary, pages = build_study_summary(view), list(_iter_study_pages(view))
    else:
        overview = build_overview_page(any_result)
        title = "Comparison" if isinstance(any_result, Comparison) else "Cost sweep"
        summary = build_overview_summary(result, overview)
        pages = [
            Page(title, lambda: overview.blocks[1 + len(result.doubts) :]),
            Page("Cohort", lambda: _iter_cohort_blocks(result, run, set())),
        ]
    pages += [
        Page("Limitations", lambda: iter_limitations(result, run)),
        Page("Methods", lambda: methods),
        Page("References", bibliography.format_entries),
        Page(
            "Data and settings",
            lambda: _iter_provenance_blocks(any_result),
            placement=Placement.APPENDIX,
        ),
    ]
    if isinstance(any_result, StudyResult):
        checklist = build_checklist_table(view)
        pages.append(Page("TRIPOD+AI checklist", lambda: [checklist], placement=Placement.APPENDIX))
    return Document(
        f"{title}: {format_target(result)}",
        f"From {get_file_name(result.prepared.data)}. {format_provenance()} {RESEARCH_DISCLAIMER}",
        arrange_sections(
            reword_page(summary, result), [reword_page(page, result) for page in pages]
        ),
    )


def build_workbook_tables(any_result: AnyResult, run: RunResult) -> list[Table]:
    """Return every table of the report, without truncation."""
    result = get_study_results(any_result)[0]
    blocks: list[Block | None]
    if isinstance(any_result, StudyResult):
        view = ResultView(any_result, run)
        blocks = [
            *view.summary_sentences,
            *view.score_card_tables,
            view.rule_tables.train,
            view.rule_tables.test,
            *view.accuracy_tables,
            *(block for page in view.pages for block in page.blocks),
        ]
    else:
        blocks = [*build_overview_page(any_result).blocks]
    lines = [
        *(block for block in blocks if isinstance(block, str)),
        *(notice.text for notice in result.notices),
        format_command_line(any_result),
        format_provenance(),
    ]
    return [
        Table.from_rows("Summary", ["Summary"], [[line] for line in lines]),
        *(reword_table(block, result) for block in blocks if isinstance(block, Table)),
        build_source_table(result),
        build_settings_table(any_result),
    ]


def _iter_study_pages(view: ResultView) -> Iterator[Page]:
    yield Page(
        "Cohort", lambda: _iter_cohort_blocks(view.result, view.run, get_used_predictors(view.run))
    )
    yield Page("Model", lambda: _iter_model_blocks(view))
    if len(view.rule_tables.train):
        yield Page(
            "Rules",
            lambda: (build_rule_risk_table(view), *(rule.sentence for rule in view.top_rules)),
        )
        yield Page(
            "Rule statistics", lambda: iter_rule_statistics(view), placement=Placement.APPENDIX
        )
    yield from view.pages
    # Accuracy is the main result only of a model that classifies without a risk threshold.
    placement = Placement.BODY if view.run.threshold is None else Placement.APPENDIX
    yield Page("Classification", lambda: view.accuracy_tables, placement=placement)


def _iter_cohort_blocks(
    result: StudyResult, run: RunResult, used_names: set[str]
) -> Iterator[Block]:
    yield describe_cohort_flow(result.prepared)
    yield build_flow_diagram(result, run)
    baseline = build_baseline_table(result.prepared)
    if is_long_table(baseline):
        excerpt = build_baseline_table(result.prepared, used_names)
        if len(excerpt) and not is_long_table(excerpt):
            yield replace(excerpt, title=f"{excerpt.title}: the model’s predictors")
    yield baseline


def _iter_model_blocks(view: ResultView) -> Iterator[Block]:
    yield " ".join(view.essential_remarks)
    yield from view.score_card_tables
    # A forest's topic tree is on a page of its own.
    if view.run.tree is not None and view.tree is not None:
        yield view.tree
    yield " ".join(view.remarks[len(view.essential_remarks) :])


def _iter_provenance_blocks(any_result: AnyResult) -> Iterator[Block]:
    result = get_study_results(any_result)[0]
    yield build_source_table(result)
    if rows := [[text] for item in result.notices if (text := remove_instructions(item.text))]:
        yield Table.from_rows("Review of the data", ["Finding"], rows)
    yield build_settings_table(any_result)
    shells_by_command: dict[str, list[str]] = {}
    for shell in Shell:
        shells_by_command.setdefault(format_command_line(any_result, shell), []).append(shell.value)
    for command, shell_names in shells_by_command.items():
        suffix = f": {format_list(shell_names)}" * (len(shells_by_command) > 1)
        yield Subheading(f"To repeat this study{suffix}")
        yield Command(command)


def get_report_format(path: Path) -> str:
    if (suffix := path.suffix.lower()) not in REPORT_FORMATS:
        suffixes = format_list(list(REPORT_FORMATS), "or")
        raise UserError(f"“{path.name}” must end in {suffixes}, to say how to save it.")
    return suffix


def save_report(
    result: AnyResult,
    path: str | os.PathLike[str],
    run: RunResult | None = None,
    progress: Progress | None = None,
) -> Path:
    """Write a report in the format given by the suffix of `path`.

    `run` defaults to the first run, whose metrics are free of selection bias.
    """
    path, run = Path(path), run or get_study_results(result)[0].runs[0]
    progress = progress or Progress()
    progress.report(0.0, f"Writing {path.name}")
    if get_report_format(path) == ".xlsx":
        return save_workbook(build_workbook_tables(result, run), path, progress)
    return save_document(build_report_document(result, run), path, progress)


def save_document(document: Document, path: Path, progress: Progress) -> Path:
    """Write `document` in the format given by the suffix of `path`."""
    match get_report_format(path):
        case ".html":
            from cardiorules.reporting.export.html_renderer import write_html

            return write_new_file(path, lambda target: write_html(document, progress, target))
        case ".pdf":
            from cardiorules.reporting.export.pdf_renderer import render_pdf

            return write_new_file(path, render_pdf(document, progress))
        case ".docx":
            from cardiorules.reporting.export.docx_renderer import render_docx

            return write_new_file(path, render_docx(document, progress))
        case _:
            blocks = (block for section in document.sections for block in section.blocks)
            return save_workbook([b for b in blocks if isinstance(b, Table)], path, progress)
