import subprocess
import sys

import numpy as np
import pytest

import cardiorules
from cardiorules import UserError
from cardiorules.errors import Cancelled
from cardiorules.progress import Progress
from cardiorules.study.patient_rows import PatientRows
from cardiorules.study.rule_analysis import Recurrence, find_contrasts, rank_factors
from cardiorules.study.runner import run_study
from cardiorules.study.validation import build_config
from tests.fitting import get_train_mask
from tests.io.helpers import CASES_DIRECTORY
from tests.rules.test_measures import mine_contact_lenses
from tests.synthetic import make_patients

DATA = cardiorules.load(make_patients(300, missing_rate=0.05))


@pytest.mark.parametrize(
    "options",
    [
        *({"method": m} for m in ("compact", "score", "thesis", "c45", "forest", "apriori")),
        {"method": "c45", "select": "forward", "miss_cost": 3},
        {"method": "thesis", "select": "relief", "undersample": 1},
        {"method": "thesis", "steps": [{"fill": "*"}, {"bands": "age", "by": "mdl"}]},
    ],
    ids=str,
)
def test_fitted_model_is_independent_of_test_rows(options):
    frame, options = make_patients(300, missing_rate=0.05), {**options, "test": "split"}
    result = cardiorules.mine(frame, **options)
    before = result.runs[0]
    is_test = ~get_train_mask(result, before)
    other = make_patients(300, seed=1, missing_rate=0.3)
    other[["age", "cholesterol", "sbp"]] += 0.25
    frame.iloc[is_test, :-1] = other.iloc[is_test, :-1]
    after = cardiorules.mine(frame, **options).runs[0]
    assert len(before.rules) > 1
    assert list(after.model.rules) == list(before.model.rules)
    assert after.threshold == before.threshold
    assert (after.rules.train.covered_weights == before.rules.train.covered_weights).all()
    assert (after.rules.test.covered_weights != before.rules.test.covered_weights).any()


def test_repeated_runs_equal_single_runs_with_same_seeds():
    result = cardiorules.mine(DATA, runs=4, seed=5)
    single_runs = [cardiorules.mine(DATA, test="split", seed=seed).runs[0] for seed in range(5, 9)]
    assert [run.scores for run in result.runs] == [run.scores for run in single_runs]
    accuracies = [run.predictions.accuracy for run in single_runs]
    assert result.summarize_metric("accuracy") == pytest.approx(
        (np.mean(accuracies), np.std(accuracies, ddof=1))
    )
    assert result.best_run.number == np.argmax(accuracies) + 1


def test_final_tree_rules_match_test_predictions():
    result = cardiorules.mine(DATA, method="thesis")
    run = result.runs[0]
    test_rows = PatientRows.from_run(result, run, test=True)
    assert (len(test_rows.table), run.final.train_row_count) == (90, 210)
    for index in range(len(run.rules)):
        row_indices = test_rows.select_by_rule(index)
        assert len(row_indices) == run.rules.test.covered_weights[index]
        assert (run.predictions.predicted[row_indices] == run.rules[index].consequent).all()
        assert all(test_rows.find_matching_rules(row) == (index,) for row in row_indices)


def test_cross_validation_tests_each_row_once_and_refits():
    run = cardiorules.mine(DATA, method="c45", test="cv", folds=5).runs[0]
    resubstitution_run = cardiorules.mine(DATA, method="c45", test="training").runs[0]
    assert [(fold.train_row_count, fold.test_row_count) for fold in run.folds] == [(240, 60)] * 5
    assert list(run.model.rules) == list(resubstitution_run.model.rules)
    assert (run.rules.test, run.rules.test_result) == (None, None)
    assert run.predictions.correct < resubstitution_run.predictions.correct
    recurrence = Recurrence(run.folds)
    assert recurrence.factor_counts["age"] == 5
    assert recurrence.count_recurrences(run.final).max() >= 3


@pytest.mark.parametrize("method", ["compact", "score"])
def test_predicted_class_follows_threshold(method):
    options = {"method": method, "test": "split"}
    result = cardiorules.mine(DATA, **options)
    run = result.runs[0]
    assert run.threshold == pytest.approx(
        result.cohort.outcome.codes[get_train_mask(result, run)].mean()
    )
    moved = result.with_threshold(0.6)
    costly = cardiorules.mine(DATA, **options, miss_cost=9).runs[0]
    assert (moved.threshold_moved, result.threshold_moved, costly.threshold) == (True, False, 0.1)
    assert moved.runs[0].scores == cardiorules.mine(DATA, **options, threshold=0.6).runs[0].scores
    for checked_run in (run, moved.runs[0], costly):
        assert (
            checked_run.predictions.predicted
            == (checked_run.predictions.probabilities[:, 1] >= checked_run.threshold)
        ).all()


@pytest.mark.parametrize("method", ["compact", "c45"])
def test_cost_matrix_rows_are_true_classes(method):
    def compute_sensitivity(**options):
        return cardiorules.mine(DATA, method=method, **options).runs[0].scores["sensitivity"].value

    assert compute_sensitivity(costs=[[0, 1], [8, 0]]) == compute_sensitivity(miss_cost=8)
    assert (
        compute_sensitivity(costs=[[0, 1], [8, 0]])
        > compute_sensitivity(costs=[[0, 8], [1, 0]]) + 0.3
    )


def test_test_file_is_matched_by_name_and_label(tmp_path):
    other = make_patients(100, seed=2)
    other.to_csv(tmp_path / "plain.csv", index=False)
    other = other.iloc[:, ::-1].rename(columns=str.upper)
    other.assign(SMOKER=other.SMOKER.str.upper()).to_csv(tmp_path / "odd.csv", index=False)
    expected, actual = (
        cardiorules.mine(DATA, test_file=tmp_path / n) for n in ("plain.csv", "odd.csv")
    )
    assert (actual.runs[0].final.train_row_count, actual.runs[0].test_row_count) == (300, 100)
    assert actual.runs[0].scores == expected.runs[0].scores


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"method": "oak"}, "Choose from compact"),
        ({"method": "c45", "criterion": "gini"}, "criterion does not apply"),
        ({"method": "thesis", "pruning_confidence": 0.1}, "does not apply"),
        ({"method": "apriori", "miss_cost": 2}, "makes no predictions"),
        ({"method": "c45", "miss_cost": 4, "threshold": 0.2}, "MetaCost"),
        ({"test": "training", "runs": 10}, "same rows"),
        ({"folds": 5, "test": "split"}, "Only cross-validation"),
        ({"test": "cv", "folds": 301}, "Use fewer folds"),
        ({"test": "file"}, "Choose the test file"),
        ({"train_percent": 100}, "above 0 and below 100"),
        ({"runs": 2.5}, "whole number"),
        ({"threshold": float("nan")}, "must be a number"),
        ({"at_least": {"suport": 0.1}}, "no measure named"),
        ({"only_class": "maybe"}, "no value “maybe”"),
        ({"costs": [[0, 1, 1], [1, 0, 1]]}, "square"),
        ({"class_": "pain", "miss_cost": 2}, "is the event"),
        ({"criteria": "gini"}, "Did you mean criterion"),
        ({"method": "svm", "only_class": "yes"}, "has no rules"),
        ({"test_file": DATA}, "takes a file’s path"),
    ],
)
def test_mine_rejects_invalid_option(options, message):
    with pytest.raises(UserError, match=message):
        cardiorules.mine(DATA, **options)


def test_progress_is_monotonic_and_cancel_raises():
    fractions = []
    run_study(DATA, build_config(runs=6), Progress(lambda fraction, _: fractions.append(fraction)))
    assert fractions == sorted(fractions)
    assert fractions[-1] > 0.99
    progress = Progress(lambda fraction, _: fraction > 0.2 and progress.cancel())
    with pytest.raises(Cancelled):
        run_study(DATA, build_config(runs=50), progress)


def test_compare_uses_same_splits_and_reports_ties():
    comparison = cardiorules.compare(DATA, method="thesis")
    gain, chi = (comparison.results[name] for name in ("information-gain", "chi-squared"))
    assert (len(comparison.results), len(gain.runs)) == (5, 10)
    assert (gain.get_metric_values("accuracy") == chi.get_metric_values("accuracy")).all()
    assert len(comparison.rank_contenders().within_noise) == 4


def test_compare_detects_significantly_better_method():
    comparison = cardiorules.compare(make_patients(2000), methods=["thesis", "compact"])
    ranking = comparison.rank_contenders()
    assert (ranking.metric, ranking.best, ranking.within_noise) == ("auc", "compact", ())
    with pytest.raises(UserError, match="does not apply"):
        cardiorules.compare(DATA, methods=["thesis", "c45"], min_support=0.1)


def test_factors_and_contrasts_match_contact_lenses():
    run = mine_contact_lenses()
    factors = [(f.name, f.depth, f.row_count) for f in rank_factors(run.final)]
    assert factors == [
        *(("tear-prod-rate", 1, 24), ("astigmatism", 2, 12)),
        *(("age", 3, 9), ("spectacle-prescrip", 3, 8)),
    ]
    pairs = {
        (c.rule_indices[0] + 1, c.rule_indices[1] + 1): c.differing_conditions[0].attribute
        for c in find_contrasts(run.rules)
    }
    assert pairs == {
        (4, 5): "spectacle-prescrip",
        (5, 9): "astigmatism",
        (7, 8): "age",
        (7, 9): "age",
    }


def test_import_does_not_load_heavy_libraries():
    code = (
        "import sys, cardiorules.api.studies; print(*{name.split('.')[0] for name in sys.modules})"
    )
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"numba", "pandas", "scipy", "sklearn", "matplotlib", "PySide6"} & set(loaded)


def test_mine_accepts_command_line_option_syntax():
    data = make_patients(100)
    options = {"class": "event", "remove": "age,sbp", "select": "none", "only_class": "YES"}
    config = cardiorules.mine(data, method="c45", **options).config
    assert config.data.remove == ("age", "sbp")
    assert (config.preprocessing.select, config.model.only_class) == (None, "yes")


def test_rule_filter_applies_before_max_rules():
    options = {"method": "apriori", "test": "training", "only_class": "no"}
    all_rules = cardiorules.mine(DATA, max_rules=10_000, **options).runs[0].rules
    frequent_indices = np.flatnonzero(all_rules.train.measures["support"] >= 0.3)[:4]
    assert len(frequent_indices) == 4 < frequent_indices[-1]
    best = cardiorules.mine(DATA, max_rules=4, at_least={"support": 0.3}, **options).runs[0].rules
    assert [best[index] for index in best.filtered_indices] == [
        all_rules[index] for index in frequent_indices
    ]


def test_association_rules_support_cross_validation():
    payload = cardiorules.to_json(cardiorules.mine(DATA, method="apriori", test="cv", folds=3))
    rules = payload["runs"][0]["rules"]
    assert "3-fold cross-validation" in payload["sentence"]
    assert {rule["verdict"] for rule in rules} == {"holds", "not confirmed", "too few patients"}
    assert max(rule["in_folds"] for rule in rules) == 3


def test_comparison_with_costs_ranks_by_auc():
    assert cardiorules.compare(DATA, "thesis,c45", runs=2).metric == "accuracy"
    assert cardiorules.compare(DATA, "thesis,c45", runs=2, miss_cost=5).metric == "auc"


def test_low_sensitivity_adds_warning():
    data = make_patients(600, has_signal=False)
    result = cardiorules.mine(data, method="thesis", pruning="none")
    assert 0 < result.runs[0].scores["sensitivity"].value < 0.5
    assert "It misses most events" in cardiorules.to_text(result)


def test_rule_at_exact_min_support_is_kept():
    (path,) = CASES_DIRECTORY.glob("18-*")
    options = {"min_support": 0.07, "redundant_rules": True, "test": "training"}
    (run,) = cardiorules.to_json(cardiorules.mine(path, method="apriori", **options))["runs"]
    train = run["rules"][0]["train"]
    assert (train["support"], train["confidence"], round(train["lift"], 2)) == (0.07, 1, 14.29)


@pytest.mark.parametrize("method", ["thesis", "c45", "compact", "forest"])
def test_rule_has_one_condition_per_attribute(method):
    pruning = {} if method == "forest" else {"pruning": "none"}
    rules = cardiorules.mine(DATA, method=method, test="training", **pruning).runs[0].rules
    assert len(rules) > 5
    for index in range(len(rules)):
        names = [condition.attribute for condition in rules[index].conditions]
        assert len(names) == len(set(names))
