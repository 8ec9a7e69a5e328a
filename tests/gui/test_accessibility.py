"""Keyboard navigation, accessible names and wrapping of rule text."""

import pytest
from PySide6.QtCore import Qt
from PySide6.QtGui import QAccessible
from PySide6.QtWidgets import QAbstractButton, QAbstractSpinBox, QApplication, QComboBox, QWidget

from cardiorules_app.gui.widgets.table_grid import TableGrid
from cardiorules_app.gui.widgets.table_layout import wrap_text

CONTROL = Qt.KeyboardModifier.ControlModifier


@pytest.fixture
def started_driver(driver, cohort_file, qtbot):
    driver.open_file(cohort_file)
    with qtbot.waitActive(driver.window):
        driver.window.activateWindow()
    qtbot.keyClick(driver.window, Qt.Key.Key_R, CONTROL)
    driver.wait_until_idle()
    return driver


def _get_accessible_name(widget):
    return QAccessible.queryAccessibleInterface(widget).text(QAccessible.Text.Name)


def _collect_tab_stops(driver):
    stops = []
    while (focused := QApplication.focusWidget()) not in stops:
        stops.append(focused)
        driver.qtbot.keyClick(focused, Qt.Key.Key_Tab)
    return stops


@pytest.mark.parametrize("key", [Qt.Key.Key_1, Qt.Key.Key_2, Qt.Key.Key_3])
def test_tab_key_reaches_every_control_and_all_are_named(started_driver, qtbot, key):
    qtbot.keyClick(started_driver.window, key, CONTROL)
    started_driver.wait_until_idle()
    stops = _collect_tab_stops(started_driver)
    controls = [
        widget
        for widget in started_driver.window.findChildren(QWidget)
        if isinstance(widget, QAbstractButton | QComboBox | QAbstractSpinBox | TableGrid)
        and widget.isVisible()
        and widget.isEnabled()
    ]
    assert len(controls) > 5
    assert not [_get_accessible_name(control) for control in controls if control not in stops]
    for stop in stops:
        assert _get_accessible_name(stop), stop


def test_wrap_text_prefers_breaks_between_conditions():
    rule = "a > 1 AND b > 2 AND (pain = sharp or dull or burning) AND c = 3"
    assert wrap_text(rule, (" AND ", " or "), lambda line: len(line) <= 26) == [
        "a > 1 AND b > 2",
        "AND (pain = sharp or dull",
        "or burning) AND c = 3",
    ]
