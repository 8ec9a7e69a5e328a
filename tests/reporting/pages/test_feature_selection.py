import pytest

import cardiorules
from cardiorules.reporting.charts.base import Chart
from cardiorules.reporting.pages.feature_selection import build_selection_page
from cardiorules.reporting.tables.base import Table
from cardiorules.reporting.text.formatting import format_percent
from tests.feature_selection.cohorts import make_sparse_signal_cohort, to_dataset

DATA = to_dataset(make_sparse_signal_cohort(1, 150))


def build_page(**options):
    result = cardiorules.mine(DATA, method="c45", **options)
    return result, build_selection_page(result, result.runs[0])


def filter_blocks(page, block_type):
    return [block for block in page.blocks if isinstance(block, block_type)]


def test_selection_page_is_none_without_selection():
    assert build_page()[1] is None


def test_selection_page_compares_with_no_selection_baseline():
    result, page = build_page(select="forward", runs=3)
    comparison, attributes = filter_blocks(page, Table)
    _, with_selection, without_selection = next(comparison.iter_rows())
    assert with_selection.startswith(format_percent(result.summarize_metric("accuracy").mean))
    assert without_selection.startswith(
        format_percent(build_page(runs=3)[0].summarize_metric("accuracy").mean)
    )

    name, _, frequency = next(attributes.iter_rows())
    selection_count = sum(
        name in run.final.pipeline.selection.selected_names for run in result.runs
    )
    assert selection_count > 1
    assert frequency == format_percent(selection_count / 3, 1)

    best_score = format_percent(result.runs[0].final.pipeline.selection.best_score, 1)
    assert any(f"{best_score} accuracy, is optimistic" in text for text in filter_blocks(page, str))
    assert b"Attributes added" in filter_blocks(page, Chart)[0].render_image(".svg")


@pytest.mark.parametrize("folds", [2, 4])
def test_relief_selection_page_has_weights_and_fold_counts(folds):
    _, page = build_page(select="relief", test="cv", folds=folds)
    titles = filter_blocks(page, Table)[1].column_titles
    assert titles == ["Attribute", "Kept", f"Kept in {folds} splits", "ReliefF weight"]
    assert not filter_blocks(page, Chart)
