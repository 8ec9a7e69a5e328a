import numpy as np
import pytest
from matplotlib.figure import Figure

from cardiorules.preprocessing.descriptive_statistics import compute_histogram
from cardiorules.reporting.charts.base import Chart
from cardiorules.reporting.pages.cohort import (
    build_baseline_table,
    build_counts_table,
    build_description_page,
    describe_cohort_flow,
)
from tests.preprocessing.factories import make_column, make_dataset, make_prepared_data

DATA = make_dataset(
    age=[40, 50, 60, 70, None, 90],
    sex=["F", "M", "M", None, "F", "F"],
    smoker=["yes", "no", "yes", "yes", "no", "no"],
    PCI=["N", "Y", "N", "N", "Y", "Y"],
    MI=["N", "N", "Y", "Y", "Y", None],
)


def test_baseline_table_has_quartiles_and_counts_by_class():
    data = DATA.take(np.tile(np.arange(len(DATA)), 10))
    baseline = build_baseline_table(make_prepared_data(data, copies_together=False))
    assert baseline.column_titles[1:] == [
        "All (n = 50)",
        "MI = N (n = 20)",
        "MI = Y (n = 30)",
        "Std. difference",
        "Missing",
    ]
    assert [[cell.strip() for cell in row] for row in baseline.iter_rows()] == [
        [
            "age, median (IQR)",
            *("55 (47.5 to 62.5)", "45 (40 to 50)", "65 (60 to 70)", "3.90", "10 (20.0%)"),
        ],
        ["sex, n (%)", "", "", "", "0.00", "10 (20.0%)"],
        ["F", "20 (50.0%)", "10 (50.0%)", "10 (50.0%)", "", ""],
        ["M", "20 (50.0%)", "10 (50.0%)", "10 (50.0%)", "", ""],
        ["smoker, n (%)", "30 (60.0%)", "10 (50.0%)", "20 (66.7%)", "0.34", "0"],
    ]


def test_baseline_table_hides_the_quartiles_of_a_few_patients():
    assert build_baseline_table(make_prepared_data(DATA)).format_cell(0, 2) == "–"


def test_baseline_table_counts_each_patient_once():
    first_ages = [50] * 10 + [60] * 10 + [70] * 10
    data = make_dataset(mrn=[*range(30), *[0] * 40], age=[*first_ages, *[80] * 40], y=[0, 1] * 35)
    prepared = make_prepared_data(data, id="mrn")
    assert build_baseline_table(prepared).column_titles[1] == "All (n = 30)"
    assert build_baseline_table(prepared).format_cell(0, 1) == "60 (50 to 70)"
    assert "30 patients" in describe_cohort_flow(prepared)


def test_counts_table_has_columns_for_each_outcome():
    prepared = make_prepared_data(DATA, remove=("age", "smoker"))
    counts = build_counts_table(prepared)
    assert counts.column_titles == [
        "Name",
        "Value",
        "Total",
        "MI = N",
        "MI = Y",
        "PCI = N",
        "PCI = Y",
    ]
    assert [" ".join(row) for row in counts.iter_rows()] == [
        "sex F 2 1 1 1 1",
        "sex M 2 1 1 1 1",
        "sex missing 1 0 1 1 0",
        "Total  5 2 3 3 2",
    ]
    assert "Left out: 1 (no value for MI)" in describe_cohort_flow(prepared)


@pytest.mark.parametrize("decimals", [0, 1, 9])
def test_compute_histogram_counts_every_row(decimals):
    values = np.random.default_rng(0).normal(130, 15, 500).round(decimals)
    values[:3] = 14_000, np.nan, np.nan
    histogram = compute_histogram(make_column("sbp", values), make_column("y", "ab" * 250))
    assert (histogram.counts.sum(), histogram.outlier_count) == (497, 1)
    assert (
        histogram.counts.sum(axis=1).tolist()
        == np.histogram(values[3:], histogram.edges)[0].tolist()
    )


def test_description_page_renders_edge_case_columns():
    data = make_dataset(
        {"$a$ <b>": [None] * 60, "many": [f"v{n % 25}" for n in range(60)], "same": [1] * 60},
        spike=[0] * 45 + list(range(1, 16)),
        y=["rare", *["p", "q"] * 29, "p"],
    )
    charts = [
        block
        for block in build_description_page(make_prepared_data(data)).blocks
        if isinstance(block, Chart)
    ]
    assert len(charts) == 6
    for chart in charts:
        figure = Figure()
        chart.render_figure(figure)
        assert figure.axes[0].patches
