"""End-to-end user scenarios, and the click counts of common tasks."""

import shutil

import docx
import pytest
from PySide6.QtCore import Qt
from PySide6.QtWidgets import QAbstractButton, QComboBox

from cardiorules.models.tree.criteria import CRITERIA
from cardiorules.resources import get_samples_directory
from tests.fitting import CLASS_METHODS
from tests.gui.driver import TIMEOUT_MS, read_table_columns
from tests.shared_data import get_shared_path
from tests.synthetic import make_patients


def test_excel_export_is_mined_applied_to_patient_and_reported(driver, tmp_path):
    export = make_patients(600, missing_rate=0.02).rename(columns={"event": "Infarction"})
    export.insert(0, "Patient ID", [f"H{number:05}" for number in range(len(export))])
    export["Ward"] = ["East", "West"] * 300
    export.to_excel(tmp_path / "export.xlsx", index=False)
    driver.open_file(tmp_path / "export.xlsx")
    assert "is a guess" in driver.workspace.mining_tab.study_panel.outcome_form.warning_label.text()
    driver.select_item("Outcome", "Infarction")
    driver.click_button("Start")

    tab, overview = driver.workspace.result_tab, driver.overview
    assert tab.headline_label.text().startswith("In 3 × 5-fold cross-validation on 600 patients")
    assert "Infarction = yes" in tab.headline_label.text()
    top_rule = overview.view.top_rules[0]
    driver.click_button(top_rule.name)
    canvas, grid = overview.tree_view.canvas, overview.rule_table_view.grid
    assert (
        grid.get_current_source_row()
        == canvas.tree.rule_indices[canvas.selected_node]
        == top_rule.rule_index
    )
    assert (
        read_table_columns(overview.rule_table_view)["Verdict"][top_rule.rule_index]
        == "✓ holds: higher risk"
    )
    assert not grid.horizontalScrollBar().maximum()

    driver.trigger_action("Patient")
    prediction_view = driver.workspace.patient_tab.prediction_view
    driver.select_item("smoker", "yes")
    driver.type_text("age", "42")
    younger_count = prediction_view.icon_array.filled_count
    driver.type_text("age", "74")
    assert (
        prediction_view.icon_array.filled_count > younger_count
        and "Infarction = yes" in prediction_view.heading_label.text()
    )

    driver.stub_file_dialogs(tmp_path / "report.html")
    driver.trigger_action("Save report…")
    report = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert "report.html" in driver.message
    assert top_rule.evidence in report and "H00001" not in report

    driver.stub_file_dialogs(tmp_path / "report.docx")
    driver.trigger_action("Save report…")
    paragraphs = docx.Document(tmp_path / "report.docx").paragraphs
    assert any(top_rule.evidence in paragraph.text for paragraph in paragraphs)


def test_thesis_workflow_is_reproduced(driver, tmp_path):
    driver.open_file(shutil.copy(get_samples_directory() / "synthetic-cohort.arff", tmp_path))
    driver.trigger_action("The thesis: rules from a pruned tree")
    outcomes = ("MI", "PCI", "CABG")
    for outcome in outcomes:
        driver.trigger_action("Data Mining")
        driver.select_item("Outcome", outcome)
        driver.click_button("Compare criteria")
        studies = driver.result.results
        assert list(studies) == list(CRITERIA)
        for study in studies.values():
            assert len(study.runs) == 10 and study.cohort.outcome.name == outcome
            assert not set(outcomes) & set(study.cohort.predictors.column_names)

    driver.trigger_action("Data Mining")
    driver.select_item("Splitting criterion", "Gini")
    driver.type_text("Least Support", "0.02")
    driver.type_text("Least Confidence", "0.6")
    driver.click_button("Run 10 times")
    assert len(list(tmp_path.glob("*.log"))) == 11
    assert driver.overview.view.run is driver.result.runs[0]
    driver.click_button("Best run")
    assert driver.overview.view.run is driver.result.best_run
    driver.workspace.result_tab.show_page("Overview")
    driver.overview.partition_tabs.setCurrentIndex(0)
    columns = read_table_columns(driver.overview.rule_table_view)
    assert 0 < len(columns["Rule"]) < len(driver.result.best_run.rules)
    assert (
        min(map(float, columns["Support"])) >= 0.02
        and min(map(float, columns["Confidence"])) >= 0.6
    )

    driver.trigger_action("Data Mining")
    driver.trigger_action("Combine outcomes…")
    driver.select_item("Classes", "The thesis’s 4")
    driver.click_button("Combine")
    driver.click_button("Start")
    assert len(read_table_columns(driver.overview.accuracy_views[2])["Class"]) == 4
    driver.click_button("Save to Log")
    assert len(list(tmp_path.glob("*.log"))) == 12


def test_compare_methods_includes_every_predictive_method(driver, tmp_path):
    make_patients(60)[["age", "smoker", "event"]].to_csv(tmp_path / "few.csv", index=False)
    driver.open_file(tmp_path / "few.csv")
    driver.click_button("Compare methods…")
    driver.click_button("Compare", driver.get_dialog())
    assert list(driver.result.results) == [name for name, m in CLASS_METHODS.items() if m.predicts]
    assert driver.workspace.result_tab.headline_label.text().startswith("On the same 10 splits")

    driver.trigger_action("Patient")
    driver.click_button("Risk score")
    assert (
        driver.workspace.patient_tab.form.isVisible()
        and driver.result.config.model.method == "score"
    )


def test_external_validation_replays_from_moved_directory(driver, tmp_path):
    study = tmp_path / "study"
    study.mkdir()
    for name in ("cleveland.arff", "hungarian.arff"):
        shutil.copy(get_shared_path(f"data/cardiac/{name}"), study)
    driver.open_file(study / "cleveland.arff")
    driver.select_item("Testing method", "Separate")
    driver.stub_file_dialogs(study / "hungarian.arff")
    driver.click_button("Choose the test file")
    driver.click_button("Start")
    headline = driver.workspace.result_tab.headline_label.text()
    assert headline.startswith("Tested on 294 patients in hungarian.arff")
    driver.click_button("Save to Log")

    moved = study.rename(tmp_path / "archive")
    driver.stub_file_dialogs(next(moved.glob("*.log")))
    driver.trigger_action("Replay a log…")
    assert (
        "same numbers" in driver.message
        and driver.workspace.result_tab.headline_label.text() == headline
    )
    assert driver.workspace.dataset_model.path == moved / "cleveland.arff"


def test_study_runs_after_cancelled_attribute_search(driver, qtbot):
    driver.open_file(get_shared_path("data/cardiac/brfss.arff.gz"))
    driver.click_button("Attribute selection")
    driver.select_item("Attribute selection", "Particle swarm")
    driver.click_button("Start", wait=False)
    task_runner = driver.window.task_runner
    qtbot.waitUntil(lambda: task_runner.visible_task.fraction > 0, timeout=TIMEOUT_MS)
    qtbot.waitUntil(driver.window.progress_indicator.isVisible)
    driver.click_button("Cancel")
    assert not driver.workspace.history.entries and not driver.message

    driver.select_item("Attribute selection", "None")
    driver.click_button("Start")
    assert "cross-validation" in driver.workspace.result_tab.headline_label.text()
    assert driver.overview.view.top_rules


class TestClickCounts:
    @pytest.fixture
    def click_button(self, driver, cohort_file, qtbot):
        """Return a function that mouse-clicks a button, asserting that it is fully visible."""
        driver.open_file(cohort_file)

        def click_button(caption):
            button = driver.find_widget(QAbstractButton, caption)
            assert button.visibleRegion().boundingRect() == button.rect()
            qtbot.mouseClick(button, Qt.MouseButton.LeftButton)
            driver.wait_until_idle()

        return click_button

    def test_validated_tree_takes_one_click(self, driver, click_button):
        click_button("Start")
        assert driver.overview.tree_view.isVisible() and "Verdict" in read_table_columns(
            driver.overview.rule_table_view
        )

    def test_ten_logged_runs_take_one_click(self, driver, click_button, cohort_file):
        click_button("Run 10 times")
        assert driver.workspace.result_tab.isVisible()
        assert len(list(cohort_file.parent.glob("*.log"))) == 11

    def test_criteria_comparison_takes_one_click(self, driver, click_button):
        click_button("Compare criteria")
        assert driver.workspace.result_tab.isVisible() and len(driver.result.results) == 5

    def test_patient_risk_takes_two_clicks_and_input(self, driver, click_button, qtbot):
        click_button("Start")
        tabs, tab = driver.window.tabs, driver.workspace.patient_tab
        qtbot.mouseClick(tabs, Qt.MouseButton.LeftButton, pos=tabs.tabRect(2).center())
        driver.wait_until_idle()
        focused = driver.window.focusWidget()
        assert focused is next(iter(tab.form.editors.values()))
        qtbot.keyClicks(focused, "y" if isinstance(focused, QComboBox) else "70")
        driver.wait_until_idle()
        assert tab.prediction_view.risk_label.text().endswith("%")
