import re
import shutil
import subprocess
from functools import cache
from html.parser import HTMLParser

import docx
import openpyxl
import pandas as pd
import pytest

import cardiorules
from cardiorules.errors import Cancelled, UserError
from cardiorules.progress import Progress
from cardiorules.reporting.export.document import (
    MAX_BODY_TABLE_LINES,
    Document,
    Section,
    arrange_sections,
)
from cardiorules.reporting.export.flow_diagram import list_flow_steps
from cardiorules.reporting.export.pdf_renderer import render_pdf
from cardiorules.reporting.export.report import (
    REPORT_FORMATS,
    build_report_document,
    save_document,
    save_report,
)
from cardiorules.reporting.pages.base import Page, Placement, WindowHint
from cardiorules.reporting.tables.base import Table
from cardiorules.resources import get_samples_directory
from tests.reporting.helpers import HTML_MARKUP, SPREADSHEET_FORMULA, make_special_character_frame
from tests.synthetic import make_patients

needs_poppler = pytest.mark.skipif(not shutil.which("pdftotext"), reason="needs pdftotext")


@cache
def _mine_special_characters():
    return cardiorules.mine(make_special_character_frame(), method="c45")


class _ParsedHtml(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.addresses, self.text = set(), [], ""
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.addresses += [value for name, value in attributes if name in ("src", "href")]

    def handle_data(self, data):
        self.text += data


def _extract_pdf_text(content, *options):
    command = ["pdftotext", "-enc", "UTF-8", *options, "-", "-"]
    return subprocess.run(command, input=content, capture_output=True, check=True).stdout.decode()


def _get_section(document, title):
    return next(section for section in document.sections if section.title.endswith(title))


def _get_section_text(result, run, title):
    blocks = _get_section(build_report_document(result, run), title).blocks
    return " ".join(block for block in blocks if isinstance(block, str))


def _list_tables(section):
    return [block for block in section.blocks if isinstance(block, Table)]


@cache
def _build_document():
    result = _mine_special_characters()
    return build_report_document(result, result.runs[0])


def test_html_report_is_self_contained_and_escapes_names(tmp_path):
    path = cardiorules.save_report(_mine_special_characters(), tmp_path / "report.html")
    page = _ParsedHtml(path.read_text("utf-8"))
    assert not page.tags & {"b", "script", "link"}
    assert all(address.startswith(("#", "data:image/svg+xml")) for address in page.addresses)
    for part in (
        f"{HTML_MARKUP} = {SPREADSHEET_FORMULA}",
        "The question",
        "Baseline characteristics",
        "Tree, grown on 140 patients",
        "Verdict",
        "ROC curve",
        "Calibration",
        "Decision curve",
        "TRIPOD",
        "cardiorules mine",
    ):
        assert part in page.text


@needs_poppler
def test_pdf_report_preserves_markup_and_greek_text(tmp_path):
    path = cardiorules.save_report(_mine_special_characters(), tmp_path / "report.pdf")
    text = " ".join(_extract_pdf_text(path.read_bytes()).split())
    assert f"{HTML_MARKUP} = {SPREADSHEET_FORMULA}" in text
    assert "ηλικία $_{ $" in text


@needs_poppler
def test_pdf_tables_stay_within_page_margins():
    wide = Table.from_rows("Wide", [f"title{n}" for n in range(40)], [[f"c{n}" for n in range(40)]])
    tall = Table.from_rows("Tall", ["a", "b"], [["W" * 400, "word " * 3000 + "last"]])
    long = Table.from_rows("Long", ["n"], [[f"row{n}"] for n in range(501)])
    document = Document("Title", "", (Section("Tables", (wide, tall, long)),))
    content = render_pdf(document, Progress())
    words = re.findall(
        r'xMax="([\d.]+)" yMax="([\d.]+)">([^<]+)', _extract_pdf_text(content, "-bbox")
    )
    assert {"c39", "last", "row499", "501"} <= {word for *_, word in words}
    assert max(float(right) for right, *_ in words) < 595 - 40
    assert max(float(bottom) for _, bottom, _ in words) < 842 - 15


def test_workbook_contains_all_rules_and_no_formula(tmp_path):
    workbook = openpyxl.load_workbook(
        cardiorules.save_report(_mine_special_characters(), tmp_path / "t.xlsx")
    )
    cells = [cell for sheet in workbook for row in sheet.iter_rows() for cell in row]
    assert not [cell for cell in cells if cell.data_type == "f"]
    assert {HTML_MARKUP, SPREADSHEET_FORMULA, "Odds Ratio"} <= {cell.value for cell in cells}
    numbers = [
        cell.value for cell in workbook["Rules on the test rows"]["A"] if cell.data_type == "n"
    ]
    assert max(filter(None, numbers)) == len(_mine_special_characters().runs[0].rules)


def test_methods_paragraph_cites_only_used_references():
    result = cardiorules.mine(
        make_patients(missing_rate=0.1), method="c45", miss_cost=3, test="cv", folds=2
    )
    sections = {s.title: s.blocks for s in build_report_document(result, result.runs[0]).sections}
    paragraph = " ".join(sections["Methods"])
    cited = set(re.findall(r"\[\d+\]", paragraph))
    assert cited == {entry.split()[0] for entry in sections["References"]}
    for part in ("400 patients", "2-fold cross-validation", "MetaCost", "among the branches"):
        assert part in paragraph
    assert "Bonferroni" in paragraph and "Holm" not in paragraph


def test_comparison_report_has_comparison_and_methods():
    comparison = cardiorules.compare(make_patients(), ["thesis", "c45"], runs=2)
    run = comparison.results["c45"].runs[0]
    assert "On the same 2 splits" in _get_section_text(comparison, run, "Summary")
    assert "corrected resampled t-test" in _get_section_text(comparison, run, "Methods")


@pytest.mark.parametrize("suffix", REPORT_FORMATS)
def test_cancelled_report_leaves_no_file(tmp_path, suffix):
    progress = Progress(lambda fraction, _: fraction > 0.1 and progress.cancel())
    with pytest.raises(Cancelled):
        save_report(_mine_special_characters(), tmp_path / f"report{suffix}", progress=progress)
    assert not list(tmp_path.iterdir())


def test_wide_tree_is_replaced_by_sentence():
    wards = pd.DataFrame(
        {"ward": pd.Categorical([f"w{n}" for n in range(60)] * 4), "mi": [0, 1] * 120}
    )
    result = cardiorules.mine(wards, method="thesis", restore=["ward"])
    assert "60 branches" in _get_section_text(result, result.runs[0], "Model")


def test_summary_is_complete_and_has_rules_beside_their_risks():
    summary, cohort, *_ = _build_document().sections
    headings = ["The question", "Patients and events", "The model", "Performance", "Main caveat"]
    assert [block for block in summary.blocks if block in headings] == headings
    assert cohort.starts_page
    rules, scores = _list_tables(summary)
    assert {"AUC", "Calibration slope"} <= set(scores.column_titles)
    for table in (rules, *_list_tables(_get_section(_build_document(), "Rules"))):
        assert {"If", "Training events", "Test events", "Test risk (95% CI)"} <= set(
            table.column_titles
        )


def test_long_tables_move_to_the_appendix_and_hints_are_omitted():
    long = Table.from_rows("Long", ["n"], [["1"]] * (MAX_BODY_TABLE_LINES + 1))
    short = Table.from_rows("Short", ["n"], [["1"]])
    sections = arrange_sections(
        Page("Summary", lambda: [short]),
        [
            Page("Extra", lambda: [short], placement=Placement.APPENDIX),
            Page("Body", lambda: [WindowHint("Hint."), long, short]),
            Page("Hidden", lambda: [short], placement=Placement.OMITTED),
        ],
    )
    assert [
        (
            section.title,
            [block if isinstance(block, str) else block.title for block in section.blocks],
        )
        for section in sections
    ] == [
        ("Summary", ["Table 1. Short"]),
        ("Body", ["Long: see Table A1 in the appendix.", "Table 2. Short"]),
        ("Appendix 1. Body, in full", ["Table A1. Long"]),
        ("Appendix 2. Extra", ["Table A2. Short"]),
    ]


def test_word_report_has_the_headings_and_cells_of_the_document(tmp_path):
    word = docx.Document(cardiorules.save_report(_mine_special_characters(), tmp_path / "r.docx"))
    sections = _build_document().sections
    headings = [item.text for item in word.paragraphs if item.style.name == "Heading 1"]
    assert headings == [section.title for section in sections]
    cells = {cell.text for table in word.tables for row in table.rows for cell in row.cells}
    tables = [table for section in sections for table in _list_tables(section)]
    assert {cell for table in tables for row in table.iter_rows() for cell in row} <= cells
    assert any(f"{HTML_MARKUP} = {SPREADSHEET_FORMULA}" in cell for cell in cells)
    assert len(word.inline_shapes) >= 5


def test_word_report_replaces_control_characters(tmp_path):
    table = Table.from_rows("a\x01", ["b\x02"], [["c\x0b"]])
    document = Document("t\x00" * 200, "", (Section("s", (table,)),))
    word = docx.Document(save_document(document, tmp_path / "r.docx", Progress()))
    assert word.tables[0].cell(1, 0).text == "c\ufffd"


def test_checklist_has_every_item_and_leaves_unknown_ones_open():
    (table,) = _list_tables(_get_section(_build_document(), "TRIPOD+AI checklist"))
    rows = {number: cells for number, _, *cells in table.iter_rows()}
    assert len(rows) == 52
    assert {int(number.rstrip("abcdefg")) for number in rows} == set(range(1, 28))
    assert "200 patients" in rows["20a"][0]
    assert rows["4"] == ["Development, with internal validation.", ""]
    assert rows["17"] == ["–", "All of it"]


def test_flow_diagram_accounts_for_every_row():
    frame = make_patients(100)
    outcome_name = frame.columns[-1]
    frame[outcome_name] = frame[outcome_name].mask(frame.index < 10)
    result = cardiorules.mine(frame, class_=outcome_name, method="c45", train_percent=50)
    source, exclusion, cohort, split = list_flow_steps(result, result.runs[0])
    assert source.main == ("In the file: 100 rows",)
    assert exclusion.side == ("Excluded: 10", f"no value for {outcome_name}")
    assert cohort.main[0] == "Cohort: 90 patients"
    assert sum(int(box[0].split()[1]) for box in (split.main, split.side)) == 90


def test_save_report_rejects_unknown_suffix(tmp_path):
    with pytest.raises(UserError, match="must end in"):
        cardiorules.save_report(_mine_special_characters(), tmp_path / "report.odt")


def test_time_to_event_report_names_its_estimators_and_summarizes_hazard_ratios():
    path = get_samples_directory() / "synthetic-follow-up.csv"
    result = cardiorules.mine(path, method="cox", test="split")
    document = build_report_document(result, result.runs[0])
    ratios, scores = _list_tables(document.sections[0])
    assert "Hazard ratio (95% CI)" in ratios.column_titles
    assert scores.column_titles[0] == "C-index"
    methods = " ".join(_get_section(document, "Methods").blocks)
    for part in ("Aalen-Johansen", "Harrell's C", "Schoenfeld", "censored"):
        assert part in methods
