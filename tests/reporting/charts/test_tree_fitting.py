import pytest

from cardiorules.reporting.charts.tree_fitting import fit_tree
from cardiorules.reporting.charts.tree_layout import compute_tree_layout
from tests.reporting.charts.test_tree_layout import make_random_tree


@pytest.mark.parametrize(("width", "height"), [(450, 900), (900, 400), (2000, 700)])
def test_fitted_tree_fits_and_no_further_branch_would(width, height):
    tree = make_random_tree(150)
    fitted = fit_tree(tree, width, height)
    assert fitted.layout.width <= width and fitted.layout.height <= height
    collapsed_nodes = [box.node for box in fitted.layout.ordered_boxes if box.is_collapsed]
    assert collapsed_nodes
    for node in collapsed_nodes:
        layout = compute_tree_layout(tree, fitted.expanded_nodes | {node})
        assert layout.width > width or layout.height > height


def test_small_tree_is_shown_whole():
    assert len(fit_tree(make_random_tree(12), 2000, 700).layout.boxes) == 12
