"""The sheet of questions that the window shows before a study of an ambiguous file."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

from PySide6.QtCore import QTimer
from PySide6.QtWidgets import QCheckBox, QComboBox, QSizePolicy, QWidget

from cardiorules.study.answers import (
    BLOCK_END_KEY,
    BLOCK_START_KEY,
    AnsweredQuestion,
    AnswerSheet,
    fill_answer_sheet,
)
from cardiorules_app.gui.dialogs.base import (
    AsyncValidatedDialog,
    ValidationTask,
    require_prepared_data,
)
from cardiorules_app.gui.state.dataset import DatasetModel
from cardiorules_app.gui.widgets.layouts import (
    clear_layout,
    create_hbox,
    create_panel,
    create_scroll_area,
    create_vbox,
)
from cardiorules_app.gui.widgets.text import create_label, with_accessible_name

_WIDTH, _MAX_LIST_HEIGHT = 780, 440
_FRAME_HEIGHT = 200
_ANSWER_WIDTH, _MAX_ANSWER_WIDTH = 210, 340


class QuestionsDialog(AsyncValidatedDialog):
    """Shows each question with its evidence, and passes the completed sheet to `on_answered`."""

    def __init__(
        self,
        parent: QWidget,
        dataset_model: DatasetModel,
        sheet: AnswerSheet,
        on_answered: Callable[[AnswerSheet], object],
    ) -> None:
        prepared = require_prepared_data(dataset_model)
        self._fill_sheet = partial(fill_answer_sheet, prepared.data, dataset_model.data_config)
        self._choices, self._on_answered = dict(sheet.choices), on_answered
        self._question_layout = create_vbox()
        self._scroll_area = create_scroll_area(self._question_layout)
        self._scroll_area.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Ignored)
        self._block_box = QCheckBox("Also known only afterwards: from")
        self._block_combos = {
            BLOCK_START_KEY: _create_combo(
                "First column", prepared.table.column_names, _ANSWER_WIDTH
            ),
            BLOCK_END_KEY: _create_combo("Last column", prepared.table.column_names, _ANSWER_WIDTH),
        }
        start_combo, end_combo = self._block_combos.values()
        end_combo.setCurrentIndex(end_combo.count() - 1)
        self._block_box.setChecked(BLOCK_START_KEY in sheet.choices)
        for key, combo in self._block_combos.items():
            combo.setCurrentText(sheet.choices.get(key, combo.currentText()))
            combo.setEnabled(self._block_box.isChecked())
            self._block_box.toggled.connect(combo.setEnabled)
        block_row = create_hbox(self._block_box, start_combo, create_label("to"), end_combo)
        block_row.addStretch()
        super().__init__(
            parent,
            dataset_model,
            "Before the study",
            "The file cannot settle these, and they change the result. A column that is known "
            "only afterwards is left out. Your answers are logged, and remembered for this file.",
            create_vbox(self._scroll_area, block_row, stretch_item=self._scroll_area),
            self._create_task,
            "Start",
        )
        self.setMinimumWidth(_WIDTH)
        self._show_sheet(sheet)

    def _show_sheet(self, sheet: AnswerSheet) -> None:
        focused_name = (focused := self.focusWidget()) and focused.accessibleName()
        clear_layout(self._question_layout)
        for entry in sheet.entries:
            question = entry.question
            combo = _create_combo(question.text, tuple(a.fix.label for a in question.answers))
            combo.setCurrentIndex(entry.answer_index)
            combo.activated.connect(partial(self._record_answer, entry))
            text = create_vbox(
                create_label(question.evidence, wrap=True),
                create_label(question.prompt, "muted", wrap=True),
                spacing=2,
            )
            panel = create_panel(create_hbox(text, combo, stretch_item=text, margin=8), "card")
            self._question_layout.addWidget(panel)
            panel.show()
            if question.text == focused_name:
                combo.setFocus()
        self._question_layout.addStretch()
        QTimer.singleShot(0, self, self._fit_questions)

    def _fit_questions(self) -> None:
        height = self._question_layout.totalHeightForWidth(self._scroll_area.viewport().width())
        max_height = min(_MAX_LIST_HEIGHT, self.screen().availableSize().height() - _FRAME_HEIGHT)
        self._scroll_area.setMinimumHeight(min(height + 4, max_height))
        self.fit_to_contents()

    def _record_answer(self, entry: AnsweredQuestion, answer_index: int) -> None:
        self._choices[entry.key] = entry.question.answers[answer_index].fix.label
        if entry.question.topic.defines_outcome:
            fill_sheet = partial(self._fill_sheet, dict(self._choices))
            self._dataset_model.task_runner.submit_task(
                lambda _: fill_sheet(),
                self._show_sheet,
                title="Reviewing the data",
                task_key=self,
                owner=self,
            )

    def _create_task(self) -> ValidationTask:
        choices = {k: label for k, label in self._choices.items() if k not in self._block_combos}
        if self._block_box.isChecked():
            choices |= {key: combo.currentText() for key, combo in self._block_combos.items()}
        fill_sheet, on_answered = self._fill_sheet, self._on_answered
        return lambda _: partial(on_answered, fill_sheet(choices))


def _create_combo(
    name: str, items: tuple[str, ...], max_width: int = _MAX_ANSWER_WIDTH
) -> QComboBox:
    combo = with_accessible_name(QComboBox(), name)
    combo.addItems(items)
    combo.setFixedWidth(min(max(combo.sizeHint().width() + 20, _ANSWER_WIDTH), max_width))
    return combo
