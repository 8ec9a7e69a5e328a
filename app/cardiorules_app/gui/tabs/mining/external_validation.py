"""Selection of an external test file."""

from __future__ import annotations

from pathlib import Path

from PySide6.QtWidgets import QWidget

from cardiorules.data.dataset import Dataset
from cardiorules.io.readers import read_table
from cardiorules.preprocessing.matching import ColumnMatch, match_columns
from cardiorules.progress import Progress
from cardiorules.study.options import OPTIONS
from cardiorules_app.gui.dialogs.pairing import PairingDialog, filter_column_pairs, requires_pairing
from cardiorules_app.gui.state.settings import SettingsModel
from cardiorules_app.gui.widgets.file_dialogs import choose_data_file
from cardiorules_app.gui.widgets.form import Form
from cardiorules_app.gui.widgets.layouts import create_hbox
from cardiorules_app.gui.widgets.text import ElidedLabel, create_button


class TestFileRow(QWidget):
    def __init__(self, settings_model: SettingsModel, form: Form) -> None:
        super().__init__()
        self._settings_model, self._form = settings_model, form
        self._name_label = ElidedLabel()
        self.choose_button = create_button("Choose…", self._choose_file, "link")
        self.choose_button.setAccessibleName("Choose the test file")
        self.pair_button = create_button(
            "Pair…", self._edit_pairs, "link", "Pair columns and labels by hand"
        )
        widgets = (self._name_label, self.choose_button, self.pair_button)
        self.setLayout(create_hbox(*widgets, stretch_item=self._name_label, spacing=0))
        form.add_row(
            "Test file", self, "Its columns and labels are matched to this file’s by name."
        )
        settings_model.changed.connect(self._refresh_view)

    def _refresh_view(self) -> None:
        options = self._settings_model.options
        self._form.set_row_visible(self, OPTIONS["test"].get_value(options) == "file")
        test_file = options.get("test_file")
        self._name_label.setText(test_file.name if test_file else "None yet")
        self.pair_button.setVisible(test_file is not None)

    def _choose_file(self) -> None:
        if path := choose_data_file(self, "Choose the test file"):
            self._match_file(path, is_new_file=True)

    def _edit_pairs(self) -> None:
        if path := self._settings_model.options.get("test_file"):
            self._match_file(path, is_new_file=False)

    def _match_file(self, path: Path, *, is_new_file: bool) -> None:
        if (prepared := self._settings_model.dataset_model.prepared) is None:
            return
        options = self._settings_model.options
        read_options, pairs = (
            (None, ()) if is_new_file else (options.get("test_reading"), options.get("pairs", ()))
        )

        def read_and_match(progress: Progress) -> tuple[Dataset, tuple[ColumnMatch, ...]]:
            test_data = read_table(path, read_options, progress)
            return test_data, match_columns(
                prepared.test_schema, test_data, filter_column_pairs(pairs)
            )

        def show_matches(loaded: tuple[Dataset, tuple[ColumnMatch, ...]]) -> None:
            if self._settings_model.dataset_model.prepared is not prepared:
                return
            self._settings_model.set_options(test_file=path, test_reading=read_options, pairs=pairs)
            if not is_new_file or any(map(requires_pairing, loaded[1])):
                PairingDialog(
                    self,
                    self._settings_model.dataset_model.task_runner,
                    *loaded,
                    pairs,
                    lambda new_pairs: self._settings_model.set_options(pairs=new_pairs),
                ).open()

        self._settings_model.dataset_model.task_runner.submit_task(
            read_and_match, show_matches, title=f"Opening {path.name}", task_key=self
        )
