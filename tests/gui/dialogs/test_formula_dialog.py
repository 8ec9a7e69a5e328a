"""Computing and labelling columns in the window."""

import numpy as np

import cardiorules


def test_ready_made_column_is_previewed_and_added(driver, cohort_file):
    driver.open_file(cohort_file)
    driver.trigger_action("Compute a column…")
    dialog = driver.get_dialog()
    driver.type_text("Formula", "sbp / agee")
    assert "Did you mean “age”" in dialog.preview_label.text()
    driver.select_item("Ready-made", "Non-HDL cholesterol")
    driver.select_item("Total cholesterol", "sbp")
    driver.select_item("HDL", "age")
    assert dialog.formula_edit.text() == "sbp - age"
    assert dialog.preview_label.text().startswith("First rows: ")
    driver.click_button("Compute")

    prepared = driver.workspace.dataset_model.prepared
    sbp, age, computed = (prepared.table[name].to_numbers() for name in ("sbp", "age", "non-HDL"))
    np.testing.assert_array_equal(computed, sbp - age)
    assert prepared.data_config.class_ == "event"


def test_labels_typed_in_the_dialog_appear_in_the_rules(driver, cohort_file):
    driver.open_file(cohort_file)
    driver.trigger_action("Labels and unit…")
    driver.select_item("Attribute", "smoker")
    driver.type_text("Label", "Tobacco")
    driver.type_text("Value yes", "current")
    driver.click_button("Apply")
    driver.select_item("Method", "C4.5")
    driver.click_button("Start")
    assert "Tobacco = current" in cardiorules.to_text(driver.result)
