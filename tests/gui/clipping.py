"""Detection of clipped and elided text in the visible widgets of a window."""

from PySide6.QtCore import QPoint, Qt
from PySide6.QtWidgets import (
    QCheckBox,
    QComboBox,
    QHeaderView,
    QLabel,
    QLineEdit,
    QListWidget,
    QPushButton,
    QTabBar,
    QWidget,
)

from cardiorules_app.gui.widgets.chart_view import ChartCanvas
from cardiorules_app.gui.widgets.inputs import ValueComboBox
from cardiorules_app.gui.widgets.text import ElidedLabel
from cardiorules_app.gui.widgets.tree_canvas import MIN_READABLE_SCALE, TreeCanvas

CHECK_INDICATOR_SIZE = 16
# The horizontal padding and decorations that the style sheet gives each control.
COMBO_PADDING, EDIT_PADDING, HEADER_PADDING, TAB_PADDING = 38, 14, 16, 24


def list_clipped_names(root):
    """Return the text or accessible name of everything visible in `root` that is cut off."""
    return [
        name
        for widget in root.findChildren(QWidget)
        if widget.isVisible() and widget.window() is root.window()
        for name in _list_clipped_texts(widget)
    ]


def _list_clipped_texts(widget):
    if isinstance(widget, QTabBar):
        return [
            widget.tabText(index)
            for index in range(widget.count())
            if widget.isTabVisible(index) and _is_tab_clipped(widget, index)
        ]
    if isinstance(widget, QHeaderView):
        return _list_elided_headers(widget)
    if isinstance(widget, QListWidget):
        items = map(widget.item, range(widget.count()))
        return [item.text() for item in items if _is_item_clipped(widget, item)]
    if isinstance(widget, ChartCanvas):
        is_whole = widget.visibleRegion().boundingRect() == widget.rect()
        return [] if is_whole else [widget.accessibleName()]
    if isinstance(widget, TreeCanvas):
        scroll_range = widget.horizontalScrollBar().maximum() + widget.verticalScrollBar().maximum()
        is_whole = widget.scale >= MIN_READABLE_SCALE and not scroll_range
        return [] if is_whole else [widget.accessibleName()]
    if not isinstance(widget, QLabel | QPushButton | QCheckBox | QComboBox | QLineEdit):
        return []
    if not _exceeds_ancestor_width(widget) and not _is_text_clipped(widget):
        return []
    return [
        widget.currentText()
        if isinstance(widget, QComboBox)
        else widget.text() or widget.accessibleName()
    ]


def _measure_width(widget, text):
    return widget.fontMetrics().horizontalAdvance(text)


def _exceeds_ancestor_width(widget):
    ancestor = widget
    while not ancestor.isWindow():
        ancestor = ancestor.parentWidget()
        left = widget.mapTo(ancestor, QPoint()).x()
        if left < 0 or left + widget.width() > ancestor.width():
            return True
    return False


def _is_text_clipped(widget):
    if isinstance(widget, ElidedLabel):
        return _measure_width(widget, widget.text()) > widget.width() + 1
    if isinstance(widget, ValueComboBox):
        return widget.currentIndex() >= 0 and widget.displayed_text != widget.currentText()
    if isinstance(widget, QComboBox):
        return _measure_width(widget, widget.currentText()) > widget.width() - COMBO_PADDING
    if isinstance(widget, QLineEdit):
        placeholder = "" if widget.text() or not widget.isEnabled() else widget.placeholderText()
        return _measure_width(widget, placeholder) > widget.width() - EDIT_PADDING
    if isinstance(widget, QCheckBox) and widget.height() < CHECK_INDICATOR_SIZE:
        return True
    if isinstance(widget, QLabel) and widget.wordWrap():
        return widget.heightForWidth(widget.width()) > widget.height()
    return widget.width() < widget.sizeHint().width()


def _is_tab_clipped(tab_bar, index):
    rect, text = tab_bar.tabRect(index), tab_bar.tabText(index).replace("&&", "&")
    is_elided = _measure_width(tab_bar, text) > rect.width() - TAB_PADDING + 2
    return is_elided or not tab_bar.rect().contains(rect)


def _list_elided_headers(header):
    if header.orientation() is not Qt.Orientation.Horizontal:
        return []
    titles = [
        header.model().headerData(index, header.orientation()) for index in range(header.count())
    ]
    return [
        title
        for index, title in enumerate(titles)
        if _measure_width(header, title) > header.sectionSize(index) - HEADER_PADDING
    ]


def _is_item_clipped(view, item):
    rect = view.visualItemRect(item)
    has_box = item.data(Qt.ItemDataRole.CheckStateRole) is not None
    text_width = _measure_width(view, item.text()) + 2 * CHECK_INDICATOR_SIZE * has_box
    return text_width > view.viewport().width() or (
        has_box and rect.height() < CHECK_INDICATOR_SIZE
    )
