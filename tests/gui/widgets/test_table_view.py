from itertools import accumulate

import numpy as np
import pytest
from PySide6.QtCore import QPoint, Qt
from PySide6.QtGui import QGuiApplication, QImage, QKeySequence

from cardiorules.reporting.charts.base import Chart
from cardiorules.reporting.tables.base import (
    COUNT_FORMAT,
    Table,
    make_number_column,
    make_text_column,
)
from cardiorules_app.gui.theme import get_theme
from cardiorules_app.gui.widgets import chart_view
from cardiorules_app.gui.widgets.chart_view import ChartView, register_chart_export
from cardiorules_app.gui.widgets.export_menu import list_export_commands
from cardiorules_app.gui.widgets.table_layout import compute_column_widths
from cardiorules_app.gui.widgets.table_view import TableView
from tests.gui.driver import TIMEOUT_MS, read_table_columns

TABLE = Table(
    "People",
    (
        make_text_column("Name", ["=1+1", "<b>b</b> with a long tail", "c"]),
        make_number_column("Count", [10, np.nan, 9], COUNT_FORMAT, "How many."),
        make_number_column("Extra", [1, 2, 3], COUNT_FORMAT, is_detail=True),
    ),
    3,
)


@pytest.fixture
def show_view(driver, qtbot):
    def show_view(widget_type, content):
        view = widget_type(driver.window.task_runner, content)
        qtbot.addWidget(view)
        view.resize(500, 300)
        view.show()
        driver.wait_until_idle()
        return view

    return show_view


def click_header(qtbot, view, column):
    header = view.grid.horizontalHeader()
    point = QPoint(header.sectionViewportPosition(column) + header.sectionSize(column) // 2, 8)
    qtbot.mouseClick(header.viewport(), Qt.MouseButton.LeftButton, pos=point)


def test_header_click_sorts_by_value_and_keeps_selection(show_view, driver, qtbot):
    view = show_view(TableView, TABLE)
    driver.click_row(view.grid, 0)
    for expected in (["9", "10", "–"], ["10", "9", "–"], ["10", "–", "9"]):
        click_header(qtbot, view, 1)
        assert read_table_columns(view)["Count"] == expected
        assert view.grid.get_current_source_row() == 0


@pytest.mark.parametrize("available_width", range(400, 1500, 130))
def test_compute_column_widths_shrinks_long_column_to_fit_whole_columns(available_width):
    widths = compute_column_widths([45, 900, 50, 110, 70, 60, 55, 90, 80], 1, available_width)
    assert available_width in accumulate(widths) and widths[1] >= 0.3 * available_width


def test_detail_columns_are_shown_on_request(show_view, driver):
    view = show_view(TableView, TABLE)
    assert list(read_table_columns(view)) == ["Name", "Count"]
    driver.click_button("All columns", view)
    assert list(read_table_columns(view)) == ["Name", "Count", "Extra"]


def test_copy_escapes_formulas_and_markup(show_view, driver, qtbot):
    view = show_view(TableView, TABLE)
    view.export_commands.copy_content()
    driver.wait_until_idle()
    content = QGuiApplication.clipboard().mimeData()
    assert len(content.text().splitlines()) == 4 and "\n=1+1" not in content.text()
    assert "&lt;b&gt;" in content.html()
    assert "&lt;b&gt;" in view.grid.model().index(1, 0).data(Qt.ItemDataRole.ToolTipRole)

    driver.click_row(view.grid, 2)
    qtbot.keySequence(view.grid, QKeySequence(QKeySequence.StandardKey.Copy))
    driver.wait_until_idle()
    assert QGuiApplication.clipboard().text().split() == ["Name", "Count", "c", "9"]


def test_saved_table_preserves_sort_order(show_view, driver, qtbot, tmp_path):
    view = show_view(TableView, TABLE)
    click_header(qtbot, view, 1)
    driver.stub_file_dialogs(tmp_path / "people.csv")
    view.export_commands.save_content()
    driver.wait_until_idle()
    assert (tmp_path / "people.csv").read_text("utf-8-sig").splitlines()[:2] == [
        "Name,Count",
        "c,9",
    ]


def test_large_table_formats_only_visible_cells(show_view, driver, qtbot):
    row_count, requested_rows = 3_000_000, set()

    def format_cell(row):
        requested_rows.add(row)
        return str(row)

    column = make_text_column("Row", format_cell, get_sort_keys=lambda: -np.arange(row_count))
    view = show_view(TableView, Table("Many", (column,), row_count))
    view.grid.selectAll()
    view.grab()
    click_header(qtbot, view, 0)
    driver.wait_until_idle()
    assert view.grid.model().index(0, 0).data() == str(row_count - 1)
    assert len(requested_rows) < 200


def test_chart_is_drawn_and_saved_at_print_resolution(show_view, driver, qtbot, tmp_path):
    chart = Chart("Line", lambda figure, _: figure.add_subplot().plot([0, 1]), size=(2, 1))
    view = show_view(ChartView, chart)
    qtbot.waitUntil(lambda: view.canvas.image.width() >= view.canvas.width() - 1, timeout=60_000)
    driver.stub_file_dialogs(tmp_path / "line")
    register_chart_export(view, driver.window.task_runner, lambda: chart)
    list_export_commands(view)[0].save_content()
    driver.wait_until_idle()
    assert QImage(str(tmp_path / "line.png")).width() == 600


def test_rows_are_painted_with_stripes_selection_and_text(show_view):
    view = show_view(TableView, TABLE)
    grid, colors = view.grid, get_theme().colors
    grid.select_source_row(2)
    image = grid.viewport().grab().toImage()
    tops = [grid.rowViewportPosition(row) for row in range(3)]
    backgrounds = [image.pixelColor(1, top + 1).name() for top in tops[1:]]
    assert backgrounds == [colors.stripe, colors.selection]
    for row, top in enumerate(tops):
        center_y = top + grid.rowHeight(row) // 2
        assert len({image.pixel(x, center_y) for x in range(grid.columnWidth(0))}) > 1


def test_chart_waits_for_the_first_compilation(show_view, monkeypatch, qtbot):
    monkeypatch.setattr(chart_view, "is_precompiling", lambda: True)
    view = show_view(ChartView, Chart("Empty", lambda figure, palette: None))
    assert view.canvas.image.isNull()
    monkeypatch.setattr(chart_view, "is_precompiling", lambda: False)
    qtbot.waitUntil(lambda: not view.canvas.image.isNull(), timeout=TIMEOUT_MS)


def test_chart_hidden_before_its_render_is_rendered_when_shown_again(show_view, driver):
    view = show_view(ChartView, Chart("First", lambda figure, palette: None))
    view.canvas.image = QImage()
    view.set_chart(Chart("Second", lambda figure, palette: None))
    view.canvas.repaint()
    view.hide()
    assert driver.window.task_runner.is_idle
    view.show()
    driver.wait_until_idle()
    assert not view.canvas.image.isNull()
