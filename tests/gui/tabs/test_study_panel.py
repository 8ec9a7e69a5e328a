import pytest
from PySide6.QtWidgets import QAbstractButton, QComboBox, QLineEdit

from cardiorules.models.registry import METHODS
from cardiorules.study.options import OPTIONS
from cardiorules.study.recipes import RECIPES
from cardiorules.study.validation import build_config
from cardiorules_app.gui.main_window import MainWindow
from cardiorules_app.gui.widgets.inputs import NumberEdit, ValueComboBox, parse_number_input
from tests.synthetic import make_patients


@pytest.fixture
def panel(driver, cohort_file):
    driver.open_file(cohort_file)
    study_panel = driver.workspace.mining_tab.study_panel
    for section in (study_panel.rule_filter_section, *study_panel.sections.values()):
        section.set_expanded(True)
    return study_panel


def get_controls(panel):
    return {name: c for form in panel.option_forms.values() for name, c in form.controls.items()}


def test_inapplicable_control_is_hidden_or_disabled_with_reason(driver, panel):
    settings_model = driver.workspace.settings_model
    assert set(get_controls(panel)) == set(OPTIONS) - {"runs"}
    for method in METHODS:
        for test in ("split", "cv", "training"):
            for miss_cost in (None, 3):
                settings_model.set_options(method=method, test=test, miss_cost=miss_cost)
                build_config(settings_model.options)
                for name, control in get_controls(panel).items():
                    reason = OPTIONS[name].get_disabled_reason(settings_model.options)
                    assert (control.isVisible() and control.isEnabled()) == (reason is None)
                    if reason and control.isVisible():
                        assert reason in control.toolTip()


def test_rare_options_are_folded_and_thresholds_open_with_the_thesis_method(driver, cohort_file):
    driver.open_file(cohort_file)
    panel = driver.workspace.mining_tab.study_panel
    visible_names = {name for name, control in get_controls(panel).items() if control.isVisible()}
    assert visible_names == {"method", "criterion", "pruning", "test"}
    assert not panel.rule_filter_form.isVisible()
    driver.select_item("Method", "Thesis")
    assert panel.rule_filter_form.isVisible()
    driver.select_item("Method", "C4.5")
    assert not panel.rule_filter_form.isVisible()
    driver.workspace.settings_model.set_options(seed=7)
    assert driver.find_widget(QAbstractButton, "More options").text().endswith("random seed 7")


def test_disabled_button_tooltip_gives_reason(driver, panel):
    driver.select_item("Testing method", "Training set")
    repeat = driver.find_widget(QAbstractButton, "Run 10 times")
    assert not repeat.isEnabled() and "same rows" in repeat.toolTip()
    driver.select_item("Testing method", "Percentage")
    driver.select_item("Method", "C4.5")
    compare = driver.find_widget(QAbstractButton, "Compare criteria")
    assert repeat.isEnabled() and not compare.isEnabled() and "no choice" in compare.toolTip()


@pytest.mark.parametrize("text", ["seventy", "100"])
def test_invalid_number_shows_warning_and_blocks_start(driver, panel, text):
    driver.select_item("Testing method", "Percentage")
    driver.type_text("Training percentage", text)
    assert panel.warning_label.isVisible() and text in panel.warning_label.text()
    driver.click_button("Start")
    assert text in driver.message and not driver.workspace.history.entries


def test_parse_number_input_returns_number_none_or_text():
    assert [parse_number_input(text) for text in ("", " 3 ", "0.25", "1e-3", "x")] == [
        *(None, 3, 0.25, 0.001, "x")
    ]


def test_recipe_sets_visible_controls(driver, panel):
    for recipe in RECIPES.values():
        driver.trigger_action(recipe.title)
        for name, value in recipe.options.items():
            control = get_controls(panel)[name]
            assert isinstance(control, ValueComboBox | NumberEdit)
            assert control.isVisible() and control.value == value
    driver.trigger_action("Default settings")
    assert build_config(driver.workspace.settings_model.options) == build_config()


def test_changing_method_drops_inapplicable_options(driver, panel):
    driver.type_text("Most rules", "3")
    driver.select_item("Method", "Risk score")
    assert driver.workspace.settings_model.options.get("max_rules") is None


def test_rule_filter_controls_update_options(driver, panel):
    driver.click_button("Lift")
    assert driver.workspace.settings_model.options.get("at_least") == {"lift": 0}
    driver.type_text("Least Lift", "1.5")
    driver.select_item("Rules for", "Only yes")
    assert driver.workspace.settings_model.options.get("at_least") == {"lift": 1.5}
    driver.click_button("Lift")
    assert not driver.workspace.settings_model.options.get("at_least")
    driver.select_item("Outcome", "smoker")
    assert driver.workspace.settings_model.options.get("only_class") is None


def test_rule_filter_is_hidden_for_method_without_rules(driver, panel):
    driver.type_text("Least Lift", "1.5")
    driver.select_item("Method", METHODS["svm"].title)
    assert (
        not panel.rule_filter_form.isVisible()
        and not driver.workspace.settings_model.options.get("at_least")
    )
    driver.select_item("Method", "Thesis")
    assert driver.workspace.settings_model.options.get("at_least") == {"lift": 1.5}


def test_cost_matrix_rows_are_true_classes(driver, panel):
    driver.click_button("Cost matrix…")
    dialog = driver.get_dialog()
    assert dialog.cost_table.verticalHeaderItem(1).text() == "Truly yes"
    dialog.cost_table.item(1, 0).setText("lots")
    driver.click_button("OK", dialog)
    assert dialog.error_label.isVisible()
    dialog.cost_table.item(1, 0).setText("1000")
    driver.click_button("OK", dialog)
    assert not driver.find_widget(QLineEdit, "Cost of a missed event").isEnabled()
    driver.click_button("Start")
    assert driver.result.runs[0].scores["sensitivity"].value == 1


def test_manual_pairing_maps_test_file_columns_and_labels(driver, panel, tmp_path):
    test_frame = make_patients(80, seed=9).rename(columns={"smoker": "tobacco"})
    test_frame["tobacco"] = test_frame.tobacco.map({"yes": "current", "no": "no"})
    test_frame.to_csv(tmp_path / "other.csv", index=False)
    driver.select_item("Testing method", "Separate")
    driver.stub_file_dialogs(tmp_path / "other.csv")
    driver.click_button("Choose the test file")
    dialog = driver.get_dialog()
    driver.select_item("Column for smoker", "tobacco", dialog)
    driver.select_item("Meaning of current in smoker", "yes", dialog)
    driver.click_button("OK", dialog)
    driver.click_button("Start")
    test_column = driver.result.test_file.cohort.predictors["smoker"]
    assert list(test_column.to_labels() == "yes") == list(test_frame.tobacco == "current")


def test_runtime_warning_is_shown_before_start(driver, tmp_path):
    make_patients(30_000).to_csv(tmp_path / "large.csv", index=False)
    driver.open_file(tmp_path / "large.csv")
    warning_label = driver.workspace.mining_tab.study_panel.warning_label
    assert not warning_label.isVisible()
    driver.select_item("Method", METHODS["svm"].title)
    assert warning_label.isVisible()
    assert warning_label.text() == METHODS["svm"].get_runtime_warning(
        driver.workspace.dataset_model.prepared.cohort
    )


def test_slow_search_is_announced_before_start(driver, tmp_path):
    patients = make_patients(40)
    extra_columns = patients[["age"] * 201].set_axis([f"x{n}" for n in range(201)], axis=1)
    extra_columns.join(patients).to_csv(tmp_path / "wide.csv", index=False)
    driver.open_file(tmp_path / "wide.csv")
    driver.workspace.settings_model.replace_options({"select": "backward"})
    warning_label = driver.workspace.mining_tab.study_panel.warning_label
    assert warning_label.isVisible() and "can take minutes" in warning_label.text()


def test_cluster_address_is_shown_and_not_persisted(driver, panel):
    for address in ("tcp://cluster.invalid:8786", ""):
        driver.trigger_action("Use a cluster…")
        driver.type_text("Scheduler address", address, driver.get_dialog())
        driver.click_button("OK", driver.get_dialog())
        assert (
            panel.warning_label.isVisible() == bool(address)
            and address in panel.warning_label.text()
        )
        assert "cluster.invalid" not in str(driver.workspace.project_model.build_snapshot())


def test_recent_files_are_persisted_and_options_are_not(driver, panel, cohort_file, qtbot):
    driver.select_item("Method", "Thesis")
    driver.type_text("Training percentage", "80")
    driver.type_text("Least Support", "0.1")
    driver.click_button("Start")
    second_window = MainWindow()
    qtbot.addWidget(second_window)
    second_window.show()
    assert build_config(second_window.workspace.settings_model.options) == build_config()
    assert driver.find_widget(QAbstractButton, cohort_file.name, second_window)


def test_every_control_has_accessible_name_or_caption(driver, panel):
    driver.click_button("Start")
    for widget_type in (QComboBox, NumberEdit, QAbstractButton):
        for control in driver.window.findChildren(widget_type):
            is_app_control = not control.objectName() and control.isVisibleTo(
                control.parentWidget()
            )
            text = control.text() if isinstance(control, QAbstractButton) else ""
            assert not is_app_control or control.accessibleName() or text, control
