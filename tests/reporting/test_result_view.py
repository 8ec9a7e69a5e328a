import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

import cardiorules
from cardiorules.models.registry import METHODS
from cardiorules.reporting.charts.base import Chart
from cardiorules.reporting.charts.palette import DARK_PALETTE
from cardiorules.reporting.pages.registry import build_overview_page
from cardiorules.reporting.tables.base import Table
from cardiorules.rules.measures import MEASURES
from tests.fitting import CLASS_METHODS
from tests.reporting.helpers import (
    get_column_cells,
    make_lenses_view,
    make_result_view,
    make_special_character_frame,
)
from tests.synthetic import make_patients


def _get_page(view, title):
    return next(page for page in view.pages if page.title == title)


def _get_table(view, title):
    return next(block for block in _get_page(view, title).blocks if isinstance(block, Table))


def test_rule_table_has_twelve_measures_with_formula_tooltips():
    table = make_lenses_view().rule_tables.train
    assert next(table.iter_rows())[-12:] == (
        [
            "0.5000",
            "1.0000",
            "0.5000",
            "0.6250",
            "0.8000",
            "0.7500",
            "0.8750",
            "1.6000",
            "0.6875",
            "0.3750",
            "∞",
            "∞",
        ]
    )
    for column, measure in zip(table.columns[-12:], MEASURES.values(), strict=True):
        assert measure.formula in column.tooltip
    assert "Verdict" not in make_lenses_view().rule_tables.test.column_titles


def test_filtered_rule_table_keeps_rule_numbers_and_shows_filter_measure():
    view = make_lenses_view(at_least="support=0.1")
    assert get_column_cells(view.rule_tables.train.drop_detail_columns(), "Rule") == ["1", "6"]
    assert get_column_cells(view.rule_tables.train.drop_detail_columns(), "Support") == [
        "0.5000",
        "0.1250",
    ]
    assert next(view.totals_table.iter_rows()) == ["Rows", "15", "0", "9"]


def test_confusion_table_has_predicted_rows_and_actual_columns():
    view = make_lenses_view(pruning="laplace")
    assert view.confusion_table.column_titles[1:] == ["Truly soft", "Truly hard", "Truly none"]
    assert next(view.confusion_table.iter_rows()) == ["Predicted soft", "5", "0", "1"]
    assert next(view.per_class_table.iter_rows()) == (
        ["soft", "1.0000", "0.0526", "0.8333", "1.0000", "0.9091", "1.0000", "0.9474"]
    )


def test_rule_table_flags_empty_branch_with_undefined_risk():
    frame = pd.DataFrame({"a": pd.Categorical(list("xxyy"), list("xyz")), "mi": [0, 0, 1, 1]})
    table = make_result_view(frame, method="thesis", test="training").rule_tables.train
    assert get_column_cells(table, "Then")[2].endswith("(no training patients)")
    assert get_column_cells(table, "Risk") == ["0.0%", "100.0%", "–"]


def test_rule_grid_has_one_column_per_attribute():
    rows = list(_get_table(make_lenses_view(), "Rule grid").iter_rows())
    assert rows[0][:7] == ["1", "", "", "", "reduced", "none", "1"]
    assert rows[1][:7] == ["2", "young", "", "no", "normal", "soft", "3"]


def test_factors_and_contrasts_match_tree_structure():
    assert get_column_cells(_get_table(make_lenses_view(), "Factors"), "First level") == [
        "1",
        "2",
        "3",
        "3",
    ]
    pairs = get_column_cells(_get_table(make_lenses_view(), "Contrasts"), "Rules")
    assert "4 and 5" in pairs
    assert "2 and 3" not in pairs


def test_runs_table_ends_with_mean_and_sd():
    view = make_result_view(make_patients(), method="thesis", runs=3)
    accuracies = [run.predictions.accuracy for run in view.result.runs]
    expected = [*accuracies, np.mean(accuracies), np.std(accuracies, ddof=1)]
    assert get_column_cells(_get_table(view, "Runs"), "Accuracy") == [
        f"{accuracy:.1%}" for accuracy in expected
    ]


def test_score_card_totals_reproduce_model_predictions():
    view = make_result_view(make_patients(600), method="score", test="training")
    points, risks = view.score_card_tables
    data, rules = view.result.cohort.predictors, view.run.model.rules
    totals = sum(
        int(point_value) * rules[points.get_source_index(row)].match_rows(data)
        for row, point_value in enumerate(get_column_cells(points, "Points"))
    )
    printed = dict(
        zip(get_column_cells(risks, "Total"), get_column_cells(risks, "Risk"), strict=True)
    )
    predictions = view.run.predictions
    assert [printed[str(total)] for total in totals] == [
        f"{r:.1%}" for r in predictions.probabilities[:, 1]
    ]
    assert risks.note.endswith(f"from a total of {totals[predictions.predicted == 1].min()}.")


def test_validation_page_adjusts_predictive_values_for_prevalence():
    view = make_result_view(make_patients(), method="thesis", prevalence=0.02)
    sensitivity, specificity = (
        view.run.scores[name].value for name in ("sensitivity", "specificity")
    )
    positive = 0.02 * sensitivity / (0.02 * sensitivity + 0.98 * (1 - specificity))
    texts = [block for block in _get_page(view, "Validation").blocks if isinstance(block, str)]
    assert f"positive predictive value of {positive:.1%}" in texts[0]


def test_charts_render_special_characters_with_dark_palette():
    view = make_result_view(make_special_character_frame(), method="thesis", runs=2)
    pages = [page for page in view.pages if page.include_in_log]
    pages.append(
        build_overview_page(
            cardiorules.compare(make_special_character_frame(), ["thesis", "c45"], runs=2)
        )
    )
    charts = [block for page in pages for block in page.blocks if isinstance(block, Chart)]
    assert len(charts) == 8
    for chart in charts:
        figure = Figure(chart.size)
        chart.render_figure(figure, DARK_PALETTE)
        figure.draw_without_rendering()
        assert figure.axes[0].has_data()


EDGE_CASE_FRAMES = {
    "two rows": pd.DataFrame({"a": [1, 2.5], "y": ["no", "yes"]}),
    "all missing": make_patients(30).assign(age=np.nan)[["age", "event"]],
    "one event": make_patients(30, missing_rate=0.2).assign(event=["yes"] + ["no"] * 29),
    "four classes": make_patients(30).assign(event=[*"abc" * 9, *"aad"]),
}


@pytest.mark.parametrize("name", EDGE_CASE_FRAMES)
@pytest.mark.parametrize("method", [name for name in CLASS_METHODS if name != "svm"])
def test_edge_case_results_render_without_nan(name, method):
    frame = EDGE_CASE_FRAMES[name]
    if name == "four classes" and METHODS[method].needs_event:
        frame = frame.replace({"event": {"b": "a", "c": "a"}})
    validation_options = {"test": "cv", "folds": 2} if METHODS[method].predicts else {}
    for options in (
        {"test": "training"},
        {"at_least": {"support": 1}} if METHODS[method].has_rules else {"test": "split"},
        {"test": "bootstrap", "resamples": 2},
        {"runs": 2} | validation_options,
    ):
        view = make_result_view(frame, method=method, **options)
        assert " nan" not in cardiorules.to_text(view.result).partition("Replay record")[0]
        assert cardiorules.to_json(view.result)["sentence"] == view.headline


@pytest.mark.parametrize("options", [{}, {"method": "score"}, {"at_least": {"support": 1}}])
def test_precompute_caches_parts_shown_first(options):
    view = make_result_view(make_patients(), **options)
    view.precompute()
    assert {"headline", "remarks", "top_rules", "tree", "rule_tables"} <= vars(view).keys()
