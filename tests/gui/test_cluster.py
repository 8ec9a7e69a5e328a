"""A study started from the window runs on the cluster that its dialog names."""

from distributed import LocalCluster

import cardiorules
from tests.dask_cluster import LOOPBACK_OPTIONS


def test_study_runs_on_the_named_cluster(driver, cohort_file):
    with LocalCluster(n_workers=1, processes=False, **LOOPBACK_OPTIONS) as local:
        driver.open_file(cohort_file)
        driver.trigger_action("Use a cluster…")
        driver.type_text("Scheduler address", local.scheduler_address, driver.get_dialog())
        driver.click_button("OK", driver.get_dialog())
        driver.click_button("Start")
        assert local.workers[0].state.executed_count > 1
    expected = cardiorules.mine(cohort_file).runs[0].predictions.probabilities
    assert driver.result.runs[0].predictions.probabilities.tolist() == expected.tolist()
