"""The documented Python interface: signatures, docstrings and the views of a result."""

import inspect

import numpy as np
import pytest

import cardiorules
from cardiorules.data.source import ReadOptions
from cardiorules.study.config import OPTION_NAMES, get_field_names
from tests.synthetic import make_patients

PATIENTS = make_patients()
CALLABLES = [name for name in cardiorules.__all__ if name != "UserError"]


@pytest.mark.parametrize("name", CALLABLES)
def test_docstring_has_an_entry_for_every_parameter(name):
    public = getattr(cardiorules, name)
    docstring = inspect.getdoc(public)
    parameters = inspect.signature(public).parameters.values()
    assert [p.name for p in parameters if f"\n{p.name} : " not in docstring] == []
    assert all(p.annotation is not p.empty and p.kind is not p.VAR_KEYWORD for p in parameters)


def test_mine_signature_names_every_option():
    expected = {*OPTION_NAMES, *get_field_names(ReadOptions)}
    assert expected <= inspect.signature(cardiorules.mine).parameters.keys()


def test_frames_match_the_json():
    result = cardiorules.mine(PATIENTS, method="thesis", at_least={"support": 0.02})
    (run,) = cardiorules.to_json(result)["runs"]
    assert result.rules.index.tolist() == [rule["number"] for rule in run["rules"]]
    assert result.rules["train_lift"].tolist() == [rule["train"]["lift"] for rule in run["rules"]]
    assert result.rules["train_odds_ratio"].dtype == float
    assert result.metrics.loc["auc"].to_dict() == run["scores"]["auc"]
    assert result.summary().splitlines()[0] == cardiorules.to_json(result)["sentence"]


def test_metrics_of_several_runs_are_mean_and_sd():
    result = cardiorules.mine(PATIENTS, method="c45", runs=3)
    values = [run["accuracy"] for run in cardiorules.to_json(result)["runs"]]
    expected = [np.mean(values), np.std(values, ddof=1)]
    assert result.metrics.loc["accuracy"].tolist() == pytest.approx(expected)


def test_frames_are_empty_without_predictions_or_rules():
    result = cardiorules.mine(PATIENTS, method="apriori", min_support=0.9)
    assert result.metrics.empty and result.rules.empty
    assert "No rule for event" in result._repr_html_()


def test_notebook_view_escapes_column_names():
    result = cardiorules.mine(PATIENTS.rename(columns={"smoker": "<b>smoker"}))
    assert "&lt;b&gt;smoker" in result._repr_html_()
    assert "<b>" not in result._repr_html_()


def test_comparison_and_sweep_have_a_row_for_each_study():
    comparison = cardiorules.compare(PATIENTS, ["thesis", "c45"], runs=2)
    assert repr(comparison) == "<Comparison: Thesis tree, C4.5 (J48)>"
    assert comparison.metrics["auc"]["c45"] == comparison.results["c45"].metrics["value"]["auc"]
    assert comparison.rules.index.unique(0).tolist() == ["thesis", "c45"]
    sweep = cardiorules.sweep_costs(PATIENTS, [1, 5])
    assert sweep.metrics["sensitivity"].is_monotonic_increasing
    assert "false alarm" in sweep.summary()
