import numpy as np
import pytest
from matplotlib.figure import Figure

from cardiorules.reporting.charts.forest_plot import build_forest_plot
from cardiorules.stats.inference import EstimateArray


@pytest.mark.parametrize("is_logarithmic", [False, True])
def test_screen_parts_cover_every_row_on_one_axis(is_logarithmic):
    values, labels = np.linspace(0.5, 4, 23), [f"term {index}" for index in range(23)]
    series = {"Ratio": EstimateArray(values, values / 2, values * 2)}
    chart = build_forest_plot("Ratios", labels, series, "Ratio", is_logarithmic=is_logarithmic)
    parts, drawn_labels, limits = chart.split_for_screen(3.5), [], set()
    for part in parts:
        part.render_figure(figure := Figure())
        (axes,) = figure.axes
        drawn_labels += [label.get_text() for label in axes.get_yticklabels()]
        limits.add(axes.get_xlim())
    assert [part.title for part in parts] == [f"Ratios ({number} of 3)" for number in (1, 2, 3)]
    assert all(part.size[1] <= 3.5 for part in parts)
    assert drawn_labels == labels and len(limits) == 1
