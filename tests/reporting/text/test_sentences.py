import re

import numpy as np
import pandas as pd

import cardiorules
from cardiorules.reporting.pages.comparison import summarize_comparison
from cardiorules.reporting.result_view import ResultView
from tests.reporting.helpers import make_lenses_view, make_result_view
from tests.synthetic import make_patients

# Smokers: 30 events of 40. The others: 10 of 60.
SMOKER_FRAME = pd.DataFrame(
    {
        "smoker": ["yes"] * 40 + ["no"] * 60,
        "MI": ["yes"] * 30 + ["no"] * 10 + ["yes"] * 10 + ["no"] * 50,
    }
)


def test_headline_warns_when_tested_on_training_set():
    assert make_result_view(SMOKER_FRAME, method="thesis", test="training").headline == (
        "Tested on its own training set of 100 patients, which flatters it, this tree found 30 of "
        "40 with MI = yes (75%) and was right for 80%; always answering no is right for 60% but "
        "finds no event."
    )


def test_holdout_sentences_give_train_and_test_sizes():
    view = make_result_view(SMOKER_FRAME, method="thesis")
    assert view.headline.startswith("Tested on 30 patients it had not seen, this tree found")
    assert "The tree shown is the one scored, grown on the other 70 patients." in view.remarks


def test_cross_validation_has_no_test_rule_table():
    view = make_result_view(SMOKER_FRAME, method="thesis", test="cv", folds=5)
    assert view.headline.startswith("In 5-fold cross-validation on 100 patients, the tree found 30")
    assert any("grown on all the data (100 patients)" in remark for remark in view.remarks)
    assert view.rule_tables.test is None
    assert (
        view.rule_tables.train.format_cell(
            0, view.rule_tables.train.column_titles.index("In folds")
        )
        == "5 of 5"
    )


def test_headline_names_test_file(tmp_path):
    SMOKER_FRAME[::2].to_csv(tmp_path / "other.csv", index=False)
    sentence = make_result_view(
        SMOKER_FRAME, method="thesis", test_file=tmp_path / "other.csv"
    ).headline
    assert sentence.startswith("Tested on 50 patients in other.csv, this tree found 15 of 20")


def test_headline_counts_unclassified_events_as_missed():
    view = make_result_view(SMOKER_FRAME, method="thesis", test="training", only_class="yes")
    assert "found 30 of 40 with MI = yes (75%), was right for 30% and left 60" in view.headline


def test_multiclass_headline_omits_event():
    sentence = make_lenses_view(pruning="laplace").headline
    assert "right for 92% across the 3 values of" in sentence
    assert "found" not in sentence


def test_repeated_runs_report_mean_and_flag_best_run_as_optimistic():
    result = cardiorules.mine(make_patients(), method="thesis", runs=4)
    view = ResultView(result, result.best_run)
    mean = np.mean([run.predictions.correct / 120 for run in result.runs])
    assert view.headline.startswith("Averaged over 4 runs")
    assert f"was right for {mean:.0%} (SD" in view.headline
    assert "optimistic" in view.remarks[0]


def test_remarks_suggest_lower_threshold_when_no_event_is_predicted():
    rare = SMOKER_FRAME.assign(MI=["yes"] * 8 + ["no"] * 92)
    remark = make_result_view(rare, method="thesis", pruning="none", test="training").remarks[0]
    assert re.fullmatch("It predicts MI = yes for nobody.*AUC of 0.83.*threshold.*", remark)
    lowered = make_result_view(
        rare, method="thesis", pruning="none", test="training", threshold=0.1
    )
    assert lowered.remarks[0].startswith("Of the 40 it flagged, 20% had the event, against 0%")


def test_headline_distinguishes_rows_from_patients():
    visits = make_patients(100).assign(patient=np.arange(100) // 5)
    view = make_result_view(visits, method="thesis", class_="event", id="patient")
    assert view.headline.startswith("Tested on 30 rows from 6 patients it had not seen")


def test_remarks_flag_moved_threshold():
    moved = cardiorules.mine(SMOKER_FRAME, method="thesis").with_threshold(0.1)
    remarks = " ".join(ResultView(moved, moved.runs[0]).remarks)
    assert "from a risk of 10.0% upwards. This threshold was moved after seeing" in remarks


def test_headline_counts_rules_for_non_predictive_method():
    view = make_result_view(make_patients(), method="apriori")
    assert re.match(r"\d+ rules for event came from 280 patients; tested on 120", view.headline)
    assert view.accuracy_tables == ()


def test_summarize_comparison_reports_tie_as_within_noise():
    sentence = summarize_comparison(cardiorules.compare(SMOKER_FRAME, method="thesis", runs=3))
    assert sentence.endswith("but its lead over all the others is within noise.")
