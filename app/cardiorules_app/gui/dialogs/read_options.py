"""Dialog that shows the read options of the open file and reloads it with new ones."""

from __future__ import annotations

from dataclasses import asdict
from functools import partial
from typing import Any

from PySide6.QtWidgets import QComboBox, QLineEdit, QSpinBox, QWidget

from cardiorules.data.source import DataSource, ReadOptions
from cardiorules.io.readers import FILE_FORMATS
from cardiorules.progress import Progress
from cardiorules_app.gui.dialogs.base import AsyncValidatedDialog, CommitCallback, ValidationTask
from cardiorules_app.gui.dialogs.fields import create_form_layout
from cardiorules_app.gui.state.dataset import DatasetModel, reload_file
from cardiorules_app.gui.widgets.inputs import ValueComboBox
from cardiorules_app.gui.widgets.text import create_label

_SEPARATORS = {",": "Comma", ";": "Semicolon", "\t": "Tab", "|": "Vertical bar", " ": "Spaces"}
_DECIMALS = {".": "Point (4.2)", ",": "Comma (4,2)"}
_DATES = {None: "As each column shows", True: "Day first (31/01)", False: "Month first (01/31)"}
_HIDDEN = {None: "Include them", True: "Leave them out"}
_LAYOUTS = {None: "As its own program shows them", True: "As stored, row by row"}
_ENCODINGS = ("utf-8", "utf-16", "cp1252", "cp1250", "cp1251", "cp1253", "cp1254", "mac-roman")
_MAX_HEADER_ROW = 1000
_CELL_DEPENDENT_OPTIONS = ("header_row", "decimal", "missing")


def describe_read_options(source: DataSource) -> str:
    """Return a one-line summary of the file name and read options of `source`."""
    options, parts = source.options, [source.path.name]
    if options.sheet is not None:
        suffix = f" of {len(source.sheet_names)}" if len(source.sheet_names) > 1 else ""
        parts.append(f"sheet “{options.sheet}”{suffix}")
    if options.separator is not None:
        parts.append(f"{_SEPARATORS.get(options.separator, options.separator).lower()}-separated")
    if options.header_row is not None:
        parts.append(f"names in row {options.header_row}" if options.header_row else "no header")
    if options.decimal == ",":
        parts.append("decimal commas")
    return " · ".join([*parts, *filter(None, [options.encoding])])


class ReadOptionsDialog(AsyncValidatedDialog):
    def __init__(self, parent: QWidget, dataset_model: DatasetModel, source: DataSource) -> None:
        form, self._source, options = create_form_layout(), source, source.options
        explanation = f"{source.path.name} ({source.format}) was read like this."
        super().__init__(
            parent,
            dataset_model,
            "How the file was read",
            explanation,
            form,
            self._create_read_task,
            "Read again",
        )
        self.sheet_combo = _create_combo(
            "Sheet", {name: name for name in source.sheet_names}, options.sheet
        )
        self.header_row_spinbox = QSpinBox(maximum=_MAX_HEADER_ROW)
        self.header_row_spinbox.setSpecialValueText("No header")
        self.header_row_spinbox.setValue(options.header_row or 0)
        self.separator_combo = _create_combo("Separator", _SEPARATORS, options.separator)
        self.decimal_combo = _create_combo("Decimal mark", _DECIMALS, options.decimal)
        self.encoding_combo = QComboBox(editable=True)
        self.encoding_combo.addItems(_ENCODINGS)
        self.encoding_combo.setCurrentText(options.encoding or "")
        self.missing_edit = QLineEdit(", ".join(options.missing or ()))
        self.missing_edit.setCursorPosition(0)
        self.day_first_combo = _create_combo("Dates", _DATES, options.day_first)
        self.hidden_combo = _create_combo(
            "Hidden rows and columns", _HIDDEN, options.skip_hidden or None
        )
        self.literal_combo = _create_combo("Read cells", _LAYOUTS, options.literal or None)
        controls = {
            "sheet": ("Sheet", self.sheet_combo),
            "header_row": ("Row with the names", self.header_row_spinbox),
            "separator": ("Separator", self.separator_combo),
            "decimal": ("Decimal mark", self.decimal_combo),
            "encoding": ("Encoding", self.encoding_combo),
            "day_first": ("Dates", self.day_first_combo),
            "skip_hidden": ("Hidden rows and columns", self.hidden_combo),
            "literal": ("Read cells", self.literal_combo),
            "missing": ("Counts as missing", self.missing_edit),
        }
        for name, (title, control) in controls.items():
            if name in FILE_FORMATS[source.format].option_names:
                control.setAccessibleName(title)
                form.addRow(title, control)
        hint = "Besides empty cells. Take a spelling out to make it an ordinary value."
        form.addRow("", create_label(hint, "muted"))
        self._initial_values = self._get_values()
        self.setMinimumWidth(620)
        self.fit_to_contents()

    def _get_values(self) -> dict[str, Any]:
        return {
            "sheet": self.sheet_combo.value,
            "header_row": self.header_row_spinbox.value(),
            "separator": self.separator_combo.value,
            "decimal": self.decimal_combo.value,
            "encoding": self.encoding_combo.currentText().strip() or None,
            "day_first": self.day_first_combo.value,
            "skip_hidden": self.hidden_combo.value,
            "literal": self.literal_combo.value,
            "missing": tuple(filter(None, map(str.strip, self.missing_edit.text().split(",")))),
        }

    def _create_read_task(self) -> ValidationTask:
        changed = {
            name: value
            for name, value in self._get_values().items()
            if value != self._initial_values[name]
        }
        cells_change = bool(changed.keys() & {"sheet", "separator"})
        reset_options = dict.fromkeys(_CELL_DEPENDENT_OPTIONS if cells_change else ())
        options = ReadOptions(**asdict(self._source.options) | reset_options | changed)
        dataset_model, path, config = (
            self._dataset_model,
            self._source.path,
            self._dataset_model.data_config,
        )

        def read_file(progress: Progress) -> CommitCallback:
            return partial(
                dataset_model.set_prepared_data, *reload_file(path, options, config, progress)
            )

        return read_file


def _create_combo(name: str, captions: dict[Any, str], current: object) -> ValueComboBox:
    combo = ValueComboBox(name)
    extra_captions = {} if current is None or current in captions else {current: str(current)}
    combo.set_items(
        ((value, text, "") for value, text in (captions | extra_captions).items()), current
    )
    return combo
