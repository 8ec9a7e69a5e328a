"""Comparators, subgroups and external validation in the window."""

import shutil

import pytest

import cardiorules
from cardiorules_app.gui.dialogs.pairing import PairingDialog
from tests.shared_data import get_shared_path


def test_ten_year_score_is_compared_with_two_equations_by_sex(driver, tmp_path):
    driver.open_file(shutil.copy(get_shared_path("data/survival/framingham_lipids.csv"), tmp_path))
    driver.click_button("1 is the event")
    driver.select_item("Method", "Risk score")
    driver.click_button("Subgroups and comparators…")
    dialog = driver.get_dialog()
    driver.click_button("age", dialog)
    for index, title in ((2, "Framingham 2008"), (5, "SCORE2")):
        dialog.tabs.setCurrentIndex(index)
        driver.click_button(f"Compare with {title}", dialog)
    driver.select_item("Risk region", "high", dialog)
    driver.click_button("OK", dialog)
    driver.click_button("Start")

    assert driver.result.cohort.outcome.horizon == 3650
    first, second, *_ = driver.open_page("Comparators").page.blocks
    assert "Framingham 2008: C-index" in first and "SCORE2, high risk region" in second
    table = driver.open_page("Subgroups").page.blocks[0]
    assert [row[0] for row in table.iter_rows()] == ["sex: female", "sex: male"]


@pytest.mark.filterwarnings("ignore:.*is paired with")
def test_saved_model_is_validated_and_recalibrated_without_its_data(driver, tmp_path):
    study = cardiorules.mine(get_shared_path("data/cardiac/cleveland.arff"), repeats=1)
    model_path = cardiorules.save_model(study, tmp_path / "cleveland.json")
    hungarian_path = get_shared_path("data/cardiac/hungarian.arff")
    driver.stub_file_dialogs(model_path)
    driver.trigger_action("Open model…")
    driver.stub_file_dialogs(hungarian_path)
    driver.click_button("Validate on a file…")
    dialog = driver.get_dialog()
    assert len(dialog.validation.cohort) == 294

    driver.stub_file_dialogs(copy_path := tmp_path / "hungarian.json")
    driver.click_button("Save recalibrated model…", dialog)
    risks = cardiorules.predict(copy_path, hungarian_path, [("cp", "chest_pain")]).risk
    assert risks.mean() == pytest.approx(106 / 294)

    driver.select_item("Outcome", "sex", dialog)
    assert dialog.validation is None and "Name the event" in dialog.status_label.text()
    driver.select_item("Outcome", "As in the study", dialog)
    driver.click_button("Pair columns…", dialog)
    pairing_dialog = dialog.findChild(PairingDialog)
    driver.select_item("Column for cp", "None", pairing_dialog)
    driver.click_button("OK", pairing_dialog)
    assert "missing in 100%" in " ".join(notice.text for notice in dialog.validation.notices)
