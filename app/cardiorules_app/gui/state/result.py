"""View model of the Result tab. It is slow to build, so a background task builds it."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from itertools import filterfalse

from cardiorules.reporting.charts.tree_layout import DrawableTree
from cardiorules.reporting.pages.base import Block, Page
from cardiorules.reporting.pages.evidence import RISK_GROUPS_TITLE
from cardiorules.reporting.pages.registry import build_overview_page
from cardiorules.reporting.result_view import ResultView
from cardiorules.reporting.tables.base import Table
from cardiorules.reporting.text.evidence import describe_risk_groups
from cardiorules.reporting.text.risk_summary import describe_question, summarize_risk_groups
from cardiorules.reporting.text.sentences import describe_training_data
from cardiorules.study.any_result import AnyResult, get_study_results, get_titled_results
from cardiorules.study.result import StudyResult
from cardiorules_app.gui.widgets.inputs import ComboItem

_MIN_VISIBLE_REMARKS = 2
_SUMMARY_PAGE_TITLES = ("Runs", RISK_GROUPS_TITLE, "Follow-up")


@dataclass(frozen=True, eq=False)
class ResultViewModel:
    result: AnyResult
    question: str
    headline: str
    pages: tuple[Page, ...]
    view: ResultView | None = None
    run_items: tuple[ComboItem, ...] = ()
    remarks: tuple[str, ...] = ()
    essential_remark_count: int = 0
    """Number of `remarks` shown while the remarks are collapsed."""
    sub_results: tuple[tuple[str, StudyResult], ...] = ()
    """(title, result) pairs of the studies in a comparison or a cost sweep."""
    best_run_index: int | None = None
    """None unless there are several runs with predictions."""
    model_page: Page | None = None
    """The page that the Overview shows for a model without rules. `pages` excludes it."""


def build_view_model(result: AnyResult, run_index: int) -> ResultViewModel:
    if not isinstance(result, StudyResult):
        _ = get_study_results(result)[0].notices
        headline, *blocks = (page := build_overview_page(result)).blocks
        return ResultViewModel(
            result,
            describe_question(get_study_results(result)[0]),
            str(headline),
            (Page(page.title, lambda: blocks),),
            sub_results=get_titled_results(result),
        )

    view = ResultView(result, result.runs[run_index])
    view.precompute()
    pages, remarks = view.pages, view.remarks
    essential_count = max(len(view.essential_remarks), _MIN_VISIBLE_REMARKS)
    if summarize_risk_groups(result, view.run):
        # The Overview shows the groups' figures, so only their curves over time need a page.
        pages = tuple(
            _drop_blocks(page, lambda block: isinstance(block, Table))
            if page.title == RISK_GROUPS_TITLE
            else page
            for page in pages
            if page.title != RISK_GROUPS_TITLE or len(page.blocks) > 1
        )
        sentences = (describe_risk_groups(view.run), describe_training_data(result, view.run))
        repeated = tuple(map(view.reword, sentences))
        essential = tuple(text for text in view.essential_remarks if text not in repeated)
        remarks = (*essential, *(text for text in remarks if text not in essential))
        essential_count = len(essential)
    if (tree := view.tree) is not None and view.run.tree is None:
        # The Overview shows a forest's topic tree, which a report has on the Topics page.
        pages = tuple(
            _drop_blocks(
                page, lambda block: isinstance(block, DrawableTree) and block.title == tree.title
            )
            for page in pages
        )
    model_page = find_model_page(view)
    best_run = result.best_run if view.run.predictions is not None else None
    run_items = tuple(
        (index, f"Run {run.number}{' (best)' * (run is best_run)}", "")
        for index, run in enumerate(result.runs)
    )
    best_index = best_run.number - 1 if best_run and len(run_items) > 1 else None
    return ResultViewModel(
        result,
        describe_question(result),
        view.headline,
        tuple(page for page in pages if page is not model_page),
        view,
        run_items,
        remarks,
        essential_count,
        best_run_index=best_index,
        model_page=model_page,
    )


def _drop_blocks(page: Page, is_repeated: Callable[[Block], bool]) -> Page:
    return Page(page.title, lambda: filterfalse(is_repeated, page.blocks))


def find_model_page(view: ResultView) -> Page | None:
    """Return the page that best describes a model without rules; None if the model has rules."""
    has_model_view = len(view.run.rules) or view.tree is not None or view.score_card_tables
    if has_model_view or view.run.predictions is None:
        return None
    return next((page for page in view.pages if page.title not in _SUMMARY_PAGE_TITLES), None)
