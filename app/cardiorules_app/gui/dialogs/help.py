"""The user guide dialog and the About box."""

from __future__ import annotations

from PySide6.QtCore import QSize
from PySide6.QtWidgets import QDialog, QMessageBox, QTextBrowser, QWidget

from cardiorules.resources import get_resource_path
from cardiorules.version import VERSION
from cardiorules_app.gui.widgets.layouts import create_hbox, create_vbox
from cardiorules_app.gui.widgets.text import create_button, with_accessible_name

TAGLINE = "Readable rules for coronary events, with evidence of how they hold on unseen patients."


def show_guide(parent: QWidget) -> None:
    dialog = QDialog(parent)
    dialog.setWindowTitle("CardioRules guide")
    browser = with_accessible_name(QTextBrowser(), "Guide")
    browser.document().setDocumentMargin(16)
    browser.setMarkdown(get_resource_path("guide.md").read_text(encoding="utf-8"))
    dialog.setLayout(
        create_vbox(browser, create_hbox(None, create_button("Close", dialog.accept)), margin=12)
    )
    dialog.finished.connect(dialog.deleteLater)
    dialog.resize(QSize(720, 620).boundedTo(parent.size()))
    dialog.show()


def show_about(parent: QWidget) -> None:
    QMessageBox.about(
        parent,
        "About CardioRules",
        f"CardioRules {VERSION}\n\n{TAGLINE}\n\n"
        "It works on this computer, and never changes the files that it opens.\n\n"
        "The window uses Qt, through PySide6, under the LGPL.",
    )
