"""The thesis's worked example, on contact-lenses with the training rows as test rows."""

import math

import numpy as np
import pytest

import cardiorules
from cardiorules.evaluation.class_metrics import CLASS_METRICS
from cardiorules.resources import get_samples_directory
from cardiorules.rules.measures import MEASURES, ContingencyTable

INF = math.inf
# The class and a, b, c, d; then the twelve measures in the order of MEASURES.
# fmt: off
RULES = {
    1: ("none", 12, 0, 3, 9, .5, 1, .5, .625, .8, .75, .875, 1.6, .6875, .375, INF, INF),
    2: ("soft", 2, 0, 3, 19, .0833, 1, .0833, .2083, .4, .8636, .875, 4.8, .9826, .7917, INF, INF),
    4: ("none", 1, 0, 14, 9, .0417, 1, .0417, .625, .0667, .3913, .4167, 1.6, .974, .375, INF, INF),
    5: ("soft", 1, 0, 4, 19, .0417, 1, .0417, .2083, .2, .8261, .8333, 4.8, .9913, .7917, INF, INF),
    6: ("hard", 3, 0, 1, 20, .125, 1, .125, .1667, .75, .9524, .9583, 6, .9792, .8333, INF, INF),
    7: ("hard", 1, 0, 3, 20, .0417, 1, .0417, .1667, .25, .8696, .875, 6, .9931, .8333, INF, INF),
    "P2": ("soft", 5, 1, 0, 18, .2083, .8333, .25, .2083, 1, 1, .9583, 4, .7812, .625, 4.75, INF),
    "P4": ("none", 2, 1, 13, 8, .0833, .6667, .125, .625, .1333, .381, .4167, 1.0667, .5885, .0417,
           1.125, 1.2308),
}
# fmt: on
RULES |= {3: RULES[2], 8: RULES[4], 9: RULES[4]}


def mine_contact_lenses(**options):
    path = get_samples_directory() / "contact-lenses.arff"
    return cardiorules.mine(path, method="thesis", test="training", **options).runs[0]


@pytest.mark.parametrize(
    ("pruning", "expected", "correct"),
    [("laplace-thesis", range(1, 10), 24), ("laplace", [1, "P2", 6, "P4"], 22)],
)
def test_measures_match_thesis_example(pruning, expected, correct):
    run = mine_contact_lenses(pruning=pruning)
    assert (len(run.rules), run.predictions.correct) == (len(expected), correct)
    for statistics in (run.rules.train, run.rules.test):
        for index, name in enumerate(expected):
            class_, *numbers = RULES[name]
            assert ("soft", "hard", "none")[run.rules[index].consequent] == class_
            actual = [
                values[index] for values in (*statistics.contingency, *statistics.measures.values())
            ]
            assert actual == pytest.approx(numbers, abs=1e-4)
    assert run.rules.test_result is None


def test_confusion_matrix_and_class_metrics_match_thesis_example():
    matrix = mine_contact_lenses(pruning="laplace").predictions.confusion_matrix
    assert matrix.tolist() == [[5, 0, 1], [0, 3, 0], [0, 1, 14]]
    names = ("tp_rate", "fp_rate", "precision", "f_measure", "specificity")
    assert np.transpose([CLASS_METRICS[name].compute(matrix) for name in names]) == pytest.approx(
        np.array(
            [
                [1, 0.0526, 0.8333, 0.9091, 0.9474],
                [0.75, 0, 1, 0.8571, 1],
                [0.9333, 0.1111, 0.9333, 0.9333, 0.8889],
            ]
        ),
        abs=1e-4,
    )


@pytest.mark.parametrize(
    ("options", "expected_numbers", "totals"),
    [
        ({"at_least": {"support": 0.1}}, [1, 6], (15, 0, 9)),
        ({"at_least": {"support": 0.125, "Odds Ratio": 1e9}}, [1, 6], (15, 0, 9)),
        ({"only_class": "hard"}, [6, 7], (4, 0, 20)),
        ({"at_least": {"lift": 7}}, [], (0, 0, 24)),
    ],
)
def test_filtered_rules_keep_their_numbers_and_leave_rows_unclassified(
    options, expected_numbers, totals
):
    run = mine_contact_lenses(**options)
    assert (run.rules.filtered_indices + 1).tolist() == expected_numbers
    assert (
        run.predictions.correct,
        run.predictions.incorrect,
        run.predictions.unclassified,
    ) == totals
    assert run.scores["accuracy"].value == totals[0] / 24


def test_rule_without_matching_rows_has_nan_measures():
    counts = ContingencyTable(*(np.array([x], float) for x in (0, 0, 5, 19)))
    undefined = {name for name, measure in MEASURES.items() if np.isnan(measure.compute(counts)[0])}
    assert undefined == {
        "confidence",
        "lift",
        "leverage",
        "added-value",
        "conviction",
        "odds-ratio",
    }
