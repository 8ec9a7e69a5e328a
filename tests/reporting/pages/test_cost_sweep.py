import pytest

from cardiorules.reporting.pages.comparison import build_cost_sweep_page
from cardiorules.study.cost_sweep import run_cost_sweep
from tests.feature_selection.cohorts import make_sparse_signal_cohort, to_dataset

DATA = to_dataset(make_sparse_signal_cohort(1, 150))


@pytest.mark.parametrize("costs", [(3,), (1, 2.5, 100, 200)])
def test_cost_sweep_page_includes_each_cost(costs):
    sweep = run_cost_sweep(DATA, {"event": "c1", "prevalence": 0.014}, costs)
    sentence, _, table, chart = build_cost_sweep_page(sweep).blocks
    assert f"class = c1 counts as {costs[0]} false alarm" in sentence
    assert [row[0] for row in table.iter_rows()] == [str(cost) for cost in costs]

    scores = sweep.results[costs[0]].runs[0].scores
    sensitivity, specificity = scores["sensitivity"].value, scores["specificity"].value
    assert [column.get_number(0) for column in table.columns[1:3]] == [sensitivity, specificity]
    assert table.column_titles[-2].endswith("at 1.4% prevalence")
    expected_ppv = 0.014 * sensitivity / (0.014 * sensitivity + 0.986 * (1 - specificity))
    assert table.columns[-2].get_number(0) == pytest.approx(expected_ppv)
    assert b"Specificity" in chart.render_image(".svg")
