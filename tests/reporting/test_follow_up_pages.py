"""The curves, tables and labels of a time-to-event study."""

from functools import cache

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

from cardiorules.data.follow_up import FollowUp
from cardiorules.io.readers import read_table
from cardiorules.prediction.explanation import Explainer
from cardiorules.reporting.charts.base import Chart
from cardiorules.reporting.charts.follow_up import (
    build_attribute_curves,
    build_patient_chart,
    iter_overall_charts,
)
from cardiorules.reporting.charts.incidence_plot import CurveSeries, IncidencePlot
from cardiorules.reporting.charts.tree_chart import describe_node
from cardiorules.reporting.pages.cohort import build_baseline_table
from cardiorules.reporting.result_view import ResultView
from cardiorules.reporting.tables.follow_up import build_follow_up_table
from cardiorules.stats.event_rate import estimate_poisson_rate
from cardiorules.stats.survival import IncidenceCurve
from cardiorules.study.deployment import build_predictor
from cardiorules.study.runner import run_study
from cardiorules.study.validation import build_config
from tests.study.test_time_to_event import UNEQUAL_FOLLOW_UP, make_frame, prepare


@cache
def build_view(method):
    data = read_table(make_frame(400, competing_rate=1 / 5000))
    result = run_study(data, build_config(method=method, event="1", test="split"))
    return ResultView(result, result.runs[0])


def render_axes(chart):
    figure = Figure(chart.size)
    chart.render_figure(figure)
    return figure.axes[0]


def prepare_six_patients():
    frame = pd.DataFrame(
        {
            "smoker": ["yes", "no"] * 3,
            "followup_years": [1.0, 2, 3, 4, 5, 5],
            "death": [1, 0, 1, 0, 0, 0],
        }
    )
    return prepare(frame, time="followup_years", horizon=4)


def test_poisson_limits_match_published_values():
    assert estimate_poisson_rate(10, 2) == pytest.approx((5, 4.7954 / 2, 18.3904 / 2), abs=1e-4)
    assert estimate_poisson_rate(0, 1) == pytest.approx((0, 0, 3.6889), abs=1e-4)


def test_follow_up_table_matches_hand_calculation():
    cohort = prepare_six_patients().cohort
    rows = dict(build_follow_up_table(cohort.outcome, cohort.weights).iter_rows())
    assert rows["Censored"] == "4, of whom 1 before the horizon"
    assert (rows["Median follow-up"], rows["Time at risk"]) == ("5.0 years", "20 patient-years")
    assert rows["Events per 100 patient-years"] == "10.0 (1.2 to 36.1)"
    assert rows["Risk within 4 years"].startswith("37.5%")


def test_kaplan_meier_chart_has_steps_marks_and_numbers_at_risk():
    cohort = prepare_six_patients().cohort
    axes = render_axes([*iter_overall_charts(cohort.outcome, cohort.weights)][1])
    curve, marks, *_ = axes.get_lines()
    assert curve.get_xydata() == pytest.approx(
        np.array([[0, 1], [1, 5 / 6], [3, 0.625], [4, 0.625]])
    )
    assert marks.get_xdata().tolist() == [2, 4]
    counts = {text.xy[0]: text.get_text() for text in axes.texts}
    assert [counts[time] for time in (0, 2, 4)] == ["6", "5", "3"]


def test_unequal_follow_up_shows_no_difference_between_equal_hazards():
    prepared = prepare(UNEQUAL_FOLLOW_UP)
    column = next(c for c in prepared.cohort.predictors.columns if "stent" in c.name.lower())
    title = render_axes(build_attribute_curves(column, prepared.cohort)).get_title("left")
    assert float(title.removeprefix("Log-rank p = ")) > 0.05
    assert build_baseline_table(prepared).column_titles[2].startswith("Censored (n = ")


def test_attribute_curves_omit_missing_and_rare_values():
    frame = make_frame()
    frame.loc[:4, "smoker"] = [None, None, None, "pipe", "pipe"]
    cohort = prepare(frame).cohort
    axes = render_axes(build_attribute_curves(cohort.predictors["smoker"], cohort))
    assert axes.get_title("left") == "Log-rank p < 0.001 · 5 not shown"
    assert {text.get_text() for text in axes.figure.legends[0].texts} == {"yes", "no"}


@pytest.mark.parametrize("method", ["compact", "thesis", "score", "cox", "forest", "apriori"])
def test_curve_pages_render_for_each_kind_of_model(method):
    pages = {page.title: page for page in build_view(method).pages}
    assert "Follow-up" in pages
    for title in pages.keys() & {"Risk groups", "Rule curves", "Topics"}:
        charts = [block for block in pages[title].blocks if isinstance(block, Chart)]
        assert all(render_axes(chart).get_xlabel() == "Years" for chart in charts[:1])


@pytest.mark.parametrize("method", ["compact", "thesis"])
def test_tree_counts_every_training_patient_and_shows_no_crude_share(method):
    view = build_view(method)
    event_count = view.run.rules.train.event_counts.sum()
    assert view.tree.get_label(0).detail.endswith(f"n = 280, {event_count:.0f} events")
    assert "%)" not in describe_node(view.tree, 0)


def test_totals_are_shares_of_the_patients_with_a_known_status():
    columns = build_view("compact").totals_table.columns[1:]
    assert sum(column.get_number(1) for column in columns) == pytest.approx(1)


def test_lost_patients_do_not_make_an_infinite_measure_finite():
    conviction = build_view("thesis").run.rules.train.measures["conviction"]
    assert conviction[np.isfinite(conviction)].max() < 1e4


@pytest.mark.parametrize("method", ["compact", "cox"])
@pytest.mark.parametrize("values", [{"age": 60.0, "smoker": "yes"}, {"age": 60.0}])
def test_patient_curve_passes_through_the_stated_risk(method, values):
    view = build_view(method)
    predictor = build_predictor(view.result, view.run)
    explanation = Explainer(predictor).explain(values, ())
    times, risks = (
        render_axes(build_patient_chart(predictor.pipeline, explanation)).lines[0].get_data()
    )
    horizon = view.result.cohort.outcome.horizon
    assert risks[times == horizon] == pytest.approx(explanation.risk.value, abs=1e-6)
    assert 0 <= risks[0] < 0.01 and (np.diff(risks) >= 0).all()


def test_quartile_labels_have_no_needless_decimals():
    cohort = prepare(make_frame()).cohort
    axes = render_axes(build_attribute_curves(cohort.predictors["age"], cohort))
    labels = [text.get_text() for text in axes.figure.legends[0].texts]
    assert len(labels) == 4 and "." not in "".join(labels)
    first_count = next(text for text in axes.texts if text.get_text().isdigit()).get_text()
    assert int(first_count) == (make_frame().age <= int(labels[0].removeprefix("≤ "))).sum()


def test_band_reaches_the_end_of_a_curve_that_ends_with_an_event():
    curve = IncidenceCurve.from_rows(np.array([1.0, 2, 3]), np.array([1, 0, 1]))
    plot = IncidencePlot([CurveSeries("", curve)], FollowUp("time", None, 2), 4, "Risk")
    (band,) = render_axes(Chart("", plot.draw)).collections
    assert max(path.vertices[:, 0].max() for path in band.get_paths()) == 3
