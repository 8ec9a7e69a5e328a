"""Drives the main window through the captions and accessible names of its controls."""

from pathlib import Path

from PySide6.QtCore import QEvent, Qt
from PySide6.QtWidgets import (
    QAbstractButton,
    QApplication,
    QComboBox,
    QDialog,
    QFileDialog,
    QLineEdit,
    QMenu,
)

from cardiorules_app.gui.main_window import MainWindow
from cardiorules_app.gui.widgets.page_view import PageView

# The first study on a fresh checkout compiles the kernels.
TIMEOUT_MS = 120_000


class WindowDriver:
    def __init__(self, qtbot, monkeypatch, *, load_workspace=True):
        self.qtbot, self._monkeypatch = qtbot, monkeypatch
        self.window = MainWindow()
        if load_workspace:
            self.window.loader.finish()
        qtbot.addWidget(self.window)
        self.window.resize(1366, 700)
        self.window.show()

    @property
    def workspace(self):
        return self.window.workspace

    def wait_until_idle(self):
        """Wait until all tasks, including those they trigger, have finished."""

        def is_idle():
            # A task that ends during these iterations may leave a pending timer, so check twice.
            was_idle = self.window.task_runner.is_idle
            for _ in range(3):
                QApplication.processEvents()
                QApplication.sendPostedEvents(None, QEvent.Type.DeferredDelete)
            return was_idle and self.window.task_runner.is_idle

        self.qtbot.waitUntil(is_idle, timeout=TIMEOUT_MS)

    def stub_file_dialogs(self, path):
        """Make every file and directory dialog return `path`."""
        for name in ("getOpenFileName", "getSaveFileName"):
            self._monkeypatch.setattr(QFileDialog, name, lambda *_, **__: (str(path), ""))
        self._monkeypatch.setattr(QFileDialog, "getExistingDirectory", lambda *_: str(path))

    def open_file(self, path):
        self.stub_file_dialogs(Path(path))
        self.trigger_action("Open file…")

    def get_dialog(self):
        return _get_single(
            [d for d in self.window.findChildren(QDialog) if d.isVisible()], "dialog"
        )

    def find_widget(self, widget_type, name, within=None):
        """Return the only visible `widget_type` whose caption or accessible name is `name`."""

        def get_names(control):
            caption = control.text() if isinstance(control, QAbstractButton) else ""
            return control.accessibleName(), caption.partition(" · ")[0]

        controls = (within or self.window).findChildren(widget_type)
        return _get_single([c for c in controls if c.isVisible() and name in get_names(c)], name)

    def click_button(self, name, within=None, *, wait=True):
        button = self.find_widget(QAbstractButton, name, within)
        assert button.isEnabled(), button.toolTip()
        button.click()
        if wait:
            self.wait_until_idle()

    def select_item(self, name, text, within=None):
        """Select the first item that starts with `text` in the combo box `name`."""
        combo = self.find_widget(QComboBox, name, within)
        index = combo.findText(text, Qt.MatchFlag.MatchStartsWith)
        assert combo.isEnabled() and index >= 0, f"{name} does not offer {text}"
        combo.setCurrentIndex(index)
        combo.activated.emit(index)
        self.wait_until_idle()

    def type_text(self, name, text, within=None):
        edit = self.find_widget(QLineEdit, name, within)
        assert edit.isEnabled(), edit.toolTip()
        edit.selectAll()
        self.qtbot.keyClick(edit, Qt.Key.Key_Delete)
        self.qtbot.keyClicks(edit, text)
        self.wait_until_idle()

    def find_action(self, text):
        actions = {a for menu in self.window.findChildren(QMenu) for a in menu.actions()}
        return _get_single([a for a in actions if a.text().replace("&", "") == text], text)

    def trigger_action(self, text):
        action = self.find_action(text)
        assert action.isEnabled(), action.toolTip()
        action.trigger()
        self.wait_until_idle()

    def export_item(self, menu_title, text, within=None):
        """Trigger the item `text` in the submenu `menu_title` of the visible Export button."""
        menu = self.find_widget(QAbstractButton, "Export", within).menu()
        menu.aboutToShow.emit()
        submenu = _get_single(
            [m for m in menu.findChildren(QMenu) if m.title() == menu_title], text
        )
        _get_single([a for a in submenu.actions() if a.text() == text], text).trigger()
        self.wait_until_idle()

    def click_row(self, grid, row):
        index = grid.model().index(row, 0)
        grid.scrollTo(index)
        point = grid.visualRect(index).center()
        self.qtbot.mouseClick(grid.viewport(), Qt.MouseButton.LeftButton, pos=point)
        self.wait_until_idle()

    def open_page(self, title):
        """Show the result page `title` and return it once it is fully built."""
        page = self.workspace.result_tab.show_page(title)
        assert isinstance(page, PageView) and page.page.title == title
        self.qtbot.waitUntil(
            lambda: page.is_complete or self.window.error_banner.isVisible(), timeout=TIMEOUT_MS
        )
        self.wait_until_idle()
        return page

    @property
    def message(self):
        """The text of the error banner if visible, else of the toast, else ""."""
        visible_banners = (
            m for m in (self.window.error_banner, self.window.toast) if m.isVisible()
        )
        return next((message.message_label.text() for message in visible_banners), "")

    @property
    def result(self):
        return self.workspace.result_tab.view_model.result

    @property
    def overview(self):
        return self.workspace.result_tab.overview


def read_table_columns(view):
    """Return the displayed cell texts of `view`, keyed by column title."""
    model = view.grid.model()
    return {
        model.headerData(column, Qt.Orientation.Horizontal): [
            model.index(row, column).data() for row in range(model.rowCount())
        ]
        for column in range(model.columnCount())
    }


def _get_single(widgets, name):
    assert len(widgets) == 1, f"{len(widgets)} visible controls are called “{name}”"
    return widgets[0]
