"""End-to-end tests of the thesis method, and agreement of the GUI, CLI and Python API."""

import json
import subprocess
import sys

import pytest

import cardiorules
from cardiorules.models.tree.pruning import PRUNING_METHODS
from tests.gui.driver import read_table_columns

OPTIONS = {
    "method": "thesis",
    "criterion": "gini",
    "pruning": "laplace",
    "train_percent": 60,
    "remove": ["sbp"],
    "at_least": {"support": 0.02},
}
ARGUMENTS = (
    "--method thesis --criterion gini --pruning laplace --train-percent 60 --remove sbp "
    "--at-least support=0.02 --json"
)


def run_cli(*arguments):
    script = "from cardiorules_app.main import main; main()"
    process = subprocess.run(
        [sys.executable, "-c", script, *map(str, arguments)], capture_output=True, check=True
    )
    return json.loads(process.stdout)


def read_totals(driver):
    """Return the displayed correct, incorrect and unclassified counts."""
    columns = read_table_columns(driver.overview.accuracy_views[0])
    return [int(columns[name][0]) for name in ("Correct", "Incorrect", "Unclassified")]


def test_gui_cli_and_api_results_match(driver, cohort_file, tmp_path):
    original = cohort_file.read_bytes()
    driver.open_file(cohort_file)
    attributes = driver.workspace.mining_tab.data_panel.attribute_view
    driver.click_row(attributes.grid, read_table_columns(attributes)["Name"].index("sbp"))
    driver.click_button("Remove")
    driver.select_item("Method", "Thesis")
    driver.select_item("Splitting criterion", "Gini")
    driver.select_item("Pruning", PRUNING_METHODS["laplace"].title)
    driver.type_text("Training percentage", "60")
    driver.type_text("Least Support", "0.02")
    driver.click_button("Start")

    api_result = cardiorules.mine(cohort_file, **OPTIONS, runs=10)
    log_directory = tmp_path / "from the command"
    cli_result = run_cli(
        "mine", cohort_file, *ARGUMENTS.split(), "--runs", 10, "--log-dir", log_directory
    )
    predictions, run = api_result.runs[0].predictions, cli_result["runs"][0]
    expected = [predictions.correct, predictions.incorrect, predictions.unclassified]
    assert (
        read_totals(driver) == expected == [run["correct"], run["incorrect"], run["unclassified"]]
    )
    assert sum(expected) == 120 and predictions.unclassified > 0
    confusion = read_table_columns(driver.overview.accuracy_views[1])
    assert [[int(n) for n in confusion[f"Truly {c}"]] for c in ("no", "yes")] == (
        predictions.confusion_matrix.T.tolist()
    )

    driver.click_button("All columns", driver.overview.rule_table_view)
    rule_indices = api_result.runs[0].rules.filtered_indices
    for tab, partition in enumerate(("train", "test")):
        driver.overview.partition_tabs.setCurrentIndex(tab)
        rules = read_table_columns(driver.overview.rule_table_view)
        assert rules["Rule"] == [str(index + 1) for index in rule_indices]
        assert not any("sbp" in text for text in rules["If"])
        assert all(r["text"].startswith(t) for r, t in zip(run["rules"], rules["If"], strict=True))
        support = pytest.approx([float(text) for text in rules["Support"]], abs=5.1e-5)
        assert (
            getattr(api_result.runs[0].rules, partition).measures["support"][rule_indices].tolist()
            == support
        )
        assert [rule[partition]["support"] for rule in run["rules"]] == support

    driver.click_button("Save to Log")
    (log,) = tmp_path.glob("*.log")
    assert str(log) in driver.message
    assert driver.workspace.result_tab.headline_label.text() in " ".join(
        log.read_text("utf-8").split()
    )

    driver.trigger_action("Data Mining")
    driver.click_button("Run 10 times")
    assert len(list(tmp_path.glob("*-run??.log"))) == 10
    assert len(list(tmp_path.glob("*-summary.log"))) == 1
    assert log.exists() and str(tmp_path) in driver.message
    correct = [run_result.predictions.correct for run_result in api_result.runs]
    assert correct == [run_result["correct"] for run_result in cli_result["runs"]]
    driver.workspace.result_tab.show_page("Overview")
    assert read_totals(driver)[0] == correct[0]
    driver.click_button("Best run")
    assert read_totals(driver)[0] == max(correct)
    driver.select_item("Run", "Run 7")
    assert read_totals(driver)[0] == correct[6]
    assert cohort_file.read_bytes() == original


def test_contact_lenses_example_gives_expected_counts(driver, lenses_file):
    driver.open_file(lenses_file)
    driver.select_item("Method", "Thesis")
    driver.select_item("Testing method", "Training set")
    driver.click_button("Start")
    assert read_totals(driver) == [24, 0, 0]
    assert len(read_table_columns(driver.overview.rule_table_view)["Rule"]) == 9

    driver.trigger_action("Data Mining")
    driver.type_text("Least Support", "0.1")
    driver.click_button("Start")
    assert read_totals(driver) == [15, 0, 9]
    assert read_table_columns(driver.overview.rule_table_view)["Rule"] == ["1", "6"]


def test_log_replay_restores_data_options_and_results(driver, cohort_file, lenses_file):
    driver.open_file(cohort_file)
    driver.select_item("Method", "C4.5")
    driver.click_button("More options")
    driver.type_text("Random seed", "5")
    driver.click_button("Start")
    before = read_totals(driver)
    driver.click_button("Save to Log")
    (log,) = cohort_file.parent.glob("*.log")
    driver.open_file(lenses_file)
    driver.trigger_action("Default settings")

    moved = cohort_file.rename(cohort_file.with_name("renamed.csv"))
    driver.stub_file_dialogs(log)
    driver.trigger_action("Replay a log…")
    assert "cohort.csv" in driver.message
    driver.stub_file_dialogs(moved)
    driver.click_button("Choose the data file…")
    assert "same numbers" in driver.message
    assert read_totals(driver) == before
    options = driver.workspace.settings_model.options
    assert (driver.workspace.dataset_model.path, options["method"], options["seed"]) == (
        moved,
        "c45",
        5,
    )
