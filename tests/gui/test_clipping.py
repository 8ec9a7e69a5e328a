"""No control or title is clipped, at 1366 × 768 or on a 1920 × 1080 screen at 200%."""

import pytest
from PySide6.QtCore import QSize, Qt
from PySide6.QtGui import QImage
from PySide6.QtWidgets import QListWidget, QTabBar, QTableWidget

from cardiorules.resources import get_samples_directory
from cardiorules_app.gui.widgets import chart_view
from cardiorules_app.gui.widgets.deck import Deck
from cardiorules_app.gui.widgets.inputs import ValueComboBox
from cardiorules_app.gui.widgets.layouts import (
    create_hbox,
    create_panel,
    create_scroll_area,
    create_vbox,
)
from cardiorules_app.gui.widgets.text import ElidedLabel, create_button, create_label
from tests.gui.clipping import list_clipped_names

# The window's client area on each screen.
SIZES = [(1366, 700), (960, 500)]


def test_clipped_widgets_are_detected(qtbot):
    title = ElidedLabel("Score card: risk", "heading")
    title.setFixedWidth(30)
    button = create_button("Beyond the right edge", print)
    area = create_scroll_area(create_hbox(create_label("Fits"), title, button))
    qtbot.addWidget(area)
    area.resize(130, 60)
    area.show()
    assert list_clipped_names(area) == ["Score card: risk", "Beyond the right edge"]


def test_elided_items_tabs_and_headers_are_detected(qtbot):
    combo, tab_bar = ValueComboBox("Study"), QTabBar(expanding=False)
    combo.set_items([(0, "A study name that is too long", "")], 0)
    tab_bar.addTab("Fits")
    tab_bar.addTab("A tab beyond the edge")
    table, check_list = QTableWidget(0, 2), QListWidget()
    table.setHorizontalHeaderLabels(["Fits", "A header wider than its column"])
    check_list.addItem("Short row")
    check_list.item(0).setCheckState(Qt.CheckState.Unchecked)
    check_list.item(0).setSizeHint(QSize(100, 12))
    panel = create_panel(create_vbox(combo, tab_bar, table, check_list))
    qtbot.addWidget(panel)
    panel.setFixedWidth(150)
    panel.show()
    assert list_clipped_names(panel) == [
        "A study name that is too long",
        "A tab beyond the edge",
        "A header wider than its column",
        "Short row",
    ]


@pytest.mark.parametrize("size", SIZES)
def test_data_mining_tab_and_dialogs_are_not_clipped(driver, size):
    driver.window.resize(*size)
    driver.open_file(get_samples_directory() / "cleveland.arff")
    assert driver.window.size().toTuple() == size and not list_clipped_names(driver.window)
    driver.select_item("Method", "Thesis")
    for section in driver.workspace.mining_tab.study_panel.sections.values():
        section.set_expanded(True)
    driver.workspace.settings_model.set_options(min_leaf=5, threshold=0.25, seed=123456789)
    driver.wait_until_idle()
    assert not list_clipped_names(driver.window)
    for action_text in (
        "Compare methods…",
        "Clinical coding…",
        "Merge values…",
        "Combine outcomes…",
    ):
        driver.trigger_action(action_text)
        assert not list_clipped_names(driver.get_dialog()), action_text
        driver.get_dialog().reject()


@pytest.mark.parametrize(
    ("file_name", "method", "size"),
    [
        ("cleveland.arff", "compact", SIZES[0]),
        ("cleveland.arff", "score", SIZES[0]),
        ("cleveland.arff", "thesis", SIZES[0]),
        ("cleveland.arff", "logistic", SIZES[1]),
        ("synthetic-follow-up.csv", "compact", SIZES[1]),
    ],
)
def test_result_and_patient_tabs_are_not_clipped(driver, monkeypatch, file_name, method, size):
    # Only the geometry is checked, so the charts need no pixels.
    monkeypatch.setattr(chart_view, "_render_chart", lambda *_: QImage())
    driver.window.resize(*size)
    driver.open_file(get_samples_directory() / file_name)
    driver.workspace.settings_model.set_options(method=method, test="split")
    driver.click_button("Start")
    for page in driver.workspace.result_tab.view_model.pages:
        for deck in driver.open_page(page.title).findChildren(Deck):
            assert not list_clipped_names(driver.window), page.title
            deck.stack.setCurrentIndex(deck.stack.count() - 1)
            driver.wait_until_idle()
        assert not list_clipped_names(driver.window), page.title
    driver.workspace.result_tab.show_page("Overview")
    for other_size in SIZES:
        driver.window.resize(*other_size)
        for tab_title in ("Patient", "Result"):
            driver.trigger_action(tab_title)
            assert driver.window.size().toTuple() == other_size
            assert not list_clipped_names(driver.window), (other_size, tab_title)
