"""Export of a risk score as a printable one-page PDF."""

from __future__ import annotations

import math
from dataclasses import replace
from pathlib import Path

from cardiorules.io.atomic_write import write_new_file
from cardiorules.progress import Progress
from cardiorules.reporting.export.document import Document, Section
from cardiorules.reporting.result_view import ResultView
from cardiorules.reporting.tables.base import Table, make_text_column
from cardiorules.reporting.text.patient import RESEARCH_DISCLAIMER, describe_model
from cardiorules.reporting.text.sentences import get_file_name
from cardiorules.study.deployment import build_predictor

_MAX_COLUMNS = 7
_MIN_ROWS = 8
_RISK_COLUMNS = slice(1, -2)
"""Those of the risk table between the total and the two counts."""
_BLANK = "_" * 10


def save_score_card(view: ResultView, path: Path) -> Path:
    """Write the score card of `view` to `path` as a PDF."""
    from cardiorules.reporting.export.pdf_renderer import render_pdf

    result, (points, risks) = view.result, view.score_card_tables
    rows = [[*row, _BLANK] for row in points.iter_rows()] + [["Total", "", _BLANK]]
    points_table = Table.from_rows(
        "1. Add up the points", [*points.column_titles, "This patient"], rows, points.note
    )
    description = describe_model(build_predictor(result, view.run))
    document = Document(
        f"Risk score: {result.cohort.outcome.display_name}",
        f"From {get_file_name(result.prepared.data)}. {RESEARCH_DISCLAIMER}",
        (Section("Score card", (description, points_table, wrap_risk_table(risks))),),
    )
    return write_new_file(path, render_pdf(document, Progress()))


def describe_risk_columns(risks: Table) -> str:
    """Return "risk", followed by the times if the table `risks` has a column for each."""
    titles = risks.column_titles[_RISK_COLUMNS]
    return "risk" if titles == ["Risk"] else f"risk by {' / '.join(titles)}"


def wrap_risk_table(risks: Table, min_row_count: int = _MIN_ROWS) -> Table:
    """Reflow the (total, risk) rows of `risks` into several columns that fit on one page."""
    titles = risks.column_titles[_RISK_COLUMNS]
    pairs = [f"{total}: {' / '.join(cells[: len(titles)])}" for total, *cells in risks.iter_rows()]
    max_columns = _MAX_COLUMNS if len(titles) == 1 else _MAX_COLUMNS // 2 + 1
    row_count = max(min(min_row_count, len(pairs)), math.ceil(len(pairs) / max_columns))
    pairs += [""] * (-len(pairs) % row_count)
    fields = tuple(
        make_text_column("Total: risk", pairs[start : start + row_count])
        for start in range(0, len(pairs), row_count)
    )
    return replace(
        risks,
        title=f"2. Read off the {describe_risk_columns(risks)}",
        columns=fields,
        source_row_count=row_count,
        row_order=None,
    )
