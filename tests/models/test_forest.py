from dataclasses import replace

import numpy as np
import pytest

from cardiorules.data.column import Column
from cardiorules.errors import UserError
from cardiorules.models.association.items import compute_supervised_edges, make_items
from cardiorules.models.forest.fitting import FOREST, assemble_forest, select_simplest_tree
from cardiorules.models.forest.topics import find_topics
from cardiorules.progress import Progress
from cardiorules.reporting.text.formatting import RuleFormatter
from cardiorules.rules.rule import Condition
from cardiorules.rules.rule_set import RuleList
from tests.fitting import fit_method, predict_classes, with_event, with_outcome
from tests.models.association.cohorts import load_cohort, make_mixed_cohort, make_nominal_cohort
from tests.records.helpers import copy_through_json
from tests.shared_data import get_shared_path

# Topic: rows, the paper's M, leaves, nodes, then TP, TN, FP and FN where it votes.
PUBLISHED = {
    "ChestPainType = ASY": (496, 40, 4, 6, 367, 60, 44, 25),
    "ExerciseAngina = Y": (371, 15, 3, 5, 311, 14, 41, 5),
    "Oldpeak > 0.85": (423, 9, 6, 11, 316, 47, 44, 16),
    "ST_Slope = Flat": (460, 5, 5, 9, 377, 28, 51, 4),
    "Sex = M": (725, 15, 7, 12, 4, 154, 2, 14),
    "Sex = M AND ChestPainType = ASY": (426, 35, 4, 6, 330, 47, 26, 23),
    "Sex = M AND ExerciseAngina = Y": (328, 7, 6, 10, 285, 10, 29, 4),
    "Sex = M AND ST_Slope = Flat": (385, 2, 10, 16, 339, 15, 28, 3),
}


def count_confusion_cells(forest, cohort):
    return tuple(
        np.bincount(2 * cohort.outcome.codes + predict_classes(forest, cohort))[[3, 0, 1, 2]]
    )


@pytest.fixture(scope="module")
def heart():
    cohort = load_cohort(get_shared_path("data/cardiac/heart918.arff"))
    cholesterol = cohort.predictors["Cholesterol"].to_numbers()
    cleaned = Column.from_numbers("Cholesterol", np.where(cholesterol == 0, np.nan, cholesterol))
    return replace(cohort, predictors=cohort.predictors.with_columns(cleaned))


def make_multifactor_cohort(seed, row_count, weighted=False):
    """Return a cohort in which every column raises the risk, so that topics disagree."""
    cohort = make_mixed_cohort(seed, row_count, weighted=weighted)
    x0, x1, *nominal = cohort.predictors.columns
    score = sum([x0.to_numbers() > 0.3, x1.to_numbers() > 0.3, *(n.codes == 0 for n in nominal)])
    events = score + np.random.default_rng(seed).normal(size=row_count) / 2 > 2.3
    return with_outcome(cohort, Column.from_labels("class", np.where(events, "yes", "no")))


@pytest.fixture(scope="module", params=[False, True], ids=["unweighted", "weighted"])
def forest_and_cohort(request):
    return fit_method(
        FOREST, make_multifactor_cohort(0, 600, request.param), min_leaf=4
    ), make_multifactor_cohort(1, 200)


def test_bin_edges_match_paper(heart):
    numeric = [column for column in heart.predictors.columns if column.type.is_ordered]
    assert {column.name: sorted(compute_supervised_edges(column, heart)) for column in numeric} == {
        "Age": [54.5],
        "RestingBP": [],
        "Cholesterol": [],
        "MaxHR": [132.5, 159.5],
        "Oldpeak": [0.85],
    }


def test_forest_matches_paper_with_published_leaf_sizes(heart):
    topics = find_topics(
        make_items(heart, compute_supervised_edges, Progress())[0], heart, 1, Progress()
    )
    names = [
        RuleFormatter(heart.predictors.schema).format_conditions(topic.conditions)
        for topic in topics
    ]
    assert sorted(names) == sorted(PUBLISHED)
    assert [names[topic.parent] for topic in topics[5:]] == ["Sex = M"] * 3
    trees = [
        select_simplest_tree(
            heart.take(topic.match_rows(heart.predictors)), [PUBLISHED[name][1]], 1, Progress()
        )
        for topic, name in zip(topics, names, strict=True)
    ]
    forest = assemble_forest(heart, 1, topics, trees)
    assert {
        name: (
            *(
                member.tree.counts[0].sum(),
                member.min_leaf,
                len(member.tree.leaves),
                len(member.tree),
            ),
            *member.confusion_matrix.ravel()[[3, 0, 1, 2]],
        )
        for name, member in zip(names, forest.members, strict=True)
    } == PUBLISHED
    assert forest.unmatched_counts.sum() == 75
    assert count_confusion_cells(forest, heart) == (470, 333, 77, 38)


def test_selected_leaf_sizes_approximate_published_confusion_matrix(heart):
    assert count_confusion_cells(fit_method(FOREST, heart), heart) == pytest.approx(
        (470, 333, 77, 38), abs=10
    )


def test_brfss_topics_match_paper():
    cohort = load_cohort(get_shared_path("data/cardiac/brfss.arff.gz"))
    above = {"Age": 8, "HighBP": 0, "HighChol": 0, "GenHlth": 3, "DiffWalk": 0, "Diabetes": 1}
    items = [Condition(name, low=low) for name, low in (above | {"Stroke": 0}).items()]
    topics = find_topics(items, cohort, cohort.event, Progress(), max_topics=99)
    row_counts = [int(topic.match_rows(cohort.predictors).sum()) for topic in topics]
    assert row_counts[:7] == [122_314, 108_829, 107_591, 43_651, 42_675, 35_346, 10_292]
    assert len(row_counts) == 7 + 18
    assert {25_121, 7_618, 28_917, 7_625, 25_584, 6_656, 24_884, 5_010, 5_037, 3_268} < set(
        row_counts
    )


def test_vote_and_matched_rules_agree_with_individual_trees(forest_and_cohort):
    forest, cohort = forest_and_cohort
    predicted, risks = (
        predict_classes(forest, cohort),
        forest.predict_proba(cohort.predictors)[:, 1],
    )
    set_indices, rule_sets = forest.match_rules(cohort.predictors)
    split_votes = 0
    for row in range(len(cohort)):
        patient = cohort.take(np.array([row]))
        matched = {
            index: member
            for index, member in enumerate(forest.members)
            if member.topic.match_rows(patient.predictors)
        }
        voting = [
            index
            for index in matched
            if all(member.topic.parent != index for member in matched.values())
        ]
        votes = {index: predict_classes(matched[index].tree, patient)[0] for index in voting}
        if votes and 2 * sum(votes.values()) == len(votes):
            expected = votes[max(voting, key=lambda index: matched[index].compute_f_measure(1))]
        else:
            expected = 2 * sum(votes.values()) > len(votes)
        split_votes += len(set(votes.values())) > 1
        assert predicted[row] == expected == (risks[row] > 0.5 + 1e-9)
        assert set(forest.rules.topic_indices[list(rule_sets[set_indices[row]])]) == set(voting)
    assert split_votes


def test_risks_match_training_class_counts():
    cohort = make_multifactor_cohort(0, 3000)
    forest = fit_method(FOREST, cohort, min_leaf=40)
    risks, class_counts = (
        forest.predict_proba(cohort.predictors)[:, 1],
        forest.get_class_counts(cohort.predictors),
    )
    assert len(np.unique(risks)) > 5
    for counts in np.unique(class_counts, axis=0):
        row_mask = (class_counts == counts).all(axis=1)
        assert np.array_equal(cohort.take(row_mask).class_totals, counts)
    rates = class_counts[:, 1] / class_counts.sum(axis=1)
    clipped_rates = np.where(risks > 0.5, np.maximum(rates, 0.51), np.minimum(rates, 0.49))
    assert risks == pytest.approx(clipped_rates, abs=0.02)


def test_count_by_class_matches_rule_list(forest_and_cohort):
    forest, cohort = forest_and_cohort
    assert np.array_equal(
        forest.rules.count_by_class(cohort), RuleList(list(forest.rules)).count_by_class(cohort)
    )


def test_record_round_trip_preserves_predictions_and_rules(forest_and_cohort):
    forest, cohort = forest_and_cohort
    record = copy_through_json(forest.to_record())
    restored = FOREST.restore(record, cohort.predictors.schema)
    assert np.array_equal(
        restored.predict_proba(cohort.predictors), forest.predict_proba(cohort.predictors)
    )
    assert np.array_equal(
        restored.get_class_counts(cohort.predictors), forest.get_class_counts(cohort.predictors)
    )
    assert list(restored.rules) == list(forest.rules)


def test_forest_without_topics_predicts_mean_risk():
    cohort = make_nominal_cohort(["no", "yes", "yes"] * 8, 1, sex=["f", "m"] * 12)
    forest = fit_method(FOREST, cohort)
    assert forest.predict_proba(cohort.predictors)[:, 1] == pytest.approx(16.5 / 25)
    assert forest.get_class_counts(cohort.predictors)[0].tolist() == [8, 16]
    assert forest.rules.count_by_class(cohort).shape == (0, 2)
    assert "No finding" in forest.notes[0]


def test_two_rows_are_classified_correctly():
    cohort = make_nominal_cohort(["no", "yes"], 1, smoker=["no", "yes"])
    assert predict_classes(fit_method(FOREST, cohort), cohort).tolist() == [0, 1]


def test_more_than_two_classes_raise_user_error():
    with pytest.raises(UserError, match="two values"):
        fit_method(FOREST, with_event(make_mixed_cohort(0, class_count=3), 1))
