"""The Export menu's calculator."""

import pytest

import cardiorules


@pytest.mark.parametrize("method", ["logistic", "thesis"])
def test_calculator_is_saved_or_disabled_with_reason(driver, cohort_file, tmp_path, method):
    result = cardiorules.mine(cohort_file, method=method, test="split")
    driver.open_file(cohort_file)
    driver.workspace.history.add_result(result)
    driver.wait_until_idle()
    action = driver.find_action("Save calculator…")
    if method == "thesis":
        assert not action.isEnabled() and "A calculator needs" in action.toolTip()
        return
    driver.stub_file_dialogs(tmp_path / "actual.html")
    driver.trigger_action("Save calculator…")
    expected = cardiorules.save_calculator(result, tmp_path / "expected.html")
    assert (tmp_path / "actual.html").read_bytes() == expected.read_bytes()
