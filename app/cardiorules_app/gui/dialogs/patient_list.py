"""Modeless dialog that lists the patients covered by a rule."""

from __future__ import annotations

from dataclasses import replace

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QCheckBox, QDialog, QWidget

from cardiorules.reporting.result_view import ResultView
from cardiorules.reporting.tables.base import (
    COUNT_FORMAT,
    Table,
    build_data_table,
    make_number_column,
)
from cardiorules.study.patient_rows import PatientRows
from cardiorules_app.gui.tasks import TaskRunner
from cardiorules_app.gui.widgets.export_menu import create_export_button
from cardiorules_app.gui.widgets.layouts import create_hbox, create_vbox, resize_within_screen
from cardiorules_app.gui.widgets.table_model import precompute_columns
from cardiorules_app.gui.widgets.table_view import TableView
from cardiorules_app.gui.widgets.text import create_button, create_label


class PatientListDialog(QDialog):
    rule_matched = Signal(object)
    """The index of a rule that the selected patient matches, or None."""

    def __init__(self, parent: QWidget, task_runner: TaskRunner, view: ResultView) -> None:
        super().__init__(parent)
        self.setWindowTitle("Patients")
        self._task_runner, self._view = task_runner, view
        self._rule_index: int | None = None
        self._use_test_rows = False
        self._patient_cache: dict[bool, PatientRows] = {}
        self.all_patients_checkbox = QCheckBox("All patients")
        self.all_patients_checkbox.clicked.connect(self._load_patients)
        self.table_view = TableView(
            task_runner, Table("Patients", (), 0), self.all_patients_checkbox, wrap=False
        )
        self.table_view.grid.row_selected.connect(self._find_rules)
        self.matched_rule_label = create_label(wrap=True)
        footer = create_hbox(
            self.matched_rule_label,
            create_export_button(lambda: self),
            create_button("Close", self.reject),
            stretch_item=self.matched_rule_label,
        )
        self.setLayout(
            create_vbox(self.table_view, footer, stretch_item=self.table_view, margin=10)
        )
        resize_within_screen(self, 860, 400)

    def show_rule_patients(self, rule: int | None, *, test: bool) -> None:
        self._rule_index, self._use_test_rows = rule, test
        self.all_patients_checkbox.setChecked(rule is None)
        self.all_patients_checkbox.setVisible(rule is not None)
        self._load_patients()

    def _load_patients(self) -> None:
        view, test, cached = (
            self._view,
            self._use_test_rows,
            self._patient_cache.get(self._use_test_rows),
        )
        rule = None if self.all_patients_checkbox.isChecked() else self._rule_index

        def build_table(_: object) -> tuple[PatientRows, Table]:
            patients = cached or PatientRows.from_run(view.result, view.run, test=test)
            return patients, precompute_columns(
                _build_patient_table(view, patients, rule, test=test)
            )

        def show_table(loaded: tuple[PatientRows, Table]) -> None:
            self._patient_cache[test] = loaded[0]
            self.table_view.set_table(loaded[1])
            hint = "Select a patient to light up the rule that they meet."
            self.matched_rule_label.setText(f"{loaded[1].note}\n{hint}".strip())

        self._task_runner.submit_task(
            build_table, show_table, title="Listing patients", task_key=self, owner=self
        )

    def _find_rules(self, row_index: int) -> None:
        def show_rules(rules: tuple[int, ...]) -> None:
            numbers = ", ".join(str(rule + 1) for rule in rules[:40]) + "…" * (len(rules) > 40)
            description = f"rule{'s' * (len(rules) > 1)} {numbers}" if rules else "no rule"
            self.matched_rule_label.setText(f"This patient meets {description}.")
            self.rule_matched.emit(
                self._rule_index if self._rule_index in rules else next(iter(rules), None)
            )

        if (patients := self._patient_cache.get(self._use_test_rows)) is not None:
            self._task_runner.submit_task(
                lambda _: patients.find_matching_rules(row_index),
                show_rules,
                task_key=self.matched_rule_label,
                owner=self,
            )


def _build_patient_table(
    view: ResultView, patients: PatientRows, rule: int | None, *, test: bool
) -> Table:
    table, prepared = build_data_table(patients.table), view.result.prepared
    *attributes, outcome = table.columns
    id_columns = []
    if (row_indices := patients.row_indices) is not None:
        id_columns.append(
            make_number_column(
                "Row", row_indices + 1, COUNT_FORMAT, "Its place among the file’s rows."
            )
        )
        if prepared.patient_id:
            id_columns += build_data_table(
                prepared.data.select([prepared.patient_id]).take(row_indices)
            ).columns
    table = replace(table, columns=(*id_columns, outcome, *attributes))
    partition = "test" if test else "training"
    if rule is None:
        return replace(table, title=f"All {len(table):,} {partition} rows")
    table = table.take(patients.select_by_rule(rule))
    conditions = view.formatter.format_conditions(view.run.rules[rule].conditions)
    return replace(
        table, title=f"Rule {rule + 1}: {len(table):,} of the {partition} rows", note=conditions
    )
