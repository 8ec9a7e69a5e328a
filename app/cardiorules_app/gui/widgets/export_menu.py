"""The Export menu, which copies or saves any table, chart or tree of the page in view."""

from __future__ import annotations

from collections.abc import Callable

from PySide6.QtCore import QObject
from PySide6.QtWidgets import QMenu, QPushButton, QWidget

from cardiorules_app.gui.widgets.text import create_menu_button, escape_mnemonics

ContainerGetter = Callable[[], QWidget | None]


class ExportCommands(QObject):
    """Registers the content of `view` with the Export menu of any container that holds `view`."""

    def __init__(
        self,
        view: QWidget,
        get_title: Callable[[], str],
        copy_content: Callable[[], object] | None,
        save_content: Callable[[], object],
    ) -> None:
        super().__init__(view)
        self.get_title, self.copy_content, self.save_content = get_title, copy_content, save_content


def list_export_commands(container: QWidget) -> list[ExportCommands]:
    """Return the commands of the titled views in `container`, excluding those of its dialogs."""
    return [
        commands
        for commands in container.findChildren(ExportCommands)
        if isinstance(view := commands.parent(), QWidget)
        and view.window() is container.window()
        and commands.get_title()
    ]


def add_page_exports(menu: QMenu, get_container: ContainerGetter) -> None:
    """Add Copy and Save submenus to `menu`, which list the container's views when it opens."""
    copy_menu, save_menu = QMenu("Copy from this page", menu), QMenu("Save from this page", menu)
    menu.addMenu(copy_menu)
    menu.addMenu(save_menu)

    def populate_menus() -> None:
        copy_menu.clear()
        save_menu.clear()
        container = get_container()
        for commands in list_export_commands(container) if container else ():
            title = escape_mnemonics(commands.get_title())
            if commands.copy_content is not None:
                copy_menu.addAction(title, commands.copy_content)
            save_menu.addAction(f"{title}…", commands.save_content)
        for submenu in (copy_menu, save_menu):
            submenu.setEnabled(not submenu.isEmpty())

    menu.aboutToShow.connect(populate_menus)


def create_export_button(get_container: ContainerGetter) -> QPushButton:
    button, menu = create_menu_button("Export")
    add_page_exports(menu, get_container)
    return button
