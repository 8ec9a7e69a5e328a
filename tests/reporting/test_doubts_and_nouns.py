"""Doubts follow the headline of an overview, and ungrouped visits are not called patients."""

import re
from pathlib import Path

import pandas as pd
import pytest
from matplotlib.figure import Figure

import cardiorules
from cardiorules.reporting.charts.base import Chart
from cardiorules.reporting.export.report import build_report_document
from cardiorules.reporting.pages.registry import build_overview_page
from cardiorules.reporting.result_view import ResultView
from cardiorules.reporting.tables.base import Table
from cardiorules.reporting.text.risk_summary import describe_question
from tests.synthetic import make_patients

CASES = Path(__file__).parents[1] / "cases" / "studies"


@pytest.mark.parametrize("run_studies", [cardiorules.compare, cardiorules.sweep_costs])
def test_doubt_follows_headline_of_overview(run_studies):
    options = {"method": "thesis", "legacy_roles": True, "runs": 2, "test": "split"}
    result = run_studies(CASES / "discharge-drug.csv", **options)
    doubt = build_overview_page(result).blocks[1]
    assert doubt.startswith("Doubt: ")
    assert "statin_at_discharge" in doubt
    assert "Doubt: " in cardiorules.to_text(result)


@pytest.mark.parametrize(("id_column", "is_grouped"), [("patient_id", True), ("", False)])
def test_captions_and_methods_say_patients_only_of_grouped_rows(id_column, is_grouped):
    frame = pd.read_csv(CASES / "record-number.csv")
    frame = frame.rename(columns={"MRD No.": "patient_id", "crp": "crp of patient"})
    frame.loc[:5, "crp of patient"] = None
    result = cardiorules.mine(frame, method="thesis", test="split", id=id_column)
    sections = build_report_document(result, result.runs[0]).sections
    methods = " ".join(next(s.blocks for s in sections if s.title == "Methods"))
    captions = " ".join(
        " ".join([block.title, block.note, *block.column_titles])
        for section in sections
        for block in section.blocks
        if isinstance(block, Table)
    )
    assert "crp of patient" in methods
    for text in (methods, captions):
        assert bool(re.search(r"(?<!new )\b[Pp]atients\b", text)) == is_grouped


def test_paragraphs_and_axes_say_rows_of_ungrouped_visits():
    frame = pd.read_csv(CASES / "record-number.csv").rename(columns={"MRD No.": "patient_id"})
    result = cardiorules.mine(frame, test="cv", folds=3, id="")
    view = ResultView(result, result.runs[0])
    texts = [view.headline, *view.remarks, view.tree.title, view.tree.get_label(0).title]
    for block in next(page for page in view.pages if page.title == "Validation").blocks:
        if isinstance(block, str):
            texts.append(block)
        elif isinstance(block, Chart):
            block.render_figure(figure := Figure())
            texts.append(figure.axes[0].get_ylabel())
    assert "The same rows' risk in refits" in texts
    assert [text for text in texts if re.search(r"(?<!new )\b[Pp]atients?\b", text)] == []


def test_question_does_not_count_empty_attributes():
    frame = make_patients(100)[["age", "smoker", "event"]].assign(hdl=float("nan"))
    result = cardiorules.mine(frame, method="thesis")
    assert "from 2 attributes" in describe_question(result)
