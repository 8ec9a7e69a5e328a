from xml.etree import ElementTree

import pytest
from PySide6.QtCore import QPoint, QPointF, Qt
from PySide6.QtGui import QImage

from cardiorules_app.gui.widgets.tree_view import TreeView
from tests.reporting.charts.test_tree_layout import make_random_tree


@pytest.fixture
def show_tree(driver, qtbot):
    def show_tree(node_count, labeled_nodes=None):
        view = TreeView(
            driver.window.task_runner, make_random_tree(node_count, labeled_nodes=labeled_nodes)
        )
        qtbot.addWidget(view)
        view.resize(800, 400)
        view.show()
        driver.wait_until_idle()
        return view

    return show_tree


def is_node_visible(canvas, node):
    return canvas.viewport().rect().contains(canvas.get_node_center(node).toPoint())


def test_selecting_leaf_of_large_tree_draws_only_visible_nodes(show_tree, driver):
    labeled_nodes = set()
    canvas = show_tree(100_000, labeled_nodes).canvas
    canvas.select_node(99_999)
    driver.wait_until_idle()
    canvas.grab()
    assert is_node_visible(canvas, 99_999) and len(labeled_nodes) < 1000


def test_fit_to_view_shows_all_expanded_nodes(show_tree, driver):
    canvas = show_tree(150).canvas
    canvas.expand_to_row_count(150)
    driver.wait_until_idle()
    canvas.fit_to_view()
    driver.wait_until_idle()
    canvas.grab()
    assert all(is_node_visible(canvas, node) for node in range(150))


def test_zoom_preserves_anchor_and_drag_pans(show_tree, driver, qtbot):
    canvas = show_tree(150).canvas
    canvas.zoom_by(4)
    canvas.select_node(canvas.tree_layout.ordered_boxes[5].node)
    before = canvas.get_node_center(canvas.selected_node)
    canvas.zoom_by(1.1, before)
    assert (canvas.get_node_center(canvas.selected_node) - before).manhattanLength() < 2

    view, left = canvas.viewport(), Qt.MouseButton.LeftButton
    before, selected = canvas.get_node_center(0), canvas.selected_node
    qtbot.mousePress(view, left, pos=QPoint(200, 200))
    qtbot.mouseMove(view, QPoint(200, 160))
    qtbot.mouseRelease(view, left, pos=QPoint(200, 160))
    assert (
        canvas.get_node_center(0) - before == QPointF(0, -40) and canvas.selected_node == selected
    )


def test_arrow_keys_navigate_collapse_and_expand(show_tree, qtbot):
    canvas = show_tree(12).canvas
    first = canvas.tree.get_children(0)[0]
    for key, node in ((Qt.Key.Key_Down, 0), (Qt.Key.Key_Right, first), (Qt.Key.Key_Up, 0)):
        qtbot.keyClick(canvas, key)
        assert canvas.selected_node == node
    qtbot.keyClick(canvas, Qt.Key.Key_Left)
    assert list(canvas.tree_layout.boxes) == [0]
    qtbot.keyClick(canvas, Qt.Key.Key_Right)
    assert len(canvas.tree_layout.boxes) == 12


def test_export_contains_whole_tree_regardless_of_zoom(show_tree, driver, tmp_path):
    view = show_tree(12)
    view.canvas.zoom_by(4)
    for name in ("tree.svg", "tree.png"):
        driver.stub_file_dialogs(tmp_path / name)
        view.export_commands.save_content()
        driver.wait_until_idle()
    texts = {element.text for element in ElementTree.parse(tmp_path / "tree.svg").iter()}
    assert {f"$a$ {node}" for node in range(12)} <= texts
    image = QImage(str(tmp_path / "tree.png"))
    assert round(image.dotsPerMeterX() * 0.0254) == 300
    assert image.height() > 3 * view.canvas.tree_layout.height
