"""Tree widget with a title and a toolbar."""

from __future__ import annotations

from PySide6.QtWidgets import QFrame, QWidget

from cardiorules.reporting.charts.base import IMAGE_FORMATS
from cardiorules.reporting.charts.tree_layout import (
    DrawableTree,
)
from cardiorules_app.gui.tasks import TaskRunner
from cardiorules_app.gui.widgets.export_menu import ExportCommands
from cardiorules_app.gui.widgets.file_dialogs import choose_save_path
from cardiorules_app.gui.widgets.layouts import TOOLBAR_MARGINS, create_hbox, create_vbox
from cardiorules_app.gui.widgets.text import (
    ElidedLabel,
    create_button,
    create_menu_button,
    with_accessible_name,
)
from cardiorules_app.gui.widgets.tree_canvas import INITIAL_ROW_COUNT, ZOOM_STEP, TreeCanvas
from cardiorules_app.gui.widgets.tree_painter import save_tree_image


class TreeView(QFrame):
    def __init__(
        self, task_runner: TaskRunner, tree: DrawableTree, *tools: QWidget, title: str = ""
    ) -> None:
        """`title` replaces the tree's own title on screen."""
        super().__init__()
        self._task_runner = task_runner
        self.setProperty("role", "card")
        self.canvas = canvas = TreeCanvas(task_runner, tree)
        zoom_out_button = with_accessible_name(
            create_button("−", lambda: canvas.zoom_by(1 / ZOOM_STEP), "quiet", "Zoom out (−)"),
            "Zoom out",
        )
        zoom_in_button = with_accessible_name(
            create_button(
                "+", lambda: canvas.zoom_by(ZOOM_STEP), "quiet", "Zoom in (+, or Ctrl+wheel)"
            ),
            "Zoom in",
        )
        fit_button = create_button(
            "Fit", canvas.fit_to_view, "quiet", "Fit the tree to the view (0)"
        )
        branches_button, menu = create_menu_button("Branches", "quiet")
        menu.addAction("Unfold all", lambda: canvas.expand_to_row_count(len(tree.parents)))
        menu.addAction("Show the largest", lambda: canvas.expand_to_row_count(INITIAL_ROW_COUNT))
        menu.addAction("Fold to the first split", lambda: canvas.expand_to_row_count(1))
        self.export_commands = ExportCommands(self, lambda: tree.title, None, self.save_image)
        title_label = ElidedLabel(title or tree.title, "heading")
        toolbar = create_hbox(
            title_label,
            *tools,
            zoom_out_button,
            zoom_in_button,
            fit_button,
            branches_button,
            stretch_item=title_label,
            margin=TOOLBAR_MARGINS,
            spacing=0,
        )
        self.setLayout(create_vbox(toolbar, canvas, stretch_item=canvas, margin=4, spacing=0))

    def save_image(self) -> None:
        if path := choose_save_path(self, "Save the tree", "tree", IMAGE_FORMATS):
            layout = self.canvas.get_export_layout()
            self._task_runner.submit_save("the tree", lambda: save_tree_image(layout, path))
