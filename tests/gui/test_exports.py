"""Hidden workbook rows in the window."""

from tests.io.helpers import CASES_DIRECTORY


def test_one_click_excludes_hidden_rows(driver):
    driver.open_file(CASES_DIRECTORY / "exports" / "filtered-rows.xlsx")
    driver.click_button("Leave them out")
    assert len(driver.workspace.dataset_model.prepared.data) == 40
    driver.click_button("Include them")
    assert len(driver.workspace.dataset_model.prepared.data) == 60
