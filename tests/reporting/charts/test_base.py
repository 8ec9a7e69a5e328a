import matplotlib
import numpy as np
import pytest
from matplotlib.colors import to_rgb
from matplotlib.figure import Figure
from PIL import Image

from cardiorules.errors import UserError
from cardiorules.reporting.charts.base import Chart, save_chart
from cardiorules.reporting.charts.palette import DARK_PALETTE, LIGHT_PALETTE

INVALID_MATHTEXT = r"cost $\frac{ $"


def _draw_bars(figure, palette):
    axes = figure.subplots()
    axes.bar([INVALID_MATHTEXT, "b"], [1, 2], label=INVALID_MATHTEXT)
    axes.set_xlabel(INVALID_MATHTEXT)
    axes.legend()


CHART = Chart("Bars", _draw_bars, size=(2, 1.5))


def test_save_chart_writes_svg_and_300_dpi_png_with_invalid_mathtext(tmp_path):
    rc_params = dict(matplotlib.rcParams)
    with Image.open(save_chart(CHART, tmp_path / "c.png")) as image:
        assert image.size == (600, 450)
        assert image.info["dpi"] == pytest.approx((300, 300), abs=0.1)
    assert b"<svg" in save_chart(CHART, tmp_path / "c.svg").read_bytes()
    assert dict(matplotlib.rcParams) == rc_params
    with pytest.raises(UserError, match="must end in"):
        save_chart(CHART, tmp_path / "c.gif")


def test_render_figure_applies_palette_text_color():
    figure = Figure()
    CHART.render_figure(figure, DARK_PALETTE)
    (axes,) = figure.axes
    texts = (axes.xaxis.label, *axes.get_xticklabels(), *axes.get_legend().get_texts())
    assert {text.get_color() for text in texts} == {DARK_PALETTE.text}


def _compute_contrast_ratio(*colors):
    """Return the WCAG contrast ratio of two `colors`."""
    rgb = np.array([to_rgb(color) for color in colors])
    linear = np.where(rgb <= 0.04045, rgb / 12.92, ((rgb + 0.055) / 1.055) ** 2.4)
    dark, light = sorted(linear @ (0.2126, 0.7152, 0.0722) + 0.05)
    return light / dark


@pytest.mark.parametrize("palette", [LIGHT_PALETTE, DARK_PALETTE])
def test_event_color_is_fixed_and_has_grayscale_contrast(palette):
    assert palette.get_class_colors(2, 0)[0] == palette.get_class_colors(20, 7)[7] == palette.event
    assert len(set(palette.get_class_colors(12, 3))) == 12
    assert _compute_contrast_ratio(*palette.get_class_colors(2, 1)) > 1.9
    assert _compute_contrast_ratio(palette.muted, palette.background) > 4.5
