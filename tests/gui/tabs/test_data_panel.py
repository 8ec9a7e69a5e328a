import shutil

import pytest
from PySide6.QtCore import Qt
from PySide6.QtGui import QGuiApplication
from PySide6.QtWidgets import QListWidget

from cardiorules.errors import UserError
from cardiorules.io.readers import read_table
from cardiorules.preprocessing.roles import Role
from cardiorules.preprocessing.steps.impute import ImputeMissing
from cardiorules.preprocessing.steps.values import MakeMissing
from cardiorules.resources import get_samples_directory
from cardiorules_app.gui.dialogs.fields import parse_number_list
from cardiorules_app.gui.widgets.table_view import TableView
from tests.fitting import get_train_mask
from tests.gui.driver import read_table_columns
from tests.io.helpers import CASES_DIRECTORY
from tests.preprocessing.factories import get_cell_values
from tests.shared_data import get_shared_path


@pytest.fixture
def panel(driver):
    return driver.workspace.mining_tab.data_panel


@pytest.fixture
def export_file(tmp_path):
    rows = [f"{n + 100},{40 + n % 37},{(150 + n * 7 % 130) * (n > 2)},{n % 5}" for n in range(60)]
    path = tmp_path / "export.csv"
    path.write_text("\n".join(["MRN,age,chol,<b>grade</b> & more", *rows]))
    return path


def check_items(driver, *prefixes):
    """Click the list item whose text starts with each of `prefixes`."""
    value_list = driver.get_dialog().findChild(QListWidget)
    for prefix in prefixes:
        item = value_list.findItems(f"{prefix} ", Qt.MatchFlag.MatchStartsWith)[0]
        point = value_list.visualItemRect(item).center()
        driver.qtbot.mouseClick(value_list.viewport(), Qt.MouseButton.LeftButton, pos=point)


def select_attribute(driver, panel, name):
    driver.click_row(
        panel.attribute_view.grid, read_table_columns(panel.attribute_view)["Name"].index(name)
    )


def test_acs_registry_is_coded_merged_and_mined(driver, panel):
    driver.open_file(get_shared_path("data/published/acs_moonBook.csv"))
    driver.click_button("Use Dx")
    driver.trigger_action("Clinical coding…")
    driver.click_button("Code")
    select_attribute(driver, panel, "Dx")
    driver.trigger_action("Merge values…")
    check_items(driver, "STEMI", "NSTEMI")
    driver.type_text("New name", "MI")
    driver.click_button("Merge")
    assert panel.summary_label.text() == "857 patients · 9 attributes · 457 with Dx = MI"
    driver.select_item("Method", "C4.5")
    driver.click_button("Start")

    cohort = driver.result.cohort
    assert " ".join(cohort.predictors.column_names) == "AGE SEX SMBEF TC HDL LDL TG HT DM"
    assert cohort.classes == ("MI", "Unstable Angina")
    visible_views = [view for view in driver.overview.findChildren(TableView) if view.isVisible()]
    text = " ".join(str(read_table_columns(view)) for view in visible_views)
    assert "mg/dL)" in text or "years)" in text


def test_subgroup_of_repeat_visits_is_split_by_patient(driver, panel):
    driver.open_file(get_shared_path("data/published/frmgham2.csv"))
    driver.select_item("Outcome", "ANYCHD")
    driver.select_item("Follow-up time", "None")
    select_attribute(driver, panel, "PREVCHD")
    driver.trigger_action("Choose a subgroup…")
    driver.select_item("Keep or leave out", "Leave out")
    check_items(driver, "1")
    driver.click_button("Apply")
    driver.select_item("Testing method", "Percentage")
    driver.click_button("Start")

    result = driver.result
    raw, rows = result.prepared.data, result.prepared.row_indices
    assert rows.tolist() == (raw["PREVCHD"].to_numbers() == 0).nonzero()[0].tolist()
    excluded_names = {
        "RANDID",
        "TIME",
        "PERIOD",
        *raw.column_names[raw.column_names.index("DEATH") :],
    }
    assert set(result.cohort.predictors.column_names) == set(raw.column_names) - excluded_names
    patients, train_mask = raw["RANDID"].codes[rows], get_train_mask(result, result.runs[0])
    assert not set(patients[train_mask]) & set(patients[~train_mask])
    assert panel.summary_label.text().startswith(
        f"{len(rows):,} rows of {len(set(patients)):,} patients"
    )


def test_notice_fix_applies_step_and_undo_removes_it(driver, panel, export_file):
    driver.open_file(export_file)
    assert read_table_columns(panel.attribute_view)["Missing"] == ["0", "0", "3", "0"]
    driver.click_button("Keep")
    assert read_table_columns(panel.attribute_view)["Missing"] == ["0", "0", "0", "0"]
    select_attribute(driver, panel, "age")
    driver.trigger_action("Cut into bands…")
    driver.type_text("Limits", "50, 60")
    driver.click_button("Cut")
    assert panel.attribute_view.current_name == "age"
    assert (
        read_table_columns(panel.attribute_view)["Values or range"][1] == "≤ 50, > 50 to 60, > 60"
    )
    panel.page_tabs.setCurrentIndex(3)
    driver.click_button("Undo step 1")
    assert read_table_columns(panel.attribute_view)["Missing"][2] == "3"
    assert read_table_columns(panel.row_view)["age"][0] == "≤ 50"


def test_published_method_on_arff_shows_the_roles_that_its_study_uses(driver, panel, tmp_path):
    rows = [f"{40 + n % 37},{30 + n * 7 % 300},{('no', 'yes')[n % 3 == 0]}" for n in range(90)]
    header = "@relation r\n@attribute age numeric\n@attribute icu_days numeric\n"
    path = tmp_path / "published.arff"
    path.write_text(header + "@attribute death {no,yes}\n@data\n" + "\n".join(rows))
    driver.open_file(path)
    default_roles = read_table_columns(panel.attribute_view)["Role"]
    driver.select_item("Method", "Thesis")
    thesis_roles = read_table_columns(panel.attribute_view)["Role"]
    driver.click_button("Start")
    assert thesis_roles == list(driver.result.prepared.roles.values()) != default_roles
    driver.trigger_action("Data Mining")
    driver.select_item("Method", "Compact")
    assert read_table_columns(panel.attribute_view)["Role"] == default_roles
    assert not driver.workspace.dataset_model.can_undo


def test_search_filters_attributes_and_unused_ones_are_grey(driver, panel, export_file):
    driver.open_file(export_file)
    driver.type_text("Search attributes", "CHO")
    assert read_table_columns(panel.attribute_view)["Name"] == ["chol"]
    driver.click_button("Remove")
    assert driver.workspace.dataset_model.data_config.remove == ("chol",)
    driver.type_text("Search attributes", "no such name")
    assert not panel.attribute_view.remove_button.isEnabled()
    driver.type_text("Search attributes", "")
    model = panel.attribute_view.grid.model()
    colors = [model.index(row, 1).data(Qt.ItemDataRole.ForegroundRole) for row in range(4)]
    assert [color is not None for color in colors] == [True, False, True, False]


def test_merging_outcome_values_resets_event(driver, panel, export_file):
    driver.open_file(export_file)
    driver.select_item("Event", "4")
    select_attribute(driver, panel, "<b>grade</b> & more")
    driver.trigger_action("Merge values…")
    check_items(driver, "1", "2", "3", "4")
    driver.type_text("New name", "disease")
    driver.click_button("Merge")
    assert panel.summary_label.text().endswith("48 with <b>grade</b> & more = disease")


def test_invalid_step_keeps_dialog_open(driver, panel, export_file):
    driver.open_file(export_file)
    driver.trigger_action("Make values missing…")
    driver.type_text("Equal to", "999")
    driver.click_button("Make missing", driver.get_dialog())
    assert driver.get_dialog().error_label.text() == "“age” has no value “999”."
    driver.type_text("Equal to", "40")
    driver.click_button("Make missing", driver.get_dialog())
    driver.trigger_action("Fill gaps…")
    driver.click_button("Fill")
    assert list(map(type, driver.workspace.dataset_model.data_config.steps)) == [
        MakeMissing,
        ImputeMissing,
    ]


def test_type_and_role_combos_update_data_config(driver, panel, export_file):
    driver.open_file(export_file)
    dataset_model = driver.workspace.dataset_model
    select_attribute(driver, panel, "age")
    driver.select_item("Type", "Nominal")
    assert dataset_model.prepared.table["age"].type == "nominal"
    driver.select_item("Type", "Numeric")
    assert dataset_model.data_config.steps == ()
    driver.select_item("Role", "Patient ID")
    assert panel.summary_label.text().startswith("60 rows of 37 patients")
    select_attribute(driver, panel, "chol")
    driver.select_item("Role", "Other outcome")
    assert dataset_model.prepared.roles["chol"] is Role.OUTCOME
    assert not driver.find_action("Save prepared table…").isEnabled()


def test_raw_workbook_is_coded_combined_and_saved(driver, tmp_path):
    driver.open_file(get_samples_directory() / "synthetic-cohort-raw.xlsx")
    driver.trigger_action("Clinical coding…")
    driver.click_button("Code")
    driver.trigger_action("Combine outcomes…")
    driver.select_item("Classes", "The thesis’s 4")
    driver.click_button("Combine")
    driver.stub_file_dialogs(tmp_path / "coded.arff")
    driver.trigger_action("Save prepared table…")
    saved, coded = map(
        read_table, (tmp_path / "coded.arff", get_samples_directory() / "synthetic-cohort.arff")
    )
    assert saved.column_names == (*coded.column_names[:13], "EVENTS")
    assert [*map(get_cell_values, saved.columns[:13])] == [
        *map(get_cell_values, coded.columns[:13])
    ]


def test_rereading_file_preserves_data_config(driver, panel, tmp_path):
    driver.open_file(shutil.copy(CASES_DIRECTORY / "12-na-category.csv", tmp_path))
    dataset_model = driver.workspace.dataset_model
    assert "comma-separated" in panel.read_options_label.text()
    select_attribute(driver, panel, "ldl")
    driver.click_button("Remove")
    assert "NA" not in dataset_model.prepared.table["antiplatelet"].levels
    driver.click_button("Change how the file was read")
    driver.type_text("Counts as missing", "?")
    driver.click_button("Read again")
    assert "NA" in dataset_model.prepared.table["antiplatelet"].levels
    assert dataset_model.data_config.remove == ("ldl",)


def test_baseline_table_is_copied_as_text_and_html(driver, panel, export_file):
    driver.open_file(export_file)
    panel.page_tabs.setCurrentIndex(2)
    driver.qtbot.waitUntil(lambda: panel.cohort_view.is_complete)
    driver.export_item("Copy from this page", "Baseline characteristics")
    copied = QGuiApplication.clipboard().mimeData()
    assert copied.text().startswith("Characteristic\tAll (n = 60)")
    assert "<table" in copied.html()
    assert "&lt;b&gt;grade" in copied.html()


def test_parse_number_list_handles_separators_and_rejects_ambiguity():
    assert parse_number_list("50, 60 70") == parse_number_list("50,60,70") == (50, 60, 70)
    assert parse_number_list("4,2; 5,5") == parse_number_list("4.2,5.5") == (4.2, 5.5)
    with pytest.raises(UserError, match="one number or two"):
        parse_number_list("50,60")
