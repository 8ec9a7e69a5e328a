import numpy as np
import pandas as pd
import pytest
from scipy.stats import fisher_exact
from statsmodels.stats.multitest import multipletests

import cardiorules
from cardiorules.data.column import Column
from cardiorules.data.outcome import ClassOutcome
from cardiorules.rules.statistics import RuleCounts, RuleStatistics, Verdict, run_rule_tests
from tests.shared_data import get_shared_path
from tests.synthetic import make_patients


def make_rule_statistics(by_rule):
    """Build statistics from each rule's (non-event count, event count)."""
    counts = np.array(by_rule, float)
    outcome = ClassOutcome.from_column(Column.from_labels("event", [], ["no", "yes"]), 1)
    rule_counts = RuleCounts(counts, counts.sum(axis=0), counts, counts.sum(axis=0), outcome)
    return RuleStatistics(rule_counts, counts.argmax(axis=1), 1)


def has_confirmed_rule(result):
    return Verdict.HOLDS in result.runs[0].rules.test_result.verdicts


def test_verdicts_follow_holm_corrected_one_sided_fisher_tests():
    train = make_rule_statistics([(10, 90), (90, 10), (20, 60), (0, 5), (5, 0), (30, 10)])
    test = make_rule_statistics([(5, 35), (40, 5), (25, 5), (0, 2), (0, 0), (10, 8)])
    verdicts, p_values = run_rule_tests(train, test, np.ones(6, bool))
    assert verdicts == (
        *("holds", "holds", "not confirmed"),
        *("too few patients", "too few patients", "not confirmed"),
    )
    alternatives = {0: "greater", 1: "less", 2: "greater", 3: "greater", 5: "less"}
    matched, totals = test.rule_counts.patients[:, ::-1], test.rule_counts.total_patients[::-1]
    raw_p_values = [
        fisher_exact([matched[i], totals - matched[i]], alternative)[1]
        for i, alternative in alternatives.items()
    ]
    assert p_values[list(alternatives)] == pytest.approx(
        multipletests(raw_p_values, method="holm")[1]
    )


def test_planted_rule_is_found_and_confirmed():
    rules = cardiorules.mine(make_patients(1500, seed=3), test="split").runs[0].rules
    index = max(range(len(rules)), key=lambda i: rules.train.event_counts[i])
    conditions = {condition.attribute: condition for condition in rules[index].conditions}
    assert conditions["smoker"].values == ("yes",)
    assert 58 <= conditions["age"].low <= 62
    assert rules.test_result.verdicts[index] == "holds"
    assert rules.test.risk_ratio.low[index] > 1.5


def test_shuffled_class_rarely_confirms_a_rule():
    frame = cardiorules.load(get_shared_path("data/cardiac/heart918.arff")).to_frame()
    rng, results = np.random.default_rng(0), []
    for seed in range(200):
        frame[frame.columns[-1]] = rng.permutation(frame.iloc[:, -1].to_numpy())
        results.append(cardiorules.mine(frame, test="split", seed=seed))
    assert sum(map(has_confirmed_rule, results)) <= 16
    assert np.mean([r.runs[0].scores["auc"].value for r in results]) == pytest.approx(0.5, abs=0.01)


def test_repeat_visits_are_not_independent_evidence():
    confirmed_count = 0
    for seed in range(40):
        patients = make_patients(120, seed, has_signal=False).assign(patient=np.arange(120))
        visits = pd.concat([patients] * 8, ignore_index=True)
        options = {"class_": "event", "id": "patient", "method": "c45", "seed": seed}
        result = cardiorules.mine(visits, **options)
        assert result.runs[0].rules.test.total_patients == 36
        confirmed_count += has_confirmed_rule(result)
    assert confirmed_count <= 3


def test_weights_count_in_the_measures_but_not_as_patients():
    path = get_shared_path("cases/20-weights-and-comment.arff")
    train = cardiorules.mine(path, method="thesis", pruning="none", test="training")
    train = train.runs[0].rules.train
    assert sorted(train.measures["support"]) == pytest.approx([0.4, 0.6])
    assert sorted(train.patient_counts) == [1, 2]
