"""The sheet of questions before the first study."""

from pathlib import Path

from tests.shared_data import get_shared_path

CASES = Path(__file__).parents[1] / "cases" / "studies"


def test_safe_answer_is_preselected_and_remembered(driver):
    driver.open_file(CASES / "discharge-drug.csv")
    driver.click_button("Start")
    driver.click_button("Start", driver.get_dialog())
    first_result = driver.result
    assert first_result.config.data.remove == ("statin_at_discharge",)

    driver.open_file(CASES / "discharge-drug.csv")
    driver.click_button("Start")
    assert driver.result is not first_result
    assert driver.result.config.data == first_result.config.data


def test_sheet_follows_the_chosen_outcome_and_removes_a_block(driver):
    driver.open_file(get_shared_path("data/published/frmgham2.csv"))
    driver.click_button("Start")
    dialog = driver.get_dialog()
    question = driver.workspace.dataset_model.prepared.questions[0]
    driver.select_item(question.text, "Predict ANYCHD", dialog)
    driver.click_button("Also known only afterwards: from", dialog)
    driver.select_item("First column", "HDLC", dialog)
    driver.click_button("Start", dialog)
    predictors = driver.result.cohort.predictors.column_names
    assert driver.result.cohort.outcome.name == "ANYCHD"
    assert "AGE" in predictors
    assert not {"PERIOD", "HDLC", "LDLC"} & set(predictors)
    rows = driver.result.prepared.row_indices
    assert (
        "PREVCHD" not in predictors or not driver.result.prepared.data["PREVCHD"].codes[rows].any()
    )
