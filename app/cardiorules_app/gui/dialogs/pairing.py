"""Dialog that pairs another file's columns, labels and units with a study's."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

from PySide6.QtWidgets import QFormLayout, QLineEdit, QWidget

from cardiorules.data.dataset import Dataset
from cardiorules.data.schema import ColumnType, Schema
from cardiorules.preprocessing.matching import (
    UNIT_KEY,
    ColumnMatch,
    ManualPairs,
    make_unit_pairs,
    match_columns,
)
from cardiorules.reporting.charts.base import elide_label
from cardiorules_app.gui.tasks import TaskRunner
from cardiorules_app.gui.widgets.dialog import Dialog
from cardiorules_app.gui.widgets.inputs import ValueComboBox
from cardiorules_app.gui.widgets.layouts import (
    create_hbox,
    create_panel,
    create_scroll_area,
    resize_within_screen,
)
from cardiorules_app.gui.widgets.text import create_label

_MAX_LISTED_COLUMNS = 80
_MAX_PAIRED_LABELS = 40
_UNIT_WIDTH = 90


class PairingDialog(Dialog):
    def __init__(
        self,
        parent: QWidget,
        task_runner: TaskRunner,
        test_data: Dataset,
        matches: tuple[ColumnMatch, ...],
        pairs: ManualPairs,
        apply: Callable[[ManualPairs], object],
    ) -> None:
        form = QFormLayout()
        explanation = (
            "Say which column of the test file stands for each of this study’s, and what its "
            "other labels mean. Those that did not match by name come first."
        )
        super().__init__(
            parent, "Pair the test file", explanation, create_scroll_area(form), self._apply_pairs
        )
        self._task_runner, self._test_data, self._set_pairs = task_runner, test_data, apply
        self._unit_edits: dict[str, QLineEdit] = {}
        self._schema: Schema = tuple(match.attribute for match in matches)
        self._pairs = {tuple(pair) for pair in pairs}
        self.column_combos: dict[str, ValueComboBox] = {}
        self.label_combos: dict[tuple[str, str], ValueComboBox] = {}
        self._label_forms: dict[str, QFormLayout] = {}
        column_items = [
            ("", "None: take it as missing", ""),
            *((n, n, "") for n in test_data.column_names),
        ]
        for match in sorted(matches, key=lambda match: not requires_pairing(match)):
            name = match.attribute.name
            if len(self.column_combos) >= _MAX_LISTED_COLUMNS and not requires_pairing(match):
                break
            combo = self.column_combos[name] = ValueComboBox(f"Column for {name}")
            combo.setPlaceholderText("Not found: choose…")
            combo.set_items(column_items, match.source_name)
            combo.value_selected.connect(partial(self._pair_column, name))
            row = create_hbox(combo, stretch_item=combo)
            if match.attribute.type is ColumnType.NUMERIC:
                units = (pair[2] for pair in pairs if tuple(pair[:-1]) == (name, UNIT_KEY))
                edit = self._unit_edits[name] = QLineEdit(next(units, ""))
                edit.setAccessibleName(f"Unit of {name}")
                edit.setPlaceholderText("Same unit")
                edit.setToolTip("Its unit in this file, such as mmol/L, or a factor to multiply by")
                edit.setFixedWidth(_UNIT_WIDTH)
                row.addWidget(edit)
            form.addRow(create_label(elide_label(name), "heading"), row)
            self._label_forms[name] = QFormLayout()
            self._label_forms[name].setContentsMargins(20, 0, 0, 0)
            form.addRow(create_panel(self._label_forms[name]))
            self._show_label_combos(match)
        resize_within_screen(self, 560, 520)

    def _pair_column(self, name: str, test_name: str) -> None:
        self._pairs = {pair for pair in self._pairs if pair[0] != name} | {(name, test_name)}
        schema = tuple(attribute for attribute in self._schema if attribute.name == name)
        self._task_runner.submit_task(
            lambda _: match_columns(schema, self._test_data, [(name, test_name)])[0],
            self._show_label_combos,
            task_key=self.column_combos[name],
            owner=self,
        )

    def _show_label_combos(self, match: ColumnMatch) -> None:
        name = match.attribute.name
        form = self._label_forms[name]
        while form.rowCount():
            form.removeRow(0)
        self.label_combos = {
            key: combo for key, combo in self.label_combos.items() if key[0] != name
        }
        paired = {pair[2]: pair[1] for pair in self._pairs if len(pair) == 3 and pair[0] == name}
        value_items = [
            (None, "A value of its own", ""),
            *((value, value, "") for value in match.attribute.values),
        ]
        for label in match.unmatched_labels[:_MAX_PAIRED_LABELS]:
            combo = self.label_combos[name, label] = ValueComboBox(f"Meaning of {label} in {name}")
            combo.set_items(value_items, paired.get(label))
            form.addRow(create_label(f"“{elide_label(label)}” means"), combo)
        if (container := form.parentWidget()) is not None:
            container.setVisible(bool(match.unmatched_labels))

    def _apply_pairs(self) -> None:
        labels = [
            (name, str(combo.value), test_label)
            for (name, test_label), combo in self.label_combos.items()
            if combo.value
        ]
        units = {name: edit.text().strip() for name, edit in self._unit_edits.items()}
        unit_pairs = make_unit_pairs({name: unit for name, unit in units.items() if unit})
        self._set_pairs((*sorted(filter_column_pairs(list(self._pairs))), *labels, *unit_pairs))


def filter_column_pairs(pairs: ManualPairs) -> list[tuple[str, ...]]:
    return [tuple(pair) for pair in pairs if len(pair) == 2]


def requires_pairing(match: ColumnMatch) -> bool:
    return match.source_name is None or bool(match.unmatched_labels)
