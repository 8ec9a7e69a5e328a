"""A new criterion, measure, method or validation scheme reaches every front end."""

import csv
import json
import subprocess
import sys
from pathlib import Path

from cardiorules.resources import SAMPLES

TITLES = ("Evenness", "Jaccard", "Decision stump")


def run_extended_program(*arguments):
    command = [sys.executable, "-X", "utf8", "-m", "tests.additions", *arguments]
    return subprocess.check_output(command, cwd=Path(__file__).parents[1], encoding="utf-8")


def test_added_criterion_measure_and_method_appear_in_log_and_report(tmp_path):
    options = ["--method", "stump", "--criterion", "evenness", "--at-least", "jaccard=0.1"]
    log = run_extended_program(
        "mine", SAMPLES[0].path, *options, "--report", tmp_path / "report.html"
    )
    report = (tmp_path / "report.html").read_text("utf-8")
    assert "2 rules for" in log
    assert all(title in text for title in TITLES for text in (log, report))


def test_window_offers_the_additions():
    window_texts = run_extended_program()
    expected = (*TITLES, "Linear probability model", "Latest patients")
    assert [title for title in expected if title not in window_texts] == []


def test_added_model_without_rules_runs_logs_saves_and_predicts(tmp_path):
    data, model = SAMPLES[0].path, tmp_path / "model.json"
    options = ["--method", "linear", "--test", "temporal", "--log-dir", tmp_path]
    output = run_extended_program("mine", data, *options, "--save-model", model, "--json")
    (run,) = json.loads(output)["runs"]
    assert (run["training_rows"], run["test_rows"], run["rules"]) == (202, 101, [])
    assert run["auc"] > 0.75
    assert run["coefficients"][0]["term"] == "(intercept)"

    (log,) = tmp_path.glob("*.log")
    assert "(intercept)" in log.read_text("utf-8")
    assert "(intercept)" in run_extended_program("replay", log)

    rows = list(csv.DictReader(run_extended_program("predict", model, data).splitlines()))
    flagged_count = sum(row["class"] == "yes" for row in rows[202:])
    assert len(rows) == 303
    assert flagged_count == sum(run["confusion"]["predicted_by_true"][1])
