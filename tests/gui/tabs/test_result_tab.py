import gc
import weakref

import openpyxl
import pytest
from PySide6.QtCore import Qt
from PySide6.QtGui import QTextDocument
from PySide6.QtWidgets import QApplication, QLabel, QWidget

from cardiorules.models.registry import METHODS
from cardiorules.persistence.model_file import load_model
from cardiorules.resources import get_samples_directory
from cardiorules.study.risk_groups import estimate_risk_groups
from cardiorules_app.gui.state import history
from cardiorules_app.gui.widgets.tree_view import TreeView
from tests.fitting import CLASS_METHODS
from tests.gui.driver import read_table_columns
from tests.synthetic import make_patients


@pytest.fixture
def started_driver(driver, cohort_file):
    driver.open_file(cohort_file)
    driver.click_button("Start")
    return driver


@pytest.mark.parametrize("method", CLASS_METHODS)
def test_every_method_shows_result_and_pages(driver, tmp_path, method):
    make_patients(120).to_csv(tmp_path / "few.csv", index=False)
    driver.open_file(tmp_path / "few.csv")
    driver.workspace.settings_model.set_options(method=method, test="split")
    driver.click_button("Start")
    tab, overview = driver.workspace.result_tab, driver.overview
    assert tab.isVisible() and "36 patients" in tab.headline_label.text()
    assert bool(overview.accuracy_views) == METHODS[method].predicts
    assert bool(overview.score_card_views) == (method == "score")
    if METHODS[method].has_rules:
        assert len(overview.rule_table_view.grid.table)
    else:
        assert overview.model_page_view.isVisible()
    is_published = method in ("thesis", "c45")
    assert all(view.isVisible() == is_published for view in overview.accuracy_views)
    assert tab.question_label.text().startswith("Risk of event = yes, from")
    for page in tab.view_model.pages if method in ("compact", "forest") else ():
        driver.open_page(page.title)
    assert not driver.message
    # A 1920 × 1080 screen at 200%.
    min_size = driver.window.minimumSizeHint()
    assert min_size.width() <= 960 and min_size.height() <= 500
    save_action = driver.find_action("Save model…")
    assert save_action.isEnabled() == (METHODS[method].restore is not None)
    assert (
        save_action.isEnabled()
        or METHODS[method].noun in save_action.toolTip()
        or "no pred" in save_action.toolTip()
    )


@pytest.mark.parametrize("width", [1280, 1366, 1500])
def test_overview_fits_without_scrolling(driver, width):
    driver.window.resize(width, 730)
    driver.open_file(get_samples_directory() / "cleveland.arff")
    driver.click_button("Start")
    driver.wait_until_idle()
    for label in (labels := driver.overview.top_rules_panel.findChildren(QLabel)):
        assert label.visibleRegion().boundingRect().height() >= label.heightForWidth(label.width())
    assert len(labels) == 2
    canvas = driver.overview.tree_view.canvas
    assert canvas.scale >= 0.92 and not canvas.verticalScrollBar().maximum()
    assert not canvas.horizontalScrollBar().maximum()
    assert not any(box.is_collapsed for box in canvas.tree_layout.ordered_boxes)
    driver.workspace.result_tab.show_page("Rules")
    driver.wait_until_idle()
    assert not driver.overview.rule_table_view.grid.horizontalScrollBar().maximum()


def test_risk_groups_are_shown_once_with_the_highest_first(started_driver):
    tab = started_driver.workspace.result_tab
    groups = estimate_risk_groups(started_driver.result.runs[0])
    figures = [x.text() for x in tab.findChildren(QLabel) if x.property("role") == "figure"]
    assert figures == [f"{g.risk.value:.0%}" for g in reversed(groups) if g.row_fraction]
    assert "risk group" not in tab.remarks_label.text()
    assert "Risk groups" not in [page.title for page in tab.view_model.pages]


def test_export_menu_lists_the_tables_and_charts_of_the_page(started_driver, tmp_path):
    started_driver.open_page("Validation")
    started_driver.export_item("Copy from this page", "Performance on the test rows")
    assert QApplication.clipboard().text().startswith("Measure\tModel")
    started_driver.stub_file_dialogs(tmp_path / "roc.svg")
    started_driver.export_item("Save from this page", "ROC curve…")
    # The window's chart leaves the AUC to the table, but an exported one stands alone.
    assert "AUC 0." in (tmp_path / "roc.svg").read_text("utf-8")


def test_headline_figures_appear_once_and_not_above_detail_pages(started_driver):
    tab = started_driver.workspace.result_tab
    text = " ".join(label.text() for label in tab.findChildren(QLabel) if label.isVisible())
    auc = started_driver.result.runs[0].scores["auc"].value
    assert text.count("300") == text.count(f"AUC {auc:.2f}") == 1 and f"{auc:.3f}" not in text
    started_driver.open_page("Validation")
    assert tab.question_label.isVisible() and not tab.headline_label.isVisible()


def test_any_two_studies_are_shown_side_by_side(driver, lenses_file, monkeypatch):
    monkeypatch.setattr(history, "MAX_LOADED_RESULTS", 2)
    driver.open_file(lenses_file)
    for method, test in (("thesis", "training"), ("c45", "split"), ("c45", "training")):
        driver.workspace.settings_model.set_options(method=method, test=test)
        driver.trigger_action("Start")
    assert driver.workspace.history.entries[-1].current_result is None
    assert driver.workspace.history.entries[0].name == "3. C4.5 (J48) · contact-lenses"
    driver.click_button("Side by side…")
    dialog = driver.get_dialog()
    driver.select_item("Study A", "1. ", dialog)
    performance, differences = map(read_table_columns, dialog.table_views)
    # C4.5 classifies 22 of the 24 rows correctly, and the thesis tree all of them.
    assert [performance[side][0].partition(" ")[0] for side in "AB"] == ["100.0%", "91.7%"]
    assert (differences["Item"][0], differences["A"][0]) == ("Method", "Thesis tree")
    assert "Testing method" not in differences["Item"]
    dialog.page_tabs.setCurrentIndex(1)
    driver.wait_until_idle()
    assert sum(view.isVisible() for view in dialog.findChildren(TreeView)) == 2


def test_rule_leaf_and_patient_selections_stay_in_sync(started_driver, qtbot):
    overview = started_driver.overview
    canvas, grid = overview.tree_view.canvas, overview.rule_table_view.grid
    started_driver.workspace.result_tab.show_page("Rules")
    started_driver.click_row(grid, 1)
    assert canvas.tree.rule_indices[canvas.selected_node] == 1

    started_driver.workspace.result_tab.show_page("Overview")
    point = canvas.get_node_center(canvas.tree.find_leaf(0)).toPoint()
    qtbot.mouseClick(canvas.viewport(), Qt.MouseButton.LeftButton, pos=point)
    assert grid.get_current_source_row() == 0

    started_driver.click_button("Patients…")
    started_driver.workspace.result_tab.show_page("Rules")
    dialog = overview.patient_dialog
    overview.rule_table_view.all_columns_checkbox.click()
    assert len(read_table_columns(dialog.table_view)["Row"]) == int(
        read_table_columns(overview.rule_table_view)["Patients"][0]
    )
    assert read_table_columns(dialog.table_view)["event"].count("yes") == int(
        read_table_columns(overview.rule_table_view)["Events"][0]
    )

    largest_rule = max(
        range(1, len(grid.table)),
        key=lambda r: int(read_table_columns(overview.rule_table_view)["Patients"][r]),
    )
    started_driver.click_row(grid, largest_rule)
    row = read_table_columns(dialog.table_view)["Row"][0]
    started_driver.click_row(grid, 0)
    started_driver.click_button("All patients", dialog)
    started_driver.click_row(
        dialog.table_view.grid, read_table_columns(dialog.table_view)["Row"].index(row)
    )
    assert (
        grid.get_current_source_row()
        == canvas.tree.rule_indices[canvas.selected_node]
        == largest_rule
    )


def test_threshold_change_shows_warning_and_reset_reverts_it(started_driver, qtbot):
    control, before = (
        started_driver.workspace.result_tab.threshold_control,
        read_table_columns(started_driver.overview.accuracy_views[1]),
    )
    assert control.percent_spinbox.value() == pytest.approx(
        100 * started_driver.result.runs[0].threshold, abs=0.06
    )
    started_driver.click_row(started_driver.overview.rule_table_view.grid, 1)
    with qtbot.waitSignal(started_driver.workspace.result_tab.result_shown):
        control.slider.setValue(0)
    started_driver.wait_until_idle()
    assert started_driver.overview.accuracy_views[1].isVisible()
    assert control.warning_label.isVisible() and started_driver.result.threshold_moved
    assert read_table_columns(started_driver.overview.accuracy_views[1])["Truly yes"][0] == "0"
    classes = read_table_columns(started_driver.overview.rule_table_view)["Then"]
    assert set(classes) == {"yes", "yes (risk ≥ 0%)"}
    leaves = [
        box
        for box in started_driver.overview.tree_view.canvas.tree_layout.ordered_boxes
        if box.children_y_range is None
    ]
    assert all(": yes" in box.label.outcome for box in leaves)
    assert started_driver.overview.rule_table_view.grid.get_current_source_row() == 1
    started_driver.click_button("Reset")
    assert (
        not control.warning_label.isVisible()
        and read_table_columns(started_driver.overview.accuracy_views[1]) == before
    )


def test_cross_validation_remarks_state_tree_uses_all_rows(driver, cohort_file):
    driver.open_file(cohort_file)
    driver.select_item("Method", "C4.5")
    driver.select_item("Testing method", "Cross")
    driver.click_button("Start")
    assert "grown on all" in driver.workspace.result_tab.remarks_label.text()
    columns = read_table_columns(driver.overview.rule_table_view)
    assert {"Verdict", "Expected risk", "In folds"} <= set(columns) and "Risk" not in columns


def test_comparison_and_sweep_open_sub_results(driver, cohort_file):
    driver.open_file(cohort_file)
    driver.select_item("Method", "Thesis")
    driver.select_item("Splitting criterion", "Gini")
    driver.click_button("Compare criteria")
    assert len(driver.result.results) == 5
    driver.open_page("Comparison")
    driver.trigger_action("Gain ratio")
    assert driver.result.config.model.criterion == "gain-ratio" and len(driver.result.runs) == 10

    driver.trigger_action("Compare methods…")
    for name, checkbox in driver.get_dialog().checkboxes.items():
        checkbox.setChecked(name in ("thesis", "c45"))
    driver.click_button("Compare", driver.get_dialog())
    assert list(driver.result.results) == ["thesis", "c45"]

    driver.workspace.settings_model.set_options(method="compact")
    driver.trigger_action("Sweep costs")
    driver.open_page("Costs")
    driver.select_item("Earlier results", "1. Criteria compared")
    assert driver.result.varied_option == "criterion"


def test_evicted_results_and_widgets_are_released(driver, lenses_file, monkeypatch):
    monkeypatch.setattr(history, "MAX_LOADED_RESULTS", 3)
    driver.open_file(lenses_file)
    driver.select_item("Method", "Thesis")
    results, widget_counts = [], []
    for _ in range(8):
        driver.trigger_action("Start")
        results.append(weakref.ref(driver.result))
        widget_counts.append(len(QApplication.allWidgets()))
    gc.collect()
    assert [result() is not None for result in results] == [False] * 5 + [True] * 3
    assert widget_counts[-1] <= widget_counts[1]
    assert len(driver.workspace.history.entries) == 8
    driver.select_item("Earlier results", "1. ")
    assert driver.result is driver.workspace.history.entries[-1].current_result


def test_exports_are_saved_and_never_overwrite(started_driver, tmp_path):
    for action_text, name in (
        ("Save report…", "r.html"),
        ("Export to Excel…", "r.xlsx"),
        ("Save model…", "m.json"),
    ):
        started_driver.stub_file_dialogs(tmp_path / name)
        started_driver.trigger_action(action_text)
        assert str(tmp_path / name) in started_driver.message
    assert "cross-validation on 300 patients" in (tmp_path / "r.html").read_text("utf-8")
    assert len(openpyxl.load_workbook(tmp_path / "r.xlsx").sheetnames) > 3
    assert load_model(tmp_path / "m.json").method.name == "compact"
    (tmp_path / "m.json").write_text("mine")
    started_driver.trigger_action("Save model…")
    assert (
        "already exists" in started_driver.message and (tmp_path / "m.json").read_text() == "mine"
    )


def test_warning_banner_fix_reruns_study(driver, tmp_path):
    # A published method keeps the impossible values of an ARFF file, and warns of them.
    frame = make_patients(200)[["age", "cholesterol", "event"]]
    frame.loc[:39, "cholesterol"] = 0
    header = "@relation r\n@attribute age numeric\n@attribute cholesterol numeric\n"
    rows = frame.to_csv(index=False, header=False)
    (tmp_path / "zeros.arff").write_text(f"{header}@attribute event {{no,yes}}\n@data\n{rows}")
    driver.open_file(tmp_path / "zeros.arff")
    driver.select_item("Method", "C4.5")
    driver.click_button("Start")
    assert "cholesterol" in driver.workspace.result_tab.warning_banner.message_label.text()
    driver.click_button("Make missing, and start again")
    assert driver.result.cohort.predictors["cholesterol"].missing_count == 40
    assert not driver.workspace.result_tab.warning_banner.isVisible()


def test_markup_in_column_names_is_escaped(driver, tmp_path):
    name = "<b>x</b> & φύλο"
    frame = make_patients(200).rename(columns={"event": name, "smoker": "<i>s</i>"})
    frame[name] = frame[name].map({"yes": "<u>1</u>", "no": "=1+1"})
    frame.to_csv(tmp_path / "markup.csv", index=False)
    driver.open_file(tmp_path / "markup.csv")
    driver.click_button("Start")
    assert name in driver.workspace.result_tab.headline_label.text()
    assert any(
        "<i>s</i>" in text for text in read_table_columns(driver.overview.rule_table_view)["If"]
    )
    for label in driver.window.findChildren(QLabel):
        assert "<" not in label.text() or label.textFormat() == Qt.TextFormat.PlainText
    for widget in driver.window.findChildren(QWidget):
        assert not any(tag in widget.toolTip() for tag in ("<b>x", "<i>s", "<u>1"))
    document = QTextDocument()
    document.setHtml(driver.workspace.result_tab.history_combo.toolTip())
    assert name in document.toPlainText()
