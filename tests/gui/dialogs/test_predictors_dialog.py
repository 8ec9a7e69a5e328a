"""Choosing reference labels, steps and curves in the window."""

import shutil

from cardiorules.resources import get_samples_directory


def test_the_dialog_sets_the_terms_of_a_regression(driver, tmp_path):
    driver.open_file(shutil.copy(get_samples_directory() / "cleveland.arff", tmp_path))
    driver.select_item("Method", "Logistic regression")
    driver.click_button("References, steps and curves…")
    dialog = driver.get_dialog()
    driver.type_text("Step of Age", "ten", dialog)
    driver.click_button("OK", dialog)
    assert "must be a number above 0" in dialog.error_label.text()
    driver.type_text("Step of Age", "10", dialog)
    driver.select_item("Reference of Sex", "male", dialog)
    driver.click_button("Curve Cholesterol", dialog)
    driver.click_button("OK", dialog)
    driver.click_button("Start")
    model = driver.result.runs[0].model
    assert {"Age per 10", "Sex = female"} <= {row.term for row in model.coefficients}
    assert list(model.table.curves) == ["Cholesterol"]
    assert driver.open_page("Odds ratios").is_complete
