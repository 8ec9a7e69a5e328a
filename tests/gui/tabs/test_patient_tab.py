import math

import pandas as pd
import pytest

import cardiorules
from cardiorules.reporting.text.formatting import format_percent
from cardiorules.resources import get_samples_directory
from tests.synthetic import make_patients


@pytest.fixture
def model_file(tmp_path):
    return cardiorules.save_model(cardiorules.mine(make_patients(1500)), tmp_path / "model.json")


def test_saved_model_prediction_updates_on_input(driver, model_file):
    driver.open_file(model_file)
    prediction_view = driver.workspace.patient_tab.prediction_view
    assert prediction_view.isVisible()
    assert prediction_view.risk_label.text() == "–"

    driver.select_item("smoker", "yes")
    assert "age is unknown, and decides the result" in prediction_view.warnings_label.text()
    driver.type_text("age", "70")
    driver.type_text("cholesterol", "5.2")
    patient = make_patients(1).assign(age=70, smoker="yes", cholesterol=5.2, sbp=None, pain=None)
    risk = cardiorules.predict(model_file, patient)["risk"][0]
    assert (prediction_view.risk_label.text(), prediction_view.icon_array.filled_count) == (
        format_percent(risk),
        round(100 * risk),
    )
    assert "smoker = yes" in prediction_view.reasons_label.text()
    assert "training patients" in prediction_view.basis_label.text()

    driver.type_text("age", "107")
    assert "not trained on age = 107" in prediction_view.warnings_label.text()
    driver.type_text("age", "old")
    assert (prediction_view.risk_label.text(), prediction_view.warnings_label.text()) == (
        "–",
        "age: “old” is not a number.",
    )


def test_patient_tab_tracks_current_result(driver, cohort_file):
    driver.open_file(cohort_file)
    tab = driver.workspace.patient_tab
    for method in ("Risk score", "Association rules: Apriori"):
        driver.trigger_action("Data Mining")
        driver.select_item("Method", method)
        driver.click_button("Start")
        driver.trigger_action("Patient")
        if tab.form.isVisible():
            driver.select_item("smoker", "yes")
            assert "Total: " in tab.prediction_view.reasons_label.text()
    assert tab.model_label.text().startswith("Risk score")
    assert not tab.form.isVisible()
    assert "gives no risk" in tab.placeholder_label.text()


def test_comparison_offers_studies_and_verdict_states_direction(driver, cohort_file):
    driver.open_file(cohort_file)
    driver.click_button("Compare criteria")
    driver.trigger_action("Patient")
    driver.click_button("Gini gain")
    assert driver.result.config.model.criterion == "gini"
    driver.select_item("smoker", "yes")
    driver.type_text("age", "75")
    driver.type_text("cholesterol", "7")
    assert (
        "holds on unseen patients (higher risk)"
        in driver.workspace.patient_tab.prediction_view.reasons_label.text()
    )


def test_regression_reasons_are_ratios_against_the_average_patient(driver, tmp_path):
    frame = make_patients(400)[["age", "smoker", "event"]]
    result = cardiorules.mine(frame, method="logistic", test="training")
    driver.open_file(cardiorules.save_model(result, tmp_path / "model.json"))
    driver.type_text("age", "75")
    slope = result.coefficients.loc["age", "estimate"]
    ratio = math.exp(slope * (75 - frame["age"].mean()))
    reasons = driver.workspace.patient_tab.prediction_view.reasons_label.text()
    assert reasons.splitlines()[1:] == [f"age: odds × {ratio:.2g}"]


def test_coded_attribute_items_show_ranges(driver):
    driver.open_file(get_samples_directory() / "synthetic-cohort.arff")
    driver.click_button("Start")
    driver.trigger_action("Patient")
    driver.select_item("AGE", "4 (> 70 years)")
    assert driver.workspace.patient_tab.form.values["AGE"] == "4"


def test_file_predictions_match_python_api(driver, model_file, tmp_path, monkeypatch):
    source, target = tmp_path / "new.csv", tmp_path / "predictions.csv"
    make_patients(50, seed=4).to_csv(source, index=False)
    driver.open_file(model_file)
    driver.stub_file_dialogs(source)
    monkeypatch.setattr("cardiorules_app.gui.tabs.patient.tab.choose_save_path", lambda *_: target)
    driver.click_button("Predict a file…")
    written, expected = pd.read_csv(target), cardiorules.predict(model_file, source)
    assert written["risk"].tolist() == pytest.approx(expected["risk"].tolist())
    assert written["class"].tolist() == expected["class"].tolist()


def test_corrupt_model_file_keeps_previous_model(driver, model_file):
    driver.open_file(model_file)
    model_file.write_text("{")
    driver.open_file(model_file)
    assert "not a CardioRules model" in driver.message
    assert driver.workspace.patient_tab.form.isVisible()
