"""Dialog that chooses the subgroups and the comparators, and maps an equation's inputs."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from PySide6.QtWidgets import QCheckBox, QGridLayout, QTabWidget, QWidget

from cardiorules.data.column import Column
from cardiorules.data.dataset import Dataset
from cardiorules.errors import UserError
from cardiorules.evaluation.subgroups import MAX_GROUP_COUNT, find_default_columns
from cardiorules.io.atomic_write import write_new_file
from cardiorules.preprocessing.comparators import (
    find_input_sources,
    format_comparator,
    parse_comparator,
)
from cardiorules.preprocessing.equation_inputs import infer_answers, list_units
from cardiorules.preprocessing.equations import (
    EQUATION_SUFFIX,
    list_equation_paths,
    load_equation,
    read_equation_payload,
)
from cardiorules.preprocessing.steps.coding import can_supply_factor
from cardiorules.records.comparator import ComparatorRecord, EquationInputRecord, InputSourceRecord
from cardiorules.reporting.charts.base import elide_label
from cardiorules.study.assessment import AssessmentPlan
from cardiorules_app.gui.widgets.dialog import Dialog
from cardiorules_app.gui.widgets.file_dialogs import choose_open_path, choose_save_path
from cardiorules_app.gui.widgets.inputs import ValueComboBox
from cardiorules_app.gui.widgets.layouts import (
    clear_layout,
    create_hbox,
    create_panel,
    create_scroll_area,
    create_vbox,
    resize_within_screen,
)
from cardiorules_app.gui.widgets.text import create_button, create_label, escape_mnemonics

ASSESSMENT_TITLE = "Subgroups and comparators"

_CHECKBOXES_PER_ROW = 3
_LABELS_PER_ROW = 3
_MAX_LISTED_COLUMNS = 300
_ANSWER_ITEMS = (("yes", "yes", ""), ("no", "no", ""), ("", "missing", ""))


class AssessmentDialog(Dialog):
    """Calls `apply` with the options `by` and `comparator`, once they fit `table`."""

    def __init__(
        self,
        parent: QWidget,
        table: Dataset,
        candidates: Sequence[Column],
        selection: tuple[tuple[str, ...], tuple[str, ...]],
        apply: Callable[[tuple[str, ...], tuple[str, ...]], object],
    ) -> None:
        self._table, self._candidates, self._apply_selection = table, candidates, apply
        self._default_names = find_default_columns(candidates)
        by, texts = selection
        records = [parse_comparator(text, table) for text in texts]
        self._column_texts = {r.column: t for r, t in zip(records, texts, strict=True) if r.column}
        self.tabs = QTabWidget()
        self._subgroup_boxes = self._add_checklist(
            "Subgroups",
            "The one model is scored in each group of these columns. A measurement is cut in "
            "three. With none ticked, sex and age are shown.",
            [c for c in candidates if c.type.is_ordered or len(c.levels) <= MAX_GROUP_COUNT],
            by or self._default_names,
        )
        self._score_boxes = self._add_checklist(
            "Score columns",
            "Tick each column that holds an established score or risk. It is then no predictor.",
            [c for c in table.columns if can_supply_factor(c, True) or can_supply_factor(c, False)],
            list(self._column_texts),
        )
        self._equation_forms: list[EquationForm] = []
        selected = [record for record in records if record.equation is not None]
        for name in list_equation_paths():
            matches = [record for record in selected if record.equation == name]
            for record in matches or [ComparatorRecord(equation=name)]:
                self._add_equation(record, bool(matches))
        for record in selected:
            if not isinstance(record.equation, str):
                self._add_equation(record, True)
        links = create_hbox(
            create_button("Use another equation…", self._choose_equation, "link"),
            create_button("Save a copy to edit…", self._save_copy, "link"),
            None,
        )
        explanation = "Does the model work in every group, and is it better than the score in use?"
        body = create_vbox(self.tabs, links, stretch_item=self.tabs)
        super().__init__(parent, ASSESSMENT_TITLE, explanation, body, self._apply_options)
        resize_within_screen(self, 900, 620)

    def _add_checklist(
        self, title: str, explanation: str, columns: Sequence[Column], checked_names: Sequence[str]
    ) -> dict[str, QCheckBox]:
        grid, boxes = QGridLayout(), dict[str, QCheckBox]()
        for index, column in enumerate(columns):
            if index < _MAX_LISTED_COLUMNS or column.name in checked_names:
                box = QCheckBox(escape_mnemonics(elide_label(column.display_name)))
                box.setChecked(column.name in checked_names)
                grid.addWidget(box, *divmod(len(boxes), _CHECKBOXES_PER_ROW))
                boxes[column.name] = box
        layout = create_vbox(create_label(explanation, "muted", wrap=True), grid, None, margin=12)
        self.tabs.addTab(create_scroll_area(layout), title)
        return boxes

    def _add_equation(self, record: ComparatorRecord, is_selected: bool) -> None:
        form = EquationForm(record, self._candidates, is_selected)
        self._equation_forms.append(form)
        area = create_scroll_area(create_vbox(form, None, margin=12))
        index = self.tabs.addTab(area, escape_mnemonics(elide_label(form.title)))

        def update_tab_text() -> None:
            mark = "✓ " * form.checkbox.isChecked()
            self.tabs.setTabText(index, mark + escape_mnemonics(elide_label(form.title)))

        form.checkbox.toggled.connect(update_tab_text)
        update_tab_text()

    def _choose_equation(self) -> None:
        if path := choose_open_path(self, "Choose an equation", f"Equations (*{EQUATION_SUFFIX})"):
            try:
                self._add_equation(ComparatorRecord(equation=read_equation_payload(path)), True)
                self.tabs.setCurrentIndex(self.tabs.count() - 1)
            except UserError as error:
                self._show_error(error)

    def _save_copy(self) -> None:
        """Save the equation of the current tab, or else the first."""
        paths, form_index = list_equation_paths(), max(self.tabs.currentIndex() - 2, 0)
        name = self._equation_forms[form_index].source
        source = paths[name] if isinstance(name, str) else next(iter(paths.values()))
        file_types = {EQUATION_SUFFIX: "Equation"}
        if path := choose_save_path(self, "Save the equation", source.stem, file_types):
            try:
                write_new_file(path, source.read_bytes())
            except UserError as error:
                self._show_error(error)

    def _show_error(self, error: UserError) -> None:
        self.error_label.setText(str(error))
        self.error_label.show()

    def _apply_options(self) -> None:
        by = tuple(name for name, box in self._subgroup_boxes.items() if box.isChecked())
        scores = (name for name, box in self._score_boxes.items() if box.isChecked())
        texts = (
            *(self._column_texts.get(name, name) for name in scores),
            *(form.build_text() for form in self._equation_forms if form.checkbox.isChecked()),
        )
        AssessmentPlan.from_options(self._table, self._candidates, by, texts)
        self._apply_selection(() if set(by) == set(self._default_names) else by, texts)


class EquationForm(QWidget):
    def __init__(
        self, record: ComparatorRecord, columns: Sequence[Column], is_selected: bool
    ) -> None:
        super().__init__()
        assert record.equation is not None
        self._record, self.source = record, record.equation
        equation = load_equation(record.equation, record.region)
        definition, grid = equation.definition, QGridLayout()
        self.title = definition.title
        self.checkbox = QCheckBox(escape_mnemonics(f"Compare with {self.title}"))
        self._outside_checkbox = QCheckBox("Apply it also to patients outside its range")
        self._outside_checkbox.setChecked(record.include_outside)
        sources = find_input_sources(equation, record, columns)
        self._rows = {
            name: InputRow(grid, index, name, definition.inputs[name], source, columns)
            for index, (name, source) in enumerate(sources.items())
        }
        self._region_combo = ValueComboBox("Risk region")
        if equation.regions:
            self._region_combo.set_items(((r, r, "") for r in equation.regions), equation.region)
            grid.addWidget(create_label("Risk region"), len(sources), 0)
            grid.addWidget(self._region_combo, len(sources), 1)
        grid.setColumnMinimumWidth(1, 190)
        grid.setColumnStretch(2, 1)
        inputs = create_panel(create_vbox(grid, self._outside_checkbox))
        self.checkbox.toggled.connect(inputs.setEnabled)
        self.checkbox.setChecked(is_selected)
        inputs.setEnabled(is_selected)
        description = (
            f"Made for {definition.patients}. It gives the risk within "
            f"{definition.horizon_years:g} years of {definition.outcome}. The columns are "
            "suggested by their names, so check them."
        )
        self.setLayout(
            create_vbox(self.checkbox, create_label(description, "muted", wrap=True), inputs)
        )

    def build_text(self) -> str:
        region = self._region_combo.value
        record = ComparatorRecord(
            equation=self.source,
            region=None if region is None else str(region),
            inputs={name: row.build_source(self.title) for name, row in self._rows.items()},
            include_outside=self._outside_checkbox.isChecked(),
            risk_groups=self._record.risk_groups,
        )
        return format_comparator(record)


class InputRow:
    """The column of one input, with its unit or the meaning of its labels."""

    def __init__(
        self,
        grid: QGridLayout,
        row_index: int,
        name: str,
        definition: EquationInputRecord,
        source: InputSourceRecord | float | None,
        columns: Sequence[Column],
    ) -> None:
        self._name, self._definition = name, definition
        self._columns = {c.name: c for c in columns if can_supply_factor(c, bool(definition.unit))}
        self._column_combo = ValueComboBox(f"Column for {definition.title}")
        self._column_combo.setPlaceholderText("Choose…")
        constants = [] if definition.unit else [(0.0, "No for all", ""), (1.0, "Yes for all", "")]
        if definition.unit and isinstance(source, float):
            constants = [(source, f"{source:g} for all", "")]
        self._column_combo.set_items(
            [*((c.name, c.display_name, "") for c in self._columns.values()), *constants],
            source.column if isinstance(source, InputSourceRecord) else source,
        )
        self._detail_grid = QGridLayout()
        grid.addWidget(create_label(elide_label(definition.title)), row_index, 0)
        grid.addWidget(self._column_combo, row_index, 1)
        grid.addLayout(create_hbox(self._detail_grid, None), row_index, 2)
        self._column_combo.value_selected.connect(lambda: self._show_details(None))
        self._show_details(source if isinstance(source, InputSourceRecord) else None)

    def build_source(self, equation_title: str) -> InputSourceRecord | float:
        value, title = self._column_combo.value, self._definition.title
        if isinstance(value, float):
            return value
        answers = {label: combo.value for label, combo in self._answer_combos.items()}
        unit = self._unit_combo.value if self._unit_combo else ""
        if value is None or unit is None or None in answers.values():
            item = "a column" if value is None else "a unit" if unit is None else "each meaning"
            raise UserError(f"Choose {item} for “{title}” in {equation_title}.")
        return InputSourceRecord(str(value), str(unit) or None, answers)  # type: ignore[arg-type]

    def _show_details(self, source: InputSourceRecord | None) -> None:
        clear_layout(self._detail_grid)
        self._unit_combo: ValueComboBox | None = None
        self._answer_combos: dict[str, ValueComboBox] = {}
        value, title = self._column_combo.value, self._definition.title
        if not isinstance(value, str):
            return
        column = self._columns[value]
        if self._definition.unit:
            units, inferred_unit = list_units(self._name, self._definition, column)
            unit = source.unit if source and source.unit in units else inferred_unit
            self._unit_combo = ValueComboBox(f"Unit of {title}")
            self._unit_combo.setPlaceholderText("Unit…")
            self._unit_combo.setMinimumContentsLength(7)
            self._unit_combo.set_items(((each, each, "") for each in units), unit)
            self._detail_grid.addWidget(self._unit_combo, 0, 0)
            return
        for index, (label, answer) in enumerate(infer_answers(self._name, column).items()):
            combo = self._answer_combos[label] = ValueComboBox(f"Meaning of {label} for {title}")
            combo.setPlaceholderText("Choose…")
            combo.set_items(_ANSWER_ITEMS, source.values.get(label, answer) if source else answer)
            row, position = divmod(index, _LABELS_PER_ROW)
            caption = create_label(f"{elide_label(label)} →")
            caption.setMinimumWidth(64)
            self._detail_grid.addWidget(caption, row, 2 * position)
            self._detail_grid.addWidget(combo, row, 2 * position + 1)
