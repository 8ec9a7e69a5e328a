import pandas as pd
import pytest

from cardiorules_app.gui.widgets.chart_view import ChartCanvas
from tests.study.test_time_to_event import make_frame


@pytest.fixture
def open_frame(driver, tmp_path):
    def open_frame(frame):
        frame.to_csv(tmp_path / "cohort.csv", index=False)
        driver.open_file(tmp_path / "cohort.csv")
        return driver.workspace.mining_tab.study_panel.follow_up_form

    return open_frame


def get_outcome(driver):
    return driver.workspace.settings_model.dataset_model.prepared.cohort.outcome


def test_detected_follow_up_is_shown_and_can_be_changed(driver, open_frame):
    form = open_frame(make_frame())
    assert (form.time_combo.value, form.unit_combo.value) == ("followup_days", "days")
    assert form.horizon_combo.value == get_outcome(driver).horizon
    driver.select_item("Horizon", "2 years")
    assert get_outcome(driver).horizon == driver.workspace.settings_model.options["horizon"] == 730
    driver.select_item("Time unit", "hours")
    assert form.horizon_combo.currentText() == "730 hours"
    driver.select_item("Follow-up time", "None")
    assert not hasattr(get_outcome(driver), "times") and not form.horizon_combo.isVisible()


def test_horizon_dialog_rejects_a_time_beyond_the_follow_up(driver, open_frame):
    form = open_frame(make_frame())
    driver.select_item("Horizon", "Other")
    dialog = driver.get_dialog()
    for text, message in (("soon", "number above 0"), ("9000", "beyond the follow-up")):
        driver.type_text("Horizon", text, dialog)
        driver.click_button("Set the horizon", dialog)
        assert message in dialog.error_label.text()
    driver.type_text("Horizon", "500", dialog)
    driver.click_button("Set the horizon", dialog)
    assert form.horizon_combo.currentText() == "500 days"


def test_competing_event_can_be_changed_and_become_the_event(driver, open_frame):
    form = open_frame(make_frame(competing_rate=1 / 3000))
    driver.select_item("Event", "1")
    assert form.competing_combo.value == "2"
    driver.select_item("Competing event", "None")
    assert get_outcome(driver).follow_up.competing_name is None
    driver.select_item("Competing event", "event = 2")
    driver.select_item("Event", "2")
    assert get_outcome(driver).follow_up.competing_name == "event = 1"


def test_time_is_made_from_two_dates(driver, open_frame):
    frame = make_frame(200)
    days = frame.pop("followup_days")
    frame.insert(0, "enrolled", pd.Timestamp("2015-01-01") + pd.to_timedelta(frame.index, "D"))
    frame.insert(1, "last_seen", frame.enrolled + pd.to_timedelta(days, "D"))
    form = open_frame(frame)
    driver.select_item("Follow-up time", "Between dates")
    driver.click_button("Use these dates", driver.get_dialog())
    assert form.time_combo.currentText() == "enrolled to last_seen"
    assert get_outcome(driver).times.tolist() == days.tolist()


def test_attribute_and_patient_have_curves_over_time(driver, open_frame):
    open_frame(make_frame(300))
    assert driver.find_widget(ChartCanvas, "event = 1 by age")
    driver.select_item("Chart", "Counts")
    assert driver.find_widget(ChartCanvas, "age")
    driver.click_button("Start")
    driver.window.tabs.setCurrentIndex(2)
    driver.wait_until_idle()
    view = driver.workspace.patient_tab.prediction_view
    assert not view.curve_view.isVisible()
    assert "C-index 0." in driver.workspace.patient_tab.model_label.text()
    driver.select_item("smoker", "yes")
    chart = driver.find_widget(ChartCanvas, "Risk over time").chart
    assert f"{view.risk_label.text()} within" in chart.note
